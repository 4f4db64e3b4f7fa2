//! Why an image could not be read.

use std::{io, path::PathBuf, time::Duration};

/// Why an image could not be read. Each message includes its cause. It may quote the image or its registry, so escape
/// it before it reaches a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is no image reference.
    #[error("not an image reference: {0}")]
    InvalidReference(String),
    /// The registry wants credentials, or others than it got.
    #[error("{registry} refused access{words}; {advice}")]
    AccessDenied {
        /// The registry's host.
        registry: String,
        /// Its own reason after a colon, or nothing.
        words: String,
        /// What the user can do.
        advice: String,
    },
    /// The credentials that are stored for the registry cannot be decoded.
    #[error("the credentials for {registry} are damaged; {advice}")]
    DamagedCredentials {
        /// The registry's host.
        registry: String,
        /// What the user can do.
        advice: String,
    },
    /// The registry does not have what was asked for. It holds the registry's own reason after a colon, or nothing.
    #[error("cannot pull the image: the registry answered 404 Not Found{0}")]
    NotFound(String),
    /// The registry has asked us to slow down, more often or for longer than one pull waits.
    #[error("cannot pull the image: {host} answered 429 Too Many Requests{words}")]
    TooManyRequests {
        /// Who answered so.
        host: String,
        /// Its own reason after a colon, or nothing.
        words: String,
        /// How long it has asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The connection broke within a reply.
    #[error("cannot pull the image: {0}")]
    Cut(String),
    /// The image could be had from none of several places, each of which is given with its error.
    #[error("{}", .0.iter().map(|(place, error)| format!("at {place}: {error}")).collect::<Vec<_>>().join("; "))]
    Everywhere(Vec<(String, Error)>),
    /// The image does not meet a signature policy.
    #[error("the signature policy refuses the image: {0}")]
    Refused(String),
    /// A signature policy cannot be used.
    #[error("cannot read the signature policy {}: {cause}", path.display())]
    InvalidPolicy {
        /// Its file.
        path: PathBuf,
        /// What is wrong.
        cause: String,
    },
    /// Other pulls hold the memory that this one needs. A later try may succeed.
    #[error("the pull has to wait for memory that other pulls are using")]
    Busy,
    /// The registry could not be reached, or did not send the image.
    #[error("cannot pull the image: {0}")]
    Pull(String),
    /// The registry could not be reached, or did not take an upload.
    #[error("cannot push the image: {0}")]
    Push(String),
    /// A local file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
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

    pub(crate) fn from_request(error: reqwest::Error) -> Self {
        Self::Pull(causes_of(error))
    }

    /// How long a registry has asked us to wait before the next try.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::TooManyRequests { retry_after, .. } => *retry_after,
            // Any one of the places will do, so the wait is that of the soonest.
            Self::Everywhere(failures) => failures.iter().map(|(_, error)| error.retry_after()).min()?,
            _ => None,
        }
    }
}

/// The host of a failed request, and every cause. The address is left out, since that of a blob may hold a signature.
pub(crate) fn causes_of(error: reqwest::Error) -> String {
    let host = error.url().map(host_of);
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
    host.into_iter().chain(causes.map(ToString::to_string)).collect::<Vec<_>>().join(": ")
}

/// The host and port of an address, without its user and password.
pub(crate) fn host_of(url: &reqwest::Url) -> String {
    url.authority().rsplit('@').next().unwrap_or_default().to_owned()
}
