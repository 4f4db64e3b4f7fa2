//! Bundles that the process pulls itself. Each is pulled in the background, and then written into its ConfigMaps by
//! whichever namespace wants it, in the same form as a Job would write it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use olm_api::catalog_source::CatalogSource;
use olm_catalog::unpacked::part_name;
use olm_sources::{PulledBundle, Sources};
use parking_lot::Mutex;
use queueinformer::{ObjectKey, Topic};
use reconciler::Waker;
use serde_json::json;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::Unpacking;
use crate::{
    parts::Part,
    timing,
    views::{ConfigMapView, Identity, PULLED_AT},
    world::World,
    writes::Write,
};

/// What was pulled under a tag is taken to be current for as long as a finished Job is kept.
const FRESH: Duration = Duration::from_secs(300);
/// An outcome that nobody has taken up by then is dropped. It is longer than any wait between two tries.
const KEPT: Duration = Duration::from_secs(600);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(120);
/// A pull that takes longer than this no longer holds up the other Subscriptions of its namespace.
const SLOW: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Pulls {
    sources: Sources,
    states: Arc<Mutex<HashMap<ObjectKey, Arc<Pull>>>>,
    turns: Arc<Semaphore>,
    waker: Waker,
}

struct Pull {
    /// When it began, or once it has an outcome, when it ended.
    at: Timestamp,
    /// The UID and the generation of the source whose secrets it used.
    source_uid: Option<String>,
    generation: Option<i64>,
    failures: u32,
    last_failure: Option<String>,
    is_running: bool,
    bundle: Option<PulledBundle>,
}

/// The start of a pull.
#[derive(Debug)]
pub struct Start {
    config_map: ObjectKey,
    source: CatalogSource,
    image: String,
    timeout: Duration,
}

fn topic(config_map: &ObjectKey) -> Topic {
    Topic::of(("pull", config_map))
}

impl Pulls {
    pub fn new(sources: Sources, waker: Waker) -> Self {
        Self { sources, states: Arc::default(), turns: Arc::new(Semaphore::new(AT_ONCE)), waker }
    }

    /// Frees a bundle that has been written.
    pub fn forget(&self, config_map: &ObjectKey) {
        self.states.lock().remove(config_map);
    }

    pub fn start(&self, start: &Start) {
        let Start { config_map, source, image, .. } = start;
        let before = self.states.lock().get(config_map).cloned();
        if before.as_ref().is_some_and(|pull| pull.is_running || pull.bundle.is_some()) {
            return;
        }
        let (failures, last_failure) =
            before.map(|pull| (pull.failures, pull.last_failure.clone())).unwrap_or_default();
        let (source_uid, generation) = (source.metadata.uid.clone(), source.metadata.generation);
        self.set(
            config_map,
            Pull {
                at: Timestamp::now(),
                source_uid: source_uid.clone(),
                generation,
                failures,
                last_failure,
                is_running: true,
                bundle: None,
            },
        );

        let (pulls, key, source, image) = (self.clone(), config_map.clone(), source.clone(), image.clone());
        let limit = if start.timeout.is_zero() { Duration::MAX } else { start.timeout };
        tokio::spawn(async move {
            let pulling = async {
                // Slow images must not keep all others waiting, so a turn is waited for only so long.
                let _turn = timeout(SLOW / 3, pulls.turns.acquire()).await;
                pulls.sources.pull_bundle(source, image.clone(), failures > 0).await
            };
            let (bundle, last_failure) = match timeout(limit, pulling).await {
                Ok(Ok(bundle)) => (Some(bundle), None),
                Ok(Err(error)) => (None, Some(format!("PullFailed: {image}: {error:#}"))),
                Err(_) => (None, Some(format!("DeadlineExceeded: {image} was not pulled within {limit:?}"))),
            };
            let (at, failures) = (Timestamp::now(), failures.saturating_add(1));
            pulls.set(&key, Pull { at, source_uid, generation, failures, last_failure, is_running: false, bundle });
            sleep(KEPT).await;
            pulls.states.lock().retain(|other, pull| *other != key || pull.at != at);
        });
    }

    fn set(&self, config_map: &ObjectKey, pull: Pull) {
        self.states.lock().insert(config_map.clone(), Arc::new(pull));
        self.waker.wake(&[topic(config_map)]);
    }
}

pub fn is_fresh(world: &World, config_map: &ConfigMapView) -> bool {
    config_map.pulled_at.is_some_and(|time| timing::elapsed(time, world.now()) < FRESH)
}

/// The next step for a bundle that is not in its ConfigMap, or not in a state that will do.
pub fn advance(
    world: &World,
    source: &CatalogSource,
    image: &str,
    key: &ObjectKey,
    timeout: Duration,
    attempts: &mut Vec<Write>,
) -> Unpacking {
    world.snapshot.depend_on(topic(key));
    let mut start = || {
        attempts.push(Write::Pull(Box::new(Start {
            config_map: key.clone(),
            source: source.clone(),
            image: image.into(),
            timeout,
        })))
    };
    let Some(pull) = world.pulls.states.lock().get(key).cloned() else {
        start();
        return Unpacking::Running;
    };
    if let Some(bundle) = &pull.bundle {
        attempts.push(Write::Fill(key.clone(), parts(source, key, bundle, pull.at)));
        return world.refusal.clone().map_or(Unpacking::Running, Unpacking::Prevented);
    }
    let wait = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(pull.failures)).min(SLOWEST_RETRY);
    // Two sources may name one image, and must not take each other's failure for a change of their own.
    let has_changed = pull.source_uid == source.metadata.uid && pull.generation != source.metadata.generation;
    if !pull.is_running && (has_changed || world.has_come(timing::after(pull.at, wait))) {
        start();
    }
    match &pull.last_failure {
        Some(cause) => Unpacking::Failed(cause.clone()),
        None if world.has_come(timing::after(pull.at, SLOW)) => {
            Unpacking::Stalled(format!("{image} is still being pulled"))
        }
        None => Unpacking::Running,
    }
}

/// The first ConfigMap comes last, since its annotations say that the bundle is whole.
fn parts(source: &CatalogSource, key: &ObjectKey, bundle: &PulledBundle, pulled_at: Timestamp) -> Vec<Part> {
    let owner = Identity::from(&source.metadata).as_owner::<CatalogSource>();
    let mut parts = Vec::new();
    for (index, entries) in bundle.parts.iter().enumerate().rev() {
        let entries: HashMap<_, _> = entries.iter().map(|(key, entry)| (key, ByteString(entry.clone()))).collect();
        let fields = json!({"data": null, "binaryData": entries});
        let mut part = Part::new::<ConfigMap>(key.namespace(), &part_name(key.name(), index), &owner, fields);
        if index == 0 {
            part.annotations.clone_from(&bundle.annotations);
            part.annotations.insert(PULLED_AT.into(), pulled_at.to_string());
        }
        parts.push(part);
    }
    parts
}
