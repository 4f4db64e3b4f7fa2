//! State that plans read and that no watch fills, such as a catalog which is fetched in the background.

use std::{collections::BTreeMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use queueinformer::Topic;

use crate::queues::Waker;

/// Values by key, filled by the controller from any thread. Clones share the contents.
///
/// A plan reads it with [`Snapshot::stored`](crate::Snapshot::stored), and each change to a key wakes the tasks that
/// read that key. A key without a value is unknown and not absent, so a plan that needs it waits. Where a failed fetch
/// is something to plan with, make `V` a `Result`.
pub struct Store<K, V>(Arc<Shared<K, V>>);

struct Shared<K, V> {
    name: &'static str,
    values: Mutex<BTreeMap<K, Arc<V>>>,
    waker: Waker,
}

impl<K, V> Clone for Store<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Ord + Hash, V> Store<K, V> {
    /// An empty store. `name` says in messages what a value is, and `waker` comes from
    /// [`Engine::waker`](crate::Engine::waker).
    pub fn new(name: &'static str, waker: Waker) -> Self {
        Self(Arc::new(Shared { name, values: Mutex::default(), waker }))
    }

    /// Sets the value of `key`.
    pub fn insert(&self, key: K, value: Arc<V>) {
        let topic = self.topic(&key);
        // The old value may be large, so it is dropped with the store unlocked.
        let _old = self.0.values.lock().insert(key, value);
        self.0.waker.wake(&[topic]);
    }

    /// Makes `key` unknown again.
    pub fn remove(&self, key: &K) {
        let old = self.0.values.lock().remove(key);
        if old.is_some() {
            self.0.waker.wake(&[self.topic(key)]);
        }
    }

    /// The value of `key`, for readers other than plans.
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.values.lock().get(key).cloned()
    }

    pub(crate) fn name(&self) -> &'static str {
        self.0.name
    }

    pub(crate) fn topic(&self, key: &K) -> Topic {
        Topic::of((self.0.name, key))
    }
}
