//! The annotations in `metadata/`, which tell a catalog where a bundle belongs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{finding::Finding, place::Place, schema};

const PACKAGE: &str = "/annotations/operators.operatorframework.io.bundle.package.v1";
const CHANNELS: &str = "/annotations/operators.operatorframework.io.bundle.channels.v1";
const MEDIA_TYPE: &str = "/annotations/operators.operatorframework.io.bundle.mediatype.v1";
const REGISTRY_V1: &str = "registry+v1";

/// The package that the annotations name, or a flat layout's package file.
pub fn package(documents: &[(Value, Place)]) -> Option<String> {
    let named = |document| text(document, PACKAGE).or_else(|| text(document, "/packageName"));
    documents.iter().find_map(named).map(str::to_owned)
}

/// Every annotation, as it was typed.
pub fn annotations(documents: &[(Value, Place)]) -> BTreeMap<String, String> {
    let mut annotations = BTreeMap::new();
    for document in documents {
        for (key, _) in document.0["annotations"].as_object().into_iter().flatten() {
            if let Some(value) = text(document, &schema::child("/annotations", key)) {
                annotations.entry(key.clone()).or_insert_with(|| value.to_owned());
            }
        }
    }
    annotations
}

/// Warns of annotations that no catalog would take. A bundle without annotations is not meant for a catalog.
pub fn check(documents: &[(Value, Place)], findings: &mut Vec<Finding>) {
    let annotated: Vec<_> = documents.iter().filter(|(value, _)| value.get("annotations").is_some()).collect();
    let Some(&first) = annotated.first() else { return };
    let find = |pointer| annotated.iter().find_map(|document| Some((text(document, pointer)?, &document.1)));
    for pointer in [PACKAGE, CHANNELS, MEDIA_TYPE] {
        let (value, place) = find(pointer).unwrap_or(("", &first.1));
        let key = pointer.trim_start_matches("/annotations/");
        if value.trim_matches([',', ' ']).is_empty() {
            findings.push(place.warning(pointer, format!("a catalog needs a value for {key}")));
        } else if pointer == MEDIA_TYPE && value != REGISTRY_V1 {
            findings
                .push(place.warning(pointer, format!("the media type is {value:?}, but OLM installs {REGISTRY_V1}")));
        }
    }
}

/// A value as it was typed, since a channel such as 1.10 is often left unquoted.
fn text<'a>((value, place): &'a (Value, Place), pointer: &str) -> Option<&'a str> {
    match value.pointer(pointer)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        _ => place.spelling(pointer),
    }
}
