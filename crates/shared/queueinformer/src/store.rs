//! The contents of a cache, and the rules by which watch events, relists and our own writes change them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{ObjectKey, Projection, Term, item::Raw};

/// An object that exists but could not be decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable(pub ObjectKey);

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} cannot be decoded", self.0)
    }
}

impl std::error::Error for Unreadable {}

pub(crate) struct Entry<V: ?Sized> {
    /// `None` if unreadable.
    pub view: Option<Arc<V>>,
    pub revision: u64,
    uid: Term,
    /// The last list that showed it.
    mark: u32,
}

/// One change worth telling. Both sides are `None` when an unreadable object comes or goes.
pub(crate) struct Delta<V: ?Sized> {
    pub key: ObjectKey,
    pub old: Option<Arc<V>>,
    pub new: Option<Arc<V>>,
}

pub(crate) struct Store<V: ?Sized> {
    pub projection: Projection<V>,
    pub entries: BTreeMap<ObjectKey, Entry<V>>,
    pub index: BTreeSet<(Term, ObjectKey)>,
    /// The objects that could not be decoded, each with the terms that it might belong under; `None` for any.
    pub unreadable: BTreeMap<ObjectKey, Option<Vec<Term>>>,
    name: String,
    mark: u32,
    /// The newest revision that the watch has shown.
    progress: u64,
    /// Our own writes that the watch has yet to show, by revision.
    ahead: BTreeMap<u64, ObjectKey>,
    /// Objects that we deleted and whose last events are still on their way.
    buried: BTreeSet<Term>,
}

impl<V: ?Sized> Store<V> {
    pub fn new(name: &str, projection: Projection<V>) -> Self {
        Self {
            projection,
            entries: BTreeMap::new(),
            index: BTreeSet::new(),
            unreadable: BTreeMap::new(),
            name: name.to_owned(),
            mark: 0,
            progress: 0,
            ahead: BTreeMap::new(),
            buried: BTreeSet::new(),
        }
    }

    /// From here on the server is believed even where it goes back in time, as it does after a restore.
    pub fn begin_list(&mut self) {
        self.mark = self.mark.wrapping_add(1);
        self.progress = 0;
        self.ahead.clear();
        self.buried.clear();
    }

    pub fn listed(&mut self, raw: &Raw) -> Vec<Delta<V>> {
        let key = raw.key();
        self.progress = self.progress.max(raw.revision());
        self.ahead.retain(|revision, written| *written != key || *revision > raw.revision());
        self.observe(key, raw)
    }

    pub fn end_list(&mut self) -> Vec<Delta<V>> {
        let vanished: Vec<_> =
            self.entries.iter().filter(|(_, entry)| entry.mark != self.mark).map(|(key, _)| key.clone()).collect();
        vanished.iter().filter_map(|key| self.remove(key)).collect()
    }

    pub fn applied(&mut self, raw: &Raw) -> Vec<Delta<V>> {
        self.advance(raw);
        self.observe(raw.key(), raw)
    }

    pub fn deleted(&mut self, raw: &Raw) -> Vec<Delta<V>> {
        self.advance(raw);
        self.buried.remove(&Term::of(raw.uid()));
        let key = raw.key();
        if self.holds_newer(&key, raw) { Vec::new() } else { self.remove(&key).into_iter().collect() }
    }

    /// Takes in the reply to a request of ours, unless the watch got there first.
    pub fn record(&mut self, raw: &Raw) -> Vec<Delta<V>> {
        if raw.revision() <= self.progress {
            return Vec::new();
        }
        let key = raw.key();
        self.ahead.insert(raw.revision(), key.clone());
        self.observe(key, raw)
    }

    pub fn record_gone(&mut self, key: &ObjectKey, uid: &str) -> Vec<Delta<V>> {
        let uid = Term::of(uid);
        if self.entries.get(key).is_none_or(|entry| entry.uid != uid) {
            return Vec::new();
        }
        self.buried.insert(uid);
        self.remove(key).into_iter().collect()
    }

    /// The revision of the newest write for which the watch still owes us the event.
    pub fn unseen_write(&self) -> Option<u64> {
        self.ahead.last_key_value().map(|(revision, _)| *revision)
    }

    /// Whether the watch went past a write without showing it. Only a relist can then tell what is true.
    pub fn missed_a_write(&self) -> bool {
        self.ahead.first_key_value().is_some_and(|(revision, _)| *revision < self.progress)
    }

    fn advance(&mut self, raw: &Raw) {
        self.progress = self.progress.max(raw.revision());
        self.ahead.remove(&raw.revision());
    }

    fn holds_newer(&self, key: &ObjectKey, raw: &Raw) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.mark == self.mark && entry.revision > raw.revision())
    }

    fn observe(&mut self, key: ObjectKey, raw: &Raw) -> Vec<Delta<V>> {
        let uid = Term::of(raw.uid());
        let revision = raw.revision();
        if self.buried.contains(&uid) || self.holds_newer(&key, raw) {
            return Vec::new();
        }
        let mut deltas = Vec::new();
        match self.entries.get_mut(&key) {
            Some(entry) if entry.uid != uid => deltas.extend(self.remove(&key)),
            Some(entry) if entry.revision == revision && revision != 0 => {
                entry.mark = self.mark;
                return deltas;
            }
            _ => {}
        }
        let view = match (self.projection.decode)(raw.json()) {
            Ok(Some(view)) => Some(view),
            Ok(None) => {
                deltas.extend(self.remove(&key));
                return deltas;
            }
            Err(error) => {
                // serde's own text quotes the offending value, which may be a Secret's.
                let at = error.column();
                tracing::warn!(cache = self.name, object = %key, "cannot decode the object, at byte {at} of its JSON");
                None
            }
        };
        let possible_terms = if view.is_none() { (self.projection.unreadable_terms)(raw.json()) } else { None };
        let has_same_terms = self.unreadable.get(&key) == Some(&possible_terms);
        let previous = self.remove(&key);
        let unchanged = match (previous.as_ref().map(|delta| &delta.old), &view) {
            (Some(Some(old)), Some(new)) => (self.projection.same)(old, new),
            (Some(None), None) => has_same_terms,
            _ => false,
        };
        match &view {
            Some(view) => self.index.extend((self.projection.terms)(view).into_iter().map(|term| (term, key.clone()))),
            None => drop(self.unreadable.insert(key.clone(), possible_terms)),
        }
        self.entries.insert(key.clone(), Entry { view: view.clone(), revision, uid, mark: self.mark });
        if !unchanged {
            deltas.push(Delta { key, old: previous.and_then(|delta| delta.old), new: view });
        }
        deltas
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<Delta<V>> {
        let (key, entry) = self.entries.remove_entry(key)?;
        match &entry.view {
            Some(view) => (self.projection.terms)(view).into_iter().for_each(|term| {
                self.index.remove(&(term, key.clone()));
            }),
            None => drop(self.unreadable.remove(&key)),
        }
        Some(Delta { key, old: entry.view, new: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Counter {
        count: u32,
    }

    fn store() -> Store<u32> {
        let projection = Projection::new(|counter: Counter| Some(counter.count));
        Store::new("counters", projection.indexed(|count| vec![Term::of(count % 2)]))
    }

    fn raw(uid: &str, revision: u64, count: u32) -> Raw {
        let metadata = serde_json::json!({"name": "a", "uid": uid, "resourceVersion": revision.to_string()});
        Raw::parse(serde_json::json!({"metadata": metadata, "count": count}).to_string().into()).unwrap()
    }

    fn told(deltas: Vec<Delta<u32>>) -> Vec<(Option<u32>, Option<u32>)> {
        deltas.into_iter().map(|delta| (delta.old.map(|v| *v), delta.new.map(|v| *v))).collect()
    }

    fn held(store: &Store<u32>) -> Option<u32> {
        store.entries.get(&ObjectKey::cluster("a")).and_then(|entry| entry.view.as_deref().copied())
    }

    #[test]
    fn an_unchanged_view_wakes_nobody() {
        let mut store = store();
        assert_eq!(told(store.applied(&raw("u", 1, 7))), [(None, Some(7))]);
        assert_eq!(told(store.applied(&raw("u", 2, 7))), []);
        assert_eq!(told(store.applied(&raw("u", 3, 8))), [(Some(7), Some(8))]);
        assert_eq!(store.index.iter().map(|(term, _)| *term).collect::<Vec<_>>(), [Term::of(0u32)]);
    }

    #[test]
    fn a_new_uid_is_a_delete_and_an_add() {
        let mut store = store();
        store.applied(&raw("old", 1, 7));
        assert_eq!(told(store.applied(&raw("new", 2, 7))), [(Some(7), None), (None, Some(7))]);
    }

    #[test]
    fn late_events_do_not_undo_our_write() {
        let mut store = store();
        store.record(&raw("u", 5, 2));
        store.applied(&raw("u", 4, 1));
        assert_eq!((held(&store), store.unseen_write().is_some()), (Some(2), true));
        store.applied(&raw("u", 5, 2));
        assert_eq!((held(&store), store.unseen_write().is_some()), (Some(2), false));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut store = store();
        store.applied(&raw("u", 5, 1));
        store.deleted(&raw("u", 6, 1));
        store.record(&raw("u", 5, 1));
        assert_eq!(held(&store), None);
    }

    #[test]
    fn late_events_do_not_undo_our_delete_or_hide_the_replacement() {
        let mut store = store();
        store.applied(&raw("old", 1, 1));
        store.record_gone(&ObjectKey::cluster("a"), "old");
        store.applied(&raw("old", 2, 2));
        assert_eq!(held(&store), None);
        store.record(&raw("new", 4, 3));
        store.deleted(&raw("old", 3, 2));
        assert_eq!(held(&store), Some(3));
    }

    #[test]
    fn a_write_that_the_watch_passes_over_is_noticed() {
        let mut store = store();
        store.record(&raw("u", 5, 1));
        assert!(!store.missed_a_write());
        store.applied(&raw("u", 6, 1));
        assert!(store.missed_a_write());
    }

    #[test]
    fn a_relist_believes_a_restored_server_but_keeps_a_write_made_meanwhile() {
        let mut store = store();
        store.applied(&raw("u", 900, 9));
        store.begin_list();
        store.listed(&raw("u", 3, 1));
        assert_eq!(held(&store), Some(1));
        store.begin_list();
        store.record(&raw("u", 4, 2));
        store.listed(&raw("u", 3, 1));
        assert_eq!((told(store.end_list()), held(&store)), (vec![], Some(2)));
    }
}
