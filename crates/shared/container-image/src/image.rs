//! An image, wherever it is.

use std::{collections::BTreeMap, io::Read, path::Path};

use crate::{
    Error, File, Limits, RegistryOptions, archive,
    layers::{Hidden, is_whiteout},
    limits::{Budget, DOCUMENT_BYTES, LAYERS},
    manifest::Configuration,
    registry::Remote,
    saved::Saved,
};

/// The names in all layers but the lowest stay in memory, since they hide files below. Long ones compress to nothing.
const NAME_BYTES: u64 = 16 << 20;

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
}

impl Image {
    /// Fetches the manifest of an image. This needs a tokio runtime and an installed rustls provider.
    ///
    /// If the registry asks for credentials, it gets those that `docker login` or `podman login` stored.
    pub async fn pull(reference: &str, options: &RegistryOptions, limits: Limits) -> Result<Self, Error> {
        let remote = Remote::find(reference, options).await?;
        let bytes = remote.layers.iter().fold(0u64, |sum, layer| sum.saturating_add(layer.size));
        if bytes > limits.bytes {
            return Err(Error::TooLarge { what: "the image", limit: limits.bytes });
        }
        Ok(Self { location: Location::Registry(Box::new(remote)), limits })
    }

    /// Opens what `docker save` or `podman save` wrote, or any other tar archive, which counts as a single layer.
    pub fn open(path: &Path, limits: Limits) -> Result<Self, Error> {
        Ok(Self { location: Location::Archive(Saved::open(path, limits)?), limits })
    }

    /// The digest under which the registry has it, or that of its index if it has one. None for an archive.
    pub fn digest(&self) -> Option<&str> {
        match &self.location {
            Location::Registry(remote) => Some(&remote.digest),
            Location::Archive(_) => None,
        }
    }

    /// Reads its labels.
    pub fn labels(&self) -> Result<BTreeMap<String, String>, Error> {
        let Some(config) = self.config()? else { return Ok(BTreeMap::new()) };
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
        let mut budget = Budget::new(self.limits);
        let (mut hidden, mut name_bytes) = (Hidden::default(), 0);
        for index in (0..self.layer_count()).rev() {
            let mut hidden_below = Hidden::default();
            archive::for_each_entry(self.layer(index)?, &mut budget, |file| {
                if index > 0 {
                    name_bytes += file.path().len() as u64;
                    if name_bytes > NAME_BYTES {
                        return Err(Error::TooLarge { what: "the list of its files' names", limit: NAME_BYTES }.into());
                    }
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
            Location::Archive(saved) => saved.config.as_ref().map(|extent| saved.archive.read(extent)).transpose(),
        }
    }

    fn layer_count(&self) -> usize {
        match &self.location {
            Location::Registry(remote) => remote.layers.len(),
            Location::Archive(saved) => saved.layers.len(),
        }
    }

    fn layer(&self, index: usize) -> Result<Box<dyn Read + '_>, Error> {
        match &self.location {
            Location::Registry(remote) => remote.read(&remote.layers[index]),
            Location::Archive(saved) => saved.archive.read(&saved.layers[index]),
        }
    }
}
