//! TLS settings that follow their files and the cluster's profile without a restart.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::profile::TlsSecurityProfile;

/// The PEM files to serve TLS from. A change takes effect with the next connection.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate chain, leaf first.
    pub cert: PathBuf,
    /// The leaf's private key.
    pub key: PathBuf,
    /// Authorities for client certificates. A client need not present a certificate, but a presented certificate must
    /// verify. While the file is empty, as OpenShift ships it, no client is asked for a certificate.
    pub client_ca: Option<PathBuf>,
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is far larger")]
pub(crate) fn crypto_provider() -> CryptoProvider {
    ring::default_provider()
}

/// A certificate chain and its key, in PEM, that come from no file.
type Identity = (Vec<u8>, Vec<u8>);

/// Everything that a [`ServerConfig`] is built from.
#[derive(PartialEq, Eq)]
struct Inputs {
    cert: Vec<u8>,
    key: Vec<u8>,
    client_ca: Vec<u8>,
    profile: TlsSecurityProfile,
}

impl Inputs {
    fn read(files: &TlsFiles, identity: Option<&Identity>, profile: TlsSecurityProfile) -> anyhow::Result<Self> {
        let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let client_ca = files.client_ca.as_deref().map(read).transpose()?.unwrap_or_default();
        let (cert, key) = match identity {
            Some(identity) => identity.clone(),
            None => (read(&files.cert)?, read(&files.key)?),
        };
        Ok(Self { cert, key, client_ca, profile })
    }

    fn acceptor(
        &self,
        files: &TlsFiles,
        verifier: Option<&Arc<dyn ClientCertVerifier>>,
    ) -> anyhow::Result<TlsAcceptor> {
        let provider = Arc::new(CryptoProvider { cipher_suites: self.profile.cipher_suites(), ..crypto_provider() });
        let clients = if let Some(verifier) = verifier {
            verifier.clone()
        } else if self.client_ca.trim_ascii().is_empty() {
            WebPkiClientVerifier::no_client_auth()
        } else {
            let name = files.client_ca.as_deref().unwrap_or(Path::new("the client CA"));
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&self.client_ca, name)?);
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .allow_unauthenticated()
                .build()
                .with_context(|| format!("{} holds no usable authority", name.display()))?
        };
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let key = key.with_context(|| format!("{} holds no PEM private key", files.key.display()))?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(certificates(&self.cert, &files.cert)?, key)
            .with_context(|| format!("cannot serve {} with the key {}", files.cert.display(), files.key.display()))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Ok(Arc::new(config).into())
    }
}

fn certificates(pem: &[u8], path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    chain.filter(|chain| !chain.is_empty()).with_context(|| format!("{} holds no PEM certificate", path.display()))
}

/// The TLS of one server, from [`Runtime::server_tls`](crate::Runtime::server_tls). It speaks HTTP/1.1.
pub struct ServerTls {
    files: TlsFiles,
    identity: Option<Identity>,
    client_verifier: Option<Arc<dyn ClientCertVerifier>>,
    profile: watch::Receiver<TlsSecurityProfile>,
    inputs: Inputs,
    acceptor: TlsAcceptor,
    failing: bool,
}

impl ServerTls {
    pub(crate) fn load(files: TlsFiles, profile: watch::Receiver<TlsSecurityProfile>) -> anyhow::Result<Self> {
        Self::new(files, None, profile)
    }

    pub(crate) fn from_memory(
        identity: Identity,
        profile: watch::Receiver<TlsSecurityProfile>,
    ) -> anyhow::Result<Self> {
        // No file is read. These paths only name the certificate and the key in error messages.
        let files = TlsFiles { cert: "the certificate".into(), key: "the key".into(), client_ca: None };
        Self::new(files, Some(identity), profile)
    }

    fn new(
        files: TlsFiles,
        identity: Option<Identity>,
        profile: watch::Receiver<TlsSecurityProfile>,
    ) -> anyhow::Result<Self> {
        let inputs = Inputs::read(&files, identity.as_ref(), profile.borrow().clone())?;
        Ok(Self {
            acceptor: inputs.acceptor(&files, None)?,
            files,
            identity,
            client_verifier: None,
            profile,
            inputs,
            failing: false,
        })
    }

    /// Has `verifier` judge the certificates of clients, in place of [`TlsFiles::client_ca`].
    pub fn with_client_verifier(self, verifier: Arc<dyn ClientCertVerifier>) -> anyhow::Result<Self> {
        let acceptor = self.inputs.acceptor(&self.files, Some(&verifier))?;
        Ok(Self { acceptor, client_verifier: Some(verifier), ..self })
    }

    /// Serves this PEM certificate chain and key from the next connection on, and no longer those of any files.
    pub fn set_identity(&mut self, chain: Vec<u8>, key: Vec<u8>) {
        self.identity = Some((chain, key));
    }

    /// The acceptor for the next connection. Reading three small files costs less than the handshake, and unlike
    /// a file watcher it cannot miss the symlink swap by which the kubelet updates a volume.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        let result = self.reload();
        if let Err(error) = &result
            && !self.failing
        {
            warn!(error = format!("{error:#}"), "cannot reload the TLS files; still serving the previous ones");
        }
        self.failing = result.is_err();
        self.acceptor.clone()
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        let inputs = Inputs::read(&self.files, self.identity.as_ref(), self.profile.borrow().clone())?;
        if inputs != self.inputs {
            self.acceptor = inputs.acceptor(&self.files, self.client_verifier.as_ref())?;
            self.inputs = inputs;
            info!("reloaded the TLS settings");
        }
        Ok(())
    }
}
