//! OperatorGroups: their targets, their members, and their claims on APIs.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, condition, eventually, items, kind, olm, text};

use super::app::{App, VALIDATING, image, object};

const TARGETS: &str = "/metadata/annotations/olm.targetNamespaces";
const CONFLICT: &str = "InterOperatorGroupOwnerConflict";

#[tokio::test]
async fn a_second_group_or_none_is_named_until_there_is_one_again() -> Result<()> {
    let app = App::shared("regrouped").await?;
    let name = app.install(app.csv(1)).await?;
    let spec = json!({"spec": {"targetNamespaces": [app.name]}});
    let is_crowded = |group: &Value| condition(group, "MultipleOperatorGroup")["status"] == "True";
    app.cluster.create(app.name, object(kind::OPERATOR_GROUP, "stray", spec.clone())).await?;
    app.says(&name, "TooManyOperatorGroups", "group, stray").await?;
    app.wait_for(kind::OPERATOR_GROUP, "group", is_crowded).await?;
    app.remove(kind::OPERATOR_GROUP, "stray").await?;
    app.wait_for(kind::OPERATOR_GROUP, "group", |group| items(group, "/status/conditions").is_empty()).await?;
    app.reaches(&name, "Succeeded").await?;

    app.remove(kind::OPERATOR_GROUP, "group").await?;
    app.says(&name, "NoOperatorGroup", "csv in namespace with no operatorgroups").await?;
    assert_eq!(app.deployment().await?["metadata"]["generation"], 1);
    app.cluster.create(app.name, object(kind::OPERATOR_GROUP, "group", spec)).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_namespace_joins_and_leaves_a_group_with_its_label() -> Result<()> {
    let app = App::shared_under("selective", json!({"selector": {"matchLabels": {"team": "selective"}}})).await?;
    let cluster = &app.cluster;
    let name = app.submit(app.csv(1)).await?;
    app.says(&name, "NoTargetNamespaces", "OperatorGroup selective/group").await?;
    let label = async |namespace: &str, team: Option<&str>| {
        cluster.patch(kind::NAMESPACE, "", namespace, json!({"metadata": {"labels": {"team": team}}})).await
    };
    for namespace in ["selective-a", "selective-b"] {
        cluster.create_namespace(namespace).await?;
        label(namespace, Some("selective")).await?;
    }
    let pods_watch = format!("/spec/template{TARGETS}");
    app.deployment_with(|deployment| text(deployment, &pods_watch) == "selective-a,selective-b").await?;
    let is_marked = |namespace: &Value| namespace["metadata"]["labels"].to_string().contains("olm.operatorgroup.uid/");
    cluster.wait_for(kind::NAMESPACE, "", "selective-a", is_marked).await?;

    label("selective-a", None).await?;
    app.deployment_with(|deployment| text(deployment, &pods_watch) == "selective-b").await?;
    cluster.wait_for(kind::NAMESPACE, "", "selective-a", |namespace| !is_marked(namespace)).await?;
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_global_group_that_comes_to_select_nothing_is_no_longer_global() -> Result<()> {
    let app = App::shared_under("nowhere", json!({})).await?;
    let name = app.install(app.csv(1)).await?;
    app.may_list("configmaps", "default", true).await?;
    let nothing = json!({"spec": {"selector": {"matchLabels": {"team": "nowhere"}}}});
    app.patch(kind::OPERATOR_GROUP, "group", nothing).await?;
    assert_eq!(app.says(&name, "NoTargetNamespaces", "").await?.pointer(TARGETS), None);
    app.may_list("configmaps", "default", false).await?;
    app.cluster.wait_gone(kind::CSV, "default", &name).await
}

#[tokio::test]
async fn of_groups_that_claim_an_api_at_once_exactly_one_gets_it() -> Result<()> {
    let cluster = Cluster::shared().await?;
    let namespaces = ["claim-a", "claim-b", "claim-c", "claim-d"];
    cluster.create_namespace("claim").await?;
    cluster.apply_crd(olm::crd("claim", &["v1"])).await?;
    for namespace in namespaces {
        cluster.namespace_with_group(namespace, json!({"targetNamespaces": ["claim"]})).await?;
    }
    futures::future::try_join_all(namespaces.map(|namespace| cluster.submit(namespace, olm::csv("claim", "1.0.0"))))
        .await?;
    eventually("one winner", async || {
        let mut reasons = Vec::new();
        for namespace in namespaces {
            reasons.push(text(&cluster.get(kind::CSV, namespace, "claim.v1.0.0").await?, "/status/reason").to_owned());
        }
        reasons.sort();
        ensure!(reasons == ["InstallSucceeded", CONFLICT, CONFLICT, CONFLICT], "the reasons are {reasons:?}");
        Ok(())
    })
    .await?;
    let attempts = cluster.list(kind::CSV, "", "!olm.copiedFrom").await?.into_iter().filter(|csv| {
        let has_installed = items(csv, "/status/conditions").iter().any(|entry| entry["phase"] == "Installing");
        csv["metadata"]["name"] == "claim.v1.0.0" && has_installed
    });
    assert_eq!(attempts.count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_newcomer_that_loses_an_api_disturbs_nothing_and_gets_it_when_it_is_free() -> Result<()> {
    let holder = App::shared("holder").await?;
    let name = holder.install(holder.csv(1)).await?;
    let late = App::without_crd(&holder.cluster, "holder-late", json!({"targetNamespaces": ["holder"]})).await?;
    let spec = olm::deployment_spec("holder", "example.test/theirs:1");
    late.cluster.create(late.name, object(kind::DEPLOYMENT, "holder", json!({"spec": spec}))).await?;
    let rival = late.submit(olm::csv("holder", "1.0.1")).await?;
    late.says(&rival, CONFLICT, "OperatorGroup holder/group").await?;
    late.stays(kind::DEPLOYMENT, "holder", |theirs| image(theirs) == "example.test/theirs:1").await?;
    assert_eq!(holder.get(kind::CSV, &name).await?["status"]["phase"], "Succeeded");

    late.remove(kind::DEPLOYMENT, "holder").await?;
    holder.remove(kind::CSV, &name).await?;
    late.reaches(&rival, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn when_groups_come_to_overlap_the_younger_operator_stops_and_takes_its_webhook_along() -> Result<()> {
    let elder = App::shared("elder").await?;
    let name = elder.install(elder.csv(1)).await?;
    let young = App::without_crd(&elder.cluster, "elder-young", json!({"targetNamespaces": ["elder-young"]})).await?;
    let rival = young.install(olm::csv("elder", "1.0.1").webhook(VALIDATING)).await?;

    elder.retarget(&["elder", "elder-young"]).await?;
    young.says(&rival, CONFLICT, "OperatorGroup elder/group").await?;
    young.cluster.wait_gone(kind::DEPLOYMENT, young.name, "elder").await?;
    young.owns(kind::VALIDATING_WEBHOOKS, &rival, 0).await?;
    elder.reaches(&name, "Succeeded").await.map(drop)
}
