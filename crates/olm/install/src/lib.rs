//! Plans the install of an operator bundle: what to write, in which order, which rights that grants, and what speaks
//! against it.
//!
//! An install has three stages, and this crate is the middle one:
//!
//! 1. The caller **gathers** [`Facts`] from a cluster.
//! 2. [`plan`] turns a [`Request`] and those facts into a [`Plan`]. It sends nothing and words nothing.
//! 3. The caller **executes** the plan's [`Step`]s, unless the plan has [`Refusal`]s or [`Flaw`]s.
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
pub mod catalog;
mod conversion;
mod crd;
pub mod diff;
mod edits;
mod facts;
#[cfg(test)]
mod fixtures;
mod grants;
mod group;
mod installed;
mod lineage;
mod object;
mod ownership;
mod patch;
mod plan;
mod planner;
mod rbac;
mod refusal;
mod render;
mod request;
mod review;
mod step;

pub use bundle::{Bundle, InvalidBundle, Need, install_order};
pub use crd::{SchemaCheck, Survey, SurveyId, checks as crd_checks};
pub use facts::{Discovery, Facts, Question, Rehearsal};
pub use grants::Grant;
pub use group::{is_created_by_install, mark_as_created_by_install};
pub use installed::{Installed, manages};
pub use object::{Api, Object, ObjectId};
pub use plan::{Change, Plan, carried_twice};
pub use planner::plan;
pub use refusal::{Flaw, Lack, Owner, Refusal, Violation, Warning};
pub use request::{Overrides, Request};
pub use review::{Obstacle, ObstacleKind, Permits, Review, Risk};
pub use step::{Action, Method, Step};

/// The field manager of the command line's writes. A field that another manager has set counts as somebody's edit.
pub const FIELD_MANAGER: &str = "olm-cli";
