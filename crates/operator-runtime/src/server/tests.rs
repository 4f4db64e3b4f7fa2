use std::{
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering},
};

use kube::{Client, client::Body};
use prometheus::{IntGauge, Registry};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion, pki_types::CertificateDer, version};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
};

use super::*;

fn start(tls: Option<Tls>, access: Option<Access>) -> (SocketAddr, watch::Sender<Readiness>) {
    let registry = Registry::new();
    registry.register(Box::new(IntGauge::new("answer", "An answer.").unwrap())).unwrap();
    let (ready, readiness) = watch::channel::<Readiness>(Box::new(|| Err("caches are filling".into())));
    let listener = "127.0.0.1:0".parse::<ListenAddress>().unwrap().bind().unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, tls, Routes { registry, readiness, access }));
    (address, ready)
}

/// The status code and body, as `200 body`.
async fn ask(mut stream: impl Stream, request: &str, header: &str) -> String {
    stream.write_all(format!("{request} HTTP/1.1\r\nHost: test\r\n{header}\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    format!("{} {}", &response[9..12], response.split_once("\r\n\r\n").unwrap().1)
}

async fn plain(address: SocketAddr, request: &str) -> String {
    ask(TcpStream::connect(address).await.unwrap(), request, "").await
}

#[tokio::test]
async fn answers_probes_and_scrapes() {
    let (address, ready) = start(None, None);
    assert_eq!(plain(address, "GET /healthz").await, "200 ");
    assert_eq!(plain(address, "GET /readyz").await, "503 caches are filling\n");
    drop(ready.send_replace(Box::new(|| Ok(()))));
    assert_eq!(plain(address, "GET /readyz?verbose").await, "200 ok\n");
    assert!(plain(address, "GET /metrics").await.ends_with("answer 0\n"));
    assert!(plain(address, "GET /debug/pprof/").await.starts_with("404"));
    assert_eq!(plain(address, "POST /metrics").await, "405 ");
}

#[tokio::test]
async fn idle_clients_are_pushed_out_rather_than_probes() {
    let (address, _ready) = start(None, None);
    let mut idle = Vec::new();
    for _ in 0..2 * MAX_CONNECTIONS {
        idle.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(plain(address, "GET /healthz").await, "200 ");
    let closed = timeout(CONNECTION_LIMIT / 2, idle[0].read(&mut [0])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn metrics_need_a_token_with_the_right_and_verdicts_are_reused() {
    let reviews = Arc::new(AtomicUsize::new(0));
    let count = reviews.clone();
    let api = tower::service_fn(move |request: http::Request<Body>| {
        count.fetch_add(1, Ordering::Relaxed);
        async {
            let mut review: Value =
                serde_json::from_slice(&request.into_body().collect_bytes().await.unwrap()).unwrap();
            let spec = review["spec"].clone();
            review["status"] = json!({
                "authenticated": spec["token"] != "forged",
                "user": {"username": spec["token"]},
                "allowed": spec["user"] == "prometheus"
                    && spec["nonResourceAttributes"] == json!({"path": "/metrics", "verb": "get"}),
            });
            http::Response::builder().body(Body::from(review.to_string().into_bytes()))
        }
    });
    let (address, _ready) = start(None, Some(Access::new(Client::new(api, "default"))));
    for (header, status, reviews_so_far) in [
        ("", "401", 0),
        ("Authorization: Basic prometheus\r\n", "401", 0),
        ("Authorization: Bearer forged\r\n", "401", 1),
        ("Authorization: Bearer stranger\r\n", "403", 3),
        ("Authorization: Bearer prometheus\r\n", "200", 5),
        ("Authorization: bearer prometheus\r\n", "200", 5),
    ] {
        let answer = ask(TcpStream::connect(address).await.unwrap(), "GET /metrics", header).await;
        assert_eq!((&answer[..3], reviews.load(Ordering::Relaxed)), (status, reviews_so_far), "{header}");
    }
    assert_eq!(plain(address, "GET /healthz").await, "200 ");
}

/// Writes a new self-signed pair, and returns the certificate.
fn issue(files: &TlsFiles) -> CertificateDer<'static> {
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    std::fs::write(&files.cert, pair.cert.pem()).unwrap();
    std::fs::write(&files.key, pair.signing_key.serialize_pem()).unwrap();
    pair.cert.der().clone()
}

async fn connects(
    address: SocketAddr,
    trusted: &CertificateDer<'static>,
    version: &'static SupportedProtocolVersion,
) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.clone()).unwrap();
    let config = ClientConfig::builder_with_provider(crypto_provider().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let stream = TcpStream::connect(address).await.unwrap();
    match tokio_rustls::TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), stream).await {
        Ok(stream) => ask(stream, "GET /healthz", "").await == "200 ",
        Err(_) => false,
    }
}

#[tokio::test]
async fn tls_follows_its_files_and_the_profile() {
    let dir = tempfile::tempdir().unwrap();
    let cert = dir.path().join("tls.crt");
    let files = TlsFiles { client_ca: Some(cert.clone()), cert, key: dir.path().join("tls.key") };
    let (profile, profiles) = watch::channel(TlsSecurityProfile::default());
    let missing = Tls::load(files.clone(), profiles.clone()).err().unwrap();
    assert!(missing.to_string().contains("tls.crt"), "{missing}");

    let first = issue(&files);
    let (address, _ready) = start(Some(Tls::load(files.clone(), profiles).unwrap()), None);
    assert!(connects(address, &first, &version::TLS12).await);

    let second = issue(&files);
    assert!(connects(address, &second, &version::TLS12).await);
    assert!(!connects(address, &first, &version::TLS12).await);

    profile.send_replace(serde_json::from_value(json!({"type": "Modern"})).unwrap());
    assert!(!connects(address, &second, &version::TLS12).await);
    assert!(connects(address, &second, &version::TLS13).await);

    // Half-way through a rotation the key does not match the certificate.
    std::fs::write(&files.key, rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(connects(address, &second, &version::TLS13).await);
}
