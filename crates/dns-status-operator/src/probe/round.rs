//! From a snapshot of the cluster to a round of queries.

use std::{collections::BTreeSet, sync::Arc};

use dns_api::{Failure, TargetKind, Transport};
use dns_probe::{Outcome, Prober, Question, QuestionKind, Round, Sockets, Target};
use jiff::Timestamp;

use super::ProbeArgs;
use crate::discovery::{Hiding, Snapshot};

/// No Service is likely to have this name, and nothing breaks if one does.
const MISSING_SERVICE: &str = "steward-no-such-service";

/// What to ask, the basic question first.
pub fn questions(snapshot: &Snapshot, args: &ProbeArgs, now: Timestamp) -> Vec<Arc<Question>> {
    let mut questions = Vec::new();
    if let Some(known) = &snapshot.well_known {
        questions.push(known.question(QuestionKind::Cluster));
        questions.extend(snapshot.newest.as_ref().map(|newest| newest.question(QuestionKind::Newest)));
        if !snapshot.corefile.falls_through {
            questions.extend(known.name.base_name().prepend_label(MISSING_SERVICE).ok().map(Question::missing));
        }
        questions.push(Question::other_family(known.name.clone(), known.address));
        questions.push(known.question(QuestionKind::KeptPort));
    }
    questions.extend(args.external_name.iter().cloned().map(Question::external));
    if args.asks_for_the_root() && !questions.is_empty() {
        questions.extend([Question::root(), Question::uncached(now)]);
    }
    questions.into_iter().map(Arc::new).collect()
}

/// Asks the discovered targets and the given servers.
pub async fn round(prober: &mut Prober<Sockets>, snapshot: &Snapshot, args: &ProbeArgs) -> Round {
    let mut targets = snapshot.targets.clone();
    for address in BTreeSet::from_iter(args.servers(snapshot)) {
        let over = |transport| Arc::new(Target::bare(TargetKind::Server, address, transport));
        targets.extend([Transport::Udp, Transport::Tcp].map(over));
    }
    let mut round = prober.round(&targets, &questions(snapshot, args, Timestamp::now())).await;
    if is_silent(&round) {
        round.cut_off = match snapshot.api_address {
            Some(address) => !prober.network().reaches(address).await,
            None => true,
        };
    }
    round
}

fn is_silent(round: &Round) -> bool {
    let mut discovered = round.outcomes.iter().filter(|outcome| outcome.target.kind != TargetKind::Server).peekable();
    discovered.peek().is_some()
        && discovered.all(|outcome| matches!(outcome.failure(), Some(Failure::Timeout | Failure::Unreachable)))
}

/// Leaves out the denials of the newest Service that the servers' configuration accounts for.
pub fn excuse_hidden_service(round: &mut Round, snapshot: &Snapshot) {
    let Some(newest) = &snapshot.newest else { return };
    let about_newest = |outcome: &Outcome| outcome.question.kind == QuestionKind::Newest;
    // Replicas share their configuration, so if any replica serves the name, no replica hides the name on purpose.
    if round.outcomes.iter().any(|outcome| about_newest(outcome) && outcome.failure().is_none()) {
        return;
    }
    round.outcomes.retain(|outcome| {
        let Err(fault) = outcome.reply.result else { return true };
        if !about_newest(outcome) || !matches!(fault.failure, Failure::NameNotFound | Failure::NoAddress) {
            return true;
        }
        // kube-dns gives the start of the current hour, whatever it has seen. Only a Corefile rules kube-dns out.
        let is_telling = |serial: &u32| snapshot.corefile.hiding != Hiding::Unknown || !serial.is_multiple_of(3600);
        // The second of slack is for the clocks of two machines.
        let has_seen_changes_since =
            fault.serial.filter(is_telling).is_some_and(|serial| i64::from(serial) + 1 >= newest.created.as_second());
        match snapshot.corefile.hiding {
            Hiding::Nothing => true,
            Hiding::Unknown | Hiding::AfterWatching => !has_seen_changes_since,
            Hiding::BeforeWatching => false,
        }
    });
}
