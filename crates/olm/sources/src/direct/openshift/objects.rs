//! The fields that we read of OpenShift's objects about images.

use container_image::{Identity, PublicKey, Requirement};
use k8s_openapi::ByteString;
use olm_images::Mirror;
use serde::Deserialize;

/// `images.config.openshift.io/cluster`.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ImageConfig {
    pub spec: ImageConfigSpec,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageConfigSpec {
    #[serde(rename = "additionalTrustedCA")]
    pub additional_trusted_ca: Metadata,
    pub registry_sources: RegistrySources,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrySources {
    pub allowed_registries: Vec<String>,
    pub blocked_registries: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
}

/// An ImageDigestMirrorSet, an ImageTagMirrorSet or an ImageContentSourcePolicy.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MirrorSet {
    spec: MirrorSetSpec,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MirrorSetSpec {
    #[serde(alias = "repositoryDigestMirrors")]
    image_digest_mirrors: Vec<MirrorEntry>,
    image_tag_mirrors: Vec<MirrorEntry>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MirrorEntry {
    source: String,
    mirrors: Vec<String>,
    mirror_source_policy: String,
}

impl MirrorSet {
    pub fn mirrors(&self) -> Vec<Mirror> {
        let mirror = |entry: &MirrorEntry, is_for_digests: bool| Mirror {
            source: entry.source.clone(),
            mirrors: entry.mirrors.clone(),
            serves_digests: is_for_digests,
            serves_tags: !is_for_digests,
            hides_source: entry.mirror_source_policy == "NeverContactSource",
        };
        let for_digests = self.spec.image_digest_mirrors.iter().map(|entry| mirror(entry, true));
        for_digests.chain(self.spec.image_tag_mirrors.iter().map(|entry| mirror(entry, false))).collect()
    }
}

/// A ClusterImagePolicy, which has no namespace, or an ImagePolicy.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ImagePolicy {
    pub metadata: Metadata,
    pub spec: ImagePolicySpec,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ImagePolicySpec {
    pub scopes: Vec<String>,
    policy: Verification,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Verification {
    root_of_trust: RootOfTrust,
    signed_identity: SignedIdentity,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RootOfTrust {
    policy_type: String,
    public_key: Key,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Key {
    key_data: ByteString,
    rekor_key_data: ByteString,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SignedIdentity {
    match_policy: String,
    exact_repository: ExactRepository,
    remap_identity: RemapIdentity,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct ExactRepository {
    repository: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RemapIdentity {
    prefix: String,
    signed_prefix: String,
}

impl ImagePolicy {
    /// What the policy requires of the images in its scopes.
    pub fn requirement(&self) -> Requirement {
        let kind = if self.metadata.namespace.is_empty() { "ClusterImagePolicy" } else { "ImagePolicy" };
        let uncheckable = |what: &str| Requirement::uncheckable(&format!("{kind} {}", self.metadata.name), what);
        let Verification { root_of_trust: root, signed_identity: signed } = &self.spec.policy;
        if root.policy_type != "PublicKey" {
            return uncheckable(&format!("a signature of the type {}", root.policy_type));
        }
        if !root.public_key.rekor_key_data.0.is_empty() {
            return uncheckable("an entry in a transparency log");
        }
        let key = match PublicKey::from_pem(&root.public_key.key_data.0) {
            Ok(key) => key,
            Err(cause) => return uncheckable(&format!("a key ({cause})")),
        };
        let identity = match signed.match_policy.as_str() {
            "" | "MatchRepoDigestOrExact" => Identity::MatchRepoDigestOrExact {},
            "MatchRepository" => Identity::MatchRepository {},
            "ExactRepository" => {
                Identity::ExactRepository { docker_repository: signed.exact_repository.repository.clone() }
            }
            "RemapIdentity" => Identity::RemapIdentity {
                prefix: signed.remap_identity.prefix.clone(),
                signed_prefix: signed.remap_identity.signed_prefix.clone(),
            },
            other => return uncheckable(&format!("the identity {other}")),
        };
        Requirement::Signed { keys: vec![key], identity }
    }
}
