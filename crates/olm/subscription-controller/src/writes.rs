//! What a decision says to do, and the requests that do it.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Resource,
    api::{DeleteParams, PropagationPolicy},
};
use operator_runtime::{EventType, Recorder};
use queueinformer::ObjectKey;
use reconciler::{Account, Applier, Cause, Error, Target, Writer, found};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    bundle::{Pulls, Start},
    parts::Part,
    views::Identity,
};

/// The writes of one decision. None depends on another, so one that fails holds up no other.
#[derive(Debug, Default)]
pub struct Writes {
    /// Statuses and Events, which go first.
    pub reports: Vec<Write>,
    /// Changes to the cluster. If one is refused, the next decision is told, so that it can report that.
    pub attempts: Vec<Write>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.attempts.is_empty()
    }
}

#[derive(Debug)]
pub enum Write {
    Create(Target, Value),
    /// Creates a part, or corrects the object of its name.
    Ensure(Part),
    Patch(Target, Value),
    Delete {
        target: Target,
        id: Identity,
        grace_seconds: Option<u32>,
    },
    Status {
        target: Target,
        revision: u64,
        status: Value,
    },
    /// Begins to pull a bundle in the background.
    Pull(Box<Start>),
    /// Writes the bundle that was pulled for this ConfigMap. Each part is written only if the one before it was.
    Fill(ObjectKey, Vec<Part>),
    Uninstall(Box<crate::subscription::Removal>),
    Warn {
        object: ObjectReference,
        reason: &'static str,
        message: String,
    },
}

pub fn target<K: Resource<DynamicType = ()>>(id: &Identity) -> Target {
    Target::of::<K>(id.namespace(), id.name())
}

impl Write {
    pub fn status<K: Resource<DynamicType = ()>>(id: &Identity, status: &impl Serialize) -> Self {
        Self::Status { target: target::<K>(id), revision: id.revision, status: json!(status) }
    }

    /// A change to an object's metadata, if the object is still as it was seen.
    pub fn metadata<K: Resource<DynamicType = ()>>(id: &Identity, mut metadata: Value) -> Self {
        metadata["resourceVersion"] = json!(id.revision.to_string());
        Self::Patch(target::<K>(id), json!({"metadata": metadata}))
    }

    pub fn delete<K: Resource<DynamicType = ()>>(id: &Identity, grace_seconds: Option<u32>) -> Self {
        Self::Delete { target: target::<K>(id), id: id.clone(), grace_seconds }
    }

    pub async fn make(&self, applier: &Applier<'_>, events: &Recorder, pulls: &Pulls) -> Result<(), Error> {
        let writer = applier.acting_as(Account::Controller);
        // A cache of metadata takes in only replies of metadata.
        let writer_for = |target: &Target| match target.resource.kind.as_str() {
            "ConfigMap" => writer.clone().metadata_only(),
            _ => writer.clone(),
        };
        match self {
            Self::Create(target, body) => drop(writer_for(target).create(target, body).await?),
            Self::Patch(target, patch) => drop(found(writer_for(target).merge_patch(target, patch).await)?),
            Self::Status { target, revision, status } => {
                found(writer.replace_status(target, *revision, status).await)?;
            }
            Self::Delete { target, id, grace_seconds } => {
                // A Job's pods would otherwise be left behind.
                let propagation_policy = Some(PropagationPolicy::Background);
                let params =
                    DeleteParams { grace_period_seconds: *grace_seconds, propagation_policy, ..Default::default() };
                writer.delete(target, &id.uid, id.revision, params).await?;
            }
            Self::Ensure(part) => ensure(applier, &writer_for(&part.target), part).await?,
            Self::Pull(start) => pulls.start(start),
            Self::Fill(config_map, parts) => {
                for part in parts {
                    ensure(applier, &writer_for(&part.target), part).await?;
                }
                pulls.forget(config_map);
            }
            Self::Uninstall(removal) => {
                removal.make(applier).await?;
                Box::pin(removal.release.make(applier, events, pulls)).await?;
            }
            Self::Warn { object, reason, message } => {
                events.record(object.clone(), EventType::Warning, reason, message)
            }
        }
        Ok(())
    }
}

async fn ensure(applier: &Applier<'_>, writer: &Writer<'_>, part: &Part) -> Result<(), Error> {
    let over = |live| part.over(live).map_err(|cause| Error::new(Cause::Denied, cause));
    match writer.create(&part.target, &over(None)?).await {
        Err(error) if error.cause == Cause::AlreadyExists => {
            let live = serde_json::from_str(&applier.read(|reader| reader.get(&part.target)).await?)?;
            writer.replace(&part.target, &over(Some(live))?).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}
