//! Subscription: a request to a catalog for a package, with overrides for its pods.

mod conditions;
mod history;
mod options;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::conditions::{ConditionType, Reason};
pub use self::history::{HISTORY, History, Run, UndoCause, Undone};
pub use self::options::{OptionKey, Options};
use crate::kind::{is_default, kind, wire_enum};
use crate::schema;

kind! {
    /// Asks a catalog operator to install a package and keep it current, and adjusts the operator's pods.
    Subscription(SubscriptionSpec, SubscriptionStatus),
    "Subscription", "v1alpha1", "subscriptions", NamespaceResourceScope
}

impl Subscription {
    /// Its condition of this type.
    pub fn condition(&self, type_: ConditionType) -> Option<&SubscriptionCondition> {
        self.status.as_ref()?.condition(type_)
    }

    /// The value of an option, exactly as it is stored.
    pub fn annotation(&self, key: OptionKey) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key.as_str()).map(String::as_str)
    }

    /// Whether it has this condition, with the status True.
    pub fn is(&self, type_: ConditionType) -> bool {
        self.condition(type_).is_some_and(SubscriptionCondition::is_true)
    }

    /// The name of the InstallPlan whose approval it waits for. Upstream's catalog operator says so in the same way.
    pub fn waiting_plan(&self) -> Option<&str> {
        let pending = self.condition(ConditionType::InstallPlanPending)?;
        if pending.known_reason() != Some(Reason::RequiresApproval) {
            return None;
        }
        self.status.as_ref()?.plan_name()
    }
}

/// Which package, and from where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["source", "sourceNamespace", "name"]))]
pub struct SubscriptionSpec {
    /// The CatalogSource that offers the package.
    pub source: String,
    /// That CatalogSource's namespace.
    pub source_namespace: String,
    /// The package.
    pub name: String,
    /// The channel to follow, if not the package's default.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub channel: String,
    /// The version to begin with, if not the newest.
    #[serde(rename = "startingCSV", skip_serializing_if = "String::is_empty")]
    pub starting_csv: String,
    /// Automatic or Manual.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub install_plan_approval: String,
    /// Changes to the operator's Deployments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<SubscriptionConfig>,
}

/// Changes to every Deployment of the subscribed operator. Init containers are left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionConfig {
    /// Chooses Deployments by the labels of their pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub selector: Option<LabelSelector>,
    /// Replaces the pods' node selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// Added to the pods' tolerations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::Toleration>>")]
    pub tolerations: Vec<Value>,
    /// Replaces the resources of each container.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::pod_part::<core::ResourceRequirements>")]
    pub resources: Option<Value>,
    /// Added to each container's sources of variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::EnvFromSource>>")]
    pub env_from: Vec<Value>,
    /// Set in each container, replacing variables of the same name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::EnvVar>>")]
    pub env: Vec<Value>,
    /// Added to the pods, replacing volumes of the same name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::Volume>>")]
    pub volumes: Vec<Value>,
    /// Added to each container, replacing mounts of the same name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::pod_part::<Vec<core::VolumeMount>>")]
    pub volume_mounts: Vec<Value>,
    /// Each part that is given replaces that part of the pods' affinity; an empty one removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::pod_part::<core::Affinity>")]
    pub affinity: Option<Value>,
    /// Added to the Deployments, their pods and APIServices, where the key is free.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// What the catalog operator has done about a Subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["lastUpdated"]))]
pub struct SubscriptionStatus {
    /// The ClusterServiceVersion that it is working towards.
    #[serde(rename = "currentCSV", skip_serializing_if = "String::is_empty")]
    pub current_csv: String,
    /// The ClusterServiceVersion that is installed.
    #[serde(rename = "installedCSV", skip_serializing_if = "String::is_empty")]
    pub installed_csv: String,
    /// The older form of installPlanRef.
    #[serde(rename = "installplan", skip_serializing_if = "Option::is_none")]
    pub install_plan: Option<InstallPlanReference>,
    /// Whether an upgrade is available or under way.
    #[serde(skip_serializing_if = "is_default")]
    pub state: State,
    /// Why, for programs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Counts the InstallPlans made for it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = schema::without_format)]
    pub install_plan_generation: i64,
    /// The latest InstallPlan.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<core::ObjectReference>")]
    pub install_plan_ref: Option<core::ObjectReference>,
    /// The state of each catalog that it can see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalog_health: Vec<SubscriptionCatalogHealth>,
    /// Problems and progress.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<SubscriptionCondition>,
    /// When this status was written.
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_updated: Option<Time>,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The value of the annotation steward.dev/version that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_pin: Option<String>,
    /// The newest version in its channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_version: Option<String>,
}

impl SubscriptionStatus {
    /// The condition of this type.
    pub fn condition(&self, type_: ConditionType) -> Option<&SubscriptionCondition> {
        self.conditions.iter().find(|condition| condition.has_type(type_))
    }

    /// The name of the latest InstallPlan.
    pub fn plan_name(&self) -> Option<&str> {
        self.install_plan_ref.as_ref()?.name.as_deref()
    }
}

wire_enum! {
    /// How far a Subscription has got with the CSV that it is working towards.
    State {
        /// That CSV does not exist yet.
        UpgradePending,
        /// That CSV exists, in any phase.
        AtLatestKnown,
        /// Under fail-forward, the plan has failed before it made that CSV.
        UpgradeFailed,
        /// No CSV has been chosen.
        #[default]
        #[serde(rename = "", other)]
        #[strum(serialize = "")]
        Unset,
    }
}

/// Names an InstallPlan in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["apiVersion", "kind", "name", "uuid"]))]
pub struct InstallPlanReference {
    /// Its API group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uuid: String,
}

/// The state of one catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["catalogSourceRef", "lastUpdated", "healthy"]))]
pub struct SubscriptionCatalogHealth {
    /// The CatalogSource.
    #[schemars(schema_with = "schema::atomic::<core::ObjectReference>")]
    pub catalog_source_ref: Option<core::ObjectReference>,
    /// When its health last changed.
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_updated: Option<Time>,
    /// Whether it answers.
    pub healthy: bool,
}

/// A condition of a Subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "status"]))]
pub struct SubscriptionCondition {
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
    /// When it was last confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_heartbeat_time: Option<Time>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
}

impl SubscriptionCondition {
    /// Whether it is of this type.
    pub fn has_type(&self, type_: ConditionType) -> bool {
        self.type_ == <&str>::from(type_)
    }

    /// Whether its status is True.
    pub fn is_true(&self) -> bool {
        self.status == ::conditions::Status::True.as_str()
    }

    /// Its reason, unless another writer has given one that we do not know.
    pub fn known_reason(&self) -> Option<Reason> {
        self.reason.parse().ok()
    }
}

impl ::conditions::AnyCondition for SubscriptionCondition {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn status(&self) -> &str {
        &self.status
    }

    fn keep_transition_time(&mut self, stored: &Self) {
        self.last_transition_time.clone_from(&stored.last_transition_time);
    }
}
