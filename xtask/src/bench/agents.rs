//! What a DNS agent costs, and what the agents of a large cluster cost the operator.

use std::{cell::RefCell, path::Path, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads, condition,
    dns::{FakeClusterDns, agent_args},
    kind,
};

use super::{
    Scale,
    dns::{add_replicas, scrape},
    figures::Figures,
    meter::Meter,
    neighbours::in_parallel,
};

const AGENTS: &str = "default";
/// More than a plan has room for, so that the agent has as much to do as in any cluster.
const REPLICAS: usize = 20;
const REST_SECONDS: u64 = 120;

pub async fn measure(program: &Path, scale: Scale, figures: &mut Figures) -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds("deploy/crds/dns").await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    let mut redirects = dns.operator_args();
    for address in add_replicas(&cluster, &dns, REPLICAS - dns.replicas.len()).await? {
        redirects.push(format!("--redirect={address}={}", dns.replicas[0].server.address()));
    }
    let nodes = scale.of(5000);
    let pod_uids = add_healthy_nodes(&cluster, nodes).await?;

    let flags = ["--agent-namespace", AGENTS, "--degraded-after=10s"];
    let operator = cluster.dns_operator().program(program).args(&redirects).args(flags);
    let mut meter = Meter::start(&cluster, operator, figures)?;
    report_when(&cluster, |report| report["status"]["nodes"]["healthy"] == nodes).await?;
    scrape(&meter.operator, 6).await?;
    meter.held(&format!("DNS: start and 60 s with {nodes} nodes"), 0).await?;

    // The reports come as fast as the API server takes them, where real agents would spread them out.
    let outage = json!([
        {"target": "Service", "address": "10.96.0.10:53", "symptom": "Failure", "failure": "Timeout", "transports": ["UDP", "TCP"]},
        {"target": "EveryReplica", "symptom": "Failure", "failure": "Timeout", "transports": ["UDP", "TCP"]},
    ]);
    in_parallel(nodes, async |number| store_report(&cluster, number, &pod_uids[number], &outage).await).await?;
    let everywhere = |report: &Value| {
        report["status"]["nodes"]["impaired"] == nodes && condition(report, "Degraded")["status"] == "True"
    };
    report_when(&cluster, everywhere).await?;
    scrape(&meter.operator, 2).await?;
    meter.held(&format!("DNS: an outage on all {nodes} nodes"), 0).await?;
    let status = cluster.get(kind::DNS_REPORT, "", "cluster").await?["status"].to_string();
    meter.figures.note("bytes in the report's status during that outage", status.len() as f64);
    drop(meter);

    // The plan outlives the operator, and is all that an agent needs.
    let pod_uid = cluster.add_node_with_agent_pod(AGENTS, "measured", "zone-0").await?;
    let agent = cluster.dns_operator().program(program).args(agent_args(AGENTS, "measured", &pod_uid)).args(&redirects);
    let mut meter = Meter::start(&cluster, agent, figures)?;
    meter.operator.ready().await?;
    meter.held("DNS agent: start", 0).await?;
    // The kubelet probes readiness every ten seconds.
    for _ in 0..REST_SECONDS / 10 {
        tokio::time::sleep(Duration::from_secs(10)).await;
        meter.operator.ready().await?;
    }
    let rest = meter.held(&format!("DNS agent: {REST_SECONDS} s at rest"), 0).await?;
    meter.figures.note("millicores of a DNS agent at rest", rest.cpu * 1000.0 / REST_SECONDS as f64);
    Ok(())
}

/// Makes nodes whose agents have reported no fault, and gives the UID of each agent's pod.
async fn add_healthy_nodes(cluster: &Cluster, count: usize) -> Result<Vec<String>> {
    let pod_uids = RefCell::new(vec![String::new(); count]);
    in_parallel(count, async |number| {
        let pod_uid = cluster.add_node_with_agent_pod(AGENTS, &node(number), &format!("zone-{}", number % 3)).await?;
        store_report(cluster, number, &pod_uid, &json!([])).await?;
        pod_uids.borrow_mut()[number] = pod_uid;
        Ok(())
    })
    .await?;
    Ok(pod_uids.into_inner())
}

fn node(number: usize) -> String {
    format!("worker-{number}.region-1.compute.example")
}

async fn store_report(cluster: &Cluster, number: usize, pod_uid: &str, faults: &Value) -> Result<Value> {
    let report = json!({
        "apiVersion": kind::DNS_NODE_REPORT.0, "kind": kind::DNS_NODE_REPORT.1,
        "metadata": {"name": node(number)}, "spec": {"podUid": pod_uid, "faults": faults},
    });
    cluster.apply(AGENTS, report).await
}

async fn report_when(cluster: &Cluster, holds: impl Fn(&Value) -> bool) -> Result<()> {
    cluster.wait_for(kind::DNS_REPORT, "", "cluster", holds).await.map(drop)
}
