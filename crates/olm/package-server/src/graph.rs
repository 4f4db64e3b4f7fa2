//! A package as the objects of a file-based catalog, with the upgrades and dependencies that a PackageManifest lacks.
//! The command line asks for these to show a cluster's catalogs as it shows a folder's.

use olm_catalog::{Package, Property};
use serde_json::{Value, json};

pub fn objects(package: &Package) -> Vec<Value> {
    let name = package.name();
    let mut objects = vec![json!({"schema": "olm.package", "name": name, "defaultChannel": package.default_channel()})];
    let mut deprecations = Vec::new();
    let mut deprecate = |reference: Value, message: Option<&str>| {
        deprecations.extend(message.map(|message| json!({"reference": reference, "message": message})));
    };
    deprecate(json!({"schema": "olm.package"}), package.deprecation());
    for channel in package.channels() {
        let entries = channel.entries().iter().map(|entry| {
            let skips: Vec<_> = entry.skips().collect();
            json!({"name": entry.name(), "replaces": entry.replaces(), "skips": skips, "skipRange": entry.skip_range()})
        });
        objects.push(json!({"schema": "olm.channel", "package": name, "name": channel.name(), "entries": entries.collect::<Vec<_>>()}));
        deprecate(json!({"schema": "olm.channel", "name": channel.name()}), channel.deprecation());
    }
    for bundle in package.bundles() {
        let properties: Vec<_> = bundle.properties().iter().map(Property::to_wire).collect();
        objects.push(json!({"schema": "olm.bundle", "package": name, "name": bundle.name(), "image": bundle.image(), "properties": properties}));
        deprecate(json!({"schema": "olm.bundle", "name": bundle.name()}), bundle.deprecation());
    }
    if !deprecations.is_empty() {
        objects.push(json!({"schema": "olm.deprecations", "package": name, "entries": deprecations}));
    }
    objects
}
