//! Views of Services and EndpointSlices, and the choice of the DNS Service among them.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use dns_api::Transport;
use jiff::Timestamp;
use queueinformer::{ObjectKey, Unreadable};
use serde::{Deserialize, Deserializer};

use super::{Choice, Overrides};
use crate::workload::WireMetadata;

/// Only admins can write here, so no tenant can pass a Service off as the cluster's DNS.
pub const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "openshift-dns"];
const USUAL_NAMES: [&str; 4] = ["kube-dns", "coredns", "rke2-coredns-rke2-coredns", "dns-default"];
/// What NodeLocal DNSCache forwards to. It carries the label of the DNS Service.
const NODE_CACHE_UPSTREAM: &str = "kube-dns-upstream";

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub key: ObjectKey,
    pub created: Timestamp,
    /// The cluster IPs, the primary one first.
    pub addresses: Vec<IpAddr>,
    /// Kept only for the few Services that may have to be dialled.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Details {
    labelled_as_dns: bool,
    selector: BTreeMap<String, String>,
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Port {
    /// What ties a Service's port to that of its endpoints.
    pub name: String,
    /// Zero where there is nothing to dial. The API server does not validate this number in an EndpointSlice.
    #[serde(deserialize_with = "port_number")]
    pub port: u16,
    protocol: Option<String>,
}

fn port_number<'de, D: Deserializer<'de>>(wire: D) -> Result<u16, D::Error> {
    Ok(Option::<i64>::deserialize(wire)?.and_then(|number| number.try_into().ok()).unwrap_or(0))
}

impl Port {
    pub fn carries(&self, transport: Transport) -> bool {
        transport.is_protocol(self.protocol.as_deref())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireService {
    metadata: WireMetadata,
    spec: WireServiceSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireServiceSpec {
    #[serde(rename = "clusterIPs")]
    cluster_ips: Vec<String>,
    selector: BTreeMap<String, String>,
    ports: Vec<Port>,
}

/// The Service through which pods reach the API server.
pub fn api_service() -> ObjectKey {
    ObjectKey::new("default", "kubernetes")
}

impl Service {
    pub fn from_wire(WireService { metadata, spec }: WireService, overrides: &Overrides) -> Option<Self> {
        let key = ObjectKey::new(&metadata.namespace, &metadata.name);
        let addresses: Vec<_> = spec.cluster_ips.iter().filter_map(|address| address.parse().ok()).collect();
        let named = matches!(&overrides.dns_service, Some(Choice::Named(named)) if *named == key);
        let labelled_as_dns = metadata.labels.get("k8s-app").is_some_and(|app| app == "kube-dns");
        let details = (named || key == api_service() || SYSTEM_NAMESPACES.contains(&key.namespace()))
            .then(|| Box::new(Details { labelled_as_dns, selector: spec.selector, ports: spec.ports }));
        let created = metadata.creation_timestamp.unwrap_or_default();
        (named || !addresses.is_empty()).then_some(Self { key, created, addresses, details })
    }

    /// The labels of its pods, if it picks them by label.
    pub fn selector(&self) -> Option<&BTreeMap<String, String>> {
        self.details.as_ref().map(|details| &details.selector).filter(|selector| !selector.is_empty())
    }

    pub fn ports(&self) -> &[Port] {
        self.details.as_ref().map_or(&[], |details| &details.ports)
    }

    /// The ports that serve DNS. TCP goes by the number of the UDP port, since a metrics port is TCP too.
    pub fn dns_ports(&self, number: Option<u16>) -> Vec<(Transport, &Port)> {
        let over = |transport| self.ports().iter().filter(move |port| port.carries(transport));
        let usual = || over(Transport::Udp).min_by_key(|port| (port.port != 53, port.name != "dns"));
        let number = number.or_else(|| usual().map(|port| port.port));
        let numbered = |transport| Some((transport, over(transport).find(|port| Some(port.port) == number)?));
        [Transport::Udp, Transport::Tcp].into_iter().filter_map(numbered).collect()
    }

    fn has_usual_name(&self) -> bool {
        USUAL_NAMES.contains(&self.key.name())
    }
}

/// Why there is no DNS Service to probe.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Undiscovered {
    #[error(
        "No DNS Service was found in kube-system or openshift-dns. Name it with --dns-service NAMESPACE/NAME, or give \
         a server's address with --probe-server."
    )]
    NotFound,
    #[error("The DNS Service {0} does not exist.")]
    Missing(String),
    #[error("Several Services could be the cluster's DNS: {}. Name one with --dns-service.", .0.join(", "))]
    Ambiguous(Vec<String>),
    #[error("Service {0} has no UDP port for DNS. Check --dns-service and --dns-port.")]
    NoPort(ObjectKey),
    #[error("Service {0}, so the DNS Service is not known.")]
    Unreadable(Unreadable),
}

/// Picks the DNS Service. `nameservers` are those of the pod that we run in, if we do.
pub fn choose(
    services: &[Arc<Service>],
    overrides: &Overrides,
    nameservers: &[IpAddr],
) -> Result<Option<Arc<Service>>, Undiscovered> {
    let service = match &overrides.dns_service {
        Some(Choice::None) => return Ok(None),
        Some(Choice::Named(key)) => {
            services.iter().find(|service| service.key == *key).ok_or_else(|| Undiscovered::Missing(key.to_string()))?
        }
        None => recognise(services, nameservers)?,
    };
    match service.dns_ports(overrides.dns_port).first() {
        Some((Transport::Udp, _)) => Ok(Some(service.clone())),
        _ => Err(Undiscovered::NoPort(service.key.clone())),
    }
}

fn recognise<'a>(services: &'a [Arc<Service>], nameservers: &[IpAddr]) -> Result<&'a Arc<Service>, Undiscovered> {
    let with_udp = services.iter().filter(|service| {
        service.key.name() != NODE_CACHE_UPSTREAM && service.ports().iter().any(|port| port.carries(Transport::Udp))
    });
    if let Some(ours) = with_udp.clone().find(|service| service.addresses.iter().any(|ip| nameservers.contains(ip))) {
        return Ok(ours);
    }
    let (mut candidates, others): (Vec<_>, Vec<_>) = with_udp.partition(|service| {
        service.has_usual_name() || service.details.as_ref().is_some_and(|details| details.labelled_as_dns)
    });
    if candidates.is_empty() {
        candidates.extend(others.into_iter().filter(|service| service.ports().iter().any(|port| port.port == 53)));
    }
    candidates.sort_by_key(|service| !service.has_usual_name());
    // A second Service in front of the same pods, such as a load balancer, is no second DNS.
    let is_alias = |other: &Service, of: &Service| {
        of.has_usual_name() && !other.has_usual_name() && of.selector().is_some() && other.selector() == of.selector()
    };
    match candidates.split_first() {
        None => Err(Undiscovered::NotFound),
        Some((first, rest)) if rest.iter().all(|other| is_alias(other, first)) => Ok(first),
        Some(_) => Err(Undiscovered::Ambiguous(candidates.iter().map(|service| service.key.to_string()).collect())),
    }
}

/// The ready endpoints of one EndpointSlice.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub ports: Vec<Port>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub address: IpAddr,
    pub pod: Option<Arc<str>>,
    pub node: Option<Arc<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WireSlice {
    address_type: String,
    ports: Option<Vec<Port>>,
    endpoints: Option<Vec<WireEndpoint>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireEndpoint {
    addresses: Vec<String>,
    conditions: WireReadiness,
    node_name: Option<String>,
    target_ref: WireReference,
}

#[derive(Default, Deserialize)]
struct WireReadiness {
    ready: Option<bool>,
}

#[derive(Default, Deserialize)]
struct WireReference {
    name: Option<String>,
}

impl Slice {
    /// Reads a slice as kube-proxy does: IP families only, first addresses only, and ready unless it says otherwise.
    pub fn from_wire(wire: WireSlice) -> Option<Self> {
        // The API server does not validate a reference, and this name ends up in messages and on terminals.
        let printable = |name: String| name.escape_default().take(253).collect::<String>().into();
        let ready = wire.endpoints.into_iter().flatten().filter(|endpoint| endpoint.conditions.ready != Some(false));
        let endpoints = ready.filter_map(|endpoint| {
            let address = endpoint.addresses.first()?.parse().ok()?;
            Some(Endpoint {
                address,
                pod: endpoint.target_ref.name.map(printable),
                node: endpoint.node_name.map(Arc::from),
            })
        });
        matches!(wire.address_type.as_str(), "IPv4" | "IPv6")
            .then(|| Self { ports: wire.ports.unwrap_or_default(), endpoints: endpoints.collect() })
    }
}
