//! The series of the probes.

use std::sync::Arc;

use dns_probe::{Outcome, QuestionKind, Round};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry,
    core::{Collector, Desc},
    proto::{Metric, MetricFamily},
};

use crate::gauges;

pub struct ProbeMetrics {
    latest: Arc<Mutex<Arc<Round>>>,
    results: IntCounterVec,
    durations: HistogramVec,
    last_round: IntGauge,
}

impl ProbeMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let results = IntCounterVec::new(
            Opts::new("dns_probes_total", "Probes by result, which is Success or the name of a failure."),
            &["target_kind", "transport", "name_kind", "result"],
        )?;
        let durations = HistogramVec::new(
            HistogramOpts::new("dns_probe_duration_seconds", "How long replies took, right or wrong.")
                .buckets(vec![0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5]),
            &["target_kind", "transport", "name_kind"],
        )?;
        let last_round =
            IntGauge::new("dns_probe_last_round_timestamp_seconds", "When the latest round of probes ended.")?;
        registry.register(Box::new(results.clone()))?;
        registry.register(Box::new(durations.clone()))?;
        registry.register(Box::new(last_round.clone()))?;

        let latest = Arc::<Mutex<Arc<Round>>>::default();
        let per_target = |name: &str, help: &str, labels: &[&str], value| {
            let labels = labels.iter().map(ToString::to_string).collect();
            let desc = Desc::new(name.into(), help.into(), labels, Default::default())?;
            registry.register(Box::new(PerTarget { desc, value, latest: latest.clone() }))
        };
        per_target(
            "dns_probe_success",
            "1 if the target gave the right answer in the latest round, else 0.",
            &["name_kind", "node", "pod", "target", "target_kind", "transport"],
            (|outcome| Some(outcome.failure().is_none().into())) as Value,
        )?;
        per_target(
            "dns_probe_latency_seconds",
            "How long the target's reply took in the latest round, if it gave one.",
            &["name_kind", "target", "transport"],
            |outcome| {
                // The other family takes as long as the basic name, and its series would only make scrapes larger.
                let latency = outcome.reply.latency.filter(|_| outcome.question.kind != QuestionKind::OtherFamily);
                latency.map(|latency| latency.as_secs_f64())
            },
        )?;
        Ok(Self { latest, results, durations, last_round })
    }

    pub fn record(&self, round: &Arc<Round>, now: Timestamp) {
        for outcome @ Outcome { target, question, .. } in &round.outcomes {
            let [kind, transport, name]: [&str; 3] =
                [target.kind.into(), target.transport.into(), question.kind.into()];
            for reply in outcome.replies() {
                self.results.with_label_values(&[kind, transport, name, reply.label()]).inc();
                if let Some(latency) = reply.latency {
                    self.durations.with_label_values(&[kind, transport, name]).observe(latency.as_secs_f64());
                }
            }
        }
        self.last_round.set(now.as_second());
        *self.latest.lock() = round.clone();
    }
}

type Value = fn(&Outcome) -> Option<f64>;

/// A gauge for each outcome of the latest round, made at the scrape. So a series goes with its endpoint, and a
/// thousand endpoints cost nothing between scrapes.
struct PerTarget {
    desc: Desc,
    value: Value,
    latest: Arc<Mutex<Arc<Round>>>,
}

impl PerTarget {
    fn metric(&self, outcome: &Outcome) -> Option<Metric> {
        let value = (self.value)(outcome)?;
        let target = &outcome.target;
        let text = |label: &str| match label {
            "name_kind" => outcome.question.kind.to_string(),
            "node" => target.node.as_deref().unwrap_or_default().to_owned(),
            "pod" => target.pod.as_deref().unwrap_or_default().to_owned(),
            "target" => target.address.to_string(),
            "target_kind" => target.kind.to_string(),
            _ => target.transport.to_string(),
        };
        Some(gauges::metric(self.desc.variable_labels.iter().map(|label| (label, text(label))), value))
    }
}

impl Collector for PerTarget {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.desc]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let round = self.latest.lock().clone();
        // A server given by a flag may also have been discovered, and Prometheus refuses a series that comes twice.
        let mut seen = std::collections::BTreeSet::new();
        let distinct =
            round.outcomes.iter().filter(|o| seen.insert((o.target.address, o.target.transport, o.question.kind)));
        let telling = distinct.filter(|outcome| !outcome.inconclusive);
        vec![gauges::family(&self.desc, telling.filter_map(|outcome| self.metric(outcome)).collect())]
    }
}
