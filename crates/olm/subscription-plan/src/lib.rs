//! The decisions about CatalogSources, Subscriptions, InstallPlans and UpgradePolicies, as pure functions.
//!
//! Each decision reads a [`Cluster`] through a [`Context`], which also gives it the time, and leaves a [`Decision`]:
//! the writes to make, and when to decide again. Nothing here has a client or a clock, so the tests run whole upgrades
//! in memory.
//!
//! ```text
//! source        a CatalogSource's pod, Service and status
//! subscription  a namespace's Subscriptions: what they install next, the plans for that, rollbacks, and their status
//! bundle        a bundle's way from its image into a ConfigMap, and the ConfigMap's end
//! install_plan  whether a plan may run, with whose rights, and what a run means for its phase
//! policy        what the UpgradePolicies say, taken together
//! ```
//!
//! What a bundle does to a cluster is not decided here, but in `olm-install`.

pub mod bundle;
mod cluster;
pub mod cluster_operator;
mod context;
pub mod install_plan;
mod key;
mod namespace;
mod part;
pub mod policy;
mod settings;
pub mod source;
pub mod subscription;
mod timing;
pub mod view;
mod write;

pub use cluster::{BundleFault, Chosen, Cluster, Reading, Steps, StoredBundle};
pub use context::{Context, Decision, Refusals};
pub use key::{Identity, Key, Target};
pub use part::{Part, PartView};
pub use settings::Settings;
pub use write::{PullRequest, Removal, Write};
