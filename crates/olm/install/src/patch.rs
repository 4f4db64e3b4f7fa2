//! Updates of CSVs and CRDs. Server-side apply would reject what real CSVs contain, such as a variable that is listed
//! twice, and takes the API server seconds for a large CRD.

use std::collections::BTreeMap;

use olm_api::names;
use serde_json::{Map, Value, json};

use crate::edits::RECORD;
use crate::object::Object;

/// The merge patch that gives a live object the spec, labels and annotations of a new object.
pub(crate) fn spec_and_marks(live: &Object, new: &Object) -> Value {
    let labels = marks(live.labels(), new.labels(), &[names::COMPONENT_LABEL_PREFIX]);
    let annotations = marks(live.annotations(), new.annotations(), &[names::ALONGSIDE_PREFIX, RECORD]);
    let spec = replacing(&live.data["spec"], &new.data["spec"]);
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}

/// Sets the new entries, and removes every other entry whose key starts with one of the prefixes in `ours`.
fn marks(live: &BTreeMap<String, String>, new: &BTreeMap<String, String>, ours: &[&str]) -> Map<String, Value> {
    let stale = live.keys().filter(|key| ours.iter().any(|prefix| key.starts_with(prefix)));
    let removed = stale.map(|key| (key.clone(), Value::Null));
    removed.chain(new.iter().map(|(key, value)| (key.clone(), json!(value)))).collect()
}

/// The merge patch that turns `old` into `new`.
fn replacing(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let set = new.iter().map(|(key, value)| (key.clone(), replacing(old.get(key).unwrap_or(&Value::Null), value)));
    Value::Object(removed.chain(set).collect())
}
