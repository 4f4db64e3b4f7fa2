//! `dnses.operator.openshift.io`. An unrelated kind of the same name exists in `config.openshift.io`.

use std::collections::BTreeMap;

use conditions::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How OpenShift's DNS operator should run the servers. Steward reads none of it, and any setting is kept.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "operator.openshift.io",
    version = "v1",
    kind = "DNS",
    root = "Dns",
    plural = "dnses",
    status = "DnsStatus",
    doc = "The DNS servers of an OpenShift cluster."
)]
pub struct DnsSpec {
    /// Managed, Unmanaged, Force or Removed.
    #[serde(default, rename = "managementState", skip_serializing_if = "Option::is_none")]
    pub management_state: Option<String>,
    /// Every other setting, as written.
    #[serde(flatten)]
    pub settings: BTreeMap<String, serde_json::Value>,
}

/// What OpenShift's DNS operator says about the servers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DnsStatus {
    /// The address that pods send their queries to.
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
    /// The suffix of the cluster's own names.
    pub cluster_domain: String,
    /// The state of the servers. A type may occur more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
