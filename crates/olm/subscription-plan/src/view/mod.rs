//! What the caches keep of each kind. Subscriptions, CatalogSources and UpgradePolicies are small, and are kept whole.

mod csv;
mod feed;
mod metadata;
mod olm;
mod workload;

pub use self::{
    csv::{Capability, CsvView},
    feed::{FeedView, PullState, PullView},
    metadata::{ConfigMapView, CrdOrigin, CrdView, Metadata, NamespaceView, PULLED_AT, config_map_of},
    olm::{GroupView, LeftOut, PlanView},
    workload::{JobView, OperatorPod, POLLS, PodView, SERVES, Trouble, UNPACKS, WirePod},
};
pub(crate) use self::{
    olm::{UNPACK_RETRY, UNPACK_TIMEOUT},
    workload::{FAILURES, JobState, LAST_FAILURE, MADE_HERE, shape},
};
