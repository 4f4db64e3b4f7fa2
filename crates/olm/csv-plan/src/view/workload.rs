//! Views of Deployments and their pods.

use std::collections::BTreeMap;

use olm_api::names;
use serde::Deserialize;
use serde_json::Value;

use super::{Conditions, Detail, Index, Meta, StatusCondition, Wire, parse};
use crate::{
    fields::{Fingerprint, digest, selector_digest},
    settings::KEPT_EDITS,
};

#[derive(PartialEq)]
pub(crate) struct Deployment {
    /// `None` if OLM has had no hand in it.
    pub state: Option<Box<DeploymentState>>,
    /// The account of its pods, if it is labelled as an `olm-operator` and one of them is ready.
    pub olm_account: Option<Box<str>>,
    /// A digest of each label of its pods, since every Deployment in the cluster has a view.
    pod_labels: Box<[u64]>,
}

impl Deployment {
    /// A Service with an empty selector selects nothing.
    pub fn has_pods_selected_by(&self, selector: &BTreeMap<String, String>) -> bool {
        !selector.is_empty() && selector.iter().all(|label| self.pod_labels.contains(&digest(label)))
    }
}

fn pod_labels(wire: &Wire<'_>) -> serde_json::Result<Box<[u64]>> {
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Spec {
        template: Template,
    }
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Template {
        metadata: Metadata,
    }
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Metadata {
        labels: BTreeMap<String, String>,
    }
    Ok(parse::<Spec>(wire.spec)?.template.metadata.labels.iter().map(digest).collect())
}

#[derive(PartialEq)]
pub(crate) struct DeploymentState {
    pub generation: i64,
    pub fields: Fingerprint,
    pub selector_digest: u64,
    pub ca_hash: Option<String>,
    pub kept_edits: Box<[String]>,
    pub has_ready_pod: bool,
    pub rollout: Readiness,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Readiness {
    Ready,
    Unobserved,
    PastDeadline,
    /// Why, in upstream's words, and then what keeps it from making pods, if anything.
    Waiting(String, Option<String>),
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    ready_replicas: i64,
    conditions: Option<Vec<StatusCondition>>,
}

impl Detail for Deployment {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let meta = &wire.metadata;
        let status = parse::<DeploymentStatus>(wire.status)?;
        let runs_olm = status.ready_replicas > 0 && meta.labels.get("app").is_some_and(|app| app == "olm-operator");
        let spec: Value = if runs_olm || meta.concerns_olm() { parse(wire.spec)? } else { Value::Null };
        let olm_account =
            runs_olm.then(|| spec["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default").into());
        let pod_labels = pod_labels(wire)?;
        if !meta.concerns_olm() {
            return Ok(Some(Self { state: None, olm_account, pod_labels }));
        }
        let kept = meta.annotations()?.get(KEPT_EDITS).and_then(|paths| serde_json::from_str(paths).ok());
        let state = DeploymentState {
            generation: meta.generation,
            fields: Fingerprint::of(&spec),
            selector_digest: selector_digest(&spec["selector"]),
            ca_hash: spec["template"]["metadata"]["annotations"][names::CA_HASH].as_str().map(String::from),
            kept_edits: kept.unwrap_or_default(),
            has_ready_pod: status.ready_replicas > 0,
            rollout: readiness(&meta.name, meta.generation, status),
        };
        Ok(Some(Self { state: Some(Box::new(state)), olm_account, pod_labels }))
    }

    fn indexes(&self, _: &Meta, found: &mut dyn FnMut(Index<'_>)) {
        if self.olm_account.is_some() {
            found(Index::OlmOperator);
        }
    }
}

/// Counts of ready pods play no part, so losing one within `maxUnavailable` changes nothing.
fn readiness(name: &str, generation: i64, status: DeploymentStatus) -> Readiness {
    let outdated = status.replicas.saturating_sub(status.updated_replicas);
    let conditions = Conditions { conditions: status.conditions };
    let refused = conditions.find("ReplicaFailure").filter(|c| c.status == "True").map(|c| c.message.clone());
    if status.observed_generation < generation {
        Readiness::Unobserved
    } else if conditions.find("Progressing").is_some_and(|c| c.reason == "ProgressDeadlineExceeded") {
        Readiness::PastDeadline
    } else if outdated > 0 {
        let why = format!("deployment {name:?} waiting for {outdated} outdated replica(s) to be terminated");
        Readiness::Waiting(why, refused)
    } else if conditions.holds("Available") {
        Readiness::Ready
    } else {
        let message = conditions.find("Available").map_or("missing condition \"Available\"", |c| &c.message);
        Readiness::Waiting(format!("deployment {name:?} not available: {message}"), refused)
    }
}

#[derive(PartialEq)]
pub(crate) struct Pod {
    pub ready: bool,
    pub trouble: Option<Trouble>,
}

/// Worded to stay the same while the kubelet goes round between trying and backing off.
#[derive(Clone, PartialEq)]
pub(crate) enum Trouble {
    Unschedulable(String),
    ImagePull { container: String, image: String },
    CrashLoop { container: String, exit_code: i32 },
    CannotStart { container: String, why: String },
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: String,
    conditions: Option<Vec<StatusCondition>>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    image: String,
    ready: bool,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ContainerState {
    waiting: StateDetail,
    terminated: Option<StateDetail>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: String,
    message: String,
    exit_code: i32,
}

impl Detail for Pod {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let status: PodStatus = parse(wire.status)?;
        if matches!(status.phase.as_str(), "Failed" | "Succeeded") {
            return Ok(None);
        }
        let conditions = Conditions { conditions: status.conditions };
        let unscheduled = conditions.find("PodScheduled").filter(|c| c.reason == "Unschedulable").map(|c| {
            Trouble::Unschedulable(c.message.split(" preemption:").next().unwrap_or_default().trim().to_owned())
        });
        let containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
        let trouble = unscheduled.or_else(|| containers.filter(|container| !container.ready).find_map(trouble));
        Ok(Some(Self { ready: conditions.holds("Ready"), trouble }))
    }
}

fn trouble(status: ContainerStatus) -> Option<Trouble> {
    let ContainerStatus { name: container, image, state, last_state, .. } = status;
    let ended = state.terminated.or(last_state.terminated).map(|ended| ended.exit_code);
    match state.waiting.reason.as_str() {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            Some(Trouble::ImagePull { container, image })
        }
        "CreateContainerConfigError" => Some(Trouble::CannotStart { container, why: state.waiting.message }),
        "CreateContainerError" => Some(Trouble::CannotStart { container, why: state.waiting.reason }),
        "CrashLoopBackOff" => Some(Trouble::CrashLoop { container, exit_code: ended.unwrap_or(0) }),
        _ => ended.map(|exit_code| Trouble::CrashLoop { container, exit_code }),
    }
}
