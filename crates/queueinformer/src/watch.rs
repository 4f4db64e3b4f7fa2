//! One watch: what it selects, and the task that keeps it running.

use std::{
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use kube::{
    Api, Client, Resource,
    api::ApiResource,
    core::{Selector, Status},
    runtime::watcher::{self, Event},
};
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout},
};

use crate::{
    backoff::Backoff,
    item::{Item, Raw},
    metrics::CacheMetrics,
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), most: Duration::from_secs(15) };
/// The server ends a watch after this long, which is also how soon a connection that died silently is noticed.
const WATCH_SECONDS: u32 = 120;
/// A watch that stays silent for this long about a write of ours has stalled.
const STALL: Duration = Duration::from_secs(10);
/// A watch that has run for this long is forgiven its earlier failures.
const STEADY: Duration = Duration::from_secs(30);

/// Which objects a cache holds.
#[derive(Clone)]
pub struct Watch {
    pub(crate) name: String,
    pub(crate) labels: Selector,
    pub(crate) gate: Option<watch::Receiver<Option<bool>>>,
    resource: ApiResource,
    namespace: Option<String>,
    fields: Option<String>,
    metadata_only: bool,
    page_size: u32,
}

impl Watch {
    /// Every object of kind `K`, in all namespaces.
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::resource(ApiResource::erase::<K>(&()))
    }

    /// Every object of a kind that has no Rust type.
    pub fn resource(resource: ApiResource) -> Self {
        Self {
            name: resource.plural.clone(),
            labels: Selector::default(),
            gate: None,
            resource,
            namespace: None,
            fields: None,
            metadata_only: false,
            page_size: 100,
        }
    }

    /// The name in logs and metrics, for when the kind's plural is taken.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Only objects in `namespace`.
    #[must_use]
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Only objects with matching labels.
    #[must_use]
    pub fn labels(self, labels: impl Into<Selector>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// Only objects that match a field selector, such as `metadata.name=cluster`.
    #[must_use]
    pub fn fields(self, selector: &str) -> Self {
        Self { fields: Some(selector.to_owned()), ..self }
    }

    /// Asks the server for metadata alone.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Objects per page where the server cannot stream a list; 100 by default. A page is in memory three times over.
    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// For an optional kind: watches only while `served` holds `Some(true)`, and is synced and empty while it holds
    /// `Some(false)`. Such a cache is outside the barrier and the readiness check.
    #[must_use]
    pub fn only_while(self, served: watch::Receiver<Option<bool>>) -> Self {
        Self { gate: Some(served), ..self }
    }

    fn events<const M: bool>(&self, client: Client, streaming: bool) -> Events {
        let api: Api<Item<M>> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.resource),
            None => Api::all_with(client, &self.resource),
        };
        let mut config = watcher::Config::default().page_size(self.page_size).timeout(WATCH_SECONDS);
        config.field_selector.clone_from(&self.fields);
        config.label_selector = (!self.labels.selects_all()).then(|| self.labels.to_string());
        let unwrap = |event: Event<Item<M>>| match event {
            Event::Init => Event::Init,
            Event::InitApply(item) => Event::InitApply(item.0),
            Event::InitDone => Event::InitDone,
            Event::Apply(item) => Event::Apply(item.0),
            Event::Delete(item) => Event::Delete(item.0),
        };
        watcher::watcher(api, if streaming { config.streaming_lists() } else { config }).map_ok(unwrap).boxed()
    }

    /// What went wrong and what to do about it, free of anything that changes from one attempt to the next.
    fn advice(&self, error: &watcher::Error) -> String {
        let ApiResource { plural, group, version, .. } = &self.resource;
        let kind = if group.is_empty() { plural.clone() } else { format!("{plural}.{group}") };
        match refusal(error).map(|status| status.code) {
            Some(404) => {
                format!("the cluster does not serve {kind} at {version}: install its CustomResourceDefinition")
            }
            Some(403) => {
                let scope = self.namespace.as_ref().map_or("the whole cluster".into(), |ns| format!("namespace {ns}"));
                format!("not allowed to list and watch {kind} in {scope}: grant the operator's account those verbs")
            }
            Some(401) => "the API server rejects the operator's credentials: renew its token or kubeconfig".into(),
            Some(_) => "the API server is failing requests: check its health".into(),
            None => "cannot reach the API server: check its address and the network path to it".into(),
        }
    }
}

type Events = BoxStream<'static, watcher::Result<Event<Box<Raw>>>>;

fn refusal(error: &watcher::Error) -> Option<&Status> {
    use watcher::Error::*;
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status),
        _ => None,
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Health {
    pub synced: bool,
    pub failure: Option<Failure>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Failure {
    pub since: Instant,
    pub advice: String,
}

pub(crate) enum Step<'a> {
    BeginList,
    Listed(&'a Raw),
    EndList,
    Applied(&'a Raw),
    Deleted(&'a Raw),
}

/// A cache as its watch sees it, whatever its view.
pub(crate) trait Sink: Send + Sync {
    fn step(&self, step: Step<'_>);
    fn is_ahead(&self) -> bool;
    fn missed_a_write(&self) -> bool;
    fn set_health(&self, health: &Health);
}

/// What the watches of one process have in common.
pub(crate) struct Commons {
    pub client: Client,
    /// Bounds the lists in progress, and so the memory of a start or of a reconnect.
    pub listing: Semaphore,
    /// The advice in force, with the number of watches behind it: one cause is logged once.
    pub troubles: parking_lot::Mutex<std::collections::BTreeMap<String, usize>>,
}

pub(crate) struct Task {
    pub watch: Watch,
    pub commons: Arc<Commons>,
    pub sink: Weak<dyn Sink>,
    pub metrics: Option<CacheMetrics>,
    pub health: Health,
    pub streaming: bool,
    pub failures: u32,
}

impl Task {
    pub async fn run(mut self) {
        let Some(mut gate) = self.watch.gate.take() else { return self.keep_watching().await };
        loop {
            let served = *gate.borrow_and_update();
            let changed = gate.wait_for(|now| *now != served);
            let open = if served == Some(true) {
                self.set_health(false, None);
                tokio::select! {
                    () = self.keep_watching() => false,
                    changed = changed => changed.is_ok(),
                }
            } else {
                self.step(Step::BeginList);
                self.step(Step::EndList);
                self.set_health(served.is_some(), None);
                changed.await.is_ok()
            };
            if !open {
                return;
            }
        }
    }

    async fn keep_watching(&mut self) {
        loop {
            let started = Instant::now();
            let outcome = self.list_and_watch().await;
            if started.elapsed() > STEADY && self.health.failure.is_none() {
                self.failures = 0;
            }
            if let Err(error) = outcome {
                let advice = self.watch.advice(&error);
                tracing::debug!(cache = self.watch.name, %error, "watch failed");
                self.metrics.iter().for_each(|metrics| metrics.errors.inc());
                let since = self.health.failure.as_ref().map_or_else(Instant::now, |failure| failure.since);
                self.set_health(self.health.synced, Some((Failure { since, advice }, &error)));
            }
            // Counted here and not by kube's backoff, which starts afresh with each attempt at a list.
            self.failures += 1;
            sleep(RETRY.after(self.failures)).await;
        }
    }

    /// Returns when only a new list will do: `Ok` if nothing is wrong with the connection.
    async fn list_and_watch(&mut self) -> watcher::Result<()> {
        let mut events = self.list().await?;
        let mut last_error: Option<Instant> = None;
        let mut was_ahead = false;
        loop {
            let Ok(event) = timeout(STALL, events.next()).await else {
                let is_ahead = self.sink.upgrade().is_some_and(|sink| sink.is_ahead());
                if was_ahead && is_ahead {
                    return Ok(());
                }
                was_ahead = is_ahead;
                continue;
            };
            was_ahead = false;
            match event {
                Some(Ok(Event::Apply(raw))) => self.step(Step::Applied(&raw)),
                Some(Ok(Event::Delete(raw))) => self.step(Step::Deleted(&raw)),
                Some(Err(error)) if refusal(&error).is_some_and(|status| status.code == 410) => return Ok(()),
                // A watch resumes where it broke. It never says that it has, so after a second failure we list.
                Some(Err(error)) if last_error.is_some_and(|last| last.elapsed() < STEADY * 2) => return Err(error),
                Some(Err(_)) => {
                    last_error = Some(Instant::now());
                    sleep(RETRY.after(1)).await;
                    continue;
                }
                Some(Ok(Event::Init | Event::InitApply(_) | Event::InitDone)) | None => return Ok(()),
            }
            last_error = None;
            if self.sink.upgrade().is_some_and(|sink| sink.missed_a_write()) {
                return Ok(());
            }
        }
    }

    async fn list(&mut self) -> watcher::Result<Events> {
        let commons = self.commons.clone();
        let _turn = commons.listing.acquire().await;
        // A streamed list may come from a replica that lags, so once we hold anything we ask for the newest.
        if self.streaming && !self.health.synced {
            match self.fill(true).await {
                Err(error) if refusal(&error).is_some_and(|status| !matches!(status.code, 401 | 403 | 404)) => {
                    self.streaming = false;
                }
                outcome => return outcome,
            }
        }
        self.fill(false).await
    }

    async fn fill(&mut self, streaming: bool) -> watcher::Result<Events> {
        let client = self.commons.client.clone();
        let mut events = match self.watch.metadata_only {
            true => self.watch.events::<true>(client, streaming),
            false => self.watch.events::<false>(client, streaming),
        };
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => self.step(Step::BeginList),
                Event::InitApply(raw) => self.step(Step::Listed(&raw)),
                Event::InitDone | Event::Apply(_) | Event::Delete(_) => break,
            }
        }
        self.step(Step::EndList);
        if let Some(metrics) = &self.metrics {
            metrics.lists.inc();
            metrics.last_sync.set(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64());
        }
        self.set_health(true, None);
        Ok(events)
    }

    fn step(&self, step: Step<'_>) {
        if let Some(sink) = self.sink.upgrade() {
            sink.step(step);
        }
    }

    fn set_health(&mut self, synced: bool, failure: Option<(Failure, &watcher::Error)>) {
        let mut troubles = self.commons.troubles.lock();
        if let Some((Failure { advice, .. }, error)) = &failure {
            let watches = troubles.entry(advice.clone()).or_default();
            if *watches == 0 {
                let cause = refusal(error).map_or_else(|| error.to_string(), |status| status.message.clone());
                tracing::error!(cause, "{advice}; retrying, no restart is needed");
            }
            *watches += 1;
        }
        if let Some(Failure { advice, .. }) = &self.health.failure
            && let Some(watches) = troubles.get_mut(advice)
        {
            *watches -= 1;
            if *watches == 0 {
                troubles.remove(advice);
                tracing::info!("no longer so: {advice}");
            }
        }
        drop(troubles);
        self.health = Health { synced, failure: failure.map(|(failure, _)| failure) };
        if let Some(sink) = self.sink.upgrade() {
            sink.set_health(&self.health);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if self.health.failure.is_some() {
            self.set_health(self.health.synced, None);
        }
    }
}
