//! An approval is for what was shown, and for nothing else.

use olm_api::{
    install_plan::RECORD,
    subscription::{ConditionType::*, Reason},
};
use serde_json::json;

use crate::{
    model::{Model, NAMESPACE},
    releases::{release, releases},
};

#[test]
fn neighbours_have_plans_and_approvals_of_their_own() {
    let mut model = Model::running(&releases("a.v1.0.0 b.v1.0.0 c.v1.0.0"));
    model.set_approval("a", "Manual");
    model.set_approval("b", "Manual");
    model.publish(&releases("a.v1.1.0 b.v1.1.0 c.v1.1.0"));
    assert_eq!(model.waiting(), ["a.v1.1.0", "b.v1.1.0"]);
    assert!(model.is("a", Ready));
    model.says("a", UpgradeWithheld, Reason::RequiresApproval, "`olm-operator upgrade a -n team`");
    model.approve("a");
    assert_eq!(model.csvs_in_short(), "a.v1.1.0 b.v1.0.0 c.v1.1.0");
}

#[test]
fn operators_share_a_plan_as_far_as_they_need_each_other() {
    // What the old and the new shop need of the database, who is Manual, and which plans then wait.
    for (old, new, manual, waiting, running) in [
        ("1.x", "2.x", "db", &["db.v2.0.0 shop.v2.0.0"][..], "db.v1.0.0 shop.v1.0.0"),
        ("1.x", "2.x", "shop", &["db.v2.0.0 shop.v2.0.0"], "db.v1.0.0 shop.v1.0.0"),
        (">=1.0.0", "2.x", "shop", &["shop.v2.0.0"], "db.v2.0.0 shop.v1.0.0"),
        (">=1.0.0", "2.x", "db", &["db.v2.0.0", "db.v2.0.0 shop.v2.0.0"], "db.v1.0.0 shop.v1.0.0"),
        (">=1.0.0", ">=1.0.0", "db", &["db.v2.0.0"], "db.v1.0.0 shop.v2.0.0"),
    ] {
        for first in ["db", "shop"] {
            let mut model = Model::running(&[release("db.v1.0.0"), release("shop.v1.0.0").needs("db", old)]);
            model.set_approval(manual, "Manual");
            model.publish(&[release("db.v2.0.0"), release("shop.v2.0.0").needs("db", new)]);
            assert_eq!(model.waiting(), waiting, "{old} {new} {manual}");
            assert_eq!(model.csvs_in_short(), running);
            let has_a_plan = model.subscription(first).waiting_plan().is_some();
            model.approve(if has_a_plan { first } else { manual });
            assert_eq!(model.csvs_in_short(), "db.v2.0.0 shop.v2.0.0", "{old} {new} {manual} {first}");
            assert!(model.waiting().is_empty() && !model.is("db", InstallPlanMissing));
        }
    }
}

#[test]
fn a_dependency_inherits_manual_approval() {
    let mut model = Model::offering(&[release("db.v1.0.0"), release("shop.v1.0.0").needs("db", ">=1.0.0")]);
    model.subscribe("shop", "Manual");
    assert_eq!(model.subscription("shop").condition(Ready), None, "Helm would wait for ever on Ready=False");
    model.approve("shop");
    model.publish(&releases("db.v2.0.0"));
    model.says("db-stable-main-olm", UpgradeWithheld, Reason::RequiresApproval, "Subscription shop, which is Manual");
    model.set_approval("shop", "Automatic");
    assert_eq!(model.csvs_in_short(), "db.v2.0.0 shop.v1.0.0");
}

#[test]
fn a_plan_that_is_no_longer_wanted_cannot_be_approved() {
    type Change = fn(&mut Model);
    let changes: [(Change, &[&str]); 4] = [
        (|model| model.delete("Subscription", NAMESPACE, "shop"), &[]),
        (|model| model.annotate("shop", "version", "1.0.0"), &[]),
        (|model| model.patch("Subscription", NAMESPACE, "shop", &json!({"spec": {"channel": "gone"}})), &[]),
        (|model| model.publish(&[release("shop.v1.1.1").skipping("shop.v1.0.0", "shop.v1.1.0")]), &["shop.v1.1.1"]),
    ];
    for (change, waiting) in changes {
        let mut model = Model::running(&releases("shop.v1.0.0"));
        model.set_approval("shop", "Manual");
        model.publish(&releases("shop.v1.1.0"));
        let plan = model.waiting_plan("shop");
        change(&mut model);
        model.patch("InstallPlan", NAMESPACE, &plan, &json!({"spec": {"approved": true}}));
        model.settle();
        assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
        assert_eq!(model.waiting(), waiting);
    }
}

#[test]
fn a_waiting_plan_is_never_written_and_outlasts_an_outage_of_its_catalog() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.subscribe("shop", "Manual");
    let plans = model.list("InstallPlan");
    model.take_catalog_down();
    model.wait(3600);
    model.publish(&releases("other.v1.0.0"));
    assert_eq!(model.list("InstallPlan"), plans);
    model.set_approval("shop", "Automatic");
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
}

#[test]
fn what_waited_at_a_hand_over_is_never_replaced_by_an_approved_plan() {
    for kill_after in 0..8 {
        let mut model = Model::running(&releases("shop.v1.0.0"));
        model.set_approval("shop", "Manual");
        model.publish(&releases("shop.v1.1.0"));
        // This is how upstream leaves an Automatic Subscription that has a Manual neighbour.
        let plan = model.waiting_plan("shop");
        model.patch("InstallPlan", NAMESPACE, &plan, &json!({"metadata": {"annotations": {RECORD: null}}}));
        model.patch("Subscription", NAMESPACE, "shop", &json!({"spec": {"installPlanApproval": "Automatic"}}));
        if kill_after == 0 {
            model.settle();
            assert_eq!(model.waiting_plan("shop"), plan);
        }
        model.writes_until_kill = Some(kill_after);
        model.publish(&[release("shop.v1.1.1").skipping("shop.v1.0.0", "shop.v1.1.0")]);
        assert_eq!((model.waiting(), model.csvs_in_short()), (vec!["shop.v1.1.1".into()], "shop.v1.0.0".into()));
        model.approve("shop");
        model.publish(&releases("shop.v1.2.0"));
        assert_eq!(model.csvs_in_short(), "shop.v1.2.0", "one approval ends the freeze");
    }
}

#[test]
fn a_waiting_plan_outlasts_the_replacement_of_its_source() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.subscribe("shop", "Manual");
    let plans = model.list("InstallPlan");
    let source = model.list("CatalogSource").remove(0);
    model.delete("CatalogSource", crate::scenario::GLOBAL, "main");
    model.wait(60);
    assert_eq!(model.list("InstallPlan"), plans);
    model.put("CatalogSource", crate::scenario::GLOBAL, source);
    model.approve("shop");
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
}
