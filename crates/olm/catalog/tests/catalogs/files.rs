//! File-based catalogs as people write and save them.

use std::fs;
use std::io::{self, Read};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use olm_catalog::{Catalog, Error, Impact, Keep, Reader, is_catalog};
use serde_json::json;

use crate::{example, lines, outline, package, read, usable, workspace};

#[test]
fn the_example_reads_whole_and_passes_the_check() -> Result<()> {
    let catalog = example(Keep::Everything);
    assert_eq!((usable(&catalog), catalog.check()?), (vec!["database-operator", "shop-operator"], vec![]));

    let shop = catalog.package("shop-operator").unwrap();
    let chain: Vec<_> = shop.channel("stable").unwrap().chain().unwrap().iter().map(|entry| entry.name()).collect();
    assert_eq!(chain, ["shop-operator.v1.1.1", "shop-operator.v1.0.0"]);
    assert_eq!(shop.bundle("shop-operator.v1.1.0").unwrap().deprecation(), Some("It rounds prices wrongly."));
    let content = catalog.content(shop, shop.default_head().unwrap())?;
    assert_eq!(content.listing().summary, "Runs web shops.");
    assert_eq!(content.images(), ["registry.example/shop-operator:v1.1.1"]);
    Ok(())
}

#[test]
fn only_the_content_that_was_asked_for_is_kept() {
    for (keep, expected) in
        [(Keep::Graph, [false, false]), (Keep::Listings, [false, true]), (Keep::Everything, [true, true])]
    {
        let catalog = example(keep);
        let shop = catalog.package("shop-operator").unwrap();
        let is_kept = |name| catalog.content(shop, shop.bundle(name).unwrap()).is_ok();
        assert_eq!(["shop-operator.v1.0.0", "shop-operator.v1.1.1"].map(is_kept), expected, "{keep:?}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() -> Result<()> {
    for (file, joint) in [("shop-operator/catalog.yaml", "\n---\n"), ("database-operator/catalog.json", "\n")] {
        let text = fs::read_to_string(workspace("deploy/examples/catalog").join(file))?;
        let foreign = r#"{"schema": "example.note"}"#;
        let forms: [(&str, Vec<u8>); 7] = [
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("a BOM", format!("\u{feff}{text}").into()),
            ("UTF-16", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("empty lines", format!("\n\n{}", text.replace('\n', "  \n\n")).into()),
            ("no final line break", text.trim_end().into()),
            ("empty documents", format!("{text}{joint}{joint}").into()),
            ("an unknown schema", format!("{text}{joint}{foreign}").into()),
        ];
        for (form, bytes) in forms {
            let catalog = read(bytes);
            assert_eq!((outline(&catalog), catalog.problems()), (outline(&read(&text)), &[][..]), "{file} with {form}");
        }
    }
    Ok(())
}

#[test]
fn json_and_yaml_agree_across_the_ends_of_chunks() -> Result<()> {
    let mut objects = [package("a"), package("b")].concat();
    for (index, object) in objects.iter_mut().enumerate() {
        object["note"] = "é".repeat(20_000 * index).into();
    }
    let yaml =
        objects.iter().map(|it| Ok(format!("---\n{}", serde_saphyr::to_string(it)?))).collect::<Result<String>>()?;
    let expected = outline(&read(lines(&[package("a"), package("b")].concat())));
    for text in [yaml, lines(&objects), lines(&objects).replace('\n', "")] {
        assert_eq!(outline(&read(text)), expected);
    }
    Ok(())
}

#[test]
fn names_and_versions_without_quotes_keep_their_spelling() {
    let catalog = read(
        "schema: olm.package\nname: shop\ndefaultChannel: 4.10\n---\n\
         schema: olm.channel\npackage: shop\nname: 4.10\nentries: [{name: 010}]\n---\n\
         schema: olm.channel\npackage: shop\nname: on\nentries: [{name: 010}]\n---\n\
         schema: olm.bundle\npackage: shop\nname: 010\nimage: shop\nproperties:\n\
         - {type: olm.package, value: {packageName: shop, version: 1.0.0}}\n\
         - {type: olm.maxOpenShiftVersion, value: 4.20}\n",
    );
    let shop = catalog.package("shop").unwrap();
    assert_eq!(shop.channels().iter().map(|channel| channel.name()).collect::<Vec<_>>(), ["4.10", "on"]);
    let head = shop.default_head().unwrap();
    assert_eq!((head.name(), head.properties()[1].value()), ("010", "\"4.20\""));
    assert_eq!(catalog.problems().iter().map(|problem| problem.impact).collect::<Vec<_>>(), [Impact::Warning; 4]);
}

#[test]
fn a_bundle_may_hold_its_manifests() -> Result<()> {
    let csv = "kind: ClusterServiceVersion\nspec:\n  displayName: Shop\n  install: {spec: {deployments: [{spec: {template: \
               {spec: {containers: [{image: main}], initContainers: [{image: init}]}}}}]}}\n";
    let mut objects = package("shop");
    objects[3]["image"] = "".into();
    for manifest in [r#"{"kind": "Service"}"#, csv] {
        let property = json!({"type": "olm.bundle.object", "value": {"data": BASE64_STANDARD.encode(manifest)}});
        objects[3]["properties"].as_array_mut().unwrap().push(property);
    }
    let catalog = read(lines(&objects));
    let shop = catalog.package("shop").unwrap();
    let head = shop.default_head().unwrap();
    let content = catalog.content(shop, head)?;
    assert_eq!((head.image(), head.properties().len(), content.objects.len()), (None, 1, 2));
    assert_eq!((&*content.listing().display_name, content.images()), ("Shop", vec!["init", "main"]));
    Ok(())
}

#[test]
fn folders_nest_and_indexignore_means_what_it_does_to_opm() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let junk = || "not a catalog".to_owned();
    let files = [
        (".indexignore", "\u{feff}**/*\r\n# A comment\r\n  !*.json\r\nobjects/\r\n".to_owned()),
        ("README.md", junk()),
        (".git/index.json", junk()),
        ("..data/a.json", lines(&package("a"))),
        (".hidden/a.json", lines(&package("a"))),
        ("b/.indexignore", "/c.json\n!*.txt\n{rest,x}.txt\n{draft.json".to_owned()),
        ("b/{rest,x}.txt", junk()),
        ("b/{draft.json", junk()),
        ("b/c.json", junk()),
        ("b/deep/c.json", lines(&package("b")[..2])),
        ("b/objects/csv.json", junk()),
        ("b/rest.txt", lines(&package("b")[2..])),
        ("c/c.json", lines(&package("c"))),
        ("c/notes.txt", junk()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, text)?;
    }
    let catalog = Catalog::open(folder.path(), Keep::Graph)?;
    assert_eq!((usable(&catalog), catalog.problems()), (vec!["a", "b", "c"], &[][..]));
    assert!(is_catalog(folder.path()) && !is_catalog(&workspace("deploy/examples/hello-operator/0.1.0")));
    Ok(())
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let endless = b"{\"schema\": \"".chain(io::repeat(b'a'));
    let Err(Error::Read { source, .. }) = Reader::new(Keep::Graph).read("file", endless) else { panic!("it was read") };
    assert!(source.to_string().contains("limit of 32 MiB"), "{source}");

    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let with_property = |value: &str| {
        lines(&package("a")).replace(r#""properties":["#, &format!(r#""properties":[{{"type":"x","value":{value}}},"#))
    };
    let tiny_values = format!("[{}0]", r#"{"a":0},"#.repeat(40_000));
    let cases = [
        (format!("a0: &a0 [x]\n{aliases}"), "limit"),
        (format!("a: {deep}"), "limit"),
        (with_property(&deep), "limit"),
        (with_property(&("[".repeat(200) + &"]".repeat(200))), "recursion limit"),
        (with_property(&tiny_values), "limit of 100000 values"),
        (format!("package: a\nlinks: {tiny_values}"), "100000 values"),
        (with_property(&format!("{:?}", "x".repeat(600 << 10))), "limit of 512 KiB"),
        ("{]\n".repeat(1_000), "the rest of the file is left out, after 100 objects"),
    ];
    for (text, cause) in cases {
        let catalog = read(text);
        assert!(catalog.problems().iter().any(|it| it.message.contains(cause)), "{cause}: {:?}", catalog.problems());
        assert!(usable(&catalog).is_empty());
    }
}

#[test]
fn many_small_packages_are_refused_before_they_fill_the_memory() {
    let packages: String = (0..100_000).map(|n| format!(r#"{{"schema":"olm.package","name":"p{n}"}}"#)).collect();
    let error = Reader::new(Keep::Graph).read("file", packages.as_bytes()).unwrap_err();
    assert!(error.to_string().contains("MiB of names and properties"), "{error}");
}

#[test]
fn a_bundle_without_metadata_is_listed_with_what_is_known() -> Result<()> {
    let mut objects = package("shop");
    objects[0]["description"] = "Sells things.".into();
    let catalog = read(lines(&objects));
    let shop = catalog.package("shop").unwrap();
    let csv = catalog.content(shop, shop.default_head().unwrap())?.csv.unwrap();
    assert_eq!(
        [&csv["metadata"]["name"], &csv["spec"]["version"], &csv["spec"]["description"]],
        ["v2", "2.0.0", "Sells things."]
    );
    Ok(())
}
