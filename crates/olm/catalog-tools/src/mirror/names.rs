//! Where a mirror is, and what images are called there.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use container_image::{Reference, parse_reference};

/// Where a mirror is.
#[derive(Clone, Debug)]
pub enum Location {
    /// A registry, or a path in one.
    Registry(String),
    /// An OCI layout, written `oci:FOLDER`.
    Layout(PathBuf),
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(folder) = text.strip_prefix("oci:").filter(|folder| !folder.is_empty() && !folder.starts_with("//"))
        {
            return Ok(Self::Layout(folder.into()));
        }
        let prefix = text.trim_start_matches("docker://").trim_start_matches("oci://").trim_end_matches('/');
        // Without a host, the images would be pushed to Docker Hub.
        let host = prefix.split('/').next().unwrap_or_default();
        let has_host = host == "localhost" || host.contains(['.', ':']);
        if has_host && parse_reference(&format!("{prefix}/catalogs/main")).is_ok() {
            return Ok(Self::Registry(prefix.to_owned()));
        }
        Err("write it as HOST[:PORT][/PATH] for a registry, or as oci:FOLDER".into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(prefix) => f.write_str(prefix),
            Self::Layout(folder) => write!(f, "oci:{}", folder.display()),
        }
    }
}

/// Registries clear away what has no tag, so an image that is named by its digest gets a tag that is made from that.
pub(super) fn tag_of(image: &Reference) -> String {
    match image.digest() {
        Some(digest) => format!("{:.100}.image", digest.replace(':', "-")),
        None => image.tag().unwrap_or("latest").to_owned(),
    }
}

/// A registry's host as a part of a repository's name, which cannot have a colon.
pub(super) fn as_path(registry: &str) -> String {
    let parts = registry.split([':', '[', ']']).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The repository and the tag in the name that a layout has for an image. A signature may have a digest for a name.
pub(super) fn split_name(name: &str) -> Option<(&str, Option<&str>)> {
    parse_reference(name).ok()?;
    match name.split_once('@') {
        Some((repository, _)) => Some((repository, None)),
        None => {
            name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map(|(repository, tag)| (repository, Some(tag)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_layout_or_names_its_registry() {
        for (text, read) in [
            ("oci:./disk", Some("oci:./disk")),
            ("docker://mirror.example/olm/", Some("mirror.example/olm")),
            ("localhost:5000", Some("localhost:5000")),
            ("disk", None),
            ("./disk", None),
            ("oci:", None),
            ("mirror.example/olm:latest", None),
        ] {
            assert_eq!(text.parse::<Location>().ok().map(|location| location.to_string()).as_deref(), read, "{text}");
        }
    }

    #[test]
    fn every_registry_has_a_path_in_the_mirror() {
        for (registry, path) in [
            ("Registry.example", "registry.example"),
            ("127.0.0.1:5000", "127.0.0.1-5000"),
            ("[fd00::1]:443", "fd00-1-443"),
        ] {
            assert_eq!(as_path(registry), path);
            assert!(parse_reference(&format!("mirror.example/{path}/app")).is_ok());
        }
    }
}
