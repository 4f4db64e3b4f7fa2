//! Versions of things that get upgraded.
//!
//! - [`Operands`]: what a status reported, what it may report now, and what is wanted.
//! - [`parse_lenient`] and [`check_min_kube_version`]: semantic versions as people write them.
//! - [`Range`]: a set of versions, as in `olm.skipRange` and in dependencies.
//! - [`Chains`]: which release replaces which.

mod chains;
mod operands;
mod range;
mod semantic;

pub use chains::Chains;
pub use operands::{Operand, Operands, UNKNOWN};
pub use range::{InvalidRange, Range};
pub use semantic::{InvalidVersion, KubeVersionMet, KubeVersionUnmet, check_min_kube_version, parse_lenient};
pub use semver::Version;
