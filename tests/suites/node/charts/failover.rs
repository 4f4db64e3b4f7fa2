//! The leader's pod is killed in the middle of an upgrade.

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use testbed::{Node, kind, olm, output, text};

use super::{OLM, account};

pub const APP: &str = "failover";
const GATE: &str = "example.test/failover";

pub async fn a_killed_leaders_upgrade_is_finished_by_one_other_writer(node: &Node) -> Result<()> {
    node.tenant(APP).await?;
    node.push_pause("example.test/pause:1.0.0").await?;
    node.push_pause("example.test/pause:1.1.0").await?;
    let start = Timestamp::now();
    let old = node.install(APP, olm::csv(APP, "1.0.0")).await?;

    // The new pod fits no node until the leader is dead, which holds the upgrade half-way.
    let selector = format!("{}/template/spec/nodeSelector", olm::DEPLOYMENT_SPEC);
    let new = node.submit(APP, olm::csv(APP, "1.1.0").replaces("1.0.0").set(&selector, json!({GATE: "open"}))).await?;
    node.wait_phase(APP, &old, "Replacing").await?;
    node.wait_phase(APP, &new, "Installing").await?;
    let killed = kill_leader(node).await?;
    node.patch(kind::NODE, "", Node::NAME, json!({"metadata": {"labels": {GATE: "open"}}})).await?;
    node.wait_phase(APP, &new, "Succeeded").await?;
    node.wait_gone(kind::CSV, APP, &old).await?;

    let writes = writes_since(node, start)?;
    let turns: Vec<_> = writes.chunk_by(|a, b| a.pod == b.pod).collect();
    let writers: Vec<_> = turns.iter().map(|turn| &turn[0].pod).collect();
    assert!(writers.len() == 2 && *writers[0] == killed, "after {killed} was killed, the writers were {writers:?}");
    assert!(turns[0].iter().all(|write| write.answered < turns[1][0].received));
    Ok(())
}

/// Sends SIGKILL, as deleting a pod would not: that lets it release the Lease. Returns the pod's name.
async fn kill_leader(node: &Node) -> Result<String> {
    let lease = node.get(kind::LEASE, OLM, OLM).await?;
    let (name, _) = text(&lease, "/spec/holderIdentity").split_once('_').context("nobody leads")?;
    let pod = node.get(kind::POD, OLM, name).await?;
    let container = text(&pod, "/status/containerStatuses/0/containerID").trim_start_matches("containerd://");
    let mut ctr = node.command("ctr");
    ctr.arg("--address").arg(node.sandbox().dir().join("containerd.sock"));
    output(ctr.args(["--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container])).await?;
    // Otherwise its restarted container might win, and the audit log could not tell the two apart.
    node.delete(kind::POD, OLM, name).await?;
    Ok(name.to_owned())
}

struct Write {
    pod: String,
    received: Timestamp,
    answered: Timestamp,
}

/// The operator's writes in order of arrival, less those to the Lease. Its token names the pod that sent each.
fn writes_since(node: &Node, start: Timestamp) -> Result<Vec<Write>> {
    let log = std::fs::read_to_string(node.sandbox().dir().join("audit.log"))?;
    let user = account(OLM);
    let mut writes = Vec::new();
    for entry in log.lines().filter(|line| line.contains(&user)).filter_map(|line| line.parse::<Value>().ok()) {
        if text(&entry, "/user/username") == user
            && !["get", "list", "watch"].contains(&text(&entry, "/verb"))
            && entry["objectRef"]["resource"] != "leases"
        {
            writes.push(Write {
                pod: text(&entry, "/user/extra/authentication.kubernetes.io~1pod-name/0").to_owned(),
                received: text(&entry, "/requestReceivedTimestamp").parse()?,
                answered: text(&entry, "/stageTimestamp").parse()?,
            });
        }
    }
    writes.retain(|write| write.received >= start);
    writes.sort_by_key(|write| write.received);
    Ok(writes)
}
