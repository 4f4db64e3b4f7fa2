//! The APIs and webhooks that a ClusterServiceVersion serves or needs.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kind::{is_default, wire_enum};
use crate::{names, schema};

/// The Service port of a webhook or APIService that names none.
const DEFAULT_PORT: i32 = 443;

/// The Service port for a description's `containerPort`, which decodes as 0 if it was left out.
pub fn service_port(container_port: i32) -> i32 {
    if container_port == 0 { DEFAULT_PORT } else { container_port }
}

/// The CRDs of an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomResourceDefinitions {
    /// Those whose objects this operator manages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owned: Vec<CrdDescription>,
    /// Those that something else must provide.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<CrdDescription>,
}

/// One version of a CRD.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "version", "kind"]))]
pub struct CrdDescription {
    /// The CRD's full name: its plural, a dot and its group.
    pub name: String,
    /// A version that the CRD must serve.
    pub version: String,
    /// The kind of its objects.
    pub kind: String,
    /// The name shown to people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What the API is for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The kinds that the operator creates for each object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ApiResourceReference>,
    /// How consoles show status fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub status_descriptors: Vec<Descriptor>,
    /// How consoles show spec fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spec_descriptors: Vec<Descriptor>,
    /// Actions that consoles offer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub action_descriptors: Vec<Descriptor>,
}

impl CrdDescription {
    /// The plural and the group, unless the name has no dot.
    pub fn plural_and_group(&self) -> Option<(&str, &str)> {
        self.name.split_once('.')
    }
}

/// The aggregated APIs of an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServiceDefinitions {
    /// Those that this operator serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owned: Vec<ApiServiceDescription>,
    /// Those that something else must serve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<ApiServiceDescription>,
}

/// One kind of an aggregated API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "group", "version", "kind"]))]
pub struct ApiServiceDescription {
    /// The resource's plural.
    pub name: String,
    /// The API group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The kind of its objects.
    pub kind: String,
    /// The Deployment of the install strategy that serves it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub deployment_name: String,
    /// The port that it is served on; 443 if left out.
    #[serde(skip_serializing_if = "is_default")]
    pub container_port: i32,
    /// The name shown to people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What the API is for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The kinds that the operator creates for each object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ApiResourceReference>,
    /// How consoles show status fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub status_descriptors: Vec<Descriptor>,
    /// How consoles show spec fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spec_descriptors: Vec<Descriptor>,
    /// Actions that consoles offer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub action_descriptors: Vec<Descriptor>,
}

impl ApiServiceDescription {
    /// The name of the APIService object.
    pub fn api_service_name(&self) -> String {
        names::api_service(&self.version, &self.group)
    }

    /// The Service port.
    pub fn port(&self) -> i32 {
        service_port(self.container_port)
    }
}

/// A kind that an operator creates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "kind", "version"]))]
pub struct ApiResourceReference {
    /// The CRD's name, or empty for a built-in kind.
    pub name: String,
    /// The kind.
    pub kind: String,
    /// Its API version.
    pub version: String,
}

/// A hint for consoles about one field or action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["path"]))]
pub struct Descriptor {
    /// The dotted path of the field.
    pub path: String,
    /// The name shown to people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What the field means.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The widgets that suit it.
    #[serde(rename = "x-descriptors", skip_serializing_if = "Vec::is_empty")]
    pub x_descriptors: Vec<String>,
    /// A value for the widget, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", extend("format" = "byte"))]
    pub value: Option<Value>,
}

/// A kind in one version of an API group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["group", "version", "kind"]))]
pub struct GroupVersionKind {
    /// The API group; empty for the core group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The kind.
    pub kind: String,
}

/// A webhook that one of the operator's Deployments serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["generateName", "type", "sideEffects", "admissionReviewVersions"]))]
pub struct WebhookDescription {
    /// The webhook's name, which also starts the name of its configuration.
    pub generate_name: String,
    /// What the API server calls it for.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook", "ConversionWebhook"]))]
    pub type_: WebhookType,
    /// The Deployment of the install strategy that serves it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub deployment_name: String,
    /// The Service port.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 65535), extend("x-default" = DEFAULT_PORT))]
    pub container_port: i32,
    /// The pod's port, by number or name, if it differs from containerPort.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::foreign::<IntOrString>")]
    pub target_port: Option<IntOrString>,
    /// The requests that it is called for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::foreign::<Vec<RuleWithOperations>>")]
    pub rules: Vec<RuleWithOperations>,
    /// Fail or Ignore: what becomes of a request when the webhook does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_policy: Option<String>,
    /// Exact or Equivalent: whether the rules also cover other versions of a resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_policy: Option<String>,
    /// Limits it to objects with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub object_selector: Option<LabelSelector>,
    /// None or NoneOnDryRun.
    pub side_effects: Option<String>,
    /// How long the API server waits for an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
    /// The review versions that it understands, the preferred one first.
    pub admission_review_versions: Vec<String>,
    /// Never or IfNeeded: whether a mutating webhook runs again after others changed the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reinvocation_policy: Option<String>,
    /// The URL path that it is served on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_path: Option<String>,
    /// The owned CRDs that a conversion webhook converts.
    #[serde(rename = "conversionCRDs", skip_serializing_if = "Vec::is_empty")]
    pub conversion_crds: Vec<String>,
}

impl WebhookDescription {
    /// The Service port.
    pub fn port(&self) -> i32 {
        service_port(self.container_port)
    }
}

wire_enum! {
    /// What the API server calls a webhook for. The schema admits no other value.
    WebhookType {
        /// To accept or refuse a request.
        #[default]
        #[serde(rename = "ValidatingAdmissionWebhook")]
        #[strum(serialize = "ValidatingAdmissionWebhook")]
        Validating,
        /// To change an object before it is stored.
        #[serde(rename = "MutatingAdmissionWebhook")]
        #[strum(serialize = "MutatingAdmissionWebhook")]
        Mutating,
        /// To convert custom resources between versions.
        #[serde(rename = "ConversionWebhook")]
        #[strum(serialize = "ConversionWebhook")]
        Conversion,
    }
}
