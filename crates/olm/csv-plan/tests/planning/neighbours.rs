//! What others made or changed is left alone, and the CSV says what that costs.

use olm_csv_plan::{Kind, Target};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

const SELECTOR: &str = "/webhooks/0/namespaceSelector";

/// An operator that has widened its webhook to all namespaces and changed its policy.
fn with_a_tuned_webhook() -> (Model, Target) {
    let mut model = Model::tenant().running(admitting());
    let hook = model.all(Kind::ValidatingWebhook)[0].0.clone();
    model.edit(&hook, |hook| {
        hook["webhooks"][0]["namespaceSelector"] = json!({});
        hook["webhooks"][0]["failurePolicy"] = json!("Ignore");
    });
    (model, hook)
}

#[test]
fn an_operators_changes_to_its_webhook_last_until_its_description_or_scope_changes() {
    type Change = fn(&mut Model, &Target);
    let cases: [(&str, Change, bool); 7] = [
        ("nothing", |_, _| {}, true),
        ("a rotation", |model, _| model.wait(729 * 24 * 3600), true),
        (
            "a hand-over",
            |model, hook| model.patch(hook, json!({"metadata": {"labels": {"steward.dev/applied": null}}})),
            true,
        ),
        (
            "a wrong Service",
            |model, hook| model.edit(hook, |it| it["webhooks"][0]["clientConfig"]["service"]["name"] = "x".into()),
            true,
        ),
        ("a deletion", |model, hook| model.delete(hook), false),
        ("a new scope", |model, _| model.patch(&group(), json!({"spec": {"targetNamespaces": null}})), false),
        (
            "a new description",
            |model, _| model.edit(&v(1), |it| it["spec"]["webhookdefinitions"][0]["timeoutSeconds"] = 5.into()),
            false,
        ),
    ];
    for (what, change, lasts) in cases {
        let (mut model, hook) = with_a_tuned_webhook();
        change(&mut model, &hook);
        model.settle();
        let live = model.object(&hook);
        assert_eq!(live.pointer(SELECTOR) == Some(&json!({})), lasts, "{what}");
        assert_eq!(text(live, "/webhooks/0/failurePolicy") == "Ignore", lasts, "{what}");
        let client = &live["webhooks"][0]["clientConfig"];
        assert_eq!(client["service"]["name"], "app-service", "{what}");
        assert_eq!(client["caBundle"], model.all(Kind::Secret)[0].1["data"]["olmCAKey"], "{what}");
    }
}

#[test]
fn a_webhook_that_upstream_scoped_to_an_earlier_group_follows_the_present_one() {
    let (mut model, hook) = with_a_tuned_webhook();
    model.patch(&hook, json!({"metadata": {"labels": {"steward.dev/applied": null}}}));
    model.edit(&hook, |it| {
        *it.pointer_mut(SELECTOR).unwrap() = json!({"matchLabels": {"olm.operatorgroup.uid/gone": ""}})
    });
    model.settle();
    let label = format!("olm.operatorgroup.uid/{}", text(model.object(&group()), "/metadata/uid"));
    assert_eq!(model.object(&hook).pointer(SELECTOR), Some(&json!({"matchLabels": {label: ""}})));
}

#[test]
fn a_role_or_binding_of_a_name_that_the_csv_needs_is_left_alone_and_named() {
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "auditor"}]});
    for name in ["app.v1", "app-service-cert"] {
        for (kind, object) in [(Kind::Role, json!({"rules": rules("secrets")})), (Kind::RoleBinding, binding.clone())] {
            let mut model = Model::tenant();
            let theirs = at(kind, HOME, name);
            model.create(&theirs, object);
            let mut model = model.running(admitting());
            assert!(
                model.message(&v(1)).contains(&format!("{theirs} was not made by OLM")),
                "{}",
                model.message(&v(1))
            );
            model.delete(&v(1));
            model.settle();
            assert!(model.find(&theirs).is_some());
            let pair = [Kind::Role, Kind::RoleBinding].map(|kind| at(kind, HOME, name));
            assert!(model.log.iter().all(|write| !pair.contains(&write.target)), "{theirs}");
        }
    }
}

#[test]
fn a_neighbour_whose_pods_the_service_selects_is_named() {
    for (labels, is_named) in [(json!({"app": "app", "more": "1"}), true), (json!({"app": "other"}), false)] {
        let mut model = Model::tenant();
        model.create(
            &at(Kind::Deployment, HOME, "other"),
            json!({"spec": {"template": {"metadata": {"labels": labels}}}}),
        );
        let model = model.running(admitting());
        assert_eq!(
            model.message(&v(1)).contains("Deployment home/other has pods that the Service app-service"),
            is_named
        );
    }
}

#[test]
fn an_edit_that_is_put_back_leaves_a_warning() {
    let mut model = Model::tenant().running(plain());
    model.edit(&deployment(), |live| live["spec"]["template"]["spec"]["containers"][0]["image"] = "edited".into());
    model.settle();
    let warnings: Vec<_> = model.log.iter().filter_map(|write| write.warning.as_ref()).collect();
    assert_eq!((warnings.len(), warnings[0].reason), (1, "EditReverted"));
    assert!(warnings[0].message.contains("spec.template.spec.containers[manager].image"), "{warnings:?}");
}

#[test]
fn a_condition_from_a_later_generation_holds_an_upgrade_and_one_from_an_earlier_goes() {
    for (observed, holds) in [(2, true), (0, false)] {
        let mut model = Model::tenant().running(plain());
        let condition = at(Kind::Condition, HOME, "app.v1");
        let entry = json!({"type": "Upgradeable", "status": "True", "reason": "Yes", "message": "",
            "lastTransitionTime": model.now, "observedGeneration": observed});
        model.patch(&condition, json!({"status": {"conditions": [entry]}}));
        model.settle();
        assert_eq!(model.object(&condition)["status"]["conditions"] != Value::Null, holds);
        model.submit(&v(2), replacing(1));
        model.settle();
        assert_eq!(model.state(&v(2)).starts_with("Pending OperatorConditionNotUpgradeable"), holds);
    }
}

#[test]
fn an_operator_whose_crd_is_all_that_is_left_stays_deleted() {
    let mut model = Model::tenant();
    let operator = at(Kind::Operator, "", "app.home");
    let labels = json!({"metadata": {"labels": {"olm.managed": "true", "operators.coreos.com/app.home": ""}}});
    model.patch(&crd(), labels.clone());
    model.settle();
    assert_eq!(model.find(&operator), None);

    model.create(&at(Kind::ConfigMap, HOME, "part"), labels);
    model.settle();
    assert!(model.find(&operator).is_some());
}
