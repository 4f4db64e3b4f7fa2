//! The part of a report's status that says who is at fault.

use std::net::SocketAddr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::Failure;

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
    /// The first half of the reason. Version 0.1 did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<Component>,
    /// How queries fail, unless they are only slow or sometimes lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// How the Service address fails along with the replicas at fault, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_failure: Option<Failure>,
    /// Whether right and wrong answers take turns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub intermittent: bool,
}

impl Finding {
    /// The parts of the reason, each as a component and what is wrong with the component.
    pub fn reasons(&self) -> impl Iterator<Item = (Component, &'static str)> {
        let wrong = match self.symptom {
            Symptom::StaleRecords => "Stale",
            Symptom::IncompleteRecords => "Incomplete",
            Symptom::StaleConnectionTracking => self.symptom.into(),
            symptom => self.failure.map_or(symptom.into(), Into::into),
        };
        let of_service = self.service_failure.map(|failure| (Component::Service, failure.into()));
        self.component.map(|component| (component, wrong)).into_iter().chain(of_service)
    }
}

/// The part of cluster DNS that a reason of Degraded names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
pub enum Component {
    /// The Service address.
    Service,
    /// One ready replica, or all of them.
    Endpoint,
    /// A server that is no replica of the Service.
    Server,
    /// One node's network.
    Node,
    /// The DNS cache on a node.
    NodeCache,
    /// The way from one node to one replica.
    Path,
    /// The way between one zone and the others.
    Zone,
    /// The servers' view of Services and endpoints.
    Records,
    /// The way to names outside the cluster.
    Forwarding,
    /// The answers for the address family that a Service does not have.
    AddressFamily,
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
    /// A server that was given with --probe-server, or the pod's name server where there is no DNS Service.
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
    /// A name that exists is denied or refused for the other address family, which clients ask for as well.
    AddressFamily,
    /// Queries from a source port that stays in use get no reply, while queries from new ports do.
    StaleConnectionTracking,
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
