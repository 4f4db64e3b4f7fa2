//! What real Helm makes of the charts. No image runs here; the tests with a node do that.

mod rendering;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Kind, Tool, eventually, items, kind, olm, output, paths, text};

const OLM: &str = "olm-operator";
const DNS: &str = "dns-status-operator";
/// No pod runs here, so the check before an uninstall would never end.
const NO_HOOKS: &str = "--no-hooks";
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
const SERVICE_MONITOR: Kind = Kind("monitoring.coreos.com/v1", "ServiceMonitor");
const PROMETHEUS_RULE: Kind = Kind("monitoring.coreos.com/v1", "PrometheusRule");

/// The scenarios follow one cluster's life, since starting one costs more than all of them.
#[tokio::test]
async fn the_charts_install_on_a_bare_cluster_and_beside_what_others_made() -> Result<()> {
    let cluster = Cluster::start().await?;
    for chart in [OLM, DNS] {
        cluster.release(chart).create_namespace().await?;
    }
    a_bare_cluster_gets_crds_and_a_global_group_that_outlive_the_release(&cluster).await?;
    a_policy_comes_with_its_crd_and_follows_the_values(&cluster).await?;
    the_global_group_cannot_be_doubled_by_renaming_it(&cluster).await?;
    an_upgrade_leaves_the_pod_security_level_as_it_is(&cluster).await?;
    what_others_made_is_left_as_it_is(&cluster).await?;
    the_editor_of_a_namespace_gains_only_the_right_to_look(&cluster).await?;
    a_live_rival_is_refused(&cluster).await?;
    every_option_is_accepted_under_the_restricted_profile(&cluster).await?;
    the_dns_operator_gets_no_more_than_it_uses(&cluster).await?;
    bad_values_are_named(&cluster).await?;
    rendering::is_right_without_a_cluster_or_asks_for_the_value(&cluster).await?;
    rendering::passes_on_the_settings_for_pulls(&cluster).await?;
    the_plain_manifests_apply(&cluster).await
}

async fn a_bare_cluster_gets_crds_and_a_global_group_that_outlive_the_release(cluster: &Cluster) -> Result<()> {
    for chart in [OLM, DNS] {
        let release = cluster.release(chart);
        release.deploy("install", &json!({}), &[]).await?;
        release.deploy("upgrade", &json!({"replicaCount": 2}), &[]).await?;
        release.helm("rollback", &[]).await?;
        release.helm("uninstall", &[NO_HOOKS]).await?;
    }
    let crds = cluster.list(kind::CRD, "", "").await?;
    let groups: Vec<_> = crds.iter().map(|crd| text(crd, "/spec/group")).collect();
    assert_eq!(groups.iter().filter(|group| **group == "operators.coreos.com").count(), 8, "{groups:?}");
    assert_eq!(
        groups.iter().filter(|group| **group != "operators.coreos.com").collect::<Vec<_>>(),
        [&"steward.dev"; 2]
    );
    let group = cluster.get(kind::OPERATOR_GROUP, "operators", "global-operators").await?;
    assert!(items(&group, "/spec/targetNamespaces").is_empty());
    let namespace = cluster.get(kind::NAMESPACE, "", "operators").await?;
    assert_eq!(namespace["metadata"]["labels"][POD_SECURITY], "baseline");
    assert!(crds.iter().chain([&namespace]).all(|kept| kept["metadata"]["deletionTimestamp"].is_null()));
    Ok(())
}

async fn a_policy_comes_with_its_crd_and_follows_the_values(cluster: &Cluster) -> Result<()> {
    // As in a cluster whose release is older than this kind.
    cluster.delete(kind::CRD, "", "upgradepolicies.steward.dev").await?;
    eventually("the kind to go", async || {
        let served = cluster.client().list_api_group_resources(kind::UPGRADE_POLICY.0).await?.resources;
        ensure!(served.iter().all(|resource| resource.kind != kind::UPGRADE_POLICY.1), "it is still served");
        Ok(())
    })
    .await?;
    cluster.wait_gone(kind::CRD, "", "upgradepolicies.steward.dev").await?;
    let release = cluster.release(OLM);
    let with_age = |age| json!({"upgradePolicies": [{"name": "production", "spec": {"minimumAge": age}}]});
    for (verb, age) in [("install", "72h"), ("upgrade", "24h")] {
        // Helm 3 would drop this change and say nothing, so the chart refuses it and says what to do.
        if verb == "upgrade" && std::env::var("STEWARD_HELM").is_ok_and(|version| version == "3") {
            let refusal = release.deploy(verb, &with_age(age), &[]).await.err().context("it was accepted")?.to_string();
            assert!(refusal.contains("once with its old values"), "{refusal}");
            release.deploy(verb, &with_age("72h"), &[]).await?;
        }
        release.deploy(verb, &with_age(age), &[]).await?;
        assert_eq!(cluster.get(kind::UPGRADE_POLICY, "", "production").await?["spec"]["minimumAge"], age);
    }
    let roles = cluster.list(kind::CLUSTER_ROLE, "", &format!("app.kubernetes.io/name={OLM}")).await?;
    let mut rules: Vec<_> = roles.iter().flat_map(|role| items(role, "/rules")).collect();
    rules.retain(|rule| rule["apiGroups"] == json!(["steward.dev"]));
    assert!(!rules.is_empty(), "no role may read policies");
    for rule in rules {
        assert_eq!(rule["verbs"], json!(["get", "list", "watch"]), "only an admin may write a policy");
    }
    release.deploy("upgrade", &json!({"upgradePolicies": []}), &[]).await?;
    cluster.wait_gone(kind::UPGRADE_POLICY, "", "production").await?;
    release.helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

async fn the_global_group_cannot_be_doubled_by_renaming_it(cluster: &Cluster) -> Result<()> {
    let release = cluster.release(OLM);
    let named = |name| json!({"globalOperatorGroup": {"namespace": "one", "name": name}});
    release.deploy("install", &named("first"), &[]).await?;
    let refusal = release.deploy("upgrade", &named("second"), &[]).await.err().context("it was accepted")?.to_string();
    assert!(refusal.contains("set it back to first"), "{refusal}");
    release.helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

async fn an_upgrade_leaves_the_pod_security_level_as_it_is(cluster: &Cluster) -> Result<()> {
    let release = cluster.release(OLM);
    let with_level = |level| json!({"globalOperatorGroup": {"namespace": "unlabelled", "podSecurity": level}});
    release.deploy("install", &with_level(""), &[]).await?;
    release.deploy("upgrade", &with_level("baseline"), &[]).await?;
    assert_eq!(cluster.get(kind::NAMESPACE, "", "unlabelled").await?["metadata"]["labels"][POD_SECURITY], Value::Null);
    release.helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

async fn what_others_made_is_left_as_it_is(cluster: &Cluster) -> Result<()> {
    // As if another installer had put a CRD of its own there.
    let name = "clusterserviceversions.operators.coreos.com";
    let theirs = json!({"metadata": {"annotations": null, "labels": null}, "spec": {"names": {"shortNames": ["x"]}}});
    let before = cluster.patch(kind::CRD, "", name, theirs).await?;
    cluster.namespace_with_group("theirs", json!({})).await?;

    let release = cluster.release(OLM);
    release.deploy("install", &json!({"globalOperatorGroup": {"namespace": "theirs"}}), &[]).await?;
    assert_eq!(cluster.get(kind::CRD, "", name).await?["metadata"]["generation"], before["metadata"]["generation"]);
    assert_eq!(cluster.list(kind::OPERATOR_GROUP, "theirs", "").await?.len(), 1);
    release.helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

/// Whoever may subscribe under a group that is not scoped can take any right that a catalog's operator asks for.
async fn the_editor_of_a_namespace_gains_only_the_right_to_look(cluster: &Cluster) -> Result<()> {
    let release = cluster.release(OLM);
    release.deploy("install", &json!({}), &[]).await?;
    for role in ["view", "edit", "admin"] {
        let selector = format!("app.kubernetes.io/name={OLM},rbac.authorization.k8s.io/aggregate-to-{role}=true");
        let aggregated = cluster.list(kind::CLUSTER_ROLE, "", &selector).await?;
        assert_eq!(aggregated.len(), 1, "{role}");
        for rule in items(&aggregated[0], "/rules") {
            assert_eq!(rule["verbs"], json!(["get", "list", "watch"]), "{role}");
        }
    }
    release.helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

async fn a_live_rival_is_refused(cluster: &Cluster) -> Result<()> {
    let metadata = json!({"name": "upstream", "labels": {"app": "olm-operator"}});
    let spec = olm::deployment_spec("olm-operator", "example.test/olm:1");
    let rival = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
    cluster.create("default", rival).await?;
    let release = cluster.release(OLM);
    let refusal = release.deploy("install", &json!({}), &[]).await.err().context("it was accepted")?.to_string();
    assert!(refusal.contains("kubectl -n default scale deployment upstream --replicas=0"), "{refusal}");

    cluster.patch(kind::DEPLOYMENT, "default", "upstream", json!({"spec": {"replicas": 0}})).await?;
    release.deploy("install", &json!({}), &["--dry-run=server"]).await.map(drop)
}

async fn every_option_is_accepted_under_the_restricted_profile(cluster: &Cluster) -> Result<()> {
    for Kind(_, kind) in [SERVICE_MONITOR, PROMETHEUS_RULE] {
        let mut crd = olm::crd("", &["v1"]);
        let plural = format!("{}s", kind.to_lowercase());
        crd["metadata"]["name"] = json!(format!("{plural}.monitoring.coreos.com"));
        crd["spec"]["group"] = json!("monitoring.coreos.com");
        crd["spec"]["names"] = json!({"plural": plural, "kind": kind});
        cluster.apply_crd(crd).await?;
    }
    let values = json!({
        "image": {"tag": 20260101},
        "imagePullSecrets": [{"name": "registry"}],
        "annotations": {"all": {"example.com/team": "a: b\n"}},
        "podLabels": {"tier": 1234567},
        "podAnnotations": {"prometheus.io/scrape": true, "example.com/ticket": 12345678},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "system-cluster-critical",
        "extraEnv": [{"name": "A", "value": "b"}],
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true, "runbookUrl": "https://example.com/r", "disabled": ["CsvStuck"]},
        "grafanaDashboard": {"enabled": true},
        "networkPolicy": {"enabled": true, "metricsFrom": [{"podSelector": {}}], "extraEgress": [{"ports": [{"port": 1}]}]},
        "podDisruptionBudget": {"enabled": true, "maxUnavailable": "50%"},
    });
    let runbooks = std::fs::read_to_string(paths::workspace("docs/on-call/runbooks.md"))?;
    for chart in [OLM, DNS] {
        let mut lint = cluster.command(Tool::Helm.path().await?);
        output(lint.args(["lint", "--strict", "--set=image.repository=a"]).arg(paths::workspace("charts").join(chart)))
            .await?;
        cluster.release(chart).deploy("install", &values, &[]).await?;
        let pod = eventually("a pod to be admitted", async || {
            cluster.list(kind::POD, chart, "tier=1234567").await?.pop().context("there is none")
        });
        let pod = pod.await?;
        assert_eq!(text(&pod, "/spec/containers/0/image"), format!("example.test/{chart}:20260101"));
        assert_eq!(pod["metadata"]["annotations"]["example.com/ticket"], "12345678");

        let monitor = cluster.get(SERVICE_MONITOR, chart, chart).await?;
        let selector = monitor["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let selector: Vec<_> = selector.map(|(key, value)| format!("{key}={}", text(value, ""))).collect();
        let services = cluster.list(kind::SERVICE, chart, &selector.join(",")).await?;
        assert_eq!(services[0]["spec"]["ports"][0]["name"], monitor["spec"]["endpoints"][0]["port"]);

        let rules = cluster.get(PROMETHEUS_RULE, chart, chart).await?;
        let rules = items(&rules, "/spec/groups/0/rules");
        assert!(rules.len() > 1 && rules.iter().all(|rule| rule["alert"] != "CsvStuck"));
        for rule in rules {
            let alert = text(rule, "/alert");
            assert_eq!(
                text(rule, "/annotations/runbook_url"),
                format!("https://example.com/r#{}", alert.to_lowercase())
            );
            assert!(runbooks.lines().any(|line| line == format!("## {alert}")), "{alert} has no runbook");
        }

        let dashboard = cluster.get(kind::CONFIG_MAP, chart, &format!("{chart}-dashboard")).await?;
        let dashboard: Value = serde_json::from_str(text(&dashboard, &format!("/data/{chart}.json")))?;
        assert_eq!(text(&dashboard, "/uid"), format!("steward-{chart}"));
    }
    the_service_monitor_sends_a_token_that_can_only_scrape(cluster, OLM).await?;
    cluster.release(OLM).helm("uninstall", &[NO_HOOKS]).await.map(drop)
}

async fn the_service_monitor_sends_a_token_that_can_only_scrape(cluster: &Cluster, chart: &str) -> Result<()> {
    let monitor = cluster.get(SERVICE_MONITOR, chart, chart).await?;
    assert_eq!(text(&monitor, "/spec/endpoints/0/scheme"), "https");
    let secret = text(&monitor, "/spec/endpoints/0/authorization/credentials/name");
    let secret = cluster.get(kind::SECRET, chart, secret).await?;
    let account = text(&secret, "/metadata/annotations/kubernetes.io~1service-account.name");
    let account = format!("--as=system:serviceaccount:{chart}:{account}");
    eventually("the right to scrape", async || cluster.kubectl(&["auth", "can-i", &account, "get", "/metrics"]).await)
        .await?;
    assert!(!is_allowed(cluster, &account, &format!("list pods --namespace={chart}")).await?);
    Ok(())
}

/// Asks `kubectl auth can-i`, which also exits with a failure when its answer is no.
async fn is_allowed(cluster: &Cluster, as_account: &str, request: &str) -> Result<bool> {
    let question: Vec<_> = ["auth", "can-i", as_account].into_iter().chain(request.split(' ')).collect();
    match cluster.kubectl(&question).await {
        Ok(_) => Ok(true),
        Err(error) if error.to_string().lines().any(|line| line == "no") => Ok(false),
        Err(error) => Err(error),
    }
}

async fn the_dns_operator_gets_no_more_than_it_uses(cluster: &Cluster) -> Result<()> {
    let values = json!({
        "dns": {"service": "kube-system/kube-dns"},
        "probeServers": ["192.0.2.1:5300", "[2001:db8::1]:5301", "2001:db8::99"],
        "networkPolicy": {"enabled": true},
    });
    cluster.release(DNS).deploy("upgrade", &values, &[]).await?;
    let policy = cluster.get(Kind("networking.k8s.io/v1", "NetworkPolicy"), DNS, DNS).await?;
    let udp = items(&policy, "/spec/egress/1/ports").iter().filter(|port| port["protocol"] == "UDP");
    assert_eq!(udp.map(|port| &port["port"]).collect::<Vec<_>>(), [53, 5353, 5300, 5301]);

    let account = format!("--as=system:serviceaccount:{DNS}:{DNS}");
    for (request, allowed) in [
        ("list pods --namespace=kube-system", true),
        ("list pods --namespace=default", false),
        ("list secrets --namespace=kube-system", false),
        ("list configmaps --namespace=kube-system", false),
        ("update dnsreports/cluster --subresource=status", true),
        ("update dnsreports/other --subresource=status", false),
        ("patch leases/kube-scheduler --namespace=kube-system", false),
    ] {
        eventually(request, async || {
            ensure!(is_allowed(cluster, &account, request).await? == allowed, "the answer should be {allowed}");
            Ok(())
        })
        .await?;
    }
    cluster.release(DNS).helm("uninstall", &[]).await.map(drop)
}

async fn bad_values_are_named(cluster: &Cluster) -> Result<()> {
    for (chart, values, named) in [
        (OLM, json!({"replicas": 2}), "replicas"),
        // As a number, 1.10 has already become 1.1.
        (OLM, json!({"image": {"tag": 1.10}}), "/image/tag"),
        (DNS, json!({"probeInterval": "10"}), "/probeInterval"),
        (DNS, json!({"profile": "openshift"}), "needs openshift.coreDNSImage"),
        (DNS, json!({"thresholds": {"maxLossPercent": 101}}), "/thresholds/maxLossPercent"),
    ] {
        let refusal =
            cluster.release(chart).deploy("template", &values, &[]).await.err().context("it was accepted")?.to_string();
        // Helm 4 names a value by its JSON pointer, and Helm 3 with dots.
        let printed = refusal.split_once('\n').unwrap_or_default().1;
        let dotted = named.trim_start_matches('/').replace('/', ".");
        assert!(printed.contains(named) || printed.contains(&format!("- {dotted}: ")), "{refusal}");
    }
    let mut helm = cluster.command(Tool::Helm.path().await?);
    let refusal = output(helm.arg("template").arg(paths::workspace("charts/olm-operator")))
        .await
        .err()
        .context("it was accepted")?;
    assert!(refusal.to_string().contains("cargo xtask image --push"), "{refusal}");
    Ok(())
}

async fn the_plain_manifests_apply(cluster: &Cluster) -> Result<()> {
    let folder = paths::workspace("deploy").display().to_string();
    cluster.kubectl(&["apply", "--server-side", "--warnings-as-errors", "--filename", &folder]).await?;
    for name in [OLM, DNS] {
        cluster.wait_for(kind::DEPLOYMENT, name, name, |deployment| deployment["status"]["readyReplicas"] == 1).await?;
    }
    Ok(())
}
