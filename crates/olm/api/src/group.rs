//! OperatorGroup: which namespaces the operators of one namespace watch.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::{is_default, kind, wire_enum};
use crate::schema;

kind! {
    /// Chooses the namespaces that the operators in its namespace watch. A namespace with operators needs exactly one.
    OperatorGroup(OperatorGroupSpec, OperatorGroupStatus),
    "OperatorGroup", "v1", "operatorgroups", NamespaceResourceScope
}

/// The targets of a group, and how its operators are installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorGroupSpec {
    /// Picks the targets by label, unless targetNamespaces lists them. With neither, the group is global.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub selector: Option<LabelSelector>,
    /// The targets, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub target_namespaces: Vec<String>,
    /// A ServiceAccount of this namespace whose rights limit what is installed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service_account_name: String,
    /// Leaves the olm.providedAPIs annotation to you; operators must then fit it.
    #[serde(rename = "staticProvidedAPIs", skip_serializing_if = "is_default")]
    pub static_provided_apis: bool,
    /// Whether a failed operator may be replaced by a later version.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["Default", "TechPreviewUnsafeFailForward"], "x-default" = "Default"))]
    pub upgrade_strategy: UpgradeStrategy,
}

/// What a group resolved to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["lastUpdated"]))]
pub struct OperatorGroupStatus {
    /// The targets. A single empty name stands for all namespaces.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub namespaces: Vec<String>,
    /// The ServiceAccount that serviceAccountName names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<ObjectReference>")]
    pub service_account_ref: Option<ObjectReference>,
    /// When the targets last changed.
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_updated: Option<Time>,
    /// Problems with the group. Each is removed once it is solved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::condition::list_schema")]
    #[serde(deserialize_with = "crate::times::standard_conditions")]
    pub conditions: Vec<Condition>,
}

wire_enum! {
    /// How upgrades treat a failed operator. The schema admits no other value.
    UpgradeStrategy {
        /// The ordinary rules.
        #[default]
        Default,
        /// A successor may replace a ClusterServiceVersion that has failed.
        TechPreviewUnsafeFailForward,
    }
}
