//! Where bundles come from. Whatever the source, the result is a few files in memory.

mod archive;
mod image;
mod root;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::limits;

/// File contents by `/`-separated path. Only [manifests](is_manifest) have their content.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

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

    /// The bundle's files, with paths that start at its root.
    pub(crate) async fn load(&self) -> Result<Files, String> {
        match self {
            Self::Image { reference, plain_http } => root::find(image::pull(reference, *plain_http).await?),
            Self::Path(path) if path.is_dir() => folder(&bundle_folder(path)),
            Self::Path(path) if is_manifest(&path.to_string_lossy()) => {
                Ok([("bundle.yaml".to_owned(), read_file(path, limits::FILE_BYTES)?)].into())
            }
            Self::Path(path) => root::find(archive::open(&read_file(path, limits::TOTAL_BYTES)?)?),
        }
    }

    /// What to call one of those files in a message.
    pub(crate) fn file_name(&self, file: &str) -> String {
        match self {
            Self::Path(path) if path.is_dir() => bundle_folder(path).join(file).display().to_string(),
            Self::Path(path) if is_manifest(&path.to_string_lossy()) => self.to_string(),
            _ => format!("{self}/{file}"),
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

/// Whether a file is named as YAML or JSON.
pub(crate) fn is_manifest(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| ["yaml", "yml", "json"].iter().any(|it| end.eq_ignore_ascii_case(it)))
}

/// Whether a file is one that editors and desktops leave behind.
pub(crate) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['.', '#']) || part.starts_with("~$") || part == "__MACOSX")
}

/// Naming `manifests/` itself means the bundle, whose `metadata/` lies beside it.
fn bundle_folder(path: &Path) -> PathBuf {
    match path.parent().filter(|_| path.ends_with("manifests")) {
        Some(parent) if parent.as_os_str().is_empty() => ".".into(),
        parent => parent.unwrap_or(path).into(),
    }
}

fn folder(root: &Path) -> Result<Files, String> {
    let (mut files, mut budget) = (Files::new(), Budget::default());
    let prefixes = [if root.join("manifests").is_dir() { "manifests/" } else { "" }, "metadata/"];
    for prefix in prefixes.iter().filter(|prefix| root.join(prefix).is_dir()) {
        let unreadable = |error| format!("cannot list {}: {error}", root.join(prefix).display());
        for entry in fs::read_dir(root.join(prefix)).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let wanted = is_manifest(&name) && !is_hidden(&name);
            let content = if wanted { read_file(&entry.path(), limits::FILE_BYTES)? } else { Vec::new() };
            budget.spend(content.len() as u64)?;
            files.insert(name, content);
        }
    }
    Ok(files)
}

fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let name = path.display().to_string();
    let unreadable = |error| format!("cannot read {name}: {error}");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(format!("{name} is not a regular file"));
    }
    limits::size(&name, metadata.len(), limit)?;
    read_up_to(fs::File::open(path).map_err(unreadable)?, &name, limit)
}

fn read_up_to(reader: impl Read, name: &str, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).map_err(|error| format!("cannot read {name}: {error}"))?;
    limits::size(name, bytes.len() as u64, limit).map(|()| bytes)
}

/// What has been read of one source.
#[derive(Default)]
struct Budget {
    bytes: u64,
    entries: usize,
}

impl Budget {
    /// Counts one entry of this size.
    fn spend(&mut self, bytes: u64) -> Result<(), String> {
        (self.bytes, self.entries) = (self.bytes.saturating_add(bytes), self.entries + 1);
        if self.entries > limits::ENTRIES {
            return Err(format!("it has more than the limit of {} entries", limits::ENTRIES));
        }
        limits::size("its content", self.bytes, limits::TOTAL_BYTES)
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
