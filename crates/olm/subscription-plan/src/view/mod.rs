//! What the caches keep of each kind. Subscriptions, CatalogSources and UpgradePolicies are small, and are kept whole.

mod csv;
mod metadata;
mod olm;
mod operator_pod;
mod pull;
mod workload;

pub use self::{
    csv::{Capability, CrdVersion, CsvView},
    metadata::{ConfigMapView, CrdOrigin, CrdView, Metadata, NamespaceView, PULLED_AT, config_map_of},
    olm::{AWAITS_SUCCESS, GroupView, LeftOut, PlanView, shows_a_secret},
    operator_pod::OperatorPod,
    pull::{PullState, PullView},
    workload::{JobView, POLLS, PodView, SERVES, Trouble, UNPACKS, WirePod},
};
pub(crate) use self::{
    olm::{UNPACK_RETRY, UNPACK_TIMEOUT},
    workload::{FAILURES, JobState, LAST_FAILURE, MADE_HERE, shape},
};
