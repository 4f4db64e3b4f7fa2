//! What earlier releases have stored in users' clusters.
//!
//! `format-1.jsonl` is what the programs of commit 8341e06 left after `install` of the example bundle 0.1.0, with a
//! ConfigMap added to it, on a cluster with no DNS.
//!
//! `format-2.jsonl` is what commit e584015 left of two Subscriptions at 1.0.0, of which one is Manual. One plan waits
//! to upgrade both, and the bundles are in their ConfigMaps.
//!
//! Owners come before what they own. Never edit these files: a later format gets a file of its own.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{Cluster, Kind, Workloads, condition, kind, output, paths, text};

const NAMESPACE: &str = "hello";

fn place(object: &Value) -> (Kind<'_>, &str, &str) {
    let kind = Kind(text(object, "/apiVersion"), text(object, "/kind"));
    (kind, text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}

/// Creates the objects with their status, and asserts that today's CRDs drop nothing of either.
async fn restore(cluster: &Cluster, lines: &str) -> Result<Vec<Value>> {
    let mut uids = HashMap::<String, String>::new();
    let mut restored = Vec::new();
    for line in lines.lines() {
        let mut stored: Value = uids.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new)).parse()?;
        let old_uid = text(&stored, "/metadata/uid").to_owned();
        stored["metadata"]["uid"].take();
        let (kind, namespace, name) = place(&stored);
        let mut now = cluster.create(namespace, stored.clone()).await?;
        if let Some(status) = stored.get("status") {
            now = cluster.set_status(kind, namespace, name, status.clone()).await?;
            assert_eq!(now["status"], *status, "{} {name}", kind.1);
        }
        // Older API servers add this null to a pod template.
        let spec: Value = now["spec"].to_string().replace("\"creationTimestamp\":null,", "").parse()?;
        assert_eq!(spec, stored["spec"], "{} {name}", kind.1);
        uids.insert(old_uid, text(&now, "/metadata/uid").to_owned());
        restored.push(now);
    }
    Ok(restored)
}

#[tokio::test]
async fn format_1_is_read_whole_and_nothing_restarts() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.prepare_for_catalogs().await?;
    cluster.apply_crds("deploy/crds/dns").await?;
    let restored = restore(&cluster, include_str!("format-1.jsonl")).await?;

    let operator = cluster.olm_operator().args(["--roles=csv,catalog", "--copies-without-tracking"]).start().await?;
    let dns = cluster.dns_operator().start().await?;
    cluster.wait_for(kind::CSV, "default", "hello-operator.v0.1.0", |copy| copy["status"].is_object()).await?;
    for process in [&operator, &dns] {
        cluster.audit(process.user())?.until_quiet(Duration::from_secs(2)).await?;
    }
    for before in &restored {
        let (kind, namespace, name) = place(before);
        let now = cluster.get(kind, namespace, name).await?;
        for part in ["/metadata/uid", "/metadata/generation", "/metadata/annotations", "/spec", "/data", "/subjects"] {
            assert_eq!(now.pointer(part), before.pointer(part), "{part} of {} {name}", kind.1);
        }
        match kind.1 {
            "ClusterServiceVersion" => assert_eq!(now["status"]["conditions"], before["status"]["conditions"]),
            "DNSReport" => assert_eq!(condition(&now, "Available"), condition(before, "Available")),
            _ => {}
        }
    }
    the_command_line_understands_its_old_marks(&cluster).await
}

async fn the_command_line_understands_its_old_marks(cluster: &Cluster) -> Result<()> {
    let example = paths::workspace("deploy/examples/hello-operator/0.2.0");
    let settings =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"greeting": "hi"}});
    let mut documents = vec![settings.to_string()];
    for file in std::fs::read_dir(example.join("manifests"))? {
        documents.push(std::fs::read_to_string(file?.path())?);
    }
    let bundle = cluster.sandbox().write("bundle.yaml", documents.join("\n---\n"))?;
    let run = async |args: &[&str]| {
        output(cluster.command(paths::binary("olm-operator")?).args(args).args(["-n", NAMESPACE])).await
    };

    // Only the stored digests show that the old value was the bundle's, and no edit that has to be kept.
    run(&["install", bundle.to_str().context("the path is no text")?]).await?;
    assert_eq!(cluster.get(kind::CONFIG_MAP, NAMESPACE, "settings").await?["data"]["greeting"], "hi");
    run(&["uninstall", "hello-operator"]).await?;
    cluster.wait_gone(kind::NAMESPACE, "", NAMESPACE).await
}

#[tokio::test]
async fn format_2_is_read_whole_and_its_plans_run_and_go_back_with_no_catalog() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.prepare_for_catalogs().await?;
    let nobody_listens = testbed::free_address()?.to_string();
    let restored =
        restore(&cluster, &include_str!("format-2.jsonl").replace("127.0.0.1:5000", &nobody_listens)).await?;

    let mirror = format!("--registry-mirror=example.test={nobody_listens}");
    let operator = cluster.olm_operator().args(["--roles=csv,catalog", "--pull=direct", &mirror]).start().await?;
    cluster.wait_ready("team", "shop", "1.0.0").await?;
    cluster.audit(operator.user())?.until_quiet(Duration::from_secs(2)).await?;
    for before in &restored {
        let (kind, namespace, name) = place(before);
        let now = cluster.get(kind, namespace, name).await?;
        for part in ["/metadata/uid", "/metadata/generation", "/spec", "/data", "/binaryData", "/status/plan"] {
            assert_eq!(now.pointer(part), before.pointer(part), "{part} of {} {name}", kind.1);
        }
    }

    let subscription = cluster.get(kind::SUBSCRIPTION, "team", "shop").await?;
    let plan = text(&subscription, "/status/installPlanRef/name");
    cluster.patch(kind::INSTALL_PLAN, "team", plan, json!({"spec": {"approved": true}})).await?;
    for app in ["shop", "blog"] {
        cluster.wait_ready("team", app, "1.1.0").await?;
    }
    output(cluster.command(paths::binary("olm-operator")?).args(["rollback", "shop", "-n", "team", "--yes"])).await?;
    for (name, release) in [("shop-settings", "1.0.0"), ("blog-settings", "1.1.0")] {
        assert_eq!(cluster.get(kind::CONFIG_MAP, "team", name).await?["data"]["release"], release);
    }
    Ok(())
}
