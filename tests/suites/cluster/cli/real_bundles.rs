//! Published operators, from the folder in `STEWARD_BUNDLES`, which holds `<package>/<version>/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, ResourceExt, discovery};
use testbed::{Cluster, Workloads, eventually, kind, paths, text};

use super::{BAD_BUNDLE, TIMED_OUT, User};

/// The first package says so in `minKubeVersion`. The CRDs of the second use CEL's `format` library.
const NEED_KUBERNETES_1_31: [&str; 2] = ["cert-manager-operator", "kubernetes-nmstate-operator"];

fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    all.retain(|path| path.is_dir());
    // By number, so that 1.6.0 comes before 1.13.0.
    all.sort_by_key(|path| {
        (name(path).split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>(), path.clone())
    });
    Ok(all)
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Every bundle, by package and then by version.
pub fn folders(bundles: &Path) -> Result<Vec<PathBuf>> {
    Ok(children(bundles)?.iter().map(|package| children(package)).collect::<Result<Vec<_>>>()?.concat())
}

/// Every object but Events, which expire by themselves.
async fn inventory(cluster: &Cluster) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for group in discovery::Discovery::new(cluster.client()).run_aggregated().await?.groups() {
        for (resource, can) in group.resources_by_stability() {
            if can.supports_operation(discovery::verbs::DELETE) && resource.kind != "Event" {
                let api = Api::<DynamicObject>::all_with(cluster.client(), &resource);
                let objects = api.list_metadata(&ListParams::default()).await?;
                all.extend(
                    objects.iter().map(|it| {
                        format!("{} {}/{}", resource.kind, it.namespace().unwrap_or_default(), it.name_any())
                    }),
                );
            }
        }
    }
    Ok(all)
}

/// Waits until what the cluster has beyond `before` is what `may_stay` allows, and checks that nothing went missing.
async fn back_to(cluster: &Cluster, before: &BTreeSet<String>, may_stay: impl Fn(&str) -> bool) -> Result<()> {
    eventually("the leftovers to go", async || {
        let after = inventory(cluster).await?;
        let left: Vec<_> = after.difference(before).filter(|object| !may_stay(object)).collect();
        let missing: Vec<_> = before.difference(&after).collect();
        ensure!(left.is_empty() && missing.is_empty(), "left: {left:#?}\nmissing: {missing:#?}");
        Ok(())
    })
    .await
}

/// Deleting a CSV with kubectl leaves the CRDs, their ClusterRoles, and the Operator that lists them.
async fn keda_upgrades_and_leaves_only_its_crds(user: &User, bundles: &Path) -> Result<()> {
    let cluster = &user.cluster;
    cluster.namespace_with_group("keda", serde_json::json!({})).await?;
    let before = eventually("the namespace to be furnished", async || {
        let all = inventory(cluster).await?;
        let roles = all.iter().filter(|object| object.starts_with("ClusterRole /olm.og.")).count();
        ensure!(roles == 3 && all.contains("ServiceAccount keda/default"), "the group has {roles} roles");
        Ok(all)
    });
    let before = before.await?;
    assert_eq!(install_each(user, &bundles.join("keda")).await?, 3);
    cluster.delete(kind::CSV, "keda", "keda.v2.20.1").await?;
    let stays = |object: &str| match object.split_once(" /") {
        Some(("CustomResourceDefinition" | "APIService" | "ClusterRole", name)) => name.contains(".keda.sh"),
        _ => object == "Operator /keda.keda",
    };
    back_to(cluster, &before, stays).await?;
    user.run(&["uninstall", "keda", "--delete-crds", "--yes"]).await?.succeeds();
    cluster.delete(kind::NAMESPACE, "", "keda").await?;
    cluster.wait_gone(kind::NAMESPACE, "", "keda").await
}

#[tokio::test]
#[ignore = "needs STEWARD_BUNDLES"]
async fn they_install_in_version_order_and_uninstall_without_a_trace() -> Result<()> {
    let bundles = paths::outside("STEWARD_BUNDLES")?;
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let _controller = cluster.olm_operator().start().await?;
    let user = User { cluster: cluster.clone(), namespace: "keda".into() };
    let before = inventory(&cluster).await?;
    keda_upgrades_and_leaves_only_its_crds(&user, &bundles).await?;

    let special = ["keda", "prometheus", "packageserver", "web-terminal"];
    let mut packages = children(&bundles)?;
    packages.retain(|package| !special.contains(&name(package)));
    let mut left_out = 2;
    if cluster.client().apiserver_version().await?.minor == "30" {
        for too_new in NEED_KUBERNETES_1_31 {
            packages.retain(|package| name(package) != too_new);
            left_out += children(&bundles.join(too_new))?.len();
        }
    }
    // A few at a time, since every CRD costs the API server memory, and deleting a namespace is mostly waiting.
    let counts = stream::iter(&packages).map(async |package| {
        let mut succeeded = install_each(&user, package).await?;
        if name(package) == "devworkspace-operator" {
            succeeded += install_each(&user, &bundles.join("web-terminal")).await?;
            uninstall(&user.in_namespace("web-terminal")).await?;
        }
        uninstall(&user.in_namespace(name(package))).await.map(|()| succeeded)
    });
    let counts: Vec<_> = counts.buffer_unordered(3).try_collect().await?;
    assert_eq!(3 + counts.iter().sum::<usize>(), folders(&bundles)?.len() - left_out);

    let folder = |path: &str| bundles.join(path).display().to_string();
    let reason = "no current Kubernetes serves CustomResourceDefinition as apiextensions.k8s.io/v1beta1";
    user.run(&["install", &folder("prometheus/0.22.2")]).await?.ends(BAD_BUNDLE, &[reason]).without_writing();

    // Last, since no namespace can be deleted while an APIService is down.
    let user = user.in_namespace("packageserver");
    let api = "APIService v1.packages.operators.coreos.com";
    let install = ["install", &folder("packageserver/0.18.1"), "--timeout", "1s"];
    user.run(&install).await?.ends(TIMED_OUT, &[]);
    super::status::blocked_by(&user, "packageserver", api, "").await?;
    user.run(&install).await?.ends(TIMED_OUT, &[api]);
    uninstall(&user).await?;
    back_to(&cluster, &before, |_| false).await
}

/// Installs a package's versions in turn, in a namespace of its name, and counts them.
async fn install_each(user: &User, package: &Path) -> Result<usize> {
    let user = user.in_namespace(name(package));
    let versions = children(package)?;
    for version in &versions {
        user.run(&["install", &version.display().to_string()]).await?.succeeds();
        let csvs = user.cluster.list(kind::CSV, &user.namespace, "!olm.copiedFrom").await?;
        let states: Vec<_> = csvs.iter().map(|it| (text(it, "/spec/version"), text(it, "/status/phase"))).collect();
        assert_eq!(states, [(name(version), "Succeeded")]);
    }
    Ok(versions.len())
}

/// Uninstalls the one operator of the namespace, by the name that `status` gives it.
async fn uninstall(user: &User) -> Result<()> {
    let listed = serde_json::from_str(&user.run(&["status", "-o", "json"]).await?.succeeds().stdout)?;
    user.run(&["uninstall", text(&listed, "/operators/0/package"), "--delete-crds", "--yes"]).await?.succeeds();
    Ok(())
}
