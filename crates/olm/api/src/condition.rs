//! OperatorCondition: what a running operator tells its lifecycle manager.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::kind::kind;
use crate::schema;

/// The condition type by which an operator holds back its own upgrade.
pub const UPGRADEABLE: &str = "Upgradeable";

kind! {
    /// Lets a running operator report conditions, such as that it must not be upgraded now.
    OperatorCondition(OperatorConditionSpec, OperatorConditionStatus),
    "OperatorCondition", "v2", "operatorconditions", NamespaceResourceScope
}

/// Who may report, and what has been reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorConditionSpec {
    /// The ServiceAccounts that may update this object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub service_accounts: Vec<String>,
    /// The Deployments that are told this object's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deployments: Vec<String>,
    /// Conditions set by an admin, which win over the operator's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<ConditionOverride>,
    /// Conditions set by the operator.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "list_schema")]
    #[serde(deserialize_with = "crate::times::standard_conditions")]
    pub conditions: Vec<Condition>,
}

impl OperatorConditionSpec {
    /// The message with which an admin or the operator forbids an upgrade, if either does.
    pub fn upgrade_refusal<'a>(&'a self, status: &'a OperatorConditionStatus) -> Option<&'a str> {
        if let Some(entry) = self.overrides.iter().find(|entry| entry.type_ == UPGRADEABLE) {
            return (entry.status != "True").then_some(&entry.message);
        }
        // A report that the status does not have yet counts too, or the upgrade would win a race against it.
        let entry = status.conditions.iter().chain(&self.conditions).find(|entry| entry.type_ == UPGRADEABLE)?;
        (entry.status == "False").then_some(&entry.message)
    }
}

/// The reports that have been taken in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorConditionStatus {
    /// The operator's conditions, each with the generation at which it was seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "list_schema")]
    #[serde(deserialize_with = "crate::times::standard_conditions")]
    pub conditions: Vec<Condition>,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "status", "reason", "message"]))]
pub struct ConditionOverride {
    /// The aspect, in CamelCase.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(schema::CONDITION_TYPE))]
    pub type_: String,
    /// Whether it holds.
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub status: String,
    /// The generation of the object that this was judged on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
    /// Why, for programs.
    #[schemars(length(min = 1, max = 1024), pattern(schema::CONDITION_REASON))]
    pub reason: String,
    /// Why, for people.
    #[schemars(length(max = 32768))]
    pub message: String,
}

/// The schema of a list of standard conditions, which differ from overrides in that they must have a time.
pub(crate) fn list_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut condition = ConditionOverride::json_schema(generator);
    condition.insert("required".into(), json!(["lastTransitionTime", "message", "reason", "status", "type"]));
    json_schema!({"type": "array", "items": condition})
}
