//! The controller: queues of tasks, worked on while this replica may write.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use olm_plan::{Kind, Lane, Object, Plan, Settings, Task};
use operator_runtime::Runtime;
use parking_lot::Mutex;
use queueinformer::{Informers, Queue, Topic, Wakeups};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    api::Api,
    apply::Applier,
    caches::Caches,
    metrics,
    observer::{Observer, Stale},
    snapshot::{Answer, Answers},
    surroundings::Surroundings,
};

const INSTALL_WORKERS: usize = 8;
/// Many, so that a tenant's few copies never wait for a worker. Their requests are bounded elsewhere.
const FAN_OUT_WORKERS: usize = 16;
const SUMMARY_WORKERS: usize = 16;
/// How long a summary waits for the rest of a burst.
const GATHER: Duration = Duration::from_millis(250);

/// The tasks, and what wakes each.
struct Agenda {
    installs: Queue<Task>,
    fan_outs: Queue<Task>,
    summaries: Queue<Task>,
    wakeups: Wakeups<Task>,
    /// A standby keeps its caches warm, but no tasks.
    is_open: AtomicBool,
}

impl Agenda {
    fn add(&self, task: Task) {
        match task.lane() {
            _ if !self.is_open.load(Ordering::Relaxed) => {}
            Lane::Install => self.installs.add(task),
            Lane::FanOut => self.fan_outs.add(task),
            Lane::Summary => self.summaries.add(task),
        }
    }

    fn wake(&self, topics: &[Topic]) {
        self.wakeups.woken_by(topics).into_iter().for_each(|task| self.add(task));
    }

    /// Adds the tasks that a change brings into being. Those that were there before know what to be woken by.
    fn take_note(&self, old: Option<&dyn Object>, new: Option<&dyn Object>, settings: &Settings) {
        let arising =
            |object: Option<&dyn Object>| object.map(|object| Task::arising_from(object, settings)).unwrap_or_default();
        let (mut before, now) = (arising(old), arising(new));
        before.sort_unstable();
        now.into_iter().filter(|task| before.binary_search(task).is_err()).for_each(|task| self.add(task));
    }
}

/// Runs the controller until the process is told to stop.
///
/// `pod` is the namespace and name of our own pod. With it, we hold still beside another `olm-operator`.
pub async fn run(runtime: Runtime, settings: Settings, pod: Option<(String, String)>) -> anyhow::Result<()> {
    let series = queueinformer::Metrics::new(runtime.registry())?;
    let informers = Informers::new(runtime.client(), &series, runtime.shutdown().clone());
    let reports = !settings.status_name.is_empty() || !settings.package_status_name.is_empty();
    let caches = Caches::start(&informers, |kind| kind != Kind::ClusterOperator || reports);
    let agenda = Arc::new(Agenda {
        installs: Queue::new("installs", &series),
        fan_outs: Queue::new("copies", &series),
        summaries: Queue::new("summaries", &series),
        wakeups: Wakeups::default(),
        is_open: AtomicBool::new(false),
    });
    let shared_settings = Arc::new(settings.clone());
    for cache in caches.iter() {
        let (for_topics, for_changes, settings) = (agenda.clone(), agenda.clone(), shared_settings.clone());
        cache.on_topics(move |topics| for_topics.wake(topics));
        cache.on_change(move |change| for_changes.take_note(change.old, change.new, &settings));
    }
    let listener = Arc::new({
        let agenda = agenda.clone();
        move |topics: &[Topic]| agenda.wake(topics)
    });
    let observer = Arc::new(Observer::new(Api(runtime.client()), informers, caches, settings, listener));
    let surroundings = Surroundings::new(&observer, &runtime, pod)?;
    let upgrades = metrics::register(runtime.registry(), &observer)?;

    let controller = Controller {
        agenda: &agenda,
        observer: &observer,
        applier: Applier::new(&observer, &runtime, agenda.installs.clone(), upgrades),
        exclusive: tokio::sync::Mutex::default(),
        kept: Mutex::default(),
    };
    if runtime.shutdown().run_until_cancelled(observer.informers.synced()).await.is_some() {
        surroundings.refresh();
        tokio::select! {
            () = controller.serve(&runtime, &surroundings) => {}
            () = surroundings.follow() => {}
        }
    }
    Ok(())
}

struct Controller<'a> {
    agenda: &'a Agenda,
    observer: &'a Observer,
    applier: Applier<'a>,
    exclusive: tokio::sync::Mutex<()>,
    /// What a task needs again next time: its watches on pods, and a certificate that it has yet to store.
    kept: Mutex<HashMap<Task, Answers>>,
}

impl Controller<'_> {
    async fn serve(&self, runtime: &Runtime, surroundings: &Surroundings) {
        while runtime.shutdown().run_until_cancelled(surroundings.until_alone(true)).await.is_some()
            && runtime.leading().await
        {
            let stop = runtime.shutdown().child_token();
            let interruption = async {
                tokio::select! {
                    biased;
                    () = surroundings.until_alone(false) => {}
                    () = runtime.leadership().lost() => {}
                    () = stop.cancelled() => {}
                }
                stop.cancel();
            };
            tokio::join!(biased; interruption, self.work(&stop));
        }
    }

    async fn work(&self, stop: &CancellationToken) {
        let (agenda, settings) = (self.agenda, &self.observer.settings);
        tracing::info!("caches are synced; reconciling");
        agenda.is_open.store(true, Ordering::Relaxed);
        Task::standing(settings).into_iter().for_each(|task| agenda.add(task));
        for cache in self.observer.caches.iter() {
            cache.all().iter().for_each(|object| agenda.take_note(None, Some(&**object), settings));
        }
        let reconcile = async |task| Box::pin(self.reconcile(task)).await;
        tokio::join!(
            agenda.installs.run(INSTALL_WORKERS, stop, &reconcile),
            agenda.fan_outs.run(FAN_OUT_WORKERS, stop, &reconcile),
            agenda.summaries.run(SUMMARY_WORKERS, stop, &reconcile),
        );
        agenda.is_open.store(false, Ordering::Relaxed);
        self.kept.lock().clear();
    }

    async fn reconcile(&self, task: Task) -> anyhow::Result<Option<Duration>> {
        if task.lane() == Lane::Summary {
            sleep(GATHER).await;
        }
        let mut answers = self.kept.lock().remove(&task).unwrap_or_default();
        let outcome = self.converge(&task, &mut answers).await;
        answers.retain(|_, answer| match answer {
            Answer::Pods(_) => true,
            Answer::Certificate(_) => outcome.is_err(),
            _ => false,
        });
        if !answers.is_empty() {
            self.kept.lock().insert(task, answers);
        }
        match outcome {
            // The watch has said what is wrong, and its recovery wakes the task.
            Err(error) if error.is::<Stale>() => Ok(None),
            outcome => Ok(outcome?.map(|time| Timestamp::now().duration_until(time).try_into().unwrap_or_default())),
        }
    }

    /// One plan. Its writes change the caches, which wakes the task to plan again until nothing is left to do.
    async fn converge(&self, task: &Task, answers: &mut Answers) -> anyhow::Result<Option<Timestamp>> {
        let mut plan = self.plan(task, answers).await?;
        let _alone = if plan.exclusive {
            let alone = self.exclusive.lock().await;
            plan = self.plan(task, answers).await?;
            Some(alone)
        } else {
            None
        };
        match task.lane() {
            Lane::FanOut => self.applier.side_by_side(&plan).await?,
            Lane::Install | Lane::Summary => self.applier.in_order(&plan).await?,
        }
        Ok(plan.wake)
    }

    async fn plan(&self, task: &Task, answers: &mut Answers) -> anyhow::Result<Plan> {
        let wakeups = &self.agenda.wakeups;
        let plan = self
            .observer
            .observe(answers, |world| task.plan(world), |topics| wakeups.set(task.clone(), topics))
            .await?;
        if plan.retired {
            wakeups.set(task.clone(), Vec::new());
        }
        Ok(plan)
    }
}
