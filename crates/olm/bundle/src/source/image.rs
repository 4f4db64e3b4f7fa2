//! Bundles in images and tar archives.

use std::path::Path;

use container_image::{Error, Image, Limits, RegistryOptions};

use super::error::LoadError;
use super::tree::{Collector, Tree};
use crate::limits;

const LIMITS: Limits = Limits::new(limits::TOTAL_BYTES, limits::ENTRIES);

/// The files of an image in a registry.
pub async fn pull(reference: &str, registry: &RegistryOptions) -> Result<Tree, LoadError> {
    let image = Image::pull(reference, registry, LIMITS).await?;
    let download = tokio::task::spawn_blocking(move || files(&image));
    download.await.map_err(|error| Error::Pull(error.to_string()))?
}

/// The files of a tar archive or, if it is a saved image, of that image.
pub fn open(path: &Path) -> Result<Tree, LoadError> {
    files(&Image::open(path, LIMITS)?)
}

fn files(image: &Image) -> Result<Tree, LoadError> {
    let mut collector = Collector::default();
    image.for_each_file(|file| {
        let path = file.path().to_owned();
        if file.is_regular() { collector.add_file(path, file.size(), file) } else { collector.add_link(path) }
    })?;
    Ok(collector.tree)
}
