//! What the controller bars is an error, and what only catalogs and upstream's validators mind is a warning.

use olm_bundle::Severity::{self, Error, Warning};
use serde_json::{Value, json};

use super::*;

/// Asserts the one finding that these files give, or that they give none.
async fn assert_finds(files: Files, expected: Option<(Severity, &str)>, case: &str) {
    let found = read(files).await.findings;
    let fits = match (expected, &found[..]) {
        (Some((severity, words)), [one]) => {
            one.severity == severity && one.message.contains(words) && one.line.is_some()
        }
        (None, []) => true,
        _ => false,
    };
    assert!(fits, "{case}: expected {expected:?}, found {found:#?}");
}

fn warning(words: &str) -> Option<(Severity, &str)> {
    Some((Warning, words))
}

#[tokio::test]
async fn annotations_of_the_csv() {
    let cases = [
        (r#"alm-examples: '[{"apiVersion": "hello.example.com/v1", "kind": "Greeting"}]'"#, None),
        ("alm-examples: ''", None),
        ("alm-examples: '[{'", warning("alm-examples is not a JSON list")),
        ("olm.examples: '{}'", warning("olm.examples is not a JSON list")),
        (
            r#"alm-examples: '[{"apiVersion": "hello.example.com/v2", "kind": "Greeting"}]'"#,
            warning("not an owned API"),
        ),
        ("olm.skipRange: '>=0.0.1 <0.1.0'", None),
        ("olm.skiprange: '<0.1.0'", warning("spell it olm.skipRange")),
        ("olm.skipRange: '<v0.1'", warning("not a version range")),
        ("capabilities: Autopilot", warning("must be one of Basic Install")),
    ];
    for (annotation, expected) in cases {
        assert_finds(edited(CSV, "capabilities: Basic Install", annotation), expected, annotation).await;
    }
}

#[tokio::test]
async fn fields_of_the_csv() {
    let cases = [
        ("replaces: hello-operator.v0.0.9", None),
        ("replaces: hello-operator.v0.1.0", warning("replaces itself")),
        ("replaces: Hello 0.0.9", warning("no CSV can be named")),
        ("skips: [hello-operator.v0.1.0]", warning("skips itself")),
        ("release: '2'", warning("must be hello-operator-v0.1.0-2")),
        ("relatedImages: [{name: a, image: 'registry.example:5000/a/b:v1'}]", None),
        ("relatedImages: [{name: a, image: 'registry.example/A'}]", warning("not an image reference")),
        ("relatedImages: [{name: a}]", warning("not an image reference")),
        (r#"icon: [{mediatype: image/png, base64data: "aGVs\nbG8="}]"#, None),
        ("icon: [{mediatype: '', base64data: ''}]", warning("needs both")),
        ("icon: [{mediatype: image/bmp, base64data: aGk=}]", warning("must be one of image/gif")),
        ("icon: [{mediatype: image/png, base64data: <svg>}]", warning("is not base64")),
        ("icon: [&icon {mediatype: image/png, base64data: aGk=}, *icon]", warning("only the first")),
    ];
    for (field, expected) in cases {
        assert_finds(edited(CSV, "  version: 0.1.0", &format!("  version: 0.1.0\n  {field}")), expected, field).await;
    }
    assert_finds(edited(CSV, "pause:3.10", "pause:${TAG}"), warning("not an image reference"), "a placeholder").await;
}

#[tokio::test]
async fn annotations_of_the_bundle() {
    let cases = [
        ("channels.v1: stable", "channels.v1: 1.10", None),
        (
            "channels.v1: stable",
            "channels.v1:",
            warning("needs a value for operators.operatorframework.io.bundle.channels"),
        ),
        ("channels.v1: stable", "channel.v1: stable", warning("bundle.channels.v1")),
        ("package.v1", "packages.v1", warning("bundle.package.v1")),
        ("registry+v1", "plain+v0", warning("OLM installs registry+v1")),
    ];
    for (from, to, expected) in cases {
        assert_finds(edited(ANNOTATIONS, from, to), expected, to).await;
    }
}

#[tokio::test]
async fn further_objects() {
    let budget = |limit: &str, app: &str| {
        let selector = format!("selector: {{matchLabels: {{app.kubernetes.io/name: {app}}}}}");
        format!("apiVersion: policy/v1\nkind: PodDisruptionBudget\nspec: {{{limit}, {selector}}}")
    };
    let role = |verb: &str| {
        let rule =
            "apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [anyuid]";
        format!("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nrules: [{{{rule}, verbs: [{verb}]}}]")
    };
    let blocks = warning("blocks every drain");
    let cases = [
        (budget("maxUnavailable: 1", "hello-operator"), None),
        (budget("maxUnavailable: 25%", "hello-operator"), None),
        (budget("minAvailable: 1", "operand"), None),
        (budget("maxUnavailable: 0", "operand"), blocks),
        (budget("maxUnavailable: 0%", "operand"), blocks),
        (budget("minAvailable: 100%", "operand"), blocks),
        (budget("minAvailable: 1", "hello-operator"), blocks),
        (budget("minAvailable: 50%", "hello-operator"), blocks),
        (
            "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nvalue: 1\nglobalDefault: true".into(),
            warning("every pod"),
        ),
        (role("use"), None),
        (role("patch"), warning("OpenShift's own")),
        ("apiVersion: v1\nkind: ServiceAccount".into(), warning("catalogs refuse")),
    ];
    for (object, expected) in cases {
        let file = format!("{object}\nmetadata: {{name: hello-operator}}");
        assert_finds(with("manifests/object.yaml", file), expected, &object).await;
    }
}

fn with_webhook(name: &str, group: &str, resource: &str) -> Files {
    let mut csv: Value = serde_saphyr::from_str(&text(CSV)).unwrap();
    csv["spec"]["webhookdefinitions"] = json!([{
        "type": "ValidatingAdmissionWebhook",
        "generateName": name,
        "deploymentName": "hello-operator",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
    }]);
    with(CSV, csv.to_string())
}

#[tokio::test]
async fn webhooks_are_judged_as_the_controller_judges_them() {
    let (name, admission) = ("v.hello.example.com", "admissionregistration.k8s.io");
    let long_name = format!("{}.{name}", "a".repeat(60));
    let cases = [
        (long_name.as_str(), "hello.example.com", "*", None),
        (name, admission, "validatingadmissionpolicies", None),
        (name, admission, "*/*", Some((Error, "cannot include MutatingWebhookConfiguration"))),
        (name, "*", "pods", Some((Error, "cannot include all groups"))),
        (name, "operators.coreos.com", "subscriptions", Some((Error, "cannot include the OLM group"))),
    ];
    for (name, group, resource, expected) in cases {
        assert_finds(with_webhook(name, group, resource), expected, &format!("{group} {resource}")).await;
    }
}
