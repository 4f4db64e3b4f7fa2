//! Where the cluster domain is written down. DNS is never asked for the domain, because a query for a guess could be
//! forwarded out of the cluster.

use std::net::{IpAddr, SocketAddr};

use dns_probe::parse_name;
use hickory_proto::rr::Name;

/// What nearly every cluster uses.
pub fn usual() -> Name {
    parse_name("cluster.local").unwrap_or_default()
}

/// What the kubelet has told this pod about the cluster's DNS.
#[derive(Debug, Default, PartialEq)]
pub struct PodResolver {
    pub nameservers: Vec<IpAddr>,
    pub domain: Option<Name>,
}

impl PodResolver {
    /// Empty outside a pod, and in a pod that has been pointed at some other cluster.
    pub fn of_this_process() -> Self {
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        if !is_set("KUBERNETES_SERVICE_HOST") || is_set("KUBECONFIG") {
            return Self::default();
        }
        Self::parse(&std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default())
    }

    /// The first name server, unless the search path shows that the pod has its node's resolver and not the cluster's.
    pub fn cluster_nameserver(&self) -> Option<SocketAddr> {
        self.domain.as_ref().and(self.nameservers.first()).map(|address| SocketAddr::new(*address, 53))
    }

    fn parse(resolv_conf: &str) -> Self {
        let search: Vec<_> = arguments_of("search", resolv_conf).collect();
        // The kubelet writes `<namespace>.svc.<domain> svc.<domain> <domain>`, then the node's own.
        let domain = search.windows(3).find_map(|entries| {
            let [in_namespace, services, domain] = entries else { return None };
            let nested = in_namespace.split_once('.')?.1 == *services && services.strip_prefix("svc.")? == *domain;
            nested.then(|| parse_name(domain).ok())?
        });
        Self { nameservers: arguments_of("nameserver", resolv_conf).filter_map(|ip| ip.parse().ok()).collect(), domain }
    }
}

/// The words after `keyword` on the lines that begin with it.
fn arguments_of<'a>(keyword: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    lines.filter_map(move |mut words| (words.next() == Some(keyword)).then_some(words)).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_path_of_a_pod_gives_the_domain() {
        for (search, domain) in [
            ("ops.svc.corp.example svc.corp.example corp.example ec2.internal", Some("corp.example")),
            ("svc.svc.cluster.local svc.cluster.local cluster.local", Some("cluster.local")),
            ("svc.example.com example.com", None),
        ] {
            let resolver =
                PodResolver::parse(&format!("search {search}\r\nnameserver fd00::a # ours\noptions ndots:5"));
            assert_eq!(resolver.cluster_nameserver(), domain.map(|_| "[fd00::a]:53".parse().unwrap()));
            let nameservers = vec!["fd00::a".parse().unwrap()];
            assert_eq!(resolver, PodResolver { nameservers, domain: domain.map(|name| parse_name(name).unwrap()) });
        }
    }
}
