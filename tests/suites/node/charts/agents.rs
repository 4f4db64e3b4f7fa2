//! The chart's DNS agent, as a real pod.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Node, condition, consistently, kind, output, text};

use super::DNS;

const AGENT: &str = "dns-status-operator-agent";

async fn agent_pod(node: &Node) -> Result<Value> {
    node.list(kind::POD, DNS, "app.kubernetes.io/name=dns-status-agent").await?.pop().context("there is no agent")
}

async fn all_is_well(node: &Node) -> Result<()> {
    let holds = |report: &Value| {
        condition(report, "Degraded")["message"] == "All is well" && report["status"]["nodes"]["healthy"] == 1
    };
    node.wait_for(kind::DNS_REPORT, "", "cluster", holds).await.map(drop)
}

pub async fn an_agent_is_silent_at_rest_and_reports_only_for_its_node(node: &Node) -> Result<()> {
    all_is_well(node).await?;
    let mut audit = node.audit(&format!("system:serviceaccount:{DNS}:{AGENT}"))?;
    consistently(Duration::from_secs(5), "the agent's silence", async || {
        let requests = audit.take()?;
        ensure!(requests.count() == 0, "{requests}");
        Ok(())
    })
    .await?;

    // The token is bound to the agent's pod, like the one that the kubelet gave it.
    let pod = format!("--bound-object-name={}", text(&agent_pod(node).await?, "/metadata/name"));
    let token = node.kubectl(&["create", "token", AGENT, "--namespace", DNS, "--bound-object-kind=Pod", &pod]).await?;
    let mut kubeconfig: Value = node.kubectl(&["config", "view", "--raw", "--output=json"]).await?.parse()?;
    kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
    let kubeconfig = node.sandbox().write("agent.kubeconfig", kubeconfig.to_string())?.display().to_string();
    let as_the_agent = ["--kubeconfig", &kubeconfig, "--namespace", DNS];

    for (name, allowed) in [(Node::NAME, true), ("another-node", false)] {
        let report = json!({
            "apiVersion": kind::DNS_NODE_REPORT.0, "kind": kind::DNS_NODE_REPORT.1,
            "metadata": {"name": name}, "spec": {"podUid": "1", "faults": []},
        });
        let file = node.sandbox().write("report.json", report.to_string())?.display().to_string();
        let apply = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--filename", &file];
        match node.kubectl(&[&as_the_agent[..], &apply].concat()).await {
            Ok(_) => assert!(allowed, "the agent may report for {name}"),
            Err(refusal) => assert!(!allowed && refusal.to_string().contains("of its own node"), "{refusal}"),
        }
    }
    for resource in ["pods", "services"] {
        let refusal = node.kubectl(&[&as_the_agent[..], &["get", resource]].concat()).await.err();
        assert!(refusal.is_some_and(|refusal| refusal.to_string().contains("forbidden")), "{resource}");
    }
    Ok(())
}

/// Inserts (`-I`) or deletes (`-D`) the rules that drop the agent's DNS traffic, and nobody else's.
async fn drop_rules(node: &Node, action: &str) -> Result<()> {
    let pod = agent_pod(node).await?;
    for protocol in ["udp", "tcp"] {
        let rule = format!("-w -t raw {action} PREROUTING -s {} -p {protocol} --dport 53", text(&pod, "/status/podIP"));
        output(node.command("iptables").args(rule.split(' ')).args(["-j", "DROP"])).await?;
    }
    Ok(())
}

pub async fn cut_off_the_agent(node: &Node) -> Result<()> {
    drop_rules(node, "-I").await?;
    let blames_a_node = |report: &Value| condition(report, "Degraded")["reason"] == "Node_Timeout";
    let report = node.wait_for(kind::DNS_REPORT, "", "cluster", blames_a_node).await?;
    let degraded = condition(&report, "Degraded");
    assert_eq!(degraded["status"], "True");
    assert!(text(degraded, "/message").contains(&format!("from node {}", Node::NAME)), "{degraded}");
    assert_eq!(report["status"]["findings"][0]["node"], Node::NAME);
    assert_eq!(condition(&report, "Available")["status"], "True");
    Ok(())
}

pub async fn reconnect_the_agent(node: &Node) -> Result<()> {
    drop_rules(node, "-D").await?;
    all_is_well(node).await
}
