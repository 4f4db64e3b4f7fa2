//! Bundles and catalogs for the tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::add::BundleImage;

/// A bundle of the package `shop`, whose first channel is its default. `spec` has further fields of its CSV.
pub fn bundle(version: &str, channels: &str, mut spec: Value) -> BundleImage {
    spec["version"] = version.into();
    spec["installModes"] = json!([{"type": "AllNamespaces", "supported": true}]);
    spec["install"] = json!({"strategy": "deployment", "spec": {"deployments": []}});
    let metadata = json!({"name": format!("shop.v{version}")});
    let csv = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion", "metadata": metadata, "spec": spec});
    let mut annotations = json!({});
    for (key, value) in
        [("package", "shop"), ("channels", channels), ("channel.default", channels.split(',').next().unwrap())]
    {
        annotations[format!("operators.operatorframework.io.bundle.{key}.v1")] = value.into();
    }
    let files = [("manifests/csv.json", csv), ("metadata/annotations.yaml", json!({"annotations": annotations}))];
    let files = olm_bundle::Files::from_memory("shop", files.map(|(name, value)| (name, value.to_string()))).unwrap();
    let report = olm_bundle::check(files);
    assert!(report.bundle.is_some(), "{:?}", report.findings);
    BundleImage { image: format!("registry.example/shop-bundle:{version}"), bundle: report.bundle.unwrap() }
}

/// The objects of a package, from lines such as `stable: 1 21 312`. The first channel is the default. Each word is a
/// major version of one digit, then the version that it replaces or a dash, then those that it skips.
pub fn package(name: &str, channels: &[&str]) -> Vec<Value> {
    let bundle_name = |digit: char| format!("{name}.v{digit}");
    let mut objects = Vec::new();
    let mut bundles = BTreeMap::new();
    for line in channels {
        let (channel, words) = line.split_once(": ").unwrap();
        if objects.is_empty() {
            objects.push(json!({"schema": "olm.package", "name": name, "defaultChannel": channel}));
        }
        let mut entries = Vec::new();
        for word in words.split(' ').map(|word| word.chars().collect::<Vec<_>>()) {
            let replaces = word.get(1).copied().filter(|digit| *digit != '-').map(bundle_name);
            let skips: Vec<_> = word.iter().skip(2).copied().map(bundle_name).collect();
            entries.push(json!({"name": bundle_name(word[0]), "replaces": replaces, "skips": skips}));
            let version = json!({"packageName": name, "version": format!("{}.0.0", word[0])});
            let bundle = json!({
                "schema": "olm.bundle", "package": name, "name": bundle_name(word[0]), "image": "registry.example/bundle",
                "properties": [{"type": "olm.package", "value": version}],
            });
            bundles.insert(word[0], bundle);
        }
        objects.push(json!({"schema": "olm.channel", "package": name, "name": channel, "entries": entries}));
    }
    objects.extend(bundles.into_values());
    objects
}

/// Makes one bundle among some objects require a range of another package.
pub fn require(objects: &mut [Value], bundle: &str, package: &str, range: &str) {
    let bundle = objects.iter_mut().find(|object| object["name"] == bundle).unwrap();
    let property = json!({"type": "olm.package.required", "value": {"packageName": package, "versionRange": range}});
    bundle["properties"].as_array_mut().unwrap().push(property);
}

/// The text of each file below a folder, by its path.
pub fn files_of(folder: &Path) -> BTreeMap<String, String> {
    let files = WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    files.map(|entry| (name(entry.path()), fs::read_to_string(entry.path()).unwrap())).collect()
}
