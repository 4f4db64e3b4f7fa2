//! How to reach a registry.

use std::{fs, io, net::IpAddr, path::PathBuf};

use reqwest::{Certificate, Client};

use crate::Error;

/// How to reach a registry. By default that is HTTPS, verified with the system's authorities, through the proxy that
/// the environment names. A registry on loopback may speak plain HTTP, and is never reached through a proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegistryOptions {
    /// Speak HTTP without TLS.
    pub plain_http: bool,
    /// Accept any certificate.
    pub skip_tls_verify: bool,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// The registries, as `HOST` or `HOST:PORT`, that speak HTTP without TLS.
    pub plain_http_registries: Vec<String>,
    /// Where else to look for images.
    pub mirrors: Vec<super::Mirror>,
    /// The only credentials to use, in place of those that this user has stored.
    pub logins: Option<super::Logins>,
}

impl RegistryOptions {
    pub(super) fn client(&self, registry: &str) -> Result<Client, Error> {
        let mut builder = Client::builder()
            .user_agent(concat!("steward/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(self.skip_tls_verify)
            .tls_certs_merge(self.authorities()?);
        if is_loopback(registry) {
            builder = builder.no_proxy();
        }
        builder.build().map_err(Error::from_request)
    }

    fn authorities(&self) -> Result<Vec<Certificate>, Error> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let unreadable = |cause| Error::Unreadable { path: path.clone(), cause };
        match Certificate::from_pem_bundle(&fs::read(path).map_err(unreadable)?) {
            Ok(authorities) if !authorities.is_empty() => Ok(authorities),
            _ => Err(unreadable(io::Error::other("it holds no PEM certificate"))),
        }
    }
}

/// Whether a registry, given as `HOST` or `HOST:PORT`, is on this machine.
///
/// ```
/// assert!(container_image::is_loopback("localhost") && container_image::is_loopback("127.0.0.1:5000"));
/// assert!(!container_image::is_loopback("localhost.example.com:5000"));
/// ```
pub fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _port)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
