//! Turns the schemas that schemars derives into the structural schemas of a CRD.

use k8s_openapi::api::apps::v1::DeploymentSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

pub const CONDITION_REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
pub const CONDITION_TYPE: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// The schema of a top-level kind.
pub fn of_kind<K: JsonSchema>(required: &[&str]) -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<K>();
    each(&mut schema, |node| {
        // The API server drops a null that is not `nullable`, so clients never have to decode one. And a Rust default
        // is for decoding only: the few that the API server fills in are declared as `x-default`.
        for key in ["nullable", "default", "title"] {
            node.remove(key);
        }
        if let Some(Value::Array(values)) = node.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(default) = node.remove("x-default") {
            node.insert("default".into(), default);
        }
    });
    let mut schema = schema.to_value();
    schema["properties"]["apiVersion"] = json!({"type": "string"});
    schema["properties"]["kind"] = json!({"type": "string"});
    schema["properties"]["metadata"] = json!({"type": "object"});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

/// A Kubernetes type without its documentation, which is nine tenths of its size and is in `kubectl explain` already.
pub fn foreign<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator);
    each(&mut schema, |node| drop(node.remove("description")));
    schema
}

/// A Kubernetes type that server-side apply replaces whole.
pub fn atomic<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = foreign::<T>(generator);
    schema.insert("x-kubernetes-map-type".into(), "atomic".into());
    schema
}

/// A part of a pod. Known fields are type-checked, because one ill-typed object breaks every Go client that lists the
/// kind. Unknown fields are kept, because they may come from a newer Kubernetes.
pub fn pod_part<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = foreign::<T>(generator);
    each(&mut schema, |node| {
        // k8s-openapi makes the name in a reference to a ConfigMap or Secret required, which Kubernetes does not.
        let fields = node.get("properties").and_then(Value::as_object);
        if fields.is_some_and(|fields| fields.len() == 1 || fields.contains_key("optional"))
            && let Some(Value::Array(required)) = node.get_mut("required")
        {
            required.retain(|name| name != "name");
            if required.is_empty() {
                node.remove("required");
            }
        }
        if let Some(Value::Object(fields)) = node.get_mut("properties") {
            for (name, field) in fields {
                match name.as_str() {
                    "metadata" => *field = json!({"type": "object", KEEP_UNKNOWN: true}),
                    "sizeLimit" | "divisor" => field["pattern"] = QUANTITY.into(),
                    _ => {}
                }
            }
            node.insert(KEEP_UNKNOWN.into(), true.into());
        }
        if let Some(values) = node.get_mut("additionalProperties").filter(|values| values[INT_OR_STRING] == true) {
            values["pattern"] = QUANTITY.into();
        }
        if node.pointer("/properties/containerPort").is_some()
            && let Some(protocol) = node.pointer_mut("/properties/protocol")
        {
            protocol["x-default"] = "TCP".into();
        }
    });
    schema
}

/// A quantity, such as `50Mi`, which may also be written as a number.
pub fn quantity(_: &mut SchemaGenerator) -> Schema {
    schemars::json_schema!({"anyOf": [{"type": "integer"}, {"type": "string"}], "pattern": QUANTITY, INT_OR_STRING: true})
}

pub fn deployment_spec(generator: &mut SchemaGenerator) -> Schema {
    pod_part::<DeploymentSpec>(generator)
}

pub fn release_rules() -> Value {
    json!([
        {
            "rule": r"self.matches('^[0-9A-Za-z-]+(\\.[0-9A-Za-z-]+)*$')",
            "message": "a release is letters, digits and hyphens, in parts joined by dots",
        },
        {
            "rule": "!self.split('.').exists(x, x.matches('^0[0-9]+$'))",
            "message": "a number in a release may not start with 0",
        },
    ])
}

fn each(schema: &mut Schema, change: impl FnMut(&mut Schema) + Clone) {
    RecursiveTransform(change).transform(schema);
}

/// Drops a number's `format`, for a field whose published schema has none.
pub(crate) fn without_format(field: &mut Schema) {
    field.remove("format");
}
