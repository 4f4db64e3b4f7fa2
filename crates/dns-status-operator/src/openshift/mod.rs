//! The `openshift` profile: a stand-in for the stock operator's status controller.

mod other_writer;
mod plan;
mod quote;
#[cfg(test)]
mod tests;

use std::{cell::RefCell, sync::Arc, time::Duration};

use annotations::AnnotationsSpec;
use anyhow::{Context, Result};
use conditions::Condition;
use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::DaemonSet, core::v1 as core};
use openshift_api::{ClusterOperator, ClusterOperatorStatus, Dns};
use operator_runtime::{EventType, Runtime};
use prometheus::IntGauge;
use queueinformer::{Cache, Informers, Metrics, ObjectKey, Projection, Queue, Watch};
use serde::{Deserialize, de::IgnoredAny};

pub use self::plan::Release;
use self::{
    other_writer::{Overwrites, Turn},
    plan::{DNS_NAME, OPERAND_NAMESPACE, Plan, Snapshot, UpgradeClock},
};
use crate::{
    condition_metrics::ConditionMetrics,
    publish::{Publisher, Stored, wake_on, wake_on_leading},
    workload::{Pod, Workload},
};

/// A pass reads only caches, so an extra pass costs no request. Repeating it makes up for a jump of the wall clock.
const RESYNC: Duration = Duration::from_secs(60);

/// What the command line and the environment say.
pub struct Options {
    pub release: Release,
    pub cluster_operator_name: String,
    pub stale_after: Duration,
    pub annotations: AnnotationsSpec,
}

impl Release {
    /// Reads the environment that the stock operator's Deployment sets.
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let image = |name| {
            variable(name).with_context(|| format!("--profile openshift needs the wanted image in the variable {name}"))
        };
        Ok(Self {
            operator: variable("RELEASE_VERSION").unwrap_or_else(|| versions::UNKNOWN.into()),
            coredns: image("IMAGE")?,
            openshift_cli: image("OPENSHIFT_CLI_IMAGE")?,
            kube_rbac_proxy: image("KUBE_RBAC_PROXY_IMAGE")?,
        })
    }
}

pub async fn run(runtime: Runtime, options: &Options) -> Result<()> {
    let metrics = Metrics::new(runtime.registry())?;
    let informers = Informers::new(runtime.client(), &metrics, runtime.shutdown().clone());
    let name = &options.cluster_operator_name;
    let conflict =
        IntGauge::new("dns_status_writer_conflict", "1 while writing has stopped because of another writer.")?;
    runtime.registry().register(Box::new(conflict.clone()))?;
    let controller = Controller {
        release: &options.release,
        stale_after: options.stale_after,
        inputs: Inputs::watch(&informers),
        publisher: Publisher::new::<ClusterOperator>(&runtime, &informers, name, &options.annotations),
        metrics: ConditionMetrics::new(runtime.registry(), name)?,
        conflict,
        clock: RefCell::default(),
        overwrites: RefCell::default(),
    };
    runtime.add_readiness_check("clusteroperator", move || informers.ready());

    let queue = Queue::new("clusteroperator", &metrics);
    let key = ObjectKey::cluster(name);
    let Inputs { namespace, dns, daemon_sets, pods } = &controller.inputs;
    wake_on(namespace, &queue, &key);
    wake_on(dns, &queue, &key);
    wake_on(daemon_sets, &queue, &key);
    wake_on(pods, &queue, &key);
    wake_on(&controller.publisher.cache, &queue, &key);
    tokio::select! {
        () = queue.run(1, runtime.shutdown(), async |_| controller.reconcile().await) => Ok(()),
        never = wake_on_leading(&runtime, &queue, &key) => match never {},
    }
}

struct Inputs {
    namespace: Cache<()>,
    dns: Cache<Vec<Condition>>,
    daemon_sets: Cache<Workload>,
    pods: Cache<Pod>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireDns {
    status: WireDnsStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireDnsStatus {
    conditions: Vec<Condition>,
}

impl Inputs {
    fn watch(informers: &Informers) -> Self {
        let named = |watch: Watch, name| watch.fields(&format!("metadata.name={name}"));
        Self {
            namespace: informers.cache(
                named(Watch::of::<core::Namespace>(), OPERAND_NAMESPACE).metadata_only(),
                Projection::new(|_: IgnoredAny| Some(())),
            ),
            dns: informers.cache(
                named(Watch::of::<Dns>(), DNS_NAME),
                Projection::new(|dns: WireDns| Some(dns.status.conditions)),
            ),
            daemon_sets: informers.cache(
                Watch::of::<DaemonSet>().namespace(OPERAND_NAMESPACE),
                Projection::new(Workload::from_daemon_set),
            ),
            pods: informers.cache(
                Watch::of::<core::Pod>().namespace(OPERAND_NAMESPACE).page_size(Pod::PAGE_SIZE),
                Projection::new(Pod::from_wire),
            ),
        }
    }

    /// For how long the oldest of the inputs has been out of date.
    fn failing_for(&self) -> Option<Duration> {
        let Self { namespace, dns, daemon_sets, pods } = self;
        namespace.failing_for().max(dns.failing_for()).max(daemon_sets.failing_for()).max(pods.failing_for())
    }

    fn is_synced(&self) -> bool {
        self.namespace.is_synced() && self.dns.is_synced() && self.daemon_sets.is_synced() && self.pods.is_synced()
    }

    fn snapshot(&self) -> Result<Snapshot, queueinformer::Unreadable> {
        let daemon_set = |name| self.daemon_sets.get(&ObjectKey::new(OPERAND_NAMESPACE, name));
        Ok(Snapshot {
            namespace_exists: self.namespace.get(&ObjectKey::cluster(OPERAND_NAMESPACE))?.is_some(),
            dns: self.dns.get(&ObjectKey::cluster(DNS_NAME))?.map(Arc::unwrap_or_clone),
            servers: daemon_set("dns-default")?,
            node_resolver: daemon_set("node-resolver")?,
            pods: self.pods.in_namespace(OPERAND_NAMESPACE).into_iter().collect::<Result<_, _>>()?,
        })
    }
}

struct Controller<'a> {
    release: &'a Release,
    stale_after: Duration,
    inputs: Inputs,
    publisher: Publisher<ClusterOperatorStatus>,
    metrics: ConditionMetrics,
    conflict: IntGauge,
    clock: RefCell<UpgradeClock>,
    overwrites: RefCell<Overwrites>,
}

impl Controller<'_> {
    async fn reconcile(&self) -> Result<Option<Duration>> {
        let stored = self.publisher.stored();
        let now = Timestamp::now();
        let before = stored.as_ref().map(|stored| stored.status.clone()).unwrap_or_default();
        let catching_up = self.publisher.catching_up(Duration::ZERO);
        let plan = match self.inputs.failing_for() {
            Some(age) if age < self.stale_after => return Ok(Some(self.stale_after - age)),
            Some(_) if catching_up.is_some() => return Ok(catching_up),
            Some(_) => Plan::unknown(&before, "The operator cannot read the objects that it reports on.", now),
            None if !(self.inputs.is_synced() && self.publisher.cache.is_synced()) => return Ok(None),
            None => match self.inputs.snapshot() {
                Ok(snapshot) => plan::plan(&snapshot, self.release, &before, &mut self.clock.borrow_mut(), now),
                Err(unreadable) => Plan::unknown(&before, &unreadable.to_string(), now),
            },
        };
        self.metrics.set(&plan.status.conditions, &plan.status.versions);

        let mut again = plan.changes_at;
        match stored {
            _ if !self.publisher.may_write() => self.overwrites.borrow_mut().stand_by(),
            None => self.publisher.create().await?,
            Some(stored) => again = again.into_iter().chain(self.update(&stored, plan.status, now).await?).min(),
        }
        let wait = again.map(|time| Duration::try_from(time.duration_since(now)).unwrap_or_default());
        Ok(Some(wait.map_or(RESYNC, |wait| wait.min(RESYNC))))
    }

    /// Writes the status if a write is due. While we pause for another writer, returns when to try again.
    async fn update(
        &self,
        stored: &Stored<ClusterOperatorStatus>,
        status: ClusterOperatorStatus,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let turn = self.overwrites.borrow_mut().turn(stored, &status, now);
        self.conflict.set(matches!(turn, Turn::GiveUp | Turn::GivenUp).into());
        match turn {
            Turn::Write => {
                self.publisher.write_status(stored, &status).await?;
                let otherwise = "The versions or the related objects have changed.";
                self.publisher.announce(stored, &stored.status.conditions, &status.conditions, Some(otherwise), false);
                self.overwrites.borrow_mut().wrote(status);
            }
            Turn::Agreed if !stored.missing_annotations.is_empty() => self.publisher.annotate(stored).await?,
            Turn::GiveUp => {
                let rival = stored.last_writer.as_deref().unwrap_or(versions::UNKNOWN);
                let message = format!(
                    "Another writer, {rival:?}, keeps overwriting this ClusterOperator, so {} has stopped writing it. \
                     Stop that writer and restart this operator, or pick another object with --cluster-operator-name.",
                    crate::program::NAME
                );
                self.publisher.event(stored, EventType::Warning, "AnotherWriter", &message);
            }
            Turn::WaitUntil(time) => {
                tracing::warn!(until = %time, "another writer is a replica of this operator; pausing. See --leader-elect");
                return Ok(Some(time));
            }
            Turn::Agreed | Turn::GivenUp => {}
        }
        Ok(None)
    }
}
