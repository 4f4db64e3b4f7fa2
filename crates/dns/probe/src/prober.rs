//! Who is asked what in a round.
//!
//! A healthy target gets each question once. A target that has lately lost or delayed a reply gets the basic question
//! several times, which tells loss from silence within the round and gives the statistics enough to go on.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use dns_api::{Forwarding, TargetKind};
use futures::{StreamExt, future::join_all, stream};

use crate::{
    Network, Outcome, Question, QuestionKind, Reply, Round, Target, Thresholds, quality::CLEAN_ROUNDS,
    round::ROUNDS_TO_FAIL,
};

/// How many more times a suspect is asked. At 50% loss, all seven queries are lost in one round of 128.
const REPEATS: usize = 6;
/// The most endpoints to repeat the question to in one round, so that a wide outage does not make the round last long.
const MAX_SUSPECT_ENDPOINTS: usize = 32;
/// The most targets that are being asked at once. The network has its own limit on queries.
const MAX_OPEN_TARGETS: usize = 512;
/// A question about forwarding that has never been answered is asked less and less often, down to once in this many
/// rounds. Each try is an error in the log of an air-gapped server.
const UNANSWERED_ROUNDS: u64 = 64;
/// How many more times a lost query from the kept port is sent, so that packet loss is not taken for a stale entry.
const KEPT_PORT_RETRIES: usize = 2;

/// A target that has lately lost or delayed a reply.
#[derive(Default)]
struct Suspect {
    clean_rounds: u32,
    silent_rounds: u32,
}

/// Asks round after round.
pub struct Prober<N> {
    network: N,
    thresholds: Thresholds,
    suspects: BTreeMap<Arc<Target>, Suspect>,
    forwarding: Forwarding,
    rounds: u64,
}

impl<N: Network> Prober<N> {
    /// A prober that suspects nobody yet.
    pub fn new(network: N, thresholds: Thresholds) -> Self {
        Self { network, thresholds, suspects: BTreeMap::new(), forwarding: Forwarding::default(), rounds: 0 }
    }

    /// What the queries go through.
    pub fn network(&self) -> &N {
        &self.network
    }

    /// Takes it as known which questions about forwarding have been answered here, so that their failures count at once.
    pub fn expect_forwarding(&mut self, answered: Forwarding) {
        self.forwarding = answered;
    }

    /// Whether no target has lately lost or delayed a reply.
    pub fn is_calm(&self) -> bool {
        self.suspects.is_empty()
    }

    /// Puts the questions to every target. The first question is the basic one: the rest go only to a target that replies
    /// to it. Failures of the [root](Question::root) and of the [uncached name](Question::uncached) are left out until some
    /// target has answered that question.
    pub async fn round(&mut self, targets: &[Arc<Target>], questions: &[Arc<Question>]) -> Round {
        let Some((basic, further)) = questions.split_first() else { return Round::default() };
        self.rounds += 1;
        let asks_all = self.rounds.is_power_of_two() || self.rounds.is_multiple_of(UNANSWERED_ROUNDS);
        let further: Vec<_> =
            further.iter().filter(|question| asks_all || question.has_to_work(self.forwarding)).collect();
        let allowance = Cell::new(MAX_SUSPECT_ENDPOINTS);
        let mut outcomes = stream::iter(targets)
            .map(|target| self.examine(target, basic, &further, &allowance))
            .buffer_unordered(MAX_OPEN_TARGETS)
            .concat()
            .await;

        self.recheck_kept_ports(&mut outcomes).await;
        for outcome in outcomes.iter().filter(|outcome| outcome.failure().is_none()) {
            self.forwarding.root_answered |= outcome.question.is_root();
            self.forwarding.uncached_name_answered |= outcome.question.is_uncached();
        }
        outcomes.retain(|outcome| outcome.question.has_to_work(self.forwarding));
        let mut round = Round::new(outcomes);
        round.forwarding = questions.iter().any(|question| question.is_root()).then_some(self.forwarding);
        self.note_suspects(&round);
        round
    }

    async fn examine(
        &self,
        target: &Arc<Target>,
        basic: &Arc<Question>,
        further: &[&Arc<Question>],
        allowance: &Cell<usize>,
    ) -> Vec<Outcome> {
        let mut first = self.ask(target, basic).await;
        if self.deserves_repeats(target, &first.reply) && take_from(allowance, target) {
            first.repeats = self.repeat(target, basic).await;
            if first.reply.is_lost()
                && let Some(came) = first.repeats.iter_mut().find(|reply| !reply.is_lost())
            {
                std::mem::swap(&mut first.reply, came);
            }
        }
        if first.reply.is_lost() || further.is_empty() {
            return vec![first];
        }

        let fitting = further.iter().filter(|question| question.is_for(target));
        let mut outcomes = join_all(fitting.map(|question| self.ask(target, question))).await;
        // One reply to the basic question can be luck. Before a kind of name is blamed for silence, test the way again.
        let has_silence_to_explain = outcomes.iter().any(|outcome| self.is_unexpected_silence(outcome));
        if has_silence_to_explain && first.repeats.is_empty() && take_from(allowance, target) {
            first.repeats = self.repeat(target, basic).await;
        }

        let has_lately_lost = self.suspects.get(target).is_some_and(|suspect| suspect.clean_rounds < ROUNDS_TO_FAIL);
        let is_losing = has_lately_lost || first.replies().any(Reply::is_lost);
        for outcome in &mut outcomes {
            outcome.inconclusive = outcome.reply.is_lost() && (is_losing || may_be_forwarded(&outcome.question));
        }
        outcomes.insert(0, first);
        outcomes
    }

    async fn repeat(&self, target: &Target, question: &Question) -> Vec<Reply> {
        join_all((0..REPEATS).map(|_| self.network.ask(target, question))).await
    }

    fn is_unexpected_silence(&self, outcome: &Outcome) -> bool {
        let question = &outcome.question;
        // `recheck_kept_ports` looks into the silence of a kept port.
        let is_rechecked = question.kind == QuestionKind::KeptPort;
        outcome.reply.is_lost() && question.has_to_work(self.forwarding) && !may_be_forwarded(question) && !is_rechecked
    }

    /// A kept port leads to one replica. Its failure points to connection tracking only if no reply comes at all, and no
    /// replica is silent or losing queries.
    async fn recheck_kept_ports(&self, outcomes: &mut [Outcome]) {
        let is_silent_or_losing = |outcome: &&Outcome| {
            let lost = outcome.replies().filter(|reply| reply.is_lost()).count();
            outcome.question.kind == QuestionKind::Cluster && (outcome.reply.is_lost() || lost > 1)
        };
        let troubled: BTreeSet<_> =
            outcomes.iter().filter(is_silent_or_losing).map(|outcome| outcome.target.route()).collect();
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.question.kind == QuestionKind::KeptPort) {
            let is_explained = outcome.inconclusive || troubled.contains(&outcome.target.route());
            for _ in 0..KEPT_PORT_RETRIES {
                if outcome.reply.is_lost() && !is_explained {
                    outcome.reply = self.network.ask(&outcome.target, &outcome.question).await;
                }
            }
            outcome.inconclusive = outcome.failure().is_some() && (is_explained || !outcome.reply.is_lost());
        }
    }

    async fn ask(&self, target: &Arc<Target>, question: &Arc<Question>) -> Outcome {
        Outcome::new(target.clone(), question.clone(), self.network.ask(target, question).await)
    }

    fn deserves_repeats(&self, target: &Arc<Target>, first: &Reply) -> bool {
        match self.suspects.get(target) {
            // The target is known to be dead, and one query a round is enough to show when it is back.
            Some(suspect) if suspect.silent_rounds >= ROUNDS_TO_FAIL => !first.is_lost(),
            Some(_) => true,
            None => self.is_bad(first),
        }
    }

    fn is_bad(&self, reply: &Reply) -> bool {
        reply.is_lost() || self.thresholds.is_slow(reply)
    }

    fn note_suspects(&mut self, round: &Round) {
        let mut before = std::mem::take(&mut self.suspects);
        for outcomes in round.outcomes.chunk_by(|a, b| a.target == b.target) {
            // What a server may forward is slow or lost for reasons other than the way to it.
            let local = outcomes.iter().filter(|outcome| outcome.question.kind <= QuestionKind::Newest);
            let bad = local.flat_map(Outcome::replies).any(|reply| self.is_bad(reply));
            let basic = &outcomes[0];
            let Some(mut suspect) = before.remove(&basic.target).or_else(|| bad.then(Suspect::default)) else {
                continue;
            };
            suspect.clean_rounds = if bad { 0 } else { suspect.clean_rounds + 1 };
            suspect.silent_rounds = if basic.reply.is_lost() { suspect.silent_rounds.saturating_add(1) } else { 0 };
            if suspect.clean_rounds < CLEAN_ROUNDS {
                self.suspects.insert(basic.target.clone(), suspect);
            }
        }
    }
}

/// A server may pass a name that it lacks on to its upstream, and then a silence is not the server's own.
fn may_be_forwarded(question: &Question) -> bool {
    question.kind == QuestionKind::Missing
}

/// Whether there is room to repeat a question to `target`. There always is for what clients talk to.
fn take_from(allowance: &Cell<usize>, target: &Target) -> bool {
    if target.kind != TargetKind::Endpoint {
        return true;
    }
    let left = allowance.get();
    allowance.set(left.saturating_sub(1));
    left > 0
}
