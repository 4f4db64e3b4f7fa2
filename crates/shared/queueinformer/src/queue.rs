use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt::Display,
    hash::Hash,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::{
    sync::CancellationToken,
    time::{DelayQueue, delay_queue},
};

use crate::{Metrics, backoff::Backoff, metrics::QueueMetrics};

const RETRY: Backoff = Backoff { first: Duration::from_millis(50), most: Duration::from_secs(60) };
/// A reconcile that takes longer is dropped and counts as a failure.
const DEADLINE: Duration = Duration::from_secs(120);
/// The most keys that run without a worker. Each may hold a connection and a place in the API server's queue.
const MOST_SET_ASIDE: usize = 256;
/// Timers run on the monotonic clock and deadlines on the wall clock, so a distant deadline is checked again daily.
const LONGEST_TIMER: Duration = Duration::from_secs(24 * 60 * 60);

/// Keys waiting to be reconciled, first come first served. Clones share the queue.
///
/// A key that is already waiting is not added twice, and one added while it runs is run once more afterwards.
pub struct Queue<K>(Arc<Shared<K>>);

impl<K> Clone for Queue<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct Shared<K> {
    name: &'static str,
    state: Mutex<State<K>>,
    added: Notify,
    /// `None` while a key has a worker or waits for one.
    idle_since: watch::Sender<Option<Instant>>,
    metrics: QueueMetrics,
}

struct State<K> {
    line: VecDeque<(K, Instant)>,
    due: HashSet<K>,
    running: HashSet<K>,
    /// The running keys that have given their worker back.
    set_aside: HashSet<K>,
}

impl<K> State<K> {
    fn busy_workers(&self) -> usize {
        self.running.len() - self.set_aside.len()
    }
}

impl<K: Clone + Eq + Hash + Display> Queue<K> {
    /// An empty queue; `name` appears in logs and metrics.
    pub fn new(name: &'static str, metrics: &Metrics) -> Self {
        let state = Mutex::new(State {
            line: VecDeque::new(),
            due: HashSet::new(),
            running: HashSet::new(),
            set_aside: HashSet::new(),
        });
        let idle_since = watch::Sender::new(Some(Instant::now()));
        Self(Arc::new(Shared { name, state, added: Notify::new(), idle_since, metrics: metrics.queue(name) }))
    }

    /// Makes `key` due now, whatever its backoff or timer: something that it depends on has changed.
    pub fn add(&self, key: K) {
        let mut state = self.0.state.lock();
        if state.due.insert(key.clone()) && !state.running.contains(&key) {
            state.line.push_back((key, Instant::now()));
            self.0.added.notify_one();
        }
        self.publish(&state);
    }

    /// Gives the worker of a running key to the next in line, for a reconcile that is stuck on something slow.
    ///
    /// The reconcile goes on, and the key still runs only once at a time. It no longer keeps the queue from being idle.
    pub fn set_aside(&self, key: &K) {
        let mut state = self.0.state.lock();
        if state.running.contains(key) && state.set_aside.len() < MOST_SET_ASIDE {
            state.set_aside.insert(key.clone());
            self.0.added.notify_one();
            self.publish(&state);
        }
    }

    /// Waits until no key has been due or running for `period`. Lets bulk work give way to this queue.
    pub async fn idle_for(&self, period: Duration) {
        let mut idle_since = self.0.idle_since.subscribe();
        loop {
            let since = *idle_since.borrow_and_update();
            match since {
                Some(since) if since.elapsed() >= period => return,
                Some(since) => sleep_until(since + period).await,
                // The sender lives as long as `self`.
                None => drop(idle_since.changed().await),
            }
        }
    }

    /// Reconciles up to `workers` keys at a time until `stop` is cancelled, then lets those in progress finish.
    ///
    /// `Ok(Some(delay))` asks to run again after that long at the latest. An error is retried with backoff, for ever.
    pub async fn run<E: Display>(
        &self,
        workers: usize,
        stop: &CancellationToken,
        reconcile: impl AsyncFn(K) -> Result<Option<Duration>, E>,
    ) {
        let attempt = async |key: K| {
            let started = Instant::now();
            let outcome = match timeout(DEADLINE, reconcile(key.clone())).await {
                Ok(outcome) => outcome.map_err(|error| format!("{error:#}")),
                Err(_) => Err(format!("gave up after {} s", DEADLINE.as_secs())),
            };
            self.0.metrics.duration.observe(started.elapsed().as_secs_f64());
            (key, outcome)
        };
        let mut running = FuturesUnordered::new();
        let mut timers = DelayQueue::new();
        let mut timer_of: HashMap<K, delay_queue::Key> = HashMap::new();
        let mut failures: HashMap<K, u32> = HashMap::new();
        while !stop.is_cancelled() {
            while let Some(key) = self.take(workers) {
                if let Some(timer) = timer_of.remove(&key) {
                    // Woken early, so its inputs changed and its past failures say nothing about the next.
                    timers.remove(&timer);
                    failures.remove(&key);
                }
                running.push(attempt(key));
            }
            tokio::select! {
                Some((key, outcome)) = running.next() => {
                    if let Some(delay) = self.next_delay(&key, outcome, &mut failures) {
                        timer_of.insert(key.clone(), timers.insert(key.clone(), delay.min(LONGEST_TIMER)));
                    }
                    self.release(key);
                    // Reconciles that never wait would otherwise starve the watches and the health server.
                    tokio::task::consume_budget().await;
                }
                Some(expired) = timers.next() => {
                    timer_of.remove(expired.get_ref());
                    self.add(expired.into_inner());
                }
                () = self.0.added.notified() => {}
                () = stop.cancelled() => {}
            }
        }
        while let Some((key, _)) = running.next().await {
            self.release(key);
        }
    }

    fn next_delay(
        &self,
        key: &K,
        outcome: Result<Option<Duration>, String>,
        failures: &mut HashMap<K, u32>,
    ) -> Option<Duration> {
        match outcome {
            Ok(again) => {
                self.0.metrics.successes.inc();
                failures.remove(key);
                again
            }
            Err(error) => {
                self.0.metrics.errors.inc();
                let count = failures.entry(key.clone()).or_default();
                *count = count.saturating_add(1);
                // A single failure is mostly a lost race, and a lasting failure need not be logged as a warning every
                // time.
                if *count > 1 && count.is_power_of_two() {
                    tracing::warn!(queue = self.0.name, %key, attempts = *count, error, "reconcile failed; retrying");
                } else {
                    tracing::debug!(queue = self.0.name, %key, attempts = *count, error, "reconcile failed; retrying");
                }
                Some(RETRY.after(*count))
            }
        }
    }

    fn take(&self, workers: usize) -> Option<K> {
        let mut state = self.0.state.lock();
        if state.busy_workers() >= workers {
            return None;
        }
        let (key, since) = state.line.pop_front()?;
        state.due.remove(&key);
        state.running.insert(key.clone());
        self.0.metrics.wait.observe(since.elapsed().as_secs_f64());
        self.publish(&state);
        Some(key)
    }

    fn release(&self, key: K) {
        let mut state = self.0.state.lock();
        state.running.remove(&key);
        state.set_aside.remove(&key);
        if state.due.contains(&key) {
            state.line.push_back((key, Instant::now()));
        }
        self.publish(&state);
    }

    fn publish(&self, state: &State<K>) {
        self.0.metrics.depth.set(state.due.len() as i64);
        let is_idle = state.line.is_empty() && state.busy_workers() == 0;
        if is_idle != self.0.idle_since.borrow().is_some() {
            self.0.idle_since.send_replace(is_idle.then(Instant::now));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn queue() -> Queue<u32> {
        Queue::new("test", &Metrics::new(&prometheus::Registry::new()).unwrap())
    }

    /// Runs the queue for `span` of paused time, and returns each run's key and start.
    async fn runs(
        queue: &Queue<u32>,
        workers: usize,
        span: Duration,
        reconcile: impl AsyncFn(u32) -> Result<Option<Duration>, &'static str>,
    ) -> Vec<(u32, Duration)> {
        let stop = CancellationToken::new();
        let start = Instant::now();
        let seen = RefCell::new(Vec::new());
        let run = queue.run(workers, &stop, async |key| {
            seen.borrow_mut().push((key, start.elapsed()));
            reconcile(key).await
        });
        tokio::join!(run, async {
            sleep(span).await;
            stop.cancel();
        });
        seen.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn keys_merge_keep_their_order_and_share_the_workers() {
        let queue = queue();
        [1, 2, 1, 3, 2].into_iter().for_each(|key| queue.add(key));
        let seen = runs(&queue, 2, SECOND * 9, async |_| {
            sleep(SECOND).await;
            Ok(None)
        });
        assert_eq!(seen.await, [(1, Duration::ZERO), (2, Duration::ZERO), (3, SECOND)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_added_while_it_runs_runs_once_more_afterwards() {
        let queue = queue();
        let first = Cell::new(true);
        queue.add(1);
        let seen = runs(&queue, 4, SECOND * 9, async |key| {
            if first.replace(false) {
                queue.add(key);
                queue.add(key);
            }
            sleep(SECOND).await;
            Ok(None)
        });
        assert_eq!(seen.await, [(1, Duration::ZERO), (1, SECOND)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_that_is_set_aside_frees_its_worker_and_still_runs_once_at_a_time() {
        let queue = queue();
        let start = Instant::now();
        [1, 2, 3].into_iter().for_each(|key| queue.add(key));
        let work = runs(&queue, 1, SECOND * 40, async |key| {
            sleep(SECOND).await;
            if key == 1 {
                queue.set_aside(&key);
                queue.add(key);
                sleep(SECOND * 30).await;
            }
            Ok(None)
        });
        let idle = async {
            queue.idle_for(SECOND).await;
            start.elapsed()
        };
        let (seen, idle) = tokio::join!(work, idle);
        assert_eq!(seen, [(1, Duration::ZERO), (2, SECOND), (3, SECOND * 2), (1, SECOND * 31)]);
        assert_eq!(idle, SECOND * 4);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_and_are_never_given_up() {
        let queue = queue();
        queue.add(1);
        let seen = runs(&queue, 1, SECOND * 3600, async |_| Err("no")).await;
        assert!((65..95).contains(&seen.len()), "{}", seen.len());
        assert!(seen.last().unwrap().1 > SECOND * 3530);
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_fires_once_and_a_hung_reconcile_is_retried() {
        let queue = queue();
        let count = Cell::new(0);
        queue.add(1);
        let seen = runs(&queue, 1, SECOND * 900, async |_| match count.replace(count.get() + 1) {
            0 => Ok(Some(SECOND * 10)),
            1 => std::future::pending().await,
            _ => Ok(None),
        });
        assert_eq!(seen.await.iter().map(|(_, at)| at.as_secs()).collect::<Vec<_>>(), [0, 10, 130]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_shorter_than_the_period_is_not_idleness() {
        let queue = queue();
        let start = Instant::now();
        let again = Cell::new(Some(SECOND));
        queue.add(1);
        let work = runs(&queue, 1, SECOND * 9, async |_| Ok(again.take()));
        let idle = async {
            queue.idle_for(SECOND * 2).await;
            start.elapsed()
        };
        assert_eq!(tokio::join!(work, idle).1, SECOND * 3);
    }

    #[tokio::test(start_paused = true)]
    async fn stopping_finishes_what_runs_and_starts_nothing() {
        let queue = queue();
        let finished = Cell::new(0);
        [1, 2].into_iter().for_each(|key| queue.add(key));
        let seen = runs(&queue, 1, SECOND, async |_| {
            sleep(SECOND * 5).await;
            finished.set(finished.get() + 1);
            Ok(None)
        });
        assert_eq!((seen.await.len(), finished.get()), (1, 1));
    }
}
