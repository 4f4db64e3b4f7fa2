//! From the files of a release to running operators, first with direct pulls and then through pods and Jobs.

mod memory;
mod mirror;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::catalog::{self, FOLDER_LABEL, bundle};
use testbed::{Node, Tool, condition, eventually, image::Recipe, kind, output, paths, text, with_shared_libraries};

const OLM: &str = "olm-operator";
const VERSION: &str = env!("CARGO_PKG_VERSION");

async fn helm(node: &Node, verb: &str, chart: &str, flags: &[&str]) -> Result<String> {
    let mut helm = node.command(Tool::Helm.path().await?);
    helm.args([verb, chart, &format!("oci://{}/steward/charts/{chart}", Node::REGISTRY), "--version", VERSION]);
    output(helm.args(["--namespace", chart, "--plain-http", "--wait", "--timeout=3m"]).args(flags)).await
}

async fn pods(node: &Node, namespace: &str, selector: &str) -> Result<Vec<String>> {
    Ok(node
        .list(kind::POD, namespace, selector)
        .await?
        .iter()
        .map(|pod| text(pod, "/metadata/uid").to_owned())
        .collect())
}

#[tokio::test]
async fn a_release_leads_from_nothing_to_a_subscribed_operator_and_a_dns_report() -> Result<()> {
    let node = Node::turn().await?;
    node.install_coredns().await?;
    let files = node.sandbox().dir().join("release");
    let prefix = format!("{}/steward", Node::REGISTRY);
    let mut xtask = tokio::process::Command::new(paths::binary("xtask")?);
    xtask.args(["release", "--registry", &prefix, "--output"]).arg(&files);
    output(xtask.arg("--prebuilt").arg(paths::image_programs()?)).await?;
    let unpack = format!("sha256sum --check SHA256SUMS && tar -xzf {OLM}-{VERSION}-linux-amd64.tar.gz");
    output(node.command("sh").current_dir(&files).args(["-c", &unpack])).await?;
    for chart in [OLM, "dns-status-operator"] {
        for (file, has_crds) in [("crds", true), ("install", false)] {
            let manifest = files.join(format!("{chart}-{file}.yaml")).display().to_string();
            let applied = node.kubectl(&["apply", "--dry-run=client", "-f", &manifest]).await?;
            assert!(applied.lines().all(|line| line.starts_with("customresourcedefinition") == has_crds), "{applied}");
        }
        helm(&node, "install", chart, &["--create-namespace"]).await?;
    }
    node.wait_for(kind::DNS_REPORT, "", "cluster", |report| condition(report, "Available")["status"] == "True").await?;

    let registry = node.registry(Node::ADDRESS.parse()?).await?;
    let image = registry.publish("main", &catalog::example()).await?;
    for version in ["1.1.0", "2.0.0"] {
        node.push_pause(&format!("example.test/pause:{version}")).await?;
    }
    let values =
        json!({"catalogs": [{"name": "main", "image": image}], "pull": {"plainHttpRegistries": [registry.address]}});
    let values = format!("--values={}", node.sandbox().write("values.json", values.to_string())?.display());
    helm(&node, "upgrade", OLM, &[&values]).await?;
    let command_line = async |line: &str| output(node.command(files.join(OLM)).args(line.split(' '))).await;
    eventually("the listing", async || {
        ensure!(command_line("search shop").await?.contains("Runs web shops"));
        Ok(())
    })
    .await?;
    command_line("install shop -n operators").await?;
    assert_eq!((pods(&node, "", "olm.managed").await?.len(), node.list(kind::JOB, "", "").await?.len()), (0, 0));

    pods_and_jobs_run_our_image_and_outlast_a_hand_over(&node).await?;

    node.release(OLM).helm("uninstall", &["--wait", "--no-hooks"]).await?;
    node.wait_gone(kind::API_SERVICE, "", "v1.packages.operators.coreos.com").await
}

async fn pods_and_jobs_run_our_image_and_outlast_a_hand_over(node: &Node) -> Result<()> {
    let mut large = bundle("large", "1.1.0");
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["first", "second"] {
        let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect();
        large = large.with(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"noise": noise}}),
        );
    }
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"a": "1"}});
    large = large.with(login);
    // Our program is copied into both of these images, and a debug build needs its libraries there.
    let program = paths::image_programs()?.join(OLM);
    with_shared_libraries(large.recipe(), &program)?
        .build()?
        .push(&format!("{}/{}", Node::REGISTRY, large.tag()))
        .await?;
    let catalog = Recipe::new()
        .data("/configs/catalog.json", catalog::catalog("example.test", &[large]))
        .label(FOLDER_LABEL, "/configs");
    with_shared_libraries(catalog, &program)?.build()?.push(&format!("{}/pods:1", Node::REGISTRY)).await?;

    node.namespace_with_group("pods", json!({"targetNamespaces": ["pods"]})).await?;
    let config = json!({"securityContextConfig": "restricted", "extractContent": {"catalogDir": "/configs"}});
    let metadata = json!({"name": "main", "annotations": {"steward.dev/pull": "pods"}});
    let spec = json!({"sourceType": "grpc", "image": "example.test/pods:1", "grpcPodConfig": config});
    node.create(
        "pods",
        json!({"apiVersion": kind::CATALOG_SOURCE.0, "kind": "CatalogSource", "metadata": metadata, "spec": spec}),
    )
    .await?;
    node.wait_connection("pods", "main", "READY").await?;
    node.subscribe("pods", "large", json!({"spec": {"sourceNamespace": "pods"}})).await?;
    node.wait_ready("pods", "large", "1.1.0").await?;
    assert_eq!(node.get(kind::SECRET, "pods", "login").await?["data"]["a"], "MQ==");
    let unpacked = node.list(kind::CONFIG_MAP, "pods", "olm.managed").await?;
    let entries = unpacked.iter().filter_map(|config_map| config_map["binaryData"].as_object()).flatten();
    assert_eq!(entries.filter(|(_, entry)| *entry == "").count(), 1, "the Secret's file is in no ConfigMap");

    // The pod is left as another catalog operator would have made it: with its own hash, and not our mark.
    let deployment = format!("deployment/{OLM}");
    node.kubectl(&["scale", "-n", OLM, &deployment, "--replicas=0"]).await?;
    eventually("the stop", async || {
        ensure!(pods(node, OLM, "").await?.is_empty());
        Ok(())
    })
    .await?;
    let selector = "olm.catalogSource=main";
    node.kubectl(&["label", "-n", "pods", "pods", "-l", selector, "--overwrite", "olm.pod-spec-hash=theirs"]).await?;
    node.kubectl(&["annotate", "-n", "pods", "pods", "-l", selector, "steward.dev/registry-pod-"]).await?;
    let before = pods(node, "pods", selector).await?;
    let source = node.get(kind::CATALOG_SOURCE, "pods", "main").await?;
    node.kubectl(&["scale", "-n", OLM, &deployment, "--replicas=1"]).await?;
    let connection = |source: &Value| source["status"]["connectionState"].clone();
    let has_reconnected =
        |now: &Value| connection(now) != connection(&source) && connection(now)["lastObservedState"] == "READY";
    node.wait_for(kind::CATALOG_SOURCE, "pods", "main", has_reconnected).await?;
    assert_eq!((before.len(), pods(node, "pods", selector).await?), (1, before));
    Ok(())
}
