//! The workloads of an olm-operator, ours or a peer's.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{Cluster, Workloads, kind, olm};
use tokio::time::sleep;

use super::{
    Scale,
    figures::{Figures, Metric, median},
    meter::Meter,
    plain_client,
    progress::Progress,
};

pub const FAN_OUT: &str = "fan-out";
pub const TENANTS: &str = "tenants";
pub const STUCK: &str = "30 s of a stuck upgrade";
pub const BUSY_CPU: &str = "CPU seconds for the tenants and the fan-out";
pub const PER_TENANT: &str = "requests for a tenant's install";

const GLOBALS: usize = 10;
const CSV_BYTES: usize = 30_000;

/// A program to measure.
pub struct Subject {
    pub program: PathBuf,
    pub crds: PathBuf,
    /// A peer's arguments, or `None` for our own program.
    pub peer_args: Option<String>,
}

/// A fresh cluster with the subject's CRDs.
pub struct Arena {
    pub cluster: Cluster,
    progress: Progress,
}

fn csv(app: &str, version: &str) -> olm::Csv {
    olm::csv(app, version).padded(CSV_BYTES)
}

fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

impl Arena {
    pub async fn open<'a>(subject: &Subject, figures: &'a mut Figures) -> Result<(Self, Meter<'a>)> {
        let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
        cluster.apply_crds(&subject.crds).await?;
        let config = json!({"apiVersion": kind::OLM_CONFIG.0, "kind": "OLMConfig", "metadata": {"name": "cluster"}});
        cluster.create("", config).await?;
        let launch = match &subject.peer_args {
            Some(args) => cluster.peer_operator(&subject.program).args(args.split_whitespace()),
            None => cluster.olm_operator().program(&subject.program),
        };
        let meter = Meter::start(&cluster, launch, figures)?;
        Ok((Self { progress: Progress::follow(&cluster), cluster }, meter))
    }

    /// Makes each tenant's namespace and group, and every CRD that the workloads need.
    pub async fn prepare(&self, tenants: &[String]) -> Result<()> {
        for tenant in tenants {
            self.cluster.namespace_with_group(tenant, json!({"targetNamespaces": [tenant]})).await?;
        }
        for app in [numbered("global", GLOBALS), vec!["solo".into(), "tenant".into()]].concat() {
            self.cluster.apply_crd(olm::crd(&app, &["v1"])).await?;
        }
        // The API server holds up the creation of a custom resource whose CRD is under five seconds old.
        sleep(Duration::from_secs(6)).await;
        Ok(())
    }

    pub async fn install(&self, namespace: &str, app: &str) -> Result<()> {
        let name = self.cluster.submit(namespace, csv(app, "1.0.0")).await?;
        self.progress.until(|seen| seen.succeeded(namespace, &name) == Some(true)).await
    }

    async fn upgrade(&self, namespace: &str, app: &str) -> Result<()> {
        let old = format!("{app}.v1.0.0");
        let new = self.cluster.submit(namespace, csv(app, "1.1.0").replaces("1.0.0")).await?;
        let done = self
            .progress
            .until(|seen| seen.succeeded(namespace, &new) == Some(true) && seen.succeeded(namespace, &old).is_none());
        done.await
    }

    async fn install_in_each(&self, tenants: &[String]) -> Result<()> {
        let total = self.progress.now().csvs() + tenants.len();
        for tenant in tenants {
            self.cluster.submit(tenant, csv("tenant", "1.0.0")).await?;
        }
        self.progress.until(|seen| seen.all_succeeded(total)).await
    }

    /// Makes a global group and at least `targets` other namespaces, and returns how many of those there are.
    async fn prepare_fan_out(&self, targets: usize) -> Result<usize> {
        let existing = self.cluster.list(kind::NAMESPACE, "", "").await?.len();
        self.cluster.namespace_with_group("operators", json!({})).await?;
        for team in numbered("team-", targets.saturating_sub(existing)) {
            self.cluster.create_namespace(&team).await?;
        }
        Ok(targets.max(existing))
    }

    async fn fan_out(&self, targets: usize) -> Result<()> {
        let mut names = Vec::new();
        for app in numbered("global", GLOBALS) {
            names.push(self.cluster.submit("operators", csv(&app, "1.0.0")).await?);
        }
        let done = self.progress.until(|seen| {
            seen.copies() == GLOBALS * targets
                && names.iter().all(|name| seen.succeeded("operators", name) == Some(true))
        });
        done.await
    }

    /// The median time of an install in each of these namespaces in turn.
    async fn install_time(&self, namespaces: &[String]) -> Result<f64> {
        let mut times = Vec::new();
        for namespace in namespaces {
            let start = Instant::now();
            self.install(namespace, "solo").await?;
            times.push(start.elapsed().as_secs_f64());
        }
        median(&times).context("nothing was installed")
    }
}

pub async fn core(subject: &Subject, scale: Scale, figures: &mut Figures) -> Result<()> {
    let (arena, mut meter) = Arena::open(subject, figures).await?;
    meter.held("empty cluster", 10).await?;
    let tenants = numbered("tenant-", scale.of(50));
    arena.prepare(&[&["solo".into()], &tenants[..]].concat()).await?;
    meter.settle().await?;
    meter.timed("one install", arena.install("solo", "solo")).await?;
    meter.timed("one upgrade", arena.upgrade("solo", "solo")).await?;
    let installs = meter.timed(TENANTS, arena.install_in_each(&tenants)).await?;

    let targets = arena.prepare_fan_out(scale.of(200)).await?;
    meter.settle().await?;
    let cpu_before = arena.cluster.api_server_cpu()?;
    let fan_out = meter.timed(FAN_OUT, arena.fan_out(targets)).await?;
    let cpu = arena.cluster.api_server_cpu()? - cpu_before;
    meter.figures.note("the API server's CPU seconds for the fan-out", cpu.as_secs_f64());
    let copies = arena.cluster.list(kind::CSV, "", "olm.copiedFrom").await?;
    let stale = copies.iter().filter(|copy| copy["status"]["phase"] != "Succeeded").count();
    let late = async {
        arena.cluster.create_namespace("late").await?;
        arena.progress.until(|seen| seen.copies() == GLOBALS * (targets + 1)).await
    };
    meter.timed("a new namespace", late).await?;
    meter.held("30 s at rest", 30).await?;
    meter.restart()?;
    meter.held("restart", 45).await?;
    arena.cluster.submit("solo", csv("solo", "1.2.0").replaces("1.1.0").image("example.test/broken:1")).await?;
    sleep(Duration::from_secs(10)).await;
    meter.reset()?;
    meter.held(STUCK, 30).await?;

    meter.figures.note(BUSY_CPU, installs.cpu + fan_out.cpu);
    meter.figures.note(PER_TENANT, installs.requests / tenants.len() as f64);
    meter.figures.note("copies left out of date by the fan-out", stale as f64);
    meter.figures.note("mapped MiB at the end", meter.operator.mapped_mib()?);
    drop(meter);
    if subject.peer_args.is_none() {
        plain_client::measure(&arena.cluster, &copies, figures).await?;
    }
    Ok(())
}

pub async fn growth(subject: &Subject, scale: Scale, figures: &mut Figures) -> Result<()> {
    let small = cpu_per_object(subject, scale, figures).await?;
    let large = cpu_per_object(subject, Scale(scale.0 * 10.0), figures).await?;
    figures.note("CPU per object at ten times the scale, as a multiple", large / small);
    Ok(())
}

/// Measures the tenants and the fan-out, with a few more installs before and during the fan-out.
async fn cpu_per_object(subject: &Subject, scale: Scale, figures: &mut Figures) -> Result<f64> {
    let (arena, mut meter) = Arena::open(subject, figures).await?;
    let row = |workload: &str| format!("scale {}: {workload}", scale.0);
    let tenants = numbered("tenant-", scale.of(50));
    let idle = numbered("idle-", 5);
    let busy = numbered("busy-", 5);
    arena.prepare(&[&tenants[..], &idle, &busy].concat()).await?;
    meter.settle().await?;
    let installs = meter.timed(&row(TENANTS), arena.install_in_each(&tenants)).await?;
    let targets = arena.prepare_fan_out(scale.of(200)).await?;
    meter.settle().await?;
    let when_idle = arena.install_time(&idle).await?;
    meter.settle().await?;

    let copies = GLOBALS * targets;
    let mut when_busy = 0.0;
    let meanwhile = async {
        arena.progress.until(|seen| seen.copies() >= copies / 10).await?;
        when_busy = arena.install_time(&busy).await?;
        if arena.progress.now().copies() == copies {
            eprintln!("  the fan-out ended before the installs did; raise --scale to time them under load");
        }
        Ok(())
    };
    let both = async { tokio::try_join!(arena.fan_out(targets), meanwhile).map(drop) };
    let fan_out = meter.timed(&row(FAN_OUT), both).await?;
    meter.figures.record(&row("an install when idle"), &[(Metric::Seconds, when_idle)]);
    meter.figures.record(&row("an install during the fan-out"), &[(Metric::Seconds, when_busy)]);
    meter.figures.note(&row("an install during the fan-out, as a multiple of one when idle"), when_busy / when_idle);
    meter.restart()?;
    meter.operator.ready().await?;
    meter.held(&row("restart"), 15).await?;
    Ok((installs.cpu + fan_out.cpu) / (tenants.len() + copies) as f64)
}

pub async fn churn(subject: &Subject, length: Duration, figures: &mut Figures) -> Result<()> {
    const MARKS: u32 = 6;
    let (arena, mut meter) = Arena::open(subject, figures).await?;
    arena.prepare(&[]).await?;
    let start = Instant::now();
    let mut cycles = 0;
    let mut pace = tokio::time::interval(Duration::from_secs(4));
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for mark in 1..=MARKS {
        while start.elapsed() < length * mark / MARKS {
            pace.tick().await;
            // No name is used twice, so whatever is kept by name would show.
            let namespace = format!("churn-{cycles}");
            arena.cluster.namespace_with_group(&namespace, json!({"targetNamespaces": [namespace]})).await?;
            arena.install(&namespace, "tenant").await?;
            arena.upgrade(&namespace, "tenant").await?;
            arena.cluster.delete(kind::NAMESPACE, "", &namespace).await?;
            cycles += 1;
            // No faster than the namespace controller clears up.
            arena.progress.until(|seen| seen.csvs() < 10).await?;
        }
        arena.progress.until(|seen| seen.csvs() == 0).await?;
        meter.settle().await?;
        let series = meter.operator.metrics().await?.lines().filter(|line| !line.starts_with('#')).count();
        ensure!(series > 0, "the operator has no metrics");
        let row = |what: &str| format!("churn, part {mark} of {MARKS}: {what}");
        meter.figures.note(&row("installs so far"), f64::from(cycles));
        meter.figures.note(&row("resident MiB"), meter.operator.resident_mib()?);
        meter.figures.note(&row("metric series"), series as f64);
    }
    Ok(())
}
