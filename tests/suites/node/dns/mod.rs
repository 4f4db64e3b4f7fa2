//! `dns-status-operator` against real CoreDNS pods behind a real Service.

mod connection_tracking;
mod corefile;
mod partitions;
mod worker;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Node, condition, eventually, items, kind, output, paths, text};

const SYSTEM: &str = "kube-system";

async fn report_when(node: &Node, available: &str, degraded: &str) -> Result<Value> {
    let holds = |report: &Value| {
        condition(report, "Available")["status"] == available && condition(report, "Degraded")["status"] == degraded
    };
    node.wait_for(kind::DNS_REPORT, "", "cluster", holds).await
}

/// Inserts (`-I`) or deletes (`-D`) a rule that drops packets from the node.
async fn drop_rule(node: &Node, action: &str, rule: &str) -> Result<()> {
    // The raw table sees a Service address before it is translated.
    let words = ["-w", "-t", "raw", action, "OUTPUT"].into_iter().chain(rule.split(' ')).chain(["-j", "DROP"]);
    output(node.command("iptables").args(words)).await.map(drop)
}

/// Drops matching packets until the report says this, waits for it to heal, and gives the message of Degraded.
async fn while_dropping(node: &Node, rule: &str, available: &str) -> Result<String> {
    drop_rule(node, "-I", rule).await?;
    let report = report_when(node, available, "True").await?;
    drop_rule(node, "-D", rule).await?;
    report_when(node, "True", "False").await?;
    Ok(text(condition(&report, "Degraded"), "/message").to_owned())
}

async fn a_replica(node: &Node) -> Result<Value> {
    let pods = node.list(kind::POD, SYSTEM, "k8s-app=kube-dns").await?;
    let serving =
        |pod: &Value| pod["metadata"]["deletionTimestamp"].is_null() && condition(pod, "Ready")["status"] == "True";
    pods.into_iter().find(serving).context("no replica is ready")
}

#[tokio::test]
async fn real_faults_are_named_and_heal_and_a_rolling_restart_is_none() -> Result<()> {
    let node = Node::turn().await?;
    node.install_coredns().await?;
    node.apply_crds("deploy/crds/dns").await?;
    connection_tracking::a_stale_entry_is_reported_and_heals(&node).await?;
    let operator = node.dns_operator().args(["--probe-interval=500ms", "--degraded-after=3s"]).start().await?;
    let healthy = report_when(&node, "True", "False").await?;
    assert_eq!(healthy["status"]["workloads"], json!(["Deployment/coredns"]));
    output(node.command(paths::binary("dns-status-operator")?).arg("check")).await?;

    let transitions =
        async |of| operator.metric("cluster_operator_condition_transitions", &[("condition", of)]).await?.context(of);
    // The report was healthy before this process began, so its first round may be yet to come.
    eventually("the first round", async || transitions("Degraded").await).await?;
    let before = (transitions("Progressing").await?, transitions("Degraded").await?);
    node.kubectl(&["--namespace", SYSTEM, "rollout", "restart", "deployment/coredns"]).await?;
    eventually("Progressing to rise and fall", async || {
        ensure!(transitions("Progressing").await? == before.0 + 2.0, "it has not");
        Ok(())
    })
    .await?;

    let victim = &a_replica(&node).await?;
    let outages = transitions("Available").await?;
    let message = while_dropping(&node, &format!("-p udp -d {}", text(victim, "/status/podIP")), "True").await?;
    for word in [text(victim, "/metadata/name"), text(victim, "/spec/nodeName"), "UDP"] {
        assert!(message.contains(word), "{word} in {message}");
    }
    assert_eq!(transitions("Degraded").await?, before.1 + 2.0, "the restart set nothing; the fault came and went");

    let message = while_dropping(&node, &format!("-p tcp -d {}", Node::CLUSTER_DNS), "True").await?;
    assert!(message.contains("Service address") && message.contains("TCP") && !message.contains("UDP"), "{message}");
    assert_eq!(transitions("Available").await?, outages);
    while_dropping(&node, "-p udp --dport 53", "False").await?;

    let scale =
        async |count: u8| node.patch(kind::DEPLOYMENT, SYSTEM, "coredns", json!({"spec": {"replicas": count}})).await;
    scale(0).await?;
    assert_eq!(condition(&report_when(&node, "False", "True").await?, "Available")["reason"], "NoEndpoints");
    scale(2).await?;
    let healed = report_when(&node, "True", "False").await?;
    assert_eq!(items(&healed, "/status/versions"), items(&healthy, "/status/versions"));
    assert_eq!(transitions("Progressing").await?, before.0 + 2.0, "one rollout; scaling is none");

    node.wait_for(kind::DEPLOYMENT, SYSTEM, "coredns", |dns| dns["status"]["readyReplicas"] == 2).await?;
    corefile::one_that_cannot_load_blocks_an_upgrade_until_it_is_mended(&node).await?;

    // The pod's connection to the API is the only one that ends at an ephemeral port.
    node.wait_for(kind::DEPLOYMENT, SYSTEM, "coredns", |dns| dns["status"]["readyReplicas"] == 2).await?;
    let victim = &a_replica(&node).await?;
    drop_rule(&node, "-I", &format!("-p tcp -d {} --dport 32768:65535", text(victim, "/status/podIP"))).await?;
    node.kubectl(&["--namespace=default", "create", "service", "clusterip", "unheard-of", "--tcp=80"]).await?;
    let stale = |report: &Value| condition(report, "Degraded")["reason"] == "Records_Stale";
    let report = node.wait_for(kind::DNS_REPORT, "", "cluster", stale).await?;
    assert!(text(condition(&report, "Degraded"), "/message").contains(text(victim, "/metadata/name")), "{report}");
    assert_eq!(condition(&report, "Available")["status"], "True");
    Ok(())
}
