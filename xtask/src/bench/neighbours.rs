//! What other people's objects cost olm-operator.

use std::{fs, path::Path};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use testbed::{Cluster, Kind, kind, olm, paths};

use super::{
    Scale,
    figures::Figures,
    olm::{Arena, Subject},
};

const NAMESPACES: usize = 20;

pub async fn measure(subject: &Subject, scale: Scale, figures: &mut Figures) -> Result<()> {
    let (arena, mut meter) = Arena::open(subject, figures).await?;
    let cluster = &arena.cluster;
    arena.prepare(&["solo".into()]).await?;
    for number in 0..NAMESPACES {
        cluster.create_namespace(&home(number)).await?;
    }
    let alone = meter.timed("neighbours: none yet", arena.install("solo", "solo")).await?;

    let crowd = [
        (kind::SECRET, scale.of(10_000)),
        (kind::CONFIG_MAP, scale.of(10_000)),
        (kind::ROLE_BINDING, scale.of(10_000)),
        (kind::DEPLOYMENT, scale.of(2_000)),
    ];
    let arrival = async {
        for (kind, count) in crowd {
            in_parallel(count, async |number| cluster.create(&home(number), stranger(kind, number)).await).await?;
        }
        match paths::bundles() {
            Some(bundles) => apply_bundle_crds(cluster, &bundles).await,
            None => Ok(()),
        }
    };
    meter.timed("neighbours: arriving", arrival).await?;
    let changes = async {
        for (kind, count) in crowd {
            let change = json!({"metadata": {"labels": {"changed": "true"}}});
            let patch = async |number| cluster.patch(kind, &home(number), &name(number), change.clone()).await;
            in_parallel(count / 10, patch).await?;
            in_parallel(count / 100, async |number| cluster.delete(kind, &home(number), &name(number)).await).await?;
        }
        Ok(())
    };
    let live = meter.timed("neighbours: changing", changes).await?;
    meter.restart()?;
    meter.operator.ready().await?;
    let restarted = meter.held("neighbours: restart", 10).await?;
    meter.figures.note("MiB that the neighbours add to the peak", live.peak.max(restarted.peak) - alone.peak);
    Ok(())
}

pub async fn in_parallel<T>(count: usize, each: impl AsyncFn(usize) -> Result<T>) -> Result<()> {
    stream::iter(0..count).map(Ok).try_for_each_concurrent(8, async |number| each(number).await.map(drop)).await
}

fn home(number: usize) -> String {
    format!("neighbour-{}", number % NAMESPACES)
}

fn name(number: usize) -> String {
    format!("stranger-{number}")
}

fn stranger(kind: Kind<'_>, number: usize) -> Value {
    let name = name(number);
    let content = json!({"content": "x".repeat(1024)});
    let mut object = match kind {
        kind::SECRET => json!({"stringData": content}),
        kind::CONFIG_MAP => json!({"data": content}),
        kind::DEPLOYMENT => json!({"spec": olm::deployment_spec(&name, "example.test/pause:1")}),
        _ => json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": home(number)}],
        }),
    };
    object["apiVersion"] = json!(kind.0);
    object["kind"] = json!(kind.1);
    object["metadata"] = json!({"name": name});
    object
}

/// Applies the CRDs of one bundle of each package, from `<package>/<version>/manifests`.
async fn apply_bundle_crds(cluster: &Cluster, bundles: &Path) -> Result<()> {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut count = 0;
    for bundle in children(bundles).filter_map(|package| children(&package).max()) {
        for file in children(&bundle.join("manifests")) {
            let yaml = fs::read_to_string(file)?;
            let says = |line| yaml.lines().any(|found| found == line);
            if says("kind: CustomResourceDefinition") && says("apiVersion: apiextensions.k8s.io/v1") {
                cluster.sandbox().write(&format!("crds/{count}.yaml"), &yaml)?;
                count += 1;
            }
        }
    }
    eprintln!("  applying {count} CRDs from {}", bundles.display());
    cluster.apply_crds(cluster.sandbox().dir().join("crds")).await
}
