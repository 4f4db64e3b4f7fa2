//! What is installed, what is held back, and what the status says of it.

use olm_api::subscription::{ConditionType::*, Reason, State};
use olm_install::{Api, Blocker, ObstacleKind};
use olm_subscription_plan::Target;
use serde_json::json;

use crate::{
    model::{CSV, Model, NAMESPACE},
    releases::{Fate, release, releases},
    scenario::HOUR,
};

fn shop() -> Model {
    Model::running(&releases("shop.v1.0.0"))
}

#[test]
fn each_version_runs_in_turn_and_only_what_a_plan_or_a_rollback_needs_is_kept() {
    let mut model = shop();
    let versions: Vec<_> = (1..10).map(|minor| release(&format!("shop.v1.{minor}.0"))).collect();
    model.publish(&versions);
    assert_eq!(model.installations.len(), 10);
    assert_eq!(model.csvs_in_short(), "shop.v1.9.0");
    assert_eq!((model.list("InstallPlan").len(), model.list("ConfigMap").len()), (5, 5));

    model.delete("Subscription", NAMESPACE, "shop");
    for plan in model.list("InstallPlan") {
        model.delete("InstallPlan", NAMESPACE, plan["metadata"]["name"].as_str().unwrap());
    }
    model.wait(HOUR);
    assert_eq!(model.list("ConfigMap").len(), 0);
}

#[test]
fn an_obstacle_holds_an_upgrade_with_no_plan_until_it_is_lifted_or_gone() {
    for (kind, reason, option) in [
        (ObstacleKind::DataLoss, Reason::DataLoss, Some("accept-data-loss")),
        (ObstacleKind::ForeignObject, Reason::ForeignObject, Some("take-ownership")),
        (ObstacleKind::SharedCrd, Reason::SharedCrd, None),
        (ObstacleKind::CannotRun, Reason::CannotRun, None),
    ] {
        let mut model = shop();
        model.obstruct("shop.v1.1.0", kind);
        model.publish(&releases("shop.v1.1.0"));
        let before = (model.writes, model.pulls_started);
        model.wait(24 * HOUR);
        assert_eq!((model.writes, model.pulls_started), before, "nothing is written or pulled while it is held");
        assert_eq!(model.list("InstallPlan").len(), 1);
        assert!(model.is("shop", Ready));
        model.says("shop", UpgradeWithheld, reason, "something is in the way");
        if let Some(option) = option {
            model.says("shop", UpgradeWithheld, reason, &format!("steward.dev/{option}=shop.v1.1.0"));
            model.annotate("shop", option, "shop.v1.0.5");
            assert_eq!(model.csvs_in_short(), "shop.v1.0.0", "the option lifts it for one version only");
            model.annotate("shop", option, "shop.v1.1.0");
        } else {
            model.reviews.clear();
            model.wait(HOUR);
        }
        assert_eq!(model.csvs_in_short(), "shop.v1.1.0", "{kind:?}");
    }
}

#[test]
fn a_held_upgrade_sets_a_timer_only_if_no_watch_can_show_the_end_of_its_obstacle() {
    let widgets = Blocker::ObjectsOf(Api::new("shop.example.com/v1", "Widget"));
    for blockers in [vec![widgets], vec![]] {
        let mut model = shop();
        model.obstruct("shop.v1.1.0", ObstacleKind::DataLoss);
        model.reviews.get_mut("shop.v1.1.0").unwrap().obstacles[0].blockers.clone_from(&blockers);
        model.publish(&releases("shop.v1.1.0"));
        model.wait(HOUR);
        assert_eq!(model.watched, blockers);
        assert_eq!(model.wake.is_some(), blockers.is_empty());
    }
}

#[test]
fn a_first_install_takes_an_older_version_only_if_the_newest_cannot_run() {
    for (kind, expected) in [(ObstacleKind::CannotRun, "shop.v1.0.0"), (ObstacleKind::ForeignObject, "")] {
        let mut model = Model::offering(&releases("shop.v1.0.0 shop.v2.0.0"));
        model.obstruct("shop.v2.0.0", kind);
        model.subscribe("shop", "Automatic");
        assert_eq!(model.csvs_in_short(), expected);
        assert_eq!(model.is("shop", Ready), !expected.is_empty());
    }
}

#[test]
fn a_first_install_that_never_ran_binds_no_later_version() {
    let broken = ["shop.v1.0.0", "shop.v2.0.0"].map(|name| release(name).that(Fate::PlanFails));
    let mut model = Model::offering(&[&broken[..], &releases("shop.v3.0.0")].concat());
    model.subscribe_with("shop", "Automatic", &json!({"steward.dev/version": "1.0.0"}));
    model.wait(120);
    model.says("shop", Ready, Reason::InstallPlanFailed, "its CRD is refused");
    model.annotate("shop", "version", "3.0.0");
    assert_eq!(model.installed_so_far(), "shop.v1.0.0 shop.v3.0.0");
    assert_eq!(model.csvs_in_short(), "shop.v3.0.0");
}

#[test]
fn a_failed_plan_is_retried_beside_a_healthy_operator_until_it_can_finish() {
    let mut model = shop();
    model.publish(&[release("shop.v1.1.0").that(Fate::PlanFails)]);
    model.wait(2 * HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0 shop.v1.1.0:Pending");
    model.says("shop", Ready, Reason::Succeeded, "shop.v1.0.0 is running");
    model.says("shop", UpgradeWithheld, Reason::InstallPlanFailed, "its CRD is refused");
    model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::Runs;
    model.wait(300);
    assert_eq!((model.csvs_in_short().as_str(), model.list("InstallPlan").len()), ("shop.v1.1.0", 2));
}

#[test]
fn under_fail_forward_a_failed_plan_is_final_and_gives_way_to_a_newer_version() {
    let mut model = shop();
    model.patch(
        "OperatorGroup",
        NAMESPACE,
        "group",
        &json!({"spec": {"upgradeStrategy": "TechPreviewUnsafeFailForward"}}),
    );
    model.publish(&[release("shop.v1.1.0").that(Fate::CsvIsRefused)]);
    model.wait(120);
    assert_eq!(model.subscription("shop").status.unwrap().state, State::UpgradeFailed);
    model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::Runs;
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
    model.publish(&[release("shop.v1.2.0").skipping("shop.v1.0.0", "shop.v1.1.0")]);
    assert_eq!(model.installed_so_far(), "shop.v1.0.0 shop.v1.2.0");
}

#[test]
fn a_dependency_that_serves_the_namespace_already_is_not_installed_again() {
    let offered = [release("db.v1.0.0"), release("shop.v1.0.0").needs_the_api_of("db")];
    let mut elsewhere = offered[0].csv("");
    elsewhere["metadata"]["annotations"][olm_api::names::TARGET_NAMESPACES] = json!("");
    elsewhere["status"] = json!({"phase": "Succeeded"});
    let crd = |labels| json!({"metadata": {"name": "widgets.db.example.com", "labels": labels}});
    for (kind, namespace, object, is_offered, expected) in [
        (CSV, "operators", elsewhere, true, "shop.v1.0.0"),
        ("CustomResourceDefinition", "", crd(json!({"app.kubernetes.io/managed-by": "Helm"})), true, "shop.v1.0.0"),
        ("CustomResourceDefinition", "", crd(json!({})), false, "shop.v1.0.0"),
        ("CustomResourceDefinition", "", crd(json!({})), true, "db.v1.0.0 shop.v1.0.0"),
        ("CustomResourceDefinition", "", crd(json!({"olm.managed": "true"})), false, ""),
    ] {
        let mut model = Model::offering(&offered[usize::from(!is_offered)..]);
        model.put(kind, namespace, object.clone());
        model.subscribe("shop", "Automatic");
        assert_eq!(model.csvs_in_short(), expected, "{object}");
        assert_eq!(model.is("shop", Ready), !expected.is_empty());
    }
}

#[test]
fn a_removal_waits_for_the_operators_that_need_what_it_removes() {
    let mut model = Model::running(&[release("db.v1.0.0"), release("shop.v1.0.0").needs("db", ">=1.0.0")]);
    model.annotate("db", "on-delete", "uninstall");
    model.delete("Subscription", NAMESPACE, "db");
    model.wait(HOUR);
    model.says("db", UninstallBlocked, Reason::NeededByOthers, "needed by shop.v1.0.0");
    model.annotate("db", "ignore-dependents", "true");
    assert_eq!((model.csvs_in_short().as_str(), model.get("Subscription", NAMESPACE, "db")), ("shop.v1.0.0", None));
    model.says("shop", Ready, Reason::DependencyMissing, "the package db");
}

#[test]
fn ready_follows_the_pin_while_the_catalog_is_down() {
    let mut model = shop();
    model.take_catalog_down();
    model.wait(HOUR);
    assert!(model.is("shop", Ready));
    model.annotate("shop", "version", "1.1.0");
    model.says("shop", Ready, Reason::ResolutionFailed, r#"shop.v1.0.0 is running, but the pin is "1.1.0""#);
    let status = model.subscription("shop").status.unwrap();
    assert_eq!((status.observed_generation, status.observed_pin.as_deref()), (Some(1), Some("1.1.0")));
}

#[test]
fn nothing_is_planned_from_a_catalog_that_is_not_current() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.take_catalog_down();
    model.subscribe("shop", "Automatic");
    model.says("shop", Ready, Reason::WaitingForCatalog, "connection refused");
    model.wait(HOUR);
    model.says("shop", Ready, Reason::ResolutionFailed, "connection refused");
    assert_eq!(model.list("InstallPlan").len(), 0);
    model.publish(&[]);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
}

#[test]
fn a_group_can_exclude_the_global_catalogs() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    let exclude = |value| json!({"metadata": {"annotations": {"olm.operatorframework.io/exclude-global-namespace-resolution": value}}});
    model.patch("OperatorGroup", NAMESPACE, "group", &exclude("true"));
    model.subscribe("shop", "Automatic");
    model.says("shop", ResolutionFailed, Reason::ConstraintsNotSatisfiable, "excludes global catalogs");
    model.patch("OperatorGroup", NAMESPACE, "group", &exclude("false"));
    model.settle();
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
}

#[test]
fn a_mistyped_option_holds_its_subscription_and_an_unknown_one_does_not() {
    let mut model = Model::offering(&releases("db.v1.0.0 shop.v1.0.0"));
    model.subscribe_with("shop", "Automatic", &json!({"steward.dev/verison": "1.x"}));
    model.subscribe_with("db", "Automatic", &json!({"steward.dev/approval": "own"}));
    assert_eq!(model.csvs_in_short(), "db.v1.0.0");
    model.says("shop", Ready, Reason::InvalidOption, "write steward.dev/version");
    model.says("db", UnknownOptions, Reason::NotAnOption, "steward.dev/approval");
}

#[test]
fn deprecations_are_reported_as_text_and_taken_back() {
    let mut model = shop();
    let entries = json!([
        {"reference": {"schema": "olm.package"}, "message": "use \u{1b}[31mstore"},
        {"reference": {"schema": "olm.bundle", "name": "shop.v1.0.0"}, "message": "too old"},
    ]);
    model.offer(
        &releases("shop.v1.0.0"),
        &[json!({"schema": "olm.deprecations", "package": "shop", "entries": entries})],
    );
    model.settle();
    model.says(
        "shop",
        Deprecated,
        Reason::Unstated,
        r"olm.package/shop: use \u{1b}[31mstore; olm.bundle/shop.v1.0.0: too old",
    );
    assert!(model.is("shop", BundleDeprecated) && !model.is("shop", ChannelDeprecated));
    model.publish(&[]);
    assert!(!model.is("shop", Deprecated) && !model.is("shop", PackageDeprecated));
}

#[test]
fn a_refused_write_is_reported_only_on_the_subscription_that_needs_it() {
    let mut model = Model::offering(&releases("db.v1.0.0 shop.v1.0.0"));
    let key = olm_subscription_plan::view::config_map_of("olm", "registry.example/shop:1.0.0");
    let target = Target::of::<k8s_openapi::api::core::v1::ConfigMap>(key.namespace(), key.name());
    model.subscribe_with("shop", "Automatic", &json!({"steward.dev/version": "9"}));
    model.patch("Subscription", NAMESPACE, "shop", &json!({"metadata": {"annotations": null}}));
    model.round();
    model.refusals.insert(target, "exceeded quota".into());
    model.subscribe("db", "Automatic");
    model.says("shop", BundleUnpackFailed, Reason::ErrorPreventedUnpacking, "exceeded quota");
    assert!(model.is("db", Ready) && !model.is("db", BundleUnpackFailed));
}

#[test]
fn upstreams_crds_set_off_no_endless_writing() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.has_upstreams_crds = true;
    model.subscribe_with("shop", "Automatic", &json!({"steward.dev/version": "1.x"}));
    assert_eq!(model.subscription("shop").status.unwrap().observed_pin, None);
    assert!(model.is("shop", Ready));
}

#[test]
fn a_paused_operator_is_not_upgraded_until_it_is_resumed() {
    let mut model = shop();
    let paused = |value| json!({"metadata": {"annotations": {olm_api::names::PAUSED: value}}});
    model.patch(CSV, NAMESPACE, "shop.v1.0.0", &paused(json!("true")));
    model.publish(&releases("shop.v1.1.0"));
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
    model.patch(CSV, NAMESPACE, "shop.v1.0.0", &paused(json!(null)));
    model.settle();
    assert_eq!(model.csvs_in_short(), "shop.v1.1.0");
}

#[test]
fn the_plan_of_each_of_many_neighbours_is_kept() {
    let model = Model::running(&releases("a.v1.0.0 b.v1.0.0 c.v1.0.0 d.v1.0.0 e.v1.0.0 f.v1.0.0 g.v1.0.0"));
    for name in ["a", "b", "c", "d", "e", "f", "g"] {
        let status = model.subscription(name).status.unwrap();
        assert!(model.get("InstallPlan", NAMESPACE, status.plan_name().unwrap()).is_some(), "{name}");
        assert!(!model.is(name, InstallPlanMissing));
    }
}

#[test]
fn an_operator_is_not_ready_until_its_dependency_runs() {
    let mut model =
        Model::offering(&[release("db.v1.0.0").that(Fate::NeverStarts), release("shop.v1.0.0").needs("db", "1.x")]);
    model.subscribe("shop", "Automatic");
    model.says("shop", Ready, Reason::WaitingForDependency, "db.v1.0.0 is not running yet");
}

#[test]
fn an_operator_of_another_namespace_does_not_veto_a_subscription() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    let mut rival = release("rival.v1.0.0");
    rival.properties[1] = release("shop.v1.0.0").properties.remove(1);
    let mut elsewhere = rival.csv("");
    elsewhere["metadata"]["annotations"][olm_api::names::TARGET_NAMESPACES] = json!("");
    elsewhere["status"] = json!({"phase": "Succeeded"});
    model.put(CSV, "operators", elsewhere);
    model.subscribe("shop", "Automatic");
    assert_eq!(model.installed_so_far(), "shop.v1.0.0", "the CSV controller decides between the two groups");
}

#[test]
fn an_operator_is_not_ready_while_its_plan_has_yet_to_finish() {
    let mut model = shop();
    let plan = model.subscription("shop").status.unwrap().plan_name().unwrap().to_owned();
    model.patch("InstallPlan", NAMESPACE, &plan, &json!({"status": {"phase": "Installing"}}));
    model.round();
    model.says("shop", Ready, Reason::Installing, "has yet to finish");
    model.settle();
    assert!(model.is("shop", Ready));
}
