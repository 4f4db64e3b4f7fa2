//! Stands in for a node where there is none, by reporting workloads as running.

use std::{path::PathBuf, thread, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::sleep};

use crate::{Kind, client, items, kind, text};

/// What becomes of Deployments on a cluster with no node. An image with "broken" in its name never runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workloads {
    /// Kubernetes' own controllers roll Deployments out, and each pod is reported as running and ready, or as failing
    /// to pull its image.
    Pods,
    /// Each Deployment is reported as rolled out in one write, and has no pods. This is the cheapest.
    StatusOnly,
    /// Nothing happens; the test writes pods and statuses itself.
    Untouched,
}

/// The status that an object should get, unless it has it.
type Report = fn(&Value) -> Option<Value>;

impl Workloads {
    pub(crate) fn controllers(self) -> String {
        let rollouts = if self == Self::Pods { ",deployment,replicaset" } else { "" };
        format!("namespace,garbagecollector,serviceaccount,clusterrole-aggregation{rollouts}")
    }

    /// Reports until the returned value is dropped, on a thread of its own, as a cluster may outlive any one runtime.
    pub(crate) fn stand_in(self, kubeconfig: PathBuf) -> Result<Option<oneshot::Sender<()>>> {
        let (kind, report): (_, Report) = match self {
            Self::Pods => (kind::POD, pod_status),
            Self::StatusOnly => (kind::DEPLOYMENT, deployment_status),
            Self::Untouched => return Ok(None),
        };
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    Err(error) = run(kubeconfig, kind, report) => eprintln!("the stand-in for a node failed: {error:#}"),
                }
            });
        });
        Ok(Some(stop))
    }
}

const RETRY: Duration = Duration::from_millis(200);

async fn run(kubeconfig: PathBuf, kind: Kind<'_>, report: Report) -> Result<()> {
    let client = client(&kubeconfig).await?;
    let api = Api::<DynamicObject>::all_with(client.clone(), &kind.resource());
    let objects = watcher(api, watcher::Config::default()).applied_objects().then(async |seen| {
        if seen.is_err() {
            sleep(RETRY).await;
        }
        seen
    });
    objects
        .for_each_concurrent(4, async |seen| {
            if let Ok(object) = seen
                && let Some(status) = report(&json!(object))
            {
                write(&client, kind, &object, status).await;
            }
        })
        .await;
    Ok(())
}

async fn write(client: &Client, kind: Kind<'_>, object: &DynamicObject, status: Value) {
    let namespace = object.namespace().unwrap_or_default();
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &kind.resource());
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status}));
    loop {
        match api.patch_status(&object.name_any(), &PatchParams::default(), &patch).await {
            Ok(_) => return,
            // The object has gone or changed, and the watch will say so.
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409 | 422) => return,
            Err(_) => sleep(RETRY).await,
        }
    }
}

fn runs(container: &Value) -> bool {
    !text(container, "/image").contains("broken")
}

fn pod_status(pod: &Value) -> Option<Value> {
    if pod["status"]["containerStatuses"].is_array() {
        return None;
    }
    let now = k8s_openapi::jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let containers = items(pod, "/spec/containers");
    let statuses = containers.iter().map(|container| {
        let state = if runs(container) {
            json!({"running": {"startedAt": now}})
        } else {
            let message = format!("Back-off pulling image {}", container["image"]);
            json!({"waiting": {"reason": "ImagePullBackOff", "message": message}})
        };
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": runs(container), "restartCount": 0, "state": state,
        })
    });
    let (phase, ready) = if containers.iter().all(runs) { ("Running", "True") } else { ("Pending", "False") };
    let conditions = [("PodScheduled", "True"), ("ContainersReady", ready), ("Ready", ready)]
        .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": now}));
    Some(json!({
        "phase": phase, "startTime": now, "conditions": conditions, "containerStatuses": statuses.collect::<Vec<_>>(),
    }))
}

fn deployment_status(deployment: &Value) -> Option<Value> {
    let generation = &deployment["metadata"]["generation"];
    if deployment["status"]["observedGeneration"] == *generation {
        return None;
    }
    let wanted = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
    let (ready, available, reason) = if items(deployment, "/spec/template/spec/containers").iter().all(runs) {
        (wanted, "True", "MinimumReplicasAvailable")
    } else {
        (0, "False", "MinimumReplicasUnavailable")
    };
    Some(json!({
        "observedGeneration": generation, "replicas": wanted, "updatedReplicas": wanted,
        "readyReplicas": ready, "availableReplicas": ready,
        "conditions": [{"type": "Available", "status": available, "reason": reason}],
    }))
}
