//! What both profiles keep of Deployments, DaemonSets and their pods.

use std::{collections::BTreeMap, fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

/// A pod that is running or meant to. Those that are terminating or have ended are left out of the caches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: String,
    pub node: Option<String>,
    pub controller_uid: Option<String>,
    pub created: Timestamp,
    pub ready: bool,
    /// When `ready` last changed, if the pod says.
    pub ready_changed: Option<Timestamp>,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
}

impl Pod {
    /// Pods are large on the wire, and a page of a list is in memory whole.
    pub const PAGE_SIZE: u32 = 40;

    pub fn from_wire(WirePod { metadata, spec, status }: WirePod) -> Option<Self> {
        if metadata.deletion_timestamp.is_some() || matches!(status.phase.as_str(), "Succeeded" | "Failed") {
            return None;
        }
        let readiness = status.conditions.iter().find(|condition| condition.type_ == "Ready");
        Some(Self {
            name: metadata.name,
            node: spec.node_name,
            controller_uid: metadata.owner_references.into_iter().find(|owner| owner.controller).map(|owner| owner.uid),
            created: metadata.creation_timestamp.unwrap_or_default(),
            ready: readiness.is_some_and(|condition| condition.status == "True"),
            ready_changed: readiness.and_then(|condition| condition.last_transition_time),
            // This drops the spare capacity, which every cached pod would keep.
            containers: spec.containers.into_boxed_slice().into_vec(),
        })
    }

    pub fn image_of(&self, container: &str) -> Option<&str> {
        self.containers.iter().find(|found| found.name == container).map(|found| found.image.as_str())
    }

    /// The time after which the pod counts as available, if it stays Ready.
    pub fn available_after(&self, min_ready: Duration) -> Option<Timestamp> {
        match (self.ready, min_ready) {
            (false, _) => None,
            (true, Duration::ZERO) => Some(Timestamp::MIN),
            (true, _) => self.ready_changed?.checked_add(min_ready).ok(),
        }
    }

    pub fn unready_since(&self) -> Option<Timestamp> {
        (!self.ready).then(|| self.ready_changed.unwrap_or(self.created))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum WorkloadKind {
    #[default]
    Deployment,
    DaemonSet,
}

/// Whether a new pod template is going out. Scaling and restarted pods do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rollout {
    #[default]
    Settled,
    Moving,
    /// The workload's own controller has given up on it.
    Overdue,
}

/// A Deployment or a DaemonSet. It displays as `Kind/name`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub name: String,
    pub uid: String,
    pub desired: usize,
    /// Whether its status describes its current spec.
    pub observed: bool,
    pub rollout: Rollout,
    pub min_ready: Duration,
    pub pod_labels: BTreeMap<String, String>,
    /// The ConfigMaps that its pods mount, one of which may hold a Corefile.
    pub config_maps: Vec<String>,
    /// The value of a `--domain=` argument, which is how kube-dns is told the cluster domain.
    pub domain_argument: Option<String>,
}

impl Workload {
    pub fn from_deployment(wire: WireWorkload) -> Option<Self> {
        let WireWorkload { spec, status, .. } = &wire;
        // The generation says nothing here, since scaling raises it too. The controller's reason stays at
        // NewReplicaSetAvailable through scaling, and leaves it from a new template until every new pod is available.
        let progress = status.conditions.iter().find(|condition| condition.type_ == "Progressing");
        let rollout = match progress.map(|condition| condition.reason.as_str()) {
            _ if spec.paused => Rollout::Settled,
            Some("ProgressDeadlineExceeded") => Rollout::Overdue,
            Some("NewReplicaSetCreated" | "FoundNewReplicaSet" | "ReplicaSetUpdated") => Rollout::Moving,
            _ if status.updated_replicas < status.replicas => Rollout::Moving,
            _ => Rollout::Settled,
        };
        Some(Self::new(WorkloadKind::Deployment, spec.replicas.unwrap_or(1), rollout, wire))
    }

    pub fn from_daemon_set(wire: WireWorkload) -> Option<Self> {
        let WireWorkload { metadata, spec, status } = &wire;
        // Against the pods that exist and not those desired: a new node raises only the latter.
        let behind = status.observed_generation < metadata.generation
            || status.updated_number_scheduled < status.current_number_scheduled;
        let rolls = spec.update_strategy.type_ != "OnDelete";
        let rollout = if behind && rolls { Rollout::Moving } else { Rollout::Settled };
        Some(Self::new(WorkloadKind::DaemonSet, status.desired_number_scheduled, rollout, wire))
    }

    fn new(kind: WorkloadKind, desired: usize, rollout: Rollout, wire: WireWorkload) -> Self {
        let WireWorkload { metadata, spec, status } = wire;
        let pod = spec.template.spec;
        let mut arguments = pod.containers.iter().flat_map(|container| &container.args);
        Self {
            kind,
            name: metadata.name,
            uid: metadata.uid,
            desired,
            observed: status.observed_generation >= metadata.generation,
            rollout,
            min_ready: Duration::from_secs(spec.min_ready_seconds),
            pod_labels: spec.template.metadata.labels,
            domain_argument: arguments.find_map(|argument| argument.strip_prefix("--domain=")).map(str::to_owned),
            config_maps: pod.volumes.into_iter().filter_map(|volume| Some(volume.config_map?.name)).collect(),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

// The shapes below name only the fields that are read, so the rest of an object is skipped without being built.

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireMetadata {
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "conditions::deserialize_optional_time")]
    pub creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    uid: String,
    generation: i64,
    owner_references: Vec<WireOwner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireOwner {
    uid: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    reason: String,
    #[serde(deserialize_with = "conditions::deserialize_optional_time")]
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    metadata: WireMetadata,
    spec: WirePodSpec,
    status: WirePodStatus,
}

impl WirePod {
    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePodSpec {
    node_name: Option<String>,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePodStatus {
    phase: String,
    conditions: Vec<WireCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireWorkload {
    metadata: WireMetadata,
    spec: WireWorkloadSpec,
    status: WireWorkloadStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireWorkloadSpec {
    replicas: Option<usize>,
    paused: bool,
    min_ready_seconds: u64,
    update_strategy: WireStrategy,
    template: WireTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStrategy {
    #[serde(rename = "type")]
    type_: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireTemplate {
    metadata: WireMetadata,
    spec: WireTemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireTemplateSpec {
    containers: Vec<WireArguments>,
    volumes: Vec<WireVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireArguments {
    args: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireVolume {
    config_map: Option<WireMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireWorkloadStatus {
    observed_generation: i64,
    replicas: usize,
    updated_replicas: usize,
    desired_number_scheduled: usize,
    current_number_scheduled: usize,
    updated_number_scheduled: usize,
    conditions: Vec<WireCondition>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::wire;

    #[test]
    fn a_deployment_rolls_out_only_for_a_new_template() {
        let cases = [
            ("scaled up, not yet observed", 2, 2, "NewReplicaSetAvailable", false, Rollout::Settled),
            ("old pods remain", 3, 1, "NewReplicaSetAvailable", false, Rollout::Moving),
            ("the only pod was replaced and is not ready", 1, 1, "ReplicaSetUpdated", false, Rollout::Moving),
            ("given up on", 3, 1, "ProgressDeadlineExceeded", false, Rollout::Overdue),
            ("paused", 2, 0, "DeploymentPaused", true, Rollout::Settled),
        ];
        for (case, replicas, updated, reason, paused, expected) in cases {
            let deployment = Workload::from_deployment(wire(json!({
                "metadata": {"generation": 2},
                "spec": {"replicas": 5, "paused": paused},
                "status": {"observedGeneration": 1, "replicas": replicas, "updatedReplicas": updated,
                           "conditions": [{"type": "Progressing", "reason": reason}]},
            })));
            assert_eq!(deployment.unwrap().rollout, expected, "{case}");
        }
    }

    #[test]
    fn a_daemon_set_that_waits_for_deletions_is_not_rolling_out() {
        for (strategy, expected) in [("RollingUpdate", Rollout::Moving), ("OnDelete", Rollout::Settled)] {
            let set = json!({"metadata": {"generation": 1}, "spec": {"updateStrategy": {"type": strategy}}});
            assert_eq!(Workload::from_daemon_set(wire(set)).unwrap().rollout, expected);
        }
    }

    #[test]
    fn the_last_date_that_can_be_stored_is_read() {
        let far = "9999-12-31T23:59:59Z";
        let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": far}]);
        let object = json!({"metadata": {"creationTimestamp": far}, "status": {"conditions": conditions}});
        let pod = Pod::from_wire(wire(object.clone())).unwrap();
        let last = conditions::parse_time(far);
        assert_eq!((pod.ready, pod.ready_changed, Some(pod.created)), (true, last, last));
        assert!(Workload::from_deployment(wire(object)).is_some());
        assert_eq!(Pod::from_wire(wire(json!({"metadata": {"deletionTimestamp": far}}))), None);
    }

    #[test]
    fn terminating_and_evicted_pods_are_left_out() {
        for pod in
            [json!({"metadata": {"deletionTimestamp": Timestamp::UNIX_EPOCH}}), json!({"status": {"phase": "Failed"}})]
        {
            assert_eq!(Pod::from_wire(wire(pod)), None);
        }
    }
}
