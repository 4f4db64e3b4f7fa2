//! The example bundle, saved in the ways that people save files, and broken in the ways that they break them.

use std::io::{Cursor, Write};

use flate2::{Compression, write::GzEncoder};
use olm_bundle::LoadError;
use serde_json::{Value, json};

use super::*;

fn content(report: Report) -> Value {
    let bundle = sound(report);
    let rest: Vec<_> = bundle.crds.iter().chain(&bundle.objects).map(|it| &it.object).collect();
    json!([bundle.package, bundle.csv_manifest.object, rest])
}

/// A header is written by hand, since the tar crate will not write a harmful one.
fn header(name: &str, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(size);
    header.set_cksum();
    header
}

fn tar(files: Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    files.iter().for_each(|(name, bytes)| archive.append(&header(name, bytes.len() as u64), &bytes[..]).unwrap());
    archive.into_inner().unwrap()
}

fn gzip(bytes: Vec<u8>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn every_way_of_saving_gives_the_same_bundle() {
    let clean = read(example()).await;
    assert_eq!(clean.findings, []);
    let clean = content(clean);
    let utf16 =
        |text: String, order: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(order).collect();
    let as_json = |text: &str| serde_saphyr::from_str::<Value>(text).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [as_json(&text(CSV)), as_json(&text(CRD))]});
    let forms = [
        ("CRLF", saved(|text| text.replace('\n', "\r\n").into())),
        ("BOM", saved(|text| format!("\u{feff}{text}").into())),
        ("UTF-16 LE", saved(|text| utf16(text, u16::to_le_bytes))),
        ("UTF-16 BE", saved(|text| utf16(text, u16::to_be_bytes))),
        ("no last newline", saved(|text| text.trim_end().into())),
        ("empty documents", saved(|text| format!("\n\n---\n# note\n---\n{text}\n---\n").into())),
        ("JSON", moved(saved(|text| format!("{:#}", as_json(&text)).into()), |name| name.replace(".yaml", ".JSON"))),
        ("flat", moved(example(), |name| name.replace("manifests/", ""))),
        ("one file", vec![("all.yml".into(), format!("{}---\n{}", text(CRD), text(CSV)).into())]),
        (
            "joined with BOMs",
            vec![("all.yml".into(), format!("\u{feff}{}---\n\u{feff}{}", text(CRD), text(CSV)).into())],
        ),
        ("List", vec![("all.json".into(), list.to_string().into())]),
        ("duplicate key", edited(CSV, "  version: 0.1.0", "  version: 9.9.9\n  version: 0.1.0")),
        ("empty key", edited(CSV, "  minKubeVersion", "  keywords:\n  minKubeVersion")),
        ("wrong CSV version", edited(CSV, "coreos.com/v1alpha1", "coreos.com/v1")),
        ("a copy", with("manifests/greetings - Copy.yaml", text(CRD))),
        ("AppleDouble", with("manifests/._greetings.crd.yaml", *b"\0\x05\x16\x07")),
        ("backup", with("manifests/greetings.crd.yaml~", "{{")),
        ("kustomization", with("manifests/kustomization.yaml", "resources: []")),
        (
            "exported",
            with(CSV, text(CSV).replace("  namespace:", "  uid: x\n  namespace:") + "status: {phase: Failed}"),
        ),
    ];
    for (form, files) in forms {
        assert_eq!(content(read(files).await), clean, "{form}");
    }
    assert_eq!(content(read_at(example(), "manifests").await), clean);

    let broken = with("manifests/old.yaml", "{{");
    let layers = [tar(broken), gzip(tar(vec![("manifests/.wh.old.yaml".into(), Vec::new())]))];
    let mut image: Files =
        layers.into_iter().enumerate().map(|(index, layer)| (format!("{index}/layer.tar"), layer)).collect();
    image.push(("manifest.json".into(), json!([{"Layers": ["0/layer.tar", "1/layer.tar"]}]).to_string().into()));
    let flat = |name: &str| name.replace("metadata/", "0.1.0/").replace("manifests/", "0.1.0/");
    let archives = [
        ("tar", tar(moved(example(), |name| format!("./{name}")))),
        ("tar.gz", gzip(tar(moved(example(), |name| format!("hello/0.1.0/{name}"))))),
        ("tar.zst", zstd::encode_all(&tar(example())[..], 1).unwrap()),
        ("zip", zip(moved(example(), |name| format!("hello/{name}").replace('/', "\\")))),
        ("saved image", tar(image)),
        ("tar that starts like a zip", tar(moved(example(), |name| format!("PKI/{name}")))),
        ("flat, below its package file", tar(moved(with("hello.package.yaml", "packageName: hello-operator"), flat))),
    ];
    for (form, bytes) in archives {
        assert_eq!(content(read_archive(bytes).await), clean, "{form}");
    }
}

#[tokio::test]
async fn a_subfolder_of_manifests_is_ignored_with_a_warning_in_a_folder_and_in_an_archive() {
    let files = with("manifests/extra/role.yaml", "{{");
    for report in [read(files.clone()).await, read_archive(tar(files)).await] {
        let warned: Vec<_> = report.findings.iter().map(|it| it.file.ends_with("manifests/extra")).collect();
        assert_eq!((warned, report.bundle.is_some()), (vec![true], true), "{:#?}", report.findings);
    }
}

#[tokio::test]
async fn unquoted_values_keep_their_spelling_where_text_is_wanted() {
    let annotations = "a: 1.10\n    b: 2024-01-02\n    c: no\n    d: 0755\n    e:";
    let csv = text(CSV).replace("capabilities: Basic Install", annotations).replace("cpu: 1m", "cpu: 0.50");
    let csv = csv.replace("  version: 0.1.0", "  version: 1.10").replace("runAsUser: 65535", "runAsUser: 0644");
    let bundle = sound(read(with(CSV, csv)).await);
    let csv = &bundle.csv_manifest.object;
    assert_eq!(
        csv["metadata"]["annotations"],
        json!({"a": "1.10", "b": "2024-01-02", "c": "no", "d": "0755", "e": ""})
    );
    assert_eq!(bundle.version.to_string(), "1.10.0");
    let pod = &csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["resources"]["requests"]["cpu"], "0.50");
    assert_eq!(pod["securityContext"]["runAsUser"], 420);
}

#[tokio::test]
async fn a_mistake_is_reported_at_its_line() {
    // The file, what is changed in it and to what, then the line that is blamed and a part of the message.
    let cases = [
        (CSV, "replicas: 1", "replicas: one", "replicas:", "deployments[0].spec.replicas must be of type integer"),
        (CSV, "  version: 0.1.0", "  version: latest", "version: latest", "not a version"),
        (CSV, "1.25.0", "1.25", "minKubeVersion", "\"1.25\" needs three numbers"),
        (CSV, "strategy: deployment", "strategy: helm", "strategy:", "must be \"deployment\""),
        (CSV, "        version: v1", "        version: v2", "version: v2", "does not serve v2"),
        (CSV, "- name: greetings.", "- name: greeting.", "- name: greeting.", "is not in the bundle"),
        (CSV, "verbs: [get]", "verbs: []", "- apiGroups: [\"\"]", "at least one verb"),
        (CSV, "type: SingleNamespace", "type: OwnNamespace", "OwnNamespace, supported: true}\n    - {type: M", "twice"),
        (CSV, "supported: true", "supported: false", "installModes", "no install mode"),
        (CSV, "memory: 32Mi", "memory: 32MB", "32MB", "limits.memory must match"),
        (CSV, "hello-operator\n            template", "other\n            template", "selector:", "labels lack"),
        (CSV, "- name: operator", "- name: Operator", "name: Operator", "lowercase"),
        (CSV, "name: Steward", "name: Steward: a team", "a team", "invalid YAML"),
        (CRD, "k8s.io/v1", "k8s.io/v1beta1", "apiVersion", "no current Kubernetes serves CustomResourceDefinition"),
        (CRD, "storage: true", "storage: false", "versions:", "exactly one version"),
        (CRD, "served: true", "served: maybe", "served:", "spec.versions[0].served"),
        (
            CRD,
            "                  type: string\n                  maxL",
            "                  maxL",
            "recipient:",
            "needs a JSON type",
        ),
        (CRD, "kind: CustomResourceDefinition", "kind: Deployment", "apiVersion", "cannot carry a Deployment"),
    ];
    for (file, from, to, blamed, expected) in cases {
        let changed = text(file).replace(from, to);
        let line = changed[..changed.find(blamed).unwrap()].matches('\n').count() as u64 + 1;
        let report = read(edited(file, from, to)).await;
        let found = report.findings.iter().any(|it| {
            it.is_error() && it.file.ends_with(file) && it.line == Some(line) && it.message.contains(expected)
        });
        assert!(found && report.bundle.is_none(), "{to:?} at line {line}: {:#?}", report.findings);
    }
}

#[tokio::test]
async fn what_cannot_be_read_safely_is_refused() {
    let mut link = header(CSV, 0);
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_cksum();
    let whole = gzip(tar(example()));
    let archives = [
        (tar(with("../outside.yaml", "a: b")), "leads outside the archive"),
        (zip(with("a/../../outside.yaml", "a: b")), "leads outside the archive"),
        (link.as_bytes().to_vec(), "is a link"),
        (header("manifests/big.yaml", 17 << 20).as_bytes().to_vec(), "larger than the limit of 16 MiB"),
        (gzip(header("padding", 1 << 32).as_bytes().to_vec()), "larger than the limit of 256 MiB"),
        (whole[..whole.len() / 2].to_vec(), "incomplete"),
        (whole[..whole.len() - 4].to_vec(), "not a whole"),
        (tar([moved(example(), |it| format!("1/{it}")), moved(example(), |it| format!("2/{it}"))].concat()), "several"),
        (tar([example(), moved(example(), |it| format!("old/1/{it}"))].concat()), "such as ./ and ./old/1/"),
    ];
    let folders = [
        (with(CRD, *b"kind: caf\xe9"), "save the file as UTF-8"),
        (edited(CRD, "apiVersion: ", "apiVersion:\u{a0}"), "line 1 has a no-break space"),
        (with(CRD, format!("items: [{}]", "{},".repeat(5000))), "limit of 5000 objects"),
        (edited(CRD, "The greeting.", &"x".repeat(3 << 20)), "larger than the limit of 3 MiB"),
        (
            edited(CSV, "      deployments:\n", &format!("      deployments:\n{}", "        - {}\n".repeat(5000))),
            "5000 objects",
        ),
        (edited(CRD, "maxLength: 63", &format!("required: [{}]", "1,".repeat(101))), "required[100]: invalid type"),
        (with(CSV, ""), "no ClusterServiceVersion"),
        (with("manifests/new.yaml", text(CSV).replace("v0.1.0", "v0.3.0")), "one ClusterServiceVersion"),
        (with("manifests/new.yaml", text(CRD).replace("63", "64")), "with other content"),
        (
            with(
                "metadata/dependencies.yaml",
                "dependencies: [{type: olm.package, value: {packageName: a, version: ^1}}]",
            ),
            "not a version range",
        ),
        (
            with(
                "metadata/dependencies.yaml",
                "dependencies: [{type: olm.package, value: {packageName: a, version: '>=1.2'}}]",
            ),
            "not a version range",
        ),
        (with("metadata/dependencies.yaml", "dependencies: [{type: olm.constraint, value: {gkv: {}}}]"), "is none of"),
    ];
    let mut reports = Vec::new();
    for (bytes, expected) in archives {
        reports.push((read_archive(bytes).await, expected));
    }
    for (files, expected) in folders {
        reports.push((read(files).await, expected));
    }
    for (report, expected) in reports {
        let found = report.findings.iter().any(|it| it.message.contains(expected));
        assert!(found && report.bundle.is_none(), "{expected}: {:#?}", report.findings);
    }
}

#[tokio::test]
async fn metadata_names_the_package_and_its_needs_in_either_layout() {
    let mut files = edited(ANNOTATIONS, "v1: hello-operator", "v1: greeter");
    let dependencies = "dependencies:\n- {type: olm.package, value: {packageName: other, version: '> 1.0.0'}}";
    files.push(("metadata/dependencies.yaml".into(), dependencies.into()));
    for dropped in [&[][..], &["manifests/"], &["manifests/", "metadata/"]] {
        let rename = |name: &str| dropped.iter().fold(name.to_owned(), |name, folder| name.replace(folder, ""));
        let bundle = sound(read(moved(files.clone(), rename)).await);
        let needs: Vec<_> = bundle.needs.iter().map(ToString::to_string).collect();
        assert_eq!((bundle.package.as_str(), needs), ("greeter", vec!["the package other > 1.0.0".to_owned()]));
    }
}

#[tokio::test]
async fn files_in_memory_give_the_same_bundle_or_a_typed_error() {
    let clean = content(read(example()).await);
    let load = |files: Files| olm_bundle::Files::from_memory("hello", files);
    let keys_of_a_config_map = moved(example(), |name| name.rsplit('/').next().unwrap().to_owned());
    for files in [example(), keys_of_a_config_map] {
        assert_eq!(content(olm_bundle::check(load(files).unwrap())), clean);
    }
    assert!(matches!(load(Vec::new()), Err(LoadError::NoManifests)));
    assert!(matches!(load(with(CRD, vec![b' '; 17 << 20])), Err(LoadError::TooLarge { .. })));
    let two = [example(), moved(example(), |name| format!("old/{name}"))].concat();
    assert!(matches!(load(two), Err(LoadError::SeveralBundles(..))));
}

#[tokio::test]
async fn an_object_that_only_shares_the_name_of_a_core_kind_is_taken_as_a_subscription_takes_it() {
    let sample = "apiVersion: hello.example.com/v1\nkind: Secret\nmetadata: {name: sample}\nspec: {region: north}\n";
    let report = read(with("manifests/sample.yaml", sample)).await;
    assert!(report.findings.iter().any(|it| it.message.ends_with("is taken as v1")), "{:#?}", report.findings);
    let mut in_a_plan: Value = serde_saphyr::from_str(sample).unwrap();
    olm_bundle::forgive(&mut in_a_plan);
    assert_eq!(sound(report).objects[0].object, in_a_plan);
}

#[tokio::test]
async fn a_bundle_is_a_sound_catalog_with_all_that_it_requires() {
    let dependencies = "dependencies:
- {type: olm.package, value: {packageName: other, version: '>1.0.0'}}
- {type: olm.gvk, value: {group: a.example, version: v1, kind: A}}
- {type: olm.label, value: {label: fast}}
properties:
- {type: olm.maxOpenShiftVersion, value: 4.10}";
    let bundle = sound(read(with("metadata/dependencies.yaml", dependencies)).await);
    let entry = bundle.catalog_entry("registry.example/hello:1");
    let properties = entry["properties"].as_array().unwrap();
    let types: Vec<_> = properties.iter().map(|it| it["type"].as_str().unwrap().trim_start_matches("olm.")).collect();
    let expected =
        ["gvk", "gvk.required", "label.required", "maxOpenShiftVersion", "package", "package.required", "csv.metadata"];
    assert_eq!(types, expected);
    assert_eq!(properties[3]["value"], "4.10");
    assert_eq!(entry["relatedImages"].as_array().map(Vec::len), Some(2));

    let mut reader = olm_catalog::Reader::new(olm_catalog::Keep::Everything);
    reader.read("bundle", bundle.as_catalog("registry.example/hello:1").as_bytes()).unwrap();
    let catalog = reader.finish().unwrap();
    assert_eq!(catalog.check().unwrap(), []);
    assert_eq!(catalog.packages()[0].default_head().unwrap().name(), bundle.name());
}
