//! API clients that count their requests, give up in time, and write only while this process leads.

mod deadline;
mod fence;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Context;
use http::{HeaderValue, Method, Request, header::USER_AGENT};
use kube::{
    Client, Config,
    client::{Body, retry::RetryPolicy},
    config::{AuthInfo, KubeConfigOptions},
};
use prometheus::{IntCounterVec, Opts, Registry};
use tower::{BoxError, ServiceExt, retry::Retry, service_fn};

pub use self::fence::is_not_leader;
use crate::Leadership;

/// Finds credentials as Go controllers do: `KUBECONFIG`, then the pod's, then the home kubeconfig.
///
/// A source that is present but broken is an error. Falling through to the next could reach another cluster.
pub async fn credentials() -> anyhow::Result<Config> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let kubeconfig = async || Config::from_kubeconfig(&KubeConfigOptions::default()).await;
    if let Some(path) = variable("KUBECONFIG") {
        kubeconfig().await.with_context(|| format!("cannot use the credentials in KUBECONFIG ({})", path.display()))
    } else if variable("KUBERNETES_SERVICE_HOST").is_some() {
        Config::incluster()
            .context("cannot use the pod's credentials: mount its service account token, or set KUBECONFIG")
    } else {
        kubeconfig()
            .await
            .context("found no cluster credentials: set KUBECONFIG, run in a pod, or create ~/.kube/config")
    }
}

/// Makes the clients of one cluster.
pub(crate) struct Clients {
    config: Config,
    /// The connection pool under the process's own identity.
    own: Client,
    requests: IntCounterVec,
}

impl Clients {
    pub(crate) fn new(mut config: Config, user_agent: &str, registry: &Registry) -> anyhow::Result<Self> {
        config.headers.push((USER_AGENT, HeaderValue::from_str(user_agent)?));
        config.default_retry = false;
        let own = Client::try_from(config.clone()).context("cannot set up a client from the cluster credentials")?;
        Ok(Self { config, own, requests: request_counter(registry)? })
    }

    /// A client under the process's own identity.
    pub(crate) fn own(&self, leadership: Leadership) -> Client {
        guard(self.own.clone(), self.requests.clone(), leadership)
    }

    /// A client that presents `token` and nothing of the process's own identity.
    pub(crate) fn for_token(&self, token: &str, leadership: Leadership) -> kube::Result<Client> {
        let mut config = self.config.clone();
        config.auth_info = AuthInfo { token: Some(token.to_owned().into()), ..AuthInfo::default() };
        Ok(guard(Client::try_from(config)?, self.requests.clone(), leadership))
    }
}

fn request_counter(registry: &Registry) -> prometheus::Result<IntCounterVec> {
    let opts = Opts::new("steward_api_requests_total", "Requests sent to the API server, by method and status code.");
    let requests = IntCounterVec::new(opts, &["method", "code"])?;
    registry.register(Box::new(requests.clone()))?;
    Ok(requests)
}

/// Wraps `transport`, from the inside out, in the counter, retries, the deadline and the fence.
fn guard(transport: Client, requests: IntCounterVec, leadership: Leadership) -> Client {
    let namespace = transport.default_namespace().to_owned();
    let counted = service_fn(move |request: Request<Body>| {
        let (transport, requests) = (transport.clone(), requests.clone());
        async move {
            let method = request.method().clone();
            let method = if is_watch(&request) { "WATCH" } else { method.as_str() };
            let response = transport.send(request).await;
            let status = response.as_ref().map(|response| response.status());
            requests.with_label_values(&[method, status.as_ref().map_or("error", |status| status.as_str())]).inc();
            response.map_err(BoxError::from)
        }
    });
    // A few quick retries ride out throttling. A longer outage is for the caller's backoff, which frees the worker.
    let policy = RetryPolicy::new(Duration::from_millis(50), Duration::from_secs(1), 3, true).unwrap_or_default();
    let retried = Retry::new(policy, counted);
    let guarded = service_fn(move |request: Request<Body>| {
        let leadership = fence::is_write(&request).then(|| leadership.clone());
        let response = deadline::enforce(is_watch(&request), retried.clone().oneshot(request));
        fence::enforce(leadership, response)
    });
    Client::new(guarded, namespace)
}

fn is_watch(request: &Request<Body>) -> bool {
    request.method() == Method::GET
        && request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}
