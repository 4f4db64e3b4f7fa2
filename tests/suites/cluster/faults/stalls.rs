//! Requests that are never answered. Each takes a whole deadline to fail, so the seeded tests leave them out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Cluster, Mishap, Workloads, eventually, kind, olm};

/// What a dead webhook with `failurePolicy: Ignore` costs each write, at the longest timeout that a webhook may have.
const DEAD_WEBHOOK: Duration = Duration::from_secs(31);

#[tokio::test]
async fn a_stalled_write_is_given_up_a_slow_one_lands_and_neither_holds_up_others() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let proxy = cluster.proxy("olm-operator").await?;
    let _operator = cluster.olm_operator().kubeconfig(&proxy.kubeconfig).start().await?;
    for app in ["stalled", "slow", "other"] {
        cluster.tenant(app).await?;
    }
    let has_stalled = Arc::new(AtomicBool::new(false));
    let once = has_stalled.clone();
    proxy.set_weather(move |method, path| {
        if method == http::Method::POST && path.ends_with("/namespaces/slow/deployments") {
            return Some(Mishap::Delayed(DEAD_WEBHOOK));
        }
        let hit = method != http::Method::GET && path.contains("/namespaces/stalled/deployments");
        (hit && !once.swap(true, Ordering::Relaxed)).then_some(Mishap::Stalled)
    });

    let slow = cluster.submit("slow", olm::csv("slow", "1.0.0")).await?;
    let name = cluster.submit("stalled", olm::csv("stalled", "1.0.0")).await?;
    eventually("the write", async || {
        ensure!(has_stalled.load(Ordering::Relaxed), "it has not come");
        Ok(())
    })
    .await?;
    cluster.install("other", olm::csv("other", "1.0.0")).await?;
    assert_eq!(cluster.find(kind::DEPLOYMENT, "stalled", "stalled").await?, None, "the other install had to wait");
    cluster.wait_phase("stalled", &name, "Succeeded").await?;
    cluster.wait_phase("slow", &slow, "Succeeded").await?;
    assert_eq!(proxy.mishaps(), 2, "the slow write was not made exactly once");
    Ok(())
}

/// More than the operator has workers for installs, or requests in flight for copies.
const CROWD: usize = 10;

#[tokio::test]
async fn stalled_writes_hold_no_worker_and_no_lock_but_their_own() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let proxy = cluster.proxy("olm-operator").await?;
    let _operator = cluster.olm_operator().kubeconfig(&proxy.kubeconfig).start().await?;
    let crowd = |prefix| (0..CROWD).map(move |number| format!("{prefix}-{number}"));
    for app in ["locked", "stuck", "global"] {
        cluster.apply_crd(olm::crd(app, &["v1"])).await?;
    }
    for namespace in crowd("locked").chain(crowd("stuck")).chain(["other".into()]) {
        cluster.namespace_with_group(&namespace, json!({"targetNamespaces": [namespace]})).await?;
    }
    cluster.namespace_with_group("global", json!({})).await?;
    proxy.set_weather_by_body(|method, path, body| {
        // Every install of an operator wants the same ClusterRoles, so these are written under a lock.
        let is_locked = path.ends_with("/clusterroles") && body.contains("widgets.locked.example.com-v1");
        let is_deployment = path.contains("/namespaces/stuck-") && path.ends_with("/deployments");
        let is_copy = path.contains("/namespaces/locked-") && path.ends_with("/clusterserviceversions");
        (method == http::Method::POST && (is_locked || is_deployment || is_copy)).then_some(Mishap::Stalled)
    });
    for namespace in crowd("locked") {
        cluster.submit(&namespace, olm::csv("locked", "1.0.0")).await?;
    }
    for namespace in crowd("stuck") {
        cluster.submit(&namespace, olm::csv("stuck", "1.0.0")).await?;
    }
    cluster.submit("global", olm::csv("global", "1.0.0")).await?;
    // One of the locked installs writes, and the others wait for it.
    let stalls = 1 + 2 * CROWD;
    eventually("every write to stall", async || {
        ensure!(proxy.stalled() == stalls, "{} have", proxy.stalled());
        Ok(())
    })
    .await?;

    cluster.apply_crd(olm::crd("other", &["v1"])).await?;
    cluster.install("other", olm::csv("other", "1.0.0")).await?;
    cluster.wait_for(kind::CLUSTER_ROLE, "", "widgets.other.example.com-v1-admin", |_| true).await?;
    cluster.wait_for(kind::CSV, "other", "global.v1.0.0", |_| true).await?;
    assert_eq!((proxy.stalled(), proxy.mishaps()), (stalls, stalls), "the others had to wait for a write to time out");

    proxy.clear();
    cluster.wait_for(kind::CLUSTER_ROLE, "", "widgets.locked.example.com-v1-admin", |_| true).await?;
    for (locked, stuck) in crowd("locked").zip(crowd("stuck")) {
        cluster.wait_phase(&locked, "global.v1.0.0", "Succeeded").await?;
        cluster.wait_phase(&stuck, "stuck.v1.0.0", "Succeeded").await?;
    }
    Ok(())
}
