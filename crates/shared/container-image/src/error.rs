//! Why an image could not be read.

use std::{io, path::PathBuf};

/// Why an image could not be read. Each message includes its cause. It may quote the image or its registry, so escape
/// it before it reaches a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is no image reference.
    #[error("not an image reference: {0}")]
    InvalidReference(String),
    /// The registry wants credentials, or others than it got.
    #[error("the registry refused access; check the name, or run `docker login {registry}`")]
    AccessDenied {
        /// The registry's host.
        registry: String,
    },
    /// The credentials that are stored for the registry cannot be decoded.
    #[error("the stored credentials are damaged; run `docker login {registry}`")]
    DamagedCredentials {
        /// The registry's host.
        registry: String,
    },
    /// The registry could not be reached, or did not send the image.
    #[error("cannot pull the image: {0}")]
    Pull(String),
    /// A local file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// An archive or a layer is cut short, damaged or of another format.
    #[error("it is not a whole archive: {0}")]
    Damaged(io::Error),
    /// An entry's name has `..` in it.
    #[error("the entry {0:?} leads outside the archive")]
    OutsideEntry(String),
    /// Something is over a limit of size.
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// The limit in bytes.
        limit: u64,
    },
    /// There are too many entries or layers.
    #[error("it has more than the limit of {limit} {what}")]
    TooMany {
        /// What there are too many of.
        what: &'static str,
        /// The limit.
        limit: usize,
    },
}

impl Error {
    /// The error of a failed read. Ours travel through decompressors inside an [`io::Error`].
    pub(crate) fn from_read(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Damaged)
    }

    /// A failed request, with every cause. The address is left out, since that of a blob may hold a signature.
    pub(crate) fn from_request(error: reqwest::Error) -> Self {
        let host = error.url().map(|url| url.authority().rsplit('@').next().unwrap_or_default().to_owned());
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
        Self::Pull(host.into_iter().chain(causes.map(ToString::to_string)).collect::<Vec<_>>().join(": "))
    }
}
