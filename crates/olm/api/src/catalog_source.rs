//! CatalogSource: where a catalog of operators comes from.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kind::{is_default, kind, wire_enum};
use crate::schema;

kind! {
    /// Offers a catalog to its namespace, or to all namespaces if it is in the global one.
    CatalogSource(CatalogSourceSpec, CatalogSourceStatus),
    "CatalogSource", "v1alpha1", "catalogsources", NamespaceResourceScope
}

/// The condition that says why an image has a pod although the controller pulls catalogs itself.
pub const SERVED_BY_POD: &str = "ServedByPod";
/// The condition that says why a source's catalog cannot be read.
pub const CATALOG_UNAVAILABLE: &str = "CatalogUnavailable";
/// The condition that says why the last poll of a source's image has failed.
pub const POLL_FAILED: &str = "PollFailed";
/// The port on which a registry pod serves its catalog.
pub const GRPC_PORT: u16 = 50051;

impl CatalogSource {
    /// Whether it has the condition [`SERVED_BY_POD`] for its present spec.
    pub fn is_served_by_pod(&self) -> bool {
        let mut conditions = self.status.iter().flat_map(|status| &status.conditions);
        conditions.any(|it| it.type_ == SERVED_BY_POD && it.observed_generation == self.metadata.generation)
    }
}

/// Where the catalog is, and how it is presented.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["sourceType"]))]
pub struct CatalogSourceSpec {
    /// grpc, for an image or an address, or configmap, which is also spelt internal.
    pub source_type: String,
    /// Dependencies are taken from sources with a higher number first.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = schema::without_format)]
    pub priority: i64,
    /// For the type configmap: the ConfigMap in this namespace that holds the catalog.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub config_map: String,
    /// For the type grpc: the host and port of a registry server that runs already. It wins over image.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// For the type grpc: the catalog's image.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// Changes to the pod that serves the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grpc_pod_config: Option<GrpcPodConfig>,
    /// How new content under the image's tag is noticed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
    /// Pull secrets in this namespace, for the catalog's image and those of its bundles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The name that listings show.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What the catalog holds.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Who maintains the catalog.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub publisher: String,
    /// A picture for consoles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon: Option<crate::csv::Icon>,
}

impl CatalogSourceSpec {
    /// What the type and its fields come to, or the message that says why they make no sense.
    pub fn backing(&self) -> Result<Backing<'_>, String> {
        let type_ = &self.source_type;
        match type_.as_str() {
            "grpc" if !self.image.is_empty() => Ok(Backing::Image(&self.image)),
            "grpc" if !self.address.is_empty() => Ok(Backing::Address),
            "grpc" => Err(format!("image and address unset: at least one must be set for sourcetype: {type_}")),
            "configmap" | "internal" if !self.config_map.is_empty() => Ok(Backing::ConfigMap(&self.config_map)),
            "configmap" | "internal" => Err(format!("configmap name unset: must be set for sourcetype: {type_}")),
            _ => Err(format!("unknown sourcetype: {type_}")),
        }
    }

    /// The address that the user has given for the catalog, if it counts for this type.
    pub fn given_address(&self) -> Option<&str> {
        (self.source_type == "grpc" && !self.address.is_empty()).then_some(&self.address)
    }

    /// The poll interval as it was written, if the source is polled at all.
    pub fn poll_interval(&self) -> Option<&str> {
        Some(&self.update_strategy.as_ref()?.registry_poll.as_ref()?.interval)
    }
}

/// What holds a source's catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing<'a> {
    /// This image.
    Image(&'a str),
    /// A server that somebody else runs.
    Address,
    /// The ConfigMap of this name.
    ConfigMap(&'a str),
}

/// Changes to a registry pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GrpcPodConfig {
    /// Replaces the pod's node selector, even if it is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pod's tolerations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::Toleration>>")]
    pub tolerations: Vec<Value>,
    /// The pod's affinity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::pod_part::<core::Affinity>")]
    pub affinity: Option<Value>,
    /// The pod's priority class.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub priority_class_name: String,
    /// Whether the pod meets the restricted Pod Security Standard. By default it does if its namespace enforces that.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["legacy", "restricted"]))]
    pub security_context_config: Option<PodSecurity>,
    /// The memory that the pod requests, and that a server written in Go tries to stay under.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::quantity")]
    pub memory_target: Option<IntOrString>,
    /// Serves the image's files with the cluster's own opm, so that the image needs no program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extract_content: Option<ExtractContent>,
}

wire_enum! {
    /// How far a registry pod is locked down.
    PodSecurity {
        /// It meets the restricted Pod Security Standard.
        #[serde(rename = "restricted")]
        #[strum(serialize = "restricted")]
        Restricted,
        /// It runs as its image says.
        #[default]
        #[serde(rename = "legacy", other)]
        #[strum(serialize = "legacy")]
        Legacy,
    }
}

/// Where an image keeps its catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["catalogDir"]))]
pub struct ExtractContent {
    /// The folder of the catalog's files.
    pub catalog_dir: String,
    /// The folder of opm's cache, if the image has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cache_dir: String,
}

/// How a source is kept current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateStrategy {
    /// Looks at intervals whether the image's tag has moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_poll: Option<RegistryPoll>,
}

/// Polling of an image's tag.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RegistryPoll {
    /// The time between polls, such as 45m. The default is 15m.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub interval: String,
}

/// Whether the catalog can be read, and from where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogSourceStatus {
    /// What is wrong with the source, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What is wrong with the source, for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<SourceReason>,
    /// When the image's tag was last polled.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub latest_image_registry_poll: Option<Time>,
    /// The state of the ConfigMap that is being served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_reference: Option<ConfigMapReference>,
    /// The Service in front of the registry pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_service: Option<RegistryService>,
    /// The connection to the catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_state: Option<Connection>,
    /// Why the catalog cannot be read, what is broken in it, and what its image template came to.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::times::standard_conditions")]
    #[schemars(schema_with = "crate::condition::list_schema")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

wire_enum! {
    /// What is wrong with a CatalogSource.
    SourceReason {
        /// Its type is unknown, or lacks a field.
        SpecInvalidError,
        /// Its ConfigMap cannot be read or written.
        ConfigMapError,
        /// Its pod, or something that the pod needs, cannot be made.
        RegistryServerError,
        /// Its poll interval is no duration. It works all the same.
        InvalidIntervalError,
        /// A reason that this release does not know.
        #[default]
        #[serde(other)]
        Unknown,
    }
}

/// One state of a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "namespace"]))]
pub struct ConfigMapReference {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// Its UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Its resource version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// When that version was first seen.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub last_update_time: Option<Time>,
}

/// How a catalog is served. A source without a pod has only a protocol and a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistryService {
    /// Always grpc.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub protocol: String,
    /// The Service's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service_name: String,
    /// The Service's namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service_namespace: String,
    /// The Service's port.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub port: String,
    /// When this was first recorded.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub created_at: Option<Time>,
}

impl RegistryService {
    /// The Service's host and port, if there is a Service.
    pub fn address(&self) -> Option<String> {
        let Self { service_name, service_namespace, port, .. } = self;
        (!service_name.is_empty()).then(|| format!("{service_name}.{service_namespace}.svc:{port}"))
    }
}

/// The connection to a catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["lastObservedState"]))]
pub struct Connection {
    /// Where the catalog is read from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// READY, CONNECTING or TRANSIENT_FAILURE.
    pub last_observed_state: ConnectionState,
    /// When that state began.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub last_connect: Option<Time>,
}

wire_enum! {
    /// The state of a connection, in the words of gRPC.
    ConnectionState {
        /// The catalog is being read.
        #[serde(rename = "CONNECTING")]
        #[strum(serialize = "CONNECTING")]
        Connecting,
        /// The catalog has been read.
        #[serde(rename = "READY")]
        #[strum(serialize = "READY")]
        Ready,
        /// The last attempt failed, and another will follow.
        #[serde(rename = "TRANSIENT_FAILURE")]
        #[strum(serialize = "TRANSIENT_FAILURE")]
        TransientFailure,
        /// Nothing is being tried.
        #[default]
        #[serde(rename = "IDLE", other)]
        #[strum(serialize = "IDLE")]
        Idle,
    }
}
