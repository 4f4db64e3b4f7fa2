//! OLMConfig: settings for the whole cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::kind;

/// The name of the one OLMConfig that is obeyed.
pub const NAME: &str = "cluster";

kind! {
    /// Settings for the whole cluster. Only the object named "cluster" is obeyed.
    OlmConfig(OlmConfigSpec, OlmConfigStatus),
    "OLMConfig", "v1", "olmconfigs", ClusterResourceScope
}

impl OlmConfigSpec {
    /// Whether operators of global groups go without copies.
    pub fn copies_disabled(&self) -> bool {
        self.features.as_ref().and_then(|features| features.disable_copied_csvs).unwrap_or(false)
    }
}

/// The settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OlmConfigSpec {
    /// Behaviour that can be switched or tuned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
}

/// Behaviour that can be switched or tuned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Features {
    /// Stops ClusterServiceVersions of global groups from being copied into every namespace.
    #[serde(rename = "disableCopiedCSVs", skip_serializing_if = "Option::is_none")]
    pub disable_copied_csvs: Option<bool>,
    /// How often the package server reads its catalogs, such as 1h30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^([0-9]+(\.[0-9]+)?(s|m|h))+$"))]
    pub package_server_sync_interval: Option<String>,
}

/// How far the settings have taken effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OlmConfigStatus {
    /// One condition for each feature that reports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::condition::list_schema")]
    #[serde(deserialize_with = "crate::times::standard_conditions")]
    pub conditions: Vec<Condition>,
}
