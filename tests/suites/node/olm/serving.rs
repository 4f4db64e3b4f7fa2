//! Webhooks and an aggregated API, called by the API server through the certificates that the operator issued.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use kube::api::PostParams;
use serde_json::{Value, json};
use testbed::{Kind, Node, eventually, kind, olm, paths, text};

pub const APP: &str = "served";
const SECRET: &str = "served-service-cert";
const WIDGET: Kind = Kind("served.example.com/v1", "Widget");
const WIDGET_V2: Kind = Kind("served.example.com/v2", "Widget");
const GADGET: Kind = Kind("api.served.example.com/v1", "Gadget");

#[tokio::test]
async fn webhooks_and_an_aggregated_api_work_through_a_rotation_and_an_upgrade() -> Result<()> {
    let node = Node::turn().await?;
    node.apply_crds("deploy/crds/olm").await?;
    node.push_program("example.test/fixture:1", &paths::binary("fixture-operator")?).await?;
    let _operator = node.olm_operator().start().await?;
    node.namespace_with_group(APP, json!({})).await?;
    node.apply_crd(olm::crd(APP, &["v1", "v2"])).await?;
    node.create(APP, widget(3)).await?;

    let first = node.install(APP, release("1.0.0")).await?;
    answered_by(&node, "1.0.0").await?;

    let before = node.get(kind::SECRET, APP, SECRET).await?;
    let rotation = async {
        let request = json!({"metadata": {"annotations": {"steward.dev/rotate": "true"}}});
        node.patch(kind::SECRET, APP, SECRET, request).await?;
        let reissued = |secret: &Value| secret["data"]["tls.crt"] != before["data"]["tls.crt"];
        let after = node.wait_for(kind::SECRET, APP, SECRET, reissued).await?;
        only_pod_has(&node, "/metadata/annotations/olmcahash", text(&after, "/metadata/annotations/olmcahash")).await?;
        node.wait_for(kind::API_SERVICE, "", "v1.api.served.example.com", |api| {
            api["spec"]["caBundle"] == after["data"]["olmCAKey"]
        })
        .await
        .context("the old CA is still trusted")?;
        node.wait_phase(APP, &first, "Succeeded").await
    };
    without_a_failed_request(&node, rotation).await.context("during the rotation")?;
    answered_by(&node, "1.0.0").await?;

    let upgrade = async {
        let second = node.install(APP, release("1.1.0").replaces("1.0.0")).await?;
        node.wait_gone(kind::CSV, APP, &first).await?;
        only_pod_has(&node, "/spec/containers/0/env/0/value", "1.1.0").await?;
        Ok(second)
    };
    let second = without_a_failed_request(&node, upgrade).await.context("during the upgrade")?;
    answered_by(&node, "1.1.0").await?;

    // With the operator gone, nothing may be left that calls it.
    node.delete(kind::CSV, APP, &second).await?;
    node.wait_gone(kind::CSV, APP, &second).await?;
    eventually("a Widget that the webhook would refuse", async || try_to_create(&node, 99).await).await?;
    assert_eq!(node.get(WIDGET_V2, APP, "stored").await?["spec"], json!({"size": 3}));
    node.wait_gone(kind::API_SERVICE, "", "v1.api.served.example.com").await
}

pub fn release(version: &str) -> olm::Csv {
    let container = format!("{}/template/spec/containers/0", olm::DEPLOYMENT_SPEC);
    olm::csv(APP, version)
        .image("example.test/fixture:1")
        .set(&format!("{container}/env"), json!([{"name": "RELEASE", "value": version}]))
        .set(&format!("{container}/readinessProbe"), json!({"tcpSocket": {"port": 8443}, "periodSeconds": 1}))
        .webhook("ValidatingAdmissionWebhook")
        .webhook("ConversionWebhook")
        .api_service()
}

pub fn widget(size: u64) -> Value {
    json!({"apiVersion": WIDGET.0, "kind": WIDGET.1, "metadata": {"name": "stored"}, "spec": {"size": size}})
}

async fn try_to_create(node: &Node, size: u64) -> Result<()> {
    let mut widget = widget(size);
    widget["metadata"]["name"] = json!("tried");
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    node.api(WIDGET, APP).create(&dry_run, &serde_json::from_value(widget)?).await?;
    Ok(())
}

/// Uses all three services, and returns the releases that answered.
async fn call_all(node: &Node) -> Result<BTreeSet<String>> {
    try_to_create(node, 5).await.context("admitting a small Widget")?;
    let refusal = match try_to_create(node, 99).await.map_err(anyhow::Error::downcast) {
        Err(Ok(kube::Error::Api(refusal))) => refusal.message,
        other => bail!("a large Widget was not refused: {other:?}"),
    };
    let (_, refuser) = refusal.split_once("too large for ").with_context(|| refusal.clone())?;
    let converted = node.get(WIDGET_V2, APP, "stored").await?;
    ensure!(converted["spec"]["diameter"] == 3, "not converted: {converted}");
    let gadget = node.get(GADGET, "", "any").await?;
    Ok([refuser, text(&converted, "/spec/convertedBy"), text(&gadget, "/release")].map(String::from).into())
}

pub async fn answered_by(node: &Node, release: &str) -> Result<()> {
    eventually(&format!("{release} to answer"), async || {
        let releases = call_all(node).await?;
        ensure!(releases.iter().eq([release]), "answered by {releases:?}");
        Ok(())
    })
    .await
}

pub async fn without_a_failed_request<T>(node: &Node, change: impl Future<Output = Result<T>>) -> Result<T> {
    let traffic = async {
        loop {
            if let Err(failure) = call_all(node).await {
                return failure;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        outcome = change => outcome,
        failure = traffic => Err(failure.context("a request failed")),
    }
}

async fn only_pod_has(node: &Node, pointer: &str, wanted: &str) -> Result<()> {
    eventually("the old pod to be replaced", async || {
        let pods = node.list(kind::POD, APP, "").await?;
        let found: Vec<_> = pods.iter().map(|pod| text(pod, pointer)).collect();
        ensure!(found == [wanted], "the pods have {found:?} at {pointer}");
        Ok(())
    })
    .await
}
