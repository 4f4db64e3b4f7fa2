//! The example bundle, changed in many ways and read.
#![cfg(test)]

mod findings;
mod mutations;
mod reading;

use std::fs;
use std::path::Path;

use olm_bundle::{Bundle, Report};

const CSV: &str = "manifests/hello-operator.clusterserviceversion.yaml";
const CRD: &str = "manifests/greetings.crd.yaml";
const ANNOTATIONS: &str = "metadata/annotations.yaml";

type Files = Vec<(String, Vec<u8>)>;

fn text(file: &str) -> String {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../deploy/examples/hello-operator/0.1.0");
    fs::read_to_string(example.join(file)).unwrap()
}

fn saved(save: impl Fn(String) -> Vec<u8>) -> Files {
    [CSV, CRD, ANNOTATIONS].map(|file| (file.to_owned(), save(text(file)))).into()
}

fn example() -> Files {
    saved(String::into_bytes)
}

fn with(file: &str, content: impl Into<Vec<u8>>) -> Files {
    example().into_iter().filter(|(name, _)| name != file).chain([(file.to_owned(), content.into())]).collect()
}

fn edited(file: &str, from: &str, to: &str) -> Files {
    assert!(text(file).contains(from), "{from}");
    with(file, text(file).replace(from, to))
}

fn moved(files: Files, rename: impl Fn(&str) -> String) -> Files {
    files.into_iter().map(|(name, content)| (rename(&name), content)).collect()
}

/// Writes the files into a new folder, and reads `path` within it.
async fn read_at(files: Files, path: &str) -> Report {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::create_dir_all(folder.path().join(&name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
    }
    olm_bundle::read(&folder.path().join(path))
}

async fn read(files: Files) -> Report {
    read_at(files, "").await
}

async fn read_archive(bytes: Vec<u8>) -> Report {
    read_at(vec![("archive".into(), bytes)], "archive").await
}

fn sound(report: Report) -> Bundle {
    report.bundle.unwrap_or_else(|| panic!("{:#?}", report.findings))
}
