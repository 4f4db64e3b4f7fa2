//! Small OLM objects, and installing them the way the catalog operator does.
//!
//! Everything is derived from one name, the *app*: the CSV `<app>.v<version>`, its Deployment and ServiceAccount
//! `<app>`, and the API `widgets.<app>.example.com` that it owns.

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use crate::{Cluster, items, kind, text};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The JSON pointer to the spec of the Deployment in a [`csv`].
pub const DEPLOYMENT_SPEC: &str = "/spec/install/spec/deployments/0/spec";

/// An OperatorGroup called `group`.
pub fn group(spec: Value) -> Value {
    json!({"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup", "metadata": {"name": "group"}, "spec": spec})
}

/// The app's CRD. The first version is the stored one.
pub fn crd(app: &str, versions: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = versions.iter().enumerate();
    let versions = versions.map(|(i, name)| json!({"name": name, "served": true, "storage": i == 0, "schema": schema}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{app}.example.com")},
        "spec": {
            "group": format!("{app}.example.com"),
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

/// A Deployment's spec, with one replica of one container, whose pods are labelled `app=<app>`.
pub fn deployment_spec(app: &str, image: &str) -> Value {
    json!({
        "replicas": 1,
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "manager", "image": image}]}},
    })
}

/// A CSV that supports every install mode, may read ConfigMaps, and runs the image `example.test/pause:<version>`.
pub fn csv(app: &str, version: &str) -> Csv {
    let modes = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"];
    let rules = json!([{"verbs": ["get", "list", "watch"], "apiGroups": [""], "resources": ["configmaps"]}]);
    let mut deployment = deployment_spec(app, &format!("example.test/pause:{version}"));
    deployment["template"]["spec"]["serviceAccountName"] = json!(app);
    let body = json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": format!("{app}.v{version}")},
        "spec": {
            "displayName": app,
            "version": version,
            "installModes": modes.map(|mode| json!({"type": mode, "supported": true})),
            "customresourcedefinitions": {
                "owned": [{"name": format!("widgets.{app}.example.com"), "version": "v1", "kind": "Widget"}],
            },
            "install": {"strategy": "deployment", "spec": {
                "permissions": [{"serviceAccountName": app, "rules": rules}],
                "deployments": [{"name": app, "spec": deployment}],
            }},
        },
    });
    Csv { app: app.to_owned(), body }
}

/// A CSV being put together.
#[derive(Clone, Debug)]
#[must_use]
pub struct Csv {
    app: String,
    /// The object so far.
    pub body: Value,
}

impl Csv {
    /// Sets the field at a JSON pointer, making the objects on the way.
    pub fn set(mut self, pointer: &str, value: Value) -> Self {
        let field = pointer.split('/').skip(1).fold(&mut self.body, |parent, key| match key.parse::<usize>() {
            Ok(index) if parent.is_array() => &mut parent[index],
            _ => &mut parent[key.replace("~1", "/")],
        });
        *field = value;
        self
    }

    /// Makes the CSV the successor of another version of the app.
    pub fn replaces(self, version: &str) -> Self {
        let name = format!("{}.v{version}", self.app);
        self.set("/spec/replaces", json!(name))
    }

    /// Sets the container's image.
    pub fn image(self, image: &str) -> Self {
        self.set(&format!("{DEPLOYMENT_SPEC}/template/spec/containers/0/image"), json!(image))
    }

    /// Adds a description of this many bytes, as real CSVs are large.
    pub fn padded(self, bytes: usize) -> Self {
        self.set("/spec/description", json!("x".repeat(bytes)))
    }

    /// Asks for cluster-wide rights.
    pub fn cluster_rules(self, rules: Value) -> Self {
        let permissions = json!([{"serviceAccountName": self.app, "rules": rules}]);
        self.set("/spec/install/spec/clusterPermissions", permissions)
    }

    /// Adds a `ValidatingAdmissionWebhook` or `MutatingAdmissionWebhook` for the creation of the app's Widgets, at
    /// `/admit`, or a `ConversionWebhook` for them, at `/convert`, which leaves AllNamespaces the only install mode.
    pub fn webhook(mut self, kind: &str) -> Self {
        let app = self.app.clone();
        let mut hook = json!({
            "type": kind,
            "generateName": format!("{}.{app}.example.com", kind.to_lowercase()),
            "deploymentName": app,
            "containerPort": 443,
            "targetPort": 8443,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        });
        if kind == "ConversionWebhook" {
            hook["webhookPath"] = json!("/convert");
            hook["conversionCRDs"] = json!([format!("widgets.{app}.example.com")]);
            self = self.set("/spec/installModes", json!([{"type": "AllNamespaces", "supported": true}]));
        } else {
            hook["webhookPath"] = json!("/admit");
            hook["failurePolicy"] = json!("Fail");
            hook["rules"] = json!([{
                "operations": ["CREATE"], "apiGroups": [format!("{app}.example.com")],
                "apiVersions": ["v1"], "resources": ["widgets"],
            }]);
        }
        let hooks = [items(&self.body, "/spec/webhookdefinitions"), &[hook]].concat();
        self.set("/spec/webhookdefinitions", json!(hooks))
    }

    /// Makes the CSV own the aggregated API `v1.api.<app>.example.com`, with the kind Gadget.
    pub fn api_service(self) -> Self {
        let owned = json!([{
            "name": "gadgets", "group": format!("api.{}.example.com", self.app), "version": "v1", "kind": "Gadget",
            "deploymentName": self.app, "containerPort": 8443,
        }]);
        self.set("/spec/apiservicedefinitions/owned", owned)
    }
}

impl Cluster {
    /// Makes the namespace `app`, an OperatorGroup that targets it, and the app's CRD.
    pub async fn tenant(&self, app: &str) -> Result<()> {
        self.namespace_with_group(app, json!({"targetNamespaces": [app]})).await?;
        self.apply_crd(crd(app, &["v1"])).await
    }

    /// Makes a namespace and its OperatorGroup. An empty spec targets all namespaces.
    pub async fn namespace_with_group(&self, namespace: &str, spec: Value) -> Result<()> {
        self.create_namespace(namespace).await?;
        self.create(namespace, group(spec)).await.map(drop)
    }

    /// Creates a CSV and then its accounts and RBAC, owned and labelled as by the catalog operator. Returns its name.
    pub async fn submit(&self, namespace: &str, csv: Csv) -> Result<String> {
        let csv = self.create(namespace, csv.body).await?;
        let name = text(&csv, "/metadata/name");
        let owner = json!({
            "apiVersion": kind::CSV.0, "kind": kind::CSV.1, "name": name, "uid": csv["metadata"]["uid"],
            "controller": false, "blockOwnerDeletion": false,
        });
        for (field, scope) in [("permissions", namespace), ("clusterPermissions", "")] {
            for (index, permission) in items(&csv, &format!("/spec/install/spec/{field}")).iter().enumerate() {
                self.share_account(namespace, text(permission, "/serviceAccountName"), &owner).await?;
                for object in grant(namespace, &owner, index, permission, scope.is_empty()) {
                    self.create(scope, object).await?;
                }
            }
        }
        Ok(name.to_owned())
    }

    /// [`submit`](Self::submit), then waits for Succeeded.
    pub async fn install(&self, namespace: &str, csv: Csv) -> Result<String> {
        let name = self.submit(namespace, csv).await?;
        self.wait_phase(namespace, &name, "Succeeded").await?;
        Ok(name)
    }

    /// Waits until a CSV is in this phase, and returns it.
    pub async fn wait_phase(&self, namespace: &str, name: &str, phase: &str) -> Result<Value> {
        self.wait_for(kind::CSV, namespace, name, |csv| csv["status"]["phase"] == phase).await
    }

    /// Creates the account, or adds an owner to those that it has.
    async fn share_account(&self, namespace: &str, name: &str, owner: &Value) -> Result<()> {
        let Some(account) = self.find(kind::SERVICE_ACCOUNT, namespace, name).await? else {
            let metadata = json!({"name": name, "labels": {"olm.managed": "true"}, "ownerReferences": [owner]});
            let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
            return self.create(namespace, account).await.map(drop);
        };
        let mut owners = items(&account, "/metadata/ownerReferences").to_vec();
        if !owners.contains(owner) {
            owners.push(owner.clone());
            self.patch(kind::SERVICE_ACCOUNT, namespace, name, json!({"metadata": {"ownerReferences": owners}}))
                .await?;
        }
        Ok(())
    }
}

/// The role and the binding for one entry of a CSV's permissions.
fn grant(namespace: &str, owner: &Value, index: usize, permission: &Value, cluster_wide: bool) -> [Value; 2] {
    let csv = text(owner, "/name");
    let account = text(permission, "/serviceAccountName");
    // The ClusterRole must not have the Role's name, since a global group copies the Role to a ClusterRole of that
    // name.
    let (kind, name, owners) = match cluster_wide {
        true => ("ClusterRole", format!("{csv}-{namespace}-cluster-{index}"), json!([])),
        false => ("Role", format!("{csv}-{account}-{index}"), json!([owner])),
    };
    let metadata = |hashed: String| {
        json!({"name": name, "ownerReferences": owners, "labels": {
            "olm.managed": "true", "olm.owner": csv, "olm.owner.kind": kind::CSV.1, "olm.owner.namespace": namespace,
            "olm.permissions.hash": base62_sha224(&hashed),
        }})
    };
    let role_ref = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": namespace});
    let rules: Vec<_> = items(permission, "/rules").iter().map(rule_as_go_writes_it).collect();
    [
        json!({
            "apiVersion": kind::ROLE.0, "kind": kind, "rules": permission["rules"],
            "metadata": metadata(format!("[{}]", rules.join(","))),
        }),
        json!({
            "apiVersion": kind::ROLE.0, "kind": format!("{kind}Binding"), "roleRef": role_ref, "subjects": [subject],
            "metadata": metadata(json!({"RoleRef": role_ref, "Subjects": [subject]}).to_string()),
        }),
    ]
}

fn rule_as_go_writes_it(rule: &Value) -> String {
    let keys = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];
    let fields: Vec<_> = keys.iter().filter_map(|key| Some(format!("{key:?}:{}", rule.get(key)?))).collect();
    format!("{{{}}}", fields.join(","))
}

/// The operator's own hash function is not used here, so that a mistake in that function fails a test.
fn base62_sha224(content: &str) -> String {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let digits = num_bigint::BigUint::from_bytes_be(&Sha224::digest(content)).to_radix_be(62);
    digits.into_iter().map(|digit| char::from(DIGITS[usize::from(digit)])).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_upstreams() {
        assert_eq!(
            super::base62_sha224("operator-ns/operator-group-1/admin"),
            "8rdAjL0E35JMMAkOqYmoorzjpIIihfnj3DcgDU"
        );
    }
}
