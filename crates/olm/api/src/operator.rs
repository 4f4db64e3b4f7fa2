//! Operator: an index of everything that belongs to one installed package.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::kind;
use crate::schema;

kind! {
    /// Lists the objects that make up one package in one namespace.
    Operator(OperatorSpec, OperatorStatus),
    "Operator", "v1", "operators", ClusterResourceScope
}

/// An Operator has no settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorSpec {}

/// What belongs to the package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorStatus {
    /// The objects, and how they were found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub components: Option<Components>,
}

/// The objects of a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["labelSelector"]))]
pub struct Components {
    /// Selects them.
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub label_selector: Option<LabelSelector>,
    /// One entry for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<RichReference>,
}

/// An object and its conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RichReference {
    /// The object's kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its API group and version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    /// Its namespace, if it has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The revision that was seen.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// The part of the object that is meant, if not all of it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field_path: String,
    /// The conditions that it reports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ComponentCondition>,
}

/// A condition of a component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "status"]))]
pub struct ComponentCondition {
    /// The aspect that it is about.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    /// Why, for programs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it was last written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_update_time: Option<Time>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
}
