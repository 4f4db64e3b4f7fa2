//! The objects for a bundle, named and labelled as the catalog operator names and labels them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{ResourceExt, api::DynamicObject};
use olm_api::csv::{ClusterServiceVersion, StrategyDeploymentPermissions, WebhookType};
use olm_api::{hash, names};
use olm_bundle::{Bundle, Manifest};
use serde_json::{Map, Value, json};

use crate::cluster::{kind, named, types};

const CSV_KIND: &str = "ClusterServiceVersion";
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// Renders one bundle for one namespace.
pub struct Renderer<'a> {
    pub bundle: &'a Bundle,
    pub namespace: &'a str,
}

impl Renderer<'_> {
    pub fn csv(&self, replaces: Option<&str>) -> serde_json::Result<DynamicObject> {
        let mut csv = self.manifest(&self.bundle.csv_manifest, true)?;
        // A CSV exported from a cluster would otherwise pass for a copy.
        csv.labels_mut().remove(names::COPIED_FROM);
        let annotations = csv.annotations_mut();
        for key in [names::OPERATOR_GROUP, names::OPERATOR_NAMESPACE, names::TARGET_NAMESPACES] {
            annotations.remove(key);
        }
        annotations.insert(names::PROPERTIES.into(), json!({"properties": self.bundle.properties}).to_string());
        if let Some(replaces) = replaces {
            csv.data["spec"]["replaces"] = replaces.into();
        }
        Ok(csv)
    }

    pub fn crd(&self, manifest: &Manifest) -> serde_json::Result<DynamicObject> {
        let mut crd = self.manifest(manifest, false)?;
        crd.annotations_mut().extend([names::alongside(self.namespace, self.bundle.name())]);
        // The controller sets a conversion that the CSV describes. The bundle's own names a placeholder Service.
        let mut webhooks = self.bundle.csv.spec.webhook_definitions.iter();
        let described =
            webhooks.any(|it| it.type_ == WebhookType::Conversion && it.conversion_crds.contains(&crd.name_any()));
        if described {
            remove(&mut crd.data["spec"], "conversion");
        }
        Ok(crd)
    }

    /// One of the further objects, unless the controller makes all of it.
    pub fn object(&self, manifest: &Manifest, namespaced: bool) -> serde_json::Result<Option<DynamicObject>> {
        let mut object = self.manifest(manifest, namespaced)?;
        if !namespaced {
            // Nothing in a namespace can be the ownerReference of a cluster-scoped object.
            object.labels_mut().extend(names::owner_labels(CSV_KIND, self.namespace, self.bundle.name()));
        }
        match manifest.kind.name {
            "ClusterRole" if object.data.get("aggregationRule").is_some() => remove(&mut object.data, "rules"),
            "RoleBinding" | "ClusterRoleBinding" => self.place_subjects(&mut object),
            "ServiceAccount" if manifest.name() == "default" => return Ok(None),
            "Service" => return Ok(self.without_served_ports(object)),
            _ => {}
        }
        Ok(Some(object))
    }

    /// The roles and bindings for the CSV's permissions, and the ServiceAccounts that the bundle does not carry.
    pub fn rbac(&self) -> Vec<DynamicObject> {
        let strategy = &self.bundle.csv.spec.install.spec;
        let roles = strategy.permissions.iter().flat_map(|it| self.grant(it, false));
        let cluster_roles = strategy.cluster_permissions.iter().flat_map(|it| self.grant(it, true));
        let accounts = self.accounts().filter(|name| *name != "default" && !self.carries_account(name));
        let accounts = accounts.map(|name| self.marked(named(types::<ServiceAccount>(), self.namespace, name)));
        let mut all = Vec::new();
        for object in roles.chain(cluster_roles).chain(accounts) {
            if !all.contains(&object) {
                all.push(object);
            }
        }
        all
    }

    fn grant(&self, permission: &StrategyDeploymentPermissions, cluster_wide: bool) -> [DynamicObject; 2] {
        let csv = self.bundle.name();
        let (role, binding, namespace, name) = if cluster_wide {
            let name = names::cluster_permission_role(self.namespace, csv, permission);
            (types::<ClusterRole>(), types::<ClusterRoleBinding>(), "", name)
        } else {
            (types::<Role>(), types::<RoleBinding>(), self.namespace, names::permission_role(csv, permission))
        };
        let role_ref = RoleRef { api_group: RBAC_GROUP.into(), kind: role.kind.clone(), name: name.clone() };
        let subjects = [Subject {
            api_group: None,
            kind: "ServiceAccount".into(),
            name: permission.service_account_name.clone(),
            namespace: Some(self.namespace.into()),
        }];
        [
            (role, hash::role_hash(&permission.rules), json!({"rules": permission.rules})),
            (binding, hash::binding_hash(&role_ref, &subjects), json!({"roleRef": role_ref, "subjects": subjects})),
        ]
        .map(|(types, hash, data)| {
            let mut object = self.marked(named(types, namespace, &name).data(data));
            object.labels_mut().extend(names::owner_labels(CSV_KIND, self.namespace, csv));
            object.labels_mut().insert(names::PERMISSIONS_HASH.into(), hash);
            object
        })
    }

    fn manifest(&self, manifest: &Manifest, namespaced: bool) -> serde_json::Result<DynamicObject> {
        let mut object: DynamicObject = serde_json::from_value(manifest.object.clone())?;
        object.metadata.namespace = namespaced.then(|| self.namespace.to_owned());
        if let Some(annotations) = &mut object.metadata.annotations {
            annotations.retain(|key, _| key != names::LAST_APPLIED && !key.starts_with(names::ALONGSIDE_PREFIX));
        }
        object.labels_mut().retain(|key, _| !key.starts_with(names::COMPONENT_LABEL_PREFIX));
        Ok(self.marked(object))
    }

    /// The component label is how `uninstall` finds the object again.
    fn marked(&self, mut object: DynamicObject) -> DynamicObject {
        let component = names::component_label(&self.bundle.package, self.namespace);
        object.labels_mut().extend([(names::MANAGED.to_owned(), "true".to_owned()), (component, String::new())]);
        object
    }

    fn accounts(&self) -> impl Iterator<Item = &str> {
        let strategy = &self.bundle.csv.spec.install.spec;
        strategy.permissions.iter().chain(&strategy.cluster_permissions).map(|it| it.service_account_name.as_str())
    }

    fn carries_account(&self, name: &str) -> bool {
        self.bundle.objects.iter().any(|it| it.kind.name == "ServiceAccount" && it.name() == name)
    }

    /// Moves ServiceAccount subjects from the bundle's placeholder namespace to the real one.
    fn place_subjects(&self, binding: &mut DynamicObject) {
        let stated = self.bundle.csv_manifest.text("/metadata/namespace");
        let subjects = binding.data.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
        for subject in subjects.filter(|subject| subject["kind"] == "ServiceAccount") {
            let [name, namespace] = ["name", "namespace"].map(|key| subject[key].as_str().unwrap_or_default());
            let own = self.carries_account(name) || self.accounts().any(|account| account == name);
            if matches!(namespace, "" | "placeholder") || (own && namespace == stated) {
                subject["namespace"] = self.namespace.into();
            }
        }
    }

    /// Some bundles carry the Service that the controller makes for a webhook. Only their further ports are ours.
    fn without_served_ports(&self, mut service: DynamicObject) -> Option<DynamicObject> {
        let spec = &self.bundle.csv.spec;
        let webhooks = spec.webhook_definitions.iter().map(|it| (&it.deployment_name, it.port()));
        let apis = spec.api_service_definitions.owned.iter().map(|it| (&it.deployment_name, it.port()));
        let served = webhooks.chain(apis).filter(|(deployment, _)| names::service(deployment) == service.name_any());
        let served: Vec<_> = served.map(|(_, port)| json!(port)).collect();
        if served.is_empty() {
            return Some(service);
        }
        remove(&mut service.data["spec"], "selector");
        let ports = service.data["spec"]["ports"].as_array_mut()?;
        ports.retain(|port| !served.contains(&port["port"]));
        (!ports.is_empty()).then_some(service)
    }
}

/// Makes a namespaced object go when the ClusterServiceVersion with this name and UID goes.
pub fn add_owner(object: &mut DynamicObject, csv: &DynamicObject) {
    let uid = csv.uid().unwrap_or_default();
    if object.namespace().is_some()
        && kind(object) != CSV_KIND
        && object.owner_references().iter().all(|it| it.uid != uid)
    {
        object.owner_references_mut().push(OwnerReference {
            api_version: types::<ClusterServiceVersion>().api_version,
            kind: CSV_KIND.into(),
            name: csv.name_any(),
            uid,
            controller: Some(false),
            block_owner_deletion: Some(false),
        });
    }
}

/// The merge patch that gives a live CSV or CRD a new spec and our marks. Server-side apply would reject what real CSVs
/// contain, such as a variable that is listed twice, and takes the API server seconds for a large CRD.
pub fn patch(live: &DynamicObject, object: &DynamicObject) -> Value {
    let mut spec = replacing(&live.data["spec"], &object.data["spec"]);
    if live.data["spec"]["conversion"]["strategy"] == "Webhook" {
        remove(&mut spec, "conversion");
    }
    let marks = |live: &BTreeMap<String, String>, new: &BTreeMap<String, String>, prefix: &str| {
        let stale = live.keys().filter(|key| key.starts_with(prefix)).map(|key| (key.clone(), Value::Null));
        stale.chain(new.iter().map(|(key, value)| (key.clone(), json!(value)))).collect::<Map<_, _>>()
    };
    let labels = marks(live.labels(), object.labels(), names::COMPONENT_LABEL_PREFIX);
    let annotations = marks(live.annotations(), object.annotations(), names::ALONGSIDE_PREFIX);
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}

/// The merge patch that turns `old` into `new`.
fn replacing(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let set = new.iter().map(|(key, value)| (key.clone(), replacing(old.get(key).unwrap_or(&Value::Null), value)));
    Value::Object(removed.chain(set).collect())
}

fn remove(object: &mut Value, key: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
}
