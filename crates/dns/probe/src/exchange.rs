//! One query on a socket of its own. A socket that is reused can stay pinned, by connection tracking, to a pod that
//! is gone.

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
    // Like a resolver, we wait on after a datagram that is not the reply. It is what we report if nothing else comes.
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

/// Whether anything is at `address`: it accepts a TCP connection, or turns it down.
pub async fn is_reachable(address: SocketAddr, limit: Duration) -> bool {
    let connected = timeout(limit, TcpStream::connect(address)).await;
    connected.is_ok_and(|stream| stream.err().is_none_or(|error| error.kind() == ErrorKind::ConnectionRefused))
}

async fn over_udp(server: SocketAddr, query: &[u8], mut is_the_reply: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let any_port: SocketAddr = match server {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    };
    let socket = UdpSocket::bind(any_port).await?;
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
