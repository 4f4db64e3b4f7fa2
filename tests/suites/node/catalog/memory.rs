//! The chart's defaults under the kernel's memory limit, against the worst that tenants can offer.

use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use olm_catalog::{Keep, Reader};
use serde_json::{Value, json};
use testbed::catalog::{self, Bundle, FOLDER_LABEL, bundle};
use testbed::{Node, image::Recipe, kind, text, within};
use tokio::net::TcpListener;

use super::OLM;

const MIB: usize = 1 << 20;
/// The operator reads the catalogs one after another, and a debug build reads slowly.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(240);

fn lines(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

/// A sound package whose one bundle has this metadata, and is the head of so many channels.
fn package(name: &str, metadata: &Value, channels: usize) -> String {
    let properties = json!([
        {"type": "olm.package", "value": {"packageName": name, "version": "1.0.0"}},
        {"type": "olm.csv.metadata", "value": metadata},
    ]);
    let channel = |index| json!({"schema": "olm.channel", "package": name, "name": format!("c{index}"), "entries": [{"name": "v1"}]});
    let objects = [
        json!({"schema": "olm.package", "name": name, "defaultChannel": "c0"}),
        json!({"schema": "olm.bundle", "package": name, "name": "v1", "image": "example.test/b:1", "properties": properties}),
    ];
    lines(objects.into_iter().chain((0..channels).map(channel)))
}

fn catalog_of(content: String) -> Recipe {
    Recipe::new().data("/configs/catalog.json", content).label(FOLDER_LABEL, "/configs")
}

/// Each image, with words that its source comes to have in its status.
fn worst_catalogs() -> Vec<(&'static str, Recipe, &'static str)> {
    let sound = || package("sound", &json!({}), 1);
    let missing: Vec<_> = (0..15_000).map(|index| json!({"name": format!("a{index}")})).collect();
    let long_channel =
        json!({"schema": "olm.channel", "package": "long", "name": "c".repeat(30_000), "entries": missing});
    let countless = lines((0..200_000).map(|index| json!({"schema": "olm.package", "name": format!("p{index}")})));
    let deep_folder = format!("/{}", "d".repeat(250)).repeat(15);
    let mut long_names = catalog_of(sound());
    for index in 0..6_000 {
        long_names = long_names.data(&format!("/configs{deep_folder}/{index}"), "");
    }
    let mut unknown_fields = bundle("unknown", "1.0.0");
    for index in 0..100_000 {
        unknown_fields.csv["spec"][format!("u{index}")] = json!(1);
    }
    let described =
        |bytes, channels| catalog_of(package("large", &json!({"description": "d".repeat(bytes)}), channels));
    vec![
        ("long-channel", catalog_of(sound() + &lines([long_channel])), "READY"),
        ("shared-head", described(MIB, 400), "READY"),
        ("large-head", described(15 * MIB, 1), "READY"),
        ("huge-object", described(31 * MIB, 1), "READY"),
        ("countless", catalog_of(countless), "--catalog-memory"),
        ("long-names", long_names, "the list of its files' names"),
        ("patterns", catalog_of(sound()).data("/configs/.indexignore", "?\n".repeat(32_000)), "patterns are in force"),
        ("unknown-fields", unknown_fields.recipe(), "too many ways"),
    ]
}

/// Each bundle and its image, with words that its Subscription comes to have in its status.
fn worst_bundles() -> Vec<(Bundle, Recipe, &'static str)> {
    let mut noise = vec![0; 15 * MIB];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let hollow = format!("{{\"x\": [{}0]}}", "{\"\":0},".repeat(600_000));
    let files = [
        ("noise", "/manifests/noise.bin", noise, "MiB"),
        ("hollow", "/metadata/annotations.yaml", hollow.into_bytes(), "has more than 64 KiB"),
    ];
    let with_file = |(app, path, content, words)| {
        let plain = bundle(app, "1.0.0");
        let recipe = Recipe::new().data("/manifests/csv.json", plain.csv.to_string()).data(path, content);
        (plain, recipe, words)
    };
    files.map(with_file).into()
}

/// Serves a catalog over gRPC that would take 50 MiB, and returns the address.
async fn serve_a_large_catalog() -> Result<String> {
    let mut reader = Reader::new(Keep::Everything);
    for index in 0..12_000 {
        reader.read("file", package(&format!("p{index}"), &json!({}), 1).as_bytes())?;
    }
    let listener = TcpListener::bind((Node::ADDRESS, 0)).await?;
    let address = listener.local_addr()?.to_string();
    tokio::spawn(olm_catalog::grpc::serve(Arc::new(reader.finish()?), listener, std::future::pending()));
    Ok(address)
}

async fn comes_to_say(node: &Node, kind: testbed::Kind<'_>, namespace: &str, name: &str, words: &str) -> Result<()> {
    within(PATIENCE, words, async || {
        let status = node.get(kind, namespace, name).await?["status"].to_string();
        ensure!(status.contains(words), "{namespace}/{name} says {status}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_worst_that_tenants_offer_never_gets_the_pod_killed() -> Result<()> {
    let node = Node::turn().await?;
    let registry = node.registry(Node::ADDRESS.parse()?).await?;
    node.push_operators().await?;
    node.release(OLM).create_namespace().await?;
    let values = json!({"pull": {"plainHttpRegistries": [registry.address]}});
    node.release(OLM).deploy("install", &values, &["--wait", "--timeout=3m"]).await?;

    let mut sources = Vec::new();
    for (name, recipe, words) in worst_catalogs() {
        sources.push((name.to_owned(), json!({"image": registry.push(&format!("{name}:1"), recipe).await?}), words));
    }
    let address = serve_a_large_catalog().await?;
    sources.extend((0..8).map(|index| (format!("server{index}"), json!({"address": address}), "memory")));
    try_join_all(sources.iter().map(async |(namespace, spec, words)| {
        node.create_namespace(namespace).await?;
        node.source(namespace, "worst", spec.clone()).await?;
        comes_to_say(&node, kind::CATALOG_SOURCE, namespace, "worst", words).await?;
        node.kubectl(&["get", "packagemanifests", "-n", namespace, "-o", "name"]).await?;
        // A refused source is tried again and again, which would only slow the rest of this test.
        if *words != "READY" {
            node.delete(kind::CATALOG_SOURCE, namespace, "worst").await?;
        }
        anyhow::Ok(())
    }))
    .await?;

    for (bundle, recipe, words) in worst_bundles() {
        let app = &bundle.app;
        registry.push(&bundle.tag(), recipe).await?;
        let listing = catalog_of(catalog::catalog(&registry.address, std::slice::from_ref(&bundle)));
        node.namespace_with_group(app, json!({"targetNamespaces": [app]})).await?;
        node.source(app, "main", json!({"image": registry.push(&format!("{app}:1"), listing).await?})).await?;
        node.subscribe(app, app, json!({"spec": {"sourceNamespace": app}})).await?;
        comes_to_say(&node, kind::SUBSCRIPTION, app, app, words).await?;
    }

    node.push_pause("example.test/pause:1.0.0").await?;
    node.source(OLM, "main", json!({"image": registry.publish("main", &[bundle("shop", "1.0.0")]).await?})).await?;
    node.namespace_with_group("shop", json!({"targetNamespaces": ["shop"]})).await?;
    node.subscribe("shop", "shop", json!({"spec": {"sourceNamespace": OLM}})).await?;
    node.wait_ready("shop", "shop", "1.0.0").await?;

    let pods = node.list(kind::POD, OLM, "").await?;
    let running: Vec<_> = pods.iter().filter(|pod| pod["status"]["phase"] == "Running").collect();
    ensure!(!running.is_empty());
    for pod in running {
        // The kubelet reports here what the container runtime has really set.
        let container = &pod["status"]["containerStatuses"][0];
        assert_eq!((text(container, "/resources/limits/memory"), &container["restartCount"]), ("256Mi", &json!(0)));
    }
    Ok(())
}
