//! What a round of queries came to.

use std::sync::Arc;

use dns_api::{Failure, Forwarding};

use crate::{Question, Reply, Target};

/// Rounds in a row that make a failure a fact.
pub(crate) const ROUNDS_TO_FAIL: u32 = 3;

/// What one target made of one kind of name.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Who was asked.
    pub target: Arc<Target>,
    /// Of several external names, the first that failed, or else the first.
    pub question: Arc<Question>,
    /// The first reply that came, if any did.
    pub reply: Reply,
    /// What became of the other queries, where the question was repeated.
    pub repeats: Vec<Reply>,
    /// Whether the lack of a reply says nothing about the name, as when the target is losing queries anyway.
    pub inconclusive: bool,
}

impl Outcome {
    /// The outcome of a single query.
    pub fn new(target: Arc<Target>, question: Arc<Question>, reply: Reply) -> Self {
        Self { target, question, reply, repeats: Vec::new(), inconclusive: false }
    }

    /// How the target failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        self.reply.failure()
    }

    /// What became of each query that was sent.
    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        std::iter::once(&self.reply).chain(&self.repeats)
    }
}

/// Every question to every target, once.
#[derive(Debug, Default)]
pub struct Round {
    /// Sorted by target and kind of name. A target that gave no reply at all was not asked its further questions.
    pub outcomes: Vec<Outcome>,
    /// Whether nothing on the cluster network, DNS or not, gave any sign of life. The caller sets this field; the
    /// prober does not.
    pub cut_off: bool,
    /// Which questions about forwarding have ever been answered, if they are being asked.
    pub forwarding: Option<Forwarding>,
}

impl Round {
    /// Puts the outcomes in order, and keeps one for each target and kind of name.
    pub fn new(mut outcomes: Vec<Outcome>) -> Self {
        outcomes.sort_by(|a, b| (&a.target, a.question.kind).cmp(&(&b.target, b.question.kind)));
        let weight = |outcome: &Outcome| outcome.failure().map(|_| !outcome.inconclusive);
        outcomes.dedup_by(|later, kept| {
            let is_alike = later.target == kept.target && later.question.kind == kept.question.kind;
            if is_alike && weight(later) > weight(kept) {
                std::mem::swap(later, kept);
            }
            is_alike
        });
        Self { outcomes, cut_off: false, forwarding: None }
    }

    pub(crate) fn asked(&self, target: &Arc<Target>) -> bool {
        self.outcomes.binary_search_by(|outcome| outcome.target.cmp(target)).is_ok()
    }
}
