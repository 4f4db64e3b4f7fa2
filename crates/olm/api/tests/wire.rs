//! The names and hashes that upstream's components compare with their own. Each expected value is what upstream's Go
//! code gives for `hashed.json`.

use k8s_openapi::api::rbac::v1::{RoleRef, Subject};
use olm_api::csv::{ClusterServiceVersion, Phase, Reason};
use olm_api::names::{self, Level};
use olm_api::{condition::OperatorCondition, config::OlmConfig, hash};
use serde_json::json;

fn csv() -> serde_json::Result<ClusterServiceVersion> {
    serde_json::from_str(include_str!("hashed.json"))
}

#[test]
fn webhook_hashes_match_go() {
    let hashes: Vec<_> = csv().unwrap().spec.webhook_definitions.iter().map(hash::webhook_hash).collect();
    assert_eq!(hashes, ["9DKeVIn4GktYPEgjCPn0BEhLeNxZFjEeFO6gtA", "1KJ2zH5tqaYo49OaTDGYqgRH9vc7j7tEIN96lO"]);
}

#[test]
fn role_names_and_hashes_match_go() {
    let strategy = csv().unwrap().spec.install.spec;
    let local = &strategy.permissions[0];
    let global = &strategy.cluster_permissions[0];
    assert_eq!(
        hash::rule_json(&local.rules[0]),
        r#"{"verbs":["get"],"apiGroups":[""],"resources":["pods"],"resourceNames":["\u003ca\u0026b\u003e\u2028é\t\b\u0001\""]}"#
    );
    assert_eq!(hash::role_hash(&local.rules), "7yw4DP0qOSXsuHxTWW0o6ZnoZYyJ9YW8l4ycuA");
    assert_eq!(hash::role_hash(&global.rules), "b4OVPMN7dgB3V2sWBZ9y7yUYuwSTDoSLZPigAP");
    assert_eq!(
        names::permission_role("a.v1", local),
        "a.v1-an-account-with-a-n-5r4M7wMnKLutesbBRRGQRUiRbv9z83gIRgFRcv"
    );

    let name = names::cluster_permission_role("ns", "a.v1", global);
    assert_eq!(name, "a.v1-6u62OyizggwbqUQEIGBRBCOVvT0aHsVZuNgju9");
    let role = RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "ClusterRole".into(), name };
    // The API server returns a ServiceAccount's group as empty text or not at all.
    for api_group in [None, Some(String::new())] {
        let subject =
            Subject { api_group, kind: "ServiceAccount".into(), name: "sa".into(), namespace: Some("ns".into()) };
        assert_eq!(hash::binding_hash(&role, &[subject]), "c3ZINBsUhyN8OP3m5hoplN7Emw4qmhh2HUH6o6");
    }
}

#[test]
fn long_names_are_cut_to_fit() {
    let role = names::group_role("operator-ns", "operator-group-1", Level::Admin);
    assert_eq!(role, "olm.og.operator-group-1.admin-8rdAjL0E35JMMAkOqYmoorzjpIIihfnj3DcgDU");
    assert_eq!(names::group_role("ns", &"g".repeat(253), Level::View).len(), 253);
    let package = "p".repeat(62);
    assert_eq!(names::component_label(&package, "ns"), format!("operators.coreos.com/{package}"));
}

#[test]
fn sparse_and_foreign_objects_decode() {
    let status = json!({"phase": "Dancing", "reason": "Music", "conditions": [{"reason": "APIServiceInstallFailed"}]});
    let csv: ClusterServiceVersion = serde_json::from_value(json!({"status": status})).unwrap();
    assert_eq!((csv.phase(), csv.reason()), (Phase::Unknown, Reason::Unknown));
    assert_eq!(csv.status.unwrap().conditions[0].reason.as_str(), "APIServiceInstallFailed");

    assert!(!serde_json::from_value::<OlmConfig>(json!({"metadata": {}})).unwrap().spec.copies_disabled());
    let timeless = json!({"type": "Upgradeable", "status": "True", "reason": "Admin", "message": ""});
    let condition: OperatorCondition = serde_json::from_value(json!({"spec": {"overrides": [timeless]}})).unwrap();
    assert_eq!(json!(condition)["spec"]["overrides"], json!([timeless]));
}
