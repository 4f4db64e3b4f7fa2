//! A DNS server on loopback, with faults to order.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Result, bail};
use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{Record, RecordType},
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket},
    task::JoinSet,
};

const DOMAIN: &str = ".cluster.local.";
/// The answer to any name outside the cluster.
const ELSEWHERE: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1));

/// The addresses of Services under `cluster.local`. Clones share them.
#[derive(Clone, Default)]
pub struct Zone(Arc<Mutex<BTreeMap<String, IpAddr>>>);

impl Zone {
    /// Adds or changes the record of a Service.
    pub fn insert(&self, namespace: &str, name: &str, address: IpAddr) {
        self.0.lock().insert(format!("{name}.{namespace}.svc{DOMAIN}"), address);
    }
}

/// How a [`Server`] misbehaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    /// Answers correctly.
    #[default]
    None,
    /// Answers nothing.
    Deaf,
    /// Answers only over TCP.
    DropsUdp,
    /// Answers only over UDP.
    DropsTcp,
    /// Goes on serving the zone as it was when the fault was set.
    Stale,
    /// Answers every name with an address that is not the Service's.
    WrongAddress,
    /// Answers SERVFAIL for names outside the cluster.
    NoForwarding,
    /// Answers NXDOMAIN for names outside the cluster, the root included.
    DeniesOutsideNames,
    /// Answers SERVFAIL for names outside the cluster, except for the root.
    KnowsOnlyTheRoot,
    /// Answers NXDOMAIN to every query for an AAAA record.
    DeniesAaaa,
    /// Replies with bytes that are no DNS message.
    Garbage,
    /// Marks every reply as truncated.
    Truncated,
    /// Replies under another query's ID.
    WrongId,
    /// Never answers the first UDP source port that it sees.
    IgnoresFirstPort,
    /// Answers none of the UDP source ports that were answered before the fault was set.
    IgnoresKnownPorts,
}

#[derive(Default)]
struct State {
    zone: Zone,
    /// Where queries go instead, each to the next in turn.
    backends: Vec<Arc<Mutex<State>>>,
    fault: Fault,
    lacks_endpoints: bool,
    frozen: BTreeMap<String, IpAddr>,
    first_port: Option<u16>,
    known_ports: BTreeSet<u16>,
    /// How often each name was asked for, and whether over UDP.
    asked: BTreeMap<(String, bool), usize>,
}

/// Serves UDP and TCP on one loopback port until it is dropped.
pub struct Server {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    _serving: JoinSet<()>,
}

impl Server {
    /// Serves `zone` on 127.0.0.1.
    pub async fn start(zone: &Zone) -> Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST.into(), zone).await
    }

    /// Serves `zone` on another loopback address.
    pub async fn start_on(loopback: IpAddr, zone: &Zone) -> Result<Self> {
        Self::listen(loopback, State { zone: zone.clone(), ..State::default() }).await
    }

    /// Passes queries to `backends` in turn, as a Service does, unless a fault of its own drops them.
    pub async fn in_front_of(backends: impl IntoIterator<Item = &Self>) -> Result<Self> {
        let backends = backends.into_iter().map(|backend| backend.state.clone()).collect();
        Self::listen(Ipv4Addr::LOCALHOST.into(), State { backends, ..State::default() }).await
    }

    /// Where the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes the server misbehave from now on. [`Fault::None`] heals the server.
    pub fn set(&self, fault: Fault) {
        let mut state = self.state.lock();
        let records = state.zone.0.lock().clone();
        state.fault = fault;
        state.frozen = records;
        state.first_port = None;
    }

    /// Makes the server answer SERVFAIL for unknown cluster names, as CoreDNS does while it cannot list endpoints.
    pub fn lose_endpoints(&self) {
        self.state.lock().lacks_endpoints = true;
    }

    /// How often the server has been asked for each name.
    pub fn asked(&self) -> BTreeMap<String, usize> {
        let mut totals = BTreeMap::new();
        for ((name, _), count) in &self.state.lock().asked {
            *totals.entry(name.clone()).or_default() += count;
        }
        totals
    }

    async fn listen(ip: IpAddr, state: State) -> Result<Self> {
        // A port that is free for TCP may be taken for UDP.
        for _ in 0..20 {
            let tcp = TcpListener::bind((ip, 0)).await?;
            let address = tcp.local_addr()?;
            let Ok(udp) = UdpSocket::bind(address).await else { continue };
            let state = Arc::new(Mutex::new(state));
            let mut serving = JoinSet::new();
            serving.spawn(serve_udp(udp, state.clone()));
            serving.spawn(serve_tcp(tcp, state.clone()));
            return Ok(Self { address, state, _serving: serving });
        }
        bail!("found no port on {ip} that is free for both UDP and TCP")
    }
}

async fn serve_udp(socket: UdpSocket, state: Arc<Mutex<State>>) {
    let mut buffer = [0; 512];
    while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
        let reply = state.lock().reply(&buffer[..length], Some(client.port()));
        if let Some(reply) = reply {
            // The client may have given up.
            let _ = socket.send_to(&reply, client).await;
        }
    }
}

async fn serve_tcp(listener: TcpListener, state: Arc<Mutex<State>>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(converse(stream, state.clone()));
    }
}

async fn converse(mut stream: TcpStream, state: Arc<Mutex<State>>) -> Result<()> {
    loop {
        let mut query = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut query).await?;
        let reply = state.lock().reply(&query, None);
        if let Some(reply) = reply {
            stream.write_all(&[&u16::try_from(reply.len())?.to_be_bytes(), reply.as_slice()].concat()).await?;
        }
    }
}

impl State {
    fn reply(&mut self, query: &[u8], udp_port: Option<u16>) -> Option<Vec<u8>> {
        let mut message = Message::from_vec(query).ok()?.into_response();
        let name = message.queries.first()?.name.clone();
        let text = name.to_ascii();
        let count = self.asked.entry((text.clone(), udp_port.is_some())).or_default();
        *count += 1;
        let turn = *count;
        if self.fault != Fault::IgnoresKnownPorts {
            self.known_ports.extend(udp_port);
        }
        match (self.fault, udp_port) {
            (Fault::IgnoresKnownPorts, Some(port)) if self.known_ports.contains(&port) => return None,
            (Fault::Deaf, _) | (Fault::DropsUdp, Some(_)) | (Fault::DropsTcp, None) => return None,
            (Fault::IgnoresFirstPort, Some(port)) if *self.first_port.get_or_insert(port) == port => return None,
            (Fault::Garbage, _) => return Some(b"not dns".to_vec()),
            _ if !self.backends.is_empty() => {
                return self.backends[turn % self.backends.len()].lock().reply(query, udp_port);
            }
            _ => {}
        }
        let address = match (self.fault, text.ends_with(DOMAIN)) {
            (Fault::NoForwarding, false) => Err(ResponseCode::ServFail),
            (Fault::KnowsOnlyTheRoot, false) if !name.is_root() => Err(ResponseCode::ServFail),
            (Fault::DeniesOutsideNames, false) => Err(ResponseCode::NXDomain),
            (Fault::DeniesAaaa, _) if message.queries[0].query_type == RecordType::AAAA => Err(ResponseCode::NXDomain),
            (Fault::WrongAddress, _) | (_, false) => Ok(ELSEWHERE),
            (Fault::Stale, true) => self.frozen.get(&text).copied().ok_or(ResponseCode::NXDomain),
            (_, true) if self.lacks_endpoints => self.zone.0.lock().get(&text).copied().ok_or(ResponseCode::ServFail),
            (_, true) => self.zone.0.lock().get(&text).copied().ok_or(ResponseCode::NXDomain),
        };
        match address {
            Ok(address) => message.answers.push(Record::from_rdata(name, 0, address.into())),
            Err(code) => message.metadata.response_code = code,
        }
        message.metadata.truncation = self.fault == Fault::Truncated;
        message.metadata.id ^= u16::from(self.fault == Fault::WrongId);
        message.to_vec().ok()
    }
}
