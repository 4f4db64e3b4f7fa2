//! Watching PackageManifests. No history is kept, so a watch can resume only from a state that is still the current one.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use http::StatusCode;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    API_VERSION, KIND,
    listings::{Item, Listings},
    manifest::PackageManifest,
    packages::{list_version, read, selected, single},
    query::Query,
    replies::{self, Response},
};

/// A caller's rights are checked when its watch begins, so none may last for ever.
const LONGEST: Duration = Duration::from_secs(30 * 60);

/// The version of each package that the client has, by its namespace and name.
type Known = BTreeMap<(String, String), u64>;

enum Event {
    Changed(&'static str, Item),
    Deleted(String, String),
    Text(String),
}

struct Watch {
    listings: Arc<Listings>,
    namespace: String,
    query: Query,
    changes: tokio::sync::watch::Receiver<()>,
    known: Known,
    pending: VecDeque<Event>,
}

pub async fn watch(listings: Arc<Listings>, namespace: &str, query: Query) -> Response {
    let (changes, timeout) = (listings.changes(), query.timeout.unwrap_or(LONGEST).min(LONGEST));
    let items = selected(&listings, namespace, &query).await;
    let version = list_version(&items);
    let starts_afresh = query.sends_initial_events || matches!(query.resource_version.as_str(), "" | "0");
    let is_of_the_one = matches!(&items[..], [only] if only.version().to_string() == query.resource_version);
    if !starts_afresh && query.resource_version != version && !is_of_the_one {
        let status = replies::status(StatusCode::GONE, "too old resource version");
        return replies::streamed(stream::iter([line("ERROR", &status.to_string())]));
    }

    let mut watch =
        Watch { listings, namespace: namespace.into(), query, changes, known: Known::new(), pending: VecDeque::new() };
    watch.take_in(items);
    if !starts_afresh {
        watch.pending.clear();
    }
    if watch.query.sends_initial_events {
        let metadata = json!({"resourceVersion": version, "annotations": {"k8s.io/initial-events-end": "true"}});
        let bookmark = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata});
        watch.pending.push_back(Event::Text(line("BOOKMARK", &bookmark.to_string())));
    }
    let lines = stream::unfold(watch, async |mut watch| Some((watch.next().await?, watch)));
    replies::streamed(lines.take_until(tokio::time::sleep(timeout)))
}

fn line(type_: &str, object: &str) -> String {
    format!("{{\"type\":\"{type_}\",\"object\":{object}}}\n")
}

impl Watch {
    async fn next(&mut self) -> Option<String> {
        while self.pending.is_empty() {
            self.changes.changed().await.ok()?;
            let items = selected(&self.listings, &self.namespace, &self.query).await;
            self.take_in(items);
        }
        let form = self.query.form;
        Some(match self.pending.pop_front()? {
            Event::Text(text) => text,
            Event::Changed(type_, item) => line(type_, &single(&read(&item, &self.namespace, form).await, form)),
            Event::Deleted(namespace, name) => {
                let mut manifest = PackageManifest::named(&name);
                manifest.metadata.namespace = Some(namespace);
                line("DELETED", &single(&manifest, form))
            }
        })
    }

    /// A client keeps objects by name, so of several with one name it is told of the one that a `get` would return.
    fn take_in(&mut self, items: Vec<Item>) {
        let mut before = std::mem::take(&mut self.known);
        for item in items {
            let namespace = if self.namespace.is_empty() {
                item.source().namespace().unwrap_or_default()
            } else {
                self.namespace.clone()
            };
            let key = (namespace, item.name().to_owned());
            if self.known.contains_key(&key) {
                continue;
            }
            let had = before.remove(&key);
            self.known.insert(key, item.version());
            match had {
                None => self.pending.push_back(Event::Changed("ADDED", item)),
                Some(version) if version != item.version() => self.pending.push_back(Event::Changed("MODIFIED", item)),
                Some(_) => {}
            }
        }
        self.pending.extend(before.into_keys().map(|(namespace, name)| Event::Deleted(namespace, name)));
    }
}
