//! What is known of one source's catalog.

use std::sync::Arc;

use jiff::Timestamp;
use olm_api::catalog_source::ConnectionState;
use olm_catalog::Catalog;

/// What is known of one source's catalog.
#[derive(Clone, Debug)]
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
    /// Goes up with each change that bears on what can be planned.
    pub serial: u64,
}

impl Feed {
    pub(crate) fn new(uid: &str, now: Timestamp) -> Self {
        Self {
            uid: uid.to_owned(),
            state: ConnectionState::Connecting,
            since: now,
            unavailable_since: Some(now),
            failure: None,
            catalog: None,
            digest: None,
            polled_at: None,
            poll_failure: None,
            needs_pod: None,
            reads: 0,
            serial: 0,
        }
    }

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

    /// The feed after `event`, unless that changes nothing.
    pub(crate) fn after(&self, event: Event, now: Timestamp) -> Option<Self> {
        let mut next = Self { serial: self.serial + 1, ..self.clone() };
        match event {
            Event::Connecting if self.state == ConnectionState::Connecting && self.needs_pod.is_none() => return None,
            Event::Failed(cause) if self.failure.as_ref() == Some(&cause) => return None,
            Event::Polled(Some(cause)) if self.poll_failure.as_ref() == Some(&cause) => return None,
            Event::Connecting => next.connect(None),
            Event::NeedsPod(reason) => next.connect(Some(reason)),
            Event::Failed(cause) => {
                next.state = ConnectionState::TransientFailure;
                next.failure = Some(cause);
            }
            Event::Read(catalog) => next.take(catalog, None),
            Event::Pulled(catalog, digest) => next.take(catalog, Some(digest)),
            Event::Polled(failure) => {
                // A poll has no bearing on what can be planned.
                next.serial = self.serial;
                if failure.is_none() {
                    next.polled_at = Some(now);
                }
                next.poll_failure = failure;
            }
        }
        if next.state != self.state {
            next.since = now;
        }
        next.unavailable_since = match next.state {
            ConnectionState::Ready => None,
            _ => self.unavailable_since.or(Some(now)),
        };
        Some(next)
    }

    fn connect(&mut self, needs_pod: Option<String>) {
        self.state = ConnectionState::Connecting;
        self.failure = None;
        self.needs_pod = needs_pod;
    }

    fn take(&mut self, catalog: Arc<Catalog>, digest: Option<String>) {
        self.state = ConnectionState::Ready;
        self.failure = None;
        self.catalog = Some(catalog);
        self.digest = digest;
        self.reads += 1;
    }
}

/// What happens to a feed.
pub(crate) enum Event {
    Connecting,
    Read(Arc<Catalog>),
    /// With its digest.
    Pulled(Arc<Catalog>, String),
    /// With the cause, if the poll has failed.
    Polled(Option<String>),
    NeedsPod(String),
    Failed(String),
}

/// The state of the pod behind a source's Service.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegistryPod {
    /// There is none yet, or it is not ready.
    #[default]
    Starting,
    /// It cannot start, for this reason.
    Failing(String),
    /// The pod of this UID serves.
    Ready(String),
}

#[cfg(test)]
mod tests {
    use olm_catalog::{Keep, Reader};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn an_outage_keeps_the_catalog_for_listings_but_not_for_plans() {
        let catalog = Arc::new(Reader::new(Keep::Graph).finish().unwrap());
        let ready = Feed::new("uid", at(0)).after(Event::Read(catalog), at(1)).unwrap();
        assert!(ready.current().is_ok());

        let down =
            ready.after(Event::Connecting, at(2)).unwrap().after(Event::Failed("refused".into()), at(3)).unwrap();
        assert_eq!(down.current().err(), Some("refused"));
        assert!(down.catalog.is_some());
        assert_eq!((down.unavailable_since, down.since), (Some(at(2)), at(3)));
        assert!(down.after(Event::Failed("refused".into()), at(4)).is_none(), "the same failure again is no news");
    }
}
