//! The part of a report's status that says who is at fault.

use std::net::SocketAddr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// How many findings a report lists.
pub const MAX_FINDINGS: usize = 20;

/// How many unknown nodes a report names.
pub const MAX_UNKNOWN_NODES: usize = 10;

/// One cause of trouble.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// What kind of thing is at fault.
    pub scope: Scope,
    /// What clients feel.
    pub symptom: Symptom,
    /// What it adds to the reason of Degraded.
    pub reason: String,
    /// The same in a sentence.
    pub message: String,
    /// The node at fault, the node of a replica at fault, or the node from which a path fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The replica at fault, or at the far end of a path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The zone at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The address of a server at fault that has no pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<SocketAddr>,
    /// When it was first seen.
    pub since: Time,
}

impl Finding {
    /// A finding that names nobody yet.
    pub fn new(scope: Scope, symptom: Symptom, reason: String, message: String, since: Time) -> Self {
        Self { scope, symptom, reason, message, node: None, pod: None, zone: None, address: None, since }
    }
}

/// What kind of thing is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum Scope {
    /// The Service address, or all the replicas, for most nodes.
    Everything,
    /// The way between one zone and the others.
    Zone,
    /// One node, from which DNS fails while it works for others.
    Node,
    /// The DNS cache on a node.
    NodeCache,
    /// One replica, for most nodes.
    Replica,
    /// The way from one node to one replica.
    Path,
    /// A server that was given with --probe-server.
    Server,
}

/// What clients feel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum Symptom {
    /// Queries get no answer, or a wrong one.
    Failure,
    /// Too many queries get no reply.
    PacketLoss,
    /// Too many replies are slow.
    Slow,
    /// New Services do not resolve.
    StaleRecords,
    /// Headless Services and names that do not exist get SERVFAIL.
    IncompleteRecords,
    /// Names outside the cluster do not resolve.
    Forwarding,
}

/// How many nodes are in each state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeCounts {
    /// Nodes whose agent is Ready and sees no fault.
    pub healthy: i32,
    /// Nodes whose agent sees a fault, whoever is to blame for it.
    pub impaired: i32,
    /// Nodes whose agent is missing, is not Ready, or has not reported.
    pub unknown: i32,
    /// The first of the unknown nodes by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_UNKNOWN_NODES))]
    pub unknown_names: Vec<String>,
}
