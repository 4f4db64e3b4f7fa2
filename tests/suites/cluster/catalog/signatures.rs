//! The how-to on signatures with the real cosign, and then a controller under the policy that the how-to has written.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::catalog::{self, GLOBAL, Registry};
use testbed::{Cluster, Tool, Workloads, condition, kind, output, paths, text};

use super::chain;

/// Writes the form of signature that is cosign 3's default, with no transparency log.
const SIGN_AS_BUNDLE: &str = r#"
    echo '{"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}' > services.json
    echo '{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}' > roots.json
    cosign sign --yes --key cosign.key --signing-config services.json --trusted-root roots.json"#;

async fn shell(cluster: &Cluster, registry: &Registry, script: &str) -> Result<()> {
    let programs = [paths::binary("olm-operator")?, Tool::Cosign.path().await?];
    let folders = programs.iter().filter_map(|program| program.parent()).chain(["/usr/bin".as_ref(), "/bin".as_ref()]);
    let mut shell = cluster.command("bash");
    shell.env("PATH", std::env::join_paths(folders)?).env("REGISTRY", &registry.address).env("COSIGN_PASSWORD", "");
    output(shell.current_dir(cluster.sandbox().dir()).args(["-euxo", "pipefail", "-c", script])).await.map(drop)
}

fn is_refused(source: &Value, condition_type: &str) -> bool {
    text(condition(source, condition_type), "/message").contains("signature policy")
}

#[tokio::test]
async fn only_what_is_signed_is_used() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let mut registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let image = registry.publish("catalog", &catalog::example()).await?;
    let unsigned = registry.publish("unsigned", &chain("unsigned", &["1.0.0"])).await?;
    let page = std::fs::read_to_string(paths::workspace("docs/how-to/signatures.md"))?;
    let script: String = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n")).collect();
    shell(&cluster, &registry, &script).await.context("docs/how-to/signatures.md")?;

    // What a controller without the policy has cached must not count under the policy.
    let lenient = cluster.olm_operator().args(cluster.all_roles().await?).start().await?;
    cluster.create_namespace("cached").await?;
    cluster.offer("cached", "main", &unsigned).await?;
    drop(lenient);
    let policy = format!("--signature-policy={}", cluster.sandbox().dir().join("policy.json").display());
    let mut operator = cluster.olm_operator().args(cluster.all_roles().await?).args([policy]).start().await?;
    cluster.wait_for(kind::CATALOG_SOURCE, "cached", "main", |it| is_refused(it, "CatalogUnavailable")).await?;

    cluster.offer(GLOBAL, "main", &image).await?;
    tokio::try_join!(no_pod_serves_what_is_refused(&cluster, &registry, &unsigned), async {
        cluster.namespace_with_group("shop", json!({"targetNamespaces": ["shop"]})).await?;
        cluster.subscribe("shop", "database", json!({})).await?;
        cluster.wait_ready("shop", "database", "2.0.0").await
    })?;

    registry.publish("catalog", &chain("later", &["1.0.0"])).await?;
    let source = cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, "main", |it| is_refused(it, "PollFailed")).await?;
    assert_eq!(source["status"]["connectionState"]["lastObservedState"], "READY");
    shell(&cluster, &registry, &format!("{SIGN_AS_BUNDLE} {image}")).await?;
    cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, "main", |it| !is_refused(it, "PollFailed")).await?;
    cluster.namespace_with_group("later", json!({"targetNamespaces": ["later"]})).await?;
    cluster.subscribe("later", "later", json!({})).await?;
    let names_the_bundle = |it: &Value| {
        let conditions = it["status"]["conditions"].to_string();
        conditions.contains("later-bundle") && conditions.contains("has no signature")
    };
    cluster.wait_for(kind::SUBSCRIPTION, "later", "later", names_the_bundle).await?;
    ensure!(cluster.list(kind::CSV, "later", "!olm.copiedFrom").await?.is_empty(), "an unsigned bundle is installed");

    // What has met the policy is still served from the cache.
    registry.process.kill();
    operator.restart().await?;
    let is_down = |it: &Value| text(condition(it, "PollFailed"), "/message").contains("cannot pull");
    let source = cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, "main", is_down).await?;
    assert_eq!(source["status"]["connectionState"]["lastObservedState"], "READY");
    Ok(())
}

async fn no_pod_serves_what_is_refused(cluster: &Cluster, registry: &Registry, unsigned: &str) -> Result<()> {
    let label = "operators.operatorframework.io.index.database.v1";
    let sqlite = registry.push("sqlite:1", Recipe::new().label(label, "/index.db")).await?;
    shell(cluster, registry, &format!("{SIGN_AS_BUNDLE} {sqlite}")).await?;
    cluster.create_namespace("pods").await?;
    cluster.source("pods", "sqlite", json!({"image": sqlite})).await?;
    let mut asking = super::object(kind::CATALOG_SOURCE.0, "CatalogSource", "asking");
    asking["metadata"]["annotations"] = json!({"steward.dev/pull": "pods"});
    asking["spec"] = json!({"sourceType": "grpc", "image": unsigned});
    cluster.create("pods", asking).await?;
    for name in ["sqlite", "asking"] {
        cluster.wait_for(kind::CATALOG_SOURCE, "pods", name, |it| is_refused(it, "CatalogUnavailable")).await?;
    }
    ensure!(cluster.list(kind::POD, "pods", "olm.catalogSource").await?.is_empty(), "a refused catalog has a pod");
    Ok(())
}
