//! Where a command finds a bundle or a catalog.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Where to find a bundle or a catalog.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A folder, an archive, a saved image, or a single file.
    Path(PathBuf),
    /// An image in a registry, by its reference.
    Image(String),
}

impl Place {
    /// Reads a command-line argument. It is an image if it starts with `docker://` or `oci://`, or with a registry's
    /// host and is no local path. A mistyped folder is thus never looked up on Docker Hub. An OCI layout may have
    /// `oci:` in front.
    pub fn from_argument(argument: &Path) -> Self {
        let text = argument.to_str().unwrap_or_default();
        if let Some(layout) = text.strip_prefix("oci:").filter(|folder| !folder.starts_with("//")) {
            return Self::Path(layout.into());
        }
        let names_registry = text.split_once('/').is_some_and(|(host, _)| {
            !host.starts_with('.') && container_image::is_registry(host) && !Path::new(host).exists()
        });
        let explicit = text.strip_prefix("docker://").or(text.strip_prefix("oci://"));
        match explicit.or(names_registry.then_some(text)) {
            Some(reference) => Self::Image(reference.to_owned()),
            None => Self::Path(argument.to_owned()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Image(reference) => f.write_str(reference),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_argument_that_names_a_registry_is_an_image() {
        let is_image = |text: &str| matches!(Place::from_argument(Path::new(text)), Place::Image(_));
        for image in ["registry.example/a/b:v1", "localhost/a", "127.0.0.1:5000/a@sha256:00", "docker://a/b"] {
            assert!(is_image(image), "{image}");
        }
        for path in
            ["bundle", "bundles/keda/2.19.0", "./no.such/folder", "../a", "/a.b/c", "bundle.tar.gz", "oci:./disk"]
        {
            assert!(!is_image(path), "{path}");
        }
    }
}
