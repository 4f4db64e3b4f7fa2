//! What the API server calls stays callable, and goes before its Service does.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{consistently, kind, olm, text};

use super::app::{A_WHILE, App, CONVERSION, VALIDATING, converter, decoded};

const CRD_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";
const WEBHOOK_BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";

#[tokio::test]
async fn conversion_is_changed_only_for_the_csv_that_owns_it() -> Result<()> {
    let app = App::shared_under("converted", json!({})).await?;
    let cluster = &app.cluster;
    let crd = app.crd_name();
    let name = app.install(app.csv(1).webhook(CONVERSION)).await?;
    let twin = App::without_crd(cluster, "converted-twin", json!({})).await?;
    let duplicate = twin.submit(olm::csv(app.name, "1.0.1").webhook(CONVERSION)).await?;
    twin.reaches(&duplicate, "Failed").await?;
    let before = app.converted_from(app.name).await?;
    twin.remove(kind::CSV, &duplicate).await?;
    assert_eq!(cluster.get(kind::CRD, "", &crd).await?["metadata"]["generation"], before["metadata"]["generation"]);

    // This is what the catalog operator's update of a CRD does.
    cluster.patch(kind::CRD, "", &crd, json!({"spec": {"conversion": null}})).await?;
    let restored = app.converted_from(app.name).await?;
    assert_eq!(restored["spec"], before["spec"]);
    app.reaches(&name, "Succeeded").await?;
    let new = app.upgrade(app.csv(2).webhook(CONVERSION)).await?;
    assert_eq!(cluster.get(kind::CRD, "", &crd).await?["metadata"]["generation"], restored["metadata"]["generation"]);

    app.remove(kind::CSV, &new).await?;
    assert_eq!(cluster.get(kind::CRD, "", &crd).await?["spec"]["conversion"], json!({"strategy": "None"}));
    Ok(())
}

#[tokio::test]
async fn a_conversion_that_was_edited_out_of_its_csv_does_not_outlive_the_service() -> Result<()> {
    let app = App::shared_under("unconverted", json!({})).await?;
    let name = app.install(app.csv(1).webhook(CONVERSION)).await?;
    app.edit(app.csv(1).set("/spec/webhookdefinitions", Value::Null)).await?;
    app.deployment_with(|deployment| deployment["spec"]["template"]["spec"]["volumes"].is_null()).await?;
    app.remove(kind::CSV, &name).await?;
    assert_eq!(converter(&app.cluster.get(kind::CRD, "", &app.crd_name()).await?), "");
    Ok(())
}

#[tokio::test]
async fn a_rotation_trusts_both_authorities_until_the_pods_have_moved() -> Result<()> {
    let app = App::shared_under("rotated", json!({})).await?;
    let cluster = &app.cluster;
    let secret = app.secret_name();
    let crd = app.crd_name();
    let name = app.install(app.csv(1).webhook(VALIDATING).webhook(CONVERSION)).await?;
    let hooks = app.owns(kind::VALIDATING_WEBHOOKS, &name, 1).await?;
    let trusters = [
        (kind::VALIDATING_WEBHOOKS, text(&hooks[0], "/metadata/name"), WEBHOOK_BUNDLE),
        (kind::CRD, &*crd, CRD_BUNDLE),
    ];
    let authority = |secret: &Value| decoded(secret, "/data/olmCAKey");
    let old = authority(&app.get(kind::SECRET, &secret).await?);

    app.kubectl("rollout pause deployment/rotated").await?;
    app.kubectl(&format!("annotate secret {secret} steward.dev/rotate=true")).await?;
    let reissued = app.wait_for(kind::SECRET, &secret, |secret| authority(secret) != old).await?;
    let new = authority(&reissued);
    consistently(A_WHILE, "trust in both authorities", async || {
        for (kind, name, bundle) in trusters {
            let trusted = decoded(&cluster.get(kind, "", name).await?, bundle);
            anyhow::ensure!(trusted.contains(&old) && trusted.contains(&new), "{name} trusts {trusted}");
        }
        Ok(())
    })
    .await?;

    app.kubectl("rollout resume deployment/rotated").await?;
    for (kind, name, bundle) in trusters {
        cluster.wait_for(kind, "", name, |truster| decoded(truster, bundle) == new).await?;
    }
    let hash = "/metadata/annotations/olmcahash";
    assert_ne!(text(&reissued, hash), "");
    assert_eq!(text(&app.deployment().await?["spec"]["template"], hash), text(&reissued, hash));
    assert_eq!(authority(&app.get(kind::SECRET, &secret).await?), new);
    app.remove(kind::CSV, &name).await
}

#[tokio::test]
async fn a_deleted_service_and_secret_come_back_and_are_trusted() -> Result<()> {
    let app = App::shared("reserved").await?;
    let name = app.install(app.csv(1).webhook(VALIDATING)).await?;
    app.cluster.delete(kind::SERVICE, app.name, "reserved-service").await?;
    app.wait_for(kind::SERVICE, "reserved-service", |it| it["spec"]["ports"][0]["targetPort"] == 8443).await?;
    app.cluster.delete(kind::SECRET, app.name, &app.secret_name()).await?;
    let secret = app.wait_for(kind::SECRET, &app.secret_name(), |_| true).await?;
    let hooks = app.owns(kind::VALIDATING_WEBHOOKS, &name, 1).await?;
    let ca = decoded(&secret, "/data/olmCAKey");
    assert!(!ca.is_empty() && decoded(&hooks[0], WEBHOOK_BUNDLE).contains(&ca));
    app.reaches(&name, "Succeeded").await.map(drop)
}

#[tokio::test]
async fn deleting_the_namespace_leaves_nothing_outside_it() -> Result<()> {
    let app = App::shared_under("doomed", json!({})).await?;
    let name = app.install(app.csv(1).webhook(VALIDATING).webhook(CONVERSION)).await?;
    app.may_list("configmaps", "", true).await?;
    app.cluster.delete(kind::NAMESPACE, "", app.name).await?;
    app.cluster.wait_gone(kind::CSV, app.name, &name).await?;

    assert_eq!(converter(&app.cluster.get(kind::CRD, "", &app.crd_name()).await?), "");
    for kind in [kind::VALIDATING_WEBHOOKS, kind::CLUSTER_ROLE, kind::CLUSTER_ROLE_BINDING] {
        app.owns(kind, &name, 0).await?;
    }
    app.owns(kind::CLUSTER_ROLE, "group", 0).await?;
    app.cluster.wait_gone(kind::CSV, "default", &name).await
}
