//! A bundle's way from its catalog or its image to the steps of a plan.

pub mod budget;
mod content;
mod job;
mod pulls;
mod review;
mod steps;
mod stored;
mod unpack;

use std::sync::Arc;

use olm_catalog::Catalog;
use olm_resolve::Install;
use queueinformer::ObjectKey;

pub use self::{
    content::{Content, Reference, load, unpacked},
    pulls::{Pulls, Start},
    review::{installed, review},
    steps::{Steps, step_kind, steps, subscription_step},
    stored::ReadError,
    unpack::{Unpacking, unpack},
};

/// A bundle that the resolver has chosen for a namespace, and where its content is.
pub struct Chosen {
    pub namespace: String,
    pub install: Install,
    pub catalog: Arc<Catalog>,
    /// The ConfigMap that it has been unpacked into, unless it is inline.
    pub config_map: Option<ObjectKey>,
    /// The namespaces that the OperatorGroup targets.
    pub targets: Vec<String>,
    pub permits: olm_install::Permits,
}
