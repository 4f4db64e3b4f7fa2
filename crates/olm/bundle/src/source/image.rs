//! Bundles in saved images and tar archives.

use std::path::Path;

use container_image::{Image, Limits};

use super::error::LoadError;
use super::tree::{Collector, Tree};
use crate::limits;

const LIMITS: Limits = Limits::new(limits::TOTAL_BYTES, limits::ENTRIES);

/// The files of a tar archive or, if it is a saved image, of that image.
pub fn open(path: &Path) -> Result<Tree, LoadError> {
    let image = Image::open(path, LIMITS)?;
    let mut collector = Collector::default();
    image.for_each_file(|file| {
        let path = file.path().to_owned();
        if file.is_regular() { collector.add_file(path, file.size(), file) } else { collector.add_link(path) }
    })?;
    Ok(collector.tree)
}
