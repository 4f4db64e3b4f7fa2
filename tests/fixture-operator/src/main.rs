//! An operator for the node tests to install. It serves an admission webhook, a conversion webhook and an aggregated
//! API on port 8443, and every answer names the release in `RELEASE`.
//!
//! It reads its certificate once, so a rotation works only if the pod is replaced and both CAs are trusted meanwhile.

use std::{env, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_rustls::TlsAcceptor;

const CERTIFICATES: &str = "/tmp/k8s-webhook-server/serving-certs";
const LARGEST_WIDGET: u64 = 10;
/// How long the server goes on answering after SIGTERM, while its pod is taken out of the Service.
const LINGER: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = Path::new(CERTIFICATES);
    let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which a fixture can do without")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = TlsAcceptor::from(Arc::new(config.with_no_client_auth().with_single_cert(chain, key)?));
    let mut terminated = signal(SignalKind::terminate())?;
    let listener = TcpListener::bind("0.0.0.0:8443").await?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = tls.accept(stream);
            tokio::spawn(async {
                // A handshake for each request, or an open connection would hide a certificate that is not trusted.
                let mut http = http1::Builder::new();
                anyhow::Ok(
                    http.keep_alive(false).serve_connection(TokioIo::new(handshake.await?), service_fn(route)).await?,
                )
            });
        }
    });
    terminated.recv().await;
    tokio::time::sleep(LINGER).await;
    Ok(())
}

async fn route(request: Request<Incoming>) -> Result<Response<String>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let release = env::var("RELEASE")?;
    let answer = match head.uri.path().split('/').skip(1).collect::<Vec<_>>()[..] {
        ["admit"] => review(&body, |request| admit(request, &release))?,
        ["convert"] => review(&body, |request| convert(request, &release))?,
        ["apis", group, "v1"] => json!({
            "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/v1"),
            "resources": [{"name": "gadgets", "singularName": "gadget", "kind": "Gadget", "namespaced": false, "verbs": ["get"]}],
        }),
        ["apis", group, "v1", "gadgets", name] => {
            json!({"apiVersion": format!("{group}/v1"), "kind": "Gadget", "metadata": {"name": name}, "release": release})
        }
        _ => return Ok(Response::builder().status(404).body(String::new())?),
    };
    Ok(Response::builder().header("content-type", "application/json").body(answer.to_string())?)
}

/// Answers an AdmissionReview or a ConversionReview, which share their envelope.
fn review(body: &[u8], decide: impl Fn(&Value) -> Value) -> Result<Value> {
    let review: Value = serde_json::from_slice(body)?;
    let mut response = decide(&review["request"]);
    response["uid"] = review["request"]["uid"].clone();
    Ok(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}

fn admit(request: &Value, release: &str) -> Value {
    match request["object"]["spec"]["size"].as_u64() {
        Some(size) if size <= LARGEST_WIDGET => json!({"allowed": true}),
        _ => json!({"allowed": false, "status": {"message": format!("too large for {release}")}}),
    }
}

/// A Widget's `size` in v1 is its `diameter` in v2.
fn convert(request: &Value, release: &str) -> Value {
    let wanted = &request["desiredAPIVersion"];
    let objects = request["objects"].as_array().into_iter().flatten().cloned().map(|mut widget| {
        widget["spec"] = match wanted.as_str().is_some_and(|version| version.ends_with("/v2")) {
            true => json!({"diameter": widget["spec"]["size"], "convertedBy": release}),
            false => json!({"size": widget["spec"]["diameter"]}),
        };
        widget["apiVersion"] = wanted.clone();
        widget
    });
    json!({"result": {"status": "Success"}, "convertedObjects": objects.collect::<Vec<_>>()})
}
