//! Locks by key, for plans that would contradict each other if both were carried out.
//!
//! Nobody waits on a lock. A plan takes all of its locks at the moment at which it is made, or else is thrown away, and
//! its task is woken when the holder is done. So there is no deadlock, and no worker is held up.
//!
//! A holder that has kept a task out gives way to that task before taking the lock again. Otherwise a slow task that is
//! always due again, such as the retry of an InstallPlan, would keep the other task out for ever. Only a task that a
//! real holder keeps out is given way to, so giving way cannot go round in a circle.

use std::{collections::BTreeMap, hash::Hash};

use parking_lot::Mutex;
use queueinformer::{Term, Topic};

use crate::queues::Waker;

/// A claim on a key, held from when a plan is made until it has been carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lock {
    key: Term,
    is_exclusive: bool,
}

impl Lock {
    /// Keeps out every other plan with a lock on `key`.
    pub fn exclusive(key: impl Hash) -> Self {
        Self { key: Term::of(key), is_exclusive: true }
    }

    /// Keeps out only the plans with an exclusive lock on `key`.
    pub fn shared(key: impl Hash) -> Self {
        Self { key: Term::of(key), is_exclusive: false }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.key == other.key && (self.is_exclusive || other.is_exclusive)
    }
}

pub(crate) struct Locks {
    /// The locks in force on each key, each with the topic of its holder.
    held: Mutex<BTreeMap<Term, Vec<(Lock, Topic)>>>,
    /// The tasks that a holder has kept out, by their topics.
    waiting: Mutex<BTreeMap<Topic, Waiter>>,
    waker: Waker,
}

/// The locks that a task was refused since it last got in, each with the holder that was in the way.
type Waiter = Vec<(Lock, Topic)>;

/// Why a plan did not get its locks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    /// Another task holds a lock that conflicts with `wanted`.
    Held { wanted: Lock, holder: Topic },
    /// The plan's task has kept this other task out before.
    GivesWayTo(Topic),
}

impl Refusal {
    /// The topic that is announced when another try may succeed.
    pub fn topic(self) -> Topic {
        match self {
            Self::Held { holder: topic, .. } | Self::GivesWayTo(topic) => topic,
        }
    }
}

fn topic_of(task: impl Hash) -> Topic {
    Topic::of(("locks of", task))
}

/// Releases its locks when it is dropped.
pub(crate) struct Guard<'a> {
    table: &'a Locks,
    locks: Vec<Lock>,
    holder: Topic,
}

impl Locks {
    pub fn new(waker: Waker) -> Self {
        Self { held: Mutex::default(), waiting: Mutex::default(), waker }
    }

    /// Takes all of `locks` or none.
    pub fn try_lock(&self, task: impl Hash, locks: Vec<Lock>) -> Result<Guard<'_>, Refusal> {
        let mut held = self.held.lock();
        for lock in &locks {
            for (other, holder) in held.get(&lock.key).into_iter().flatten() {
                if lock.conflicts_with(other) {
                    return Err(Refusal::Held { wanted: *lock, holder: *holder });
                }
            }
        }
        let holder = topic_of(task);
        if let Some(waiter) = self.kept_out_by(holder, &locks) {
            return Err(Refusal::GivesWayTo(waiter));
        }
        for lock in &locks {
            held.entry(lock.key).or_default().push((*lock, holder));
        }
        Ok(Guard { table: self, locks, holder })
    }

    /// A task that `holder` has kept out, and that `locks` would keep out again.
    fn kept_out_by(&self, holder: Topic, locks: &[Lock]) -> Option<Topic> {
        for lock in locks {
            for (waiter, refused) in self.waiting.lock().iter() {
                if refused.iter().any(|(wanted, in_the_way)| *in_the_way == holder && wanted.conflicts_with(lock)) {
                    return Some(*waiter);
                }
            }
        }
        None
    }

    /// Notes how a task's decision has ended. Call this after every decision, since others may be giving way to the
    /// task.
    pub fn note_outcome(&self, task: impl Hash, refusal: Option<Refusal>) {
        let task = topic_of(task);
        if let Some(Refusal::Held { wanted, holder }) = refusal {
            let mut waiting = self.waiting.lock();
            let refused = waiting.entry(task).or_default();
            if !refused.contains(&(wanted, holder)) {
                refused.push((wanted, holder));
            }
            return;
        }
        let was_waiting = self.waiting.lock().remove(&task).is_some();
        if was_waiting {
            self.waker.wake(&[task]);
        }
    }

    /// For when the engine stops, and so drops its tasks.
    pub fn forget_waiters(&self) {
        self.waiting.lock().clear();
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        if self.locks.is_empty() {
            return;
        }
        let mut held = self.table.held.lock();
        for lock in &self.locks {
            let Some(holders) = held.get_mut(&lock.key) else { continue };
            holders.retain(|(_, holder)| *holder != self.holder);
            if holders.is_empty() {
                held.remove(&lock.key);
            }
        }
        drop(held);
        self.table.waker.wake(&[self.holder]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shared_locks_go_together_and_a_plan_takes_all_or_none() {
        let locks = Locks::new(Waker::none());
        let exclusive = Lock::exclusive;
        let shared = Lock::shared;
        let is_free = |wanted: &[Lock]| locks.try_lock("probe", wanted.to_vec()).is_ok();
        let first = locks.try_lock("first", vec![exclusive("a"), shared("b"), shared("b")]);
        let second = locks.try_lock("second", vec![shared("b")]);
        assert!(first.is_ok() && second.is_ok());
        assert!(!is_free(&[exclusive("a")]) && !is_free(&[shared("a")]) && !is_free(&[exclusive("b")]));
        assert!(!is_free(&[exclusive("c"), shared("a")]) && is_free(&[exclusive("c")]));
        drop(first);
        assert!(is_free(&[exclusive("a")]) && !is_free(&[exclusive("b")]));
        drop(second);
        assert!(locks.held.lock().is_empty());
    }
}
