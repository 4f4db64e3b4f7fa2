//! A cluster on paper for the unit tests: objects as the API server would send them, read through the real views.

use std::{net::IpAddr, sync::Arc, time::Duration};

use clap::Parser;
use dns_probe::{Fault, Outcome, QuestionKind, Reply, Round, Target, parse_name};
use jiff::Timestamp;
use prometheus::{Registry, TextEncoder};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    cli::{Cli, ControllerArgs},
    discovery::{
        Backing, Corefile, Overrides, Snapshot, serves,
        service::{Service, Slice, choose},
    },
    report::Options,
    workload::{Pod, Workload},
};

/// This many seconds into a test.
pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(2_000_000_000 + second).unwrap()
}

pub fn long_ago() -> Timestamp {
    at(-86_400)
}

pub fn wire<W: DeserializeOwned>(object: Value) -> W {
    serde_json::from_value(object).unwrap()
}

pub fn flags(line: &str) -> ControllerArgs {
    Cli::parse_from([crate::program::NAME].into_iter().chain(line.split_whitespace())).controller
}

pub fn options(line: &str) -> Options {
    flags(line).for_report().unwrap()
}

/// The samples that a scrape would give.
pub fn series(registry: &Registry) -> Vec<String> {
    let text = TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

/// A round in which every target is asked every name, and fails as `fault` says.
pub fn scripted_round(snapshot: &Snapshot, fault: impl Fn(&Target, QuestionKind) -> Option<Fault>) -> Round {
    let mut outcomes = Vec::new();
    for target in &snapshot.targets {
        for (kind, record) in [(QuestionKind::Cluster, &snapshot.well_known), (QuestionKind::Newest, &snapshot.newest)]
        {
            outcomes.extend(record.as_ref().map(|record| {
                let reply = Reply::after(Duration::from_millis(1), fault(target, kind).map_or(Ok(()), Err));
                Outcome::new(target.clone(), Arc::new(record.question(kind)), reply)
            }));
        }
    }
    Round::new(outcomes)
}

/// A round in which nothing on the cluster network responds.
pub fn cut_off_round(snapshot: &Snapshot) -> Round {
    let mut round = scripted_round(snapshot, |_, _| Some(dns_api::Failure::Timeout.into()));
    round.cut_off = true;
    round
}

#[derive(Clone)]
pub struct Replica {
    pub name: String,
    pub node: String,
    pub ips: Vec<IpAddr>,
    pub image: &'static str,
    pub created: Timestamp,
    pub ready: bool,
    pub ready_changed: Timestamp,
}

impl Replica {
    /// Pod `dns-<number>` on `node-<number>`, Ready since it was made.
    pub fn new(number: u8, image: &'static str, created: Timestamp) -> Self {
        let name = format!("dns-{number}");
        let node = format!("node-{number}");
        Self { name, node, ips: vec![[10, 244, 0, number].into()], image, created, ready: true, ready_changed: created }
    }

    pub fn unready(self) -> Self {
        Self { ready: false, ..self }
    }
}

pub struct Layout {
    pub overrides: Overrides,
    pub nameservers: Vec<IpAddr>,
    /// The API's Service, the DNS Service, then any others.
    pub services: Vec<Value>,
    pub workloads: Vec<Value>,
    pub pods: Vec<Replica>,
    pub containers: Vec<&'static str>,
    pub endpoint_ports: Value,
    pub corefile: Corefile,
}

pub fn dns_ports(udp_name: &str, tcp_name: &str, port: u16) -> Value {
    json!([
        {"name": "metrics", "protocol": "TCP", "port": 9153},
        {"name": udp_name, "protocol": "UDP", "port": port},
        {"name": tcp_name, "protocol": "TCP", "port": port},
    ])
}

pub fn dns_service(namespace: &str, name: &str, ip: &str, selector: &Value) -> Value {
    json!({
        "metadata": {"namespace": namespace, "name": name, "labels": selector, "creationTimestamp": long_ago()},
        "spec": {"clusterIPs": [ip], "selector": selector, "ports": dns_ports("dns", "dns-tcp", 53)},
    })
}

/// A settled Deployment or DaemonSet.
pub fn workload(kind: &str, name: &str, labels: &Value, count: u8) -> Value {
    json!({
        "kind": kind,
        "metadata": {"name": name, "generation": 1},
        "spec": {"replicas": count, "template": {"metadata": {"labels": labels}}},
        "status": {
            "observedGeneration": 1, "replicas": count, "updatedReplicas": count,
            "desiredNumberScheduled": count, "currentNumberScheduled": count, "updatedNumberScheduled": count,
        },
    })
}

impl Layout {
    pub fn kubeadm() -> Self {
        Self::of("Deployment", 2)
    }

    /// `count` healthy pods of a workload `coredns`, behind `kube-system/kube-dns`.
    pub fn of(kind: &str, count: u8) -> Self {
        let labels = json!({"k8s-app": "kube-dns"});
        let api = json!({
            "metadata": {"namespace": "default", "name": "kubernetes", "creationTimestamp": at(-90_000)},
            "spec": {"clusterIPs": ["10.96.0.1"], "ports": [{"port": 443}]},
        });
        Self {
            overrides: Overrides::default(),
            nameservers: Vec::new(),
            services: vec![api, dns_service("kube-system", "kube-dns", "10.96.0.10", &labels)],
            workloads: vec![workload(kind, "coredns", &labels, count)],
            pods: (1..=count).map(|number| Replica::new(number, "coredns:1", long_ago())).collect(),
            containers: vec!["coredns"],
            corefile: Corefile::default(),
            endpoint_ports: dns_ports("dns", "dns-tcp", 53),
        }
    }

    pub fn add_service(&mut self, namespace: &str, name: &str, ip: &str, created: Timestamp) {
        let metadata = json!({"namespace": namespace, "name": name, "creationTimestamp": created});
        self.services.push(json!({"metadata": metadata, "spec": {"clusterIPs": [ip]}}));
    }

    /// Sets the counts of the first workload, a DaemonSet.
    pub fn schedule(&mut self, desired: u8, current: u8, updated: u8) {
        let status = &mut self.workloads[0]["status"];
        status["desiredNumberScheduled"] = desired.into();
        status["currentNumberScheduled"] = current.into();
        status["updatedNumberScheduled"] = updated.into();
    }

    pub fn snapshot(&self, now: Timestamp) -> Snapshot {
        let view = |service: &Value| Service::from_wire(wire(service.clone()), &self.overrides).map(Arc::new);
        let services: Vec<_> = self.services.iter().filter_map(view).collect();
        let chosen = choose(&services, &self.overrides, &self.nameservers);
        let backing = chosen.iter().flatten().next().map(|service| self.behind(service)).unwrap_or_default();
        Snapshot::new(&services, chosen, backing, parse_name("cluster.local").unwrap(), &self.overrides, now)
    }

    fn behind(&self, service: &Service) -> Backing {
        let workload = |object: &Value| match object["kind"].as_str() {
            Some("Deployment") => Workload::from_deployment(wire(object.clone())),
            _ => Workload::from_daemon_set(wire(object.clone())),
        };
        let workloads = self.workloads.iter().filter_map(workload).filter(|w| serves(w, service, &self.overrides));
        Backing {
            slices: ["IPv4", "IPv6"].into_iter().filter_map(|family| self.slice(family)).map(Arc::new).collect(),
            workloads: workloads.map(Arc::new).collect(),
            pods: self.pods.iter().filter_map(|pod| self.pod(pod)).map(Arc::new).collect(),
            corefile: self.corefile.clone(),
            ..Backing::default()
        }
    }

    fn slice(&self, family: &str) -> Option<Slice> {
        let endpoint = |Replica { name, node, ips, ready, .. }: &Replica| {
            let ip = ips.iter().find(|ip| ip.is_ipv6() == (family == "IPv6"))?;
            Some(
                json!({"addresses": [ip], "conditions": {"ready": ready}, "nodeName": node, "targetRef": {"name": name}}),
            )
        };
        let endpoints: Vec<_> = self.pods.iter().filter_map(endpoint).collect();
        Slice::from_wire(wire(json!({"addressType": family, "ports": self.endpoint_ports, "endpoints": endpoints})))
    }

    fn pod(&self, pod: &Replica) -> Option<Pod> {
        let containers: Vec<_> = self.containers.iter().map(|name| json!({"name": name, "image": pod.image})).collect();
        let status = conditions::Status::from(pod.ready);
        Pod::from_wire(wire(json!({
            "metadata": {"name": pod.name, "creationTimestamp": pod.created},
            "spec": {"nodeName": pod.node, "containers": containers},
            "status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": pod.ready_changed}]},
        })))
    }
}
