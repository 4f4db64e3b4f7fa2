//! Images in archives, and in registries that run on loopback.
#![cfg(test)]

mod habits;
mod mutations;
mod signatures;

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
};

use container_image::{Error, Image, Limits, RegistryOptions};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const LIMITS: Limits = Limits::new(8 << 20, 100);

fn tar<C: AsRef<[u8]>>(files: &[(&str, C)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.as_ref().len() as u64);
        archive.append_data(&mut header, name, content.as_ref()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// In several frames and with a skippable one, as Podman's `zstd:chunked` has them.
fn zstd_chunked(bytes: &[u8]) -> Vec<u8> {
    let frames = bytes.chunks(700).flat_map(|chunk| zstd::encode_all(chunk, 1).unwrap());
    frames.chain(*b"\x50\x2a\x4d\x18\x03\0\0\0toc").collect()
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// An index with an attestation first, and an image of three layers.
struct Example {
    index: Vec<u8>,
    blobs: BTreeMap<String, Vec<u8>>,
}

impl Example {
    fn new() -> Self {
        let mut blobs = BTreeMap::new();
        let mut store = |bytes: Vec<u8>| {
            let descriptor = json!({"digest": digest(&bytes), "size": bytes.len()});
            blobs.insert(digest(&bytes), bytes);
            descriptor
        };
        let layers = [
            tar(&[("kept", "1"), ("replaced", "1"), ("removed", "1"), ("emptied/old", "1")]),
            gzip(&tar(&[("emptied/new", "2"), ("emptied/.wh..wh..opq", ""), (".wh.removed", "")])),
            zstd_chunked(&tar(&[("./replaced", "3")])),
        ];
        let layers = layers.map(&mut store);
        let config = store(json!({"config": {"Labels": {"a": "b"}}}).to_string().into());
        let mut image = store(json!({"config": config, "layers": layers}).to_string().into());
        image["platform"] = json!({"os": "linux", "architecture": "arm64"});
        let attestation = json!({"digest": digest(b""), "platform": {"os": "unknown"}});
        Self { index: json!({"manifests": [attestation, image]}).to_string().into(), blobs }
    }

    fn answer(&self, request: &str) -> Reply {
        match self.blobs.iter().find(|(digest, _)| request.contains(*digest)) {
            Some((_, bytes)) => reply("200 OK", bytes.clone()),
            None => reply("200 OK", self.index.clone()),
        }
    }
}

fn content(image: &Image) -> Result<Value, Error> {
    let mut files = BTreeMap::new();
    image.for_each_file(|mut file| {
        let text = io::read_to_string(&mut file).map_err(Error::Damaged)?;
        assert_eq!(files.insert(file.path().to_owned(), text), None);
        Ok::<_, Error>(())
    })?;
    Ok(json!([files, image.labels()?]))
}

fn expected() -> Value {
    json!([{"kept": "1", "emptied/new": "2", "replaced": "3"}, {"a": "b"}])
}

fn open(bytes: &[u8]) -> Result<Value, Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    content(&Image::open(file.path(), LIMITS)?)
}

#[test]
fn a_saved_image_gives_what_a_container_would_see() {
    let Example { index, blobs } = Example::new();
    let paths: Vec<_> = blobs.keys().map(|digest| format!("blobs/{}", digest.replace(':', "/"))).collect();
    let mut files: Vec<_> = paths.iter().map(String::as_str).zip(blobs.values()).collect();
    files.push(("index.json", &index));
    let saved = tar(&files);
    for archive in [gzip(&saved), zstd_chunked(&saved), saved] {
        assert_eq!(open(&archive).unwrap(), expected());
    }
    assert_eq!(open(&tar(&[("index.json", "{}")])).unwrap(), json!([{"index.json": "{}"}, {}]));
}

#[test]
fn an_archive_past_a_limit_is_refused() {
    let names: Vec<_> = (0..101).map(|number| number.to_string()).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    let half = vec![0; 5 << 20];
    let cases = [
        (tar(&many), "limit of 100 entries"),
        (zstd::encode_all(&tar(&[("a", &half), ("b", &half)])[..], 1).unwrap(), "limit of 8 MiB"),
        (tar(&[(&"a".repeat(5000), "")]), "limit of 4096 bytes in a path"),
        (tar(&[(&"a".repeat(2 << 20), "")]), "a header or its padding is larger"),
        (tar(&[("manifest.json", r#"[{"Layers": ["gone.tar"]}]"#)]), "gone.tar is missing"),
    ];
    for (archive, expected) in cases {
        let error = open(&archive).unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

type Reply = Box<dyn Read>;

/// `head` is the status, and may go on with headers.
fn reply(head: &str, body: impl Into<Vec<u8>>) -> Reply {
    let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
    Box::new(io::Cursor::new([head.into_bytes(), body.into()].concat()))
}

fn endless(head: &str) -> Reply {
    Box::new(reply(head, "").chain(io::repeat(b' ')))
}

/// Answers each request, given its head, and returns its own address.
fn serve(tls: Option<rustls::ServerConfig>, answer: impl Fn(&str) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, tls) = (listener.local_addr().unwrap().to_string(), tls.map(Arc::new));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let Some(tls) = &tls else {
                exchange(&mut stream, &answer);
                continue;
            };
            let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), stream);
            exchange(&mut stream, &answer);
            stream.conn.send_close_notify();
            let _ = stream.flush();
        }
    });
    address
}

fn exchange(stream: &mut (impl Read + Write), answer: impl Fn(&str) -> Reply) {
    let mut reader = BufReader::new(&mut *stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let mut request: String = lines.take_while(|line| !line.is_empty()).collect();
    let length = request.split_once("content-length: ").map(|(_, rest)| rest.split(|c: char| !c.is_numeric()).next());
    reader.take(length.flatten().map_or(0, |length| length.parse().unwrap())).read_to_string(&mut request).unwrap();
    if !request.is_empty() {
        let _ = io::copy(&mut answer(&request), stream);
    }
}

async fn pull(reference: &str, options: &RegistryOptions) -> Result<Value, Error> {
    let image = Image::pull(reference, options, LIMITS).await?;
    tokio::task::spawn_blocking(move || content(&image)).await.unwrap()
}

#[tokio::test]
async fn an_image_is_pulled_by_tag_or_by_digest() {
    let example = Example::new();
    let index = digest(&example.index);
    let registry = serve(None, move |request| example.answer(request));
    let options = RegistryOptions::default();
    let image = Image::pull(&format!("{registry}/app:1"), &options, LIMITS).await.unwrap();
    assert_eq!(image.digest(), Some(index.as_str()));
    for name in [format!("app@{index}"), "app:1".into(), "app".into()] {
        assert_eq!(pull(&format!("{registry}/{name}"), &options).await.unwrap(), expected(), "{name}");
    }
    let error = pull(&format!("{registry}/app@{}", digest(b"other")), &options).await.unwrap_err();
    assert!(error.to_string().contains("does not have the digest"), "{error}");
}

#[tokio::test]
async fn a_reply_that_is_endless_or_wrong_is_refused() {
    type Fault = fn() -> Reply;
    let cases: [(&str, Fault, &str); 6] = [
        ("/manifests/", || endless("200 OK"), "the manifest is larger than the limit of 4 MiB"),
        ("/manifests/", || endless("500 Oops"), "the registry answered 500"),
        ("/manifests/", || reply("404 No", r#"{"errors": [{"message": "no such tag"}]}"#), "Not Found: no such tag"),
        ("/manifests/", || reply("200 OK", "<html>"), "is no manifest"),
        ("/blobs/", || endless("200 OK"), "size and digest"),
        ("/blobs/", || reply("200 OK", gzip(&tar(&[("a", "")]))), "size and digest"),
    ];
    for (path, fault, expected) in cases {
        let example = Example::new();
        let registry =
            serve(None, move |request| if request.contains(path) { fault() } else { example.answer(request) });
        let error = pull(&format!("{registry}/app:1"), &RegistryOptions::default()).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[tokio::test]
async fn tls_is_verified_with_an_added_authority_or_not_at_all() {
    #[expect(deprecated, reason = "the programs use ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = pair.signing_key.serialize_der().try_into().unwrap();
    let tls = builder.with_no_client_auth().with_single_cert(vec![pair.cert.der().clone()], key);
    let example = Example::new();
    let reference = serve(Some(tls.unwrap()), move |request| example.answer(request)) + "/app:1";

    let error = pull(&reference, &RegistryOptions::default()).await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");

    let unverified = RegistryOptions { skip_tls_verify: true, ..RegistryOptions::default() };
    assert_eq!(pull(&reference, &unverified).await.unwrap(), expected());

    let file = tempfile::NamedTempFile::new().unwrap();
    let trusting = RegistryOptions { ca_file: Some(file.path().into()), ..RegistryOptions::default() };
    assert!(pull(&reference, &trusting).await.unwrap_err().to_string().ends_with("it holds no PEM certificate"));
    std::fs::write(file.path(), pair.cert.pem()).unwrap();
    assert_eq!(pull(&reference, &trusting).await.unwrap(), expected());
}
