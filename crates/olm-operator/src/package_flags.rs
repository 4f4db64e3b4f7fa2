//! The flags of the packages role.

use std::{net::IpAddr, path::PathBuf};

use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser},
};
use olm_package_server::{Identity, Settings};
use operator_runtime::{ListenAddress, TlsFiles, TlsSecurityProfile};
use queueinformer::ObjectKey;
use serde_json::json;

#[derive(Args)]
#[command(next_help_heading = "Packages role")]
pub struct PackageFlags {
    /// The namespace whose CatalogSources serve all namespaces [default: --namespace]
    #[arg(long, value_name = "NAMESPACE")]
    pub global_namespace: Option<String>,
    /// The port of the package API
    #[arg(long, value_name = "PORT", default_value_t = 5443)]
    secure_port: u16,
    /// The address of the package API [default: all]
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// The certificate of the package API
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,
    /// Where to look for apiserver.crt and apiserver.key if no certificate is given
    #[arg(long, value_name = "FOLDER", default_value = "apiserver.local.config/certificates")]
    cert_dir: PathBuf,
    /// Make a certificate for this Service, whose port is --secure-port, and register the package API behind it
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "package_owner", conflicts_with = "tls_cert_file", value_parser = crate::pull_flags::object_key)]
    package_service: Option<ObjectKey>,
    /// The ClusterRole whose deletion takes that registration with it
    #[arg(long, value_name = "NAME", requires = "package_service")]
    package_owner: Option<String>,
    /// The oldest TLS to serve. Nothing older than 1.2 is ever offered
    #[arg(long, value_name = "VERSION", value_parser = tls_versions())]
    tls_min_version: Option<String>,
    /// The cipher suites to serve with TLS 1.2
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tls_cipher_suites: Vec<String>,
}

/// Kubernetes' names. Upstream's manifests may also pass an empty name, for the default.
fn tls_versions() -> PossibleValuesParser {
    let names = ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"].map(PossibleValue::new);
    PossibleValuesParser::new(names.into_iter().chain([PossibleValue::new("").hide(true)]))
}

impl PackageFlags {
    pub fn tls_profile(&self) -> anyhow::Result<Option<TlsSecurityProfile>> {
        // As in Go, an empty value is an empty list. An empty name would match no suite, and so turn TLS 1.2 off.
        let ciphers: Vec<_> = self.tls_cipher_suites.iter().filter(|name| !name.is_empty()).collect();
        if self.tls_min_version.is_none() && ciphers.is_empty() {
            return Ok(None);
        }
        let version = self.tls_min_version.as_deref().unwrap_or("VersionTLS12");
        let profile = match (version, &ciphers[..]) {
            ("VersionTLS13", _) => json!({"type": "Modern"}),
            (_, []) => json!({"type": "Intermediate"}),
            (_, ciphers) => json!({"type": "Custom", "custom": {"minTLSVersion": version, "ciphers": ciphers}}),
        };
        Ok(Some(serde_json::from_value(profile)?))
    }

    pub fn into_settings(self, global_namespace: String) -> Settings {
        let listen = match self.bind_address {
            Some(address) => ListenAddress::Socket((address, self.secure_port).into()),
            None => ListenAddress::Port(self.secure_port),
        };
        let mounted_cert = self.cert_dir.join("apiserver.crt");
        let identity = if let Some((service, owner)) = self.package_service.zip(self.package_owner) {
            Identity::Registered { service, owner }
        } else if let Some((cert, key)) = self.tls_cert_file.zip(self.tls_private_key_file) {
            Identity::Files(TlsFiles { cert, key, client_ca: None })
        } else if mounted_cert.exists() {
            Identity::Files(TlsFiles { cert: mounted_cert, key: self.cert_dir.join("apiserver.key"), client_ca: None })
        } else {
            Identity::SelfSigned
        };
        Settings { global_namespace, listen, identity }
    }
}
