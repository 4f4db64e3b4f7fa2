//! Pulls catalogs and bundles from their registries, with no pod and no Job.

mod access;
mod bundle;
mod disk;
mod image;

use std::{path::PathBuf, sync::Arc, time::Duration};

use container_image::{Mirror, RegistryOptions};
use kube::Client;
use olm_api::catalog_source::CatalogSource;
use queueinformer::ObjectKey;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

pub use self::bundle::PulledBundle;
use self::{access::Access, disk::Disk, image::Outcome};
use crate::feed::Event;

/// Annotation on a CatalogSource, with the value `pods`: it and its bundles come through pods all the same.
const PULL: &str = "steward.dev/pull";
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// How images are pulled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Direct {
    /// A pull secret that counts for every source, after its own.
    pub global_secret: Option<ObjectKey>,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Mirrors, which are tried before those of OpenShift's mirror sets.
    pub mirrors: Vec<Mirror>,
    /// The registries that speak HTTP without TLS.
    pub plain_http_registries: Vec<String>,
    /// Where unpacked catalogs are kept.
    pub cache_folder: PathBuf,
    /// The most that they may come to.
    pub cache_bytes: u64,
}

impl Default for Direct {
    fn default() -> Self {
        Self {
            global_secret: None,
            ca_file: None,
            mirrors: Vec::new(),
            plain_http_registries: Vec::new(),
            cache_folder: std::env::temp_dir().join("steward-catalogs"),
            cache_bytes: 1 << 30,
        }
    }
}

pub(crate) fn asks_for_pods(source: &CatalogSource) -> bool {
    source.metadata.annotations.as_ref().and_then(|all| all.get(PULL)).is_some_and(|way| way == "pods")
}

/// A catalog's image, and all else of its source that decides what is read from it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CatalogImage {
    pub reference: String,
    /// The catalog's folder, where the source names one.
    pub folder: Option<String>,
}

/// What one reader needs to know of its source.
pub(crate) struct Job {
    pub image: CatalogImage,
    pub uid: String,
    pub namespace: String,
    pub secrets: Vec<String>,
    pub poll: Option<Duration>,
    /// The digest of the catalog that is in memory already.
    pub loaded: Option<String>,
}

pub(crate) struct Puller {
    access: Access,
    disk: Arc<Disk>,
    /// Parsing is what takes memory, so only one catalog is parsed at a time. Downloads do not wait for each other.
    parsing: Arc<Semaphore>,
}

impl Puller {
    pub fn new(client: Client, settings: Direct) -> Self {
        let disk = Arc::new(Disk::new(settings.cache_folder.clone(), settings.cache_bytes));
        Self { access: Access::new(client, settings), disk, parsing: Arc::new(Semaphore::new(1)) }
    }

    /// Reads the catalog, and then polls it if its source says so.
    pub async fn follow(&self, mut job: Job, report: impl Fn(Event)) {
        // Secrets are read again only after a failure, so that a poll asks nothing of the API server.
        let (mut options, mut retry) = (None::<RegistryOptions>, FIRST_RETRY);
        loop {
            let started = Instant::now();
            let outcome = match options.take() {
                Some(known) => Ok(known),
                None => self.access.options(&job.namespace, &job.secrets, retry > FIRST_RETRY).await,
            };
            let outcome = match outcome {
                Ok(known) => self.pull(&job, options.insert(known)).await,
                Err(error) => Err(error),
            };
            let wait = match outcome {
                Ok(outcome) => {
                    match outcome {
                        Outcome::Unchanged => {}
                        Outcome::NeedsPod(reason) => return report(Event::NeedsPod(reason)),
                        Outcome::Read(catalog, digest) => {
                            report(Event::Pulled(catalog, job.loaded.insert(digest).clone()));
                        }
                    }
                    report(Event::Polled(None));
                    retry = FIRST_RETRY;
                    let Some(interval) = job.poll else { return };
                    interval
                }
                Err(error) => {
                    options = None;
                    if let (None, Some((catalog, digest))) = (&job.loaded, self.last_pulled(&job).await) {
                        report(Event::Pulled(catalog, job.loaded.insert(digest).clone()));
                    }
                    let cause = format!("{}: {error:#}", job.image.reference);
                    report(if job.loaded.is_some() { Event::Polled(Some(cause)) } else { Event::Failed(cause) });
                    retry = (retry * 2).min(SLOWEST_RETRY);
                    // An image that fails only after a long download must not keep the network busy.
                    retry.max(started.elapsed() * 4)
                }
            };
            sleep(wait).await;
        }
    }

    pub fn forget(&self, uid: &str) {
        self.disk.forget(uid);
    }
}
