//! One case for each entry that `status.requirementStatus` can hold.

use olm_csv_plan::{Discovery, Kind};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

fn spec(model: &mut Model, patch: Value) {
    model.patch(&v(1), json!({"spec": patch}));
}

fn require_api(model: &mut Model, exists: bool) {
    spec(model, json!({"apiservicedefinitions": {"required": [api_entry()]}}));
    if exists {
        model.create(&at(Kind::ApiService, "", API), json!({"spec": {"service": {"name": "theirs"}}}));
    }
}

fn require_native(model: &mut Model) {
    spec(model, json!({"nativeAPIs": [{"group": "apps", "version": "v1", "kind": "Deployment"}]}));
    model.create(&at(Kind::ApiService, "", "v1.apps"), json!({}));
}

fn rebind(model: &mut Model, subject: Value) {
    model.patch(&at(Kind::RoleBinding, HOME, "app.v1-app"), json!({"subjects": [subject]}));
}

fn alongside(model: &mut Model, csvs: &[&str]) {
    model.create(&v(0), plain());
    spec(model, json!({"replaces": "app.v0"}));
    for csv in csvs {
        let annotations = json!({format!("operatorframework.io/installed-alongside-{csv}"): format!("home/{csv}")});
        model.patch(&crd(), json!({"metadata": {"annotations": annotations}}));
    }
}

fn statuses(arrange: fn(&mut Model)) -> Vec<Value> {
    let mut model = Model::tenant();
    model.submit(&v(1), plain());
    arrange(&mut model);
    model.wait(5);
    model.tick();
    model.next_step(&v(1));
    items(model.object(&v(1)), "/status/requirementStatus").to_vec()
}

#[test]
fn each_requirement_has_upstreams_status_and_message() {
    const VERSION: &str = "operators.coreos.com v1alpha1 ClusterServiceVersion app.v1";
    const DEFINITION: &str = "apiextensions.k8s.io v1 CustomResourceDefinition widgets.example.com";
    const SERVICE: &str = "apiregistration.k8s.io v1 APIService v1.metrics.example.com";
    const NATIVE: &str = "apps v1 Deployment v1.apps";
    const ACCOUNT: &str = " v1 ServiceAccount app";
    const DENIED: &str = "PresentNotSatisfied: Policy rule not satisfied for service account";
    let cases: &[(&str, Case)] = &[
        (
            VERSION,
            (
                |m| spec(m, json!({"minKubeVersion": "v1.34.3"})),
                "Present: CSV minKubeVersion (v1.34.3) less than server version (v1.34.3-eks-1)",
            ),
        ),
        (
            VERSION,
            (
                |m| spec(m, json!({"minKubeVersion": "1.35.0"})),
                "PresentNotSatisfied: CSV version requirement not met: minKubeVersion (1.35.0) > server version (1.34.3)",
            ),
        ),
        (VERSION, (|m| spec(m, json!({"minKubeVersion": "1.30"})), "PresentNotSatisfied: CSV version parsing error")),
        (
            VERSION,
            (
                |m| {
                    spec(m, json!({"minKubeVersion": "1.0.0"}));
                    m.server_version = Some("odd".into())
                },
                "PresentNotSatisfied: Server version parsing error",
            ),
        ),
        (
            VERSION,
            (
                |m| {
                    spec(m, json!({"minKubeVersion": "1.0.0"}));
                    m.server_version = None
                },
                "PresentNotSatisfied: Server version discovery error",
            ),
        ),
        (DEFINITION, (|m| m.delete(&crd()), "NotPresent: CRD is not present")),
        (
            DEFINITION,
            (|m| alongside(m, &["app.v0"]), "PresentNotSatisfied: CRD installed alongside other CSV(s): app.v0"),
        ),
        (
            DEFINITION,
            (|m| alongside(m, &["app.v0", "app.v1"]), "Present: CRD is present and Established condition is true"),
        ),
        (DEFINITION, (|m| m.patch(&crd(), established(&["v2"])), "NotPresent: CRD version not served")),
        (
            DEFINITION,
            (
                |m| spec(m, json!({"customresourcedefinitions": {"required": [{"name": CRD, "version": "v2"}]}})),
                "NotPresent: CRD version not served",
            ),
        ),
        (
            DEFINITION,
            (
                |m| m.edit(&crd(), |crd| crd["status"]["conditions"] = Value::Null),
                "PresentNotAvailable: CRD is present but the Established condition is False (not available)",
            ),
        ),
        (SERVICE, (|m| require_api(m, true), "Present: ")),
        (SERVICE, (|m| require_api(m, false), "NotPresent: ")),
        (
            SERVICE,
            (
                |m| {
                    require_api(m, true);
                    m.runs_pods = false
                },
                "NotPresent: ",
            ),
        ),
        (
            SERVICE,
            (
                |m| {
                    require_api(m, true);
                    m.discovery = Discovery::Absent
                },
                "NotPresent: ",
            ),
        ),
        (
            SERVICE,
            (
                |m| {
                    require_api(m, true);
                    m.discovery = Discovery::Unavailable;
                    m.force(&v(1), "Succeeded", "InstallSucceeded")
                },
                "Present: ",
            ),
        ),
        (
            SERVICE,
            (
                |m| spec(m, json!({"apiservicedefinitions": {"owned": [api_entry()], "required": [api_entry()]}})),
                "DeploymentFound: ",
            ),
        ),
        (
            SERVICE,
            (
                |m| {
                    spec(
                        m,
                        json!({"apiservicedefinitions": {"owned": [with(api_entry(), "", json!({"deploymentName": "x"}))]}}),
                    )
                },
                "DeploymentNotFound: ",
            ),
        ),
        (NATIVE, (require_native, "Present: Native API exists")),
        (
            NATIVE,
            (
                |m| {
                    require_native(m);
                    m.discovery = Discovery::Absent
                },
                "NotPresent: Native API does not exist",
            ),
        ),
        (ACCOUNT, (|_| {}, "Present: ")),
        (ACCOUNT, (|m| m.delete(&at(Kind::ServiceAccount, HOME, "app")), "NotPresent: Service account does not exist")),
        (
            ACCOUNT,
            (
                |m| {
                    m.patch(&at(Kind::ServiceAccount, HOME, "app"), json!({"metadata": {"ownerReferences": []}}));
                    m.submit(&v(9), plain())
                },
                "PresentNotSatisfied: Service account is owned by another ClusterServiceVersion",
            ),
        ),
        // The role keeps its labels, which must not stand in for its content.
        (ACCOUNT, (|m| m.patch(&at(Kind::Role, HOME, "app.v1-app"), json!({"rules": rules("pods")})), DENIED)),
        (
            ACCOUNT,
            (
                |m| {
                    spec(
                        m,
                        json!({"install": {"spec": {"clusterPermissions": [{"serviceAccountName": "app", "rules": rules("configmaps")}]}}}),
                    )
                },
                DENIED,
            ),
        ),
        (ACCOUNT, (|m| rebind(m, json!({"kind": "ServiceAccount", "name": "app", "namespace": "away"})), DENIED)),
        (ACCOUNT, (|m| rebind(m, json!({"kind": "ServiceAccount", "name": "app"})), "Present: ")),
        (ACCOUNT, (|m| rebind(m, json!({"kind": "User", "name": "system:serviceaccount:home:app"})), "Present: ")),
        (ACCOUNT, (|m| rebind(m, json!({"kind": "Group", "name": "system:serviceaccounts:home"})), "Present: ")),
    ];
    for (at, (subject, (arrange, expected))) in cases.iter().enumerate() {
        let is_subject = |entry: &&Value| {
            ["/group", "/version", "/kind", "/name"].map(|part| text(entry, part)).join(" ") == *subject
        };
        let statuses = statuses(*arrange);
        let found: Vec<_> = statuses
            .iter()
            .filter(is_subject)
            .map(|e| format!("{}: {}", text(e, "/status"), text(e, "/message")))
            .collect();
        assert_eq!(found, [*expected], "case {at}");
    }
}

#[test]
fn entries_come_in_upstreams_order_with_a_dependent_for_each_rule() {
    let statuses = statuses(|model| {
        require_native(model);
        require_api(model, true);
        let cluster = json!([{"serviceAccountName": "app", "rules": rules("nodes")}]);
        spec(model, json!({"minKubeVersion": "1.0.0", "install": {"spec": {"clusterPermissions": cluster}}}));
    });
    let kinds: Vec<_> = statuses.iter().map(|entry| (text(entry, "/kind"), entry["uuid"].is_string())).collect();
    let expected = [
        ("ClusterServiceVersion", false),
        ("CustomResourceDefinition", true),
        ("APIService", true),
        ("Deployment", false),
        ("ServiceAccount", false),
    ];
    assert_eq!(kinds, expected);
    let dependent = |status: &str, message: &str| json!({"group": "rbac.authorization.k8s.io", "version": "v1", "kind": "PolicyRule", "status": status, "message": message});
    assert_eq!(
        statuses[4]["dependents"],
        json!([
            dependent(
                "Satisfied",
                r#"namespaced rule:{"verbs":["get","list"],"apiGroups":[""],"resources":["configmaps"]}"#
            ),
            dependent(
                "NotSatisfied",
                r#"cluster rule:{"verbs":["get","list"],"apiGroups":[""],"resources":["nodes"]}"#
            ),
        ])
    );
}
