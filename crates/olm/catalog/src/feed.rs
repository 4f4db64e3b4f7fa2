//! What the process knows of the catalog of one CatalogSource.

use std::sync::Arc;

use jiff::Timestamp;
use olm_api::catalog_source::ConnectionState;

use crate::Catalog;

/// What is known of one source's catalog.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// The UID of the CatalogSource.
    pub uid: String,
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
    /// Why it has not said so since. The catalog counts as current all the same, as that of a pod would.
    pub poll_failure: Option<String>,
    /// Why the process cannot read the image itself.
    pub needs_pod: Option<String>,
    /// How often a catalog has been read.
    pub reads: u64,
}

impl Feed {
    /// The catalog if something may be planned from it, and otherwise the reason why not.
    pub fn current(&self) -> Result<&Arc<Catalog>, &str> {
        match &self.catalog {
            Some(catalog) if self.state == ConnectionState::Ready => Ok(catalog),
            _ => Err(self.failure.as_deref().unwrap_or("its catalog has not been read yet")),
        }
    }

    /// Whether this process has neither read the catalog nor failed to.
    pub fn is_untried(&self) -> bool {
        self.catalog.is_none() && self.state == ConnectionState::Connecting
    }
}
