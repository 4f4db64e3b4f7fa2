//! The HTTP server for probes and scrapes.

mod access;
mod address;
mod profile;
mod readiness;
mod routes;
#[cfg(test)]
mod tests;
mod tls;

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tracing::{debug, warn};

use self::routes::Offer;
pub use self::{
    access::AccessReviews,
    address::ListenAddress,
    profile::TlsSecurityProfile,
    tls::{ServerTls, TlsFiles},
};
pub(crate) use self::{readiness::Readiness, routes::Routes, tls::crypto_provider};

/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 22;
const MAX_CONNECTIONS: usize = 32;
/// The whole life of a connection, which carries one request.
const CONNECTION_LIMIT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 32 * 1024;

/// Serves until dropped.
pub(crate) async fn serve(listener: TcpListener, mut tls: Option<ServerTls>, routes: Routes) {
    let routes = Arc::new(routes);
    let mut connections: VecDeque<JoinHandle<_>> = VecDeque::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        // The oldest makes room. Refusing the newest would let idle clients fail the liveness probe.
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let acceptor = tls.as_mut().map(ServerTls::acceptor);
        let routes = routes.clone();
        connections.push_back(tokio::spawn(timeout(CONNECTION_LIMIT, async move {
            let served = async {
                let Some(acceptor) = acceptor else { return exchange(Box::new(stream), &routes, Offer::All).await };
                let mut first_byte = [0];
                stream.peek(&mut first_byte).await?;
                if first_byte == [TLS_HANDSHAKE] {
                    exchange(Box::new(acceptor.accept(stream).await?), &routes, Offer::All).await
                } else {
                    exchange(Box::new(stream), &routes, Offer::ProbesOnly).await
                }
            };
            if let Err(error) = served.await {
                debug!(%peer, %error, "a connection failed");
            }
        })));
        // Let this connection be served before a backlog of others can push it out.
        tokio::task::yield_now().await;
    }
}

/// A connection with or without TLS, boxed so that the binary holds one copy of the HTTP code.
trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

async fn exchange(stream: Box<dyn Stream>, routes: &Routes, offer: Offer) -> anyhow::Result<()> {
    let service = service_fn(|request: http::Request<Incoming>| async {
        Ok::<_, Infallible>(routes.answer(&request.into_parts().0, offer).await)
    });
    let mut http = http1::Builder::new();
    http.keep_alive(false).max_buf_size(MAX_HEAD_BYTES);
    Ok(http.serve_connection(TokioIo::new(stream), service).await?)
}
