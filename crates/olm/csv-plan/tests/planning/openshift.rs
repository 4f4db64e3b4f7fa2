//! The two ClusterOperators.

use olm_csv_plan::Kind;
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

fn openshift(release: &str) -> Model {
    let mut model = Model::tenant();
    let settings = &mut model.settings;
    settings.status_name = "olm".into();
    settings.package_status_name = "packages".into();
    settings.release_version = release.into();
    settings.version = "0.1.0".into();
    settings.namespace = HOME.into();
    model
}

fn status<'a>(model: &'a Model, name: &str) -> &'a Value {
    &model.object(&at(Kind::ClusterOperator, "", name))["status"]
}

fn condition(model: &Model, name: &str, kind: &str) -> String {
    let found = items(status(model, name), "/conditions").iter().find(|condition| condition["type"] == kind).unwrap();
    ["/status", "/reason", "/message"].map(|part| text(found, part)).join("|")
}

#[test]
fn a_csv_blocks_the_next_minor_release_by_its_maximum_version() {
    const BLOCKED: &str = "False|IncompatibleOperatorsInstalled|ClusterServiceVersions blocking";
    let cases = [
        ("4.20.3", json!([]), "True||", ""),
        ("4.20.3", json!(["4.21"]), "True||", ""),
        ("4.20.3", json!([4.19]), BLOCKED, "\n- maximum supported OCP version for home/app.v1 is 4.19"),
        ("4.22.0", json!(["4.23"]), "True||", ""),
        ("4.22.0", json!(["5.0"]), "True||", ""),
        ("5.0.0", json!(["4.23"]), BLOCKED, "is 4.23"),
        ("4.20.3", json!(["4.21.1"]), BLOCKED, "got invalid value 4.21.1"),
        ("4.20.3", json!(["4.30", "4.30"]), BLOCKED, "is not allowed"),
        ("4.20.3", json!([""]), BLOCKED, "is not a version such as 1.2.3"),
        ("", json!([]), "False|ErrorCheckingOperatorCompatibility|", ""),
    ];
    for (release, values, start, end) in cases {
        let properties: Vec<_> =
            items(&values, "").iter().map(|value| json!({"type": "olm.maxOpenShiftVersion", "value": value})).collect();
        let annotations = json!({"operatorframework.io/properties": json!({"properties": properties}).to_string()});
        let model = openshift(release).running(with(plain(), "", json!({"metadata": {"annotations": annotations}})));
        let found = condition(&model, "olm", "Upgradeable");
        assert!(found.starts_with(start) && found.ends_with(end), "{release} {values}: {found}");
    }
}

#[test]
fn our_own_status_lists_our_versions_and_the_csvs_beside_us() {
    let model = openshift("4.20.3").running(plain());
    assert_eq!(
        ["Available", "Progressing", "Degraded"].map(|kind| condition(&model, "olm", kind)),
        ["True||", "False||Deployed 0.1.0", "False||"]
    );
    assert_eq!(
        status(&model, "olm")["versions"],
        json!([{"name": "olm", "version": "0.1.0"}, {"name": "operator", "version": "4.20.3"}])
    );
    assert_eq!(text(status(&model, "olm"), "/relatedObjects/0/name"), "app.v1");
}

#[test]
fn the_package_servers_status_follows_its_newest_csv() {
    let labelled = |csv| with(csv, "", json!({"metadata": {"labels": {"olm.clusteroperator.name": "packages"}}}));
    let mut model = openshift("4.20.3");
    let expect = |model: &mut Model, seconds, available: &str, progressing: &str| {
        model.settle_within(seconds);
        assert!(condition(model, "packages", "Available").starts_with(available), "{}", status(model, "packages"));
        assert_eq!(condition(model, "packages", "Progressing"), progressing);
    };
    expect(&mut model, 30, "False||", "True||waiting for events - source=packages");
    model.submit(&v(1), labelled(plain()));
    expect(&mut model, 30, "True|ClusterServiceVersionSucceeded|", "False||Deployed version 1.0.0");
    model.submit(&v(2), labelled(broken(csv(json!({"replaces": "app.v1", "version": "v2"})))));
    expect(&mut model, 30, "True|", "True||Working toward 2.0.0");
    expect(&mut model, 600, "False|ClusterServiceVersionNotSucceeded|", "False||Failed to deploy 2.0.0");
    model.delete(&v(2));
    expect(&mut model, 30, "True|", "False||Deployed version 1.0.0");
    model.delete(&v(1));
    expect(&mut model, 30, "False|ClusterServiceVersionDeleted|", "False||Uninstalled version 1.0.0");
}
