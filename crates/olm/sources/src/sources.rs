//! Starts, restarts and stops the reading of each CatalogSource as its object changes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kube::ResourceExt;
use olm_api::catalog_source::{Backing, CatalogSource};
use olm_catalog::{Feed, unpacked::VERIFIED_BY};
use olm_images::{PulledBundle, Puller, SignatureRule};
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, ObjectKey, Projection, Watch};
use tokio::{runtime::Handle, sync::watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Settings,
    direct::{self, Access, CatalogImage, ClusterConfig, Follower},
    feed::{self, Event, RegistryPod},
    server::{self, Account},
};

/// The CatalogSources and their catalogs. Clones share them.
#[derive(Clone)]
pub struct Sources {
    cache: Cache<CatalogSource>,
    informers: Informers,
    shared: Arc<Shared>,
}

type Listener = Box<dyn Fn(&ObjectKey) + Send + Sync>;

struct Shared {
    settings: Settings,
    /// The executor of the thread that reads catalogs.
    readers: Handle,
    puller: Puller,
    access: Access,
    slots: Mutex<HashMap<ObjectKey, Slot>>,
    pods: Mutex<HashMap<ObjectKey, RegistryPod>>,
    listeners: Mutex<Vec<Listener>>,
    _thread: DropGuard,
}

struct Slot {
    origin: Origin,
    stamp: Stamp,
    feed: Arc<Feed>,
    _reader: DropGuard,
}

/// Where a catalog is read from. What was read from another origin is not current.
#[derive(Clone, Debug, PartialEq)]
enum Origin {
    /// Nowhere, until its pod or Service is there.
    Pending,
    /// Nowhere, for this reason.
    Broken(String),
    /// An image that the process pulls.
    Image(CatalogImage),
    /// A server that somebody else runs.
    Address(String),
    /// A registry pod's Service, and what tells one pod behind it from the next.
    Service { address: String, pod: String },
}

/// What a user can change about a source. After a change the catalog is read again, while the old catalog
/// goes on serving.
#[derive(PartialEq)]
struct Stamp {
    generation: Option<i64>,
    annotations: Option<BTreeMap<String, String>>,
    /// For an image, the mirrors and all else that the cluster says about pulling.
    cluster_config: Option<Arc<ClusterConfig>>,
}

impl Sources {
    /// Starts to watch the CatalogSources and to read their catalogs.
    pub fn start(client: kube::Client, informers: &Informers, settings: Settings) -> std::io::Result<Self> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            readers: executor.handle().clone(),
            puller: Puller::new(settings.pull.capacity.clone()),
            access: Access::new(client.clone(), settings.pull.clone()),
            settings,
            slots: Mutex::default(),
            pods: Mutex::default(),
            listeners: Mutex::default(),
            _thread: stop.clone().drop_guard(),
        });
        std::thread::Builder::new().name("catalogs".into()).spawn(move || executor.block_on(stop.cancelled()))?;

        // Where pods pull everything, their nodes follow the cluster's image configuration. Otherwise we do, and no
        // source is seen before that configuration is known.
        let pulls_images = shared.settings.pull.is_direct || shared.settings.pull.signature_policy.is_some();
        let is_configured = watch::Sender::new(None);
        let mut watch = Watch::of::<CatalogSource>();
        if pulls_images {
            watch = watch.only_while(is_configured.subscribe());
        }
        let view = |mut source: CatalogSource| {
            source.metadata.managed_fields = None;
            source.spec.icon = None;
            source.spec.description = String::new();
            Some(source)
        };
        let cache = informers.cache(watch, Projection::new(view));
        cache.on_change({
            let shared = shared.clone();
            move |change| shared.update(change.key, change.new)
        });

        let sources = Self { cache, informers: informers.clone(), shared };
        if pulls_images {
            let sources = sources.clone();
            tokio::spawn(ClusterConfig::follow(client, informers.clone(), move |config| {
                sources.take_cluster_config(config);
                is_configured.send_replace(Some(true));
            }));
        }
        Ok(sources)
    }

    fn take_cluster_config(&self, config: ClusterConfig) {
        if !self.shared.access.set_cluster_config(config) {
            return;
        }
        for source in self.cache.all() {
            let key = ObjectKey::new(&source.namespace().unwrap_or_default(), &source.name_any());
            self.shared.update(&key, Some(&source));
            // The rule for the source's bundles may have changed, even where its feed has not.
            self.shared.announce(&key);
        }
    }

    /// Says why not, until the CatalogSources have been listed. Their catalogs need not have been read.
    pub fn ready(&self) -> Result<(), String> {
        self.informers.ready()?;
        match self.cache.trouble() {
            Some(advice) => Err(advice),
            None if self.cache.is_synced() => Ok(()),
            None => Err("still reading the cluster's image configuration and the catalogsources".into()),
        }
    }

    /// The CatalogSources, less their icons and descriptions.
    pub fn cache(&self) -> &Cache<CatalogSource> {
        &self.cache
    }

    /// The feed of the source with this key. Every source in the [cache](Self::cache) has one.
    pub fn feed(&self, key: &ObjectKey) -> Option<Arc<Feed>> {
        self.shared.slots.lock().get(key).map(|slot| slot.feed.clone())
    }

    /// Has `listener` told, on any thread, of each source whose feed changes.
    pub fn on_change(&self, listener: impl Fn(&ObjectKey) + Send + Sync + 'static) {
        self.shared.listeners.lock().push(Box::new(listener));
    }

    /// Whether the process pulls this source's catalog itself. It always does if a signature policy asks something of
    /// the image, since a pod would pass by the policy.
    pub fn pulls_catalog(&self, source: &CatalogSource) -> bool {
        self.shared.pulls_catalog(source)
    }

    /// Whether the process itself pulls those bundles of this source that are [unrestricted](Self::signature_rule).
    pub fn pulls_bundles(&self, source: &CatalogSource) -> bool {
        self.shared.settings.pull.is_direct && !direct::asks_for_pods(source)
    }

    /// What the signature policies ask of an image that a source in `namespace` names. This does no I/O.
    ///
    /// An image under an enforced rule may come only from [`pull_bundle`](Self::pull_bundle), or from a ConfigMap whose
    /// [`VERIFIED_BY`] has the rule's fingerprint.
    pub fn signature_rule(&self, namespace: &str, image: &str) -> SignatureRule {
        self.shared.access.signature_rule(namespace, image)
    }

    /// Pulls a bundle with the credentials of its source, and holds it to the signature policies.
    pub async fn pull_bundle(&self, source: CatalogSource, image: String) -> anyhow::Result<PulledBundle> {
        let Shared { access, puller, .. } = &*self.shared;
        let options = access.options(&source, &image).await?;
        let rule = SignatureRule::of(&image, &options.policies);
        let mut bundle = puller.bundle(&image, &access.owner(&source), &options).await?;
        bundle.annotations.extend(rule.fingerprint().map(|policy| (VERIFIED_BY.into(), policy.into())));
        Ok(bundle)
    }

    /// Says how the pod behind a source's Service is doing.
    pub fn set_pod(&self, key: &ObjectKey, pod: RegistryPod) {
        match pod {
            RegistryPod::Starting => self.shared.pods.lock().remove(key),
            pod => self.shared.pods.lock().insert(key.clone(), pod),
        };
        if let Ok(Some(source)) = self.cache.get(key) {
            self.shared.update(key, Some(&source));
        }
    }
}

/// How often a source is polled, if at all. An interval that cannot be read counts as the default.
pub fn poll_interval(source: &CatalogSource) -> Option<Duration> {
    let interval =
        operator_runtime::parse_duration(source.spec.poll_interval()?).unwrap_or(Duration::from_secs(15 * 60));
    // Times are stored in whole seconds, and each poll is a write.
    Some(interval.max(Duration::from_secs(2)))
}

impl Shared {
    fn pulls_catalog(&self, source: &CatalogSource) -> bool {
        let is_an_image =
            matches!(source.spec.backing(), Ok(Backing::Image(_))) && source.spec.given_address().is_none();
        let prefers_direct =
            self.settings.pull.is_direct && !direct::asks_for_pods(source) && !source.is_served_by_pod();
        is_an_image && (prefers_direct || self.catalog_image(source).rule != SignatureRule::Unrestricted)
    }

    fn catalog_image(&self, source: &CatalogSource) -> CatalogImage {
        let extracted = source.spec.grpc_pod_config.as_ref().and_then(|config| config.extract_content.as_ref());
        CatalogImage {
            reference: source.spec.image.clone(),
            folder: extracted.map(|content| content.catalog_dir.clone()),
            rule: self.access.signature_rule(&source.namespace().unwrap_or_default(), &source.spec.image),
        }
    }

    fn update(self: &Arc<Self>, key: &ObjectKey, source: Option<&CatalogSource>) {
        let Some(source) = source else {
            let gone = self.slots.lock().remove(key);
            if let Some(gone) = gone {
                let shared = self.clone();
                self.readers.spawn_blocking(move || shared.puller.forget(&gone.feed.uid));
            }
            return self.announce(key);
        };
        let pod = self.settings.follows_pods.then(|| self.pods.lock().get(key).cloned().unwrap_or_default());
        let is_pulled = self.pulls_catalog(source);
        let origin = if is_pulled { Origin::Image(self.catalog_image(source)) } else { origin(source, pod) };
        let stamp = Stamp {
            generation: source.metadata.generation,
            annotations: source.metadata.annotations.clone(),
            cluster_config: is_pulled.then(|| self.access.cluster_config()),
        };
        let uid = source.metadata.uid.as_deref().unwrap_or_default();
        let now = Timestamp::now();

        let mut slots = self.slots.lock();
        let mut feed = match slots.get(key).filter(|slot| slot.feed.uid == uid) {
            Some(slot) if slot.origin == origin && slot.stamp == stamp => return,
            Some(slot) if slot.origin == origin => slot.feed.clone(),
            Some(slot) => feed::after(&slot.feed, Event::Connecting, now).map_or_else(|| slot.feed.clone(), Arc::new),
            None => Arc::new(feed::first(uid, now)),
        };
        if let Origin::Broken(cause) = &origin
            && let Some(failed) = feed::after(&feed, Event::Failed(cause.clone()), now)
        {
            feed = Arc::new(failed);
        }
        let stop = CancellationToken::new();
        let digest = feed.current().ok().and(feed.digest.clone());
        self.readers.spawn(self.clone().read(key.clone(), source.clone(), origin.clone(), digest, stop.clone()));
        slots.insert(key.clone(), Slot { origin, stamp, feed, _reader: stop.drop_guard() });
        drop(slots);
        self.announce(key);
    }

    /// Reads the source's catalog from its origin, until `stop` is cancelled. `digest` is that of the catalog that
    /// the source has, if the catalog is of this origin.
    async fn read(
        self: Arc<Self>,
        key: ObjectKey,
        source: CatalogSource,
        origin: Origin,
        digest: Option<String>,
        stop: CancellationToken,
    ) {
        let report = |event| self.report(&key, event, &stop);
        let Self { puller, access, .. } = &*self;
        let account = Account { puller, holder: access.holder(&source) };
        let reading = async {
            match &origin {
                Origin::Pending | Origin::Broken(_) => {}
                Origin::Image(image) => Follower { puller, access, source: &source, image, digest }.run(report).await,
                Origin::Address(address) => {
                    server::follow(address, Some(self.settings.interval), account, report).await
                }
                Origin::Service { address, .. } => server::follow(address, None, account, report).await,
            }
        };
        stop.run_until_cancelled(reading).await;
    }

    fn report(&self, key: &ObjectKey, event: Event, stop: &CancellationToken) {
        let mut slots = self.slots.lock();
        // A reader is stopped under this lock, so a replaced reader can no longer change the feed.
        if stop.is_cancelled() {
            return;
        }
        let Some(slot) = slots.get_mut(key) else { return };
        let Some(feed) = feed::after(&slot.feed, event, Timestamp::now()) else { return };
        match feed.failure.as_ref().or(feed.poll_failure.as_ref()) {
            Some(cause) => tracing::warn!(source = %key, cause, "cannot read the catalog"),
            None => tracing::debug!(source = %key, state = %feed.state, "the catalog's state changed"),
        }
        // The old catalog may be large, so it is dropped with the slots unlocked.
        let _old = std::mem::replace(&mut slot.feed, Arc::new(feed));
        drop(slots);
        self.announce(key);
    }

    fn announce(&self, key: &ObjectKey) {
        for listener in self.listeners.lock().iter() {
            listener(key);
        }
    }
}

/// `pod` is `None` in a process that does not watch pods.
fn origin(source: &CatalogSource, pod: Option<RegistryPod>) -> Origin {
    let backing = match source.spec.backing() {
        Ok(backing) => backing,
        Err(cause) => return Origin::Broken(cause),
    };
    if let Some(address) = source.spec.given_address() {
        return Origin::Address(address.to_owned());
    }
    let Some(status) = &source.status else { return Origin::Pending };
    let Some(address) = status.registry_service.as_ref().and_then(|service| service.address()) else {
        return Origin::Pending;
    };
    let pod = match (pod, backing, &status.config_map_reference) {
        (Some(RegistryPod::Ready(uid)), ..) => uid,
        (Some(RegistryPod::Failing(cause)), ..) => return Origin::Broken(cause),
        (Some(RegistryPod::Starting), ..) => return Origin::Pending,
        (None, Backing::ConfigMap(_), Some(reference)) => reference.resource_version.clone(),
        (None, ..) => String::new(),
    };
    Origin::Service { address, pod }
}
