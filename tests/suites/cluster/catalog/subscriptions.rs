//! What Subscriptions and InstallPlans do with no option set.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::catalog::bundle;
use testbed::{Kind, condition, items, kind, olm, text};

use super::{App, Site, chain, manual_approval, object};

#[tokio::test]
async fn subscriptions_get_out_of_dead_ends_and_then_fall_silent() -> Result<()> {
    let mut site = Site::start().await?;
    tokio::try_join!(
        each_version_runs_in_turn_and_keeps_what_others_added(&site),
        a_mistake_holds_only_its_own_subscription(&site),
        a_subscription_that_is_made_again_adopts_its_csv(&site),
        a_waiting_plan_is_reviewed_on_its_subscriptions(&site),
        a_plan_goes_on_when_its_api_appears(&site),
        an_object_is_created_when_its_api_appears(&site),
        a_crd_upgrade_goes_on_when_the_offender_is_corrected(&site),
        an_upgrade_that_would_prune_a_field_waits_until_no_object_has_it(&site, "pruned", &["v1"]),
        an_upgrade_that_would_prune_a_field_waits_until_no_object_has_it(&site, "restored", &["v1", "v2"]),
        a_scoped_plan_waits_for_its_rights(&site),
        a_bundle_of_over_a_mebibyte_is_spread_over_config_maps(&site),
        an_approved_plan_never_runs_other_content(&site),
    )?;

    let mut audit = site.cluster.audit(site.operator.user())?;
    audit.until_quiet(Duration::from_secs(4)).await?;
    site.operator.restart().await?;
    let written = audit.until_quiet(Duration::from_secs(4)).await?.only(|request| {
        request.is_write() && !matches!(request.resource.as_str(), "catalogsources" | "subjectaccessreviews")
    });
    assert_eq!(written.count(), 0, "a restart writes nothing but the time of each connection: {written}");
    Ok(())
}

async fn each_version_runs_in_turn_and_keeps_what_others_added(site: &Site) -> Result<()> {
    let versions = ["1.0.0", "1.1.0", "1.2.0"].map(|version| bundle("turns", version).needs("turns-db"));
    let app = site.app("turns", &[bundle("turns-db", "3.0.0"), versions[0].clone()]).await?;
    app.subscribe("turns", json!({}), &[]).await?;
    app.runs("turns", "1.0.0").await?;
    let secrets = json!([{"name": "mirror"}]);
    site.cluster.patch(kind::SERVICE_ACCOUNT, "turns", "turns", json!({"imagePullSecrets": secrets})).await?;

    app.publish(&[&[bundle("turns-db", "3.0.0")][..], &versions].concat()).await?;
    app.runs("turns", "1.2.0").await?;
    assert_eq!(app.names(kind::INSTALL_PLAN).await?.len(), 3);
    assert_eq!(app.names(kind::SUBSCRIPTION).await?, ["turns", "turns-db-stable-main-turns"]);
    assert_eq!(site.cluster.get(kind::SERVICE_ACCOUNT, "turns", "turns").await?["imagePullSecrets"], secrets);

    site.cluster.delete(kind::CSV, "turns", "turns.v1.2.0").await?;
    let subscription = app.says("turns", "Ready", "has been deleted; delete InstallPlan").await?;
    site.cluster.delete(kind::INSTALL_PLAN, "turns", text(&subscription, "/status/installPlanRef/name")).await?;
    app.runs("turns", "1.2.0").await.map(drop)
}

async fn a_mistake_holds_only_its_own_subscription(site: &Site) -> Result<()> {
    let mut broken = bundle("mistake-broken", "1.0.0");
    broken.csv["apiVersion"] = Value::Null;
    site.cluster.create_namespace("mistake").await?;
    let app = App { cluster: &site.cluster, registry: &site.registry, name: "mistake" };
    app.publish(&[bundle("mistake", "1.0.0"), broken]).await?;
    for package in ["mistake", "mistaek", "mistake-broken"] {
        app.subscribe(package, json!({}), &[]).await?;
    }
    app.says("mistake", "Ready", "no operator group found").await?;

    site.cluster.create("mistake", olm::group(json!({"targetNamespaces": ["mistake"]}))).await?;
    app.says("mistaek", "ResolutionFailed", "did you mean mistake?").await?;
    app.says("mistake-broken", "BundleUnpackFailed", "missing APIVersion").await?;
    let healthy = app.runs("mistake", "1.0.0").await?;
    assert!(condition(&healthy, "ResolutionFailed").is_null() && condition(&healthy, "BundleUnpackFailed").is_null());
    Ok(())
}

async fn a_subscription_that_is_made_again_adopts_its_csv(site: &Site) -> Result<()> {
    let app = site.app("again", &chain("again", &["1.0.0"])).await?;
    app.subscribe("again", json!({}), &[]).await?;
    app.runs("again", "1.0.0").await?;
    site.cluster.delete(kind::SUBSCRIPTION, "again", "again").await?;
    app.publish(&chain("again", &["1.0.0", "1.1.0"])).await?;
    app.subscribe("again", json!({}), &[]).await?;
    app.runs("again", "1.1.0").await.map(drop)
}

async fn a_waiting_plan_is_reviewed_on_its_subscriptions(site: &Site) -> Result<()> {
    let mut versions = chain("review", &["1.0.0", "1.1.0"]);
    versions[1].csv["spec"]["install"]["spec"]["permissions"][0]["rules"][0]["resources"] = json!(["secrets"]);
    let app = site.app("review", &versions[..1]).await?;
    app.subscribe("review", manual_approval(), &[]).await?;
    app.approve(&app.waiting_plan("review", "1.0.0").await?).await?;
    app.runs("review", "1.0.0").await?;

    app.publish(&versions).await?;
    let subscription = app.says("review", "InstallPlanReview", "gains get, list, watch on secrets").await?;
    assert_eq!(condition(&subscription, "Ready")["status"], "True");
    assert_eq!(app.names(kind::CSV).await?, ["review.v1.0.0"]);
    app.subscribe("review", json!({"installPlanApproval": "Automatic"}), &[]).await?;
    app.runs("review", "1.1.0").await.map(drop)
}

async fn a_plan_goes_on_when_its_api_appears(site: &Site) -> Result<()> {
    let monitor = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler");
    let app = site.app("later", &[bundle("later", "1.0.0").with(object(monitor.0, monitor.1, "later"))]).await?;
    app.subscribe("later", json!({}), &[]).await?;
    app.says("later", "Ready", "Kind=VerticalPodAutoscaler not found on the cluster").await?;

    let mut crd = olm::crd("", &["v1"]);
    crd["metadata"]["name"] = json!("verticalpodautoscalers.autoscaling.k8s.io");
    crd["spec"]["group"] = json!("autoscaling.k8s.io");
    crd["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved"});
    crd["spec"]["names"] = json!({"plural": "verticalpodautoscalers", "kind": monitor.1});
    site.cluster.apply_crd(crd).await?;
    app.runs("later", "1.0.0").await?;
    assert_eq!(app.names(monitor).await?, ["later"]);
    Ok(())
}

async fn an_object_is_created_when_its_api_appears(site: &Site) -> Result<()> {
    let monitor = Kind("monitoring.coreos.com/v1", "ServiceMonitor");
    let app =
        site.app("monitored", &[bundle("monitored", "1.0.0").with(object(monitor.0, monitor.1, "monitored"))]).await?;
    app.subscribe("monitored", json!({}), &[]).await?;
    app.runs("monitored", "1.0.0").await?;
    app.says("monitored", "ObjectsLeftOut", "ServiceMonitor monitored").await?;

    let mut crd = olm::crd("", &["v1"]);
    crd["metadata"]["name"] = json!("servicemonitors.monitoring.coreos.com");
    crd["spec"]["group"] = json!("monitoring.coreos.com");
    crd["spec"]["names"] = json!({"plural": "servicemonitors", "kind": monitor.1});
    site.cluster.apply_crd(crd).await?;
    site.cluster
        .wait_for(kind::SUBSCRIPTION, "monitored", "monitored", |it| condition(it, "ObjectsLeftOut").is_null())
        .await?;
    assert_eq!(app.names(monitor).await?, ["monitored"]);
    Ok(())
}

async fn a_crd_upgrade_goes_on_when_the_offender_is_corrected(site: &Site) -> Result<()> {
    let app = site.app("strict", &chain("strict", &["1.0.0"])).await?;
    app.subscribe("strict", json!({}), &[]).await?;
    app.runs("strict", "1.0.0").await?;
    let widget = Kind("strict.example.com/v1", "Widget");
    site.cluster.create("strict", object(widget.0, widget.1, "old")).await?;

    let mut strict = bundle("strict", "1.1.0");
    let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": {"type": "object"}}});
    strict.objects[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
    app.publish(&[bundle("strict", "1.0.0"), strict]).await?;
    app.says("strict", "UpgradeWithheld", "\"strict/old\": updated validation is too restrictive").await?;
    site.cluster.patch(widget, "strict", "old", json!({"spec": {}})).await?;
    app.runs("strict", "1.1.0").await.map(drop)
}

/// The last of the `versions` is the new CRD's storage version, and has no fields.
async fn an_upgrade_that_would_prune_a_field_waits_until_no_object_has_it(
    site: &Site,
    name: &str,
    versions: &[&str],
) -> Result<()> {
    let app = site.app(name, &chain(name, &["1.0.0"])).await?;
    app.subscribe(name, json!({}), &[]).await?;
    app.runs(name, "1.0.0").await?;
    let api_version = format!("{name}.example.com/v1");
    let widget = Kind(&api_version, "Widget");
    let mut body = object(widget.0, widget.1, "old");
    body["spec"] = json!({"size": 1});
    site.cluster.create(name, body).await?;

    let mut narrow = bundle(name, "1.1.0");
    narrow.objects[0] = olm::crd(name, versions);
    for (index, version) in versions.iter().enumerate() {
        let entry = &mut narrow.objects[0]["spec"]["versions"][index];
        entry["storage"] = json!(Some(version) == versions.last());
        if Some(version) == versions.last() {
            entry["schema"]["openAPIV3Schema"] = json!({"type": "object"});
        }
    }
    app.publish(&[bundle(name, "1.0.0"), narrow]).await?;
    app.says(name, "UpgradeWithheld", &format!("would drop data: /spec of \"{name}/old\"")).await?;
    assert_eq!(app.names(kind::CSV).await?, [format!("{name}.v1.0.0")]);
    assert_eq!(site.cluster.get(widget, name, "old").await?["spec"], json!({"size": 1}));

    site.cluster.patch(widget, name, "old", json!({"spec": null})).await?;
    app.runs(name, "1.1.0").await.map(drop)
}

async fn a_scoped_plan_waits_for_its_rights(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let app = site.app("scoped", &chain("scoped", &["1.0.0"])).await?;
    cluster.create("scoped", object("v1", "ServiceAccount", "installer")).await?;
    app.scope_to("installer").await?;
    app.subscribe("scoped", json!({}), &[]).await?;
    app.says("scoped", "Ready", "system:serviceaccount:scoped:installer\" cannot create").await?;
    assert_eq!(app.names(kind::CSV).await?, [] as [&str; 0]);

    let grant = "create rolebinding installer -n scoped --clusterrole=cluster-admin --serviceaccount=scoped:installer";
    cluster.kubectl(&grant.split(' ').collect::<Vec<_>>()).await?;
    app.runs("scoped", "1.0.0").await?;
    assert_eq!(app.names(kind::INSTALL_PLAN).await?.len(), 1);

    // The tenant's own catalog now ships a CRD that is somebody else's.
    cluster.apply_crd(olm::crd("theirs", &["v1"])).await?;
    app.publish(&[bundle("scoped", "1.0.0"), bundle("scoped", "1.1.0").with(olm::crd("theirs", &["v1", "v2"]))])
        .await?;
    app.says("scoped", "UpgradeWithheld", "cannot update resource \"customresourcedefinitions\"").await?;
    assert_eq!(cluster.get(kind::CRD, "", "widgets.theirs.example.com").await?["metadata"]["generation"], 1);
    // A plan that is being retried would break the silence that follows.
    cluster.delete(kind::NAMESPACE, "", "scoped").await?;
    cluster.wait_gone(kind::NAMESPACE, "", "scoped").await
}

async fn a_bundle_of_over_a_mebibyte_is_spread_over_config_maps(site: &Site) -> Result<()> {
    let mut large = bundle("large", "1.0.0");
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["first", "second"] {
        let mut config_map = object("v1", "ConfigMap", name);
        config_map["data"] =
            json!({"noise": std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect::<String>()});
        large = large.with(config_map);
    }
    let app = site.app("large", &[large.clone()]).await?;
    app.subscribe("large", json!({}), &[]).await?;
    app.runs("large", "1.0.0").await?;
    assert!(site.cluster.get(kind::CONFIG_MAP, "large", "second").await?["data"] == large.objects[2]["data"]);
    Ok(())
}

async fn an_approved_plan_never_runs_other_content(site: &Site) -> Result<()> {
    let app = site.app("moved", &chain("moved", &["1.0.0"])).await?;
    app.subscribe("moved", manual_approval(), &[]).await?;
    let plan = app.waiting_plan("moved", "1.0.0").await?;
    let steps = site.cluster.get(kind::INSTALL_PLAN, "moved", &plan).await?;
    let reference: Value = text(&items(&steps, "/status/plan")[0], "/resource/manifest").parse()?;

    let mut swapped = bundle("moved", "1.0.0");
    swapped.csv["spec"]["displayName"] = json!("swapped");
    site.registry.push(&swapped.tag(), swapped.recipe()).await?;
    site.cluster.delete(kind::CONFIG_MAP, "moved", text(&reference, "/name")).await?;
    app.approve(&plan).await?;
    app.says("moved", "Ready", "has changed since this plan was made").await?;
    assert_eq!(app.names(kind::CSV).await?, [] as [&str; 0]);

    site.cluster.delete(kind::INSTALL_PLAN, "moved", &plan).await?;
    site.cluster
        .wait_for(kind::SUBSCRIPTION, "moved", "moved", |it| it["status"]["installPlanGeneration"] == 2)
        .await?;
    app.approve(&app.waiting_plan("moved", "1.0.0").await?).await?;
    app.runs("moved", "1.0.0").await.map(drop)
}
