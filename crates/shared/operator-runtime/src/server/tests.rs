use std::{
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering},
};

use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use kube::{Client, client::Body};
use prometheus::{IntGauge, Registry};
use rcgen::{CertifiedKey, KeyPair};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion, pki_types::CertificateDer, version};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
};

use super::*;
use crate::watchdog::Watchdog;

fn start(tls: Option<ServerTls>, access: Option<AccessReviews>) -> (SocketAddr, Readiness) {
    let registry = Registry::new();
    registry.register(Box::new(IntGauge::new("answer", "An answer.").unwrap())).unwrap();
    let readiness = Readiness::default();
    let watchdog = Watchdog::new(tokio::runtime::Handle::current());
    let listener = "127.0.0.1:0".parse::<ListenAddress>().unwrap().bind().unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, tls, Routes { registry, readiness: readiness.clone(), watchdog, access }));
    (address, readiness)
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
    assert_eq!(plain(address, "GET /readyz").await, "503 starting\n");
    ready.set(None, || Err("caches are filling".into()));
    assert_eq!(plain(address, "GET /readyz").await, "503 caches are filling\n");
    ready.set(None, || Ok(()));
    assert_eq!(plain(address, "GET /readyz?verbose").await, "200 ok\n");
    assert!(plain(address, "GET /metrics").await.ends_with("answer 0\n"));
    assert!(plain(address, "GET /debug/pprof/").await.starts_with("404"));
    assert_eq!(plain(address, "POST /metrics").await, "405 ");
}

#[tokio::test]
async fn each_named_check_is_asked_alone_and_with_the_rest() {
    let (address, ready) = start(None, None);
    ready.set(Some("csv"), || Ok(()));
    ready.set(Some("catalog"), || Err("caches are filling".into()));
    ready.set(Some("packages"), || Err("no certificate".into()));
    assert_eq!(plain(address, "GET /readyz").await, "503 catalog: caches are filling\npackages: no certificate\n");
    assert_eq!(plain(address, "GET /readyz/csv").await, "200 ok\n");
    assert_eq!(plain(address, "GET /readyz/packages").await, "503 no certificate\n");
    assert!(plain(address, "GET /readyz/other").await.starts_with("404"));
    ready.set(Some("catalog"), || Ok(()));
    ready.set(Some("packages"), || Ok(()));
    assert_eq!(plain(address, "GET /readyz").await, "200 ok\n");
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
                    && (spec["nonResourceAttributes"] == json!({"path": "/metrics", "verb": "get"})
                        || spec["resourceAttributes"] == json!({"namespace": "monitoring"})),
            });
            http::Response::builder().body(Body::from(review.to_string().into_bytes()))
        }
    });
    let client = Client::new(api, "default");
    let (address, _ready) = start(None, Some(AccessReviews::new(client.clone())));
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

    // An answer is reused for the same question only.
    let access = AccessReviews::new(client);
    for (name, namespace, allowed) in
        [("prometheus", "monitoring", true), ("prometheus", "shop", false), ("stranger", "monitoring", false)]
    {
        let user = UserInfo { username: Some(name.into()), ..Default::default() };
        let attributes = ResourceAttributes { namespace: Some(namespace.into()), ..Default::default() };
        assert_eq!(access.may_use_resource(user, attributes).await.unwrap(), allowed, "{name} in {namespace}");
    }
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
    let missing = ServerTls::load(files.clone(), profiles.clone()).err().unwrap();
    assert!(missing.to_string().contains("tls.crt"), "{missing}");

    let first = issue(&files);
    let (address, _ready) = start(Some(ServerTls::load(files.clone(), profiles).unwrap()), None);
    assert!(connects(address, &first, &version::TLS12).await);
    assert_eq!(plain(address, "GET /healthz").await, "200 ");
    assert_eq!(plain(address, "GET /metrics").await, "403 use https for /metrics\n");

    let second = issue(&files);
    assert!(connects(address, &second, &version::TLS12).await);
    assert!(!connects(address, &first, &version::TLS12).await);

    profile.send_replace(serde_json::from_value(json!({"type": "Modern"})).unwrap());
    assert!(!connects(address, &second, &version::TLS12).await);
    assert!(connects(address, &second, &version::TLS13).await);

    // Half-way through a rotation the key does not match the certificate.
    std::fs::write(&files.key, KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(connects(address, &second, &version::TLS13).await);
}

/// Whether a client that offers this certificate is known by it.
async fn is_identified(tls: &mut ServerTls, server: &CertificateDer<'static>, client: &CertifiedKey<KeyPair>) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(server.clone()).unwrap();
    let config = ClientConfig::builder_with_provider(crypto_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_client_auth_cert(vec![client.cert.der().clone()], client.signing_key.serialize_der().try_into().unwrap());
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.unwrap()));
    let (near, far) = tokio::io::duplex(1 << 16);
    let (_client, accepted) =
        tokio::join!(connector.connect("localhost".try_into().unwrap(), near), tls.acceptor().accept(far));
    accepted.unwrap().get_ref().1.peer_certificates().is_some()
}

#[tokio::test]
async fn a_client_ca_may_be_empty_at_first_and_come_from_its_file_or_from_memory() {
    let dir = tempfile::tempdir().unwrap();
    let ca = dir.path().join("ca.crt");
    let files =
        TlsFiles { cert: dir.path().join("tls.crt"), key: dir.path().join("tls.key"), client_ca: Some(ca.clone()) };
    let server = issue(&files);
    let client = rcgen::generate_simple_self_signed(["client".to_owned()]).unwrap();
    let load = || ServerTls::load(files.clone(), watch::channel(TlsSecurityProfile::default()).1);

    std::fs::write(&ca, "junk").unwrap();
    assert!(load().err().unwrap().to_string().ends_with("ca.crt holds no PEM certificate"));
    std::fs::write(&ca, "").unwrap();
    let mut tls = load().unwrap();
    assert!(!is_identified(&mut tls, &server, &client).await);
    std::fs::write(&ca, client.cert.pem()).unwrap();
    assert!(is_identified(&mut tls, &server, &client).await);
    std::fs::write(&ca, "\n").unwrap();
    assert!(!is_identified(&mut tls, &server, &client).await);
    let mut roots = RootCertStore::empty();
    roots.add(client.cert.der().clone()).unwrap();
    let verifier = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider().into());
    let mut tls = tls.with_client_verifier(verifier.build().unwrap()).unwrap();
    assert!(is_identified(&mut tls, &server, &client).await);
}
