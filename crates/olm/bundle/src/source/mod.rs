//! Where bundles come from. Whatever the source, the result is a few files in memory.

mod disk;
mod error;
mod image;
mod root;
mod tree;

use std::path::{Path, PathBuf};

use olm_documents::is_manifest;

pub use self::error::LoadError;
use self::tree::{Collector, Tree};
use crate::limits;

/// The files of one bundle, within the limits of size and not yet parsed.
pub struct Files {
    /// What to call the bundle in a finding.
    pub(crate) name: String,
    pub(crate) naming: Naming,
    /// With paths that start at the bundle's root.
    pub(crate) contents: Tree,
    /// What the bundle's values may take once they are parsed.
    pub(crate) memory_limit: usize,
}

/// What to call one of a bundle's files in a finding.
pub(crate) enum Naming {
    Below(PathBuf),
    /// The bundle is this one file.
    Single(String),
}

impl Naming {
    pub(crate) fn name(&self, file: &str) -> String {
        match self {
            Self::Below(root) => root.join(file).display().to_string(),
            Self::Single(name) => name.clone(),
        }
    }
}

impl Files {
    /// Loads a folder, a tar, tar.gz or zip archive, a saved image, or one file of manifests.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let name = path.display().to_string();
        let (naming, contents) = if path.is_dir() {
            let folder = disk::bundle_folder(path);
            (Naming::Below(folder.clone()), disk::folder(&folder)?)
        } else if is_manifest(&name) {
            let content = disk::file(path, limits::FILE_BYTES)?;
            (Naming::Single(name.clone()), [("bundle.yaml".to_owned(), content)].into())
        } else {
            (Naming::Below(path.into()), root::find(disk::archive(path)?)?)
        };
        Ok(Self { name, naming, contents, memory_limit: limits::PARSED_BYTES })
    }

    /// Lowers the memory that the bundle's values may take once they are parsed.
    pub fn limit_memory_to(&mut self, bytes: usize) {
        self.memory_limit = self.memory_limit.min(bytes);
    }

    /// Takes files that are in memory already, such as those of a ConfigMap, by their `/`-separated paths. They may be
    /// laid out as in any archive. Findings call the bundle `name`.
    ///
    /// ```
    /// let files = olm_bundle::Files::from_memory("shop", [("manifests/csv.yaml", "kind: [")])?;
    /// let report = olm_bundle::check(files);
    /// assert!(report.findings[0].to_string().starts_with("shop/manifests/csv.yaml:1: invalid YAML"));
    /// # Ok::<(), olm_bundle::LoadError>(())
    /// ```
    pub fn from_memory(
        name: &str,
        files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
    ) -> Result<Self, LoadError> {
        let mut collector = Collector::default();
        for (path, content) in files {
            let content = content.as_ref();
            collector.add_file(container_image::relative_path(path.as_ref())?, content.len() as u64, content)?;
        }
        let contents = root::find(collector.tree)?;
        Ok(Self {
            name: name.to_owned(),
            naming: Naming::Below(name.into()),
            contents,
            memory_limit: limits::PARSED_BYTES,
        })
    }
}
