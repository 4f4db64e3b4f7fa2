//! Copying, inside images that have no programs of their own.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

#[derive(clap::Args)]
pub struct CpArgs {
    /// Folders are always copied whole
    #[arg(short = 'R', short_alias = 'r')]
    recursive: bool,
    /// Say what is copied
    #[arg(short)]
    verbose: bool,
    from: PathBuf,
    to: PathBuf,
}

#[derive(clap::Args)]
pub struct ContentArgs {
    #[arg(long = "catalog.from")]
    catalog_from: PathBuf,
    #[arg(long = "catalog.to")]
    catalog_to: PathBuf,
    #[arg(long = "cache.from", requires = "cache_to")]
    cache_from: Option<PathBuf>,
    #[arg(long = "cache.to")]
    cache_to: Option<PathBuf>,
}

pub fn cp(args: &CpArgs) -> Result<()> {
    let to = match args.from.file_name() {
        Some(name) if args.to.is_dir() => args.to.join(name),
        _ => args.to.clone(),
    };
    if args.verbose {
        println!("{} -> {}", args.from.display(), to.display());
    }
    copy(&args.from, &to)
}

pub fn content(args: &ContentArgs) -> Result<()> {
    let cache = args.cache_from.as_ref().zip(args.cache_to.as_ref());
    for (from, to) in std::iter::once((&args.catalog_from, &args.catalog_to)).chain(cache) {
        // A container that is restarted finds what it copied before.
        if to.exists() {
            let cleared = if to.is_dir() { fs::remove_dir_all(to) } else { fs::remove_file(to) };
            cleared.with_context(|| format!("cannot clear {}", to.display()))?;
        }
        copy(from, to)?;
    }
    Ok(())
}

/// Copies the bundle under `root`, whose annotations may name other folders than the usual ones.
pub fn bundle(root: &Path, destination: &Path) -> Result<()> {
    let is_searched = |entry: &walkdir::DirEntry| entry.path() != destination;
    let files =
        WalkDir::new(root).same_file_system(true).sort_by_file_name().into_iter().filter_entry(is_searched).flatten();
    let candidates = files.filter(|entry| entry.file_name() == "annotations.yaml").map(walkdir::DirEntry::into_path);
    let mut annotations = serde_json::Value::Null;
    for path in std::iter::once(root.join("metadata/annotations.yaml")).chain(candidates) {
        let documents =
            fs::File::open(&path).ok().and_then(|file| olm_catalog::documents("annotations.yaml", file).ok());
        annotations = documents.into_iter().flatten().next().unwrap_or_default()["annotations"].clone();
        if annotations.is_object() {
            break;
        }
    }
    for part in ["manifests", "metadata"] {
        let folder = annotations[format!("operators.operatorframework.io.bundle.{part}.v1")].as_str().unwrap_or(part);
        copy(&root.join(folder.trim_start_matches('/')), &destination.join(part))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = entry.with_context(|| format!("cannot read {}", from.display()))?;
        let target = if entry.depth() == 0 { to.to_owned() } else { to.join(entry.path().strip_prefix(from)?) };
        let copied = if entry.file_type().is_dir() {
            fs::create_dir_all(&target)
        } else {
            fs::copy(entry.path(), &target).map(drop)
        };
        copied.with_context(|| format!("cannot copy {} to {}", entry.path().display(), target.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restarted_container_copies_a_catalog_of_one_file_again() {
        let root = tempfile::tempdir().unwrap();
        let catalog_from = root.path().join("index.json");
        fs::write(&catalog_from, "{}").unwrap();
        let args = ContentArgs { catalog_from, catalog_to: root.path().join("copy"), cache_from: None, cache_to: None };
        content(&args).unwrap();
        content(&args).unwrap();
        assert_eq!(fs::read_to_string(args.catalog_to).unwrap(), "{}");
    }

    #[test]
    fn a_bundle_is_found_where_its_annotations_say() {
        let root = tempfile::tempdir().unwrap();
        let annotations = "annotations:\r\n  operators.operatorframework.io.bundle.manifests.v1: a/yaml/\r\n  \
                           operators.operatorframework.io.bundle.metadata.v1: /a/meta\r\n";
        for (path, text) in [("a/meta/annotations.yaml", annotations), ("a/yaml/csv.yaml", "kind: X")] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let destination = root.path().join("bundle");
        bundle(root.path(), &destination).unwrap();
        assert_eq!(fs::read_to_string(destination.join("manifests/csv.yaml")).unwrap(), "kind: X");
        assert!(destination.join("metadata/annotations.yaml").is_file());
    }
}
