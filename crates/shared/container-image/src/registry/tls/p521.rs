//! Lets rustls verify ECDSA signatures on the curve P-521, which ring lacks.

use p521::ecdsa::{Signature, VerifyingKey, signature::hazmat::PrehashVerifier};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384, Sha512};

/// ECDSA on P-521 with this hash.
#[derive(Debug)]
pub(super) enum Ecdsa {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        let key = VerifyingKey::from_sec1_bytes(key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&hash, &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // A key of `openssl ecparam -name secp521r1 -genkey`, and its signatures of the word "message" by `openssl dgst`.
    const KEY: &str = "0400c96fa8b097a32d1805a62cf704eb351301fb9976f686d2e3e1fbb370cbaedebabf2965271e6925f8f309\
        9b2bfece8aafdd12a64e3f7497e9136ec274fbd8f9afad01db9345a18f7611888032e5e1340be2a9fdfd32f4\
        e7866bcd8bd910f0f44ad8cbfeec5ed013800fe38d536a64a7dcd395028f2496e8badd14f83e72c1275b9c2b\
        90";
    /// The curve's generator, which is a valid key too.
    const GENERATOR: &str = "0400c6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3dbaa14b5e77efe75928fe\
        1dc127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66011839296a789a3bc0045c8a5fb42c7d1bd998f544\
        49579b446817afbd17273e662c97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd166\
        50";
    const WITH_SHA256: &str = "308187024147b0aae69e941bc84e7b21190b75273206b71bce31836a6ae35d499b9a933b786dc14b3c2fea69\
        6863bb3ee8bd7e16840ae2e16ba58de558223eb9755a4cdea6a2024201e59d30a53ade63b546e28f742da07a\
        11b77aeabed2a973d4dfc3db538865998a5598e588e19c5436ae43694a04dbdadb209b235aac4845661f6945\
        bedc2c922d40";
    const WITH_SHA384: &str = "308188024201bdc3b697cc3b845c05be49bd14a1a8b1010c336526945d694117d97144b062ede5951f5bb4f8\
        6021317df1fef871b30ae0d40c25338c1b0d33c63ee3f2cdf815b0024201bd6ba25692137848e17333661687\
        8fe39920688417456eea70cae111440256a42e33fd93939c051d98a07ec206a98eb323f4015055bb62d4bba5\
        4e8d68eccf840f";
    const WITH_SHA512: &str = "3081880242018b926279d7331a26aa8d0e5fef07f94de53ba83b659611e62a0003c848c593f03ed3fa400244\
        0d9a3db7b0286d8b74330b2b8d6bf6f9c03d5001a0c20be05bd937024201460f8452534da0d3b90f1776c967\
        8945cf0228eda460f1b52a0f58bb25f54e178d5ff6cbc115483c9ffd300bb29d08c187b18fa1bc148271eaf6\
        9e49b5d9bd90fc";

    #[test]
    fn only_the_right_key_message_and_signature_verify() {
        let key = hex::decode(KEY).unwrap();
        for (ecdsa, signature) in
            [(Ecdsa::Sha256, WITH_SHA256), (Ecdsa::Sha384, WITH_SHA384), (Ecdsa::Sha512, WITH_SHA512)]
        {
            assert!(ecdsa.verify_signature(&key, b"message", &hex::decode(signature).unwrap()).is_ok(), "{ecdsa:?}");
        }
        let signature = hex::decode(WITH_SHA512).unwrap();
        let altered = |bytes: &[u8]| [&bytes[..bytes.len() - 1], &[bytes[bytes.len() - 1] ^ 1]].concat();
        let fails = |key: &[u8], message: &[u8], signature: &[u8]| {
            Ecdsa::Sha512.verify_signature(key, message, signature).is_err()
        };
        assert!(fails(&key, b"massage", &signature));
        assert!(fails(&key, b"message", &altered(&signature)));
        assert!(fails(&altered(&key), b"message", &signature), "a key that is off the curve");
        assert!(fails(&hex::decode(GENERATOR).unwrap(), b"message", &signature), "another key");
        assert!(fails(&key, b"message", &[0x30, 6, 2, 1, 0, 2, 1, 0]), "r and s of zero");
    }
}
