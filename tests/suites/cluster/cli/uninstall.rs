//! Taking an operator away again.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Kind, eventually, kind, olm};

use super::{FAILED, REFUSED, TIMED_OUT, User, config_map, install::install, widget};

#[tokio::test]
async fn data_stays_until_it_is_asked_for_and_confirmed() -> Result<()> {
    let user = User::of("keeping").await?;
    let app = "keeping";
    let cluster = &user.cluster;
    let crd = "widgets.keeping.example.com";
    let bundle = user.bundle(olm::csv(app, "1.0.0"), &[olm::crd(app, &["v1"]), config_map("settings")])?;
    install(&user, &[&bundle]).await?.succeeds();
    cluster.create(app, widget(app, json!({}))).await?;

    user.run(&["uninstall", "keeping.v9.0.0"]).await?.ends(FAILED, &["there is keeping.v1.0.0"]).without_writing();
    user.run(&["uninstall", app, "--dry-run"])
        .await?
        .ends(
            0,
            &[
                "delete    ConfigMap keeping/settings",
                "delete    OperatorGroup keeping/",
                "delete    Namespace keeping",
            ],
        )
        .without_writing();
    user.run(&["uninstall", app])
        .await?
        .ends(0, &["kept      1 CRD(s)", "kept      Namespace keeping, as it holds Widget"]);
    for kind in [kind::DEPLOYMENT, kind::POD, kind::OPERATOR_GROUP] {
        assert_eq!(cluster.list(kind, app, "").await?.len(), 0, "{kind:?}");
    }
    assert_eq!(cluster.find(kind::CONFIG_MAP, app, "settings").await?, None);
    cluster.get(Kind("keeping.example.com/v1", "Widget"), app, "one").await?;

    let said = ["Delete 1 CRD(s) and their 1 object(s)", "--yes"];
    user.run(&["uninstall", app, "--delete-crds"]).await?.ends(REFUSED, &said).without_writing();
    let mut agreeing = user.command(&["uninstall", app, "--delete-crds"])?;
    agreeing.stdin(std::fs::File::open(cluster.sandbox().write("keeping-answer", "y\n")?)?);
    user.finish(agreeing).await?.succeeds();
    assert_eq!((cluster.find(kind::CRD, "", crd).await?, cluster.find(kind::NAMESPACE, "", app).await?), (None, None));
    user.run(&["uninstall", app]).await?.ends(FAILED, &["keeping is not installed"]);
    Ok(())
}

#[tokio::test]
async fn the_operator_outlives_the_finalizers_of_its_resources() -> Result<()> {
    let user = User::of("finalizing").await?;
    let app = "finalizing";
    let cluster = &user.cluster;
    let widgets = Kind("finalizing.example.com/v1", "Widget");
    cluster.namespace_with_group(app, json!({"targetNamespaces": [app]})).await?;
    install(&user, &[&user.version("1.0.0")?]).await?.succeeds();
    cluster.create(app, widget(app, json!({}))).await?;
    cluster.patch(widgets, app, "one", json!({"metadata": {"finalizers": ["example.com/backup"]}})).await?;

    let run = user.run(&["uninstall", app, "--delete-crds", "--yes", "--timeout", "1s"]).await?;
    run.ends(TIMED_OUT, &["Widget finalizing/one is held by the finalizer example.com/backup"]);
    assert!(cluster.get(kind::CSV, app, "finalizing.v1.0.0").await?["metadata"]["deletionTimestamp"].is_null());

    cluster.patch(widgets, app, "one", json!({"metadata": {"finalizers": null}})).await?;
    user.run(&["uninstall", "finalizing.v1.0.0", "--delete-crds", "--yes"]).await?.succeeds();
    assert_eq!(cluster.find(kind::CRD, "", "widgets.finalizing.example.com").await?, None);
    // The install made neither the group nor the namespace.
    cluster.get(kind::OPERATOR_GROUP, app, "group").await.map(drop)
}

#[tokio::test]
async fn a_namespace_stays_for_an_object_outside_its_groups_preferred_version() -> Result<()> {
    let user = User::of("lesser").await?;
    let app = "lesser";
    // The kind has the name of one of Kubernetes' own, whose objects do not keep a namespace.
    let leases = Kind("lesser.example.com/v1alpha1", "Lease");
    let mut crd = olm::crd(app, &["v1alpha1"]);
    crd["metadata"]["name"] = json!("leases.lesser.example.com");
    crd["spec"]["names"] = json!({"plural": "leases", "kind": leases.1});
    install(&user, &[&user.bundle(olm::csv(app, "1.0.0"), &[olm::crd(app, &["v1"]), crd])?]).await?.succeeds();
    user.cluster.create(app, json!({"apiVersion": leases.0, "kind": leases.1, "metadata": {"name": "mine"}})).await?;

    user.run(&["uninstall", app]).await?.ends(0, &["kept      Namespace lesser, as it holds Lease lesser/mine"]);
    user.cluster.get(leases, app, "mine").await.map(drop)
}

#[tokio::test]
async fn objects_that_cannot_be_seen_are_not_taken_for_none() -> Result<()> {
    let user = User::of("unserved").await?;
    let app = "unserved";
    let cluster = &user.cluster;
    let name = "widgets.unserved.example.com";
    install(&user, &[&user.version("1.0.0")?]).await?.succeeds();
    cluster.create(app, widget(app, json!({}))).await?;
    let mut crd = olm::crd(app, &["v1"]);
    crd["spec"]["versions"][0]["served"] = json!(false);
    cluster.patch(kind::CRD, "", name, json!({"spec": crd["spec"]})).await?;
    eventually("the version to leave discovery", async || {
        ensure!(cluster.client().list_api_group_resources("unserved.example.com/v1").await.is_err(), "it is served");
        Ok(())
    })
    .await?;

    let mut narrower = olm::crd(app, &["v1"]);
    narrower["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object"});
    let upgrade = install(&user, &[&user.bundle(olm::csv(app, "2.0.0"), &[narrower])?]).await?;
    upgrade.ends(REFUSED, &["cannot be checked (their stored version is not served)"]).without_writing();

    let said = ["unknown object(s) of widgets.unserved.example.com", "and their unknown number of objects"];
    user.run(&["uninstall", app, "--delete-crds"]).await?.ends(REFUSED, &said).without_writing();
    user.run(&["uninstall", app]).await?.ends(0, &["kept      Namespace unserved, as it may not be empty"]);
    user.run(&["uninstall", app, "--delete-crds", "--yes"]).await?.ends(0, &["deleted   Namespace unserved"]);
    Ok(())
}

#[tokio::test]
async fn a_namespace_goes_with_what_openshift_put_there_but_not_under_a_subscription() -> Result<()> {
    let user = User::of("project").await?;
    let app = "project";
    let cluster = &user.cluster;
    install(&user, &[&user.version("1.0.0")?]).await?.succeeds();
    let range = json!({"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000650000/10000"}}});
    cluster.patch(kind::NAMESPACE, "", app, range).await?;
    cluster.create(app, json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "builder"}})).await?;
    cluster
        .create(app, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "openshift-service-ca.crt"}}))
        .await?;
    let spec = json!({"name": "another", "source": "catalog", "sourceNamespace": "olm"});
    let subscription =
        json!({"apiVersion": kind::SUBSCRIPTION.0, "kind": "Subscription", "metadata": {"name": "s"}, "spec": spec});
    cluster.create(app, subscription).await?;

    user.run(&["uninstall", app]).await?.succeeds();
    cluster.get(kind::OPERATOR_GROUP, app, app).await?;
    cluster.delete(kind::SUBSCRIPTION, app, "s").await?;
    user.run(&["uninstall", app, "--delete-crds", "--yes"]).await?.ends(0, &["deleted   Namespace project"]);
    Ok(())
}
