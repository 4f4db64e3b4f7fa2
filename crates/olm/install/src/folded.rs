//! A CRD whose schemas stay text. Parsed schemas take ten times the memory, and a plan only passes schemas on.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};

/// The way from a CRD to its schemas. A list on the way stands for each of its items.
const PATH: &[&str] = &["spec", "versions", "schema"];

/// Reads an object. If it is a CRD, each schema becomes a string that holds its JSON.
pub fn parse(json: &str) -> serde_json::Result<Value> {
    let raw: &RawValue = serde_json::from_str(json)?;
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let is_crd = fields.get("kind").is_some_and(|kind| kind.get() == r#""CustomResourceDefinition""#);
    if is_crd { fold(raw, PATH) } else { serde_json::from_str(json) }
}

fn fold(raw: &RawValue, path: &[&str]) -> serde_json::Result<Value> {
    let (json, Some((next, rest))) = (raw.get(), path.split_first()) else { return Ok(raw.get().into()) };
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        // Only one level of list is followed, so that nesting cannot exhaust the stack.
        let item =
            |it: &RawValue| if it.get().starts_with('{') { fold(it, path) } else { serde_json::from_str(it.get()) };
        return items.into_iter().map(item).collect();
    }
    let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
        return serde_json::from_str(json);
    };
    let mut folded = Map::new();
    for (key, value) in fields {
        let value = if key == *next { fold(value, rest)? } else { serde_json::from_str(value.get())? };
        folded.insert(key, value);
    }
    Ok(folded.into())
}

/// What [`parse`] has read, to be written as it was.
pub fn whole(object: &Value) -> impl Serialize {
    Unfolded(object, (object["kind"] == "CustomResourceDefinition").then_some(PATH))
}

/// A value, and the rest of [`PATH`] if the value lies on that path.
struct Unfolded<'a>(&'a Value, Option<&'static [&'static str]>);

impl Serialize for Unfolded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(Value::String(json), Some([])) => {
                serde_json::from_str::<&RawValue>(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
            Self(Value::Array(items), Some([_, ..])) => serializer.collect_seq(items.iter().map(|it| Self(it, self.1))),
            Self(Value::Object(fields), Some([next, rest @ ..])) => {
                serializer.collect_map(fields.iter().map(|(key, it)| (key, Self(it, (key == next).then_some(rest)))))
            }
            Self(other, _) => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_is_folded_is_written_as_it_was() {
        let crd = |spec| json!({"kind": "CustomResourceDefinition", "spec": spec});
        let usual = crd(json!({"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"type": "object"}}}]}));
        let folded = parse(&usual.to_string()).unwrap();
        let field = &folded["spec"]["versions"][0]["schema"];
        assert_eq!(field, r#"{"openAPIV3Schema":{"type":"object"}}"#);

        let odd = [json!({"versions": [{"schema": "text"}, {"schema": null}, 1]}), json!({"versions": 1}), json!([])];
        let others = [usual, json!({"kind": "Other", "spec": {"versions": [{"schema": "1"}]}}), json!("text")];
        for object in odd.map(crd).into_iter().chain(others) {
            assert_eq!(json!(whole(&parse(&object.to_string()).unwrap())), object);
        }
    }
}
