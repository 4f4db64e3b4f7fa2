//! `dnsreports.steward.dev`.

use std::net::SocketAddr;

use conditions::Condition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use openshift_api::OperandVersion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Failure, Finding, MAX_FINDINGS, NameKind, NodeCounts, TargetKind, Transport};

/// The name of the one report that the operator keeps, and of its plan for the agents.
pub const REPORT_NAME: &str = "cluster";

/// How many failing targets a report lists.
pub const MAX_FAILING_TARGETS: usize = 20;

/// A report has no settings; the operator takes them as flags.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "steward.dev",
    version = "v1alpha1",
    kind = "DNSReport",
    root = "DnsReport",
    status = "DnsReportStatus",
    doc = "Whether cluster DNS works, judged by real queries and by the state of its workload.",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.versions[?(@.name==\"operator\")].version"}"#,
    printcolumn = r#"{"name":"Available","type":"string","jsonPath":".status.conditions[?(@.type==\"Available\")].status"}"#,
    printcolumn = r#"{"name":"Progressing","type":"string","jsonPath":".status.conditions[?(@.type==\"Progressing\")].status"}"#,
    printcolumn = r#"{"name":"Degraded","type":"string","jsonPath":".status.conditions[?(@.type==\"Degraded\")].status"}"#,
    printcolumn = r#"{"name":"Since","type":"date","jsonPath":".status.conditions[?(@.type==\"Available\")].lastTransitionTime"}"#
)]
pub struct DnsReportSpec {}

/// The verdict, and what it rests on. It is written only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DnsReportStatus {
    /// Available, Progressing, Degraded and Upgradeable, with the meanings that they have on a ClusterOperator.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The image that each container of the DNS pods runs, and as "operator" the version that wrote this report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<OperandVersion>,
    /// The DNS Service, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// What runs the pods behind the Service, each as Kind/name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<String>,
    /// The suffix of the names that are asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_domain: Option<String>,
    /// Where the queries are sent from. Without agents, a fault that only shows from elsewhere is not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vantage_point: Option<String>,
    /// Queries that have failed for several rounds in a row, the longest failing first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_FAILING_TARGETS))]
    pub failing_targets: Vec<FailingTarget>,
    /// How many more are failing than the list has room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_failing_targets: Option<i32>,
    /// What is at fault, each cause once and the oldest first. A finding sets Degraded once it has lasted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_FINDINGS))]
    pub findings: Vec<Finding>,
    /// How many more findings there are than the list has room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_findings: Option<i32>,
    /// What the agents say of their nodes. It is absent without agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeCounts>,
    /// Which of the two questions that test forwarding have ever been answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwarding: Option<Forwarding>,
    /// Since when too many replicas have been unready or missing, once that has set Degraded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas_unavailable_since: Option<Time>,
    /// What became of the latest Corefile. It is present only if a running replica has ever failed to reload one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corefile: Option<CorefileLoad>,
}

/// What became of one Corefile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CorefileLoad {
    /// The checksum that CoreDNS gives the file in its metrics and its log.
    pub checksum: String,
    /// Whether CoreDNS could load the file.
    pub state: CorefileState,
}

/// Whether CoreDNS could load a Corefile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum CorefileState {
    /// The replicas run it.
    Loaded,
    /// A reload failed before the operator began to watch, and this file may or may not be the one that failed.
    Unverified,
    /// The replicas keep running an older file, and a new replica would not start.
    Rejected,
}

/// Which of the two questions that test forwarding have ever been answered. A question that never was answered raises no
/// alarm, because the cluster may have no way out on purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forwarding {
    /// The question for the name servers of the root zone, which a resolver that denies every name fails.
    pub root_answered: bool,
    /// The question for a name that changes every minute, which a resolver with nothing but its cache fails.
    pub uncached_name_answered: bool,
}

impl Forwarding {
    /// Both questions have been answered.
    pub const PROVEN: Self = Self { root_answered: true, uncached_name_answered: true };
}

impl DnsReportStatus {
    /// Whether anything is failing, however recently it began.
    pub fn shows_a_fault(&self) -> bool {
        !self.failing_targets.is_empty() || !self.findings.is_empty()
    }

    /// The status to store in place of this one, unless it is the same. Transition times and others' conditions stay.
    pub fn updated_to(&self, mut verdict: Self) -> Option<Self> {
        let mut conditions = self.conditions.clone();
        conditions::merge(&mut conditions, verdict.conditions);
        verdict.conditions = conditions;
        Some(verdict).filter(|status| status != self)
    }
}

/// One kind of query to one address that keeps failing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailingTarget {
    /// What the address belongs to.
    pub kind: TargetKind,
    /// The address and port.
    pub address: SocketAddr,
    /// The pod behind an endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The node of that pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// How the query was sent.
    pub transport: Transport,
    /// What was asked for.
    pub name_kind: NameKind,
    /// How it fails.
    pub failure: Failure,
    /// When it began to fail.
    pub since: Time,
}
