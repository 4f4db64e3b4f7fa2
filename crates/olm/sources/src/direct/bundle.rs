//! Bundle images: their manifests for a plan, and a single one as a catalog.

use std::{collections::BTreeMap, io::Read, path::Path};

use anyhow::{Result, bail, ensure};
use container_image::{Image, Limits};
use olm_api::catalog_source::CatalogSource;
use olm_bundle::{Files, Severity};
use olm_catalog::unpacked;
use tokio_util::sync::CancellationToken;

use super::{
    Puller,
    image::{Stoppable, abandonable, open},
};

/// Some bundles are built on a base system.
const LIMITS: Limits = Limits::new(1 << 30, 100_000);
/// The largest published bundles have a third of this.
const MAX_BYTES: u64 = 64 << 20;
const ANNOTATIONS: &str = "metadata/annotations.yaml";
const LABEL_PREFIX: &str = "operators.operatorframework.io.bundle";

/// A bundle in the form that its ConfigMaps take.
#[derive(Debug)]
#[non_exhaustive]
pub struct PulledBundle {
    /// The entries of each ConfigMap.
    pub parts: Vec<BTreeMap<String, Vec<u8>>>,
    /// The annotations of the first.
    pub annotations: BTreeMap<String, String>,
}

impl Puller {
    pub async fn pull_bundle(&self, source: &CatalogSource, reference: &str, has_failed: bool) -> Result<PulledBundle> {
        let namespace = source.metadata.namespace.as_deref().unwrap_or_default();
        let options = self.access.options(namespace, &source.spec.secrets, has_failed).await?;
        let (image, reference) = (open(reference, &options, LIMITS).await?, reference.to_owned());
        abandonable(move |stop| {
            // Each file is compressed as it arrives, so that the bundle is never in memory as it is.
            let (mut packed, mut metadata) = (BTreeMap::new(), Vec::new());
            for_each_file(&image, stop, |path, file| {
                if path == ANNOTATIONS {
                    file.read_to_end(&mut metadata)?;
                } else if let Some(name) = path.strip_prefix("manifests/") {
                    packed.insert(name.to_owned(), unpacked::pack(file)?);
                }
                Ok(())
            })?;
            ensure!(!packed.is_empty(), "the image has no manifests");
            let parts = unpacked::split(unpacked::keyed(packed))?;
            let mut annotations = unpacked::annotations(&reference, parts.len(), &metadata);
            annotations.insert("steward.dev/digest".into(), image.digest().unwrap_or_default().into());
            Ok(PulledBundle { parts, annotations })
        })
        .await
    }
}

/// Visits the files directly in the bundle's two folders, as `manifests/NAME` and `metadata/NAME`.
fn for_each_file(
    image: &Image,
    stop: &CancellationToken,
    mut visit: impl FnMut(&str, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let labels = image.labels()?;
    let folders = ["manifests", "metadata"]
        .map(|part| (part, labels.get(&format!("{LABEL_PREFIX}.{part}.v1")).map_or(part, |it| it.trim_matches('/'))));
    let mut room = MAX_BYTES;
    image.for_each_file(|file| {
        ensure!(!stop.is_cancelled(), "abandoned");
        let path = Path::new(file.path());
        let part = folders.iter().find(|(_, folder)| path.parent() == Some(Path::new(folder)));
        let (Some((part, _)), Some(name), true) = (part, path.file_name(), file.is_regular()) else { return Ok(()) };
        let Some(left) = room.checked_sub(file.size()) else {
            bail!("the bundle has more than {} MiB", MAX_BYTES >> 20)
        };
        room = left;
        visit(&format!("{part}/{}", name.display()), &mut Stoppable(file, stop))
    })
}

/// A file-based catalog of just this bundle, or None if the image is no bundle. `pinned` names it by its digest.
pub fn as_catalog(image: &Image, pinned: &str, stop: &CancellationToken) -> Result<Option<String>> {
    let mut files = BTreeMap::<String, Vec<u8>>::new();
    for_each_file(image, stop, |path, file| Ok(file.read_to_end(files.entry(path.into()).or_default()).map(drop)?))?;
    if !files.contains_key(ANNOTATIONS) {
        return Ok(None);
    }
    let report = olm_bundle::check(Files::from_memory("bundle", files)?);
    let Some(bundle) = report.bundle else {
        let first = report.findings.iter().find(|finding| finding.severity == Severity::Error);
        bail!("{}", first.map_or("the bundle cannot be read".into(), ToString::to_string));
    };
    Ok(Some(bundle.as_catalog(pinned)))
}
