//! The alerts and dashboards, against promtool and a real Prometheus.

use std::{fs, net::SocketAddr, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{
    Node, Process, Tool, catalog, condition, eventually, free_address, http_get, items, kind, olm, output, paths, text,
};

use super::{DNS, OLM, agents, series};

pub const APP: &str = "monitored";
pub const SUBSCRIBED: &str = "subscribed";

fn chart_file(chart: &str, name: &str) -> Result<String> {
    Ok(fs::read_to_string(paths::workspace(format!("charts/{chart}/files/{name}")))?)
}

#[tokio::test]
async fn every_alert_passes_a_promtool_test_and_has_a_runbook() -> Result<()> {
    let runbooks = fs::read_to_string(paths::workspace("docs/on-call/runbooks.md"))?;
    let mut alerts = Vec::new();
    for chart in [OLM, DNS] {
        let path = paths::workspace(format!("tests/suites/node/charts/rules/{chart}.yaml"));
        let tested = output(tokio::process::Command::new("promtool").args(["test", "rules"]).arg(&path)).await;
        tested.context("promtool comes with Debian's prometheus package")?;
        let tests = fs::read_to_string(path)?;
        for alert in chart_file(chart, "alerts.yaml")?.lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
        {
            assert!(tests.contains(&format!("alertname: {alert}\n")), "{alert} never fires in a test");
            alerts.push(alert.to_owned());
        }
    }
    assert_eq!(runbooks.lines().filter_map(|line| line.strip_prefix("## ")).collect::<Vec<_>>(), alerts);
    Ok(())
}

pub async fn prometheus_feeds_the_alerts_and_dashboards(node: &Node) -> Result<()> {
    let prometheus = Prometheus::start(node).await?;
    // Together, the following objects give every series a sample.
    node.tenant(APP).await?;
    let paused = node.install(APP, olm::csv(APP, "1.0.0").webhook("ValidatingAdmissionWebhook")).await?;
    node.patch(kind::CSV, APP, &paused, json!({"metadata": {"annotations": {"steward.dev/paused": "true"}}})).await?;
    subscribe(node).await?;
    prometheus.sees("count(up == 1) == 3 and count(up) == 3").await?;
    prometheus.sees("steward_csv_paused == 1").await?;
    prometheus.sees(&format!(r#"steward_csv_available{{namespace="{APP}"}} == 1"#)).await?;
    node.submit(APP, olm::csv("broken", "1.0.0").set("/spec/installModes", json!([]))).await?;

    prometheus
        .sees(r#"ALERTS{alertname="CsvFailed", alertstate="firing", namespace="monitored", name="broken.v1.0.0"}"#)
        .await?;
    for alert in ["UpgradeRolledBack", "DeniedVersionRunning"] {
        prometheus.sees(&format!(r#"ALERTS{{alertname="{alert}", namespace="{SUBSCRIBED}"}}"#)).await?;
    }
    prometheus
        .sees(r#"absent(ALERTS{alertname!~"CsvFailed|CsvStuck|UpgradeRolledBack|DeniedVersionRunning"})"#)
        .await?;
    agents::cut_off_the_agent(node).await?;
    let of_the_node = format!(r#"node="{}", reason="Node_Timeout""#, Node::NAME);
    prometheus.sees(&format!(r#"ALERTS{{alertname="ClusterDnsNodeFailing", {of_the_node}}}"#)).await?;

    for chart in [OLM, DNS] {
        let dashboard: Value = chart_file(chart, "dashboard.json")?.parse()?;
        for panel in items(&dashboard, "/panels") {
            ensure!(!items(panel, "/targets").is_empty(), "{} has no query", panel["title"]);
            for target in items(panel, "/targets") {
                let query = text(target, "/expr").replace("$__rate_interval", "1m").replace("$cluster", ".*");
                prometheus.sees(&query).await?;
            }
        }
        let leader = format!(r#"steward_leader == 1 and on (instance) steward_build_info{{operator="{chart}"}}"#);
        let leader = prometheus.sees(&leader).await?;
        let served = prometheus.scrape(node, chart, text(&leader, "/0/metric/instance")).await?;
        series::match_the_docs(chart, &served)?;
        series::satisfy_promtool(node, &served).await?;
    }
    agents::reconnect_the_agent(node).await
}

/// Gives the cluster a catalog, and a Subscription that is Ready after a rollback, at a version that a policy denies.
async fn subscribe(node: &Node) -> Result<()> {
    let namespace = SUBSCRIBED;
    let good = catalog::bundle(SUBSCRIBED, "1.0.0");
    let mut bad = catalog::bundle(SUBSCRIBED, "1.1.0").broken();
    bad.csv["spec"]["replaces"] = good.csv["metadata"]["name"].clone();
    let channel = json!({"name": "stable", "currentCSV": bad.csv["metadata"]["name"]});
    let data = json!({
        "packages": json!([{"packageName": SUBSCRIBED, "channels": [channel]}]).to_string(),
        "clusterServiceVersions": json!([good.csv, bad.csv]).to_string(),
        "customResourceDefinitions": json!(good.objects).to_string(),
    });
    node.policy(SUBSCRIBED, json!({"rollback": {"after": "3s"}})).await?;
    node.tenant(namespace).await?;
    let metadata = json!({"name": "main"});
    node.create(namespace, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
        .await?;
    let spec = json!({"sourceType": "configmap", "configMap": "main"});
    let source =
        json!({"apiVersion": kind::CATALOG_SOURCE.0, "kind": "CatalogSource", "metadata": metadata, "spec": spec});
    node.create(namespace, source).await?;
    let spec = json!({"sourceNamespace": namespace, "startingCSV": good.csv["metadata"]["name"]});
    node.subscribe(namespace, SUBSCRIBED, json!({"spec": spec})).await?;
    let is_rolled_back = |subscription: &Value| condition(subscription, "RolledBack")["status"] == "True";
    node.wait_for(kind::SUBSCRIPTION, namespace, SUBSCRIBED, is_rolled_back).await?;
    node.wait_ready(namespace, SUBSCRIBED, "1.0.0").await?;
    node.policy(SUBSCRIBED, json!({"deny": [{"package": SUBSCRIBED, "versions": "1.0.0", "reason": "a test"}]})).await
}

/// The scheme of a chart's port for probes and metrics.
async fn scheme(node: &Node, chart: &str) -> Result<String> {
    let deployment = node.get(kind::DEPLOYMENT, chart, chart).await?;
    Ok(text(&deployment, "/spec/template/spec/containers/0/readinessProbe/httpGet/scheme").to_lowercase())
}

struct Prometheus {
    address: SocketAddr,
    token: String,
    _process: Process,
}

impl Prometheus {
    /// Finds and scrapes the pods as docs/operating/metrics.md says, and loads their alerts less the waiting times,
    /// which promtool's tests cover.
    async fn start(node: &Node) -> Result<Self> {
        let mut rule_files = Vec::new();
        for chart in [OLM, DNS] {
            let rules = chart_file(chart, "alerts.yaml")?;
            let prompt: Vec<_> = rules.lines().filter(|line| !line.trim().starts_with("for:")).collect();
            rule_files.push(node.sandbox().write(&format!("prometheus/{chart}.yaml"), prompt.join("\n"))?);
        }
        node.kubectl(&["create", "serviceaccount", "prometheus"]).await?;
        let role = format!("--clusterrole={OLM}-metrics");
        node.kubectl(&["create", "clusterrolebinding", "prometheus", &role, "--serviceaccount=default:prometheus"])
            .await?;
        let token = node.token("default", "prometheus").await?;
        let mut jobs = Vec::new();
        for chart in [OLM, DNS] {
            let discovery =
                json!({"role": "endpoints", "kubeconfig_file": node.kubeconfig(), "namespaces": {"names": [chart]}});
            jobs.push(json!({
                "job_name": chart,
                "honor_labels": true,
                "scheme": scheme(node, chart).await?,
                "tls_config": {"insecure_skip_verify": true},
                "bearer_token": token,
                "kubernetes_sd_configs": [discovery],
                "relabel_configs": [
                    {"source_labels": ["__meta_kubernetes_endpoint_port_name"], "regex": "metrics", "action": "keep"},
                    {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
                    {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
                ],
            }));
        }
        let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let config = json!({"global": global, "rule_files": rule_files, "scrape_configs": jobs});
        node.sandbox().write("prometheus/config.json", config.to_string())?;
        let address = free_address()?;
        let mut command = Command::new(Tool::Prometheus.path().await?);
        command.args(["--config.file=prometheus/config.json", "--storage.tsdb.path=prometheus/data"]);
        Ok(Self {
            address,
            token,
            _process: node.sandbox().spawn("prometheus", command.arg(format!("--web.listen-address={address}")))?,
        })
    }

    /// The series of one pod, as it serves them.
    async fn scrape(&self, node: &Node, chart: &str, instance: &str) -> Result<String> {
        let scheme = scheme(node, chart).await?;
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build()?;
        let request = || client.get(format!("{scheme}://{instance}/metrics"));
        if chart == OLM || scheme == "https" {
            assert_eq!(request().send().await?.status(), 401, "{chart} serves its metrics to anybody");
        }
        Ok(request().bearer_auth(&self.token).send().await?.error_for_status()?.text().await?)
    }

    /// Waits until the query has a result that is a number, and returns all of them.
    async fn sees(&self, query: &str) -> Result<Value> {
        let url =
            reqwest::Url::parse_with_params(&format!("http://{}/api/v1/query", self.address), [("query", query)])?;
        eventually(query, async || {
            let reply: Value = http_get(url.as_str()).await?.1.parse()?;
            ensure!(items(&reply, "/data/result").iter().any(|sample| sample["value"][1] != "NaN"), "{reply}");
            Ok(reply["data"]["result"].clone())
        })
        .await
    }
}
