//! Collects what a bundle needs from the cluster, and what it offers to others.

use std::collections::HashSet;

use olm_api::properties::{self, Property};
use serde_json::{Value, json};

use crate::{bundle::Bundle, finding::Finding, need::Need, yaml::Place};

/// Fills in the bundle's needs and properties from its CSV and the documents of `metadata/`.
pub fn collect(bundle: &mut Bundle, metadata: &[(Value, Place)], findings: &mut Vec<Finding>) {
    let spec = &bundle.csv.spec;
    let crds = spec.custom_resource_definitions.required.iter();
    let mut needs: Vec<_> = crds
        .filter_map(|crd| Some(Need::api(crd.plural_and_group()?.1, &crd.version, &crd.kind)))
        .chain(spec.api_service_definitions.required.iter().map(|api| Need::api(&api.group, &api.version, &api.kind)))
        .chain(spec.native_apis.iter().map(|api| Need::api(&api.group, &api.version, &api.kind)))
        .collect();

    let mut properties: Vec<_> =
        bundle.provided_apis().map(|[group, version, kind]| json!(Property::gvk(group, version, kind))).collect();
    properties.push(json!(Property::package(&bundle.package, &bundle.version.to_string())));
    let mut listed: HashSet<_> = properties.iter().map(Value::to_string).collect();

    let mut declare = |list: &str, entry: &Value, place: Place| {
        let kind = entry["type"].as_str().unwrap_or_default();
        let needed = if list == "dependencies" { Some(kind) } else { kind.strip_suffix(".required") };
        if let Some(kind) = needed.or((kind == properties::CONSTRAINT).then_some(kind)) {
            needs.extend(need(kind, &entry["value"], &place).map_err(|finding| findings.push(finding)));
        } else if kind != properties::PACKAGE && listed.insert(entry.to_string()) {
            properties.push(entry.clone());
        }
    };
    for (document, place) in metadata {
        for list in ["dependencies", "properties"] {
            for (index, entry) in document[list].as_array().into_iter().flatten().enumerate() {
                declare(list, entry, place.within(&format!("/{list}/{index}")));
            }
        }
    }
    let at = "/metadata/annotations/olm.properties";
    let inline = bundle.csv_manifest.text(at);
    match serde_json::from_str::<Vec<Value>>(inline) {
        Ok(entries) => {
            entries.iter().for_each(|entry| declare("properties", entry, bundle.csv_manifest.place.within(at)))
        }
        Err(_) if inline.is_empty() => {}
        Err(error) => {
            findings.push(bundle.csv_manifest.place.warning(at, format!("olm.properties is not a JSON list: {error}")));
        }
    }

    // An API that the bundle brings itself is no need, and neither is a repeated one.
    let mut seen: HashSet<_> =
        bundle.provided_apis().map(|[group, version, kind]| Need::api(group, version, kind).to_string()).collect();
    for need in needs {
        if !seen.insert(need.to_string()) {
            continue;
        }
        if let Need::Package { name, range } = &need {
            if need.is_met_by(bundle) {
                continue;
            }
            properties.push(json!(Property::required_package(name, &range.to_string())));
        }
        bundle.needs.push(need);
    }
    bundle.properties = properties;
}

fn need(kind: &str, value: &Value, place: &Place) -> Result<Need, Finding> {
    let text = |key: &str| {
        let at = format!("/value/{key}");
        let text = value.get(key).and_then(|field| field.as_str().or_else(|| place.spelling(&at)));
        text.ok_or_else(|| place.error(&at, format!("a dependency of type {kind} needs value.{key}")))
    };
    match kind {
        properties::GVK => Ok(Need::api(text("group")?, text("version")?, text("kind")?)),
        properties::PACKAGE => {
            let range = text("versionRange").or_else(|_| text("version"))?;
            let range = range.parse().map_err(|error| place.error("/value/version", format!("{error}")))?;
            Ok(Need::Package { name: text("packageName")?.to_owned(), range })
        }
        _ => Err(place.warning("/type", format!("a dependency of type {kind:?} takes a catalog, and is not checked"))),
    }
}
