//! The `kubernetes` profile: rounds of probes, judged together with the workload's state, and kept in a DNSReport.

mod availability;
mod history;
mod judge;
mod repairs;
mod replicas;
#[cfg(test)]
mod scenarios;
pub mod wording;

use std::{cell::RefCell, convert::Infallible, sync::Arc, time::Duration};

use annotations::AnnotationsSpec;
use anyhow::Result;
use dns_api::{DnsReport, DnsReportStatus, REPORT_NAME};
use jiff::Timestamp;
use operator_runtime::Runtime;
use queueinformer::{Informers, Metrics, ObjectKey, Queue};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

pub use self::replicas::Delays;
use self::{judge::Judge, repairs::Repairs};
use crate::{
    condition_metrics::ConditionMetrics,
    discovery::{Observer, Overrides},
    probe::{ProbeArgs, ProbeMetrics, Prober},
    publish::{Publisher, wake_on, wake_on_leading},
};

/// How long to wait for the stored report, to carry on from it. Probes and metrics do not need it or its CRD.
const RESUME_WAIT: Duration = Duration::from_secs(5);

/// What the command line says.
pub struct Options {
    pub discovery: Overrides,
    pub probes: ProbeArgs,
    pub probe_interval: Duration,
    pub delays: Delays,
    pub annotations: AnnotationsSpec,
}

pub async fn run(runtime: Runtime, options: &Options) -> Result<()> {
    let metrics = Metrics::new(runtime.registry())?;
    let informers = Informers::new(runtime.client(), &metrics, runtime.shutdown().clone());
    let observer = Observer::new(runtime.client(), &informers, &options.discovery);
    let controller = Controller {
        publisher: Publisher::new::<DnsReport>(&runtime, &informers, REPORT_NAME, &options.annotations),
        probe_metrics: ProbeMetrics::new(runtime.registry())?,
        condition_metrics: ConditionMetrics::new(runtime.registry(), REPORT_NAME)?,
        queue: Queue::new("dnsreport", &metrics),
        key: ObjectKey::cluster(REPORT_NAME),
        verdict: RefCell::default(),
        repairs: RefCell::default(),
    };
    runtime.add_readiness_check("dnsreport", move || informers.ready());

    let Controller { queue, key, publisher, .. } = &controller;
    wake_on(&publisher.cache, queue, key);
    tokio::select! {
        () = queue.run(1, runtime.shutdown(), async |_| controller.publish(options.probe_interval).await) => Ok(()),
        never = controller.keep_probing(observer, options) => match never {},
        never = wake_on_leading(&runtime, queue, key) => match never {},
    }
}

/// Probing and publishing run side by side, so that a slow or absent API server never holds up a round.
struct Controller {
    publisher: Publisher<DnsReportStatus>,
    probe_metrics: ProbeMetrics,
    condition_metrics: ConditionMetrics,
    queue: Queue<ObjectKey>,
    key: ObjectKey,
    /// What the latest round came to.
    verdict: RefCell<Option<DnsReportStatus>>,
    repairs: RefCell<Repairs>,
}

impl Controller {
    async fn keep_probing(&self, mut observer: Observer, options: &Options) -> Infallible {
        observer.snapshot().await;
        let _ = timeout(RESUME_WAIT, self.publisher.cache.synced()).await;
        let stored = self.publisher.stored().map(|stored| stored.status.clone()).unwrap_or_default();
        let mut judge = Judge::resume(stored, options.delays, options.probes.vantage_point());
        let prober = Prober::new(&options.probes, 1);
        let mut ticks = interval(options.probe_interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let snapshot = observer.snapshot().await;
            let round = Arc::new(prober.round(&snapshot).await);
            let now = Timestamp::now();
            self.probe_metrics.record(&round, now);
            let verdict = judge.weigh(&snapshot, &round, now);
            self.condition_metrics.set(&verdict.conditions, &verdict.versions);
            if self.verdict.borrow().as_ref() != Some(verdict) {
                self.verdict.replace(Some(verdict.clone()));
                self.queue.add(self.key.clone());
            }
        }
    }

    /// Writes what is due, or says how long it has to wait.
    async fn publish(&self, probe_interval: Duration) -> Result<Option<Duration>> {
        // A watch that has caught up shows in the verdict only after the next round.
        let catching_up = self.publisher.catching_up(probe_interval);
        let Some(verdict) = self.verdict.borrow().clone().filter(|_| self.publisher.may_write()) else {
            return Ok(None);
        };
        if catching_up.is_some() && judge::rests_on_stale_data(&verdict) {
            return Ok(catching_up);
        }
        let Some(stored) = self.publisher.stored() else { return self.publisher.create().await.map(|()| None) };
        if let Some(status) = judge::to_write(&stored.status, verdict.clone()) {
            if let Some(delay) = self.repairs.borrow().delay(&verdict, Instant::now()) {
                let theirs = stored.status.vantage_point.as_deref();
                tracing::warn!(?theirs, "another writer keeps changing the DNSReport; run one, or use --leader-elect");
                return Ok(Some(delay));
            }
            self.publisher.write_status(&stored, &status).await?;
            self.repairs.borrow_mut().wrote(verdict, Instant::now());
            let otherwise = wording::other_change(&stored.status, &status);
            self.publisher.announce(&stored, &stored.status.conditions, &status.conditions, &otherwise);
        } else if !stored.missing_annotations.is_empty() {
            self.publisher.annotate(&stored).await?;
        }
        Ok(None)
    }
}
