//! One operator under test, whose namespace, API group, Deployment and account all have one name.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use testbed::{
    Cluster, Kind, Workloads, consistently, eventually, items, kind,
    olm::{self, Csv},
    text,
};

/// Where a Deployment has its pod's spec, and its first container.
pub const POD: &str = "/spec/template/spec";
pub const CONTAINER: &str = "/spec/template/spec/containers/0";
/// The same two places in a CSV.
pub const CSV_POD: &str = "/spec/install/spec/deployments/0/spec/template/spec";
pub const CSV_CONTAINER: &str = "/spec/install/spec/deployments/0/spec/template/spec/containers/0";

/// How long a test watches to see that the operator leaves something alone. The operator would act well within this.
pub const A_WHILE: Duration = Duration::from_millis(1500);

pub const VALIDATING: &str = "ValidatingAdmissionWebhook";
pub const CONVERSION: &str = "ConversionWebhook";

/// A private cluster with our CRDs and no operator.
pub async fn private_cluster() -> Result<Cluster> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    Ok(cluster)
}

pub struct App {
    pub cluster: Cluster,
    pub name: &'static str,
}

impl App {
    /// In the shared cluster, under a group that targets its own namespace.
    pub async fn shared(name: &'static str) -> Result<Self> {
        Self::new(&Cluster::shared().await?, name).await
    }

    /// In the shared cluster, under a group with this spec.
    pub async fn shared_under(name: &'static str, group: Value) -> Result<Self> {
        Self::under(&Cluster::shared().await?, name, group).await
    }

    pub async fn new(cluster: &Cluster, name: &'static str) -> Result<Self> {
        Self::under(cluster, name, json!({"targetNamespaces": [name]})).await
    }

    pub async fn under(cluster: &Cluster, name: &'static str, group: Value) -> Result<Self> {
        cluster.apply_crd(olm::crd(name, &["v1"])).await?;
        Self::without_crd(cluster, name, group).await
    }

    pub async fn without_crd(cluster: &Cluster, name: &'static str, group: Value) -> Result<Self> {
        cluster.namespace_with_group(name, group).await?;
        Ok(Self { cluster: cluster.clone(), name })
    }

    /// The CSV of version `<major>.0.0`, which replaces the major version before it.
    pub fn csv(&self, major: u32) -> Csv {
        let csv = olm::csv(self.name, &format!("{major}.0.0"));
        if major > 1 { csv.replaces(&format!("{}.0.0", major - 1)) } else { csv }
    }

    pub fn crd_name(&self) -> String {
        format!("widgets.{}.example.com", self.name)
    }

    pub fn secret_name(&self) -> String {
        format!("{}-service-cert", self.name)
    }

    pub async fn submit(&self, csv: Csv) -> Result<String> {
        self.cluster.submit(self.name, csv).await
    }

    pub async fn install(&self, csv: Csv) -> Result<String> {
        self.cluster.install(self.name, csv).await
    }

    /// Installs a successor and waits for its predecessor to go.
    pub async fn upgrade(&self, csv: Csv) -> Result<String> {
        let old = text(&csv.body, "/spec/replaces").to_owned();
        let new = self.install(csv).await?;
        self.cluster.wait_gone(kind::CSV, self.name, &old).await?;
        Ok(new)
    }

    /// Gives an existing CSV this one's spec.
    pub async fn edit(&self, csv: Csv) -> Result<Value> {
        self.patch(kind::CSV, text(&csv.body, "/metadata/name"), json!({"spec": csv.body["spec"]})).await
    }

    pub async fn get(&self, kind: Kind<'_>, name: &str) -> Result<Value> {
        self.cluster.get(kind, self.name, name).await
    }

    pub async fn patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Result<Value> {
        self.cluster.patch(kind, self.name, name, patch).await
    }

    pub async fn wait_for(&self, kind: Kind<'_>, name: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        self.cluster.wait_for(kind, self.name, name, holds).await
    }

    /// Deletes an object in its namespace, and waits until it has gone.
    pub async fn remove(&self, kind: Kind<'_>, name: &str) -> Result<()> {
        self.cluster.delete(kind, self.name, name).await?;
        self.cluster.wait_gone(kind, self.name, name).await
    }

    pub async fn reaches(&self, csv: &str, phase: &str) -> Result<Value> {
        self.cluster.wait_phase(self.name, csv, phase).await
    }

    /// Waits until a CSV gives this reason, with a message that contains `cause`.
    pub async fn says(&self, csv: &str, reason: &str, cause: &str) -> Result<Value> {
        let says = |csv: &Value| csv["status"]["reason"] == reason && text(csv, "/status/message").contains(cause);
        self.wait_for(kind::CSV, csv, says).await
    }

    pub async fn deployment(&self) -> Result<Value> {
        self.get(kind::DEPLOYMENT, self.name).await
    }

    pub async fn deployment_with(&self, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        self.wait_for(kind::DEPLOYMENT, self.name, holds).await
    }

    pub async fn runs_image(&self, wanted: &str) -> Result<Value> {
        self.deployment_with(|deployment| image(deployment) == wanted).await
    }

    /// Runs kubectl in its namespace. Arguments are split at spaces.
    pub async fn kubectl(&self, line: &str) -> Result<String> {
        self.cluster.kubectl(&["--namespace", self.name].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).await
    }

    pub async fn retarget(&self, namespaces: &[&str]) -> Result<Value> {
        self.patch(kind::OPERATOR_GROUP, "group", json!({"spec": {"targetNamespaces": namespaces}})).await
    }

    /// Makes the Subscription `subscription` to the package of its name.
    pub async fn subscribe(&self, config: Value, mut status: Value) -> Result<Value> {
        let spec = json!({"name": self.name, "source": "catalog", "sourceNamespace": self.name, "config": config});
        self.cluster.create(self.name, object(kind::SUBSCRIPTION, "subscription", json!({"spec": spec}))).await?;
        status["lastUpdated"] = json!("2026-01-01T00:00:00Z");
        self.cluster.set_status(kind::SUBSCRIPTION, self.name, "subscription", status).await
    }

    /// Waits until exactly `count` cluster-scoped objects are labelled for an owner in its namespace.
    pub async fn owns(&self, kind: Kind<'_>, owner: &str, count: usize) -> Result<Vec<Value>> {
        let selector = format!("olm.owner={owner},olm.owner.namespace={}", self.name);
        eventually(&format!("{count} of {} with {selector}", kind.1), async || {
            let found = self.cluster.list(kind, "", &selector).await?;
            let names: Vec<_> = found.iter().map(|object| text(object, "/metadata/name")).collect();
            ensure!(names.len() == count, "there are {names:?}");
            Ok(found)
        })
        .await
    }

    /// Waits until the API server does, or does not, let its account list a resource in a namespace.
    pub async fn may_list(&self, resource: &str, namespace: &str, allowed: bool) -> Result<()> {
        let user = format!("system:serviceaccount:{0}:{0}", self.name);
        let spec =
            json!({"user": user, "resourceAttributes": {"verb": "list", "resource": resource, "namespace": namespace}});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec});
        eventually(&format!("the right of {user} to list {resource} in {namespace:?} to be {allowed}"), async || {
            let verdict = &self.cluster.create("", review.clone()).await?["status"];
            ensure!(verdict["allowed"] == allowed, "the server says {verdict}");
            Ok(())
        })
        .await
    }

    /// Waits until its CRD is converted by a Service in this namespace or, with an empty one, by none.
    pub async fn converted_from(&self, namespace: &str) -> Result<Value> {
        self.cluster.wait_for(kind::CRD, "", &self.crd_name(), |crd| converter(crd) == namespace).await
    }

    /// Checks that something holds of an object in its namespace for [`A_WHILE`].
    pub async fn stays(&self, kind: Kind<'_>, name: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        consistently(A_WHILE, &format!("the state of {} {}/{name}", kind.1, self.name), async || {
            let object = self.get(kind, name).await?;
            ensure!(holds(&object), "it became {} with status {}", object["spec"], object["status"]);
            Ok(())
        })
        .await
    }
}

/// An object of this kind and name with this content.
pub fn object(kind: Kind<'_>, name: &str, mut content: Value) -> Value {
    content["apiVersion"] = json!(kind.0);
    content["kind"] = json!(kind.1);
    content["metadata"]["name"] = json!(name);
    content
}

/// The labels by which OLM knows a CSV's objects.
pub fn owner_labels(namespace: &str, csv: &str) -> Value {
    json!({"olm.owner": csv, "olm.owner.namespace": namespace, "olm.owner.kind": "ClusterServiceVersion"})
}

/// The rule that allows listing one resource of the core group.
pub fn list_rule(resource: &str) -> Value {
    json!({"verbs": ["list"], "apiGroups": [""], "resources": [resource]})
}

pub fn image(deployment: &Value) -> &str {
    text(deployment, &format!("{CONTAINER}/image"))
}

/// The value of a variable of a Deployment's first container.
pub fn variable<'a>(deployment: &'a Value, name: &str) -> Option<&'a str> {
    let variables = items(deployment, &format!("{CONTAINER}/env"));
    variables.iter().find(|variable| variable["name"] == name).map(|variable| text(variable, "/value"))
}

/// The namespace of the Service that converts a CRD, or an empty one.
pub fn converter(crd: &Value) -> &str {
    text(crd, "/spec/conversion/webhook/clientConfig/service/namespace")
}

pub fn uid(object: &Value) -> &str {
    text(object, "/metadata/uid")
}

/// The text in a base64 field.
pub fn decoded(object: &Value, pointer: &str) -> String {
    String::from_utf8_lossy(&STANDARD.decode(text(object, pointer)).unwrap_or_default()).into_owned()
}
