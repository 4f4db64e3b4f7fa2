//! Everything that installing one bundle would write, and everything that speaks against it.

use std::collections::BTreeMap;

use olm_api::Targets;

use crate::diff::Difference;
use crate::grants::Grant;
use crate::installed::Installed;
use crate::object::{Object, ObjectId};
use crate::refusal::{Flaw, Refusal, Warning};
use crate::step::{Action, Step};

/// Everything that installing one bundle would write, and everything that speaks against it.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The package.
    pub package: String,
    /// What happens to it.
    pub change: Change,
    /// What the operator will watch.
    pub targets: Targets,
    /// The package's CSVs in the namespace before the first step.
    pub before: Vec<Installed>,
    /// The CSV that the controller will remove once the bundle's has succeeded.
    pub replaces: Option<ObjectId>,
    /// What to do, in this order.
    pub steps: Vec<Step>,
    /// What to do once the CSV has succeeded and its predecessors are gone. Until then, these steps would spoil a
    /// rollback.
    pub after_success: Vec<Step>,
    /// The objects that are left out because their kind comes with a CRD that goes in now. A later revision has them.
    pub deferred: Vec<ObjectId>,
    /// The names of its CRDs that exist, and that no bundle of this namespace has brought.
    pub others_crds: Vec<String>,
    /// What changes, if the request [compares](crate::Request::compares).
    pub differences: Vec<Difference>,
    /// The objects that the asker may not read, and that are left out.
    pub unread: Vec<ObjectId>,
    /// The rights that the install hands out.
    pub grants: Vec<Grant>,
    /// What should be known.
    pub warnings: Vec<Warning>,
    /// Why this cluster should not get the bundle. No step may be taken if there is any.
    pub refusals: Vec<Refusal>,
    /// What the API server finds wrong with the bundle itself. No step may be taken if there is any.
    pub flaws: Vec<Flaw>,
}

/// What an install does to its package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is new to the namespace, or is at this version already.
    Install,
    /// It goes up from this version.
    Upgrade(String),
    /// It goes back from this version.
    Downgrade(String),
}

/// For each of several revisions that go in together, the objects that an earlier revision of another package carries
/// too. `can_share` tells whether a single object can stand for both packages' objects.
pub fn carried_twice<'a>(
    revisions: impl IntoIterator<Item = &'a Revision>,
    can_share: impl Fn(&Object, &Object) -> bool,
) -> Vec<Vec<Refusal>> {
    let mut carriers = BTreeMap::new();
    let mut all = Vec::new();
    for revision in revisions {
        let mut refusals = Vec::new();
        for Step { action, object, .. } in &revision.steps {
            let is_groundwork = matches!(object.kind(), "Namespace" | "OperatorGroup");
            if is_groundwork || matches!(action, Action::Delete | Action::Relink) {
                continue;
            }
            let (package, first) = *carriers.entry(object.id()).or_insert((&revision.package, object));
            if *package != revision.package && !can_share(first, object) {
                refusals.push(Refusal::CarriedTwice(object.id(), [package.clone(), revision.package.clone()]));
            }
        }
        all.push(refusals);
    }
    all
}
