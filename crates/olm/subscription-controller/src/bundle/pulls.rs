//! The bundles that the process is pulling in the background, and those that wait to be written into their ConfigMaps.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use olm_api::catalog_source::CatalogSource;
use olm_catalog::unpacked::{part_name, take_secret_files};
use olm_sources::{PulledBundle, Sources};
use olm_subscription_plan::{
    Identity, Key, Part, PullRequest,
    view::{PULLED_AT, PullState, PullView},
};
use parking_lot::Mutex;
use queueinformer::Topic;
use reconciler::Waker;
use serde_json::json;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::secrets::Files;

/// How long an outcome is kept if nobody takes it up. This is longer than any wait between two tries.
const KEPT: Duration = Duration::from_secs(600);
const AT_ONCE: usize = 4;
/// Slow images must not keep all others waiting, so a turn is waited for only this long.
const WAIT_FOR_TURN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Pulls {
    sources: Sources,
    /// By the bundle's first ConfigMap.
    pulls: Arc<Mutex<HashMap<Key, Pull>>>,
    turns: Arc<Semaphore>,
    waker: Waker,
}

struct Pull {
    view: PullView,
    bundle: Option<PulledBundle>,
    /// The bundle's files that hold Secrets, which have been taken out of its parts.
    secret_files: Files,
}

impl Pulls {
    pub fn new(sources: Sources, waker: Waker) -> Self {
        Self { sources, pulls: Arc::default(), turns: Arc::new(Semaphore::new(AT_ONCE)), waker }
    }

    /// Announced when the state of a pull changes.
    pub fn topic(config_map: &Key) -> Topic {
        Topic::of(("pull", config_map))
    }

    pub fn state(&self, config_map: &Key) -> Option<PullView> {
        self.pulls.lock().get(config_map).map(|pull| pull.view.clone())
    }

    /// Frees a bundle that has been written.
    pub fn forget(&self, config_map: &Key) {
        self.pulls.lock().remove(config_map);
    }

    pub fn start(&self, config_map: &Key, request: &PullRequest) {
        let before = self.state(config_map);
        if before.as_ref().is_some_and(|pull| pull.state != PullState::Failed) {
            return;
        }
        let mut view = PullView {
            state: PullState::Running,
            since: Timestamp::now(),
            source_uid: request.source.metadata.uid.clone(),
            source_generation: request.source.metadata.generation,
            failures: before.as_ref().map_or(0, |pull| pull.failures),
            last_failure: before.and_then(|pull| pull.last_failure),
        };
        self.set(config_map, Pull { view: view.clone(), bundle: None, secret_files: Files::new() });

        let pulls = self.clone();
        let config_map = config_map.clone();
        let source = request.source.clone();
        let image = request.image.clone();
        let limit = if request.timeout.is_zero() { Duration::MAX } else { request.timeout };
        tokio::spawn(async move {
            let outcome = pulls.pull(source, &image, limit).await;
            let ended = Timestamp::now();
            view.since = ended;
            view.state = if outcome.is_ok() { PullState::Pulled } else { PullState::Failed };
            view.failures = view.failures.saturating_add(u32::from(outcome.is_err()));
            view.last_failure = outcome.as_ref().err().cloned();
            let (bundle, secret_files) = outcome.ok().unzip();
            pulls.set(&config_map, Pull { view, bundle, secret_files: secret_files.unwrap_or_default() });
            sleep(KEPT).await;
            pulls.pulls.lock().retain(|key, pull| *key != config_map || pull.view.since != ended);
        });
    }

    async fn pull(&self, source: CatalogSource, image: &str, limit: Duration) -> Result<(PulledBundle, Files), String> {
        let pulling = async {
            let _turn = timeout(WAIT_FOR_TURN, self.turns.acquire()).await;
            let mut bundle = self.sources.pull_bundle(source, image.to_owned()).await?;
            let _turn = super::stored::turn().await;
            let separating = tokio::task::spawn_blocking(move || {
                let files = take_secret_files(&mut bundle.parts, olm_install::folded::parse);
                (bundle, files)
            });
            anyhow::Ok(separating.await?)
        };
        match timeout(limit, pulling).await {
            Ok(outcome) => outcome.map_err(|error| format!("PullFailed: {image}: {error:#}")),
            Err(_) => Err(format!("DeadlineExceeded: {image} was not pulled within {limit:?}")),
        }
    }

    fn set(&self, config_map: &Key, pull: Pull) {
        self.pulls.lock().insert(config_map.clone(), pull);
        self.waker.wake(&[Self::topic(config_map)]);
    }

    pub fn secret_files(&self, first: &Key) -> Files {
        self.pulls.lock().get(first).map(|pull| pull.secret_files.clone()).unwrap_or_default()
    }

    /// The ConfigMaps of a bundle that has been pulled, in the form that a Job would write. The first ConfigMap comes
    /// last, since its annotations say that the bundle is whole.
    pub fn config_maps(&self, first: &Key, source: &Identity) -> Vec<Part> {
        let pulls = self.pulls.lock();
        let Some(Pull { view, bundle: Some(bundle), .. }) = pulls.get(first) else { return Vec::new() };
        let owner = source.as_owner::<CatalogSource>();
        let mut parts = Vec::new();
        for (index, entries) in bundle.parts.iter().enumerate().rev() {
            let entries: HashMap<_, _> = entries.iter().map(|(key, entry)| (key, ByteString(entry.clone()))).collect();
            let fields = json!({"data": null, "binaryData": entries});
            let mut part = Part::new::<ConfigMap>(first.namespace(), &part_name(first.name(), index), &owner, fields);
            if index == 0 {
                part.annotations.clone_from(&bundle.annotations);
                part.annotations.insert(PULLED_AT.into(), view.since.to_string());
            }
            parts.push(part);
        }
        parts
    }
}
