//! Real CoreDNS refuses an edit of its Corefile, and its metrics tell the operator.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Node, condition, kind, text};

use super::SYSTEM;

async fn edit_corefile(node: &Node, from: &str, to: &str) -> Result<()> {
    let corefile = text(&node.get(kind::CONFIG_MAP, SYSTEM, "coredns").await?, "/data/Corefile").replace(from, to);
    node.patch(kind::CONFIG_MAP, SYSTEM, "coredns", json!({"data": {"Corefile": corefile}})).await?;
    // The kubelet updates a mounted ConfigMap at once only if the pod changes too.
    let annotate = format!("annotate pods --overwrite --namespace={SYSTEM} --selector=k8s-app=kube-dns edit={to}");
    node.kubectl(&annotate.split(' ').collect::<Vec<_>>()).await.map(drop)
}

pub async fn one_that_cannot_load_blocks_an_upgrade_until_it_is_mended(node: &Node) -> Result<()> {
    edit_corefile(node, "errors", "mistakes").await?;
    let is_invalid = |report: &Value| condition(report, "Upgradeable")["reason"] == "CorefileInvalid";
    let report = node.wait_for(kind::DNS_REPORT, "", "cluster", is_invalid).await?;
    assert!(text(condition(&report, "Upgradeable"), "/message").contains("unknown directive mistakes"), "{report}");

    edit_corefile(node, "mistakes", "errors").await?;
    let is_mended = |report: &Value| condition(report, "Upgradeable")["status"] == "True";
    node.wait_for(kind::DNS_REPORT, "", "cluster", is_mended).await.map(drop)
}
