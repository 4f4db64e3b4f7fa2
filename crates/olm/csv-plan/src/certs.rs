//! Serving certificates: issuing them, and judging the ones we find.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use sec1::{
    EcParameters, EcPrivateKey, LineEnding,
    der::{Decode, EncodePem},
    pkcs8::PrivateKeyInfo,
};
use sha2::{Digest, Sha256};
use x509_parser::{extensions::GeneralName, pem::parse_x509_pem};

use crate::timing::after;

const LIFETIME: SignedDuration = SignedDuration::from_hours(730 * 24);
const ROTATE_BEFORE: SignedDuration = SignedDuration::from_hours(-24);
/// An API server whose clock is behind ours must still accept a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_mins(-5);
/// A certificate that is not valid yet usually means that our clock was set back, and replacing a certificate restarts
/// the operator. So a certificate is replaced only if its validity begins further ahead than this.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(12);
/// Upstream's, since operators can see it.
const ORGANISATION: &str = "Red Hat, Inc.";

/// A certificate, its key, and the CA that signed it, whose own key is not kept.
#[derive(Default)]
pub struct Issued {
    pub(crate) ca: String,
    pub(crate) certificate: String,
    pub(crate) key: String,
    pub(crate) expires: Timestamp,
}

/// No certificate could be made.
#[derive(Debug, thiserror::Error)]
#[error("cannot issue a certificate: {0}")]
pub struct IssueError(Box<dyn std::error::Error + Send + Sync>);

impl Issued {
    /// Issues a certificate for a Service. This is the one source of randomness in a plan.
    pub fn new(namespace: &str, service: &str, now: Timestamp) -> Result<Self, IssueError> {
        Self::generate(&hosts(namespace, service), conditions::whole_seconds(now)).map_err(IssueError)
    }

    fn generate(hosts: &[String; 3], now: Timestamp) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let expires = after(now, LIFETIME);
        let params = |common_name: &str, hosts: &[String]| {
            let mut params = CertificateParams::new(hosts)?;
            params.not_before = time::OffsetDateTime::from_unix_timestamp(after(now, BACKDATE).as_second())?;
            params.not_after = time::OffsetDateTime::from_unix_timestamp(expires.as_second())?;
            params.distinguished_name = DistinguishedName::new();
            params.distinguished_name.push(DnType::OrganizationName, ORGANISATION);
            params.distinguished_name.push(DnType::CommonName, common_name);
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(params)
        };

        let ca_key = KeyPair::generate()?;
        let serial = &Sha256::digest(ca_key.public_key_raw())[..8];
        let mut ca = params(&format!("olm-selfsigned-{}", hex::encode(serial)), &[])?;
        ca.serial_number = Some(serial.to_vec().into());
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca = CertifiedIssuer::self_signed(ca, ca_key)?;

        let key = KeyPair::generate()?;
        let mut leaf = params(&hosts[0], hosts)?;
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let certificate = leaf.signed_by(&key, &ca)?.pem();
        let key = sec1_pem(key.serialized_der()).map_err(|error| error.to_string())?;
        Ok(Self { ca: ca.pem(), certificate, key, expires })
    }
}

/// Operators were written against upstream's `EC PRIVATE KEY`, where rcgen writes PKCS#8.
fn sec1_pem(pkcs8: &[u8]) -> sec1::der::Result<String> {
    let info = PrivateKeyInfo::from_der(pkcs8)?;
    let parameters = info.algorithm.parameters_oid().ok().map(EcParameters::NamedCurve);
    EcPrivateKey { parameters, ..EcPrivateKey::from_der(info.private_key)? }.to_pem(LineEnding::LF)
}

fn hosts(namespace: &str, service: &str) -> [String; 3] {
    ["", ".svc", ".svc.cluster.local"].map(|suffix| format!("{service}.{namespace}{suffix}"))
}

pub(crate) fn ca_hash(pem: &str) -> String {
    hex::encode(Sha256::digest(pem))
}

pub(crate) fn issued_at(expires: Timestamp) -> Timestamp {
    after(expires, -LIFETIME)
}

pub(crate) fn rotates_at(expires: Timestamp) -> Timestamp {
    after(expires, ROTATE_BEFORE)
}

/// The certificates of a PEM bundle, each with its own bytes, so that its hash holds.
pub(crate) fn split_bundle(bundle: &str) -> impl Iterator<Item = &str> {
    const END: &str = "-----END CERTIFICATE-----\n";
    bundle.split_inclusive(END).filter(|pem| pem.ends_with(END))
}

/// Whether a TLS server could serve this certificate with this key.
pub(crate) fn is_key_of(key: &[u8], certificate: &[u8]) -> bool {
    let Ok(key) = PrivateKeyDer::from_pem_slice(key) else { return false };
    let Ok(certificate) = CertificateDer::from_pem_slice(certificate) else { return false };
    any_supported_type(&key).is_ok_and(|key| CertifiedKey::new(vec![certificate], key).keys_match().is_ok())
}

/// When and for which names a certificate and its CA both hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Validity {
    from: Timestamp,
    pub until: Timestamp,
    hosts: Box<[String]>,
}

impl Validity {
    pub fn of(ca: &[u8], certificate: &[u8]) -> Option<Self> {
        let ca = parse_x509_pem(ca).ok()?.1;
        let leaf = parse_x509_pem(certificate).ok()?.1;
        let ca = ca.parse_x509().ok()?;
        let leaf = leaf.parse_x509().ok()?;
        leaf.verify_signature(Some(ca.public_key())).ok()?;
        let names = &leaf.subject_alternative_name().ok()??.value.general_names;
        let dns_name =
            |name: &GeneralName<'_>| if let GeneralName::DNSName(name) = name { Some((*name).into()) } else { None };
        let ca = ca.validity();
        let own = leaf.validity();
        Some(Self {
            from: Timestamp::from_second(ca.not_before.max(own.not_before).timestamp()).ok()?,
            until: Timestamp::from_second(ca.not_after.min(own.not_after).timestamp()).unwrap_or(Timestamp::MAX),
            hosts: names.iter().filter_map(dns_name).collect(),
        })
    }

    /// Only the name that the API server calls the Service by is checked. Older releases of upstream left out one of
    /// the other names.
    pub fn is_fresh_for(&self, namespace: &str, service: &str, now: Timestamp) -> bool {
        (after(self.from, -CLOCK_TOLERANCE)..rotates_at(self.until)).contains(&now)
            && self.hosts.contains(&format!("{service}.{namespace}.svc"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_holds_for_its_service_until_a_day_before_it_expires() {
        let now: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
        let issued = Issued::new("ns", "app-service", now).unwrap();
        assert!(issued.key.starts_with("-----BEGIN EC PRIVATE KEY-----\n"));
        let validity = Validity::of(issued.ca.as_bytes(), issued.certificate.as_bytes()).unwrap();
        assert_eq!(validity.until.to_string(), "2032-01-01T00:00:00Z");
        for (service, time, fresh) in [
            ("app-service", "2030-01-01T00:00:00Z", true),
            ("app-service", "2031-12-30T23:59:59Z", true),
            ("app-service", "2031-12-31T00:00:00Z", false),
            ("app-service", "2029-12-31T00:00:00Z", false),
            ("app-service", "2029-12-31T23:00:00Z", true),
            ("other-service", "2030-01-01T00:00:00Z", false),
        ] {
            assert_eq!(validity.is_fresh_for("ns", service, time.parse().unwrap()), fresh, "{service} {time}");
        }
    }

    #[test]
    fn a_certificate_needs_only_the_name_that_the_api_server_calls() {
        let now = Timestamp::UNIX_EPOCH;
        for (name, fresh) in [("app-service.ns.svc", true), ("app-service.ns.svc.cluster.local", false)] {
            let issued = Issued::generate(&["app-service.ns", name, name].map(String::from), now).unwrap();
            let validity = Validity::of(issued.ca.as_bytes(), issued.certificate.as_bytes()).unwrap();
            assert_eq!(validity.is_fresh_for("ns", "app-service", now), fresh, "{name}");
        }
    }

    #[test]
    fn only_its_own_key_serves_a_certificate() {
        let [one, two] = [(); 2].map(|()| Issued::new("ns", "app-service", Timestamp::UNIX_EPOCH).unwrap());
        for (key, serves) in [(one.key.as_str(), true), (&two.key, false), ("junk", false), ("", false)] {
            assert_eq!(is_key_of(key.as_bytes(), one.certificate.as_bytes()), serves);
        }
    }

    #[test]
    fn a_certificate_from_another_ca_or_garbage_has_no_validity() {
        let [one, two] = [(); 2].map(|()| Issued::new("ns", "app-service", Timestamp::UNIX_EPOCH).unwrap());
        assert_eq!(Validity::of(one.ca.as_bytes(), two.certificate.as_bytes()), None);
        assert_eq!(Validity::of(b"", b"junk"), None);
        assert_eq!(split_bundle(&format!("{}{}junk", one.ca, two.ca)).collect::<Vec<_>>(), [&one.ca, &two.ca]);
    }
}
