//! What dns-status-operator costs.

use std::{net::Ipv4Addr, path::Path, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Cluster, Operator, Workloads, condition, dns::FakeClusterDns, kind};

use super::{Scale, figures::Figures, meter::Meter, neighbours::in_parallel};

const NAMESPACE: &str = "kube-system";
const ENDPOINTS_PER_SLICE: usize = 100;

pub async fn measure(program: &Path, scale: Scale, figures: &mut Figures) -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds("deploy/crds/dns").await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    let launch = || cluster.dns_operator().program(program).args(dns.operator_args());

    let mut meter = Meter::start(&cluster, launch(), figures)?;
    healthy(&cluster).await?;
    scrape(&meter.operator, 3).await?;
    meter.held("DNS: start and 30 s with 2 endpoints", 0).await?;
    let noise = async {
        for round in 0..50 {
            let change = json!({"metadata": {"annotations": {"example.com/round": round.to_string()}}});
            cluster.patch(kind::DEPLOYMENT, NAMESPACE, "coredns", change.clone()).await?;
            cluster.patch(kind::POD, NAMESPACE, &dns.replicas[0].pod, change).await?;
        }
        Ok(())
    };
    meter.timed("DNS: 100 irrelevant events", noise).await?;
    drop(meter);

    let endpoints = scale.of(1000);
    let added = add_replicas(&cluster, &dns, endpoints.saturating_sub(dns.replicas.len())).await?;
    let server = dns.replicas[0].server.address();
    let redirects = added.iter().map(|address| format!("--redirect={address}={server}"));
    let mut meter = Meter::start(&cluster, launch().args(redirects), figures)?;
    scrape(&meter.operator, 6).await?;
    meter.held(&format!("DNS: start and 60 s with {endpoints} endpoints"), 0).await?;
    healthy(&cluster).await
}

/// Reads the metrics every ten seconds, as Prometheus would. With many endpoints, that is what sets the peak.
pub async fn scrape(operator: &Operator, times: u32) -> Result<()> {
    for _ in 0..times {
        tokio::time::sleep(Duration::from_secs(10)).await;
        operator.metrics().await?;
    }
    Ok(())
}

async fn healthy(cluster: &Cluster) -> Result<()> {
    let healthy = |report: &Value| {
        condition(report, "Available")["status"] == "True" && condition(report, "Degraded")["status"] == "False"
    };
    cluster.wait_for(kind::DNS_REPORT, "", "cluster", healthy).await.map(drop)
}

/// Adds ready pods like the first, lists them as endpoints, and returns their addresses.
pub async fn add_replicas(cluster: &Cluster, dns: &FakeClusterDns, count: usize) -> Result<Vec<Ipv4Addr>> {
    let first = Ipv4Addr::new(198, 18, 0, 1).to_bits();
    let addresses: Vec<_> = (first..).take(count).map(Ipv4Addr::from_bits).collect();
    let like = |model: &Value, name: String| {
        let mut copy = model.clone();
        let metadata = &model["metadata"];
        copy["metadata"] =
            json!({"name": name, "labels": metadata["labels"], "ownerReferences": metadata["ownerReferences"]});
        copy
    };
    let pod = cluster.get(kind::POD, NAMESPACE, &dns.replicas[0].pod).await?;
    in_parallel(count, async |number| {
        let name = format!("coredns-{number}");
        cluster.create(NAMESPACE, like(&pod, name.clone())).await?;
        cluster.set_status(kind::POD, NAMESPACE, &name, pod["status"].clone()).await
    })
    .await?;

    let slices = cluster.list(kind::ENDPOINT_SLICE, NAMESPACE, "").await?;
    let endpoints = addresses.iter().enumerate().map(|(number, address)| {
        json!({
            "addresses": [address], "conditions": {"ready": true}, "nodeName": format!("node-{number}"),
            "targetRef": {"kind": "Pod", "namespace": NAMESPACE, "name": format!("coredns-{number}")},
        })
    });
    for (number, endpoints) in endpoints.collect::<Vec<_>>().chunks(ENDPOINTS_PER_SLICE).enumerate() {
        let mut slice = like(&slices[0], format!("kube-dns-{number}"));
        slice["apiVersion"] = json!(kind::ENDPOINT_SLICE.0);
        slice["kind"] = json!(kind::ENDPOINT_SLICE.1);
        slice["endpoints"] = json!(endpoints);
        cluster.create(NAMESPACE, slice).await?;
    }
    Ok(addresses)
}
