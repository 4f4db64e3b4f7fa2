//! Registry pods, unpack Jobs, and what is trusted of a bundle's ConfigMap.

use olm_api::subscription::{ConditionType::*, Reason};
use serde_json::json;

use crate::{
    model::{Model, NAMESPACE},
    releases::releases,
    scenario::GLOBAL,
};

fn with_pods() -> Model {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.uses_pods = true;
    model.settle();
    model
}

fn only_name(model: &Model, kind: &str) -> String {
    let [object] = &model.list(kind)[..] else { panic!("not one {kind}: {:#}", json!(model.list(kind))) };
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn a_registry_pod_that_has_ended_or_no_longer_fits_is_replaced() {
    for (kind, change) in [
        ("Pod", json!({"status": {"phase": "Failed"}})),
        ("Pod", json!({"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}})),
        ("CatalogSource", json!({"spec": {"image": "registry.example/catalog:2"}})),
    ] {
        let mut model = with_pods();
        let first = only_name(&model, "Pod");
        model.wait(60);
        assert_eq!(only_name(&model, "Pod"), first);
        model.patch(kind, GLOBAL, &only_name(&model, kind), &change);
        model.settle();
        assert_ne!(only_name(&model, "Pod"), first, "{change}");
    }
}

#[test]
fn an_unpack_job_has_the_groups_deadline_and_is_retried_ever_more_slowly() {
    let mut model = with_pods();
    let timeout = |text| json!({"metadata": {"annotations": {"operatorframework.io/bundle-unpack-timeout": text}}});
    model.patch("OperatorGroup", NAMESPACE, "group", &timeout("soon"));
    model.subscribe("shop", "Automatic");
    model.says("shop", BundleUnpackFailed, Reason::ErrorPreventedUnpacking, "of OperatorGroup group");
    model.patch("OperatorGroup", NAMESPACE, "group", &timeout("1m30s"));
    model.settle();
    assert_eq!(model.list("Job")[0]["spec"]["activeDeadlineSeconds"], 90);

    for wait in [30, 60, 120, 240, 240] {
        let failed =
            json!({"type": "Failed", "status": "True", "reason": "DeadlineExceeded", "lastTransitionTime": model.now});
        model.patch("Job", GLOBAL, &only_name(&model, "Job"), &json!({"status": {"conditions": [failed]}}));
        model.wait(wait - 1);
        model.says(
            "shop",
            BundleUnpackFailed,
            Reason::BundleUnpackFailed,
            "Bundle unpacking failed - DeadlineExceeded",
        );
        assert!(model.list("Job")[0]["status"].is_object());
        model.wait(1);
        assert!(model.list("Job")[0]["status"].is_null(), "no new Job after {wait} s");
    }
    assert_eq!(model.list("InstallPlan").len(), 0);
}

#[test]
fn a_waiting_plans_bundle_is_pulled_again_if_a_part_is_gone_or_the_signature_rule_has_changed() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.subscribe("shop", "Manual");
    let two_parts = json!({"metadata": {"annotations": {"steward.dev/parts": "2"}}});
    model.patch("ConfigMap", GLOBAL, &only_name(&model, "ConfigMap"), &two_parts);
    model.settle();
    assert_eq!(model.pulls_started, 2);

    model.uses_pods = true;
    model.signature_rule = Some("a-key".into());
    model.patch("InstallPlan", NAMESPACE, &model.waiting_plan("shop"), &json!({"spec": {"approved": true}}));
    model.round();
    assert_eq!(model.csvs_in_short(), "", "content that was never verified does not run");
    model.settle();
    assert_eq!((model.pulls_started, model.list("Job").len()), (3, 0));
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
}

#[test]
fn an_image_that_must_be_signed_gets_no_pod_even_beside_an_address() {
    let mut model = with_pods();
    model.patch("CatalogSource", GLOBAL, "main", &json!({"spec": {"address": "main.olm.svc:50051"}}));
    model.settle();
    assert_eq!(model.list("Pod").len(), 1);
    model.signature_rule = Some("a-key".into());
    model.settle();
    assert_eq!(model.list("Pod").len(), 0);
}
