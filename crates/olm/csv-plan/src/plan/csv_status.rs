//! A CSV's status as it moves, with its history, Events and messages.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use olm_api::csv::{ClusterServiceVersionCondition, ClusterServiceVersionStatus, Phase, Reason};
use serde_json::json;

use super::{Action, Blocker, Event, Write};
use crate::{
    Inputs, Target, certs,
    view::{Csv, View},
};

const HISTORY: usize = 20;
const MOST_BLOCKERS: usize = 5;
const MOST_MESSAGE_BYTES: usize = 1000;
/// Two refusals count as the same if their messages begin with this many equal bytes. The rest may hold ports and
/// request IDs, and each new message would cost a write.
const STABLE_BYTES: usize = 160;

/// Where a CSV should be, and why.
#[derive(Clone)]
pub(crate) struct CsvState {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    pub blockers: Vec<Blocker>,
}

impl CsvState {
    pub fn new(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into(), blockers: Vec::new() }
    }

    /// Names the causes after upstream's message.
    pub fn because(mut self, blockers: impl IntoIterator<Item = Blocker>) -> Self {
        let blockers: Vec<_> = blockers.into_iter().collect();
        for (at, blocker) in blockers.iter().take(MOST_BLOCKERS).enumerate() {
            self.message += &format!("{}{blocker}", if at == 0 && !self.message.contains(": ") { ": " } else { "; " });
        }
        if blockers.len() > MOST_BLOCKERS {
            self.message += &format!("; and {} more", blockers.len() - MOST_BLOCKERS);
        }
        self.blockers.extend(blockers);
        self
    }

    /// Adds a blocker and leaves the message unchanged: for a message that is complete, or that must stay exactly as it
    /// is.
    pub fn meaning(mut self, blocker: Blocker) -> Self {
        self.blockers.push(blocker);
        self
    }
}

/// One line of bounded length, whatever users' text went into it.
fn bounded(message: &str) -> String {
    let mut line = message.replace(olm_api::text::is_active, " ");
    if line.len() > MOST_MESSAGE_BYTES {
        line.truncate(line.floor_char_boundary(MOST_MESSAGE_BYTES - 3));
        line.push_str("...");
    }
    line
}

/// The stored status of a CSV, and the new status that a plan is building.
#[derive(Clone, Debug)]
pub(crate) struct StatusUpdate {
    target: Target,
    revision: u64,
    now: Time,
    stored: ClusterServiceVersionStatus,
    pub status: ClusterServiceVersionStatus,
    events: Vec<Event>,
}

impl StatusUpdate {
    pub fn new(inputs: &Inputs<'_>, csv: &View<Csv>) -> Self {
        let stored = csv.status.unpack();
        let target = csv.meta.target();
        let revision = csv.meta.revision();
        Self { target, revision, now: inputs.time(), status: stored.clone(), stored, events: Vec::new() }
    }

    /// When the CSV entered its phase.
    pub fn since(&self) -> Timestamp {
        self.status.last_transition_time.as_ref().unwrap_or(&self.now).0
    }

    /// Moves the status to `state`. Returns whether the phase or the reason has changed, and not just the message.
    pub fn enter(&mut self, state: &CsvState) -> bool {
        let CsvState { phase, reason, .. } = *state;
        let before = self.status.last_transition_time.as_ref().map(|since| (self.status.phase, since.0));
        let status = &mut self.status;
        let moves = status.phase != phase || status.reason != reason;
        status.last_transition_time = Some(Time(conditions::transition_time(before, phase, self.now.0)));
        status.phase = phase;
        status.reason = reason;
        status.message = bounded(&state.message);
        if !moves {
            return false;
        }
        if status.conditions.last().is_none_or(|last| last.phase != phase || last.reason != reason) {
            status.conditions.push(ClusterServiceVersionCondition {
                phase,
                reason,
                message: status.message.clone(),
                last_update_time: Some(self.now.clone()),
                last_transition_time: status.last_transition_time.clone(),
            });
            status.conditions.drain(..status.conditions.len().saturating_sub(HISTORY));
        }
        if reason != Reason::DetectedClusterChange {
            self.events.push(Event { phase, reason, message: status.message.clone() });
        }
        true
    }

    /// The times are derived from the certificate, so they are right even if we stop between issuing the certificate
    /// and writing this status.
    pub fn set_certificate_times(&mut self, expires: Timestamp) {
        let rotate_at = Some(Time(certs::rotates_at(expires)));
        if self.status.certs_rotate_at != rotate_at {
            self.status.certs_last_updated = Some(Time(certs::issued_at(expires)));
            self.status.certs_rotate_at = rotate_at;
        }
    }

    /// If the phase and reason are back at their stored values, drops the transitions and Events in between.
    pub fn forget_round_trip(&mut self) {
        let is_back = self.status.phase == self.stored.phase && self.status.reason == self.stored.reason;
        if is_back && !self.events.is_empty() {
            self.status.conditions.clone_from(&self.stored.conditions);
            self.status.last_transition_time.clone_from(&self.stored.last_transition_time);
            self.events.clear();
        }
    }

    pub fn into_write(mut self) -> Option<Write> {
        if self.status == self.stored {
            return None;
        }
        self.status.last_update_time = Some(self.now);
        Some(Write {
            events: self.events,
            ..Write::new(self.target, Action::Status(self.revision, json!(self.status)))
        })
    }
}

/// The status of a CSV just before an install, from which to report that the install was refused.
#[derive(Debug)]
pub struct Fallback {
    pub(crate) progress: StatusUpdate,
    /// The number of writes, from the first, that make up the install.
    pub(crate) writes: usize,
}

impl Fallback {
    /// The status to write after the server refused the plan's write number `failed`, unless it already says so.
    pub fn report(&self, failed: usize, forbidden: bool, error: &str) -> Option<Write> {
        let reason = if forbidden { Reason::InstallComponentFailedNoRetry } else { Reason::InstallComponentFailed };
        let mut progress = self.progress.clone();
        progress.enter(&CsvState::new(Phase::Failed, reason, format!("install strategy failed: {error}")));
        progress.forget_round_trip();
        let before = progress.stored.message.bytes();
        let now = progress.status.message.bytes();
        if progress.events.is_empty() && before.take(STABLE_BYTES).eq(now.take(STABLE_BYTES)) {
            progress.status.message.clone_from(&progress.stored.message);
        }
        if failed < self.writes { progress.into_write() } else { None }
    }
}
