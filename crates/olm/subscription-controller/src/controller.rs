//! The tasks, and the way from each to its decision and its writes.

use std::{collections::HashMap, fmt, sync::Arc};

use operator_runtime::Recorder;
use parking_lot::Mutex;
use queueinformer::ObjectKey;
use reconciler::{Applier, Cause, Controller, Lock, Plan, QueueSpec, Snapshot};

use crate::{
    bundle::Pulls,
    caches::Caches,
    cluster_operator::Reporter,
    install_plan::{self, Pass, Runner},
    lookups::Answerer,
    settings::Settings,
    source, subscription,
    world::World,
    writes::Writes,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Task {
    Source(ObjectKey),
    /// The Subscriptions of this namespace.
    Subscriptions(Arc<str>),
    InstallPlan(ObjectKey),
    ClusterOperator,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(key) => write!(f, "CatalogSource {key}"),
            Self::Subscriptions(namespace) => write!(f, "Subscriptions in {namespace}"),
            Self::InstallPlan(key) => write!(f, "InstallPlan {key}"),
            Self::ClusterOperator => f.write_str("ClusterOperator"),
        }
    }
}

pub enum Work {
    Writes(Writes),
    Steps(Pass),
}

pub struct CatalogController {
    pub caches: Caches,
    pub settings: Settings,
    pub answerer: Answerer,
    pub events: Recorder,
    pub pulls: Pulls,
    pub reporter: Option<Reporter>,
    /// Why the last attempt of a task was turned down, for as long as it is.
    pub refusals: Mutex<HashMap<Task, String>>,
}

impl Controller for CatalogController {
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
            Task::Source(_) | Task::ClusterOperator => "catalogsources",
        }
    }

    fn initial_tasks(&self) -> Vec<Task> {
        self.reporter.iter().map(|_| Task::ClusterOperator).collect()
    }

    fn lookups(&self) -> &Answerer {
        &self.answerer
    }

    fn plan(&self, task: &Task, snapshot: &Snapshot<'_, Answerer>) -> Plan<Work> {
        let mut world = World::new(snapshot, &self.caches, &self.settings, &self.pulls);
        world.refusal = self.refusals.lock().get(task).cloned();
        let nothing = || Plan::new(Work::Writes(Writes::default()));
        let plan = match task {
            Task::Source(key) => match world.source(key) {
                Some(source) => Plan::new(Work::Writes(source::plan(&world, &source))),
                None => nothing().retire(true),
            },
            Task::Subscriptions(namespace) => {
                let (writes, is_empty) = subscription::plan(&world, namespace);
                // While a plan runs, its CSV is there and its CRDs are not. That is no state to report or resolve in.
                let lock = (!writes.is_empty()).then(|| Lock::exclusive(&**namespace));
                Plan::new(Work::Writes(writes)).locks(lock).retire(is_empty)
            }
            Task::InstallPlan(key) => {
                match snapshot.get(&self.caches.plans, key).map(|it| install_plan::plan(&world, it)) {
                    Some(Some(pass)) => Plan::new(Work::Steps(pass)).locks([Lock::shared(key.namespace())]),
                    Some(None) => nothing(),
                    None => nothing().retire(true),
                }
            }
            Task::ClusterOperator => {
                Plan::new(Work::Writes(self.reporter.as_ref().map(|it| it.plan(&world)).unwrap_or_default()))
            }
        };
        plan.wake_at(world.next_wake())
    }

    async fn apply(&self, task: &Task, work: &Work, applier: &Applier<'_>) -> anyhow::Result<()> {
        let Self { caches, settings, events, answerer: Answerer { client, series, .. }, .. } = self;
        let writes = match work {
            Work::Steps(pass) => return Runner { applier, client, caches, settings, events, series }.run(pass).await,
            Work::Writes(writes) => writes,
        };
        if let Task::Subscriptions(namespace) = task {
            series.synced(namespace, &caches.subscriptions);
        }
        let (mut failure, mut refusal) = (None, None);
        for write in &writes.reports {
            failure = failure.or(write.make(applier, events, &self.pulls).await.err());
        }
        for write in &writes.attempts {
            if let Err(error) = write.make(applier, events, &self.pulls).await {
                if error.is_refusal() || error.cause == Cause::NamespaceTerminating {
                    refusal.get_or_insert(error.message.clone());
                }
                failure.get_or_insert(error);
            }
        }
        let mut refusals = self.refusals.lock();
        match refusal {
            // A message can name a pod by its random name, and the status should not change with each attempt.
            Some(refusal) => drop(refusals.entry(task.clone()).or_insert(refusal)),
            None => drop(refusals.remove(task)),
        }
        failure.map_or(Ok(()), |error| Err(error.into()))
    }
}
