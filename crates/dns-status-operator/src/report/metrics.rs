//! The series of findings and of nodes, from which alerts take the culprit's name.

use std::sync::Arc;

use dns_api::Finding;
use prometheus::Registry;

use super::diagnosis::NodeState;
use crate::{discovery::NodeView, gauges::Gauges};

pub struct DiagnosisMetrics {
    findings: Gauges<6>,
    nodes: Gauges<3>,
}

impl DiagnosisMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        Ok(Self {
            findings: Gauges::register(
                registry,
                "dns_finding",
                "1 for each listed finding that has lasted long enough to set Degraded.",
                ["node", "pod", "reason", "scope", "symptom", "zone"],
            )?,
            nodes: Gauges::register(
                registry,
                "dns_node_state",
                "1 for the state that a node is in: Healthy, Impaired or Unknown.",
                ["node", "state", "zone"],
            )?,
        })
    }

    pub fn set<'a>(&self, lasting: impl Iterator<Item = &'a Finding>, nodes: &[NodeView]) {
        let finding = |finding: &Finding| {
            let [node, pod, zone] =
                [&finding.node, &finding.pod, &finding.zone].map(|name| name.as_deref().unwrap_or_default());
            ([node, pod, &finding.reason, finding.scope.into(), finding.symptom.into(), zone].map(Arc::from), 1.0)
        };
        self.findings.replace(lasting.map(finding).collect());
        let node = |view: &NodeView| {
            let state: &str = NodeState::of(view).into();
            ([view.name.clone(), state.into(), view.zone.clone().unwrap_or_default()], 1.0)
        };
        self.nodes.replace(nodes.iter().map(node).collect());
    }
}
