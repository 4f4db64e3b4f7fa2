//! Pulls for a controller, which serves many owners from one cache and one budget of memory.
//!
//! Sources share a catalog only if the same repository has served each of them its manifest. The digest alone would
//! not do: whoever knows a private image's manifest could serve it from a registry of their own.

mod budget;
mod disk;
mod download;
mod rate_limits;
mod turns;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use container_image::{Image, Memory, RegistryOptions, SignatureRule};
use olm_catalog::{Catalog, Impact};
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

pub use self::budget::{Holder, Owner};
use self::{
    budget::Budget,
    disk::{Disk, LastPull, Unpacking},
    download::Unpacked,
    rate_limits::RateLimits,
    turns::TurnsByKey,
};
use crate::{PulledBundle, Unusable, blocking::abandonable, bundle, catalog};

/// The advice that ends a message about a catalog that is too large to be read.
pub const MEMORY_ADVICE: &str = "--catalog-memory sets the memory for catalogs, of which one namespace may use a third";

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
/// How often a pull is tried while other pulls hold the memory that it needs.
const TRIES_WHILE_BUSY: u32 = 10;
const WAIT_WHILE_BUSY: Duration = Duration::from_secs(1);

/// What a [`Puller`] may use.
#[derive(Clone, Debug)]
pub struct Capacity {
    /// Where unpacked catalogs are kept.
    pub cache_folder: PathBuf,
    /// The most that the catalogs in that folder may come to.
    pub cache_bytes: u64,
    /// The most that all catalogs may keep in memory.
    pub catalog_memory_bytes: u64,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            cache_folder: std::env::temp_dir().join("steward-catalogs"),
            cache_bytes: 1 << 30,
            catalog_memory_bytes: 96 << 20,
        }
    }
}

/// The catalog that one source wants.
#[derive(Clone, Debug)]
pub struct CatalogRequest {
    /// The source.
    pub holder: Holder,
    /// The image's reference.
    pub image: String,
    /// The catalog's folder in the image, where the source names one.
    pub folder: Option<String>,
}

/// A catalog, and the digest of its image.
pub struct PulledCatalog {
    /// Every source of the same image has this same copy.
    pub catalog: Arc<Catalog>,
    /// The digest.
    pub digest: String,
}

/// What came of asking for a catalog.
pub enum Outcome {
    /// The image still has the digest that the caller knows.
    Unchanged,
    /// The catalog.
    Read(PulledCatalog),
    /// Only the image's own program can serve the catalog, for this reason.
    NeedsPod(String),
    /// The image of this digest holds no catalog that can be served, and never will.
    Unusable {
        /// The digest.
        digest: String,
        /// What is wrong with the image.
        cause: String,
    },
}

/// Pulls catalogs and bundles for many owners.
pub struct Puller {
    disk: Arc<Disk>,
    budget: Arc<Budget>,
    rate_limits: RateLimits,
    /// One source at a time loads a catalog. The other sources of that catalog wait, and then share the same copy.
    loading: TurnsByKey,
}

impl Puller {
    /// A puller that has touched neither the disk nor the network yet.
    pub fn new(capacity: Capacity) -> Self {
        Self {
            disk: Arc::new(Disk::new(capacity.cache_folder, capacity.cache_bytes)),
            budget: Arc::new(Budget::new(capacity.catalog_memory_bytes)),
            rate_limits: RateLimits::default(),
            loading: TurnsByKey::new(1),
        }
    }

    /// Pulls a bundle.
    pub async fn bundle(&self, reference: &str, owner: &Owner, options: &RegistryOptions) -> Result<PulledBundle> {
        let options = RegistryOptions { memory: self.budget.memory(owner), ..options.clone() };
        self.patiently(owner, reference, || async {
            let turn = self.budget.turn_to_pull(owner).await?;
            let image = Image::pull(reference, &options, bundle::LIMITS).await?;
            let reference = reference.to_owned();
            abandonable(move |stop| {
                let _turn = turn;
                PulledBundle::of(&image, &reference, stop)
            })
            .await
        })
        .await
    }

    /// Pulls a catalog, unless its image still has the digest `known`, which has met the same signature rule.
    pub async fn catalog(
        &self,
        request: &CatalogRequest,
        options: &RegistryOptions,
        known: Option<&str>,
    ) -> Result<Outcome> {
        let options = RegistryOptions { memory: self.budget.memory(&request.holder.owner), ..options.clone() };
        self.patiently(&request.holder.owner, &request.image, || async {
            let turn = self.budget.turn_to_pull(&request.holder.owner).await?;
            let image = Image::pull_if_changed(&request.image, &options, catalog::LIMITS, known).await?;
            drop(turn);
            let Some(image) = image else { return Ok(Outcome::Unchanged) };
            let digest = image.digest().unwrap_or_default().to_owned();
            let pull = LastPull {
                image: request.image.clone(),
                folder: request.folder.clone(),
                verified_by: SignatureRule::of(&request.image, &options.policies).fingerprint().map(str::to_owned),
                digest: digest.clone(),
                key: key_of(&image, request),
            };
            match self.load(image, request, pull, known.is_some()).await {
                Err(error) if error.is::<Unusable>() => Ok(Outcome::Unusable { digest, cause: format!("{error:#}") }),
                other => other,
            }
        })
        .await
    }

    /// What this source has last pulled from the same image under the same signature rule, if the cache still has it.
    pub async fn last_pulled(&self, request: &CatalogRequest, rule: &SignatureRule) -> Option<PulledCatalog> {
        let last = self.last_pull(request).filter(|last| last.verified_by.as_deref() == rule.fingerprint())?;
        let _loading = self.loading.wait(&last.key).await.ok()?;
        let catalog = self.cached(&last.key, request).await.ok()??;
        self.budget.hold_only(&request.holder.source, Some(&catalog));
        Some(PulledCatalog { catalog, digest: last.digest })
    }

    /// The memory that the catalogs of gRPC servers share while they are read, and the limit for one catalog.
    pub fn room_for_a_server(&self, owner: &Owner) -> (Memory, usize) {
        (self.budget.memory_for_servers(owner), self.budget.most_for_a_catalog(owner))
    }

    /// Counts a catalog that came from elsewhere than an image against the budget, or says why it does not fit.
    pub fn admit(&self, holder: &Holder, catalog: Catalog) -> Result<Arc<Catalog>> {
        let catalog = self.budget.admit(holder, catalog, None)?;
        self.budget.hold_only(&holder.source, Some(&catalog));
        Ok(catalog)
    }

    /// Removes from the cache what only this source needed. This blocks.
    pub fn forget(&self, source: &str) {
        self.budget.hold_only(source, None);
        // What stays behind is evicted in its turn.
        let _ = self.disk.set_last_pull(source, None);
    }

    fn last_pull(&self, request: &CatalogRequest) -> Option<LastPull> {
        let last = self.disk.last_pull(&request.holder.source)?;
        (last.image == request.image && last.folder == request.folder).then_some(last)
    }

    async fn load(&self, image: Image, request: &CatalogRequest, pull: LastPull, is_update: bool) -> Result<Outcome> {
        let _loading = self.loading.wait(&pull.key).await?;
        let catalog = match self.cached(&pull.key, request).await? {
            Some(catalog) => catalog,
            None => match self.download(image, request, &pull.digest).await? {
                Unpacked::Files(unpacking) => self.parse_and_keep(unpacking, request, &pull.key).await?,
                Unpacked::NeedsPod(reason) => return Ok(Outcome::NeedsPod(reason)),
            },
        };

        // A first catalog whose packages are all broken is served, since its listing then says what is wrong with each.
        let is_update = is_update || self.last_pull(request).is_some_and(|last| last.key != pull.key);
        if let Some(problem) = catalog.problems().iter().find(|problem| problem.impact == Impact::Unusable)
            && catalog.packages().iter().all(|package| package.fault().is_some())
            && (is_update || catalog.packages().is_empty())
        {
            bail!(Unusable(format!("it has no usable package: {problem}")));
        }

        self.budget.hold_only(&request.holder.source, Some(&catalog));
        let digest = pull.digest.clone();
        let disk = self.disk.clone();
        let source = request.holder.source.clone();
        if let Err(error) = abandonable(move |_| Ok(disk.set_last_pull(&source, Some(&pull))?)).await {
            tracing::warn!(%error, "cannot record a pull in the cache");
        }
        Ok(Outcome::Read(PulledCatalog { catalog, digest }))
    }

    /// The catalog from memory or from the disk. None if it has to be downloaded, and an error if it does not fit.
    async fn cached(&self, key: &str, request: &CatalogRequest) -> Result<Option<Arc<Catalog>>> {
        if let Some(catalog) = self.budget.share_with(&request.holder, key)? {
            return Ok(Some(catalog));
        }
        let Some(stored) = self.disk.find(key) else { return Ok(None) };
        self.budget.check(&request.holder, stored.memory_bytes())?;
        let turn = self.budget.turn_to_parse(&request.holder.owner).await?;
        let admit = self.admission(key, request);
        abandonable(move |_| {
            let _turn = turn;
            stored.load().map(admit).transpose()
        })
        .await
    }

    async fn parse_and_keep(&self, unpacking: Unpacking, request: &CatalogRequest, key: &str) -> Result<Arc<Catalog>> {
        let turn = self.budget.turn_to_parse(&request.holder.owner).await?;
        let admit = self.admission(key, request);
        let key = key.to_owned();
        let memory_limit = self.budget.most_for_a_catalog(&request.holder.owner);
        let earlier = self.budget.held_by(&request.holder.source);
        let parse = move |files: &Path| Catalog::update(files, memory_limit, earlier.as_deref()).map_err(with_blame);
        abandonable(move |_| {
            let _turn = turn;
            // The catalog is kept on the disk even if it does not fit into memory now, so that the next try is cheap.
            admit(unpacking.finish(&key, parse)?)
        })
        .await
    }

    fn admission(&self, key: &str, request: &CatalogRequest) -> impl FnOnce(Catalog) -> Result<Arc<Catalog>> + use<> {
        let budget = self.budget.clone();
        let key = key.to_owned();
        let holder = request.holder.clone();
        move |catalog| budget.admit(&holder, catalog, Some(key))
    }

    /// Runs a pull within the time limit, and again while other pulls hold the memory that it needs.
    async fn patiently<T, F>(&self, owner: &Owner, image: &str, pull: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.rate_limits.check(owner, image)?;
        let mut tries = 1;
        loop {
            let error = match timeout(TIME_LIMIT, pull()).await.context("it was not read within 15 minutes")? {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if !matches!(error.downcast_ref(), Some(container_image::Error::Busy)) || tries == TRIES_WHILE_BUSY {
                self.rate_limits.note(owner, image, &error);
                return Err(error);
            }
            tries += 1;
            sleep(WAIT_WHILE_BUSY).await;
        }
    }
}

/// Marks the errors that are the content's fault.
fn with_blame(error: olm_catalog::Error) -> anyhow::Error {
    use olm_catalog::Error;
    match error {
        Error::TooMuchToKeep { .. } => Unusable(format!("{error}; {MEMORY_ADVICE}")).into(),
        Error::TooLarge(_) | Error::Malformed(_) => Unusable(error.to_string()).into(),
        other => other.into(),
    }
}

/// The key under which a catalog is shared and cached. A catalog that is made from a bundle names the bundle's image,
/// so the key has the repository that was asked for as well as the repository that answered.
fn key_of(image: &Image, request: &CatalogRequest) -> String {
    let asked = container_image::parse_reference(&request.image).ok();
    let asked = asked.as_ref().map(|name| [name.registry(), name.repository()]);
    let parts = serde_json::json!([image.repository().map(|it| it.name()), image.digest(), asked, request.folder]);
    hex::encode(Sha256::digest(parts.to_string()))
}
