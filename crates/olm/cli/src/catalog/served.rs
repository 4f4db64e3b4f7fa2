//! Reads the catalogs that a cluster serves to a namespace, through its PackageManifests. Whoever may subscribe may
//! read those, and needs no way to the catalogs' registries.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use olm_api::properties;
use olm_catalog::{Keep, Reader};
use olm_install::Api;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::load::Loaded;
use crate::cluster::Cluster;
use crate::terminal;

#[derive(Deserialize)]
struct Manifest {
    status: Status,
    /// The package as a file-based catalog. Only our own package server sends it.
    #[serde(default)]
    graph: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    catalog_source: String,
    catalog_source_namespace: String,
    package_name: String,
    default_channel: String,
    channels: Vec<Channel>,
}

#[derive(Deserialize)]
struct Channel {
    name: String,
    #[serde(rename = "currentCSV")]
    head: String,
    #[serde(rename = "currentCSVDesc")]
    description: Value,
}

/// The API of PackageManifests.
pub fn package_manifests() -> Api {
    Api::new("packages.operators.coreos.com/v1", "PackageManifest")
}

/// The namespace's own catalogs come first.
pub async fn load(cluster: &Cluster) -> Result<Vec<Loaded>> {
    let served = cluster.served(&package_manifests()).await?;
    let served =
        served.context("this cluster lists no packages; run olm-operator with --roles all, or give --catalog")?;
    let mut readers = BTreeMap::new();
    let mut lacks_graphs = false;
    let read = |raw: &RawValue| {
        let Manifest { status, mut graph } = serde_json::from_str(raw.get())?;
        if graph.is_empty() {
            graph = heads_alone(&status);
            lacks_graphs = true;
        }
        let text: String = graph.into_iter().map(|object| described(object, &status).to_string()).collect();
        let is_global = status.catalog_source_namespace != cluster.namespace;
        let reader = readers.entry((is_global, status.catalog_source_namespace, status.catalog_source));
        Ok(reader.or_insert_with(|| Reader::new(Keep::Listings)).read(&status.package_name, text.as_bytes())?)
    };
    cluster.each_with_query(&served, Some(&cluster.namespace), "includeGraph=true", read).await?;
    if lacks_graphs {
        terminal::warn("this cluster's package server tells only the head of each channel");
    }
    let mut all = Vec::new();
    for ((_, namespace, name), reader) in readers {
        all.push(Loaded { namespace: Some(namespace), name, is_named: true, catalog: Arc::new(reader.finish()?) });
    }
    Ok(all)
}

fn heads_alone(status: &Status) -> Vec<Value> {
    let package = &status.package_name;
    let mut objects = vec![json!({"schema": "olm.package", "name": package, "defaultChannel": status.default_channel})];
    let mut heads = BTreeMap::new();
    for Channel { name, head, description } in &status.channels {
        objects.push(json!({"schema": "olm.channel", "package": package, "name": name, "entries": [{"name": head}]}));
        let version = properties::Property::package(package, description["version"].as_str().unwrap_or_default());
        heads.insert(head, json!({"schema": "olm.bundle", "package": package, "name": head, "properties": [version]}));
    }
    objects.extend(heads.into_values());
    objects
}

/// Gives a bundle a CSV with as much as the manifest tells of it.
fn described(mut object: Value, status: &Status) -> Value {
    if object["schema"] != "olm.bundle" {
        return object;
    }
    let head = status.channels.iter().find(|channel| object["name"] == channel.head);
    let mut spec = head.map_or(json!({}), |head| head.description.clone());
    let annotations = spec.as_object_mut().and_then(|spec| {
        spec.remove("relatedImages");
        spec.remove("annotations")
    });
    let metadata = json!({"name": object["name"], "annotations": annotations.unwrap_or(json!({}))});
    let csv = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion", "metadata": metadata, "spec": spec});
    let property =
        json!({"type": properties::BUNDLE_OBJECT, "value": {"data": BASE64_STANDARD.encode(csv.to_string())}});
    object["properties"].as_array_mut().into_iter().for_each(|properties| properties.push(property.clone()));
    object
}
