//! Why a bundle's files could not be loaded.

use std::io;

use crate::limits;

/// Why a bundle's files could not be loaded. Each message includes its cause. It may quote the bundle, so escape it
/// before it reaches a terminal.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The image or tar archive could not be read.
    #[error(transparent)]
    Image(#[from] container_image::Error),
    /// A file or folder could not be read.
    #[error("cannot read {name}: {cause}")]
    Unreadable {
        /// Its name.
        name: String,
        /// What went wrong.
        cause: io::Error,
    },
    /// A zip archive is cut short or damaged.
    #[error("it is not a whole zip archive: {0}")]
    DamagedZip(io::Error),
    /// A file, or all of them together, are over a limit of size.
    #[error("{name} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge {
        /// What is too large.
        name: String,
        /// The limit in bytes.
        limit: u64,
    },
    /// There are too many files.
    #[error("it has more than the limit of {} entries", limits::ENTRIES)]
    TooManyEntries,
    /// A manifest in an archive or image is a link.
    #[error("{0} is a link, and links in archives and images are not followed")]
    Link(String),
    /// Nothing in it could be a manifest.
    #[error("it holds no YAML or JSON file")]
    NoManifests,
    /// It holds more than one bundle, two of which are in these folders.
    #[error("it holds several bundles, such as ./{0} and ./{1}; unpack it and name one")]
    SeveralBundles(String, String),
}
