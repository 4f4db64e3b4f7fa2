//! What the API server demands of a CRD.

use std::collections::HashSet;

use serde_json::Value;

use super::checker::Checker;
use crate::schema::child;

pub fn check(check: &mut Checker<'_>) {
    let crd = check.manifest;
    let plural = crd.text("/spec/names/plural");
    let group = crd.text("/spec/group");
    let name = format!("{plural}.{group}");
    check.require(
        crd.name() == name,
        "/metadata/name",
        format_args!("a CRD is named after its plural and group: {name}"),
    );
    check.require(group.contains('.'), "/spec/group", "a CRD's group needs a dot");
    check.require(!crd.text("/spec/names/kind").is_empty(), "/spec/names", "spec.names.kind is required");
    let scoped = matches!(crd.text("/spec/scope"), "Namespaced" | "Cluster");
    check.require(scoped, "/spec/scope", "spec.scope must be Namespaced or Cluster");
    let pruned = crd.object["spec"]["preserveUnknownFields"] != true;
    check.require(
        pruned,
        "/spec/preserveUnknownFields",
        "use x-kubernetes-preserve-unknown-fields in the schema instead",
    );
    let protected = ["k8s.io", "kubernetes.io"].iter().any(|it| group == *it || group.ends_with(&format!(".{it}")));
    let approved = !protected || !crd.text("/metadata/annotations/api-approved.kubernetes.io").is_empty();
    check.require(
        approved,
        "/spec/group",
        "a group of Kubernetes' own needs the annotation api-approved.kubernetes.io",
    );

    let versions = crd.items("/spec/versions");
    let stored = versions.iter().filter(|version| version["storage"] == true).count();
    check.require(
        stored == 1,
        "/spec/versions",
        format_args!("exactly one version must have storage: true, not {stored}"),
    );
    let mut names = HashSet::new();
    for (index, version) in versions.iter().enumerate() {
        let at = format!("/spec/versions/{index}");
        check.require(
            names.insert(version["name"].as_str()),
            &at,
            format_args!("version {} is listed twice", version["name"]),
        );
        match version.pointer("/schema/openAPIV3Schema") {
            Some(schema) => structural(check, schema, &format!("{at}/schema/openAPIV3Schema")),
            None => check.error(&at, "each version needs schema.openAPIV3Schema"),
        }
    }
}

fn structural(check: &mut Checker<'_>, schema: &Value, at: &str) {
    let open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema["x-kubernetes-int-or-string"] == true;
    let typed = match schema["type"].as_str() {
        Some(name) => ["object", "array", "string", "integer", "number", "boolean"].contains(&name),
        None => open,
    };
    check.require(typed, &format!("{at}/type"), "each field of a CRD's schema needs a JSON type");
    check.require(schema["type"] != "array" || schema["items"].is_object(), at, "an array's schema needs items");
    check.require(schema.get("$ref").is_none(), at, "a CRD's schema cannot use $ref");
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        structural(check, field, &child(&format!("{at}/properties"), name));
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| schema[key].is_object()) {
        structural(check, &schema[key], &child(at, key));
    }
}
