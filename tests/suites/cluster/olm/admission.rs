//! A mutating webhook on loopback, such as those that send images to a mirror.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::api::PostParams;
use serde_json::{Value, json};
use testbed::{eventually, kind, olm};
use tokio::net::TcpListener;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::CryptoProvider},
};

use super::app::{App, CONTAINER, image, object};

/// Has every Deployment in the app's namespace pull from `mirror.test`, until the test's runtime ends.
pub async fn mirror_images(app: &App) -> Result<()> {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?.clone();
    let tls =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?.with_no_client_auth();
    let tls = tls.with_single_cert(vec![pair.cert.der().clone()], pair.signing_key.into())?;
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(tls));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let webhook = json!({
        "name": "mirror.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}", listener.local_addr()?), "caBundle": STANDARD.encode(pair.cert.pem())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.name}},
        "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}],
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let handshake = acceptor.accept(socket);
            tokio::spawn(async move {
                let stream = TokioIo::new(handshake.await?);
                anyhow::Ok(http1::Builder::new().serve_connection(stream, service_fn(review)).await?)
            });
        }
    });
    app.cluster.create("", object(kind::MUTATING_WEBHOOKS, "mirror", json!({"webhooks": [webhook]}))).await?;

    let probe = object(kind::DEPLOYMENT, "probe", json!({"spec": olm::deployment_spec("probe", "example.test/probe")}));
    let probe = serde_json::from_value(probe)?;
    let dry_run = PostParams { dry_run: true, field_manager: None };
    eventually("the API server to call the webhook", async || {
        let admitted = json!(app.cluster.api(kind::DEPLOYMENT, app.name).create(&dry_run, &probe).await?);
        ensure!(image(&admitted) == "mirror.test/probe", "the image is {}", image(&admitted));
        Ok(())
    })
    .await
}

async fn review(request: Request<Incoming>) -> Result<Response<String>> {
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let asked = review["request"].take();
    let mirrored = image(&asked["object"]).replace("example.test/", "mirror.test/");
    let patch = json!([{"op": "replace", "path": format!("{CONTAINER}/image"), "value": mirrored}]).to_string();
    review["response"] =
        json!({"uid": asked["uid"], "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch)});
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string())?)
}
