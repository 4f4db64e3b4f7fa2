//! Keeps exactly one pod serving a source, and polls its image with a second one.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use olm_api::catalog_source::{Backing, CatalogSource};
use olm_sources::RegistryPod;
use reconciler::Target;
use serde_json::json;

use super::{
    pod::WantedPod,
    status::{POD_RESTARTED, POLL_FAILED, Report},
};
use crate::{
    timing,
    views::Identity,
    workloads::{POLLS, PodView, SERVES, UNSCHEDULED},
    world::World,
    writes::Write,
};

/// A pod that is still there this long after its grace period is on a node that has been lost.
const OVERDUE: Duration = Duration::from_secs(60);
/// A node that turns every pod away must not get them in a tight loop.
const SHORTEST_LIFE: Duration = Duration::from_secs(10);
const SLOWEST_POLL_AFTER_FAILURE: Duration = Duration::from_secs(3600);

/// How the pods that have a source's label are doing, for whoever connects to its Service.
pub fn registry_pod(pods: &[Arc<PodView>]) -> RegistryPod {
    let alive = || pods.iter().filter(|pod| pod.id.deleted.is_none());
    if let Some(pod) = alive().filter(|pod| pod.is_ready).max_by_key(|pod| pod.id.created) {
        return RegistryPod::Ready(pod.id.uid.clone());
    }
    let trouble = alive().find_map(|pod| Some(format!("pod {}: {}", pod.id.name(), pod.trouble.as_ref()?)));
    trouble.map_or(RegistryPod::Starting, RegistryPod::Failing)
}

/// Removes the pods that a source had before it could do without.
pub fn stop(world: &World, source: &Identity, attempts: &mut Vec<Write>) {
    for label in [SERVES, POLLS] {
        sort_out(world, source, label, |pod| pod.owner.as_ref() != Some(&source.uid), attempts);
    }
}

pub fn keep_up(
    world: &World,
    source: &CatalogSource,
    id: &Identity,
    wanted: &WantedPod,
    report: &mut Report,
    attempts: &mut Vec<Write>,
) {
    let mut only = |label| {
        let mut pods = sort_out(world, id, label, |pod| wanted.is_met_by(pod), attempts);
        // After a poll, or a lost reply, there are two for a moment. The newer has the newer image.
        pods.sort_by_key(|pod| (pod.is_ready, pod.id.created));
        let best = pods.pop();
        attempts.extend(pods.iter().map(|extra| Write::delete::<Pod>(&extra.id, Some(1))));
        best
    };
    let (serving, polling) = (only(SERVES), only(POLLS));
    let create = |body| Write::Create(Target::of::<Pod>(id.namespace(), &format!("{}-", id.name())), body);
    let Some(serving) = serving else { return attempts.push(create(wanted.0.clone())) };
    report.condition(POD_RESTARTED, "ContainerEnded", serving.restart.clone());

    let is_image = matches!(source.spec.backing(), Ok(Backing::Image(_)));
    let Some(interval) = is_image.then(|| report.poll_interval(source)).flatten() else {
        report.condition(POLL_FAILED, "", None);
        return attempts.extend(polling.map(|pod| Write::delete::<Pod>(&pod.id, Some(1))));
    };
    if let Some(polling) = polling {
        return conclude_poll(id, &serving, &polling, report, attempts);
    }
    let last = report.status.latest_image_registry_poll.as_ref().map_or(id.created, |time| time.0);
    let failing_for = report.since(POLL_FAILED).map(|since| timing::elapsed(since, last)).unwrap_or_default();
    if world.has_come(timing::after(last, interval.max(failing_for.min(SLOWEST_POLL_AFTER_FAILURE)))) {
        let mut pod = wanted.0.clone();
        pod["metadata"]["labels"][SERVES] = json!("");
        pod["metadata"]["labels"][POLLS] = json!(id.name());
        attempts.push(create(pod));
    }
}

/// The node has pulled the tag afresh for the polling pod, so it has moved if the two pods run different images.
fn conclude_poll(
    source: &Identity,
    serving: &PodView,
    polling: &PodView,
    report: &mut Report,
    attempts: &mut Vec<Write>,
) {
    report.polled_at(polling.id.created);
    if let Some(trouble) = &polling.trouble {
        report.condition(POLL_FAILED, "PodFailed", Some(trouble.clone()));
        // An autoscaler adds a node only for a pod that stays.
        if !trouble.starts_with(UNSCHEDULED) {
            attempts.push(Write::delete::<Pod>(&polling.id, Some(1)));
        }
    } else if polling.is_ready {
        report.condition(POLL_FAILED, "", None);
        attempts.push(if polling.image_id == serving.image_id && serving.is_ready {
            Write::delete::<Pod>(&polling.id, Some(1))
        } else {
            Write::metadata::<Pod>(&polling.id, json!({"labels": {SERVES: source.name(), POLLS: ""}}))
        });
    }
}

/// Deletes the pods with this label that are dead or not to be kept, and returns the others.
fn sort_out(
    world: &World,
    source: &Identity,
    label: &str,
    keeps: impl Fn(&PodView) -> bool,
    attempts: &mut Vec<Write>,
) -> Vec<Arc<PodView>> {
    let mut kept = Vec::new();
    for pod in world.pods(source.namespace(), label, source.name()) {
        match pod.id.deleted {
            // Only a finalizer holds a pod that has been deleted by force, and to ask again would not help.
            Some(deadline) if !pod.is_forced && world.has_come(timing::after(deadline, OVERDUE)) => {
                attempts.push(Write::delete::<Pod>(&pod.id, Some(0)));
            }
            Some(_) => {}
            None if !keeps(&pod) => attempts.push(Write::delete::<Pod>(&pod.id, Some(1))),
            None if pod.has_ended && world.has_come(timing::after(pod.id.created, SHORTEST_LIFE)) => {
                attempts.push(Write::delete::<Pod>(&pod.id, Some(0)));
            }
            None => kept.push(pod),
        }
    }
    kept
}
