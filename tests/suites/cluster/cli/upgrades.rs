//! An upgrade, and going back from one, loses nothing of the user's.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testbed::{kind, olm, text};

use super::{REFUSED, TIMED_OUT, User, install::install, widget};

async fn csv_names(user: &User) -> Result<Vec<String>> {
    let csvs = user.cluster.list(kind::CSV, &user.namespace, "!olm.copiedFrom").await?;
    Ok(csvs.iter().map(|csv| text(csv, "/metadata/name").to_owned()).collect())
}

#[tokio::test]
async fn moving_the_storage_to_a_narrower_version_is_refused() -> Result<()> {
    let user = User::of("narrower").await?;
    let app = "narrower";
    let crd = |versions: &[&str]| {
        let mut crd = olm::crd(app, versions);
        let narrow = versions.iter().position(|name| *name == "v2").unwrap_or_default();
        let spec = json!({"type": "object", "properties": {"a": {"type": "string"}}});
        crd["spec"]["versions"][narrow]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": spec}});
        crd
    };
    install(&user, &[&user.bundle(olm::csv(app, "1.0.0"), &[crd(&["v1", "v2"])])?]).await?.succeeds();
    user.cluster.create(app, widget(app, json!({"a": "1", "b": "precious"}))).await?;

    let moved = user.bundle(olm::csv(app, "2.0.0"), &[crd(&["v2", "v1"])])?;
    let said = ["would drop data: /spec/b of \"narrower/one\""];
    install(&user, &[&moved]).await?.ends(REFUSED, &said).without_writing();
    Ok(())
}

#[tokio::test]
async fn deleting_the_new_csv_leaves_the_old_one_its_cluster_roles() -> Result<()> {
    let user = User::of("rolled").await?;
    let app = "rolled";
    let cluster = &user.cluster;
    let role = |name| json!({"apiVersion": kind::CLUSTER_ROLE.0, "kind": "ClusterRole", "metadata": {"name": name}});
    let binding = json!({
        "apiVersion": kind::CLUSTER_ROLE.0, "kind": "ClusterRoleBinding", "metadata": {"name": app},
        "roleRef": {"kind": "ClusterRole", "name": app},
        "subjects": [{"kind": "ServiceAccount", "name": app, "namespace": "rolled-system"}],
    });
    let objects = [olm::crd(app, &["v1"]), role(app), binding, role("rolled-only-new")];
    let first = user.bundle(olm::csv(app, "1.0.0"), &objects[..3])?;
    install(&user, &[&first])
        .await?
        .ends(0, &["warning: ClusterRoleBinding rolled names the ServiceAccount rolled-system/"]);
    let binding = cluster.get(kind::CLUSTER_ROLE_BINDING, "", app).await?;
    assert_eq!(binding["subjects"][0]["namespace"], app);
    let role = cluster.get(kind::CLUSTER_ROLE, "", app).await?;

    let broken = user.bundle(olm::csv(app, "2.0.0").image("example.test/broken:2"), &objects)?;
    install(&user, &[&broken, "--timeout", "1s"]).await?.ends(TIMED_OUT, &[]);
    cluster.wait_phase(app, "rolled.v2.0.0", "Installing").await?;
    cluster.delete(kind::CSV, app, "rolled.v2.0.0").await?;
    cluster.wait_gone(kind::CSV, app, "rolled.v2.0.0").await?;
    cluster.wait_phase(app, "rolled.v1.0.0", "Succeeded").await?;
    assert_eq!(cluster.find(kind::CLUSTER_ROLE, "", "rolled-only-new").await?, None);

    // The very same objects also last through an upgrade that works, and then go with its CSV.
    install(&user, &[&user.bundle(olm::csv(app, "3.0.0"), &objects[..3])?]).await?.succeeds();
    for (kind, before) in [(kind::CLUSTER_ROLE, role), (kind::CLUSTER_ROLE_BINDING, binding)] {
        assert_eq!(cluster.get(kind, "", app).await?["metadata"]["uid"], before["metadata"]["uid"]);
    }
    cluster.delete(kind::CSV, app, "rolled.v3.0.0").await?;
    cluster.wait_gone(kind::CLUSTER_ROLE, "", app).await?;
    cluster.wait_gone(kind::CLUSTER_ROLE_BINDING, "", app).await
}

#[tokio::test]
async fn a_binding_that_changes_its_role_is_made_again() -> Result<()> {
    let user = User::of("rebound").await?;
    for (version, role) in [("1.0.0", "view"), ("2.0.0", "edit")] {
        let binding = json!({
            "apiVersion": kind::ROLE.0, "kind": "RoleBinding", "metadata": {"name": "extra"},
            "roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "ServiceAccount", "name": "rebound"}],
        });
        let bundle = user.bundle(olm::csv("rebound", version), &[olm::crd("rebound", &["v1"]), binding])?;
        install(&user, &[&bundle]).await?.succeeds();
        assert_eq!(user.cluster.get(kind::ROLE_BINDING, "rebound", "extra").await?["roleRef"]["name"], role);
    }
    Ok(())
}

#[tokio::test]
async fn the_conversion_follows_the_bundle() -> Result<()> {
    let user = User::of("repointed").await?;
    let app = "repointed";
    let through = |service: &str| {
        let mut crd = olm::crd(app, &["v1", "v2"]);
        let client = json!({"service": {"name": service, "namespace": app}});
        crd["spec"]["conversion"] =
            json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
        crd
    };
    let versions = [
        (olm::csv(app, "1.0.0"), through("old"), "old"),
        (olm::csv(app, "2.0.0"), through("new"), "new"),
        (olm::csv(app, "3.0.0").webhook("ConversionWebhook"), through("placeholder"), "repointed-service"),
        (olm::csv(app, "4.0.0"), through("own"), "own"),
        (olm::csv(app, "5.0.0"), olm::crd(app, &["v1", "v2"]), ""),
    ];
    // A conversion webhook needs a group that watches all namespaces.
    for (csv, crd, service) in versions {
        let run = user.run(&["install", &user.bundle(csv, &[crd])?]).await?.succeeds();
        let crd = user.cluster.get(kind::CRD, "", "widgets.repointed.example.com").await?;
        assert_eq!(text(&crd, "/spec/conversion/webhook/clientConfig/service/name"), service, "{}", run.text);
        assert!(!run.text.contains("was edited"), "{}", run.text);
    }
    user.cluster.delete(kind::CSV, app, "repointed.v5.0.0").await
}

#[tokio::test]
async fn an_edit_stays_and_a_clash_with_the_bundle_is_reported() -> Result<()> {
    let user = User::of("edited").await?;
    let app = "edited";
    let cluster = &user.cluster;
    let bundle = |version, values: Value, port| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": app}, "stringData": values});
        let spec = json!({"selector": {"app": app}, "ports": [{"port": port}]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": app}, "spec": spec});
        user.bundle(olm::csv(app, version), &[olm::crd(app, &["v1"]), secret, service])
    };
    let values = async || Ok::<_, anyhow::Error>(cluster.get(kind::SECRET, app, app).await?["data"].take());
    // In base64, these digits are MQ==, Mg== and OQ==.
    let first = json!({"kept": "1", "applied": "1", "both": "1", "theirs": "1", "removed": "1", "dropped": "1"});
    install(&user, &[&bundle("1.0.0", first, 80)?]).await?.succeeds();
    let edit = json!({"stringData": {"kept": "9", "both": "9"}, "data": {"removed": null}});
    cluster.patch(kind::SECRET, app, app, edit).await?;
    let applied = Patch::Apply(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"applied": "9"}}));
    cluster.api(kind::SECRET, app).patch(app, &PatchParams::apply("gitops").force(), &applied).await?;
    cluster.patch(kind::SERVICE, app, app, json!({"spec": {"selector": {"zone": "a"}}})).await?;

    let second = bundle("2.0.0", json!({"kept": "1", "applied": "1", "both": "2", "theirs": "2", "removed": "1"}), 81)?;
    let run = install(&user, &[&second]).await?.ends(0, &["warning: data.both of Secret edited/edited was edited"]);
    assert_eq!(run.text.matches("warning").count(), 1, "{}", run.text);
    assert_eq!(values().await?, json!({"kept": "OQ==", "applied": "OQ==", "both": "OQ==", "theirs": "Mg=="}));
    let service = cluster.get(kind::SERVICE, app, app).await?;
    assert_eq!(service["spec"]["selector"], json!({"app": app, "zone": "a"}));
    assert_eq!(service["spec"]["ports"][0]["port"], 81);
    install(&user, &[&second]).await?.succeeds().without_writing();

    // An object that upstream has installed does not say what its bundle had.
    let forget = json!({"metadata": {"annotations": {"steward.dev/bundle-values": null}}});
    cluster.patch(kind::SECRET, app, app, forget).await?;
    let third = bundle("3.0.0", json!({"kept": "1", "applied": "1", "both": "1", "theirs": "1"}), 81)?;
    install(&user, &[&third]).await?.ends(0, &["warning: data.kept of Secret edited/edited was edited, and stays"]);
    assert_eq!(values().await?, json!({"kept": "OQ==", "applied": "OQ==", "both": "OQ==", "theirs": "MQ=="}));
    Ok(())
}

#[tokio::test]
async fn a_paused_operator_is_shown_as_such_and_left_alone() -> Result<()> {
    let user = User::of("resting").await?;
    let app = "resting";
    install(&user, &[&user.version("1.0.0")?]).await?.succeeds();
    let pause = json!({"metadata": {"annotations": {"steward.dev/paused": "true"}}});
    user.cluster.patch(kind::CSV, app, "resting.v1.0.0", pause).await?;

    user.run(&["status"]).await?.ends(0, &["Succeeded (paused)"]);
    user.run(&["status", "-o", "json"]).await?.ends(0, &[r#""paused": true"#]);
    let next = user.bundle(olm::csv(app, "2.0.0"), &[olm::crd(app, &["v1", "v2"])])?;
    let said = ["resting.v1.0.0 in namespace resting is paused", "steward.dev/paused-"];
    install(&user, &[&next]).await?.ends(REFUSED, &said).without_writing();
    // Nor may an install in another namespace change the CRD that they would share.
    install(&user.in_namespace("resting-too"), &[&next, "--allow-shared"])
        .await?
        .ends(REFUSED, &said)
        .without_writing();
    Ok(())
}

#[tokio::test]
async fn a_fork_is_cleared_by_installing_its_newer_side_again() -> Result<()> {
    // The two sides as two upgrades at once leave them: both stuck, or the one or the other running.
    for (app, first, second) in
        [("fork-a", "broken", "2.0.0"), ("fork-b", "2.0.0", "3.0.0"), ("fork-c", "3.0.0", "2.0.0")]
    {
        let user = User::of(app).await?;
        let cluster = &user.cluster;
        install(&user, &[&user.version("1.0.0")?]).await?.succeeds();
        // This writes what an install would that had planned while 1.0.0 was the only version.
        let race = async |csv: olm::Csv| {
            let name = cluster.submit(app, csv.replaces("1.0.0")).await?;
            let (key, value) = olm_api::names::alongside(app, &name);
            let mention = json!({"metadata": {"annotations": {key: value}}});
            cluster.patch(kind::CRD, "", &format!("widgets.{app}.example.com"), mention).await?;
            anyhow::Ok(name)
        };
        if first == "broken" {
            let stuck = race(olm::csv(app, "3.0.0").image("example.test/broken:3")).await?;
            cluster.wait_phase(app, &stuck, "Installing").await?;
        } else {
            install(&user, &[&user.version(first)?]).await?.succeeds();
        }
        let late = race(olm::csv(app, second)).await?;
        cluster.wait_for(kind::CSV, app, &late, |csv| csv["status"]["reason"] == "OwnerConflict").await?;

        install(&user, &[&user.version("2.0.0")?]).await?.ends(REFUSED, &["would be downgraded"]).without_writing();
        install(&user, &[&user.version("3.0.0")?, "--timeout", "90s"]).await?.succeeds();
        assert_eq!(csv_names(&user).await?, [format!("{app}.v3.0.0")]);
    }
    Ok(())
}
