//! Which probes keep failing. One round proves little: packets get lost, and caches lag.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use dns_api::{Failure, TargetKind, Transport};
use jiff::Timestamp;

use crate::{
    Fault, Impaired, Outcome, Question, QuestionKind, Round, Target, Thresholds, quality::Quality, relapses::Relapses,
    round::ROUNDS_TO_FAIL, target::Route,
};

/// Rounds in a row that make a failure of a Service address a fact while some of its endpoints fail too. Until then,
/// the queries may only have met the bad endpoints by chance.
const UNLUCKY_ROUNDS_TO_FAIL: u32 = 30;
/// Rounds in a row that end a failure, so that a target which answers now and then does not make Degraded flap.
const ROUNDS_TO_RECOVER: u32 = 2;
/// The most that is allowed for a cache to drop an outdated record, whatever its TTL claims.
const LONGEST_CACHING: Duration = Duration::from_secs(60);

/// One kind of name failing at one target.
#[derive(Debug)]
pub struct Streak {
    /// Who fails.
    pub target: Arc<Target>,
    /// What it was asked.
    pub question: Arc<Question>,
    /// When it began to fail.
    pub since: Timestamp,
    /// How the target fails. A new kind of failure shows here only after it has lasted, since each change costs a
    /// write.
    pub failure: Failure,
    /// Whether right and wrong answers take turns, and too many are wrong.
    pub intermittent: bool,
    /// The latest failure, the question that met it, and in how many failed rounds in a row.
    latest: (Failure, Arc<Question>, u32),
    failed: u32,
    /// The failed rounds in a row that no failing endpoint explains.
    failed_unexplained: u32,
    passed: u32,
    cached_until: Timestamp,
    confirmed: bool,
}

impl Streak {
    fn begin(outcome: &Outcome, fault: Fault, now: Timestamp) -> Self {
        let caching = if outcome.question.kind == QuestionKind::Newest { fault.ttl } else { Duration::ZERO };
        Self {
            target: outcome.target.clone(),
            question: outcome.question.clone(),
            since: now,
            failure: fault.failure,
            intermittent: false,
            latest: (fault.failure, outcome.question.clone(), 0),
            failed: 0,
            failed_unexplained: 0,
            passed: 0,
            cached_until: now.checked_add(caching.min(LONGEST_CACHING)).unwrap_or(now),
            confirmed: false,
        }
    }

    fn fail(&mut self, outcome: &Outcome, failure: Failure, explained: bool, now: Timestamp) {
        let (latest_failure, latest_question, repeats) = &self.latest;
        // The newest Service is not named in any message, so its name may change freely.
        let is_same_question =
            outcome.question.kind == QuestionKind::Newest || latest_question.is_like(&outcome.question);
        let repeats = if *latest_failure == failure && is_same_question { repeats.saturating_add(1) } else { 1 };
        self.latest = (failure, outcome.question.clone(), repeats);
        if !self.confirmed || (repeats >= ROUNDS_TO_FAIL && !self.intermittent) {
            self.failure = failure;
            self.question = outcome.question.clone();
        }
        self.passed = 0;
        self.failed = self.failed.saturating_add(1);
        self.failed_unexplained = if explained { 0 } else { self.failed_unexplained.saturating_add(1) };
        let lasted = self.failed_unexplained >= ROUNDS_TO_FAIL || self.failed >= UNLUCKY_ROUNDS_TO_FAIL;
        self.confirmed |= (lasted || self.intermittent) && now >= self.cached_until;
    }

    /// Counts a right answer, and says whether the streak goes on.
    fn pass(&mut self) -> bool {
        self.failed = 0;
        self.failed_unexplained = 0;
        self.passed += 1;
        self.confirmed && (self.intermittent || self.passed < ROUNDS_TO_RECOVER)
    }
}

/// A failure that an earlier process had established.
#[derive(Clone, Debug)]
pub struct KnownFailure {
    probe: (SocketAddr, Transport, QuestionKind),
    failure: Failure,
    since: Timestamp,
}

impl KnownFailure {
    /// `probe` says which address failed which kind of name.
    pub fn new(probe: (SocketAddr, Transport, QuestionKind), failure: Failure, since: Timestamp) -> Self {
        Self { probe, failure, since }
    }
}

#[derive(Default)]
struct Inherited {
    oldest: Vec<KnownFailure>,
    there_were_more: bool,
}

/// What the rounds so far have shown. Nothing is kept of a healthy target.
pub struct History {
    streaks: BTreeMap<(Arc<Target>, QuestionKind), Streak>,
    quality: Quality,
    relapses: Relapses,
    inherited: Inherited,
}

impl History {
    /// A history with no past.
    pub fn new(thresholds: Thresholds) -> Self {
        Self {
            streaks: BTreeMap::new(),
            quality: Quality::new(thresholds),
            relapses: Relapses::new(thresholds),
            inherited: Inherited::default(),
        }
    }

    /// Carries on from the oldest failures of an earlier process. A failure that the next round shows again is
    /// confirmed at once.
    pub fn inherit(&mut self, oldest: Vec<KnownFailure>, there_were_more: bool) {
        self.inherited = Inherited { oldest, there_were_more };
    }

    /// Takes in a round. `newest_withheld` says that the newest Service was not asked for, though there may be one.
    pub fn record(&mut self, round: &Round, newest_withheld: bool, now: Timestamp) {
        self.quality.record(round, now);
        let mut before = std::mem::take(&mut self.streaks);
        let inherited = std::mem::take(&mut self.inherited);
        if before.is_empty()
            && self.relapses.is_empty()
            && round.outcomes.iter().all(|outcome| outcome.failure().is_none())
        {
            return;
        }
        let endpoints = EndpointTally::of(round);
        self.relapses.record(round, |outcome| endpoints.explains(outcome));
        for outcome in &round.outcomes {
            let key = (outcome.target.clone(), outcome.question.kind);
            let intermittent = self.relapses.is_frequent(&key);
            let earlier = before.remove(&key).map(|streak| Streak { intermittent, ..streak });
            let streak = match (outcome.reply.result, earlier) {
                (_, streak) if outcome.inconclusive => streak,
                (Ok(()), streak) => streak.and_then(|mut streak| streak.pass().then_some(streak)),
                (Err(fault), streak) => {
                    let mut streak = streak.unwrap_or_else(|| inherited.apply_to(Streak::begin(outcome, fault, now)));
                    streak.intermittent = intermittent;
                    streak.fail(outcome, fault.failure, endpoints.explains(outcome), now);
                    Some(streak)
                }
            };
            self.streaks.extend(streak.map(|streak| (key, streak)));
        }
        // What was not asked has not been seen to heal. A target that gave no reply was not asked the rest.
        before.retain(|(target, kind), _| {
            let basics = self.streaks.get(&(target.clone(), QuestionKind::Cluster));
            basics.is_some_and(|streak| streak.failed > 0)
                || (round.asked(target) && newest_withheld && *kind == QuestionKind::Newest)
        });
        self.streaks.append(&mut before);
    }

    /// Every time that is remembered, for a caller whose clock has been set.
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        let inherited = self.inherited.oldest.iter_mut().map(|known| &mut known.since);
        let streaks = self.streaks.values_mut().flat_map(|streak| [&mut streak.since, &mut streak.cached_until]);
        streaks.chain(inherited).chain(self.quality.times_mut())
    }

    /// Whether no target has lately failed, lost a query or been slow.
    pub fn is_calm(&self) -> bool {
        self.streaks.is_empty() && self.quality.is_calm()
    }

    /// Whether some target has failed this kind of name within the window of rounds.
    pub fn has_lately_failed(&self, kind: QuestionKind) -> bool {
        self.relapses.has(kind)
    }

    /// The targets that lose too many queries, or are too often slow.
    pub fn impaired(&self) -> impl Iterator<Item = Impaired> {
        self.quality.impaired()
    }

    /// The failures that have lasted, oldest first. A target that fails the basic name is listed for that alone.
    pub fn failing(&self) -> Vec<&Streak> {
        let fails_basics = |target: &Arc<Target>| {
            self.streaks.get(&(target.clone(), QuestionKind::Cluster)).is_some_and(|streak| streak.confirmed)
        };
        let telling = |streak: &&Streak| streak.question.kind == QuestionKind::Cluster || !fails_basics(&streak.target);
        let mut failing: Vec<_> = self.streaks.values().filter(|streak| streak.confirmed).filter(telling).collect();
        failing.sort_by_key(|streak| streak.since.as_second());
        failing
    }

    /// The streak of a target that has failed the basic name for several rounds, up to this one, by its own fault.
    pub fn outage_of(&self, target: &Arc<Target>) -> Option<&Streak> {
        let streak = self.streaks.get(&(target.clone(), QuestionKind::Cluster))?;
        (streak.failed_unexplained >= ROUNDS_TO_FAIL).then_some(streak)
    }
}

impl Inherited {
    fn apply_to(&self, streak: Streak) -> Streak {
        let probe = (streak.target.address, streak.target.transport, streak.question.kind);
        match (self.oldest.iter().find(|known| known.probe == probe), self.oldest.last()) {
            (Some(known), _) => Streak { since: known.since, failure: known.failure, confirmed: true, ..streak },
            // The inherited list was cut short, so a failure that is not listed began after the last listed failure.
            (None, Some(last)) if self.there_were_more => {
                let since = last.since.checked_add(Duration::from_secs(1)).unwrap_or(streak.since);
                Streak { since, confirmed: true, ..streak }
            }
            (None, _) => streak,
        }
    }
}

/// How many endpoints each Service address has, and how many gave the right answer to each kind of name.
struct EndpointTally {
    total: BTreeMap<Route, usize>,
    right: BTreeMap<(Route, QuestionKind), usize>,
}

impl EndpointTally {
    fn of(round: &Round) -> Self {
        let mut tally = Self { total: BTreeMap::new(), right: BTreeMap::new() };
        for outcome in round.outcomes.iter().filter(|outcome| outcome.target.kind == TargetKind::Endpoint) {
            let route = outcome.target.route();
            let kind = outcome.question.kind;
            *tally.total.entry(route).or_default() += usize::from(kind == QuestionKind::Cluster);
            *tally.right.entry((route, kind)).or_default() += usize::from(outcome.failure().is_none());
        }
        tally
    }

    /// Whether this is a Service address that may just have picked a bad endpoint among good ones.
    fn explains(&self, outcome: &Outcome) -> bool {
        let total = self.total.get(&outcome.target.route()).copied().unwrap_or(0);
        let right = self.right.get(&(outcome.target.route(), outcome.question.kind)).copied().unwrap_or(0);
        outcome.target.kind == TargetKind::Service && (1..total).contains(&right)
    }
}
