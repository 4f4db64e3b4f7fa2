//! Failed upgrades of operators with real pods, undone with nobody's help.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::catalog::{Bundle, Registry, bundle};
use testbed::{Node, condition, eventually, kind, olm, paths, text};

use super::serving::{APP, answered_by, release, widget, without_a_failed_request};

#[tokio::test]
async fn a_bad_image_and_a_crash_loop_are_undone_and_a_webhook_fails_no_request() -> Result<()> {
    let node = &Node::turn().await?;
    node.prepare_for_catalogs().await?;
    node.push_pause("example.test/pause:1.0.0").await?;
    node.push_program("example.test/fixture:1", &paths::binary("fixture-operator")?).await?;
    let registry = &node.registry("127.0.0.1".parse()?).await?;
    let _operator = node.olm_operator().args(["--roles=csv,catalog", "--pull=direct"]).start().await?;

    let crash = json!(["/bin/busybox", "false"]);
    tokio::try_join!(
        a_recreated_operator_comes_back(node, registry, "unpulled", "Safe", ("image", json!("example.test/missing:1"))),
        a_recreated_operator_comes_back(node, registry, "crashing", "Always", ("command", crash)),
        a_webhook_answers_throughout(node, registry),
    )?;
    Ok(())
}

/// `fault` is a field of the new version's container.
async fn a_recreated_operator_comes_back(
    node: &Node,
    registry: &Registry,
    app: &str,
    when: &str,
    fault: (&str, Value),
) -> Result<()> {
    let version = |version| {
        let csv = olm::csv(app, version).image("example.test/pause:1.0.0");
        csv.set(&format!("{}/strategy", olm::DEPLOYMENT_SPEC), json!({"type": "Recreate"}))
    };
    let bad =
        version("1.1.0").set(&format!("{}/template/spec/containers/0/{}", olm::DEPLOYMENT_SPEC, fault.0), fault.1);
    let bundles = [version("1.0.0"), bad].map(|csv| bundle_of(app, csv));
    node.policy(app, json!({"rollback": {"when": when, "after": "20s"}})).await?;
    node.namespace_with_group(app, json!({"targetNamespaces": [app]})).await?;
    start(node, registry, &bundles[0]).await?;
    is_undone(node, registry, &bundles).await?;
    eventually("one ready pod of the old version", async || {
        let pods = node.list(kind::POD, app, "").await?;
        let owner = format!("{app}.v1.0.0");
        let is_good = |pod: &Value| {
            condition(pod, "Ready")["status"] == "True"
                && pod["spec"]["containers"][0]["env"].to_string().contains(&owner)
        };
        ensure!(pods.len() == 1 && is_good(&pods[0]), "{pods:?}");
        Ok(())
    })
    .await
}

async fn a_webhook_answers_throughout(node: &Node, registry: &Registry) -> Result<()> {
    let mut bundles =
        [release("1.0.0"), release("1.1.0").image("example.test/missing:1")].map(|csv| bundle_of(APP, csv));
    for bundle in &mut bundles {
        bundle.objects[0] = olm::crd(APP, &["v1", "v2"]);
    }
    node.policy(APP, json!({"rollback": {"after": "20s"}})).await?;
    node.namespace_with_group(APP, json!({})).await?;
    start(node, registry, &bundles[0]).await?;
    eventually("a Widget", async || node.create(APP, widget(3)).await).await?;
    answered_by(node, "1.0.0").await?;
    without_a_failed_request(node, is_undone(node, registry, &bundles)).await.context("during the rollback")?;
    answered_by(node, "1.0.0").await
}

fn bundle_of(app: &str, csv: olm::Csv) -> Bundle {
    let mut bundle = bundle(app, text(&csv.body, "/spec/version"));
    bundle.csv = csv.body;
    bundle
}

async fn start(node: &Node, registry: &Registry, first: &Bundle) -> Result<()> {
    let app = &first.app;
    node.offer(app, "main", &registry.publish(app, std::slice::from_ref(first)).await?).await?;
    node.subscribe(app, app, json!({"spec": {"sourceNamespace": app}})).await?;
    node.wait_ready(app, app, "1.0.0").await.map(drop)
}

async fn is_undone(node: &Node, registry: &Registry, bundles: &[Bundle; 2]) -> Result<()> {
    let app = &bundles[0].app;
    registry.publish(app, bundles).await?;
    node.wait_for(kind::SUBSCRIPTION, app, app, |it| condition(it, "RolledBack")["status"] == "True").await?;
    node.wait_gone(kind::CSV, app, &format!("{app}.v1.1.0")).await?;
    node.wait_ready(app, app, "1.0.0").await.map(drop)
}
