//! A real entry of the kernel's connection tracking that leads to a pod that is gone.

use anyhow::{Context, Result, ensure};
use testbed::{Node, condition, eventually, kind, output, text};

use super::report_when;

/// An address of the pod network that no pod has.
const GONE: &str = "10.244.0.250";

async fn conntrack(node: &Node, line: &str) -> Result<String> {
    output(node.command("conntrack").args(line.split(' '))).await
}

/// The port of the operator's only UDP socket that is not connected.
async fn kept_port(node: &Node) -> Result<String> {
    let sockets = output(node.command("ss").args(["--udp", "--listening", "--numeric", "--processes"])).await?;
    let kept = sockets.lines().find(|line| line.contains("dns-status-oper")).context("the operator keeps no port")?;
    let address = kept.split_whitespace().nth(3).context("ss shows no address")?;
    Ok(address.rsplit(':').next().unwrap_or(address).to_owned())
}

pub async fn a_stale_entry_is_reported_and_heals(node: &Node) -> Result<()> {
    let flags = ["--probe-interval=500ms", "--probe-timeout=400ms", "--degraded-after=1s"];
    let mut operator =
        node.dns_operator().user("keeps-a-port").args(flags).env("NODE_NAME", Node::NAME).start().await?;
    report_when(node, "True", "False").await?;
    let port = kept_port(node).await?;
    let flow = format!("--proto udp --src {} --dst {} --sport {port} --dport 53", Node::ADDRESS, Node::CLUSTER_DNS);
    let is_stale = async || anyhow::Ok(conntrack(node, &format!("--dump {flow}")).await?.contains(GONE));

    let report = eventually("the stale entry to be reported", async || {
        // Newer versions of kube-proxy look for such entries from time to time, so it may have to be made again.
        if !is_stale().await? {
            conntrack(node, &format!("--delete {flow}")).await?;
            conntrack(node, &format!("--create {flow} --dst-nat {GONE} --timeout 120")).await?;
        }
        let report = node.get(kind::DNS_REPORT, "", "cluster").await?;
        ensure!(condition(&report, "Degraded")["reason"] == "Node_StaleConnectionTracking", "{}", report["status"]);
        Ok(report)
    })
    .await?;
    assert_eq!(text(&report, "/status/findings/0/node"), Node::NAME);
    assert_eq!(condition(&report, "Available")["status"], "True");

    // The cure that the runbook gives.
    conntrack(node, &format!("-D -p udp --orig-dst {}", Node::CLUSTER_DNS)).await?;
    report_when(node, "True", "False").await?;
    assert_eq!(kept_port(node).await?, port, "the same port is served again");
    operator.terminate().await.map(drop)
}
