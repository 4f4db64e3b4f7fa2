//! The way from a pod to cluster DNS: the policies at both of its ends, and the rule that would open each end.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use dns_api::Transport;
use ipnet::IpNet;
use k8s_openapi::{
    api::networking::v1::{
        IPBlock, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};

use super::{
    answer::Cause,
    cluster::{Cluster, Replica},
    pod::{Labels, Pod},
    policy::{Direction, Doubt, Flow, Passage, Policy, Remote},
};

const MAX_NAMED_POLICIES: usize = 5;
static NO_LABELS: Labels = Labels::new();

/// A flow that the policies of one end do not plainly allow.
struct Obstacle<'a> {
    flow: Flow<'a>,
    passage: Passage,
    policies: Vec<&'a Policy>,
}

/// What NetworkPolicies put between the pod and `nameserver`, which is the DNS Service or a node cache.
pub fn causes(pod: &Pod, nameserver: IpAddr, cluster: &Cluster) -> Vec<Cause> {
    let through_cache = cluster.cache_for(pod).is_some_and(|cache| cache.addresses.contains(&nameserver));
    let outbound = outbound(pod, nameserver, through_cache, cluster);
    let inbound = inbound(pod, through_cache, cluster);
    let mut causes = Vec::new();
    for (direction, obstacles) in [(Direction::Egress, outbound), (Direction::Ingress, inbound)] {
        let mut by_passage: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for obstacle in &obstacles {
            by_passage.entry(obstacle.passage).or_default().push(obstacle);
        }
        causes.extend(by_passage.values().rev().filter_map(|alike| describe(direction, alike, cluster)));
    }
    causes
}

fn isolating<'a>(pod: &Pod, direction: Direction, cluster: &'a Cluster) -> Vec<&'a Policy> {
    let policies = cluster.policies.get(&pod.metadata.namespace).into_iter().flatten();
    policies.filter(|policy| policy.isolates(pod, direction)).collect()
}

fn passage(policies: &[&Policy], direction: Direction, flow: &Flow<'_>) -> Passage {
    policies.iter().map(|policy| policy.passage(direction, flow)).min().unwrap_or(Passage::Allowed)
}

fn remote<'a>(pod: &'a Pod, address: Option<IpAddr>, cluster: &'a Cluster) -> Remote<'a> {
    Remote::Pod {
        pod,
        namespace_labels: cluster.namespaces.get(&pod.metadata.namespace).unwrap_or(&NO_LABELS),
        address,
    }
}

fn flow_to<'a>(replica: &'a Replica, cluster: &'a Cluster) -> Flow<'a> {
    let address = replica.address.ip();
    let service = cluster.service_addresses().find(|(_, transport)| *transport == replica.transport);
    Flow {
        remote: replica.pod.as_ref().map_or(Remote::Address(address), |pod| remote(pod, Some(address), cluster)),
        transport: replica.transport,
        port: replica.address.port(),
        server: replica.pod.as_ref(),
        service: service.map(|(address, _)| address),
    }
}

fn outbound<'a>(pod: &'a Pod, nameserver: IpAddr, through_cache: bool, cluster: &'a Cluster) -> Vec<Obstacle<'a>> {
    let policies = isolating(pod, Direction::Egress, cluster);
    let to_replicas = || cluster.replicas.iter().map(|replica| flow_to(replica, cluster));
    // A cache answers at the name server's own address, and so does a server of which the API shows no replica.
    let direct =
        |transport| Flow { remote: Remote::Address(nameserver), transport, port: 53, server: None, service: None };
    let flows: Vec<_> = if through_cache || cluster.replicas.is_empty() {
        [Transport::Udp, Transport::Tcp].map(direct).into()
    } else {
        to_replicas().collect()
    };
    let allows_a_replica = |transport| {
        to_replicas()
            .any(|flow| flow.transport == transport && passage(&policies, Direction::Egress, &flow) != Passage::Denied)
    };
    let obstacle = |flow: Flow<'a>| {
        let passage = match passage(&policies, Direction::Egress, &flow) {
            Passage::Allowed => return None,
            _ if pod.spec.host_network => Passage::Depends(Doubt::HostNetwork),
            Passage::Denied if through_cache && allows_a_replica(flow.transport) => Passage::Depends(Doubt::NodeCache),
            passage => passage,
        };
        Some(Obstacle { flow, passage, policies: policies.clone() })
    };
    flows.into_iter().filter_map(obstacle).collect()
}

fn inbound<'a>(pod: &'a Pod, through_cache: bool, cluster: &'a Cluster) -> Vec<Obstacle<'a>> {
    let client = if through_cache { Remote::Node } else { remote(pod, pod.address(), cluster) };
    let obstacle = |replica: &'a Replica| {
        let server = replica.pod.as_ref()?;
        let policies = isolating(server, Direction::Ingress, cluster);
        let flow = Flow { remote: client, service: None, ..flow_to(replica, cluster) };
        let passage = match passage(&policies, Direction::Ingress, &flow) {
            Passage::Allowed => return None,
            _ if through_cache || pod.spec.host_network || server.spec.host_network => {
                Passage::Depends(Doubt::HostNetwork)
            }
            passage => passage,
        };
        Some(Obstacle { flow, passage, policies })
    };
    // A node cache passes cluster names on over TCP alone.
    let used = cluster.replicas.iter().filter(|replica| !through_cache || replica.transport == Transport::Tcp);
    used.filter_map(obstacle).collect()
}

fn describe(direction: Direction, alike: &[&Obstacle<'_>], cluster: &Cluster) -> Option<Cause> {
    let first = alike.first()?;
    // A doubt comes from the policies that nearly allow the flow, and a denial from all that isolate the pod.
    let nearly = first.policies.iter().filter(|policy| policy.passage(direction, &first.flow) != Passage::Denied);
    let mut concerned: Vec<_> = nearly.collect();
    if concerned.is_empty() {
        concerned.extend(&first.policies);
    }
    let names: Vec<_> =
        concerned.iter().take(MAX_NAMED_POLICIES).map(|it| format!("{}/{}", it.namespace, it.name)).collect();
    let object = format!("NetworkPolicy {}", names.join(", "));

    let ports: BTreeSet<_> = alike.iter().map(|obstacle| (obstacle.flow.transport, obstacle.flow.port)).collect();
    let listed: Vec<_> = ports.iter().map(|(transport, port)| format!("{transport} port {port}")).collect();
    let listed = listed.join(" and ");
    let flow = match (direction, first.flow.remote) {
        (Direction::Egress, Remote::Address(address)) => format!("egress to the name server {address} on {listed}"),
        (Direction::Egress, _) => format!("egress to the DNS pods on {listed}"),
        (Direction::Ingress, Remote::Node) => format!("ingress to the DNS pods from the node's cache on {listed}"),
        (Direction::Ingress, _) => format!("ingress to the DNS pods from this pod on {listed}"),
    };
    let rule = mending_rule(direction, first.flow.remote, &ports, cluster);
    let next_step = format!("Add this rule to spec.{direction} of {}:\n{}", names.first()?, rule.trim_end());

    if let Passage::Depends(doubt) = first.passage {
        let problem = format!("Whether {flow} is allowed depends on the network plugin: {}.", reason_for(doubt));
        return Some(Cause::unknown(object, problem, next_step));
    }
    let mut sentences = vec![format!("No rule allows {flow}.")];
    if ports.iter().all(|(transport, _)| *transport == Transport::Tcp) {
        sentences.push("Answers that are too large for UDP will fail.".into());
    }
    sentences.extend(near_miss(direction, first));
    Some(Cause::faulty(object, sentences.join(" "), next_step))
}

fn reason_for(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::ServiceAddressInBlock => {
            "an ipBlock has the Service's address, but most plugins apply policies after that address is translated"
        }
        Doubt::PodAddressInBlock => {
            "an ipBlock has the pod's address, but some plugins never match a pod by an ipBlock"
        }
        Doubt::HostNetwork => "one end is on its node's network, where some plugins see the node and not the pod",
        Doubt::NodeCache => "the rules allow the DNS pods, but the pod asks its node's cache, which some plugins block",
    }
}

/// The usual mistake by which a rule that is meant for DNS misses it.
fn near_miss(direction: Direction, Obstacle { flow, policies, .. }: &Obstacle<'_>) -> Option<String> {
    let would_pass = |changed: Flow<'_>| passage(policies, direction, &changed) == Passage::Allowed;
    if policies.iter().any(|policy| policy.lacks_a_namespace_selector(direction, flow)) {
        return Some(
            "A podSelector without a namespaceSelector selects only pods of the policy's own namespace.".into(),
        );
    }
    if flow.transport == Transport::Udp && would_pass(Flow { transport: Transport::Tcp, ..*flow }) {
        return Some("A port without a protocol means TCP alone.".into());
    }
    would_pass(Flow { port: 53, ..*flow })
        .then(|| "A policy sees the port of the pod, and not port 53 of the Service.".into())
}

/// A list with one rule, in YAML.
fn mending_rule(
    direction: Direction,
    remote: Remote<'_>,
    ports: &BTreeSet<(Transport, u16)>,
    cluster: &Cluster,
) -> String {
    let selector = |labels: Labels| LabelSelector { match_labels: Some(labels), match_expressions: None };
    let peer = match remote {
        Remote::Pod { pod, .. } if !pod.spec.host_network => Some(NetworkPolicyPeer {
            namespace_selector: Some(selector(
                [("kubernetes.io/metadata.name".into(), pod.metadata.namespace.clone())].into(),
            )),
            pod_selector: cluster.dns.pod_selector.clone().filter(|_| direction == Direction::Egress).map(selector),
            ip_block: None,
        }),
        Remote::Address(address) => Some(NetworkPolicyPeer {
            ip_block: Some(IPBlock { cidr: IpNet::from(address).to_string(), except: None }),
            ..NetworkPolicyPeer::default()
        }),
        // No kind of peer matches a node on every plugin, so the rule names only the ports.
        Remote::Pod { .. } | Remote::Node => None,
    };
    let peers = peer.map(|peer| vec![peer]);
    let port = |(transport, number): &(Transport, u16)| NetworkPolicyPort {
        protocol: Some(transport.to_string()),
        port: Some(IntOrString::Int((*number).into())),
        end_port: None,
    };
    let ports = Some(ports.iter().map(port).collect());
    let yaml = match direction {
        Direction::Egress => serde_saphyr::to_string(&vec![NetworkPolicyEgressRule { to: peers, ports }]),
        Direction::Ingress => serde_saphyr::to_string(&vec![NetworkPolicyIngressRule { from: peers, ports }]),
    };
    yaml.unwrap_or_default()
}
