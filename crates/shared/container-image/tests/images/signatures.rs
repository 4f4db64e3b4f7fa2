//! Which signatures meet a policy. They are made here in cosign's two forms; the manual's test uses cosign itself.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use container_image::{Error, Identity, Image, Mirror, Policy, PublicKey, RegistryOptions, Requirement};
use rcgen::{KeyPair, SigningKey};
use serde_json::{Value, json};

use super::{Example, LIMITS, digest, reply, serve};

/// Nothing listens there, so the image always comes from its mirror.
const NAME: &str = "127.0.0.1:1/app";
const SIGN: &str = "https://sigstore.dev/cosign/sign/v1";

/// What a repository holds beside the example, by the end of its path.
#[derive(Default)]
struct Signatures(BTreeMap<String, String>);

impl Signatures {
    fn store(&mut self, content: Value, media_type: &str) -> Value {
        let text = content.to_string();
        let descriptor = json!({"digest": digest(text.as_bytes()), "size": text.len(), "mediaType": media_type});
        self.0.insert(format!("/{}", digest(text.as_bytes())), text);
        descriptor
    }

    /// Attaches to the example one signature for each key, digest and name.
    fn attached(claims: &[(&KeyPair, &str, &str)]) -> Self {
        let mut all = Self::default();
        let mut layers = Vec::new();
        for (key, digest, name) in claims {
            let payload = json!({"critical": {
                "type": "cosign container image signature",
                "image": {"docker-manifest-digest": digest},
                "identity": {"docker-reference": name},
            }});
            let signature = BASE64_STANDARD.encode(key.sign(payload.to_string().as_bytes()).unwrap());
            let mut layer = all.store(payload, "application/vnd.dev.cosign.simplesigning.v1+json");
            layer["annotations"] = json!({"dev.cosignproject.cosign/signature": signature});
            layers.push(layer);
        }
        all.0.insert(format!("/{}.sig", example_digest().replace(':', "-")), json!({"layers": layers}).to_string());
        all
    }

    /// A sigstore bundle, which is listed at the path `listing`.
    fn bundled(key: &KeyPair, digest: &str, predicate: &str, listing: String) -> Self {
        let statement =
            json!({"predicateType": predicate, "subject": [{"digest": {"sha256": &digest[7..]}}]}).to_string();
        let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {statement}", statement.len());
        let envelope = json!({
            "payload": BASE64_STANDARD.encode(statement),
            "payloadType": "application/vnd.in-toto+json",
            "signatures": [{"sig": BASE64_STANDARD.encode(key.sign(signed.as_bytes()).unwrap())}],
        });
        let mut all = Self::default();
        let layer = all.store(json!({"dsseEnvelope": envelope}), "application/vnd.dev.sigstore.bundle.v0.3+json");
        let manifest = all.store(json!({"layers": [layer]}), "application/vnd.oci.image.manifest.v1+json");
        all.0.insert(listing, json!({"manifests": [manifest]}).to_string());
        all
    }

    /// Why a policy that requires a signature by each of these keys refuses the example, if it does.
    async fn refusal(self, keys: &[&KeyPair]) -> Option<String> {
        let example = Example::new();
        let mirror = serve(None, move |request| {
            let path = request.split(' ').nth(1).unwrap_or_default();
            match self.0.iter().find(|(end, _)| path.ends_with(*end)) {
                Some((_, content)) => reply("200 OK", content.clone()),
                None if path.contains("/sha256-") || path.contains("/referrers/") => reply("404 No", ""),
                None => example.answer(request),
            }
        });
        let signed_by = |key: &&KeyPair| Requirement::Signed {
            keys: vec![PublicKey::from_pem(key.public_key_pem().as_bytes()).unwrap()],
            identity: Identity::MatchRepository {},
        };
        let mut policy = Policy::new(keys.iter().map(signed_by).collect());
        policy.require(&mirror, Requirement::Accept).unwrap();
        let options = RegistryOptions {
            policies: vec![Arc::new(policy)],
            mirrors: [Mirror { hides_source: true, ..Mirror::new("127.0.0.1:1".into(), vec![mirror]) }].into(),
            ..RegistryOptions::default()
        };
        match Image::pull(&format!("{NAME}:1"), &options, LIMITS).await {
            Ok(_) => None,
            Err(Error::Refused(reason)) => Some(reason),
            Err(other) => panic!("{other}"),
        }
    }
}

fn example_digest() -> String {
    digest(&Example::new().index)
}

#[tokio::test]
async fn a_signature_counts_only_with_the_right_key_content_and_name_and_a_mirror_changes_nothing() {
    let [ours, theirs] = &[(); 2].map(|()| KeyPair::generate().unwrap());
    let right = &*example_digest();
    let other = &*digest(b"other");
    let by_api = || format!("/referrers/{right}");
    let by_tag = format!("/manifests/{}", right.replace(':', "-"));
    for (signatures, keys, expected) in [
        (Signatures::attached(&[(ours, right, NAME), (theirs, right, NAME)]), &[ours][..], None),
        (Signatures::attached(&[(ours, right, NAME), (theirs, right, NAME)]), &[ours, theirs], None),
        (Signatures::bundled(ours, right, SIGN, by_api()), &[ours], None),
        (Signatures::bundled(ours, right, SIGN, by_tag), &[ours], None),
        (Signatures::default(), &[ours], Some("has no signature")),
        (Signatures::attached(&[(ours, right, NAME)]), &[ours, theirs], Some("by a key")),
        (Signatures::attached(&[(ours, other, NAME), (theirs, right, NAME)]), &[ours], Some("of other content")),
        (Signatures::attached(&[(ours, right, "a.example/app")]), &[ours], Some("signed as a.example/app")),
        (Signatures::bundled(theirs, right, SIGN, by_api()), &[ours], Some("by a key")),
        (Signatures::bundled(ours, other, SIGN, by_api()), &[ours], Some("of other content")),
        (Signatures::bundled(ours, right, "https://a.example/scan", by_api()), &[ours], Some("has no signature")),
    ] {
        let refusal = signatures.refusal(keys).await;
        assert_eq!(refusal.is_some(), expected.is_some(), "{refusal:?}, and not {expected:?}");
        assert!(refusal.clone().unwrap_or_default().contains(expected.unwrap_or_default()), "{refusal:?}");
    }
}
