//! Questions about the OpenAPI schemas of CRDs.

use serde_json::Value;

/// The schema in a version's field `schema`, which may be [folded](crate::folded).
pub(crate) fn unfold(field: &Value) -> Value {
    let mut field = match field {
        Value::String(json) => serde_json::from_str(json).unwrap_or_default(),
        other => other.clone(),
    };
    field.get_mut("openAPIV3Schema").map(Value::take).unwrap_or_default()
}

/// Whether descriptions count in a comparison.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Descriptions {
    Count,
    Ignore,
}

/// Whether two fields `schema` say the same. The API server leaves out keywords that are blank.
pub(crate) fn is_same(one: &Value, other: &Value, descriptions: Descriptions) -> bool {
    one == other || says_the_same(&unfold(one), &unfold(other), descriptions)
}

fn says_the_same(one: &Value, other: &Value, descriptions: Descriptions) -> bool {
    match (one, other) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let counts = |key: &str, value: &Value| match value {
                _ if key == "default" => !value.is_null(),
                Value::Null | Value::Bool(false) => false,
                Value::String(text) => {
                    !text.is_empty() && (key != "description" || descriptions == Descriptions::Count)
                }
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => key != "properties" || !fields.is_empty(),
                _ => true,
            };
            let only_theirs = theirs.keys().filter(|key| !ours.contains_key(*key));
            ours.keys().chain(only_theirs).all(|key| {
                let is_blank = !counts(key, &one[key]) && !counts(key, &other[key]);
                is_blank || says_the_same(&one[key], &other[key], descriptions)
            })
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| says_the_same(a, b, descriptions))
        }
        (Value::Number(ours), Value::Number(theirs)) => ours.as_f64() == theirs.as_f64(),
        _ => one == other,
    }
}

/// Whether a program that was written for `old` can keep its objects under `new`: every field of `old` is stored, with
/// its type, and no field is required that the program does not know.
pub(crate) fn covers(new: &Value, old: &Value) -> bool {
    const KEEPS_ALL: &str = "x-kubernetes-preserve-unknown-fields";
    let keeps_all = new[KEEPS_ALL] == true;
    let has_other_type = !new["type"].is_null() && !old["type"].is_null() && new["type"] != old["type"];
    if has_other_type || (old[KEEPS_ALL] == true && !keeps_all) {
        return false;
    }
    let mut required = new["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_unknown =
        |name: &str| old["properties"].get(name).is_none() && new["properties"][name].get("default").is_none();
    if old[KEEPS_ALL] != true && required.any(is_unknown) {
        return false;
    }
    let has_part = |new: Option<&Value>, old: &Value| new.map_or(keeps_all, |new| *new == true || covers(new, old));
    let mut fields = old["properties"].as_object().into_iter().flatten();
    fields.all(|(name, old)| has_part(field(new, name), old))
        && ["items", "additionalProperties"]
            .iter()
            .all(|key| old.get(key).is_none_or(|old| has_part(new.get(key), old)))
}

fn field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties"))
}

/// The schema of the field at a JSON pointer into an object.
pub(crate) fn at<'a>(schema: &'a Value, pointer: &str) -> Option<&'a Value> {
    pointer.split('/').skip(1).try_fold(schema, |schema, step| {
        schema.get("items").or_else(|| field(schema, &step.replace("~1", "/").replace("~0", "~")))
    })
}

/// Whether a value holds nothing but what the schema's defaults fill in.
pub(crate) fn is_default(schema: &Value, value: &Value) -> bool {
    let has_only_defaults = |fields: &serde_json::Map<String, Value>| {
        schema.get("default").is_some()
            && fields.iter().all(|(name, value)| is_default(&schema["properties"][name], value))
    };
    schema.get("default") == Some(value) || value.as_object().is_some_and(has_only_defaults)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn blanks_and_the_form_of_a_schema_make_no_difference() {
        let field = |schema| json!({"openAPIV3Schema": schema});
        let stored = field(json!({"maximum": 3, "description": "old"}));
        let shipped = json!(field(json!({"maximum": 3.0, "nullable": false, "required": []})).to_string());
        assert!(is_same(&stored, &shipped, Descriptions::Ignore));
        assert!(!is_same(&stored, &shipped, Descriptions::Count));
        for other in [json!({"default": false}), json!({"properties": {"description": {}}})] {
            assert!(!is_same(&field(json!({})), &field(other), Descriptions::Ignore));
        }
    }

    #[test]
    fn a_schema_covers_another_if_it_keeps_all_its_fields() {
        let old = json!({"properties": {"a": {"type": "string"}}});
        let cases = [
            (json!({"properties": {"a": {"type": "string"}, "b": {}}}), true),
            (json!({"x-kubernetes-preserve-unknown-fields": true}), true),
            (json!({"properties": {"b": {}}}), false),
            (json!({"properties": {"a": {"type": "integer"}}}), false),
            (json!({"properties": {"a": {}, "b": {}}, "required": ["b"]}), false),
            (json!({"properties": {"a": {}, "b": {"default": 1}}, "required": ["b"]}), true),
        ];
        for (new, expected) in cases {
            assert_eq!(covers(&new, &old), expected, "{new}");
        }
    }
}
