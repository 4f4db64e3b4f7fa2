//! An image, wherever it is.

use std::{collections::BTreeMap, io::Read, path::Path};

use crate::{
    Error, File, Limits, Memory, RegistryOptions, Repository, archive,
    layers::{Hidden, is_whiteout},
    limits::{Budget, DOCUMENT_BYTES, LAYERS, PARSED_GROWTH},
    manifest::Configuration,
    push::{LaidOut, Layout},
    registry::Remote,
    saved::Saved,
};

/// Names stay in memory, to hide files of lower layers or in a list of what was unpacked. Long ones compress to nothing.
const NAME_BYTES: u64 = 16 << 20;
/// What a name takes in the two tables that may hold it, beyond its text.
const NAME_OVERHEAD: u64 = 128;

/// An image whose layers are known and have yet to be read.
///
/// [`labels`](Self::labels) and [`for_each_file`](Self::for_each_file) block. For a pulled image they wait on the
/// runtime that pulled it, so call them through `tokio::task::spawn_blocking`: in an async task they panic.
pub struct Image {
    location: Location,
    limits: Limits,
}

enum Location {
    Registry(Box<Remote>),
    Archive(Saved),
    Layout(Box<LaidOut>),
}

impl Image {
    /// Fetches the manifest of an image, and checks the image against the signature policies of `options`.
    ///
    /// If the registry asks for credentials, it gets those of `options`, or else those that `docker login` or
    /// `podman login` stored.
    pub async fn pull(reference: &str, options: &RegistryOptions, limits: Limits) -> Result<Self, Error> {
        let image = Self::pull_if_changed(reference, options, limits, None).await?;
        image.ok_or_else(|| Error::Pull("the registry sent no manifest".into()))
    }

    /// Does the same, but gives None if the reference still stands for the digest `known`. That costs one request,
    /// which registries do not count as a pull. The caller answers for `known` having met the same policies.
    pub async fn pull_if_changed(
        reference: &str,
        options: &RegistryOptions,
        limits: Limits,
        known: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let Some(remote) = Remote::find(reference, options, known).await? else { return Ok(None) };
        let bytes = remote.layers.iter().fold(0u64, |sum, layer| sum.saturating_add(layer.size));
        if bytes > limits.bytes {
            return Err(Error::TooLarge { what: "the image", limit: limits.bytes });
        }
        Ok(Some(Self { location: Location::Registry(Box::new(remote)), limits }))
    }

    /// Opens what `docker save` or `podman save` wrote, or any other tar archive, which counts as a single layer.
    pub fn open(path: &Path, limits: Limits) -> Result<Self, Error> {
        Ok(Self { location: Location::Archive(Saved::open(path, limits)?), limits })
    }

    /// Opens the image of this digest in an OCI layout.
    pub fn in_layout(layout: Layout, digest: &str, limits: Limits) -> Result<Self, Error> {
        Ok(Self { location: Location::Layout(Box::new(LaidOut::find(layout, digest)?)), limits })
    }

    /// The digest under which the registry has it, or that of its index if it has one. None for an archive.
    pub fn digest(&self) -> Option<&str> {
        match &self.location {
            Location::Registry(remote) => Some(&remote.digest),
            Location::Archive(_) | Location::Layout(_) => None,
        }
    }

    /// The repository that has served it, which may be a mirror's. None for an archive.
    pub fn repository(&self) -> Option<&Repository> {
        match &self.location {
            Location::Registry(remote) => Some(&remote.repository),
            Location::Archive(_) | Location::Layout(_) => None,
        }
    }

    /// The memory that it is read within.
    pub fn memory(&self) -> Memory {
        self.repository().map(|repository| repository.memory.clone()).unwrap_or_default()
    }

    /// Reads its labels.
    pub fn labels(&self) -> Result<BTreeMap<String, String>, Error> {
        let Some(config) = self.config()? else { return Ok(BTreeMap::new()) };
        let mut memory = self.memory().reservation();
        if let Location::Registry(remote) = &self.location {
            memory.grow(remote.config.as_ref().map_or(0, |blob| blob.size.min(DOCUMENT_BYTES)) * PARSED_GROWTH)?;
        }
        let mut bytes = Vec::new();
        config.take(DOCUMENT_BYTES + 1).read_to_end(&mut bytes).map_err(Error::from_read)?;
        if bytes.len() as u64 > DOCUMENT_BYTES {
            return Err(Error::TooLarge { what: "the image's configuration", limit: DOCUMENT_BYTES });
        }
        let config: Configuration = serde_json::from_slice(&bytes).map_err(|error| Error::Damaged(error.into()))?;
        Ok(config.labels())
    }

    /// Visits each file that a container of this image would see, and stops at the first error.
    ///
    /// The top layer comes first, and within a layer the order is the archive's. A path comes twice only if one layer
    /// has it twice, and then the later one counts. A layer is verified when it ends, so discard all that was visited
    /// if this fails.
    pub fn for_each_file<E: From<Error>>(&self, mut visit: impl FnMut(File<'_>) -> Result<(), E>) -> Result<(), E> {
        if self.layer_count() > LAYERS {
            return Err(Error::TooMany { what: "layers", limit: LAYERS }.into());
        }
        let mut budget = Budget::new(self.limits, self.memory());
        let mut hidden = Hidden::default();
        let mut name_bytes = 0;
        let mut name_memory = self.memory().reservation();
        for index in (0..self.layer_count()).rev() {
            let mut hidden_below = Hidden::default();
            archive::for_each_entry(self.layer(index)?, &mut budget, |mut file| {
                file.layer = index;
                name_bytes += file.path().len() as u64;
                if name_bytes > NAME_BYTES {
                    return Err(Error::TooLarge { what: "the list of its files' names", limit: NAME_BYTES }.into());
                }
                if index > 0 {
                    name_memory.grow(2 * file.path().len() as u64 + NAME_OVERHEAD)?;
                    hidden_below.add(file.path(), file.is_folder());
                }
                if file.is_folder() || is_whiteout(file.path()) || hidden.hides(file.path()) {
                    return Ok(());
                }
                visit(file)
            })?;
            hidden.extend(hidden_below);
        }
        Ok(())
    }

    fn config(&self) -> Result<Option<Box<dyn Read + '_>>, Error> {
        match &self.location {
            Location::Registry(remote) => remote.config.as_ref().map(|blob| remote.read(blob)).transpose(),
            Location::Layout(image) => image.config.as_ref().map(|blob| image.read(blob)).transpose(),
            Location::Archive(saved) => saved.config.as_ref().map(|extent| saved.archive.read(extent)).transpose(),
        }
    }

    fn layer_count(&self) -> usize {
        match &self.location {
            Location::Registry(remote) => remote.layers.len(),
            Location::Layout(image) => image.layers.len(),
            Location::Archive(saved) => saved.layers.len(),
        }
    }

    fn layer(&self, index: usize) -> Result<Box<dyn Read + '_>, Error> {
        match &self.location {
            Location::Registry(remote) => remote.read(&remote.layers[index]),
            Location::Layout(image) => image.read(&image.layers[index]),
            Location::Archive(saved) => saved.archive.read(&saved.layers[index]),
        }
    }
}
