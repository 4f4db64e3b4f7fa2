//! Reading and writing objects as JSON, the way a user's tools see them.
//!
//! An empty namespace means a cluster-scoped object or, in a list, every namespace.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::{Cluster, Kind, eventually, kind};

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The entry of `status.conditions` with this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(object, "/status/conditions").iter().find(|entry| entry["type"] == kind).unwrap_or(&Value::Null)
}

impl Cluster {
    /// kube's own API for a kind.
    pub fn api(&self, kind: Kind<'_>, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client(), &kind.resource()),
            _ => Api::namespaced_with(self.client(), namespace, &kind.resource()),
        }
    }

    fn api_of(&self, namespace: &str, body: &Value) -> Api<DynamicObject> {
        self.api(Kind(text(body, "/apiVersion"), text(body, "/kind")), namespace)
    }

    /// Creates an object, which names its own `apiVersion` and `kind`.
    pub async fn create(&self, namespace: &str, body: Value) -> Result<Value> {
        let what = format!("creating {} {namespace}/{}", text(&body, "/kind"), text(&body, "/metadata/name"));
        let api = self.api_of(namespace, &body);
        Ok(json!(api.create(&PostParams::default(), &serde_json::from_value(body)?).await.context(what)?))
    }

    /// Creates or updates an object by server-side apply.
    pub async fn apply(&self, namespace: &str, body: Value) -> Result<Value> {
        let name = text(&body, "/metadata/name");
        let params = PatchParams::apply("testbed").force();
        let applied = self.api_of(namespace, &body).patch(name, &params, &Patch::Apply(&body)).await;
        Ok(json!(applied.with_context(|| format!("applying {} {namespace}/{name}", text(&body, "/kind")))?))
    }

    /// An object that must exist.
    pub async fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Value> {
        self.find(kind, namespace, name).await?.with_context(|| format!("{} {namespace}/{name} does not exist", kind.1))
    }

    /// An object that may be missing.
    pub async fn find(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>> {
        match self.api(kind, namespace).get(name).await {
            Ok(object) => Ok(Some(json!(object))),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(error).with_context(|| format!("reading {} {namespace}/{name}", kind.1)),
        }
    }

    /// The objects that match a label selector.
    pub async fn list(&self, kind: Kind<'_>, namespace: &str, selector: &str) -> Result<Vec<Value>> {
        let list = self.api(kind, namespace).list(&ListParams::default().labels(selector)).await;
        Ok(list.with_context(|| format!("listing {}", kind.1))?.iter().map(|object| json!(object)).collect())
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, kind: Kind<'_>, namespace: &str, name: &str, patch: Value) -> Result<Value> {
        let patched = self.api(kind, namespace).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        Ok(json!(patched.with_context(|| format!("patching {} {namespace}/{name}", kind.1))?))
    }

    /// Merges `status` into the object's status.
    pub async fn set_status(&self, kind: Kind<'_>, namespace: &str, name: &str, status: Value) -> Result<Value> {
        let patch = Patch::Merge(json!({"status": status}));
        let patched = self.api(kind, namespace).patch_status(name, &PatchParams::default(), &patch).await;
        Ok(json!(patched.with_context(|| format!("setting the status of {} {namespace}/{name}", kind.1))?))
    }

    /// Asks for an object's deletion, if it exists.
    pub async fn delete(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<()> {
        match self.api(kind, namespace).delete(name, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            other => other.map(drop).with_context(|| format!("deleting {} {namespace}/{name}", kind.1)),
        }
    }

    /// Waits until the object exists and `holds`, and returns it.
    pub async fn wait_for(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let what = format!("{} {namespace}/{name}", kind.1);
        let seen = eventually(&what, async || {
            let object = self.get(kind, namespace, name).await?;
            ensure!(holds(&object), "last seen as {:#}", abridged(object));
            Ok(object)
        });
        seen.await.with_context(|| self.where_logs_are())
    }

    /// Waits until the object does not exist.
    pub async fn wait_gone(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<()> {
        let what = format!("{} {namespace}/{name} to go", kind.1);
        let gone = eventually(&what, async || match self.find(kind, namespace, name).await? {
            Some(object) => bail!("last seen as {:#}", abridged(object)),
            None => Ok(()),
        });
        gone.await.with_context(|| self.where_logs_are())
    }

    /// Creates a namespace.
    pub async fn create_namespace(&self, name: &str) -> Result<Value> {
        self.create("", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await
    }

    /// Applies a CRD and waits until it is served.
    pub async fn apply_crd(&self, crd: Value) -> Result<()> {
        self.established(text(&self.apply("", crd).await?, "/metadata/name")).await
    }

    /// Applies the CRDs in a file or folder, given from the checkout's root, and waits until they are served.
    pub async fn apply_crds(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = crate::paths::workspace(path).display().to_string();
        let flags = ["--server-side", "--force-conflicts", "--validate=false", "--output=name"];
        for line in self.kubectl(&[&["apply", "-f", &path], &flags[..]].concat()).await?.lines() {
            self.established(line.rsplit('/').next().unwrap_or(line)).await?;
        }
        self.plane()?.restart_controllers().await
    }

    async fn established(&self, name: &str) -> Result<()> {
        self.wait_for(kind::CRD, "", name, |crd| condition(crd, "Established")["status"] == "True").await.map(drop)
    }

    fn where_logs_are(&self) -> String {
        format!("logs are in {}", self.sandbox().logs().display())
    }
}

/// Leaves out what may be secret, and what is long and rarely the cause of a failure.
fn abridged(mut object: Value) -> Value {
    for pointer in
        ["/data", "/metadata/managedFields", "/spec/description", "/spec/icon", "/spec/install", "/spec/versions"]
    {
        if let Some(field) = object.pointer_mut(pointer) {
            *field = json!("...");
        }
    }
    object
}
