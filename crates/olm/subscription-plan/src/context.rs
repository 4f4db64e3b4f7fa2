//! What every decision is given, and what it leaves behind.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    mem::{Discriminant, discriminant},
};

use jiff::Timestamp;
use olm_install::Blocker;

use crate::{cluster::Cluster, key::Target, settings::Settings, write::Write};

/// Why the API server turned down a task's last attempt at each object, for as long as it does.
pub type Refusals = HashMap<Target, String>;

/// The outcome of one decision. No write depends on another, so a write that fails holds up no other.
#[derive(Debug, Default)]
pub struct Decision {
    /// Statuses, histories and Events, which go first.
    pub reports: Vec<Write>,
    /// Changes to the cluster. If one is refused, the next decision is told, so that it can report the cause.
    pub attempts: Vec<Write>,
    /// When to decide again, even if nothing has changed.
    pub wake: Option<Timestamp>,
    /// What holds a bundle back. The bundle is to be reviewed again when any of this changes.
    pub blockers: BTreeSet<Blocker>,
}

impl Decision {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.attempts.is_empty()
    }
}

/// The input of one decision, and the place where its writes gather.
pub struct Context<'a> {
    pub(crate) cluster: &'a dyn Cluster,
    pub(crate) settings: &'a Settings,
    pub(crate) now: Timestamp,
    refusals: &'a Refusals,
    decision: RefCell<Decision>,
    attempted: RefCell<HashSet<(Discriminant<Write>, Target)>>,
}

impl<'a> Context<'a> {
    /// The context of a decision that is made at the time `now`.
    pub fn new(cluster: &'a dyn Cluster, settings: &'a Settings, refusals: &'a Refusals, now: Timestamp) -> Self {
        Self { cluster, settings, now, refusals, decision: RefCell::default(), attempted: RefCell::default() }
    }

    /// What has been decided.
    pub fn finish(self) -> Decision {
        self.decision.into_inner()
    }

    pub(crate) fn report(&self, write: Write) {
        self.decision.borrow_mut().reports.push(write);
    }

    /// Adds a write, unless the decision has the same kind of write to that object already. Returns why the last
    /// attempt at the object was refused, if it was.
    pub(crate) fn attempt(&self, write: Write) -> Option<&'a str> {
        let target = write.target()?.clone();
        let refusal = self.refusals.get(&target);
        if self.attempted.borrow_mut().insert((discriminant(&write), target)) {
            self.decision.borrow_mut().attempts.push(write);
        }
        refusal.map(String::as_str)
    }

    /// Why the first of this decision's attempts that was refused the last time was refused.
    pub(crate) fn first_refusal(&self) -> Option<&'a str> {
        let decision = self.decision.borrow();
        let refusal = decision.attempts.iter().find_map(|write| self.refusals.get(write.target()?));
        refusal.map(String::as_str)
    }

    /// Has the decision made again at `time`, if not before.
    pub(crate) fn wake_at(&self, time: Timestamp) {
        let wake = &mut self.decision.borrow_mut().wake;
        *wake = Some(wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Has the bundles reviewed again when `blocker` changes.
    pub(crate) fn watch(&self, blocker: &Blocker) {
        self.decision.borrow_mut().blockers.insert(blocker.clone());
    }

    /// Whether `time` has come. If not, the decision is made again when it has.
    pub(crate) fn has_come(&self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_at(time);
        }
        self.now >= time
    }

    /// Nothing can be created in a namespace that is being deleted, and nothing in it needs to be kept up.
    pub(crate) fn is_terminating(&self, namespace: &str) -> bool {
        self.cluster.namespace(namespace).is_some_and(|namespace| namespace.is_terminating)
    }
}
