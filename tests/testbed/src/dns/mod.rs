//! A cluster DNS that breaks on demand, with no need for root.
//!
//! The API holds an ordinary Service, EndpointSlice and Ready pods. Nothing listens at their addresses, so the operator
//! is told to dial [`Server`]s on loopback in their place. The queries and the answers are real.

mod nodes;
mod server;

use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub use self::{
    nodes::agent_args,
    server::{Fault, Server, Zone},
};
use crate::{Kind, eventually, kind, text};

const SERVICE: &str = "kube-dns";

/// One pod of a [`FakeClusterDns`].
pub struct Replica {
    /// The pod's name.
    pub pod: String,
    /// The name of the pod's node.
    pub node: String,
    /// The pod's address in the EndpointSlice.
    pub ip: IpAddr,
    /// The server that answers for the pod.
    pub server: Server,
}

/// Two replicas behind a Service, whose zone follows the cluster's Services. They stop when this is dropped.
pub struct FakeClusterDns {
    /// The replicas.
    pub replicas: Vec<Replica>,
    /// What answers for the Service address, by passing each query to a replica.
    pub service: Server,
    args: Vec<String>,
    _following: JoinSet<()>,
}

impl FakeClusterDns {
    /// Lays DNS out as kubeadm does, on a cluster that has none: Service `kube-dns`, Deployment `coredns` and its pods.
    pub async fn install(client: Client) -> Result<Self> {
        let namespace = "kube-system";
        let labels = json!({"k8s-app": SERVICE});
        let dns = Self::start(&client, namespace, labels.clone()).await?;
        let containers = json!([{"name": "coredns", "image": "example.test/coredns:1"}]);
        // Paused, so that no controller makes pods beside ours.
        let deployment = json!({"metadata": {"name": "coredns"}, "spec": {
            "replicas": dns.replicas.len(), "paused": true, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
        }});
        apply(&client, kind::DEPLOYMENT, namespace, deployment).await?;
        apply(&client, kind::SERVICE_ACCOUNT, namespace, json!({"metadata": {"name": "default"}})).await?;
        for Replica { pod, node, ip, .. } in &dns.replicas {
            let spec = json!({"nodeName": node, "containers": containers, "terminationGracePeriodSeconds": 0});
            let object = json!({"metadata": {"name": pod, "labels": labels}, "spec": spec});
            eventually("the pod to be admitted", async || apply(&client, kind::POD, namespace, object.clone()).await)
                .await?;
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": Timestamp::now()});
            let status = Patch::Merge(json!({"status": {"phase": "Running", "podIP": ip, "conditions": [ready]}}));
            api(&client, kind::POD, namespace).patch_status(pod, &PatchParams::default(), &status).await?;
        }
        Ok(dns)
    }

    /// Makes only a Service and its EndpointSlice, in `namespace`, which leaves the cluster's own DNS alone.
    pub async fn beside(client: Client, namespace: &str) -> Result<Self> {
        let mut dns = Self::start(&client, namespace, Value::Null).await?;
        dns.args.push(format!("--dns-service={namespace}/{SERVICE}"));
        Ok(dns)
    }

    /// The flags that lead the operator to these servers, and keep it from dialling anything else.
    pub fn operator_args(&self) -> Vec<String> {
        self.args.clone()
    }

    async fn start(client: &Client, namespace: &str, selector: Value) -> Result<Self> {
        let zone = Zone::default();
        let mut replicas = Vec::new();
        for (letter, host) in [('a', 10), ('b', 11)] {
            let pod = format!("coredns-{letter}");
            let node = format!("node-{letter}");
            // These addresses are reserved for documentation, so no real host has them.
            let ip = Ipv4Addr::new(192, 0, 2, host).into();
            replicas.push(Replica { pod, node, ip, server: Server::start(&zone).await? });
        }
        let service = Server::in_front_of(replicas.iter().map(|replica| &replica.server)).await?;

        let ports =
            json!([{"name": "dns", "protocol": "UDP", "port": 53}, {"name": "dns-tcp", "protocol": "TCP", "port": 53}]);
        let object = json!({"metadata": {"name": SERVICE}, "spec": {"selector": selector, "ports": ports}});
        let stored = apply(client, kind::SERVICE, namespace, object).await?;
        let endpoints = replicas.iter().map(|Replica { pod, node, ip, .. }| {
            let pod = json!({"kind": "Pod", "namespace": namespace, "name": pod});
            json!({"addresses": [ip], "conditions": {"ready": true}, "nodeName": node, "targetRef": pod})
        });
        let slice = json!({
            "metadata": {"name": SERVICE, "labels": {"kubernetes.io/service-name": SERVICE}},
            "addressType": "IPv4", "ports": ports, "endpoints": endpoints.collect::<Vec<_>>(),
        });
        apply(client, kind::ENDPOINT_SLICE, namespace, slice).await?;

        let services = Api::<Service>::all(client.clone());
        services.list(&Default::default()).await?.iter().for_each(|service| learn(&zone, service));
        let changes = watcher(services, watcher::Config::default()).default_backoff().applied_objects();
        let mut following = JoinSet::new();
        following.spawn(changes.for_each(move |seen| {
            seen.iter().for_each(|service| learn(&zone, service));
            async {}
        }));

        let front = (text(&stored, "/spec/clusterIP").to_owned(), &service);
        let routes = replicas.iter().map(|replica| (replica.ip.to_string(), &replica.server)).chain([front]);
        let args = routes.map(|(ip, server)| format!("--redirect={ip}={}", server.address())).collect();
        Ok(Self { replicas, service, args, _following: following })
    }
}

fn learn(zone: &Zone, service: &Service) {
    if let Some(ip) = service.spec.as_ref().and_then(|spec| spec.cluster_ip.as_ref()?.parse().ok()) {
        zone.insert(&service.namespace().unwrap_or_default(), &service.name_any(), ip);
    }
}

fn api(client: &Client, kind: Kind<'_>, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &kind.resource())
}

async fn apply(client: &Client, kind: Kind<'_>, namespace: &str, mut object: Value) -> Result<Value> {
    object["apiVersion"] = kind.0.into();
    object["kind"] = kind.1.into();
    let name = text(&object, "/metadata/name");
    let params = PatchParams::apply("testbed").force();
    let applied = api(client, kind, namespace).patch(name, &params, &Patch::Apply(&object)).await;
    Ok(json!(applied.with_context(|| format!("applying {} {namespace}/{name}", kind.1))?))
}
