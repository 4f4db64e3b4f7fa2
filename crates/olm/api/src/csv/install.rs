//! How a ClusterServiceVersion runs: its Deployments, rights and install modes.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::PolicyRule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kind::{is_default, wire_enum};
use crate::schema;

/// The only install strategy there is.
pub const DEPLOYMENT_STRATEGY: &str = "deployment";

/// An install strategy and its details.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["strategy"]))]
pub struct NamedInstallStrategy {
    /// Must be "deployment".
    pub strategy: String,
    /// The Deployments and the rights that they need.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: StrategyDetailsDeployment,
}

/// The details of the deployment strategy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["deployments"]))]
pub struct StrategyDetailsDeployment {
    /// The Deployments to keep running.
    pub deployments: Vec<StrategyDeploymentSpec>,
    /// Rights needed in the operator's namespace and in each one that it watches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub permissions: Vec<StrategyDeploymentPermissions>,
    /// Rights needed across the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cluster_permissions: Vec<StrategyDeploymentPermissions>,
}

/// One Deployment of an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "spec"]))]
pub struct StrategyDeploymentSpec {
    /// The Deployment's name.
    pub name: String,
    /// The spec of an apps/v1 Deployment. Fields that this schema does not list are kept.
    #[schemars(schema_with = "schema::deployment_spec")]
    pub spec: Value,
    /// Labels for the Deployment itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub label: BTreeMap<String, String>,
}

/// Rights that one ServiceAccount needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["serviceAccountName", "rules"]))]
pub struct StrategyDeploymentPermissions {
    /// The ServiceAccount, in the operator's namespace.
    pub service_account_name: String,
    /// What it must be allowed to do.
    #[schemars(schema_with = "schema::foreign::<Vec<PolicyRule>>")]
    pub rules: Vec<PolicyRule>,
}

/// Whether an operator can watch one shape of target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "supported"]))]
pub struct InstallMode {
    /// OwnNamespace, SingleNamespace, MultiNamespace or AllNamespaces.
    #[serde(rename = "type")]
    pub type_: InstallModeType,
    /// Whether the operator can. A mode that is not listed is unsupported.
    pub supported: bool,
}

wire_enum! {
    /// The shapes that an OperatorGroup's targets can take.
    InstallModeType {
        /// The namespace that the operator runs in.
        OwnNamespace,
        /// One other namespace.
        SingleNamespace,
        /// Several namespaces.
        MultiNamespace,
        /// The whole cluster.
        AllNamespaces,
        /// Any other text. Two of these need not be the same mode.
        #[default]
        #[serde(other)]
        Unknown,
    }
}
