use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    sync::Arc,
};

use parking_lot::Mutex;

use crate::Term;

/// Something that a reconcile read: one object, one namespace of a cache, one index term, or a whole cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic(pub(crate) u64);

impl Topic {
    /// A topic for state outside any cache, whose owner announces its changes itself.
    pub fn of(value: impl Hash) -> Self {
        Self(Term::of(value).0)
    }
}

/// Which keys depend on which topics.
///
/// Hand-written triggers miss a cause sooner or later. If each reconcile instead reports the topics that it read, a
/// key is woken by exactly what could change its outcome, absent objects included.
///
/// ```
/// use queueinformer::{Topic, Wakeups};
///
/// let wakeups = Wakeups::default();
/// wakeups.set("a", vec![Topic::of("crd"), Topic::of("role")]);
/// wakeups.set("b", vec![Topic::of("role")]);
/// assert_eq!(wakeups.woken_by(&[Topic::of("crd")]), ["a"]);
///
/// wakeups.set("a", vec![]);
/// assert_eq!(wakeups.woken_by(&[Topic::of("crd"), Topic::of("role")]), ["b"]);
/// ```
pub struct Wakeups<K>(Arc<Mutex<State<K>>>);

struct State<K> {
    /// Keys are numbered, so that each of their many edges is small.
    keys: HashMap<u64, (K, Box<[Topic]>)>,
    edges: BTreeSet<(Topic, u64)>,
}

impl<K> Default for Wakeups<K> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { keys: HashMap::new(), edges: BTreeSet::new() })))
    }
}

impl<K> Clone for Wakeups<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Clone + Hash> Wakeups<K> {
    /// Replaces what `key` depends on. With no topics the key is forgotten.
    ///
    /// Call it before the first `await` that follows the reads, or a change in between is missed.
    pub fn set(&self, key: K, mut topics: Vec<Topic>) {
        let id = Term::of(&key).0;
        topics.sort_unstable();
        topics.dedup();
        let mut state = self.0.lock();
        let before = state.keys.remove(&id).map(|(_, topics)| topics).unwrap_or_default();
        for topic in before.iter().filter(|topic| topics.binary_search(topic).is_err()) {
            state.edges.remove(&(*topic, id));
        }
        state
            .edges
            .extend(topics.iter().filter(|topic| before.binary_search(topic).is_err()).map(|topic| (*topic, id)));
        if !topics.is_empty() {
            state.keys.insert(id, (key, topics.into()));
        }
    }

    /// The keys that depend on any of `topics`, each once.
    pub fn woken_by(&self, topics: &[Topic]) -> Vec<K> {
        let state = self.0.lock();
        let edges = topics.iter().flat_map(|topic| state.edges.range((*topic, 0)..=(*topic, u64::MAX)));
        let ids: BTreeSet<u64> = edges.map(|(_, id)| *id).collect();
        ids.iter().filter_map(|id| state.keys.get(id)).map(|(key, _)| key.clone()).collect()
    }
}
