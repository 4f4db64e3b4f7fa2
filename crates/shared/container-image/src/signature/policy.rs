//! Which requirements apply to which images.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{
    Identity, PublicKey,
    identity::{Name, Version, canonical_prefix},
};
use crate::{is_registry, parse_reference, registry::reference::split_port};

/// What images must meet, by their names. Only the most specific scope that has an image in it counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    default: Vec<Requirement>,
    scopes: BTreeMap<String, Vec<Requirement>>,
}

/// One thing that an image must meet.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Requirement {
    /// Every image meets it.
    Accept,
    /// No image meets it, for this reason. That goes too for a requirement that we cannot check.
    Reject(String),
    /// The image has a cosign signature.
    Signed {
        /// Any one of them must have made the signature.
        keys: Vec<PublicKey>,
        /// The name that the signature must give the image.
        identity: Identity,
    },
}

impl Policy {
    /// A policy with no scopes, in which these requirements apply to every image.
    pub fn new(default: Vec<Requirement>) -> Self {
        Self { default, scopes: BTreeMap::new() }
    }

    /// Adds a requirement for a scope: an image, a repository, the start of its path, a registry, or `*.example.com`.
    /// A scope that no image can be in is an error, since its images would get the default unnoticed.
    pub fn require(&mut self, scope: &str, requirement: Requirement) -> Result<(), String> {
        let as_image = match scope.strip_prefix("*.") {
            Some(domain) if !domain.contains(['/', ':']) => format!("a.{domain}/a"),
            None if !scope.contains('/') => format!("{scope}/a"),
            _ => scope.to_owned(),
        };
        let registry = as_image.split('/').next().unwrap_or_default();
        if !is_registry(registry) || parse_reference(&as_image).is_err() {
            return Err(format!(
                "the scope {scope:?} matches no image; write it as registry.example, registry.example/team or *.example"
            ));
        }
        self.scopes.entry(canonical_prefix(scope)).or_default().push(requirement);
        Ok(())
    }

    /// Whether this image is in any of the scopes.
    pub fn has_scope_for(&self, image: &str) -> bool {
        parse_reference(image).is_ok_and(|image| self.scoped_requirements(&Name::of(&image)).is_some())
    }

    pub(super) fn requirements(&self, image: &Name) -> &[Requirement] {
        self.scoped_requirements(image).unwrap_or(&self.default)
    }

    fn scoped_requirements(&self, image: &Name) -> Option<&Vec<Requirement>> {
        scopes_of(image).iter().find_map(|scope| self.scopes.get(scope))
    }
}

/// Every scope that an image is in, the most specific first.
fn scopes_of(image: &Name) -> Vec<String> {
    let repository = &image.repository;
    let mut scopes = match &image.version {
        Some(Version::Tag(tag)) => vec![format!("{repository}:{tag}")],
        Some(Version::Digest(digest)) => vec![format!("{repository}@{digest}")],
        None => Vec::new(),
    };
    scopes.push(repository.clone());
    scopes.extend(repository.rmatch_indices('/').map(|(slash, _)| repository[..slash].to_owned()));
    let (host, _) = split_port(repository.split('/').next().unwrap_or_default());
    scopes.extend(host.match_indices('.').map(|(dot, _)| format!("*{}", &host[dot..])));
    scopes
}

/// Whether the signature policies ask anything of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SignatureRule {
    /// They accept the image whatever it holds.
    Unrestricted,
    /// They demand a signature, or reject the image.
    Enforced {
        /// A short fingerprint of the requirements that apply. What has met them once need not be checked again while
        /// the fingerprint stays the same.
        policy: String,
    },
}

impl SignatureRule {
    /// The rule of these policies for an image. It does no I/O.
    pub fn of(image: &str, policies: &[Arc<Policy>]) -> Self {
        if policies.is_empty() {
            return Self::Unrestricted;
        }
        // A node may make sense of a name that we cannot read, so such a name must not pass.
        let Ok(image) = parse_reference(image) else { return Self::Enforced { policy: "unreadable".into() } };
        let name = Name::of(&image);
        let all = policies.iter().flat_map(|policy| policy.requirements(&name));
        let requirements: Vec<_> = all.filter(|requirement| **requirement != Requirement::Accept).collect();
        if requirements.is_empty() {
            return Self::Unrestricted;
        }
        let hash = Sha256::digest(serde_json::to_vec(&requirements).unwrap_or_default());
        Self::Enforced { policy: hex::encode(&hash[..16]) }
    }

    /// The fingerprint of the requirements, if there are any.
    pub fn fingerprint(&self) -> Option<&str> {
        match self {
            Self::Unrestricted => None,
            Self::Enforced { policy } => Some(policy),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rejects each scope, with the scope as the reason.
    fn rejecting(scopes: &[&str]) -> Policy {
        let mut policy = Policy::new(vec![Requirement::Accept]);
        for scope in scopes {
            policy.require(scope, Requirement::Reject(scope.to_string())).unwrap();
        }
        policy
    }

    #[test]
    fn the_most_specific_scope_decides_however_the_registry_is_spelt() {
        let policy = rejecting(&[
            "a.example/team/app:1",
            "a.example/team/app",
            "a.example/team",
            "A.example",
            "*.b.example",
            "*.example",
            "docker.io/library/busybox",
            "192.0.2.1:5000",
        ]);
        for (image, scope) in [
            ("a.example/team/app:1", "a.example/team/app:1"),
            ("a.example/team/app:2", "a.example/team/app"),
            ("a.example/team/apps", "a.example/team"),
            ("a.example/teams/app", "A.example"),
            ("A.EXAMPLE:0443/team/app:2", "a.example/team/app"),
            ("a.example:5000/team/app", "*.example"),
            ("x.y.b.example:5000/app", "*.b.example"),
            ("b.example/app", "*.example"),
            ("busybox", "docker.io/library/busybox"),
            ("registry-1.docker.io/library/busybox", "docker.io/library/busybox"),
            ("0xc0.0.2.1:5000/app", "192.0.2.1:5000"),
        ] {
            let name = Name::of(&parse_reference(image).unwrap());
            assert_eq!(policy.requirements(&name), [Requirement::Reject(scope.into())], "{image}");
        }
        assert!(!policy.has_scope_for("a.test/app"));
    }

    #[test]
    fn a_scope_that_can_match_nothing_is_refused() {
        for scope in
            ["https://a.example", "a.example/", "a.example/*", "a*.example", "*.example/app", "busybox", "team/app"]
        {
            assert!(rejecting(&[]).require(scope, Requirement::Accept).is_err(), "{scope}");
        }
    }

    #[test]
    fn the_fingerprint_follows_only_the_requirements_that_apply() {
        let rule = |image, scopes| SignatureRule::of(image, &[Arc::new(rejecting(scopes))]);
        assert_eq!(rule("b.example/app", &["a.example"]), SignatureRule::Unrestricted);
        assert_eq!(rule("a.example/app", &["a.example"]), rule("a.example/app", &["a.example", "b.example"]));
        assert_ne!(rule("a.example/app", &["a.example"]), rule("a.example/app", &["a.example/app"]));
        assert_ne!(rule("no name", &[]), SignatureRule::Unrestricted);
    }
}
