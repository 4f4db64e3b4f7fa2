//! Decoding only those fields of a stored object that a command uses.
//!
//! The API server stores values that our types cannot hold, such as the date 9999-12-31 or JSON that is nested
//! hundreds of levels deep. Such a value in a field that does not matter must neither fail a command nor hide the
//! fields that do.

use std::collections::BTreeMap;

use olm_install::{Api, Object};
use serde::de::DeserializeOwned;
use serde_json::{Map, Result, Value, value::RawValue};

const METADATA: [&str; 9] = [
    "metadata.name",
    "metadata.generateName",
    "metadata.namespace",
    "metadata.uid",
    "metadata.labels",
    "metadata.annotations",
    "metadata.ownerReferences",
    "metadata.finalizers",
    "metadata.deletionTimestamp",
];

/// What tells who has written an object, in which version, and whether it has changed since.
const HISTORY: [&str; 5] = [
    "metadata.resourceVersion",
    "metadata.managedFields.manager",
    "metadata.managedFields.apiVersion",
    "metadata.managedFields.operation",
    "metadata.managedFields.fieldsV1",
];

/// An object's metadata and the fields at these dotted paths, which go through lists.
pub fn fields<T: DeserializeOwned>(raw: &RawValue, paths: &[&str]) -> Result<T> {
    serde_json::from_value(pick(raw, &[&METADATA, paths].concat())?)
}

/// Like [`fields`], for an object of any kind. The items of a list may come without their kind, so `api` gives the
/// kind.
pub fn part(raw: &RawValue, api: &Api, paths: &[&str]) -> Result<Object> {
    let mut object: Object = fields(raw, paths)?;
    object.api = api.clone();
    Ok(object)
}

/// All of an object but the metadata that no command uses.
pub fn whole(raw: &RawValue, api: &Api) -> Result<Object> {
    let mut object = part(raw, api, &HISTORY)?;
    for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get())? {
        if !is_header(&key) {
            object.data[key] = serde_json::from_str(value.get())?;
        }
    }
    Ok(object)
}

/// Like [`whole`], but the schemas of a CRD stay text.
pub fn folded(raw: &RawValue, api: &Api) -> Result<Object> {
    if api.kind != "CustomResourceDefinition" {
        return whole(raw, api);
    }
    let mut object = part(raw, api, &HISTORY)?;
    if let Value::Object(mut fields) = olm_install::folded::parse(raw.get())? {
        fields.retain(|key, _| !is_header(key));
        object.data = fields.into();
    }
    Ok(object)
}

fn is_header(key: &str) -> bool {
    matches!(key, "apiVersion" | "kind" | "metadata")
}

fn pick(raw: &RawValue, paths: &[&str]) -> Result<Value> {
    if raw.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(raw.get())?;
        return items.into_iter().map(|item| pick(item, paths)).collect();
    }
    let mut picked = Map::new();
    for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get())? {
        let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(&key)?.strip_prefix('.')).collect();
        if value.get() == "null" {
            continue;
        } else if paths.contains(&key.as_str()) {
            picked.insert(key, serde_json::from_str(value.get())?);
        } else if !below.is_empty() {
            picked.insert(key, pick(value, &below)?);
        }
    }
    Ok(Value::Object(picked))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_asked_for_can_hold_anything() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(10_000), "}".repeat(10_000));
        let metadata = r#"{"name": "n", "managedFields": [{"manager": "m", "time": "9999-12-31T23:59:59Z"}]}"#;
        let spec = format!(r#"{{"items": [{{"name": "i", "names": {deep}, "size": 1e999}}], "none": null}}"#);
        let raw = RawValue::from_string(format!(r#"{{"metadata": {metadata}, "spec": {spec}}}"#)).unwrap();
        let object = part(&raw, &Api::default(), &["spec.items.name", "spec.none.name"]).unwrap();
        assert_eq!((object.name(), &object.data), ("n", &json!({"spec": {"items": [{"name": "i"}]}})));
        assert!(whole(&raw, &Api::default()).unwrap_err().to_string().contains("recursion limit"));

        let raw = RawValue::from_string(format!(r#"{{"kind": "K", "metadata": {metadata}, "spec": 1}}"#)).unwrap();
        assert_eq!(whole(&raw, &Api::default()).unwrap().data, json!({"spec": 1}));
    }
}
