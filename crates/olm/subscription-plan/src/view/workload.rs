//! What the caches keep of registry pods, and of unpack Jobs and their pods.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{ContainerStatus, PodStatus},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube_core::ResourceExt;
use olm_catalog::unpacked::{part_count, stated_parts};
use serde::Deserialize;
use serde_json::Value;

use crate::key::Identity;

/// Label on the pod that serves a source: the source's name.
pub const SERVES: &str = "olm.catalogSource";
/// Label on the pod that polls a source's image: the source's name.
pub const POLLS: &str = "catalogsource.operators.coreos.com/update";
/// Label on an unpack Job and its pods: the name of the ConfigMap that they fill.
pub const UNPACKS: &str = "operatorframework.io/bundle-unpack-ref";
/// Annotation on a registry pod that we made, whose hash can therefore be trusted.
pub const MADE_HERE: &str = "steward.dev/registry-pod";
/// Annotation on an unpack Job: how many Jobs have failed before this Job.
pub const FAILURES: &str = "steward.dev/failures";
/// Annotation on an unpack Job: why the Job before it failed.
pub const LAST_FAILURE: &str = "steward.dev/last-failure";

/// The most of a container's last words that a message quotes.
const QUOTED_CHARS: usize = 400;

/// The parts of a pod that its view is made from.
#[derive(Deserialize)]
pub struct WirePod {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: PodStatus,
}

/// A registry pod, or the pod of an unpack Job.
#[derive(Debug, PartialEq)]
pub struct PodView {
    /// Which pod it is.
    pub id: Identity,
    pub(crate) labels: BTreeMap<String, String>,
    /// The UID of the CatalogSource that owns it.
    pub(crate) owner: Option<String>,
    pub(crate) is_made_here: bool,
    /// What of its spec follows from the source's.
    pub(crate) shape: Value,
    /// Whether it is Ready.
    pub is_ready: bool,
    /// Whether it has been deleted with no grace period.
    pub(crate) is_forced: bool,
    /// Whether it has finished or been evicted, and will never serve again.
    pub(crate) has_ended: bool,
    /// Why it does not run.
    pub trouble: Option<Trouble>,
    /// How many ConfigMaps its bundle needs, if it has ended because it had too few.
    pub(crate) parts_needed: Option<usize>,
    /// Why a container was last restarted.
    pub(crate) restart: Option<String>,
    /// What the catalog's image resolved to on the node.
    pub(crate) image_id: String,
}

impl PodView {
    /// The view of a pod, if it is of either kind.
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
            trouble: containers().find_map(trouble).or(unscheduled.map(Trouble::Unschedulable)),
            parts_needed: containers().find_map(parts_needed),
            restart: containers().find_map(last_exit),
            image_id: catalog.map(|container| container.image_id.clone()).unwrap_or_default(),
        })
    }

    /// The value of a label, which is empty if the pod lacks the label.
    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key).map_or("", String::as_str)
    }
}

/// Why a pod does not run. Each variant has the details.
#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// No node takes the pod.
    Unschedulable(String),
    /// An image cannot be pulled.
    ImagePull(String),
    /// A container fails, or cannot be made.
    Container(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unschedulable(cause) => write!(f, "it cannot be scheduled: {cause}"),
            Self::ImagePull(cause) => write!(f, "the image cannot be pulled: {cause}"),
            Self::Container(cause) => f.write_str(cause),
        }
    }
}

/// Our extractor ends with these words when a bundle does not fit into the ConfigMaps that it may fill. A container's
/// last words are its only way to tell us anything.
fn parts_needed(container: &ContainerStatus) -> Option<usize> {
    part_count(last_exit(container)?.strip_suffix(" ConfigMaps")?.rsplit_once("it needs ")?.1)
}

/// The kubelet alternates between an error and a back-off. Both give one text here, so that status stays still.
fn trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    if state.terminated.as_ref().is_some_and(|end| end.exit_code != 0) {
        return last_exit(container).map(Trouble::Container);
    }
    let waiting = state.waiting.as_ref()?;
    let message = waiting.message.as_deref().unwrap_or_default();
    match waiting.reason.as_deref()? {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" => {
            let cause = message.split_once("ErrImagePull: ").map_or(message, |(_, cause)| cause);
            Some(Trouble::ImagePull(format!("{}: {}", container.image, quoted(cause))))
        }
        "CrashLoopBackOff" => last_exit(container).map(Trouble::Container),
        "ContainerCreating" | "PodInitializing" => None,
        reason => Some(Trouble::Container(format!("container {} is in {reason}: {}", container.name, quoted(message)))),
    }
}

fn last_exit(container: &ContainerStatus) -> Option<String> {
    let mut ends = container.state.iter().chain(&container.last_state).filter_map(|state| state.terminated.as_ref());
    let end = ends.find(|end| end.exit_code != 0)?;
    let reason = end.reason.as_deref().unwrap_or("Error");
    let words = end.message.as_deref().unwrap_or_default();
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

/// An unpack Job.
#[derive(Debug, PartialEq)]
pub struct JobView {
    /// Which Job it is.
    pub id: Identity,
    /// The ConfigMap that it fills.
    pub unpacks: String,
    pub(crate) state: JobState,
    pub(crate) deadline_seconds: Option<i64>,
    pub(crate) pull_secrets: Vec<String>,
    pub(crate) parts: usize,
    pub(crate) failures: u32,
    pub(crate) last_failure: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum JobState {
    Running,
    Complete,
    Failed { at: Timestamp, cause: String },
}

impl JobView {
    /// The view of a Job, if it unpacks a bundle.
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
            parts: stated_parts(job.annotations()),
            failures: job.annotations().get(FAILURES).and_then(|count| count.parse().ok()).unwrap_or(0),
            last_failure: job.annotations().get(LAST_FAILURE).cloned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use olm_catalog::unpacked::{MOST_PARTS, PARTS};
    use serde_json::json;

    use super::*;

    /// The next Job gets that many ConfigMaps, and a Role that names no ConfigMap would allow all of them.
    #[test]
    fn a_count_of_config_maps_from_a_job_or_its_pod_is_kept_within_bounds() {
        for (stated, expected) in [("0", 1), ("3", 3), ("4000000000", MOST_PARTS)] {
            let metadata = json!({"labels": {UNPACKS: "bundle"}, "annotations": {PARTS: stated}});
            let job = json!({"metadata": metadata, "spec": {"template": {}}});
            let job = JobView::of(Job::deserialize(job).unwrap()).unwrap();

            let end = json!({"exitCode": 1, "message": format!("it needs {stated} ConfigMaps")});
            let container = json!({"name": "extract", "state": {"terminated": end}});
            let pod = json!({"metadata": metadata, "status": {"containerStatuses": [container]}});
            let pod = PodView::of(WirePod::deserialize(pod).unwrap()).unwrap();

            assert_eq!((job.parts, pod.parts_needed), (expected, Some(expected)), "{stated}");
        }
    }
}
