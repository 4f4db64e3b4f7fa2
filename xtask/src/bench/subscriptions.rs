//! All roles in one process, with direct pulls, on the real catalog.

use std::{net::Ipv4Addr, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads,
    catalog::{self, Bundle, FOLDER_LABEL, GLOBAL, bundle},
    condition, kind, paths, within,
};

use super::{Scale, figures::Figures, meter::Meter};

const PATIENCE: Duration = Duration::from_secs(900);

/// The real catalog's bundles cannot be pulled, so made-up packages are added to it, and those are subscribed to.
fn image(real: &Path, registry: &str, bundles: &[Bundle]) -> Result<Recipe> {
    let mut recipe = Recipe::new()
        .data("/configs/made-up.json", catalog::catalog(registry, bundles))
        .label(FOLDER_LABEL, "/configs");
    for entry in ignore::Walk::new(real) {
        let path = entry?.into_path();
        if path.is_file() {
            recipe = recipe.file(&format!("/configs/{}", path.strip_prefix(real)?.display()), &path)?;
        }
    }
    Ok(recipe)
}

pub async fn measure(program: &Path, scale: Scale, figures: &mut Figures) -> Result<()> {
    let real = tempfile::tempdir()?;
    let unpacked = Command::new("tar")
        .arg("-xf")
        .arg(paths::catalogs()?.join("community-full.tar.xz"))
        .current_dir(&real)
        .status();
    ensure!(unpacked.context("starting tar")?.success(), "cannot unpack the catalog; this needs tar and xz");

    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let apps: Vec<_> = (0..=scale.of(50)).map(|number| format!("app{number}")).collect();
    let without_crd = |app: &String| {
        let mut bundle = bundle(app, "1.0.0");
        (bundle.csv["spec"]["customresourcedefinitions"], bundle.objects) = (json!({}), Vec::new());
        bundle
    };
    let mut bundles: Vec<_> = apps.iter().map(without_crd).collect();
    for bundle in &bundles {
        registry.push(&bundle.tag(), bundle.recipe()).await?;
        cluster.namespace_with_group(&bundle.app, json!({"targetNamespaces": [bundle.app]})).await?;
    }
    let reference = registry.push("main:latest", image(real.path(), &registry.address, &bundles)?).await?;
    let mut meter =
        Meter::start(&cluster, cluster.olm_operator().program(program).args(cluster.all_roles().await?), figures)?;
    meter.operator.ready().await?;
    meter.settle().await?;

    note_memory(&mut meter, "on an empty cluster")?;

    let reading = async {
        cluster.source(GLOBAL, "main", json!({"image": reference})).await?;
        cluster.wait_connection(GLOBAL, "main", "READY").await.map(drop)
    };
    meter.timed("all roles: pulling and reading the catalog", reading).await?;
    note_memory(&mut meter, "with the catalog")?;
    let listing = async {
        cluster.kubectl(&["get", "--raw=/apis/packages.operators.coreos.com/v1/packagemanifests"]).await.map(drop)
    };
    meter.timed("all roles: the first list of all packages", listing).await?;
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
        all_have(&cluster, "Succeeded", apps.len()).await
    };
    meter.timed("all roles: Subscriptions in many namespaces, until Ready", installing).await?;
    note_memory(&mut meter, "with those Subscriptions")?;

    // These wait for approval, so that they cost the cluster no Deployments.
    let others = (0..scale.of(450)).map(|number| format!("other{number}"));
    let subscribe = async |namespace: String| {
        cluster.namespace_with_group(&namespace, json!({"targetNamespaces": [namespace]})).await?;
        cluster.subscribe(&namespace, &apps[0], json!({"spec": {"installPlanApproval": "Manual"}})).await
    };
    stream::iter(others).map(subscribe).buffer_unordered(8).try_collect::<()>().await?;
    all_have(&cluster, "RequiresApproval", scale.of(450)).await?;
    meter.settle().await?;
    meter.held("all roles: 30 s at rest", 30).await?;
    note_memory(&mut meter, "with those that wait too")?;

    cluster
        .source(GLOBAL, "main", json!({"image": reference, "updateStrategy": {"registryPoll": {"interval": "10s"}}}))
        .await?;
    meter.settle().await?;
    meter.held("all roles: three polls of an unchanged catalog", 30).await?;
    bundles.push(bundle("unrelated", "1.0.0"));
    registry.push("main:latest", image(real.path(), &registry.address, &bundles)?).await?;
    meter.reset()?;
    let changing = within(PATIENCE, "the new package", async || {
        cluster.kubectl(&["get", "packagemanifest", "unrelated"]).await.map(drop)
    });
    meter.timed("all roles: a change to a package that nobody follows", changing).await.map(drop)
}

fn note_memory(meter: &mut Meter<'_>, when: &str) -> Result<()> {
    meter.figures.note(&format!("all roles: resident MiB {when}"), meter.operator.resident_mib()?);
    meter.figures.note(&format!("all roles: mapped MiB {when}"), meter.operator.mapped_mib()?);
    Ok(())
}

async fn all_have(cluster: &Cluster, reason: &str, count: usize) -> Result<()> {
    let look = async || {
        let has_it = |subscription: &&Value| condition(subscription, "Ready")["reason"] == reason;
        let found = cluster.list(kind::SUBSCRIPTION, "", "").await?.iter().filter(has_it).count();
        ensure!(found == count, "{found} of {count}");
        Ok(())
    };
    within(PATIENCE, reason, look).await
}
