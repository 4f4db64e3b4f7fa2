//! The custom resources and wire names of Operator Lifecycle Manager.
//!
//! The types decode whatever the API server may store for these kinds: a missing field takes its default, and a
//! phase or reason that this release does not know becomes `Unknown`. Parts of a pod are carried as JSON, so that
//! fields newer than this release survive. [`crds`] derives the CustomResourceDefinitions from the same types.
//!
//! ```
//! use olm_api::csv::{ClusterServiceVersion, Phase};
//!
//! let csv: ClusterServiceVersion =
//!     serde_json::from_str(r#"{"metadata": {"name": "hello.v1"}, "status": {"phase": "Succeeded"}}"#)?;
//! assert_eq!(csv.phase(), Phase::Succeeded);
//! # Ok::<(), serde_json::Error>(())
//! ```

pub mod catalog_source;
pub mod certificates;
pub mod condition;
pub mod config;
mod crds;
pub mod csv;
pub mod group;
pub mod hash;
pub mod install_plan;
mod kind;
pub mod names;
pub mod operator;
pub mod policy;
pub mod properties;
mod schema;
pub mod subscription;
mod targets;
pub mod text;
mod times;
pub mod tuning;
pub mod validity;

pub use crds::{catalog_crds, crds, csv_schema};
pub use targets::Targets;

/// The API group of OLM's own kinds.
pub const GROUP: &str = "operators.coreos.com";
