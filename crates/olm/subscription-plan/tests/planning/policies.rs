//! What UpgradePolicies hold back, and for how long.

use olm_api::subscription::{ConditionType::*, Reason};
use olm_install::Risk;
use serde_json::{Value, json};

use crate::{
    model::Model,
    releases::{release, releases},
    scenario::HOUR,
};

fn shop_under(policy: &Value) -> Model {
    let mut model = Model::running(&releases("shop.v1.0.0"));
    model.add_policy("rules", policy);
    model
}

fn deny(package: &str, versions: &str) -> Value {
    json!({"packages": ["shop"], "deny": [{"package": package, "versions": versions, "reason": "it rounds wrongly"}]})
}

#[test]
fn a_denied_version_is_no_step_on_the_way() {
    let mut model = shop_under(&deny("shop", "1.1.0"));
    model.publish(&releases("shop.v1.1.0 shop.v1.2.0"));
    model.says("shop", UpgradeWithheld, Reason::Denied, "UpgradePolicy rules denies shop.v1.1.0: it rounds wrongly");
    model.says("shop", UpgradeWithheld, Reason::Denied, "steward.dev/allow-jump");
    let status = &model.get("UpgradePolicy", "", "rules").unwrap()["status"];
    assert_eq!(status["heldSubscriptions"], json!([{"namespace": "team", "name": "shop", "reason": "Denied"}]));
    model.publish(&releases("shop.v1.1.1"));
    assert_eq!(model.installed_so_far(), "shop.v1.0.0 shop.v1.1.1 shop.v1.2.0");
}

#[test]
fn a_denial_binds_first_installs_dependencies_and_pins_and_leaves_what_runs() {
    let offered = [&releases("db.v1.0.0 db.v2.0.0")[..], &[release("shop.v1.0.0").needs("db", ">=1.0.0")]].concat();
    for (policy, annotations, expected) in [
        (deny("db", "2.x"), json!({}), "db.v1.0.0 shop.v1.0.0"),
        (deny("db", ">=1.0.0"), json!({}), ""),
        (deny("shop", "1.0.0"), json!({"steward.dev/version": "1.0.0"}), ""),
        (deny("shop", "one point oh"), json!({}), ""),
    ] {
        let mut model = Model::offering(&offered);
        model.add_policy("rules", &policy);
        model.subscribe_with("shop", "Automatic", &annotations);
        assert_eq!(model.csvs_in_short(), expected, "{policy}");
    }
    let model = shop_under(&deny("shop", "1.0.0"));
    model.says("shop", DeniedVersionRunning, Reason::Denied, "it rounds wrongly");
    assert!(model.is("shop", Ready));
}

#[test]
fn a_policy_binds_only_what_it_selects_and_holds_that_if_it_cannot_be_read() {
    for (policy, is_held) in [
        (json!({"approvalFor": ["Any"], "packages": ["other"]}), false),
        (json!({"approvalFor": ["Any"], "namespaceSelector": {"matchLabels": {"tier": "test"}}}), false),
        (json!({"approvalFor": ["Any"], "namespaceSelector": {"matchLabels": {"tier": "production"}}}), true),
        (json!({"minimumAge": "3 days"}), true),
        (json!({"windows": [{"from": "00:00", "to": "24:00", "timeZone": "Europe/Atlantis"}]}), true),
        (json!({"windows": [{"from": "00:00", "to": "24:00"}]}), false),
        (json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}), true),
    ] {
        let mut model = shop_under(&policy);
        model.publish(&releases("shop.v1.1.0"));
        assert_eq!(model.csvs_in_short() == "shop.v1.0.0", is_held, "{policy}");
        assert_eq!(model.is("shop", UpgradeWithheld), is_held, "{policy}");
    }
}

#[test]
fn each_version_ages_from_when_it_was_first_seen() {
    let mut model = shop_under(&json!({"minimumAge": "72h"}));
    model.add_policy("lax", &json!({"minimumAge": "1h"}));
    model.publish(&releases("shop.v1.1.0 shop.v1.2.0"));
    model.says("shop", UpgradeWithheld, Reason::TooNew, "UpgradePolicy rules allows, until 2026-01-04T13:00:00Z");
    model.wait(48 * HOUR);
    model.publish(&releases("shop.v1.3.0"));
    let writes = model.writes;
    model.wait(24 * HOUR - 1);
    assert_eq!((model.csvs_in_short().as_str(), model.writes), ("shop.v1.0.0", writes));
    model.wait(1);
    assert_eq!(model.csvs_in_short(), "shop.v1.2.0");
    model.annotate("shop", "version", "1.3.0");
    assert_eq!(model.csvs_in_short(), "shop.v1.3.0", "a version that is pinned exactly needs no age");
}

#[test]
fn an_upgrade_starts_when_every_policy_has_a_window_open() {
    // It is 13:00 UTC on Thursday, 1 January.
    for (windows, start) in [
        (vec![json!({"from": "13:00", "to": "13:01"})], Some("2026-01-01T13:00:00Z")),
        (vec![json!({"from": "12:00", "to": "13:00"})], Some("2026-01-02T12:00:00Z")),
        (vec![json!({"days": ["Wed"], "from": "22:00", "to": "14:00"})], Some("2026-01-01T13:00:00Z")),
        (
            vec![json!({"days": ["Sat"], "from": "2:00", "to": "05:00", "timeZone": "Europe/Berlin"})],
            Some("2026-01-03T01:00:00Z"),
        ),
        (
            vec![json!({"days": ["Mon"], "from": "01:00", "to": "04:00"}), json!({"from": "03:00", "to": "06:00"})],
            Some("2026-01-05T03:00:00Z"),
        ),
        (vec![json!({"from": "01:00", "to": "02:00"}), json!({"from": "03:00", "to": "04:00"})], None),
    ] {
        let mut model = Model::running(&releases("shop.v1.0.0"));
        for (index, window) in windows.iter().enumerate() {
            model.add_policy(&format!("window{index}"), &json!({"windows": [window]}));
        }
        model.publish(&releases("shop.v1.1.0"));
        model.wait(20 * 24 * HOUR);
        assert_eq!(model.installations.get(1).map(|it| it.at.to_string()).as_deref(), start, "{windows:?}");
        assert_eq!(model.is("shop", UpgradeWithheld), start.is_none());
    }
}

#[test]
fn an_upgrade_is_approved_by_day_and_runs_at_night_but_a_first_install_waits_for_neither() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.add_policy(
        "rules",
        &json!({"approvalFor": ["Any"], "minimumAge": "72h", "windows": [{"from": "02:00", "to": "05:00"}]}),
    );
    model.subscribe("shop", "Automatic");
    model.publish(&releases("shop.v1.1.0"));
    model.approve("shop");
    model.says("shop", UpgradeWithheld, Reason::OutsideWindow, "opens on Fri 2026-01-02 02:00 UTC");
    model.wait(24 * HOUR);
    assert_eq!(model.installations[1].at.to_string(), "2026-01-02T02:00:00Z");
}

#[test]
fn only_the_named_risks_need_approval() {
    for (asked, version, risk, waits) in [
        ("NewRights", "1.1.0", Some(Risk::NewRights), true),
        ("NewRights", "2.0.0", Some(Risk::NoWayBack), false),
        ("NoWayBack", "1.1.0", Some(Risk::NoWayBack), true),
        ("MajorVersion", "2.0.0", None, true),
        ("MajorVersion", "1.1.0", Some(Risk::NewRights), false),
    ] {
        let mut model = shop_under(&json!({"approvalFor": [asked]}));
        let name = format!("shop.v{version}");
        model.reviews.entry(name.clone()).or_default().risks.extend(risk);
        model.publish(&releases(&name));
        assert_eq!(model.csvs_in_short() != name, waits, "{asked} {version}");
        assert_eq!(model.waiting().len(), usize::from(waits));
    }
}
