//! Bundle images: which of their files count, as files for a command or packed for a plan.

use std::{collections::BTreeMap, io::Read, path::Path};

use anyhow::{Result, bail, ensure};
use container_image::{Image, Limits, RegistryOptions, Reservation};
use olm_bundle::{Files, Report};
use olm_catalog::unpacked;
use tokio_util::sync::CancellationToken;

use crate::{
    Place, Unusable,
    blocking::{Stoppable, abandonable},
};

/// The annotation that records the digest of a bundle's image.
pub const DIGEST: &str = "steward.dev/digest";

/// Some bundles are built on a base system.
pub(crate) const LIMITS: Limits = Limits::new(1 << 30, 100_000);
/// The largest published bundles have a third of this.
const MAX_BYTES: u64 = 64 << 20;
/// What a file costs in memory beyond its name and content.
const FILE_OVERHEAD: u64 = 256;
/// A path is copied into each finding about its file.
const MAX_PATH_BYTES: usize = 512;
/// A bundle may have no more objects than this either.
const MOST_MANIFESTS: usize = 5_000;
/// `annotations.yaml` is parsed whole. Published ones have about 1 KiB.
const MAX_ANNOTATIONS_BYTES: u64 = 64 << 10;
const ANNOTATIONS: &str = "metadata/annotations.yaml";
const LABEL_PREFIX: &str = "operators.operatorframework.io.bundle";

/// What reading a bundle gave.
#[derive(Debug)]
pub struct BundleRead {
    /// The bundle, and what is wrong with it. A failed pull is a finding too.
    pub report: Report,
    /// The digest of its image, if it came from a registry.
    pub digest: Option<String>,
}

/// Loads and checks a bundle.
pub async fn read_bundle(place: &Place, options: &RegistryOptions) -> BundleRead {
    match load_bundle(place, options).await {
        Ok((files, digest)) => BundleRead { report: olm_bundle::check(files), digest },
        Err(error) => BundleRead { report: Report::unloadable(place.to_string(), format!("{error:#}")), digest: None },
    }
}

/// A bundle's files, not yet parsed, and the digest of its image if it came from a registry.
pub async fn load_bundle(place: &Place, options: &RegistryOptions) -> Result<(Files, Option<String>)> {
    match place {
        Place::Path(path) => Ok((Files::open(path)?, None)),
        Place::Image(reference) => {
            let image = Image::pull(reference, options, LIMITS).await?;
            let digest = image.digest().map(str::to_owned);
            let download = abandonable(move |stop| Download::of(&image, stop)).await?;
            ensure!(!download.files.is_empty(), "the image has no files in /manifests");
            Ok((Files::from_memory(reference, download.files)?, digest))
        }
    }
}

/// The files of a bundle image, in memory.
pub(crate) struct Download {
    files: BTreeMap<String, Vec<u8>>,
    _memory: Reservation,
}

impl Download {
    pub(crate) fn of(image: &Image, stop: &CancellationToken) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut memory = image.memory().reservation();
        for_each_file(image, stop, |path, size, file| {
            memory.grow(size + path.len() as u64 + FILE_OVERHEAD)?;
            files.insert(path.to_owned(), read_whole(file, size)?);
            Ok(())
        })?;
        Ok(Self { files, _memory: memory })
    }

    /// Whether the image says that it is a bundle.
    pub(crate) fn is_bundle(&self) -> bool {
        self.files.contains_key(ANNOTATIONS)
    }

    /// A file-based catalog of just this bundle. `pinned` names the image by its digest. The bundle's values may take
    /// `memory_limit` bytes, if that is given.
    pub(crate) fn into_catalog(self, pinned: &str, memory_limit: Option<usize>) -> Result<String, Unusable> {
        let mut files = Files::from_memory("bundle", self.files).map_err(|error| Unusable(error.to_string()))?;
        if let Some(bytes) = memory_limit {
            files.limit_memory_to(bytes);
        }
        let report = olm_bundle::check(files);
        let Some(bundle) = report.bundle else {
            let first = report.findings.iter().find(|finding| finding.is_error());
            return Err(Unusable(first.map_or("the bundle cannot be read".into(), ToString::to_string)));
        };
        Ok(bundle.as_catalog(pinned))
    }
}

/// A bundle in the form that its ConfigMaps take. It counts against the budget of memory until it is dropped.
#[derive(Debug)]
pub struct PulledBundle {
    /// The entries of each ConfigMap.
    pub parts: Vec<BTreeMap<String, Vec<u8>>>,
    /// The annotations of the first ConfigMap, among them [`DIGEST`].
    pub annotations: BTreeMap<String, String>,
    _memory: Reservation,
}

impl PulledBundle {
    /// Each file is compressed as it arrives, so that the bundle is never in memory uncompressed.
    pub(crate) fn of(image: &Image, reference: &str, stop: &CancellationToken) -> Result<Self> {
        let mut packed = BTreeMap::new();
        let mut metadata = Vec::new();
        let mut memory = image.memory().reservation();
        for_each_file(image, stop, |path, size, file| {
            if path == ANNOTATIONS {
                ensure!(size <= MAX_ANNOTATIONS_BYTES, "{path} has more than {} KiB", MAX_ANNOTATIONS_BYTES >> 10);
                memory.grow(size)?;
                metadata = read_whole(file, size)?;
            } else if let Some(name) = path.strip_prefix("manifests/").filter(|name| !name.contains('/')) {
                ensure!(packed.len() < MOST_MANIFESTS, "the bundle has more than {MOST_MANIFESTS} manifests");
                // A file that does not compress is in memory twice while it is encoded.
                let mut packing = image.memory().reservation();
                packing.grow(2 * size)?;
                let entry = unpacked::pack(file)?;
                drop(packing);
                memory.grow((entry.len() + name.len()) as u64 + FILE_OVERHEAD)?;
                packed.insert(name.to_owned(), entry);
            }
            Ok(())
        })?;
        ensure!(!packed.is_empty(), "the image has no manifests");
        let parts = unpacked::split(unpacked::keyed(packed))?;
        let mut annotations = unpacked::annotations(reference, parts.len(), &metadata);
        annotations.insert(DIGEST.into(), image.digest().unwrap_or_default().into());
        Ok(Self { parts, annotations, _memory: memory })
    }
}

/// The reference with this digest, in place of any digest that it had.
pub(crate) fn pinned(reference: &str, digest: &str) -> String {
    format!("{}@{digest}", reference.split('@').next().unwrap_or_default())
}

fn read_whole(file: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut content = Vec::with_capacity(size as usize);
    file.read_to_end(&mut content)?;
    Ok(content)
}

/// Visits the files in the two folders that the image's labels name, as `manifests/PATH` and `metadata/PATH`, each with
/// its size.
fn for_each_file(
    image: &Image,
    stop: &CancellationToken,
    mut visit: impl FnMut(&str, u64, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut labels = image.labels()?;
    let mut folders = Vec::new();
    for part in ["manifests", "metadata"] {
        let label = labels.remove(&format!("{LABEL_PREFIX}.{part}.v1"));
        folders.push((part, container_image::relative_path(label.as_deref().unwrap_or(part))?));
    }
    drop(labels);
    // One folder may lie within the other.
    folders.sort_by_key(|(_, folder)| std::cmp::Reverse(folder.len()));

    let mut room = MAX_BYTES;
    image.for_each_file(|file| {
        ensure!(!stop.is_cancelled(), "abandoned");
        let within = |(part, folder): &(&str, String)| {
            Some(format!("{part}/{}", Path::new(file.path()).strip_prefix(folder).ok()?.display()))
        };
        let Some(path) = folders.iter().find_map(within) else { return Ok(()) };
        ensure!(path.len() <= MAX_PATH_BYTES, Unusable(format!("a file's name has more than {MAX_PATH_BYTES} bytes")));
        if !file.is_regular() {
            // To pass over a link would be to install the bundle without one of its objects.
            let is_read = path.matches('/').count() == 1;
            ensure!(!is_read, Unusable(format!("{path} is a link, and links in a bundle's image are not followed")));
            return Ok(());
        }
        let size = file.size();
        let Some(left) = room.checked_sub(size) else {
            bail!(Unusable(format!("the bundle has more than {} MiB", MAX_BYTES >> 20)));
        };
        room = left;
        visit(&path, size, &mut Stoppable(file, stop))
    })
}
