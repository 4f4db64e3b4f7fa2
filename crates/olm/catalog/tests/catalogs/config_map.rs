//! The ConfigMap format.

use std::collections::BTreeMap;

use anyhow::Result;
use olm_catalog::{Catalog, Keep, is_catalog};
use serde_json::json;

use crate::{outline, usable};

const CRDS: &str = "
- metadata: {name: shops.example.com}
  spec: {group: example.com, names: {plural: shops, kind: Shop}, versions: [{name: v1}, {name: v2}]}
";
const CSVS: &str = r#"
- metadata: {name: csvA}
  spec: {version: 0.1.0}
- metadata: {name: csvB}
  spec: {version: 0.2.0, replaces: csvA}
- metadata:
    name: csvC
    annotations: {olm.skipRange: <0.3.0, olm.properties: '[{"type": "olm.label", "value": {"label": "new"}}]'}
  spec:
    version: 0.3.0
    replaces: csvA
    skips: [csvB, gone]
    customresourcedefinitions:
      owned: [{name: shops.example.com, version: v1, kind: Shop}]
      required: [{name: dbs.example.com, version: v1, kind: Db}]
- metadata: {name: orphan}
  spec: {version: 1.0.0, replaces: gone}
"#;
const PACKAGES: &str = "
- {packageName: PackageC, channels: [{name: old, currentCSV: csvA}]}
- {packageName: PackageC, channels: [{name: 4.10, currentCSV: csvC}]}
";

pub fn data(packages: &str) -> BTreeMap<String, String> {
    let packages = format!("{PACKAGES}{packages}");
    let keys = [("customResourceDefinitions", CRDS), ("clusterServiceVersions", CSVS), ("packages", &packages)];
    keys.map(|(key, text)| (key.to_owned(), text.to_owned())).into()
}

#[test]
fn channels_and_properties_come_from_the_csvs() -> Result<()> {
    let catalog = Catalog::from_config_map(&data(""), Keep::Listings)?;
    let package = catalog.package("PackageC").unwrap();
    let [channel] = package.channels() else { panic!("the last listing should win") };
    let names: Vec<_> = channel.entries().iter().map(|entry| entry.name()).collect();
    assert_eq!((package.default_channel(), names), ("4.10", vec!["csvC", "csvA", "csvB"]));
    assert_eq!(channel.entries()[0].skip_range(), Some("<0.3.0"));

    let head = package.default_head().unwrap();
    let types: Vec<_> = head.properties().iter().map(|property| property.type_()).collect();
    assert_eq!(types, ["olm.package", "olm.gvk", "olm.gvk", "olm.label", "olm.gvk.required"]);
    assert_eq!(head.properties()[0].value(), r#"{"packageName":"PackageC","version":"0.3.0"}"#);
    assert_eq!((head.declared_properties().len(), catalog.content(package, head)?.objects.len()), (4, 2));
    Ok(())
}

#[test]
fn a_broken_package_costs_only_itself_and_a_broken_key_costs_all() -> Result<()> {
    let mut data = data("- {packageName: bad, channels: [{name: a, currentCSV: orphan}]}");
    let catalog = Catalog::from_config_map(&data, Keep::Graph)?;
    assert_eq!(usable(&catalog), ["PackageC"]);
    assert_eq!(
        catalog.problems()[0].to_string(),
        "packages: package bad: the CSV \"gone\" is not in clusterServiceVersions"
    );

    let error = |data: &_| Catalog::from_config_map(data, Keep::Graph).unwrap_err().to_string();
    data.insert("packages".into(), "name: shop".into());
    assert_eq!(error(&data), "packages must be a YAML list of objects");
    data.remove("packages");
    assert_eq!(error(&data), "the ConfigMap has no key packages");
    Ok(())
}

#[test]
fn a_file_that_holds_the_config_map_is_a_catalog() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, serde_saphyr::to_string(&json!({"kind": "ConfigMap", "data": data("")}))?)?;
    assert!(is_catalog(file.path()));
    let direct = Catalog::from_config_map(&data(""), Keep::Listings)?;
    assert_eq!(outline(&Catalog::open(file.path(), Keep::Listings)?), outline(&direct));
    Ok(())
}
