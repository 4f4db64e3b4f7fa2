//! The Events of this controller: each transition of a CSV, and trouble that no status could be given.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::ObjectReference;
use olm_api::csv::Phase;
use olm_csv_plan::{Target, Task, Write};
use operator_runtime::{EventType, Recorder};
use parking_lot::Mutex;
use prometheus::IntCounter;
use queueinformer::Term;

use crate::caches::Caches;

/// The reason of the Event for a write that the API server turned down.
const WRITE_REFUSED: &str = "WriteRefused";
/// The reason of the Event for a task that cannot be planned, since something that it needs cannot be read.
const READ_FAILED: &str = "ReadFailed";

pub(crate) struct Events {
    recorder: Recorder,
    upgrades: IntCounter,
    /// What each task that is in trouble last reported, so that its retries are silent.
    reported: Mutex<HashMap<Task, Term>>,
}

impl Events {
    pub fn new(recorder: Recorder, upgrades: IntCounter) -> Self {
        Self { recorder, upgrades, reported: Mutex::default() }
    }

    /// Records the Events that belong to a write, once it is through.
    pub fn written(&self, write: &Write, uid: &str) {
        if let Some(warning) = &write.warning {
            self.recorder.record(reference(&write.target, uid), EventType::Warning, warning.reason, &warning.message);
        }
        let Target { namespace, name, .. } = &write.target;
        for event in &write.events {
            tracing::info!(namespace, csv = name, phase = %event.phase, reason = %event.reason, "{}", event.message);
            if event.phase == Phase::Replacing {
                self.upgrades.inc();
            }
            let severity = if event.phase == Phase::Failed { EventType::Warning } else { EventType::Normal };
            self.recorder.record(reference(&write.target, uid), severity, &event.reason.to_string(), &event.message);
        }
    }

    /// A refusal is known by its write and not by its message, which may differ from one attempt to the next.
    pub fn refused(&self, task: &Task, caches: &Caches, write: &Write, message: &str) {
        if self.is_news(task, Term::of(&write.target)) {
            self.warn(task, caches, WRITE_REFUSED, message);
        }
    }

    /// Takes note that the status of the CSV, and the Event of that transition, tell of this refusal.
    pub fn refusal_is_in_status(&self, task: &Task, write: &Write) {
        self.reported.lock().insert(task.clone(), Term::of(&write.target));
    }

    pub fn stalled(&self, task: &Task, caches: &Caches, cause: &str) {
        if self.is_news(task, Term::of(cause)) {
            tracing::warn!(%task, "waiting, since {cause}");
            self.warn(task, caches, READ_FAILED, &format!("olm-operator is waiting, since {cause}"));
        }
    }

    pub fn forget_trouble(&self, task: &Task) {
        self.reported.lock().remove(task);
    }

    fn is_news(&self, task: &Task, trouble: Term) -> bool {
        self.reported.lock().insert(task.clone(), trouble) != Some(trouble)
    }

    fn warn(&self, task: &Task, caches: &Caches, reason: &str, message: &str) {
        if let Some(subject) = task.subject()
            && let Some(live) = caches.get(&subject)
        {
            self.recorder.record(reference(&subject, live.meta().uid()), EventType::Warning, reason, message);
        }
    }
}

fn reference(Target { kind, namespace, name }: &Target, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(kind.api_version().into()),
        kind: Some(kind.name().into()),
        namespace: (!namespace.is_empty()).then(|| namespace.clone()),
        name: Some(name.clone()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}
