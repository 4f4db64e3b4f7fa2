//! `status` on operators that run, and on each way of being stuck.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, eventually, items, kind, olm, text};

use super::{FAILED, User, install::install};

/// Waits until `status` blames an object whose name and problem contain these words, and returns the next step.
pub async fn blocked_by(user: &User, csv: &str, object: &str, problem: &str) -> Result<String> {
    eventually(&format!("{csv} to be blocked by {object}"), async || {
        let run = user.run(&["status", csv, "-o", "json"]).await?;
        assert_eq!(run.writes.count(), 0, "{}", run.writes);
        let report: Value = serde_json::from_str(&run.stdout).context(run.text)?;
        let blockers = items(&report, "/operators/0/blockers");
        let fits = |it: &&Value| text(it, "/object").contains(object) && text(it, "/problem").contains(problem);
        let step = text(blockers.iter().find(fits).with_context(|| format!("{report:#}"))?, "/nextStep");
        ensure!(!step.is_empty(), "no next step in {report:#}");
        Ok(step.to_owned())
    })
    .await
}

/// Submits the app's CSV as a catalog would, and checks the blame and a word of the next step.
async fn stuck(user: &User, csv: olm::Csv, [object, problem, step]: [&str; 3]) -> Result<()> {
    let name = user.cluster.submit(&user.namespace, csv).await?;
    let next = blocked_by(user, &name, object, problem).await?;
    ensure!(next.contains(step), "{object} {problem}: {next}");
    Ok(())
}

async fn tenant(app: &str) -> Result<User> {
    let user = User::of(app).await?;
    user.cluster.tenant(app).await?;
    Ok(user)
}

#[tokio::test]
async fn a_running_operator_is_listed_and_shown_with_all_its_parts() -> Result<()> {
    let user = User::of("shown").await?;
    let app = "shown";
    let csv = olm::csv(app, "1.0.0").webhook("ValidatingAdmissionWebhook");
    install(&user, &[&user.bundle(csv, &[olm::crd(app, &["v1"])])?]).await?.succeeds();

    let listed = user.run(&["status"]).await?.succeeds();
    let row: Vec<_> = listed.stdout.lines().skip(1).flat_map(str::split_whitespace).collect();
    assert_eq!(row, [app, "shown.v1.0.0", "1.0.0", app, "Succeeded"]);
    let elsewhere = user.in_namespace("default");
    elsewhere.run(&["status", "-A", "-o", "yaml"]).await?.ends(0, &["name: shown.v1.0.0"]);
    elsewhere.run(&["status", app]).await?.ends(FAILED, &["shown is not installed in namespace default"]);

    let pods = user.cluster.list(kind::POD, app, "").await?;
    let parts = [
        "CustomResourceDefinition widgets.shown.example.com: met",
        &format!("Pod {}: ready", text(&pods[0], "/metadata/name")),
        "validatingadmissionwebhook.shown.example.com (ValidatingAdmissionWebhook): configured as",
        "Secret shown-service-cert: expires 2",
        "└─ Upgrade chain\n   └─ shown.v1.0.0: Succeeded",
        "Nothing blocks it.",
    ];
    user.run(&["status", app]).await?.ends(0, &parts).without_writing();
    Ok(())
}

#[tokio::test]
async fn a_group_that_is_missing_doubled_or_unfit_is_named() -> Result<()> {
    let user = User::of("grouped").await?;
    let app = "grouped";
    let cluster = &user.cluster;
    let name = "grouped.v1.0.0";
    cluster.create_namespace(app).await?;
    cluster.apply_crd(olm::crd(app, &["v1"])).await?;
    let csv = olm::csv(app, "1.0.0").set("/spec/installModes", json!([{"type": "OwnNamespace", "supported": true}]));
    stuck(&user, csv, ["Namespace grouped", "needs an OperatorGroup", "create one"]).await?;
    user.run(&["status", app]).await?.ends(0, &["Blocked by: Namespace grouped needs", "Next step:  create one"]);

    cluster.create(app, olm::group(json!({"selector": {"matchLabels": {"no": "such"}}}))).await?;
    blocked_by(&user, name, "OperatorGroup", "selects no namespace").await?;
    let retarget = async |spec| cluster.patch(kind::OPERATOR_GROUP, app, "group", json!({"spec": spec})).await;
    retarget(json!({"targetNamespaces": ["grouped-far"]})).await?;
    blocked_by(&user, name, "OperatorGroup", "SingleNamespace").await?;
    retarget(json!({"targetNamespaces": [app], "staticProvidedAPIs": true})).await?;
    blocked_by(&user, name, "OperatorGroup", "does not list Widget.v1.grouped.example.com").await?;
    retarget(json!({"staticProvidedAPIs": false, "serviceAccountName": "installer"})).await?;
    blocked_by(&user, name, "ServiceAccount grouped/installer", "").await?;

    let mut second = olm::group(json!({"targetNamespaces": [app]}));
    second["metadata"]["name"] = json!("second");
    cluster.create(app, second).await?;
    blocked_by(&user, name, "Namespace grouped", "group, second").await.map(drop)
}

#[tokio::test]
async fn each_unmet_requirement_is_named() -> Result<()> {
    let user = tenant("lacking").await?;
    let app = "lacking";
    let api =
        |group: &str| json!([{"name": format!("things.{group}"), "group": group, "version": "v1", "kind": "Thing"}]);
    let csv = olm::csv(app, "1.0.0")
        .set("/spec/minKubeVersion", json!("9.0.0"))
        .set("/spec/customresourcedefinitions/required", api("crd.example.com"))
        .set("/spec/apiservicedefinitions/required", api("aggregated.example.com"))
        .set("/spec/nativeAPIs", api("native.example.com"));
    // Created bare, it has neither its ServiceAccount nor its rights.
    user.cluster.create(app, csv.body).await?;
    for object in
        ["Kubernetes", "things.crd.example.com", "v1.aggregated.example.com", "native.example.com", "ServiceAccount"]
    {
        blocked_by(&user, app, object, "").await?;
    }
    user.cluster.create(app, json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": app}})).await?;
    blocked_by(&user, app, "ServiceAccount lacking/lacking", "configmaps").await.map(drop)
}

#[tokio::test]
async fn a_workload_that_does_not_come_up_is_named() -> Result<()> {
    let pod = format!("{}/template/spec", olm::DEPLOYMENT_SPEC);
    let csv = olm::csv("unpulled", "1.0.0").image("example.test/broken:1");
    stuck(&tenant("unpulled").await?, csv, ["Pod unpulled/unpulled-", "example.test/broken:1", "image"]).await?;
    let csv = olm::csv("podless", "1.0.0").set(&format!("{pod}/priorityClassName"), json!("unheard-of"));
    stuck(&tenant("podless").await?, csv, ["Deployment podless/podless", "unheard-of", ""]).await?;
    let csv = olm::csv("invalid", "1.0.0").set(&format!("{pod}/restartPolicy"), json!("Never"));
    stuck(&tenant("invalid").await?, csv, ["invalid", "restartPolicy", "correct"]).await?;
    let csv = olm::csv("barred", "1.0.0").webhook("ValidatingAdmissionWebhook");
    let csv = csv.set("/spec/webhookdefinitions/0/rules/0/apiGroups", json!(["*"]));
    stuck(&tenant("barred").await?, csv, ["barred.v1.0.0", "all groups", "correct"]).await
}

#[tokio::test]
async fn a_rival_and_a_held_upgrade_are_named() -> Result<()> {
    let user = tenant("holding").await?;
    let app = "holding";
    let first = user.cluster.install(app, olm::csv(app, "1.0.0")).await?;
    let owned = olm::csv(app, "1.0.0").body["spec"]["customresourcedefinitions"].take();
    let rival = || olm::csv("rival", "1.0.0").set("/spec/customresourcedefinitions", owned.clone());
    stuck(&user, rival(), [&first, "already owns widgets.holding.example.com", ""]).await?;
    user.cluster.delete(kind::CSV, app, "rival.v1.0.0").await?;

    let next_door = user.in_namespace("holding-too");
    user.cluster.namespace_with_group("holding-too", json!({"targetNamespaces": [app]})).await?;
    stuck(&next_door, rival(), ["OperatorGroup holding/group", "Widget", "uninstall one"]).await?;

    user.cluster.wait_for(kind::OPERATOR_CONDITION, app, &first, |_| true).await?;
    let hold = json!([{"type": "Upgradeable", "status": "False", "reason": "Migrating", "message": "busy"}]);
    user.cluster.patch(kind::OPERATOR_CONDITION, app, &first, json!({"spec": {"overrides": hold}})).await?;
    stuck(&user, olm::csv(app, "2.0.0").replaces("1.0.0"), ["OperatorCondition", "holds the upgrade", ""]).await
}

#[tokio::test]
async fn with_no_controller_or_no_rights_it_says_so() -> Result<()> {
    let cluster = Cluster::start_with(testbed::Workloads::Untouched).await?;
    let user = User { cluster: cluster.clone(), namespace: "alone".into() };
    user.run(&["status"]).await?.ends(FAILED, &["this cluster has no ClusterServiceVersions", "olm-operator crds"]);
    let crds = cluster.command(testbed::paths::binary("olm-operator")?).arg("crds").output().await?;
    cluster.apply_crds(cluster.sandbox().write("crds.yaml", crds.stdout)?).await?;

    let run = install(&user, &[&user.version("1.0.0")?, "--timeout", "1s"]).await?;
    run.ends(super::TIMED_OUT, &["check that olm-operator runs"]);
    let run = user.run(&["uninstall", "alone", "--timeout", "60s"]).await?;
    run.ends(0, &["Uninstalled alone"]);

    let mut powerless = cluster.command(testbed::paths::binary("olm-operator")?);
    powerless.env("KUBECONFIG", cluster.kubeconfig_without_rights("nobody")?).arg("status");
    user.finish(powerless).await?.ends(FAILED, &["User \"nobody\" cannot list"]);
    Ok(())
}
