//! Catalogs in each format, through the public interface.

// clippy's allowance for tests does not reach the helpers beside them.
#![allow(clippy::unwrap_used, clippy::panic)]

mod config_map;
mod faults;
mod files;
mod grpc;
mod samples;
mod updates;

use std::path::{Path, PathBuf};

use olm_catalog::{Catalog, Keep, Reader};
use serde_json::{Value, json};

fn workspace(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(path)
}

fn example(keep: Keep) -> Catalog {
    Catalog::open(&workspace("deploy/examples/catalog"), keep).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Catalog {
    let mut reader = Reader::new(Keep::Everything);
    reader.read("file", bytes.as_ref()).unwrap();
    reader.finish().unwrap()
}

/// The objects of a sound package: its declaration, its channel, and its bundles `v1` and `v2`.
fn package(name: &str) -> Vec<Value> {
    let bundle = |major| {
        let version = json!({"packageName": name, "version": format!("{major}.0.0")});
        json!({"schema": "olm.bundle", "package": name, "name": format!("v{major}"), "image": "registry.example/bundle",
               "properties": [{"type": "olm.package", "value": version}]})
    };
    let entries = json!([{"name": "v1"}, {"name": "v2", "replaces": "v1"}]);
    vec![
        json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"}),
        json!({"schema": "olm.channel", "package": name, "name": "stable", "entries": entries}),
        bundle(1),
        bundle(2),
    ]
}

/// One object to a line.
fn lines(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

/// The names of the packages that can be installed from.
fn usable(catalog: &Catalog) -> Vec<&str> {
    let packages = catalog.packages().iter().filter(|it| it.fault().is_none() && it.default_head().is_some());
    packages.map(|package| package.name()).collect()
}

/// All that resolution can see of a catalog, and the CSV of each default head.
fn outline(catalog: &Catalog) -> Value {
    let mut facts = Vec::new();
    for package in catalog.packages() {
        let csv = package.default_head().map(|head| catalog.content(package, head).unwrap().csv);
        facts.push(json!([package.name(), package.default_channel(), package.deprecation(), csv]));
        for channel in package.channels() {
            facts.push(json!([channel.name(), channel.deprecation(), channel.chain().map(<[_]>::len).ok()]));
            for entry in channel.entries() {
                let bundle = package.bundle_of(entry);
                let properties: Vec<_> = bundle.properties().iter().map(|it| [it.type_(), it.value()]).collect();
                facts.push(json!([
                    entry.name(),
                    entry.replaces(),
                    entry.skips().collect::<Vec<_>>(),
                    entry.skip_range()
                ]));
                facts.push(json!([bundle.version().map(ToString::to_string), bundle.image(), bundle.deprecation()]));
                facts.push(json!([properties, bundle.declared_properties().len()]));
            }
        }
    }
    facts.into()
}
