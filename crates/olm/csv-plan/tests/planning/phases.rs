//! One case for each row of the phase tables and of the health check.

use olm_csv_plan::{Action, Discovery, Kind, Task};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

fn at_phase(csv: Value, phase: &'static str, reason: &'static str) -> impl Fn() -> Model {
    move || {
        let mut model = Model::tenant().running(csv.clone());
        model.force(&v(1), phase, reason);
        model
    }
}

/// Pending, and never installed.
fn new() -> Model {
    let mut model = Model::tenant();
    model.submit(&v(1), plain());
    model.force(&v(1), "Pending", "RequirementsUnknown");
    model
}

fn spec(model: &mut Model, patch: Value) {
    model.patch(&v(1), json!({"spec": patch}));
}

fn hook_on(model: &mut Model, group: &str, resource: &str) {
    let rules = json!({"rules": [{"apiGroups": [group], "resources": [resource]}]});
    spec(model, json!({"webhookdefinitions": [with(webhook("MutatingAdmissionWebhook"), "", rules)]}));
}

fn predecessor(model: &mut Model, phase: &str, condition: Value) {
    model.create(&v(0), json!({"status": {"phase": phase}}));
    model.create(&at(Kind::Condition, HOME, "app.v0"), condition);
    spec(model, json!({"replaces": "app.v0"}));
}

fn upgradeable(status: &str, generation: i64) -> Value {
    json!([{"type": "Upgradeable", "status": status, "reason": "Test", "message": "migrating",
        "observedGeneration": generation, "lastTransitionTime": "2030-01-01T00:00:00Z"}])
}

fn unready(model: &mut Model) {
    model.patch(
        &deployment(),
        json!({"status": {"conditions": [{"type": "Available", "status": "False", "message": "no pod"}]}}),
    );
}

fn past_deadline(model: &mut Model) {
    model.patch(
        &deployment(),
        json!({"status": {"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]}}),
    );
}

fn annotate(model: &mut Model) {
    model.patch(&v(1), json!({"metadata": {"annotations": {"note": "new"}}}));
}

fn api_down(model: &mut Model) {
    let conditions = json!([{"type": "Available", "status": "False", "reason": "MissingEndpoints"}]);
    model.patch(&at(Kind::ApiService, "", API), json!({"status": {"conditions": conditions}}));
}

fn lose_secret(model: &mut Model) {
    model.delete(&at(Kind::Secret, HOME, "app-service-cert"));
}

fn lose_webhook(model: &mut Model) {
    model.delete(&model.all(Kind::ValidatingWebhook)[0].0);
}

const TWO_YEARS: i64 = 729 * 24 * 3600;

#[test]
fn from_no_phase_or_a_foreign_one() {
    check(
        new,
        &[
            (|m| m.force(&v(1), "", ""), "Pending RequirementsUnknown: requirements not yet checked"),
            (|m| m.force(&v(1), "Sideways", "Odd"), "Pending RequirementsUnknown: requirements not yet checked"),
        ],
    );
}

#[test]
fn from_pending() {
    check(
        new,
        &[
            (
                |m| predecessor(m, "Replacing", json!({"status": {"conditions": upgradeable("False", 1)}})),
                "Pending OperatorConditionNotUpgradeable: operator is not upgradeable: the operator is not upgradeable: migrating; OperatorCondition home/app.v0 holds the upgrade",
            ),
            (
                |m| predecessor(m, "Replacing", json!({"spec": {"conditions": upgradeable("False", 0)}})),
                "Pending OperatorConditionNotUpgradeable",
            ),
            (
                |m| predecessor(m, "Replacing", json!({"status": {"conditions": upgradeable("True", 0)}})),
                "Pending OperatorConditionNotUpgradeable: operator is not upgradeable: the operatorcondition status \"Upgradeable\"=\"True\" is outdated",
            ),
            (
                |m| predecessor(m, "Replacing", json!({"spec": {"overrides": upgradeable("Unknown", 1)}})),
                "Pending OperatorConditionNotUpgradeable",
            ),
            (
                |m| {
                    predecessor(
                        m,
                        "Replacing",
                        json!({"spec": {"overrides": upgradeable("True", 1)}, "status": {"conditions": upgradeable("False", 1)}}),
                    )
                },
                "InstallReady",
            ),
            (
                |m| spec(m, json!({"install": {"strategy": "helm"}})),
                "Failed InvalidInstallStrategy: install strategy invalid: ",
            ),
            (
                |m| {
                    spec(
                        m,
                        json!({"install": {"spec": {"permissions": [{"serviceAccountName": "app", "rules": [{"verbs": []}]}]}}}),
                    )
                },
                "Failed InvalidInstallStrategy: install strategy invalid: policy rule must have at least one verb",
            ),
            (
                |m| m.delete(&crd()),
                "Pending RequirementsNotMet: one or more requirements couldn't be found: CustomResourceDefinition widgets.example.com is missing",
            ),
            (
                |m| {
                    spec(
                        m,
                        json!({"webhookdefinitions": [webhook("MutatingAdmissionWebhook"), webhook("ValidatingAdmissionWebhook")]}),
                    )
                },
                "Failed InvalidWebhookDescription: CSV contains repeated WebhookDescription name",
            ),
            (|m| hook_on(m, "*", "pods"), "Failed InvalidWebhookDescription: webhook rules cannot include all groups"),
            (
                |m| hook_on(m, "operators.coreos.com", "x"),
                "Failed InvalidWebhookDescription: webhook rules cannot include the OLM group",
            ),
            (
                |m| hook_on(m, "admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
                "Failed InvalidWebhookDescription: webhook rules cannot include Mutating",
            ),
            (
                |m| hook_on(m, "admissionregistration.k8s.io", "validatingwebhookconfigurations"),
                "Failed InvalidWebhookDescription: webhook rules cannot include Mutating",
            ),
            (|m| hook_on(m, "admissionregistration.k8s.io", "validatingadmissionpolicies"), "InstallReady"),
            (
                |m| spec(m, json!({"webhookdefinitions": [webhook("ConversionWebhook")]})),
                "Failed InstallComponentFailed: install strategy failed: CSVs with conversion webhooks must support only AllNamespaces",
            ),
            (
                |m| m.create(&v(7), with(plain(), "", json!({"status": {"phase": "Succeeded"}}))),
                "Failed OwnerConflict: conflicting CRD owner in namespace: ClusterServiceVersion home/app.v7 already owns widgets.example.com",
            ),
            (
                |m| {
                    m.edit(&v(1), |csv| csv["spec"] = aggregating()["spec"].clone());
                    m.create(&at(Kind::ApiService, "", API), json!({}))
                },
                "Failed OwnerConflict: unable to adopt APIService: APIService v1.metrics.example.com belongs to something other than OLM",
            ),
            (
                |m| m.create(&deployment(), json!({})),
                "Failed OwnerConflict: unable to adopt Deployment: Deployment home/app belongs to",
            ),
            (
                |m| predecessor(m, "Installing", json!({})),
                "stays Pending RequirementsUnknown: requirements not yet checked: ClusterServiceVersion home/app.v0 comes first",
            ),
            (|m| spec(m, json!({"replaces": "app.v1"})), "InstallReady"),
            (|_| {}, "InstallReady AllRequirementsMet: all requirements found, attempting install"),
        ],
    );
}

#[test]
fn from_install_ready() {
    let mut model = new();
    model.force(&v(1), "InstallReady", "AllRequirementsMet");
    assert_eq!(model.next_step(&v(1)), "Installing InstallSucceeded: waiting for install components to report healthy");
    assert!(model.find(&deployment()).is_some());
}

#[test]
fn a_refused_install_fails_once_and_is_retried_without_another_word() {
    for (forbidden, reason) in [(true, "InstallComponentFailedNoRetry"), (false, "InstallComponentFailed")] {
        let mut model = new();
        let task = Task::csv(HOME, "app.v1");
        model.run(&task);
        model.run(&task);
        let refuse = |model: &Model, port: u16| {
            let plan = task.plan(&model.inputs());
            assert_eq!(plan.writes[0].target, deployment());
            plan.fallback.unwrap().report(0, forbidden, &format!("no{}, from port {port}", "o".repeat(150)))
        };
        model.apply(&refuse(&model, 1).unwrap());
        assert!(model.state(&v(1)).starts_with(&format!("Failed {reason}: install strategy failed: noo")));
        assert!(refuse(&model, 2).is_none());
        model.settle();
        assert_eq!(model.phase(&v(1)), "Succeeded");
    }
}

#[test]
fn from_installing() {
    check(
        at_phase(admitting(), "Installing", "InstallSucceeded"),
        &[
            (lose_secret, "Pending NeedsReinstall: calculated deployment install is bad"),
            (
                |m| {
                    unready(m);
                    m.wait(300)
                },
                "Failed InstallCheckFailed: install timeout: Deployment home/app is not ready",
            ),
            (
                |m| {
                    unready(m);
                    m.wait(299)
                },
                "Installing InstallWaiting",
            ),
            (
                |m| {
                    unready(m);
                    m.wait(900);
                    m.settings.started = m.now
                },
                "Installing InstallWaiting",
            ),
            (|m| m.wait(900), "Succeeded InstallSucceeded: install strategy completed with no errors"),
            (
                unready,
                "Installing InstallWaiting: installing: waiting for deployment app to become ready: deployment \"app\" not available: no pod",
            ),
            (
                |m| m.patch(&deployment(), json!({"status": {"replicas": 2, "updatedReplicas": 1}})),
                "Installing InstallWaiting: installing: waiting for deployment app to become ready: deployment \"app\" waiting for 1 outdated replica(s)",
            ),
            (
                |m| m.patch(&deployment(), json!({"status": {"observedGeneration": 0}})),
                "Installing InstallWaiting: installing: waiting for deployment app to become ready: waiting for spec update",
            ),
            (past_deadline, "Failed InstallCheckFailed: install failed: deployment app not ready before timeout: "),
            (|m| m.delete(&deployment()), "InstallReady InstallWaiting: installing: missing deployment with name=app"),
            (lose_webhook, "InstallReady InstallWaiting: webhooks not installed"),
            (annotate, "InstallReady InstallWaiting: installing: deployment changed old hash="),
        ],
    );
}

#[test]
fn a_longer_progress_deadline_is_honoured() {
    let slow = with(plain(), "/spec/install/spec/deployments/0/spec", json!({"progressDeadlineSeconds": 1200}));
    check(
        at_phase(slow, "Installing", "InstallSucceeded"),
        &[
            (
                |m| {
                    unready(m);
                    m.wait(1199)
                },
                "Installing InstallWaiting",
            ),
            (
                |m| {
                    unready(m);
                    m.wait(1200)
                },
                "Failed InstallCheckFailed: install timeout",
            ),
        ],
    );
}

#[test]
fn from_succeeded() {
    check(
        at_phase(admitting(), "Succeeded", "InstallSucceeded"),
        &[
            (|m| m.submit(&v(2), replacing(1)), "Replacing BeingReplaced: being replaced by csv: app.v2"),
            (|m| m.create(&v(2), replacing(1)), "stays Succeeded"),
            (|m| m.wait(TWO_YEARS), "Pending NeedsCertRotation: CSV owns resources that require a cert refresh"),
            (|m| m.delete(&crd()), "Failed RequirementsNotMet: requirements no longer met: CustomResourceDefinition"),
            (lose_secret, "Pending NeedsReinstall: calculated deployment install is bad"),
            (unready, "Failed ComponentUnhealthy: installing: waiting for deployment app to become ready"),
            (|m| m.delete(&deployment()), "Failed ComponentUnhealthy: installing: missing deployment with name=app"),
            (lose_webhook, "Failed ComponentUnhealthy: webhooks not installed"),
            (past_deadline, "Failed InstallCheckFailed: install failed: deployment app not ready before timeout"),
            (annotate, "InstallReady ComponentUnhealthy: installing: deployment changed old hash="),
            (|m| m.patch(&deployment(), json!({"spec": {"replicas": 3}})), "stays Succeeded"),
            (|_| {}, "stays Succeeded InstallSucceeded: install strategy completed with no errors"),
        ],
    );
}

#[test]
fn from_succeeded_with_an_aggregated_api() {
    fn pod(model: &mut Model) {
        model.create(&at(Kind::Pod, HOME, "app-1"), json!({}));
    }
    check(
        at_phase(aggregating(), "Succeeded", "InstallSucceeded"),
        &[
            (
                |m| m.delete(&at(Kind::ApiService, "", API)),
                "Failed APIServiceResourceIssue: APIService v1.metrics.example.com not found",
            ),
            (
                |m| m.delete(&at(Kind::Service, HOME, "app-service")),
                "Failed APIServiceResourceIssue: Service home/app-service not found",
            ),
            (
                |m| m.patch(&at(Kind::ApiService, "", API), json!({"spec": {"service": null}})),
                "Failed APIServiceResourceIssue: found APIService and service reference mismatch",
            ),
            (api_down, "Failed ComponentUnhealthy: apiServices not installed"),
            (
                |m| {
                    api_down(m);
                    pod(m);
                    m.wait(299)
                },
                "stays Succeeded",
            ),
            (
                |m| {
                    api_down(m);
                    pod(m);
                    m.wait(300)
                },
                "Failed ComponentUnhealthy: apiServices not installed",
            ),
            (|m| m.discovery = Discovery::Absent, "Failed ComponentUnhealthy: apiServices not installed"),
            (|m| m.discovery = Discovery::Unavailable, "stays Succeeded"),
            (|m| m.discovery = Discovery::Failed("HTTP status 401".into()), "Failed APIServiceInstallFailed"),
        ],
    );
}

#[test]
fn from_succeeded_with_its_conversion_wiped() {
    check(
        || Model::with_group(json!({})).running(converting()),
        &[(
            |m| m.patch(&crd(), json!({"spec": {"conversion": null}})),
            "InstallReady ComponentUnhealthy: Webhook install failed: ",
        )],
    );
}

#[test]
fn from_failed() {
    const MODES: &str = "Pending RequirementsUnknown: InstallModes now support target namespaces";
    check(
        at_phase(admitting(), "Failed", "ComponentUnhealthy"),
        &[
            (
                |m| {
                    m.patch(&group(), json!({"spec": {"upgradeStrategy": "TechPreviewUnsafeFailForward"}}));
                    m.create(&v(2), replacing(1))
                },
                "Replacing BeingReplaced: Fail Forward is enabled, allowing Failed csv to be replaced by csv: app.v2",
            ),
            (|m| m.create(&v(2), replacing(1)), "Replacing BeingReplaced: being replaced by csv: app.v2"),
            (|m| m.force(&v(1), "Failed", "NoOperatorGroup"), MODES),
            (|m| m.force(&v(1), "Failed", "TooManyOperatorGroups"), MODES),
            (|m| m.force(&v(1), "Failed", "NoTargetNamespaces"), MODES),
            (|m| m.force(&v(1), "Failed", "UnsupportedOperatorGroup"), MODES),
            (
                |m| m.force(&v(1), "Failed", "InterOperatorGroupOwnerConflict"),
                "Pending RequirementsUnknown: OperatorGroup no longer intersecting with conflicting owner",
            ),
            (
                |m| m.force(&v(1), "Failed", "CannotModifyStaticOperatorGroupProvidedAPIs"),
                "Pending RequirementsUnknown: static OperatorGroup and intersecting groups now support providedAPIs",
            ),
            (|m| m.delete(&crd()), "Pending RequirementsNotMet: requirements not met"),
            (|m| m.wait(TWO_YEARS), "Pending NeedsCertRotation: owned APIServices need cert refresh"),
            (lose_secret, "Pending NeedsReinstall: calculated deployment install is bad"),
            (unready, "Pending NeedsReinstall: installing: waiting for deployment app"),
            (
                |m| {
                    past_deadline(m);
                    annotate(m)
                },
                "InstallReady NeedsReinstall: installing: deployment changed",
            ),
            (
                |m| {
                    unready(m);
                    m.force(&v(1), "Failed", "InstallCheckFailed")
                },
                "stays Failed InstallCheckFailed: install timeout",
            ),
            (
                |m| {
                    hook_on(m, "*", "*");
                    m.force(&v(1), "Failed", "InvalidWebhookDescription")
                },
                "stays Failed InvalidWebhookDescription",
            ),
            (|_| {}, "Succeeded InstallSucceeded: install strategy completed with no errors"),
        ],
    );
    check(
        at_phase(aggregating(), "Failed", "APIServiceResourceIssue"),
        &[
            (|m| m.delete(&at(Kind::ApiService, "", API)), "Pending APIServiceResourcesNeedReinstall: APIService"),
            (
                |m| m.patch(&at(Kind::ApiService, "", API), json!({"metadata": {"labels": null}})),
                "Failed OwnerConflict: unable to adopt APIService",
            ),
        ],
    );
}

#[test]
fn from_replacing_and_deleting() {
    fn successor(model: &mut Model, version: u32, phase: &str) {
        model.create(&v(version), with(replacing(version - 1), "", json!({"status": {"phase": phase}})));
    }
    fn fail_forward(model: &mut Model) {
        model.patch(&group(), json!({"spec": {"upgradeStrategy": "TechPreviewUnsafeFailForward"}}));
    }
    const REPLACED: &str =
        "Deleting Replaced: has been replaced by a newer ClusterServiceVersion that has successfully installed.";
    check(
        at_phase(plain(), "Replacing", "BeingReplaced"),
        &[
            (|m| successor(m, 2, "Installing"), "stays Replacing"),
            (
                |m| {
                    successor(m, 2, "Succeeded");
                    predecessor(m, "Replacing", json!({}))
                },
                "stays Replacing",
            ),
            (|m| successor(m, 2, "Succeeded"), REPLACED),
            (
                |m| {
                    successor(m, 2, "Replacing");
                    successor(m, 3, "Succeeded")
                },
                REPLACED,
            ),
            (
                |m| {
                    fail_forward(m);
                    successor(m, 2, "Succeeded");
                    successor(m, 3, "Pending")
                },
                "stays Replacing",
            ),
            (
                |m| {
                    fail_forward(m);
                    successor(m, 2, "Replacing");
                    successor(m, 3, "Succeeded")
                },
                REPLACED,
            ),
            (|_| {}, "Pending RequirementsUnknown"),
            (fail_forward, "Pending RequirementsUnknown"),
            (|m| m.force(&v(1), "Deleting", "Replaced"), "gone"),
        ],
    );
}

#[test]
fn an_install_is_two_status_writes_with_an_event_and_a_history_entry_for_each_step() {
    let model = Model::tenant().running(plain());
    let writes: Vec<_> =
        model.log.iter().filter(|write| write.target == v(1) && matches!(write.action, Action::Status(..))).collect();
    let events: Vec<_> = writes.iter().flat_map(|write| &write.events).map(|event| event.reason.to_string()).collect();
    let steps = ["RequirementsUnknown", "AllRequirementsMet", "InstallSucceeded", "InstallWaiting", "InstallSucceeded"];
    let history: Vec<_> =
        items(model.object(&v(1)), "/status/conditions").iter().map(|entry| text(entry, "/reason")).collect();
    assert_eq!((writes.len(), events, history), (2, steps.map(String::from).to_vec(), steps.to_vec()));
}

#[test]
fn history_keeps_twenty_and_the_transition_time_moves_only_with_the_phase() {
    let mut model = Model::tenant().running(plain());
    for round in 0..9 {
        model.patch(&v(1), json!({"metadata": {"annotations": {"round": round.to_string()}}}));
        model.settle();
    }
    assert_eq!(items(model.object(&v(1)), "/status/conditions").len(), 20);

    model.delete(&crd());
    model.settle();
    let since = model.now;
    model.wait(60);
    model.create(&crd(), established(&["v2"]));
    model.settle();
    let status = &model.object(&v(1))["status"];
    assert_eq!((&status["lastTransitionTime"], &status["lastUpdateTime"]), (&json!(since), &json!(model.now)));
    assert_eq!(text(status, "/requirementStatus/0/message"), "CRD version not served");
}

#[test]
fn a_wait_names_the_trouble_of_its_pod_in_words_that_hold_still() {
    let container =
        |status: Value| json!({"containerStatuses": [with(json!({"name": "manager", "image": "broken"}), "", status)]});
    let waiting = |reason: &str| container(json!({"state": {"waiting": {"reason": reason, "message": reason}}}));
    let crash = json!({"terminated": {"exitCode": 2}});
    let unscheduled = |tail: &str| json!({"conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": format!("0/3 nodes.{tail}")}]});
    let cases = [
        ([waiting("ErrImagePull"), waiting("ImagePullBackOff")], "cannot pull the image broken"),
        (
            [container(json!({"state": crash})), container(json!({"state": {"running": {}}, "lastState": crash}))],
            "has container manager in a crash loop with exit code 2",
        ),
        ([unscheduled(""), unscheduled(" preemption: none")], "is unschedulable: 0/3 nodes."),
    ];
    for (states, expected) in cases {
        let mut model = Model::tenant();
        let pod = at(Kind::Pod, HOME, "app-1");
        model.submit(&v(1), broken(plain()));
        model.create(&pod, json!({}));
        let [first, second] = states.map(|state| {
            model.edit(&pod, |pod| pod["status"] = state);
            model.settle();
            model.object(&v(1)).clone()
        });
        assert!(text(&first, "/status/message").contains(&format!("; Pod home/app-1 {expected}")), "{first}");
        assert_eq!(first, second);
    }
}

#[test]
fn a_message_is_one_bounded_line_whatever_the_csv_holds() {
    let required: Vec<_> = (0..50).map(|n| json!({"name": format!("a{n}\n\u{1b}.{}", "é".repeat(200))})).collect();
    let mut model = Model::tenant();
    model.submit(&v(1), csv(json!({"customresourcedefinitions": {"required": required}})));
    model.settle();
    let message = model.message(&v(1));
    assert!(
        message.starts_with("one or more") && message.len() <= 1000 && !message.contains(char::is_control),
        "{message}"
    );
}
