//! The tasks that are due, and what wakes each of the others.

use std::{
    fmt::Display,
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use queueinformer::{Cache, Metrics, Queue, Topic, Wakeups};

/// One of a controller's queues.
#[derive(Clone, Copy, Debug)]
pub struct QueueSpec {
    name: &'static str,
    pub(crate) workers: usize,
    pub(crate) delay: Duration,
}

impl QueueSpec {
    /// `name` appears in logs and metrics, so it has to be unique in the process.
    pub const fn new(name: &'static str, workers: usize) -> Self {
        Self { name, workers, delay: Duration::ZERO }
    }

    /// Has each task wait this long before it is planned, so that it takes in a burst of changes at once.
    #[must_use]
    pub const fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

type Wake = dyn Fn(&[Topic]) + Send + Sync;

/// Wakes the tasks of an engine, for sources that come and go while it runs. Cheap to clone.
#[derive(Clone)]
pub struct Waker(Arc<Wake>);

impl Waker {
    /// Wakes nobody, for code that also runs without an engine.
    pub fn none() -> Self {
        Self(Arc::new(|_| {}))
    }

    /// Has each change to `cache` wake the tasks that read what changed.
    pub fn follow<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>) {
        let waker = self.clone();
        cache.on_topics(move |topics| waker.wake(topics));
    }

    /// Wakes the tasks that depend on any of `topics`.
    pub fn wake(&self, topics: &[Topic]) {
        (self.0)(topics);
    }
}

pub(crate) struct Queues<T> {
    pub all: Vec<(QueueSpec, Queue<T>)>,
    queue_of: fn(&T) -> &'static str,
    wakeups: Wakeups<T>,
    /// Counts the announcements of changes.
    changes: AtomicU64,
    /// A standby keeps its caches warm, but no tasks.
    is_open: AtomicBool,
}

impl<T: Clone + Ord + Hash + Display + Send + Sync + 'static> Queues<T> {
    pub fn new(specs: &[QueueSpec], queue_of: fn(&T) -> &'static str, metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self {
            all: specs.iter().map(|spec| (*spec, Queue::new(spec.name, metrics))).collect(),
            queue_of,
            wakeups: Wakeups::default(),
            changes: AtomicU64::new(0),
            is_open: AtomicBool::new(false),
        })
    }

    pub fn waker(self: &Arc<Self>) -> Waker {
        let queues = self.clone();
        Waker(Arc::new(move |topics| {
            queues.changes.fetch_add(1, Ordering::SeqCst);
            queues.wakeups.woken_by(topics).into_iter().for_each(|task| queues.add(task));
        }))
    }

    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Ordering::SeqCst);
    }

    pub fn add(&self, task: T) {
        if !self.is_open.load(Ordering::SeqCst) {
            return;
        }
        let name = (self.queue_of)(&task);
        if let Some((_, queue)) = self.all.iter().find(|(spec, _)| spec.name == name).or(self.all.first()) {
            queue.add(task);
        }
    }

    /// Adds the tasks that are in `now` but not in `before`. Existing tasks are woken by what they read.
    pub fn add_new(&self, mut before: Vec<T>, now: Vec<T>) {
        before.sort_unstable();
        for task in now {
            if before.binary_search(&task).is_err() {
                self.add(task);
            }
        }
    }

    /// To be noted before a task reads anything, and passed to [`subscribe`](Self::subscribe).
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::SeqCst)
    }

    /// Replaces what wakes `task`.
    pub fn subscribe(&self, task: &T, topics: Vec<Topic>, changes_before_reading: u64) {
        self.wakeups.set(task.clone(), topics);
        // Another thread changed something while the task was planned, and could not yet know whether to wake it.
        if self.changes() != changes_before_reading {
            self.add(task.clone());
        }
    }

    pub fn unsubscribe(&self, task: &T) {
        self.wakeups.set(task.clone(), Vec::new());
    }
}
