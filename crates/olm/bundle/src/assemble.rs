//! From files to a bundle.

use std::collections::BTreeMap;

use olm_api::csv::ClusterServiceVersion;
use olm_documents::{is_hidden, is_manifest};
use serde::Deserialize;
use serde_json::Value;

use crate::kinds::{CRD, CSV};
use crate::place::{self, Place};
use crate::source::Files;
use crate::{Bundle, Finding, Kind, Manifest, Severity, conform, dependencies, limits, metadata, package_of};

/// What it takes to remember where a document is.
const DOCUMENT_BYTES: usize = 512;

/// The bundle in these files, unless one of them is broken.
pub fn bundle(files: Files, findings: &mut Vec<Finding>) -> Option<Bundle> {
    let source = files.name.clone();
    let mut parts = Parts::default();
    let documents = documents(files, findings);
    if documents.iter().map(|(_, (value, _))| objects_in(value)).sum::<usize>() > limits::OBJECTS {
        let message = format!("the bundle has more than the limit of {} objects", limits::OBJECTS);
        findings.push(Finding::new(Severity::Error, source, None, message));
        return None;
    }
    for (path, (value, place)) in documents {
        // The flat layout has no folder to tell metadata by.
        let describes = ["packageName", "annotations", "dependencies"].iter().any(|key| value.get(key).is_some());
        if path.starts_with("metadata/") || (describes && value.get("kind").is_none()) {
            parts.metadata.push((value, place));
        } else {
            parts.add(value, place, findings);
        }
        if findings.len() > limits::FINDINGS {
            let message = format!("the bundle has more than {} faults, and the rest is not read", limits::FINDINGS);
            findings.push(Finding::new(Severity::Error, source, None, message));
            return None;
        }
    }
    let broken = findings.iter().any(Finding::is_error);
    let (csvs, rest): (Vec<_>, Vec<_>) = parts.manifests.into_values().partition(|it| it.kind.name == CSV);
    let (crds, objects) = rest.into_iter().partition(|it| it.kind.name == CRD);
    let mut csvs = csvs.into_iter();
    let Some(csv_manifest) = csvs.next() else {
        let message = "no ClusterServiceVersion here: name the folder that holds one version's manifests/, \
                       or that holds its YAML files";
        if !broken {
            findings.push(Finding::new(Severity::Error, source, None, message));
        }
        return None;
    };
    let second = |other: Manifest| format!("a bundle has one ClusterServiceVersion, but {} is here too", other.name());
    findings.extend(csvs.map(|other| csv_manifest.error("/metadata/name", second(other))));

    let csv = ClusterServiceVersion::deserialize(&csv_manifest.object);
    let csv = csv.map_err(|error| findings.push(csv_manifest.error("/spec", error.to_string()))).ok()?;
    let version = versions::parse_lenient(if csv.spec.version.is_empty() { "0.0.0" } else { &csv.spec.version });
    let version =
        version.map_err(|error| findings.push(csv_manifest.error("/spec/version", error.to_string()))).ok()?;
    metadata::check(&parts.metadata, findings);
    let package = metadata::package(&parts.metadata).unwrap_or_else(|| package_of(&csv.metadata));
    let mut bundle = Bundle {
        package,
        version,
        csv,
        csv_manifest,
        crds,
        objects,
        annotations: metadata::annotations(&parts.metadata),
        needs: Vec::new(),
        properties: Vec::new(),
        requirement_properties: Vec::new(),
    };
    dependencies::collect(&mut bundle, &parts.metadata, findings);
    // With a file missing, the checks would mostly report its absence.
    (!broken).then_some(bundle)
}

/// Every document, with the path of its file.
fn documents(files: Files, findings: &mut Vec<Finding>) -> Vec<(String, (Value, Place))> {
    let mut all = Vec::new();
    let mut parsed_bytes = 0;
    let mut broken = 0;
    for (path, bytes) in files.contents.into_iter().filter(|(path, _)| !is_hidden(path)) {
        let name = files.naming.name(&path);
        if !is_manifest(&path) {
            let message = "ignored, as its name does not end in .yaml, .yml or .json";
            if path.starts_with("manifests/") {
                findings.push(Finding::new(Severity::Warning, name, None, message));
            }
            continue;
        }
        let outcome = place::for_each_document(&name, &bytes, |value, place| {
            parsed_bytes += DOCUMENT_BYTES + path.len() + memory_of(&value);
            if parsed_bytes > files.memory_limit {
                let limit = files.memory_limit >> 20;
                let message =
                    format!("the bundle has so many values that they take more than the limit of {limit} MiB");
                return Err(Finding::new(Severity::Error, files.name.clone(), None, message));
            }
            all.push((path.clone(), (value, place)));
            Ok(())
        });
        if let Err(finding) = outcome {
            findings.push(finding);
            broken += 1;
        }
        if parsed_bytes > files.memory_limit {
            return Vec::new();
        }
        if broken == limits::BROKEN_FILES {
            break;
        }
    }
    all
}

/// How many objects a document stands for: itself, those that it lists, and those that OLM makes of a CSV.
fn objects_in(document: &Value) -> usize {
    let lists =
        ["/items", "/dependencies", "/properties", "/spec/install/spec/deployments", "/spec/webhookdefinitions"];
    let listed = lists.into_iter().filter_map(|pointer| document.pointer(pointer)?.as_array());
    1 + listed.flatten().map(objects_in).sum::<usize>()
}

/// About how many bytes a value takes. A map makes room for eleven fields at a time.
fn memory_of(value: &Value) -> usize {
    const MAP_BYTES: usize = 640;

    size_of::<Value>()
        + match value {
            Value::Array(items) => items.iter().map(memory_of).sum(),
            Value::Object(fields) => {
                let maps = MAP_BYTES * fields.len().div_ceil(11).max(1);
                maps + fields.iter().map(|(key, field)| key.len() + memory_of(field)).sum::<usize>()
            }
            Value::String(text) => text.len(),
            _ => 0,
        }
}

#[derive(Default)]
struct Parts {
    manifests: BTreeMap<(&'static str, String), Manifest>,
    metadata: Vec<(Value, Place)>,
}

impl Parts {
    fn add(&mut self, mut object: Value, place: Place, findings: &mut Vec<Finding>) {
        if findings.len() > limits::FINDINGS {
            return;
        }
        let kind = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
            (_, Some("Kustomization")) => return,
            (_, Some(kind)) if kind.ends_with("List") && object["items"].is_array() => {
                for (index, item) in object["items"].as_array_mut().into_iter().flatten().enumerate() {
                    self.add(item.take(), place.within(&format!("/items/{index}")), findings);
                }
                return;
            }
            (None, None) if object.get("metadata").is_none() => {
                return findings.push(place.warning("", "ignored, as it is not a Kubernetes object"));
            }
            (None, _) => Err(place.error("/apiVersion", "apiVersion is required")),
            (_, None) => Err(place.error("/kind", "kind is required")),
            (Some(api_version), Some(kind)) => {
                Kind::of(api_version, kind).map_err(|why| place.error("/apiVersion", why))
            }
        };
        if object.to_string().len() as u64 > limits::OBJECT_BYTES {
            let message = format!("this object is larger than the limit of {} MiB", limits::OBJECT_BYTES >> 20);
            return findings.push(place.error("", message));
        }
        let Ok(kind) = kind.map_err(|finding| findings.push(finding)) else { return };
        if !conform::object(kind, &mut object, &place, findings) {
            return;
        }
        let manifest = Manifest { kind, object, place };
        let key = (kind.name, manifest.name().to_owned());
        let Some(first) = self.manifests.get(&key) else {
            self.manifests.insert(key, manifest);
            return;
        };
        if first.object != manifest.object {
            let other = first.error("", "").file;
            let message = format!("{} {} is also in {other}, with other content", kind.name, manifest.name());
            findings.push(manifest.error("/metadata/name", message));
        }
    }
}
