//! Odd and extreme values that the API server stores. Each is read, or explained once, and then there is silence.

use olm_csv_plan::{Kind, Target};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

/// What a CRD's `date-time` format admits, though no calendar library need read it.
const TIMES: [&str; 6] = [
    "9999-12-31T23:59:59Z",
    "0000-01-01T00:00:00+23:59",
    "2030-01-01t00:00:00z",
    "2030-01-01T00:00:00.1234567890123Z",
    "2030-01-01T00:00:00+99:99",
    "2030-01-01T00:00:00x1Z",
];

/// A value that is nested more deeply than serde_json reads.
fn deep() -> Value {
    (0..200).fold(json!(1), |inner, _| json!({"a": inner}))
}

/// A patch for each kind that puts extremes wherever a user, or another controller, can.
fn extremes(kind: Kind, time: &str) -> Value {
    let condition = json!({"type": "Odd", "status": "Unknown", "reason": "R", "message": "\u{0}\u{1b}[2J\n".repeat(999),
        "lastTransitionTime": time, "lastUpdateTime": time, "observedGeneration": i64::MAX});
    let conditions = json!({"status": {"conditions": [condition]}});
    let mut patch = match kind {
        Kind::Csv | Kind::Copy => json!({"spec": {"description": "\u{feff}".repeat(9999)}, "status": {
            "lastUpdateTime": time, "lastTransitionTime": time, "certsRotateAt": time, "certsLastUpdated": time,
            "conditions": [{"phase": "Succeeded", "reason": "Novel", "lastUpdateTime": time, "lastTransitionTime": time}]}}),
        Kind::Group => with(conditions, "/status", json!({"lastUpdated": time})),
        Kind::Condition => with(conditions, "", json!({"spec": {"overrides": [condition], "conditions": [condition]}})),
        Kind::Subscription => {
            with(conditions, "/status", json!({"lastUpdated": time, "catalogHealth": [{"lastUpdated": time}]}))
        }
        Kind::InstallPlan => with(conditions, "/status", json!({"startTime": time, "plan": [deep()]})),
        Kind::Operator => json!({"status": {"components": {"refs": [{"conditions": [condition]}]}}}),
        Kind::Config | Kind::Namespace | Kind::Service | Kind::ClusterOperator | Kind::Pod | Kind::ApiService => {
            conditions
        }
        Kind::Crd => json!({"spec": {"versions": [{"name": "v1", "served": true, "schema": deep()}]}}),
        Kind::Deployment => {
            json!({"spec": {"replicas": i32::MAX}, "status": {"replicas": i32::MAX, "updatedReplicas": i32::MAX}})
        }
        Kind::Notice => json!({"firstTimestamp": time, "count": i32::MAX}),
        Kind::Secret => json!({"data": {"other": ""}}),
        Kind::Proxy => json!({"status": {"noProxy": ",".repeat(9999)}}),
        Kind::ServiceAccount
        | Kind::ConfigMap
        | Kind::Role
        | Kind::RoleBinding
        | Kind::ClusterRole
        | Kind::ClusterRoleBinding
        | Kind::ValidatingWebhook
        | Kind::MutatingWebhook => json!({}),
    };
    patch["metadata"] = json!({"managedFields": [{"manager": "odd", "time": time, "fieldsV1": deep()}]});
    patch
}

/// A running operator, and at least one object of every kind.
fn with_every_kind() -> Model {
    let mut model = Model::with_group(json!({}));
    model.settings.status_name = "olm".into();
    model.settings.package_status_name = "packageserver".into();
    model.subscribe(json!({}), json!({"installedCSV": "app.v1", "installPlanRef": {"name": "plan"}}));
    model.create(&at(Kind::InstallPlan, HOME, "plan"), json!({"status": {"phase": "Complete"}}));
    let mutating = with(webhook("MutatingAdmissionWebhook"), "", json!({"generateName": "mutate.example.com"}));
    let hooks = json!({"webhookdefinitions": [webhook("ValidatingAdmissionWebhook"), mutating]});
    let mut model = model.running(with(aggregating(), "/spec", hooks));
    for (kind, namespace) in
        [(Kind::Config, ""), (Kind::Proxy, ""), (Kind::ConfigMap, HOME), (Kind::Pod, HOME), (Kind::Notice, HOME)]
    {
        model.create(&at(kind, namespace, "cluster"), json!({}));
    }
    model
}

#[test]
fn extremes_in_every_kind_are_read_and_stop_no_upgrade() {
    for time in TIMES {
        let mut model = with_every_kind();
        for kind in Kind::ALL {
            let objects = model.all(*kind);
            assert!(!objects.is_empty(), "there is no {kind:?}");
            // The model refuses to store an object that cannot be decoded.
            objects.iter().for_each(|(target, _)| model.patch(target, extremes(*kind, time)));
        }
        model.settle();
        assert_eq!(model.phase(&v(1)), "Succeeded", "{time}: {}", model.state(&v(1)));
        model.submit(&v(2), replacing(1));
        model.settle();
        assert_eq!((model.phase(&v(1)), model.phase(&v(2))), ("gone", "Succeeded"), "{time}");
    }
}

#[test]
fn a_pod_with_an_endless_grace_period_is_read() {
    let pod = json!({"metadata": {"name": "pod", "deletionTimestamp": TIMES[0]}});
    assert!(olm_csv_plan::decode(Kind::Pod, &pod.to_string()).unwrap().unwrap().meta().is_deleting());
}

fn served_by(names: &[&str]) -> Value {
    let mut csv = plain();
    let entry = csv["spec"]["install"]["spec"]["deployments"][0].clone();
    let hook = |(at, name)| json!({"generateName": format!("h{at}.example.com"), "deploymentName": name});
    csv["spec"]["install"]["spec"]["deployments"] =
        names.iter().map(|name| with(entry.clone(), "", json!({"name": name}))).collect();
    csv["spec"]["webhookdefinitions"] =
        names.iter().enumerate().map(|it| with(webhook("ValidatingAdmissionWebhook"), "", hook(it))).collect();
    csv
}

#[test]
fn a_csv_that_would_make_us_fight_ourselves_gets_one_message() {
    let owning = |name: &str, kind: &str| {
        csv(json!({"customresourcedefinitions": {"owned": [{"name": name, "version": "v1", "kind": kind}]}}))
    };
    let cases = [
        (owning("widgets.example.com ", "Widget"), "has a stray space or comma"),
        (owning(CRD, " Widget"), "has a stray space or comma"),
        (owning(CRD, "Wid,get"), "has a stray space or comma"),
        (served_by(&["a.b", "a-b"]), r#"the Deployments "a.b" and "a-b" both need the Service "a-b-service""#),
        (served_by(&["café"]), r#"needs the Service "café-service""#),
        (served_by(&[&"a".repeat(60)]), "only 63 lower-case letters"),
        (with(plain(), POD, json!({"odd": deep()})), "the spec cannot be read"),
    ];
    for (csv, cause) in cases {
        let mut model = Model::tenant();
        model.submit(&v(1), csv);
        model.settle();
        let state = model.state(&v(1));
        assert!(state.starts_with("Failed InvalidInstallStrategy") && state.contains(cause), "{state}");
    }
}

#[test]
fn two_csvs_do_not_fight_over_one_service() {
    let mut model = Model::tenant().running(served_by(&["a.b"]));
    let second = at(Kind::Csv, HOME, "other.v1");
    model.submit(&second, with(served_by(&["a-b"]), "/spec", json!({"customresourcedefinitions": null})));
    model.settle();
    let expected =
        "Failed OwnerConflict: unable to adopt Service: Service home/a-b-service belongs to the CSV home/app.v1";
    assert_eq!((model.phase(&v(1)), model.state(&second).as_str()), ("Succeeded", expected));
}

#[test]
fn a_csv_named_like_its_certificate_comes_to_rest() {
    let mut model = Model::tenant();
    let target = at(Kind::Csv, HOME, "app-service-cert");
    model.submit(&target, admitting());
    model.settle();
    assert_eq!(model.phase(&target), "Succeeded");
}

#[test]
fn a_long_webhook_name_fits_its_label_and_its_configurations_name() {
    for length in [64, 253] {
        let name = format!("{}.example.com", "a".repeat(length - 12));
        let model =
            Model::tenant().running(with(admitting(), "/spec/webhookdefinitions/0", json!({"generateName": name})));
        let [(target, live)] = &model.all(Kind::ValidatingWebhook)[..] else { panic!("not one configuration") };
        let label = text(live, "/metadata/labels/olm.webhook-description-generate-name");
        assert!(olm_api::validity::is_label_value(label) && olm_api::validity::is_dns_subdomain(&target.name));
        assert_eq!(live["webhooks"][0]["name"], name);
    }
}

#[test]
fn nothing_is_written_that_the_server_could_never_accept() {
    let long_group = at(Kind::Group, "away", &"g".repeat(64));
    let cases: [(Target, Value, Kind); 3] = [
        (at(Kind::Subscription, HOME, "app"), json!({"spec": {"name": "Capitals"}}), Kind::Operator),
        (at(Kind::Subscription, HOME, "app"), json!({"spec": {"name": "a space"}}), Kind::Subscription),
        (long_group, json!({}), Kind::ClusterRole),
    ];
    for (target, object, unwritten) in cases {
        let mut model = Model::tenant();
        model.log.clear();
        model.create(&target, object);
        model.settle();
        assert!(model.log.iter().all(|write| write.target.kind != unwritten), "{:?}", model.log);
    }
}

#[test]
fn a_status_does_not_repeat_more_rules_than_fit_beside_the_spec() {
    let many: Vec<_> = (0..60).map(|at| rules(&format!("{at}{}", "r".repeat(10_000)))[0].clone()).collect();
    let permissions = json!({"permissions": [{"serviceAccountName": "app", "rules": many}]});
    let model = Model::tenant().running(with(plain(), "/spec/install/spec", permissions));
    assert!(model.object(&v(1))["status"].to_string().len() < 10_000);
}

#[test]
fn a_status_message_cannot_reorder_the_line_that_shows_it() {
    let mut model = Model::tenant();
    let required = json!([{"name": "a\u{202e}b\u{1b}c.example.com", "version": "v1", "kind": "Odd"}]);
    model.submit(&v(1), csv(json!({"customresourcedefinitions": {"required": required}})));
    model.settle();
    let message = model.message(&v(1));
    assert!(message.ends_with("a b c.example.com is missing"), "{message:?}");
}
