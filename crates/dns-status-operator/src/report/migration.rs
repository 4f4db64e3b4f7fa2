//! Opening a status of version 0.1, which kept some of its state only in reasons and messages.

use std::time::Duration;

use dns_api::{Component, DnsReportStatus, Finding, Forwarding, Scope, Symptom};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use openshift_api::DEGRADED;

/// Fills in the fields that version 0.1 lacked. Every later version writes `forwarding`, and its status is left as it is.
pub fn upgrade(status: &mut DnsReportStatus, degraded_after: Duration) {
    if status.forwarding.is_some() {
        return;
    }
    // A failure of the root was reported only once the root had been answered.
    let root_answered = status.findings.iter().any(|finding| finding.message.contains("the root zone"));
    status.forwarding = Some(Forwarding { root_answered, uncached_name_answered: false });

    let degraded = conditions::find(&status.conditions, DEGRADED);
    let short = degraded.filter(|degraded| degraded.reason.split("::").any(|reason| reason == "Replicas_Unavailable"));
    let since = short.and_then(|degraded| degraded.last_transition_time.checked_sub(degraded_after).ok());
    status.replicas_unavailable_since = since.map(Time);

    for finding in &mut status.findings {
        finding.component = Some(component_of(finding));
    }
}

fn component_of(finding: &Finding) -> Component {
    match (finding.symptom, finding.scope) {
        (Symptom::Forwarding, _) => Component::Forwarding,
        (Symptom::StaleRecords | Symptom::IncompleteRecords, _) => Component::Records,
        (_, Scope::Everything) if finding.reason.starts_with("Service_") => Component::Service,
        (_, Scope::Everything | Scope::Replica) => Component::Endpoint,
        (_, Scope::Zone) => Component::Zone,
        (_, Scope::Node) => Component::Node,
        (_, Scope::NodeCache) => Component::NodeCache,
        (_, Scope::Path) => Component::Path,
        (_, Scope::Server) => Component::Server,
    }
}

#[cfg(test)]
mod tests {
    use dns_api::{DnsNodeReportSpec, DnsProbePlanSpec};
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{at, wire};

    fn stored_status() -> Value {
        json!({
            "conditions": [{
                "type": "Degraded", "status": "True", "lastTransitionTime": at(120), "message": "Three lines",
                "reason": "Forwarding_Timeout::Replicas_Unavailable::Service_PacketLoss",
            }],
            "versions": [{"name": "operator", "version": "0.1.0"}],
            "service": "kube-system/kube-dns", "workloads": ["Deployment/coredns"],
            "clusterDomain": "cluster.local", "vantagePoint": "node here",
            "failingTargets": [{
                "kind": "Endpoint", "address": "10.244.0.1:53", "pod": "dns-1", "node": "node-1", "transport": "UDP",
                "nameKind": "External", "failure": "Timeout", "since": at(0),
            }],
            "moreFailingTargets": 1,
            "findings": [
                {
                    "scope": "Replica", "symptom": "Forwarding", "reason": "Forwarding_Timeout", "since": at(0),
                    "message": "pod dns-1 fails at forwarding: it does not answer over UDP for the root zone",
                    "pod": "dns-1", "node": "node-1",
                },
                {
                    "scope": "Everything", "symptom": "PacketLoss", "reason": "Service_PacketLoss", "since": at(0),
                    "message": "the Service address 10.96.0.10:53 loses queries over UDP",
                },
            ],
            "moreFindings": 2,
            "nodes": {"healthy": 1, "impaired": 1, "unknown": 1, "unknownNames": ["node-3"]},
        })
    }

    #[test]
    fn all_three_kinds_of_version_0_1_open_whole() {
        assert_eq!(json!(wire::<DnsReportStatus>(stored_status())), stored_status());
        let plan = json!({
            "name": "kubernetes.default.svc.cluster.local.", "answer": "10.96.0.1",
            "targets": [{"kind": "Service", "address": "10.96.0.10:53", "transport": "UDP"}],
            "intervalMillis": 10_000, "timeoutMillis": 2000, "slowAfterMillis": 250, "spreadMillis": 40,
            "maxSlowPercent": 20, "maxLossPercent": 5, "windowRounds": 30,
        });
        assert_eq!(json!(wire::<DnsProbePlanSpec>(plan.clone())), plan);
        let report = json!({"podUid": "1", "faults": [{
            "target": "Service", "address": "10.96.0.10:53", "symptom": "Failure", "failure": "Timeout", "transports": ["UDP"],
        }]});
        assert_eq!(json!(wire::<DnsNodeReportSpec>(report.clone())), report);
    }

    #[test]
    fn what_version_0_1_kept_in_words_moves_to_fields() {
        let mut status: DnsReportStatus = wire(stored_status());
        upgrade(&mut status, Duration::from_secs(120));
        assert_eq!(status.forwarding, Some(Forwarding { root_answered: true, uncached_name_answered: false }));
        assert_eq!(status.replicas_unavailable_since, Some(Time(at(0))));
        assert_eq!(status.findings[1].reasons().collect::<Vec<_>>(), [(Component::Service, "PacketLoss")]);
    }
}
