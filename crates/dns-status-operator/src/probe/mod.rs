//! The operator's own probes: their flags, what they ask, and their series. The crate `dns-probe` sends them.

mod faults;
mod metrics;
mod round;
#[cfg(test)]
mod tests;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use clap::{Args, value_parser};
use dns_probe::{Prober, SocketOptions, Sockets, Thresholds, parse_name};
use hickory_proto::rr::Name;

#[cfg(test)]
pub use self::round::questions;
pub use self::{
    faults::{faults_in, kept_port_faults, outside_name_faults},
    metrics::ProbeMetrics,
    round::{excuse_hidden_service, round},
};
use crate::{
    discovery::Snapshot,
    flag_values::{positive_duration, redirect},
};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Probes (kubernetes profile)")]
pub struct ProbeArgs {
    /// Also probe this server, such as a node cache; may be repeated
    #[arg(long, value_name = "IP[:PORT]", value_delimiter = ',', value_parser = server_address)]
    pub probe_server: Vec<SocketAddr>,

    /// Test forwarding with this name outside the cluster, in place of the built-in questions; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_name)]
    pub external_name: Vec<Name>,

    /// Do not test forwarding, so that no query leaves the cluster domain unless --external-name is given
    #[arg(long)]
    pub no_forwarding_probe: bool,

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
    /// A query that times out is sent up to `tries` times.
    pub fn prober(&self, tries: u8, thresholds: Thresholds) -> Prober<Sockets> {
        let options = SocketOptions {
            timeout: self.probe_timeout,
            tries,
            rate: self.probe_rate,
            concurrency: self.probe_concurrency,
            redirects: self.redirect.clone(),
        };
        Prober::new(Sockets::new(options), thresholds)
    }

    /// Whether forwarding is tested with the built-in questions.
    pub fn asks_for_the_root(&self) -> bool {
        self.external_name.is_empty() && !self.no_forwarding_probe
    }

    /// The servers to probe beside the DNS Service and its replicas. Where the cluster has no such Service, as with EKS
    /// Auto Mode, and no server is given, that is the name server of our own pod.
    pub fn servers(&self, snapshot: &Snapshot) -> Vec<SocketAddr> {
        // The name server is a discovered address, which is not dialled once there are redirects.
        if self.probe_server.is_empty() && self.redirect.is_empty() {
            return Vec::from_iter(snapshot.nameserver_without_service);
        }
        self.probe_server.clone()
    }

    pub fn node(&self) -> Option<&str> {
        self.node_name.as_deref().filter(|name| !name.is_empty())
    }

    pub fn vantage_point(&self) -> String {
        let host = || std::fs::read_to_string("/proc/sys/kernel/hostname");
        match self.node() {
            Some(node) => format!("node {}", node.escape_default()),
            None => host().map_or_else(|_| "this host".into(), |name| format!("host {}", name.trim().escape_default())),
        }
    }
}

/// When a server that answers is Degraded all the same.
#[derive(Args)]
#[command(next_help_heading = "Slowness and loss (kubernetes profile)")]
pub struct ThresholdArgs {
    /// A reply that takes longer than this is slow
    #[arg(long, value_name = "DURATION", default_value = "250ms", value_parser = positive_duration)]
    slow_after: Duration,

    /// The share of a server's replies that may be slow; 100 allows any
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u8).range(1..=100))]
    max_slow_percent: u8,

    /// The share of queries to a server that may get no reply, or a wrong one; 100 allows any
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u8).range(1..=100))]
    max_loss_percent: u8,

    /// Over how many rounds those shares are taken
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u16).range(5..=1000))]
    window_rounds: u16,
}

impl ThresholdArgs {
    pub fn thresholds(&self) -> Thresholds {
        Thresholds {
            slow_after: self.slow_after,
            max_slow_percent: self.max_slow_percent,
            max_loss_percent: self.max_loss_percent,
            window_rounds: self.window_rounds,
        }
    }
}

fn server_address(text: &str) -> Result<SocketAddr, String> {
    let on_port_53 = |_| text.trim_matches(['[', ']']).parse().map(|ip| SocketAddr::new(ip, 53));
    let address = text.parse().or_else(on_port_53).ok().filter(|address| address.port() != 0);
    address.ok_or_else(|| "expected an IP address with an optional port, such as 10.0.0.53 or [fd00::a]:5353".into())
}
