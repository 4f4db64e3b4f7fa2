//! All roles in one process, with direct pulls, as the real catalog is read, listed and changed.

use std::{net::Ipv4Addr, path::Path};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{Cluster, Workloads, catalog::GLOBAL, condition, kind};

use super::{
    Scale,
    catalog::unpack_real_catalog,
    figures::Figures,
    meter::Meter,
    subscriptions::{all_have, image, list_packages, note_memory, without_crd},
};

/// Points a source at an image, and returns once the source has read that image.
async fn read(cluster: &Cluster, source: &str, image: &str) -> Result<()> {
    cluster.source(GLOBAL, source, json!({"image": image})).await?;
    let is_read = |source: &Value| {
        let connection = &source["status"]["connectionState"];
        connection["address"] == image && connection["lastObservedState"] == "READY"
    };
    cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, source, is_read).await.map(drop)
}

pub async fn measure(program: &Path, scale: Scale, figures: &mut Figures) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let real = unpack_real_catalog(folder.path())?;
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let neighbours: Vec<_> = (0..scale.of(100)).map(|number| format!("app{number}")).collect();
    let apps = neighbours.iter().map(String::as_str).chain(["alone", "held", "undone"]);
    let mut bundles: Vec<_> = apps.map(|app| without_crd(app, "1.0.0")).collect();
    try_join_all(bundles.iter().map(async |bundle| registry.push(&bundle.tag(), bundle.recipe()).await)).await?;
    let first = registry.push("main:first", image(&real, &registry.address, &bundles)?).await?;
    let ignored = image(&real, &registry.address, &bundles)?.data("/configs/.indexignore", "real");
    let ignored = registry.push("main:ignored", ignored).await?;
    let launch = cluster.olm_operator().program(program).args(cluster.all_roles().await?);
    let mut meter = Meter::start(&cluster, launch, figures)?;
    meter.operator.ready().await?;
    meter.settle().await?;

    meter.timed("pulling and reading the catalog", read(&cluster, "main", &first)).await?;
    for (workload, count) in [("the first list of all packages", 1), ("ten more lists", 10)] {
        let listing = async {
            for _ in 0..count {
                list_packages(&cluster).await?;
            }
            Ok(())
        };
        meter.timed(workload, listing).await?;
    }
    meter.timed("pulling and unpacking alone", read(&cluster, "ignored", &ignored)).await?;
    cluster.delete(kind::CATALOG_SOURCE, GLOBAL, "ignored").await?;
    many_sources(&cluster, &mut meter, &first, scale).await?;
    restart(&cluster, &mut meter).await?;

    for (namespace, apps) in [("one", &["alone".to_owned()][..]), ("many", &neighbours)] {
        cluster.namespace_with_group(namespace, json!({"targetNamespaces": [namespace]})).await?;
        try_join_all(apps.iter().map(|app| cluster.subscribe(namespace, app, json!({})))).await?;
    }
    all_have(&cluster, "Ready", "Succeeded", neighbours.len() + 1).await?;
    let mut publish = async |new: testbed::catalog::Bundle| {
        registry.push(&new.tag(), new.recipe()).await?;
        bundles.push(new);
        bundles.sort_by(|a, b| a.app.cmp(&b.app));
        registry.push(&format!("main:{}", bundles.len()), image(&real, &registry.address, &bundles)?).await
    };
    let changed = publish(without_crd("unrelated", "1.0.0")).await?;
    meter.settle().await?;
    meter.timed("a change to a package that nobody follows", read(&cluster, "main", &changed)).await?;
    for (namespace, app, whose) in [("one", "alone", "a Subscription that is alone"), ("many", "app0", "one of many")] {
        cluster.subscribe(namespace, app, json!({"spec": {"installPlanApproval": "Manual"}})).await?;
        let changed = publish(without_crd(app, "1.1.0")).await?;
        meter.settle().await?;
        let planning = async {
            read(&cluster, "main", &changed).await?;
            let waits = |it: &Value| condition(it, "InstallPlanPending")["reason"] == "RequiresApproval";
            cluster.wait_for(kind::SUBSCRIPTION, namespace, app, waits).await.map(drop)
        };
        meter.timed(&format!("from a change to a plan, for {whose}"), planning).await?;
    }

    let settings = |whose| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"of": whose}});
    cluster.create("one", settings("the admin")).await?;
    cluster.policy("alone", json!({"deny": [{"package": "alone", "versions": "1.1.0"}]})).await?;
    for app in ["held", "undone"] {
        cluster.subscribe("one", app, json!({})).await?;
        cluster.wait_ready("one", app, "1.0.0").await?;
    }
    publish(without_crd("held", "1.1.0").with(settings("the bundle"))).await?;
    read(&cluster, "main", &publish(without_crd("undone", "1.1.0")).await?).await?;
    cluster.wait_ready("one", "undone", "1.1.0").await?;
    let request = json!({"metadata": {"annotations": {"steward.dev/rollback": "undone.v1.1.0"}}});
    cluster.patch(kind::SUBSCRIPTION, "one", "undone", request).await?;
    cluster.wait_ready("one", "undone", "1.0.0").await?;
    let is_held = |it: &Value| condition(it, "UpgradeWithheld")["reason"] == "ForeignObject";
    cluster.wait_for(kind::SUBSCRIPTION, "one", "held", is_held).await?;
    meter.settle().await?;
    meter.held("30 s at rest, with a policy, a held upgrade and a rollback", 30).await.map(drop)
}

async fn many_sources(cluster: &Cluster, meter: &mut Meter<'_>, image: &str, scale: Scale) -> Result<()> {
    let names: Vec<_> = (1..scale.of(100)).map(|number| format!("copy{number}")).collect();
    meter.settle().await?;
    note_memory(meter, "with one source")?;
    let reading = async { try_join_all(names.iter().map(|name| read(cluster, name, image))).await.map(drop) };
    meter.timed("many more sources of the same image", reading).await?;
    note_memory(meter, "with those sources")?;
    try_join_all(names.iter().map(|name| cluster.delete(kind::CATALOG_SOURCE, GLOBAL, name))).await?;
    meter.settle().await
}

async fn restart(cluster: &Cluster, meter: &mut Meter<'_>) -> Result<()> {
    let connection = |source: &Value| source["status"]["connectionState"].clone();
    let before = connection(&cluster.get(kind::CATALOG_SOURCE, GLOBAL, "main").await?);
    meter.restart()?;
    let is_back = |now: &Value| connection(now) != before && connection(now)["lastObservedState"] == "READY";
    let waiting = async { cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, "main", is_back).await.map(drop) };
    meter.timed("a restart with a warm cache, until the source is READY", waiting).await.map(drop)
}
