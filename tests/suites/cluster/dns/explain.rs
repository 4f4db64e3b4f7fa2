//! `dns-status-operator explain`, on objects as a real API server stores them.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{Cluster, Kind, eventually, items, paths, text};

const NETWORK_POLICY: Kind = Kind("networking.k8s.io/v1", "NetworkPolicy");

/// The answer, once its verdict has been compared with the exit status.
async fn explain(cluster: &Cluster, line: &str) -> Result<Value> {
    let mut command = cluster.command(paths::binary("dns-status-operator")?);
    let output = command.args(["explain", "--output=json"]).args(line.split(' ')).output().await?;
    let answer: Value = serde_json::from_slice(&output.stdout)?;
    let status = ["Healthy", "Faulty", "", "Unknown"].iter().position(|verdict| answer["verdict"] == *verdict);
    assert_eq!(output.status.code().and_then(|code| code.try_into().ok()), status, "{answer:#}");
    Ok(answer)
}

pub async fn names_the_policy_and_the_rule_that_mends_it(cluster: &Cluster) -> Result<()> {
    cluster.create_namespace("shop").await?;
    let spec = json!({"containers": [{"name": "web", "image": "example.test/web:1"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec});
    eventually("the pod to be admitted", async || cluster.create("shop", pod.clone()).await).await?;
    let headless =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"clusterIP": "None"}});
    cluster.create("shop", headless).await?;

    let answer = explain(cluster, "pod/web kubernetes.default -n shop").await?;
    assert_eq!((text(&answer, "/verdict"), text(&answer, "/queries/1/service")), ("Healthy", "default/kubernetes"));
    assert_eq!(text(&explain(cluster, "web db -n shop").await?, "/causes/0/object"), "Service shop/db");
    assert!(text(&explain(cluster, "absent -n shop").await?, "/causes/0/problem").contains("no pod absent"));

    // The API server makes an egress policy of this, and TCP of its port.
    let spec = json!({"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]});
    let policy =
        json!({"apiVersion": NETWORK_POLICY.0, "kind": NETWORK_POLICY.1, "metadata": {"name": "fence"}, "spec": spec});
    let policy = cluster.create("shop", policy).await?;
    let answer = explain(cluster, "-A").await?;
    let [cut_off] = items(&answer, "/workloads") else { anyhow::bail!("expected one workload in {answer:#}") };
    assert_eq!(
        (text(cut_off, "/workload"), text(cut_off, "/causes/0/object")),
        ("Pod/web", "NetworkPolicy shop/fence")
    );

    let (_, printed) = text(cut_off, "/causes/0/nextStep").split_once('\n').context("no rule is printed")?;
    let mut rules: Vec<Value> = serde_saphyr::from_str(printed)?;
    rules.extend_from_slice(items(&policy, "/spec/egress"));
    cluster.patch(NETWORK_POLICY, "shop", "fence", json!({"spec": {"egress": rules}})).await?;
    assert_eq!(explain(cluster, "web -n shop").await?["verdict"], "Healthy");

    let version =
        json!({"name": "v2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": "CiliumNetworkPolicy", "plural": "ciliumnetworkpolicies"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "ciliumnetworkpolicies.cilium.io"},
        "spec": {"group": "cilium.io", "scope": "Namespaced", "names": names, "versions": [version]},
    });
    cluster.apply_crd(crd).await?;
    let theirs = json!({"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy", "metadata": {"name": "theirs"}});
    cluster.create("shop", theirs).await?;
    eventually("the plugin's kind to be discovered", async || {
        let answer = explain(cluster, "web -n shop").await?;
        anyhow::ensure!(text(&answer, "/causes/0/object") == "CiliumNetworkPolicy.cilium.io theirs", "{answer:#}");
        Ok(())
    })
    .await
}
