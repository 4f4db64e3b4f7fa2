//! The files of a file-based catalog, and the objects in them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use olm_catalog::{Catalog, Keep, Object};
use olm_documents::Document;

/// A catalog, and which files have the objects of which package.
pub(crate) struct CatalogFiles {
    pub catalog: Catalog,
    /// The objects of unknown schemas that name no package are under the empty name.
    pub files: BTreeMap<String, BTreeSet<PathBuf>>,
}

impl CatalogFiles {
    /// `name` stands for the path in problems.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let mut files = BTreeMap::<String, BTreeSet<PathBuf>>::new();
        let catalog = Catalog::open_noting(path, name, Keep::Graph, &mut |file, package| {
            if !files.get(package).is_some_and(|known| known.contains(file)) {
                files.entry(package.to_owned()).or_default().insert(file.to_owned());
            }
        })?;
        let is_file_based = !files.is_empty() || catalog.packages().is_empty();
        ensure!(is_file_based, "{name} is a ConfigMap, and this takes a file-based catalog");
        Ok(Self { catalog, files })
    }
}

/// Gives each document of a file to `visit`, with its object if it holds one that can be read.
pub(crate) fn for_each_document(
    path: &Path,
    mut visit: impl FnMut(&Document, Option<Object>) -> Result<()>,
) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut stream = Object::stream(File::open(path).with_context(unreadable)?);
    while let Some(document) = stream.next_document().with_context(unreadable)? {
        visit(&document, Object::in_document(&document))?;
    }
    Ok(())
}

/// Where an object stands among those of its package. This is opm's order.
pub(crate) fn rank(schema: &str, name: &str) -> (u8, String, String) {
    let place = match schema {
        Object::PACKAGE => 0,
        Object::CHANNEL => 1,
        Object::BUNDLE => 2,
        Object::DEPRECATIONS => 4,
        _ => 3,
    };
    (place, schema.to_owned(), name.to_owned())
}

/// The folder of a package. Its name comes from somebody else's catalog or bundle, and must not lead elsewhere.
pub(crate) fn package_folder(catalog: &Path, package: &str) -> Result<PathBuf> {
    let is_plain = package.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && !package.starts_with('.');
    ensure!(is_plain && !package.is_empty(), "the package {package:?} has a name that no folder can have");
    Ok(catalog.join(package))
}
