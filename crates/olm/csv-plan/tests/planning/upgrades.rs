//! Replacement, and the ways out of a bad one.

use olm_api::names::PAUSED;
use olm_csv_plan::Kind;
use serde_json::json;

use crate::{fixtures::*, model::*};

fn phases(model: &Model, versions: impl IntoIterator<Item = u32>) -> Vec<&str> {
    versions.into_iter().map(|version| model.phase(&v(version))).collect()
}

fn needy(csv: serde_json::Value) -> serde_json::Value {
    with(csv, "/spec/customresourcedefinitions", json!({"required": [{"name": "absent.example.com"}]}))
}

#[test]
fn a_long_chain_runs_each_version_in_turn() {
    let mut model = Model::tenant();
    (1..=6).rev().for_each(|version| model.submit(&v(version), replacing(version - 1)));
    model.settle();
    assert_eq!(phases(&model, 1..=6), ["gone", "gone", "gone", "gone", "gone", "Succeeded"]);
    let succeeded =
        model.log.iter().filter(|write| write.events.iter().any(|event| event.phase.to_string() == "Succeeded"));
    assert_eq!(succeeded.map(|write| write.target.clone()).collect::<Vec<_>>(), (1..=6).map(v).collect::<Vec<_>>());
}

/// Versions 1 to `length`, of which the first replaces `first_replaces`.
fn long_chain(length: u32, first_replaces: u32, alter: fn(serde_json::Value) -> serde_json::Value) -> Model {
    let mut model = Model::tenant();
    for version in 1..=length {
        let replaces = v(if version == 1 { first_replaces } else { version - 1 }).name;
        model.submit(&v(version), alter(csv(json!({"replaces": replaces, "version": format!("1.0.{version}")}))));
    }
    model
}

#[test]
fn only_the_ends_of_a_long_chain_read_all_of_it() {
    for phase in ["Pending", "Replacing"] {
        let lists = [10, 30].map(|length| {
            let mut model = long_chain(length, 0, |csv| csv);
            if phase == "Pending" {
                model.patch(&v(1), json!({"metadata": {"annotations": {PAUSED: "true"}}}));
            } else {
                (1..length).for_each(|version| model.force(&v(version), "Replacing", "BeingReplaced"));
                model.edit(&v(length), |last| *last = needy(last.clone()));
            }
            model.settle();
            assert_eq!(model.phase(&v(length - 1)), phase);
            model.csv_lists.set(0);
            model.tasks().iter().for_each(|task| assert!(task.plan(&model.inputs()).writes.is_empty()));
            model.csv_lists.get()
        });
        assert!(lists[0] > 0 && lists[0] == lists[1], "{phase}: {lists:?}");
    }
}

#[test]
fn a_csv_far_back_in_line_still_gives_way_and_is_restored() {
    let mut model = long_chain(9, 0, needy);
    model.settle();
    assert_eq!(phases(&model, 1..=9), [["Replacing"; 8].as_slice(), &["Pending"]].concat());
    model.delete(&v(9));
    model.settle();
    assert_eq!(phases(&model, 7..=8), ["Replacing", "Pending"]);
    model.submit(&v(9), replacing(8));
    model.settle();
    assert_eq!(phases(&model, 1..=9), [["gone"; 8].as_slice(), &["Succeeded"]].concat());
}

#[test]
fn a_long_cycle_is_found_and_comes_to_rest() {
    for phase in ["Pending", "Replacing"] {
        let mut model = long_chain(9, 9, |csv| csv);
        (1..=9).for_each(|version| model.force(&v(version), phase, "BeingReplaced"));
        model.settle();
        assert_eq!(phases(&model, 1..=9), ["Pending"; 9]);
        assert!(model.message(&v(1)).contains("is in a cycle"), "{}", model.message(&v(1)));
    }
}

#[test]
fn a_successor_replaces_a_predecessor_that_cannot_get_there() {
    let unsupported = csv(json!({"installModes": []}));
    for stuck in [broken(plain()), needy(plain()), unsupported, csv(json!({"install": {"strategy": "helm"}}))] {
        let mut model = Model::tenant();
        model.submit(&v(1), stuck);
        model.settle();
        model.submit(&v(2), replacing(1));
        model.settle();
        assert_eq!(phases(&model, 1..=2), ["gone", "Succeeded"]);
    }
}

#[test]
fn a_running_version_is_repaired_until_its_successor_can_run() {
    let old_cluster = json!({"minKubeVersion": "9.0.0"});
    for obstacle in [old_cluster, json!({"installModes": []}), json!({"install": {"strategy": "helm"}})] {
        let mut model = Model::tenant().running(plain());
        model.submit(&v(2), with(replacing(1), "/spec", obstacle.clone()));
        model.settle();
        model.delete(&deployment());
        model.settle();
        assert_eq!(model.phase(&v(1)), "Succeeded", "{obstacle}");
        assert_eq!(text(model.object(&deployment()), "/metadata/labels/olm.owner"), "app.v1");

        model.edit(&v(2), |csv| csv["spec"] = replacing(1)["spec"].clone());
        model.settle();
        assert_eq!(phases(&model, 1..=2), ["gone", "Succeeded"], "{obstacle}");
    }
}

#[test]
fn a_predecessor_whose_install_plan_is_still_running_is_not_skipped() {
    let mut model = Model::tenant();
    let plan = at(Kind::InstallPlan, HOME, "plan");
    model.create(&plan, json!({"spec": {"clusterServiceVersionNames": ["app.v1"]}, "status": {"phase": "Installing"}}));
    model.submit(&v(1), needy(plain()));
    model.submit(&v(2), replacing(1));
    model.settle();
    assert_eq!(phases(&model, 1..=2), ["Pending", "Pending"]);
    assert!(model.message(&v(2)).contains("home/app.v1 comes first"));
    model.patch(&plan, json!({"status": {"phase": "Complete"}}));
    model.settle();
    assert_eq!(phases(&model, 1..=2), ["gone", "Succeeded"]);
}

#[test]
fn a_running_install_plan_is_not_disturbed_and_its_csv_outlasts_it() {
    let mut model = Model::tenant().running(plain());
    let plan = at(Kind::InstallPlan, HOME, "plan");
    model.create(&plan, json!({"spec": {"clusterServiceVersionNames": ["app.v1"]}, "status": {"phase": "Installing"}}));
    model.subscribe(json!({}), json!({"installPlanRef": {"name": "plan"}}));
    model.submit(&v(2), replacing(1));
    model.settle();
    assert!(model.log.iter().all(|write| write.target != plan));
    assert!(model.state(&v(1)).ends_with("app.v2; InstallPlan home/plan is still installing it"));
    model.patch(&plan, json!({"status": {"phase": "Complete"}}));
    model.settle();
    assert_eq!(model.object(&plan)["metadata"]["labels"], json!({"operators.coreos.com/app.home": ""}));
    assert_eq!(phases(&model, 1..=2), ["gone", "Succeeded"]);
}

#[test]
fn the_upgrade_gate_holds_along_the_whole_chain() {
    let mut model = Model::tenant().running(plain());
    let condition = at(Kind::Condition, HOME, "app.v1");
    let held = json!([{"type": "Upgradeable", "status": "False", "reason": "Busy", "message": "", "lastTransitionTime": model.now}]);
    model.patch(&condition, json!({"spec": {"conditions": held}}));
    model.submit(&v(2), needy(replacing(1)));
    model.submit(&v(3), replacing(2));
    model.settle();
    assert!(model.state(&v(3)).starts_with("Pending OperatorConditionNotUpgradeable"));
    model.patch(&condition, json!({"spec": {"conditions": null}}));
    model.settle();
    assert_eq!(phases(&model, 1..=3), ["gone", "gone", "Succeeded"]);
}

#[test]
fn deleting_a_bad_successor_restores_the_predecessor_in_the_same_deployment() {
    let mut model = Model::tenant().running(admitting());
    let before = model.object(&deployment()).clone();
    let secret = model.all(Kind::Secret)[0].1["data"].clone();
    model.subscribe(json!({}), json!({"installedCSV": "app.v1"}));
    model.settle();
    model.subscribe(json!({}), json!({"installedCSV": "app.v2"}));
    model.submit(&v(2), broken(with(admitting(), "/spec", json!({"replaces": "app.v1"}))));
    model.settle();
    assert_eq!(phases(&model, 1..=2), ["Replacing", "Installing"]);
    model.delete(&v(2));
    model.settle();
    let after = model.object(&deployment());
    assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
    assert_eq!((&model.all(Kind::Secret)[0].1["data"], model.all(Kind::ValidatingWebhook).len()), (&secret, 1));
    assert!(model.state(&v(1)).ends_with("with no errors: Subscription home/app still names the deleted CSV app.v2"));
}

#[test]
fn a_changed_selector_recreates_the_deployment_after_asking_the_server() {
    let mut model = Model::tenant().running(plain());
    model.log.clear();
    model.submit(
        &v(2),
        with(replacing(1), "/spec/install/spec/deployments/0/spec/selector/matchLabels", json!({"tier": "b"})),
    );
    model.settle();
    let actions: Vec<_> = model
        .log
        .iter()
        .filter(|write| write.target == deployment())
        .map(|write| format!("{:?}", write.action))
        .collect();
    assert_eq!(
        (actions.join(" "), phases(&model, 1..=2)),
        ("validate delete create".into(), vec!["gone", "Succeeded"])
    );
}

#[test]
fn one_side_of_a_fork_runs_and_the_other_names_it() {
    let mut model = Model::tenant().running(plain());
    [2, 3].into_iter().for_each(|version| model.submit(&v(version), replacing(1)));
    model.settle();
    assert_eq!(phases(&model, 1..=3), ["gone", "Succeeded", "Failed"]);
    assert!(model.message(&v(3)).contains("home/app.v2 already owns"));
    assert!(!items(model.object(&v(3)), "/status/requirementStatus").is_empty());
}

#[test]
fn a_cycle_is_named_and_stops_no_operator_that_runs() {
    let mut model = Model::tenant().running(replacing(2));
    model.submit(&v(2), replacing(1));
    model.settle();
    assert_eq!(phases(&model, 1..=2), ["Succeeded", "Pending"]);
    assert!(model.message(&v(2)).ends_with("is in a cycle of spec.replaces with app.v1, app.v2"));
}

#[test]
fn a_paused_csv_is_left_alone_says_so_and_resumes() {
    let mut model = Model::tenant().running(plain());
    let before = model.pod().clone();
    model.patch(&v(1), json!({"metadata": {"annotations": {PAUSED: "true"}}}));
    model.edit(&deployment(), |live| live["spec"]["template"]["spec"]["containers"][0]["image"] = "debug".into());
    model.settle();
    assert_eq!(text(model.pod(), "/containers/0/image"), "debug");
    assert!(model.message(&v(1)).ends_with("no errors; management is paused by the annotation steward.dev/paused"));
    model.patch(&v(1), json!({"metadata": {"annotations": {PAUSED: null}}}));
    model.settle();
    assert_eq!((model.pod(), model.message(&v(1))), (&before, "install strategy completed with no errors"));
}
