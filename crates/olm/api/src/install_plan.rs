//! InstallPlan: the objects that one install or upgrade creates, and how far it has got.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::{is_default, kind, wire_enum};
use crate::schema;

/// Annotation on a Failed plan, with the value `true`: the plan is tried again. We set the annotation when a plan
/// fails. A plan that failed under upstream, perhaps months ago, lacks the annotation and is not retried.
pub const RETRY: &str = "steward.dev/retry";
/// The annotation that holds a [`PlanRecord`] as JSON. Plans by upstream, by release 0.1 or by hand lack it.
pub const RECORD: &str = "steward.dev/plan";
/// The type of a plan's one condition.
pub const INSTALLED: &str = "Installed";

/// What the controller knew when it made a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanRecord {
    /// For each bundle of the plan, the other bundles of the plan that it needs.
    pub bundles: BTreeMap<String, BTreeSet<String>>,
    /// Whether the plan undoes an upgrade.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rollback: bool,
}

kind! {
    /// Lists the objects that an install or upgrade creates, and holds them back until it is approved.
    InstallPlan(InstallPlanSpec, InstallPlanStatus),
    "InstallPlan", "v1alpha1", "installplans", NamespaceResourceScope
}

/// What the plan installs, and whether it may.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["approval", "approved", "clusterServiceVersionNames"]))]
pub struct InstallPlanSpec {
    /// Stored, but not acted on: each step names its CatalogSource.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// Stored, but not acted on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source_namespace: String,
    /// The ClusterServiceVersions that it installs.
    pub cluster_service_version_names: Vec<String>,
    /// Automatic or Manual.
    pub approval: Approval,
    /// Set this to let the plan run.
    pub approved: bool,
    /// Its place among the plans of the namespace.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = schema::without_format)]
    pub generation: i64,
}

wire_enum! {
    /// Who approves a plan.
    Approval {
        /// A person.
        Manual,
        /// Nobody has to.
        #[default]
        #[serde(other)]
        Automatic,
    }
}

/// The plan's steps and their progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["catalogSources", "phase"]))]
pub struct InstallPlanStatus {
    /// RequiresApproval, Installing, Complete or Failed.
    pub phase: PlanPhase,
    /// Whether it has been installed, and if not, why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<PlanCondition>,
    /// The names of the CatalogSources that its bundles come from.
    pub catalog_sources: Vec<String>,
    /// The steps, in the order in which they run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<Step>,
    /// The bundles that come from images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bundle_lookups: Vec<BundleLookup>,
    /// The ServiceAccount whose rights the steps run with, if the OperatorGroup names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<ObjectReference>")]
    pub attenuated_service_account_ref: Option<ObjectReference>,
    /// When the first step ran.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub start_time: Option<Time>,
    /// Why the plan has not completed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl InstallPlanStatus {
    /// The condition [`INSTALLED`].
    pub fn installed(&self) -> Option<&PlanCondition> {
        self.conditions.iter().find(|condition| condition.type_ == INSTALLED)
    }
}

wire_enum! {
    /// How far a plan has got.
    PlanPhase {
        /// Its steps are being worked out.
        Planning,
        /// It waits for `spec.approved`.
        RequiresApproval,
        /// Its steps are running.
        Installing,
        /// Every step has run.
        Complete,
        /// A step kept failing.
        Failed,
        /// It has no phase yet, or one that this release does not know.
        #[default]
        #[serde(rename = "", other)]
        #[strum(serialize = "")]
        Unset,
    }
}

/// A condition of a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanCondition {
    /// The aspect that it is about.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    /// When it was last written.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub last_update_time: Option<Time>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
    /// Why, for programs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl conditions::AnyCondition for PlanCondition {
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

/// The writing of one object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["resolving", "resource", "status"]))]
pub struct Step {
    /// The ClusterServiceVersion whose bundle has the object.
    pub resolving: String,
    /// The object.
    pub resource: StepResource,
    /// Stored, but not acted on.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// Unknown until the step has run, and then Created or Present.
    pub status: StepStatus,
}

wire_enum! {
    /// What a step has done.
    StepStatus {
        /// The same as `Unknown`.
        NotPresent,
        /// The object existed.
        Present,
        /// The object was created.
        Created,
        /// The object was left out.
        NotCreated,
        /// A CRD was created, and is not served yet.
        WaitingForApi,
        /// A plan may not install this kind.
        UnsupportedResource,
        /// It has not run.
        #[default]
        #[serde(other)]
        Unknown,
    }
}

impl StepStatus {
    /// Whether the step is never run again.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Present | Self::Created | Self::NotCreated)
    }
}

/// The object of a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["group", "kind", "name", "sourceName", "sourceNamespace", "version"]))]
pub struct StepResource {
    /// The CatalogSource that it comes from.
    pub source_name: String,
    /// That CatalogSource's namespace.
    pub source_namespace: String,
    /// Its API group.
    pub group: String,
    /// Its API version.
    pub version: String,
    /// Its kind. A Secret that a bundle carries is a BundleSecret.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// The object as JSON, or a reference to the ConfigMap that its bundle was unpacked into.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub manifest: String,
}

/// A bundle that comes from an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["catalogSourceRef", "identifier", "path", "replaces"]))]
pub struct BundleLookup {
    /// The image.
    pub path: String,
    /// The bundle's name in its catalog.
    pub identifier: String,
    /// The ClusterServiceVersion that it takes the place of.
    pub replaces: String,
    /// The CatalogSource that offers it.
    #[schemars(schema_with = "schema::atomic::<ObjectReference>")]
    pub catalog_source_ref: ObjectReference,
    /// Why it has not been unpacked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "lookup_conditions")]
    pub conditions: Vec<PlanCondition>,
    /// Its properties, as JSON.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub properties: String,
}

fn lookup_conditions(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let mut condition = PlanCondition::json_schema(generator);
    condition.insert("required".into(), serde_json::json!(["status", "type"]));
    schemars::json_schema!({"type": "array", "items": condition})
}
