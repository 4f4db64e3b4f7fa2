//! The role's series. Those that count objects are worked out from the caches at each scrape, so none goes stale.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use kube::ResourceExt;
use olm_api::{
    catalog_source::ConnectionState,
    install_plan::PlanPhase,
    subscription::{ConditionType, Reason, Subscription},
    text::inert,
};
use parking_lot::Mutex;
use prometheus::{
    IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
    core::{Collector, Desc},
    proto::{LabelPair, Metric, MetricFamily, MetricType, Quantile, Summary},
};
use queueinformer::{Cache, ObjectKey};

use crate::caches::Caches;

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
    succeeded: Durations,
    failed: Durations,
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
        let counts = series.counts.clone();
        caches.subscriptions.on_change(move |change| {
            if let Some(gone) = change.old.filter(|_| change.new.is_none()) {
                counts.lock().passes.remove(&gone.uid().unwrap_or_default());
            }
        });
        Ok(series)
    }

    pub fn warned(&self, count: usize) {
        self.warnings.inc_by(count as u64);
    }

    pub fn resolved(&self, has_failed: bool, time: Duration) {
        let mut counts = self.counts.lock();
        let durations = if has_failed { &mut counts.failed } else { &mut counts.succeeded };
        durations.count += 1;
        durations.sum += time.as_secs_f64();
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

impl Collector for Scrape {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.description]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let registry = Registry::new();
        let filled = self.sources(&registry).and(self.subscriptions(&registry)).and(self.plans(&registry));
        if let Err(error) = filled {
            tracing::error!("some series are missing from this scrape: {error}");
        }
        let mut families = registry.gather();
        families.push(self.resolutions());
        families
    }
}

fn gauge(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<IntGaugeVec> {
    let gauge = IntGaugeVec::new(Opts::new(name, help), labels)?;
    registry.register(Box::new(gauge.clone()))?;
    Ok(gauge)
}

fn counter(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<IntCounterVec> {
    let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
    registry.register(Box::new(counter.clone()))?;
    Ok(counter)
}

fn set(gauge: &IntGaugeVec, labels: &[&str], value: impl TryInto<i64>) -> prometheus::Result<()> {
    gauge.get_metric_with_label_values(labels)?.set(value.try_into().unwrap_or(i64::MAX));
    Ok(())
}

impl Scrape {
    fn sources(&self, registry: &Registry) -> prometheus::Result<()> {
        let named = ["name", "namespace"];
        let count = gauge(registry, "catalog_source_count", "CatalogSources.", &[])?;
        let ready = gauge(registry, "catalogsource_ready", "1 while a source's catalog is current.", &named)?;
        let reads = counter(registry, "catalog_source_snapshots_total", "Times that a catalog was read.", &named)?;
        let help = "Packages in a catalog, by whether they can be used.";
        let packages = gauge(registry, "steward_catalog_packages", help, &["name", "namespace", "state"])?;

        let sources = self.caches.sources.cache().all();
        set(&count, &[], sources.len())?;
        for source in sources {
            let name = &source.name_any();
            let namespace = &source.namespace().unwrap_or_default();
            let Some(feed) = self.caches.sources.feed(&ObjectKey::new(namespace, name)) else { continue };
            set(&ready, &[name, namespace], feed.state == ConnectionState::Ready)?;
            reads.get_metric_with_label_values(&[name, namespace])?.inc_by(feed.reads);
            if let Some(catalog) = &feed.catalog {
                let broken = catalog.packages().iter().filter(|package| package.fault().is_some()).count();
                set(&packages, &[name, namespace, "broken"], broken)?;
                set(&packages, &[name, namespace, "usable"], catalog.packages().len() - broken)?;
            }
        }
        Ok(())
    }

    fn subscriptions(&self, registry: &Registry) -> prometheus::Result<()> {
        let count = gauge(registry, "subscription_count", "Subscriptions.", &[])?;
        // Upstream's series has no namespace, so Subscriptions of several namespaces can fall on one series.
        let upstreams = ["approval", "channel", "installed", "name", "package"];
        let passes = counter(registry, "subscription_sync_total", "Passes over a Subscription.", &upstreams)?;
        let named = ["name", "namespace", "package"];
        let with_reason = ["name", "namespace", "package", "reason"];
        let ours = |name, help, labels| gauge(registry, &format!("steward_subscription_{name}"), help, labels);
        let ready = ours("ready", "1 while a Subscription is Ready, with the reason.", &with_reason[..])?;
        let update = ours("update_available", "1 while a newer version waits or is withheld.", &named)?;
        let withheld = ours("upgrade_withheld", "1 while something holds a newer version back.", &with_reason)?;
        let rolled_back = ours("rolled_back", "1 while a Subscription is behind a version that was undone.", &named)?;
        let denied = ours("denied_version_running", "1 while a version runs that a policy denies.", &named)?;

        let subscriptions = self.caches.subscriptions.all();
        set(&count, &[], subscriptions.len())?;
        for subscription in subscriptions {
            let spec = &subscription.spec;
            let name = &subscription.name_any();
            let namespace = &subscription.namespace().unwrap_or_default();
            let package = &inert(&spec.name);
            let installed = subscription.status.as_ref().map_or("", |status| &status.installed_csv);
            let labels = [&spec.install_plan_approval, &spec.channel, installed, name, package].map(inert);
            let count = self.counts.lock().passes.get(&subscription.uid().unwrap_or_default()).copied();
            passes.get_metric_with_label_values(&labels)?.inc_by(count.unwrap_or(0));

            if let Some(condition) = subscription.condition(ConditionType::Ready) {
                set(&ready, &[name, namespace, package, &inert(&condition.reason)], condition.is_true())?;
            } else if subscription.waiting_plan().is_some() {
                set(&ready, &[name, namespace, package, Reason::RequiresApproval.into()], false)?;
            } else {
                continue;
            }
            set(&update, &[name, namespace, package], subscription.is(ConditionType::UpgradeWithheld))?;
            if let Some(condition) = subscription.condition(ConditionType::UpgradeWithheld) {
                set(&withheld, &[name, namespace, package, &inert(&condition.reason)], true)?;
            }
            for (type_, gauge) in
                [(ConditionType::RolledBack, &rolled_back), (ConditionType::DeniedVersionRunning, &denied)]
            {
                if subscription.is(type_) {
                    set(gauge, &[name, namespace, package], true)?;
                }
            }
        }
        Ok(())
    }

    fn plans(&self, registry: &Registry) -> prometheus::Result<()> {
        let count = gauge(registry, "install_plan_count", "InstallPlans.", &[])?;
        let by_phase = gauge(registry, "steward_install_plans", "InstallPlans by phase.", &["phase"])?;
        let plans = self.caches.plans.all();
        set(&count, &[], plans.len())?;
        for phase in [PlanPhase::RequiresApproval, PlanPhase::Installing, PlanPhase::Complete, PlanPhase::Failed] {
            set(&by_phase, &[phase.as_str()], plans.iter().filter(|plan| plan.status.phase == phase).count())?;
        }
        Ok(())
    }

    /// Upstream's series is a summary, which the crate has no type for.
    fn resolutions(&self) -> MetricFamily {
        let mut family = MetricFamily::default();
        family.set_name("olm_resolution_duration_seconds".into());
        family.set_help("Time per resolution.".into());
        family.set_field_type(MetricType::SUMMARY);
        let counts = self.counts.lock();
        for (outcome, durations) in [("succeeded", &counts.succeeded), ("failed", &counts.failed)] {
            let mut label = LabelPair::default();
            label.set_name("outcome".into());
            label.set_value(outcome.into());
            let mut metric = Metric::default();
            metric.set_label(vec![label]);
            metric.set_summary(durations.summary());
            family.mut_metric().push(metric);
        }
        family
    }
}

impl Durations {
    fn summary(&self) -> Summary {
        let mut sorted = Vec::from(self.latest.clone());
        sorted.sort_by(f64::total_cmp);
        let quantile = |rank: f64| {
            let mut quantile = Quantile::default();
            quantile.set_quantile(rank);
            quantile.set_value(sorted.get((sorted.len() as f64 * rank) as usize).copied().unwrap_or(f64::NAN));
            quantile
        };
        let mut summary = Summary::default();
        summary.set_sample_count(self.count);
        summary.set_sample_sum(self.sum);
        summary.set_quantile([0.9, 0.95, 0.99].map(quantile).into());
        summary
    }
}
