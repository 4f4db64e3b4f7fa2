//! Wrong answers that come and go, as when only one of two upstream resolvers knows a name. They make no streak, so they
//! are counted as a share of the recent rounds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use dns_api::Failure;

use crate::{
    Outcome, QuestionKind, Round, Target, Thresholds,
    quality::{Share, Window},
};

/// Fewer separate runs of failures are outages, which heal as soon as they end.
const MIN_RUNS: usize = 3;

#[derive(Default)]
struct Record {
    window: Window,
    is_frequent: bool,
}

/// The recent past of each probe that has lately failed.
pub(crate) struct Relapses {
    thresholds: Thresholds,
    records: BTreeMap<(Arc<Target>, QuestionKind), Record>,
}

impl Relapses {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, records: BTreeMap::new() }
    }

    /// Takes in a round. `is_explained` picks the failures that are another target's fault.
    pub fn record(&mut self, round: &Round, is_explained: impl Fn(&Outcome) -> bool) {
        let mut before = std::mem::take(&mut self.records);
        for outcome in &round.outcomes {
            let key = (outcome.target.clone(), outcome.question.kind);
            let failed = outcome.failure().is_some();
            let tells = !failed || (counts(outcome) && !is_explained(outcome));
            let Some(mut record) = before.remove(&key).or_else(|| (failed && tells).then(Record::default)) else {
                continue;
            };
            if tells {
                let share = Share { bad: failed.into(), of: 1 };
                record.window.push(share, self.thresholds.max_loss_percent, self.thresholds.window_rounds);
                record.is_frequent = record.window.exceeded && (record.is_frequent || record.window.runs() >= MIN_RUNS);
            }
            if record.window.runs() > 0 {
                self.records.insert(key, record);
            }
        }
        // A target that gave no reply was not asked its further questions, so those keep their record.
        let silent = round.outcomes.iter().filter(|outcome| outcome.reply.is_lost());
        let silent: BTreeSet<_> =
            silent.filter(|outcome| outcome.question.kind == QuestionKind::Cluster).map(|o| &o.target).collect();
        before.retain(|(target, _), _| silent.contains(target));
        self.records.append(&mut before);
    }

    pub fn is_frequent(&self, key: &(Arc<Target>, QuestionKind)) -> bool {
        self.records.get(key).is_some_and(|record| record.is_frequent)
    }

    pub fn has(&self, kind: QuestionKind) -> bool {
        self.records.keys().any(|(_, recorded)| *recorded == kind)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}

fn counts(failed: &Outcome) -> bool {
    match failed.question.kind {
        _ if failed.inconclusive => false,
        // A basic question without a reply is packet loss, which has a share of its own.
        QuestionKind::Cluster => !matches!(
            failed.failure(),
            Some(Failure::Timeout | Failure::Unreachable | Failure::ConnectionRefused | Failure::ConnectionClosed)
        ),
        QuestionKind::Missing | QuestionKind::External | QuestionKind::OtherFamily => true,
        // A cache may deny each new Service for a while, and a stale entry does not come and go.
        QuestionKind::Newest | QuestionKind::KeptPort => false,
    }
}
