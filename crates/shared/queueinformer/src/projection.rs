use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde::de::DeserializeOwned;

/// A value under which a view is indexed, kept as its 64-bit hash.
///
/// ```
/// use queueinformer::Term;
/// assert_eq!(Term::of(("node", "a")), Term::of(("node", String::from("a"))));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub(crate) u64);

impl Term {
    /// The term for `value`. Include a tag to keep several indexes of one cache apart.
    pub fn of(value: impl Hash) -> Self {
        static KEY: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| fastrand::u64(..));
        let mut hasher = DefaultHasher::new();
        // Keyed, so that nobody can choose names that collide.
        (*KEY, value).hash(&mut hasher);
        Self(hasher.finish())
    }
}

type Decode<V> = Box<dyn Fn(&str) -> serde_json::Result<Option<Arc<V>>> + Send + Sync>;
type UnreadableTerms = Box<dyn Fn(&str) -> Option<Vec<Term>> + Send + Sync>;

/// How a cache turns an object into the view that it keeps.
///
/// Nobody is woken while the views of an object compare equal. The newer one is kept all the same.
pub struct Projection<V: ?Sized> {
    pub(crate) decode: Decode<V>,
    pub(crate) terms: fn(&V) -> Vec<Term>,
    pub(crate) unreadable_terms: UnreadableTerms,
    pub(crate) same: fn(&V, &V) -> bool,
}

impl<V: PartialEq> Projection<V> {
    /// Decodes each object as `W`, which need name only the fields of interest, and keeps what `project` makes of it.
    /// `None` leaves the object out of the cache.
    pub fn new<W: DeserializeOwned>(project: impl Fn(W) -> Option<V> + Send + Sync + 'static) -> Self {
        Self::from_json(move |json| serde_json::from_str(json).map(|wire| project(wire).map(Arc::new)))
    }
}

impl<V: PartialEq + ?Sized> Projection<V> {
    /// As [`new`](Self::new), for a view that does its own decoding or is a trait object.
    pub fn from_json(decode: impl Fn(&str) -> serde_json::Result<Option<Arc<V>>> + Send + Sync + 'static) -> Self {
        Self { decode: Box::new(decode), terms: |_| Vec::new(), unreadable_terms: Box::new(|_| None), same: V::eq }
    }

    /// Indexes each view under the terms that `terms` gives it.
    #[must_use]
    pub fn indexed(self, terms: fn(&V) -> Vec<Term>) -> Self {
        Self { terms, ..self }
    }

    /// Says under which terms an object that cannot be decoded might belong, given its JSON. `None`, the default, means
    /// any term, so that one such object fails every [`Cache::try_find`](crate::Cache::try_find).
    #[must_use]
    pub fn unreadable_under(self, terms: impl Fn(&str) -> Option<Vec<Term>> + Send + Sync + 'static) -> Self {
        Self { unreadable_terms: Box::new(terms), ..self }
    }
}
