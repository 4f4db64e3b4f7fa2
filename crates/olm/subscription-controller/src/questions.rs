//! What a decision can ask for that no cache holds, or that is too heavy to work out beside the watches.

use std::{cmp::Ordering, sync::Arc};

use olm_catalog::Api;
use olm_install::Review;
use olm_resolve::{Request, Resolution};
use olm_subscription_plan::{
    BundleFault, Chosen, Key, Steps, StoredBundle,
    view::{ConfigMapView, OperatorPod},
};
use queueinformer::Term;

/// See the questions of [`olm_subscription_plan::Cluster`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    ServerVersion,
    ConfigMap(Key),
    ServedApis { crd: String, generation: i64 },
    Resolve(Keyed<Request>),
    Review { bundle: Keyed<Chosen>, blockers_changed: u64 },
    Steps(Keyed<Chosen>),
    StoredSteps(StoredBundle),
    OperatorPods(Key),
}

pub enum Answer {
    ServerVersion(String),
    ConfigMap(Option<ConfigMapView>),
    ServedApis(Vec<Api>),
    Resolution(Arc<Resolution>),
    Review(Result<Arc<Review>, BundleFault>),
    Steps(Result<Arc<Steps>, BundleFault>),
    OperatorPods(Vec<OperatorPod>),
}

/// An input that cannot be compared, with a hash of all that bears on the answer. A catalog never changes, so its
/// address stands for its content. The input keeps the catalog alive, so no other catalog can get that address.
pub struct Keyed<T> {
    key: Term,
    pub input: Arc<T>,
}

impl Keyed<Request> {
    pub fn request(request: Request) -> Self {
        let Request { namespace, global_namespace: _, groups, sources, subscriptions, installed, denied, foreign_apis } =
            &request;
        let sources: Vec<_> = sources
            .iter()
            .map(|source| (&source.id, source.priority, source.catalog.as_ref().map(Arc::as_ptr)))
            .collect();
        let key = Term::of((namespace, groups, sources, subscriptions, installed, denied, foreign_apis));
        Self { key, input: Arc::new(request) }
    }
}

impl Keyed<Chosen> {
    pub fn bundle(bundle: &Chosen) -> Self {
        let Chosen { namespace, install, catalog, config_map, targets, permits } = bundle;
        let entry = catalog.package(&install.package).and_then(|package| package.bundle(&install.bundle));
        // A change to some other package must not have an unpacked bundle read again.
        let content = config_map.as_ref().map(|config_map| config_map.revision).ok_or(Arc::as_ptr(catalog));
        let key = Term::of((namespace, install, entry.map(|entry| entry.properties()), content, targets, permits));
        Self { key, input: Arc::new(bundle.clone()) }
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
