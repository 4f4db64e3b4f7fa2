//! Loss and slowness: the share of a target's recent queries that were lost, or answered late.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use dns_api::TargetKind;
use jiff::Timestamp;

use crate::{Outcome, QuestionKind, Reply, Round, Target, round::ROUNDS_TO_FAIL};

/// Rounds in a row without a lost or slow reply, after which a target's record is clean again.
pub(crate) const CLEAN_ROUNDS: u32 = 10;
/// A share counts only if it rests on this many bad queries, which chance does not bring together.
const MIN_BAD_QUERIES: u32 = 8;
/// The bad queries also have to fall in this many rounds, so that a brief disturbance does not count.
const MIN_BAD_ROUNDS: usize = 5;

/// When a target counts as slow, or as losing queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// A reply that takes longer is slow.
    pub slow_after: Duration,
    /// The share of replies that may be slow.
    pub max_slow_percent: u8,
    /// The share of queries that may get no reply, and the share that may get a wrong one.
    pub max_loss_percent: u8,
    /// Over how many rounds the shares are taken.
    pub window_rounds: u16,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { slow_after: Duration::from_millis(250), max_slow_percent: 20, max_loss_percent: 5, window_rounds: 30 }
    }
}

impl Thresholds {
    pub(crate) fn is_slow(&self, reply: &Reply) -> bool {
        reply.latency.is_some_and(|latency| latency > self.slow_after)
    }
}

/// What can be wrong with a target that does answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impairment {
    /// Too many queries get no reply.
    Loss,
    /// Too many replies are slow.
    Slow,
}

/// A target that answers, but not well.
#[derive(Clone, Debug)]
pub struct Impaired {
    /// Which target.
    pub target: Arc<Target>,
    /// What is wrong. Loss goes first where both apply.
    pub impairment: Impairment,
    /// When there was first enough evidence.
    pub since: Timestamp,
}

/// How many of some queries went badly.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub bad: u32,
    pub of: u32,
}

/// One measure of one target, round by round.
#[derive(Default)]
pub(crate) struct Window {
    rounds: VecDeque<Share>,
    pub exceeded: bool,
}

impl Window {
    /// How many separate runs of bad rounds the window holds.
    pub fn runs(&self) -> usize {
        let after_a_good_round = self.rounds.iter().zip(self.rounds.iter().skip(1));
        let later_runs = after_a_good_round.filter(|(before, round)| before.bad == 0 && round.bad > 0).count();
        later_runs + usize::from(self.rounds.front().is_some_and(|first| first.bad > 0))
    }

    pub fn push(&mut self, latest: Share, limit_percent: u8, length: u16) {
        self.rounds.push_back(latest);
        self.rounds.drain(..self.rounds.len().saturating_sub(length.into()));
        let bad: u32 = self.rounds.iter().map(|round| round.bad).sum();
        let allowed = self.rounds.iter().map(|round| round.of).sum::<u32>() * u32::from(limit_percent);
        self.exceeded = if self.exceeded {
            // The impairment ends only at half the limit, so that a share near the limit does not flap.
            bad * 200 > allowed
        } else {
            let bad_rounds = self.rounds.iter().filter(|round| round.bad > 0).count();
            // The square root is one standard deviation of such a count, which may be down to luck.
            bad >= MIN_BAD_QUERIES && bad_rounds >= MIN_BAD_ROUNDS && (bad - bad.isqrt()) * 100 > allowed
        };
    }
}

/// The recent past of a target. A record begins with a lost or slow reply, so a healthy target has no record.
#[derive(Default)]
struct Record {
    loss: Window,
    slow: Window,
    clean_rounds: u32,
    silent_rounds: u32,
    impaired_since: Option<Timestamp>,
}

impl Record {
    fn add(&mut self, outcome: &Outcome, limits: &Thresholds, now: Timestamp) {
        self.silent_rounds = if outcome.reply.is_lost() { self.silent_rounds.saturating_add(1) } else { 0 };
        if self.silent_rounds >= ROUNDS_TO_FAIL {
            // Silence this long is an outage. Forget its lost queries, or they would count as loss once the outage is
            // over.
            *self = Self { silent_rounds: self.silent_rounds, ..Self::default() };
            return;
        }
        let mut loss = Share::default();
        let mut slow = Share::default();
        for reply in outcome.replies() {
            loss.of += 1;
            loss.bad += u32::from(reply.is_lost());
            slow.of += u32::from(!reply.is_lost());
            slow.bad += u32::from(limits.is_slow(reply));
        }
        self.clean_rounds = if loss.bad + slow.bad == 0 { self.clean_rounds + 1 } else { 0 };
        self.loss.push(loss, limits.max_loss_percent, limits.window_rounds);
        self.slow.push(slow, limits.max_slow_percent, limits.window_rounds);
        self.impaired_since = (self.loss.exceeded || self.slow.exceeded).then(|| self.impaired_since.unwrap_or(now));
    }
}

#[derive(Default)]
pub(crate) struct Quality {
    thresholds: Thresholds,
    records: BTreeMap<Arc<Target>, Record>,
}

impl Quality {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, records: BTreeMap::new() }
    }

    pub fn record(&mut self, round: &Round, now: Timestamp) {
        let impaired_before: Vec<_> = self.impaired().map(|impaired| impaired.target).collect();
        let basic = || round.outcomes.iter().filter(|outcome| outcome.question.kind == QuestionKind::Cluster);
        let dead_endpoints = basic().filter(|o| o.target.kind == TargetKind::Endpoint && o.reply.is_lost());
        let dead_routes: BTreeSet<_> = dead_endpoints.map(|outcome| outcome.target.route()).collect();

        self.records.retain(|target, _| round.asked(target));
        for outcome in basic() {
            // A Service address loses every query that it passes to a dead endpoint, and that is the endpoint's fault.
            if outcome.target.kind == TargetKind::Service && dead_routes.contains(&outcome.target.route()) {
                continue;
            }
            let bad = outcome.replies().any(|reply| reply.is_lost() || self.thresholds.is_slow(reply));
            if bad || self.records.contains_key(&outcome.target) {
                self.records.entry(outcome.target.clone()).or_default().add(outcome, &self.thresholds, now);
            }
        }
        self.records.retain(|_, record| record.clean_rounds < CLEAN_ROUNDS);

        // When a bad endpoint heals or goes, the Service address starts afresh, or it would inherit the blame.
        for endpoint in impaired_before.iter().filter(|target| target.kind == TargetKind::Endpoint) {
            if self.records.get(endpoint).is_none_or(|record| record.impaired_since.is_none()) {
                self.records
                    .retain(|target, _| target.kind != TargetKind::Service || target.route() != endpoint.route());
            }
        }
    }

    pub fn impaired(&self) -> impl Iterator<Item = Impaired> {
        self.records.iter().filter_map(|(target, record)| {
            let impairment = if record.loss.exceeded { Impairment::Loss } else { Impairment::Slow };
            record.impaired_since.map(|since| Impaired { target: target.clone(), impairment, since })
        })
    }

    pub fn is_calm(&self) -> bool {
        self.records.is_empty()
    }

    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        self.records.values_mut().filter_map(|record| record.impaired_since.as_mut())
    }
}
