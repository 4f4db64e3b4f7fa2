//! What is checked in every phase, before the phase itself.

use olm_csv_plan::{Kind, Task};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

const WIDGET: &str = "Widget.v1.example.com";

fn running() -> Model {
    Model::tenant().running(plain())
}

fn retarget(model: &mut Model, spec: Value) {
    model.edit(&group(), |group| group["spec"] = spec);
    let group_tasks = model.tasks().into_iter().filter(|task| task.to_string().starts_with("Group "));
    group_tasks.collect::<Vec<_>>().iter().for_each(|task| drop(model.run(task)));
}

fn only_mode(model: &mut Model, mode: &str) {
    model.patch(&v(1), json!({"spec": {"installModes": [{"type": mode, "supported": true}]}}));
}

fn reserve(model: &mut Model, targets: Value) {
    let metadata = json!({"annotations": {"olm.providedAPIs": WIDGET}});
    let object = json!({"metadata": metadata, "spec": {"staticProvidedAPIs": true}, "status": {"namespaces": targets}});
    model.create(&at(Kind::Group, "far", "other"), object);
}

fn claims(model: &Model, group: &olm_csv_plan::Target) -> String {
    text(model.object(group), "/metadata/annotations/olm.providedAPIs").into()
}

#[test]
fn each_gate_fails_a_running_csv_and_names_the_cause() {
    check(
        running,
        &[
            (
                |m| m.patch(&v(1), json!({"spec": {"customresourcedefinitions": {"required": [{"name": "dotless"}]}}})),
                "Failed InvalidInstallStrategy: install strategy invalid: the CRD name \"dotless\"",
            ),
            (
                |m| m.patch(&v(1), json!({"spec": {"webhookdefinitions": [{"containerPort": "many"}]}})),
                "Failed InvalidInstallStrategy: install strategy invalid: the spec cannot be read",
            ),
            (
                |m| m.delete(&group()),
                "Failed NoOperatorGroup: csv in namespace with no operatorgroups: Namespace home needs",
            ),
            (
                |m| m.create(&at(Kind::Group, HOME, "stray"), json!({})),
                "Failed TooManyOperatorGroups: csv created in namespace with multiple operatorgroups, can't pick one automatically: Namespace home has OperatorGroups group, stray",
            ),
            (
                |m| retarget(m, json!({"selector": {"matchLabels": {"team": "none"}}})),
                "Failed NoTargetNamespaces: no targetNamespaces are matched operatorgroups namespace selection",
            ),
            (
                |m| {
                    m.patch(
                        &v(1),
                        json!({"spec": {"installModes": [{"type": "OwnNamespace"}, {"type": "OwnNamespace"}]}}),
                    )
                },
                "Failed InvalidInstallModes: InstallMode list contains duplicates",
            ),
            (
                |m| only_mode(m, "AllNamespaces"),
                "Failed UnsupportedOperatorGroup: OwnNamespace InstallModeType not supported, cannot configure to watch own namespace: OperatorGroup home/group needs OwnNamespace, and the CSV supports AllNamespaces",
            ),
            (
                |m| {
                    only_mode(m, "OwnNamespace");
                    retarget(m, json!({}))
                },
                "Failed UnsupportedOperatorGroup: AllNamespaces InstallModeType not supported, cannot configure to watch all namespaces",
            ),
            (
                |m| {
                    only_mode(m, "OwnNamespace");
                    retarget(m, json!({"targetNamespaces": ["away"]}))
                },
                "Failed UnsupportedOperatorGroup: SingleNamespace InstallModeType not supported, cannot configure to watch one namespace",
            ),
            (
                |m| {
                    only_mode(m, "OwnNamespace");
                    retarget(m, json!({"targetNamespaces": ["away", HOME]}))
                },
                "Failed UnsupportedOperatorGroup: MultiNamespace InstallModeType not supported, cannot configure to watch 2 namespaces",
            ),
            (
                |m| {
                    only_mode(m, "MultiNamespace");
                    retarget(m, json!({"targetNamespaces": ["away", HOME]}))
                },
                "Failed UnsupportedOperatorGroup: OwnNamespace InstallModeType not supported",
            ),
            (
                |m| {
                    m.patch(&group(), json!({"metadata": {"annotations": {"olm.providedAPIs": ""}}, "spec": {"staticProvidedAPIs": true}}))
                },
                "Failed CannotModifyStaticOperatorGroupProvidedAPIs: static provided api operatorgroup cannot be modified by these apis",
            ),
            (
                |m| reserve(m, json!([""])),
                "Failed InterOperatorGroupOwnerConflict: intersecting operatorgroups provide the same apis: OperatorGroup far/other reserves Widget.v1.example.com",
            ),
            (|m| reserve(m, json!([HOME])), "Failed InterOperatorGroupOwnerConflict"),
            (|m| reserve(m, json!(["away"])), "stays Succeeded"),
            (
                |m| m.force(&v(1), "Failed", "InstallComponentFailedNoRetry"),
                "Pending DetectedClusterChange: Cluster resources changed state",
            ),
            (|m| m.delete(&v(1)), "gone"),
        ],
    );
}

#[test]
fn metadata_and_the_claim_come_first_and_make_no_transition() {
    let mut model = Model::with_group(json!({"targetNamespaces": [HOME, "away"]}));
    model.submit(&v(1), plain());
    let task = Task::csv(HOME, &v(1).name);
    let targets = [(); 2].map(|()| model.run(&task).writes.into_iter().map(|write| write.target).collect::<Vec<_>>());
    assert_eq!(targets, [[v(1)], [group()]]);
    let csv = model.object(&v(1));
    let annotations =
        json!({"olm.operatorGroup": "group", "olm.operatorNamespace": HOME, "olm.targetNamespaces": "away,home"});
    assert_eq!(
        (&csv["metadata"]["annotations"], &csv["spec"], &csv["status"]),
        (&annotations, &plain()["spec"], &Value::Null)
    );
    assert_eq!(
        (&csv["metadata"]["finalizers"], &*claims(&model, &group())),
        (&json!(["operators.coreos.com/csv-cleanup"]), WIDGET)
    );
}

#[test]
fn a_copy_is_never_driven_however_it_is_marked() {
    for mark in [
        json!({"status": {"reason": "Copied"}}),
        json!({"metadata": {"annotations": {"olm.operatorNamespace": "away"}}}),
    ] {
        let mut model = Model::tenant();
        model.submit(&v(1), with(plain(), "", mark));
        model.log.clear();
        model.settle();
        assert_eq!(model.log.len(), 0);
    }
}

#[test]
fn a_csv_waits_for_a_group_that_has_no_status_yet() {
    let mut model = Model::tenant();
    model.edit(&group(), |group| group["status"] = Value::Null);
    model.submit(&v(1), plain());
    model.wait(60);
    assert_eq!(model.next_step(&v(1)), "stays  : ");
}

#[test]
fn a_global_group_that_comes_to_select_nothing_leaves_no_member_global() {
    let mut model = Model::with_group(json!({})).running(plain());
    model.patch(&group(), json!({"spec": {"selector": {"matchLabels": {"team": "none"}}}}));
    model.settle();
    assert_eq!(model.object(&v(1))["metadata"]["annotations"].get("olm.targetNamespaces"), None);
    assert_eq!((model.names(Kind::Copy), model.names(Kind::ClusterRoleBinding)), (vec![], vec![]));
}

#[test]
fn losing_an_api_removes_its_own_deployment_once_and_nobody_elses() {
    for owner in ["app.v1", "someone-else"] {
        let mut model = running();
        model.patch(&deployment(), json!({"metadata": {"labels": {"olm.owner": owner}}}));
        model.patch(
            &group(),
            json!({"metadata": {"annotations": {"olm.providedAPIs": ""}}, "spec": {"staticProvidedAPIs": true}}),
        );
        model.log.clear();
        model.settle();
        assert_eq!(model.find(&deployment()).is_some(), owner != "app.v1");
        assert_eq!(model.log.iter().flat_map(|write| &write.events).count(), 1);
    }
}

#[test]
fn where_two_groups_claim_one_api_the_running_operator_keeps_it() {
    // The rival is the older, and sorts first.
    let mut model = Model::with_group(json!({}));
    let rival = at(Kind::Csv, "away", "app.v1");
    let its_group = at(Kind::Group, "away", "group");
    model.submit(&rival, plain());
    model.wait(5);
    let mut model = model.running(plain());
    model.create(
        &its_group,
        json!({"metadata": {"annotations": {"olm.providedAPIs": WIDGET}}, "status": {"namespaces": [""]}}),
    );
    model.settle();
    assert_eq!(
        (model.phase(&v(1)), &*claims(&model, &group()), &*claims(&model, &its_group)),
        ("Succeeded", WIDGET, "")
    );
    assert!(model.state(&rival).ends_with("OperatorGroup home/group provides Widget.v1.example.com through app.v1"));
    assert_eq!(model.names(Kind::Copy), ["far/app.v1"]);

    model.delete(&v(1));
    model.settle();
    assert_eq!((model.phase(&rival), &*claims(&model, &group())), ("Succeeded", ""));
}

#[test]
fn a_group_reports_its_account_and_holds_installs_without_it() {
    let mut model = Model::with_group(json!({"targetNamespaces": [HOME], "serviceAccountName": "scoped"}));
    model.submit(&v(1), plain());
    model.settle();
    assert_eq!(text(model.object(&group()), "/status/conditions/0/message"), "ServiceAccount scoped not found");
    assert!(model.state(&v(1)).starts_with(
        "Pending RequirementsUnknown: requirements not yet checked: ServiceAccount home/scoped is missing"
    ));

    model.create(&at(Kind::ServiceAccount, HOME, "scoped"), json!({}));
    model.settle();
    model.patch(&group(), json!({"spec": {"targetNamespaces": ["away"]}}));
    model.settle();
    let status = &model.object(&group())["status"];
    assert_eq!((text(status, "/serviceAccountRef/name"), items(status, "/conditions").len()), ("scoped", 0));
    let accounts: Vec<_> =
        model.log.iter().filter_map(|write| Some((write.target.kind, &*write.account.as_ref()?.name))).collect();
    assert_eq!(accounts, [(Kind::Deployment, "scoped"); 2]);
}
