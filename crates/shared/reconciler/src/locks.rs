//! Locks by key, for plans that would contradict each other if both were carried out.
//!
//! Nobody waits on a lock. A plan takes all of its locks at the moment at which it is made, or else is thrown away, and
//! its task is woken when the holder is done. So there is no deadlock, and no worker is held up.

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
}

pub(crate) struct Locks {
    /// The locks in force on each key, each with the topic of its holder.
    held: Mutex<BTreeMap<Term, Vec<(Lock, Topic)>>>,
    waker: Waker,
}

/// Releases its locks when it is dropped.
pub(crate) struct Guard<'a> {
    table: &'a Locks,
    locks: Vec<Lock>,
    holder: Topic,
}

impl Locks {
    pub fn new(waker: Waker) -> Self {
        Self { held: Mutex::default(), waker }
    }

    /// Takes all of `locks` or none. The error is the topic that is announced when the holder in the way is done.
    pub fn try_lock(&self, task: impl Hash, locks: Vec<Lock>) -> Result<Guard<'_>, Topic> {
        let mut held = self.held.lock();
        for lock in &locks {
            for (other, holder) in held.get(&lock.key).into_iter().flatten() {
                if lock.is_exclusive || other.is_exclusive {
                    return Err(*holder);
                }
            }
        }
        let holder = Topic::of(("locks of", task));
        for lock in &locks {
            held.entry(lock.key).or_default().push((*lock, holder));
        }
        Ok(Guard { table: self, locks, holder })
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
