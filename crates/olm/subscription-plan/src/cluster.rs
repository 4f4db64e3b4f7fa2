//! How a decision reads the cluster.

use std::{sync::Arc, time::Duration};

use olm_api::{
    catalog_source::CatalogSource,
    install_plan::{BundleLookup, Step},
    policy::UpgradePolicy,
    subscription::Subscription,
};
use olm_catalog::{Api, Catalog, Feed};
use olm_install::{Permits, Review};
use olm_resolve::{Install, Request, Resolution};

use crate::{
    key::{Identity, Key, Target},
    part::PartView,
    view::{
        Capability, ConfigMapView, CrdView, CsvView, GroupView, JobView, NamespaceView, OperatorPod, PlanView, PodView,
        PullView,
    },
};

/// One moment of a cluster. Lists are in the order of namespace and name.
///
/// The methods up to [`pull`](Self::pull) read what is watched. Those after it are questions, which cost a request or
/// real work. An implementation may return `None` for a question. It then throws the decision away, and has it made
/// again once it has the answer.
pub trait Cluster {
    /// One namespace.
    fn namespace(&self, name: &str) -> Option<Arc<NamespaceView>>;
    /// The OperatorGroups of a namespace.
    fn groups(&self, namespace: &str) -> Vec<Arc<GroupView>>;
    /// The CatalogSources of a namespace.
    fn sources(&self, namespace: &str) -> Vec<Arc<CatalogSource>>;
    /// What is known of a source's catalog.
    fn feed(&self, source: &Key) -> Option<Arc<Feed>>;
    /// How the process reads a source.
    fn reading(&self, source: &CatalogSource) -> Reading;
    /// A fingerprint of what the signature policy asks of an image of a source in `namespace`, unless it asks nothing.
    fn signature_rule(&self, namespace: &str, image: &str) -> Option<String>;
    /// The Subscriptions of one namespace, or of all.
    fn subscriptions(&self, namespace: Option<&str>) -> Vec<Arc<Subscription>>;
    /// The InstallPlans of a namespace.
    fn plans(&self, namespace: &str) -> Vec<Arc<PlanView>>;
    /// The InstallPlans of any namespace whose steps refer to a bundle's ConfigMap.
    fn plans_using(&self, config_map: &Key) -> Vec<Arc<PlanView>>;
    /// Whether the history of any Subscription lists a bundle's ConfigMap as held.
    fn is_held(&self, config_map: &Key) -> bool;
    /// The CSVs of a namespace, without copies.
    fn csvs(&self, namespace: &str) -> Vec<Arc<CsvView>>;
    /// The CSVs of any namespace whose OperatorGroup targets this one.
    fn csvs_serving(&self, namespace: &str) -> Vec<Arc<CsvView>>;
    /// The CSVs of any namespace that need something.
    fn csvs_needing(&self, capability: &Capability) -> Vec<Arc<CsvView>>;
    /// The CRDs of an API group.
    fn crds(&self, group: &str) -> Vec<Arc<CrdView>>;
    /// All UpgradePolicies, which are none if the cluster lacks the kind.
    fn policies(&self) -> Vec<Arc<UpgradePolicy>>;
    /// A ConfigMap that has our label.
    fn config_map(&self, key: &Key) -> Option<Arc<ConfigMapView>>;
    /// The registry or unpack pods of a namespace that have this value for a label.
    fn pods(&self, namespace: &str, label: &str, value: &str) -> Vec<Arc<PodView>>;
    /// The Jobs that fill a bundle's ConfigMap.
    fn jobs(&self, config_map: &Key) -> Vec<Arc<JobView>>;
    /// The live object of a part.
    fn part(&self, target: &Target) -> Option<Arc<PartView>>;
    /// The state of the process's own pull for a bundle's ConfigMap.
    fn pull(&self, config_map: &Key) -> Option<PullView>;

    /// The API server's `gitVersion`.
    fn server_version(&self) -> Option<String>;
    /// A ConfigMap that lacks our label, if it exists.
    fn unlabelled_config_map(&self, key: &Key) -> Option<Option<ConfigMapView>>;
    /// The APIs that a CRD serves.
    fn served_apis(&self, crd: &CrdView) -> Option<Vec<Api>>;
    /// The resolver's answer.
    fn resolve(&self, request: Request) -> Option<Arc<Resolution>>;
    /// What a bundle would do to the cluster.
    fn review(&self, bundle: &Chosen) -> Option<Result<Arc<Review>, BundleFault>>;
    /// The steps that install a bundle.
    fn steps(&self, bundle: &Chosen) -> Option<Result<Arc<Steps>, BundleFault>>;
    /// The steps that install a bundle again, taken from the plan that installed it before.
    fn stored_steps(&self, bundle: &StoredBundle) -> Option<Result<Arc<Steps>, BundleFault>>;
    /// The pods of a CSV's Deployments, whichever version they run.
    fn operator_pods(&self, csv: &Key) -> Option<Vec<OperatorPod>>;
}

/// How the process reads a source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Whether it pulls the catalog's image itself.
    pub pulls_catalog: bool,
    /// Whether it pulls the bundles itself.
    pub pulls_bundles: bool,
    /// How often the image is polled, if at all.
    pub poll_interval: Option<Duration>,
}

/// A bundle that the resolver has chosen for a namespace, and where its content is.
#[derive(Clone)]
pub struct Chosen {
    /// The namespace that it goes into.
    pub namespace: String,
    /// The resolver's choice.
    pub install: Install,
    /// The catalog that offers it.
    pub catalog: Arc<Catalog>,
    /// The ConfigMap that it has been unpacked into, unless it is inline.
    pub config_map: Option<Identity>,
    /// The namespaces that the OperatorGroup targets.
    pub targets: Vec<String>,
    /// The refusals that its Subscription has lifted.
    pub permits: Permits,
}

/// A bundle as an earlier plan has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredBundle {
    /// That plan.
    pub plan: Key,
    /// The name of the bundle's CSV.
    pub csv: String,
    /// The CSV that it is to replace now, or an empty name for none.
    pub replaces: String,
}

/// The steps for one bundle, in the form that upstream's catalog operator can run as well.
#[derive(Clone, Debug)]
pub struct Steps {
    /// The name of the bundle's CSV, which a catalog may list under another.
    pub csv: String,
    /// One step for each object.
    pub steps: Vec<Step>,
    /// Where the bundle came from, if it was unpacked from an image.
    pub lookup: Option<BundleLookup>,
}

/// Why a question about a bundle has no answer.
#[derive(Clone, Debug)]
pub enum BundleFault {
    /// Something is wrong with the bundle. To read the same content again would not help.
    Invalid(String),
    /// A request has failed. That holds up only the Subscriptions that need this bundle.
    Unavailable(String),
}
