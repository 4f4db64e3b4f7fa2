//! Under which name an image must have been signed.

use oci_spec::distribution::Reference;
use serde::{Deserialize, Serialize};

use crate::{parse_reference, registry::reference::canonical_registry};

/// The name of an image in its fully expanded form.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Name {
    /// With its registry in front.
    pub(super) repository: String,
    pub(super) version: Option<Version>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Version {
    Tag(String),
    Digest(String),
}

impl Name {
    /// A tag beside a digest does not count, since only the digest decides what is pulled.
    pub(super) fn of(image: &Reference) -> Self {
        let digest = image.digest().map(|digest| Version::Digest(digest.to_owned()));
        let version = digest.or(image.tag().map(|tag| Version::Tag(tag.to_owned())));
        let registry = canonical_registry(image.registry());
        let is_official = registry == "docker.io" && !image.repository().contains('/');
        let library = if is_official { "library/" } else { "" };
        Self { repository: format!("{registry}/{library}{}", image.repository()), version }
    }

    /// Unlike the name of an image that is to be pulled, this one gets no tag `latest`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut name = Self::of(&parse_reference(text).ok()?);
        if !text.rsplit('/').next()?.contains(':') {
            name.version = None;
        }
        Some(name)
    }
}

/// A registry, or a registry with the start of a path, in the spelling that a [`Name`] has.
pub(super) fn canonical_prefix(prefix: &str) -> String {
    match prefix.split_once('/') {
        Some((registry, path)) => format!("{}/{path}", canonical_registry(registry)),
        None => canonical_registry(prefix),
    }
}

/// A policy's `signedIdentity`. The variants have braces, since serde refuses unknown fields only then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Identity {
    /// The signature has the image's own name, with its tag or digest.
    MatchExact {},
    /// The same for an image that is named by a tag. For a digest, any tag of the same repository will do.
    MatchRepoDigestOrExact {},
    /// The signature names the image's repository.
    MatchRepository {},
    /// The signature has this name.
    ExactReference {
        /// A name with a tag or a digest.
        docker_reference: String,
    },
    /// The signature names this repository.
    ExactRepository {
        /// A name without a tag or a digest.
        docker_repository: String,
    },
    /// As `MatchRepoDigestOrExact`, once the start of the image's name has been replaced.
    RemapIdentity {
        /// What is replaced.
        prefix: String,
        /// What takes its place.
        signed_prefix: String,
    },
}

impl Identity {
    /// Says why no signature could ever meet it, if that is so.
    pub(super) fn validate(&self) -> Result<(), String> {
        match self {
            Self::MatchExact {} | Self::MatchRepoDigestOrExact {} | Self::MatchRepository {} => Ok(()),
            Self::ExactReference { docker_reference } => match Name::parse(docker_reference) {
                Some(Name { version: Some(_), .. }) => Ok(()),
                _ => Err(format!("dockerReference {docker_reference:?} is no image's name with a tag or a digest")),
            },
            Self::ExactRepository { docker_repository } => match Name::parse(docker_repository) {
                Some(_) => Ok(()),
                None => Err(format!("dockerRepository {docker_repository:?} is no repository's name")),
            },
            Self::RemapIdentity { prefix, signed_prefix } => {
                match [prefix, signed_prefix].into_iter().find(|text| parse_reference(&format!("{text}/a")).is_err()) {
                    Some(text) => Err(format!("{text:?} is neither a registry nor the start of a repository's name")),
                    None => Ok(()),
                }
            }
        }
    }

    /// `signed_as` is the name in the signature. A sigstore bundle has none: it signs the content wherever that lies.
    pub(super) fn accepts(&self, image: &Name, signed_as: Option<&str>) -> bool {
        let Some(signed_as) = signed_as else {
            return matches!(self, Self::MatchRepository {} | Self::ExactRepository { .. });
        };
        let Some(signed) = Name::parse(signed_as) else { return false };
        match self {
            Self::MatchExact {} => signed == *image,
            Self::MatchRepoDigestOrExact {} => matches_digest_or_exactly(image, &signed),
            Self::MatchRepository {} => signed.repository == image.repository,
            Self::ExactReference { docker_reference } => Name::parse(docker_reference) == Some(signed),
            Self::ExactRepository { docker_repository } => {
                Name::parse(docker_repository).is_some_and(|wanted| wanted.repository == signed.repository)
            }
            Self::RemapIdentity { prefix, signed_prefix } => {
                let rest = image.repository.strip_prefix(&canonical_prefix(prefix));
                let repository = match rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                    Some(rest) => canonical_prefix(signed_prefix) + rest,
                    None => image.repository.clone(),
                };
                matches_digest_or_exactly(&Name { repository, version: image.version.clone() }, &signed)
            }
        }
    }
}

fn matches_digest_or_exactly(image: &Name, signed: &Name) -> bool {
    match image.version {
        Some(Version::Digest(_)) => signed.version.is_some() && signed.repository == image.repository,
        _ => signed == image,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_identity_accepts_what_containers_policy_says() {
        let by_digest = &*format!("a.example/app@sha256:{}", "0".repeat(64));
        let plain = |kind| json!({"type": kind});
        let reference = json!({"type": "exactReference", "dockerReference": "b.example/app:2"});
        let repository = json!({"type": "exactRepository", "dockerRepository": "b.example/app"});
        let remap = |prefix| json!({"type": "remapIdentity", "prefix": prefix, "signedPrefix": "b.example/team"});
        for (identity, image, signed_as, expected) in [
            (plain("matchExact"), "a.example/app:1", Some("a.example/app:1"), true),
            (plain("matchExact"), "a.example/app", Some("a.example/app"), false),
            (plain("matchExact"), by_digest, Some("a.example/app:1"), false),
            (plain("matchExact"), "a.example/app:1", None, false),
            (plain("matchRepoDigestOrExact"), "a.example/app:1", Some("a.example/app:2"), false),
            (plain("matchRepoDigestOrExact"), by_digest, Some("a.example/app:2"), true),
            (plain("matchRepoDigestOrExact"), by_digest, Some("a.example/app"), false),
            (plain("matchRepoDigestOrExact"), by_digest, Some("a.example/other:2"), false),
            (plain("matchRepository"), "busybox:1", Some("index.docker.io/library/busybox"), true),
            (plain("matchRepository"), "a.example/app:1", Some("a.example/apps"), false),
            (plain("matchRepository"), "a.example/app:1", Some(""), false),
            (plain("matchRepository"), "a.example/app:1", None, true),
            (reference.clone(), "a.example/app:1", Some("b.example/app:2"), true),
            (reference, "a.example/app:1", Some("b.example/app:1"), false),
            (repository.clone(), "a.example/app:1", Some("b.example/app"), true),
            (repository, "a.example/app:1", Some("a.example/app:1"), false),
            (remap("a.example"), "a.example/app:1", Some("b.example/team/app:1"), true),
            (remap("a.example"), "a.example/app:1", Some("a.example/app:1"), false),
            (remap("a.example/ap"), "a.example/app:1", Some("a.example/app:1"), true),
        ] {
            let parsed: Identity = serde_json::from_value(identity.clone()).unwrap();
            let name = Name::of(&parse_reference(image).unwrap());
            assert_eq!(parsed.accepts(&name, signed_as), expected, "{identity} {image} {signed_as:?}");
        }
    }
}
