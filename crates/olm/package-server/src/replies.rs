//! HTTP replies, in the forms that Kubernetes clients expect.

use std::convert::Infallible;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use serde::Serialize;
use serde_json::{Value, json};

pub type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub fn bytes(code: StatusCode, type_: HeaderValue, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, type_);
    response
}

pub fn empty(code: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = code;
    response
}

pub fn text(body: impl Into<Bytes>) -> Response {
    bytes(StatusCode::OK, HeaderValue::from_static("text/plain; charset=utf-8"), body)
}

pub fn json(body: &impl Serialize) -> Response {
    bytes(StatusCode::OK, JSON, encode(body))
}

pub fn encode(value: &impl Serialize) -> String {
    // Only a map whose keys are no strings could fail, and we send none.
    serde_json::to_string(value).unwrap_or_default()
}

/// JSON that is made while it is being sent.
pub fn streamed(chunks: impl Stream<Item = String> + Send + 'static) -> Response {
    let frames = chunks.map(|chunk| Ok(Frame::data(Bytes::from(chunk))));
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

pub fn status(code: StatusCode, message: &str) -> Value {
    let reason = match code {
        StatusCode::GONE => "Expired".to_owned(),
        _ => code.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message})
}

pub fn failure(code: StatusCode, message: &str) -> Response {
    bytes(code, JSON, status(code, message).to_string())
}
