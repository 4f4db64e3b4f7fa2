//! What the other tests take for granted about the local cluster.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use kube::{
    Api,
    api::{DynamicObject, WatchEvent, WatchParams},
};
use serde_json::json;
use testbed::{Cluster, condition, eventually, kind, olm, text};

#[tokio::test]
async fn the_local_cluster_runs_pods_audits_users_and_forgets_history() -> Result<()> {
    let cluster = Cluster::start().await?;
    for (name, image) in [("good", "example.test/pause:1"), ("bad", "example.test/broken:1")] {
        let spec = olm::deployment_spec(name, image);
        let body = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec});
        cluster.create("default", body).await?;
    }
    let good = cluster
        .wait_for(kind::DEPLOYMENT, "default", "good", |d| condition(d, "Available")["status"] == "True")
        .await?;
    eventually("the pull to fail", async || {
        let pods = json!(cluster.list(kind::POD, "default", "app=bad").await?);
        ensure!(text(&pods, "/0/status/containerStatuses/0/state/waiting/reason") == "ImagePullBackOff", "{pods}");
        Ok(())
    })
    .await?;

    let mut audit = cluster.audit("visitor")?;
    let visitor = testbed::client(&cluster.kubeconfig_without_rights("visitor")?).await?;
    let secrets = Api::<DynamicObject>::namespaced_with(visitor, "default", &kind::SECRET.resource());
    assert!(secrets.get("any").await.is_err());
    let refused = eventually("the request to be logged", async || {
        audit.take()?.0.pop().ok_or_else(|| anyhow::anyhow!("nothing is logged"))
    });
    assert_eq!(refused.await?.code, 403);

    cluster.lose_watch_history().await?;
    let deployments = cluster.api(kind::DEPLOYMENT, "default");
    let resumed = deployments.watch(&WatchParams::default(), text(&good, "/metadata/resourceVersion")).await?;
    let first = resumed.boxed().try_next().await?;
    assert!(matches!(&first, Some(WatchEvent::Error(status)) if status.code == 410), "{first:?}");
    assert!(cluster.kubectl(&["get", "deployments"]).await?.contains("good"));
    Ok(())
}
