//! Core `v1` Events, sent in order by one task so that recording never holds up a reconciler.

#[cfg(test)]
mod tests;
mod throttle;

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use kube::{Client, Resource, api::ObjectMeta};
use parking_lot::Mutex;
use prometheus::{IntCounterVec, Opts, Registry};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use self::throttle::Throttle;
use crate::is_not_leader;

const QUEUE_LENGTH: usize = 4096;
/// The limit that `events.k8s.io` puts on a note.
const MAX_MESSAGE_BYTES: usize = 1024;
/// What is left of a name's 253 bytes after a dot and 16 hex digits.
const MAX_NAME_PREFIX_BYTES: usize = 236;
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// Whether an Event reports trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// Things go as they should.
    Normal,
    /// Something may need attention.
    Warning,
}

impl EventType {
    /// The spelling on the wire.
    fn as_str(self) -> &'static str {
        match self {
            Self::Normal => "Normal",
            Self::Warning => "Warning",
        }
    }
}

/// Records Events. Cheap to clone.
#[derive(Clone)]
pub struct Recorder {
    queue: mpsc::Sender<Note>,
    throttle: Arc<Mutex<Throttle>>,
    outcomes: IntCounterVec,
}

/// An Event that waits its turn.
struct Note {
    object: ObjectReference,
    kind: EventType,
    reason: String,
    message: String,
    time: Timestamp,
}

impl Recorder {
    /// Queues an Event about `object`, and returns at once.
    ///
    /// Events are a courtesy: past a burst of 10 for one object and reason, or when the API server stays out of
    /// reach, they are dropped and counted. Those of a cluster-scoped object go to the namespace `default`.
    pub fn record(&self, object: ObjectReference, kind: EventType, reason: &str, message: &str) {
        let key = (&object.kind, &object.namespace, &object.name, &object.uid, reason);
        if !self.throttle.lock().admit(key, Instant::now()) {
            return self.outcomes.with_label_values(&["throttled"]).inc();
        }
        let note = Note { object, kind, reason: reason.to_owned(), message: shorten(message), time: Timestamp::now() };
        if self.queue.try_send(note).is_err() {
            self.outcomes.with_label_values(&["dropped"]).inc();
        }
    }
}

fn shorten(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.to_owned();
    }
    format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES - 3)])
}

/// The sending end of a [`Recorder`].
pub(crate) struct Publisher {
    queue: mpsc::Receiver<Note>,
    client: Client,
    component: String,
    outcomes: IntCounterVec,
    /// The time in the last Event's name. Each is later than the one before, so names are unique and sort in order.
    stamp: Timestamp,
}

pub(crate) fn channel(
    client: Client,
    component: String,
    registry: &Registry,
) -> prometheus::Result<(Recorder, Publisher)> {
    let opts = Opts::new("steward_events_total", "Kubernetes Events recorded, by outcome: sent, throttled or dropped.");
    let outcomes = IntCounterVec::new(opts, &["outcome"])?;
    registry.register(Box::new(outcomes.clone()))?;
    for outcome in ["sent", "throttled", "dropped"] {
        outcomes.with_label_values(&[outcome]);
    }
    let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
    let recorder = Recorder { queue: sender, throttle: Arc::default(), outcomes: outcomes.clone() };
    Ok((recorder, Publisher { queue, client, component, outcomes, stamp: Timestamp::UNIX_EPOCH }))
}

impl Publisher {
    /// Sends Events until `finish` is cancelled and none is left.
    pub(crate) async fn run(mut self, finish: CancellationToken) {
        let mut warned = false;
        loop {
            let note = tokio::select! {
                biased;
                Some(note) = self.queue.recv() => note,
                () = finish.cancelled() => return,
            };
            let event = self.event(note);
            let result = self.send(&event).await;
            self.outcomes.with_label_values(&[if result.is_ok() { "sent" } else { "dropped" }]).inc();
            match result {
                Ok(()) => warned = false,
                Err(error) if warned || is_expected(&error) => debug!(%error, "dropped an Event"),
                Err(error) => {
                    warned = true;
                    warn!(%error, "dropping Events; check that the API server is up and this account may create events");
                }
            }
        }
    }

    fn event(&mut self, note: Note) -> Event {
        self.stamp = note.time.max(self.stamp.checked_add(SignedDuration::from_nanos(1)).unwrap_or(note.time));
        let name = note.object.name.as_deref().unwrap_or_default();
        let prefix = name[..name.floor_char_boundary(MAX_NAME_PREFIX_BYTES)].trim_end_matches(['.', '-']);
        let namespace = note.object.namespace.clone().filter(|namespace| !namespace.is_empty());
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{prefix}.{:x}", self.stamp.as_nanosecond())),
                namespace: namespace.or_else(|| Some("default".into())),
                ..ObjectMeta::default()
            },
            involved_object: note.object,
            type_: Some(note.kind.as_str().to_owned()),
            reason: Some(note.reason),
            message: Some(note.message),
            count: Some(1),
            first_timestamp: Some(Time(note.time)),
            last_timestamp: Some(Time(note.time)),
            source: Some(EventSource { component: Some(self.component.clone()), host: None }),
            reporting_component: Some(self.component.clone()),
            ..Event::default()
        }
    }

    async fn send(&self, event: &Event) -> kube::Result<()> {
        let events = kube::core::Request::new(Event::url_path(&(), event.metadata.namespace.as_deref()));
        let body = serde_json::to_vec(event).map_err(kube::Error::SerdeError)?;
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let request = events.create(&Default::default(), body.clone()).map_err(kube::Error::BuildRequest)?;
            let error = match self.client.request_text(request).await {
                Ok(_) => return Ok(()),
                // An earlier attempt arrived after all.
                Err(kube::Error::Api(status)) if status.is_already_exists() => return Ok(()),
                Err(error) => error,
            };
            match pauses.next() {
                Some(pause) if is_transient(&error) => sleep(pause).await,
                _ => return Err(error),
            }
        }
    }
}

fn is_transient(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => status.code == 429 || status.code >= 500,
        other => !is_not_leader(other),
    }
}

/// Whether the Event had nowhere to go: its namespace is going or gone, or another replica leads.
fn is_expected(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => {
            let mut causes = status.details.iter().flat_map(|details| &details.causes);
            status.is_not_found() || causes.any(|cause| cause.reason == "NamespaceTerminating")
        }
        other => is_not_leader(other),
    }
}
