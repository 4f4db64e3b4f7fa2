//! Picks the bundle out of an unpacked tree, where it often lies inside a folder or two, among other files.

use std::collections::BTreeSet;
use std::io;

use olm_documents::{as_utf8, is_hidden, is_manifest};

use super::{error::LoadError, tree::Tree};
use crate::kinds::CSV;

/// The files of the one bundle in the tree, as a listing of its folder would give them.
pub fn find(mut files: Tree) -> Result<Tree, LoadError> {
    files.retain(|path, _| !is_hidden(path));
    let (root, manifests) = locate(&files)?;
    let listed = files.into_iter().filter_map(|(path, bytes)| {
        let path = path.strip_prefix(&root)?;
        let folder = ["metadata/", manifests].into_iter().find(|folder| path.starts_with(folder))?;
        Some(match path[folder.len()..].split_once('/') {
            Some((subfolder, _)) => (format!("{folder}{subfolder}"), Vec::new()),
            None => (path.to_owned(), bytes),
        })
    });
    Ok(listed.collect())
}

/// The bundle's root, and the folder in it that holds the manifests.
fn locate(files: &Tree) -> Result<(String, &'static str), LoadError> {
    let manifests = || files.iter().filter(|(path, _)| is_manifest(path));
    let roots: BTreeSet<_> = manifests().filter_map(|(path, _)| above_manifests(folder_of(path))).collect();
    if let Some(root) = only(roots)? {
        return Ok((root.to_owned(), "manifests/"));
    }
    // The flat layout has no folder name to go by, and its package file often lies a level up.
    let with_csv =
        manifests().filter(|(_, bytes)| io::read_to_string(as_utf8(&bytes[..])).is_ok_and(|text| text.contains(CSV)));
    let topmost = manifests().map(|(path, _)| folder_of(path)).min_by_key(|folder| folder.matches('/').count());
    let root = only(with_csv.map(|(path, _)| folder_of(path)).collect())?.or(topmost);
    Ok((root.ok_or(LoadError::NoManifests)?.to_owned(), ""))
}

fn only(roots: BTreeSet<&str>) -> Result<Option<&str>, LoadError> {
    let mut roots = roots.into_iter();
    match (roots.next(), roots.next()) {
        (Some(one), Some(two)) => Err(LoadError::SeveralBundles(one.to_owned(), two.to_owned())),
        (root, _) => Ok(root),
    }
}

fn above_manifests(folder: &str) -> Option<&str> {
    folder.strip_suffix("manifests/").filter(|root| root.is_empty() || root.ends_with('/'))
}

fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}
