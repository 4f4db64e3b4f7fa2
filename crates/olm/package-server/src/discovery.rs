//! The documents by which the API describes itself.

use schemars::{
    Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Value, json};

use crate::{API_VERSION, GROUP, KIND, PLURAL, manifest::PackageManifest};

const DEFINITION: &str = "com.coreos.operators.packages.v1.PackageManifest";

/// The document at these segments of a path, if there is one.
pub fn document(path: &[&str]) -> Option<Value> {
    let version = json!({"groupVersion": API_VERSION, "version": "v1"});
    let group = json!({"apiVersion": "v1", "kind": "APIGroup", "name": GROUP, "versions": [version], "preferredVersion": version});
    let resource = |name: &str, singular, verbs: &[&str]| json!({"name": name, "singularName": singular, "namespaced": true, "kind": KIND, "verbs": verbs});
    let info = json!({"title": "PackageManifests", "version": env!("CARGO_PKG_VERSION")});
    Some(match path {
        ["apis"] => json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": [group]}),
        ["apis", GROUP] => group,
        ["apis", GROUP, "v1"] => {
            let resources = [
                resource(PLURAL, "packagemanifest", &["get", "list", "watch"]),
                resource("packagemanifests/icon", "", &["get"]),
            ];
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION, "resources": resources})
        }
        ["openapi", "v2"] => {
            let answer = json!({"description": "OK", "schema": {"$ref": format!("#/definitions/{DEFINITION}")}});
            json!({"swagger": "2.0", "info": info, "paths": paths(answer, json!({"type": "string"})), "definitions": {DEFINITION: schema()}})
        }
        ["openapi", "v3"] => {
            let hash = olm_api::hash::fnv(&schema().to_string());
            json!({"paths": {format!("apis/{API_VERSION}"): {"serverRelativeURL": format!("/openapi/v3/apis/{API_VERSION}?hash={hash}")}}})
        }
        ["openapi", "v3", "apis", GROUP, "v1"] => {
            let content =
                json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{DEFINITION}")}}});
            let paths = paths(json!({"description": "OK", "content": content}), json!({"schema": {"type": "string"}}));
            json!({"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": {DEFINITION: schema()}}})
        }
        _ => return None,
    })
}

fn kind() -> Value {
    json!({"group": GROUP, "version": "v1", "kind": KIND})
}

/// `kubectl explain` finds a kind by this path. `string_type` is how this version of OpenAPI declares a parameter to
/// be a string.
fn paths(answer: Value, string_type: Value) -> Value {
    let parameters = ["namespace", "name"].map(|name| {
        let mut parameter = string_type.clone();
        parameter["name"] = json!(name);
        parameter["in"] = json!("path");
        parameter["required"] = json!(true);
        parameter
    });
    let get = json!({
        "operationId": "readPackagesOperatorsCoreosComV1NamespacedPackageManifest",
        "responses": {"200": answer},
        "x-kubernetes-action": "get",
        "x-kubernetes-group-version-kind": kind(),
    });
    json!({format!("/apis/{API_VERSION}/namespaces/{{namespace}}/{PLURAL}/{{name}}"): {"get": get, "parameters": parameters}})
}

/// The API server merges this schema with those of all other APIs, so the schema uses only what OpenAPI 2 and 3 share.
fn schema() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<PackageManifest>();
    RecursiveTransform(|node: &mut Schema| {
        for key in ["nullable", "default", "title", "required", "uniqueItems"] {
            node.remove(key);
        }
    })
    .transform(&mut schema);
    let mut schema = schema.to_value();
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema["x-kubernetes-group-version-kind"] = json!([kind()]);
    schema
}
