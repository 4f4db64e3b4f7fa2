//! The watches and requests for CatalogSources, Subscriptions, InstallPlans and UpgradePolicies: the job of upstream's
//! `catalog-operator`. The decisions are those of [`olm_subscription_plan`] and [`olm_install`].
//!
//! ```text
//! caches, cluster      the watches, and how a decision reads them
//! questions, lookups   what a decision can ask for that no cache holds, and the answers
//! controller           the tasks, and the way from each to its decision
//! writes, removal      the requests for what has been decided
//! bundle               reading and pulling the content of bundles
//! install_plan         running a plan's steps
//! ```

mod blockers;
mod bundle;
mod caches;
mod cluster;
mod controller;
mod inspect;
mod install_plan;
mod keys;
mod lookups;
mod metrics;
mod questions;
mod removal;
mod rivals;
mod run;
mod writes;

pub use inspect::bundles_of;
pub use olm_subscription_plan::Settings;
pub use run::run;

/// The name that our writes are recorded under. It is upstream's, so that a hand-over changes no field's owner.
const FIELD_MANAGER: &str = "catalog";
