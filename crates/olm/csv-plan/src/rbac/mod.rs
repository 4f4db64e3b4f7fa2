//! The roles and bindings that follow from a CSV. All but `delegation`'s are written with our own rights.
//!
//! A CSV never creates its own permissions: the catalog operator or `olm-operator install` does. These are all the
//! ways in which we add to them.
//!
//! | Module | Grants | To | Limited by |
//! |---|---|---|---|
//! | `cluster_wide` | the CSV's Roles, in every namespace | its accounts | `sources`, a global group, and a scoped account's rights |
//! | `clones` | the CSV's Roles, in each target | its accounts | `sources`, and the group's targets |
//! | `api_roles` | the use of its APIs | admins, editors and viewers | under a scoped group, proof that the API is its own |
//! | `named_access` | one Secret, or one OperatorCondition | its accounts | a name that nobody else's Role has |
//! | `delegation` | token and access reviews | its serving accounts | the rights that it installs with |

mod api_roles;
mod clones;
mod cluster_wide;
pub(crate) mod delegation;
mod named_access;
mod shortfall;
mod sources;

use olm_api::{
    Targets,
    csv::{Phase, Reason},
};

pub(crate) use self::{named_access::NamedAccess, shortfall::missing_in_targets};
use crate::{
    Inputs, Meta, Plan, Write,
    group::{Membership, MembershipCheck},
    view::{Csv, View},
};

/// The most writes in one plan. A longer plan could be outdated before its last write.
const BATCH: usize = 256;

/// The cluster-scoped RBAC that follows from a CSV.
pub(crate) fn plan_cluster_roles(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = inputs.live_csv(namespace, name) else { return Plan::retired() };
    let membership = MembershipCheck::check(inputs, &csv).membership;
    let mut plan = Plan::default();
    if let Some(targets) = due_targets(&membership) {
        plan.writes = cluster_wide::changes(inputs, &csv, &targets).into_writes(&csv);
    }
    if matches!(membership, Membership::Member(_)) && csv.phase == Phase::Succeeded && !csv.is_paused() {
        plan.writes.extend(api_roles::writes(inputs, &csv));
    }
    // Installs of one operator in many namespaces all want the same names.
    plan.exclusive = !plan.writes.is_empty();
    plan
}

/// The clones of a CSV's Roles and RoleBindings in its group's targets.
pub(crate) fn plan_clones(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = inputs.live_csv(namespace, name) else { return Plan::retired() };
    match due_targets(&MembershipCheck::check(inputs, &csv).membership) {
        Some(targets) => Plan::of(clones::changes(inputs, &csv, &targets).into_writes(&csv)),
        None => Plan::default(),
    }
}

/// The targets in which a CSV is due its rights, or `None` to leave them as they are.
fn due_targets(membership: &Membership) -> Option<Targets> {
    match membership {
        Membership::Member(group) => Some(group.targets.clone()),
        Membership::Claiming(_) | Membership::Unsettled => None,
        Membership::Refused(state) => match state.reason {
            // A stray second group or a slip in the spec must not cut a running operator off.
            Reason::TooManyOperatorGroups | Reason::InvalidInstallStrategy | Reason::RequirementsUnknown => None,
            _ => Some(Targets::Namespaces([].into())),
        },
    }
}

/// What it takes to bring a CSV's extended rights in line.
#[derive(Default)]
struct Changes {
    revocations: Vec<Write>,
    grants: Vec<Write>,
}

impl Changes {
    fn revoke(&mut self, stale: &Meta) {
        self.revocations.extend(Write::delete(stale));
    }

    /// Revocations come first in the list, and are made even for a CSV that is paused.
    fn into_writes(self, csv: &View<Csv>) -> Vec<Write> {
        let mut writes = self.revocations;
        if !csv.is_paused() {
            writes.extend(self.grants);
        }
        writes.truncate(BATCH);
        writes
    }
}
