//! What the controller needs in order to run tasks side by side: their locks, and a message for a stalled CSV.

use olm_api::{Targets, csv::Phase};

use crate::{
    Inputs, Kind, Plan, Target, Task, Write,
    view::{CSV, GROUP},
};

const STALLED: &str = "olm-operator is waiting, since ";

/// A lock to hold from when a plan is made until it has been carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    key: Key,
    is_shared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Object(Target),
    /// The CRDs and Deployment names that the CSVs of one namespace compete for.
    InstallsIn(String),
    /// The claims of the groups that cover one namespace.
    ClaimsIn(String),
    /// The claims of all groups on one API.
    ClaimsOn(String),
}

impl Lock {
    fn exclusive(key: Key) -> Self {
        Self { key, is_shared: false }
    }

    /// What is locked.
    pub fn key(&self) -> &(impl std::hash::Hash + Eq + use<>) {
        &self.key
    }

    /// Whether other plans may hold the lock at the same time, provided that they all hold it as shared.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }
}

impl Task {
    /// The locks for a plan of this task. Two plans that could contradict each other have a key in common, and others
    /// have none, so that a stalled write holds up only those who want the same thing.
    pub fn locks(&self, inputs: &Inputs<'_>, plan: &Plan) -> Vec<Lock> {
        if !plan.exclusive {
            return Vec::new();
        }
        let mut locks: Vec<_> =
            plan.writes.iter().map(|write| Lock::exclusive(Key::Object(write.target.clone()))).collect();
        if let Some(csv) = self.driven_csv() {
            match plan.writes.iter().find(|write| write.target.kind == Kind::Group) {
                Some(claim) => locks.extend(claim_locks(inputs, &csv, &claim.target).unwrap_or_default()),
                None => locks.push(Lock::exclusive(Key::InstallsIn(csv.namespace))),
            }
        }
        locks
    }

    /// If this task drives a CSV, the status write which says that `cause` keeps the CSV from being planned. `None` if
    /// the status says so already.
    ///
    /// The phase stays. The task's next plan writes the proper message again.
    pub fn note_stall(&self, inputs: &Inputs<'_>, cause: &str) -> Option<Write> {
        let target = self.driven_csv()?;
        let csv = inputs.get(CSV, &target.namespace, &target.name).filter(|csv| !csv.is_copy() && !csv.is_paused())?;
        let mut status = csv.status.unpack();
        // Only in this phase does the message hold something that a plan cannot work out again.
        let kept = if csv.phase == Phase::Replacing { status.message.split(STALLED).next().unwrap_or("") } else { "" };
        let message = match kept.trim_end_matches("; ") {
            "" => format!("{STALLED}{cause}"),
            kept => format!("{kept}; {STALLED}{cause}"),
        };
        if status.message == message {
            return None;
        }
        status.message = message;
        Some(Write::status(&csv.meta, &status))
    }

    fn driven_csv(&self) -> Option<Target> {
        self.subject().filter(|subject| *self == Self::csv(&subject.namespace, &subject.name))
    }
}

/// Two claims can clash if their groups cover a common namespace, or if one group is global and they share an API.
fn claim_locks(inputs: &Inputs<'_>, csv: &Target, group: &Target) -> Option<Vec<Lock>> {
    let csv = inputs.get(CSV, &csv.namespace, &csv.name)?;
    let group = inputs.get(GROUP, &group.namespace, &group.name)?;
    let is_global = group.targets == Targets::All;
    let mut locks = Vec::new();
    for api in csv.provided_apis() {
        locks.push(Lock { key: Key::ClaimsOn(api), is_shared: !is_global });
    }
    if !is_global {
        let covered = group.targets.named().chain([group.namespace()]);
        locks.extend(covered.map(|namespace| Lock::exclusive(Key::ClaimsIn(namespace.into()))));
    }
    Some(locks)
}
