//! `dns-status-operator check` and `explain`, which share a cluster because starting one costs more than both.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{
    Cluster, Workloads,
    dns::{FakeClusterDns, Fault},
    items, kind, paths, text,
};

/// The exit status and the standard output.
async fn check(cluster: &Cluster, kubeconfig: &Path, redirects: &[String], args: &[&str]) -> Result<(i32, String)> {
    let mut command = cluster.command(paths::binary("dns-status-operator")?);
    let output = command.env("KUBECONFIG", kubeconfig).arg("check").args(redirects).args(args).output().await?;
    Ok((output.status.code().unwrap_or(-1), String::from_utf8(output.stdout)?))
}

#[tokio::test]
async fn tells_healthy_from_faulty_from_unknown_and_writes_nothing() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::Untouched).await?;
    let dns = FakeClusterDns::install(cluster.client()).await?;
    let person = cluster.kubeconfig_for("person")?;
    let mut audit = cluster.audit("person")?;
    let redirects = dns.operator_args();
    let run = async |args: &[&str]| check(&cluster, &person, &redirects, args).await;

    let (status, table) = run(&[]).await?;
    assert!(
        status == 0 && table.contains("coredns-a") && table.contains("Healthy: Service kube-system/kube-dns"),
        "{table}"
    );

    dns.replicas[1].server.set(Fault::WrongAddress);
    let (status, printed) = run(&["-o", "json"]).await?;
    let printed: Value = serde_json::from_str(&printed)?;
    assert_eq!((status, text(&printed, "/verdict")), (1, "Faulty"));
    let probes: Vec<_> = items(&printed, "/probes").iter().filter(|probe| probe["kind"] == "Endpoint").collect();
    assert!(probes.iter().any(|probe| probe["result"] == "WrongAddress"), "{printed}");
    for probe in probes {
        let asks_for_an_address = probe["nameKind"] == "Cluster" || probe["nameKind"] == "Newest";
        let is_wrong = probe["pod"] == "coredns-b" && asks_for_an_address;
        assert_eq!(probe["result"], if is_wrong { "WrongAddress" } else { "Success" }, "{probe}");
    }
    assert!(printed["findings"].to_string().contains("pod coredns-b"), "{printed}");

    // A redirect for some other address leaves no way to any of the cluster's.
    let (status, said) = check(&cluster, &person, &["--redirect=192.0.2.99=127.0.0.1:1".into()], &[]).await?;
    assert!(status == 3 && said.contains("pod network cannot be reached"), "{said}");
    let (status, said) = check(&cluster, &cluster.kubeconfig_without_rights("nobody")?, &redirects, &[]).await?;
    assert!(status == 3 && said.contains("Cannot list Services"), "{said}");

    let (status, said) = check(&cluster, &cluster.sandbox().dir().join("absent"), &redirects, &[]).await?;
    assert!(status == 3 && said.contains("cannot use the credentials in KUBECONFIG"), "{said}");

    let (status, said) = run(&["--context=elsewhere"]).await?;
    assert!(status == 3 && said.contains("elsewhere"), "{said}");

    let corefile = ".:53 {\n  kubernetes corp.example in-addr.arpa {\n  }\n}\n";
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"Corefile": corefile}});
    cluster.create("kube-system", map).await?;
    let mounted =
        json!({"spec": {"template": {"spec": {"volumes": [{"name": "conf", "configMap": {"name": "conf"}}]}}}});
    cluster.patch(kind::DEPLOYMENT, "kube-system", "coredns", mounted).await?;
    assert!(run(&[]).await?.1.contains("kubernetes.default.svc.corp.example."));
    assert!(run(&["--cluster-domain=given.example"]).await?.1.contains("kubernetes.default.svc.given.example."));

    let requests = audit.take()?;
    assert!(requests.count() > 0 && requests.writes() == 0, "{requests}");
    super::explain::names_the_policy_and_the_rule_that_mends_it(&cluster).await
}
