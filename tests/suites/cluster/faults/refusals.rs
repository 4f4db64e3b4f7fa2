//! Reads and writes that the API server keeps refusing. The user is told, and all is well again when it relents.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};
use testbed::{Cluster, Mishap, Operator, Proxy, Workloads, eventually, kind, olm, text};

/// One test, as each part needs the proxy to itself.
#[tokio::test]
async fn what_the_server_refuses_is_explained() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let proxy = cluster.proxy("olm-operator").await?;
    let mut operator = cluster.olm_operator().kubeconfig(&proxy.kubeconfig).start().await?;
    denied_installs(&cluster, &proxy).await?;
    denied_delete(&cluster, &proxy).await?;
    no_room_for_a_status(&cluster).await?;
    failing_optional_watch(&cluster, &proxy, &mut operator).await
}

async fn denied_installs(cluster: &Cluster, proxy: &Proxy) -> Result<()> {
    for code in [404, 409, 429] {
        let app = &format!("denied-{code}");
        cluster.tenant(app).await?;
        proxy.deny(code, |method, path| method == Method::POST && path.ends_with("/deployments"));
        let name = cluster.submit(app, olm::csv(app, "1.0.0")).await?;
        let csv = cluster.wait_phase(app, &name, "Failed").await?;
        assert!(message(&csv).contains("denied the request: not today"), "{code}: {}", message(&csv));
        proxy.clear();
        cluster.wait_phase(app, &name, "Succeeded").await?;
    }
    Ok(())
}

/// A denial with the code 404 does not mean that the object is gone.
async fn denied_delete(cluster: &Cluster, proxy: &Proxy) -> Result<()> {
    cluster.tenant("sticky").await?;
    let rules = json!([{"verbs": ["get"], "apiGroups": [""], "resources": ["nodes"]}]);
    let name = cluster.install("sticky", olm::csv("sticky", "1.0.0").cluster_rules(rules)).await?;
    proxy.deny(404, |method, path| method == Method::DELETE && path.contains("/clusterroles/"));
    cluster.delete(kind::CSV, "sticky", &name).await?;
    warning(cluster, "sticky", "WriteRefused", "cannot delete ClusterRole").await?;
    proxy.clear();
    cluster.wait_gone(kind::CSV, "sticky", &name).await?;
    assert_eq!(cluster.list(kind::CLUSTER_ROLE, "", &format!("olm.owner={name}")).await?, Vec::<Value>::new());
    Ok(())
}

async fn no_room_for_a_status(cluster: &Cluster) -> Result<()> {
    /// etcd's limit on one request.
    const LIMIT: usize = 3 << 19;
    cluster.tenant("big").await?;
    // Find the largest CSV that can be stored, in steps that are smaller than any status.
    let mut padding = LIMIT - 1000;
    while cluster.create("big", olm::csv("big", "1.0.0").padded(padding).body).await.is_err() {
        padding -= 200;
        ensure!(padding > LIMIT - 9000, "the CSV is refused for something other than its size");
    }
    warning(cluster, "big", "WriteRefused", "too large").await?;
    cluster.delete(kind::CSV, "big", "big.v1.0.0").await
}

async fn failing_optional_watch(cluster: &Cluster, proxy: &Proxy, operator: &mut Operator) -> Result<()> {
    cluster.tenant("waiting").await?;
    proxy.set_weather(|_, path| path.ends_with("/proxies").then_some(Mishap::Refused(403)));
    let mut crd = olm::crd("proxies", &["v1"]);
    crd["metadata"]["name"] = json!("proxies.config.openshift.io");
    crd["spec"]["group"] = json!("config.openshift.io");
    crd["spec"]["scope"] = json!("Cluster");
    crd["spec"]["names"] = json!({"plural": "proxies", "kind": "Proxy"});
    cluster.apply_crd(crd).await?;
    let cause = "not allowed to list and watch proxies.config.openshift.io";
    operator.logged(cause).await?;

    // A new CSV and a repair have to wait, and say so. A CSV with nothing to do is left alone.
    let idle = cluster.get(kind::CSV, "denied-404", "denied-404.v1.0.0").await?;
    cluster.delete(kind::DEPLOYMENT, "denied-409", "denied-409").await?;
    let name = cluster.submit("waiting", olm::csv("waiting", "1.0.0")).await?;
    cluster.wait_for(kind::CSV, "waiting", &name, |csv| message(csv).contains(cause)).await?;
    warning(cluster, "waiting", "ReadFailed", cause).await?;
    let (code, body) = operator.http("/readyz").await?;
    assert!(code == 503 && body.contains(cause), "/readyz says {code}: {body}");
    let running =
        cluster.wait_for(kind::CSV, "denied-409", "denied-409.v1.0.0", |csv| message(csv).contains(cause)).await?;
    assert_eq!(running["status"]["phase"], "Succeeded");
    assert_eq!(cluster.get(kind::CSV, "denied-404", "denied-404.v1.0.0").await?, idle);

    proxy.clear();
    cluster.wait_phase("waiting", &name, "Succeeded").await?;
    cluster.wait_for(kind::CSV, "denied-409", "denied-409.v1.0.0", |csv| !message(csv).contains(cause)).await?;
    cluster.wait_for(kind::DEPLOYMENT, "denied-409", "denied-409", |_| true).await?;
    operator.ready().await
}

fn message(csv: &Value) -> &str {
    text(csv, "/status/message")
}

async fn warning(cluster: &Cluster, namespace: &str, reason: &str, words: &str) -> Result<()> {
    eventually(&format!("a {reason} Event in {namespace}"), async || {
        let events = cluster.list(kind::EVENT, namespace, "").await?;
        let is_it = |event: &Value| {
            event["type"] == "Warning" && event["reason"] == reason && text(event, "/message").contains(words)
        };
        ensure!(
            events.iter().any(is_it),
            "there are {:?}",
            events.iter().map(|event| &event["message"]).collect::<Vec<_>>()
        );
        Ok(())
    })
    .await
}
