//! Catalogs in a ConfigMap: three YAML lists, of CRDs, CSVs and packages. The bundles are inline.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;

use olm_api::names;
use olm_api::properties::{self as types, Property as Wire};
use olm_documents::{MAX_VALUES, Stream};
use serde_json::{Value, json};

use crate::builder::{Builder, ChannelDraft, Declaration};
use crate::catalog::Format;
use crate::content::Record;
use crate::manifests::items;
use crate::problem::Origin;
use crate::{Bundle, Catalog, Entry, Error, Impact, Keep, Property, limits, manifests};

const CRDS: &str = "customResourceDefinitions";
const CSVS: &str = "clusterServiceVersions";
const PACKAGES: &str = "packages";
/// The annotation of a CSV that lists further properties.
const EXTRA_PROPERTIES: &str = "olm.properties";
/// A ConfigMap holds 1 MiB, and its manifest adds indentation and perhaps a second copy in an annotation.
const FILE_BYTES: u64 = 8 * limits::MIB as u64;

/// The data of the ConfigMap in a file, if that is all that the file holds.
pub(crate) fn in_file(path: &Path) -> Option<BTreeMap<String, String>> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= FILE_BYTES)?;
    let mut stream = Stream::new(File::open(path).ok()?, MAX_VALUES);
    loop {
        let mut object: Value = stream.next_document().ok()??.value().ok()?;
        if object["kind"] == "ConfigMap" && object["data"][CSVS].is_string() {
            return serde_json::from_value(object["data"].take()).ok();
        } else if !object.is_null() {
            return None;
        }
    }
}

impl Catalog {
    /// Reads the `data` of a ConfigMap. It fails if a key is missing or holds no YAML list.
    pub fn from_config_map(data: &BTreeMap<String, String>, keep: Keep) -> Result<Self, Error> {
        let crds = list(data, CRDS)?;
        let csvs = list(data, CSVS)?;
        let packages = list(data, PACKAGES)?;
        let mut loader =
            Loader { builder: Builder::new(Format::ConfigMap, keep), crds: HashMap::new(), csvs: HashMap::new() };
        for crd in &crds {
            for version in versions_of(crd) {
                let spec = &crd["spec"];
                let name = format!("{}.{}", text(&spec["names"]["plural"]), text(&spec["group"]));
                loader.crds.entry((name, version, text(&spec["names"]["kind"]))).or_default().push(crd);
            }
        }
        for csv in &csvs {
            loader.csvs.entry(text(&csv["metadata"]["name"])).or_default().push(csv);
        }

        // Where a package is listed twice, the last listing wins.
        let packages: BTreeMap<_, _> =
            packages.iter().map(|package| (text(&package["packageName"]), package)).collect();
        for (name, package) in packages {
            if name.is_empty() {
                loader.builder.report(origin(PACKAGES).problem(Impact::Unusable, None, "a package has no packageName"));
                continue;
            }
            match loader.add_package(name, package) {
                Err(Error::Malformed(cause)) => loader.builder.fault(name, &origin(PACKAGES), cause),
                other => other?,
            }
        }
        loader.builder.finish()
    }
}

fn list(data: &BTreeMap<String, String>, key: &str) -> Result<Vec<Value>, Error> {
    let text = data.get(key).ok_or_else(|| Error::Malformed(format!("the ConfigMap has no key {key}")))?;
    let json = manifests::as_json(text).map_err(|invalid| Error::Malformed(format!("{key}:{invalid}")))?;
    match serde_json::from_str(&json).map_err(|error| Error::Malformed(format!("{key}: {error}")))? {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) if items.iter().all(Value::is_object) => Ok(items),
        _ => Err(Error::Malformed(format!("{key} must be a YAML list of objects"))),
    }
}

fn origin(key: &str) -> Origin {
    Origin { file: key.into(), line: 0 }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A v1beta1 CRD may name its one version in `version`.
fn versions_of(crd: &Value) -> Vec<&str> {
    match items(&crd["spec"]["versions"]) {
        [] => crd["spec"]["version"].as_str().into_iter().collect(),
        versions => versions.iter().map(|version| text(&version["name"])).collect(),
    }
}

struct Loader<'a> {
    builder: Builder,
    /// By name, version and kind. A CRD that is listed twice breaks only the packages that own that CRD.
    crds: HashMap<(String, &'a str, &'a str), Vec<&'a Value>>,
    csvs: HashMap<&'a str, Vec<&'a Value>>,
}

fn only<'a>(found: Option<&Vec<&'a Value>>, what: &str, key: &str) -> Result<&'a Value, Error> {
    match found.map(Vec::as_slice) {
        Some([only]) => Ok(only),
        Some(_) => Err(Error::Malformed(format!("{what} is in {key} twice"))),
        None => Err(Error::Malformed(format!("{what} is not in {key}"))),
    }
}

impl<'a> Loader<'a> {
    fn add_package(&mut self, name: &str, package: &'a Value) -> Result<(), Error> {
        let channels = items(&package["channels"]);
        // As in upstream, a sole channel is the default even where the package names another.
        let default_channel = match channels {
            [sole] => text(&sole["name"]),
            _ => text(&package["defaultChannel"]),
        };
        let default_channel = self.builder.text(default_channel);
        self.builder.draft(name).declaration =
            Some(Declaration { origin: origin(PACKAGES), default_channel, content: None });

        for channel in channels {
            let entries = self.entries(text(&channel["currentCSV"]))?;
            for entry in &entries {
                if !self.builder.draft(name).bundles.contains_key(entry.name()) {
                    let bundle = self.bundle(name, only(self.csvs.get(entry.name()), entry.name(), CSVS)?)?;
                    self.builder.add_bundle(name, bundle).map_err(Error::Malformed)?;
                }
            }
            let channel = self.builder.text(text(&channel["name"]));
            let draft = ChannelDraft { origin: origin(PACKAGES), entries };
            if self.builder.add_channel(name, channel.clone(), draft).is_some() {
                return Err(Error::Malformed(format!("it lists the channel {channel} twice")));
            }
            self.builder.count(0)?;
        }
        Ok(())
    }

    /// A channel is the chain of `replaces` from its current CSV, and the skipped CSVs that the ConfigMap has.
    fn entries(&mut self, current: &'a str) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let mut listed = HashSet::new();
        let mut skipped = Vec::new();
        let mut name = current;
        loop {
            let csv = only(self.csvs.get(name), &format!("the CSV {name:?}"), CSVS)?;
            if !listed.insert(name) {
                return Err(Error::Malformed(format!("following replaces from {name} leads back to it")));
            }
            let replaces = text(&csv["spec"]["replaces"]);
            let skips: Vec<_> = items(&csv["spec"]["skips"]).iter().map(text).collect();
            let skip_range = text(&csv["metadata"]["annotations"][names::SKIP_RANGE]);
            entries.push(self.builder.entry(name, replaces, &skips, skip_range));
            skipped.extend(skips);
            if replaces.is_empty() {
                break;
            }
            name = replaces;
        }
        for name in skipped {
            if self.csvs.contains_key(name) && listed.insert(name) {
                entries.push(self.builder.entry::<&str>(name, "", &[], ""));
            }
        }
        Ok(entries)
    }

    fn bundle(&mut self, package: &str, csv: &'a Value) -> Result<Bundle, Error> {
        let name = text(&csv["metadata"]["name"]);
        let spec = &csv["spec"];
        let crds = &spec["customresourcedefinitions"];
        let services = &spec["apiservicedefinitions"];
        let version = text(&spec["version"]);

        let mut properties = vec![Wire::package(package, version)];
        let mut objects = vec![manifest(csv, "ClusterServiceVersion", "operators.coreos.com/v1alpha1")];
        let mut added = HashSet::new();
        for owned in items(&crds["owned"]) {
            let key = (text(&owned["name"]).to_owned(), text(&owned["version"]), text(&owned["kind"]));
            let what = format!("the CRD {} with version {} and kind {}, which {name} owns,", key.0, key.1, key.2);
            let crd = only(self.crds.get(&key), &what, CRDS)?;
            if added.insert(std::ptr::from_ref(crd)) {
                let group = text(&crd["spec"]["group"]);
                properties.extend(versions_of(crd).into_iter().map(|version| Wire::gvk(group, version, key.2)));
                objects.push(manifest(crd, "CustomResourceDefinition", "apiextensions.k8s.io/v1beta1"));
            }
        }
        properties.extend(items(&services["owned"]).iter().map(api));
        let extra = text(&csv["metadata"]["annotations"][EXTRA_PROPERTIES]);
        if !extra.is_empty() {
            let malformed = |error| Error::Malformed(format!("the annotation {EXTRA_PROPERTIES} of {name}: {error}"));
            let stated = crate::stated_properties(extra).map_err(malformed)?;
            properties.extend(serde_json::from_value::<Vec<Wire>>(stated.into()).map_err(malformed)?);
        }
        let required = items(&crds["required"]).iter().chain(items(&services["required"]));
        let required: Vec<_> = required.map(|it| Wire::new(types::GVK_REQUIRED, api(it).value)).collect();

        let mut properties = self.distinct(package, &properties)?;
        let declared = properties.len();
        properties.extend(self.distinct(package, &required)?);
        self.builder.count(objects.iter().map(String::len).sum())?;
        Ok(Bundle {
            name: self.builder.text(name),
            version: versions::parse_lenient(version).ok(),
            image: Box::default(),
            properties: properties.into(),
            declared,
            deprecation: None,
            content: self.builder.store(&Record { objects, ..Record::default() })?,
            origin: origin(CSVS),
        })
    }

    fn distinct(&mut self, package: &str, properties: &[Wire]) -> Result<Vec<Property>, Error> {
        let mut distinct = Vec::new();
        let mut seen = HashSet::new();
        for wire in properties {
            let property =
                self.builder.property(package, &wire.type_, &wire.value.to_string()).map_err(Error::Malformed)?;
            if seen.insert(property.address()) {
                distinct.push(property);
            }
        }
        Ok(distinct)
    }
}

/// The API that a CSV describes. The group of a CRD is part of its name.
fn api(description: &Value) -> Wire {
    let of_crd = || text(&description["name"]).split_once('.').map_or("", |(_, group)| group);
    let group = description["group"].as_str().unwrap_or_else(of_crd);
    Wire::gvk(group, text(&description["version"]), text(&description["kind"]))
}

/// An item of a list as JSON text, with the type that its list implies if it states none.
fn manifest(item: &Value, kind: &str, api_version: &str) -> String {
    let mut item = item.clone();
    for (key, implied) in [("kind", kind), ("apiVersion", api_version)] {
        if text(&item[key]).is_empty() {
            item[key] = json!(implied);
        }
    }
    item.to_string()
}
