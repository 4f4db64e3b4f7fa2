//! The role's series. Those that count objects are worked out from the caches at each scrape, so none goes stale.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use kube::ResourceExt;
use olm_api::{catalog_source::ConnectionState, subscription::Subscription};
use parking_lot::Mutex;
use prometheus::{
    IntCounter, Registry,
    core::{Collector, Desc},
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType, Quantile, Summary},
};
use queueinformer::Cache;

use crate::{caches::Caches, subscription::READY, views::Identity};

/// The quantiles of resolution times are taken over this many.
const WINDOW: usize = 200;

#[derive(Clone)]
pub struct Series {
    warnings: IntCounter,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Default)]
struct Counts {
    /// By the Subscription's UID.
    passes: HashMap<String, u64>,
    /// Those that succeeded, and those that failed.
    resolutions: [Durations; 2],
}

#[derive(Default)]
struct Durations {
    count: u64,
    sum: f64,
    latest: VecDeque<f64>,
}

impl Series {
    pub fn register(registry: &Registry, caches: &Caches) -> prometheus::Result<Self> {
        let warnings = IntCounter::new("installplan_warnings_total", "API warnings met while running steps.")?;
        registry.register(Box::new(warnings.clone()))?;
        let series = Self { warnings, counts: Arc::default() };
        let description =
            Desc::new("catalog_source_count".into(), "CatalogSources.".into(), Vec::new(), HashMap::new())?;
        registry.register(Box::new(Scrape { caches: caches.clone(), counts: series.counts.clone(), description }))?;
        caches.subscriptions.on_change({
            let counts = series.counts.clone();
            move |change| {
                if let (Some(gone), None) = (change.old, change.new) {
                    counts.lock().passes.remove(&gone.uid().unwrap_or_default());
                }
            }
        });
        Ok(series)
    }

    pub fn warned(&self, count: usize) {
        self.warnings.inc_by(count as u64);
    }

    pub fn resolved(&self, has_failed: bool, time: Duration) {
        let durations = &mut self.counts.lock().resolutions[usize::from(has_failed)];
        (durations.count, durations.sum) = (durations.count + 1, durations.sum + time.as_secs_f64());
        durations.latest.push_front(time.as_secs_f64());
        durations.latest.truncate(WINDOW);
    }

    pub fn synced(&self, namespace: &str, subscriptions: &Cache<Subscription>) {
        let subscriptions = subscriptions.in_namespace(namespace);
        let mut counts = self.counts.lock();
        for subscription in subscriptions.into_iter().flatten() {
            *counts.passes.entry(subscription.uid().unwrap_or_default()).or_default() += 1;
        }
    }
}

struct Scrape {
    caches: Caches,
    counts: Arc<Mutex<Counts>>,
    description: Desc,
}

struct Family(MetricFamily);

impl Family {
    fn new(name: &str, help: &str, type_: MetricType) -> Self {
        let mut family = MetricFamily::default();
        family.set_name(name.into());
        family.set_help(help.into());
        family.set_field_type(type_);
        Self(family)
    }

    fn gauge(name: &str, help: &str) -> Self {
        Self::new(name, help, MetricType::GAUGE)
    }

    fn add(&mut self, labels: &[(&str, &str)], value: f64) {
        let mut metric = Metric::default();
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.push(labels, metric);
    }

    fn push(&mut self, labels: &[(&str, &str)], mut metric: Metric) {
        let pair = |(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).into());
            pair.set_value((*value).into());
            pair
        };
        metric.set_label(labels.iter().map(pair).collect());
        self.0.mut_metric().push(metric);
    }
}

impl Collector for Scrape {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.description]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let families = self.sources().into_iter().chain(self.subscriptions()).chain(self.plans());
        families.chain([self.resolutions()]).map(|family| family.0).collect()
    }
}

impl Scrape {
    fn sources(&self) -> [Family; 4] {
        let mut count = Family::gauge("catalog_source_count", "CatalogSources.");
        let mut ready = Family::gauge("catalogsource_ready", "1 while a source's catalog is current.");
        let mut reads =
            Family::new("catalog_source_snapshots_total", "Times that a catalog was read.", MetricType::COUNTER);
        let mut packages =
            Family::gauge("steward_catalog_packages", "Packages in a catalog, by whether they can be used.");
        let sources = self.caches.sources.cache().all();
        count.add(&[], sources.len() as f64);
        for id in sources.iter().map(|source| Identity::from(&source.metadata)) {
            let Some(feed) = self.caches.sources.feed(&id.key) else { continue };
            let labels = [("name", id.name()), ("namespace", id.namespace())];
            ready.add(&labels, f64::from(feed.state == ConnectionState::Ready));
            reads.add(&labels, feed.reads as f64);
            if let Some(catalog) = &feed.catalog {
                let broken = catalog.packages().iter().filter(|package| package.fault().is_some()).count();
                for (state, count) in [("broken", broken), ("usable", catalog.packages().len() - broken)] {
                    packages.add(&[labels[0], labels[1], ("state", state)], count as f64);
                }
            }
        }
        [count, ready, reads, packages]
    }

    fn subscriptions(&self) -> [Family; 4] {
        let mut count = Family::gauge("subscription_count", "Subscriptions.");
        let mut passes = Family::new("subscription_sync_total", "Passes over a Subscription.", MetricType::COUNTER);
        let mut ready =
            Family::gauge("steward_subscription_ready", "1 while a Subscription is Ready, with the reason.");
        let mut updates =
            Family::gauge("steward_subscription_update_available", "1 while a newer version waits or is withheld.");
        let subscriptions = self.caches.subscriptions.all();
        count.add(&[], subscriptions.len() as f64);
        // Upstream's series has no namespace, so Subscriptions of several can fall on one.
        let mut by_labels = HashMap::<_, u64>::new();
        for subscription in &subscriptions {
            let (id, spec, status) = (
                Identity::from(&subscription.metadata),
                &subscription.spec,
                subscription.status.clone().unwrap_or_default(),
            );
            let key = [&spec.install_plan_approval, &spec.channel, &status.installed_csv, id.name(), &spec.name]
                .map(str::to_owned);
            *by_labels.entry(key).or_default() += self.counts.lock().passes.get(&id.uid).copied().unwrap_or(0);

            let condition = |type_: &str| status.conditions.iter().find(|condition| condition.type_ == type_);
            let Some(readiness) = condition(READY) else { continue };
            let labels = [("name", id.name()), ("namespace", id.namespace()), ("package", &spec.name)];
            ready.add(&[&labels[..], &[("reason", &readiness.reason)]].concat(), f64::from(readiness.status == "True"));
            let waits = readiness.reason == "RequiresApproval" && !status.installed_csv.is_empty();
            updates.add(&labels, f64::from(waits || condition("UpgradeWithheld").is_some()));
        }
        for (values, count) in by_labels {
            let names = ["approval", "channel", "installed", "name", "package"];
            passes.add(&names.into_iter().zip(values.iter().map(String::as_str)).collect::<Vec<_>>(), count as f64);
        }
        [count, passes, ready, updates]
    }

    fn plans(&self) -> [Family; 2] {
        let mut count = Family::gauge("install_plan_count", "InstallPlans.");
        let mut by_phase = Family::gauge("steward_install_plans", "InstallPlans by phase.");
        let plans = self.caches.plans.all();
        count.add(&[], plans.len() as f64);
        for phase in ["RequiresApproval", "Installing", "Complete", "Failed"] {
            by_phase.add(
                &[("phase", phase)],
                plans.iter().filter(|plan| plan.status.phase.as_str() == phase).count() as f64,
            );
        }
        [count, by_phase]
    }

    fn resolutions(&self) -> Family {
        let mut family = Family::new("olm_resolution_duration_seconds", "Time per resolution.", MetricType::SUMMARY);
        for (outcome, durations) in ["succeeded", "failed"].into_iter().zip(&self.counts.lock().resolutions) {
            let mut sorted = Vec::from(durations.latest.clone());
            sorted.sort_by(f64::total_cmp);
            let quantile = |rank: f64| {
                let mut quantile = Quantile::default();
                quantile.set_quantile(rank);
                quantile.set_value(sorted.get((sorted.len() as f64 * rank) as usize).copied().unwrap_or(f64::NAN));
                quantile
            };
            let (mut summary, mut metric) = (Summary::default(), Metric::default());
            summary.set_sample_count(durations.count);
            summary.set_sample_sum(durations.sum);
            summary.set_quantile([0.9, 0.95, 0.99].map(quantile).into());
            metric.set_summary(summary);
            family.push(&[("outcome", outcome)], metric);
        }
        family
    }
}
