//! What `explain` keeps of a pod.

use std::{collections::BTreeMap, net::IpAddr};

use dns_api::Transport;
use k8s_openapi::api::core::v1::{ContainerPort, HostAlias, PodDNSConfig};
use serde::Deserialize;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub labels: Labels,
    owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
    controller: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: Option<String>,
    pub host_network: bool,
    pub dns_policy: DnsPolicy,
    pub dns_config: PodDNSConfig,
    hostname: Option<String>,
    host_aliases: Vec<HostAlias>,
    containers: Vec<Container>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum DnsPolicy {
    #[default]
    ClusterFirst,
    ClusterFirstWithHostNet,
    /// The node's resolver. In spite of its name, this is not the default.
    Default,
    None,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    ports: Vec<ContainerPort>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    #[serde(rename = "podIP")]
    pod_ip: String,
}

impl Pod {
    pub fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.status.pod_ip.parse().ok()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// What runs the pod, as Kind/name.
    pub fn workload(&self) -> String {
        // The owner of a static pod is its node, which is no workload.
        let owner = self.metadata.owner_references.iter().find(|owner| owner.controller && owner.kind != "Node");
        let Some(owner) = owner else { return format!("Pod/{}", self.metadata.name) };
        // A Deployment names each ReplicaSet after itself and the hash of the template.
        let hash = self.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
        match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(deployment) => format!("Deployment/{deployment}"),
            None => format!("{}/{}", owner.kind, owner.name),
        }
    }

    /// Whether the kubelet writes this name into the pod's /etc/hosts.
    pub fn has_in_hosts_file(&self, name: &str) -> bool {
        let hostname = self.spec.hostname.as_ref().unwrap_or(&self.metadata.name);
        // A pod on its node's network gets the node's file, which lacks the pod's own name.
        let is_own_name = !self.spec.host_network && name == hostname;
        let mut aliases = self.spec.host_aliases.iter().flat_map(|alias| alias.hostnames.iter().flatten());
        name == "localhost" || is_own_name || aliases.any(|alias| alias == name)
    }

    /// Whether a container gives this name to this port.
    pub fn names_port(&self, name: &str, transport: Transport, number: u16) -> bool {
        self.spec.containers.iter().flat_map(|container| &container.ports).any(|port| {
            port.name.as_deref() == Some(name)
                && port.container_port == i32::from(number)
                && transport.is_protocol(port.protocol.as_deref())
        })
    }
}
