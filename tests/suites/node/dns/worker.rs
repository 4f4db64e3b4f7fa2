//! A further node, as far as DNS can tell: a network namespace that is routed to the pods, with a real agent in it.

use std::{convert::Infallible, process::Command, time::Duration};

use anyhow::Result;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};
use testbed::{Node, Process, dns::agent_args, kind, output, paths};

/// Where the agents' pods, the plan and the reports are.
pub const AGENTS: &str = "default";

/// Makes the namespace `$1`, and links it to ours by the subnet `$2`.
const NETWORK: &str = r#"
set -e
ip netns add "$1"
ip link add "$1" type veth peer name eth0 netns "$1"
ip address add "$2.1/24" dev "$1"
ip link set "$1" up
ip -netns "$1" address add "$2.2/24" dev eth0
ip -netns "$1" link set lo up
ip -netns "$1" link set eth0 up
ip -netns "$1" route add default via "$2.1"
"#;

pub struct Worker {
    pub name: String,
    /// Where its queries come from.
    pub address: String,
    _agent: Process,
}

impl Worker {
    pub async fn start(node: &Node, number: u8, zone: &str) -> Result<Self> {
        let name = format!("worker-{number}");
        let subnet = format!("10.251.{number}");
        output(node.command("sh").args(["-c", NETWORK, "network", &name, &subnet])).await?;
        let pod_uid = node.add_node_with_agent_pod(AGENTS, &name, zone).await?;

        // Its loopback is its own, so it reaches the API server as a pod does.
        let mut kubeconfig: Value = node.kubectl(&["config", "view", "--raw", "--output=json"]).await?.parse()?;
        kubeconfig["clusters"][0]["cluster"]["server"] = json!("https://10.96.0.1");
        let kubeconfig = node.sandbox().write(&format!("{name}.kubeconfig"), kubeconfig.to_string())?;
        let mut agent = Command::new("ip");
        agent.args(["netns", "exec", &name]).arg(paths::binary("dns-status-operator")?);
        agent.args(agent_args(AGENTS, &name, &pod_uid)).env("KUBECONFIG", kubeconfig);
        Ok(Self { _agent: node.sandbox().spawn(&name, &mut agent)?, address: format!("{subnet}.2"), name })
    }
}

/// Renews the workers' Leases as their kubelets would. Otherwise Kubernetes soon marks their pods as not Ready.
pub async fn keep_alive(node: &Node, workers: &[Worker]) -> Result<Infallible> {
    loop {
        for Worker { name, .. } in workers {
            let spec = json!({"holderIdentity": name, "renewTime": MicroTime(Timestamp::now())});
            let lease = json!({"apiVersion": kind::LEASE.0, "kind": "Lease", "metadata": {"name": name}, "spec": spec});
            node.apply("kube-node-lease", lease).await?;
        }
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}
