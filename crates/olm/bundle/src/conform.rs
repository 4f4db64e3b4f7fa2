//! Brings an object from a file into the shape that the API server accepts.
//!
//! OLM passes bundles through Go's types, which forgives things that the API server does not. Published bundles lean
//! on that, so the same is forgiven here.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment;

use crate::kinds::{CRD, CSV, Kind};
use crate::schema::{self, INT_OR_STRING, Problem, TooManyViolations, Validator, Violation};
use crate::{Finding, limits, place::Place};

/// Gives an object of a built-in kind, or a CSV, what passing through Go's types would give it: required texts that
/// may be blank, and neither nulls nor unknown fields. What is wrong beyond that is left for the API server to refuse.
pub fn forgive(manifest: &mut Value) {
    let kind = crate::KINDS.iter().find(|kind| manifest["kind"] == kind.name && kind.schema.is_some());
    if let Some(kind) = kind {
        object(kind, manifest, &Place::nowhere(), &mut Vec::new());
    }
}

/// Repairs what is unambiguous and reports the rest. Returns whether the object is usable.
pub fn object(kind: &Kind, object: &mut Value, place: &Place, findings: &mut Vec<Finding>) -> bool {
    let before = findings.len();
    if kind.has_one_shape() && object["apiVersion"] != kind.api_version {
        findings
            .push(place.warning("/apiVersion", format!("{} is taken as {}", object["apiVersion"], kind.api_version)));
        object["apiVersion"] = kind.api_version.into();
    }
    // What an export from a cluster carries besides belongs to that cluster.
    remove(object, "/status");
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    }

    if kind.schema.is_some() {
        drop_nulls(object, "");
    } else if let Some(metadata) = object.get_mut("metadata") {
        drop_nulls(metadata, "");
    }

    if let Err(error) = fit_to_schema(kind, object, place, findings) {
        findings.push(place.error("", error.to_string()));
    }
    let usable = !findings[before..].iter().any(Finding::is_error);
    usable && (kind.name != CRD || decode_crd(object, place).map_err(|finding| findings.push(finding)).is_ok())
}

fn fit_to_schema(
    kind: &Kind,
    object: &mut Value,
    place: &Place,
    findings: &mut Vec<Finding>,
) -> Result<(), TooManyViolations> {
    let mut validator = Validator::new(kind.bundle_schema.get_or_init(|| bundle_schema(kind)));
    for violation in validator.check(object)? {
        repair(kind, object, &violation, place, findings);
    }
    let left = validator.check(object)?.into_iter().filter(Violation::is_refused);
    findings.extend(left.map(|violation| place.error(&violation.pointer, violation.to_string())));
    Ok(())
}

fn bundle_schema(kind: &Kind) -> Value {
    let mut schema = kind.schema.map_or_else(|| json!({"additionalProperties": true, "properties": {}}), |make| make());
    describe_metadata(&mut schema);
    schema["properties"]["metadata"] = metadata_schema();
    schema["properties"]["metadata"]["required"] = json!(["name"]);
    schema["required"] = if kind.name == CSV { json!(["metadata", "spec"]) } else { json!(["metadata"]) };
    schema
}

fn repair(kind: &Kind, object: &mut Value, violation: &Violation, place: &Place, findings: &mut Vec<Finding>) {
    let at = violation.pointer.as_str();
    match &violation.problem {
        Problem::WrongType(wanted) if wanted == "string" || wanted == INT_OR_STRING => {
            if let Some(value) = object.pointer_mut(at).filter(|value| value.is_number() || value.is_boolean())
                && let Some(spelling) =
                    place.spelling(at).map(str::to_owned).or(value.as_bool().map(|it| it.to_string()))
            {
                *value = spelling.into();
            } else if is_descriptor_value(kind, at) {
                remove(object, at);
            }
        }
        Problem::Missing(wanted) if wanted == "string" && may_be_blank(kind, at) => {
            if let Some((parent, key)) = parent(object, at) {
                parent.insert(key, "".into());
            }
        }
        Problem::Unknown { kept: true } => findings.push(place.warning(at, format!("{violation} of Kubernetes 1.34"))),
        Problem::Unknown { kept: false } => {
            findings.push(place.warning(at, format!("{violation}, and is left out")));
            remove(object, at);
        }
        _ => {}
    }
}

/// Required fields that only consoles and mirroring tools read, and an RBAC default that the API server fills in.
fn may_be_blank(kind: &Kind, pointer: &str) -> bool {
    let steps: Vec<_> = pointer.split('/').skip(1).collect();
    match steps[..] {
        ["roleRef", "apiGroup"] => true,
        _ if kind.name != CSV => false,
        ["spec", "displayName"] | ["spec", "icon" | "relatedImages", ..] | ["spec", "nativeAPIs", _, "group"] => true,
        ["spec", "apiservicedefinitions", _, _, "name"] => true,
        ["spec", "customresourcedefinitions" | "apiservicedefinitions", _, _, _, _, _] => true,
        _ => false,
    }
}

/// Go's type takes any JSON for a console widget's value, but the CRD stores only a string.
fn is_descriptor_value(kind: &Kind, pointer: &str) -> bool {
    kind.name == CSV && pointer.contains("Descriptors/") && pointer.ends_with("/value")
}

/// CRD schemas nest without end, so they are checked by decoding, which also drops fields that the API lacks.
fn decode_crd(object: &mut Value, place: &Place) -> Result<(), Finding> {
    let mut quoted = 0;
    loop {
        quoted += 1;
        let error = match serde_path_to_error::deserialize::<_, CustomResourceDefinition>(&*object) {
            Ok(crd) => {
                *object = json!(crd);
                return Ok(());
            }
            Err(error) => error,
        };
        let at = error.path().iter().fold(String::new(), |at, step| match step {
            Segment::Seq { index } => format!("{at}/{index}"),
            Segment::Map { key } => schema::child(&at, key),
            _ => at,
        });
        let wants_text = error.inner().to_string().ends_with("expected a string");
        match (object.pointer_mut(&at), place.spelling(&at)) {
            (Some(value @ (Value::Number(_) | Value::Bool(_))), Some(spelling))
                if wants_text && quoted <= limits::UNQUOTED_IN_CRD =>
            {
                *value = spelling.into()
            }
            _ => return Err(place.error(&at, format!("{}: {}", schema::dotted(&at), error.inner()))),
        }
    }
}

fn metadata_schema() -> Value {
    let strings = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let text = json!({"type": "string"});
    let properties = json!({"name": text, "namespace": text, "labels": strings, "annotations": strings});
    json!({"type": "object", "properties": properties, "additionalProperties": true})
}

/// A CRD leaves embedded metadata open, but a pod template's labels still have to be strings.
fn describe_metadata(schema: &mut Value) {
    if let Some(items) = schema.get_mut("items") {
        describe_metadata(items);
    }
    for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if name == "metadata" { *field = metadata_schema() } else { describe_metadata(field) }
    }
}

/// A key with nothing after it is an absent field, except in a map of strings, where Go reads it as an empty one.
fn drop_nulls(value: &mut Value, key: &str) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            if field.is_null() && ["labels", "annotations", "matchLabels", "nodeSelector", "data"].contains(&key) {
                *field = "".into();
            }
            drop_nulls(field, name);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| match item {
            Value::Null if key == "apiGroups" => *item = "".into(),
            _ => drop_nulls(item, ""),
        }),
        _ => {}
    }
}

fn remove(object: &mut Value, pointer: &str) {
    if let Some((parent, key)) = parent(object, pointer) {
        parent.remove(&key);
    }
}

fn parent<'a>(object: &'a mut Value, pointer: &str) -> Option<(&'a mut Map<String, Value>, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((object.pointer_mut(parent)?.as_object_mut()?, schema::unescape(key)))
}
