//! Whose word counts for which field.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{items, kind, olm::DEPLOYMENT_SPEC, text};

use super::app::{App, CONTAINER, CSV_CONTAINER, CSV_POD, POD, uid, variable};

#[tokio::test]
async fn the_specs_that_users_write_are_never_rewritten() -> Result<()> {
    let app = App::shared_under("verbatim", json!({"targetNamespaces": []})).await?;
    let csv = app.csv(1).set("/spec/version", json!("v1.0")).set("/spec/keywords", json!([]));
    let name = app.install(csv.set(&format!("{CSV_CONTAINER}/resources/limits/cpu"), json!("1000m"))).await?;
    app.subscribe(json!({"env": []}), json!({"installedCSV": name})).await?;
    app.wait_for(kind::SUBSCRIPTION, "subscription", |it| it["metadata"]["labels"].is_object()).await?;

    // Any change to a spec is a new generation.
    for (kind, name) in [(kind::CSV, &*name), (kind::OPERATOR_GROUP, "group"), (kind::SUBSCRIPTION, "subscription")] {
        assert_eq!(app.get(kind, name).await?["metadata"]["generation"], 1, "{kind:?}");
    }
    assert_eq!(app.get(kind::OPERATOR_GROUP, "group").await?["spec"]["targetNamespaces"], json!([]));
    app.remove(kind::CSV, &name).await
}

#[tokio::test]
async fn what_kubectl_adds_outlives_a_put_back_and_an_upgrade() -> Result<()> {
    let app = App::shared("tended").await?;
    app.install(app.csv(1)).await?;
    for line in [
        "set env deployment/tended DEBUG=1",
        "rollout restart deployment/tended",
        "label deployment/tended team=blue",
        "scale deployment/tended --replicas=2",
        r#"patch deployment/tended -p={"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}"#,
    ] {
        app.kubectl(line).await?;
    }
    let additions = |deployment: &Value| {
        let places = [
            "/spec/replicas",
            "/metadata/labels/team",
            "/spec/template/spec/tolerations",
            "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt",
        ];
        json!([variable(deployment, "DEBUG"), places.map(|place| deployment.pointer(place))])
    };
    let added = additions(&app.deployment().await?);
    assert!(!added.to_string().contains("null") && added[1][0] == 2, "{added}");

    app.kubectl("set image deployment/tended manager=example.test/edited:1").await?;
    assert_eq!(additions(&app.runs_image("example.test/pause:1.0.0").await?), added);
    app.upgrade(app.csv(2)).await?;
    assert_eq!(additions(&app.runs_image("example.test/pause:2.0.0").await?), added);
    Ok(())
}

#[tokio::test]
async fn a_removed_field_and_a_deleted_deployment_come_back_but_a_scale_to_zero_stays() -> Result<()> {
    let app = App::shared("mended").await?;
    let name = app.install(app.csv(1)).await?;
    let first = app.deployment().await?;
    app.kubectl("set env deployment/mended OPERATOR_CONDITION_NAME-").await?;
    app.deployment_with(|now| now["spec"] == first["spec"]).await?;
    app.cluster.delete(kind::DEPLOYMENT, app.name, app.name).await?;
    app.deployment_with(|now| uid(now) != uid(&first) && now["spec"] == first["spec"]).await?;

    app.reaches(&name, "Succeeded").await?;
    app.kubectl("scale deployment/mended --replicas=0").await?;
    app.stays(kind::DEPLOYMENT, app.name, |now| now["spec"]["replicas"] == 0).await
}

#[tokio::test]
async fn a_successor_drops_what_its_predecessor_set_and_switches_to_recreate() -> Result<()> {
    let app = App::shared("slimmed").await?;
    let probe = format!("{CSV_CONTAINER}/livenessProbe");
    let rich = app
        .csv(1)
        .set(&format!("{CSV_CONTAINER}/env"), json!([{"name": "OLD", "value": "1"}]))
        .set(&format!("{CSV_CONTAINER}/volumeMounts"), json!([{"name": "cache", "mountPath": "/cache"}]))
        .set(&format!("{CSV_POD}/volumes"), json!([{"name": "cache", "emptyDir": {}}]))
        .set(&format!("{CSV_POD}/nodeSelector"), json!({"disk": "fast", "zone": "a"}))
        .set(&probe, json!({"httpGet": {"port": 8080}}))
        .set("/spec/install/spec/deployments/0/label", json!({"tier": "old"}))
        .set("/metadata/annotations/note", json!("old"));
    app.install(rich).await?;
    let slim = app
        .csv(2)
        .set(&format!("{CSV_POD}/nodeSelector"), json!({"zone": "a"}))
        .set(&probe, json!({"tcpSocket": {"port": 8080}}))
        .set(&format!("{DEPLOYMENT_SPEC}/strategy"), json!({"type": "Recreate"}));
    app.kubectl("set env deployment/slimmed THEIRS=1").await?;
    app.upgrade(slim).await?;

    let now = app.deployment().await?;
    assert_eq!((variable(&now, "OLD"), variable(&now, "THEIRS")), (None, Some("1")));
    assert_eq!(now["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(now["spec"]["template"]["spec"]["nodeSelector"], json!({"zone": "a"}));
    for list in [format!("{POD}/volumes"), format!("{CONTAINER}/volumeMounts")] {
        assert!(items(&now, &list).is_empty(), "{list} is still there");
    }
    assert_eq!(now.pointer(&format!("{CONTAINER}/livenessProbe/httpGet")), None);
    assert_eq!((text(&now, "/metadata/labels/tier"), text(&now, "/spec/template/metadata/annotations/note")), ("", ""));
    Ok(())
}

#[tokio::test]
async fn a_successor_that_no_longer_names_an_account_runs_without_it() -> Result<()> {
    let app = App::shared("demoted").await?;
    app.install(app.csv(1)).await?;
    let mut anonymous = app.csv(2);
    anonymous.body.pointer_mut(CSV_POD).and_then(Value::as_object_mut).unwrap().remove("serviceAccountName");
    app.upgrade(anonymous).await?;
    assert_eq!(text(&app.deployment().await?, &format!("{POD}/serviceAccountName")), "");
    Ok(())
}
