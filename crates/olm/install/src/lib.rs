//! Decides what an operator bundle does to a cluster: what to write, in which order, which rights that grants, and what
//! speaks against it. `install`, `diff`, the review on a Subscription and an InstallPlan all use this one decision.
//!
//! An install has three stages, and this crate is the middle one:
//!
//! 1. The caller **gathers** [`Facts`] from a cluster.
//! 2. [`plan`] turns a [`Request`] and those facts into a [`Revision`]. It sends nothing.
//! 3. The caller **executes** the revision's [`Step`]s, unless it has [`Refusal`]s or [`Flaw`]s.
//!
//! Which facts matter depends on the bundle and on other facts. So [`plan`] never takes a missing fact for a missing
//! object: it returns [`Question`]s, and the caller adds the answers and calls it again.
//!
//! ```
//! use olm_install::{Action, Bundle, Facts, Question, Rehearsal, Request};
//!
//! let csv = serde_json::json!({
//!     "apiVersion": "operators.coreos.com/v1alpha1",
//!     "kind": "ClusterServiceVersion",
//!     "metadata": {"name": "shop.v1.0.0"},
//!     "spec": {"version": "1.0.0", "installModes": [{"type": "AllNamespaces", "supported": true}]},
//! });
//! let bundle = Bundle::new("shop", [&csv])?;
//! let mut facts = Facts::default();
//! let plan = loop {
//!     let questions = match olm_install::plan(&Request::new(&bundle, "shop"), &facts) {
//!         Ok(plan) => break plan,
//!         Err(questions) => questions,
//!     };
//!     // An empty cluster answers like this.
//!     for question in questions {
//!         match question {
//!             Question::Object(id) => drop(facts.objects.insert(id, None)),
//!             Question::Rehearsal { id, .. } => drop(facts.rehearsals.insert(id, Rehearsal::NoObjection)),
//!             other => unreachable!("a bundle with nothing but a CSV does not raise {other:?}"),
//!         }
//!     }
//! };
//! let steps: Vec<_> = plan.steps.iter().map(|step| (step.action, step.object.kind())).collect();
//! let kinds = ["Namespace", "OperatorGroup", "ClusterServiceVersion"];
//! assert_eq!(steps, kinds.map(|kind| (Action::Create, kind)));
//! # Ok::<(), olm_install::InvalidBundle>(())
//! ```

mod bundle;
mod compare;
mod conversion;
mod crd;
mod crd_versions;
pub mod diff;
mod edits;
mod facts;
#[cfg(test)]
mod fixtures;
pub mod folded;
mod grants;
mod group;
mod installed;
mod lineage;
mod object;
mod overlay;
mod ownership;
mod patch;
mod planner;
mod rbac;
mod refusal;
mod removal;
mod render;
mod request;
mod review;
mod revision;
mod schema;
mod step;
mod survey;
mod wording;

pub use bundle::{Bundle, InvalidBundle, Need, install_order};
pub use crd::{SchemaCheck, SurveyId};
pub use facts::{Discovery, Facts, Question, Rehearsal};
pub use grants::Grant;
pub use group::{is_created_by_install, mark_as_created_by_install};
pub use installed::{Installed, manages};
pub use object::{Api, Object, ObjectId};
pub use ownership::tool_behind;
pub use planner::plan;
pub use refusal::{Flaw, Lack, Owner, Refusal, Violation, Warning};
pub use removal::{Disposal, disposal, part_selectors};
pub use request::{Origin, Overrides, Request};
pub use review::{Blocker, Obstacle, ObstacleKind, Permits, Review, Risk};
pub use revision::{Change, Revision, carried_twice};
pub use step::{Action, Method, Step};
pub use survey::{Harm, Judge, Survey};

/// The field manager of the command line's writes. A field that another manager has set counts as somebody's edit.
pub const FIELD_MANAGER: &str = "olm-cli";
/// The field manager of an InstallPlan's writes. Upstream's catalog operator has the same.
pub(crate) const PLAN_MANAGER: &str = "catalog";
