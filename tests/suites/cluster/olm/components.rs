//! The labels that tell what belongs to an operator, and the Operator object that lists it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{items, kind, olm, text};

use super::app::{App, VALIDATING, list_rule, object, owner_labels, uid};

fn kinds(operator: &Value) -> BTreeSet<&str> {
    items(operator, "/status/components/refs").iter().map(|part| text(part, "/kind")).collect()
}

#[tokio::test]
async fn an_operator_object_lists_all_that_a_subscription_brought() -> Result<()> {
    let app = App::shared("listed").await?;
    let cluster = &app.cluster;
    let operator = "listed.listed";
    let name = app.install(app.csv(1).webhook(VALIDATING).cluster_rules(json!([list_rule("nodes")]))).await?;
    app.subscribe(json!({}), json!({"installedCSV": name})).await?;
    let all = "ClusterRole ClusterRoleBinding ClusterServiceVersion CustomResourceDefinition Deployment \
               OperatorCondition Role RoleBinding Secret Service ServiceAccount Subscription";
    let is_whole = |operator: &Value| kinds(operator) == all.split(' ').collect();
    cluster.patch(kind::CRD, "", &app.crd_name(), json!({"metadata": {"labels": {"olm.managed": "true"}}})).await?;
    let listed = cluster.wait_for(kind::OPERATOR, "", operator, is_whole).await?;
    let csv = items(&listed, "/status/components/refs").iter().find(|part| part["kind"] == kind::CSV.1).unwrap();
    assert_eq!((text(csv, "/conditions/0/type"), text(csv, "/conditions/0/status")), ("Succeeded", "True"));

    cluster.delete(kind::OPERATOR, "", operator).await?;
    cluster.wait_for(kind::OPERATOR, "", operator, |now| uid(now) != uid(&listed) && is_whole(now)).await?;
    app.remove(kind::SUBSCRIPTION, "subscription").await?;
    app.remove(kind::CSV, &name).await?;
    cluster.wait_for(kind::OPERATOR, "", operator, |now| kinds(now) == ["CustomResourceDefinition"].into()).await?;
    Ok(())
}

#[tokio::test]
async fn objects_from_before_the_managed_label_get_it() -> Result<()> {
    let app = App::shared("vintage").await?;
    let cluster = &app.cluster;
    let name = app.install(app.csv(1).cluster_rules(json!([list_rule("nodes")]))).await?;
    let unlabel = json!({"metadata": {"labels": {"olm.managed": null, "olm.permissions.hash": null}}});
    for kind in [kind::CLUSTER_ROLE, kind::CLUSTER_ROLE_BINDING] {
        let labelled = app.owns(kind, &name, 1).await?.remove(0);
        let object = text(&labelled, "/metadata/name");
        cluster.patch(kind, "", object, unlabel.clone()).await?;
        cluster.wait_for(kind, "", object, |now| now["metadata"]["labels"] == labelled["metadata"]["labels"]).await?;
    }
    let spec = olm::deployment_spec("older", "example.test/pause:1");
    let older = json!({"metadata": {"labels": owner_labels(app.name, "older.v0.1.0")}, "spec": spec});
    cluster.create(app.name, object(kind::DEPLOYMENT, "older", older)).await?;
    app.wait_for(kind::DEPLOYMENT, "older", |now| now["metadata"]["labels"]["olm.managed"] == "true").await.map(drop)
}
