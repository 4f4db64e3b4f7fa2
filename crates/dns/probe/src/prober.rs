//! Who is asked what in a round.
//!
//! A healthy target gets each question once. One that has lately lost or delayed a reply gets the basic question several
//! times, which tells loss from silence within the round and gives the statistics enough to go on.

use std::{cell::Cell, collections::BTreeMap, sync::Arc};

use dns_api::{TargetKind, Transport};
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
/// While the root has never been answered, it is asked for less and less often, down to once in this many rounds. Each
/// try is an error in the log of an air-gapped server.
const ROOT_BACKOFF: u64 = 64;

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
    root_has_worked: bool,
    rounds: u64,
}

impl<N: Network> Prober<N> {
    /// A prober that suspects nobody yet.
    pub fn new(network: N, thresholds: Thresholds) -> Self {
        Self { network, thresholds, suspects: BTreeMap::new(), root_has_worked: false, rounds: 0 }
    }

    /// What the queries go through.
    pub fn network(&self) -> &N {
        &self.network
    }

    /// Takes it as known that the [root](Question::root) has been answered here, so that its failures count at once.
    pub fn expect_forwarding(&mut self) {
        self.root_has_worked = true;
    }

    /// Whether no target has lately lost or delayed a reply.
    pub fn is_calm(&self) -> bool {
        self.suspects.is_empty()
    }

    /// Puts the questions to every target. The first question is the basic one: the rest go only to a target that replies
    /// to it. Failures of the [root](Question::root) are left out until some target has answered it.
    pub async fn round(&mut self, targets: &[Arc<Target>], questions: &[Arc<Question>]) -> Round {
        let Some((basic, further)) = questions.split_first() else { return Round::default() };
        self.rounds += 1;
        let asks_root =
            self.root_has_worked || self.rounds.is_power_of_two() || self.rounds.is_multiple_of(ROOT_BACKOFF);
        let further: Vec<_> = further.iter().filter(|question| asks_root || !question.is_root()).collect();
        let allowance = Cell::new(MAX_SUSPECT_ENDPOINTS);
        let mut outcomes = stream::iter(targets)
            .map(|target| self.examine(target, basic, &further, &allowance))
            .buffer_unordered(MAX_OPEN_TARGETS)
            .concat()
            .await;

        self.root_has_worked |=
            outcomes.iter().any(|outcome| outcome.question.is_root() && outcome.failure().is_none());
        if !self.root_has_worked {
            outcomes.retain(|outcome| !outcome.question.is_root());
        }
        let round = Round::new(outcomes);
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
            first.repeats = join_all((0..REPEATS).map(|_| self.network.ask(target, basic))).await;
            if first.reply.is_lost()
                && let Some(came) = first.repeats.iter_mut().find(|reply| !reply.is_lost())
            {
                std::mem::swap(&mut first.reply, came);
            }
        }
        if first.reply.is_lost() || further.is_empty() {
            return vec![first];
        }

        let is_losing = first.replies().any(Reply::is_lost);
        let mut outcomes = vec![first];
        let fitting = further.iter().filter(|question| target.transport == Transport::Udp || !question.is_udp_only());
        for mut outcome in join_all(fitting.map(|question| self.ask(target, question))).await {
            // A server may pass a name that it lacks on to its upstream, and then the silence is not its own.
            let may_be_forwarded = outcome.question.kind == QuestionKind::Missing;
            outcome.inconclusive = outcome.reply.is_lost() && (is_losing || may_be_forwarded);
            match outcomes.last_mut().filter(|last| last.question.kind == outcome.question.kind) {
                Some(last) if last.failure().is_some() => {}
                Some(last) => *last = outcome,
                None => outcomes.push(outcome),
            }
        }
        outcomes
    }

    async fn ask(&self, target: &Arc<Target>, question: &Arc<Question>) -> Outcome {
        Outcome::new(target.clone(), question.clone(), self.network.ask(target, question).await)
    }

    fn deserves_repeats(&self, target: &Arc<Target>, first: &Reply) -> bool {
        match self.suspects.get(target) {
            // It is known to be dead, and one query a round shows when it is back.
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

/// Whether there is room to repeat a question to `target`. There always is for what clients talk to.
fn take_from(allowance: &Cell<usize>, target: &Target) -> bool {
    if target.kind != TargetKind::Endpoint {
        return true;
    }
    let left = allowance.get();
    allowance.set(left.saturating_sub(1));
    left > 0
}
