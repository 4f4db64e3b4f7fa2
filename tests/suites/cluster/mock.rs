//! Scripted servers on loopback, which stand for registries, proxies and identity providers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::ring};

/// The bytes of a whole reply.
pub type Reply = Box<dyn Read>;

/// `head` is the status, and may go on with headers.
pub fn reply(head: &str, body: impl AsRef<[u8]>) -> Reply {
    let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.as_ref().len());
    Box::new(io::Cursor::new([head.as_bytes(), body.as_ref()].concat()))
}

pub fn endless(status: &str) -> Reply {
    Box::new(io::Cursor::new(format!("HTTP/1.1 {status}\r\n\r\n")).chain(io::repeat(b' ')))
}

/// Answers each request, given its head and the server's own address, and returns that address.
pub fn serve(answer: impl Fn(&str, &str) -> Reply + Send + 'static) -> Result<String> {
    listen(None, answer)
}

/// The same over TLS. It also returns its certificate, as PEM.
pub fn serve_tls(answer: impl Fn(&str, &str) -> Reply + Send + 'static) -> Result<(String, String)> {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let key = pair.signing_key.serialize_der().try_into().map_err(anyhow::Error::msg)?;
    #[expect(deprecated, reason = "the programs use ring too")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![pair.cert.der().clone()], key)?;
    Ok((listen(Some(config.into()), answer)?, pair.cert.pem()))
}

fn listen(tls: Option<Arc<ServerConfig>>, answer: impl Fn(&str, &str) -> Reply + Send + 'static) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let own = address.clone();
    std::thread::spawn(move || {
        let answer = |request: &str| answer(request, &own);
        for stream in listener.incoming().flatten() {
            // A client that hangs up is its own test's business.
            let _ = match tls.clone().and_then(|config| ServerConnection::new(config).ok()) {
                Some(connection) => exchange(StreamOwned::new(connection, stream), answer),
                None => exchange(stream, answer),
            };
        }
    });
    Ok(address)
}

fn exchange(stream: impl Read + Write, answer: impl Fn(&str) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head)? > "\r\n".len() {}
    io::copy(&mut answer(&head), stream.get_mut())?;
    stream.get_mut().flush()?;
    // Closing with a request's body unread would reset the connection.
    io::copy(&mut stream, &mut io::sink()).map(drop)
}
