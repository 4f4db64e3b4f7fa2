//! Taking over from upstream's `olm-operator`, on its own CRDs if they are at hand.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::api::PostParams;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::{Cluster, Kind, Workloads, items, kind, olm::Csv, paths, text};

use super::app::{App, CSV_CONTAINER, CSV_POD, POD, VALIDATING, image, object, owner_labels, uid, variable};

#[tokio::test]
async fn what_upstream_installed_is_taken_over_as_it_is() -> Result<()> {
    let cluster = Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds(paths::reference_crds().map_or("deploy/crds/olm".into(), |crds| crds.join("olm"))).await?;
    let (plain, edited) =
        tokio::try_join!(Inheritance::leave(&cluster, "plain"), Inheritance::leave(&cluster, "edited"))?;
    edited.app.kubectl("set image deployment/edited manager=example.test/hotfix:1").await?;
    let mut operator = cluster.olm_operator().start().await?;

    no_pod_restarts_and_an_upgrade_removes_what_upstream_set(&plain).await?;
    an_edit_is_reported_and_kept(&edited).await?;
    operator.restart().await?;
    the_edit_goes_when_the_wanted_spec_changes(&edited).await
}

async fn no_pod_restarts_and_an_upgrade_removes_what_upstream_set(left: &Inheritance) -> Result<()> {
    let app = &left.app;
    app.wait_for(kind::CSV, &left.csv, |csv| csv["status"]["requirementStatus"].is_array()).await?;
    app.stays(kind::DEPLOYMENT, app.name, |now| now["metadata"]["generation"] == 1).await?;
    assert_eq!(app.deployment().await?["metadata"]["labels"]["olm.deployment-spec-hash"], "upstreams");
    let csv = app.get(kind::CSV, &left.csv).await?;
    assert!(csv["status"]["phase"] == "Succeeded" && items(&csv, "/status/conditions").is_empty(), "{}", csv["status"]);
    let hooks = app.owns(kind::VALIDATING_WEBHOOKS, &left.csv, 1).await?;
    assert_eq!((uid(&hooks[0]), &hooks[0]["webhooks"]), (uid(&left.webhooks), &left.webhooks["webhooks"]));

    app.upgrade(app.csv(2)).await?;
    let now = app.deployment().await?;
    assert_eq!((variable(&now, "LEGACY"), image(&now)), (None, "example.test/pause:2.0.0"));
    for place in [format!("{POD}/volumes"), format!("{POD}/nodeSelector"), format!("/spec/template{CA_HASH}")] {
        assert_eq!(now.pointer(&place), None, "{place}");
    }
    app.owns(kind::VALIDATING_WEBHOOKS, &left.csv, 0).await.map(drop)
}

async fn an_edit_is_reported_and_kept(left: &Inheritance) -> Result<()> {
    let app = &left.app;
    app.says(&left.csv, "InstallSucceeded", "spec.template.spec.containers[manager].image").await?;
    // A later edit is put back, and the earlier one is not put back along with it.
    app.kubectl("set env deployment/edited LEGACY=changed").await?;
    let now = app.deployment_with(|now| variable(now, "LEGACY") == Some("1")).await?;
    assert_eq!(image(&now), "example.test/hotfix:1");
    Ok(())
}

async fn the_edit_goes_when_the_wanted_spec_changes(left: &Inheritance) -> Result<()> {
    let app = &left.app;
    app.stays(kind::DEPLOYMENT, app.name, |now| image(now) == "example.test/hotfix:1").await?;
    app.subscribe(json!({"env": [{"name": "NEW", "value": "1"}]}), json!({"installedCSV": left.csv})).await?;
    app.runs_image("example.test/pause:1.0.0").await?;
    let is_clean = |csv: &Value| csv["status"]["message"] == "install strategy completed with no errors";
    app.wait_for(kind::CSV, &left.csv, is_clean).await.map(drop)
}

const CA_HASH: &str = "/metadata/annotations/olmcahash";

/// A Succeeded CSV with a webhook and its objects, written the way upstream writes them.
struct Inheritance {
    app: App,
    csv: String,
    webhooks: Value,
}

impl Inheritance {
    async fn leave(cluster: &Cluster, name: &'static str) -> Result<Self> {
        let app = App::new(cluster, name).await?;
        let membership =
            json!({"olm.operatorGroup": "group", "olm.operatorNamespace": name, "olm.targetNamespaces": name});
        let csv = app
            .csv(1)
            .webhook(VALIDATING)
            .set(&format!("{CSV_CONTAINER}/env"), json!([{"name": "LEGACY", "value": "1"}]))
            .set(&format!("{CSV_POD}/nodeSelector"), json!({"disk": "fast"}))
            .set("/metadata/annotations", membership)
            .set("/metadata/finalizers", json!(["operators.coreos.com/csv-cleanup"]));
        let csv_name = app.submit(csv.clone()).await?;
        let status = json!({"phase": "Succeeded", "reason": "InstallSucceeded"});
        let stored = cluster.set_status(kind::CSV, name, &csv_name, status).await?;
        let owners = json!([{
            "apiVersion": kind::CSV.0, "kind": kind::CSV.1, "name": csv_name, "uid": uid(&stored),
            "controller": false, "blockOwnerDeletion": false,
        }]);
        let labels = |key: &str, value: &str| {
            let mut labels = owner_labels(name, &csv_name);
            labels["olm.managed"] = json!("true");
            labels[key] = json!(value);
            labels
        };

        let (ca, data) = certificate(name)?;
        let ca_hash = hex::encode(Sha256::digest(&ca));
        let metadata = json!({"labels": {"olm.managed": "true"}, "annotations": {"olmcahash": ca_hash}, "ownerReferences": owners});
        let secret = json!({"metadata": metadata, "type": "kubernetes.io/tls", "stringData": data});
        create_as_upstream(cluster, kind::SECRET, name, object(kind::SECRET, &app.secret_name(), secret)).await?;

        let metadata = json!({"labels": labels("olm.deployment-spec-hash", "upstreams"), "ownerReferences": owners});
        let deployment = json!({"metadata": metadata, "spec": deployment_spec(&app, &csv, &ca_hash)});
        create_as_upstream(cluster, kind::DEPLOYMENT, name, object(kind::DEPLOYMENT, name, deployment)).await?;
        app.deployment_with(|deployment| deployment["status"]["readyReplicas"] == 1).await?;

        let description = &csv.body["spec"]["webhookdefinitions"][0];
        let hook_name = text(description, "/generateName");
        let mut hook_labels = labels("olm.webhook-description-generate-name", hook_name);
        hook_labels["olm.webhook-description-hash"] =
            json!(olm_api::hash::webhook_hash(&serde_json::from_value(description.clone())?));
        let group_label = format!("olm.operatorgroup.uid/{}", uid(&app.get(kind::OPERATOR_GROUP, "group").await?));
        let service = json!({"namespace": name, "name": format!("{name}-service"), "path": "/admit", "port": 443});
        let webhooks = json!({
            "apiVersion": kind::VALIDATING_WEBHOOKS.0, "kind": kind::VALIDATING_WEBHOOKS.1,
            "metadata": {"generateName": format!("{hook_name}-"), "labels": hook_labels},
            "webhooks": [{
                "name": hook_name, "rules": description["rules"], "failurePolicy": "Fail", "sideEffects": "None",
                "admissionReviewVersions": ["v1"], "namespaceSelector": {"matchLabels": {group_label: ""}},
                "clientConfig": {"service": service, "caBundle": STANDARD.encode(&ca)},
            }],
        });
        let webhooks = create_as_upstream(cluster, kind::VALIDATING_WEBHOOKS, "", webhooks).await?;
        Ok(Self { app, csv: csv_name, webhooks })
    }
}

async fn create_as_upstream(cluster: &Cluster, kind: Kind<'_>, namespace: &str, body: Value) -> Result<Value> {
    let params = PostParams { dry_run: false, field_manager: Some("olm".into()) };
    Ok(json!(cluster.api(kind, namespace).create(&params, &serde_json::from_value(body)?).await?))
}

/// A CA's certificate, and the content of a Secret for the app's Service.
fn certificate(app: &str) -> Result<(String, Value)> {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate()?)?;
    let hosts = ["", ".svc", ".svc.cluster.local"].map(|suffix| format!("{app}-service.{app}{suffix}"));
    let key = rcgen::KeyPair::generate()?;
    let leaf = rcgen::CertificateParams::new(hosts)?.signed_by(&key, &authority)?;
    Ok((authority.pem(), json!({"tls.crt": leaf.pem(), "tls.key": key.serialize_pem(), "olmCAKey": authority.pem()})))
}

fn deployment_spec(app: &App, csv: &Csv, ca_hash: &str) -> Value {
    let mut spec = csv.body["spec"]["install"]["spec"]["deployments"][0]["spec"].clone();
    spec["revisionHistoryLimit"] = json!(1);
    spec["template"]["metadata"]["annotations"] = csv.body["metadata"]["annotations"].clone();
    spec["template"]["metadata"]["annotations"]["olmcahash"] = json!(ca_hash);
    let pod = &mut spec["template"]["spec"];
    pod["volumes"] = json!([("apiservice-cert", "apiserver"), ("webhook-cert", "tls")].map(|(name, file)| {
        let files = ["crt", "key"].map(|end| json!({"key": format!("tls.{end}"), "path": format!("{file}.{end}")}));
        json!({"name": name, "secret": {"secretName": app.secret_name(), "items": files}})
    }));
    pod["containers"][0]["volumeMounts"] = json!([
        {"name": "apiservice-cert", "mountPath": "/apiserver.local.config/certificates"},
        {"name": "webhook-cert", "mountPath": "/tmp/k8s-webhook-server/serving-certs"},
    ]);
    pod["containers"][0]["env"] = json!([
        {"name": "LEGACY", "value": "1"},
        {"name": "OPERATOR_CONDITION_NAME", "value": csv.body["metadata"]["name"]},
    ]);
    spec
}
