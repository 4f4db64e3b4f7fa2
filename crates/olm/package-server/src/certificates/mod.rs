//! Client certificates, checked in the two steps of Kubernetes' own servers. The handshake proves only that the client
//! has the certificate's key. Which authority signed the certificate is asked afterwards, since that decides whether
//! the client is the front proxy or a user.
//!
//! Kubernetes also takes certificates of X.509 version 1, which `openssl x509 -req` made by default before OpenSSL 3.2.
//! rustls reads only version 3, so x509-parser reads the others.

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::{
        WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use x509_parser::{
    oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA},
    prelude::{ASN1Time, FromDer, X509Certificate, X509Version},
};

/// Lets any certificate through the handshake, if the client proves that it has the key.
#[derive(Debug)]
pub struct KeyPossession(pub WebPkiSupportedAlgorithms);

impl ClientCertVerifier for KeyPossession {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let key = &certificate.public_key().subject_public_key.data;
        // In TLS 1.2 a scheme does not name the curve, so it stands for several algorithms.
        let of_scheme = self.0.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok()) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().raw.into(), signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

pub fn parse<'a>(certificate: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, CertificateError> {
    X509Certificate::from_der(certificate).map(|(_, parsed)| parsed).map_err(|_| CertificateError::BadEncoding)
}

/// Whether a client's chain, leaf first, is valid at `now` and leads to one of the authorities, which are in PEM.
pub fn is_signed_by(authorities: &str, chain: &[CertificateDer<'_>], now: UnixTime) -> bool {
    let authorities: Vec<_> = CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten().collect();
    let Some((leaf, intermediates)) = chain.split_first() else { return false };
    if let Ok(leaf) = parse(leaf)
        && leaf.version() == X509Version::V1
    {
        return authorities.iter().flat_map(parse).any(|authority| has_issued(&authority, &leaf, now));
    }
    let Some(provider) = CryptoProvider::get_default() else { return false };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    verifier.is_ok_and(|verifier| verifier.verify_client_cert(leaf, intermediates, now).is_ok())
}

/// A certificate of version 1 has no extensions to check. It counts only if the authority signed it directly.
fn has_issued(authority: &X509Certificate<'_>, leaf: &X509Certificate<'_>, now: UnixTime) -> bool {
    let now = ASN1Time::from_timestamp(now.as_secs().cast_signed());
    let is_sha1 = [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&leaf.signature_algorithm.algorithm);
    leaf.issuer().as_raw() == authority.subject().as_raw()
        && now.is_ok_and(|now| leaf.validity().is_valid_at(now))
        && !is_sha1
        && leaf.verify_signature(Some(authority.public_key())).is_ok()
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::Duration};

    use rustls::{
        ClientConfig, ServerConfig,
        sign::{CertifiedKey, SingleCertAndKey},
        version::{TLS12, TLS13},
    };

    use super::*;

    #[expect(deprecated, reason = "the provider of the program")]
    fn provider() -> Arc<CryptoProvider> {
        rustls::crypto::ring::default_provider().into()
    }

    /// The files were made with `openssl req -x509` and `openssl x509 -req`, and are valid from 2026 for a century.
    #[test]
    fn a_certificate_of_version_1_counts_under_its_own_authority_while_it_is_valid() {
        let chain = [CertificateDer::from_pem_slice(include_bytes!("version-1.pem")).unwrap()];
        assert_eq!(parse(&chain[0]).unwrap().version(), X509Version::V1);
        let authority = include_str!("authority.pem");
        let namesake = include_str!("namesake-authority.pem");
        for (authorities, year, is_trusted) in [
            (authority, 2030, true),
            (&format!("{namesake}{authority}"), 2030, true),
            (namesake, 2030, false),
            ("", 2030, false),
            (authority, 2020, false),
            (authority, 2200, false),
        ] {
            let now = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * 365 * 86_400));
            assert_eq!(is_signed_by(authorities, &chain, now), is_trusted, "in {year}, under {authorities}");
        }
    }

    #[tokio::test]
    async fn a_client_that_lacks_the_key_of_its_certificate_fails_the_handshake() {
        let [server, client, stranger] =
            [(); 3].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
        let key_of = |pair: &rcgen::CertifiedKey<rcgen::KeyPair>| pair.signing_key.serialize_der().try_into().unwrap();
        let serving = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(Arc::new(KeyPossession(provider().signature_verification_algorithms)))
            .with_single_cert(vec![server.cert.der().clone()], key_of(&server));
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(serving.unwrap()));
        for version in [&TLS12, &TLS13] {
            for (signer, is_accepted) in [(&client, true), (&stranger, false)] {
                let key = provider().key_provider.load_private_key(key_of(signer)).unwrap();
                let identity = SingleCertAndKey::from(CertifiedKey::new(vec![client.cert.der().clone()], key));
                let mut roots = RootCertStore::empty();
                roots.add(server.cert.der().clone()).unwrap();
                let config = ClientConfig::builder_with_provider(provider())
                    .with_protocol_versions(&[version])
                    .unwrap()
                    .with_root_certificates(roots)
                    .with_client_cert_resolver(Arc::new(identity));
                let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
                let (near, far) = tokio::io::duplex(1 << 16);
                let (_client, accepted) =
                    tokio::join!(connector.connect("localhost".try_into().unwrap(), near), acceptor.accept(far));
                assert_eq!(accepted.is_ok(), is_accepted, "{version:?}");
            }
        }
    }
}
