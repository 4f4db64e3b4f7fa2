//! `clusteroperators.config.openshift.io`: where an OpenShift component says how it is doing.

use conditions::{Condition, equal_in_any_order};
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The condition type whose False means an outage that needs someone now.
pub const AVAILABLE: &str = "Available";
/// The condition type whose True means that new code or configuration is going out.
pub const PROGRESSING: &str = "Progressing";
/// The condition type whose True means a lasting loss of quality.
pub const DEGRADED: &str = "Degraded";
/// The condition type whose False holds back a minor update of the cluster.
pub const UPGRADEABLE: &str = "Upgradeable";
/// The four condition types above, in the order in which they are listed.
pub const STANDARD_TYPES: [&str; 4] = [AVAILABLE, PROGRESSING, DEGRADED, UPGRADEABLE];
/// The name of the version entry that stands for the component as a whole.
pub const OPERATOR_VERSION: &str = "operator";

/// Nothing can be configured here, but the field must be present.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "ClusterOperator",
    shortname = "co",
    status = "ClusterOperatorStatus",
    derive = "PartialEq",
    doc = "The health and versions of one component of the cluster.",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.versions[?(@.name==\"operator\")].version"}"#,
    printcolumn = r#"{"name":"Available","type":"string","jsonPath":".status.conditions[?(@.type==\"Available\")].status"}"#,
    printcolumn = r#"{"name":"Progressing","type":"string","jsonPath":".status.conditions[?(@.type==\"Progressing\")].status"}"#,
    printcolumn = r#"{"name":"Degraded","type":"string","jsonPath":".status.conditions[?(@.type==\"Degraded\")].status"}"#,
    printcolumn = r#"{"name":"Since","type":"date","jsonPath":".status.conditions[?(@.type==\"Available\")].lastTransitionTime"}"#
)]
pub struct ClusterOperatorSpec {}

/// What the component reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterOperatorStatus {
    /// Available, Progressing, Degraded and Upgradeable, and any that other writers add.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The versions that are running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<OperandVersion>,
    /// What to collect when looking into a fault of this component.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related_objects: Vec<RelatedObject>,
    /// Free-form data, which Steward passes through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "free_form")]
    pub extension: Option<serde_json::Value>,
}

fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true })
}

impl ClusterOperatorStatus {
    /// Whether writing `other` over this would tell nobody anything: the lists hold the same items in some order.
    /// The extension is not compared.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        equal_in_any_order(&self.conditions, &other.conditions)
            && equal_in_any_order(&self.versions, &other.versions)
            && equal_in_any_order(&self.related_objects, &other.related_objects)
    }
}

/// The version of one part of a component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct OperandVersion {
    /// The part. The name "operator" stands for the whole.
    pub name: String,
    /// A release number or an image.
    pub version: String,
}

impl OperandVersion {
    /// An entry for `name`.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into() }
    }

    /// The name and the version.
    pub fn as_pair(&self) -> (&str, &str) {
        (&self.name, &self.version)
    }
}

/// An object, or all objects of a resource, that belongs to a component.
// The schema requires `group` and `name`, so they are written even when empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct RelatedObject {
    /// The API group, empty for the core group.
    pub group: String,
    /// The plural name of the resource.
    pub resource: String,
    /// The namespace, if the resource has them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name, empty for all of them.
    pub name: String,
}

impl RelatedObject {
    /// A reference, with empty text for the parts that do not apply.
    pub fn new(group: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn required_fields_are_written_even_when_empty() {
        let related = RelatedObject::new("", "pods", "", "");
        assert_eq!(json!(related), json!({"group": "", "resource": "pods", "name": ""}));
        assert_eq!(json!(ClusterOperator::new("dns", ClusterOperatorSpec {}))["spec"], json!({}));
    }

    #[test]
    fn related_objects_that_share_a_name_compare_in_any_order() {
        let status = |resources: [&str; 2]| ClusterOperatorStatus {
            related_objects: resources.map(|resource| RelatedObject::new("", resource, "", "same")).into(),
            ..ClusterOperatorStatus::default()
        };
        let extended = ClusterOperatorStatus { extension: Some(json!({"a": 1})), ..status(["b", "a"]) };
        assert!(status(["a", "b"]).says_the_same_as(&extended));
        assert!(!status(["a", "b"]).says_the_same_as(&status(["a", "a"])));
    }
}
