//! Made-up operators, and catalogs of them.

use std::sync::Arc;

use olm_catalog::{Catalog, Keep, Reader};
use serde_json::{Value, json};

/// What becomes of a version when it is installed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Runs,
    /// Its image cannot be pulled.
    NeverStarts,
    /// It crashes, after the old pods have been stopped.
    Crashes,
    /// It crashes, while the old pods go on serving.
    CrashesBesideTheOld,
    /// Its plan makes the CSV, and then fails at a CRD.
    PlanFails,
    /// Its plan fails before it has made anything.
    CsvIsRefused,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub package: String,
    pub version: String,
    pub fate: Fate,
    /// The version that it replaces, if not the one listed before it.
    pub replaces: Option<String>,
    pub skips: Vec<String>,
    pub properties: Vec<Value>,
}

/// A healthy release, from its name such as `shop.v1.0.0`.
pub fn release(name: &str) -> Release {
    let (package, version) = name.split_once(".v").unwrap();
    let properties = vec![
        json!({"type": "olm.package", "value": {"packageName": package, "version": version}}),
        json!({"type": "olm.gvk", "value": api_of(package)}),
    ];
    Release {
        package: package.into(),
        version: version.into(),
        fate: Fate::Runs,
        replaces: None,
        skips: Vec::new(),
        properties,
    }
}

pub fn releases(names: &str) -> Vec<Release> {
    names.split_whitespace().map(release).collect()
}

fn api_of(package: &str) -> Value {
    json!({"group": format!("{package}.example.com"), "version": "v1", "kind": "Widget"})
}

impl Release {
    pub fn name(&self) -> String {
        format!("{}.v{}", self.package, self.version)
    }

    pub fn that(self, fate: Fate) -> Self {
        Self { fate, ..self }
    }

    pub fn needs(mut self, package: &str, range: &str) -> Self {
        let value = json!({"packageName": package, "versionRange": range});
        self.properties.push(json!({"type": "olm.package.required", "value": value}));
        self
    }

    pub fn needs_the_api_of(mut self, package: &str) -> Self {
        self.properties.push(json!({"type": "olm.gvk.required", "value": api_of(package)}));
        self
    }

    /// Makes it replace `older` directly, and withdraw `skipped`.
    pub fn skipping(self, older: &str, skipped: &str) -> Self {
        Self { replaces: Some(older.into()), skips: vec![skipped.into()], ..self }
    }

    pub fn csv(&self, replaces: &str) -> Value {
        let properties = json!({"properties": self.properties}).to_string();
        json!({
            "metadata": {"name": self.name(), "annotations": {olm_api::names::PROPERTIES: properties}},
            "spec": {"version": self.version, "replaces": replaces},
        })
    }
}

/// Each package has the one channel `stable`. `more` are further objects of the catalog.
pub fn catalog(releases: &[Release], more: &[Value]) -> Arc<Catalog> {
    let mut objects = more.to_vec();
    let mut channels = std::collections::BTreeMap::<&str, Vec<Value>>::new();
    for release in releases {
        let name = release.name();
        let entries = channels.entry(&release.package).or_default();
        let replaces =
            release.replaces.as_ref().map(|name| json!(name)).or(entries.last().map(|it| it["name"].clone()));
        entries.push(json!({"name": name, "replaces": replaces, "skips": release.skips}));
        objects.push(json!({
            "schema": "olm.bundle", "package": release.package, "name": name, "properties": release.properties,
            "image": format!("registry.example/{}:{}", release.package, release.version),
        }));
    }
    for (package, entries) in channels {
        objects.push(json!({"schema": "olm.package", "name": package, "defaultChannel": "stable"}));
        objects.push(json!({"schema": "olm.channel", "package": package, "name": "stable", "entries": entries}));
    }
    let text: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let mut reader = Reader::new(Keep::Graph);
    reader.read("catalog.json", text.as_bytes()).unwrap();
    Arc::new(reader.finish().unwrap())
}
