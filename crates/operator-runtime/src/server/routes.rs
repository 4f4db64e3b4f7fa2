//! What the server answers.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header, request::Parts};
use http_body_util::Full;
use prometheus::{Registry, TextEncoder};
use tokio::sync::watch;
use tracing::warn;

use super::access::{Access, Verdict};

/// Says why the operator is not ready, if it is not.
pub(crate) type Readiness = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

pub(crate) struct Routes {
    pub(crate) registry: Registry,
    pub(crate) readiness: watch::Receiver<Readiness>,
    /// Present under TLS only: over plain HTTP a token would be there for anyone to read.
    pub(crate) access: Option<Access>,
}

impl Routes {
    pub(super) async fn answer(&self, request: &Parts) -> Response<Full<Bytes>> {
        if ![Method::GET, Method::HEAD].contains(&request.method) {
            let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        match request.uri.path() {
            "/healthz" => text(StatusCode::OK, ""),
            "/readyz" => match (self.readiness.borrow())() {
                Ok(()) => text(StatusCode::OK, "ok\n"),
                Err(why) => text(StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
            },
            "/metrics" => self.metrics(&request.headers).await,
            _ => text(StatusCode::NOT_FOUND, "not found; try /healthz, /readyz or /metrics\n"),
        }
    }

    async fn metrics(&self, headers: &HeaderMap) -> Response<Full<Bytes>> {
        let verdict = match &self.access {
            Some(access) => access.check(headers).await,
            None => Ok(Verdict::Allowed),
        };
        match verdict {
            Ok(Verdict::Allowed) => match TextEncoder::new().encode_to_string(&self.registry.gather()) {
                Ok(series) => typed(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", series.into()),
                Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            },
            Ok(Verdict::Unauthenticated) => {
                let mut response = text(StatusCode::UNAUTHORIZED, "Unauthorized: send a valid bearer token\n");
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                response
            }
            Ok(Verdict::Forbidden) => {
                text(StatusCode::FORBIDDEN, "Forbidden: this account may not get the non-resource URL /metrics\n")
            }
            Err(error) => {
                warn!(%error, "cannot authorise a scrape; this account must create tokenreviews and subjectaccessreviews");
                text(StatusCode::INTERNAL_SERVER_ERROR, "cannot check the token; see the operator's log\n")
            }
        }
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
