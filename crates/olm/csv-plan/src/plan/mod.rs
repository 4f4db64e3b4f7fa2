//! What planning yields.

mod csv_status;
mod desired;
mod rollout;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use olm_api::csv::{Phase, Reason};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::{csv_status::Fallback, rollout::Rollout};
pub(crate) use self::{
    csv_status::{CsvState, StatusUpdate},
    desired::Desired,
    rollout::{Applied, Mode},
};
use crate::{CopyContent, Meta, Target, timing::after};

/// The writes that are due for one task.
#[derive(Debug, Default)]
pub struct Plan {
    /// To be made in order, stopping at the first that fails. Copies and clones are made side by side.
    pub writes: Vec<Write>,
    /// Objects whose absence is the ground for these writes, to be confirmed with the server first.
    pub assumed_absent: Vec<Target>,
    /// Whether two such plans could contradict each other, so that this plan must be made and carried out under one
    /// lock.
    pub exclusive: bool,
    /// What to report if the server refuses one of the writes of an install.
    pub fallback: Option<Fallback>,
    /// When to look again although nothing has changed.
    pub wake: Option<Timestamp>,
    /// What a CSV waits for.
    pub blockers: Vec<Blocker>,
    /// Whether the task's subject is gone, so that only its return need wake the task.
    pub retired: bool,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Write {
    /// The object.
    pub target: Target,
    /// What to do to it.
    pub action: Action,
    /// Whose rights to use, if not our own.
    pub account: Option<Account>,
    /// To be recorded on the object once the write is through.
    pub events: Vec<Event>,
    /// To be recorded likewise, where the write undoes what someone else did.
    pub warning: Option<Warning>,
}

/// An Event of type Warning that is no transition of a CSV.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    /// The Event's reason.
    pub reason: &'static str,
    /// The Event's message.
    pub message: String,
}

/// What a write does. Bodies are JSON because they carry parts of users' objects through.
#[derive(Clone)]
pub enum Action {
    /// Creates the object.
    Create(Value),
    /// A JSON merge patch, which holds its own preconditions.
    Patch(Value),
    /// A forced server-side apply under this field manager.
    Apply(&'static str, Value),
    /// Replaces the status, if the object is still at this revision.
    Status(u64, Value),
    /// Deletes the object, if it is still as we saw it.
    Delete {
        /// The UID that we saw.
        uid: String,
        /// The revision that we saw.
        revision: u64,
        /// Whether its dependents go first.
        foreground: bool,
    },
    /// Asks whether this object would be accepted if its name were free, and changes nothing.
    Vet(Value),
    /// Reads the Deployment and replaces it with what the rollout makes of it.
    Rollout(Box<Rollout>),
    /// Makes the target a copy of the CSV of the same name in `source`.
    Copy {
        /// The namespace of the original.
        source: Arc<str>,
        /// What the original holds.
        wanted: CopyContent,
        /// The copy's revision and content, if it exists.
        existing: Option<(u64, CopyContent)>,
    },
}

/// Leaves bodies out, since a body may hold a private key.
impl std::fmt::Debug for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Create(_) => "create",
            Self::Patch(_) => "patch",
            Self::Apply(..) => "apply",
            Self::Status(..) => "set the status of",
            Self::Delete { .. } => "delete",
            Self::Vet(_) => "validate",
            Self::Rollout(_) => "update",
            Self::Copy { .. } => "copy to",
        })
    }
}

/// A service account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// A transition of a CSV.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The phase that it entered.
    pub phase: Phase,
    /// Why.
    pub reason: Reason,
    /// The status message at the time.
    pub message: String,
}

/// One thing that a CSV waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// The object at fault, as its kind and name.
    pub object: String,
    /// What is wrong with it, worded to follow its name.
    pub problem: String,
    /// What an admin can do.
    pub next_step: String,
}

impl Blocker {
    pub(crate) fn new(object: impl ToString, problem: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { object: object.to_string(), problem: problem.into(), next_step: next_step.into() }
    }
}

impl std::fmt::Display for Blocker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.object, self.problem)
    }
}

impl Write {
    pub(crate) fn new(target: Target, action: Action) -> Self {
        Self { target, action, account: None, events: Vec::new(), warning: None }
    }

    /// For changes that hold whatever else has changed, as long as it is the same object.
    pub(crate) fn patch(object: &Meta, mut patch: Value) -> Self {
        patch["metadata"]["uid"] = object.uid().into();
        Self::new(object.target(), Action::Patch(patch))
    }

    /// For changes made from what we read, such as a new list.
    pub(crate) fn patch_as_seen(object: &Meta, mut patch: Value) -> Self {
        patch["metadata"]["resourceVersion"] = object.revision().to_string().into();
        Self::patch(object, patch)
    }

    /// A label with no value is removed.
    pub(crate) fn labels<K: AsRef<str>, V: Serialize>(object: &Meta, labels: impl IntoIterator<Item = (K, V)>) -> Self {
        let labels: serde_json::Map<_, _> =
            labels.into_iter().map(|(key, value)| (key.as_ref().to_owned(), json!(value))).collect();
        Self::patch(object, json!({"metadata": {"labels": labels}}))
    }

    pub(crate) fn status(object: &Meta, status: &impl Serialize) -> Self {
        Self::new(object.target(), Action::Status(object.revision(), json!(status)))
    }

    /// `None` if the object is already being deleted. A Deployment stays until its pods have gone.
    pub(crate) fn delete(object: &Meta) -> Option<Self> {
        let foreground = object.kind() == crate::Kind::Deployment;
        let action = Action::Delete { uid: object.uid().into(), revision: object.revision(), foreground };
        (!object.is_deleting()).then(|| Self::new(object.target(), action))
    }
}

impl Plan {
    pub(crate) fn of(writes: impl IntoIterator<Item = Write>) -> Self {
        Self { writes: writes.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn retired() -> Self {
        Self { retired: true, ..Self::default() }
    }

    pub(crate) fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `period` has gone by since `start`; if not, the task is woken when it has.
    pub(crate) fn has_elapsed(&mut self, start: Timestamp, period: SignedDuration, now: Timestamp) -> bool {
        let end = after(start, period);
        if now < end {
            self.wake_at(end);
        }
        now >= end
    }
}
