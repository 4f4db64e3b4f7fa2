//! From culprits and failing names to the findings of a report.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
};

use dns_api::{Component, Failure, FaultTarget, Finding, NodeFault, Scope, Symptom, TargetKind, Transport};
use dns_probe::{QuestionKind, Streak, Target};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    join::{Complaint, Culprit},
    wording,
};

/// A fault of more replicas than this, and of most of them, is said once for all.
const FEW_REPLICAS: usize = 3;

/// Puts findings into words, with the replicas and the name that they refer to.
pub struct FindingWriter<'a> {
    pub replicas: &'a BTreeMap<IpAddr, &'a Target>,
    /// The basic name, as it is printed.
    pub name: String,
    pub vantage_point: &'a str,
}

impl FindingWriter<'_> {
    /// The finding for a culprit of the join.
    pub fn of_culprit(&self, culprit: Culprit<'_>, evidence: &[Complaint<'_>]) -> Option<Finding> {
        let fault = typical(culprit, evidence)?;
        let of_service = fault.target == FaultTarget::Service;
        let address = fault.address.map(|address| address.to_string()).unwrap_or_default();
        let asked = if of_service { format!("the Service address {address}") } else { "cluster DNS".into() };
        let place = |node: Option<&str>| node.map_or_else(|| self.vantage_point.into(), |node| format!("node {node}"));
        let replica = |address: IpAddr| self.replicas.get(&address).copied();
        let several = evidence.iter().any(|complaint| complaint.node != evidence[0].node);
        let seen_from = if several { "several nodes".into() } else { place(evidence[0].node) };
        let seen_from = if several || !evidence[0].own { seen_from } else { self.vantage_point.to_owned() };

        let predicate = self.predicate(fault);
        let (scope, component, message) = match culprit {
            Culprit::Everything if of_service => {
                (Scope::Everything, Component::Service, format!("{asked} {predicate}, seen from {seen_from}"))
            }
            Culprit::Everything => {
                (Scope::Everything, Component::Endpoint, format!("every replica {predicate}, seen from {seen_from}"))
            }
            Culprit::Replica(address) => (
                Scope::Replica,
                Component::Endpoint,
                format!("{} {predicate}, seen from {seen_from}", replica(address)?),
            ),
            Culprit::Zone(zone) => (Scope::Zone, Component::Zone, format!("from zone {zone}, {asked} {predicate}")),
            Culprit::Node(node) => (Scope::Node, Component::Node, format!("from {}, {asked} {predicate}", place(node))),
            Culprit::NodeCache(node) => {
                let whose = node.map_or("most nodes".into(), |node| format!("node {node}"));
                (Scope::NodeCache, Component::NodeCache, format!("on {whose}, the cache {address} {predicate}"))
            }
            Culprit::Path(node, address) => {
                let from = place(node);
                let to = replica(address)?;
                (Scope::Path, Component::Path, format!("from {from}, {to} {predicate}, though it serves other nodes"))
            }
        };

        let since = evidence.iter().map(|complaint| complaint.since).min()?;
        let mut finding = finding(scope, component, fault.symptom, fault.failure, message, since);
        let failing_service =
            |it: &&Complaint<'_>| it.own && it.fault.target == FaultTarget::Service && it.fault.failure.is_some();
        let blames_replicas = match culprit {
            Culprit::Everything => !of_service,
            Culprit::Replica(_) => true,
            _ => false,
        };
        if blames_replicas && let Some(service) = evidence.iter().find(failing_service) {
            finding.service_failure = service.fault.failure;
            finding.reason = reason_of(&finding);
            finding.message += ", and the Service address fails too";
        }
        match culprit {
            Culprit::Everything => {}
            Culprit::Zone(zone) => finding.zone = Some(zone.to_owned()),
            Culprit::Node(node) | Culprit::NodeCache(node) => finding.node = node.map(str::to_owned),
            Culprit::Replica(address) => name_target(&mut finding, replica(address)?),
            Culprit::Path(node, address) => {
                name_target(&mut finding, replica(address)?);
                finding.node = node.map(str::to_owned);
            }
        }
        Some(finding)
    }

    /// The finding for a `--probe-server`, which only the operator asks.
    pub fn of_server(&self, fault: &NodeFault, since: Timestamp) -> Option<Finding> {
        let message = format!("server {} {}, seen from {}", fault.address?, self.predicate(fault), self.vantage_point);
        let mut finding = finding(Scope::Server, Component::Server, fault.symptom, fault.failure, message, since);
        finding.address = fault.address;
        Some(finding)
    }

    /// The findings for servers that answer the basic name and fail another.
    pub fn of_names(&self, failing: &[&Streak]) -> Vec<Finding> {
        let addresses = |kind: QuestionKind| -> BTreeSet<SocketAddr> {
            failing.iter().filter(|streak| streak.question.kind == kind).map(|streak| streak.target.address).collect()
        };
        let not_forwarding = addresses(QuestionKind::External);
        let incomplete = addresses(QuestionKind::Missing);
        let mut by_symptom: BTreeMap<Symptom, Vec<&Streak>> = BTreeMap::new();
        for streak in failing {
            let address = &streak.target.address;
            let symptom = match streak.question.kind {
                QuestionKind::Cluster | QuestionKind::KeptPort => continue,
                QuestionKind::OtherFamily => Symptom::AddressFamily,
                QuestionKind::External => Symptom::Forwarding,
                // With `fallthrough`, a missing name goes to the upstream and fails with it.
                QuestionKind::Missing if not_forwarding.contains(address) => continue,
                QuestionKind::Missing => Symptom::IncompleteRecords,
                kind if wording::is_stale(kind, streak.failure) => Symptom::StaleRecords,
                _ if incomplete.contains(address) => continue,
                _ => Symptom::Failure,
            };
            by_symptom.entry(symptom).or_default().push(streak);
        }

        let down: BTreeSet<_> = failing
            .iter()
            .filter(|streak| streak.question.kind == QuestionKind::Cluster && streak.target.transport == Transport::Udp)
            .map(|streak| streak.target.address.ip())
            .collect();
        let answering = self.replicas.keys().filter(|address| !down.contains(address)).count();
        let mut findings = Vec::new();
        for (symptom, streaks) in by_symptom {
            let of_replicas = || streaks.iter().filter(|streak| streak.target.kind == TargetKind::Endpoint);
            let replicas = of_replicas().map(|streak| streak.target.address.ip()).collect::<BTreeSet<_>>().len();
            let all = replicas > 1 && replicas >= answering;
            if let Some(first) = of_replicas().next()
                && (all || (replicas > FEW_REPLICAS && replicas * 2 > answering))
            {
                let subject = if all { "every replica" } else { "more than every second replica" };
                findings.push(self.of_streak(Scope::Everything, symptom, subject, first, &streaks));
                continue;
            }
            let mut by_address: BTreeMap<SocketAddr, Vec<&Streak>> = BTreeMap::new();
            // The Service address only repeats what its replicas say.
            for streak in streaks.iter().filter(|streak| replicas == 0 || streak.target.kind != TargetKind::Service) {
                by_address.entry(streak.target.address).or_default().push(streak);
            }
            for alike in by_address.values() {
                let target = &alike[0].target;
                let scope = match target.kind {
                    TargetKind::Service => Scope::Everything,
                    TargetKind::Endpoint => Scope::Replica,
                    TargetKind::Server => Scope::Server,
                };
                let mut finding = self.of_streak(scope, symptom, &target.to_string(), alike[0], alike);
                if scope != Scope::Everything {
                    name_target(&mut finding, target);
                }
                findings.push(finding);
            }
        }
        findings
    }

    fn of_streak(&self, scope: Scope, symptom: Symptom, subject: &str, first: &Streak, alike: &[&Streak]) -> Finding {
        let component = match (symptom, first.target.kind) {
            (Symptom::Forwarding, _) => Component::Forwarding,
            (Symptom::StaleRecords | Symptom::IncompleteRecords, _) => Component::Records,
            (Symptom::AddressFamily, _) => Component::AddressFamily,
            (_, TargetKind::Service) => Component::Service,
            (_, TargetKind::Endpoint) => Component::Endpoint,
            (_, TargetKind::Server) => Component::Server,
        };
        let transports: BTreeSet<_> = alike.iter().map(|streak| streak.target.transport).collect();
        let sentence = wording::sentence(subject, &Vec::from_iter(transports), &first.question, first.failure);
        let intermittent = alike.iter().any(|streak| streak.intermittent);
        let when = if intermittent { " some of the time" } else { "" };
        let message = format!("{sentence}{when}, seen from {}", self.vantage_point);
        let since = alike.iter().map(|streak| streak.since).min().unwrap_or(first.since);
        Finding { intermittent, ..finding(scope, component, symptom, Some(first.failure), message, since) }
    }

    fn predicate(&self, fault: &NodeFault) -> String {
        let over = wording::over(&fault.transports);
        match (fault.symptom, fault.failure) {
            (Symptom::PacketLoss, _) => format!("loses queries {over}"),
            (Symptom::Slow, _) => format!("is slow to answer {over}"),
            (_, failure) => {
                format!("{} {over} for {}", wording::predicate(failure.unwrap_or(Failure::Timeout)), self.name)
            }
        }
    }
}

/// The commonest fault among those that are nearest to the culprit, so that one odd node does not change the wording.
fn typical<'a>(culprit: Culprit<'_>, evidence: &[Complaint<'a>]) -> Option<&'a NodeFault> {
    let nearness = |fault: &NodeFault| match (culprit, fault.target) {
        (Culprit::NodeCache(_), FaultTarget::NodeCache) | (_, FaultTarget::Replica | FaultTarget::EveryReplica) => 2,
        (_, FaultTarget::Service) => 1,
        _ => 0,
    };
    let mut counts = BTreeMap::new();
    for Complaint { fault, .. } in evidence {
        counts.entry((fault.symptom, fault.failure, &fault.transports, nearness(fault))).or_insert((0, *fault)).0 += 1;
    }
    counts.into_values().min_by_key(|(count, fault)| Reverse((nearness(fault), *count))).map(|(_, fault)| fault)
}

/// A finding that names nobody yet.
pub fn finding(
    scope: Scope,
    component: Component,
    symptom: Symptom,
    failure: Option<Failure>,
    message: String,
    since: Timestamp,
) -> Finding {
    let finding = Finding {
        scope,
        symptom,
        reason: String::new(),
        message,
        node: None,
        pod: None,
        zone: None,
        address: None,
        since: Time(since),
        component: Some(component),
        failure,
        service_failure: None,
        intermittent: false,
    };
    Finding { reason: reason_of(&finding), ..finding }
}

fn reason_of(finding: &Finding) -> String {
    let reasons: Vec<_> = finding.reasons().map(|(component, wrong)| format!("{component}_{wrong}")).collect();
    reasons.join("::")
}

fn name_target(finding: &mut Finding, target: &Target) {
    finding.pod = target.pod.as_deref().map(str::to_owned);
    finding.node = target.node.as_deref().map(str::to_owned);
    finding.address = target.pod.is_none().then_some(target.address);
}
