//! An admin's path, with the real tools: images, `helm install`, Prometheus, a failover, upgrade and uninstall.

mod agents;
mod failover;
mod monitoring;
mod series;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{Node, Tool, condition, items, kind, output, paths, text};

const OLM: &str = "olm-operator";
const DNS: &str = "dns-status-operator";
const WAIT: [&str; 2] = ["--wait", "--timeout=3m"];
const HELLO: &str = "hello-operator.v0.1.0";

/// The user that a chart's pods act as.
fn account(chart: &str) -> String {
    format!("system:serviceaccount:{chart}:{chart}")
}

#[tokio::test]
async fn the_charts_run_the_images_from_install_to_uninstall() -> Result<()> {
    let node = Node::turn().await?;
    node.install_coredns().await?;
    let mut audits = [node.audit(&account(OLM))?, node.audit(&account(DNS))?];
    let annotations = json!({"all": {"example.com/team": "platform"}});
    let olm_values = json!({"replicaCount": 2, "annotations": annotations});
    let dns_values =
        json!({"probeInterval": "1s", "degradedAfter": "5s", "agents": {"enabled": true}, "annotations": annotations});

    node.push_operators().await?;
    for (chart, values) in [(OLM, &olm_values), (DNS, &dns_values)] {
        node.release(chart).create_namespace().await?;
        node.release(chart).deploy("install", values, &WAIT).await?;
    }
    let report = node.wait_for(kind::DNS_REPORT, "", "cluster", |report| {
        condition(report, "Available")["status"] == "True"
            && report["metadata"]["annotations"]["example.com/team"] == "platform"
    });
    report.await?;
    node.push_pause("registry.k8s.io/pause:3.10").await?;
    let mut install = node.command(paths::binary(OLM)?);
    install.args(["install", "--namespace=operators"]).arg(paths::workspace("deploy/examples/hello-operator/0.1.0"));
    output(&mut install).await?;
    let installed = running(&node, "operators").await?;
    assert_eq!(installed.len(), 1);

    for chart in [OLM, DNS] {
        node.release(chart).helm("test", &["--timeout=3m"]).await?;
    }
    the_image_answers_to_upstreams_command(&node).await?;
    agents::an_agent_is_silent_at_rest_and_reports_only_for_its_node(&node).await?;
    failover::a_killed_leaders_upgrade_is_finished_by_one_other_writer(&node).await?;
    monitoring::prometheus_feeds_the_alerts_and_dashboards(&node).await?;

    for (chart, mut values) in [(OLM, olm_values), (DNS, dns_values)] {
        values["log"] = json!({"format": "json"});
        node.release(chart).deploy("upgrade", &values, &WAIT).await?;
    }
    // The new leader is at work, so it has had its chance to disturb what it found.
    for namespace in [failover::APP, monitoring::APP, monitoring::SUBSCRIBED] {
        node.delete(kind::NAMESPACE, "", namespace).await?;
        node.wait_gone(kind::NAMESPACE, "", namespace).await?;
    }
    assert_eq!(running(&node, "operators").await?, installed);
    for audit in &mut audits {
        let requests = audit.take_all()?;
        // A request in a namespace that is being deleted is refused with the same code, whoever sends it.
        let denied = requests.only(|request| request.code == 403 && !is_deleted(&request.namespace));
        assert!(requests.writes() > 0 && denied.count() == 0, "{denied}");
    }

    the_uninstall_is_refused_while_an_operator_is_installed(&node).await?;
    for chart in [OLM, DNS] {
        node.release(chart).helm("uninstall", &[&WAIT[..], &["--no-hooks"]].concat()).await?;
        let selector = format!("--selector=app.kubernetes.io/name={chart}");
        node.kubectl(&["wait", "pods", "--namespace", chart, &selector, "--for=delete", "--timeout=90s"]).await?;
    }
    assert_eq!(running(&node, "operators").await?, installed);
    let csv = node.get(kind::CSV, "operators", HELLO).await?;
    assert!(csv["status"]["phase"] == "Succeeded" && csv["metadata"]["deletionTimestamp"].is_null(), "{csv}");
    node.get(kind::DNS_REPORT, "", "cluster").await?;
    remove_by_hand(&node).await?;

    node.release(OLM).deploy("install", &json!({"replicaCount": 0}), &[]).await?;
    node.release(OLM).helm("uninstall", &WAIT).await.context("no operator is left").map(drop)
}

async fn the_uninstall_is_refused_while_an_operator_is_installed(node: &Node) -> Result<()> {
    let hook = format!("{OLM}-uninstall-operators-first");
    let refusal = node.release(OLM).helm("uninstall", &WAIT).await.err().context("it was uninstalled")?;
    assert!(refusal.to_string().contains(&hook), "{refusal}");
    let advice = node.kubectl(&["logs", &hook, "--namespace", OLM]).await?;
    assert!(advice.contains(&format!("ClusterServiceVersion operators/{HELLO}")), "{advice}");
    node.get(kind::DEPLOYMENT, OLM, OLM).await?;
    // Helm now shows the release as uninstalling, and the advice is to roll back to its latest revision.
    node.release(OLM).helm("rollback", &["2"]).await?;
    node.release(OLM).deploy("upgrade", &json!({}), &["--reuse-values"]).await.map(drop)
}

fn is_deleted(namespace: &str) -> bool {
    [failover::APP, monitoring::APP, monitoring::SUBSCRIBED, "olm-operator-test"].contains(&namespace)
}

/// The containers that run in a namespace. A restart or a new pod changes their ids.
async fn running(node: &Node, namespace: &str) -> Result<BTreeSet<String>> {
    let pods = node.list(kind::POD, namespace, "").await?;
    let live = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let containers = live.flat_map(|pod| items(pod, "/status/containerStatuses"));
    let running = containers.filter(|container| container["state"]["running"].is_object());
    Ok(running.map(|container| text(container, "/containerID").to_owned()).collect())
}

async fn the_image_answers_to_upstreams_command(node: &Node) -> Result<()> {
    let image = format!("example.test/{OLM}:{}", env!("CARGO_PKG_VERSION"));
    let container = json!({"name": "olm", "image": image, "command": ["/bin/olm", "--version"]});
    let spec = json!({"restartPolicy": "Never", "containers": [container]});
    node.create("default", json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "olm"}, "spec": spec}))
        .await?;
    node.wait_for(kind::POD, "default", "olm", |pod| pod["status"]["phase"] == "Succeeded").await?;
    node.delete(kind::POD, "default", "olm").await
}

/// With no controller left, runs the commands that docs/how-to/install.md gives for that case.
async fn remove_by_hand(node: &Node) -> Result<()> {
    let docs = std::fs::read_to_string(paths::workspace("docs/how-to/install.md"))?;
    let block = docs.split("```").find(|block| block.contains("finalizers")).context("the docs give no commands")?;
    let commands = block.trim_start_matches("sh").replace("NAMESPACE", "operators").replace("NAME", HELLO);
    let script = format!("kubectl() {{ \"$KUBECTL\" \"$@\"; }}\n{commands}");
    output(node.command("sh").env("KUBECTL", Tool::Kubectl.path().await?).args(["-ec", &script])).await?;
    assert_eq!(node.list(kind::CSV, "", "").await?, [] as [Value; 0]);
    node.wait_gone(kind::DEPLOYMENT, "operators", "hello-operator").await
}
