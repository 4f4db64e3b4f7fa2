//! Upgrades get there, wait for a named cause, or can be taken back.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{
    condition, items, kind,
    olm::{self, DEPLOYMENT_SPEC},
    text,
};

use super::app::{App, CSV_CONTAINER, VALIDATING, image, object, uid, variable};

fn with_tier(csv: olm::Csv) -> olm::Csv {
    csv.set(&format!("{DEPLOYMENT_SPEC}/selector/matchLabels/tier"), json!("b"))
        .set(&format!("{DEPLOYMENT_SPEC}/template/metadata/labels/tier"), json!("b"))
}

#[tokio::test]
async fn a_changed_selector_is_met_by_a_new_deployment() -> Result<()> {
    let app = App::shared("reselect").await?;
    app.install(app.csv(1)).await?;
    app.upgrade(with_tier(app.csv(2))).await?;
    assert_eq!(app.deployment().await?["spec"]["selector"]["matchLabels"], json!({"app": "reselect", "tier": "b"}));
    Ok(())
}

#[tokio::test]
async fn the_running_deployment_stays_if_the_server_would_refuse_its_replacement() -> Result<()> {
    let app = App::shared("misselect").await?;
    app.install(app.csv(1)).await?;
    let running = app.deployment().await?;
    let invalid = with_tier(app.csv(2)).set(&format!("{CSV_CONTAINER}/name"), json!("Not A Name"));
    app.says(&app.submit(invalid).await?, "InstallComponentFailed", "Not A Name").await?;
    let now = app.deployment().await?;
    assert_eq!((uid(&now), &now["spec"]), (uid(&running), &running["spec"]));
    assert_eq!(now["metadata"]["deletionTimestamp"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_successor_replaces_a_predecessor_that_has_lost_a_requirement() -> Result<()> {
    let app = App::shared("ailing").await?;
    let needed = "widgets.ailing-needs.example.com";
    app.cluster.apply_crd(olm::crd("ailing-needs", &["v1"])).await?;
    let required = json!([{"name": needed, "version": "v1", "kind": "Widget"}]);
    let old = app.install(app.csv(1).set("/spec/customresourcedefinitions/required", required)).await?;
    app.cluster.delete(kind::CRD, "", needed).await?;
    app.says(&old, "RequirementsNotMet", needed).await?;
    app.upgrade(app.csv(2)).await?;
    assert_eq!(image(&app.deployment().await?), "example.test/pause:2.0.0");
    Ok(())
}

#[tokio::test]
async fn deleting_a_bad_successor_restores_its_predecessor() -> Result<()> {
    let app = App::shared("rollback").await?;
    let old = app.install(app.csv(1)).await?;
    let first = app.deployment().await?;
    app.subscribe(json!({}), json!({"installedCSV": old})).await?;
    app.wait_for(kind::CSV, &old, |adopted| adopted["metadata"]["labels"].is_object()).await?;
    let new = app.submit(app.csv(2).image("example.test/broken:2")).await?;
    app.says(&new, "InstallWaiting", "example.test/broken:2 of container manager (ImagePullBackOff)").await?;
    app.says(&old, "BeingReplaced", &new).await?;
    app.cluster.set_status(kind::SUBSCRIPTION, app.name, "subscription", json!({"installedCSV": new})).await?;

    app.remove(kind::CSV, &new).await?;
    app.says(&old, "InstallSucceeded", &format!("still names the deleted CSV {new}")).await?;
    let restored = app.deployment().await?;
    assert_eq!((uid(&restored), &restored["spec"]), (uid(&first), &first["spec"]));
    Ok(())
}

#[tokio::test]
async fn a_fix_reaches_a_deployment_that_is_past_its_deadline() -> Result<()> {
    let app = App::shared("overdue").await?;
    let csv = app.csv(1).set(&format!("{DEPLOYMENT_SPEC}/progressDeadlineSeconds"), json!(1));
    let name = app.submit(csv.clone().image("example.test/broken:1")).await?;
    app.says(&name, "InstallCheckFailed", "install failed: deployment overdue not ready before timeout").await?;

    app.subscribe(json!({"env": [{"name": "FIX", "value": "1"}]}), json!({"installedCSV": name})).await?;
    app.deployment_with(|deployment| variable(deployment, "FIX") == Some("1")).await?;
    app.edit(csv).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_deployment_of_the_same_name_that_is_someone_elses_is_not_overwritten() -> Result<()> {
    let app = App::shared("namesake").await?;
    let spec = olm::deployment_spec(app.name, "example.test/theirs:1");
    app.cluster.create(app.name, object(kind::DEPLOYMENT, app.name, json!({"spec": spec}))).await?;
    let name = app.submit(app.csv(1)).await?;
    app.says(&name, "OwnerConflict", "Deployment namesake/namesake").await?;
    assert_eq!(image(&app.deployment().await?), "example.test/theirs:1");

    app.cluster.delete(kind::DEPLOYMENT, app.name, app.name).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn an_upgrade_keeps_the_certificate() -> Result<()> {
    let app = App::shared("keepcert").await?;
    let old = app.install(app.csv(1).webhook(VALIDATING)).await?;
    let before = app.get(kind::SECRET, &app.secret_name()).await?;
    let new = app.upgrade(app.csv(2).webhook(VALIDATING)).await?;

    // The garbage collector has been by once it leaves the successor as the only owner.
    let is_inherited =
        |secret: &Value| matches!(items(secret, "/metadata/ownerReferences"), [one] if one["name"] == new);
    let after = app.wait_for(kind::SECRET, &app.secret_name(), is_inherited).await?;
    assert!(uid(&after) == uid(&before) && after["data"] == before["data"], "the certificate was replaced");
    app.owns(kind::VALIDATING_WEBHOOKS, &old, 0).await?;
    app.owns(kind::VALIDATING_WEBHOOKS, &new, 1).await.map(drop)
}

fn upgradeable(status: &str) -> Value {
    json!([{
        "type": "Upgradeable", "status": status, "reason": "Migration", "message": "moving data",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }])
}

#[tokio::test]
async fn an_operator_holds_an_upgrade_until_it_takes_its_condition_away() -> Result<()> {
    let app = App::shared("withholding").await?;
    let old = app.install(app.csv(1)).await?;
    assert_eq!(variable(&app.deployment().await?, "OPERATOR_CONDITION_NAME"), Some(&*old));
    app.wait_for(kind::ROLE_BINDING, &old, |_| true).await?;
    let hold = json!({"spec": {"conditions": upgradeable("False")}}).to_string().replace(' ', "_");
    let as_operator = "--as=system:serviceaccount:withholding:withholding";
    app.kubectl(&format!("patch operatorcondition {old} {as_operator} --type=merge --patch={hold}")).await?;

    let new = app.submit(app.csv(2)).await?;
    app.says(&new, "OperatorConditionNotUpgradeable", "moving_data").await?;
    assert_eq!(image(&app.deployment().await?), "example.test/pause:1.0.0");
    app.patch(kind::OPERATOR_CONDITION, &old, json!({"spec": {"conditions": null}})).await?;
    app.reaches(&new, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_condition_is_mirrored_with_no_deployment_and_an_override_outranks_it() -> Result<()> {
    let app = App::shared("overruled").await?;
    let old = app.submit(app.csv(1).set("/spec/minKubeVersion", json!("99.0.0"))).await?;
    let made = app.wait_for(kind::OPERATOR_CONDITION, &old, |_| true).await?;
    assert_eq!(made["spec"], json!({"deployments": ["overruled"], "serviceAccounts": ["overruled"]}));
    let held = app.patch(kind::OPERATOR_CONDITION, &old, json!({"spec": {"conditions": upgradeable("False")}})).await?;
    let is_mirrored =
        |now: &Value| condition(now, "Upgradeable")["observedGeneration"] == held["metadata"]["generation"];
    let mirrored = app.wait_for(kind::OPERATOR_CONDITION, &old, is_mirrored).await?;
    assert_eq!(text(condition(&mirrored, "Upgradeable"), "/status"), "False");

    let new = app.submit(app.csv(2)).await?;
    app.says(&new, "OperatorConditionNotUpgradeable", &format!("OperatorCondition overruled/{old}")).await?;
    app.patch(kind::OPERATOR_CONDITION, &old, json!({"spec": {"overrides": upgradeable("True")}})).await?;
    app.reaches(&new, "Succeeded").await?;
    app.cluster.wait_gone(kind::OPERATOR_CONDITION, app.name, &old).await
}
