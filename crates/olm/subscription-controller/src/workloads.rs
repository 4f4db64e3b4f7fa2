//! What the caches keep of registry pods, unpack Jobs and their pods.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{ContainerStatus, PodStatus},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::Value;

use crate::views::Identity;

/// Label on the pod that serves a source: the source's name.
pub const SERVES: &str = "olm.catalogSource";
/// Label on the pod that polls a source's image: the source's name.
pub const POLLS: &str = "catalogsource.operators.coreos.com/update";
/// Label on an unpack Job and its pods: the name of the ConfigMap that they fill.
pub const UNPACKS: &str = "operatorframework.io/bundle-unpack-ref";
/// Annotation on a registry pod that we made, whose hash can therefore be trusted.
pub const MADE_HERE: &str = "steward.dev/registry-pod";
/// Annotation on an unpack Job: how many have failed before it.
pub const FAILURES: &str = "steward.dev/failures";
/// Annotation on an unpack Job: why the last one failed.
pub const LAST_FAILURE: &str = "steward.dev/last-failure";

/// Annotation on an unpack Job: how many ConfigMaps it may fill.
pub const ALLOWED_PARTS: &str = olm_catalog::unpacked::PARTS;

/// The most of a container's last words that a message quotes.
const QUOTED_CHARS: usize = 400;

#[derive(Deserialize)]
pub struct WirePod {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Debug, PartialEq)]
pub struct PodView {
    pub id: Identity,
    pub labels: BTreeMap<String, String>,
    /// The UID of the CatalogSource that owns it.
    pub owner: Option<String>,
    pub is_made_here: bool,
    /// What of its spec follows from the source's.
    pub shape: Value,
    pub is_ready: bool,
    /// Whether it has been deleted with no grace period.
    pub is_forced: bool,
    /// Whether it has finished or been evicted, and will never serve again.
    pub has_ended: bool,
    /// Why it does not run.
    pub trouble: Option<String>,
    /// Why a container was last restarted.
    pub restart: Option<String>,
    /// What the catalog's image resolved to on the node.
    pub image_id: String,
}

impl PodView {
    pub fn of(WirePod { metadata, spec, status }: WirePod) -> Option<Self> {
        let labels = metadata.labels.clone()?;
        if [SERVES, POLLS, UNPACKS].iter().all(|key| !labels.contains_key(*key)) {
            return None;
        }
        let condition = |type_| status.conditions.iter().flatten().find(|it| it.type_ == type_);
        let holds = |type_| condition(type_).is_some_and(|it| it.status == "True");
        let containers = || status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
        let unscheduled = condition("PodScheduled").filter(|it| it.status == "False").and_then(|it| it.message.clone());
        let catalog = containers().find(|it| it.name == "extract-content").or(containers().last());
        let owner = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "CatalogSource");
        Some(Self {
            id: (&metadata).into(),
            labels,
            owner: owner.map(|owner| owner.uid.clone()),
            is_made_here: metadata.annotations.as_ref().is_some_and(|all| all.contains_key(MADE_HERE)),
            shape: shape(&spec),
            is_ready: holds("Ready"),
            is_forced: metadata.deletion_grace_period_seconds == Some(0),
            has_ended: holds("DisruptionTarget") || matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")),
            trouble: containers().find_map(trouble).or(unscheduled.map(|why| format!("{UNSCHEDULED}: {why}"))),
            restart: containers().find_map(last_exit),
            image_id: catalog.map(|container| container.image_id.clone()).unwrap_or_default(),
        })
    }

    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key).map_or("", String::as_str)
    }
}

/// How the trouble of a pod begins that has no node.
pub const UNSCHEDULED: &str = "it cannot be scheduled";
/// How the trouble of a pod begins whose image cannot be pulled.
pub const PULL_FAILED: &str = "the image cannot be pulled";

/// The kubelet alternates between an error and a back-off. Both give one text here, so that status stays still.
fn trouble(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref()?;
    if state.terminated.as_ref().is_some_and(|end| end.exit_code != 0) {
        return last_exit(container);
    }
    let waiting = state.waiting.as_ref()?;
    let message = waiting.message.as_deref().unwrap_or_default();
    match waiting.reason.as_deref()? {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" => {
            let cause = message.split_once("ErrImagePull: ").map_or(message, |(_, cause)| cause);
            Some(format!("{PULL_FAILED}: {}: {}", container.image, quoted(cause)))
        }
        "CrashLoopBackOff" => last_exit(container),
        "ContainerCreating" | "PodInitializing" => None,
        reason => Some(format!("container {} is in {reason}: {}", container.name, quoted(message))),
    }
}

fn last_exit(container: &ContainerStatus) -> Option<String> {
    let mut ends = container.state.iter().chain(&container.last_state).filter_map(|state| state.terminated.as_ref());
    let end = ends.find(|end| end.exit_code != 0)?;
    let (reason, words) = (end.reason.as_deref().unwrap_or("Error"), end.message.as_deref().unwrap_or_default());
    let words = words.trim_end().lines().last().map(|line| format!(": {}", quoted(line))).unwrap_or_default();
    Some(format!("container {} ended with {reason}, code {}{words}", container.name, end.exit_code))
}

fn quoted(text: &str) -> String {
    text.chars().take(QUOTED_CHARS).collect()
}

/// The parts of a registry pod's spec that its source decides, less what admission adds. Two pods of one shape serve
/// alike, whichever release of whichever catalog operator made them, and with whichever helper images.
pub fn shape(spec: &Value) -> Value {
    let server = &spec["containers"][0];
    let inits = spec["initContainers"].as_array().map_or(&[][..], Vec::as_slice);
    let extractor = inits.iter().find(|container| container["name"] == "extract-content");
    let is_default = |it: &&Value| it["tolerationSeconds"] == 300 && it["effect"] == "NoExecute";
    let tolerations: Vec<_> =
        spec["tolerations"].as_array().into_iter().flatten().filter(|it| !is_default(it)).collect();
    let memory_target = server["env"].as_array().into_iter().flatten().find(|it| it["name"] == "GOMEMLIMIT");
    serde_json::json!([
        extractor.unwrap_or(server)["image"],
        extractor.map(|container| &container["args"]),
        memory_target,
        server["securityContext"]["allowPrivilegeEscalation"] == false,
        spec["nodeSelector"],
        spec["affinity"],
        spec["priorityClassName"],
        spec["imagePullSecrets"],
        tolerations,
    ])
}

#[derive(Debug, PartialEq)]
pub struct JobView {
    pub id: Identity,
    /// The ConfigMap that it fills.
    pub unpacks: String,
    pub state: JobState,
    pub deadline_seconds: Option<i64>,
    pub pull_secrets: Vec<String>,
    pub parts: usize,
    pub failures: u32,
    pub last_failure: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum JobState {
    Running,
    Complete,
    Failed { at: Timestamp, cause: String },
}

impl JobView {
    pub fn of(job: Job) -> Option<Self> {
        let id = Identity::from(&job.metadata);
        let conditions = || job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let holding = |type_| conditions().find(|it| it.type_ == type_ && it.status == "True");
        let state = match (holding("Complete"), holding("Failed")) {
            (Some(_), _) => JobState::Complete,
            (None, Some(failed)) => JobState::Failed {
                at: failed.last_transition_time.as_ref().map_or(id.created, |time| time.0),
                cause: [&failed.reason, &failed.message].map(|it| it.as_deref().unwrap_or_default()).join(": "),
            },
            (None, None) => JobState::Running,
        };
        let spec = job.spec.as_ref()?;
        let secrets = spec.template.spec.iter().flat_map(|pod| pod.image_pull_secrets.iter().flatten());
        Some(Self {
            id,
            unpacks: job.labels().get(UNPACKS)?.clone(),
            state,
            deadline_seconds: spec.active_deadline_seconds,
            pull_secrets: secrets.map(|secret| secret.name.clone()).collect(),
            parts: job.annotations().get(ALLOWED_PARTS).and_then(|count| count.parse().ok()).unwrap_or(1),
            failures: job.annotations().get(FAILURES).and_then(|count| count.parse().ok()).unwrap_or(0),
            last_failure: job.annotations().get(LAST_FAILURE).cloned(),
        })
    }
}
