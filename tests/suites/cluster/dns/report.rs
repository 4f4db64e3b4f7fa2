//! The default profile.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{
    Cluster, Launch, Operator, Workloads, condition,
    dns::{FakeClusterDns, Fault},
    eventually, kind, output, paths,
};

use super::{FAR, Subject, make_noise, version};

const SYSTEM: &str = "kube-system";
const CRDS: &str = "deploy/crds/dns";

async fn cluster_with_dns() -> Result<(Cluster, FakeClusterDns)> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    cluster.apply_crds(CRDS).await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    Ok((cluster, dns))
}

fn launch<'a>(cluster: &'a Cluster, dns: &FakeClusterDns) -> Launch<'a> {
    let pace = ["--probe-interval=100ms", "--probe-timeout=700ms", "--degraded-after=1s"];
    cluster.dns_operator().args(dns.operator_args()).args(pace).env("NODE_NAME", "watchtower")
}

fn report(cluster: &Cluster) -> Subject<'_> {
    Subject(cluster, kind::DNS_REPORT, "cluster")
}

async fn healthy(cluster: &Cluster) -> Result<()> {
    report(cluster).says("Available", "True", "AsExpected").await?;
    report(cluster).says("Degraded", "False", "AsExpected").await.map(drop)
}

/// Waits until the operator has done five more rounds.
async fn some_rounds(operator: &Operator) -> Result<()> {
    let once_a_round = [("target_kind", "Service"), ("transport", "UDP"), ("name_kind", "Cluster")];
    let rounds = async || anyhow::Ok(operator.metric("dns_probes_total", &once_a_round).await?.unwrap_or(0.0));
    let before = rounds().await?;
    eventually("five rounds", async || {
        ensure!(rounds().await? >= before + 5.0, "not yet");
        Ok(())
    })
    .await
}

async fn metric_becomes(operator: &Operator, name: &str, labels: &[(&str, &str)], value: Option<f64>) -> Result<()> {
    eventually(&format!("{name}{labels:?} to be {value:?}"), async || {
        let seen = operator.metric(name, labels).await?;
        ensure!(seen == value, "it is {seen:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_ready_replica_that_goes_deaf_or_stale_is_named() -> Result<()> {
    let (cluster, dns) = cluster_with_dns().await?;
    let mut operator = launch(&cluster, &dns).start().await?;
    healthy(&cluster).await?;
    let found = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
    assert_eq!(found["status"]["workloads"], json!(["Deployment/coredns"]));
    assert_eq!(version(&found, "coredns"), "example.test/coredns:1");

    let victim = &dns.replicas[1];
    victim.server.set(Fault::DropsUdp);
    let message = report(&cluster).says("Degraded", "True", "Endpoint_Timeout").await?;
    for word in [victim.pod.as_str(), &victim.node, "UDP", "node watchtower"] {
        assert!(message.contains(word), "{word} in {message}");
    }
    report(&cluster).has_event("DegradedChanged", &victim.pod).await?;

    let mut audit = cluster.audit(operator.user())?;
    operator.restart().await?;
    some_rounds(&operator).await?;
    let after_restart = audit.take()?.only(|request| request.resource.starts_with("dnsreports"));
    assert_eq!(after_restart.writes(), 0, "{after_restart}");

    victim.server.set(Fault::Stale);
    healthy(&cluster).await?;
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "new"}, "spec": {"ports": [{"port": 80}]}});
    cluster.create("default", service).await?;
    assert!(report(&cluster).says("Degraded", "True", "Records_Stale").await?.contains(&victim.pod));

    let of_victim = [("pod", victim.pod.as_str()), ("transport", "UDP"), ("name_kind", "Newest")];
    metric_becomes(&operator, "dns_probe_success", &of_victim, Some(0.0)).await?;
    let slice = cluster.get(kind::ENDPOINT_SLICE, SYSTEM, "kube-dns").await?;
    victim.server.set(Fault::None);
    cluster.patch(kind::ENDPOINT_SLICE, SYSTEM, "kube-dns", json!({"endpoints": [slice["endpoints"][0]]})).await?;
    metric_becomes(&operator, "dns_probe_success", &of_victim[..1], None).await?;
    healthy(&cluster).await?;
    let last = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
    assert_eq!(condition(&last, "Available"), condition(&found, "Available"), "it was available throughout");
    assert!(operator.terminate().await?.success());
    Ok(())
}

#[tokio::test]
async fn is_silent_at_rest_and_keeps_its_report_whole() -> Result<()> {
    let (cluster, dns) = cluster_with_dns().await?;
    let file =
        cluster.sandbox().write("annotations.yaml", "all: {team: dns}\ndnsreport: {tier: 1}\nother: {no: no}")?;
    let operator = launch(&cluster, &dns).args(["--annotations".as_ref(), file.as_os_str()]).start().await?;
    healthy(&cluster).await?;
    report(&cluster).has_event("UpgradeableChanged", "True").await?;

    let mut audit = cluster.audit(operator.user())?;
    audit.until_quiet(Duration::from_secs(1)).await?;
    let bystanders = [
        (kind::DEPLOYMENT, SYSTEM, "coredns"),
        (kind::POD, SYSTEM, dns.replicas[0].pod.as_str()),
        (kind::SERVICE, SYSTEM, "kube-dns"),
        (kind::ENDPOINT_SLICE, SYSTEM, "kube-dns"),
        (kind::DNS_REPORT, "", "cluster"),
    ];
    make_noise(&cluster, &bystanders).await?;
    some_rounds(&operator).await?;
    let requests = audit.take()?.only(|request| request.verb != "watch");
    assert_eq!(requests.count(), 0, "{requests}");

    let edit = json!({"metadata": {"annotations": {"team": "mine", "tier": null}}});
    cluster.patch(kind::DNS_REPORT, "", "cluster", edit).await?;
    report(&cluster).wait(|object| object["metadata"]["annotations"] == json!({"team": "mine", "tier": "1"})).await?;

    // The CRD of version 0.1 has no such field, and prunes it from every write.
    let mut crd = cluster.get(kind::CRD, "", "dnsreports.steward.dev").await?;
    let fields = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    fields.as_object_mut().and_then(|fields| fields.remove("forwarding")).context("the CRD lacks the field")?;
    cluster.patch(kind::CRD, "", "dnsreports.steward.dev", json!({"spec": crd["spec"]})).await?;
    eventually("the field to be pruned", async || {
        ensure!(cluster.get(kind::DNS_REPORT, "", "cluster").await?["status"]["forwarding"].is_null(), "it is there");
        Ok(())
    })
    .await?;
    cluster.set_status(kind::DNS_REPORT, "", "cluster", json!({"conditions": []})).await?;
    healthy(&cluster).await?;
    operator.logged("the DNSReport CRD lacks fields").await?;
    audit.until_quiet(Duration::from_secs(1)).await?;
    some_rounds(&operator).await?;
    assert_eq!(audit.take()?.writes(), 0);

    cluster.delete(kind::CRD, "", "dnsreports.steward.dev").await?;
    cluster.wait_gone(kind::CRD, "", "dnsreports.steward.dev").await?;
    operator.logged("install its CustomResourceDefinition").await?;
    some_rounds(&operator).await?;
    let printed = output(cluster.command(paths::binary("dns-status-operator")?).arg("crds")).await?;
    assert!(!printed.contains("openshift.io"));
    cluster.apply_crds(cluster.sandbox().write("crds.yaml", printed)?).await?;
    healthy(&cluster).await
}

#[tokio::test]
async fn probes_carry_on_while_the_api_is_down_and_a_standby_takes_over() -> Result<()> {
    let (cluster, dns) = cluster_with_dns().await?;
    let flags = ["--leader-elect", "--stale-after=1s"];
    let elected = |user| launch(&cluster, &dns).user(user).args(flags).env("NODE_NAME", user);
    let mut first = elected("first").start().await?;
    healthy(&cluster).await?;
    let mut audit = cluster.audit("second")?;
    let second = elected("second").start().await?;
    some_rounds(&second).await?;
    assert_eq!(audit.take()?.writes(), 0, "a standby probes, and writes nothing");
    first.terminate().await?;
    report(&cluster).wait(|object| object["status"]["vantagePoint"] == "node second").await?;

    let before = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
    cluster.stop_api_server()?;
    let victim = &dns.replicas[0];
    victim.server.set(Fault::Deaf);
    let of_victim = [("pod", victim.pod.as_str()), ("transport", "UDP"), ("name_kind", "Cluster")];
    metric_becomes(&second, "dns_probe_success", &of_victim, Some(0.0)).await?;
    metric_becomes(&second, "cluster_operator_conditions", &[("condition", "Degraded")], Some(1.0)).await?;
    metric_becomes(&second, "cluster_operator_conditions", &[("condition", "Progressing")], None).await?;
    cluster.start_api_server().await?;
    assert!(report(&cluster).says("Degraded", "True", "Endpoint_Timeout").await?.contains(&victim.pod));
    let after = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
    assert_eq!(condition(&after, "Progressing"), condition(&before, "Progressing"), "a past outage is no news");
    Ok(())
}

#[tokio::test]
async fn two_writers_without_a_lease_do_not_fight() -> Result<()> {
    let (cluster, dns) = cluster_with_dns().await?;
    let start = |user| launch(&cluster, &dns).user(user).env("NODE_NAME", user).start();
    let mut audit = cluster.audit("first")?;
    let first = start("first").await?;
    healthy(&cluster).await?;
    let _second = start("second").await?;
    first.logged("another writer keeps changing the DNSReport").await?;
    some_rounds(&first).await?;
    let writes = audit.take()?.only(|request| request.uri.contains("/status"));
    assert!(writes.count() < 10, "{writes}");
    Ok(())
}

#[tokio::test]
async fn extreme_values_in_what_it_reads_hide_nothing() -> Result<()> {
    let (cluster, dns) = cluster_with_dns().await?;
    let operator = launch(&cluster, &dns).start().await?;
    healthy(&cluster).await?;

    let pod = dns.replicas[0].pod.as_str();
    let far =
        |type_| json!({"type": type_, "status": "True", "reason": "Far", "message": "", "lastTransitionTime": FAR});
    cluster.set_status(kind::POD, SYSTEM, pod, json!({"conditions": [far("Ready")]})).await?;
    cluster.set_status(kind::DEPLOYMENT, SYSTEM, "coredns", json!({"conditions": [far("Available")]})).await?;
    cluster.set_status(kind::SERVICE, SYSTEM, "kube-dns", json!({"conditions": [far("Theirs")]})).await?;
    cluster.set_status(kind::DNS_REPORT, "", "cluster", json!({"conditions": [far("Theirs")]})).await?;
    let mut ports = cluster.get(kind::ENDPOINT_SLICE, SYSTEM, "kube-dns").await?["ports"].take();
    ports.as_array_mut().into_iter().for_each(|ports| ports.push(json!({"name": "odd", "port": i32::MAX})));
    cluster.patch(kind::ENDPOINT_SLICE, SYSTEM, "kube-dns", json!({"ports": ports})).await?;
    cluster.patch(kind::DEPLOYMENT, SYSTEM, "coredns", json!({"spec": {"replicas": i32::MAX}})).await?;
    dns.replicas[0].server.set(Fault::WrongAddress);

    let message = report(&cluster).says("Degraded", "True", "Endpoint_WrongAddress::Replicas_Unavailable").await?;
    assert!(message.contains(pod), "{message}");
    assert_eq!(operator.metric("steward_cache_unreadable_objects", &[]).await?, Some(0.0));
    let stored = cluster.get(kind::DNS_REPORT, "", "cluster").await?;
    assert_eq!(condition(&stored, "Theirs")["reason"], "Far");
    Ok(())
}
