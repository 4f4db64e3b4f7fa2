use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use kube::api::ApiResource;
use parking_lot::{Mutex, RwLock};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::DropGuard;

use crate::{
    ObjectKey, Projection, Term, Topic, Unreadable,
    item::Raw,
    metrics::CacheMetrics,
    reflector::{Health, Sink, Step},
    store::{Delta, Store},
    watch::Watch,
};

/// A change to one view. Both sides are `None` when an unreadable object comes or goes.
pub struct Change<'a, V: ?Sized> {
    /// The object that changed.
    pub key: &'a ObjectKey,
    /// The view before, if there was one.
    pub old: Option<&'a V>,
    /// The view now, if there is one.
    pub new: Option<&'a V>,
}

type Trigger<V> = Box<dyn Fn(&Change<'_, V>) + Send + Sync>;
type Listener = Box<dyn Fn(&[Topic]) + Send + Sync>;

/// Views of the objects of one watch. Clones share the contents; the watch ends when the last one is dropped.
pub struct Cache<V: ?Sized>(Arc<Shared<V>>);

impl<V: ?Sized> Clone for Cache<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct Shared<V: ?Sized> {
    id: u64,
    watch: Watch,
    store: Mutex<Store<V>>,
    triggers: RwLock<Vec<Trigger<V>>>,
    listeners: RwLock<Vec<Listener>>,
    health: watch::Sender<Health>,
    metrics: Option<CacheMetrics>,
    _watching: DropGuard,
}

impl<V: ?Sized + Send + Sync + 'static> Cache<V> {
    pub(crate) fn new(
        watch: &Watch,
        projection: Projection<V>,
        metrics: Option<CacheMetrics>,
        stop: DropGuard,
    ) -> Self {
        Self(Arc::new(Shared {
            id: fastrand::u64(..),
            watch: watch.clone(),
            store: Mutex::new(Store::new(&watch.name, projection)),
            triggers: RwLock::default(),
            listeners: RwLock::default(),
            health: watch::Sender::new(Health::default()),
            metrics,
            _watching: stop,
        }))
    }

    pub(crate) fn sink(&self) -> Weak<dyn Sink> {
        Arc::downgrade(&self.0) as Weak<Shared<V>>
    }

    pub(crate) fn health(&self) -> watch::Receiver<Health> {
        self.0.health.subscribe()
    }

    /// The kind of its objects.
    pub fn resource(&self) -> &ApiResource {
        &self.0.watch.resource
    }

    /// Whether its views are made from metadata alone.
    pub fn is_metadata_only(&self) -> bool {
        self.0.watch.metadata_only
    }

    /// The view of one object; `Ok(None)` means that there is no such object.
    pub fn get(&self, key: &ObjectKey) -> Result<Option<Arc<V>>, Unreadable> {
        let store = self.0.store.lock();
        store.entries.get(key).map(|entry| entry.view.clone().ok_or_else(|| Unreadable(key.clone()))).transpose()
    }

    /// Every readable view, in key order.
    pub fn all(&self) -> Vec<Arc<V>> {
        self.0.store.lock().entries.values().filter_map(|entry| entry.view.clone()).collect()
    }

    /// As [`all`](Self::all), but fails rather than leave out an object that cannot be decoded.
    pub fn try_all(&self) -> Result<Vec<Arc<V>>, Unreadable> {
        let unreadable = self.0.store.lock().unreadable.keys().next().cloned();
        unreadable.map_or_else(|| Ok(self.all()), |key| Err(Unreadable(key)))
    }

    /// Every object in `namespace`, in key order.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Result<Arc<V>, Unreadable>> {
        let store = self.0.store.lock();
        let entries = store.entries.range(ObjectKey::new(namespace, "")..);
        entries
            .take_while(|(key, _)| key.namespace() == namespace)
            .map(|(key, entry)| entry.view.clone().ok_or_else(|| Unreadable(key.clone())))
            .collect()
    }

    /// The readable views indexed under `term`, in key order.
    pub fn find(&self, term: Term) -> Vec<Arc<V>> {
        let store = self.0.store.lock();
        let hits = store.index.range((term, ObjectKey::cluster(""))..).take_while(|(found, _)| *found == term);
        hits.filter_map(|(_, key)| store.entries.get(key)?.view.clone()).collect()
    }

    /// As [`find`](Self::find), but fails if an object that cannot be decoded might belong under `term`; see
    /// [`Projection::unreadable_under`].
    pub fn try_find(&self, term: Term) -> Result<Vec<Arc<V>>, Unreadable> {
        for (key, terms) in &self.0.store.lock().unreadable {
            if terms.as_ref().is_none_or(|terms| terms.contains(&term)) {
                return Err(Unreadable(key.clone()));
            }
        }
        Ok(self.find(term))
    }

    /// Calls `trigger` after each change. It must not block, and may read any cache.
    pub fn on_change(&self, trigger: impl Fn(&Change<'_, V>) + Send + Sync + 'static) {
        self.0.triggers.write().push(Box::new(trigger));
    }

    /// Calls `listener` with the topics that each change touches; see [`Wakeups`](crate::Wakeups).
    pub fn on_topics(&self, listener: impl Fn(&[Topic]) + Send + Sync + 'static) {
        self.0.listeners.write().push(Box::new(listener));
    }

    /// What a reader of [`get`](Self::get) depends on.
    pub fn topic_of_key(&self, key: &ObjectKey) -> Topic {
        self.0.topic(Read::Key(key))
    }

    /// What a reader of [`in_namespace`](Self::in_namespace) depends on.
    pub fn topic_of_namespace(&self, namespace: &str) -> Topic {
        self.0.topic(Read::Namespace(namespace))
    }

    /// What a reader of [`find`](Self::find) depends on.
    pub fn topic_of_term(&self, term: Term) -> Topic {
        self.0.topic(Read::Term(term))
    }

    /// What a reader of [`all`](Self::all) depends on.
    pub fn topic_of_all(&self) -> Topic {
        self.0.topic(Read::All)
    }

    /// What a reader of [`is_synced`](Self::is_synced) or [`failing_for`](Self::failing_for) depends on.
    pub fn topic_of_health(&self) -> Topic {
        self.0.topic(Read::Health)
    }

    /// Takes in an object as the API server just returned it, so that the next read sees our write without waiting
    /// for the watch. An object outside the watch's namespace or selectors is ignored; the caller answers for its kind.
    pub fn record(&self, json: &str) -> serde_json::Result<()> {
        let raw = Raw::parse(json.into())?;
        if self.0.watch.selects(&raw)? {
            self.0.change(|store| store.record(&raw));
        }
        Ok(())
    }

    /// Takes note that the object with this UID is gone, without waiting for the watch.
    pub fn record_gone(&self, key: &ObjectKey, uid: &str) {
        self.0.change(|store| store.record_gone(key, uid));
    }

    /// Whether the cache has been filled. Until then a missing view says nothing. A restore of etcd takes this back
    /// until the cache has been filled again.
    pub fn is_synced(&self) -> bool {
        self.0.health.borrow().synced
    }

    /// Waits until the cache has been filled.
    pub async fn synced(&self) {
        // The sender lives as long as `self`.
        let _ = self.health().wait_for(|health| health.synced).await;
    }

    /// What is wrong with the watch and what to do about it, if anything is.
    pub fn trouble(&self) -> Option<String> {
        self.0.health.borrow().failure.as_ref().map(|failure| failure.advice.clone())
    }

    /// For how long the watch has been failing, and so the contents ageing.
    pub fn failing_for(&self) -> Option<Duration> {
        self.0.health.borrow().failure.as_ref().map(|failure| Instant::now() - failure.since)
    }
}

#[derive(Hash)]
enum Read<'a> {
    Key(&'a ObjectKey),
    Namespace(&'a str),
    Term(Term),
    All,
    Health,
}

impl<V: ?Sized> Shared<V> {
    fn topic(&self, read: Read<'_>) -> Topic {
        Topic(Term::of((self.id, read)).0)
    }

    fn announce(&self, topics: &[Topic]) {
        self.listeners.read().iter().for_each(|listener| listener(topics));
    }

    /// Triggers run with the store unlocked, so that they can read it.
    fn change(&self, edit: impl FnOnce(&mut Store<V>) -> Vec<Delta<V>>) {
        let (deltas, terms) = {
            let mut store = self.store.lock();
            let deltas = edit(&mut store);
            if let Some(metrics) = &self.metrics {
                metrics.objects.set(store.entries.len() as i64);
                metrics.unreadable.set(store.unreadable.len() as i64);
            }
            (deltas, store.projection.terms)
        };
        for Delta { key, old, new } in deltas {
            let change = Change { key: &key, old: old.as_deref(), new: new.as_deref() };
            self.triggers.read().iter().for_each(|trigger| trigger(&change));
            let indexed = old.iter().chain(&new).flat_map(|view| terms(view)).map(Read::Term);
            let reads = [Read::Key(&key), Read::Namespace(key.namespace()), Read::All].into_iter().chain(indexed);
            self.announce(&reads.map(|read| self.topic(read)).collect::<Vec<_>>());
        }
    }
}

impl<V: ?Sized> Drop for Shared<V> {
    fn drop(&mut self) {
        self.metrics.iter().for_each(CacheMetrics::withdraw);
    }
}

impl<V: ?Sized + Send + Sync> Sink for Shared<V> {
    fn step(&self, step: Step<'_>) {
        self.change(|store| match step {
            Step::BeginList => {
                store.begin_list();
                Vec::new()
            }
            Step::Listed(raw) => store.listed(raw),
            Step::EndList => store.end_list(),
            Step::Applied(raw) => store.applied(raw),
            Step::Deleted(raw) => store.deleted(raw),
        });
    }

    fn unseen_write(&self) -> Option<u64> {
        self.store.lock().unseen_write()
    }

    fn missed_a_write(&self) -> bool {
        self.store.lock().missed_a_write()
    }

    fn set_health(&self, health: &Health) {
        if let Some(metrics) = &self.metrics {
            metrics.synced.set((health.synced && health.failure.is_none()).into());
        }
        if self.health.send_replace(health.clone()) != *health {
            self.announce(&[self.topic(Read::Health)]);
        }
    }
}
