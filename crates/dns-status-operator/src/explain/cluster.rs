//! Everything that `explain` decides from, as plain values.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
};

use dns_api::{DnsReportStatus, TargetKind, Transport};

use super::{
    lookup::Service,
    pod::{Labels, Pod},
    policy::Policy,
};
use crate::discovery::Snapshot;

/// Policies treat replicas with the same labels and port alike, so this many of each sort speak for thousands.
const REPLICAS_PER_SORT: usize = 8;

pub struct Cluster {
    pub dns: Snapshot,
    pub replicas: Vec<Replica>,
    pub caches: Vec<Cache>,
    /// The labels of each namespace.
    pub namespaces: BTreeMap<String, Labels>,
    /// The NetworkPolicies of each namespace.
    pub policies: BTreeMap<String, Vec<Policy>>,
    pub unread_policies: Vec<UnreadPolicy>,
    pub services: Vec<Service>,
    pub report: Option<DnsReportStatus>,
    /// The zone of each node, if the report blames a zone.
    pub zones: BTreeMap<String, String>,
}

/// Where the DNS Service leads over one transport.
pub struct Replica {
    pub address: SocketAddr,
    pub transport: Transport,
    pub pod: Option<Pod>,
}

/// A DaemonSet of node caches.
pub struct Cache {
    pub addresses: Vec<IpAddr>,
    pub nodes: BTreeSet<String>,
}

/// A policy of a kind that we cannot evaluate, such as a network plugin's own.
pub struct UnreadPolicy {
    /// Its kind and name, or only the kind if we may not list it.
    pub object: String,
    /// `None` if it may apply to any namespace.
    pub namespace: Option<String>,
}

/// The replicas of the Service's primary address family, each with its pod among `pods`.
pub fn replicas(dns: &Snapshot, pods: &[Pod]) -> Vec<Replica> {
    let service = dns.targets.iter().find(|target| target.kind == TargetKind::Service);
    let is_primary = |address: SocketAddr| service.is_none_or(|service| service.address.is_ipv6() == address.is_ipv6());
    let by_name: BTreeMap<_, _> = pods.iter().map(|pod| (pod.metadata.name.as_str(), pod)).collect();
    let by_address: BTreeMap<_, _> = pods.iter().filter_map(|pod| Some((pod.address()?, pod))).collect();
    let mut counts = BTreeMap::new();
    let mut replicas = Vec::new();
    for target in dns.targets.iter().filter(|to| to.kind == TargetKind::Endpoint && is_primary(to.address)) {
        let named = target.pod.as_deref().and_then(|name| by_name.get(name));
        // An endpoint need not name its pod. Any pod that the Service selects then shows the labels.
        let pod = named.or(by_address.get(&target.address.ip())).copied().or(pods.first());
        let sort = (pod.map(|pod| &pod.metadata.labels), target.transport, target.address.port());
        let count = counts.entry(sort).or_insert(0);
        *count += 1;
        if *count <= REPLICAS_PER_SORT {
            replicas.push(Replica { address: target.address, transport: target.transport, pod: pod.cloned() });
        }
    }
    replicas
}

impl Cluster {
    pub fn dns_namespace(&self) -> &str {
        self.dns.service.iter().flatten().next().map_or("", |key| key.namespace())
    }

    pub fn service_addresses(&self) -> impl Iterator<Item = (SocketAddr, Transport)> {
        let of_service = self.dns.targets.iter().filter(|target| target.kind == TargetKind::Service);
        of_service.map(|target| (target.address, target.transport))
    }

    /// The cache on the pod's node. A pod that is not scheduled yet is assumed to get a node that has a cache.
    pub fn cache_for(&self, pod: &Pod) -> Option<&Cache> {
        self.caches.iter().find(|cache| match &pod.spec.node_name {
            Some(node) => cache.nodes.contains(node),
            None => !cache.nodes.is_empty(),
        })
    }

    /// What the kubelet gives the pod as cluster DNS. The kubelet's settings are not in the API, so this goes by
    /// custom: the Service's address, unless the node has a cache that listens only elsewhere.
    pub fn cluster_nameserver(&self, pod: &Pod) -> Option<IpAddr> {
        let service = self.service_addresses().next().map(|(address, _)| address.ip());
        match self.cache_for(pod) {
            Some(cache) if service.is_none_or(|service| !cache.addresses.contains(&service)) => {
                cache.addresses.first().copied().or(service)
            }
            _ => service,
        }
    }
}
