//! Keeping the spec of one namespaced object as it should be: the operator's plan, or an agent's report.

use std::{
    cell::RefCell,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use kube::{
    Client, Resource,
    api::{Patch, PatchParams},
    core::Request,
};
use queueinformer::{Backoff, Cache, Informers, ObjectKey, Projection, Watch};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{sync::Notify, time::sleep};

use crate::program;

/// The pause after a failed write. Thousands of agents may have failed together.
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), most: Duration::from_secs(128) };

#[derive(Deserialize)]
struct WireObject<S> {
    spec: S,
}

/// Watches the spec of the one object of kind `K` that has this key.
pub fn watch_spec<K, S>(informers: &Informers, key: &ObjectKey) -> Cache<S>
where
    K: Resource<DynamicType = ()>,
    S: DeserializeOwned + PartialEq + Send + Sync + 'static,
{
    let watch = Watch::of::<K>().namespace(key.namespace()).fields(&format!("metadata.name={}", key.name()));
    informers.cache(watch, Projection::new(|object: WireObject<S>| Some(object.spec)))
}

/// An object that is compared with what is wanted once a round, and applied if it differs. So a second writer is never
/// fought faster than that.
pub struct SpecWriter<S> {
    client: Client,
    key: ObjectKey,
    path: String,
    /// Everything but the spec.
    envelope: Value,
    cache: Cache<S>,
    wanted: RefCell<Option<S>>,
    round_ended: Notify,
    failures: Arc<AtomicU32>,
}

impl<S: Serialize + DeserializeOwned + PartialEq + Send + Sync + 'static> SpecWriter<S> {
    pub fn new<K>(client: Client, informers: &Informers, key: ObjectKey, owner: Option<Value>) -> Self
    where
        K: Resource<DynamicType = ()>,
    {
        let metadata = json!({"name": key.name(), "ownerReferences": Vec::from_iter(owner)});
        Self {
            client,
            path: K::url_path(&(), Some(key.namespace())),
            envelope: json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata}),
            cache: watch_spec::<K, S>(informers, &key),
            key,
            wanted: RefCell::default(),
            round_ended: Notify::new(),
            failures: Arc::default(),
        }
    }

    /// Says what the spec should be, or with `None` that it is not for us to write.
    pub fn want(&self, spec: Option<S>) {
        self.wanted.replace(spec);
        self.round_ended.notify_one();
    }

    /// A check that gives the stored spec, unless there is none or a change to it cannot be written.
    pub fn stored_unless_failing(&self) -> impl Fn() -> Option<Arc<S>> + Send + Sync + use<S> {
        let cache = self.cache.clone();
        let key = self.key.clone();
        let failures = self.failures.clone();
        move || if failures.load(Ordering::Relaxed) == 0 { cache.get(&key).ok().flatten() } else { None }
    }

    /// Writes whatever is due, each time after the wait that `delay` gives.
    pub async fn keep(&self, delay: impl Fn() -> Duration) -> Infallible {
        loop {
            self.round_ended.notified().await;
            if self.due().is_some() {
                sleep(delay()).await;
            }
            // The wait may have made the write needless.
            let written = match self.due() {
                Some(object) => self.apply(object).await,
                None => Ok(()),
            };
            match written {
                Ok(()) => self.failures.store(0, Ordering::Relaxed),
                Err(error) => {
                    tracing::warn!(object = %self.key, "cannot write to {}: {error:#}", self.path);
                    let earlier = self.failures.fetch_add(1, Ordering::Relaxed);
                    sleep(BACKOFF.after(earlier.saturating_add(1))).await;
                }
            }
        }
    }

    fn due(&self) -> Option<Value> {
        let wanted = self.wanted.borrow();
        let wanted = wanted.as_ref()?;
        let knows_what_is_stored = self.cache.is_synced() && self.cache.failing_for().is_none();
        if !knows_what_is_stored || self.cache.get(&self.key).ok().flatten().as_deref() == Some(wanted) {
            return None;
        }
        let mut object = self.envelope.clone();
        object["spec"] = json!(wanted);
        Some(object)
    }

    async fn apply(&self, object: Value) -> Result<()> {
        let params = PatchParams::apply(program::NAME).force();
        let request = Request::new(&self.path).patch(self.key.name(), &params, &Patch::Apply(object))?;
        Ok(self.cache.record(&self.client.request_text(request).await?)?)
    }
}
