//! Requests that are never answered. Waiting one out takes a whole deadline, so this is kept out of the seeds.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use testbed::{Cluster, Mishap, eventually, kind, olm};

#[tokio::test]
async fn a_stalled_write_is_given_up_and_holds_up_nobody_else() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let proxy = cluster.proxy("olm-operator").await?;
    let _operator = cluster.olm_operator().kubeconfig(&proxy.kubeconfig).start().await?;
    for app in ["stalled", "other"] {
        cluster.tenant(app).await?;
    }
    let has_stalled = Arc::new(AtomicBool::new(false));
    let once = has_stalled.clone();
    proxy.set_weather(move |method, path| {
        let hit = method != http::Method::GET && path.contains("/namespaces/stalled/deployments");
        (hit && !once.swap(true, Ordering::Relaxed)).then_some(Mishap::Stalled)
    });

    let name = cluster.submit("stalled", olm::csv("stalled", "1.0.0")).await?;
    eventually("the write", async || {
        anyhow::ensure!(has_stalled.load(Ordering::Relaxed), "it has not come");
        Ok(())
    })
    .await?;
    cluster.install("other", olm::csv("other", "1.0.0")).await?;
    assert_eq!(cluster.find(kind::DEPLOYMENT, "stalled", "stalled").await?, None, "the other install had to wait");
    cluster.wait_phase("stalled", &name, "Succeeded").await.map(drop)
}
