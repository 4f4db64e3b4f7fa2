//! One query and its reply. A query normally gets a socket of its own, because connection tracking can pin a socket that
//! is reused to a pod that is gone. [`ask_from`] reuses a socket in order to see exactly that.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use dns_api::{Failure, Transport};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::{Instant, timeout},
};

use crate::{Fault, Question, Reply, question::MAX_UDP_REPLY};

pub async fn ask(server: SocketAddr, transport: Transport, question: &Question, limit: Duration) -> Reply {
    let id = fastrand::u16(..);
    let started = Instant::now();
    let query = match question.encode(id) {
        Ok(query) => query,
        Err(failure) => return failure.into(),
    };
    let mut latest = None;
    // Like a resolver, we keep waiting after a datagram that is not the reply. That datagram is reported if nothing
    // else arrives.
    let mut is_the_reply = |bytes: &[u8]| {
        let result = question.judge(id, bytes);
        latest = Some(Reply::after(started.elapsed(), result));
        !matches!(result, Err(Fault { failure: Failure::Malformed | Failure::Mismatched, .. }))
    };
    let ended = match transport {
        Transport::Udp => timeout(limit, over_udp(server, &query, &mut is_the_reply)).await,
        Transport::Tcp => {
            timeout(limit, async { over_tcp(server, &query).await.map(|bytes| _ = is_the_reply(&bytes)) }).await
        }
    };
    latest.unwrap_or_else(|| match ended {
        Ok(Err(error)) => failure_of(&error).into(),
        _ => Failure::Timeout.into(),
    })
}

/// Asks over UDP from a socket that earlier queries have used. Late replies to those queries are passed over.
pub async fn ask_from(socket: &UdpSocket, server: SocketAddr, question: &Question, limit: Duration) -> Reply {
    let id = fastrand::u16(..);
    let started = Instant::now();
    let exchange = async {
        socket.send_to(&question.encode(id)?, server).await.map_err(|error| failure_of(&error))?;
        let mut buffer = vec![0; MAX_UDP_REPLY.into()];
        loop {
            let (length, sender) = socket.recv_from(&mut buffer).await.map_err(|error| failure_of(&error))?;
            let result = question.judge(id, &buffer[..length]);
            if sender == server && !matches!(result, Err(Fault { failure: Failure::Mismatched, .. })) {
                return Ok(Reply::after(started.elapsed(), result));
            }
        }
    };
    timeout(limit, exchange).await.unwrap_or(Err(Failure::Timeout)).unwrap_or_else(Reply::from)
}

/// A UDP socket on a free port, of the address family of `server`.
pub async fn bind_for(server: SocketAddr) -> io::Result<UdpSocket> {
    let any_port: SocketAddr = match server {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    };
    UdpSocket::bind(any_port).await
}

/// Whether anything is at `address`: it accepts a TCP connection, or turns it down.
pub async fn is_reachable(address: SocketAddr, limit: Duration) -> bool {
    let connected = timeout(limit, TcpStream::connect(address)).await;
    connected.is_ok_and(|stream| stream.err().is_none_or(|error| error.kind() == ErrorKind::ConnectionRefused))
}

async fn over_udp(server: SocketAddr, query: &[u8], mut is_the_reply: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let socket = bind_for(server).await?;
    // Connected, so that the kernel drops datagrams from anyone else and passes ICMP errors on.
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut buffer = vec![0; MAX_UDP_REPLY.into()];
    loop {
        let length = socket.recv(&mut buffer).await?;
        if is_the_reply(&buffer[..length]) {
            return Ok(());
        }
    }
}

async fn over_tcp(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let length = u16::try_from(query.len()).map_err(io::Error::other)?;
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(&[&length.to_be_bytes(), query].concat()).await?;
    let mut reply = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

fn failure_of(error: &io::Error) -> Failure {
    match error.kind() {
        ErrorKind::TimedOut => Failure::Timeout,
        ErrorKind::ConnectionRefused => Failure::ConnectionRefused,
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Failure::ConnectionClosed,
        _ => Failure::Unreachable,
    }
}
