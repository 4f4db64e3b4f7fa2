use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, core::Collector,
};

/// The series of all caches and queues of one process.
#[derive(Clone)]
pub struct Metrics {
    objects: IntGaugeVec,
    unreadable: IntGaugeVec,
    synced: IntGaugeVec,
    last_sync: GaugeVec,
    lists: IntCounterVec,
    errors: IntCounterVec,
    depth: IntGaugeVec,
    wait: HistogramVec,
    duration: HistogramVec,
    reconciles: IntCounterVec,
}

#[derive(Clone)]
pub(crate) struct CacheMetrics {
    name: String,
    all: Metrics,
    pub objects: IntGauge,
    pub unreadable: IntGauge,
    pub synced: IntGauge,
    pub last_sync: Gauge,
    pub lists: IntCounter,
    pub errors: IntCounter,
}

impl CacheMetrics {
    /// Takes away the gauges, which would otherwise report the last state of a cache that is gone.
    pub fn withdraw(&self) {
        let all = &self.all;
        let labels = [self.name.as_str()];
        // An error only says that a cache of the same name has already done so.
        for gauges in [&all.objects, &all.unreadable, &all.synced] {
            let _ = gauges.remove_label_values(&labels);
        }
        let _ = all.last_sync.remove_label_values(&labels);
    }
}

pub(crate) struct QueueMetrics {
    pub depth: IntGauge,
    pub wait: Histogram,
    pub duration: Histogram,
    pub successes: IntCounter,
    pub errors: IntCounter,
}

impl Metrics {
    /// Registers the series.
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(to: &Registry, series: prometheus::Result<C>) -> prometheus::Result<C> {
            series.and_then(|series| to.register(Box::new(series.clone())).map(|()| series))
        }
        let gauge = |name, help, label| add(registry, IntGaugeVec::new(Opts::new(name, help), &[label]));
        let counter = |name, help, labels| add(registry, IntCounterVec::new(Opts::new(name, help), labels));
        let seconds = |name, help| {
            let options = HistogramOpts::new(name, help).buckets(vec![0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 30.0]);
            add(registry, HistogramVec::new(options, &["queue"]))
        };
        let last_sync =
            Opts::new("steward_cache_last_sync_timestamp_seconds", "When the cache was last listed in full.");
        Ok(Self {
            objects: gauge("steward_cache_objects", "Objects in the cache.", "cache")?,
            unreadable: gauge("steward_cache_unreadable_objects", "Objects that could not be decoded.", "cache")?,
            synced: gauge("steward_cache_synced", "1 while the cache is filled and its watch works.", "cache")?,
            last_sync: add(registry, GaugeVec::new(last_sync, &["cache"]))?,
            lists: counter("steward_cache_lists_total", "Full lists, the first included.", &["cache"][..])?,
            errors: counter("steward_cache_errors_total", "Failed attempts to list and watch.", &["cache"])?,
            depth: gauge("steward_queue_depth", "Keys that are due and waiting for a worker.", "queue")?,
            wait: seconds("steward_queue_wait_seconds", "Time from a key being due to its reconcile.")?,
            duration: seconds("steward_reconcile_duration_seconds", "Time that a reconcile took.")?,
            reconciles: counter("steward_reconcile_total", "Reconciles; each error is retried.", &["queue", "result"])?,
        })
    }

    pub(crate) fn cache(&self, name: &str) -> CacheMetrics {
        CacheMetrics {
            name: name.to_owned(),
            all: self.clone(),
            objects: self.objects.with_label_values(&[name]),
            unreadable: self.unreadable.with_label_values(&[name]),
            synced: self.synced.with_label_values(&[name]),
            last_sync: self.last_sync.with_label_values(&[name]),
            lists: self.lists.with_label_values(&[name]),
            errors: self.errors.with_label_values(&[name]),
        }
    }

    pub(crate) fn queue(&self, name: &str) -> QueueMetrics {
        QueueMetrics {
            depth: self.depth.with_label_values(&[name]),
            wait: self.wait.with_label_values(&[name]),
            duration: self.duration.with_label_values(&[name]),
            successes: self.reconciles.with_label_values(&[name, "success"]),
            errors: self.reconciles.with_label_values(&[name, "error"]),
        }
    }
}
