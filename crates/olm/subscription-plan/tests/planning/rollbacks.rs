//! Which failed upgrades are undone, and what follows them.

use olm_api::subscription::{ConditionType::*, Reason};
use olm_install::ObstacleKind;
use serde_json::json;

use crate::{
    model::{Model, NAMESPACE},
    releases::{Fate, release, releases},
    scenario::HOUR,
};

const STUCK: &str = "shop.v1.0.0:Replacing shop.v1.1.0:Installing";

/// The shop, at the moment of its upgrade to a 1.1.0 with this fate.
fn upgraded(fate: Fate, when: Option<&str>) -> Model {
    let mut model = Model::running(&releases("shop.v1.0.0"));
    model.add_policy("rules", &json!({"rollback": {"when": when}}));
    model.publish(&[release("shop.v1.1.0").that(fate)]);
    model
}

#[test]
fn an_upgrade_is_undone_after_five_minutes_where_the_policy_allows() {
    for (fate, when, is_undone) in [
        (Fate::NeverStarts, None, true),
        (Fate::CrashesBesideTheOld, None, true),
        (Fate::Crashes, None, false),
        (Fate::Crashes, Some("Always"), true),
        (Fate::NeverStarts, Some("Never"), false),
    ] {
        let mut model = upgraded(fate, when);
        model.take_catalog_down();
        model.wait(299);
        assert_eq!(model.csvs_in_short(), STUCK);
        model.wait(1);
        assert_eq!(model.csvs_in_short(), if is_undone { "shop.v1.0.0" } else { STUCK }, "{fate:?} {when:?}");
        assert_eq!((model.is("shop", Ready), model.is("shop", RolledBack)), (is_undone, is_undone));
        if !is_undone {
            model.says(
                "shop",
                Ready,
                Reason::Installing,
                "`olm-operator rollback shop -n team` goes back to shop.v1.0.0",
            );
            model.annotate("shop", "rollback", "shop.v1.1.0");
            assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
        }
    }
}

#[test]
fn a_version_that_dies_after_its_success_is_undone_only_while_it_is_watched() {
    for (when, healthy_for, expected) in [
        (Some("Always"), 500, "shop.v1.0.0"),
        (Some("Always"), 700, "shop.v1.1.0:Installing"),
        (None, 100, "shop.v1.1.0:Installing"),
    ] {
        let mut model = upgraded(Fate::Runs, when);
        model.wait(healthy_for);
        model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::Crashes;
        model.wait(24 * HOUR);
        assert_eq!(model.csvs_in_short(), expected, "{when:?} {healthy_for}");
    }
}

#[test]
fn a_version_that_never_started_is_tried_again_ever_more_slowly_and_others_only_when_asked() {
    let mut model = upgraded(Fate::NeverStarts, None);
    model.wait(9 * HOUR);
    let minutes: Vec<_> =
        model.installations[1..].iter().map(|it| it.at.duration_since(model.installations[1].at).as_mins()).collect();
    assert_eq!(minutes, [0, 65, 190, 435]);

    let mut model = upgraded(Fate::CrashesBesideTheOld, None);
    model.wait(100 * HOUR);
    assert_eq!(model.installed_so_far(), "shop.v1.0.0 shop.v1.1.0");
    model.says("shop", UpgradeWithheld, Reason::RolledBack, "upgrade --retry shop -n team");
    model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::Runs;
    model.annotate("shop", "retry-upgrade", "shop.v1.1.0");
    assert_eq!(model.csvs_in_short(), "shop.v1.1.0");
    assert!(!model.is("shop", RolledBack));
    assert!(!json!(model.subscription("shop").metadata).to_string().contains("retry-upgrade"));
}

#[test]
fn a_fix_follows_by_itself_whether_or_not_the_bad_version_was_undone() {
    for fate in [Fate::CrashesBesideTheOld, Fate::Crashes, Fate::PlanFails] {
        for (next, follows) in [
            (release("shop.v1.1.1"), true),
            (release("shop.v1.2.0").skipping("shop.v1.0.0", "shop.v1.1.0"), true),
            (release("shop.v1.2.0"), false),
        ] {
            let mut model = upgraded(fate, None);
            model.wait(600);
            model.publish(std::slice::from_ref(&next));
            assert_eq!(model.csvs_in_short() == next.name(), follows, "{fate:?} {next:?}: {}", model.csvs_in_short());
            assert_eq!(model.installations.len(), if follows { 3 } else { 2 });
            if !follows && fate != Fate::PlanFails {
                assert!(model.subscription("shop").condition(UpgradeWithheld).unwrap().message.contains("allow-jump"));
                model.annotate("shop", "allow-jump", "true");
                assert_eq!(model.csvs_in_short(), next.name());
            }
        }
    }
}

#[test]
fn a_rollback_by_hand_needs_no_catalog_entry_and_stays() {
    let mut model = upgraded(Fate::Runs, None);
    model.offer(&releases("shop.v1.1.0"), &[]);
    model.wait(100 * HOUR);
    let pulls = model.pulls_started;
    model.annotate("shop", "rollback", "shop.v1.1.0");
    assert_eq!(model.pulls_started, pulls);
    model.publish(&[]);
    model.wait(100 * HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
    model.says("shop", RolledBack, Reason::Requested, "shop.v1.1.0");
    model.annotate("shop", "rollback", "shop.v1.0.0");
    model.says("shop", RolledBack, Reason::Refused, "no version is known to have run before");
}

#[test]
fn a_rollback_that_would_lose_data_is_refused_and_a_fix_still_follows() {
    for fate in [Fate::Runs, Fate::NeverStarts] {
        let mut model = upgraded(fate, None);
        let before = model.csvs_in_short();
        model.obstruct("shop.v1.0.0", ObstacleKind::DataLoss);
        model.annotate("shop", "rollback", "shop.v1.1.0");
        model.wait(HOUR);
        assert_eq!(model.csvs_in_short(), before);
        model.says("shop", RolledBack, Reason::Refused, "something is in the way");
        model.publish(&releases("shop.v1.1.1"));
        assert_eq!(model.csvs_in_short(), "shop.v1.1.1", "{fate:?}");
    }
}

#[test]
fn operators_that_can_only_move_together_go_back_together() {
    for (old_need, expected) in [("1.x", "db.v1.0.0 shop.v1.0.0"), (">=1.0.0", "db.v2.0.0 shop.v1.0.0")] {
        let mut model = Model::running(&[release("db.v1.0.0"), release("shop.v1.0.0").needs("db", old_need)]);
        model.publish(&[
            release("db.v2.0.0"),
            release("shop.v2.0.0").needs("db", "2.x").that(Fate::CrashesBesideTheOld),
        ]);
        model.wait(10 * HOUR);
        assert_eq!(model.csvs_in_short(), expected);
        assert!(model.is("db", Ready) && model.is("shop", Ready));
    }
}

#[test]
fn after_a_kill_at_any_write_of_an_upgrade_or_its_rollback_exactly_one_version_runs() {
    for fate in [Fate::CrashesBesideTheOld, Fate::Runs] {
        for writes in 0.. {
            let mut model = Model::running(&releases("shop.v1.0.0"));
            model.writes_until_kill = Some(writes);
            model.publish(&[release("shop.v1.1.0").that(fate)]);
            if fate == Fate::Runs {
                model.annotate("shop", "rollback", "shop.v1.1.0");
            }
            model.wait(600);
            assert_eq!(model.csvs_in_short(), "shop.v1.0.0", "{fate:?}, killed after {writes}");
            assert_eq!(model.list("InstallPlan").len(), 3, "{fate:?}, killed after {writes}");
            if model.writes_until_kill.is_some() {
                assert!(writes > 15);
                break;
            }
        }
    }
}

#[test]
fn code_that_has_run_alone_is_not_undone_when_its_pod_is_replaced() {
    let mut model = upgraded(Fate::Crashes, None);
    model.wait(60);
    model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::NeverStarts;
    model.publish(&releases("other.v1.0.0"));
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), STUCK);
}

#[test]
fn no_rollback_installs_a_denied_version_and_the_version_that_stayed_is_the_next_way_back() {
    let mut model = upgraded(Fate::Runs, None);
    model.add_policy("bad", &json!({"deny": [{"package": "shop", "versions": "1.0.0"}]}));
    model.annotate("shop", "rollback", "shop.v1.1.0");
    model.says("shop", RolledBack, Reason::Refused, "UpgradePolicy bad denies shop.v1.0.0");
    model.wait(HOUR);
    model.publish(&[release("shop.v1.2.0").that(Fate::NeverStarts)]);
    model.wait(600);
    assert_eq!(model.csvs_in_short(), "shop.v1.1.0");
    assert_eq!(model.installed_so_far(), "shop.v1.0.0 shop.v1.1.0 shop.v1.2.0");
}

#[test]
fn a_fix_follows_a_rollback_whose_old_version_does_not_run_either() {
    let mut model = upgraded(Fate::Runs, None);
    model.releases.get_mut("shop.v1.0.0").unwrap().fate = Fate::Crashes;
    model.annotate("shop", "rollback", "shop.v1.1.0");
    model.wait(600);
    model.says("shop", RolledBack, Reason::Refused, "shop.v1.0.0 does not run either");
    model.publish(&releases("shop.v1.1.1"));
    assert_eq!(model.csvs_in_short(), "shop.v1.1.1");
}

#[test]
fn a_patch_release_takes_the_place_of_a_version_whose_plan_has_failed_at_once() {
    let mut model = upgraded(Fate::CsvIsRefused, None);
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.0.0");
    model.publish(&releases("shop.v1.1.1"));
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.1.1");
}

#[test]
fn a_fix_follows_two_bad_versions_in_a_row() {
    for fate in [Fate::NeverStarts, Fate::Crashes, Fate::CrashesBesideTheOld] {
        let mut model = upgraded(fate, None);
        model.wait(600);
        model.publish(&[release("shop.v1.1.1").that(fate)]);
        model.wait(600);
        model.publish(&releases("shop.v1.1.2"));
        model.wait(600);
        assert_eq!(model.csvs_in_short(), "shop.v1.1.2", "{fate:?}");
    }
}

#[test]
fn a_request_to_undo_a_version_that_is_not_there_does_not_undo_it_later() {
    let mut model = Model::running(&releases("shop.v1.0.0"));
    model.annotate("shop", "rollback", "shop.v1.1.0");
    model.publish(&releases("shop.v1.1.0"));
    model.wait(HOUR);
    assert_eq!(model.csvs_in_short(), "shop.v1.1.0");
}

#[test]
fn what_waits_for_success_is_left_to_the_plan_whose_try_has_succeeded() {
    let mut model = upgraded(Fate::CrashesBesideTheOld, None);
    let first_try = model.subscription("shop").status.unwrap().plan_name().unwrap().to_owned();
    let awaits_success = json!({"metadata": {"annotations": {olm_subscription_plan::view::AWAITS_SUCCESS: "true"}}});
    model.patch("InstallPlan", NAMESPACE, &first_try, &awaits_success);
    model.wait(HOUR);
    model.releases.get_mut("shop.v1.1.0").unwrap().fate = Fate::Runs;
    model.annotate("shop", "retry-upgrade", "shop.v1.1.0");
    assert_eq!((model.csvs_in_short().as_str(), model.concluded.len()), ("shop.v1.1.0", 0));

    let second_try = model.subscription("shop").status.unwrap().plan_name().unwrap().to_owned();
    model.patch("InstallPlan", NAMESPACE, &second_try, &awaits_success);
    model.settle();
    assert_eq!(model.concluded, ["shop.v1.1.0"]);
}
