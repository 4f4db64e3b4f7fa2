//! Recognising NodeLocal DNSCache.

use std::{collections::BTreeMap, net::IpAddr};

use serde::Deserialize;

use crate::workload::WireMetadata;

/// Where NodeLocal DNSCache is installed.
pub const NAMESPACE: &str = "kube-system";

/// A DaemonSet of DNS caches.
#[derive(Debug, PartialEq)]
pub struct NodeCache {
    /// Where each cache listens on its node.
    pub addresses: Vec<IpAddr>,
    pub pod_labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct WireDaemonSet {
    spec: WireDaemonSetSpec,
}

#[derive(Deserialize)]
struct WireDaemonSetSpec {
    template: WireTemplate,
}

#[derive(Deserialize)]
struct WireTemplate {
    #[serde(default)]
    metadata: WireMetadata,
    spec: WirePodSpec,
}

#[derive(Deserialize)]
struct WirePodSpec {
    containers: Vec<WireCommand>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCommand {
    command: Vec<String>,
    args: Vec<String>,
}

impl NodeCache {
    /// A cache is known by its flag `-localip`, whatever its DaemonSet is called.
    pub fn from_wire(set: WireDaemonSet) -> Option<Self> {
        let WireTemplate { metadata, spec } = set.spec.template;
        let arguments = spec.containers.iter().flat_map(|container| container.command.iter().chain(&container.args));
        let mut words = arguments.flat_map(|argument| argument.split('='));
        words.find(|word| ["-localip", "--localip"].contains(word))?;
        let addresses = words.next()?.split(',').filter_map(|address| address.trim().parse().ok()).collect();
        Some(Self { addresses, pod_labels: metadata.labels })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::wire;

    #[test]
    fn a_node_cache_is_known_by_its_flag() {
        for (args, expected) in [
            (json!(["-localip", "169.254.20.10,10.96.0.10", "-conf", "/etc/Corefile"]), Some(2)),
            (json!(["--localip=fd00::a"]), Some(1)),
            (json!(["-conf", "169.254.20.10"]), None),
        ] {
            let set = json!({"spec": {"template": {"spec": {"containers": [{"args": args}]}}}});
            assert_eq!(NodeCache::from_wire(wire(set)).map(|found| found.addresses.len()), expected);
        }
    }
}
