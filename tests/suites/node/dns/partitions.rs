//! Real agents in network namespaces of their own, real CoreDNS, and nftables between them.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Node, condition, items, kind, output, text};

use super::{
    a_replica,
    worker::{AGENTS, Worker, keep_alive},
};

const ZONES: [&str; 5] = ["east", "east", "west", "west", "west"];

#[tokio::test]
async fn each_partition_is_put_down_to_its_one_culprit() -> Result<()> {
    let node = Node::turn().await?;
    node.install_coredns().await?;
    node.apply_crds("deploy/crds/dns").await?;
    let mut workers = Vec::new();
    for (number, zone) in (0..).zip(ZONES) {
        workers.push(Worker::start(&node, number, zone).await?);
    }
    let flags = ["--probe-interval=200ms", "--probe-timeout=400ms", "--degraded-after=1s", "--agent-namespace", AGENTS];
    let _operator = node.dns_operator().args(flags).env("NODE_NAME", Node::NAME).start().await?;
    tokio::select! {
        ended = partition_in_turn(&node, &workers) => ended,
        Err(error) = keep_alive(&node, &workers) => Err(error),
    }
}

async fn partition_in_turn(node: &Node, workers: &[Worker]) -> Result<()> {
    let report = healed(node).await?;
    assert_eq!(report["status"]["nodes"]["unknownNames"], json!([Node::NAME]), "a node without an agent is unknown");

    let replica = a_replica(node).await?;
    let pod = text(&replica, "/metadata/name");
    let pod_ip = text(&replica, "/status/podIP");
    let Worker { name, address, .. } = &workers[2];
    let east = format!("{{ {}, {} }}", workers[0].address, workers[1].address);
    for (packets, finding) in [
        (format!("ip saddr {address}"), json!({"scope": "Node", "symptom": "Failure", "node": name})),
        (format!("ip saddr {address} ip daddr {pod_ip}"), json!({"scope": "Path", "node": name, "pod": pod})),
        (format!("ip daddr {pod_ip}"), json!({"scope": "Replica", "symptom": "Failure", "pod": pod})),
        (format!("ip saddr {east}"), json!({"scope": "Zone", "zone": "east"})),
        (
            format!("ip saddr {address} meta l4proto udp numgen random mod 100 < 30"),
            json!({"scope": "Node", "symptom": "PacketLoss", "node": name}),
        ),
        (String::new(), json!({"scope": "Everything", "symptom": "Failure"})),
    ] {
        // This hook sees every query on its way to a replica, after the Service address has been translated.
        let chain = "type filter hook postrouting priority filter;";
        let rule = format!("meta l4proto {{ udp, tcp }} th dport 53 {packets} drop");
        output(node.command("nft").arg(format!("table inet test {{ chain dns {{ {chain} {rule}; }}; }}"))).await?;
        let names_only_the_culprit = |report: &Value| {
            let is_one = matches!(items(report, "/status/findings"), [only] if has_fields(only, &finding));
            is_one && condition(report, "Degraded")["status"] == "True"
        };
        node.wait_for(kind::DNS_REPORT, "", "cluster", names_only_the_culprit).await?;
        output(node.command("nft").arg("delete table inet test")).await?;
        healed(node).await?;
    }
    Ok(())
}

fn has_fields(object: &Value, fields: &Value) -> bool {
    fields.as_object().into_iter().flatten().all(|(key, value)| object[key] == *value)
}

async fn healed(node: &Node) -> Result<Value> {
    let holds = |report: &Value| {
        report["status"]["nodes"]["healthy"] == ZONES.len()
            && items(report, "/status/findings").is_empty()
            && condition(report, "Degraded")["status"] == "False"
    };
    node.wait_for(kind::DNS_REPORT, "", "cluster", holds).await
}
