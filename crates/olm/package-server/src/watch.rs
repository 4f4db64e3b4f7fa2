//! Watching PackageManifests. No history is kept, so a watch can resume only from a state that is still the current one.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use http::StatusCode;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;

use crate::{
    API_VERSION, KIND,
    forms::{self, META},
    listings::{Item, Listings, Visible, resource_version},
    packages::{list_version, selected},
    query::{Form, Query},
    replies,
};

/// Each costs a connection and its buffers. A further watch is told to try again later.
pub const MOST_WATCHES: usize = 1024;
/// A caller's rights are checked when its watch begins, so none may last for ever.
pub const LONGEST: Duration = Duration::from_secs(30 * 60);

enum Event {
    Added(Item),
    Modified(Item),
    Deleted(Item),
    /// With the version of the whole list.
    InitialEventsEnd(String),
}

struct Watch {
    listings: Arc<Listings>,
    namespace: String,
    query: Query,
    changes: tokio::sync::watch::Receiver<()>,
    /// What the client has once it has been sent the pending events.
    known: Visible,
    pending: VecDeque<Event>,
    _room: OwnedSemaphorePermit,
}

/// The events of a watch, each a line of JSON. `room` is held for as long as the watch lasts.
pub async fn events(
    listings: Arc<Listings>,
    namespace: &str,
    query: Query,
    room: OwnedSemaphorePermit,
) -> BoxStream<'static, String> {
    let changes = listings.changes();
    let timeout = query.timeout.unwrap_or(LONGEST).min(LONGEST);
    let visible = listings.visible_in(namespace).await;
    let items = selected(&visible, &query);
    let version = list_version(&items);
    let starts_afresh = query.sends_initial_events || matches!(query.resource_version.as_str(), "" | "0");
    let is_of_only_item = matches!(&items[..], [only] if resource_version(only.version()) == query.resource_version);
    if !starts_afresh && query.resource_version != version && !is_of_only_item {
        let status = replies::status(StatusCode::GONE, "too old resource version");
        return stream::iter([line("ERROR", &status.to_string())]).boxed();
    }

    let mut watch = Watch {
        listings,
        namespace: namespace.into(),
        query,
        changes,
        known: Visible::default(),
        pending: VecDeque::new(),
        _room: room,
    };
    if starts_afresh {
        watch.advance_to(visible);
    } else {
        watch.known = visible;
    }
    if watch.query.sends_initial_events {
        watch.pending.push_back(Event::InitialEventsEnd(version));
    }
    let lines = stream::unfold(watch, |mut watch| async move { Some((watch.next().await?, watch)) });
    lines.take_until(tokio::time::sleep(timeout)).boxed()
}

fn line(type_: &str, object: &str) -> String {
    format!("{{\"type\":\"{type_}\",\"object\":{object}}}\n")
}

impl Watch {
    async fn next(&mut self) -> Option<String> {
        while self.pending.is_empty() {
            self.pending.shrink_to_fit();
            self.changes.changed().await.ok()?;
            let visible = self.listings.visible_in(&self.namespace).await;
            if !visible.is_same_as(&self.known) {
                self.advance_to(visible);
            }
        }
        let form = self.query.form;
        let namespace = &self.namespace;
        Some(match self.pending.pop_front()? {
            Event::Added(item) => line("ADDED", &forms::single(&item, item.outline(namespace), form).await),
            Event::Modified(item) => line("MODIFIED", &forms::single(&item, item.outline(namespace), form).await),
            Event::Deleted(item) => {
                // The last state, under a version of its own.
                let mut outline = item.outline(namespace);
                outline.metadata.resource_version = Some(resource_version(!item.version()));
                line("DELETED", &forms::single(&item, outline, form).await)
            }
            Event::InitialEventsEnd(version) => {
                let (api_version, kind) =
                    if form == Form::Metadata { (META, "PartialObjectMetadata") } else { (API_VERSION, KIND) };
                let metadata =
                    json!({"resourceVersion": version, "annotations": {"k8s.io/initial-events-end": "true"}});
                line("BOOKMARK", &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).to_string())
            }
        })
    }

    /// Queues the events that take the client from what it knows to `visible`.
    fn advance_to(&mut self, visible: Visible) {
        let mut before = self.by_name(&self.known);
        for (key, item) in self.by_name(&visible) {
            match before.remove(&key) {
                None => self.pending.push_back(Event::Added(item)),
                Some(old) if old.version() != item.version() => self.pending.push_back(Event::Modified(item)),
                Some(_) => {}
            }
        }
        self.pending.extend(before.into_values().map(Event::Deleted));
        self.known = visible;
    }

    /// A client keeps objects by namespace and name. Of several with one name, it gets the one that a `get` returns.
    fn by_name(&self, visible: &Visible) -> BTreeMap<(String, String), Item> {
        let mut items = BTreeMap::new();
        for item in selected(visible, &self.query) {
            items.entry((item.namespace(&self.namespace), item.name().to_owned())).or_insert(item);
        }
        items
    }
}
