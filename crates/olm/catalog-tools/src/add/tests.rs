use std::fs;

use olm_catalog::Catalog;

use super::*;
use crate::made_up::{bundle, files_of};

fn shop(version: &str) -> BundleImage {
    bundle(version, "stable", json!({}))
}

fn chain(folder: &Path, channel: &str) -> Vec<String> {
    let catalog = Catalog::open(folder, Keep::Everything).unwrap();
    assert!(catalog.check().unwrap().iter().all(|problem| problem.impact == Impact::Warning));
    let chain = catalog.package("shop").unwrap().channel(channel).unwrap().chain().unwrap();
    chain.iter().map(|entry| entry.name().trim_start_matches("shop.v").to_owned()).collect()
}

#[test]
fn the_files_are_the_same_in_whatever_order_and_however_often_bundles_are_added() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [at_once, one_by_one] = ["a/catalog", "b"].map(|name| scratch.path().join(name));
    add(&at_once, ["1.10.0", "1.0.0", "1.9.0"].map(shop).into(), OnClash::Refuse)?;
    assert_eq!(chain(&at_once, "stable"), ["1.10.0", "1.9.0", "1.0.0"]);
    for version in ["1.10.0", "1.0.0", "1.9.0"] {
        add(&one_by_one, vec![shop(version)], OnClash::Refuse)?;
    }
    assert_eq!(add(&one_by_one, vec![shop("1.9.0")], OnClash::Refuse)?.changes, []);
    assert_eq!(files_of(&one_by_one), files_of(&at_once));
    assert_eq!(Vec::from_iter(files_of(&at_once).into_keys()), ["shop/catalog.yaml"]);
    Ok(())
}

#[test]
fn a_graph_that_check_would_refuse_changes_no_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    add(folder.path(), vec![shop("1.0.0")], OnClash::Refuse)?;
    let before = files_of(folder.path());
    let mut moved = shop("1.0.0");
    moved.image = "registry.example/elsewhere:1".into();
    let gap = bundle("1.2.0", "stable", json!({"replaces": "shop.v1.1.0"}));
    for (bundle, words) in [(gap, "has 2 heads"), (moved, "--replace")] {
        let refusal: Refusal = add(folder.path(), vec![bundle], OnClash::Refuse).unwrap_err().downcast()?;
        assert!(refusal.causes[0].contains(words), "{refusal:?}");
        assert_eq!(files_of(folder.path()), before);
    }

    let mut moved = shop("1.0.0");
    moved.image = "registry.example/elsewhere:1".into();
    add(folder.path(), vec![moved], OnClash::Replace)?;
    assert_eq!(chain(folder.path(), "stable"), ["1.0.0"]);
    assert!(!files_of(folder.path())["shop/catalog.yaml"].contains("shop-bundle"));
    Ok(())
}

#[test]
fn a_catalog_that_people_wrote_keeps_its_files_comments_and_spelling() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let package = "\u{feff}# Ours.\r\nschema: olm.package\r\nname: shop\r\ndefaultChannel: 4.10 # for now\r\n";
    let channel = "schema: olm.channel\npackage: shop\nname: 4.10\nnote: kept\nentries: [{name: shop.v1.0.0}]";
    let first = shop("1.0.0");
    fs::write(folder.path().join("package.yml"), package)?;
    fs::write(folder.path().join("channel.yaml"), channel)?;
    fs::write(folder.path().join("bundles.json"), first.bundle.catalog_entry(&first.image).to_string())?;

    let mut second = bundle("1.1.0", "4.10, fast", json!({"description": "---\n\u{1b}\u{85}  a\r\n\t# b \n\n"}));
    second.bundle.annotations.retain(|key, _| !key.contains("default"));
    let entry = second.bundle.catalog_entry(&second.image);
    add(folder.path(), vec![second], OnClash::Refuse)?;
    assert_eq!(chain(folder.path(), "4.10"), ["1.1.0", "1.0.0"]);
    assert_eq!(chain(folder.path(), "fast"), ["1.1.0"]);
    let files = files_of(folder.path());
    assert!(files.len() == 3 && files["channel.yaml"].contains("note: kept"), "{files:?}");
    assert!(files["package.yml"].starts_with(&package[3..]));
    let file = CatalogFile::open(&folder.path().join("package.yml"))?;
    assert_eq!(serde_json::from_str::<Value>(&file.objects().last().unwrap().json)?, entry);
    Ok(())
}

#[test]
fn the_newest_bundle_decides_the_default_channel() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (version, channel, default) in [("2.0.0", "two", "two"), ("1.0.0", "one", "two"), ("3.0.0", "three", "three")] {
        add(folder.path(), vec![bundle(version, channel, json!({}))], OnClash::Refuse)?;
        assert_eq!(default_channel(folder.path()), default);
    }
    Ok(())
}

/// Version 2.0.0 is only in `fast`, and names `stable` as the default channel.
fn preview() -> BundleImage {
    let mut preview = bundle("2.0.0", "fast", json!({}));
    preview
        .bundle
        .annotations
        .insert("operators.operatorframework.io.bundle.channel.default.v1".into(), "stable".into());
    preview
}

fn default_channel(folder: &Path) -> String {
    Catalog::open(folder, Keep::Graph).unwrap().packages()[0].default_channel().to_owned()
}

#[test]
fn the_order_of_the_arguments_does_not_decide_the_default_channel() -> Result<()> {
    for bundles in [[shop("1.0.0"), preview()], [preview(), shop("1.0.0")]] {
        let folder = tempfile::tempdir()?;
        let added = add(folder.path(), bundles.into(), OnClash::Refuse)?;
        assert_eq!(default_channel(folder.path()), "stable");
        assert!(added.warnings.is_empty(), "{added:?}");
    }
    Ok(())
}

#[test]
fn a_default_channel_that_a_new_bundle_names_in_vain_is_warned_of_once() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (bundle, cause) in [(preview(), "has no channel stable"), (shop("1.0.0"), "has a higher version")] {
        let added = add(folder.path(), vec![bundle], OnClash::Refuse)?;
        assert_eq!(default_channel(folder.path()), "fast");
        let [warning] = &added.warnings[..] else { panic!("{added:?}") };
        assert!(warning.contains(cause) && warning.ends_with("catalog.yaml"), "{warning}");
    }
    assert!(add(folder.path(), vec![preview()], OnClash::Refuse)?.warnings.is_empty());
    Ok(())
}
