//! The subcommands that read catalogs. They need no cluster.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::paths;

use super::{BAD_BUNDLE, FAILED, REFUSED, Run};
use crate::mock;

const EXAMPLE: &str = "deploy/examples/catalog";
const FILES: [&str; 2] = ["shop-operator/catalog.yaml", "database-operator/catalog.json"];

/// Runs a command line at the root of the checkout, with the example as the catalog unless it names another.
fn run(line: &str) -> Result<Run> {
    let mut command = std::process::Command::new(paths::binary("olm-operator")?);
    command.env_clear().env("OLM_CATALOG", EXAMPLE).current_dir(paths::workspace("")).args(line.split(' '));
    Ok(command.output()?.into())
}

fn printed(run: Run) -> Result<Value> {
    Ok(serde_json::from_str(&run.stdout)?)
}

fn example_file(name: &str) -> Result<String> {
    Ok(fs::read_to_string(paths::workspace(EXAMPLE).join(name))?)
}

#[test]
fn the_manual_shows_what_the_commands_print() -> Result<()> {
    let manual = fs::read_to_string(paths::workspace("docs/olm/catalogs.md"))?;
    let mut commands = 0;
    for example in manual.split("\n$ olm-operator ").skip(1) {
        let example = example.split("\n```").next().unwrap_or_default();
        let (line, output) = example.split_once('\n').unwrap_or((example, ""));
        assert_eq!(run(line)?.text.trim_end(), output.trim_end(), "{line}");
        commands += 1;
    }
    assert!(commands >= 5);
    Ok(())
}

#[test]
fn programs_get_json_or_yaml_and_a_status() -> Result<()> {
    let found = printed(run("search SQL -o json")?.succeeds())?;
    assert_eq!(found["packages"].as_array().map(Vec::len), Some(1));
    assert_eq!(found["packages"][0]["version"], "4.10.0");
    assert_eq!(serde_saphyr::from_str::<Value>(&run("search SQL -o yaml")?.stdout)?, found);

    let shown = printed(run("show database-operator -o json")?.succeeds())?;
    assert_eq!(shown["channels"][1]["deprecation"], "Move to channel 4.10.");
    run("show shop-operatr")?.ends(FAILED, &["did you mean shop-operator?"]);
    run("show shop-operator/beta")?.ends(FAILED, &["it has fast, stable"]);

    let partly = printed(run("resolve database-operator cart -o json")?.ends(REFUSED, &[]))?;
    assert_eq!(
        [&partly["install"][0]["package"], &partly["blocked"][0]["subscription"]],
        ["database-operator", "cart"]
    );

    let images = printed(run("images shop-operator/stable --all-versions -o json")?.succeeds())?;
    assert_eq!(images["images"].as_array().map(Vec::len), Some(8));
    let skipped = json!({"image": "registry.example/shop-bundle:v1.1.0", "bundles": ["shop-operator.v1.1.0"]});
    assert_eq!(images["images"][3], skipped);
    Ok(())
}

#[test]
fn resolve_reads_a_namespace_as_people_save_it() -> Result<()> {
    let objects = "\u{feff}---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: db, namespace: team}
spec: {name: database-operator, channel: 4.10, source: main, sourceNamespace: olm}
status: {installedCSV: database-operator.v4.9.0}
---
kind: ClusterServiceVersion
metadata: {name: database-operator.v4.9.0}
spec: {version: 4.9.0}
---
kind: OperatorGroup
spec:
";
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, objects.replace('\n', "\r\n"))?;
    let line = format!("resolve -f {}", file.path().display());
    run(&line)?
        .ends(0, &["database-operator.v4.10.0", "olm/main", "subscription db upgrades database-operator.v4.9.0"]);
    fs::write(&file, "kind: Subscription\nspec: a: b\n")?;
    run(&line)?.ends(FAILED, &[":2: invalid YAML"]);
    Ok(())
}

#[test]
fn a_broken_package_is_reported_and_the_rest_is_usable() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let shop = example_file(FILES[0])?.replace("defaultChannel: stable", r#"defaultChannel: "\e[2J""#);
    fs::write(folder.path().join("shop.yaml"), shop)?;
    fs::write(folder.path().join("database.json"), example_file(FILES[1])?.replace("Runs data", r"\u001b[2J"))?;
    let place = folder.path().display();
    let cause = "package shop-operator: defaultChannel is";

    let search = run(&format!("search --catalog {place}"))?.ends(0, &["shop.yaml:3: ", cause]);
    assert!(search.stdout.contains("database-operator") && !search.stdout.contains("shop-operator"));
    assert!(!search.text.contains('\x1b'), "{:?}", search.text);
    run(&format!("resolve database-operator --catalog {place}"))?.succeeds();
    run(&format!("resolve shop-operator --catalog {place}"))?.ends(REFUSED, &["cannot be used"]);
    let checked = printed(run(&format!("check {place} -o json"))?.ends(BAD_BUNDLE, &[cause]))?;
    assert_eq!(checked["findings"][0]["line"], 3);
    Ok(())
}

/// Serves the blobs of a saved image on loopback, with the manifest of this digest under any tag.
fn serve(archive: &Path, manifest: &str) -> Result<String> {
    let mut blobs = HashMap::new();
    for entry in tar::Archive::new(File::open(archive)?).entries()? {
        let mut entry = entry?;
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        blobs.insert(entry.path()?.to_string_lossy().replace("blobs/sha256/", "sha256:"), bytes);
    }
    let manifest = manifest.to_owned();
    mock::serve(move |request, _| {
        let digest = request.split_once("/blobs/").and_then(|(_, rest)| rest.split(' ').next());
        mock::reply("200 OK", &blobs[digest.unwrap_or(&manifest)])
    })
}

#[test]
fn an_image_reads_as_its_folder_does() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let archive = folder.path().join("catalog.tar");
    let places = |recipe: Recipe| -> Result<[String; 2]> {
        let image = recipe.compressed().build()?;
        image.save(&archive, "localhost/catalog", "v1")?;
        Ok([archive.display().to_string(), format!("{}/catalog:v1", serve(&archive, image.digest())?)])
    };
    let mut recipe = Recipe::new()
        .label("operators.operatorframework.io.index.configs.v1", "/configs")
        .data("/configs-old/junk", "not a catalog")
        .data("/configs/README.md", "not a catalog")
        .data("/configs/.indexignore", "*.md");
    for name in FILES {
        recipe = recipe.data(&format!("/configs/{name}"), example_file(name)?);
    }
    for place in places(recipe)? {
        for line in ["search -o json", "images shop-operator"] {
            assert_eq!(run(&format!("{line} --catalog {place}"))?.succeeds().text, run(line)?.text);
        }
        run(&format!("check {place}"))?.ends(0, &["a catalog of 2 package(s) and 6 bundle(s)"]);
    }

    let sqlite = Recipe::new().label("operators.operatorframework.io.index.database.v1", "/index.db");
    for (recipe, cause) in [(sqlite, "opm migrate"), (Recipe::new(), "the label")] {
        for place in places(recipe.data("/index.db", "SQLite"))? {
            run(&format!("search --catalog {place}"))?.ends(BAD_BUNDLE, &[cause]);
        }
    }
    Ok(())
}
