//! The operator and its agents, which talk through the API alone.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads,
    dns::{FakeClusterDns, Fault, Server, Zone, agent_args},
    kind, text,
};

use super::Subject;

const AGENTS: &str = "default";

#[tokio::test]
async fn a_node_is_named_for_as_long_as_its_agent_is_ready_to_vouch_for_that() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds("deploy/crds/dns").await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    let report = Subject(&cluster, kind::DNS_REPORT, "cluster");
    let counts = |healthy: u8, impaired: u8, unknown: u8| {
        move |report: &Value| {
            let nodes = &report["status"]["nodes"];
            nodes["healthy"] == healthy && nodes["impaired"] == impaired && nodes["unknown"] == unknown
        }
    };

    // Whatever the last agent asks goes to a server that never answers.
    let deaf = Server::start(&Zone::default()).await?;
    deaf.set(Fault::Deaf);
    let to_deaf = |flag: &String| format!("{}={}", flag.rsplit_once('=').unwrap_or_default().0, deaf.address());
    let mut agents = Vec::new();
    for (node, redirects) in [
        ("first", dns.operator_args()),
        ("second", dns.operator_args()),
        ("cut-off", dns.operator_args().iter().map(to_deaf).collect()),
    ] {
        let pod_uid = cluster.add_node_with_agent_pod(AGENTS, node, "zone").await?;
        agents
            .push(cluster.dns_operator().user(node).args(agent_args(AGENTS, node, &pod_uid)).args(redirects).spawn()?);
    }
    let flags = ["--probe-interval=100ms", "--probe-timeout=700ms", "--degraded-after=1s", "--agent-namespace", AGENTS];
    let _operator = cluster.dns_operator().args(dns.operator_args()).args(flags).start().await?;
    assert!(report.says("Degraded", "True", "Node_Timeout").await?.contains("from node cut-off"));
    report.says("Available", "True", "AsExpected").await?;
    report.wait(counts(2, 1, 0)).await?;

    let mut audit = cluster.audit("cut-off")?;
    agents[2].restart().await?;
    let after_restart = audit.take_all()?;
    assert!(after_restart.count() > 0, "the audit log has missed the agent");
    assert_eq!(after_restart.writes(), 0, "{after_restart}");
    let is_its_own = |resource: &str| ["dnsprobeplans", "dnsnodereports"].contains(&resource);
    assert!(after_restart.0.iter().all(|request| is_its_own(&request.resource)), "{after_restart}");

    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    cluster.set_status(kind::POD, AGENTS, "cut-off", unready).await?;
    let unknown = report.wait(counts(2, 0, 1)).await?;
    assert_eq!(unknown["status"]["nodes"]["unknownNames"], json!(["cut-off"]));
    assert!(report.says("Degraded", "False", "AsExpected").await?.contains("nothing is known of some nodes"));

    // What somebody deletes is put back by whoever keeps it.
    for (kind, name) in [(kind::DNS_PROBE_PLAN, "cluster"), (kind::DNS_NODE_REPORT, "first")] {
        let before = cluster.get(kind, AGENTS, name).await?;
        cluster.delete(kind, AGENTS, name).await?;
        let is_new = |object: &Value| text(object, "/metadata/uid") != text(&before, "/metadata/uid");
        assert_eq!(cluster.wait_for(kind, AGENTS, name, is_new).await?["spec"], before["spec"]);
    }
    Ok(())
}
