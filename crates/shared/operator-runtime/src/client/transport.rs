//! The connections to the API server under one identity.

use std::sync::Arc;

use http::{Request, Response};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{Client, Config, client::Body};
use tokio::sync::Mutex;

/// How long before a certificate runs out we ask for the next.
const RENEW_AHEAD: SignedDuration = SignedDuration::from_secs(10);

/// A plain client that is made anew when the certificate from a credential plugin runs out. kube renews a plugin's
/// token by itself, but for a certificate it only says when that is due.
#[derive(Clone)]
pub(super) struct Transport {
    config: Arc<Config>,
    client: Arc<Mutex<Client>>,
    pub(super) default_namespace: String,
}

impl Transport {
    pub(super) fn new(config: Config) -> kube::Result<Self> {
        Ok(Self::with_client(Client::try_from(config.clone())?, config))
    }

    pub(super) fn with_client(client: Client, config: Config) -> Self {
        let default_namespace = config.default_namespace.clone();
        Self { config: config.into(), client: Arc::new(client.into()), default_namespace }
    }

    pub(super) async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        self.current().await?.send(request).await
    }

    async fn current(&self) -> kube::Result<Client> {
        let mut client = self.client.lock().await;
        if client.valid_until().is_some_and(|end| Timestamp::now().duration_until(end) < RENEW_AHEAD) {
            let config = Config::clone(&self.config);
            let renewed = tokio::task::spawn_blocking(|| Client::try_from(config)).await;
            *client = renewed.map_err(|error| kube::Error::Service(error.into()))??;
        }
        Ok(client.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_plugins_certificate_is_renewed_only_when_it_runs_out() {
        let _ = crate::server::crypto_provider().install_default();
        let output = tempfile::NamedTempFile::new().unwrap();
        let issue = |lifetime| {
            let pair = rcgen::generate_simple_self_signed([]).unwrap();
            let end = Timestamp::now() + SignedDuration::from_secs(lifetime);
            let status = json!({
                "clientCertificateData": pair.cert.pem(),
                "clientKeyData": pair.signing_key.serialize_pem(),
                "expirationTimestamp": end,
            });
            std::fs::write(output.path(), json!({"status": status}).to_string()).unwrap();
            Some(end)
        };
        let mut config = Config::new("https://unused.invalid".parse().unwrap());
        config.root_cert = Some(Vec::new());
        let plugin = json!({"command": "cat", "args": [output.path()], "interactiveMode": "Never"});
        config.auth_info.exec = serde_json::from_value(plugin).unwrap();

        issue(5);
        let transport = Transport::new(config).unwrap();
        let second = issue(3600);
        assert_eq!(*transport.current().await.unwrap().valid_until(), second);
        issue(7200);
        assert_eq!(*transport.current().await.unwrap().valid_until(), second);
    }
}
