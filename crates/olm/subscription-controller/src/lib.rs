//! The controller of CatalogSources, Subscriptions and InstallPlans: the job of upstream's `catalog-operator`.
//!
//! ```text
//! source        a CatalogSource's pod, Service and status
//! subscription  a namespace's Subscriptions: what they should install, the InstallPlan for it, and their status
//! bundle        a bundle's way from its image to the steps of a plan
//! install_plan  an InstallPlan's phases, and the running of its steps
//! ```
//!
//! Each decides by a pure function of a `World`, which reads the caches. Only `lookups`, `writes` and the running of
//! steps talk to the API server.

mod bundle;
mod caches;
mod cluster_operator;
mod controller;
mod inspect;
mod install_plan;
mod lookups;
mod metrics;
mod options;
mod parts;
mod questions;
mod rivals;
mod run;
mod settings;
mod source;
mod subscription;
mod timing;
mod views;
mod workloads;
mod world;
mod writes;

pub use inspect::bundles_of;
pub use run::run;
pub use settings::Settings;

/// The name that our writes are recorded under. It is upstream's, so that a hand-over changes no field's owner.
const FIELD_MANAGER: &str = "catalog";
