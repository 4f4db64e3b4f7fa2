//! Starts, restarts and stops the reading of each CatalogSource as its object changes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use olm_api::catalog_source::{Backing, CatalogSource};
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, ObjectKey, Projection, Watch};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    direct::{self, CatalogImage, Direct, Job, PulledBundle, Puller},
    feed::{Event, Feed, RegistryPod},
    server,
};

/// How catalogs are read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// How often a server that somebody else runs is read again, since its content can change with no other sign.
    pub interval: Duration,
    /// Whether [`Sources::set_pod`] will be called. A source's Service is then tried only while its pod is ready.
    pub follows_pods: bool,
    /// How to pull images, if the process is to do that itself.
    pub direct: Option<Direct>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { interval: Duration::from_secs(15 * 60), follows_pods: false, direct: None }
    }
}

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
    puller: Option<Puller>,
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

/// What a user can change about a source. After a change the catalog is read again, and the old one serves meanwhile.
#[derive(PartialEq)]
struct Stamp(Option<i64>, Option<BTreeMap<String, String>>);

impl Sources {
    /// Starts to watch the CatalogSources and to read their catalogs.
    pub fn start(client: kube::Client, informers: &Informers, settings: Settings) -> std::io::Result<Self> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (readers, stop) = (executor.handle().clone(), CancellationToken::new());
        let _thread = stop.clone().drop_guard();
        std::thread::Builder::new().name("catalogs".into()).spawn(move || executor.block_on(stop.cancelled()))?;

        let (slots, pods, listeners) = Default::default();
        let puller = settings.direct.clone().map(|direct| Puller::new(client, direct));
        let shared = Arc::new(Shared { settings, readers, puller, slots, pods, listeners, _thread });
        let view = |mut source: CatalogSource| {
            (source.metadata.managed_fields, source.spec.icon) = (None, None);
            Some(source)
        };
        let cache = informers.cache(Watch::of::<CatalogSource>(), Projection::new(view));
        cache.on_change({
            let shared = shared.clone();
            move |change| shared.update(change.key, change.new)
        });
        Ok(Self { cache, informers: informers.clone(), shared })
    }

    /// Says why not, until the CatalogSources have been listed. Their catalogs need not have been read.
    pub fn ready(&self) -> Result<(), String> {
        self.informers.ready()
    }

    /// The CatalogSources, less their icons.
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

    /// Whether the process pulls this source's catalog itself.
    pub fn pulls_catalog(&self, source: &CatalogSource) -> bool {
        self.shared.pulls_catalog(source)
    }

    /// Whether it pulls the bundles of this source itself.
    pub fn pulls_bundles(&self, source: &CatalogSource) -> bool {
        self.shared.puller.is_some() && !direct::asks_for_pods(source)
    }

    /// Pulls a bundle with the credentials of its source. `has_failed` says that an earlier try has, so that the
    /// mirrors are looked up again sooner.
    pub async fn pull_bundle(
        &self,
        source: CatalogSource,
        image: String,
        has_failed: bool,
    ) -> anyhow::Result<PulledBundle> {
        let puller = self.shared.puller.as_ref().ok_or_else(|| anyhow::anyhow!("this process pulls no images"))?;
        puller.pull_bundle(&source, &image, has_failed).await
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
        is_an_image && self.puller.is_some() && !direct::asks_for_pods(source) && !source.is_served_by_pod()
    }

    fn update(self: &Arc<Self>, key: &ObjectKey, source: Option<&CatalogSource>) {
        let Some(source) = source else {
            let gone = self.slots.lock().remove(key);
            if let Some(gone) = gone {
                let shared = self.clone();
                self.readers
                    .spawn_blocking(move || shared.puller.iter().for_each(|puller| puller.forget(&gone.feed.uid)));
            }
            return self.announce(key);
        };
        let pod = self.settings.follows_pods.then(|| self.pods.lock().get(key).cloned().unwrap_or_default());
        let origin =
            if self.pulls_catalog(source) { Origin::Image(catalog_image(source)) } else { origin(source, pod) };
        let stamp = Stamp(source.metadata.generation, source.metadata.annotations.clone());
        let (uid, now) = (source.metadata.uid.as_deref().unwrap_or_default(), Timestamp::now());

        let mut slots = self.slots.lock();
        let mut feed = match slots.get(key).filter(|slot| slot.feed.uid == uid) {
            Some(slot) if slot.origin == origin && slot.stamp == stamp => return,
            Some(slot) if slot.origin == origin => slot.feed.clone(),
            Some(slot) => slot.feed.after(Event::Connecting, now).map_or_else(|| slot.feed.clone(), Arc::new),
            None => Arc::new(Feed::new(uid, now)),
        };
        if let Origin::Broken(cause) = &origin
            && let Some(failed) = feed.after(Event::Failed(cause.clone()), now)
        {
            feed = Arc::new(failed);
        }
        let stop = CancellationToken::new();
        self.readers.spawn(self.clone().read(
            key.clone(),
            source.clone(),
            origin.clone(),
            feed.current().ok().and(feed.digest.clone()),
            stop.clone(),
        ));
        slots.insert(key.clone(), Slot { origin, stamp, feed, _reader: stop.drop_guard() });
        drop(slots);
        self.announce(key);
    }

    /// `loaded` is the digest of the catalog that the feed has, if that is of this origin.
    async fn read(
        self: Arc<Self>,
        key: ObjectKey,
        source: CatalogSource,
        origin: Origin,
        loaded: Option<String>,
        stop: CancellationToken,
    ) {
        let report = |event| self.report(&key, event, &stop);
        let reading = async {
            match &origin {
                Origin::Pending | Origin::Broken(_) => {}
                Origin::Image(image) => {
                    let (poll, uid) = (poll_interval(&source), source.metadata.uid.unwrap_or_default());
                    let job = Job {
                        image: image.clone(),
                        uid,
                        namespace: key.namespace().into(),
                        secrets: source.spec.secrets,
                        poll,
                        loaded,
                    };
                    if let Some(puller) = &self.puller {
                        puller.follow(job, report).await;
                    }
                }
                Origin::Address(address) => server::follow(address, Some(self.settings.interval), report).await,
                Origin::Service { address, .. } => server::follow(address, None, report).await,
            }
        };
        stop.run_until_cancelled(reading).await;
    }

    fn report(&self, key: &ObjectKey, event: Event, stop: &CancellationToken) {
        let mut slots = self.slots.lock();
        // A reader is stopped under this lock, so one that has been replaced can no longer speak for the source.
        let Some(slot) = slots.get_mut(key) else { return };
        if stop.is_cancelled() {
            return;
        }
        let Some(feed) = slot.feed.after(event, Timestamp::now()) else { return };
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

fn catalog_image(source: &CatalogSource) -> CatalogImage {
    let extracted = source.spec.grpc_pod_config.as_ref().and_then(|config| config.extract_content.as_ref());
    CatalogImage { reference: source.spec.image.clone(), folder: extracted.map(|content| content.catalog_dir.clone()) }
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
