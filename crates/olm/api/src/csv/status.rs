//! Where a ClusterServiceVersion stands.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::{is_default, wire_enum};

/// Where a ClusterServiceVersion stands, and how it got there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterServiceVersionStatus {
    /// The step of its life that it has reached.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Why, for programs.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// When the phase, reason or message last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_update_time: Option<Time>,
    /// When the phase last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
    /// The latest changes of phase or reason, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ClusterServiceVersionCondition>,
    /// What it needs from the cluster, and whether that is there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirement_status: Vec<RequirementStatus>,
    /// When its serving certificates were issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub certs_last_updated: Option<Time>,
    /// When they are due to be replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub certs_rotate_at: Option<Time>,
    /// Stored, but not acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<CleanupStatus>,
}

/// One entry of the history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterServiceVersionCondition {
    /// The phase at the time.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// Why, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Why, for programs.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// When the entry was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_update_time: Option<Time>,
    /// When that phase began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::times::optional")]
    pub last_transition_time: Option<Time>,
}

/// One thing that an operator needs from the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["group", "version", "kind", "name", "status", "message"]))]
pub struct RequirementStatus {
    /// The API group of the needed object.
    pub group: String,
    /// Its API version.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Whether it is there and usable.
    pub status: RequirementState,
    /// Details, for people.
    pub message: String,
    /// The UID of the object that was found.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uuid: String,
    /// Its parts, such as each rule that a ServiceAccount needs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependents: Vec<DependentStatus>,
}

/// One part of a requirement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["group", "version", "kind", "status"]))]
pub struct DependentStatus {
    /// The part's API group.
    pub group: String,
    /// Its API version.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Whether it is satisfied.
    pub status: RequirementState,
    /// The UID of the object that was found.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uuid: String,
    /// Details, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// Progress in deleting an operator's custom resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CleanupStatus {
    /// Those that are left, by kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_deletion: Vec<ResourceList>,
}

/// Objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["group", "kind", "instances"]))]
pub struct ResourceList {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The objects.
    pub instances: Vec<ResourceInstance>,
}

/// One object of a known kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub struct ResourceInstance {
    /// Its name.
    pub name: String,
    /// Its namespace, if it has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

wire_enum! {
    /// The steps in the life of a ClusterServiceVersion.
    Phase {
        /// Nothing has been written yet.
        #[default]
        #[serde(rename = "")]
        #[strum(serialize = "")]
        None,
        /// Waiting for its requirements, or for its turn.
        Pending,
        /// About to have its objects written.
        InstallReady,
        /// Waiting for those objects to become healthy.
        Installing,
        /// Running and healthy.
        Succeeded,
        /// Something is wrong; the reason says what.
        Failed,
        /// A successor is taking over.
        Replacing,
        /// The successor has taken over.
        Deleting,
        /// Any other text.
        #[serde(other)]
        Unknown,
    }
}

wire_enum! {
    /// Why a ClusterServiceVersion is in its phase.
    Reason {
        /// Nothing has been written yet.
        #[default]
        #[serde(rename = "")]
        #[strum(serialize = "")]
        None,
        /// The requirements have yet to be checked.
        RequirementsUnknown,
        /// A requirement is missing or unusable.
        RequirementsNotMet,
        /// Nothing stands in the way of installing.
        AllRequirementsMet,
        /// Another operator owns one of its APIs or objects.
        OwnerConflict,
        /// An object could not be written.
        InstallComponentFailed,
        /// Writing an object was forbidden.
        InstallComponentFailedNoRetry,
        /// The install strategy cannot be used.
        InvalidInstallStrategy,
        /// Its objects are not healthy yet.
        InstallWaiting,
        /// Its objects were written or, in Succeeded, are healthy.
        InstallSucceeded,
        /// Its objects did not become healthy in time.
        InstallCheckFailed,
        /// An object that was healthy no longer is.
        ComponentUnhealthy,
        /// A successor exists.
        BeingReplaced,
        /// A successor has succeeded.
        Replaced,
        /// Its objects have to be written again.
        NeedsReinstall,
        /// Its serving certificates are due.
        NeedsCertRotation,
        /// A part of an owned APIService is missing or inconsistent.
        #[serde(rename = "APIServiceResourceIssue")]
        #[strum(serialize = "APIServiceResourceIssue")]
        ApiServiceResourceIssue,
        /// The parts of an owned APIService have to be written again.
        #[serde(rename = "APIServiceResourcesNeedReinstall")]
        #[strum(serialize = "APIServiceResourcesNeedReinstall")]
        ApiServiceResourcesNeedReinstall,
        /// Discovery of an owned API fails.
        #[serde(rename = "APIServiceInstallFailed")]
        #[strum(serialize = "APIServiceInstallFailed")]
        ApiServiceInstallFailed,
        /// A static OperatorGroup's list of APIs would have to change.
        #[serde(rename = "CannotModifyStaticOperatorGroupProvidedAPIs")]
        #[strum(serialize = "CannotModifyStaticOperatorGroupProvidedAPIs")]
        CannotModifyStaticOperatorGroupProvidedApis,
        /// This is a copy; the original is in another namespace.
        Copied,
        /// An install mode is listed twice.
        InvalidInstallModes,
        /// The OperatorGroup selects no namespace.
        NoTargetNamespaces,
        /// No supported install mode fits the OperatorGroup's targets.
        UnsupportedOperatorGroup,
        /// The namespace has no OperatorGroup.
        NoOperatorGroup,
        /// The namespace has several OperatorGroups.
        TooManyOperatorGroups,
        /// An overlapping OperatorGroup provides one of its APIs.
        InterOperatorGroupOwnerConflict,
        /// Rights changed, so a forbidden write is worth another try.
        DetectedClusterChange,
        /// A webhook is repeated or has a barred rule.
        InvalidWebhookDescription,
        /// The predecessor asks not to be upgraded now.
        OperatorConditionNotUpgradeable,
        /// Part of the API, but never written.
        WaitingOnCleanup,
        /// Any other text.
        #[serde(other)]
        Unknown,
    }
}

wire_enum! {
    /// Whether a requirement, or a part of one, holds.
    RequirementState {
        /// It exists and is usable.
        Present,
        /// It does not exist.
        NotPresent,
        /// It exists, but is not what is needed.
        PresentNotSatisfied,
        /// It exists, but is not being served.
        PresentNotAvailable,
        /// The rule is granted.
        Satisfied,
        /// The rule is not granted.
        NotSatisfied,
        /// The install strategy has the Deployment of an owned APIService.
        DeploymentFound,
        /// The install strategy lacks the Deployment of an owned APIService.
        DeploymentNotFound,
        /// Any other text.
        #[default]
        #[serde(other)]
        Unknown,
    }
}
