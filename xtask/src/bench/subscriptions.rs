//! All roles in one process, with direct pulls, and many Subscriptions beside the real catalog.

use std::{net::Ipv4Addr, path::Path, time::Duration};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads,
    catalog::{self, Bundle, FOLDER_LABEL, GLOBAL, bundle},
    condition, kind, within,
};

use super::{Scale, catalog::unpack_real_catalog, figures::Figures, meter::Meter};

pub const PATIENCE: Duration = Duration::from_secs(900);

/// The real catalog's bundles cannot be pulled, so made-up packages are added to it, and those are subscribed to.
pub fn image(real: &Path, registry: &str, bundles: &[Bundle]) -> Result<Recipe> {
    let mut recipe = Recipe::new().label(FOLDER_LABEL, "/configs");
    for versions in bundles.chunk_by(|a, b| a.app == b.app) {
        recipe =
            recipe.data(&format!("/configs/made-up-{}.json", versions[0].app), catalog::catalog(registry, versions));
    }
    for entry in ignore::Walk::new(real) {
        let path = entry?.into_path();
        if path.is_file() {
            recipe = recipe.file(&format!("/configs/real/{}", path.strip_prefix(real)?.display()), &path)?;
        }
    }
    Ok(recipe)
}

/// A bundle with no CRD. The API server's work on CRDs would otherwise dwarf what is measured.
pub fn without_crd(app: &str, version: &str) -> Bundle {
    let mut bundle = bundle(app, version);
    bundle.csv["spec"]["customresourcedefinitions"] = json!({});
    bundle.objects.clear();
    bundle
}

pub async fn measure(program: &Path, scale: Scale, figures: &mut Figures) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let real = unpack_real_catalog(folder.path())?;
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let apps: Vec<_> = (0..=scale.of(50)).map(|number| format!("app{number}")).collect();
    let bundles: Vec<_> = apps.iter().map(|app| without_crd(app, "1.0.0")).collect();
    for bundle in &bundles {
        registry.push(&bundle.tag(), bundle.recipe()).await?;
        cluster.namespace_with_group(&bundle.app, json!({"targetNamespaces": [bundle.app]})).await?;
    }
    let reference = registry.push("main:latest", image(&real, &registry.address, &bundles)?).await?;
    let mut meter =
        Meter::start(&cluster, cluster.olm_operator().program(program).args(cluster.all_roles().await?), figures)?;
    meter.operator.ready().await?;
    meter.settle().await?;

    note_memory(&mut meter, "on an empty cluster")?;

    cluster.source(GLOBAL, "main", json!({"image": reference})).await?;
    cluster.wait_connection(GLOBAL, "main", "READY").await?;
    list_packages(&cluster).await?;
    meter.settle().await?;
    note_memory(&mut meter, "with the catalog")?;
    let planning = async {
        cluster.subscribe(&apps[0], &apps[0], json!({})).await?;
        cluster
            .wait_for(kind::SUBSCRIPTION, &apps[0], &apps[0], |it| it["status"]["installPlanRef"].is_object())
            .await
            .map(drop)
    };
    meter.timed("all roles: from a Subscription to its plan", planning).await?;
    let installing = async {
        try_join_all(apps[1..].iter().map(|app| cluster.subscribe(app, app, json!({})))).await?;
        all_have(&cluster, "Ready", "Succeeded", apps.len()).await
    };
    meter.timed("all roles: Subscriptions in many namespaces, until Ready", installing).await?;
    note_memory(&mut meter, "with those Subscriptions")?;

    // These Subscriptions wait for approval, so that they cost the cluster no Deployments.
    let others = (0..scale.of(450)).map(|number| format!("other{number}"));
    let subscribe = async |namespace: String| {
        cluster.namespace_with_group(&namespace, json!({"targetNamespaces": [namespace]})).await?;
        cluster.subscribe(&namespace, &apps[0], json!({"spec": {"installPlanApproval": "Manual"}})).await
    };
    stream::iter(others).map(subscribe).buffer_unordered(8).try_collect::<()>().await?;
    all_have(&cluster, "InstallPlanPending", "RequiresApproval", scale.of(450)).await?;
    meter.settle().await?;
    meter.held("all roles: 30 s at rest", 30).await?;
    note_memory(&mut meter, "with those that wait too")?;

    cluster
        .source(GLOBAL, "main", json!({"image": reference, "updateStrategy": {"registryPoll": {"interval": "10s"}}}))
        .await?;
    meter.settle().await?;
    meter.held("all roles: three polls of an unchanged catalog", 30).await.map(drop)
}

pub async fn list_packages(cluster: &Cluster) -> Result<String> {
    cluster.kubectl(&["get", "--raw=/apis/packages.operators.coreos.com/v1/namespaces/olm/packagemanifests"]).await
}

pub fn note_memory(meter: &mut Meter<'_>, when: &str) -> Result<()> {
    meter.figures.note(&format!("all roles: resident MiB {when}"), meter.operator.resident_mib()?);
    meter.figures.note(&format!("all roles: mapped MiB {when}"), meter.operator.mapped_mib()?);
    Ok(())
}

pub async fn all_have(cluster: &Cluster, type_: &str, reason: &str, count: usize) -> Result<()> {
    let look = async || {
        let has_it = |subscription: &&Value| condition(subscription, type_)["reason"] == reason;
        let found = cluster.list(kind::SUBSCRIPTION, "", "").await?.iter().filter(has_it).count();
        ensure!(found == count, "{found} of {count}");
        Ok(())
    };
    within(PATIENCE, reason, look).await
}
