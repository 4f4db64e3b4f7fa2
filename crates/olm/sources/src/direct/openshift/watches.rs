//! Watches OpenShift's kinds about images, each for as long as the cluster serves it.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{
    Client,
    api::{ApiResource, GroupVersionKind},
};
use queueinformer::{Backoff, Cache, Informers, Projection, Watch};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::Notify, time::timeout};

use super::{
    ClusterConfig,
    objects::{ImageConfig, ImagePolicy, MirrorSet},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(60) };
/// Discovery lags behind a new or changed CRD. After so many looks, the CRD is taken not to serve the version that we
/// read, until a CRD changes again.
const LOOKS_FOR_A_NEW_KIND: u32 = 5;

/// A kind that only OpenShift has.
#[derive(Clone, Copy)]
struct Kind {
    group: &'static str,
    version: &'static str,
    name: &'static str,
    plural: &'static str,
}

const fn config_kind(name: &'static str, plural: &'static str) -> Kind {
    Kind { group: "config.openshift.io", version: "v1", name, plural }
}

const IMAGE_CONFIG: [Kind; 1] = [config_kind("Image", "images")];
const POLICIES: [Kind; 2] =
    [config_kind("ClusterImagePolicy", "clusterimagepolicies"), config_kind("ImagePolicy", "imagepolicies")];
const MIRROR_SETS: [Kind; 3] = [
    config_kind("ImageDigestMirrorSet", "imagedigestmirrorsets"),
    config_kind("ImageTagMirrorSet", "imagetagmirrorsets"),
    Kind {
        group: "operator.openshift.io",
        version: "v1alpha1",
        name: "ImageContentSourcePolicy",
        plural: "imagecontentsourcepolicies",
    },
];

impl Kind {
    fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    async fn is_served(&self, client: &Client) -> kube::Result<bool> {
        match client.list_api_group_resources(&format!("{}/{}", self.group, self.version)).await {
            Ok(list) => Ok(list.resources.iter().any(|resource| resource.name == self.plural)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            Err(error) => Err(error),
        }
    }
}

#[derive(Deserialize)]
struct WithMetadata {
    metadata: ObjectMeta,
}

/// The name and the revision of the CRD of one of the kinds.
#[derive(PartialEq)]
struct Definition {
    name: String,
    revision: Option<String>,
}

/// Several kinds that are read as one type, each with its cache while it is served.
struct Caches<V>(Vec<(Kind, Option<Cache<V>>)>);

struct Watcher {
    client: Client,
    informers: Informers,
    definitions: Cache<Definition>,
    changed: Arc<Notify>,
}

impl ClusterConfig {
    /// Calls `publish` once the whole configuration is known, and again after each change. Never returns.
    pub async fn follow(client: Client, informers: Informers, publish: impl Fn(Self)) {
        let is_wanted = |name: &String| {
            IMAGE_CONFIG.iter().chain(&POLICIES).chain(&MIRROR_SETS).any(|kind| kind.crd_name() == *name)
        };
        let view = move |WithMetadata { metadata }| {
            Some(Definition { name: metadata.name.filter(is_wanted)?, revision: metadata.resource_version })
        };
        let watch = Watch::of::<CustomResourceDefinition>().metadata_only().named("imageconfigurationkinds");
        let definitions = informers.cache(watch, Projection::new(view));
        let watcher = Watcher { client, informers, definitions, changed: Arc::default() };
        watcher.wake_on_changes(&watcher.definitions);

        let mut configs = Caches::<ImageConfig>::of(&IMAGE_CONFIG);
        let mut policies = Caches::<ImagePolicy>::of(&POLICIES);
        let mut mirror_sets = Caches::<MirrorSet>::of(&MIRROR_SETS);
        let mut known_definitions = Vec::new();
        let mut looks = 0;
        let mut failures = 0;
        loop {
            let definitions = watcher.definitions.all();
            if definitions != known_definitions {
                known_definitions = definitions;
                looks = 0;
            }
            let read = async {
                let is_settled = watcher.definitions.is_synced()
                    & configs.update(&watcher).await?
                    & policies.update(&watcher).await?
                    & mirror_sets.update(&watcher).await?;
                anyhow::Ok(is_settled)
            };
            let wait = match read.await {
                Ok(is_settled) => {
                    // Unknown is not absent: a policy that has not been read yet must not pass for no policy.
                    if watcher.definitions.is_synced()
                        && let (Some(configs), Some(mirror_sets), Some(policies)) =
                            (configs.all(), mirror_sets.all(), policies.all())
                    {
                        publish(Self::new(configs.first().map(|config| &**config), &mirror_sets, &policies));
                    }
                    failures = 0;
                    looks = if is_settled { 0 } else { looks + 1 };
                    if is_settled || looks > LOOKS_FOR_A_NEW_KIND { Duration::MAX } else { RETRY.after(looks) }
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot learn which of OpenShift's kinds about images are served");
                    failures += 1;
                    RETRY.after(failures)
                }
            };
            let _ = timeout(wait, watcher.changed.notified()).await;
        }
    }
}

impl Watcher {
    /// A change of the cache's health wakes too, which is how the end of its first list is noticed.
    fn wake_on_changes<V: Send + Sync + 'static>(&self, cache: &Cache<V>) {
        let changed = self.changed.clone();
        cache.on_topics(move |_| changed.notify_one());
    }
}

impl<V: DeserializeOwned + PartialEq + Send + Sync + 'static> Caches<V> {
    fn of(kinds: &[Kind]) -> Self {
        Self(kinds.iter().map(|kind| (*kind, None)).collect())
    }

    /// Starts and stops watches as CRDs come and go. Returns whether every kind that has a CRD is watched.
    async fn update(&mut self, watcher: &Watcher) -> kube::Result<bool> {
        if !watcher.definitions.is_synced() {
            return Ok(false);
        }
        let definitions = watcher.definitions.all();
        let mut is_settled = true;
        for (kind, cache) in &mut self.0 {
            if !definitions.iter().any(|definition| definition.name == kind.crd_name()) {
                *cache = None;
            } else if cache.is_none() && kind.is_served(&watcher.client).await? {
                let id = GroupVersionKind::gvk(kind.group, kind.version, kind.name);
                let watch = Watch::resource(ApiResource::from_gvk_with_plural(&id, kind.plural));
                watcher.wake_on_changes(cache.insert(watcher.informers.temporary(watch, Projection::new(Some::<V>))));
            } else if cache.is_none() {
                is_settled = false;
            }
        }
        Ok(is_settled)
    }

    /// None until every cache has been filled, and while an object cannot be read.
    fn all(&self) -> Option<Vec<Arc<V>>> {
        let mut all = Vec::new();
        for cache in self.0.iter().filter_map(|(_, cache)| cache.as_ref()) {
            if !cache.is_synced() {
                return None;
            }
            let views = cache.try_all();
            all.extend(
                views
                    .inspect_err(|error| tracing::warn!(%error, "cannot follow the cluster's image configuration"))
                    .ok()?,
            );
        }
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        convert::Infallible,
        sync::atomic::{AtomicBool, Ordering},
    };

    use http::{Request, Response};
    use kube::client::Body;
    use queueinformer::Metrics;
    use serde_json::{Value, json};
    use tokio::time::Instant;
    use tokio_util::sync::CancellationToken;

    use super::*;

    const UPGRADE: Duration = Duration::from_secs(300);

    fn streamed_list(name: &str, revision: &str) -> String {
        let object = json!({"metadata": {"name": name, "resourceVersion": revision}});
        let end = json!({"resourceVersion": revision, "annotations": {"k8s.io/initial-events-end": "true"}});
        let bookmark = json!({"apiVersion": "v1", "kind": "Any", "metadata": end});
        // The type has to come first, as it does from a real server.
        let event = |kind: &str, object: Value| format!(r#"{{"type": "{kind}", "object": {object}}}"#);
        format!("{}\n{}\n", event("ADDED", object), event("BOOKMARK", bookmark))
    }

    /// A cluster whose CRD of ClusterImagePolicies gains `v1` at the [`UPGRADE`]. Discovery lags by one request.
    fn upgraded_cluster() -> Client {
        let started = Instant::now();
        let has_caught_up = Arc::new(AtomicBool::new(false));
        let answer = move |request: Request<Body>| {
            let is_upgraded = started.elapsed() >= UPGRADE;
            let uri = request.uri().to_string();
            let body = if uri == "/apis/config.openshift.io/v1" {
                let is_served = is_upgraded && has_caught_up.swap(true, Ordering::Relaxed);
                let resource = json!({"name": "clusterimagepolicies"});
                json!({"groupVersion": "", "resources": Vec::from_iter(is_served.then_some(resource))}).to_string()
            } else if !uri.contains("watch=true") {
                json!({"metadata": {"resourceVersion": "2"}}).to_string()
            } else if uri.contains("customresourcedefinitions") {
                streamed_list("clusterimagepolicies.config.openshift.io", if is_upgraded { "2" } else { "1" })
            } else {
                streamed_list("signed", "2")
            };
            std::future::ready(Ok::<_, Infallible>(Response::new(Body::from(body.into_bytes()))))
        };
        Client::new(tower::service_fn(answer), "default")
    }

    #[tokio::test(start_paused = true)]
    async fn a_version_that_a_crd_gains_later_is_watched_although_discovery_lags() {
        let client = upgraded_cluster();
        let metrics = Metrics::new(&Default::default()).unwrap();
        let informers = Informers::new(client.clone(), &metrics, CancellationToken::new());
        let policies = parking_lot::Mutex::new(None);
        let publish = |config: ClusterConfig| *policies.lock() = Some(config.policies().count());
        let _ = timeout(2 * UPGRADE, ClusterConfig::follow(client, informers, publish)).await;
        assert_eq!(*policies.lock(), Some(1));
    }
}
