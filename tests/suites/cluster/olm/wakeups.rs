//! A CSV names what it waits for, and moves on when that is put right.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Cluster, items, kind, olm, text};

use super::app::{App, VALIDATING, list_rule, object, variable};

#[tokio::test]
async fn a_missing_crd_and_then_a_missing_version_are_named_until_they_come() -> Result<()> {
    let app = App::without_crd(&Cluster::shared().await?, "nocrd", json!({"targetNamespaces": ["nocrd"]})).await?;
    let owned = ["v1", "v2"].map(|version| json!({"name": app.crd_name(), "version": version, "kind": "Widget"}));
    let name = app.submit(app.csv(1).set("/spec/customresourcedefinitions/owned", json!(owned))).await?;
    let waiting = app.says(&name, "RequirementsNotMet", "widgets.nocrd.example.com is missing").await?;
    assert!(text(&waiting, "/status/message").starts_with("one or more requirements couldn't be found"));

    app.cluster.apply_crd(olm::crd(app.name, &["v2"])).await?;
    let waiting = app.says(&name, "RequirementsNotMet", "does not serve version v1").await?;
    assert_eq!(text(&waiting, "/status/requirementStatus/0/message"), "CRD version not served");
    app.cluster.apply_crd(olm::crd(app.name, &["v2", "v1"])).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn an_account_and_rights_that_bear_no_label_wake_a_csv() -> Result<()> {
    let app = App::shared("byhand").await?;
    let csv = app.cluster.create(app.name, app.csv(1).cluster_rules(json!([list_rule("nodes")])).body).await?;
    let name = text(&csv, "/metadata/name");
    app.says(name, "RequirementsNotMet", "ServiceAccount byhand/byhand is missing").await?;

    app.kubectl("create serviceaccount byhand").await?;
    app.says(name, "RequirementsNotMet", "get,list,watch configmaps").await?;
    app.kubectl("create rolebinding reader --role=reader --group=system:serviceaccounts:byhand").await?;
    app.kubectl("create role reader --verb=get,list,watch --resource=configmaps").await?;
    let verdicts = |csv: &Value| {
        json!(items(csv, "/status/requirementStatus/1/dependents").iter().map(|r| &r["status"]).collect::<Vec<_>>())
    };
    let half = app.wait_for(kind::CSV, name, |csv| verdicts(csv) == json!(["Satisfied", "NotSatisfied"])).await?;
    assert!(text(&half, "/status/message").contains("list nodes"), "{}", half["status"]);

    app.kubectl("create clusterrole byhand --verb=list --resource=nodes").await?;
    app.kubectl("create clusterrolebinding byhand --clusterrole=byhand --serviceaccount=byhand:byhand").await?;
    app.reaches(name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_role_is_judged_by_its_rules_and_not_by_its_hash_label() -> Result<()> {
    let app = App::shared("emptied").await?;
    let name = app.install(app.csv(1)).await?;
    let role = format!("{name}-emptied-0");
    let rules = app.get(kind::ROLE, &role).await?["rules"].take();
    app.patch(kind::ROLE, &role, json!({"rules": []})).await?;
    app.says(&name, "RequirementsNotMet", "configmaps").await?;
    app.patch(kind::ROLE, &role, json!({"rules": rules})).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_crd_name_with_no_dot_fails_visibly() -> Result<()> {
    let app = App::shared("dotless").await?;
    let name = app.submit(app.csv(1).set("/spec/customresourcedefinitions/owned/0/name", json!("widgets"))).await?;
    app.says(&name, "InvalidInstallStrategy", "\"widgets\"").await?;
    app.edit(app.csv(1)).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn subscription_config_is_in_the_first_pod_and_follows_the_subscription() -> Result<()> {
    let app = App::shared("configured").await?;
    let mode = |value: &str| json!({"env": [{"name": "MODE", "value": value}]});
    app.subscribe(mode("safe"), json!({"currentCSV": "configured.v1.0.0"})).await?;
    app.install(app.csv(1)).await?;
    let first = app.deployment().await?;
    assert_eq!((variable(&first, "MODE"), &first["metadata"]["generation"]), (Some("safe"), &json!(1)));

    app.patch(kind::SUBSCRIPTION, "subscription", json!({"spec": {"config": mode("fast")}})).await?;
    app.deployment_with(|deployment| variable(deployment, "MODE") == Some("fast")).await?;
    app.remove(kind::SUBSCRIPTION, "subscription").await?;
    app.deployment_with(|deployment| variable(deployment, "MODE").is_none()).await.map(drop)
}

#[tokio::test]
async fn a_webhook_configuration_is_put_back_and_goes_with_its_description() -> Result<()> {
    let app = App::shared("rehooked").await?;
    let name = app.install(app.csv(1).webhook(VALIDATING)).await?;
    let cluster = &app.cluster;
    let hooks = kind::VALIDATING_WEBHOOKS;
    let made = app.owns(hooks, &name, 1).await?.remove(0);
    let configuration = text(&made, "/metadata/name");
    let mut misdirected = made["webhooks"].clone();
    misdirected[0]["clientConfig"]["service"]["name"] = json!("elsewhere");
    for webhooks in [misdirected, json!([])] {
        cluster.patch(hooks, "", configuration, json!({"webhooks": webhooks})).await?;
        cluster.wait_for(hooks, "", configuration, |now| now["webhooks"] == made["webhooks"]).await?;
    }
    cluster.delete(hooks, "", configuration).await?;
    assert_eq!(app.owns(hooks, &name, 1).await?[0]["webhooks"], made["webhooks"]);

    app.edit(app.csv(1).set("/spec/webhookdefinitions", Value::Null)).await?;
    app.owns(hooks, &name, 0).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_quota_that_refuses_the_deployment_is_named_until_it_goes() -> Result<()> {
    const QUOTA: testbed::Kind<'_> = testbed::Kind("v1", "ResourceQuota");
    let app = App::shared("rationed").await?;
    let none = json!({"count/deployments.apps": "0"});
    app.cluster.create(app.name, object(QUOTA, "ration", json!({"spec": {"hard": none}}))).await?;
    app.cluster.set_status(QUOTA, app.name, "ration", json!({"hard": none, "used": none})).await?;
    let name = app.submit(app.csv(1)).await?;
    app.says(&name, "InstallComponentFailedNoRetry", "quota: ration").await?;
    app.remove(QUOTA, "ration").await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}
