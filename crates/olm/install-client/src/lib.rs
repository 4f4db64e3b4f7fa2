//! The requests around [`olm_install`], for the command line and the controller of InstallPlans alike.
//!
//! [`revise`] answers the installer's questions from a [`Cluster`] until there is a revision. An [`Execution`] then takes
//! the revision's steps through whatever makes the caller's [`Writes`].

mod cluster;
mod execute;
mod gather;
mod survey;

pub use cluster::{Cluster, Detail, Mode, Rejection, Served, built_in, decode, unless_forbidden, unless_missing};
pub use execute::{Execution, Writes};
pub use gather::{parts, parts_with_data, revise};

/// The kinds that an operator works without, and that are left out where a cluster does not serve them.
pub fn optional_kinds() -> std::collections::BTreeSet<String> {
    olm_bundle::KINDS.iter().filter(|kind| kind.is_optional()).map(|kind| kind.name.to_owned()).collect()
}
