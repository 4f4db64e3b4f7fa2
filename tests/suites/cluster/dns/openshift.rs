//! The `openshift` profile.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testbed::{Cluster, Launch, Workloads, condition, eventually, items, kind, paths};

use super::{FAR, Subject, make_noise, version};

const OPERANDS: &str = "openshift-dns";
const OUR_CRDS: &str = "deploy/crds/openshift";
const SETS: [(&str, &[&str]); 2] =
    [("dns-default", &["dns", "kube-rbac-proxy"]), ("node-resolver", &["dns-node-resolver"])];

fn launch(cluster: &Cluster, release: u8) -> Launch<'_> {
    cluster
        .dns_operator()
        .args(["--profile=openshift"])
        .env("RELEASE_VERSION", &format!("4.{release}"))
        .env("IMAGE", &format!("dns:{release}"))
        .env("KUBE_RBAC_PROXY_IMAGE", &format!("kube-rbac-proxy:{release}"))
        .env("OPENSHIFT_CLI_IMAGE", &format!("dns-node-resolver:{release}"))
}

async fn create_dns(cluster: &Cluster, name: &str, available: &str) -> Result<()> {
    let spec = json!({"logLevel": "Debug", "servers": [{"name": "corp", "zones": ["corp.example"]}]});
    let dns = json!({"apiVersion": kind::DNS.0, "kind": kind::DNS.1, "metadata": {"name": name}, "spec": spec});
    assert_eq!(cluster.create("", dns).await?["spec"]["servers"], spec["servers"]);
    let conditions = [("Available", available), ("Progressing", "False")]
        .map(|(type_, status)| json!({"type": type_, "status": status, "lastTransitionTime": Timestamp::UNIX_EPOCH}));
    let status = json!({"clusterIP": "172.30.0.10", "clusterDomain": "cluster.local", "conditions": conditions});
    cluster.set_status(kind::DNS, "", name, status).await.map(drop)
}

/// Gives each DaemonSet one new pod, Ready since `ready`, and takes away the one of the release before.
async fn roll_out(cluster: &Cluster, release: u8, ready: Timestamp) -> Result<()> {
    for (name, containers) in SETS {
        let containers: Vec<_> =
            containers.iter().map(|c| json!({"name": c, "image": format!("{c}:{release}")})).collect();
        let labels = json!({"app": name});
        let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": {
            "minReadySeconds": 3, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
        }});
        let stored = cluster.apply(OPERANDS, set).await?["metadata"].take();
        let counts = json!({"observedGeneration": stored["generation"], "desiredNumberScheduled": 1});
        cluster.set_status(kind::DAEMON_SET, OPERANDS, name, counts).await?;

        let pod = |release| format!("{name}-{release}");
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": stored["uid"], "controller": true});
        let new = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod(release), "ownerReferences": [owner]},
            "spec": {"nodeName": "a", "containers": containers},
        });
        eventually("the pod to be admitted", async || cluster.create(OPERANDS, new.clone()).await).await?;
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ready}]});
        cluster.set_status(kind::POD, OPERANDS, &pod(release), status).await?;
        // With no kubelet it stays, terminating and Ready, which must not hold the version back.
        cluster.delete(kind::POD, OPERANDS, &pod(release - 1)).await?;
    }
    Ok(())
}

async fn follows_an_install_and_an_upgrade(crds: PathBuf) -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds(crds).await?;
    let file = cluster.sandbox().write("annotations.yaml", "clusteroperator: {team: dns}")?;
    let mut operator = launch(&cluster, 1).args(["--annotations".as_ref(), file.as_os_str()]).start().await?;
    let subject = Subject(&cluster, kind::CLUSTER_OPERATOR, "dns");
    subject.says("Available", "False", "DNSDoesNotExist").await?;
    subject.wait(|co| version(co, "operator") == "unknown" && co["metadata"]["annotations"]["team"] == "dns").await?;

    cluster.create_namespace(OPERANDS).await?;
    subject.wait(|co| items(co, "/status/relatedObjects").len() == 7).await?;
    create_dns(&cluster, "aaa", "False").await?;
    create_dns(&cluster, "default", "True").await?;
    roll_out(&cluster, 1, Timestamp::UNIX_EPOCH).await?;
    subject.says("Available", "True", "AsExpected").await?;
    let installed = subject.wait(|co| version(co, "operator") == "4.1").await?;

    let theirs = json!({"type": "Theirs", "status": "True", "lastTransitionTime": Timestamp::UNIX_EPOCH});
    let conditions = [items(&installed, "/status/conditions"), std::slice::from_ref(&theirs)].concat();
    let extension = json!({"kept": [1]});
    cluster
        .set_status(kind::CLUSTER_OPERATOR, "", "dns", json!({"conditions": conditions, "extension": extension}))
        .await?;
    operator.terminate().await?;
    let mut operator = launch(&cluster, 2).start().await?;
    assert!(subject.says("Progressing", "True", "Upgrading").await?.ends_with(r#"Upgrading operator to "4.2"."#));
    // No event follows the end of minReadySeconds.
    roll_out(&cluster, 2, Timestamp::now()).await?;
    let upgraded = subject.wait(|co| version(co, "operator") == "4.2").await?;
    assert_eq!((condition(&upgraded, "Theirs"), &upgraded["status"]["extension"]), (&theirs, &extension));
    assert_eq!(operator.metric("cluster_operator_up", &[("name", "dns"), ("version", "4.2")]).await?, Some(1.0));

    let mut audit = cluster.audit(operator.user())?;
    audit.until_quiet(Duration::from_secs(1)).await?;
    let bystanders = [
        (kind::DAEMON_SET, OPERANDS, "dns-default"),
        (kind::POD, OPERANDS, "dns-default-2"),
        (kind::DNS, "", "default"),
        (kind::CLUSTER_OPERATOR, "", "dns"),
    ];
    make_noise(&cluster, &bystanders).await?;
    let requests = audit.until_quiet(Duration::from_secs(1)).await?.only(|request| request.verb != "watch");
    assert_eq!(requests.count(), 0, "{requests}");
    operator.restart().await?;
    let requests = audit.until_quiet(Duration::from_secs(1)).await?;
    assert_eq!(requests.writes(), 0, "{requests}");
    Ok(())
}

#[tokio::test]
async fn follows_an_install_and_an_upgrade_on_our_crds() -> Result<()> {
    follows_an_install_and_an_upgrade(OUR_CRDS.into()).await
}

#[tokio::test]
#[ignore = "needs STEWARD_REFERENCE_CRDS"]
async fn follows_an_install_and_an_upgrade_on_the_reference_crds() -> Result<()> {
    follows_an_install_and_an_upgrade(paths::outside("STEWARD_REFERENCE_CRDS")?.join("openshift")).await
}

#[tokio::test]
async fn gives_way_to_another_writer_and_outlives_its_crds() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds(OUR_CRDS).await?;
    create_dns(&cluster, "default", "True").await?;
    let operator = launch(&cluster, 1).args(["--cluster-operator-name=ours", "--stale-after=1s"]).start().await?;
    let subject = Subject(&cluster, kind::CLUSTER_OPERATOR, "ours");

    let theirs = Patch::Merge(json!({"status": {"versions": [{"name": "operator", "version": "stock"}]}}));
    let as_stock = PatchParams { field_manager: Some("dns-operator".into()), ..PatchParams::default() };
    let api = cluster.api(kind::CLUSTER_OPERATOR, "");
    let repaired = |co: &Value| version(co, "coredns") == "unknown";
    for _ in 0..3 {
        subject.wait(repaired).await?;
        api.patch_status("ours", &as_stock, &theirs).await?;
    }
    subject.has_event("AnotherWriter", r#""dns-operator""#).await?;
    assert_eq!(operator.metric("dns_status_writer_conflict", &[]).await?, Some(1.0));
    cluster.delete(kind::DNS, "", "default").await?;
    eventually("the operator to see that", async || {
        ensure!(operator.metric("cluster_operator_up", &[]).await? == Some(0.0), "it is still up");
        Ok(())
    })
    .await?;
    let left_alone = cluster.get(kind::CLUSTER_OPERATOR, "", "ours").await?;
    assert!(!repaired(&left_alone) && condition(&left_alone, "Available")["status"] == "True");
    assert_eq!(cluster.find(kind::CLUSTER_OPERATOR, "", "dns").await?, None);

    for (crd, then) in
        [("clusteroperators.config.openshift.io", None), ("dnses.operator.openshift.io", Some("StaleData"))]
    {
        cluster.delete(kind::CRD, "", crd).await?;
        cluster.wait_gone(kind::CRD, "", crd).await?;
        operator.logged(&format!("does not serve {crd}")).await?;
        if let Some(reason) = then {
            subject.says("Available", "Unknown", reason).await?;
        }
        cluster.apply_crds(OUR_CRDS).await?;
        subject.says("Available", "False", "DNSDoesNotExist").await?;
    }
    assert_eq!(operator.metric("dns_status_writer_conflict", &[]).await?, Some(0.0));
    Ok(())
}

#[tokio::test]
async fn reads_the_far_future_and_sends_events_where_the_stock_role_allows_them() -> Result<()> {
    const STOCK: &str = "openshift-dns-operator";
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds(OUR_CRDS).await?;
    cluster.create_namespace(STOCK).await?;
    create_dns(&cluster, "default", "False").await?;
    let available = json!({"type": "Available", "status": "True", "lastTransitionTime": FAR});
    cluster.set_status(kind::DNS, "", "default", json!({"conditions": [available]})).await?;

    let kubeconfig = cluster.kubeconfig_for("stock")?;
    let file = format!("--kubeconfig={}", kubeconfig.display());
    let user = cluster.kubectl(&[&file, "config", "view", "--output=jsonpath={.users[0].name}"]).await?;
    let name = cluster.kubectl(&[&file, "config", "view", "--output=jsonpath={.clusters[0].name}"]).await?;
    cluster
        .kubectl(&[&file, "config", "set-context", "stock", "--user", &user, "--cluster", &name, "--namespace", STOCK])
        .await?;
    let _operator = launch(&cluster, 1).kubeconfig(&kubeconfig).args(["--context=stock"]).start().await?;

    Subject(&cluster, kind::CLUSTER_OPERATOR, "dns").says("Available", "True", "AsExpected").await?;
    eventually("an Event beside the operator", async || {
        let events = cluster.list(kind::EVENT, STOCK, "").await?;
        ensure!(events.iter().any(|event| event["reason"] == "AvailableChanged"), "there are {events:?}");
        Ok(())
    })
    .await
}
