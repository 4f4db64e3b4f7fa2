//! Pulls for a controller, which serves many owners from one cache and one budget of memory.
//!
//! Sources share a catalog only if the same repository has served each of them its manifest. The digest alone would
//! not do: whoever knows a private image's manifest could serve it from a registry of their own.

mod budget;
mod disk;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use container_image::{Image, RegistryOptions, SignatureRule};
use olm_catalog::{Catalog, FOLDER_LABEL, Impact, Keep};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

pub use self::budget::Owner;
use self::{
    budget::Budget,
    disk::{Disk, LastPull, Unpacking},
};
use crate::{
    PulledBundle, Unusable,
    blocking::abandonable,
    bundle::{self, Download},
    catalog::{self, Content, FILE_OVERHEAD},
};

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
/// A pull that finds the memory taken by others tries again so often, and so far apart, before it says so.
const TRIES_WHILE_BUSY: u32 = 10;
const WAIT_WHILE_BUSY: Duration = Duration::from_secs(1);

/// What a [`Puller`] may use.
#[derive(Clone, Debug)]
pub struct Capacity {
    /// Where unpacked catalogs are kept.
    pub cache_folder: PathBuf,
    /// The most that they may come to there.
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
    /// The source's UID.
    pub source: String,
    /// Whose source it is.
    pub owner: Owner,
    /// The image's reference.
    pub image: String,
    /// The catalog's folder in the image, where the source names one.
    pub folder: Option<String>,
    /// The catalog that the source has now, which will make way for the new one.
    pub replaces: Weak<Catalog>,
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
    /// A lock for each catalog that is being loaded, on which the other sources of that catalog wait.
    loading: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Puller {
    /// It touches neither the disk nor the network yet.
    pub fn new(capacity: Capacity) -> Self {
        Self {
            disk: Arc::new(Disk::new(capacity.cache_folder, capacity.cache_bytes)),
            budget: Arc::new(Budget::new(capacity.catalog_memory_bytes)),
            loading: Mutex::default(),
        }
    }

    /// Pulls a bundle.
    pub async fn bundle(&self, reference: &str, owner: &Owner, options: &RegistryOptions) -> Result<PulledBundle> {
        let options = RegistryOptions { memory: self.budget.memory(owner), ..options.clone() };
        patiently(|| async {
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
        let options = RegistryOptions { memory: self.budget.memory(&request.owner), ..options.clone() };
        patiently(|| async {
            let turn = self.budget.turn_to_pull(&request.owner).await?;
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
        let lock = self.lock_for(&last.key);
        let _loading = lock.lock().await;
        let catalog = self.cached(&last.key, request).await.ok()??;
        Some(PulledCatalog { catalog, digest: last.digest })
    }

    /// Counts a catalog that came from elsewhere than an image against the budget, or says why it does not fit.
    pub fn admit(&self, catalog: Catalog, owner: &Owner, replaces: &Weak<Catalog>) -> Result<Arc<Catalog>> {
        self.budget.admit(catalog, None, owner, replaces)
    }

    /// Removes from the cache what only this source needed. This blocks.
    pub fn forget(&self, source: &str) {
        // What stays behind is evicted in its turn.
        let _ = self.disk.set_last_pull(source, None);
    }

    fn last_pull(&self, request: &CatalogRequest) -> Option<LastPull> {
        let last = self.disk.last_pull(&request.source)?;
        (last.image == request.image && last.folder == request.folder).then_some(last)
    }

    fn lock_for(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut loading = self.loading.lock();
        loading.retain(|_, lock| lock.strong_count() > 0);
        let lock = loading.get(key).and_then(Weak::upgrade).unwrap_or_default();
        loading.insert(key.to_owned(), Arc::downgrade(&lock));
        lock
    }

    async fn load(&self, image: Image, request: &CatalogRequest, pull: LastPull, is_update: bool) -> Result<Outcome> {
        let lock = self.lock_for(&pull.key);
        let _loading = lock.lock().await;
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

        let digest = pull.digest.clone();
        let disk = self.disk.clone();
        let source = request.source.clone();
        if let Err(error) = abandonable(move |_| Ok(disk.set_last_pull(&source, Some(&pull))?)).await {
            tracing::warn!(%error, "cannot record a pull in the cache");
        }
        Ok(Outcome::Read(PulledCatalog { catalog, digest }))
    }

    /// The catalog from memory or from the disk. None if it has to be downloaded, and an error if it does not fit.
    async fn cached(&self, key: &str, request: &CatalogRequest) -> Result<Option<Arc<Catalog>>> {
        if let Some(catalog) = self.budget.shared(key) {
            return Ok(Some(catalog));
        }
        let Some(stored) = self.disk.find(key) else { return Ok(None) };
        self.budget.check(stored.record.memory_bytes, &request.owner, &request.replaces)?;
        let turn = self.budget.turn_to_parse().await?;
        let admit = self.admission(key, request);
        abandonable(move |_| {
            let _turn = turn;
            let catalog = if stored.is_intact() { parse(&stored.files).ok() } else { None };
            catalog.filter(|_| stored.has_all_files()).map(admit).transpose()
        })
        .await
    }

    async fn parse_and_keep(&self, unpacking: Unpacking, request: &CatalogRequest, key: &str) -> Result<Arc<Catalog>> {
        let turn = self.budget.turn_to_parse().await?;
        let admit = self.admission(key, request);
        let key = key.to_owned();
        abandonable(move |_| {
            let _turn = turn;
            // The files are kept even if the catalog does not fit into memory now, so that the next try costs nothing.
            admit(unpacking.keep(&key, |files| {
                let catalog = parse(files)?;
                let bytes = catalog.memory_bytes() as u64;
                Ok((catalog, bytes))
            })?)
        })
        .await
    }

    fn admission(&self, key: &str, request: &CatalogRequest) -> impl FnOnce(Catalog) -> Result<Arc<Catalog>> + use<> {
        let budget = self.budget.clone();
        let key = key.to_owned();
        let request = request.clone();
        move |catalog| budget.admit(catalog, Some(key), &request.owner, &request.replaces)
    }

    async fn download(&self, image: Image, request: &CatalogRequest, digest: &str) -> Result<Unpacked> {
        let turn = self.budget.turn_to_pull(&request.owner).await?;
        let disk = self.disk.clone();
        let is_tenants = request.owner != Owner::Admin;
        let named_folder = request.folder.clone();
        let downloaded = abandonable(move |stop| {
            let _turn = turn;
            let content = match named_folder {
                Some(folder) => Content::Files(container_image::relative_path(&folder)?),
                None => Content::of(&image)?,
            };
            match content {
                Content::Files(folder) => {
                    let unpacking = fill(&disk, is_tenants, |unpacking| {
                        catalog::unpack(&image, &folder, &unpacking.files(), stop, |bytes| unpacking.has_room(bytes))
                    });
                    unpacking.map(Downloaded::Catalog)
                }
                Content::Sqlite => Ok(Downloaded::Sqlite),
                Content::Unknown => Download::of(&image, stop).map(Downloaded::Other),
            }
        });
        match downloaded.await? {
            Downloaded::Catalog(unpacking) => Ok(Unpacked::Files(unpacking)),
            Downloaded::Sqlite => Ok(Unpacked::NeedsPod("the image is an SQLite catalog".into())),
            Downloaded::Other(files) if files.is_bundle() => {
                let pinned = format!("{}@{digest}", name_without_digest(&request.image));
                self.bundle_as_catalog(files, pinned, is_tenants).await.map(Unpacked::Files)
            }
            Downloaded::Other(_) => {
                Ok(Unpacked::NeedsPod(format!("the image is no bundle, and lacks the label {FOLDER_LABEL}")))
            }
        }
    }

    async fn bundle_as_catalog(&self, files: Download, pinned: String, is_tenants: bool) -> Result<Unpacking> {
        let turn = self.budget.turn_to_parse().await?;
        let disk = self.disk.clone();
        abandonable(move |_| {
            let _turn = turn;
            let text = files.into_catalog(&pinned)?;
            fill(&disk, is_tenants, |unpacking| {
                if unpacking.has_room(text.len() as u64 + FILE_OVERHEAD)? {
                    fs::write(unpacking.files().join("catalog.json"), &text)?;
                }
                Ok(())
            })
        })
        .await
    }
}

enum Downloaded {
    Catalog(Unpacking),
    Sqlite,
    /// The files of what may be a bundle.
    Other(Download),
}

enum Unpacked {
    Files(Unpacking),
    NeedsPod(String),
}

/// Runs a pull within the time limit, and again while other pulls hold the memory that it needs.
async fn patiently<T, F: Future<Output = Result<T>>>(pull: impl Fn() -> F) -> Result<T> {
    let mut tries = 1;
    loop {
        match timeout(TIME_LIMIT, pull()).await.context("it was not read within 15 minutes")? {
            Err(error)
                if matches!(error.downcast_ref(), Some(container_image::Error::Busy)) && tries < TRIES_WHILE_BUSY =>
            {
                tries += 1;
                sleep(WAIT_WHILE_BUSY).await;
            }
            outcome => return outcome,
        }
    }
}

/// Writes a catalog into the cache, a second time if room has to be made for it.
fn fill(disk: &Arc<Disk>, is_tenants: bool, write: impl Fn(&mut Unpacking) -> Result<()>) -> Result<Unpacking> {
    let mut first = disk.begin(is_tenants, None)?;
    write(&mut first)?;
    let Some(size) = first.missed_size() else { return Ok(first) };
    drop(first);
    let mut second = disk.begin(is_tenants, Some(size))?;
    write(&mut second)?;
    ensure!(second.missed_size().is_none(), "its catalog has outgrown the room that was made for it in the cache");
    Ok(second)
}

fn parse(files: &Path) -> Result<Catalog> {
    Catalog::open_as(files, "", Keep::Listings).map_err(|error| match error {
        olm_catalog::Error::TooLarge(_) | olm_catalog::Error::Malformed(_) => Unusable(error.to_string()).into(),
        other => other.into(),
    })
}

/// What a catalog is shared and cached under. A bundle that serves as a catalog names its own image in it, so the name
/// of the repository that was asked for counts beside the name of the one that answered.
fn key_of(image: &Image, request: &CatalogRequest) -> String {
    let asked = container_image::parse_reference(&request.image).ok();
    let asked = asked.as_ref().map(|name| [name.registry(), name.repository()]);
    let parts = serde_json::json!([image.repository().map(|it| it.name()), image.digest(), asked, request.folder]);
    hex::encode(Sha256::digest(parts.to_string()))
}

fn name_without_digest(reference: &str) -> &str {
    reference.split('@').next().unwrap_or_default()
}
