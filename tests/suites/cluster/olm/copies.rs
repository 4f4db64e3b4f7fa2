//! The copies of a CSV in the namespaces that it serves.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{kind, text};

use super::app::{App, uid};

/// All of a copy that its original decides.
fn content(copy: &Value) -> [&Value; 4] {
    [&copy["metadata"]["labels"], &copy["metadata"]["annotations"], &copy["spec"], &copy["status"]]
}

#[tokio::test]
async fn a_copy_follows_its_original_and_any_other_change_is_undone() -> Result<()> {
    let target = "mirrored-a";
    let app = App::shared_under("mirrored", json!({"targetNamespaces": [target, "mirrored-b"]})).await?;
    let cluster = &app.cluster;
    cluster.create_namespace(target).await?;
    let name = app.install(app.csv(1)).await?;
    let copy = cluster.wait_phase(target, &name, "Succeeded").await?;
    assert_eq!(text(&copy, "/status/message"), "The operator is running in mirrored but is managing this namespace");
    assert_eq!(copy["metadata"]["labels"], json!({"olm.copiedFrom": "mirrored"}));
    assert_eq!(
        copy["metadata"]["annotations"],
        json!({"olm.operatorGroup": "group", "olm.operatorNamespace": "mirrored"})
    );
    assert_eq!(copy["spec"], app.get(kind::CSV, &name).await?["spec"]);

    let restored = async || cluster.wait_for(kind::CSV, target, &name, |now| content(now) == content(&copy)).await;
    for patch in [
        json!({"spec": {"displayName": "edited"}}),
        json!({"metadata": {"annotations": {"note": "added"}}}),
        json!({"metadata": {"annotations": {"olm.operatorNamespace": null}}}),
        json!({"metadata": {"labels": {"olm.copiedFrom": "elsewhere"}}}),
        json!({"metadata": {"labels": {"olm.copiedFrom": null}}}),
    ] {
        cluster.patch(kind::CSV, target, &name, patch).await?;
        restored().await?;
    }
    for status in [json!({"lastUpdateTime": "2020-01-01T00:00:00Z"}), json!({"phase": "Pending", "reason": null})] {
        cluster.set_status(kind::CSV, target, &name, status).await?;
        restored().await?;
    }
    let last = restored().await?;
    cluster.delete(kind::CSV, target, &name).await?;
    assert_ne!(uid(&restored().await?), uid(&last));
    app.may_list("configmaps", target, true).await?;
    assert_eq!(cluster.find(kind::DEPLOYMENT, target, app.name).await?, None);

    app.edit(app.csv(1).set("/spec/displayName", json!("renamed"))).await?;
    cluster.create_namespace("mirrored-b").await?;
    for namespace in [target, "mirrored-b"] {
        cluster.wait_for(kind::CSV, namespace, &name, |copy| copy["spec"]["displayName"] == "renamed").await?;
    }
    app.remove(kind::CSV, &name).await?;
    cluster.wait_gone(kind::CSV, target, &name).await
}
