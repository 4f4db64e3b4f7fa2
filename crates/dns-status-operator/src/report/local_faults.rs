//! Faults that leave the basic name working and belong to the node that sees them: stale connection tracking, and a node's
//! own forwarding. No replica or zone can be to blame for them, so they need no join.

use std::collections::BTreeMap;

use dns_api::{Component, Failure, FaultTarget, Finding, NodeFault, Scope, Symptom};

use super::{findings::finding, join::Complaint, wording};

pub fn is_local(fault: &NodeFault) -> bool {
    matches!(fault.symptom, Symptom::StaleConnectionTracking | Symptom::Forwarding)
}

/// One finding for each node and symptom, or one for all nodes if most of the `reporting_nodes` share the symptom.
pub fn findings(complaints: &[Complaint<'_>], reporting_nodes: usize, vantage_point: &str) -> Vec<Finding> {
    let mut by_symptom: BTreeMap<Symptom, BTreeMap<Option<&str>, &Complaint<'_>>> = BTreeMap::new();
    for complaint in complaints {
        let of_node = by_symptom.entry(complaint.fault.symptom).or_default().entry(complaint.node).or_insert(complaint);
        // A node cache may answer at the Service's address too, and the fault is then the cache's.
        if complaint.fault.target == FaultTarget::NodeCache {
            *of_node = complaint;
        }
    }
    let mut findings = Vec::new();
    for by_node in by_symptom.values() {
        if by_node.len() > 1 && by_node.len() * 2 > reporting_nodes {
            let oldest = by_node.values().min_by_key(|complaint| complaint.since);
            findings.extend(oldest.map(|complaint| describe(complaint, "most nodes")));
            continue;
        }
        for (node, complaint) in by_node {
            let place = node.map_or_else(|| vantage_point.to_owned(), |node| format!("node {node}"));
            findings.push(Finding { node: node.map(str::to_owned), ..describe(complaint, &place) });
        }
    }
    findings
}

fn describe(complaint: &Complaint<'_>, place: &str) -> Finding {
    let Complaint { fault, since, .. } = *complaint;
    let address = fault.address.map(|address| address.to_string()).unwrap_or_default();
    if fault.symptom == Symptom::StaleConnectionTracking {
        let message = format!(
            "on {place}, connection tracking is stale: the Service address {address} answers new UDP source ports, but \
             not one that has stayed in use"
        );
        return finding(Scope::Node, Component::Node, fault.symptom, fault.failure, message, since);
    }
    let (scope, server) = match fault.target {
        FaultTarget::NodeCache => (Scope::NodeCache, "the cache"),
        _ => (Scope::Node, "the Service address"),
    };
    let does = wording::predicate(fault.failure.unwrap_or(Failure::Timeout));
    let message =
        format!("on {place}, {server} {address} fails at forwarding: it {does} for names outside the cluster");
    finding(scope, Component::Forwarding, fault.symptom, fault.failure, message, since)
}
