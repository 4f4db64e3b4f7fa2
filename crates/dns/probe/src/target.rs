//! Whom a query goes to.

use std::{fmt, net::SocketAddr, sync::Arc};

use dns_api::{TargetKind, Transport};

/// One address over one transport. It displays as the subject of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// What the address belongs to.
    pub kind: TargetKind,
    /// The address and port.
    pub address: SocketAddr,
    /// How queries are sent.
    pub transport: Transport,
    /// The pod behind an endpoint.
    pub pod: Option<Arc<str>>,
    /// The node of that pod.
    pub node: Option<Arc<str>>,
}

impl Target {
    /// A target with no pod behind it.
    pub fn bare(kind: TargetKind, address: SocketAddr, transport: Transport) -> Self {
        Self { kind, address, transport, pod: None, node: None }
    }

    /// A replica behind a Service.
    pub fn endpoint(address: SocketAddr, transport: Transport, pod: Option<Arc<str>>, node: Option<Arc<str>>) -> Self {
        Self { kind: TargetKind::Endpoint, address, transport, pod, node }
    }

    /// The transport, and whether the family is IPv6. A Service address leads to the endpoints that share these.
    pub(crate) fn route(&self) -> Route {
        (self.transport, self.address.is_ipv6())
    }
}

pub(crate) type Route = (Transport, bool);

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, &self.pod) {
            (TargetKind::Service, _) => write!(f, "the Service address {}", self.address)?,
            (TargetKind::Server, _) => write!(f, "server {}", self.address)?,
            (TargetKind::Endpoint, None) => write!(f, "endpoint {}", self.address)?,
            (TargetKind::Endpoint, Some(pod)) => write!(f, "pod {pod} ({})", self.address)?,
        }
        if let Some(node) = &self.node {
            write!(f, " on node {node}")?;
        }
        Ok(())
    }
}
