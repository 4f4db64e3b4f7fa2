//! The loop: take a task, plan it, take its locks, carry the plan out.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::join_all};
use jiff::Timestamp;
use parking_lot::Mutex;
use queueinformer::{Cache, Metrics, Queue};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    applier::{Applier, BulkLimits, LULL},
    clients::Clients,
    controller::Controller,
    damper::Damper,
    locks::Locks,
    queues::{Queues, Waker},
    replies::Caches,
    snapshot::{Answers, Lookups, Snapshot, Unknown, decide_with},
    writer::Session,
};

/// The user is told only when one cause has kept a task from being planned for this long. A failing watch is retried
/// within that time, so the caches that come back one by one after an outage are not reported.
const UNKNOWN_GRACE: Duration = Duration::from_secs(16);

type TaskSource<T> = Box<dyn Fn() -> Vec<T> + Send + Sync>;

/// Runs the tasks of one controller.
pub struct Engine<C: Controller> {
    clients: Clients,
    queues: Arc<Queues<C::Task>>,
    caches: Caches,
    /// For each cache, the tasks that its objects give rise to.
    task_sources: Vec<TaskSource<C::Task>>,
    locks: Locks,
    damper: Damper,
    bulk: BulkLimits,
    memories: Mutex<HashMap<C::Task, Memory<C::Lookups>>>,
}

/// What one reconcile of a task leaves for the next. Most leave nothing.
struct Memory<L: Lookups> {
    answers: Answers<L>,
    /// Why its plans are thrown away, and since when.
    unknown: Option<(Unknown, Instant)>,
}

/// How one attempt at a task ended, if not with an error.
enum Outcome {
    /// The plan was carried out, and may name a time at which to plan again.
    Applied(Option<Timestamp>),
    /// There was no plan to carry out. What it waits for will wake the task, and so may a timer.
    Waiting(Option<Duration>),
}

impl<C: Controller> Engine<C> {
    /// An engine with no caches yet.
    pub fn new(clients: Clients, metrics: &Metrics) -> Self {
        const { assert!(!C::QUEUES.is_empty(), "a controller needs a queue") };
        let queues = Queues::new(C::QUEUES, C::queue_of, metrics);
        Self {
            clients,
            locks: Locks::new(queues.waker()),
            queues,
            caches: Caches::default(),
            task_sources: Vec::new(),
            damper: Damper::default(),
            bulk: BulkLimits::default(),
            memories: Mutex::default(),
        }
    }

    /// Has changes to `cache` wake the tasks that read them, and the replies to our writes go into it. Call this for
    /// every cache that a plan reads. Several engines may follow one cache.
    ///
    /// `tasks` gives the tasks that must exist while an object is as it is. Each is planned when it first arises, and
    /// from then on is woken by what it read.
    pub fn follow<V: ?Sized + Send + Sync + 'static>(
        &mut self,
        cache: &Cache<V>,
        tasks: impl Fn(&V) -> Vec<C::Task> + Send + Sync + 'static,
    ) {
        self.waker().follow(cache);
        self.caches.add(cache);
        let tasks = Arc::new(tasks);
        cache.on_change({
            let queues = self.queues.clone();
            let tasks = tasks.clone();
            move |change| {
                let Some(new) = change.new else { return };
                queues.add_new(change.old.map(&*tasks).unwrap_or_default(), tasks(new));
            }
        });
        let cache = cache.clone();
        self.task_sources.push(Box::new(move || cache.all().iter().flat_map(|view| tasks(view)).collect()));
    }

    /// Wakes this engine's tasks, for state that no watch fills, or for a cache that lasts only a while.
    pub fn waker(&self) -> Waker {
        self.queues.waker()
    }

    /// Plans every task, and goes on until `stop` is cancelled and the reconciles in progress have ended.
    ///
    /// Call it when the caches have been filled and this replica may write. It can be called again for a later term.
    pub async fn run(&self, controller: &C, stop: &CancellationToken) {
        self.queues.set_open(true);
        let arising = self.task_sources.iter().flat_map(|source| source());
        controller.initial_tasks().into_iter().chain(arising).for_each(|task| self.queues.add(task));
        let mut workers = Vec::new();
        for (spec, queue) in &self.queues.all {
            let reconcile = async move |task| {
                if !spec.delay.is_zero() {
                    sleep(spec.delay).await;
                }
                Box::pin(self.reconcile(controller, task, queue, stop)).await
            };
            workers.push(queue.run(spec.workers, stop, reconcile));
        }
        join_all(workers).await;
        self.queues.set_open(false);
        self.memories.lock().clear();
        self.locks.forget_waiters();
    }

    /// Returns after how long to reconcile the task again at the latest.
    async fn reconcile(
        &self,
        controller: &C,
        task: C::Task,
        queue: &Queue<C::Task>,
        stop: &CancellationToken,
    ) -> anyhow::Result<Option<Duration>> {
        let on_stall = || queue.set_aside(&task);
        let urgent = &self.queues.all[0].1;
        let lull = || {
            let urgent = urgent.clone();
            async move { urgent.idle_for(LULL).await }.boxed()
        };
        let Self { clients, caches, damper, bulk, .. } = self;
        let session = Session { clients, caches, damper, on_stall: &on_stall, signed_in: Mutex::default() };
        let applier = Applier { session, bulk, lull: &lull, stop };

        let memory = self.memories.lock().remove(&task);
        let mut memory = memory.unwrap_or(Memory { answers: Answers::<C::Lookups>::new(), unknown: None });
        let outcome = self.attempt(controller, &task, &mut memory, &applier).await;
        let was_applied = matches!(outcome, Ok(Outcome::Applied(_)));
        memory.answers.retain(|_, answer| C::Lookups::keeps(answer, was_applied));
        if !memory.answers.is_empty() || memory.unknown.is_some() {
            self.memories.lock().insert(task.clone(), memory);
        }
        Ok(match outcome? {
            Outcome::Applied(wake) => {
                wake.map(|time| Timestamp::now().duration_until(time).try_into().unwrap_or_default())
            }
            Outcome::Waiting(timer) => timer,
        })
    }

    async fn attempt(
        &self,
        controller: &C,
        task: &C::Task,
        memory: &mut Memory<C::Lookups>,
        applier: &Applier<'_>,
    ) -> anyhow::Result<Outcome> {
        let changes = AtomicU64::new(0);
        // Nothing is awaited between making the plan and taking its locks, so no other holder's writes come between.
        let plan_and_lock = |snapshot: &Snapshot<'_, C::Lookups>| {
            changes.store(self.queues.changes(), Ordering::Relaxed);
            let mut plan = controller.plan(task, snapshot);
            match self.locks.try_lock(task, std::mem::take(&mut plan.locks)) {
                Ok(guard) => Ok((plan, guard)),
                Err(refusal) => {
                    snapshot.depend_on(refusal.topic());
                    Err(refusal)
                }
            }
        };
        let on_read = |topics| self.queues.subscribe(task, topics, changes.load(Ordering::Relaxed));
        let decided =
            decide_with(controller.lookups(), &mut memory.answers, plan_and_lock, on_read, applier.session.on_stall);
        let decided = decided.await;
        let refusal = if let Ok(Ok(Err(refusal))) = &decided { Some(*refusal) } else { None };
        self.locks.note_outcome(task, refusal);
        let planned = match decided? {
            Ok(planned) => planned,
            Err(unknown) => {
                memory.unknown.take_if(|(earlier, _)| *earlier != unknown);
                let lasted = memory.unknown.get_or_insert_with(|| (unknown.clone(), Instant::now())).1.elapsed();
                if lasted < UNKNOWN_GRACE {
                    return Ok(Outcome::Waiting(Some(UNKNOWN_GRACE - lasted)));
                }
                tracing::debug!(%task, %unknown, "cannot plan");
                controller.report_unknown(task, &unknown, applier).await?;
                return Ok(Outcome::Waiting(None));
            }
        };
        memory.unknown = None;
        let Ok((plan, _guard)) = planned else { return Ok(Outcome::Waiting(None)) };
        if plan.retires {
            self.queues.unsubscribe(task);
        }
        controller.apply(task, &plan.writes, applier).await?;
        Ok(Outcome::Applied(plan.wake))
    }
}
