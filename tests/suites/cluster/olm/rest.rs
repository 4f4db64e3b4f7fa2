//! However stuck or contested its CSVs are, the operator comes to rest, and a restart finds nothing to write.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Cluster, condition, eventually, kind, olm};

use super::{
    admission,
    app::{App, VALIDATING, object, private_cluster},
};

/// Longer than any timer that these scenarios leave running.
const SILENCE: Duration = Duration::from_secs(4);

#[tokio::test]
async fn stuck_csvs_copies_and_mutating_admission_all_come_to_rest() -> Result<()> {
    let cluster = private_cluster().await?;
    let mut operator = cluster.olm_operator().args(["--protectedCopiedCSVNamespaces=kube-public"]).start().await?;
    let mut audit = cluster.audit(operator.user())?;
    tokio::try_join!(
        csvs_that_cannot_go_on(&cluster),
        what_admission_returns_is_accepted(&cluster),
        copies_follow_the_olm_config(&cluster),
    )?;
    let requests = audit.until_quiet(SILENCE).await?;
    // An install, a put-back and an upgrade, and for each at most a correction of our own label and one conflict.
    let rewrites = requests.only(|it| it.is_write() && it.resource == "deployments" && it.namespace == "admitted");
    assert!(rewrites.count() <= 9, "{rewrites}");
    let event_lists = requests.only(|request| request.verb == "list" && request.resource == "events");
    assert!(event_lists.count() <= 2, "{event_lists}");

    operator.restart().await?;
    let writes = audit.until_quiet(SILENCE).await?.only(|request| request.is_write());
    assert_eq!(writes.count(), 0, "{writes}");
    Ok(())
}

async fn csvs_that_cannot_go_on(cluster: &Cluster) -> Result<()> {
    let stalled = App::new(cluster, "stalled").await?;
    stalled.install(stalled.csv(1)).await?;
    stalled.reaches(&stalled.submit(stalled.csv(2).image("example.test/broken:2")).await?, "Installing").await?;
    stalled.says(&stalled.submit(olm::csv("stalled", "7.0.0")).await?, "OwnerConflict", "stalled.v").await?;

    let usurper = App::without_crd(cluster, "usurper", json!({"targetNamespaces": ["default"]})).await?;
    let name = usurper.install(olm::csv("stalled", "8.0.0")).await?;
    cluster.wait_phase("default", &name, "Succeeded").await?;
    usurper.retarget(&["default", "stalled"]).await?;
    usurper.says(&name, "InterOperatorGroupOwnerConflict", "").await?;
    cluster.wait_gone(kind::CSV, "default", &name).await?;

    let barred = App::new(cluster, "barred").await?;
    let csv = barred.csv(1).webhook(VALIDATING).set("/spec/webhookdefinitions/0/rules/0/apiGroups", json!(["*"]));
    barred.says(&barred.submit(csv).await?, "InvalidWebhookDescription", "cannot include all groups").await?;

    let aimless = App::under(cluster, "aimless", json!({"selector": {"matchLabels": {"team": "none"}}})).await?;
    aimless.says(&aimless.submit(aimless.csv(1)).await?, "NoTargetNamespaces", "").await?;

    let fixed = json!({"targetNamespaces": ["fixed"], "staticProvidedAPIs": true});
    let fixed = App::under(cluster, "fixed", fixed).await?;
    fixed.says(&fixed.submit(fixed.csv(1)).await?, "CannotModifyStaticOperatorGroupProvidedAPIs", "Widget.v1").await?;
    Ok(())
}

async fn what_admission_returns_is_accepted(cluster: &Cluster) -> Result<()> {
    let app = App::new(cluster, "admitted").await?;
    admission::mirror_images(&app).await?;
    app.install(app.csv(1)).await?;
    app.kubectl("set image deployment/admitted manager=other.test/edited:1").await?;
    app.runs_image("mirror.test/pause:1.0.0").await?;
    app.upgrade(app.csv(2)).await?;
    app.runs_image("mirror.test/pause:2.0.0").await.map(drop)
}

async fn copies_follow_the_olm_config(cluster: &Cluster) -> Result<()> {
    let app = App::under(cluster, "global", json!({})).await?;
    let name = app.install(app.csv(1)).await?;
    let switch = async |disabled: bool, message: &str| {
        let spec = json!({"spec": {"features": {"disableCopiedCSVs": disabled}}});
        cluster.apply("", object(kind::OLM_CONFIG, "cluster", spec)).await?;
        let says = |config: &Value| condition(config, "DisabledCopiedCSVs")["message"] == message;
        cluster.wait_for(kind::OLM_CONFIG, "", "cluster", says).await?;
        assert_eq!(cluster.find(kind::CSV, "default", &name).await?.is_none(), disabled);
        cluster.wait_phase("kube-public", &name, "Succeeded").await?;
        eventually("the Event to follow", async || {
            let mut events = cluster.list(kind::EVENT, app.name, "").await?;
            events.retain(|event| event["reason"] == "DisabledCopiedCSVs" && event["type"] == "Warning");
            anyhow::ensure!(events.len() == usize::from(disabled), "there are {events:?}");
            Ok(())
        })
        .await
    };
    let enabled = "Copied CSVs are enabled and present across the cluster";
    let disabled = "Copied CSVs are disabled and no unexpected copied CSVs were found for operators installed in \
                    AllNamespace mode";
    switch(false, enabled).await?;
    switch(true, disabled).await?;
    app.may_list("configmaps", "default", true).await?;
    switch(false, enabled).await
}
