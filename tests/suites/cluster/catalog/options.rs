//! The options of a Subscription, and the defaults that go beyond what upstream does.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::catalog::bundle;
use testbed::{Kind, items, kind, text};

use super::{App, Site, chain, manual_approval, object};

#[tokio::test]
async fn each_option_does_what_it_says_and_only_once_it_is_set() -> Result<()> {
    let site = Site::start().await?;
    tokio::try_join!(
        a_rollback_keeps_the_newer_crd_and_its_data(&site),
        a_broken_upgrade_is_reverted(&site),
        a_head_out_of_reach_is_jumped_to(&site),
        a_manual_neighbour_holds_nobody_up(&site),
        an_outdated_plan_is_replaced(&site),
        what_cannot_run_here_is_left_out(&site),
        a_dependency_is_shared_with_another_namespace(&site),
        the_operator_goes_with_its_subscription(&site),
        pods_are_tuned_one_container_at_a_time(&site),
    )?;
    Ok(())
}

async fn a_rollback_keeps_the_newer_crd_and_its_data(site: &Site) -> Result<()> {
    let mut versions = chain("lossy", &["1.0.0", "1.1.0"]);
    versions[0].objects[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object"});
    let app = site.app("lossy", &versions).await?;
    app.subscribe("lossy", json!({}), &[]).await?;
    app.runs("lossy", "1.1.0").await?;
    let widget = Kind("lossy.example.com/v1", "Widget");
    let mut body = object("lossy.example.com/v1", "Widget", "one");
    body["spec"] = json!({"size": 1});
    site.cluster.create("lossy", body).await?;

    app.subscribe("lossy", json!({}), &[("version", "1.0.0")]).await?;
    app.says("lossy", "Ready", "steward.dev/allow-downgrade").await?;
    app.subscribe("lossy", json!({}), &[("version", "1.0.0"), ("allow-downgrade", "true")]).await?;
    app.runs("lossy", "1.0.0").await?;
    assert_eq!(site.cluster.get(widget, "lossy", "one").await?["spec"], json!({"size": 1}));
    app.says("lossy", "UpgradeWithheld", "lossy.v1.1.0 is available").await.map(drop)
}

async fn a_broken_upgrade_is_reverted(site: &Site) -> Result<()> {
    let versions = [bundle("revert", "1.0.0"), bundle("revert", "1.1.0").broken()];
    let app = site.app("revert", &versions).await?;
    let pin =
        async |version| app.subscribe("revert", json!({}), &[("version", version), ("allow-downgrade", "true")]).await;
    pin("1.0.0").await?;
    app.runs("revert", "1.0.0").await?;
    pin("1.1.0").await?;
    site.cluster.wait_phase("revert", "revert.v1.1.0", "Installing").await?;
    pin("1.0.0").await?;
    app.runs_alone("revert", "1.0.0").await
}

async fn a_head_out_of_reach_is_jumped_to(site: &Site) -> Result<()> {
    let app = site.app("jump", &chain("jump", &["1.0.0"])).await?;
    app.subscribe("jump", json!({}), &[]).await?;
    app.runs("jump", "1.0.0").await?;
    app.publish(&chain("jump", &["4.0.0"])).await?;
    app.says("jump", "UpgradeWithheld", "steward.dev/allow-jump").await?;
    app.runs("jump", "1.0.0").await?;
    app.subscribe("jump", json!({}), &[("allow-jump", "true")]).await?;
    app.runs("jump", "4.0.0").await.map(drop)
}

async fn a_manual_neighbour_holds_nobody_up(site: &Site) -> Result<()> {
    let app = site.app("own", &[bundle("own", "1.0.0"), bundle("own-manual", "1.0.0")]).await?;
    app.subscribe("own-manual", manual_approval(), &[]).await?;
    app.waiting_plan("own-manual", "1.0.0").await?;
    app.subscribe("own", json!({}), &[]).await?;
    app.runs("own", "1.0.0").await?;
    app.waiting_plan("own-manual", "1.0.0").await?;
    assert_eq!(app.names(kind::CSV).await?, ["own.v1.0.0"]);
    Ok(())
}

async fn an_outdated_plan_is_replaced(site: &Site) -> Result<()> {
    let app = site.app("stale", &chain("stale", &["1.0.0"])).await?;
    app.subscribe("stale", manual_approval(), &[]).await?;
    app.waiting_plan("stale", "1.0.0").await?;
    app.publish(&chain("stale", &["1.0.0", "1.1.0"])).await?;
    let plan = app.waiting_plan("stale", "1.1.0").await?;
    assert_eq!(app.names(kind::INSTALL_PLAN).await?, [plan]);
    Ok(())
}

async fn what_cannot_run_here_is_left_out(site: &Site) -> Result<()> {
    let link = object("console.openshift.io/v1", "ConsoleLink", "fit");
    let mut versions = [bundle("fit", "1.0.0").with(link), bundle("fit", "1.1.0"), bundle("fit", "1.2.0")];
    versions[1].csv["spec"]["minKubeVersion"] = json!("9.0.0");
    versions[2].csv["spec"]["installModes"] = json!([{"type": "AllNamespaces", "supported": true}]);
    let app = site.app("fit", &versions).await?;
    app.subscribe("fit", json!({}), &[]).await?;
    app.runs("fit", "1.0.0").await?;
    app.says("fit", "UpgradeWithheld", "fit.v1.1.0 needs Kubernetes 9.0.0").await?;
    let plans = site.cluster.list(kind::INSTALL_PLAN, "fit", "").await?;
    let skipped = items(&plans[0], "/status/plan").iter().filter(|step| step["status"] == "NotCreated");
    assert_eq!(skipped.map(|step| text(step, "/resource/kind")).collect::<Vec<_>>(), ["ConsoleLink"]);
    Ok(())
}

async fn a_dependency_is_shared_with_another_namespace(site: &Site) -> Result<()> {
    let bundles = [bundle("provider", "1.0.0"), bundle("sharer", "1.0.0").needs("provider")];
    let app = site.app("sharer", &bundles).await?;
    site.cluster.namespace_with_group("provider", json!({"targetNamespaces": ["provider", "sharer"]})).await?;
    let provider = App { name: "provider", ..app };
    provider.publish(&bundles).await?;
    provider.subscribe("provider", json!({}), &[]).await?;
    provider.runs("provider", "1.0.0").await?;

    app.subscribe("sharer", json!({}), &[]).await?;
    app.runs("sharer", "1.0.0").await?;
    assert_eq!(app.names(kind::CSV).await?, ["sharer.v1.0.0"]);
    Ok(())
}

async fn the_operator_goes_with_its_subscription(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let role = |name| object(kind::CLUSTER_ROLE.0, "ClusterRole", name);
    cluster.create("", role("was-there")).await?;
    let app = site.app("gone", &[bundle("gone", "1.0.0").with(role("came-along")).with(role("was-there"))]).await?;
    app.subscribe("gone", json!({}), &[("on-delete", "uninstall")]).await?;
    app.runs("gone", "1.0.0").await?;

    cluster.delete(kind::SUBSCRIPTION, "gone", "gone").await?;
    for kind in [kind::SUBSCRIPTION, kind::DEPLOYMENT] {
        cluster.wait_gone(kind, "gone", "gone").await?;
    }
    assert_eq!(cluster.find(kind::CLUSTER_ROLE, "", "came-along").await?, None);
    cluster.get(kind::CLUSTER_ROLE, "", "was-there").await?;
    cluster.get(kind::CRD, "", "widgets.gone.example.com").await?;

    app.subscribe("gone", json!({}), &[("on-delete", "uninstall")]).await?;
    app.runs("gone", "1.0.0").await?;
    cluster.delete(kind::NAMESPACE, "", "gone").await?;
    cluster.wait_gone(kind::CLUSTER_ROLE, "", "came-along").await
}

async fn pods_are_tuned_one_container_at_a_time(site: &Site) -> Result<()> {
    let mut tuned = bundle("tuned", "1.0.0");
    let pod = &mut tuned.csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
    pod["initContainers"] = json!([{"name": "first", "image": "example.test/init:1"}]);
    pod["containers"][0]["env"] = json!([{"name": "RELATED_IMAGE_DB", "value": "example.test/db:1"}]);
    let app = site.app("tuned", &[tuned]).await?;
    let config = json!([
        {"imageMirrors": {"example.test": "mirror.test/all"}, "pullSecrets": ["mirror"]},
        {"container": "first", "env": [{"name": "A", "value": "b"}]},
        {"selector": {"matchLabels": {"app": "other"}}, "nodeSelector": {"never": "here"}},
    ]);
    app.subscribe("tuned", json!({}), &[("config", &config.to_string())]).await?;
    app.runs("tuned", "1.0.0").await?;
    let deployment = site.cluster.get(kind::DEPLOYMENT, "tuned", "tuned").await?;
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(pod["initContainers"][0]["env"], json!([{"name": "A", "value": "b"}]));
    assert_eq!(text(pod, "/initContainers/0/image"), "mirror.test/all/init:1");
    assert_eq!(text(pod, "/containers/0/env/0/value"), "mirror.test/all/db:1");
    assert_eq!((&pod["imagePullSecrets"], &pod["nodeSelector"]), (&json!([{"name": "mirror"}]), &Value::Null));

    app.subscribe("tuned", json!({}), &[("config", r#"{"imageMirror": {}}"#)]).await?;
    let says_why = |csv: &Value| text(csv, "/status/message").contains("unknown field imageMirror");
    site.cluster.wait_for(kind::CSV, "tuned", "tuned.v1.0.0", says_why).await?;
    assert_eq!(site.cluster.get(kind::DEPLOYMENT, "tuned", "tuned").await?["spec"], deployment["spec"]);
    Ok(())
}
