//! What the process knows from its own reading of catalogs and bundles.

use std::sync::Arc;

use jiff::Timestamp;
use olm_api::catalog_source::ConnectionState;
use olm_catalog::Catalog;

/// What is known of one source's catalog.
#[derive(Clone, Debug, Default)]
pub struct FeedView {
    /// Whether the catalog is current, on its way, or out of reach.
    pub state: ConnectionState,
    /// When that state began.
    pub since: Timestamp,
    /// Since when the catalog has not been current, through whichever states.
    pub unavailable_since: Option<Timestamp>,
    /// Why it is out of reach.
    pub failure: Option<String>,
    /// The last catalog that was read whole. It may be outdated unless the state is `Ready`.
    pub catalog: Option<Arc<Catalog>>,
    /// The digest of its image, if the process has pulled that.
    pub digest: Option<String>,
    /// When the registry last said which digest the image has.
    pub polled_at: Option<Timestamp>,
    /// Why the registry has not said so since.
    pub poll_failure: Option<String>,
    /// Why the process cannot read the image itself.
    pub needs_pod: Option<String>,
}

impl FeedView {
    /// The catalog if something may be planned from it, and otherwise the reason why not.
    pub(crate) fn current(&self) -> Result<&Arc<Catalog>, &str> {
        match &self.catalog {
            Some(catalog) if self.state == ConnectionState::Ready => Ok(catalog),
            _ => Err(self.failure.as_deref().unwrap_or("its catalog has not been read yet")),
        }
    }

    /// Whether this process has neither read the catalog nor failed to.
    pub(crate) fn is_untried(&self) -> bool {
        self.catalog.is_none() && self.state == ConnectionState::Connecting
    }
}

/// The process's own pull of one bundle.
#[derive(Clone, Debug)]
pub struct PullView {
    /// How far it has got.
    pub state: PullState,
    /// When it reached that state.
    pub since: Timestamp,
    /// The UID of the source whose secrets it uses.
    pub source_uid: Option<String>,
    /// The generation of that source.
    pub source_generation: Option<i64>,
    /// How many tries have failed.
    pub failures: u32,
    /// Why the last of them did.
    pub last_failure: Option<String>,
}

/// How far a pull has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    /// It is under way.
    Running,
    /// The bundle is in memory, and has yet to be written.
    Pulled,
    /// It has failed.
    Failed,
}
