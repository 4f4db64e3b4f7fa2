//! ClusterServiceVersion: one version of one operator, and how to run it.

mod apis;
mod install;
mod status;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{apis::*, install::*, status::*};
use crate::kind::{is_default, kind};
use crate::schema;

kind! {
    /// One version of an operator: the APIs that it owns and needs, its rights, and the Deployments that run it.
    ClusterServiceVersion(ClusterServiceVersionSpec, ClusterServiceVersionStatus),
    "ClusterServiceVersion", "v1alpha1", "clusterserviceversions", NamespaceResourceScope
}

impl ClusterServiceVersion {
    /// The stored phase, which is [`Phase::None`] until a status has been written.
    pub fn phase(&self) -> Phase {
        self.status.as_ref().map_or(Phase::None, |status| status.phase)
    }

    /// The stored reason, which is [`Reason::None`] until a status has been written.
    pub fn reason(&self) -> Reason {
        self.status.as_ref().map_or(Reason::None, |status| status.reason)
    }
}

/// What an operator's author says about one version of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["install", "displayName"]))]
pub struct ClusterServiceVersionSpec {
    /// How the operator runs.
    pub install: NamedInstallStrategy,
    /// The operator's semantic version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Tells apart several packagings of one version.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 20), extend("x-kubernetes-validations" = schema::release_rules()))]
    pub release: String,
    /// How settled the author considers the operator, such as alpha or stable.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub maturity: String,
    /// The CRDs that the operator owns or needs.
    #[serde(rename = "customresourcedefinitions", skip_serializing_if = "is_default")]
    pub custom_resource_definitions: CustomResourceDefinitions,
    /// The aggregated APIs that the operator serves or needs.
    #[serde(rename = "apiservicedefinitions", skip_serializing_if = "is_default")]
    pub api_service_definitions: ApiServiceDefinitions,
    /// The admission and conversion webhooks that the operator serves.
    #[serde(rename = "webhookdefinitions", skip_serializing_if = "Vec::is_empty")]
    pub webhook_definitions: Vec<WebhookDescription>,
    /// Other APIs that the cluster must serve.
    #[serde(rename = "nativeAPIs", skip_serializing_if = "Vec::is_empty")]
    pub native_apis: Vec<GroupVersionKind>,
    /// The oldest Kubernetes version that the operator runs on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub min_kube_version: String,
    /// The operator's name as shown to people.
    pub display_name: String,
    /// What the operator does, in Markdown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Words to find the operator by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    /// Who looks after the operator.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintainers: Vec<Maintainer>,
    /// Who publishes the operator.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: AppLink,
    /// Where to read more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<AppLink>,
    /// Logos for consoles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub icon: Vec<Icon>,
    /// Which sets of namespaces the operator can watch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub install_modes: Vec<InstallMode>,
    /// The name of the ClusterServiceVersion in this namespace that this one upgrades.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub replaces: String,
    /// Labels for consoles. They are put on no object.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for consoles. They are put on no object.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Lets consoles find related objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub selector: Option<LabelSelector>,
    /// Stored, but not acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<CleanupSpec>,
    /// Versions that a catalog may pass over on the way to this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skips: Vec<String>,
    /// Images that the operator uses, listed for mirroring.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_images: Vec<RelatedImage>,
}

/// A wish to have custom resources deleted along with the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["enabled"]))]
pub struct CleanupSpec {
    /// Whether the author asks for it.
    pub enabled: bool,
}

/// A contact for an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Maintainer {
    /// A person or team.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Their address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub email: String,
}

/// A named web address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AppLink {
    /// The text to show.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Where it leads.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
}

/// An inline picture.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["base64data", "mediatype"]))]
pub struct Icon {
    /// The picture, in base64.
    #[serde(rename = "base64data")]
    pub data: String,
    /// Its media type, such as image/png.
    #[serde(rename = "mediatype")]
    pub media_type: String,
}

/// An image that an operator or its operands run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "image"]))]
pub struct RelatedImage {
    /// What the image is for.
    pub name: String,
    /// The image reference.
    pub image: String,
}
