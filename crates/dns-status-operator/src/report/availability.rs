//! Whether DNS is out.

use conditions::Status;
use dns_api::{TargetKind, Transport};
use dns_probe::{History, Outcome, QuestionKind, Round};

use super::wording;
use crate::discovery::Snapshot;

/// The status, reason and message of Available, or `None` while failures are too young to tell.
///
/// Only the basic name over UDP counts, since that is what every client starts with. Anything less is for Degraded,
/// and so is a fault that the agents of most nodes do not see.
pub fn judge(
    snapshot: &Snapshot,
    round: &Round,
    history: &History,
    was_out: bool,
    own_fault_is_local: bool,
    vantage_point: &str,
) -> Option<(Status, &'static str, String)> {
    let at = |kind: TargetKind| -> Vec<&Outcome> {
        let basic = |o: &&Outcome| o.target.transport == Transport::Udp && o.question.kind == QuestionKind::Cluster;
        round.outcomes.iter().filter(basic).filter(|outcome| outcome.target.kind == kind).collect()
    };
    let answers = |outcomes: &[&Outcome]| outcomes.iter().any(|outcome| outcome.failure().is_none());
    let service = at(TargetKind::Service);
    let endpoints = at(TargetKind::Endpoint);
    // What clients talk to: the Service address, the endpoints of a headless Service, or else the given servers.
    let front = match snapshot.service {
        Ok(Some(_)) if service.is_empty() => endpoints.clone(),
        Ok(Some(_)) => service,
        _ => at(TargetKind::Server),
    };
    // With both good and bad endpoints behind the Service, an answer from the Service address is a matter of luck. Such
    // a mix keeps an outage from being declared, but only an answer ends a declared outage.
    let mixed = answers(&endpoints) && endpoints.iter().any(|outcome| outcome.failure().is_some());
    let outages: Option<Vec<_>> = front.iter().map(|outcome| history.outage_of(&outcome.target)).collect();
    if answers(&front) || (own_fault_is_local && !endpoints.is_empty()) || (mixed && outages.is_none() && !was_out) {
        return Some((Status::True, "AsExpected", "Cluster DNS answers queries.".into()));
    }
    let symptom = outages?.first().map(|streak| wording::symptom(streak, vantage_point));
    let (reason, message) = match (&snapshot.service, symptom) {
        (Ok(Some(service)), _) if endpoints.is_empty() && !snapshot.endpoints_unknown => {
            ("NoEndpoints", format!("Service {service} has no ready endpoints, and nothing answers for it."))
        }
        (_, Some(symptom)) if answers(&endpoints) => {
            ("ServicePathBroken", format!("DNS pods answer, but {symptom}. Look at kube-proxy and the network plugin."))
        }
        (_, Some(symptom)) => ("NoAnswers", format!("No DNS server gives the right answer: {symptom}.")),
        (_, None) => return Some((Status::Unknown, "NothingToProbe", wording::NOTHING_TO_PROBE.into())),
    };
    Some((Status::False, reason, message))
}
