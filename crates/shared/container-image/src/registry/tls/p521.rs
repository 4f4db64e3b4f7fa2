//! Verifies ECDSA signatures on the curve P-521 (FIPS 186-5, 6.4.2), which ring lacks.
//!
//! Only public values pass through here, so nothing needs to take constant time.

use std::sync::LazyLock;

use num_bigint::{BigInt, Sign};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_parser::{prelude::FromDer, signature_value::EcdsaSigValue};

const COORDINATE_BYTES: usize = 66;
const B: &str = "51953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109e156193951ec7e937b1652c0\
    bd3bb1bf073573df883d2c34f1ef451fd46b503f00";
const GENERATOR: &str = "0400c6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3dbaa14b5e77efe75928fe\
    1dc127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66011839296a789a3bc0045c8a5fb42c7d1bd998f544\
    49579b446817afbd17273e662c97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd166\
    50";
const ORDER: &str = "01fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffa51868783bf2f966b7fcc\
    0148f709a5d03bb5c9b8899c47aebb6fb71e91386409";

static PRIME: LazyLock<BigInt> = LazyLock::new(|| (BigInt::from(1) << 521) - 1);

/// ECDSA on P-521 with this hash.
#[derive(Debug)]
pub(super) enum Ecdsa {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // Each of these hashes is shorter than the order, so none is cut.
        let hash = match self {
            Self::Sha256 => number(&Sha256::digest(message)),
            Self::Sha384 => number(&Sha384::digest(message)),
            Self::Sha512 => number(&Sha512::digest(message)),
        };
        verify(key, &hash, signature).ok_or(InvalidSignature)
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

/// Some if the signature holds.
fn verify(key: &[u8], hash: &BigInt, signature: &[u8]) -> Option<()> {
    let order = number(&hex::decode(ORDER).ok()?);
    let (_, signature) = EcdsaSigValue::from_der(signature).ok().filter(|(rest, _)| rest.is_empty())?;
    let in_range = |value: &BigInt| *value > BigInt::ZERO && *value < order;
    let r = Some(BigInt::from_signed_bytes_be(signature.r.as_ref())).filter(in_range)?;
    let s = Some(BigInt::from_signed_bytes_be(signature.s.as_ref())).filter(in_range)?;

    let inverse = s.modinv(&order)?;
    let of_generator = Point::decode(&hex::decode(GENERATOR).ok()?)?.times(&(hash * &inverse % &order));
    let of_key = Point::decode(key)?.times(&(&r * &inverse % &order));
    (of_generator.plus(&of_key).affine_x()? % &order == r).then_some(())
}

fn number(bytes: &[u8]) -> BigInt {
    BigInt::from_bytes_be(Sign::Plus, bytes)
}

fn reduced(value: BigInt) -> BigInt {
    let remainder = value % &*PRIME;
    if remainder < BigInt::ZERO { remainder + &*PRIME } else { remainder }
}

/// The point (x / z², y / z³) of y² = x³ - 3x + b. The point at infinity has a z of zero.
#[derive(Clone, Default)]
struct Point {
    x: BigInt,
    y: BigInt,
    z: BigInt,
}

impl Point {
    /// Reads the uncompressed form, and refuses what is not on the curve.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let coordinates = bytes.strip_prefix(&[4]).filter(|rest| rest.len() == 2 * COORDINATE_BYTES)?;
        let x = number(&coordinates[..COORDINATE_BYTES]);
        let y = number(&coordinates[COORDINATE_BYTES..]);
        let is_on_curve = reduced(&y * &y) == reduced(&x * &x * &x - 3 * &x + number(&hex::decode(B).ok()?));
        (x < *PRIME && y < *PRIME && is_on_curve).then(|| Self { x, y, z: 1.into() })
    }

    /// None at infinity.
    fn affine_x(&self) -> Option<BigInt> {
        let inverse = self.z.modinv(&PRIME)?;
        Some(reduced(&self.x * &inverse * &inverse))
    }

    fn times(&self, factor: &BigInt) -> Self {
        let mut product = Self::default();
        for bit in (0..factor.bits()).rev() {
            product = product.doubled();
            if factor.bit(bit) {
                product = product.plus(self);
            }
        }
        product
    }

    fn doubled(&self) -> Self {
        let z_squared = reduced(&self.z * &self.z);
        let y_squared = reduced(&self.y * &self.y);
        let slope = reduced(3 * (&self.x - &z_squared) * (&self.x + &z_squared));
        let old_x = reduced(4 * &self.x * &y_squared);
        let x = reduced(&slope * &slope - 2 * &old_x);
        let y = reduced(slope * (old_x - &x) - 8 * &y_squared * &y_squared);
        Self { x, y, z: reduced(2 * &self.y * &self.z) }
    }

    fn plus(&self, other: &Self) -> Self {
        if self.z == BigInt::ZERO {
            return other.clone();
        }
        if other.z == BigInt::ZERO {
            return self.clone();
        }
        // With a common denominator, the coordinates can be compared.
        let own_x = reduced(&self.x * other.z.pow(2));
        let own_y = reduced(&self.y * other.z.pow(3));
        let run = reduced(&other.x * self.z.pow(2) - &own_x);
        let rise = reduced(&other.y * self.z.pow(3) - &own_y);
        if run == BigInt::ZERO {
            return if rise == BigInt::ZERO { self.doubled() } else { Self::default() };
        }
        let old_x = reduced(own_x * run.pow(2));
        let run_cubed = reduced(run.pow(3));
        let x = reduced(&rise * &rise - &run_cubed - 2 * &old_x);
        let y = reduced(rise * (old_x - &x) - own_y * run_cubed);
        Self { x, y, z: reduced(run * &self.z * &other.z) }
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

    #[test]
    fn the_special_cases_of_addition_hold() {
        let generator = Point::decode(&hex::decode(GENERATOR).unwrap()).unwrap();
        assert_eq!(generator.plus(&generator).affine_x(), generator.doubled().affine_x());
        assert_eq!(generator.times(&number(&hex::decode(ORDER).unwrap())).affine_x(), None);
    }
}
