//! From a source's image to its catalog.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use container_image::{Image, Limits, RegistryOptions};
use olm_catalog::{Catalog, DATABASE_LABEL, FOLDER_LABEL, Keep};
use tokio::{task::spawn_blocking, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Job, Puller, bundle,
    disk::{self, Record, Unpacking},
};

/// An image holds its catalog, a cache of about that size, and a base system.
const LIMITS: Limits = Limits::new(2 * olm_catalog::MAX_BYTES, 500_000);
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

pub enum Outcome {
    Unchanged,
    /// With its digest.
    Read(Arc<Catalog>, String),
    /// Only the image's own program can serve it, for this reason.
    NeedsPod(String),
}

/// Runs blocking `work` on another thread. Its token is cancelled when nobody waits for it any longer.
pub async fn abandonable<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let stop = CancellationToken::new();
    let _guard = stop.clone().drop_guard();
    spawn_blocking(move || work(&stop)).await?
}

/// A file that ends in an error once the work has been abandoned.
pub struct Stoppable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("abandoned")) } else { self.0.read(buffer) }
    }
}

pub async fn open(reference: &str, options: &RegistryOptions, limits: Limits) -> Result<Image> {
    Image::pull(reference, options, limits).await.map_err(|error| match error {
        container_image::Error::AccessDenied { registry } | container_image::Error::DamagedCredentials { registry } => {
            anyhow!("{registry} refused access; check the name, and the pull secrets in the source's spec.secrets")
        }
        other => other.into(),
    })
}

impl Puller {
    pub(super) async fn pull(&self, job: &Job, options: &RegistryOptions) -> Result<Outcome> {
        timeout(TIME_LIMIT, self.pull_without_limit(job, options)).await.context("it was not read within 15 minutes")?
    }

    async fn pull_without_limit(&self, job: &Job, options: &RegistryOptions) -> Result<Outcome> {
        let image = Arc::new(open(&job.image.reference, options, LIMITS).await?);
        let digest = image.digest().unwrap_or_default().to_owned();
        if job.loaded.as_ref() == Some(&digest) {
            return Ok(Outcome::Unchanged);
        }
        if let Some((catalog, digest)) = self.cached(job, Some(&digest)).await {
            return Ok(Outcome::Read(catalog, digest));
        }

        let labelled = image.clone();
        let mut labels = abandonable(move |_| Ok(labelled.labels()?)).await?;
        let mut unpacking = self.disk.begin().context("cannot write to the cache's folder")?;
        let (folder, reference) =
            (job.image.folder.clone().or(labels.remove(FOLDER_LABEL)), job.image.reference.clone());
        if folder.is_none() && labels.contains_key(DATABASE_LABEL) {
            return Ok(Outcome::NeedsPod("the image is an SQLite catalog".into()));
        }
        let pinned = format!("{}@{digest}", reference.split('@').next().unwrap_or_default());
        let unpack = move |stop: &CancellationToken| {
            match folder {
                Some(folder) => unpack(&image, &folder, &mut unpacking, stop)?,
                None => {
                    let Some(text) = bundle::as_catalog(&image, &pinned, stop)? else { return Ok(None) };
                    unpacking.reserve(text.len() as u64)?;
                    fs::write(unpacking.files().join("catalog.json"), text)?;
                }
            }
            Ok(Some((disk::measure(&unpacking.files()), unpacking)))
        };
        let Some(((files, bytes), unpacking)) = abandonable(unpack).await? else {
            return Ok(Outcome::NeedsPod(format!("the image is no bundle, and lacks the label {FOLDER_LABEL}")));
        };
        ensure!(files > 0, "it has no files where its catalog should be");
        let record = Record { reference, folder: job.image.folder.clone(), digest: digest.clone(), bytes, files };
        let catalog = self.parse(unpacking.files(), &record).await?;
        if let Err(error) = unpacking.keep(&job.uid, &record) {
            tracing::warn!(%error, "cannot keep a catalog in the cache");
        }
        Ok(Outcome::Read(catalog, digest))
    }

    /// What this source's image had when it was last pulled, if nothing is in memory and the cache still has that.
    pub(super) async fn last_pulled(&self, job: &Job) -> Option<(Arc<Catalog>, String)> {
        if job.loaded.is_some() { None } else { self.cached(job, None).await }
    }

    async fn cached(&self, job: &Job, digest: Option<&str>) -> Option<(Arc<Catalog>, String)> {
        let (record, files) = self.disk.find(&job.uid)?;
        let is_the_same = record.reference == job.image.reference && record.folder == job.image.folder;
        if !is_the_same || digest.is_some_and(|digest| digest != record.digest) {
            return None;
        }
        Some((self.parse(files, &record).await.ok()?, record.digest))
    }

    async fn parse(&self, folder: PathBuf, record: &Record) -> Result<Arc<Catalog>> {
        let (turn, files, bytes) = (self.parsing.clone().acquire_owned().await?, record.files, record.bytes);
        abandonable(move |_| {
            let _turn = turn;
            let catalog = Catalog::open_as(&folder, "", Keep::Listings)?;
            ensure!(
                disk::is_whole(&folder, files, bytes),
                "its files were deleted from the cache while they were being read"
            );
            Ok(Arc::new(catalog))
        })
        .await
    }
}

/// The files are unpacked before any is read, since an `.indexignore` may come after those that it excludes.
fn unpack(image: &Image, folder: &str, unpacking: &mut Unpacking, stop: &CancellationToken) -> Result<()> {
    let (folder, root) = (container_image::relative_path(folder.trim_matches('/'))?, unpacking.files());
    image.for_each_file(|file| {
        ensure!(!stop.is_cancelled(), "abandoned");
        let name = file.path().to_owned();
        let (Ok(within), true) = (Path::new(&name).strip_prefix(&folder), file.is_regular()) else { return Ok(()) };
        // The label may name the catalog's only file.
        let path = root.join(if within.as_os_str().is_empty() { Path::new("catalog") } else { within });
        let new_folders = path.ancestors().skip(1).take_while(|folder| !folder.exists()).count() as u64;
        unpacking.reserve(file.size().saturating_add(new_folders * disk::FILE_OVERHEAD))?;
        let created = fs::create_dir_all(path.parent().unwrap_or(&root)).and_then(|()| File::create(&path));
        let copied = created.and_then(|mut copy| io::copy(&mut Stoppable(file, stop), &mut copy));
        copied.map(drop).with_context(|| format!("cannot unpack /{name}"))
    })
}
