//! The series about CSVs. The values are read from the caches at each scrape, so no series can outlive its CSV.

use std::sync::Arc;

use olm_api::csv::Phase;
use olm_csv_plan::CsvSummary;
use prometheus::{
    IntCounter, IntGauge, IntGaugeVec, Opts, Registry,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use crate::{cluster::peek, lookups::Sources};

/// Registers the series, and returns the counter of CSVs that have entered the phase Replacing.
pub(crate) fn register(registry: &Registry, sources: &Arc<Sources>) -> prometheus::Result<IntCounter> {
    let upgrades = IntCounter::new("csv_upgrade_count", "CSVs that have begun to be replaced.")?;
    registry.register(Box::new(upgrades.clone()))?;
    registry.register(Box::new(CsvCollector { sources: sources.clone(), layout: Series::new()? }))?;
    Ok(upgrades)
}

struct Series {
    count: IntGauge,
    succeeded: IntGaugeVec,
    abnormal: IntGaugeVec,
    available: IntGaugeVec,
    paused: IntGaugeVec,
    since: IntGaugeVec,
    expiry: IntGaugeVec,
}

impl Series {
    fn new() -> prometheus::Result<Self> {
        let gauge =
            |name, help, labels: &[&str]| IntGaugeVec::new(Opts::new(name, help), &[&["namespace"], labels].concat());
        Ok(Self {
            count: IntGauge::new("csv_count", "CSVs, not counting copies.")?,
            succeeded: gauge("csv_succeeded", "1 while the CSV is Succeeded, otherwise 0.", &["name", "version"])?,
            abnormal: gauge(
                "csv_abnormal",
                "1 for a CSV that is not Succeeded.",
                &["name", "version", "phase", "reason"],
            )?,
            available: gauge("steward_csv_available", "1 while pods of the CSV or its predecessor serve.", &["name"])?,
            paused: gauge("steward_csv_paused", "1 for a CSV whose management is paused.", &["name"])?,
            since: gauge("steward_csv_phase_since_timestamp_seconds", "When the CSV entered its phase.", &["name"])?,
            expiry: gauge(
                "steward_certificate_expiry_timestamp_seconds",
                "When the serving certificate expires.",
                &["secret"],
            )?,
        })
    }

    fn all(&self) -> [&dyn Collector; 7] {
        [&self.count, &self.succeeded, &self.abnormal, &self.available, &self.paused, &self.since, &self.expiry]
    }

    fn add(&self, csv: &CsvSummary) {
        let namespace = csv.namespace.as_str();
        let name = csv.name.as_str();
        let version = csv.version.as_str();
        self.count.inc();
        self.succeeded.with_label_values(&[namespace, name, version]).set((csv.phase == Phase::Succeeded).into());
        if !matches!(csv.phase, Phase::Succeeded | Phase::None) {
            self.abnormal
                .with_label_values(&[namespace, name, version, &csv.phase.to_string(), &csv.reason.to_string()])
                .set(1);
        }
        if let Some(available) = csv.available {
            self.available.with_label_values(&[namespace, name]).set(available.into());
        }
        if csv.paused {
            self.paused.with_label_values(&[namespace, name]).set(1);
        }
        if let Some(since) = csv.since {
            self.since.with_label_values(&[namespace, name]).set(since.as_second());
        }
        for certificate in &csv.certificates {
            if let Some(expires) = certificate.expires {
                self.expiry.with_label_values(&[namespace, &certificate.secret]).set(expires.as_second());
            }
        }
    }
}

struct CsvCollector {
    sources: Arc<Sources>,
    /// Never filled: it only describes the series.
    layout: Series,
}

impl Collector for CsvCollector {
    fn desc(&self) -> Vec<&Desc> {
        self.layout.all().into_iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let Ok(series) = Series::new() else { return Vec::new() };
        let (csvs, _) = peek(&self.sources, |inputs| inputs.summaries());
        csvs.iter().for_each(|csv| series.add(csv));
        series.all().into_iter().flat_map(Collector::collect).collect()
    }
}
