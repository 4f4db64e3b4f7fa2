//! The kinds of which only the metadata is watched.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use olm_api::names;
use olm_catalog::unpacked::{SOURCE_IMAGE, VERIFIED_BY, stated_parts};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::key::{Identity, Key};

/// Annotation on the ConfigMap of a bundle that we have pulled ourselves: when.
pub const PULLED_AT: &str = "steward.dev/pulled-at";

/// Any object, of which only the metadata is read.
#[derive(Deserialize)]
pub struct Metadata {
    /// That metadata.
    pub metadata: ObjectMeta,
}

/// A namespace.
#[derive(Debug, Default, PartialEq)]
pub struct NamespaceView {
    pub(crate) uid: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) is_terminating: bool,
}

impl From<Metadata> for NamespaceView {
    fn from(Metadata { metadata }: Metadata) -> Self {
        let mut labels = metadata.labels.unwrap_or_default();
        // Each OperatorGroup that targets the namespace adds one of these, and no decision reads them.
        labels.retain(|key, _| !key.starts_with(names::GROUP_LABEL_PREFIX));
        Self { uid: metadata.uid.unwrap_or_default(), labels, is_terminating: metadata.deletion_timestamp.is_some() }
    }
}

impl NamespaceView {
    /// Whether its pods must meet the restricted Pod Security Standard.
    pub(crate) fn is_restricted(&self) -> bool {
        self.labels.get("pod-security.kubernetes.io/enforce").is_some_and(|level| level == "restricted")
    }
}

/// A CustomResourceDefinition.
#[derive(Debug, PartialEq)]
pub struct CrdView {
    /// Its name.
    pub name: String,
    /// Goes up with each change to its spec.
    pub generation: i64,
    pub(crate) revision: u64,
    pub(crate) created: Timestamp,
    pub(crate) origin: CrdOrigin,
}

/// Who put a CRD on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrdOrigin {
    /// A bundle. Such a CRD outlives its operator.
    Olm,
    /// A tool such as Helm.
    Tool,
    /// Nothing says.
    Unmarked,
}

impl From<Metadata> for CrdView {
    fn from(Metadata { metadata }: Metadata) -> Self {
        let id = Identity::from(&metadata);
        let labels = metadata.labels.unwrap_or_default();
        let annotations = metadata.annotations.unwrap_or_default();
        let origin = if labels.contains_key(names::MANAGED) || names::installed_alongside(&annotations).next().is_some()
        {
            CrdOrigin::Olm
        } else if labels.contains_key("app.kubernetes.io/managed-by") {
            CrdOrigin::Tool
        } else {
            CrdOrigin::Unmarked
        };
        let generation = metadata.generation.unwrap_or_default();
        Self { name: id.name().into(), generation, revision: id.revision, created: id.created, origin }
    }
}

impl CrdView {
    /// Its API group.
    pub fn group(&self) -> &str {
        self.name.split_once('.').map_or("", |(_, group)| group)
    }
}

/// The ConfigMap for a bundle. Upstream names it the same, and so finds it after a hand-back.
pub fn config_map_of(source_namespace: &str, image: &str) -> Key {
    Key::new(source_namespace, &hex::encode(Sha256::digest(image))[..63])
}

/// A source's ConfigMap, or an unpacked bundle.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigMapView {
    /// Which ConfigMap it is.
    pub id: Identity,
    /// Whether a bundle has been unpacked into it.
    pub is_filled: bool,
    pub(crate) owners: Vec<OwnerReference>,
    pub(crate) is_labelled: bool,
    /// Over how many ConfigMaps that bundle is spread.
    pub(crate) parts: usize,
    /// When the bundle was pulled, if it was by us.
    pub(crate) pulled_at: Option<Timestamp>,
    /// The fingerprint of the signature rule that the bundle met then.
    pub(crate) verified_by: Option<String>,
}

impl From<Metadata> for ConfigMapView {
    fn from(Metadata { metadata }: Metadata) -> Self {
        let id = Identity::from(&metadata);
        let annotations = metadata.annotations.unwrap_or_default();
        let image = annotations.get(SOURCE_IMAGE);
        Self {
            is_filled: image.is_some_and(|image| config_map_of(id.namespace(), image) == id.key),
            owners: metadata.owner_references.unwrap_or_default(),
            is_labelled: metadata.labels.is_some_and(|labels| labels.contains_key(names::MANAGED)),
            parts: stated_parts(&annotations),
            pulled_at: annotations.get(PULLED_AT).and_then(|time| time.parse().ok()),
            verified_by: annotations.get(VERIFIED_BY).cloned(),
            id,
        }
    }
}
