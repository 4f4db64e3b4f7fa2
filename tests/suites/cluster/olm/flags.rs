//! What the flags switch on, and OpenShift's kinds, which may come after the operator has started.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Cluster, Kind, condition, items, kind, olm, text};

use super::app::{App, VALIDATING, object, private_cluster, variable};

const PROXY: Kind<'_> = Kind("config.openshift.io/v1", "Proxy");

#[tokio::test]
async fn the_flags_take_effect_and_openshifts_kinds_may_come_late() -> Result<()> {
    let cluster = private_cluster().await?;
    let annotations = "all:\r\n  example.com/team: platform\r\nservice:\r\n  example.com/scrape: true\r\n";
    let annotations = cluster.sandbox().write("annotations.yaml", annotations)?;
    let _operator = cluster
        .olm_operator()
        .args(["--watchedNamespaces", "annotated,proxied,packages", "--namespace", "packages"])
        .args(["--writeStatusName", "lifecycle", "--writePackageServerStatusName", "lifecycle-packages"])
        .args([format!("--annotations={}", annotations.display())])
        .env("RELEASE_VERSION", "4.20.1")
        .start()
        .await?;

    let unwatched = App::new(&cluster, "unwatched").await?;
    let ignored = unwatched.submit(unwatched.csv(1)).await?;
    tokio::try_join!(
        created_objects_get_the_annotations(&cluster),
        pods_follow_the_clusters_proxy(&cluster),
        cluster_operators_follow_their_csvs(&cluster),
    )?;
    let ignored = unwatched.get(kind::CSV, &ignored).await?;
    assert_eq!([&ignored["status"], &ignored["metadata"]["finalizers"]], [&Value::Null; 2]);
    assert_eq!(unwatched.get(kind::OPERATOR_GROUP, "group").await?["status"], Value::Null);
    Ok(())
}

async fn created_objects_get_the_annotations(cluster: &Cluster) -> Result<()> {
    let app = App::new(cluster, "annotated").await?;
    let name = app.install(app.csv(1).webhook(VALIDATING)).await?;
    let ours = |object: &Value| {
        ["team", "scrape"].map(|key| text(object, &format!("/metadata/annotations/example.com~1{key}")).to_owned())
    };
    let deployment = app.deployment().await?;
    assert_eq!(ours(&app.get(kind::SERVICE, "annotated-service").await?), ["platform", "true"]);
    assert_eq!(ours(&app.owns(kind::VALIDATING_WEBHOOKS, &name, 1).await?[0]), ["platform", ""]);
    assert_eq!(ours(&deployment), ["platform", ""]);
    assert_eq!(ours(&deployment["spec"]["template"]), ["", ""]);
    assert_eq!(ours(&app.get(kind::CSV, &name).await?), ["", ""]);
    Ok(())
}

async fn pods_follow_the_clusters_proxy(cluster: &Cluster) -> Result<()> {
    let app = App::new(cluster, "proxied").await?;
    let name = app.install(app.csv(1)).await?;
    let mut crd = olm::crd("proxy", &["v1"]);
    crd["metadata"]["name"] = json!("proxies.config.openshift.io");
    crd["spec"]["group"] = json!("config.openshift.io");
    crd["spec"]["scope"] = json!("Cluster");
    crd["spec"]["names"] = json!({"plural": "proxies", "kind": "Proxy"});
    cluster.apply_crd(crd).await?;
    let uses = async |wanted: [Option<&str>; 3]| {
        app.deployment_with(|now| ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].map(|name| variable(now, name)) == wanted)
            .await
    };
    let set = async |status: Value| cluster.apply("", object(PROXY, "cluster", json!({"status": status}))).await;
    set(json!({"httpProxy": "http://a.test", "noProxy": ".svc"})).await?;
    uses([Some("http://a.test"), None, Some(".svc")]).await?;
    set(json!({"httpsProxy": "http://b.test"})).await?;
    uses([None, Some("http://b.test"), None]).await?;
    app.subscribe(json!({"env": [{"name": "NO_PROXY", "value": ""}]}), json!({"installedCSV": name})).await?;
    uses([None, None, Some("")]).await.map(drop)
}

async fn cluster_operators_follow_their_csvs(cluster: &Cluster) -> Result<()> {
    let app = App::new(cluster, "packages").await?;
    let reporting =
        |major| app.csv(major).set("/metadata/labels/olm.clusteroperator.name", json!("lifecycle-packages"));
    let properties = json!({"properties": [{"type": "olm.maxOpenShiftVersion", "value": "4.20"}]}).to_string();
    app.install(reporting(1).set("/metadata/annotations/operatorframework.io~1properties", json!(properties))).await?;
    let crd = testbed::paths::workspace("deploy/crds/openshift/clusteroperators.config.openshift.io.yaml");
    cluster.apply_crd(serde_saphyr::from_str(&std::fs::read_to_string(crd)?)?).await?;
    let reports = async |name: &str, kind: &str, status: &str, message: &str| {
        let holds = |it: &Value| {
            condition(it, kind)["status"] == status && text(condition(it, kind), "/message").contains(message)
        };
        cluster.wait_for(kind::CLUSTER_OPERATOR, "", name, holds).await
    };
    let blocked = "- maximum supported OCP version for packages/packages.v1.0.0 is 4.20";
    let own = reports("lifecycle", "Upgradeable", "False", blocked).await?;
    assert_eq!(condition(&own, "Available")["status"], "True");
    assert!(items(&own, "/status/versions").contains(&json!({"name": "operator", "version": "4.20.1"})));
    assert_eq!(text(&own, "/status/relatedObjects/0/name"), "packages.v1.0.0");
    reports("lifecycle-packages", "Progressing", "False", "Deployed version 1.0.0").await?;

    let new = app.submit(reporting(2).image("example.test/broken:2")).await?;
    let moving = reports("lifecycle-packages", "Progressing", "True", "Working toward 2.0.0").await?;
    assert_eq!(condition(&moving, "Available")["status"], "True");
    app.edit(reporting(2)).await?;
    reports("lifecycle", "Upgradeable", "True", "").await?;
    reports("lifecycle-packages", "Progressing", "False", "Deployed version 2.0.0").await?;
    app.remove(kind::CSV, &new).await?;
    reports("lifecycle-packages", "Available", "False", "Uninstalled version 2.0.0").await.map(drop)
}
