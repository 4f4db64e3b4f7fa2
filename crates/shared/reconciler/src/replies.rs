//! The server's reply to a write, and how it gets into the caches so that the next plan sees it.

use kube::api::ApiResource;
use queueinformer::{Cache, ObjectKey};
use serde::{Deserialize, de::IgnoredAny};

use crate::target::Target;

/// What the server made of a write.
pub struct Reply {
    /// The object as it is stored.
    pub json: String,
    /// Its name, which the server chooses if the object has a `generateName`.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its `resourceVersion`.
    pub revision: u64,
    /// The values of the `Warning` headers, such as those for a deprecated API.
    pub warnings: Vec<String>,
    /// Whether it has been marked for deletion.
    pub(crate) is_deleting: bool,
    /// Whether nothing holds up that deletion any more.
    is_gone: bool,
}

/// Leaves the body out, since it may be a Secret's.
impl std::fmt::Debug for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reply").field("name", &self.name).field("revision", &self.revision).finish_non_exhaustive()
    }
}

impl Reply {
    pub(crate) fn new(target: &Target, json: String, warnings: Vec<String>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            #[serde(default)]
            metadata: Metadata,
        }
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            name: String,
            uid: String,
            resource_version: String,
            deletion_timestamp: Option<IgnoredAny>,
            deletion_grace_period_seconds: Option<i64>,
            finalizers: Vec<IgnoredAny>,
        }
        let metadata = serde_json::from_str::<Object>(&json)?.metadata;
        let is_deleting = metadata.deletion_timestamp.is_some();
        // A pod stays for its grace period, and a namespace keeps its finalizers in its spec.
        let is_held = !metadata.finalizers.is_empty()
            || metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0)
            || (target.resource.group.is_empty() && target.resource.plural == "namespaces");
        let revision = metadata.resource_version.parse().unwrap_or(0);
        let Metadata { name, uid, .. } = metadata;
        Ok(Self { json, name, uid, revision, warnings, is_deleting, is_gone: is_deleting && !is_held })
    }
}

/// A cache, whatever its view.
trait AnyCache: Send + Sync {
    fn resource(&self) -> &ApiResource;
    fn is_metadata_only(&self) -> bool;
    fn record(&self, json: &str) -> serde_json::Result<()>;
    fn record_gone(&self, key: &ObjectKey, uid: &str);
}

impl<V: ?Sized + Send + Sync + 'static> AnyCache for Cache<V> {
    fn resource(&self) -> &ApiResource {
        self.resource()
    }

    fn is_metadata_only(&self) -> bool {
        self.is_metadata_only()
    }

    fn record(&self, json: &str) -> serde_json::Result<()> {
        self.record(json)
    }

    fn record_gone(&self, key: &ObjectKey, uid: &str) {
        self.record_gone(key, uid);
    }
}

/// The caches that an engine follows.
#[derive(Default)]
pub(crate) struct Caches(Vec<Box<dyn AnyCache>>);

impl Caches {
    pub fn add<V: ?Sized + Send + Sync + 'static>(&mut self, cache: &Cache<V>) {
        self.0.push(Box::new(cache.clone()));
    }

    /// Each cache leaves out what its own selectors would.
    pub fn record(&self, target: &Target, reply: &Reply, is_metadata_only: bool) -> serde_json::Result<()> {
        for cache in self.of(target) {
            if reply.is_gone {
                cache.record_gone(&target.key(), &reply.uid);
            } else if cache.is_metadata_only() || !is_metadata_only {
                cache.record(&reply.json)?;
            }
        }
        Ok(())
    }

    pub fn record_gone(&self, target: &Target, uid: &str) {
        self.of(target).for_each(|cache| cache.record_gone(&target.key(), uid));
    }

    fn of(&self, target: &Target) -> impl Iterator<Item = &dyn AnyCache> {
        self.0.iter().map(|cache| &**cache).filter(|cache| *cache.resource() == target.resource)
    }
}
