//! Keeping the one cluster-scoped object that a profile reports in.

use std::{cell::Cell, collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use annotations::{Annotations, AnnotationsSpec};
use anyhow::{Context, Result};
use conditions::{Condition, Status};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Resource,
    api::{ApiResource, Patch, PatchParams, PostParams},
    core::Request,
};
use openshift_api::{AVAILABLE, DEGRADED, UPGRADEABLE};
use operator_runtime::{EventType, Runtime};
use queueinformer::{Cache, Informers, ObjectKey, Projection, Queue, Watch};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::time::Instant;

/// The name under which our writes appear in `managedFields`.
pub const FIELD_MANAGER: &str = crate::program::NAME;

/// The keys of an annotations file that mean something here. Each is a kind's name in lower case.
const COMPONENTS: [&str; 2] = ["dnsreport", "clusteroperator"];

/// Where OpenShift runs its DNS operator. The stock role there allows Events in that namespace and in no other.
const STOCK_NAMESPACE: &str = "openshift-dns-operator";

/// Twice the longest pause between two tries of a watch.
const CATCH_UP: Duration = Duration::from_secs(30);

/// What the watch on our own object tells of the API server.
#[derive(Clone, Copy)]
enum Outage {
    None,
    Ongoing,
    Ended(Instant),
}

/// The object as it is stored, with a status of type `S`.
#[derive(Debug, Default, PartialEq)]
pub struct Stored<S> {
    pub uid: String,
    pub resource_version: String,
    /// The annotations that it should have and lacks.
    pub missing_annotations: Annotations,
    /// The field manager that last changed the status.
    pub last_writer: Option<String>,
    pub status: S,
}

#[derive(Deserialize)]
struct WireObject {
    metadata: WireMetadata,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMetadata {
    uid: String,
    resource_version: String,
    annotations: BTreeMap<String, String>,
    managed_fields: Vec<WireManager>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireManager {
    manager: String,
    subresource: String,
    #[serde(deserialize_with = "conditions::deserialize_optional_time")]
    time: Option<Timestamp>,
}

impl<S: DeserializeOwned + Default> Stored<S> {
    fn from_wire(WireObject { metadata, status }: WireObject, wanted: &Annotations) -> Self {
        let writers = metadata.managed_fields.into_iter().filter(|entry| entry.subresource == "status");
        Self {
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            missing_annotations: wanted.iter().filter(|(key, _)| !metadata.annotations.contains_key(*key)).collect(),
            // Times are in whole seconds, and a rival overwrites our write within the same second, so the rival wins a
            // tie.
            last_writer: writers.max_by_key(|entry| (entry.time, entry.manager != FIELD_MANAGER)).map(|e| e.manager),
            // A status that cannot be read is ours to replace.
            status: status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default(),
        }
    }
}

/// Watches and writes the object. Every reply goes into the cache, which wakes the reconciler for the next step.
pub struct Publisher<S> {
    runtime: Runtime,
    resource: ApiResource,
    key: ObjectKey,
    annotations: Annotations,
    outage: Cell<Outage>,
    pub cache: Cache<Stored<S>>,
}

impl<S: Serialize + DeserializeOwned + Default + PartialEq + Send + Sync + 'static> Publisher<S> {
    pub fn new<K: Resource<DynamicType = ()>>(
        runtime: &Runtime,
        informers: &Informers,
        name: &str,
        annotations: &AnnotationsSpec,
    ) -> Self {
        for component in annotations.unknown_components(&COMPONENTS) {
            tracing::warn!(?component, known = ?COMPONENTS, "ignoring an unknown component in the annotations file");
        }
        let resource = ApiResource::erase::<K>(&());
        let annotations = annotations.component(&resource.kind.to_lowercase());
        let wanted = annotations.clone();
        let cache = informers.cache(
            Watch::of::<K>().fields(&format!("metadata.name={name}")),
            Projection::new(move |object| Some(Stored::from_wire(object, &wanted))),
        );
        Self {
            runtime: runtime.clone(),
            resource,
            key: ObjectKey::cluster(name),
            annotations,
            outage: Cell::new(Outage::None),
            cache,
        }
    }

    pub fn stored(&self) -> Option<Arc<Stored<S>>> {
        self.cache.get(&self.key).ok().flatten()
    }

    /// Whether this replica leads, and knows what is stored.
    pub fn may_write(&self) -> bool {
        self.runtime.leadership().is_leader() && self.cache.is_synced() && self.cache.failing_for().is_none()
    }

    /// How much longer other watches may take to recover from an outage that is over, allowing `extra` on top. To
    /// report them as stale in that time would be outdated news, and would cost the conditions their transition times.
    ///
    /// Call this in every reconcile, because an outage is noticed only during a call.
    pub fn catching_up(&self, extra: Duration) -> Option<Duration> {
        self.outage.set(match (self.cache.failing_for(), self.outage.get()) {
            (Some(_), _) => Outage::Ongoing,
            (None, Outage::Ongoing) => Outage::Ended(Instant::now()),
            (None, unchanged) => unchanged,
        });
        let Outage::Ended(end) = self.outage.get() else { return None };
        CATCH_UP.saturating_add(extra).checked_sub(end.elapsed())
    }

    /// Creates the object, without a status: the API server would discard one.
    pub async fn create(&self) -> Result<()> {
        let body = self.body(json!({"name": self.key.name(), "annotations": self.annotations}), None);
        self.send("create", self.requests().create(&post_params(), body)?).await.map(drop)
    }

    /// Adds the annotations that the object lacks, unless it has changed since `stored` was read.
    pub async fn annotate(&self, stored: &Stored<S>) -> Result<()> {
        let missing = &stored.missing_annotations;
        let patch = json!({"metadata": {"resourceVersion": stored.resource_version, "annotations": missing}});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.send("annotate", self.requests().patch(self.key.name(), &params, &Patch::Merge(patch))?).await.map(drop)
    }

    /// Replaces the status, unless the object has changed since `stored` was read. Gives what the API server has kept of it.
    // An update and not a patch, because that is the verb which OpenShift's stock role grants.
    pub async fn write_status(&self, stored: &Stored<S>, status: &S) -> Result<S> {
        let name = self.key.name();
        let body = self.body(json!({"name": name, "resourceVersion": stored.resource_version}), Some(json!(status)));
        let request = self.requests().replace_subresource("status", name, &post_params(), body)?;
        let reply = self.send("update the status of", request).await?;
        Ok(Stored::from_wire(serde_json::from_str(&reply)?, &self.annotations).status)
    }

    /// Logs and records an Event for each condition that a write changed, or one saying `otherwise` if none did.
    /// `failing` says that the new status lists a fault, though it may be too recent to have set Degraded.
    pub fn announce(
        &self,
        stored: &Stored<S>,
        before: &[Condition],
        after: &[Condition],
        otherwise: Option<&str>,
        failing: bool,
    ) {
        let kind_of = |bad_news| if bad_news { EventType::Warning } else { EventType::Normal };
        let changed: Vec<_> = after.iter().filter(|condition| !before.contains(condition)).collect();
        for Condition { type_, status, reason, message, .. } in &changed {
            let bad_news = matches!(
                (type_.as_str(), status),
                (AVAILABLE | UPGRADEABLE, Status::False) | (DEGRADED, Status::True) | (AVAILABLE, Status::Unknown)
            );
            let kind = kind_of(bad_news || (failing && type_ == DEGRADED));
            let text = format!("{type_}={status} ({reason}) {message}");
            self.event(stored, kind, &format!("{type_}Changed"), text.trim_end());
        }
        if changed.is_empty()
            && let Some(otherwise) = otherwise
        {
            self.event(stored, kind_of(failing), "StatusChanged", otherwise);
        }
    }

    pub fn event(&self, stored: &Stored<S>, kind: EventType, reason: &str, message: &str) {
        match kind {
            EventType::Normal => tracing::info!(object = %self.key, detail = ?message, "{reason}"),
            EventType::Warning => tracing::warn!(object = %self.key, detail = ?message, "{reason}"),
        }
        let object = ObjectReference {
            api_version: Some(self.resource.api_version.clone()),
            kind: Some(self.resource.kind.clone()),
            name: Some(self.key.name().to_owned()),
            // An Event has to lie in the namespace that its reference names, or in `default` if that names none.
            namespace: (self.runtime.client().default_namespace() == STOCK_NAMESPACE).then(|| STOCK_NAMESPACE.into()),
            uid: Some(stored.uid.clone()),
            ..ObjectReference::default()
        };
        self.runtime.events().record(object, kind, reason, message);
    }

    fn requests(&self) -> Request {
        Request::new(format!("/apis/{}/{}", self.resource.api_version, self.resource.plural))
    }

    fn body(&self, metadata: Value, status: Option<Value>) -> Vec<u8> {
        let ApiResource { api_version, kind, .. } = &self.resource;
        let object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {}, "status": status});
        object.to_string().into_bytes()
    }

    async fn send(&self, verb: &str, request: http::Request<Vec<u8>>) -> Result<String> {
        let reply = self.runtime.client().request_text(request).await.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 403 => {
                anyhow::anyhow!("{}; grant the operator's account that verb", status.message)
            }
            other => other.into(),
        });
        let reply = reply.with_context(|| format!("cannot {verb} {} {}", self.resource.kind, self.key))?;
        self.cache.record(&reply)?;
        Ok(reply)
    }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false }
}

/// Makes `key` due whenever the contents or the health of `cache` change.
pub fn wake_on<V: Send + Sync + 'static>(cache: &Cache<V>, queue: &Queue<ObjectKey>, key: &ObjectKey) {
    let queue = queue.clone();
    let key = key.clone();
    cache.on_topics(move |_| queue.add(key.clone()));
}

/// Makes `key` due whenever this replica becomes the leader. A standby reconciles too, but writes nothing.
pub async fn wake_on_leading(runtime: &Runtime, queue: &Queue<ObjectKey>, key: &ObjectKey) -> Infallible {
    loop {
        runtime.leadership().acquired().await;
        queue.add(key.clone());
        runtime.leadership().lost().await;
    }
}
