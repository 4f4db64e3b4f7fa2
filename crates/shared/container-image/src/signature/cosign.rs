//! Finds an image's signatures, in the two forms that cosign writes. Nothing here is trusted yet.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use crate::{Descriptor, Error, Repository, limits::PARSED_GROWTH};

const PAYLOAD_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const SIGNATURE_TYPE: &str = "cosign container image signature";
/// The start of the media type of a sigstore bundle, in each of its versions.
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// What some clients list as the type of any artifact that has an empty configuration.
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// A statement of any other predicate, such as a scanner's report, does not say that the image may run.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// How many signatures of each form are tried, from the last listed.
const MOST_SIGNATURES: usize = 100;
/// A larger blob is an attestation.
const SIGNATURE_BYTES: u64 = 128 << 10;

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// A layer of the manifest under the tag `sha256-HEX.sig`. cosign 2, Podman and skopeo write this.
    Attachment,
    /// A sigstore bundle that refers to the image. cosign 3 writes this.
    Bundle,
}

pub(super) struct Signature {
    /// The bytes that were signed.
    pub(super) message: Vec<u8>,
    pub(super) value: Vec<u8>,
    /// The manifests that the message vouches for.
    pub(super) digests: Vec<String>,
    /// The name that the message gives the image.
    pub(super) name: Option<String>,
}

/// Shows the signatures of a manifest to `is_enough`, one at a time, until that returns true.
pub(super) async fn search(
    repository: &Repository,
    digest: &str,
    form: Form,
    mut is_enough: impl FnMut(&Signature) -> bool,
) -> Result<(), Error> {
    match form {
        Form::Attachment => {
            let manifest = match repository.manifest(&format!("{}.sig", digest.replace(':', "-"))).await {
                Err(Error::NotFound(_)) => return Ok(()),
                other => other?,
            };
            let layers = manifest.parse()?.layers.unwrap_or_default();
            let payloads = layers.iter().filter(|layer| layer.media_type.as_deref() == Some(PAYLOAD_TYPE));
            for layer in payloads.rev().take(MOST_SIGNATURES) {
                let signature = read_blob(repository, layer, |payload| attachment(layer, payload)).await?;
                if signature.as_ref().is_some_and(&mut is_enough) {
                    break;
                }
            }
        }
        Form::Bundle => {
            let mut referrers = repository.referrers(digest).await?;
            referrers.retain(|referrer| {
                referrer.artifact_type.as_deref().is_none_or(|kind| kind.starts_with(BUNDLE_TYPE) || kind == EMPTY_TYPE)
            });
            referrers.drain(..referrers.len().saturating_sub(MOST_SIGNATURES));
            let referrers: Vec<_> = referrers.into_iter().rev().map(Descriptor::without_annotations).collect();
            for referrer in &referrers {
                let manifest = match repository.listed_manifest(referrer).await {
                    // An index under a tag still lists what has been deleted.
                    Err(Error::NotFound(_)) => continue,
                    other => other?,
                };
                let is_bundle =
                    |layer: &Descriptor| layer.media_type.as_ref().is_some_and(|it| it.starts_with(BUNDLE_TYPE));
                let Some(layer) = manifest.parse()?.layers.into_iter().flatten().find(is_bundle) else { continue };
                if read_blob(repository, &layer, bundle).await?.as_ref().is_some_and(&mut is_enough) {
                    break;
                }
            }
        }
    }
    Ok(())
}

/// None if the blob holds no signature that we can read, which must not keep another signature from counting.
async fn read_blob(
    repository: &Repository,
    layer: &Descriptor,
    parse: impl FnOnce(Vec<u8>) -> Option<Signature>,
) -> Result<Option<Signature>, Error> {
    if layer.size > SIGNATURE_BYTES {
        return Ok(None);
    }
    let mut memory = repository.memory.reservation();
    memory.grow(layer.size * PARSED_GROWTH)?;
    let mut blob = match repository.blob(&layer.digest, layer.size).await {
        Err(Error::NotFound(_)) => return Ok(None),
        other => other?,
    };
    let mut bytes = Vec::new();
    while let Some(chunk) = blob.chunk().await? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(parse(bytes))
}

/// The format of containers-signature(5), which demands that a reader understands all that is `critical`.
#[derive(Deserialize)]
struct Payload {
    critical: Critical,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Critical {
    #[serde(rename = "type")]
    kind: String,
    image: SignedImage,
    identity: SignedIdentity,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct SignedImage {
    docker_manifest_digest: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct SignedIdentity {
    docker_reference: String,
}

fn attachment(layer: &Descriptor, payload: Vec<u8>) -> Option<Signature> {
    let Payload { critical } = serde_json::from_slice(&payload).ok()?;
    let value = BASE64_STANDARD.decode(layer.annotation(SIGNATURE_ANNOTATION)?).ok()?;
    (critical.kind == SIGNATURE_TYPE).then(|| Signature {
        message: payload,
        value,
        digests: vec![critical.image.docker_manifest_digest],
        name: Some(critical.identity.docker_reference),
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

/// In a sigstore bundle, an envelope has exactly one signature.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: [EnvelopeSignature; 1],
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    subject: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    name: Option<String>,
    /// By algorithm.
    digest: BTreeMap<String, String>,
}

fn bundle(json: Vec<u8>) -> Option<Signature> {
    let envelope = serde_json::from_slice::<Bundle>(&json).ok()?.dsse_envelope;
    let payload = BASE64_STANDARD.decode(&envelope.payload).ok()?;
    let statement: Statement = serde_json::from_slice(&payload).ok()?;
    if envelope.payload_type != STATEMENT_TYPE || statement.predicate_type != SIGN_PREDICATE {
        return None;
    }
    let subject = statement.subject.into_iter().next()?;
    // DSSE signs the payload together with its type, each after its length.
    let header = format!("DSSEv1 {} {STATEMENT_TYPE} {} ", STATEMENT_TYPE.len(), payload.len());
    Some(Signature {
        message: [header.as_bytes(), &payload].concat(),
        value: BASE64_STANDARD.decode(&envelope.signatures[0].sig).ok()?,
        digests: subject.digest.iter().map(|(algorithm, value)| format!("{algorithm}:{value}")).collect(),
        name: subject.name.filter(|name| !name.is_empty()),
    })
}
