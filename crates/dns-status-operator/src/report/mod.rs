//! The `kubernetes` profile: rounds of probes, judged together with the workload's state, and kept in a DNSReport.

mod availability;
mod diagnosis;
mod findings;
mod join;
mod judge;
mod local_faults;
mod metrics;
mod migration;
mod options;
mod repairs;
mod replicas;
#[cfg(test)]
mod scenarios;
mod servers;
#[cfg(test)]
mod simulation;
pub mod wording;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    future::pending,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use dns_api::{DnsProbePlan, DnsProbePlanSpec, DnsReport, DnsReportStatus, Finding, REPORT_NAME};
use jiff::Timestamp;
use operator_runtime::{Leadership, Runtime};
use queueinformer::{Informers, Metrics, ObjectKey, Queue};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use self::{judge::Judge, metrics::DiagnosisMetrics, repairs::Repairs};
pub use self::{options::Options, replicas::Delays};
use crate::{
    condition_metrics::ConditionMetrics,
    coredns_metrics::{self, ROUNDS_PER_READING},
    discovery::{AgentWatches, Observer, Snapshot},
    plan,
    probe::{self, ProbeMetrics},
    publish::{Publisher, wake_on, wake_on_leading},
    spec_writer::SpecWriter,
};

/// How long to wait at the start for the stored report. The wait is short because probes and metrics need neither the
/// report nor its CRD.
const RESUME_WAIT: Duration = Duration::from_secs(5);
/// The same for the agents' reports, of which there may be thousands.
const AGENTS_WAIT: Duration = Duration::from_secs(60);

pub async fn run(runtime: Runtime, options: &Options) -> Result<()> {
    let metrics = Metrics::new(runtime.registry())?;
    let informers = Informers::new(runtime.client(), &metrics, runtime.shutdown().clone());
    let observer = Observer::new(runtime.client(), &informers, &options.discovery);
    let controller = Controller {
        publisher: Publisher::new::<DnsReport>(&runtime, &informers, REPORT_NAME, &options.annotations),
        probe_metrics: ProbeMetrics::new(runtime.registry())?,
        condition_metrics: ConditionMetrics::new(runtime.registry(), REPORT_NAME)?,
        diagnosis_metrics: DiagnosisMetrics::new(runtime.registry())?,
        agents: options.agent_namespace.as_deref().map(|namespace| Agents {
            watches: AgentWatches::new(&informers, namespace),
            plan: SpecWriter::new::<DnsProbePlan>(
                runtime.client(),
                &informers,
                ObjectKey::new(namespace, REPORT_NAME),
                None,
            ),
        }),
        leadership: runtime.leadership().clone(),
        pruned: RefCell::default(),
        queue: Queue::new("dnsreport", &metrics),
        key: ObjectKey::cluster(REPORT_NAME),
        verdict: RefCell::default(),
        repairs: RefCell::default(),
    };
    runtime.add_readiness_check("dnsreport", move || informers.ready());

    let Controller { queue, key, publisher, .. } = &controller;
    wake_on(&publisher.cache, queue, key);
    tokio::select! {
        () = queue.run(1, runtime.shutdown(), async |_| controller.publish(options.pace.interval).await) => Ok(()),
        never = controller.keep_probing(observer, options) => match never {},
        never = controller.keep_the_plan() => match never {},
        never = wake_on_leading(&runtime, queue, key) => match never {},
    }
}

/// Probing and publishing run side by side, so that a slow or absent API server never holds up a round.
struct Controller {
    publisher: Publisher<DnsReportStatus>,
    probe_metrics: ProbeMetrics,
    condition_metrics: ConditionMetrics,
    diagnosis_metrics: DiagnosisMetrics,
    agents: Option<Agents>,
    leadership: Leadership,
    /// Our latest write, if the API server dropped some of its fields.
    pruned: RefCell<Option<PrunedWrite>>,
    queue: Queue<ObjectKey>,
    key: ObjectKey,
    /// What the latest round came to.
    verdict: RefCell<Option<DnsReportStatus>>,
    repairs: RefCell<Repairs>,
}

struct PrunedWrite {
    sent: DnsReportStatus,
    stored: DnsReportStatus,
}

struct Agents {
    watches: AgentWatches,
    plan: SpecWriter<DnsProbePlanSpec>,
}

impl Controller {
    async fn keep_the_plan(&self) -> Infallible {
        match &self.agents {
            Some(agents) => agents.plan.keep(|| Duration::ZERO).await,
            None => pending().await,
        }
    }

    async fn keep_probing(&self, mut observer: Observer, options: &Options) -> Infallible {
        observer.snapshot().await;
        let _ = timeout(RESUME_WAIT, self.publisher.cache.synced()).await;
        if let Some(agents) = &self.agents {
            let _ = timeout(AGENTS_WAIT, agents.watches.synced()).await;
        }
        let stored = self.publisher.stored().map(|stored| stored.status.clone()).unwrap_or_default();
        let mut prober = options.probes.prober(1, options.pace.thresholds);
        let mut judge = Judge::resume(stored, options);
        prober.expect_forwarding(judge.forwarding());
        let mut ticks = interval(options.pace.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut rounds_since_reading = 0;
        loop {
            ticks.tick().await;
            let mut snapshot = observer.snapshot().await;
            // A redirect leads to a server's DNS port alone.
            let reads_metrics = rounds_since_reading == 0 && options.probes.redirect.is_empty();
            rounds_since_reading = (rounds_since_reading + 1) % ROUNDS_PER_READING;
            let read_metrics = async {
                let Some(port) = snapshot.corefile.metrics_port.filter(|_| reads_metrics) else {
                    return BTreeMap::new();
                };
                coredns_metrics::read(&plan::sample(&snapshot, &BTreeSet::new()), port, options.pace.timeout).await
            };
            let (mut round, readings) =
                tokio::join!(probe::round(&mut prober, &snapshot, &options.probes), read_metrics);
            snapshot.readings = readings;
            probe::excuse_hidden_service(&mut round, &snapshot);
            snapshot.nodes = self.agents.as_ref().map(|agents| agents.watches.nodes(options.delays.stale_after));
            if round.outcomes.is_empty() {
                // The agents have nothing to probe either, so their silence is no sign of health.
                snapshot.nodes.iter_mut().flat_map(|nodes| &mut nodes.views).for_each(|view| view.faults = None);
            }
            let round = Arc::new(round);
            let now = Timestamp::now();
            self.probe_metrics.record(&round, now);
            let verdict = &judge.weigh(&snapshot, &round, now).clone();
            self.export(verdict, &snapshot, options.delays, now);
            if self.verdict.borrow().as_ref() != Some(verdict) {
                self.verdict.replace(Some(verdict.clone()));
                self.queue.add(self.key.clone());
            }
            if let Some(agents) = &self.agents {
                let plan = || plan::plan(&snapshot, judge.sample(), verdict, &options.probes, options.pace);
                agents.plan.want(self.leadership.is_leader().then(plan));
            }
        }
    }

    fn export(&self, verdict: &DnsReportStatus, snapshot: &Snapshot, delays: Delays, now: Timestamp) {
        self.condition_metrics.set(&verdict.conditions, &verdict.versions);
        let has_lasted = |finding: &&Finding| delays.has_lasted(finding.since.0, now);
        let nodes = snapshot.nodes.as_ref().map_or(&[][..], |nodes| &nodes.views);
        self.diagnosis_metrics.set(verdict.findings.iter().filter(has_lasted), nodes);
    }

    /// Writes what is due, or says how long it has to wait.
    async fn publish(&self, probe_interval: Duration) -> Result<Option<Duration>> {
        // A watch that has caught up shows in the verdict only after the next round.
        let catching_up = self.publisher.catching_up(probe_interval);
        if !self.publisher.may_write() {
            return Ok(None);
        }
        let Some(verdict) = self.verdict.borrow().clone() else { return Ok(None) };
        if catching_up.is_some() && judge::rests_on_stale_data(&verdict) {
            return Ok(catching_up);
        }
        let Some(stored) = self.publisher.stored() else { return self.publisher.create().await.map(|()| None) };
        let is_storable = |status: &DnsReportStatus| {
            self.pruned.borrow().as_ref().is_none_or(|write| write.sent != *status || write.stored != stored.status)
        };
        if let Some(status) = stored.status.updated_to(verdict.clone()).filter(is_storable) {
            if let Some(delay) = self.repairs.borrow().delay(&verdict, Instant::now()) {
                let theirs = stored.status.vantage_point.as_deref();
                tracing::warn!(?theirs, "another writer keeps changing the DNSReport; run one, or use --leader-elect");
                return Ok(Some(delay));
            }
            let kept = self.publisher.write_status(&stored, &status).await?;
            self.repairs.borrow_mut().wrote(verdict, Instant::now());
            let otherwise = wording::other_change(&stored.status, &status);
            let before = &stored.status.conditions;
            let after = &status.conditions;
            self.publisher.announce(&stored, before, after, otherwise.as_deref(), status.shows_a_fault());
            self.note_pruning(status, kept);
        } else if !stored.missing_annotations.is_empty() {
            self.publisher.annotate(&stored).await?;
        }
        Ok(None)
    }

    /// An older CRD prunes the fields that it lacks, and writing them again and again would not help.
    fn note_pruning(&self, sent: DnsReportStatus, stored: DnsReportStatus) {
        let is_pruned = sent != stored;
        if is_pruned && self.pruned.borrow().is_none() {
            tracing::warn!(
                "the DNSReport CRD lacks fields of this version; apply what `dns-status-operator crds` prints"
            );
        }
        self.pruned.replace(is_pruned.then_some(PrunedWrite { sent, stored }));
    }
}
