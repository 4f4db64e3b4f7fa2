//! Where the server listens.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

/// An address as Go programs take it: `:8080` for every address of both families, or `HOST:PORT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    /// A port on every IPv4 and IPv6 address.
    Port(u16),
    /// One address.
    Socket(SocketAddr),
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Port),
            None => text.to_socket_addrs().ok().and_then(Iterator::min).map(Self::Socket),
        }
        .ok_or_else(|| "expected an address such as :8080, 127.0.0.1:8080 or [::1]:8080".into())
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port(port) => write!(f, ":{port}"),
            Self::Socket(address) => address.fmt(f),
        }
    }
}

impl ListenAddress {
    /// Listens there. A bare port stands for every address, of both families where the host has both.
    pub fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::Socket(address) => listen(address),
            Self::Port(port) => match listen((Ipv6Addr::UNSPECIFIED, port).into()) {
                // The kernel may have no IPv6.
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => listen((Ipv4Addr::UNSPECIFIED, port).into()),
                result => result,
            },
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(128)?;
    TcpListener::from_std(socket.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_prints() {
        for text in [":8080", "127.0.0.1:60000", "[::1]:0"] {
            assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), text);
        }
        for text in ["", "8080", ":", ":http", ":65536", "::1"] {
            assert!(text.parse::<ListenAddress>().is_err(), "{text}");
        }
    }
}
