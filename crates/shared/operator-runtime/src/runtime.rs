//! What the process offers its operator.

use std::sync::Arc;

use kube::Client;
use prometheus::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    client::Clients,
    election::Leadership,
    events::Recorder,
    server::{Readiness, ServerTls, TlsFiles, TlsSecurityProfile},
};

/// What the process offers its operator. Cheap to clone.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) client: Client,
    pub(crate) clients: Arc<Clients>,
    pub(crate) registry: Registry,
    pub(crate) events: Recorder,
    pub(crate) leadership: Leadership,
    pub(crate) shutdown: CancellationToken,
    pub(crate) readiness: Readiness,
    pub(crate) tls_profile: watch::Sender<TlsSecurityProfile>,
}

impl Runtime {
    /// The API client. A read ends within 30 s and a write within 40 s, and writes fail unless this replica leads.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Like [`Runtime::client`], but with a bearer token as its only credential and with connections of its own.
    pub fn client_for_token(&self, token: &str) -> kube::Result<Client> {
        self.clients.for_token(token, self.leadership.clone())
    }

    /// The registry that `/metrics` serves.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The recorder of Events.
    pub fn events(&self) -> &Recorder {
        &self.events
    }

    /// Whether this replica may write.
    pub fn leadership(&self) -> &Leadership {
        &self.leadership
    }

    /// Waits until this replica leads. False if the process is told to stop first.
    pub async fn leading(&self) -> bool {
        self.shutdown.run_until_cancelled(self.leadership.acquired()).await.is_some()
    }

    /// Runs `work` for each period in which this replica leads and `rivals` is empty, until the process is told to
    /// stop. The token that `work` gets is cancelled when its period ends.
    pub async fn while_leading<T>(&self, mut rivals: watch::Receiver<Vec<T>>, work: impl AsyncFn(&CancellationToken)) {
        loop {
            let is_alone = async { rivals.wait_for(Vec::is_empty).await.is_ok() };
            if self.shutdown.run_until_cancelled(is_alone).await != Some(true) || !self.leading().await {
                return;
            }
            let stop = self.shutdown.child_token();
            let interruption = async {
                tokio::select! {
                    biased;
                    _ = rivals.wait_for(|rivals| !rivals.is_empty()) => {}
                    () = self.leadership.lost() => {}
                    () = stop.cancelled() => {}
                }
                stop.cancel();
            };
            tokio::join!(biased; interruption, work(&stop));
        }
    }

    /// Cancelled on SIGTERM or SIGINT. The operator then has 10 s to finish what it has begun, and return.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Sets what `/readyz` asks; an error says why not. Until there is a check, the process is not ready.
    ///
    /// Checks, like the collectors in the [registry](Self::registry), run on the thread that keeps the Lease, so they
    /// must be quick.
    pub fn set_readiness(&self, check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
        self.readiness.set(None, check);
    }

    /// Adds a check for one of the process's several jobs, or replaces the check of that name. `/readyz` passes when
    /// all do, and `/readyz/NAME` asks this one alone. Add every job's check before any of them can pass.
    pub fn add_readiness_check(&self, name: &str, check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
        self.readiness.set(Some(name), check);
    }

    /// TLS for a further server of the operator's, which follows these files and the process's TLS profile.
    pub fn server_tls(&self, files: TlsFiles) -> anyhow::Result<ServerTls> {
        ServerTls::load(files, self.tls_profile.subscribe())
    }

    /// As [`Runtime::server_tls`], for a PEM certificate chain and key that are in no file.
    pub fn server_tls_from(&self, chain: Vec<u8>, key: Vec<u8>) -> anyhow::Result<ServerTls> {
        ServerTls::from_memory((chain, key), self.tls_profile.subscribe())
    }

    /// Applies a TLS profile to connections from now on.
    pub fn set_tls_profile(&self, profile: TlsSecurityProfile) {
        self.tls_profile.send_replace(profile);
    }
}
