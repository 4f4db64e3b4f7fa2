//! CatalogSources whose images the process pulls, and the objects of those that get a pod. No pod runs here.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::catalog::{FOLDER_LABEL, GLOBAL, bundle};
use testbed::{Cluster, Workloads, condition, eventually, kind, olm, text};

use super::{App, Site, chain, object};
use crate::mock::{self, reply};

#[tokio::test]
async fn a_source_is_pulled_with_its_own_means_and_outlasts_its_registry() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let own = [
        format!("--registry-mirror=127.0.0.1:1/far={}", registry.address),
        "--cache-size=2".into(),
        format!("--pull-secret={GLOBAL}/global"),
        "--pull-secret-namespaces=other,trusted".into(),
    ];
    let operator = cluster.olm_operator().args(cluster.all_roles().await?).args(own).start().await?;
    let mut site = Site { cluster, registry, operator };
    tokio::try_join!(
        a_pull_secret_counts_only_in_its_own_namespace(&site),
        the_global_secret_counts_where_the_admin_says_and_only_those_who_may_pull_share(&site),
        a_tag_that_moves_to_garbage_keeps_its_catalog(&site),
        one_bundle_is_a_catalog_that_follows_its_tag(&site),
        a_mirror_is_tried_first_and_a_huge_image_costs_only_its_source(&site),
        an_image_that_is_no_file_based_catalog_gets_a_pod(&site),
        a_config_map_is_waited_for_and_a_foreign_service_is_left_alone(&site),
    )?;
    openshifts_mirrors_and_blocked_registries_count_at_once(&site).await?;

    let cluster = &site.cluster;
    let image = site.registry.publish("lasting", &chain("lasting", &["1.0.0"])).await?;
    cluster.create_namespace("lasting").await?;
    cluster.offer("lasting", "main", &image).await?;
    let last_poll = |source: &Value| source["status"]["latestImageRegistryPoll"].clone();
    let first_poll = last_poll(&cluster.get(kind::CATALOG_SOURCE, "lasting", "main").await?);
    let mut audit = cluster.audit(site.operator.user())?;
    tokio::time::sleep(Duration::from_secs(7)).await;
    let polling = audit.take()?.only(|request| request.namespace == "lasting");
    assert!(polling.count() <= 5, "a poll of an unchanged catalog makes one request at most: {polling}");
    cluster.wait_for(kind::CATALOG_SOURCE, "lasting", "main", |source| last_poll(source) != first_poll).await?;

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

/// A registry that wants a password, and then sends on to the site's. It counts the blobs that it is asked for.
struct Guard {
    address: String,
    auth: String,
    blobs: Arc<AtomicUsize>,
}

impl Guard {
    fn before(site: &Site) -> Result<Self> {
        let behind = site.registry.address.clone();
        let auth = BASE64_STANDARD.encode("user:right");
        let header = format!("Basic {auth}");
        let blobs = Arc::new(AtomicUsize::new(0));
        let count = blobs.clone();
        let address = mock::serve(move |request, _| match request.split(' ').nth(1) {
            Some(path) if request.contains(&header) => {
                count.fetch_add(path.contains("/blobs/").into(), Ordering::Relaxed);
                reply(&format!("307 Moved\r\nlocation: http://{behind}{path}"), "")
            }
            _ => reply("401 Unauthorized\r\nwww-authenticate: Basic realm=\"test\"", ""),
        })?;
        Ok(Self { address, auth, blobs })
    }

    fn secret(&self, name: &str) -> Value {
        let mut secret = object("v1", "Secret", name);
        let config = json!({"auths": {&self.address: {"auth": self.auth}}});
        secret["stringData"] = json!({".dockerconfigjson": config.to_string()});
        secret
    }
}

async fn the_global_secret_counts_where_the_admin_says_and_only_those_who_may_pull_share(site: &Site) -> Result<()> {
    site.registry.publish("admins", &chain("admins", &["1.0.0"])).await?;
    let cluster = &site.cluster;
    let guard = Guard::before(site)?;
    cluster.create(GLOBAL, guard.secret("global")).await?;
    let image = format!("{}/admins", guard.address);
    cluster.offer(GLOBAL, "admins", &image).await?;
    let downloads = guard.blobs.load(Ordering::Relaxed);

    cluster.create_namespace("trusted").await?;
    cluster.create("trusted", object("v1", "Secret", "opaque")).await?;
    cluster.source("trusted", "main", json!({"image": image, "secrets": ["opaque"]})).await?;
    cluster.wait_connection("trusted", "main", "READY").await?;
    assert_eq!(guard.blobs.load(Ordering::Relaxed), downloads, "the second source has downloaded the image again");

    cluster.create_namespace("untrusted").await?;
    cluster.source("untrusted", "main", json!({"image": image})).await?;
    let refused = says(cluster, "untrusted", "main", "--pull-secret-namespaces").await?;
    assert_eq!(refused["status"]["connectionState"]["lastObservedState"], "TRANSIENT_FAILURE");
    Ok(())
}

async fn a_tag_that_moves_to_garbage_keeps_its_catalog(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    cluster.create_namespace("garbage").await?;
    let image = site.registry.publish("garbage", &chain("garbage", &["1.0.0"])).await?;
    let good = cluster.offer("garbage", "main", &image).await?;
    let garbage = Recipe::new().data("/configs/catalog.json", "<html>").label(FOLDER_LABEL, "/configs");
    site.registry.push("garbage:latest", garbage).await?;
    let source = says(cluster, "garbage", "main", "no usable package").await?;
    assert_eq!(condition(&source, "PollFailed")["status"], "True");
    assert_eq!(condition(&source, "ImagePulled"), condition(&good, "ImagePulled"));
    Ok(())
}

async fn openshifts_mirrors_and_blocked_registries_count_at_once(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let configure = async |kind: &str, plural: &str, spec: Value| {
        let mut crd = olm::crd("any", &["v1"]);
        crd["metadata"]["name"] = json!(format!("{plural}.config.openshift.io"));
        crd["spec"]["group"] = json!("config.openshift.io");
        crd["spec"]["scope"] = json!("Cluster");
        crd["spec"]["names"] = json!({"plural": plural, "kind": kind});
        cluster.apply_crd(crd).await?;
        let mut body = object("config.openshift.io/v1", kind, "cluster");
        body["spec"] = spec;
        cluster.create("", body).await
    };
    site.registry.publish("late", &chain("late", &["1.0.0"])).await?;
    cluster.create_namespace("openshift").await?;
    cluster.source("openshift", "main", json!({"image": "127.0.0.1:1/elsewhere/late"})).await?;
    cluster.wait_connection("openshift", "main", "TRANSIENT_FAILURE").await?;

    let mirror = json!({"source": "127.0.0.1:1/elsewhere", "mirrors": [site.registry.address]});
    configure("ImageTagMirrorSet", "imagetagmirrorsets", json!({"imageTagMirrors": [mirror]})).await?;
    cluster.wait_connection("openshift", "main", "READY").await?;
    configure("Image", "images", json!({"registrySources": {"blockedRegistries": ["127.0.0.1:1/elsewhere"]}})).await?;
    let blocked = says(cluster, "openshift", "main", "blocks its registry").await?;
    assert_eq!(blocked["status"]["connectionState"]["lastObservedState"], "TRANSIENT_FAILURE");
    Ok(())
}

async fn a_pull_secret_counts_only_in_its_own_namespace(site: &Site) -> Result<()> {
    site.registry.publish("private", &chain("private", &["1.0.0"])).await?;
    let cluster = &site.cluster;
    let guard = Guard::before(site)?;
    let image = format!("{}/private", guard.address);
    for namespace in ["keeper", "borrower"] {
        cluster.create_namespace(namespace).await?;
        cluster.source(namespace, "main", json!({"image": image, "secrets": ["login"]})).await?;
        says(cluster, namespace, "main", "refused access").await?;
    }
    cluster.create("keeper", guard.secret("login")).await?;
    let source = cluster.wait_connection("keeper", "main", "READY").await?;
    assert!(text(condition(&source, "ImagePulled"), "/message").starts_with("sha256:"), "{source}");

    cluster.source("borrower", "later", json!({"image": image, "secrets": ["login", "../keeper/login"]})).await?;
    says(cluster, "borrower", "later", "refused access").await?;
    assert!(!site.operator.log().contains(&guard.auth));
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
    let cluster = &site.cluster;
    let huge = site.registry.push("huge:1", huge.compressed()).await?;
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
    let cluster = &site.cluster;
    let image = site.registry.push("sqlite:1", Recipe::new().label(label, "/index.db")).await?;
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
