//! Installs that are turned down before anything is written.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{kind, olm};

use super::{BAD_BUNDLE, REFUSED, User, config_map, install::install, widget};

#[tokio::test]
async fn a_crd_change_must_keep_stored_versions_and_objects() -> Result<()> {
    let user = User::of("schemas").await?;
    let app = "schemas";
    let with_spec = |fields: Value| {
        let mut crd = olm::crd(app, &["v1"]);
        let spec = json!({"type": "object", "properties": fields});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": spec}});
        crd
    };
    let first = with_spec(json!({"size": {"type": "integer"}}));
    install(&user, &[&user.bundle(olm::csv(app, "1.0.0"), &[first])?]).await?.succeeds();
    user.cluster.create(app, widget(app, json!({"size": 9}))).await?;

    let next = || olm::csv(app, "2.0.0");
    let only_v2 = user.bundle(
        next().set("/spec/customresourcedefinitions/owned/0/version", json!("v2")),
        &[olm::crd(app, &["v2"])],
    )?;
    let run = install(&user, &[&only_v2, "--skip-crd-check"]).await?;
    run.ends(REFUSED, &["removes version v1", "status.storedVersions"]).without_writing();

    let renamed = user.bundle(next(), &[with_spec(json!({"count": {"type": "integer"}}))])?;
    install(&user, &[&renamed]).await?.ends(REFUSED, &["would drop data: /spec/size of"]).without_writing();

    let mut global = with_spec(json!({"size": {"type": "integer"}}));
    global["spec"]["scope"] = json!("Cluster");
    install(&user, &[&user.bundle(next(), &[global])?])
        .await?
        .ends(REFUSED, &["changes spec.scope from Namespaced to Cluster"])
        .without_writing();

    let stricter = user.bundle(next(), &[with_spec(json!({"size": {"type": "integer", "maximum": 5}}))])?;
    let said = ["Kind=Widget \"schemas/one\"", "spec.size must be at most 5", "--skip-crd-check"];
    install(&user, &[&stricter]).await?.ends(REFUSED, &said).without_writing();
    install(&user, &[&stricter, "--skip-crd-check"]).await?.succeeds();
    Ok(())
}

#[tokio::test]
async fn a_package_that_is_managed_elsewhere_is_left_to_its_manager() -> Result<()> {
    let here = User::of("twice").await?;
    let app = "twice";
    let role = json!({"apiVersion": kind::CLUSTER_ROLE.0, "kind": "ClusterRole", "metadata": {"name": "twice-reader"}});
    let bundle = here.bundle(olm::csv(app, "1.0.0"), &[olm::crd(app, &["v1"]), role])?;
    install(&here, &[&bundle]).await?.succeeds();

    let there = here.in_namespace("twice-too");
    let run = there.run(&["install", &bundle, "--allow-shared"]).await?;
    run.ends(REFUSED, &["would watch the same namespaces"]).without_writing();
    install(&there, &[&bundle])
        .await?
        .ends(REFUSED, &["twice.v1.0.0 in namespace twice", "--allow-shared"])
        .without_writing();
    install(&there, &[&bundle, "--allow-shared"]).await?.succeeds();
    there.run(&["uninstall", app, "--delete-crds", "--yes"]).await?.ends(0, &["kept      CustomResourceDefinition"]);
    here.cluster.get(kind::CRD, "", "widgets.twice.example.com").await?;
    here.cluster.get(kind::CLUSTER_ROLE, "", "twice-reader").await?;

    let spec = json!({"name": app, "source": "catalog", "sourceNamespace": "olm"});
    let subscription =
        json!({"apiVersion": kind::SUBSCRIPTION.0, "kind": "Subscription", "metadata": {"name": "s"}, "spec": spec});
    here.cluster.create(app, subscription).await?;
    let said = ["the Subscription twice/s manages twice", "kubectl delete subscription"];
    install(&here, &[&here.version("2.0.0")?]).await?.ends(REFUSED, &said).without_writing();
    here.run(&["uninstall", app]).await?.ends(REFUSED, &said).without_writing();
    Ok(())
}

#[tokio::test]
async fn objects_of_others_are_not_overwritten_unasked() -> Result<()> {
    let user = User::of("taken").await?;
    let app = "taken";
    user.cluster.create_namespace(app).await?;
    let metadata = json!({"name": "settings", "annotations": {"meta.helm.sh/release-name": "shop"}});
    user.cluster.create(app, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await?;
    let spec = olm::deployment_spec(app, "example.test/pause:0");
    user.cluster
        .create(app, json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app}, "spec": spec}))
        .await?;
    // A CRD that was put there by hand, and is just what the bundle has, is nobody's.
    user.cluster.apply_crd(olm::crd(app, &["v1"])).await?;
    let bundle = user.bundle(olm::csv(app, "1.0.0"), &[olm::crd(app, &["v1"]), config_map("settings")])?;

    let said = [
        "ConfigMap taken/settings belongs to the Helm release shop; --take-ownership",
        "Deployment taken/taken exists",
    ];
    let run = install(&user, &[&bundle]).await?.ends(REFUSED, &said);
    assert!(!run.text.contains("CustomResourceDefinition"), "{}", run.text);
    run.without_writing();
    install(&user, &[&bundle, "--take-ownership"]).await?.ends(REFUSED, &said[1..]).without_writing();
    user.cluster.delete(kind::DEPLOYMENT, app, app).await?;
    install(&user, &[&bundle, "--take-ownership"]).await?.succeeds();
    assert_eq!(user.cluster.get(kind::CONFIG_MAP, app, "settings").await?["data"]["a"], "b");
    Ok(())
}

#[tokio::test]
async fn what_only_the_api_server_can_fault_names_its_file_and_changes_nothing() -> Result<()> {
    let user = User::of("flawed").await?;
    let app = "flawed";
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": {"ports": [{"port": 70000}]}});
    let csv = olm::csv(app, "1.0.0").set(&format!("{}/replicas", olm::DEPLOYMENT_SPEC), json!(-1));
    let bundle = user.bundle(csv, &[olm::crd(app, &["v1"]), service])?;
    let said = ["manifests/2.json:1: Service", "70000", "manifests/0.json:", "spec.replicas"];
    install(&user, &[&bundle]).await?.ends(BAD_BUNDLE, &said).without_writing();

    let future = olm::csv(app, "1.0.0").set("/spec/minKubeVersion", json!("9.0.0"));
    let future = user.bundle(future, &[olm::crd(app, &["v1"])])?;
    install(&user, &[&future]).await?.ends(REFUSED, &["needs Kubernetes 9.0.0"]).without_writing();
    Ok(())
}
