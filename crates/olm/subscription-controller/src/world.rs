//! The cluster as one decision sees it.

use std::{cell::Cell, sync::Arc};

use jiff::Timestamp;
use olm_api::catalog_source::CatalogSource;
use olm_sources::Feed;
use queueinformer::{ObjectKey, Term, Topic};
use reconciler::{Snapshot, Target};

use crate::{
    caches::{Caches, pod_term},
    lookups::Answerer,
    parts::PartView,
    questions::{Answer, Question},
    settings::Settings,
    views::{CsvView, NamespaceView},
    workloads::{JobView, PodView},
};

pub struct World<'a> {
    pub snapshot: &'a Snapshot<'a, Answerer>,
    pub caches: &'a Caches,
    pub settings: &'a Settings,
    pub pulls: &'a crate::bundle::Pulls,
    /// Why the API server turned down one of this task's last attempts.
    pub refusal: Option<String>,
    wake: Cell<Option<Timestamp>>,
}

/// Announced when a source's feed changes.
pub fn feed_topic(key: &ObjectKey) -> Topic {
    Topic::of(("feed", key))
}

impl<'a> World<'a> {
    pub fn new(
        snapshot: &'a Snapshot<'a, Answerer>,
        caches: &'a Caches,
        settings: &'a Settings,
        pulls: &'a crate::bundle::Pulls,
    ) -> Self {
        Self { snapshot, caches, settings, pulls, refusal: None, wake: Cell::default() }
    }

    pub fn now(&self) -> Timestamp {
        self.snapshot.now()
    }

    /// Has the decision made again at `time`, if not before.
    pub fn wake_at(&self, time: Timestamp) {
        self.wake.set(Some(self.wake.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Whether `time` has come. If not, the decision is made again when it has.
    pub fn has_come(&self, time: Timestamp) -> bool {
        if self.now() < time {
            self.wake_at(time);
        }
        self.now() >= time
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.wake.get()
    }

    /// Without an answer, the decision is thrown away and made again with it.
    pub fn ask(&self, question: Question) -> Option<&'a Answer> {
        self.snapshot.ask(question)
    }

    /// The API server's `gitVersion`.
    pub fn server_version(&self) -> Option<&'a str> {
        match self.ask(Question::ServerVersion)? {
            Answer::ServerVersion(version) => Some(version),
            _ => None,
        }
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<NamespaceView>> {
        self.snapshot.get(&self.caches.namespaces, &ObjectKey::cluster(name))
    }

    /// Nothing can be created in a namespace that is being deleted, and nothing in it needs to be kept up.
    pub fn is_terminating(&self, namespace: &str) -> bool {
        self.namespace(namespace).is_some_and(|namespace| namespace.is_terminating)
    }

    pub fn source(&self, key: &ObjectKey) -> Option<Arc<CatalogSource>> {
        self.snapshot.get(self.caches.sources.cache(), key)
    }

    pub fn feed(&self, key: &ObjectKey) -> Option<Arc<Feed>> {
        self.snapshot.depend_on(feed_topic(key));
        self.caches.sources.feed(key)
    }

    pub fn csv(&self, namespace: &str, name: &str) -> Option<Arc<CsvView>> {
        self.snapshot.get(&self.caches.csvs, &ObjectKey::new(namespace, name))
    }

    pub fn pods(&self, namespace: &str, label: &str, value: &str) -> Vec<Arc<PodView>> {
        self.snapshot.find(&self.caches.pods, pod_term(namespace, label, value))
    }

    pub fn unpack_jobs(&self, config_map: &ObjectKey) -> Vec<Arc<JobView>> {
        self.snapshot.find(&self.caches.jobs, Term::of((config_map.namespace(), config_map.name())))
    }

    pub fn part(&self, target: &Target) -> Option<Arc<PartView>> {
        let cache = self.caches.parts.iter().find(|cache| cache.resource().kind == target.resource.kind)?;
        self.snapshot.get(cache, &ObjectKey::new(&target.namespace, &target.name))
    }
}
