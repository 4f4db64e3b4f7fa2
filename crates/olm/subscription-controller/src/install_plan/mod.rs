//! Carries out what has been decided for one InstallPlan.

pub mod manifests;
mod run;
mod steps;
mod writes;

use std::sync::Arc;

use olm_subscription_plan::{install_plan::Action, view::PlanView};

pub use self::{manifests::bundle_of, run::Runner, writes::StepWrites};

/// What to do with a plan.
pub struct Pass {
    pub plan: Arc<PlanView>,
    pub action: Action,
}
