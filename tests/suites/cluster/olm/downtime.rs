//! What happens while the operator is down is put right when it returns, and aggregated APIs.
//!
//! No pod answers for an APIService here, which upsets discovery, so these scenarios keep out of the shared cluster.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Cluster, Operator, items, kind, text};

use super::app::{App, CONVERSION, VALIDATING, list_rule, private_cluster};

#[tokio::test]
async fn nothing_is_missed_while_the_operator_is_down() -> Result<()> {
    let cluster = private_cluster().await?;
    let mut operator = cluster.olm_operator().start().await?;
    deletions_and_edits_are_caught_up_with(&cluster, &mut operator).await?;
    an_api_service_is_repaired_and_swept(&cluster, &mut operator).await
}

async fn deletions_and_edits_are_caught_up_with(cluster: &Cluster, operator: &mut Operator) -> Result<()> {
    let (deleted, forced, edited, slow) = tokio::try_join!(
        App::under(cluster, "deleted", json!({})),
        App::under(cluster, "forced", json!({})),
        App::new(cluster, "edited"),
        App::new(cluster, "slow"),
    )?;
    let (deleted_csv, forced_csv, edited_csv, slow_csv) = tokio::try_join!(
        deleted.install(deleted.csv(1).webhook(CONVERSION)),
        forced.install(forced.csv(1).webhook(VALIDATING)),
        edited.install(edited.csv(1)),
        slow.submit(slow.csv(1).image("example.test/broken:1")),
    )?;
    slow.says(&slow_csv, "InstallWaiting", "not available").await?;
    cluster.wait_phase("default", &deleted_csv, "Succeeded").await?;
    cluster.wait_phase("default", &forced_csv, "Succeeded").await?;
    forced.may_list("configmaps", "", true).await?;
    deleted.owns(kind::CLUSTER_ROLE, "group", 3).await?;

    operator.kill();
    cluster.delete(kind::CSV, deleted.name, &deleted_csv).await?;
    deleted.remove(kind::OPERATOR_GROUP, "group").await?;
    forced.patch(kind::CSV, &forced_csv, json!({"metadata": {"finalizers": null}})).await?;
    forced.remove(kind::CSV, &forced_csv).await?;
    edited.kubectl("set image deployment/edited manager=example.test/edited:1").await?;
    cluster.set_status(kind::CSV, slow.name, &slow_csv, json!({"lastTransitionTime": "2020-01-01T00:00:00Z"})).await?;
    // Only the catalog operator would label such a CRD, and that is no reason to wait or to exit.
    let unlabelled = json!({"operatorframework.io/installed-alongside-1": format!("edited/{edited_csv}")});
    cluster.patch(kind::CRD, "", &edited.crd_name(), json!({"metadata": {"annotations": unlabelled}})).await?;
    operator.restart().await?;

    cluster.wait_gone(kind::CSV, deleted.name, &deleted_csv).await?;
    deleted.converted_from("").await?;
    deleted.owns(kind::CLUSTER_ROLE, "group", 0).await?;
    for (app, csv) in [(&deleted, &deleted_csv), (&forced, &forced_csv)] {
        cluster.wait_gone(kind::CSV, "default", csv).await?;
        cluster.wait_gone(kind::ROLE_BINDING, "kube-system", &format!("{}-service-auth-reader", app.name)).await?;
        app.owns(kind::VALIDATING_WEBHOOKS, csv, 0).await?;
        app.may_list("configmaps", "", false).await?;
    }
    edited.runs_image("example.test/pause:1.0.0").await?;
    edited.reaches(&edited_csv, "Succeeded").await?;
    // The time while the operator was down does not count towards an install's timeout.
    slow.stays(kind::CSV, &slow_csv, |csv| csv["status"]["phase"] == "Installing").await
}

async fn an_api_service_is_repaired_and_swept(cluster: &Cluster, operator: &mut Operator) -> Result<()> {
    let app = App::new(cluster, "aggregated").await?;
    let api = "v1.api.aggregated.example.com";
    let required = json!([{"name": "deployments", "group": "apps", "version": "v1", "kind": "Deployment"}]);
    let mut csv = app.csv(1).api_service().webhook(VALIDATING).cluster_rules(json!([list_rule("nodes")]));
    let mut deployments = items(&csv.body, "/spec/install/spec/deployments").to_vec();
    deployments
        .push(json!({"name": "second", "spec": testbed::olm::deployment_spec("second", "example.test/pause:1")}));
    csv = csv.set("/spec/install/spec/deployments", json!(deployments));
    let name = app.submit(csv.set("/spec/apiservicedefinitions/required", required)).await?;
    app.says(&name, "InstallWaiting", &format!("APIService {api} is not available")).await?;
    // The CSV must not adopt an API that it only requires, and that API must not hold up the later steps of the
    // install.
    app.get(kind::DEPLOYMENT, "second").await?;
    app.owns(kind::VALIDATING_WEBHOOKS, &name, 1).await?;
    assert_eq!(text(&app.owns(kind::API_SERVICE, &name, 1).await?[0], "/metadata/name"), api);

    let made = cluster.get(kind::API_SERVICE, "", api).await?;
    cluster.patch(kind::API_SERVICE, "", api, json!({"spec": {"service": null, "caBundle": null}})).await?;
    cluster.wait_for(kind::API_SERVICE, "", api, |now: &Value| now["spec"] == made["spec"]).await?;

    operator.kill();
    app.patch(kind::CSV, &name, json!({"metadata": {"finalizers": null}})).await?;
    app.remove(kind::CSV, &name).await?;
    operator.restart().await?;
    cluster.wait_gone(kind::API_SERVICE, "", api).await
}
