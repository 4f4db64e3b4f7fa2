//! OpenShift's cluster-wide choice of TLS versions and ciphers.

use rustls::{CipherSuite, SupportedCipherSuite, crypto::ring::DEFAULT_CIPHER_SUITES};
use serde::Deserialize;

/// The `spec.tlsSecurityProfile` of OpenShift's APIServer. The default is the Intermediate profile.
///
/// Nothing older than TLS 1.2 with forward secrecy and AEAD is ever offered, so Old is the same as Intermediate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct TlsSecurityProfile {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    custom: Option<Custom>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Kind {
    Modern,
    Custom,
    #[serde(other)]
    Intermediate,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Custom {
    ciphers: Option<Vec<String>>,
    #[serde(rename = "minTLSVersion")]
    min_version: Option<String>,
}

const OPENSSL_NAMES: [(CipherSuite, &str); 6] = [
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256"),
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384"),
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305"),
];

impl TlsSecurityProfile {
    /// The suites to offer, which also settle the versions. As in Go, those of TLS 1.3 cannot be turned off.
    pub(super) fn cipher_suites(&self) -> Vec<SupportedCipherSuite> {
        let allowed = |suite: &SupportedCipherSuite| suite.tls13().is_some() || self.allows_tls12(suite.suite());
        DEFAULT_CIPHER_SUITES.iter().copied().filter(allowed).collect()
    }

    fn allows_tls12(&self, suite: CipherSuite) -> bool {
        match (self.kind, &self.custom) {
            (Some(Kind::Modern), _) => false,
            (Some(Kind::Custom), Some(custom)) => {
                let listed = custom.ciphers.as_deref().unwrap_or_default();
                // OpenShift's profiles have OpenSSL's names, and flags have IANA's.
                let is_listed = |name: &String| OPENSSL_NAMES.contains(&(suite, name)) || suite.as_str() == Some(name);
                custom.min_version.as_deref() != Some("VersionTLS13")
                    && (listed.is_empty() || listed.iter().any(is_listed))
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn profiles_narrow_tls12_and_leave_tls13() {
        let custom =
            |min, ciphers: &[&str]| json!({"type": "Custom", "custom": {"minTLSVersion": min, "ciphers": ciphers}});
        for (profile, tls12) in [
            (json!({}), 6),
            (json!({"type": "Old", "old": {}}), 6),
            (json!({"type": "Intermediate", "intermediate": {}}), 6),
            (json!({"type": "Modern", "modern": {}}), 0),
            (json!({"type": "Custom", "custom": null}), 6),
            (custom("VersionTLS12", &[]), 6),
            (custom("VersionTLS11", &["ECDHE-RSA-AES128-GCM-SHA256", "DES-CBC3-SHA"]), 1),
            (custom("VersionTLS12", &["DES-CBC3-SHA"]), 0),
            (custom("VersionTLS13", &["ECDHE-RSA-AES128-GCM-SHA256"]), 0),
        ] {
            let suites = TlsSecurityProfile::deserialize(&profile).unwrap().cipher_suites();
            let tls13 = suites.iter().filter(|suite| suite.tls13().is_some()).count();
            assert_eq!((suites.len() - tls13, tls13), (tls12, 3), "{profile}");
        }
    }
}
