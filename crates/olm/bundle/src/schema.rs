//! Checks JSON against a structural schema the way the API server does: after defaulting, and ignoring nulls.
//!
//! CEL rules are not evaluated, and of the formats only `date-time` is.

use std::collections::{HashMap, HashSet};
use std::fmt;

use k8s_openapi::jiff::Timestamp;
use regex::Regex;
use serde_json::{Map, Value};

/// One way in which a value departs from its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The JSON pointer of the field.
    pub pointer: String,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// It is required, and would have this type.
    Missing(String),
    /// It should have this type.
    WrongType(String),
    /// The schema does not list it. The API server drops it unless it is `kept`.
    Unknown {
        /// Whether the schema preserves unknown fields here.
        kept: bool,
    },
    /// It breaks this constraint.
    Invalid(String),
}

/// An object departs from its schema in more ways than can be listed.
#[derive(Debug, thiserror::Error)]
#[error("the object departs from its schema in too many ways to list")]
pub struct TooManyViolations;

/// The memory for the violations of one object. Each counts with room for the message that will be made of it.
const FOUND_BYTES: usize = 8 << 20;
const MESSAGE_BYTES: usize = 512;

/// The type of a field that is marked `x-kubernetes-int-or-string`.
pub(crate) const INT_OR_STRING: &str = "integer or string";

impl Violation {
    /// Whether the API server would refuse the object for it.
    pub fn is_refused(&self) -> bool {
        !matches!(self.problem, Problem::Unknown { .. })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = dotted(&self.pointer);
        match &self.problem {
            Problem::Missing(_) => write!(f, "{path} is required"),
            Problem::WrongType(wanted) => write!(f, "{path} must be of type {wanted}"),
            Problem::Unknown { .. } => write!(f, "{path} is not a known field"),
            Problem::Invalid(constraint) => write!(f, "{path} must {constraint}"),
        }
    }
}

/// A JSON pointer as Kubernetes' messages write it: `spec.ports[0].name`.
pub(crate) fn dotted(pointer: &str) -> String {
    let step = |step: &str| step.parse::<usize>().map_or_else(|_| format!(".{}", unescape(step)), |i| format!("[{i}]"));
    let path: String = pointer.split('/').skip(1).map(step).collect();
    path.strip_prefix('.').unwrap_or("the object").to_owned()
}

pub(crate) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub(crate) fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// Checks objects against one schema, compiling each pattern once.
///
/// ```
/// # use serde_json::json;
/// let schema = json!({"type": "object", "properties": {"size": {"type": "integer", "maximum": 3}}});
/// let found = olm_bundle::schema::Validator::new(&schema).check(&json!({"size": 4})).unwrap();
/// assert_eq!(found[0].to_string(), "size must be at most 3");
/// ```
pub struct Validator<'a> {
    schema: &'a Value,
    patterns: HashMap<&'a str, Option<Regex>>,
    found: Vec<Violation>,
    found_bytes: usize,
}

impl<'a> Validator<'a> {
    /// A validator for the schema of a whole object.
    pub fn new(schema: &'a Value) -> Self {
        Self { schema, patterns: HashMap::new(), found: Vec::new(), found_bytes: 0 }
    }

    /// Every violation in an object.
    pub fn check(&mut self, object: &Value) -> Result<Vec<Violation>, TooManyViolations> {
        self.found_bytes = 0;
        self.value(self.schema, object, "");
        let found = std::mem::take(&mut self.found);
        if self.is_full() { Err(TooManyViolations) } else { Ok(found) }
    }

    fn is_full(&self) -> bool {
        self.found_bytes > FOUND_BYTES
    }

    fn report(&mut self, pointer: &str, problem: Problem) {
        if self.is_full() {
            return;
        }
        let violation = Violation { pointer: pointer.to_owned(), problem };
        self.found_bytes += violation.to_string().len() + MESSAGE_BYTES;
        self.found.push(violation);
    }

    fn must(&mut self, holds: bool, at: &str, constraint: fmt::Arguments<'_>) {
        if !holds && !self.is_full() {
            self.report(at, Problem::Invalid(constraint.to_string()));
        }
    }

    fn value(&mut self, schema: &'a Value, value: &Value, at: &str) {
        if value.is_null() && schema["nullable"] == true {
            return;
        }
        let wanted = type_of(schema);
        let integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        let fits = match wanted {
            "object" => value.is_object(),
            "array" => value.is_array(),
            "string" => value.is_string(),
            "boolean" => value.is_boolean(),
            "number" => value.is_number(),
            "integer" => integer,
            INT_OR_STRING => integer || value.is_string(),
            _ => true,
        };
        if !fits {
            return self.report(at, Problem::WrongType(wanted.to_owned()));
        }
        if let Some(allowed) = schema["enum"].as_array() {
            self.must(allowed.contains(value), at, format_args!("be one of {}", schema["enum"]));
        }
        match value {
            Value::Object(fields) => self.object(schema, fields, at),
            Value::Array(items) => self.array(schema, items, at),
            Value::String(text) => self.string(schema, text, at),
            _ => {
                if let Some(number) = value.as_f64() {
                    self.number(schema, number, at);
                }
            }
        }
        self.alternatives(schema, value, at);
    }

    fn object(&mut self, schema: &'a Value, fields: &Map<String, Value>, at: &str) {
        let properties = &schema["properties"];
        let present = |name: &str| fields.get(name).filter(|it| !it.is_null() || properties[name]["nullable"] == true);
        for name in list(schema, "required").iter().filter_map(Value::as_str) {
            if present(name).is_none() && properties[name]["default"].is_null() {
                self.report(&child(at, name), Problem::Missing(type_of(&properties[name]).to_owned()));
            }
        }
        let is_resource = at.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        let kept = schema["x-kubernetes-preserve-unknown-fields"] == true;
        for (name, field) in fields.iter().filter(|(name, _)| present(name).is_some()) {
            // The API server has its own schema for these, whatever the CRD says.
            let standard = is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata");
            match properties.get(name).or(schema.get("additionalProperties")) {
                Some(Value::Bool(_)) => {}
                Some(field_schema) if standard && field_schema.get("properties").is_none() => {}
                Some(field_schema) => self.value(field_schema, field, &child(at, name)),
                None if standard || at == "/metadata" || (kept && properties.is_null()) => {}
                None => self.report(&child(at, name), Problem::Unknown { kept }),
            }
        }
        self.count(schema, ["minProperties", "maxProperties"], fields.len(), "fields", at);
    }

    fn array(&mut self, schema: &'a Value, items: &[Value], at: &str) {
        if let Some(item_schema) = schema.get("items") {
            for (index, item) in items.iter().enumerate() {
                self.value(item_schema, item, &format!("{at}/{index}"));
            }
        }
        self.count(schema, ["minItems", "maxItems"], items.len(), "items", at);
        let keys = list(schema, "x-kubernetes-list-map-keys");
        let identity = |item: &Value| match keys {
            [] => item.to_string(),
            _ => keys.iter().filter_map(Value::as_str).map(|key| format!("{},", item[key])).collect(),
        };
        if matches!(schema["x-kubernetes-list-type"].as_str(), Some("set" | "map")) {
            let distinct: HashSet<_> = items.iter().map(identity).collect();
            self.must(distinct.len() == items.len(), at, format_args!("have no duplicates"));
        }
    }

    fn string(&mut self, schema: &'a Value, text: &str, at: &str) {
        self.count(schema, ["minLength", "maxLength"], text.chars().count(), "characters", at);
        if let Some(pattern) = schema["pattern"].as_str() {
            // The few patterns that only Go's dialect accepts are left to the API server.
            let regex = self.patterns.entry(pattern).or_insert_with(|| Regex::new(pattern).ok());
            let matches = regex.as_ref().is_none_or(|regex| regex.is_match(text));
            self.must(matches, at, format_args!("match {pattern}"));
        }
        if schema["format"] == "date-time" {
            self.must(text.parse::<Timestamp>().is_ok(), at, format_args!("be a time such as 2025-01-31T12:00:00Z"));
        }
    }

    fn number(&mut self, schema: &Value, number: f64, at: &str) {
        if let Some(least) = schema["minimum"].as_f64() {
            self.must(number >= least, at, format_args!("be at least {least}"));
            self.must(number != least || schema["exclusiveMinimum"] != true, at, format_args!("be above {least}"));
        }
        if let Some(most) = schema["maximum"].as_f64() {
            self.must(number <= most, at, format_args!("be at most {most}"));
            self.must(number != most || schema["exclusiveMaximum"] != true, at, format_args!("be below {most}"));
        }
        if let Some(factor) = schema["multipleOf"].as_f64() {
            let times = number / factor;
            self.must((times - times.round()).abs() < 1e-9, at, format_args!("be a multiple of {factor}"));
        }
    }

    fn count(&mut self, schema: &Value, [min, max]: [&str; 2], count: usize, unit: &str, at: &str) {
        if let Some(least) = schema[min].as_u64() {
            self.must(count as u64 >= least, at, format_args!("have at least {least} {unit}"));
        }
        if let Some(most) = schema[max].as_u64() {
            self.must(count as u64 <= most, at, format_args!("have at most {most} {unit}"));
        }
    }

    fn alternatives(&mut self, schema: &'a Value, value: &Value, at: &str) {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let forms = list(schema, keyword);
            let passed = forms.iter().filter(|form| self.passes(form, value, at)).count();
            let holds = match keyword {
                "allOf" => passed == forms.len(),
                "anyOf" => passed > 0,
                _ => passed == 1,
            };
            self.must(holds || forms.is_empty(), at, format_args!("satisfy the schema's {keyword}"));
        }
        if let Some(barred) = schema.get("not") {
            let passes = self.passes(barred, value, at);
            self.must(!passes, at, format_args!("not be {barred}"));
        }
    }

    fn passes(&mut self, schema: &'a Value, value: &Value, at: &str) -> bool {
        let before = self.found.len();
        let bytes_before = self.found_bytes;
        self.value(schema, value, at);
        if !self.is_full() {
            self.found_bytes = bytes_before;
        }
        !self.found.split_off(before).iter().any(Violation::is_refused)
    }
}

fn type_of(schema: &Value) -> &str {
    if schema["x-kubernetes-int-or-string"] == true {
        INT_OR_STRING
    } else {
        schema["type"].as_str().unwrap_or_default()
    }
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema[key].as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_constraint_accepts_one_value_and_refuses_another() {
        let either = json!([{"required": ["a"]}, {"required": ["b"]}]);
        let cases = [
            (json!({"type": "integer"}), json!(2.0), json!(2.5), "x must be of type integer"),
            (
                json!({"x-kubernetes-int-or-string": true}),
                json!("1"),
                json!(true),
                "x must be of type integer or string",
            ),
            (json!({"enum": ["a"]}), json!("a"), json!("b"), "x must be one of [\"a\"]"),
            (json!({"maxLength": 1}), json!("é"), json!("ab"), "x must have at most 1 characters"),
            (json!({"pattern": "^a"}), json!("ab"), json!("ba"), "x must match ^a"),
            (json!({"minimum": 1, "exclusiveMinimum": true}), json!(2), json!(1), "x must be above 1"),
            (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35), "x must be a multiple of 0.1"),
            (json!({"minItems": 1}), json!([1]), json!([]), "x must have at least 1 items"),
            (json!({"items": {"type": "string"}}), json!(["a"]), json!(["a", 1]), "x[1] must be of type string"),
            (json!({"x-kubernetes-list-type": "set"}), json!([1, 2]), json!([1, 1]), "x must have no duplicates"),
            (
                json!({"required": ["a"], "properties": {"a": {}}}),
                json!({"a": 1}),
                json!({"a": null}),
                "x.a is required",
            ),
            (json!({"properties": {"a": {}}}), json!({"a": 1}), json!({"b/c": 1}), "x.b/c is not a known field"),
            (
                json!({"required": ["a", "b"], "properties": {"a": {"default": 1}, "b": {}}}),
                json!({"b": 1}),
                json!({}),
                "x.b is required",
            ),
            (
                json!({"additionalProperties": true, "oneOf": either}),
                json!({"a": 1}),
                json!({"a": 1, "b": 1}),
                "x must satisfy the schema's oneOf",
            ),
        ];
        for (field, good, bad, expected) in cases {
            let schema = json!({"type": "object", "properties": {"x": field}});
            let check = |x: &Value| -> Vec<_> {
                let object = json!({"kind": "K", "metadata": {"name": "n"}, "x": x});
                Validator::new(&schema).check(&object).unwrap().iter().map(ToString::to_string).collect()
            };
            assert_eq!(check(&good), [""; 0], "{field}");
            assert_eq!(check(&bad), [expected]);
        }
    }
}
