//! Real queries to named servers: no resolver, no cache, no search path, and no fallback from UDP to TCP.

mod exchange;
mod metrics;
mod question;
mod round;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use clap::{Args, value_parser};
use dns_api::{TargetKind, Transport};
use hickory_proto::rr::Name;

pub use self::{
    metrics::ProbeMetrics,
    question::{Fault, Question},
    round::{Outcome, Prober, Round},
};
use crate::{discovery::parse_name, flag_values::positive_duration};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Probes (kubernetes profile)")]
pub struct ProbeArgs {
    /// Also probe this server, such as a node cache; may be repeated
    #[arg(long, value_name = "IP[:PORT]", value_delimiter = ',', value_parser = server_address)]
    pub probe_server: Vec<SocketAddr>,

    /// Also ask for this name outside the cluster, to test forwarding; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_name)]
    pub external_name: Vec<Name>,

    /// How long to wait for one reply
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = positive_duration)]
    pub probe_timeout: Duration,

    /// The most queries to send in a second
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..=100_000))]
    pub probe_rate: u32,

    /// The most queries to have open at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..=512))]
    pub probe_concurrency: u16,

    /// Dial ADDRESS:PORT in place of a discovered IP, as through a tunnel; may be repeated. Once this is given, a
    /// discovered IP without a redirect is not dialled at all
    #[arg(long, value_name = "IP=ADDRESS:PORT", value_parser = redirect)]
    pub redirect: Vec<(IpAddr, SocketAddr)>,

    /// The node that the probes are sent from, for messages [default: this host's name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    pub node_name: Option<String>,
}

impl ProbeArgs {
    pub fn vantage_point(&self) -> String {
        let host = || std::fs::read_to_string("/proc/sys/kernel/hostname");
        match self.node_name.as_deref().filter(|name| !name.is_empty()) {
            Some(node) => format!("node {}", node.escape_default()),
            None => host().map_or_else(|_| "this host".into(), |name| format!("host {}", name.trim().escape_default())),
        }
    }
}

fn server_address(text: &str) -> Result<SocketAddr, String> {
    let on_port_53 = |_| text.trim_matches(['[', ']']).parse().map(|ip| SocketAddr::new(ip, 53));
    let address = text.parse().or_else(on_port_53).ok().filter(|address| address.port() != 0);
    address.ok_or_else(|| "expected an IP address with an optional port, such as 10.0.0.53 or [fd00::a]:5353".into())
}

fn redirect(text: &str) -> Result<(IpAddr, SocketAddr), String> {
    let parsed = text.split_once('=').and_then(|(from, to)| Some((from.parse().ok()?, to.parse().ok()?)));
    parsed.ok_or_else(|| "expected IP=ADDRESS:PORT, such as 10.96.0.10=127.0.0.1:5353".into())
}

/// One address over one transport. It displays as the subject of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub kind: TargetKind,
    pub address: SocketAddr,
    pub transport: Transport,
    pub pod: Option<Arc<str>>,
    pub node: Option<Arc<str>>,
}

impl Target {
    /// A target with no pod behind it.
    pub fn bare(kind: TargetKind, address: SocketAddr, transport: Transport) -> Self {
        Self { kind, address, transport, pod: None, node: None }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, &self.pod) {
            (TargetKind::Service, _) => write!(f, "the Service address {}", self.address)?,
            (TargetKind::Server, _) => write!(f, "server {}", self.address)?,
            (TargetKind::Endpoint, None) => write!(f, "endpoint {}", self.address)?,
            (TargetKind::Endpoint, Some(pod)) => write!(f, "pod {pod} ({})", self.address)?,
        }
        self.node.iter().try_for_each(|node| write!(f, " on node {node}"))
    }
}
