//! How to reach a registry, and which of its images to accept.

use std::{collections::BTreeMap, fs, io, path::PathBuf, sync::Arc};

use reqwest::Client;
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::{
    Logins, Mirror, proxy,
    tls::{Authorities, Trust},
};
use crate::{Error, Memory, Policy};

/// How to reach a registry, and which of its images to accept.
///
/// By default a registry is reached over HTTPS, verified with the system's authorities, through the proxy that the
/// environment names. A registry on loopback may speak plain HTTP, and is never reached through a proxy.
#[derive(Clone, Debug, Default)]
pub struct RegistryOptions {
    /// Speak HTTP without TLS.
    pub plain_http: bool,
    /// Accept any certificate.
    pub skip_tls_verify: bool,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Further authorities as PEM, each for one registry, which is given as `HOST` or `HOST:PORT`.
    pub registry_authorities: Arc<BTreeMap<String, String>>,
    /// The registries, as `HOST` or `HOST:PORT`, that speak HTTP without TLS.
    pub plain_http_registries: Vec<String>,
    /// Where else to look for images.
    pub mirrors: Arc<[Mirror]>,
    /// The only credentials to use, in place of those that this user has stored.
    pub logins: Option<Logins>,
    /// The signature policies. An image is pulled only if it meets them all.
    pub policies: Vec<Arc<Policy>>,
    /// What the pull may take of memory, together with the other pulls that have a clone of this.
    pub memory: Memory,
}

impl RegistryOptions {
    pub(super) fn client(&self, registry: &str) -> Result<Client, Error> {
        let trust = if self.skip_tls_verify { Trust::Anything } else { Trust::SystemAnd(self.authorities(registry)?) };
        Client::builder()
            .user_agent(concat!("steward/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(trust.into_config().map_err(|error| Error::Pull(error.to_string()))?)
            .proxy(proxy::from_environment())
            .build()
            .map_err(Error::from_request)
    }

    fn authorities(&self, registry: &str) -> Result<Authorities, Error> {
        let mut all = certificates(self.registry_authorities.get(registry).map_or("", String::as_str));
        if let Some(path) = &self.ca_file {
            let unreadable = |cause| Error::Unreadable { path: path.clone(), cause };
            let in_file = certificates(&encoding_rs::UTF_8.decode(&fs::read(path).map_err(unreadable)?).0);
            if in_file.is_empty() {
                return Err(unreadable(io::Error::other("it holds no PEM certificate")));
            }
            all.extend(in_file);
        }
        Ok(Authorities::new(all))
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect()
}
