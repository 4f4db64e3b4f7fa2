//! What goes into a Deployment.

use olm_csv_plan::Kind;
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

const CONDITION_NAME: &str = "OPERATOR_CONDITION_NAME";

fn env(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

fn furnished() -> Value {
    let container = json!({"name": "manager", "image": "app:1", "env": env(&[("A", "1"), ("B", "1")]),
        "envFrom": [{"secretRef": {"name": "a"}}], "volumeMounts": [{"name": "a", "mountPath": "/a"}],
        "resources": {"limits": {"cpu": "1"}}, "fieldOfTomorrow": true});
    with(
        plain(),
        POD,
        json!({
        "containers": [container], "initContainers": [{"name": "init"}], "volumes": [{"name": "a", "emptyDir": {}}],
        "tolerations": [{"key": "a"}], "nodeSelector": {"a": "1"},
        "affinity": {"nodeAffinity": {"a": 1}, "podAntiAffinity": {"a": 1}}}),
    )
}

#[test]
fn each_override_changes_only_the_part_that_it_names_and_is_in_the_first_pod() {
    let secret_a = json!({"secretRef": {"name": "a"}});
    let secret_b = json!({"secretRef": {"name": "b"}});
    let cases = [
        (
            json!({"env": env(&[("C", "2"), ("A", "2")])}),
            "/containers/0/env",
            env(&[("A", "2"), ("B", "1"), ("C", "2"), (CONDITION_NAME, "app.v1")]),
        ),
        (json!({"envFrom": [secret_b, secret_a]}), "/containers/0/envFrom", json!([secret_a, secret_b])),
        (
            json!({"volumeMounts": [{"name": "a", "mountPath": "/x"}, {"name": "b", "mountPath": "/1"}, {"name": "b", "mountPath": "/2"}]}),
            "/containers/0/volumeMounts",
            json!([{"name": "a", "mountPath": "/x"}, {"name": "b", "mountPath": "/1"}, {"name": "b", "mountPath": "/2"}]),
        ),
        (
            json!({"resources": {"requests": {"memory": "1Gi"}}}),
            "/containers/0/resources",
            json!({"requests": {"memory": "1Gi"}}),
        ),
        (
            json!({"volumes": [{"name": "b"}, {"name": "a", "secret": {}}]}),
            "/volumes",
            json!([{"name": "a", "secret": {}}, {"name": "b"}]),
        ),
        (json!({"tolerations": [{"key": "b"}, {"key": "a"}]}), "/tolerations", json!([{"key": "a"}, {"key": "b"}])),
        (json!({"nodeSelector": {"b": "2"}}), "/nodeSelector", json!({"b": "2"})),
        (
            json!({"affinity": {"nodeAffinity": {"b": 2}}}),
            "/affinity",
            json!({"nodeAffinity": {"b": 2}, "podAntiAffinity": {"a": 1}}),
        ),
        (json!({"affinity": {"podAntiAffinity": {}}}), "/affinity", json!({"nodeAffinity": {"a": 1}})),
        (json!({"affinity": {}}), "/affinity", Value::Null),
    ];
    let unconfigured = Model::tenant().running(furnished()).pod().clone();
    assert_eq!(
        (&unconfigured["containers"][0]["fieldOfTomorrow"], &unconfigured["initContainers"]),
        (&json!(true), &json!([{"name": "init"}]))
    );
    for (config, pointer, value) in cases {
        let mut model = Model::tenant();
        model.subscribe(config.clone(), json!({"currentCSV": "app.v1"}));
        let model = model.running(furnished());
        let mut expected = unconfigured.clone();
        *expected.pointer_mut(pointer).unwrap() = value;
        expected.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(
            (model.pod(), &model.object(&deployment())["metadata"]["generation"]),
            (&expected, &json!(1)),
            "{config}"
        );
    }
}

#[test]
fn a_subscription_is_matched_by_its_package_before_it_has_a_status() {
    let properties = json!({"properties": [{"type": "olm.package", "value": {"packageName": "app"}}]}).to_string();
    for metadata in [
        json!({"annotations": {"operatorframework.io/properties": properties}}),
        json!({"labels": {"operators.coreos.com/app.home": ""}}),
    ] {
        let mut model = Model::tenant();
        model.subscribe(json!({"nodeSelector": {"a": "1"}}), json!({}));
        assert_eq!(
            model.running(with(plain(), "", json!({"metadata": metadata}))).pod()["nodeSelector"],
            json!({"a": "1"})
        );
    }
}

#[test]
fn the_cluster_proxy_applies_unless_the_subscription_names_any_of_its_variables() {
    let cases = [
        (
            env(&[("A", "1")]),
            env(&[("A", "1"), ("HTTP_PROXY", "http://p"), ("NO_PROXY", ".local"), (CONDITION_NAME, "app.v1")]),
        ),
        (env(&[("HTTPS_PROXY", "")]), env(&[("HTTPS_PROXY", ""), (CONDITION_NAME, "app.v1")])),
    ];
    for (configured, expected) in cases {
        let mut model = Model::tenant();
        model
            .create(&at(Kind::Proxy, "", "cluster"), json!({"status": {"noProxy": ".local", "httpProxy": "http://p"}}));
        model.subscribe(json!({"env": configured}), json!({"installedCSV": "app.v1"}));
        assert_eq!(model.running(plain()).pod()["containers"][0]["env"], expected);
    }
}

#[test]
fn annotations_of_the_csv_win_over_the_templates_which_win_over_the_subscriptions() {
    let mut model = Model::tenant();
    model.subscribe(json!({"annotations": {"a": "sub", "b": "sub", "c": "sub"}}), json!({"installedCSV": "app.v1"}));
    model.settings.annotations = "deployment: {c: flag, d: flag}".parse().unwrap();
    let csv = with(
        plain(),
        "/spec/install/spec/deployments/0",
        json!({"label": {"tier": "x"}, "spec": {"template": {"metadata": {"annotations": {"a": "own", "b": "own"}}}}}),
    );
    let model = model.running(with(csv, "", json!({"metadata": {"annotations": {"a": "csv"}}})));
    let live = model.object(&deployment());
    let template = json!({"a": "csv", "b": "own", "c": "sub", "olm.operatorGroup": "group", "olm.operatorNamespace": HOME, "olm.targetNamespaces": HOME});
    assert_eq!(live["spec"]["template"]["metadata"]["annotations"], template);
    assert_eq!(live["metadata"]["annotations"], json!({"a": "sub", "b": "sub", "c": "sub", "d": "flag"}));
    assert_eq!((&live["metadata"]["labels"]["tier"], &live["spec"]["revisionHistoryLimit"]), (&json!("x"), &json!(1)));
}

#[test]
fn what_admission_returns_to_our_write_stands_and_a_later_edit_does_not() {
    let mut model = Model::tenant().running(plain());
    let set_image = |model: &mut Model| {
        model.edit(&deployment(), |live| {
            live["spec"]["template"]["spec"]["containers"][0]["image"] = "mirror/app:1".into()
        })
    };
    set_image(&mut model);
    model.patch(&deployment(), json!({"metadata": {"generation": 1}}));
    model.log.clear();
    model.settle();
    assert_eq!((model.log.len(), text(model.pod(), "/containers/0/image")), (0, "mirror/app:1"));
    model.patch(&deployment(), json!({"spec": {"replicas": 5}}));
    model.settle();
    assert_eq!(
        (text(model.pod(), "/containers/0/image"), &model.object(&deployment())["spec"]["replicas"]),
        ("app:1", &json!(5))
    );
}

/// The label's format is stored in users' clusters, and a change to its hash would rewrite every Deployment.
#[test]
fn the_record_of_our_last_write_keeps_its_form() {
    let model = Model::tenant().running(plain());
    assert_eq!(model.object(&deployment())["metadata"]["labels"]["steward.dev/applied"], "8VRXNhIS4MFldLDpqMQG.1.1");
}

#[test]
fn a_deployment_that_leaves_the_strategy_is_deleted() {
    let mut model = Model::tenant().running(plain());
    model.edit(&v(1), |csv| csv["spec"]["install"]["spec"]["deployments"][0]["name"] = "renamed".into());
    model.settle();
    assert_eq!(model.names(Kind::Deployment), ["home/renamed"]);
}

#[test]
fn a_selector_that_selects_nothing_changes_nothing_and_says_so() {
    let mut model = Model::tenant().running(plain());
    let before = model.pod().clone();
    let config = json!({"selector": {"matchLabels": {"app": "other"}}, "nodeSelector": {"zone": "a"}});
    model.subscribe(config, json!({"installedCSV": "app.v1"}));
    model.settle();
    assert_eq!(*model.pod(), before);
    assert!(model.message(&v(1)).contains("selects the pods of no Deployment"), "{}", model.state(&v(1)));
}

#[test]
fn the_config_annotation_sets_replicas_and_arguments() {
    let mut model = Model::tenant().running(plain());
    let config = json!({"replicas": 3, "args": ["--level=debug"]}).to_string();
    model.patch(&v(1), json!({"metadata": {"annotations": {"steward.dev/config": config}}}));
    model.settle();
    assert_eq!(model.object(&deployment())["spec"]["replicas"], 3);
    assert_eq!(model.pod()["containers"][0]["args"], json!(["--level=debug"]));
}
