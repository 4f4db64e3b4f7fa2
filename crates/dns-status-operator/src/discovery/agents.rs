//! The watches on nodes, on their agents and on what those report.
//!
//! Agents send no heartbeat. The kubelet already checks each one's readiness, and the node controller each kubelet, so a
//! report counts for exactly as long as the pod that wrote it is Ready.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use dns_api::{DnsNodeReport, DnsNodeReportSpec, NodeFault};
use k8s_openapi::api::{apps::v1::DaemonSet, core::v1 as core};
use kube::core::Expression;
use queueinformer::{Cache, Informers, ObjectKey, Projection, Watch};
use serde::Deserialize;

use super::node_cache::{self, NodeCache};
use crate::{
    program::AGENT_NAME,
    workload::{Pod, WireMetadata, WirePod},
};

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// DNS as one node sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeView {
    pub name: Arc<str>,
    pub zone: Option<Arc<str>>,
    /// `None` while the node has no Ready agent that has reported.
    pub faults: Option<Arc<[NodeFault]>>,
}

/// Every node of the cluster.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    pub views: Vec<NodeView>,
    /// False while a watch is failing, so that the views may be out of date.
    pub current: bool,
    /// Where a node cache listens, on those nodes that have one.
    pub cache_addresses: Vec<IpAddr>,
}

#[derive(PartialEq)]
struct ReadyAgent {
    uid: String,
    node: String,
}

#[derive(PartialEq)]
struct Reported {
    pod_uid: String,
    faults: Arc<[NodeFault]>,
}

pub struct AgentWatches {
    namespace: String,
    nodes: Cache<NodeView>,
    agents: Cache<ReadyAgent>,
    reports: Cache<Reported>,
    node_caches: Cache<NodeCache>,
}

impl AgentWatches {
    pub fn new(informers: &Informers, namespace: &str) -> Self {
        let of_agents = Expression::Equal("app.kubernetes.io/name".into(), AGENT_NAME.into());
        let pods = Watch::of::<core::Pod>().named("agents").namespace(namespace).labels(of_agents);
        let daemon_sets = Watch::of::<DaemonSet>().named("nodecaches").namespace(node_cache::NAMESPACE);
        Self {
            namespace: namespace.to_owned(),
            nodes: informers.cache(Watch::of::<core::Node>().metadata_only(), Projection::new(unknown_node)),
            agents: informers.cache(pods.page_size(Pod::PAGE_SIZE), Projection::new(ready_agent)),
            reports: informers.cache(Watch::of::<DnsNodeReport>().namespace(namespace), Projection::new(reported)),
            node_caches: informers.cache(daemon_sets.page_size(Pod::PAGE_SIZE), Projection::new(NodeCache::from_wire)),
        }
    }

    pub async fn synced(&self) {
        tokio::join!(self.nodes.synced(), self.agents.synced(), self.reports.synced(), self.node_caches.synced());
    }

    /// The nodes as last seen. Once a watch has failed for `stale_after`, all of them are unknown.
    pub fn nodes(&self, stale_after: Duration) -> Nodes {
        let failing_for = self.nodes.failing_for().max(self.agents.failing_for()).max(self.reports.failing_for());
        let usable = failing_for.is_none_or(|age| age < stale_after);
        let agents = if usable { self.agents.all() } else { Vec::new() };
        let ready: BTreeSet<_> = agents.iter().map(|agent| (agent.node.as_str(), agent.uid.as_str())).collect();
        let view = |node: &Arc<NodeView>| {
            let report = self.reports.get(&ObjectKey::new(&self.namespace, &node.name)).ok().flatten();
            let vouched_for = report.filter(|report| ready.contains(&(&*node.name, report.pod_uid.as_str())));
            NodeView { faults: vouched_for.map(|report| report.faults.clone()), ..NodeView::clone(node) }
        };
        Nodes {
            views: self.nodes.all().iter().map(view).collect(),
            current: failing_for.is_none() && self.nodes.is_synced(),
            cache_addresses: self.node_caches.all().iter().flat_map(|cache| cache.addresses.iter().copied()).collect(),
        }
    }
}

#[derive(Deserialize)]
struct WireNode {
    metadata: WireMetadata,
}

fn unknown_node(WireNode { metadata }: WireNode) -> Option<NodeView> {
    let zone = metadata.labels.get(ZONE_LABEL).filter(|zone| !zone.is_empty()).map(|zone| zone.as_str().into());
    Some(NodeView { name: metadata.name.into(), zone, faults: None })
}

fn ready_agent(wire: WirePod) -> Option<ReadyAgent> {
    let uid = wire.uid().to_owned();
    Some(ReadyAgent { uid, node: Pod::from_wire(wire).filter(|pod| pod.ready)?.node? })
}

#[derive(Deserialize)]
struct WireReport {
    spec: DnsNodeReportSpec,
}

fn reported(WireReport { spec }: WireReport) -> Option<Reported> {
    Some(Reported { pod_uid: spec.pod_uid, faults: spec.faults.into() })
}
