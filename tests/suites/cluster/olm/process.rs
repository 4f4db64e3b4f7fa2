//! The process: its probes and series, and what it says and does when the cluster is not as it needs it.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Cluster, Operator, Workloads, eventually, kind, olm, text};

use super::app::{App, image, object};

#[tokio::test]
async fn one_process_lives_through_all_that_can_be_wrong_with_its_cluster() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    let launch = cluster.olm_operator().kubeconfig(&cluster.kubeconfig_without_rights("olm-operator")?);
    let mut operator = launch.env("POD_NAMESPACE", "olm").env("POD_NAME", "olm-operator-5d8f7c9b4-x2k9p").spawn()?;

    says_once_and_is_not_ready(&operator, "not allowed to list and watch deployments.apps").await?;
    cluster
        .kubectl(&["create", "clusterrolebinding", "olm", "--clusterrole=cluster-admin", "--user=olm-operator"])
        .await?;
    says_once_and_is_not_ready(&operator, "does not serve operatorgroups.operators.coreos.com").await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    operator.ready().await?;

    tokio::try_join!(
        series_come_and_go_with_their_csv(&cluster, &operator),
        a_paused_csv_is_left_alone(&cluster, &operator)
    )?;
    a_malformed_object_affects_only_itself(&cluster).await?;
    a_tenants_deployment_is_not_taken_for_a_rival(&cluster).await?;

    cluster.stop_api_server()?;
    says_once(&operator, "cannot reach the API server").await?;
    cluster.start_api_server().await?;
    let app = App::new(&cluster, "afterwards").await?;
    app.install(app.csv(1)).await?;
    operator.ready().await?;
    assert_eq!(operator.terminate().await?.code(), Some(0));
    Ok(())
}

async fn says_once(operator: &Operator, trouble: &str) -> Result<()> {
    operator.logged(trouble).await?;
    assert_eq!(operator.http("/healthz").await?.0, 200);
    let log = operator.log();
    assert_eq!(log.lines().filter(|line| line.contains("ERROR") && line.contains(trouble)).count(), 1, "{log}");
    Ok(())
}

async fn says_once_and_is_not_ready(operator: &Operator, trouble: &str) -> Result<()> {
    says_once(operator, trouble).await?;
    assert_eq!(operator.http("/readyz").await?.0, 503);
    Ok(())
}

async fn shows(operator: &Operator, series: &str, labels: &[(&str, &str)], wanted: Option<f64>) -> Result<()> {
    eventually(&format!("{series}{labels:?} to be {wanted:?}"), async || {
        let value = operator.metric(series, labels).await?;
        ensure!(value == wanted, "it is {value:?}");
        Ok(())
    })
    .await
}

async fn series_come_and_go_with_their_csv(cluster: &Cluster, operator: &Operator) -> Result<()> {
    let app = App::under(cluster, "measured", json!({"targetNamespaces": ["default"]})).await?;
    let old = app.submit(app.csv(1).image("example.test/broken:1")).await?;
    let first = [("namespace", app.name), ("name", &*old), ("version", "1.0.0")];
    shows(operator, "csv_abnormal", &[first[1], ("phase", "Installing"), ("reason", "InstallWaiting")], Some(1.0))
        .await?;
    shows(operator, "csv_succeeded", &first, Some(0.0)).await?;
    app.edit(app.csv(1)).await?;
    shows(operator, "csv_succeeded", &first, Some(1.0)).await?;
    shows(operator, "csv_abnormal", &first, None).await?;

    let new = app.upgrade(app.csv(2)).await?;
    shows(operator, "csv_upgrade_count", &[], Some(1.0)).await?;
    cluster.wait_phase("default", &new, "Succeeded").await?;
    // Neither the predecessor nor the copy has a series, and the other CSV is the paused one.
    shows(operator, "csv_succeeded", &first, None).await?;
    shows(operator, "csv_succeeded", &[("name", &new)], Some(1.0)).await?;
    shows(operator, "csv_count", &[], Some(2.0)).await?;
    app.remove(kind::CSV, &new).await?;
    shows(operator, "csv_count", &[], Some(1.0)).await?;
    assert!(!operator.metrics().await?.contains("measured"));
    Ok(())
}

async fn a_paused_csv_is_left_alone(cluster: &Cluster, operator: &Operator) -> Result<()> {
    let app = App::new(cluster, "paused").await?;
    let name = app.install(app.csv(1)).await?;
    let before = app.deployment().await?;
    app.kubectl(&format!("annotate csv {name} steward.dev/paused=true")).await?;
    app.says(&name, "InstallSucceeded", "paused by the annotation steward.dev/paused").await?;
    shows(operator, "steward_csv_paused", &[("name", &name)], Some(1.0)).await?;
    app.kubectl("set image deployment/paused manager=example.test/debug:1").await?;
    app.stays(kind::DEPLOYMENT, app.name, |now| image(now) == "example.test/debug:1").await?;

    app.kubectl(&format!("annotate csv {name} steward.dev/paused-")).await?;
    app.deployment_with(|now| now["spec"] == before["spec"]).await?;
    app.wait_for(kind::CSV, &name, |csv| !text(csv, "/status/message").contains("paused by")).await?;
    shows(operator, "steward_csv_paused", &[], None).await
}

async fn a_malformed_object_affects_only_itself(cluster: &Cluster) -> Result<()> {
    // With no schema the server takes anything, as it did for objects that were stored under older CRDs.
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for plural in ["clusterserviceversions", "subscriptions"] {
        let name = format!("{plural}.operators.coreos.com");
        let mut versions = cluster.get(kind::CRD, "", &name).await?["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"] = anything.clone();
        cluster.patch(kind::CRD, "", &name, json!({"spec": {"versions": versions}})).await?;
    }
    let app = App::new(cluster, "neighbour").await?;
    let garbled = olm::csv("garbled", "1.0.0").set("/spec/installModes", json!("all")).body;
    let subscription =
        object(kind::SUBSCRIPTION, "garbled", json!({"spec": {"name": "garbled", "config": {"env": []}}}));
    for body in [garbled, subscription] {
        eventually("the schema to be dropped", async || cluster.create(app.name, body.clone()).await).await?;
    }
    app.says("garbled.v1.0.0", "InvalidInstallStrategy", "the spec cannot be read").await?;
    app.install(app.csv(1)).await?;
    app.remove(kind::CSV, "garbled.v1.0.0").await
}

async fn a_tenants_deployment_is_not_taken_for_a_rival(cluster: &Cluster) -> Result<()> {
    let app = App::new(cluster, "lookalike").await?;
    let spec = olm::deployment_spec("olm-operator", "example.test/pause:1");
    let lookalike = json!({"metadata": {"labels": {"app": "olm-operator"}}, "spec": spec});
    cluster.create(app.name, object(kind::DEPLOYMENT, "olm-operator", lookalike)).await?;
    app.wait_for(kind::DEPLOYMENT, "olm-operator", |now| now["status"]["readyReplicas"] == 1).await?;
    app.install(app.csv(1)).await.map(drop)
}
