//! What a cluster has to be told of a mirror.

use anyhow::Result;
use serde_json::{Value, json};

use super::Mirrored;
use crate::images::CATALOG_FOLDER;

/// YAML files that point a cluster to a mirror.
#[derive(Debug)]
pub struct Settings {
    /// A CatalogSource for each catalog.
    pub catalog_sources: String,
    /// Values for the olm-operator chart, by which it pulls bundles from the mirror.
    pub chart_values: String,
    /// A file for `install --config`, which rewrites the images of an operator's pods.
    pub operator_config: String,
    /// OpenShift's mirror sets, which do the work of the values and of the config.
    pub mirror_sets: String,
}

impl Settings {
    /// The settings for a mirror in a registry.
    pub fn of(mirrored: &Mirrored) -> Result<Self> {
        let mut sources = Vec::new();
        for catalog in &mirrored.catalogs {
            let spec = json!({
                "sourceType": "grpc",
                "image": catalog.image,
                "updateStrategy": {"registryPoll": {"interval": "10m"}},
                // The image has no program, so a registry pod has to bring its own.
                "grpcPodConfig": {"securityContextConfig": "restricted", "extractContent": {"catalogDir": CATALOG_FOLDER}},
            });
            sources.push(object("operators.coreos.com/v1alpha1", "CatalogSource", &catalog.name, spec));
        }

        let name = mirrored.catalogs.first().map_or("mirror", |catalog| &catalog.name);
        let mirrors: Vec<_> =
            mirrored.mirrors.iter().map(|(source, mirror)| json!({"source": source, "mirrors": [mirror]})).collect();
        let sets = [
            object("config.openshift.io/v1", "ImageDigestMirrorSet", name, json!({"imageDigestMirrors": mirrors})),
            object("config.openshift.io/v1", "ImageTagMirrorSet", name, json!({"imageTagMirrors": mirrors})),
        ];
        Ok(Self {
            catalog_sources: serde_saphyr::to_string_multiple(&sources)?,
            chart_values: serde_saphyr::to_string(&json!({"pull": {"mirrors": mirrored.mirrors}}))?,
            operator_config: serde_saphyr::to_string(&json!({"imageMirrors": mirrored.mirrors}))?,
            mirror_sets: serde_saphyr::to_string_multiple(&sets)?,
        })
    }
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}
