//! The few fields that we read of an image's documents. Docker's and OCI's formats agree on them.

use std::collections::BTreeMap;

use serde::Deserialize;

/// An index may list indexes, but no tool nests them deeper than this.
pub(crate) const INDEX_DEPTH: usize = 3;

/// An image's manifest, or an index of manifests.
#[derive(Deserialize)]
pub(crate) struct Manifest {
    pub(crate) manifests: Option<Vec<Descriptor>>,
    pub(crate) config: Option<Descriptor>,
    /// The lowest first.
    pub(crate) layers: Option<Vec<Descriptor>>,
}

/// Names a blob or a manifest. Its `urls` are left out, so that a manifest cannot send us to other hosts.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// The digest of the content.
    pub digest: String,
    /// Its length in bytes.
    #[serde(default)]
    pub size: u64,
    /// Its format.
    pub media_type: Option<String>,
    /// What kind of artifact a manifest stands for, if it stands for no image.
    pub artifact_type: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
    platform: Option<Platform>,
}

impl Descriptor {
    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// Annotations may be large, and a download does not need them.
    pub(crate) fn without_annotations(self) -> Self {
        Self { annotations: None, ..self }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

impl Manifest {
    /// If this is an index, the entry to read. Bundles and catalogs are the same on every platform, but an index may
    /// also list attestations, whose platform is `unknown`.
    pub(crate) fn entry(&self) -> Option<&Descriptor> {
        self.manifests.as_ref()?.iter().min_by_key(|entry| match &entry.platform {
            Some(platform) if platform.os == "linux" && platform.architecture == "amd64" => 0,
            Some(platform) if platform.os == "unknown" => 2,
            _ => 1,
        })
    }
}

/// An image's configuration.
#[derive(Deserialize)]
pub(crate) struct Configuration {
    config: Option<Container>,
}

#[derive(Deserialize)]
struct Container {
    #[serde(rename = "Labels")]
    labels: Option<BTreeMap<String, String>>,
}

impl Configuration {
    pub(crate) fn labels(self) -> BTreeMap<String, String> {
        self.config.and_then(|container| container.labels).unwrap_or_default()
    }
}
