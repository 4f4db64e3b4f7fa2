//! The rules of the NetworkPolicy API: what the policies of one namespace make of one flow of packets.

use std::net::{IpAddr, SocketAddr};

use dns_api::Transport;
use ipnet::IpNet;
use k8s_openapi::{
    api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::core::{ParseExpressionError, Selector, SelectorExt};
use serde::Deserialize;

use super::pod::{Labels, Metadata, Pod};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Egress,
    Ingress,
}

#[derive(Deserialize)]
pub struct WirePolicy {
    metadata: Metadata,
    #[serde(default)]
    spec: NetworkPolicySpec,
}

pub struct Policy {
    pub namespace: String,
    pub name: String,
    selects: Selector,
    /// `None` if the policy does not restrict this direction.
    egress: Option<Vec<Rule>>,
    ingress: Option<Vec<Rule>>,
}

/// An empty list of peers or of ports stands for all.
struct Rule {
    peers: Vec<Peer>,
    ports: Vec<NetworkPolicyPort>,
}

enum Peer {
    /// Without a selector of namespaces, only the policy's own namespace is meant.
    Pods {
        namespaces: Option<Selector>,
        pods: Selector,
    },
    Block {
        cidr: Option<IpNet>,
        except: Vec<IpNet>,
    },
}

/// The other end of a flow.
#[derive(Clone, Copy)]
pub enum Remote<'a> {
    Pod {
        pod: &'a Pod,
        namespace_labels: &'a Labels,
        address: Option<IpAddr>,
    },
    /// A node cache, or a server that is no pod.
    Address(IpAddr),
    /// Some process on a node's own network.
    Node,
}

#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub remote: Remote<'a>,
    pub transport: Transport,
    /// The port of the server itself, and not that of its Service.
    pub port: u16,
    /// The pod that gives names to ports.
    pub server: Option<&'a Pod>,
    /// The address that the client dialled, if it is translated on the way.
    pub service: Option<SocketAddr>,
}

/// Something that the API leaves to the network plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    ServiceAddressInBlock,
    PodAddressInBlock,
    HostNetwork,
    NodeCache,
}

/// What becomes of a flow, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passage {
    Allowed,
    Depends(Doubt),
    Denied,
}

impl Policy {
    pub fn from_wire(WirePolicy { metadata, spec }: WirePolicy) -> Result<Self, ParseExpressionError> {
        // The API server fills in the types where the author has left them out.
        let restricts = |direction: &str| spec.policy_types.iter().flatten().any(|listed| listed == direction);
        let egress = spec.egress.into_iter().flatten().map(|rule| Rule::new(rule.to, rule.ports));
        let ingress = spec.ingress.into_iter().flatten().map(|rule| Rule::new(rule.from, rule.ports));
        Ok(Self {
            namespace: metadata.namespace,
            name: metadata.name,
            selects: spec.pod_selector.unwrap_or_default().try_into()?,
            egress: restricts("Egress").then(|| egress.collect()).transpose()?,
            ingress: restricts("Ingress").then(|| ingress.collect()).transpose()?,
        })
    }

    fn rules(&self, direction: Direction) -> Option<&[Rule]> {
        match direction {
            Direction::Egress => self.egress.as_deref(),
            Direction::Ingress => self.ingress.as_deref(),
        }
    }

    /// Whether the policy isolates the pod in this direction. The pod must be of the policy's namespace.
    pub fn isolates(&self, pod: &Pod, direction: Direction) -> bool {
        self.rules(direction).is_some() && self.selects.matches(&pod.metadata.labels)
    }

    /// What this policy alone makes of a flow. Policies add up, so the best outcome among them counts.
    pub fn passage(&self, direction: Direction, flow: &Flow<'_>) -> Passage {
        let rules = self.rules(direction).into_iter().flatten();
        rules.map(|rule| rule.passage(&self.namespace, flow)).min().unwrap_or(Passage::Denied)
    }

    /// Whether a rule has the remote pod's labels, but looks for them only in the policy's own namespace.
    pub fn lacks_a_namespace_selector(&self, direction: Direction, flow: &Flow<'_>) -> bool {
        let Remote::Pod { pod, .. } = flow.remote else { return false };
        let mut peers = self.rules(direction).into_iter().flatten().flat_map(|rule| &rule.peers);
        pod.metadata.namespace != self.namespace
            && peers.any(|peer| match peer {
                Peer::Pods { namespaces: None, pods } => !pods.selects_all() && pods.matches(&pod.metadata.labels),
                _ => false,
            })
    }
}

impl Rule {
    fn new(
        peers: Option<Vec<NetworkPolicyPeer>>,
        ports: Option<Vec<NetworkPolicyPort>>,
    ) -> Result<Self, ParseExpressionError> {
        let peers = peers.into_iter().flatten().map(Peer::new).collect::<Result<_, _>>()?;
        Ok(Self { peers, ports: ports.unwrap_or_default() })
    }

    fn passage(&self, own_namespace: &str, flow: &Flow<'_>) -> Passage {
        let mut best = Passage::Denied;
        if self.has_port(flow.transport, flow.port, flow.server) {
            let of_peers = self.peers.iter().map(|peer| peer.passage(own_namespace, flow.remote));
            best = of_peers.min().unwrap_or(Passage::Allowed);
        }
        if let Some(service) = flow.service
            && self.has_port(flow.transport, service.port(), None)
            && self.peers.iter().any(|peer| peer.covers(Some(service.ip())))
        {
            best = best.min(Passage::Depends(Doubt::ServiceAddressInBlock));
        }
        best
    }

    fn has_port(&self, transport: Transport, number: u16, server: Option<&Pod>) -> bool {
        let fits = |port: &NetworkPolicyPort| {
            let has_number = match &port.port {
                None => true,
                Some(IntOrString::Int(first)) => (*first..=port.end_port.unwrap_or(*first)).contains(&number.into()),
                Some(IntOrString::String(name)) => server.is_some_and(|pod| pod.names_port(name, transport, number)),
            };
            has_number && transport.is_protocol(port.protocol.as_deref())
        };
        self.ports.is_empty() || self.ports.iter().any(fits)
    }
}

impl Peer {
    fn new(peer: NetworkPolicyPeer) -> Result<Self, ParseExpressionError> {
        if let Some(block) = peer.ip_block {
            let except = block.except.iter().flatten().filter_map(|cidr| cidr.parse().ok()).collect();
            return Ok(Self::Block { cidr: block.cidr.parse().ok(), except });
        }
        Ok(Self::Pods {
            namespaces: peer.namespace_selector.map(Selector::try_from).transpose()?,
            pods: peer.pod_selector.unwrap_or_default().try_into()?,
        })
    }

    /// Whether this is a block with the address in it. An address that is not known yet may be in any block.
    fn covers(&self, address: Option<IpAddr>) -> bool {
        let Self::Block { cidr: Some(cidr), except } = self else { return false };
        address.is_none_or(|address| cidr.contains(&address) && !except.iter().any(|hole| hole.contains(&address)))
    }

    fn passage(&self, own_namespace: &str, remote: Remote<'_>) -> Passage {
        match (self, remote) {
            (Self::Block { .. }, Remote::Address(address)) if self.covers(Some(address)) => Passage::Allowed,
            (Self::Block { .. }, Remote::Pod { address, .. }) if self.covers(address) => {
                Passage::Depends(Doubt::PodAddressInBlock)
            }
            (Self::Pods { namespaces, pods }, Remote::Pod { pod, namespace_labels, .. }) => {
                let has_namespace = match namespaces {
                    Some(selector) => selector.matches(namespace_labels),
                    None => pod.metadata.namespace == own_namespace,
                };
                if !has_namespace || !pods.matches(&pod.metadata.labels) {
                    Passage::Denied
                } else if pod.spec.host_network {
                    Passage::Depends(Doubt::HostNetwork)
                } else {
                    Passage::Allowed
                }
            }
            _ => Passage::Denied,
        }
    }
}
