//! The tasks, and the way from each to its decision and its writes.

use std::{collections::HashMap, fmt, sync::Arc};

use olm_subscription_plan::{
    Context, Decision, Refusals, Settings, bundle, cluster_operator,
    install_plan::{self, Action, Stage},
    policy, source, subscription,
};
use operator_runtime::Recorder;
use parking_lot::Mutex;
use queueinformer::ObjectKey;
use reconciler::{Applier, Cause, Controller, Lock, Plan, QueueSpec, Snapshot, Unknown};

use crate::{
    blockers::Blockers,
    bundle::Pulls,
    caches::{CLUSTER_OPERATOR_CRD, Caches},
    cluster::CachedCluster,
    install_plan::{Pass, Runner},
    lookups::Answerer,
    writes::Executor,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Task {
    Source(ObjectKey),
    /// The Subscriptions of this namespace.
    Subscriptions(Arc<str>),
    InstallPlan(ObjectKey),
    /// The first ConfigMap of an unpacked bundle.
    Bundle(ObjectKey),
    Policy(ObjectKey),
    ClusterOperator,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(key) => write!(f, "CatalogSource {key}"),
            Self::Subscriptions(namespace) => write!(f, "Subscriptions in {namespace}"),
            Self::InstallPlan(key) => write!(f, "InstallPlan {key}"),
            Self::Bundle(key) => write!(f, "ConfigMap {key}"),
            Self::Policy(key) => write!(f, "UpgradePolicy {key}"),
            Self::ClusterOperator => f.write_str("ClusterOperator"),
        }
    }
}

pub enum Work {
    Writes(Decision),
    Steps(Pass),
}

/// What a task's decision has found, beyond its writes.
enum Subject {
    Gone,
    Present,
    /// A plan that has something to be done to it.
    Due(Pass),
}

pub struct SubscriptionController {
    pub caches: Caches,
    pub settings: Settings,
    pub answerer: Answerer,
    pub events: Recorder,
    pub pulls: Pulls,
    pub blockers: Blockers,
    pub refusals: Mutex<HashMap<Task, Refusals>>,
}

impl SubscriptionController {
    fn decide<T>(
        &self,
        task: &Task,
        snapshot: &Snapshot<'_, Answerer>,
        decide: impl FnOnce(&Context) -> T,
    ) -> (T, Decision) {
        let cluster = CachedCluster { snapshot, caches: &self.caches, pulls: &self.pulls, blockers: &self.blockers };
        let refusals = self.refusals.lock().get(task).cloned().unwrap_or_default();
        let context = Context::new(&cluster, &self.settings, &refusals, snapshot.now());
        let outcome = decide(&context);
        (outcome, context.finish())
    }

    /// Hands a task's subject to the planner. Returns None if the subject is gone.
    fn dispatch(&self, task: &Task, snapshot: &Snapshot<'_, Answerer>, context: &Context) -> Option<Subject> {
        let caches = &self.caches;
        match task {
            Task::Source(key) => source::plan(context, &*snapshot.get(caches.sources.cache(), key)?),
            Task::Subscriptions(namespace) => {
                let has_subscriptions = !snapshot.in_namespace(&caches.subscriptions, namespace).is_empty();
                if !has_subscriptions && snapshot.in_namespace(&caches.plans, namespace).is_empty() {
                    return None;
                }
                subscription::plan(context, namespace);
            }
            Task::InstallPlan(key) => {
                let plan = snapshot.get(&caches.plans, key)?;
                if let Some(action) = install_plan::plan(context, &plan) {
                    if !plan.status.message.is_empty() {
                        // What the plan lacks may be a kind, or a CRD may be in its way.
                        snapshot.depend_on(caches.crds.topic_of_all());
                    }
                    return Some(Subject::Due(Pass { plan, action }));
                }
            }
            Task::Bundle(key) => {
                bundle::plan(context, &*snapshot.get(&caches.config_maps, key).filter(|it| it.is_filled)?)
            }
            Task::Policy(key) => policy::plan(context, &*snapshot.get(&caches.policies, key)?),
            Task::ClusterOperator => {
                let cache = caches.cluster_operators.as_ref()?;
                if snapshot.get(&caches.crds, &ObjectKey::cluster(CLUSTER_OPERATOR_CRD)).is_some() {
                    let live = snapshot.get(cache, &ObjectKey::cluster(&self.settings.status_name));
                    cluster_operator::plan(context, live.as_deref());
                }
            }
        }
        Some(Subject::Present)
    }

    async fn write(&self, task: &Task, decision: &Decision, applier: &Applier<'_>) -> anyhow::Result<()> {
        let executor = Executor {
            applier,
            client: &self.answerer.client,
            csvs: &self.caches.csvs,
            events: &self.events,
            pulls: &self.pulls,
        };
        let mut failure = None;
        for write in &decision.reports {
            failure = failure.or(executor.make(write).await.err());
        }
        let mut before = self.refusals.lock().remove(task).unwrap_or_default();
        let mut refusals = Refusals::new();
        for write in &decision.attempts {
            let Err(error) = executor.make(write).await else { continue };
            if let Some(target) = write.target()
                && (error.is_refusal() || error.cause == Cause::NamespaceTerminating)
            {
                // A message can name a pod by its random name, and the status should not change with each attempt.
                refusals.insert(target.clone(), before.remove(target).unwrap_or_else(|| error.message.clone()));
            }
            failure.get_or_insert(error);
        }
        if !refusals.is_empty() {
            self.refusals.lock().insert(task.clone(), refusals);
        }
        failure.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Controller for SubscriptionController {
    type Task = Task;
    type Lookups = Answerer;
    type Writes = Work;
    // A plan holds its bundle in memory while it runs, so few run at once.
    const QUEUES: &[QueueSpec] =
        &[QueueSpec::new("subscriptions", 4), QueueSpec::new("installplans", 2), QueueSpec::new("catalogsources", 2)];

    fn queue_of(task: &Task) -> &'static str {
        match task {
            Task::Subscriptions(_) => "subscriptions",
            Task::InstallPlan(_) => "installplans",
            Task::Source(_) | Task::Bundle(_) | Task::Policy(_) | Task::ClusterOperator => "catalogsources",
        }
    }

    fn initial_tasks(&self) -> Vec<Task> {
        self.caches.cluster_operators.iter().map(|_| Task::ClusterOperator).collect()
    }

    fn lookups(&self) -> &Answerer {
        &self.answerer
    }

    fn plan(&self, task: &Task, snapshot: &Snapshot<'_, Answerer>) -> Plan<Work> {
        let (subject, decision) = self.decide(task, snapshot, |context| self.dispatch(task, snapshot, context));
        let wake = decision.wake;
        // While a plan runs, its CSV is there and its CRDs are not. That is no state to report or resolve in.
        let lock = match task {
            Task::Subscriptions(namespace) if !decision.is_empty() => Some(Lock::exclusive(&**namespace)),
            _ => None,
        };
        let plan = match subject.unwrap_or(Subject::Gone) {
            Subject::Due(pass) => {
                let namespace = pass.plan.id.namespace();
                // The next upgrade's plan undoes what is written after a success, so the two must not overlap.
                let lock = match pass.action {
                    Action::Run { stage: Stage::AfterSuccess(_), .. } => Lock::exclusive(namespace),
                    _ => Lock::shared(namespace),
                };
                Plan::new(Work::Steps(pass)).locks([lock])
            }
            Subject::Present => Plan::new(Work::Writes(decision)).locks(lock),
            Subject::Gone => Plan::new(Work::Writes(decision)).retire(true),
        };
        plan.wake_at(wake)
    }

    async fn apply(&self, task: &Task, work: &Work, applier: &Applier<'_>) -> anyhow::Result<()> {
        let Self { caches, settings, events, answerer: Answerer { client, series, .. }, .. } = self;
        let decision = match work {
            Work::Steps(pass) => return Runner { applier, client, caches, settings, events, series }.run(pass).await,
            Work::Writes(decision) => decision,
        };
        let written = self.write(task, decision, applier).await;
        if let Task::Subscriptions(namespace) = task {
            series.synced(namespace, &caches.subscriptions);
            applier.read(|_| self.blockers.watch(namespace, &decision.blockers)).await?;
        }
        written
    }

    async fn report_unknown(&self, task: &Task, unknown: &Unknown, applier: &Applier<'_>) -> anyhow::Result<()> {
        // A first list that is slow is no fault, and `/readyz` tells of it.
        let Task::Subscriptions(namespace) = task else { return Ok(()) };
        if matches!(unknown, Unknown::Loading(_)) {
            return Ok(());
        }
        let report = |context: &Context| subscription::report_stall(context, namespace, &unknown.to_string());
        // If the Subscriptions themselves cannot be read, the API server is most likely away and can be told nothing.
        match reconciler::peek(|snapshot| self.decide(task, snapshot, report).1) {
            (decision, None) => self.write(task, &decision, applier).await,
            (_, Some(_)) => Ok(()),
        }
    }
}
