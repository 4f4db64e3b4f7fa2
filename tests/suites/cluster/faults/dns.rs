//! DNS breaks and heals while the operator that reports on it has troubles of its own.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads, condition,
    dns::{FakeClusterDns, Fault},
    eventually, kind, text,
};

use super::{
    seeds,
    storm::{Exposed, Incident, Weather},
};

/// The DNS operator writes seldom, so it is killed after nearly every write.
const WEATHERS: [Weather; 2] = [Weather::Kills { at_most_every: 2 }, Weather::BadNetwork];

#[tokio::test]
async fn the_report_follows_dns_under_faults() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds("deploy/crds/dns").await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    let launch =
        cluster.dns_operator().args(dns.operator_args()).args(["--probe-interval=200ms", "--degraded-after=1s"]);
    let mut exposed = Exposed::start(&cluster, launch).await?;
    reported(&cluster, None).await?;

    for seed in seeds()? {
        let mut rng = Rng::with_seed(seed);
        let kills_before = exposed.kills;
        let replica = &dns.replicas[rng.usize(..dns.replicas.len())];
        let mut incidents = [Incident::outage(seed), Incident::CrdRemoved("dnsreports.steward.dev")];
        let mut weathers = WEATHERS;
        rng.shuffle(&mut incidents);
        rng.shuffle(&mut weathers);
        let stages = [(Fault::Deaf, Some(replica.pod.as_str())), (Fault::None, None)];
        for (((fault, culprit), incident), weather) in stages.into_iter().zip(incidents).zip(weathers) {
            let moment = rng.fork();
            let work = async {
                replica.server.set(fault);
                incident.strike(&cluster, moment).await?;
                reported(&cluster, culprit).await
            };
            let outcome = exposed.during(weather, rng.fork(), work).await;
            outcome.with_context(|| format!("seed {seed}, with {incident:?}"))?;
        }
        ensure!(exposed.kills > kills_before, "seed {seed} never killed the operator");
        exposed.at_rest(&cluster).await.with_context(|| format!("seed {seed}"))?;
        println!("seed {seed} held, after {} kills in all", exposed.kills);
    }
    Ok(())
}

/// Waits for Degraded to name this pod, or to be False. One replica always answers, so DNS is never unavailable.
async fn reported(cluster: &Cluster, culprit: Option<&str>) -> Result<()> {
    eventually("the report", async || {
        let report = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
        let degraded = condition(&report, "Degraded");
        let right = culprit.map_or(degraded["status"] == "False", |pod| {
            degraded["status"] == "True" && text(degraded, "/message").contains(pod)
        });
        match text(condition(&report, "Available"), "/status") {
            "False" => Ok(Err(anyhow::anyhow!("DNS was called unavailable: {:#}", report["status"]))),
            "True" if right => Ok(Ok(())),
            _ => bail!("it says {:#}", report["status"]),
        }
    })
    .await?
}

#[tokio::test]
async fn the_cluster_operator_follows_its_dns_object_under_faults() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds("deploy/crds/openshift").await?;
    let launch = ["RELEASE_VERSION", "IMAGE", "KUBE_RBAC_PROXY_IMAGE", "OPENSHIFT_CLI_IMAGE"]
        .iter()
        .fold(cluster.dns_operator().args(["--profile=openshift"]), |launch, name| launch.env(name, "1"));
    let mut exposed = Exposed::start(&cluster, launch).await?;

    for seed in seeds()? {
        let mut rng = Rng::with_seed(seed);
        let kills_before = exposed.kills;
        let mut weathers = WEATHERS;
        rng.shuffle(&mut weathers);
        for (exists, weather) in [true, false].into_iter().zip(weathers) {
            let moment = rng.fork();
            let work = async {
                if exists {
                    let dns =
                        json!({"apiVersion": kind::DNS.0, "kind": "DNS", "metadata": {"name": "default"}, "spec": {}});
                    cluster.create("", dns).await?;
                } else {
                    cluster.delete(kind::DNS, "", "default").await?;
                }
                Incident::CrdRemoved("clusteroperators.config.openshift.io").strike(&cluster, moment).await?;
                let follows = |operator: &Value| {
                    let available = condition(operator, "Available");
                    available.is_object() && (available["reason"] != "DNSDoesNotExist") == exists
                };
                cluster.wait_for(kind::CLUSTER_OPERATOR, "", "dns", follows).await.map(drop)
            };
            exposed.during(weather, rng.fork(), work).await.with_context(|| format!("seed {seed}"))?;
        }
        ensure!(exposed.kills > kills_before, "seed {seed} never killed the operator");
        exposed.at_rest(&cluster).await.with_context(|| format!("seed {seed}"))?;
    }
    Ok(())
}
