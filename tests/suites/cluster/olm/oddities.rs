//! Odd values and edits of which it matters what a real API server stores, and what it refuses.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{consistently, eventually, kind, text};

use super::app::{A_WHILE, App, VALIDATING};

#[tokio::test]
async fn times_that_only_the_server_accepts_stop_no_upgrade() -> Result<()> {
    let app = App::shared("timeless").await?;
    let name = app.install(app.csv(1)).await?;
    let times = ["9999-12-31T23:59:59Z", "0000-01-01T00:00:00+23:59", "2030-01-01t00:00:00.1234567890123z"];
    let condition = |(at, time)| json!({"type": format!("Odd{at}"), "status": "True", "reason": "Odd", "message": "", "lastTransitionTime": time});
    let conditions: Vec<_> = times.into_iter().enumerate().map(condition).collect();
    app.wait_for(kind::OPERATOR_CONDITION, &name, |_| true).await?;
    app.patch(kind::OPERATOR_CONDITION, &name, json!({"spec": {"conditions": conditions, "overrides": conditions}}))
        .await?;
    app.wait_for(kind::OPERATOR_CONDITION, &name, |it| it["status"]["conditions"][2]["type"] == "Odd2").await?;
    app.upgrade(app.csv(2)).await.map(drop)
}

#[tokio::test]
async fn a_webhook_with_a_long_name_installs_and_keeps_its_operators_edit_through_a_repair() -> Result<()> {
    let app = App::shared("tuned").await?;
    let long = format!("{}.tuned.example.com", "a".repeat(60));
    let name =
        app.install(app.csv(1).webhook(VALIDATING).set("/spec/webhookdefinitions/0/generateName", json!(long))).await?;
    let hook = app.owns(kind::VALIDATING_WEBHOOKS, &name, 1).await?.remove(0);
    let hook_name = text(&hook, "/metadata/name");
    let mut webhooks = hook["webhooks"].clone();
    assert_eq!(webhooks[0]["name"], long);

    webhooks[0]["namespaceSelector"] = json!({});
    let mut damaged = webhooks.clone();
    damaged[0]["clientConfig"]["caBundle"] = json!("");
    app.cluster.patch(kind::VALIDATING_WEBHOOKS, "", hook_name, json!({"webhooks": damaged})).await?;
    let repaired =
        app.cluster.wait_for(kind::VALIDATING_WEBHOOKS, "", hook_name, |it| it["webhooks"] == webhooks).await?;
    consistently(A_WHILE, "the repaired configuration", async || {
        let now = app.cluster.get(kind::VALIDATING_WEBHOOKS, "", hook_name).await?;
        ensure!(now == repaired, "it became {now}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_edit_that_is_put_back_leaves_an_event_on_the_deployment() -> Result<()> {
    let app = App::shared("reverted").await?;
    app.install(app.csv(1)).await?;
    let kubectl = async |args: &[&str]| app.cluster.kubectl(&[&["--namespace=reverted"], args].concat()).await;
    kubectl(&["set", "image", "deployment/reverted", "manager=example.test/edited:1"]).await?;
    eventually("the Event", async || {
        let events = kubectl(&["events", "--for=deployment/reverted", "--types=Warning"]).await?;
        ensure!(events.contains("EditReverted") && events.contains("containers[manager].image"), "{events}");
        Ok(())
    })
    .await
}
