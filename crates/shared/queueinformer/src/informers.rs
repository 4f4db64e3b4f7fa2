use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Cache, Metrics, Projection, Watch,
    metrics::CacheMetrics,
    reflector::{Commons, Health, Reflector},
};

/// The watches of one process.
#[derive(Clone)]
pub struct Informers {
    commons: Arc<Commons>,
    metrics: Metrics,
    stop: CancellationToken,
    required: Arc<Mutex<Vec<Required>>>,
}

#[derive(Clone)]
struct Required {
    name: String,
    health: watch::Receiver<Health>,
}

impl Informers {
    /// Every watch ends when `stop` is cancelled.
    pub fn new(client: Client, metrics: &Metrics, stop: CancellationToken) -> Self {
        Self { commons: Arc::new(Commons::new(client)), metrics: metrics.clone(), stop, required: Arc::default() }
    }

    /// Starts a watch, which from now on counts for [`synced`](Self::synced) and [`ready`](Self::ready).
    ///
    /// Register triggers before the next `await` on a current-thread runtime, and none of the first list is missed.
    pub fn cache<V: ?Sized + Send + Sync + 'static>(&self, watch: Watch, projection: Projection<V>) -> Cache<V> {
        let name = watch.name.clone();
        let required = watch.gate.is_none();
        let cache = self.start(watch, projection, Some(self.metrics.cache(&name)));
        if required {
            let mut all = self.required.lock();
            all.retain(|other| other.health.has_changed().is_ok());
            all.push(Required { name, health: cache.health() });
        }
        cache
    }

    /// Starts a watch for a passing need. It has no metrics, and holds up neither the barrier nor readiness.
    pub fn temporary<V: ?Sized + Send + Sync + 'static>(&self, watch: Watch, projection: Projection<V>) -> Cache<V> {
        self.start(watch, projection, None)
    }

    fn start<V: ?Sized + Send + Sync + 'static>(
        &self,
        watch: Watch,
        projection: Projection<V>,
        metrics: Option<CacheMetrics>,
    ) -> Cache<V> {
        let stop = self.stop.child_token();
        let cache = Cache::new(&watch, projection, metrics.clone(), stop.clone().drop_guard());
        let reflector = Reflector::new(watch, self.commons.clone(), cache.sink(), metrics);
        tokio::spawn(stop.run_until_cancelled_owned(reflector.run()));
        cache
    }

    /// The barrier: waits until every cache has been filled.
    pub async fn synced(&self) {
        let required = self.required.lock().clone();
        for Required { mut health, .. } in required {
            // An error means that the cache was dropped, so there is nothing to wait for.
            let _ = health.wait_for(|health| health.synced).await;
        }
    }

    /// Whether every cache is filled and its watch is working; if not, why not.
    pub fn ready(&self) -> Result<(), String> {
        let required = self.required.lock();
        let live = || required.iter().filter(|cache| cache.health.has_changed().is_ok());
        if let Some(failure) = live().find_map(|cache| cache.health.borrow().failure.clone()) {
            return Err(failure.advice);
        }
        match live().find(|cache| !cache.health.borrow().synced) {
            Some(cache) => Err(format!("still reading {}", cache.name)),
            None => Ok(()),
        }
    }
}
