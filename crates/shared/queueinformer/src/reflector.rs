//! The task that keeps one cache in step with the API server: it lists, watches, resumes, and lists again.
//!
//! kube's `watcher` does the same, but falls short in two ways. It resumes a broken watch without saying so, which is
//! the one moment at which a restored etcd can be noticed. And it holds a whole reply in memory, which rules out lists
//! from the server's watch cache, since those come in one piece.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use kube::{
    Client,
    api::{ListMeta, WatchEvent},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    backoff::Backoff,
    item::Raw,
    list,
    metrics::CacheMetrics,
    watch::{Watch, refusal},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), most: Duration::from_secs(15) };
/// The server ends a watch after this long, which is also how soon a connection that died silently is noticed. It
/// varies, so that a cut which hits all watches cannot look like the regular end of each.
const WATCH_SECONDS: RangeInclusive<u32> = 80..=105;
/// Without a watch cache there are no bookmarks. A quiet watch then cannot resume once etcd has been compacted, so it
/// is kept open instead.
const UNCACHED_WATCH_SECONDS: u32 = 24 * 60 * 60;
/// If such a watch expires all the same, etcd is searched no more often than this.
const UNCACHED_LIST_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// How far from its timeout the end of a watch may be, and still count as regular.
const LEEWAY: Duration = Duration::from_secs(5);
/// A watch that stays silent for this long about a write of ours has stalled.
const STALL: Duration = Duration::from_secs(10);
/// A watch that has run for this long is forgiven its earlier failures.
const STEADY: Duration = Duration::from_secs(30);
const CONCURRENT_LISTS: usize = 2;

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
    /// The revision of our newest write that the watch has yet to show.
    fn unseen_write(&self) -> Option<u64>;
    fn missed_a_write(&self) -> bool;
    fn set_health(&self, health: &Health);
}

/// What the watches of one process have in common.
pub(crate) struct Commons {
    client: Client,
    /// Bounds the lists in progress, and so the load of a start or of a reconnect.
    listing: Semaphore,
    /// Each piece of advice in force, with the number of watches that it applies to, so that a shared cause is logged
    /// once.
    troubles: Mutex<BTreeMap<String, usize>>,
    /// Signalled when one watch finds that the server has gone back in time, which concerns them all.
    restores: watch::Sender<()>,
}

impl Commons {
    pub fn new(client: Client) -> Self {
        let listing = Semaphore::new(CONCURRENT_LISTS);
        Self { client, listing, troubles: Mutex::default(), restores: watch::Sender::new(()) }
    }
}

/// One watch request.
struct Stream {
    events: BoxStream<'static, kube::Result<WatchEvent<Box<Raw>>>>,
    /// When the server should end it.
    expires: Instant,
}

/// How a watch request ended, if not with an error.
enum End {
    /// At its timeout.
    Regular,
    /// Earlier or later, so the server may have been away.
    Cut,
    /// The watch has failed to show a write of ours.
    Stalled,
}

pub(crate) struct Reflector {
    watch: Watch,
    commons: Arc<Commons>,
    sink: Weak<dyn Sink>,
    metrics: Option<CacheMetrics>,
    health: Health,
    /// Whether the server may be able to stream a list.
    streaming: bool,
    failures: u32,
    /// The `resourceVersion` to resume from. `None` until the first list is complete.
    position: Option<String>,
    /// No later list may be older than this write of ours.
    newest_write: u64,
}

impl Reflector {
    pub fn new(watch: Watch, commons: Arc<Commons>, sink: Weak<dyn Sink>, metrics: Option<CacheMetrics>) -> Self {
        let health = Health::default();
        let streaming = watch.has_watch_cache();
        Self { watch, commons, sink, metrics, health, streaming, failures: 0, position: None, newest_write: 0 }
    }

    pub async fn run(mut self) {
        let Some(mut gate) = self.watch.gate.take() else { return self.keep_watching().await };
        loop {
            let served = *gate.borrow_and_update();
            let changed = gate.wait_for(|now| *now != served);
            let open = if served == Some(true) {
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

    /// Starts from nothing, and does so again after each restore.
    async fn keep_watching(&mut self) {
        let mut restores = self.commons.restores.subscribe();
        loop {
            // The revisions of our earlier writes mean nothing to a restored server, so the cache forgets them too.
            self.step(Step::BeginList);
            self.position = None;
            self.newest_write = 0;
            self.set_health(false, None);
            tokio::select! {
                biased;
                _ = restores.changed() => {}
                () = self.keep_listing() => {}
            }
        }
    }

    async fn keep_listing(&mut self) {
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
            self.failures += 1;
            sleep(RETRY.after(self.failures)).await;
        }
    }

    /// Returns when only a new list will do: `Ok` if nothing is wrong with the connection.
    async fn list_and_watch(&mut self) -> kube::Result<()> {
        let mut streamed = self.list().await?;
        let listed = Instant::now();
        let mut last_error: Option<Instant> = None;
        let mut short_watches = 0;
        loop {
            let started = Instant::now();
            let position = self.position.clone();
            let end = self.follow(streamed.take()).await;
            if self.position != position || started.elapsed() > STEADY {
                last_error = None;
                short_watches = 0;
            }
            match end {
                Ok(End::Regular) => continue,
                Ok(End::Stalled) => return Ok(()),
                Ok(End::Cut) => {}
                Err(error) if code(&error) == Some(410) => {
                    if !self.watch.has_watch_cache() {
                        sleep_until(listed + UNCACHED_LIST_INTERVAL).await;
                    }
                    return Ok(());
                }
                Err(error) if last_error.is_some_and(|last| last.elapsed() < STEADY * 2) => return Err(error),
                Err(_) => last_error = Some(Instant::now()),
            }
            short_watches += 1;
            sleep(RETRY.after(short_watches)).await;
            // A server accepts a watch from a revision that it has yet to reach, and stays silent until it does.
            if self.watch.has_watch_cache() {
                self.check_for_restore(self.server_revision().await?.as_deref()).await;
            }
        }
    }

    /// Takes in the events of one watch request, which is made here unless a streamed list has left one open.
    async fn follow(&mut self, streamed: Option<Stream>) -> kube::Result<End> {
        let mut stream = match streamed {
            Some(stream) => stream,
            None => self.open(self.position.as_deref()).await?,
        };
        let mut was_ahead = false;
        loop {
            let Ok(event) = timeout(STALL, stream.events.try_next()).await else {
                let is_ahead = self.unseen_write().is_some();
                if was_ahead && is_ahead {
                    return Ok(End::Stalled);
                }
                if Instant::now() > stream.expires + LEEWAY {
                    return Ok(End::Cut);
                }
                was_ahead = is_ahead;
                continue;
            };
            let position = match event? {
                Some(WatchEvent::Added(raw) | WatchEvent::Modified(raw)) => {
                    self.step(Step::Applied(&raw));
                    was_ahead = false;
                    raw.resource_version().to_owned()
                }
                Some(WatchEvent::Deleted(raw)) => {
                    self.step(Step::Deleted(&raw));
                    was_ahead = false;
                    raw.resource_version().to_owned()
                }
                Some(WatchEvent::Bookmark(bookmark)) => bookmark.metadata.resource_version,
                Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status)),
                None if (stream.expires - LEEWAY..stream.expires + LEEWAY).contains(&Instant::now()) => {
                    return Ok(End::Regular);
                }
                None => return Ok(End::Cut),
            };
            self.position = Some(position);
            if self.sink.upgrade().is_some_and(|sink| sink.missed_a_write()) {
                return Ok(End::Stalled);
            }
        }
    }

    async fn open(&self, position: Option<&str>) -> kube::Result<Stream> {
        let seconds = if self.watch.has_watch_cache() { fastrand::u32(WATCH_SECONDS) } else { UNCACHED_WATCH_SECONDS };
        let events = self.commons.client.request_events(self.watch.watch_request(position, seconds)?).await?;
        Ok(Stream { events: events.boxed(), expires: Instant::now() + Duration::from_secs(seconds.into()) })
    }

    /// Fills the cache in the way that costs the server least. Returns the watch, if the list came through one.
    async fn list(&mut self) -> kube::Result<Option<Stream>> {
        let commons = self.commons.clone();
        let _turn = commons.listing.acquire().await;
        // A streamed list may come from a replica that lags, so it will do only while we hold nothing newer.
        if self.streaming && self.position.is_none() {
            match self.list_by_stream().await {
                Ok(Some(stream)) => return Ok(Some(stream)),
                Err(error) if matches!(code(&error), None | Some(401 | 403 | 404)) => return Err(error),
                Ok(None) | Err(_) => self.streaming = false,
            }
        }
        // To fill one page of a filtered list, the server may have to read every object of the kind from etcd.
        if self.watch.is_filtered() && self.watch.has_watch_cache() {
            match self.list_from_watch_cache().await {
                // The server's cache has not reached the revision that we asked for.
                Err(error) if code(&error) == Some(504) => {}
                outcome => return outcome.map(|()| None),
            }
        }
        self.list_in_pages().await.map(|()| None)
    }

    /// `None` if the server does not mark the end of the list.
    async fn list_by_stream(&mut self) -> kube::Result<Option<Stream>> {
        self.begin_list();
        let mut stream = self.open(None).await?;
        while let Ok(event) = timeout(STEADY, stream.events.try_next()).await {
            match event? {
                Some(WatchEvent::Added(raw) | WatchEvent::Modified(raw)) => self.step(Step::Listed(&raw)),
                Some(WatchEvent::Bookmark(end))
                    if end.metadata.annotations.contains_key("k8s.io/initial-events-end") =>
                {
                    self.end_list(end.metadata.resource_version);
                    return Ok(Some(stream));
                }
                Some(WatchEvent::Bookmark(_)) => {}
                Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status)),
                Some(WatchEvent::Deleted(_)) | None => break,
            }
        }
        Ok(None)
    }

    async fn list_from_watch_cache(&mut self) -> kube::Result<()> {
        if self.position.is_some() {
            self.check_for_restore(self.server_revision().await?.as_deref()).await;
        }
        self.begin_list();
        let oldest_allowed = revision(self.position.as_deref()).unwrap_or(0).max(self.newest_write);
        let list = self.read_list(self.watch.cached_list_request(oldest_allowed)?).await?;
        self.end_list(list.resource_version.unwrap_or_default());
        Ok(())
    }

    async fn list_in_pages(&mut self) -> kube::Result<()> {
        self.begin_list();
        let mut continue_token = None;
        loop {
            let page = self.read_list(self.watch.page_request(continue_token)?).await?;
            self.check_for_restore(page.resource_version.as_deref()).await;
            continue_token = page.continue_.filter(|token| !token.is_empty());
            if continue_token.is_none() {
                self.end_list(page.resource_version.unwrap_or_default());
                return Ok(());
            }
        }
    }

    async fn read_list(&self, request: http::Request<Vec<u8>>) -> kube::Result<ListMeta> {
        let body = self.commons.client.request_stream(request).await?;
        list::read(body, |raw| self.step(Step::Listed(&raw))).await
    }

    /// The cache forgets which writes it waits for, so the newest of them is noted here.
    fn begin_list(&mut self) {
        self.newest_write = self.newest_write.max(self.unseen_write().unwrap_or(0));
        self.step(Step::BeginList);
    }

    fn end_list(&mut self, position: String) {
        self.position = Some(position);
        self.step(Step::EndList);
        if let Some(metrics) = &self.metrics {
            metrics.lists.inc();
            metrics.last_sync.set(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64());
        }
        self.set_health(true, None);
    }

    async fn server_revision(&self) -> kube::Result<Option<String>> {
        let body = self.commons.client.request_stream(self.watch.revision_request()?).await?;
        Ok(list::read(body, drop).await?.resource_version)
    }

    /// If the server's newest revision is older than a revision that we have already seen, every watch starts over.
    /// That includes this watch, so the call then never returns.
    async fn check_for_restore(&self, newest: Option<&str>) {
        if let Some(newest) = revision(newest)
            && let Some(seen) = revision(self.position.as_deref())
            && newest < seen
        {
            tracing::warn!(seen, newest, "the cluster has gone back in time, as after a restore; listing everything");
            self.commons.restores.send_replace(());
            std::future::pending().await
        }
    }

    fn unseen_write(&self) -> Option<u64> {
        self.sink.upgrade()?.unseen_write()
    }

    fn step(&self, step: Step<'_>) {
        if let Some(sink) = self.sink.upgrade() {
            sink.step(step);
        }
    }

    fn set_health(&mut self, synced: bool, failure: Option<(Failure, &kube::Error)>) {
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

impl Drop for Reflector {
    fn drop(&mut self) {
        if self.health.failure.is_some() {
            self.set_health(self.health.synced, None);
        }
    }
}

fn code(error: &kube::Error) -> Option<u16> {
    refusal(error).map(|status| status.code)
}

fn revision(resource_version: Option<&str>) -> Option<u64> {
    resource_version?.parse().ok()
}
