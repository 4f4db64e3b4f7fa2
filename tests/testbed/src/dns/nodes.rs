//! Nodes that exist only in the API, with the pod that the DaemonSet of DNS agents would put on each.

use anyhow::Result;
use serde_json::json;

use crate::{Cluster, eventually, kind, text};

impl Cluster {
    /// Makes a Node in `zone`, and on it a Ready pod of the same name that passes for its agent. Gives the pod's UID.
    pub async fn add_node_with_agent_pod(&self, namespace: &str, node: &str, zone: &str) -> Result<String> {
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let metadata = json!({"name": node, "labels": {"topology.kubernetes.io/zone": zone}});
        let spec = json!({"unschedulable": true});
        self.create(
            "",
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": ready}),
        )
        .await?;

        let metadata = json!({"name": node, "labels": {"app.kubernetes.io/name": "dns-status-agent"}});
        let containers = json!([{"name": "agent", "image": "example.test/dns-status-operator:1"}]);
        let spec = json!({"nodeName": node, "containers": containers, "terminationGracePeriodSeconds": 0});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        let pod = eventually("the pod to be admitted", async || self.create(namespace, pod.clone()).await).await?;
        self.set_status(kind::POD, namespace, node, ready).await?;
        Ok(text(&pod, "/metadata/uid").to_owned())
    }
}

/// The arguments of the agent that runs in the pod of [`Cluster::add_node_with_agent_pod`].
pub fn agent_args(namespace: &str, node: &str, pod_uid: &str) -> [String; 5] {
    [
        "agent".to_owned(),
        format!("--namespace={namespace}"),
        format!("--node-name={node}"),
        format!("--pod-name={node}"),
        format!("--pod-uid={pod_uid}"),
    ]
}
