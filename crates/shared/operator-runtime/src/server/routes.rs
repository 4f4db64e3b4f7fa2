//! What the server answers.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header, request::Parts};
use http_body_util::Full;
use prometheus::{Registry, TextEncoder};
use tracing::warn;

use super::{access::AccessReviews, readiness::Readiness};
use crate::watchdog::{STALL_LIMIT, Watchdog};

pub(crate) struct Routes {
    pub(crate) registry: Registry,
    pub(crate) readiness: Readiness,
    pub(crate) watchdog: Watchdog,
    /// Present under TLS only: over plain HTTP a token would be there for anyone to read.
    pub(crate) access: Option<AccessReviews>,
}

/// What a connection may ask for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offer {
    All,
    /// For plain HTTP on a port that speaks TLS. A health check needs no token, and should not need TLS either.
    ProbesOnly,
}

impl Routes {
    pub(super) async fn answer(&self, request: &Parts, offer: Offer) -> Response<Full<Bytes>> {
        if ![Method::GET, Method::HEAD].contains(&request.method) {
            let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        let path = request.uri.path();
        if let Some(outcome) = path.strip_prefix("/readyz/").and_then(|name| self.readiness.one(name)) {
            return readiness(outcome);
        }
        match path {
            "/healthz" | "/readyz" if self.watchdog.is_stalled() => {
                text(StatusCode::SERVICE_UNAVAILABLE, format!("the operator has hung for over {STALL_LIMIT:?}\n"))
            }
            "/healthz" => text(StatusCode::OK, ""),
            "/readyz" => readiness(self.readiness.all()),
            "/metrics" if offer == Offer::ProbesOnly => text(StatusCode::FORBIDDEN, "use https for /metrics\n"),
            "/metrics" => self.metrics(&request.headers).await.unwrap_or_else(|error| {
                warn!(%error, "cannot authorise a scrape; this account must create tokenreviews and subjectaccessreviews");
                text(StatusCode::INTERNAL_SERVER_ERROR, "cannot check the token; see the operator's log\n")
            }),
            _ => text(StatusCode::NOT_FOUND, "not found; try /healthz, /readyz or /metrics\n"),
        }
    }

    async fn metrics(&self, headers: &HeaderMap) -> kube::Result<Response<Full<Bytes>>> {
        if let Some(access) = &self.access {
            let Some(user) = access.authenticate(headers).await? else {
                let mut response = text(StatusCode::UNAUTHORIZED, "Unauthorized: send a valid bearer token\n");
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                return Ok(response);
            };
            if !access.may_get_path(user, "/metrics").await? {
                let why = "Forbidden: this account may not get the non-resource URL /metrics\n";
                return Ok(text(StatusCode::FORBIDDEN, why));
            }
        }
        Ok(match TextEncoder::new().encode_to_string(&self.registry.gather()) {
            Ok(series) => typed(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", series.into()),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        })
    }
}

fn readiness(outcome: Result<(), String>) -> Response<Full<Bytes>> {
    match outcome {
        Ok(()) => text(StatusCode::OK, "ok\n"),
        Err(why) => text(StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    typed(status, "text/plain; charset=utf-8", body.into())
}

fn typed(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
