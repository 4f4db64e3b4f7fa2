//! `dnsprobeplans.steward.dev` and `dnsnodereports.steward.dev`: what the operator and its agents tell each other.

use std::net::{IpAddr, SocketAddr};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Failure, Forwarding, Symptom, TargetKind, Transport};

/// The most targets of a plan, and so the most faults of a node.
pub const MAX_PLANNED_TARGETS: usize = 64;

/// The most external names of a plan.
pub const MAX_PLANNED_NAMES: usize = 4;

/// What every agent is to probe, and how. Its size does not depend on that of the cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "steward.dev",
    version = "v1alpha1",
    kind = "DNSProbePlan",
    root = "DnsProbePlan",
    namespaced,
    doc = "What the DNS agents probe. The operator writes it, and undoes any edit."
)]
#[serde(rename_all = "camelCase")]
pub struct DnsProbePlanSpec {
    /// The name to ask for.
    pub name: String,
    /// The right answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<IpAddr>,
    /// The Service's addresses, a sample of its endpoints, and as servers the addresses where a node may have a cache.
    #[schemars(length(max = MAX_PLANNED_TARGETS))]
    pub targets: Vec<PlannedTarget>,
    /// The time from the start of one round to the next.
    pub interval_millis: i64,
    /// How long to wait for one reply.
    pub timeout_millis: i64,
    /// A reply that takes longer is slow.
    pub slow_after_millis: i64,
    /// The share of replies that may be slow.
    pub max_slow_percent: u8,
    /// The share of queries that may get no reply.
    pub max_loss_percent: u8,
    /// Over how many rounds the shares are taken.
    pub window_rounds: u16,
    /// An agent waits a random part of this before it writes, so that all nodes do not write at once.
    pub spread_millis: i64,
    /// The questions that test forwarding and work for the operator, and so have to work on every node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwarding: Option<Forwarding>,
    /// Names outside the cluster that resolve for the operator, and so have to resolve on every node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PLANNED_NAMES))]
    pub external_names: Vec<String>,
}

/// One address over one transport.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTarget {
    /// What the address belongs to.
    pub kind: TargetKind,
    /// The address and port.
    pub address: SocketAddr,
    /// How to send queries.
    pub transport: Transport,
}

impl PlannedTarget {
    /// A target of a plan.
    pub fn new(kind: TargetKind, address: SocketAddr, transport: Transport) -> Self {
        Self { kind, address, transport }
    }
}

/// What one agent sees.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "steward.dev",
    version = "v1alpha1",
    kind = "DNSNodeReport",
    root = "DnsNodeReport",
    namespaced,
    doc = "Cluster DNS as seen from the node of this name. Its agent writes it when the verdict changes.",
    printcolumn = r#"{"name":"Fault","type":"string","jsonPath":".spec.faults[0].target"}"#,
    printcolumn = r#"{"name":"Symptom","type":"string","jsonPath":".spec.faults[0].symptom"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DnsNodeReportSpec {
    /// The UID of the agent's pod. The report counts only while that pod is Ready.
    pub pod_uid: String,
    /// What is wrong. Whatever the plan lists and this does not is well.
    #[schemars(length(max = MAX_PLANNED_TARGETS))]
    pub faults: Vec<NodeFault>,
}

/// Something that does not work from one node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct NodeFault {
    /// What was asked.
    pub target: FaultTarget,
    /// Its address, unless it is every replica.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<SocketAddr>,
    /// What is wrong with it.
    pub symptom: Symptom,
    /// How it fails, unless queries are only slow or sometimes lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Over which transports.
    #[schemars(length(max = 2))]
    pub transports: Vec<Transport>,
}

impl NodeFault {
    /// A fault of one address over one transport.
    pub fn new(target: FaultTarget, address: SocketAddr, symptom: Symptom, transport: Transport) -> Self {
        Self { target, address: Some(address), symptom, failure: None, transports: vec![transport] }
    }
}

/// What an agent asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum FaultTarget {
    /// An address of the DNS Service.
    Service,
    /// The node's own cache.
    NodeCache,
    /// One replica.
    Replica,
    /// All the replicas of the plan, whichever they are.
    EveryReplica,
}
