//! API clients that count their requests, give up in time, and write only while this process leads.

mod credentials;
mod deadline;
mod fence;
mod proxy;
#[cfg(test)]
mod tests;
mod transport;

use std::time::Duration;

use anyhow::Context;
use http::{HeaderValue, Method, Request, header::USER_AGENT};
use kube::{
    Client, Config,
    client::{Body, retry::RetryPolicy},
    config::AuthInfo,
};
use prometheus::{IntCounterVec, Opts, Registry};
use tower::{BoxError, ServiceExt, retry::Retry, service_fn};

pub(crate) use self::credentials::is_in_pod;
use self::transport::Transport;
pub use self::{
    credentials::{credentials, credentials_for, kubectl_credentials},
    fence::is_not_leader,
};
use crate::election::Leadership;

/// Makes the clients of one cluster.
pub(crate) struct Clients {
    config: Config,
    /// The connection pool under the process's own identity.
    own: Transport,
    requests: IntCounterVec,
}

impl Clients {
    pub(crate) fn new(mut config: Config, user_agent: &str, registry: &Registry) -> anyhow::Result<Self> {
        config.headers.push((USER_AGENT, HeaderValue::from_str(user_agent)?));
        config.default_retry = false;
        let own = Transport::new(config.clone()).context("cannot set up a client from the cluster credentials")?;
        Ok(Self { config, own, requests: request_counter(registry)? })
    }

    /// A client under the process's own identity.
    pub(crate) fn own(&self, leadership: Leadership) -> Client {
        guard(self.own.clone(), self.requests.clone(), leadership)
    }

    /// The same, on connections that the calling thread drives.
    pub(crate) fn with_own_connections(&self, leadership: Leadership) -> kube::Result<Client> {
        Ok(guard(Transport::new(self.config.clone())?, self.requests.clone(), leadership))
    }

    /// A client that presents `token` and nothing of the process's own identity.
    pub(crate) fn for_token(&self, token: &str, leadership: Leadership) -> kube::Result<Client> {
        let mut config = self.config.clone();
        config.auth_info = AuthInfo { token: Some(token.to_owned().into()), ..AuthInfo::default() };
        Ok(guard(Transport::new(config)?, self.requests.clone(), leadership))
    }
}

fn request_counter(registry: &Registry) -> prometheus::Result<IntCounterVec> {
    let opts = Opts::new("steward_api_requests_total", "Requests sent to the API server, by method and status code.");
    let requests = IntCounterVec::new(opts, &["method", "code"])?;
    registry.register(Box::new(requests.clone()))?;
    Ok(requests)
}

/// Wraps `transport`, from the inside out, in the counter, retries, the deadline and the fence.
fn guard(transport: Transport, requests: IntCounterVec, leadership: Leadership) -> Client {
    let namespace = transport.default_namespace.clone();
    let counted = service_fn(move |request: Request<Body>| {
        let transport = transport.clone();
        let requests = requests.clone();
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
        let is_write = fence::is_write(&request);
        let leadership = is_write.then(|| leadership.clone());
        let limit = if is_write { deadline::WRITE_LIMIT } else { deadline::READ_LIMIT };
        let response = deadline::enforce(limit, is_watch(&request), retried.clone().oneshot(request));
        fence::enforce(leadership, response)
    });
    Client::new(guarded, namespace)
}

fn is_watch(request: &Request<Body>) -> bool {
    request.method() == Method::GET
        && request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}
