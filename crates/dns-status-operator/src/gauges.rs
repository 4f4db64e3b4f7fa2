//! Gauges whose series are replaced all at once.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::{
    Registry,
    core::{Collector, Desc},
    proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

/// The label values of a series, and its value.
pub type Row<const N: usize> = ([Arc<str>; N], f64);

/// A family with `N` labels. Scrapes come from another thread, and never see it half replaced.
#[derive(Clone)]
pub struct Gauges<const N: usize> {
    desc: Desc,
    rows: Arc<Mutex<Vec<Row<N>>>>,
}

impl<const N: usize> Gauges<N> {
    pub fn register(registry: &Registry, name: &str, help: &str, labels: [&str; N]) -> prometheus::Result<Self> {
        let desc = Desc::new(name.into(), help.into(), labels.map(String::from).into(), Default::default())?;
        let gauges = Self { desc, rows: Arc::default() };
        registry.register(Box::new(gauges.clone())).map(|()| gauges)
    }

    /// Of rows with the same labels the first is kept, as Prometheus refuses a series that comes twice.
    pub fn replace(&self, mut rows: Vec<Row<N>>) {
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        rows.dedup_by(|a, b| a.0 == b.0);
        *self.rows.lock() = rows;
    }
}

impl<const N: usize> Collector for Gauges<N> {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.desc]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let series = |(values, value): &Row<N>| {
            metric(self.desc.variable_labels.iter().zip(values).map(|(name, text)| (name, text.to_string())), *value)
        };
        vec![family(&self.desc, self.rows.lock().iter().map(series).collect())]
    }
}

/// One series of a gauge.
pub fn metric<'a>(labels: impl Iterator<Item = (&'a String, String)>, value: f64) -> Metric {
    let pair = |(name, text): (&String, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.clone());
        pair.set_value(text);
        pair
    };
    let mut gauge = Gauge::default();
    gauge.set_value(value);
    let mut metric = Metric::from_gauge(gauge);
    metric.set_label(labels.map(pair).collect());
    metric
}

/// All the series of a gauge.
pub fn family(desc: &Desc, metrics: Vec<Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(desc.fq_name.clone());
    family.set_help(desc.help.clone());
    family.set_field_type(MetricType::GAUGE);
    family.set_metric(metrics);
    family
}
