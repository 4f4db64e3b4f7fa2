//! The resolv.conf that the kubelet gives a pod.

use std::net::IpAddr;

use serde::Serialize;

use super::{
    answer::Cause,
    cluster::Cluster,
    pod::{DnsPolicy, Pod},
};

/// The kubelet drops any further name servers.
const MAX_NAMESERVERS: usize = 3;
const CLUSTER_NDOTS: u8 = 5;
/// Resolvers lower any greater `ndots` to this value.
const MAX_NDOTS: u8 = 15;

/// What a pod's own `dnsConfig` is added to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Base {
    Cluster,
    /// The node's resolv.conf, which the API does not show.
    Node,
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Resolver {
    pub base: Base,
    pub nameservers: Vec<IpAddr>,
    /// Without the node's own search domains, which the kubelet puts after the cluster's.
    pub search: Vec<String>,
    pub ndots: u8,
}

/// The search path that a pod of this namespace gets by default.
pub fn cluster_search(namespace: &str, domain: &str) -> [String; 3] {
    [format!("{namespace}.svc.{domain}"), format!("svc.{domain}"), domain.to_owned()]
}

impl Resolver {
    pub fn of(pod: &Pod, cluster: &Cluster) -> Self {
        let base = match pod.spec.dns_policy {
            DnsPolicy::ClusterFirst if pod.spec.host_network => Base::Node,
            DnsPolicy::ClusterFirst | DnsPolicy::ClusterFirstWithHostNet => Base::Cluster,
            DnsPolicy::Default => Base::Node,
            DnsPolicy::None => Base::Nothing,
        };
        let mut resolver = Self { base, nameservers: Vec::new(), search: Vec::new(), ndots: 1 };
        if base == Base::Cluster {
            resolver.nameservers.extend(cluster.cluster_nameserver(pod));
            resolver.search.extend(cluster_search(&pod.metadata.namespace, &cluster.dns.domain_text()));
            resolver.ndots = CLUSTER_NDOTS;
        }
        let own = &pod.spec.dns_config;
        for address in own.nameservers.iter().flatten().filter_map(|address| address.parse().ok()) {
            if !resolver.nameservers.contains(&address) && resolver.nameservers.len() < MAX_NAMESERVERS {
                resolver.nameservers.push(address);
            }
        }
        for domain in own.searches.iter().flatten().map(|domain| domain.trim_end_matches('.').to_owned()) {
            if !domain.is_empty() && !resolver.search.contains(&domain) {
                resolver.search.push(domain);
            }
        }
        let ndots = own.options.iter().flatten().rfind(|option| option.name.as_deref() == Some("ndots"));
        if let Some(ndots) = ndots.and_then(|option| option.value.as_ref()?.parse::<u64>().ok()) {
            resolver.ndots = u8::try_from(ndots).map_or(MAX_NDOTS, |ndots| ndots.min(MAX_NDOTS));
        }
        resolver
    }

    /// Why the pod's queries do not go to cluster DNS, if they do not.
    pub fn bypass(&self, pod: &Pod, cluster: &Cluster) -> Option<Cause> {
        let object = format!("Pod {}", pod.key());
        let policy = if pod.spec.host_network { "ClusterFirstWithHostNet" } else { "ClusterFirst" };
        let next_step = format!("Set dnsPolicy: {policy} in the pod's template.");
        match self.base {
            Base::Cluster => None,
            Base::Node => {
                let why = match pod.spec.dns_policy {
                    DnsPolicy::Default => "dnsPolicy: Default",
                    _ => "hostNetwork: true and dnsPolicy: ClusterFirst",
                };
                let problem = format!("With {why}, the pod gets its node's resolver, and not cluster DNS.");
                Some(Cause::faulty(object, problem, next_step))
            }
            // A resolver believes the first server's denial, so the later servers do not help.
            Base::Nothing => {
                let first = self.nameservers.first()?;
                let is_a_cache = cluster.cache_for(pod).is_some_and(|cache| cache.addresses.contains(first));
                if is_a_cache || cluster.service_addresses().any(|(address, _)| address.ip() == *first) {
                    return None;
                }
                let problem = format!("With dnsPolicy: None, the pod first asks {first}, which is not cluster DNS.");
                let is_local = first.is_loopback() || matches!(first, IpAddr::V4(address) if address.is_link_local());
                if is_local || cluster.services.iter().any(|service| service.addresses.contains(first)) {
                    let problem =
                        format!("{problem} The API does not show whether that server forwards to cluster DNS.");
                    return Some(Cause::unknown(object, problem, "Look at the configuration of that server."));
                }
                Some(Cause::faulty(object, problem, next_step))
            }
        }
    }

    pub fn lines(&self) -> [String; 3] {
        let nameservers: Vec<_> = self.nameservers.iter().map(ToString::to_string).collect();
        let before = if self.base == Base::Node { "(the node's) " } else { "" };
        let after = if self.base == Base::Cluster { " (and any of the node's)" } else { "" };
        [
            format!("nameserver {before}{}", nameservers.join(" ")),
            format!("search {before}{}{after}", self.search.join(" ")),
            format!("options ndots:{}", self.ndots),
        ]
    }
}
