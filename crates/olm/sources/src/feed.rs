//! How a source's feed changes with what happens to it.

use std::sync::Arc;

use jiff::Timestamp;
use olm_api::catalog_source::ConnectionState;
use olm_catalog::{Catalog, Feed};

/// The feed of a source that has just been seen.
pub(crate) fn first(uid: &str, now: Timestamp) -> Feed {
    let state = ConnectionState::Connecting;
    Feed { uid: uid.to_owned(), state, since: now, unavailable_since: Some(now), ..Feed::default() }
}

/// The feed after `event`, unless that changes nothing.
pub(crate) fn after(feed: &Feed, event: Event, now: Timestamp) -> Option<Feed> {
    let mut next = feed.clone();
    match event {
        Event::Connecting if feed.state == ConnectionState::Connecting && feed.needs_pod.is_none() => return None,
        Event::Failed(cause) if feed.failure.as_ref() == Some(&cause) => return None,
        Event::Polled(Some(cause)) if feed.poll_failure.as_ref() == Some(&cause) => return None,
        Event::Connecting => connect(&mut next, None),
        Event::NeedsPod(reason) => connect(&mut next, Some(reason)),
        Event::Failed(cause) => {
            next.state = ConnectionState::TransientFailure;
            next.failure = Some(cause);
        }
        Event::Read(catalog) => take(&mut next, catalog, None),
        Event::Pulled(catalog, digest) => take(&mut next, catalog, Some(digest)),
        Event::Polled(failure) => {
            if failure.is_none() {
                next.polled_at = Some(now);
            }
            next.poll_failure = failure;
        }
    }
    if next.state != feed.state {
        next.since = now;
    }
    next.unavailable_since = match next.state {
        ConnectionState::Ready => None,
        _ => feed.unavailable_since.or(Some(now)),
    };
    Some(next)
}

fn connect(feed: &mut Feed, needs_pod: Option<String>) {
    feed.state = ConnectionState::Connecting;
    feed.failure = None;
    feed.needs_pod = needs_pod;
}

fn take(feed: &mut Feed, catalog: Arc<Catalog>, digest: Option<String>) {
    feed.state = ConnectionState::Ready;
    feed.failure = None;
    feed.catalog = Some(catalog);
    feed.digest = digest;
    feed.reads += 1;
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
        let ready = after(&first("uid", at(0)), Event::Read(catalog), at(1)).unwrap();
        assert!(ready.current().is_ok());

        let connecting = after(&ready, Event::Connecting, at(2)).unwrap();
        let down = after(&connecting, Event::Failed("refused".into()), at(3)).unwrap();
        assert_eq!(down.current().err(), Some("refused"));
        assert!(down.catalog.is_some());
        assert_eq!((down.unavailable_since, down.since), (Some(at(2)), at(3)));
        assert!(after(&down, Event::Failed("refused".into()), at(4)).is_none(), "the same failure again is no news");
    }
}
