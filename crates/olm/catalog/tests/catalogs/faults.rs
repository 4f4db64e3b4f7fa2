//! Each thing that opm refuses a whole catalog for: what it costs here, and what is said.

use olm_catalog::Impact::{self, Refused, Unusable, Warning};
use serde_json::{Value, json};

use crate::{lines, package, read, usable};

/// Asserts the one problem of a file that has the sound package `cart` at its end.
#[track_caller]
fn assert_problem(text: &str, impact: Impact, line: u32, cause: &str) {
    let catalog = read(format!("{text}{}", lines(&package("cart"))));
    let problems = catalog.check().unwrap();
    let [problem] = &problems[..] else { panic!("{cause}: {problems:#?}") };
    assert!(problem.message.contains(cause), "{cause}: {problem}");
    assert_eq!((problem.impact, &*problem.file, problem.line), (impact, "file", Some(line)), "{problem}");
    let is_shop_lost = impact == Unusable && problem.package.is_some();
    assert_eq!(usable(&catalog).len(), if is_shop_lost { 1 } else { 2 }, "{problem}");
    assert!(usable(&catalog).contains(&"cart"));
}

#[test]
fn a_wrong_field_costs_at_most_its_package() {
    let version = "/3/properties/0/value/version";
    let cases = [
        ("/0/defaultChannel", json!("beta"), Unusable, 1, "must be one of stable"),
        ("/0/icon", json!({"base64data": "?"}), Refused, 1, "not base64"),
        ("/0/description", json!([]), Refused, 1, "description must be text"),
        ("/0/Name", json!("shop"), Refused, 1, "in another case"),
        ("/1/entries", json!("v1"), Unusable, 2, "entries must be a list"),
        ("/1/entries/1/name", json!("v1"), Unusable, 2, "lists v1 twice"),
        ("/1/entries/0/name", json!(null), Unusable, 2, "name is missing"),
        ("/1/entries/1/replaces", json!(null), Unusable, 2, "has 2 heads"),
        ("/1/entries/0/replaces", json!("v2"), Unusable, 2, "has no head"),
        ("/1/entries/0/replaces", json!("v1"), Unusable, 2, "has a cycle"),
        ("/1/entries/1/skipRange", json!("^1"), Refused, 2, "the skipRange of v2"),
        ("/1/entries/1/skips", json!([""]), Refused, 2, "skips an empty name"),
        ("/1/entries", json!([{"name": "v2"}]), Refused, 3, "in no channel"),
        ("/2/name", json!("v0"), Unusable, 2, "there is no such bundle"),
        ("/3/name", json!("v1"), Unusable, 4, "the first is at file:3"),
        ("/3/image", json!(""), Unusable, 4, "neither an image nor"),
        ("/3/image", json!("Shop Bundle"), Refused, 4, "no image reference"),
        ("/3/relatedImages", json!([{"image": "a:b:c"}]), Refused, 4, "no image reference"),
        ("/3/properties", json!([]), Unusable, 4, "one olm.package property, and has 0"),
        ("/3/properties/0/value/packageName", json!("cart"), Unusable, 4, "names the package \"cart\""),
        ("/3/properties/0/value/release", json!("1"), Refused, 4, "its name must be shop-v2.0.0-1"),
        (version, json!("v2.0.0"), Unusable, 4, "a version such as 1.2.3"),
        (version, json!(2.0), Unusable, 4, "a version such as 1.2.3"),
        (version, json!("1.0.0"), Refused, 4, "v1 has the version 1.0.0 too"),
    ];
    for (pointer, value, impact, line, cause) in cases {
        let mut objects = json!(package("shop"));
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        objects.pointer_mut(parent).unwrap()[key] = value;
        assert_problem(&lines(objects.as_array().unwrap()), impact, line, cause);
    }
    assert_problem(&lines(&package("Shop")), Refused, 1, "must be a DNS label");
    assert_problem(&lines(&package("shop")[1..]), Unusable, 1, "no olm.package object");
    assert_problem(&lines(&package("shop")[..1]), Unusable, 1, "it has no channel");
}

#[test]
fn a_wrong_property_is_found_by_the_check() {
    let cases = [
        ("olm.gvk", json!("Shop"), Refused, "olm.gvk: the value must be an object"),
        ("olm.bundle.object", json!({"data": "?"}), Refused, "not base64"),
        ("olm.bundle.object", json!({"ref": "csv.yaml"}), Refused, "ref is no longer supported"),
        ("olm.csv.metadata", json!({"installModes": "all"}), Refused, "installModes"),
        ("olm.package.required", json!({"packageName": "a", "versionRange": "~1"}), Warning, "can never be installed"),
        ("olm.constraint", json!({"gkv": {}}), Warning, "\"gkv\" is none of"),
    ];
    for (type_, value, impact, cause) in cases {
        let mut objects = package("shop");
        objects[3]["properties"].as_array_mut().unwrap().push(json!({"type": type_, "value": value}));
        assert_problem(&lines(&objects), impact, 4, cause);
    }
}

#[test]
fn a_further_object_that_is_wrong_is_found_at_its_line() {
    let sound = package("shop");
    let deprecations = |references: &[Value]| {
        let entries: Vec<_> = references.iter().map(|it| json!({"reference": it, "message": "Old."})).collect();
        json!({"schema": "olm.deprecations", "package": "shop", "entries": entries}).to_string()
    };
    let whole = || json!({"schema": "olm.package"});
    let cases = [
        (sound[0].to_string(), Unusable, "defined twice"),
        (sound[1].to_string(), Unusable, "defined twice"),
        (r#"{"kind": "Service"}"#.to_owned(), Unusable, "has no schema"),
        (r#"{"schema": "olm.bundle"}"#.to_owned(), Unusable, "package is missing"),
        (r#"{"schema": "olm.bundle", "package": "shop", "name": "#.to_owned(), Unusable, "invalid JSON"),
        (r#"{"schema": "olm.Channel"}"#.to_owned(), Warning, "and not olm.channel"),
        ("<<<<<<< HEAD".to_owned(), Unusable, "invalid JSON"),
        (deprecations(&[json!({"schema": "olm.bundle", "name": "v9"})]), Refused, "v9, which does not exist"),
        (deprecations(&[json!({"schema": "olm.package", "name": "shop"})]), Refused, "must have no name"),
        (deprecations(&[whole(), whole()]), Refused, "the same reference"),
    ];
    for (object, impact, cause) in cases {
        assert_problem(&format!("{}{object}\n", lines(&sound)), impact, 5, cause);
    }
}

#[test]
fn a_yaml_document_that_does_not_parse_costs_only_its_package() {
    let documents = |name| package(name).iter().map(|object| format!("---\n{object}\n")).collect::<String>();
    let broken = "---\nschema: olm.channel\npackage: shop\nname: a: b\n";
    let catalog = read(documents("shop") + broken + &documents("cart"));
    assert_eq!(usable(&catalog), ["cart"]);
    let fault = catalog.package("shop").unwrap().fault().unwrap().to_string();
    assert!(fault.starts_with("file:12: package shop: invalid YAML"), "{fault}");
}
