//! What one vantage point has against its targets, in the form that the operator and the agents share.

use dns_api::{FaultTarget, NodeFault, Symptom, TargetKind, Transport};
use dns_probe::{History, Impairment, QuestionKind, Streak, Target};
use jiff::Timestamp;

/// The lasting trouble with the basic name, and since when, in a fixed order. Transports that fare alike share an
/// entry.
pub fn faults_in(history: &History) -> Vec<(NodeFault, Timestamp)> {
    let mut by_target = std::collections::BTreeMap::new();
    for impaired in history.impaired() {
        let symptom = if impaired.impairment == Impairment::Loss { Symptom::PacketLoss } else { Symptom::Slow };
        by_target.insert(impaired.target.clone(), (fault_of(&impaired.target, symptom), impaired.since));
    }
    for streak in history.failing().into_iter().filter(|streak| streak.question.kind == QuestionKind::Cluster) {
        let mut fault = fault_of(&streak.target, Symptom::Failure);
        fault.failure = Some(streak.failure);
        by_target.insert(streak.target.clone(), (fault, streak.since));
    }

    let mut faults: Vec<(NodeFault, Timestamp)> = Vec::new();
    for (fault, since) in by_target.into_values() {
        // The order of targets puts UDP just before TCP.
        match faults.last_mut().filter(|(udp, _)| udp.target == fault.target && udp.address == fault.address) {
            Some((udp, began)) if udp.symptom == fault.symptom && udp.failure == fault.failure => {
                udp.transports.push(Transport::Tcp);
                *began = since.min(*began);
            }
            // TCP sends lost packets again, so there the same loss shows as slowness or as timeouts.
            Some((udp, _)) if udp.symptom == Symptom::PacketLoss => {}
            _ => faults.push((fault, since)),
        }
    }
    faults
}

/// The Service addresses that fail for a source port which stays in use, and since when.
pub fn kept_port_faults(history: &History) -> Vec<(NodeFault, Timestamp)> {
    lasting(history, QuestionKind::KeptPort, Symptom::StaleConnectionTracking)
}

/// The targets that fail names outside the cluster, and since when.
pub fn outside_name_faults(history: &History) -> Vec<(NodeFault, Timestamp)> {
    lasting(history, QuestionKind::External, Symptom::Forwarding)
}

fn lasting(history: &History, kind: QuestionKind, symptom: Symptom) -> Vec<(NodeFault, Timestamp)> {
    let streaks = history.failing().into_iter().filter(|streak| streak.question.kind == kind);
    let fault = |streak: &Streak| NodeFault { failure: Some(streak.failure), ..fault_of(&streak.target, symptom) };
    streaks.map(|streak| (fault(streak), streak.since)).collect()
}

fn fault_of(target: &Target, symptom: Symptom) -> NodeFault {
    let asked = match target.kind {
        TargetKind::Service => FaultTarget::Service,
        TargetKind::Endpoint => FaultTarget::Replica,
        TargetKind::Server => FaultTarget::NodeCache,
    };
    NodeFault::new(asked, target.address, symptom, target.transport)
}
