//! Catalogs and namespaces in a few words.
//!
//! A bundle is a line such as `shop.v2 stable,fast replaces=shop.v1 api=Shop needs=Db`: its name, its channels, and
//! words for its edges and properties. `shop.v2` is version 2.0.0 of the package `shop`, whose default channel is the
//! first that is named for it.

use std::collections::BTreeMap;

use olm_resolve::{Group, Request, Resolution, Source, SourceId, resolve};
use serde_json::{Value, json};

use crate::cases;

fn package_and_version(name: &str) -> (&str, String) {
    let (package, major) = name.split_once(".v").unwrap();
    (package, format!("{major}.0.0"))
}

fn properties(line: &str) -> Vec<Value> {
    let (package, version) = package_and_version(line.split(' ').next().unwrap());
    let api = |kind| json!({"group": "example.com", "version": "v1", "kind": kind});
    let mut properties = vec![("olm.package", json!({"packageName": package, "version": version}))];
    for (key, value) in line.split(' ').filter_map(|word| word.split_once('=')) {
        properties.push(match key {
            "api" => ("olm.gvk", api(value)),
            "needs" => ("olm.gvk.required", api(value)),
            "label" => ("olm.label", json!({"label": value})),
            "needs-label" => ("olm.label.required", json!({"label": value})),
            "needs-package" => {
                let (name, range) = value.split_once(':').unwrap();
                ("olm.package.required", json!({"packageName": name, "versionRange": range}))
            }
            "constraint" => ("olm.constraint", serde_json::from_str(value).unwrap()),
            "deprecated" => ("olm.deprecated", json!({})),
            _ => continue,
        });
    }
    properties.into_iter().map(|(type_, value)| json!({"type": type_, "value": value})).collect()
}

fn word<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// The objects of a file-based catalog.
pub fn blobs(lines: &[impl AsRef<str>]) -> Vec<Value> {
    let mut blobs = Vec::new();
    let mut defaults = BTreeMap::new();
    let mut channels = BTreeMap::<_, Vec<_>>::new();
    for line in lines.iter().map(AsRef::as_ref) {
        let words: Vec<_> = line.split(' ').collect();
        let name = words[0];
        let package = package_and_version(words[0]).0;
        let skips: Vec<_> = word(line, "skips").into_iter().collect();
        for channel in words[1].split(',') {
            defaults.entry(package).or_insert(channel);
            let entry = json!({"name": name, "replaces": word(line, "replaces"), "skips": skips, "skipRange": word(line, "range")});
            channels.entry((package, channel)).or_default().push(entry);
        }
        let image = format!("registry.example/{name}");
        blobs.push(json!({"schema": "olm.bundle", "package": package, "name": name, "image": image, "properties": properties(line)}));
    }
    for (name, channel) in defaults {
        blobs.push(json!({"schema": "olm.package", "name": name, "defaultChannel": channel}));
    }
    for ((package, name), entries) in channels {
        blobs.push(json!({"schema": "olm.channel", "package": package, "name": name, "entries": entries}));
    }
    blobs
}

pub fn source(id: &str, priority: i64, blobs: &[Value]) -> Source {
    let (namespace, name) = id.split_once('/').unwrap();
    let catalog = cases::catalog(blobs.iter().map(Value::to_string).collect::<String>().as_bytes()).unwrap();
    let mut source = Source::new(SourceId::new(namespace, name), Ok(catalog));
    source.priority = priority;
    source
}

/// The namespace `team`, which sees the source `olm/main`.
#[derive(Clone)]
pub struct World(pub Request);

impl World {
    pub fn new(lines: &[impl AsRef<str>]) -> Self {
        let mut request = Request::new("team", "olm");
        request.groups.push(Group::default());
        request.sources.push(source("olm/main", 0, &blobs(lines)));
        Self(request)
    }

    pub fn with_source(mut self, id: &str, priority: i64, lines: &[&str]) -> Self {
        self.0.sources.push(source(id, priority, &blobs(lines)));
        self
    }

    /// A package, and words for `channel`, `start`, `installed`, `source` and `name`.
    pub fn subscribed(mut self, line: &str) -> Self {
        let package = line.split(' ').next();
        let (namespace, source) = word(line, "source").unwrap_or("olm/main").split_once('/').unwrap();
        let subscription = json!({
            "kind": "Subscription",
            "metadata": {"name": word(line, "name").or(package)},
            "spec": {"name": package, "channel": word(line, "channel"), "startingCSV": word(line, "start"),
                     "source": source, "sourceNamespace": namespace},
            "status": {"installedCSV": word(line, "installed"), "currentCSV": word(line, "installed")},
        });
        self.0.add_object(&subscription).unwrap();
        self
    }

    /// A CSV, with the words of a bundle and `phase`. With `bare=` it has no annotation, and owns the APIs instead.
    pub fn installed(mut self, line: &str) -> Self {
        let name = line.split(' ').next().unwrap();
        let owned =
            word(line, "api").map(|kind| json!([{"name": "things.example.com", "version": "v1", "kind": kind}]));
        let annotation = word(line, "bare").is_none().then(|| json!({"properties": properties(line)}).to_string());
        let csv = json!({
            "kind": "ClusterServiceVersion",
            "metadata": {"name": name, "annotations": {"operatorframework.io/properties": annotation}},
            "spec": {"version": package_and_version(name).1, "replaces": word(line, "replaces"),
                     "customresourcedefinitions": {"owned": owned}},
            "status": {"phase": word(line, "phase").unwrap_or("Succeeded")},
        });
        self.0.add_object(&csv).unwrap();
        self
    }

    /// Asserts which bundles are installed and which Subscriptions are blocked.
    #[track_caller]
    pub fn gives(&self, install: &[&str], blocked: &[&str]) -> Resolution {
        let resolution = resolve(&self.0);
        let bundles: Vec<_> = resolution.install.iter().map(|it| it.bundle.as_str()).collect();
        let subscriptions: Vec<_> = resolution.blocked.iter().map(|it| it.subscription.as_str()).collect();
        assert_eq!((&bundles[..], &subscriptions[..]), (install, blocked), "{resolution:#?}");
        resolution
    }
}
