//! What a decision can say to do.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube_core::Resource;
use olm_api::catalog_source::CatalogSource;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    key::{Identity, Target},
    part::Part,
};

/// One change to the cluster.
#[derive(Debug)]
pub enum Write {
    /// Creates an object.
    Create(Target, Value),
    /// Creates a part, or corrects the object of its name.
    Ensure(Part),
    /// Sends a merge patch, which holds its own preconditions.
    Patch(Target, Value),
    /// Deletes an object, if it is still as it was seen.
    Delete {
        /// The object.
        target: Target,
        /// How it was seen.
        id: Identity,
        /// For a pod, how long it may take to stop.
        grace_seconds: Option<u32>,
    },
    /// Replaces an object's status, if the object is still at `revision`.
    Status {
        /// The object.
        target: Target,
        /// The revision that was seen.
        revision: u64,
        /// The new status.
        status: Value,
    },
    /// Begins to pull a bundle in the background, for this ConfigMap.
    Pull(Target, Box<PullRequest>),
    /// Writes the bundle that was pulled for this ConfigMap, with this CatalogSource as its owner.
    Fill(Target, Identity),
    /// Removes the operator of this Subscription.
    Uninstall(Target, Box<Removal>),
    /// Records a warning Event.
    Warn {
        /// What the Event is about.
        object: ObjectReference,
        /// Why, for programs.
        reason: &'static str,
        /// Why, for people.
        message: String,
    },
}

/// A bundle to pull.
#[derive(Debug)]
pub struct PullRequest {
    /// The source whose pull secrets to use.
    pub source: CatalogSource,
    /// The bundle's image.
    pub image: String,
    /// How long the pull may take, or zero for no limit.
    pub timeout: Duration,
}

/// The removal of one operator. Each part can be repeated, and the finalizer goes last.
#[derive(Debug)]
pub struct Removal {
    /// The operator's namespace.
    pub namespace: String,
    /// The ServiceAccount there whose rights to use, if the OperatorGroup names one.
    pub account: Option<String>,
    /// An unfinished plan, which would put the operator back.
    pub plan: Option<Identity>,
    /// The operator's CSVs.
    pub csvs: Vec<Identity>,
    /// The operator's package.
    pub package: String,
    /// The write that takes our finalizer off the Subscription.
    pub release: Write,
}

impl Write {
    pub(crate) fn status<K: Resource<DynamicType = ()>>(id: &Identity, status: &impl Serialize) -> Self {
        Self::Status { target: id.target::<K>(), revision: id.revision, status: json!(status) }
    }

    /// A change to an object's metadata, if the object is still as it was seen.
    pub(crate) fn metadata<K: Resource<DynamicType = ()>>(id: &Identity, mut metadata: Value) -> Self {
        metadata["resourceVersion"] = json!(id.revision.to_string());
        Self::Patch(id.target::<K>(), json!({"metadata": metadata}))
    }

    pub(crate) fn delete<K: Resource<DynamicType = ()>>(id: &Identity) -> Self {
        Self::Delete { target: id.target::<K>(), id: id.clone(), grace_seconds: None }
    }

    /// The object that is written, unless this is an Event.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Create(target, _)
            | Self::Ensure(Part { target, .. })
            | Self::Patch(target, _)
            | Self::Delete { target, .. }
            | Self::Status { target, .. }
            | Self::Pull(target, _)
            | Self::Fill(target, _)
            | Self::Uninstall(target, _) => Some(target),
            Self::Warn { .. } => None,
        }
    }
}
