//! `mirror`: copies a catalog, its bundles, their images and all signatures, with the same digests.
//!
//! The catalog is not rewritten, so it still names each image by its first registry. A cluster is told instead that
//! each such registry has a mirror, at `PREFIX/REGISTRY`. The catalog is written last, so that a cluster which polls it
//! never sees a bundle that is not there yet.

mod names;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use container_image::push::{Copier, Layout, Source, Target};
use container_image::{Access, Image, Limits, RegistryOptions, Repository, parse_reference};
use futures::{StreamExt, stream};
use olm_catalog::{Catalog, Keep};
use olm_images::{MIRRORED_CATALOGS as CATALOGS, Place};

use self::names::{as_path, split_name, tag_of};
pub use self::{names::Location, settings::Settings};
use crate::images;

/// The images that are copied at once. The copier limits the blobs.
const IMAGES_AT_ONCE: usize = 4;
/// An operator's image is passed through and never unpacked, so it may be of any size.
const UNLIMITED: Limits = Limits::new(u64::MAX, usize::MAX);
const CATALOG_TAG: &str = "latest";

/// How far a mirror has come. Another task may read it at any time.
#[derive(Debug, Default)]
pub struct Progress {
    /// The images to copy.
    pub images: AtomicUsize,
    /// Those that have been copied, or have failed.
    pub finished: AtomicUsize,
    /// The bytes.
    pub blobs: Arc<container_image::push::Progress>,
}

/// What to do when an image cannot be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnMissing {
    /// Copy the other images, but leave the mirror's catalog as it was.
    HoldCatalog,
    /// Write the catalog all the same.
    Continue,
}

/// What a mirror has got.
#[derive(Debug, Default)]
pub struct Mirrored {
    /// Each image that could not be copied, with the cause.
    pub failures: BTreeMap<String, String>,
    /// The catalogs that were written.
    pub catalogs: Vec<MirroredCatalog>,
    /// For each registry that images came from, what takes its place in their names. Empty for a layout.
    pub mirrors: BTreeMap<String, String>,
}

/// A catalog in a mirror.
#[derive(Debug)]
pub struct MirroredCatalog {
    /// Its name, which is also that of its CatalogSource.
    pub name: String,
    /// Its image, with a tag.
    pub image: String,
    /// The digest of that image.
    pub digest: String,
}

/// Copies to one location.
pub struct Mirror<'a> {
    destination: Destination,
    options: &'a RegistryOptions,
    on_missing: OnMissing,
    progress: &'a Progress,
    copier: Copier,
}

enum Destination {
    Registry(String),
    Layout(Layout),
}

/// One repository of the destination.
enum Opened<'a> {
    Registry(Box<Repository>),
    Layout(&'a Layout, String),
}

impl Opened<'_> {
    fn target(&self) -> Target<'_> {
        match self {
            Self::Registry(repository) => Target::Registry(repository),
            Self::Layout(layout, repository) => Target::Layout { layout, repository },
        }
    }
}

impl<'a> Mirror<'a> {
    /// A layout that is missing is made.
    pub fn to(
        location: &Location,
        options: &'a RegistryOptions,
        on_missing: OnMissing,
        progress: &'a Progress,
    ) -> Result<Self> {
        let destination = match location {
            Location::Registry(prefix) => Destination::Registry(prefix.clone()),
            Location::Layout(folder) => Destination::Layout(Layout::create(folder)?),
        };
        Ok(Self { destination, options, on_missing, progress, copier: Copier::new(progress.blobs.clone()) })
    }

    /// Copies every image that the catalog in a folder needs, and then an image of the catalog. Each image has to meet
    /// the signature policy of the options.
    pub async fn catalog(&self, folder: &Path, name: &str) -> Result<Mirrored> {
        ensure!(
            olm_api::validity::is_dns_label(name),
            "{name:?} cannot name a CatalogSource; give a name, as in --catalog NAME=PLACE"
        );
        let mut mirrored = Mirrored::default();
        let images = self.images_of(&Catalog::open(folder, Keep::Everything)?, &mut mirrored).await?;
        self.copy_all(images, &mut mirrored, async |image| self.copy_from_registry(image).await).await?;

        if mirrored.failures.is_empty() || self.on_missing == OnMissing::Continue {
            let image = images::unchecked_catalog(folder)?;
            let repository = format!("{CATALOGS}{name}");
            image.write_to(self.open(&repository).await?.target(), Some(CATALOG_TAG)).await?;
            mirrored.catalogs.push(self.describe(name, image.digest()));
        }
        self.save()?;
        Ok(mirrored)
    }

    /// Copies all that an earlier mirror has put into a layout.
    pub async fn layout(&self, folder: &Path) -> Result<Mirrored> {
        ensure!(Layout::is_at(folder), "{} is no OCI layout", folder.display());
        let layout = Layout::open(folder)?;
        let digests = layout.images();
        let (catalogs, images): (Vec<_>, Vec<_>) = digests.keys().cloned().partition(|name| name.starts_with(CATALOGS));
        if catalogs.is_empty() {
            bail!("{} has no catalog; `mirror --to oci:FOLDER` writes that last, so run it again", folder.display());
        }
        let copy = async |name: &str| {
            let (repository, tag) = split_name(name).context("it is not the name of an image")?;
            let target = self.open(repository).await?;
            Ok(self.copier.copy(Source::Layout(&layout), target.target(), &digests[name], tag).await?)
        };
        let mut mirrored = Mirrored::default();
        self.copy_all(images.into_iter().collect(), &mut mirrored, copy).await?;

        if mirrored.failures.is_empty() || self.on_missing == OnMissing::Continue {
            for name in &catalogs {
                copy(name).await.with_context(|| name.clone())?;
                if let Some((repository, Some(CATALOG_TAG))) = split_name(name) {
                    mirrored.catalogs.push(self.describe(&repository[CATALOGS.len()..], &digests[name]));
                }
            }
        }
        self.save()?;
        Ok(mirrored)
    }

    /// The bundles of a catalog and the images that they run.
    async fn images_of(&self, catalog: &Catalog, mirrored: &mut Mirrored) -> Result<BTreeSet<String>> {
        let mut images = BTreeSet::new();
        for package in catalog.packages() {
            for bundle in package.bundles() {
                let content = catalog.content(package, bundle)?;
                let listed = content.images();
                images.extend(listed.iter().copied().chain(bundle.image()).map(str::to_owned));
                // Where the catalog does not say what a bundle runs, only the bundle can.
                let Some(own) = bundle.image().filter(|own| listed.iter().all(|image| image == own)) else { continue };
                let report = olm_images::read_bundle(&Place::Image(own.to_owned()), self.options).await.report;
                if let Some(bundle) = report.bundle {
                    images.extend(bundle.images().into_iter().map(str::to_owned));
                } else if let Some(finding) = report.findings.iter().find(|finding| finding.is_error()) {
                    mirrored.failures.insert(own.to_owned(), format!("what it runs is unknown: {}", finding.message));
                }
            }
        }
        Ok(images)
    }

    async fn copy_all(
        &self,
        images: BTreeSet<String>,
        mirrored: &mut Mirrored,
        copy: impl AsyncFn(&str) -> Result<()>,
    ) -> Result<()> {
        self.progress.images.store(images.len(), Relaxed);
        let copy = &copy;
        let mut outcomes = stream::iter(&images)
            .map(|image| async move { (image, copy(image).await) })
            .buffer_unordered(IMAGES_AT_ONCE);
        while let Some((image, outcome)) = outcomes.next().await {
            self.progress.finished.fetch_add(1, Relaxed);
            if let Err(error) = outcome {
                // A full disk would fail every other image too, each after its download.
                if let Some(container_image::Error::Unwritable { .. }) = error.downcast_ref() {
                    return Err(error);
                }
                mirrored.failures.insert(image.clone(), format!("{error:#}"));
            } else if let (Destination::Registry(prefix), Ok(reference)) = (&self.destination, parse_reference(image)) {
                let registry = reference.registry();
                mirrored.mirrors.insert(registry.to_owned(), format!("{prefix}/{}", as_path(registry)));
            }
        }
        Ok(())
    }

    async fn copy_from_registry(&self, name: &str) -> Result<()> {
        let reference = parse_reference(name)?;
        let image = Image::pull(name, self.options, UNLIMITED).await?;
        let (source, digest) = image.repository().zip(image.digest()).context("it is not in a registry")?;
        let target = self.open(&format!("{}/{}", reference.registry(), reference.repository())).await?;
        Ok(self.copier.copy(Source::Registry(source), target.target(), digest, Some(&tag_of(&reference))).await?)
    }

    /// `repository` has its first registry in front, or is that of a catalog.
    async fn open(&self, repository: &str) -> Result<Opened<'_>> {
        match &self.destination {
            Destination::Layout(layout) => Ok(Opened::Layout(layout, repository.to_owned())),
            Destination::Registry(prefix) => {
                let (registry, path) = repository.split_once('/').context("its name has no registry")?;
                let reference = parse_reference(&format!("{prefix}/{}/{path}", as_path(registry)))?;
                Ok(Opened::Registry(Box::new(Repository::connect(reference, self.options, Access::Push).await?)))
            }
        }
    }

    fn describe(&self, name: &str, digest: &str) -> MirroredCatalog {
        let image = match &self.destination {
            Destination::Registry(prefix) => format!("{prefix}/{CATALOGS}{name}:{CATALOG_TAG}"),
            Destination::Layout(_) => format!("{CATALOGS}{name}:{CATALOG_TAG}"),
        };
        MirroredCatalog { name: name.to_owned(), image, digest: digest.to_owned() }
    }

    fn save(&self) -> Result<()> {
        match &self.destination {
            Destination::Layout(layout) => Ok(layout.save()?),
            Destination::Registry(_) => Ok(()),
        }
    }
}
