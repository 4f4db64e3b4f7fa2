//! How many requests `olm-operator` makes. Unlike time and memory, these do not depend on the machine.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Audit, Cluster, Requests, Workloads, eventually, kind, olm};
use tokio::time::sleep;

const GAP: Duration = Duration::from_secs(2);
/// Long enough for a busy loop or a fast poll to show.
const WATCHED: Duration = Duration::from_secs(5);
const TENANTS: usize = 10;
const NAMESPACES: usize = 100;

/// One test, as each part needs the cluster to itself and builds on what the last left.
#[tokio::test]
async fn olm_operator_keeps_to_its_request_budgets() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let mut operator = cluster.olm_operator().start().await?;
    let audit = &mut cluster.audit(operator.user())?;

    let installs = tenants(&cluster, audit).await?;
    assert!((TENANTS..=18 * TENANTS).contains(&installs.count()), "{TENANTS} installs took {installs}");
    assert!(installs.failed() * 50 <= installs.count(), "over 2% failed: {}", installs.only(|r| r.code >= 400));

    let (copies, requests) = fan_out(&cluster, audit).await?;
    // A copy takes two writes, as its status is a subresource. The rest is the install itself.
    assert!((copies..=2 * copies + 30).contains(&requests.count()), "{copies} copies took {requests}");

    strangers_come_and_go(&cluster).await?;
    silent(audit, "for other people's objects and at rest").await?;

    operator.restart().await?;
    let restart = audit.until_quiet(GAP).await?;
    assert_eq!(restart.writes(), 0, "a restart wrote: {}", restart.only(|request| request.is_write()));

    let broken = olm::csv("app", "1.1.0").replaces("1.0.0").image("example.test/broken:1");
    let stuck = cluster.submit("tenant-0", broken).await?;
    cluster.wait_phase("tenant-0", &stuck, "Installing").await?;
    // The operator's last step for a stuck upgrade, after a delay, is to start watching the pods.
    let mut attempt = Requests::default();
    eventually("the pods to be watched", async || {
        attempt.0.extend(audit.take_all()?.0);
        ensure!(attempt.only(|r| r.verb == "watch" && r.resource == "pods" && r.code == 200).count() > 0, "{attempt}");
        Ok(())
    })
    .await?;
    attempt.0.extend(audit.until_quiet(GAP).await?.0);
    assert!(attempt.count() < 70, "an upgrade that is stuck took {attempt}");
    silent(audit, "while an upgrade is stuck").await
}

async fn silent(audit: &mut Audit, when: &str) -> Result<()> {
    sleep(WATCHED).await;
    let requests = audit.take()?;
    ensure!(requests.count() == 0, "there should be no request {when}, but there were {requests}");
    Ok(())
}

async fn tenants(cluster: &Cluster, audit: &mut Audit) -> Result<Requests> {
    let tenants: Vec<_> = (0..TENANTS).map(|number| format!("tenant-{number}")).collect();
    for app in ["app", "global"] {
        cluster.apply_crd(olm::crd(app, &["v1"])).await?;
    }
    for tenant in &tenants {
        cluster.namespace_with_group(tenant, json!({"targetNamespaces": [tenant]})).await?;
    }
    audit.until_quiet(GAP).await?;
    for tenant in &tenants {
        cluster.submit(tenant, olm::csv("app", "1.0.0")).await?;
    }
    for tenant in &tenants {
        cluster.wait_phase(tenant, "app.v1.0.0", "Succeeded").await?;
    }
    audit.until_quiet(GAP).await
}

async fn fan_out(cluster: &Cluster, audit: &mut Audit) -> Result<(usize, Requests)> {
    for number in 0..NAMESPACES {
        cluster.create_namespace(&format!("team-{number}")).await?;
    }
    let targets = cluster.list(kind::NAMESPACE, "", "").await?.len();
    cluster.namespace_with_group("operators", json!({})).await?;
    audit.until_quiet(GAP).await?;
    cluster.install("operators", olm::csv("global", "1.0.0")).await?;
    eventually("every copy", async || {
        let copies = cluster.list(kind::CSV, "", "olm.copiedFrom").await?;
        let done = copies.iter().filter(|copy| copy["status"]["phase"] == "Succeeded").count();
        ensure!(done == targets, "{done} of {targets} have succeeded");
        Ok(())
    })
    .await?;
    Ok((targets, audit.until_quiet(GAP).await?))
}

/// Objects of the kinds that the operator watches, in a namespace where it has an install.
async fn strangers_come_and_go(cluster: &Cluster) -> Result<()> {
    let view = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let strangers = [
        (kind::SECRET, json!({"stringData": {"key": "value"}})),
        (kind::CONFIG_MAP, json!({})),
        (kind::SERVICE_ACCOUNT, json!({})),
        (kind::ROLE_BINDING, json!({"roleRef": view, "subjects": [{"kind": "ServiceAccount", "name": "stranger"}]})),
        (kind::DEPLOYMENT, json!({"spec": olm::deployment_spec("stranger", "example.test/pause:1")})),
    ];
    for (kind, mut body) in strangers {
        body["apiVersion"] = json!(kind.0);
        body["kind"] = json!(kind.1);
        body["metadata"] = json!({"name": "stranger"});
        cluster.create("tenant-0", body).await?;
        cluster.patch(kind, "tenant-0", "stranger", json!({"metadata": {"labels": {"changed": "true"}}})).await?;
        cluster.delete(kind, "tenant-0", "stranger").await?;
    }
    cluster.apply_crd(olm::crd("stranger", &["v1"])).await
}
