//! `catalog filter`: a smaller valid catalog, dependencies included.

mod connect;
mod select;
mod wanted;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use olm_catalog::{Catalog, Impact};

pub use self::wanted::Wanted;
use crate::files::CatalogFiles;

/// What a smaller catalog has of one package.
#[derive(Debug)]
pub struct KeptPackage {
    /// Its default channel, which is another if the original is not kept.
    pub default_channel: String,
    /// The bundles of each channel.
    pub channels: BTreeMap<String, BTreeSet<String>>,
    /// A bundle that depends on it, unless it was asked for.
    pub needed_by: Option<String>,
}

impl KeptPackage {
    /// Its bundles, in any channel.
    pub fn bundles(&self) -> BTreeSet<&str> {
        self.channels.values().flatten().map(String::as_str).collect()
    }

    fn has_bundle(&self, name: &str) -> bool {
        self.channels.values().any(|names| names.contains(name))
    }
}

/// What a smaller catalog has.
#[derive(Debug)]
pub struct Kept {
    /// By name.
    pub packages: BTreeMap<String, KeptPackage>,
    /// What is left out or will not install. These quote the catalog, so escape them before they reach a terminal.
    pub warnings: Vec<String>,
}

/// A file-based catalog, from which smaller ones can be made.
pub struct Whole {
    catalog: Arc<Catalog>,
    files: BTreeMap<String, BTreeSet<PathBuf>>,
}

impl Whole {
    /// Reads a catalog's folder or file, which has to stay until the last [`filter`](Self::filter). `name` stands for
    /// the path in messages.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let CatalogFiles { catalog, files } = CatalogFiles::open(path, name)?;
        Ok(Self { catalog: Arc::new(catalog), files })
    }

    /// The catalog.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// Writes a catalog of what is wanted and of all that this depends on, into a folder that is missing or empty.
    pub fn filter(&self, wanted: &[Wanted], folder: &Path) -> Result<Kept> {
        if folder.exists() {
            let mut present = fs::read_dir(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
            ensure!(present.next().is_none(), "{} is not empty; remove it, or name another folder", folder.display());
        }
        let (packages, mut warnings) = select::select(&self.catalog, wanted)?;
        // An object that cannot be read, and does not even name its package, may have belonged to what is kept.
        let unread = self.catalog.problems().iter().filter(|it| it.impact == Impact::Unusable && it.package.is_none());
        warnings.extend(unread.map(ToString::to_string));
        write::write(&self.files, &packages, folder)?;
        Ok(Kept { packages, warnings })
    }
}

#[cfg(test)]
mod tests;
