//! Keeps exactly one pod serving a source, and polls its image with a second pod.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use olm_api::catalog_source::{Backing, CatalogSource, POLL_FAILED};
use serde_json::{Value, json};

use super::{
    pod::WantedPod,
    status::{POD_RESTARTED, Report},
};
use crate::{
    context::Context,
    key::{Identity, Target},
    timing,
    view::{POLLS, PodView, SERVES, Trouble},
    write::Write,
};

/// A pod that is still there this long after its grace period is on a node that has been lost.
const OVERDUE: Duration = Duration::from_secs(60);
/// A node that turns every pod away must not get them in a tight loop.
const SHORTEST_LIFE: Duration = Duration::from_secs(10);
const SLOWEST_POLL_AFTER_FAILURE: Duration = Duration::from_secs(3600);
/// The grace periods, in seconds, with which pods are deleted.
const PROMPTLY: u32 = 1;
const BY_FORCE: u32 = 0;

/// Removes the pods that a source had before it could do without.
pub fn stop(context: &Context, source: &Identity) {
    for label in [SERVES, POLLS] {
        prune_pods(context, source, label, |pod| pod.owner.as_ref() != Some(&source.uid));
    }
}

pub fn keep_up(context: &Context, source: &CatalogSource, id: &Identity, wanted: &WantedPod, report: &mut Report) {
    let serving = best_pod(context, id, SERVES, wanted);
    let polling = best_pod(context, id, POLLS, wanted);
    let Some(serving) = serving else { return create(context, id, wanted.0.clone()) };
    report.condition(POD_RESTARTED, "ContainerEnded", serving.restart.as_deref());

    let mut interval = None;
    if matches!(source.spec.backing(), Ok(Backing::Image(_))) {
        report.check_poll_interval(source);
        interval = context.cluster.reading(source).poll_interval;
    }
    let Some(interval) = interval else {
        report.clear(POLL_FAILED);
        if let Some(polling) = polling {
            delete(context, &polling, PROMPTLY);
        }
        return;
    };
    if let Some(polling) = polling {
        return conclude_poll(context, id, &serving, &polling, report);
    }
    let last = report.status.latest_image_registry_poll.as_ref().map_or(id.created, |time| time.0);
    let failing_for = report.since(POLL_FAILED).map(|since| timing::elapsed(since, last)).unwrap_or_default();
    if context.has_come(timing::after(last, interval.max(failing_for.min(SLOWEST_POLL_AFTER_FAILURE)))) {
        let mut pod = wanted.0.clone();
        pod["metadata"]["labels"][SERVES] = json!("");
        pod["metadata"]["labels"][POLLS] = json!(id.name());
        create(context, id, pod);
    }
}

/// The node has pulled the tag afresh for the polling pod, so the tag has moved if the two pods run different images.
fn conclude_poll(context: &Context, source: &Identity, serving: &PodView, polling: &PodView, report: &mut Report) {
    report.polled_at(polling.id.created);
    if let Some(trouble) = &polling.trouble {
        report.condition(POLL_FAILED, "PodFailed", Some(&trouble.to_string()));
        // An autoscaler adds a node only for a pod that stays.
        if !matches!(trouble, Trouble::Unschedulable(_)) {
            delete(context, polling, PROMPTLY);
        }
    } else if polling.is_ready {
        report.clear(POLL_FAILED);
        if polling.image_id == serving.image_id && serving.is_ready {
            delete(context, polling, PROMPTLY);
        } else {
            context.attempt(Write::metadata::<Pod>(&polling.id, json!({"labels": {SERVES: source.name(), POLLS: ""}})));
        }
    }
}

/// The one pod with this label that is to stay. All others are deleted.
fn best_pod(context: &Context, source: &Identity, label: &str, wanted: &WantedPod) -> Option<Arc<PodView>> {
    let mut pods = prune_pods(context, source, label, |pod| wanted.is_met_by(pod));
    // After a poll, or a lost reply, there are two for a moment. The newer has the newer image.
    pods.sort_by_key(|pod| (pod.is_ready, pod.id.created));
    let best = pods.pop();
    for extra in pods {
        delete(context, &extra, PROMPTLY);
    }
    best
}

/// Deletes the pods with this label that are dead or not to be kept, and returns the others.
fn prune_pods(
    context: &Context,
    source: &Identity,
    label: &str,
    keeps: impl Fn(&PodView) -> bool,
) -> Vec<Arc<PodView>> {
    let mut kept = Vec::new();
    for pod in context.cluster.pods(source.namespace(), label, source.name()) {
        if let Some(deadline) = pod.id.deleted {
            // Only a finalizer holds a pod that has been deleted by force, and to ask again would not help.
            if !pod.is_forced && context.has_come(timing::after(deadline, OVERDUE)) {
                delete(context, &pod, BY_FORCE);
            }
        } else if !keeps(&pod) {
            delete(context, &pod, PROMPTLY);
        } else if pod.has_ended && context.has_come(timing::after(pod.id.created, SHORTEST_LIFE)) {
            delete(context, &pod, BY_FORCE);
        } else {
            kept.push(pod);
        }
    }
    kept
}

fn create(context: &Context, source: &Identity, pod: Value) {
    context.attempt(Write::Create(Target::of::<Pod>(source.namespace(), &format!("{}-", source.name())), pod));
}

fn delete(context: &Context, pod: &PodView, grace_seconds: u32) {
    let target = pod.id.target::<Pod>();
    context.attempt(Write::Delete { target, id: pod.id.clone(), grace_seconds: Some(grace_seconds) });
}
