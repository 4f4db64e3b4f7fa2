//! CatalogSources whose images the process pulls, and the objects of those that get a pod. No pod runs here.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::catalog::{FOLDER_LABEL, bundle};
use testbed::{Cluster, Workloads, condition, eventually, kind, text};

use super::{App, Site, chain, object};
use crate::mock::{self, reply};

#[tokio::test]
async fn a_source_is_pulled_with_its_own_means_and_outlasts_its_registry() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let own = [format!("--registry-mirror=127.0.0.1:1/far={}", registry.address), "--cache-size=2".into()];
    let operator = cluster.olm_operator().args(cluster.all_roles().await?).args(own).start().await?;
    let mut site = Site { cluster, registry, operator };
    tokio::try_join!(
        a_pull_secret_counts_only_in_its_own_namespace(&site),
        one_bundle_is_a_catalog_that_follows_its_tag(&site),
        a_mirror_is_tried_first_and_a_huge_image_costs_only_its_source(&site),
        an_image_that_is_no_file_based_catalog_gets_a_pod(&site),
        a_config_map_is_waited_for_and_a_foreign_service_is_left_alone(&site),
    )?;

    let (cluster, image) = (&site.cluster, site.registry.publish("lasting", &chain("lasting", &["1.0.0"])).await?);
    cluster.create_namespace("lasting").await?;
    cluster.offer("lasting", "main", &image).await?;
    let mut audit = cluster.audit(site.operator.user())?;
    tokio::time::sleep(Duration::from_secs(7)).await;
    let polling = audit.take()?.only(|request| request.namespace == "lasting");
    assert!(polling.count() <= 5, "a poll of an unchanged catalog makes one request at most: {polling}");

    site.registry.process.kill();
    site.operator.restart().await?;
    let has_failed = |source: &Value| condition(source, "PollFailed")["status"] == "True";
    let source = cluster.wait_for(kind::CATALOG_SOURCE, "lasting", "main", has_failed).await?;
    assert_eq!(source["status"]["connectionState"]["lastObservedState"], "READY");
    eventually("the listing", async || cluster.kubectl(&["get", "packagemanifest", "lasting", "-n", "lasting"]).await)
        .await
        .map(drop)
}

async fn says(cluster: &Cluster, namespace: &str, name: &str, words: &str) -> Result<Value> {
    cluster.wait_for(kind::CATALOG_SOURCE, namespace, name, |source| source["status"].to_string().contains(words)).await
}

async fn a_pull_secret_counts_only_in_its_own_namespace(site: &Site) -> Result<()> {
    site.registry.publish("private", &chain("private", &["1.0.0"])).await?;
    let (cluster, behind, auth) = (&site.cluster, site.registry.address.clone(), BASE64_STANDARD.encode("user:right"));
    let header = format!("Basic {auth}");
    let guard = mock::serve(move |request, _| match request.split(' ').nth(1) {
        Some(path) if request.contains(&header) => reply(&format!("307 Moved\r\nlocation: http://{behind}{path}"), ""),
        _ => reply("401 Unauthorized\r\nwww-authenticate: Basic realm=\"test\"", ""),
    })?;
    for namespace in ["keeper", "borrower"] {
        cluster.create_namespace(namespace).await?;
        cluster.source(namespace, "main", json!({"image": format!("{guard}/private"), "secrets": ["login"]})).await?;
        says(cluster, namespace, "main", "refused access").await?;
    }
    let mut secret = object("v1", "Secret", "login");
    secret["stringData"] = json!({".dockerconfigjson": json!({"auths": {&guard: {"auth": auth}}}).to_string()});
    cluster.create("keeper", secret).await?;
    let source = cluster.wait_connection("keeper", "main", "READY").await?;
    assert!(text(condition(&source, "ImagePulled"), "/message").starts_with("sha256:"), "{source}");

    cluster
        .source(
            "borrower",
            "later",
            json!({"image": format!("{guard}/private"), "secrets": ["login", "../keeper/login"]}),
        )
        .await?;
    says(cluster, "borrower", "later", "refused access").await?;
    assert!(!site.operator.log().contains(&auth));
    Ok(())
}

async fn one_bundle_is_a_catalog_that_follows_its_tag(site: &Site) -> Result<()> {
    let app = App { cluster: &site.cluster, registry: &site.registry, name: "single" };
    site.cluster.namespace_with_group("single", json!({"targetNamespaces": ["single"]})).await?;
    app.subscribe("single", json!({}), &[]).await?;
    for version in ["1.0.0", "2.0.0"] {
        let image = site.registry.push("single:latest", bundle("single", version).recipe()).await?;
        site.cluster.offer("single", "main", &image).await?;
        app.runs("single", version).await?;
    }
    Ok(())
}

async fn a_mirror_is_tried_first_and_a_huge_image_costs_only_its_source(site: &Site) -> Result<()> {
    let huge = Recipe::new().data("/configs/catalog.json", vec![b' '; 3 << 20]).label(FOLDER_LABEL, "/configs");
    let (cluster, huge) = (&site.cluster, site.registry.push("huge:1", huge.compressed()).await?);
    site.registry.publish("mirrored", &chain("mirrored", &["1.0.0"])).await?;
    cluster.create_namespace("mirrored").await?;
    cluster.source("mirrored", "huge", json!({"image": huge})).await?;
    says(cluster, "mirrored", "huge", "does not fit into the cache of 2 MiB").await?;
    cluster.source("mirrored", "main", json!({"image": "127.0.0.1:1/far/mirrored", "updateStrategy": {}})).await?;
    cluster.wait_connection("mirrored", "main", "READY").await.map(drop)
}

async fn only_pod(cluster: &Cluster, namespace: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    eventually("one registry pod", async || {
        let pods = cluster.list(kind::POD, namespace, "olm.catalogSource").await?;
        anyhow::ensure!(pods.len() == 1, "there are {}", pods.len());
        pods.into_iter().find(&holds).context("it is another")
    })
    .await
}

async fn an_image_that_is_no_file_based_catalog_gets_a_pod(site: &Site) -> Result<()> {
    let label = "operators.operatorframework.io.index.database.v1";
    let (cluster, image) =
        (&site.cluster, site.registry.push("sqlite:1", Recipe::new().label(label, "/index.db")).await?);
    cluster.create_namespace("sqlite").await?;
    cluster.source("sqlite", "main", json!({"image": image, "secrets": ["first"]})).await?;
    says(cluster, "sqlite", "main", "the image is an SQLite catalog").await?;
    let pod = only_pod(cluster, "sqlite", |pod| pod["spec"]["imagePullSecrets"] == json!([{"name": "first"}])).await?;

    cluster.set_status(kind::POD, "sqlite", text(&pod, "/metadata/name"), json!({"phase": "Failed"})).await?;
    only_pod(cluster, "sqlite", |new| new["metadata"]["uid"] != pod["metadata"]["uid"]).await?;
    let added = json!({"imagePullSecrets": [{"name": "first"}, {"name": "foreign"}]});
    cluster.patch(kind::SERVICE_ACCOUNT, "sqlite", "main", added).await?;
    cluster.source("sqlite", "main", json!({"image": image, "secrets": ["second"]})).await?;
    let expected = json!([{"name": "foreign"}, {"name": "second"}]);
    only_pod(cluster, "sqlite", |pod| pod["spec"]["imagePullSecrets"] == expected).await.map(drop)
}

async fn a_config_map_is_waited_for_and_a_foreign_service_is_left_alone(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    cluster.create_namespace("taken").await?;
    let mut service = object("v1", "Service", "main");
    service["spec"] = json!({"ports": [{"port": 80}]});
    let service = cluster.create("taken", service).await?;
    cluster.create("taken", object("v1", "ServiceAccount", "main-configmap-server")).await?;
    let mut source = object(kind::CATALOG_SOURCE.0, "CatalogSource", "main");
    source["spec"] = json!({"sourceType": "configmap", "configMap": "late"});
    cluster.create("taken", source).await?;
    says(cluster, "taken", "main", "failed to get catalog config map late").await?;

    cluster.create("taken", object("v1", "ConfigMap", "late")).await?;
    says(cluster, "taken", "main", "Service taken/main exists and belongs to somebody else").await?;
    assert_eq!(cluster.get(kind::SERVICE, "taken", "main").await?, service);
    cluster.delete(kind::SERVICE, "taken", "main").await?;
    let pod = only_pod(cluster, "taken", Value::is_object).await?;
    let account = cluster.get(kind::SERVICE_ACCOUNT, "taken", text(&pod, "/spec/serviceAccountName")).await?;
    assert!(account["metadata"]["ownerReferences"].is_null(), "a user's account would go with the source");
    let edited = cluster.patch(kind::CONFIG_MAP, "taken", "late", json!({"data": {"packages": ""}})).await?;
    let serves_it = |pod: &Value| {
        pod["metadata"]["labels"]["olm.configMapResourceVersion"] == edited["metadata"]["resourceVersion"]
    };
    only_pod(cluster, "taken", serves_it).await.map(drop)
}
