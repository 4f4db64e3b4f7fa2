//! Signature policies in the format of containers-policy.json(5), and the cosign signatures that meet them.
//!
//! A [`Policy`] gives the requirements for an image's name. [`Demands`] then looks through the signatures in the
//! image's repository until each requirement has been met. A requirement that cannot be checked is never met.

mod cosign;
mod file;
mod identity;
mod key;
mod policy;

use std::sync::Arc;

use oci_spec::distribution::Reference;

use self::{
    cosign::{Form, Signature},
    identity::Name,
};
pub use self::{
    identity::Identity,
    key::PublicKey,
    policy::{Policy, Requirement, SignatureRule},
};
use crate::{Error, Repository};

/// The signatures that the policies demand of one image.
pub(crate) struct Demands<'a> {
    image: Name,
    demands: Vec<Demand<'a>>,
}

#[derive(Clone)]
struct Demand<'a> {
    keys: &'a [PublicKey],
    identity: &'a Identity,
    /// The closest that any signature has come to meeting it.
    shortfall: Shortfall,
}

/// Why a demand is not met, from the furthest to the closest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Shortfall {
    Unsigned,
    OtherKey,
    OtherContent,
    /// With the name in the signature, if it has one.
    OtherIdentity(Option<String>),
}

impl<'a> Demands<'a> {
    /// Fails if no signature could help, so that the registry need not be asked.
    pub(crate) fn on(image: &Reference, policies: &'a [Arc<Policy>]) -> Result<Self, Error> {
        let image = Name::of(image);
        let mut demands = Vec::new();
        for requirement in policies.iter().flat_map(|policy| policy.requirements(&image)) {
            match requirement {
                Requirement::Accept => {}
                Requirement::Reject(reason) => return Err(Error::Refused(reason.clone())),
                Requirement::Signed { keys, identity } => {
                    demands.push(Demand { keys, identity, shortfall: Shortfall::Unsigned });
                }
            }
        }
        Ok(Self { image, demands })
    }

    /// `digests` leads from the manifest that the name stands for, through any indexes, to the manifest that is read.
    /// A signature of any of them covers what is read: cosign signs an index, and Podman signs each image in it.
    pub(crate) async fn check(&self, repository: &Repository, digests: &[String]) -> Result<(), Error> {
        let mut unmet = self.demands.clone();
        let mut trouble = None;
        for digest in digests {
            for form in [Form::Attachment, Form::Bundle] {
                if unmet.is_empty() {
                    return Ok(());
                }
                let try_signature = |signature: &Signature| {
                    unmet.retain_mut(|demand| !demand.is_met_by(signature, &self.image, digest));
                    unmet.is_empty()
                };
                // Some registries refuse a tag that does not exist, and the other form may still be there.
                if let Err(error) = cosign::search(repository, digest, form, try_signature).await {
                    trouble.get_or_insert(error);
                }
            }
        }
        let Some(demand) = unmet.first() else { return Ok(()) };
        let digest = digests.first().map_or("", String::as_str);
        Err(match trouble {
            Some(error @ (Error::Busy | Error::TooManyRequests { .. })) => error,
            Some(error) => Error::Refused(format!("the signatures of {digest} cannot be fetched: {error}")),
            None => Error::Refused(demand.shortfall.explain(digest)),
        })
    }
}

impl Demand<'_> {
    fn is_met_by(&mut self, signature: &Signature, image: &Name, digest: &str) -> bool {
        let Err(shortfall) = self.judge(signature, image, digest) else { return true };
        self.shortfall = self.shortfall.clone().max(shortfall);
        false
    }

    fn judge(&self, signature: &Signature, image: &Name, digest: &str) -> Result<(), Shortfall> {
        if !self.keys.iter().any(|key| key.has_signed(&signature.message, &signature.value)) {
            return Err(Shortfall::OtherKey);
        }
        if !signature.digests.iter().any(|signed| signed == digest) {
            return Err(Shortfall::OtherContent);
        }
        if !self.identity.accepts(image, signature.name.as_deref()) {
            return Err(Shortfall::OtherIdentity(signature.name.clone()));
        }
        Ok(())
    }
}

impl Shortfall {
    fn explain(&self, digest: &str) -> String {
        match self {
            Self::Unsigned => format!("{digest} has no signature"),
            Self::OtherKey => format!("{digest} has no signature by a key that the policy requires"),
            Self::OtherContent => format!("the signature that is stored for {digest} is of other content"),
            Self::OtherIdentity(Some(name)) => {
                format!("{digest} is signed as {name:.300}, which the policy's signedIdentity does not accept")
            }
            Self::OtherIdentity(None) => format!(
                "the signature of {digest} names no image, so it meets only the signedIdentity matchRepository or \
                 exactRepository"
            ),
        }
    }
}
