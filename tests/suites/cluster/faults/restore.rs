//! A restore of etcd, after which the API server is at an older revision than the operator has seen.

use anyhow::Result;
use serde_json::json;
use testbed::{Cluster, Workloads, kind, olm};

#[tokio::test]
async fn a_restore_that_the_operator_slept_through_is_noticed() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let mut operator = cluster.olm_operator().start().await?;
    for app in ["kept", "lost", "new"] {
        cluster.tenant(app).await?;
    }
    let kept = cluster.install("kept", olm::csv("kept", "1.0.0")).await?;
    let deployment = cluster.get(kind::DEPLOYMENT, "kept", "kept").await?;
    cluster.back_up_etcd().await?;

    // Far enough that the restored cluster does not catch up by itself.
    for count in 0..500 {
        cluster
            .patch(kind::NAMESPACE, "", "lost", json!({"metadata": {"annotations": {"count": count.to_string()}}}))
            .await?;
    }
    cluster.install("lost", olm::csv("lost", "1.0.0")).await?;
    operator.freeze()?;
    cluster.restore_etcd().await?;
    operator.thaw()?;

    // The stand-in for the Deployment controller does not notice a restore, so the install gets no further than this.
    cluster.submit("new", olm::csv("new", "1.0.0")).await?;
    cluster.wait_for(kind::DEPLOYMENT, "new", "new", |_| true).await?;
    assert_eq!(operator.metric("csv_count", &[]).await?, Some(2.0));
    assert_eq!(cluster.find(kind::DEPLOYMENT, "lost", "lost").await?, None);
    assert_eq!(cluster.get(kind::CSV, "kept", &kept).await?["status"]["phase"], "Succeeded");
    assert_eq!(cluster.get(kind::DEPLOYMENT, "kept", "kept").await?["spec"], deployment["spec"]);
    Ok(())
}
