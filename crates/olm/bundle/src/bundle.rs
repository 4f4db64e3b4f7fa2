//! A bundle that has been read.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use olm_api::csv::ClusterServiceVersion;
use olm_api::{names, properties};
use olm_catalog::{Api, Requirement};
use serde_json::Value;
use versions::Version;

use crate::{finding::Finding, kinds::Kind, place::Place};

/// One version of one package.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The package's name.
    pub package: String,
    /// The ClusterServiceVersion's version.
    pub version: Version,
    /// The ClusterServiceVersion.
    pub csv: ClusterServiceVersion,
    /// The same, as it is sent to a cluster.
    pub csv_manifest: Manifest,
    /// The CRDs.
    pub crds: Vec<Manifest>,
    /// Every other object.
    pub objects: Vec<Manifest>,
    /// The annotations of `metadata/annotations.yaml`, which are also the labels of its image.
    pub annotations: BTreeMap<String, String>,
    /// The APIs and packages that have to be on the cluster first.
    pub needs: Vec<Requirement>,
    /// The properties that its installed CSV records, each with a `type` and a `value`.
    pub properties: Vec<Value>,
    /// All that it requires, as a catalog lists that: also labels and constraints, but no API of Kubernetes itself.
    pub(crate) requirement_properties: Vec<properties::Property>,
}

impl Bundle {
    /// The ClusterServiceVersion's name.
    pub fn name(&self) -> &str {
        self.csv_manifest.name()
    }

    /// Every API that it brings.
    pub(crate) fn provided_apis(&self) -> impl Iterator<Item = Api> {
        let crds = self.crds.iter().flat_map(|crd| {
            crd.served_versions()
                .map(|version| Api::new(crd.text("/spec/group"), version, crd.text("/spec/names/kind")))
        });
        let aggregated = &self.csv.spec.api_service_definitions.owned;
        crds.chain(aggregated.iter().map(|api| Api::new(&api.group, &api.version, &api.kind)))
    }
}

/// One object of a bundle.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Its kind.
    pub kind: &'static Kind,
    /// The object, without status. Its namespace, if any, is a placeholder.
    pub object: Value,
    pub(crate) place: Place,
}

impl Manifest {
    /// The object's name.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The string at a JSON pointer, or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The list at a JSON pointer, or an empty one.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The versions that it serves, if it is a CRD.
    pub(crate) fn served_versions(&self) -> impl Iterator<Item = &str> {
        let served = self.items("/spec/versions").iter().filter(|version| version["served"] == true);
        served.filter_map(|version| version["name"].as_str())
    }

    /// An error at the line of the field with this JSON pointer.
    pub fn error(&self, pointer: &str, message: impl Into<String>) -> Finding {
        self.place.error(pointer, message)
    }
}

/// The package of a ClusterServiceVersion: what its installer recorded, or else its name without the version.
///
/// ```
/// # use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
/// let metadata = ObjectMeta { name: Some("my.operator.v1.2.3".into()), ..Default::default() };
/// assert_eq!(olm_bundle::package_of(&metadata), "my.operator");
/// ```
pub fn package_of(csv: &ObjectMeta) -> String {
    recorded_packages(csv, properties::PACKAGE).pop().unwrap_or_else(|| {
        let name = csv.name.as_deref().unwrap_or_default();
        let starts_version =
            |rest: &str| rest.strip_prefix('v').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit());
        let mut cuts = name.match_indices('.').chain(name.match_indices("-v")).map(|(at, _)| at).collect::<Vec<_>>();
        cuts.sort_unstable();
        cuts.into_iter().find(|&at| starts_version(&name[at + 1..])).map_or(name, |at| &name[..at]).to_owned()
    })
}

fn recorded_packages(csv: &ObjectMeta, property: &str) -> Vec<String> {
    let annotation = csv.annotations.as_ref().and_then(|annotations| annotations.get(names::PROPERTIES));
    let recorded = annotation.and_then(|json| properties::from_annotation(json).ok()).unwrap_or_default();
    let entries = recorded.iter().filter(|entry| entry.type_ == property);
    entries.filter_map(|entry| entry.value["packageName"].as_str().map(str::to_owned)).collect()
}
