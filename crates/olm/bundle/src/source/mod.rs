//! Where bundles come from. Whatever the source, the result is a few files in memory.

mod disk;
mod error;
mod image;
mod root;
mod tree;

use std::fmt;
use std::path::{Path, PathBuf};

use container_image::RegistryOptions;
use olm_documents::is_manifest;

pub use self::error::LoadError;
use self::tree::{Collector, Tree};
use crate::limits;

/// Where to find a bundle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A folder, a tar, tar.gz or zip archive, a saved image, or one file of manifests.
    Path(PathBuf),
    /// An image in a registry.
    Image {
        /// The image reference.
        reference: String,
        /// Whether to speak HTTP to the registry. A loopback registry needs no telling.
        plain_http: bool,
    },
}

impl Source {
    /// Reads a command-line argument. It is an image if it starts with `docker://` or `oci://`, or with a registry's
    /// host and is no local path. A mistyped folder is thus never looked up on Docker Hub.
    pub fn from_argument(argument: &Path, plain_http: bool) -> Self {
        let text = argument.to_str().unwrap_or_default();
        let names_registry = text.split_once('/').is_some_and(|(host, _)| {
            !host.starts_with('.') && (host == "localhost" || host.contains(['.', ':'])) && !Path::new(host).exists()
        });
        let explicit = text.strip_prefix("docker://").or(text.strip_prefix("oci://"));
        match explicit.or(names_registry.then_some(text)) {
            Some(reference) => Self::Image { reference: reference.to_owned(), plain_http },
            None => Self::Path(argument.to_owned()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Image { reference, .. } => f.write_str(reference),
        }
    }
}

/// The files of one bundle, within the limits of size and not yet parsed.
pub struct Files {
    /// What to call the bundle in a finding.
    pub(crate) name: String,
    pub(crate) naming: Naming,
    /// With paths that start at the bundle's root.
    pub(crate) contents: Tree,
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
    /// Loads a bundle. Pulling an image needs a tokio runtime and an installed rustls provider.
    pub async fn load(source: &Source, registry: &RegistryOptions) -> Result<Self, LoadError> {
        let name = source.to_string();
        let below = Naming::Below(name.clone().into());
        let (naming, contents) = match source {
            Source::Image { reference, plain_http } => {
                let mut registry = registry.clone();
                registry.plain_http |= plain_http;
                (below, root::find(image::pull(reference, &registry).await?)?)
            }
            Source::Path(path) if path.is_dir() => {
                let folder = disk::bundle_folder(path);
                (Naming::Below(folder.clone()), disk::folder(&folder)?)
            }
            Source::Path(path) if is_manifest(&name) => {
                let content = disk::file(path, limits::FILE_BYTES)?;
                (Naming::Single(name.clone()), [("bundle.yaml".to_owned(), content)].into())
            }
            Source::Path(path) => (below, root::find(disk::archive(path)?)?),
        };
        Ok(Self { name, naming, contents })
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
        Ok(Self { name: name.to_owned(), naming: Naming::Below(name.into()), contents: root::find(collector.tree)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_argument_that_names_a_registry_is_an_image() {
        let is_image = |text: &str| matches!(Source::from_argument(Path::new(text), false), Source::Image { .. });
        for image in ["registry.example/a/b:v1", "localhost/a", "127.0.0.1:5000/a@sha256:00", "docker://a/b"] {
            assert!(is_image(image), "{image}");
        }
        for path in ["bundle", "bundles/keda/2.19.0", "./no.such/folder", "../a", "/a.b/c", "bundle.tar.gz"] {
            assert!(!is_image(path), "{path}");
        }
    }
}
