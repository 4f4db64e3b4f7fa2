//! Watches over a WebSocket, which is how browsers and OpenShift's console watch. Each event is one text message.

use futures::{SinkExt, StreamExt, stream::BoxStream};
use http::{
    HeaderValue, StatusCode,
    header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE},
    request::Parts,
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::derive_accept_key,
        protocol::{Role, WebSocketConfig},
    },
};

use crate::{
    replies::{self, Response, failure},
    watch::LONGEST,
};

/// A client has nothing to send but pings and its farewell.
const MOST_INCOMING_BYTES: usize = 1024;

pub fn is_requested(request: &Parts) -> bool {
    request.headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Accepts the upgrade, and sends `events` once it is complete.
pub fn accept(request: &Parts, events: BoxStream<'static, String>) -> Response {
    let key = request.headers.get(SEC_WEBSOCKET_KEY);
    let proof = key.and_then(|key| HeaderValue::try_from(derive_accept_key(key.as_bytes())).ok());
    let Some((proof, upgrade)) = proof.zip(request.extensions.get::<OnUpgrade>().cloned()) else {
        return failure(StatusCode::BAD_REQUEST, "this is no valid WebSocket handshake");
    };
    // The limit also ends a watch whose client has stopped reading.
    tokio::spawn(timeout(LONGEST, async {
        if let Err(error) = send(upgrade, events).await {
            tracing::debug!(%error, "a watch over a WebSocket ended");
        }
    }));

    let mut response = replies::empty(StatusCode::SWITCHING_PROTOCOLS);
    let headers = response.headers_mut();
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.insert(SEC_WEBSOCKET_ACCEPT, proof);
    // A browser that has offered subprotocols drops the connection unless one is chosen.
    let offered = request.headers.get(SEC_WEBSOCKET_PROTOCOL).and_then(|list| list.to_str().ok());
    let chosen = offered.and_then(|list| list.split(',').next()?.trim().parse().ok());
    headers.extend(chosen.map(|protocol: HeaderValue| (SEC_WEBSOCKET_PROTOCOL, protocol)));
    response
}

async fn send(upgrade: OnUpgrade, mut events: BoxStream<'static, String>) -> anyhow::Result<()> {
    let config = WebSocketConfig::default()
        .read_buffer_size(MOST_INCOMING_BYTES)
        .max_frame_size(Some(MOST_INCOMING_BYTES))
        .max_message_size(Some(MOST_INCOMING_BYTES));
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config)).await;
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(event) => socket.send(Message::text(event)).await?,
                None => return Ok(socket.close(None).await?),
            },
            // Reading answers pings, and shows when the client has gone.
            incoming = socket.next() => {
                if incoming.transpose()?.is_none() {
                    return Ok(());
                }
            }
        }
    }
}
