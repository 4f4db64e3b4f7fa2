//! What a decision can ask for that no cache holds, or that is too heavy to work out beside the watches.

use std::{cmp::Ordering, sync::Arc};

use olm_install::Review;
use olm_resolve::{Request, Resolution};
use queueinformer::{ObjectKey, Term};

use crate::{
    bundle::{Chosen, Steps},
    views::ConfigMapView,
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    ServerVersion,
    /// A ConfigMap that lacks our label.
    ConfigMap(ObjectKey),
    Resolve(Keyed<Request>),
    Steps(Keyed<Chosen>),
    Review(Keyed<Chosen>),
}

pub enum Answer {
    ServerVersion(String),
    ConfigMap(Option<ConfigMapView>),
    Resolution(Resolution),
    /// The error says what is wrong with the bundle.
    Steps(Result<Box<Steps>, String>),
    Review(Result<Review, String>),
}

/// An input that cannot be compared, with a hash of all that it was made from.
pub struct Keyed<T> {
    key: Term,
    pub input: Arc<T>,
}

impl<T> Keyed<T> {
    pub fn new(made_from: impl std::hash::Hash, input: T) -> Self {
        Self { key: Term::of(made_from), input: Arc::new(input) }
    }
}

impl<T> Clone for Keyed<T> {
    fn clone(&self) -> Self {
        Self { key: self.key, input: self.input.clone() }
    }
}

impl<T> PartialEq for Keyed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Keyed<T> {}

impl<T> PartialOrd for Keyed<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Keyed<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}
