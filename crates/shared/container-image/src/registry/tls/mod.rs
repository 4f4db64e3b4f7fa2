//! Which certificates of a registry are trusted.
//!
//! Container runtimes are written in Go, which takes two things that rustls with ring does not: a server whose own
//! certificate is in the list of authorities, as `openssl req -x509` makes it, and keys on the curve P-521.

mod p521;

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
    server::ParsedCertificate,
};
use sha2::{Digest, Sha256};
use x509_parser::time::ASN1Time;

/// Read at the first handshake, and then shared, since reading them costs more than a poll does.
static SYSTEM: LazyLock<Authorities> =
    LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    static FOR_HANDSHAKES: [&dyn SignatureVerificationAlgorithm; 1] = [&p521::Ecdsa::Sha512];
    #[expect(deprecated, reason = "ring needs no C++ compiler, and the rest of the program uses it")]
    let mut provider = rustls::crypto::ring::default_provider();
    let of_ring = provider.signature_verification_algorithms;
    let for_certificates: [&dyn SignatureVerificationAlgorithm; 3] =
        [&p521::Ecdsa::Sha256, &p521::Ecdsa::Sha384, &p521::Ecdsa::Sha512];
    let scheme = (SignatureScheme::ECDSA_NISTP521_SHA512, &FOR_HANDSHAKES[..]);
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [of_ring.all, &for_certificates].concat().leak(),
        mapping: [of_ring.mapping, &[scheme]].concat().leak(),
    };
    Arc::new(provider)
});

/// Which certificates to accept.
#[derive(Debug)]
pub(super) enum Trust {
    Anything,
    /// Those of the system's authorities, and of these.
    SystemAnd(Authorities),
}

#[derive(Debug)]
pub(super) struct Authorities {
    roots: RootCertStore,
    /// The SHA-256 of each certificate, by which a server that presents the very same one is known.
    fingerprints: HashSet<[u8; 32]>,
}

impl Authorities {
    pub(super) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let fingerprints = certificates.iter().map(|certificate| Sha256::digest(certificate).into()).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        Self { roots, fingerprints }
    }

    fn verify(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        if self.fingerprints.contains(&<[u8; 32]>::from(Sha256::digest(own))) {
            return check_dates(own, now);
        }
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(own)?,
            &self.roots,
            chain,
            now,
            algorithms,
        )
    }
}

fn check_dates(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), rustls::Error> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let now =
        ASN1Time::from_timestamp(now.as_secs().cast_signed()).map_err(|_| rustls::Error::FailedToGetCurrentTime)?;
    if now < parsed.validity().not_before {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > parsed.validity().not_after {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

impl Trust {
    pub(super) fn into_config(self) -> Result<ClientConfig, rustls::Error> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(self)).with_no_client_auth())
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Self::SystemAnd(added) = self {
            if let Err(by_added) = added.verify(own, chain, now) {
                // If an added authority has issued the certificate, its objection is the one that helps.
                let is_foreign = by_added == CertificateError::UnknownIssuer.into();
                SYSTEM.verify(own, chain, now).map_err(|by_system| if is_foreign { by_system } else { by_added })?;
            }
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self {
            // Such a server may have an X.509 version 1 certificate, whose key rustls cannot read.
            Self::Anything => Ok(HandshakeSignatureValid::assertion()),
            Self::SystemAnd(_) => {
                verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
            }
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self {
            Self::Anything => Ok(HandshakeSignatureValid::assertion()),
            Self::SystemAnd(_) => {
                verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
            }
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed() -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["registry.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_before = date_time_ymd(2020, 1, 1);
        params.not_after = date_time_ymd(2030, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn a_listed_certificate_counts_for_its_own_names_and_dates_only() {
        let listed = self_signed();
        let trust = Trust::SystemAnd(Authorities::new(vec![listed.clone()]));
        let accepts = |certificate: &CertificateDer<'_>, name: &str, year: u64| {
            let now = UnixTime::since_unix_epoch(Duration::from_hours((year - 1970) * 365 * 24));
            trust.verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], now).is_ok()
        };
        assert!(accepts(&listed, "registry.example", 2025));
        assert!(!accepts(&listed, "other.example", 2025));
        assert!(!accepts(&listed, "registry.example", 2019));
        assert!(!accepts(&listed, "registry.example", 2031));
        assert!(!accepts(&self_signed(), "registry.example", 2025));
    }
}
