//! Two operators are installed, upgraded, given new certificates and removed, while a third must not notice.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{Cluster, Workloads, condition, eventually, items, kind, olm, text};

use super::{
    inventory::Inventory,
    seeds,
    storm::{Exposed, Incident, Weather},
};

/// Watches its own namespace and `customers`, and has an admission webhook and cluster-wide rights.
const TENANT: &str = "tenant";
/// Watches every namespace, and has a conversion webhook.
const GLOBAL: &str = "global";
/// Healthy from the start, and never changed.
const BYSTANDER: &str = "bystander";
/// A namespace that is deleted while an install in it is under way.
const DOOMED: &str = "doomed";
const CLUSTER_OPERATOR: &str = "operator-lifecycle-manager";

#[derive(Clone, Copy, Debug)]
enum Stage {
    Install,
    Upgrade,
    Rotate,
    Uninstall,
}

#[tokio::test]
async fn olm_operator_loses_and_leaks_nothing_under_faults() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    cluster.apply_crds("deploy/crds/openshift").await?;
    let launch = cluster.olm_operator().args(["--writeStatusName", CLUSTER_OPERATOR]);
    let mut exposed = Exposed::start(&cluster, launch).await?;
    furnish(&cluster).await?;
    exposed.at_rest(&cluster).await?;
    let inventory = Inventory::take(&cluster).await?;
    let bystander = bystander_state(&cluster).await?;

    for seed in seeds()? {
        let lifetime = async {
            live_through(seed, &cluster, &mut exposed).await?;
            inventory.restored(&cluster).await?;
            let available = |status: &Value| condition(status, "Available")["status"] == "True";
            cluster.wait_for(kind::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR, available).await?;
            exposed.at_rest(&cluster).await?;
            let now = bystander_state(&cluster).await?;
            ensure!(now == bystander, "a healthy operator was disturbed: from {bystander:#} to {now:#}");
            Ok(())
        };
        lifetime.await.with_context(|| format!("seed {seed}; logs are in {}", cluster.sandbox().logs().display()))?;
        println!("seed {seed} held, after {} kills in all", exposed.kills);
    }
    Ok(())
}

fn release(app: &str, version: &str) -> olm::Csv {
    let csv = olm::csv(app, version);
    match app {
        GLOBAL => csv.webhook("ConversionWebhook"),
        _ => csv
            .webhook("ValidatingAdmissionWebhook")
            .cluster_rules(json!([{"verbs": ["get"], "apiGroups": [""], "resources": ["nodes"]}])),
    }
}

async fn furnish(cluster: &Cluster) -> Result<()> {
    cluster.create_namespace("customers").await?;
    cluster.namespace_with_group(TENANT, json!({"targetNamespaces": [TENANT, "customers"]})).await?;
    cluster.namespace_with_group(GLOBAL, json!({})).await?;
    for app in [TENANT, GLOBAL, DOOMED] {
        cluster.apply_crd(olm::crd(app, &["v1", "v2"])).await?;
    }
    cluster.tenant(BYSTANDER).await?;
    cluster.install(BYSTANDER, release(BYSTANDER, "1.0.0")).await?;
    // Somebody else's webhook for the tenant's API, which nothing answers.
    let hook = json!({
        "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": TENANT, "name": "dead"}},
        "rules": [{"operations": ["*"], "apiGroups": ["tenant.example.com"], "apiVersions": ["*"], "resources": ["*"]}],
    });
    let version = kind::VALIDATING_WEBHOOKS.0;
    let kind = kind::VALIDATING_WEBHOOKS.1;
    let configuration = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "dead"}, "webhooks": [hook]});
    cluster.create("", configuration).await.map(drop)
}

/// What would change if the bystander were restarted, given new certificates, or taken through another phase.
async fn bystander_state(cluster: &Cluster) -> Result<Value> {
    let csv = cluster.get(kind::CSV, BYSTANDER, "bystander.v1.0.0").await?;
    let deployment = cluster.get(kind::DEPLOYMENT, BYSTANDER, BYSTANDER).await?;
    Ok(json!([csv["status"]["phase"], csv["status"]["conditions"], deployment["spec"]]))
}

async fn live_through(seed: u64, cluster: &Cluster, exposed: &mut Exposed) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let mut incidents = [
        Incident::outage(seed),
        Incident::CrdRemoved("operators.operators.coreos.com"),
        Incident::CrdRemoved("olmconfigs.operators.coreos.com"),
        Incident::CrdRemoved("clusteroperators.config.openshift.io"),
    ];
    rng.shuffle(&mut incidents);
    let mut weathers = [Weather::Kills { at_most_every: 20 }, Weather::BadNetwork].repeat(2);
    rng.shuffle(&mut weathers);

    // Somebody else's aggregated API, which nothing answers. Kubernetes finishes deleting no namespace while it exists.
    let spec = json!({
        "group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": TENANT, "name": "dead"},
    });
    let dead = "v1.dead.example.com";
    let api =
        json!({"apiVersion": kind::API_SERVICE.0, "kind": "APIService", "metadata": {"name": dead}, "spec": spec});
    cluster.create("", api).await?;

    let stages = [Stage::Install, Stage::Upgrade, Stage::Rotate, Stage::Uninstall];
    for ((stage, incident), weather) in stages.into_iter().zip(incidents).zip(weathers) {
        if let Stage::Uninstall = stage {
            cluster.get(kind::API_SERVICE, "", dead).await?;
            cluster.delete(kind::API_SERVICE, "", dead).await?;
        }
        let moment = rng.fork();
        let work = async {
            let certificates = stage.begin(cluster).await?;
            incident.strike(cluster, moment).await?;
            stage.finish(cluster, &certificates).await
        };
        exposed.during(weather, rng.fork(), work).await.with_context(|| format!("{stage:?} with {incident:?}"))?;
    }
    Ok(())
}

fn secret_of(app: &str) -> String {
    format!("{app}-service-cert")
}

impl Stage {
    /// Does the user's part. For a rotation, returns the certificates that are to go.
    async fn begin(self, cluster: &Cluster) -> Result<Vec<Value>> {
        let mut certificates = Vec::new();
        for app in [TENANT, GLOBAL] {
            match self {
                Self::Install => drop(cluster.submit(app, release(app, "1.0.0")).await?),
                Self::Upgrade => drop(cluster.submit(app, release(app, "1.1.0").replaces("1.0.0")).await?),
                Self::Rotate => {
                    let request = json!({"metadata": {"annotations": {"steward.dev/rotate": "true"}}});
                    let secret = cluster.patch(kind::SECRET, app, &secret_of(app), request).await?;
                    certificates.push(secret["data"]["tls.crt"].clone());
                }
                Self::Uninstall => cluster.delete(kind::CSV, app, &format!("{app}.v1.1.0")).await?,
            }
        }
        if let Self::Uninstall = self {
            cluster.namespace_with_group(DOOMED, json!({"targetNamespaces": [DOOMED]})).await?;
            cluster.submit(DOOMED, release(DOOMED, "1.0.0")).await?;
            cluster.wait_for(kind::CSV, DOOMED, "doomed.v1.0.0", |csv| csv["status"]["phase"].is_string()).await?;
            cluster.delete(kind::NAMESPACE, "", DOOMED).await?;
        }
        Ok(certificates)
    }

    async fn finish(self, cluster: &Cluster, old_certificates: &[Value]) -> Result<()> {
        for app in [TENANT, GLOBAL] {
            match self {
                Self::Install => running(cluster, app, "1.0.0").await?,
                Self::Upgrade => {
                    cluster.wait_gone(kind::CSV, app, &format!("{app}.v1.0.0")).await?;
                    running(cluster, app, "1.1.0").await?;
                }
                Self::Rotate => {
                    let reissued = |secret: &Value| !old_certificates.contains(&secret["data"]["tls.crt"]);
                    cluster.wait_for(kind::SECRET, app, &secret_of(app), reissued).await?;
                    running(cluster, app, "1.1.0").await?;
                }
                Self::Uninstall => {
                    cluster.wait_gone(kind::CSV, app, &format!("{app}.v1.1.0")).await?;
                    let unhooked = |crd: &Value| crd["spec"]["conversion"]["strategy"] == "None";
                    cluster.wait_for(kind::CRD, "", &format!("widgets.{app}.example.com"), unhooked).await?;
                    cluster.wait_gone(kind::NAMESPACE, "", DOOMED).await?;
                }
            }
        }
        Ok(())
    }
}

/// Waits until this version has succeeded without ever failing, and its pods, webhook and copy all agree with it.
async fn running(cluster: &Cluster, app: &str, version: &str) -> Result<()> {
    let name = format!("{app}.v{version}");
    eventually(&format!("{name} to be running"), async || {
        let secret = cluster.get(kind::SECRET, app, &secret_of(app)).await?;
        let pod = &cluster.get(kind::DEPLOYMENT, app, app).await?["spec"]["template"];
        ensure!(text(pod, "/spec/containers/0/image").ends_with(version), "the pods are {pod}");
        let hash = "/metadata/annotations/olmcahash";
        ensure!(!text(&secret, hash).is_empty(), "the Secret has no hash");
        ensure!(text(pod, hash) == text(&secret, hash), "the pods have another certificate than the Secret");
        let trusted = if app == GLOBAL {
            let crd = cluster.get(kind::CRD, "", "widgets.global.example.com").await?;
            vec![crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].clone()]
        } else {
            let hooks = cluster.list(kind::VALIDATING_WEBHOOKS, "", &format!("olm.owner.namespace={app}")).await?;
            hooks.iter().map(|hook| hook["webhooks"][0]["clientConfig"]["caBundle"].clone()).collect()
        };
        ensure!(trusted == [secret["data"]["olmCAKey"].clone()], "the webhook's CAs are not the Secret's: {trusted:?}");
        Ok(())
    })
    .await?;
    let csv = cluster.wait_phase(app, &name, "Succeeded").await?;
    let history = items(&csv, "/status/conditions");
    ensure!(history.iter().all(|entry| entry["phase"] != "Failed"), "{name} was marked Failed: {:#}", json!(history));
    cluster.wait_phase("customers", &name, "Succeeded").await.map(drop)
}
