//! The public keys that a policy trusts.

use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Serialize;
use x509_parser::{
    oid_registry::{
        OID_EC_P256, OID_KEY_TYPE_EC_PUBLIC_KEY, OID_NIST_EC_P384, OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519,
    },
    prelude::{FromDer, SubjectPublicKeyInfo},
};

/// A key whose signatures can be verified.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PublicKey {
    kind: Kind,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum Kind {
    P256,
    P384,
    Rsa,
    Ed25519,
}

impl PublicKey {
    /// Reads a key as cosign writes it into `cosign.pub`. The error says what is wrong with it.
    pub fn from_pem(pem: &[u8]) -> Result<Self, &'static str> {
        let text = encoding_rs::UTF_8.decode(pem).0;
        let mut blocks = SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes());
        let Some(Ok(der)) = blocks.next() else { return Err("it holds no PEM block of the type PUBLIC KEY") };
        if blocks.next().is_some() {
            return Err("it holds several keys; give each a place of its own in keyPaths or keyDatas");
        }
        let (_, info) = SubjectPublicKeyInfo::from_der(&der).map_err(|_| "it is damaged")?;
        let algorithm = &info.algorithm.algorithm;
        let curve = info.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok());
        let kind = if *algorithm == OID_PKCS1_RSAENCRYPTION {
            Kind::Rsa
        } else if *algorithm == OID_SIG_ED25519 {
            Kind::Ed25519
        } else if *algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY && curve == Some(OID_EC_P256) {
            Kind::P256
        } else if *algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY && curve == Some(OID_NIST_EC_P384) {
            Kind::P384
        } else {
            return Err("it is none of ECDSA on P-256 or P-384, RSA and Ed25519");
        };
        Ok(Self { kind, bytes: info.subject_public_key.data.to_vec() })
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let algorithms: &[&'static dyn VerificationAlgorithm] = match self.kind {
            Kind::P256 => &[&signature::ECDSA_P256_SHA256_ASN1],
            // Signers differ in whether the hash follows the curve.
            Kind::P384 => &[&signature::ECDSA_P384_SHA256_ASN1, &signature::ECDSA_P384_SHA384_ASN1],
            Kind::Rsa => &[&signature::RSA_PKCS1_2048_8192_SHA256],
            Kind::Ed25519 => &[&signature::ED25519],
        };
        algorithms
            .iter()
            .any(|&algorithm| UnparsedPublicKey::new(algorithm, &self.bytes).verify(message, signature).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519, SigningKey};

    use super::*;

    #[test]
    fn a_key_verifies_only_what_it_has_signed() {
        for algorithm in [&PKCS_ECDSA_P256_SHA256, &PKCS_ECDSA_P384_SHA384, &PKCS_ED25519] {
            let pair = KeyPair::generate_for(algorithm).unwrap();
            let as_windows_saves_it = format!("\u{feff}{}", pair.public_key_pem().replace('\n', "\r\n"));
            let key = PublicKey::from_pem(as_windows_saves_it.as_bytes()).unwrap();
            let signature = pair.sign(b"message").unwrap();
            assert!(key.has_signed(b"message", &signature), "{algorithm:?}");
            assert!(!key.has_signed(b"massage", &signature), "{algorithm:?}");
            assert!(PublicKey::from_pem(pair.serialize_pem().as_bytes()).is_err(), "a private key");
        }
    }
}
