//! What a rollback needs to know of an operator's pods.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};
use kube_core::ResourceExt;
use olm_api::names;

use crate::timing;

/// A ReplicaSet that is scaled up has made its pods well within this time.
const FIRST_PODS: Duration = Duration::from_secs(10);

/// One pod of an operator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorPod {
    /// The Deployment that it belongs to.
    pub deployment: String,
    /// The CSV whose version it runs.
    pub csv: String,
    /// Whether any of its containers has ever started, or it may have replaced a pod of which that is unknown.
    pub may_have_run: bool,
    /// Since when it has been Ready, if it is.
    pub ready_since: Option<Timestamp>,
}

impl OperatorPod {
    /// What a pod of this Deployment shows, together with the Deployment's ReplicaSets.
    pub fn of(deployment: &str, pod: &Pod, replica_sets: &[ReplicaSet]) -> Self {
        let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut variables = containers.flat_map(|container| container.env.iter().flatten());
        // An operator's OperatorCondition has the name of its CSV.
        let csv = variables.find(|variable| variable.name == names::CONDITION_NAME_VARIABLE);
        let status = pod.status.clone().unwrap_or_default();
        let mut statuses = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
        let has_started = statuses.any(|container| {
            let mut states = container.state.iter().chain(&container.last_state);
            container.restart_count > 0 || states.any(|state| state.running.is_some() || state.terminated.is_some())
        });
        let ready = status.conditions.iter().flatten().find(|it| it.type_ == "Ready" && it.status == "True");
        let ready = ready.filter(|_| pod.metadata.deletion_timestamp.is_none());
        Self {
            deployment: deployment.into(),
            csv: csv.and_then(|variable| variable.value.clone()).unwrap_or_default(),
            may_have_run: has_started || is_a_replacement(pod, replica_sets),
            ready_since: ready.and_then(|ready| Some(ready.last_transition_time.as_ref()?.0)),
        }
    }
}

/// A pod that was made long after its ReplicaSet was scaled has taken the place of another pod.
fn is_a_replacement(pod: &Pod, replica_sets: &[ReplicaSet]) -> bool {
    let is_its_owner =
        |set: &&ReplicaSet| pod.owner_references().iter().any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref());
    let Some(set) = replica_sets.iter().find(is_its_owner) else { return false };
    // A version that is tried again gets its old ReplicaSet back, so the age of that says nothing.
    let spec_writes = set.managed_fields().iter().filter(|entry| entry.subresource.is_none());
    let Some(scaled) = spec_writes.filter_map(|entry| Some(entry.time.as_ref()?.0)).max() else { return false };
    pod.creation_timestamp().is_some_and(|created| created.0 > timing::after(scaled, FIRST_PODS))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_has_replaced_another_does_not_prove_that_nothing_ran() {
        let writes = json!([
            {"time": "2026-01-01T12:00:00Z"},
            {"time": "2026-01-01T12:04:00Z", "subresource": "status"},
        ]);
        let set =
            json!({"metadata": {"uid": "set", "creationTimestamp": "2026-01-01T09:00:00Z", "managedFields": writes}});
        let sets = [serde_json::from_value(set).unwrap()];
        for (created, owner, may_have_run) in
            [("12:00:01", "set", false), ("12:00:20", "set", true), ("12:00:20", "unknown", false)]
        {
            let metadata =
                json!({"creationTimestamp": format!("2026-01-01T{created}Z"), "ownerReferences": [{"uid": owner}]});
            let pod = serde_json::from_value(json!({"metadata": metadata})).unwrap();
            assert_eq!(OperatorPod::of("shop", &pod, &sets).may_have_run, may_have_run, "{created} {owner}");
        }
    }
}
