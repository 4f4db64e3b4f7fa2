//! What a controller brings to the engine.

use std::{fmt::Display, hash::Hash};

use jiff::Timestamp;

use crate::{
    applier::Applier,
    locks::Lock,
    queues::QueueSpec,
    snapshot::{Lookups, Snapshot, Unknown},
};

/// The tasks and policies of one controller.
pub trait Controller {
    /// One thing to look after. It names its subject and carries no state, since all follows from what is stored.
    type Task: Clone + Ord + Hash + Display + Send + Sync + 'static;
    /// What answers the questions of its plans.
    type Lookups: Lookups;
    /// What a plan says to do, in the controller's own terms.
    type Writes;

    /// The controller's queues, of which there must be at least one. The first queue is for work that users wait for:
    /// large batches of writes give way to that queue.
    const QUEUES: &[QueueSpec];

    /// The name of the queue that `task` belongs in. By default, and for a name that is none of them, the first.
    fn queue_of(_task: &Self::Task) -> &'static str {
        ""
    }

    /// The tasks that are due even in an empty cluster. All others arise from objects; see
    /// [`Engine::follow`](crate::Engine::follow).
    fn initial_tasks(&self) -> Vec<Self::Task> {
        Vec::new()
    }

    /// Its lookups.
    fn lookups(&self) -> &Self::Lookups;

    /// Works out what is due. This may be called several times for one set of writes, so it must change nothing. It
    /// runs on the thread of the watches, so heavy work belongs in a question.
    fn plan(&self, task: &Self::Task, snapshot: &Snapshot<'_, Self::Lookups>) -> Plan<Self::Writes>;

    /// Carries a plan out. Its writes change the caches, which wakes the task to plan again until nothing is left to
    /// do. After an error the task is planned again with backoff.
    fn apply(
        &self,
        task: &Self::Task,
        writes: &Self::Writes,
        applier: &Applier<'_>,
    ) -> impl Future<Output = anyhow::Result<()>>;

    /// Tells the user why `task` has had no plan for a while, for instance in its subject's status. This is called
    /// each time that the task is woken and still cannot be planned, so it must write nothing the second time.
    fn report_unknown(
        &self,
        _task: &Self::Task,
        _unknown: &Unknown,
        _applier: &Applier<'_>,
    ) -> impl Future<Output = anyhow::Result<()>> {
        async { Ok(()) }
    }
}

/// What is due for one task.
#[derive(Debug)]
pub struct Plan<W> {
    pub(crate) writes: W,
    pub(crate) locks: Vec<Lock>,
    pub(crate) wake: Option<Timestamp>,
    pub(crate) retires: bool,
}

impl<W> Plan<W> {
    /// A plan to make `writes`, and then to wait until something that it read changes.
    pub fn new(writes: W) -> Self {
        Self { writes, locks: Vec::new(), wake: None, retires: false }
    }

    /// Has the plan carried out only under these locks. Take none for a plan that writes nothing.
    #[must_use]
    pub fn locks(self, locks: impl IntoIterator<Item = Lock>) -> Self {
        Self { locks: locks.into_iter().collect(), ..self }
    }

    /// Has the task planned again at `time`, even if nothing has changed.
    #[must_use]
    pub fn wake_at(self, time: Option<Timestamp>) -> Self {
        Self { wake: time, ..self }
    }

    /// Says whether the task's subject is gone. If so the task is forgotten, until an object gives rise to it again.
    #[must_use]
    pub fn retire(self, retires: bool) -> Self {
        Self { retires, ..self }
    }
}
