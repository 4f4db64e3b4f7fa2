//! The cluster as one decision sees it, and the loop that fetches what the decision turns out to need.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
};

use anyhow::bail;
use jiff::Timestamp;
use queueinformer::{Cache, ObjectKey, Term, Topic, Unreadable};

use crate::writer::noticing_stall;

/// Each round of answers can lead a decision down a branch with new questions, but not for long.
const MOST_ROUNDS: usize = 8;

/// Answers what a plan needs and no cache holds: a live read, discovery, a new key, or a computation that is too heavy
/// for the thread of the watches.
pub trait Lookups {
    /// Something that a plan can ask.
    type Question: Clone + Ord;
    /// What it is told.
    type Answer;

    /// Answers the questions of one run of a plan. A question may be left out if the next run will not ask it again.
    fn answer(
        &self,
        questions: Vec<Self::Question>,
    ) -> impl Future<Output = anyhow::Result<Vec<(Self::Question, Self::Answer)>>>;

    /// Whether to keep `answer` for the task's next plan, given whether the current plan was carried out. By default no
    /// answer is kept. An answer that a plan no longer asks for is always dropped.
    fn keeps(_answer: &Self::Answer, _was_applied: bool) -> bool {
        false
    }
}

/// The lookups of a controller whose caches hold all that it needs.
pub struct NoLookups;

impl Lookups for NoLookups {
    type Question = Infallible;
    type Answer = Infallible;

    async fn answer(&self, _: Vec<Infallible>) -> anyhow::Result<Vec<(Infallible, Infallible)>> {
        Ok(Vec::new())
    }
}

pub(crate) type Answers<L> = BTreeMap<<L as Lookups>::Question, <L as Lookups>::Answer>;

/// Why a decision could not be trusted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    /// A cache has yet to be filled with this.
    #[error("still reading {0}")]
    Loading(String),
    /// The watch of this kind fails. The text says why, and what to do about it.
    #[error("the watch of {0} objects fails: {1}")]
    WatchFailing(String, String),
    /// The object of this kind and key exists, but cannot be decoded.
    #[error("{0} {1} cannot be decoded")]
    Unreadable(String, ObjectKey),
}

/// What a decision reads from. A decision never waits, so on a single thread no event comes between two of its reads.
///
/// Every read returns something plain. Where the truth is not known it returns what there is, and the decision is
/// thrown away once it is made. So a plan can take each result as true.
pub struct Snapshot<'a, L: Lookups> {
    now: Timestamp,
    answers: &'a Answers<L>,
    reads: RefCell<Reads<L::Question>>,
}

struct Reads<Q> {
    topics: Vec<Topic>,
    /// Every question, answered or not.
    asked: BTreeSet<Q>,
    unknown: Option<Unknown>,
}

impl<'a, L: Lookups> Snapshot<'a, L> {
    fn run<T>(answers: &'a Answers<L>, decision: impl FnOnce(&Self) -> T) -> (T, Reads<L::Question>) {
        let reads = RefCell::new(Reads { topics: Vec::new(), asked: BTreeSet::new(), unknown: None });
        let snapshot = Self { now: Timestamp::now(), answers, reads };
        (decision(&snapshot), snapshot.reads.into_inner())
    }

    /// The time of the snapshot.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// One object.
    pub fn get<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>, key: &ObjectKey) -> Option<Arc<V>> {
        self.read(cache, cache.topic_of_key(key), cache.get(key))
    }

    /// Every object, in key order.
    pub fn all<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>) -> Vec<Arc<V>> {
        self.read(cache, cache.topic_of_all(), cache.try_all().map(Some)).unwrap_or_else(|| cache.all())
    }

    /// The objects in one namespace, in key order.
    pub fn in_namespace<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>, namespace: &str) -> Vec<Arc<V>> {
        let entries = cache.in_namespace(namespace);
        let unreadable = entries.iter().find_map(|entry| entry.as_ref().err().cloned());
        self.read(cache, cache.topic_of_namespace(namespace), unreadable.map_or(Ok(()), Err));
        entries.into_iter().flatten().collect()
    }

    /// The objects that are indexed under `term`, in key order.
    pub fn find<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>, term: Term) -> Vec<Arc<V>> {
        self.read(cache, cache.topic_of_term(term), cache.try_find(term).map(Some)).unwrap_or_else(|| cache.find(term))
    }

    /// Throws the decision away if an undecodable object is filed under `term`, which can stand for a whole index.
    pub fn require_readable<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>, term: Term) {
        if let Err(unreadable) = cache.try_find(term) {
            self.note_unreadable(cache, unreadable);
        }
    }

    /// Throws the decision away unless `cache` is filled and its watch works, and wakes the task if that changes.
    pub fn require_synced<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>) {
        self.read(cache, cache.topic_of_health(), Ok(()));
    }

    /// The answer to `question`. If there is no answer yet, the answer is fetched and the decision is made again.
    pub fn ask(&self, question: L::Question) -> Option<&'a L::Answer> {
        let answer = self.answers.get(&question);
        self.reads.borrow_mut().asked.insert(question);
        answer
    }

    /// Wakes the task when `topic` is announced, for state that the decision reads in some other way.
    pub fn depend_on(&self, topic: Topic) {
        self.reads.borrow_mut().topics.push(topic);
    }

    fn read<V, T>(&self, cache: &Cache<V>, topic: Topic, outcome: Result<T, Unreadable>) -> T
    where
        V: ?Sized + Send + Sync + 'static,
        T: Default,
    {
        self.depend_on(topic);
        let trouble = cache.trouble();
        if trouble.is_some() || !cache.is_synced() {
            self.depend_on(cache.topic_of_health());
            self.note_unknown(match trouble {
                Some(advice) => Unknown::WatchFailing(cache.resource().kind.clone(), advice),
                None => Unknown::Loading(cache.resource().plural.clone()),
            });
        }
        outcome.unwrap_or_else(|unreadable| {
            self.note_unreadable(cache, unreadable);
            T::default()
        })
    }

    fn note_unreadable<V: ?Sized + Send + Sync + 'static>(&self, cache: &Cache<V>, Unreadable(key): Unreadable) {
        self.depend_on(cache.topic_of_key(&key));
        self.note_unknown(Unknown::Unreadable(cache.resource().kind.clone(), key));
    }

    /// The first cause is kept, since later reads may follow from it. A fault still says more than a wait.
    fn note_unknown(&self, unknown: Unknown) {
        let noted = &mut self.reads.borrow_mut().unknown;
        let is_wait = |unknown: &Unknown| matches!(unknown, Unknown::Loading(_));
        if noted.as_ref().is_none_or(|noted| is_wait(noted) && !is_wait(&unknown)) {
            *noted = Some(unknown);
        }
    }
}

/// Runs `decision` once, with no question answered. Also returns the reason to distrust the result, if there is any.
pub fn peek<L: Lookups, T>(decision: impl FnOnce(&Snapshot<'_, L>) -> T) -> (T, Option<Unknown>) {
    let answers = Answers::<L>::new();
    let (result, reads) = Snapshot::run(&answers, decision);
    (result, reads.unknown)
}

/// Runs `decision` until all that it asks has been answered. This needs no engine, so a command line can explain or
/// preview with the code that the controller acts on.
pub async fn decide<L: Lookups, T>(
    lookups: &L,
    decision: impl Fn(&Snapshot<'_, L>) -> T,
) -> anyhow::Result<Result<T, Unknown>> {
    decide_with(lookups, &mut Answers::<L>::new(), decision, drop, || {}).await
}

/// As [`decide`], starting from `answers` and leaving there just those that were used.
///
/// `on_read` is told what each run read before anything can change, and `on_stall` if a lookup takes long.
pub(crate) async fn decide_with<L: Lookups, T>(
    lookups: &L,
    answers: &mut Answers<L>,
    decision: impl Fn(&Snapshot<'_, L>) -> T,
    on_read: impl Fn(Vec<Topic>),
    on_stall: impl Fn(),
) -> anyhow::Result<Result<T, Unknown>> {
    for _ in 0..MOST_ROUNDS {
        let (result, Reads { topics, asked, unknown }) = Snapshot::run(answers, &decision);
        on_read(topics);
        if let Some(unknown) = unknown {
            return Ok(Err(unknown));
        }
        if asked.iter().all(|question| answers.contains_key(question)) {
            answers.retain(|question, _| asked.contains(question));
            return Ok(Ok(result));
        }
        // Drop the result before waiting, because it may hold locks or much memory.
        drop(result);
        let open = asked.into_iter().filter(|question| !answers.contains_key(question)).collect();
        answers.extend(noticing_stall(lookups.answer(open), &on_stall).await?);
    }
    bail!("the cluster keeps changing")
}
