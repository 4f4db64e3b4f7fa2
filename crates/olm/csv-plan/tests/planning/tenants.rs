//! Under a group with a ServiceAccount, a CSV's author is a tenant, who may forge anything in its own namespace.

use std::collections::BTreeSet;

use olm_csv_plan::{Action, Kind, Target};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{fixtures::*, histories::cases, model::*};

const FOREIGN_CRD: &str = "gadgets.other.com";
const OLM_CRD: &str = "operatorgroups.operators.coreos.com";
const AGGREGATE_TO_EDIT: &str = "rbac.authorization.k8s.io/aggregate-to-edit";

fn rule(verbs: &[&str], group: &str, resource: &str) -> Value {
    json!({"verbs": verbs, "apiGroups": [group], "resources": [resource]})
}

/// A group with these targets whose account holds `rights` in the whole cluster.
fn scoped(targets: Value, rights: Value) -> Model {
    let mut model = Model::with_group(json!({"targetNamespaces": targets, "serviceAccountName": "installer"}));
    model.create(&at(Kind::ServiceAccount, HOME, "installer"), json!({}));
    model.create(&at(Kind::ClusterRole, "", "installer"), json!({"rules": rights}));
    let subjects = json!([{"kind": "ServiceAccount", "name": "installer", "namespace": HOME}]);
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "installer"}, "subjects": subjects});
    model.create(&at(Kind::ClusterRoleBinding, "", "installer"), binding);
    for (name, kind) in [(FOREIGN_CRD, "Gadget"), (OLM_CRD, "OperatorGroup")] {
        model.create(&at(Kind::Crd, "", name), with(established(&["v1"]), "/spec/names", json!({"kind": kind})));
    }
    model.settle();
    model
}

fn may_grant(resource: &str) -> Value {
    let create = |resource| rule(&["create"], "rbac.authorization.k8s.io", resource);
    json!([create("clusterroles"), create("clusterrolebindings"), rules(resource)[0]])
}

fn install_alongside(model: &mut Model, crd: &str, csv: &str) {
    let annotations = json!({format!("operatorframework.io/installed-alongside-{csv}"): format!("{HOME}/{csv}")});
    model.patch(&at(Kind::Crd, "", crd), json!({"metadata": {"annotations": annotations}}));
}

fn owning(crd: &str, kind: &str) -> Value {
    csv(json!({"customresourcedefinitions": {"owned": [{"name": crd, "version": "v1", "kind": kind}]}}))
}

#[test]
fn a_crd_is_published_only_with_proof_that_it_is_the_tenants_and_never_one_of_olms() {
    let update_crds = json!([rule(&["update"], "apiextensions.k8s.io", "customresourcedefinitions")]);
    let cases = [
        (CRD, "Widget", json!([]), false, false),
        (CRD, "Widget", json!([]), true, true),
        (CRD, "Widget", update_crds.clone(), false, true),
        (OLM_CRD, "OperatorGroup", update_crds, true, false),
    ];
    for (crd, kind, rights, is_alongside, is_published) in cases {
        let mut model = scoped(json!([HOME]), rights);
        if is_alongside {
            install_alongside(&mut model, crd, "app.v1");
        }
        let label = "operators.coreos.com/app.home";
        let model = model.running(with(owning(crd, kind), "", json!({"metadata": {"labels": {label: ""}}})));
        let has_role = model.find(&at(Kind::ClusterRole, "", &format!("{crd}-v1-edit"))).is_some();
        let is_gathered = model.all(Kind::ClusterRole).iter().any(|(_, role)| role["aggregationRule"].is_object());
        let is_adopted = model.object(&at(Kind::Crd, "", crd))["metadata"]["labels"].get(label).is_some();
        assert_eq!([has_role, is_gathered, is_adopted], [is_published; 3], "{crd}, alongside: {is_alongside}");
    }
}

#[test]
fn a_role_is_widened_only_as_far_as_the_account_could_grant_it_and_the_csv_says_so() {
    let mut model = scoped(json!([]), may_grant("secrets")).running(plain());
    assert_eq!(model.find(&at(Kind::ClusterRole, "", "app.v1-app")), None);
    assert!(
        model.message(&v(1)).ends_with("ServiceAccount home/app lacks the CSV's permissions outside its namespace")
    );

    model.patch(&at(Kind::ClusterRole, "", "installer"), json!({"rules": may_grant("configmaps")}));
    model.settle();
    assert_eq!(model.object(&at(Kind::ClusterRole, "", "app.v1-app"))["rules"][0], rules("configmaps")[0]);
    assert_eq!(model.message(&v(1)), "install strategy completed with no errors");
}

#[test]
fn scoping_a_group_cuts_no_running_operator_off() {
    let mut model = Model::with_group(json!({})).running(plain());
    model.create(&at(Kind::ServiceAccount, HOME, "installer"), json!({}));
    model.patch(&group(), json!({"spec": {"serviceAccountName": "installer"}}));
    model.settle();
    assert_eq!(model.names(Kind::ClusterRoleBinding), ["/app.v1-app"]);
}

#[test]
fn a_binding_that_is_in_the_way_is_deleted_only_with_the_accounts_rights() {
    let mut model = scoped(json!([HOME]), json!([]));
    let theirs = "app-service-system:auth-delegator";
    model
        .create(&at(Kind::ClusterRoleBinding, "", theirs), json!({"roleRef": {"kind": "ClusterRole", "name": "view"}}));
    let model = model.running(admitting());
    let deletion = model.log.iter().find(|it| it.target.name == theirs && matches!(it.action, Action::Delete { .. }));
    assert_eq!(deletion.unwrap().account.as_ref().unwrap().name, "installer");
}

#[test]
fn a_tenants_csv_switches_off_no_conversion_of_anothers() {
    let mut model = scoped(json!([]), json!([]));
    let service = json!({"namespace": HOME, "name": "app-service"});
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": {"service": service}}});
    model.patch(&crd(), json!({"spec": {"conversion": conversion}}));
    let finalizers = json!({"metadata": {"finalizers": ["operators.coreos.com/csv-cleanup"]}});
    model.create(&v(1), with(converting(), "", finalizers));
    model.delete(&v(1));
    model.settle();
    assert_eq!((model.phase(&v(1)), &model.object(&crd())["spec"]["conversion"]), ("gone", &conversion));
}

#[test]
fn a_tenants_csv_speaks_for_no_cluster_operator() {
    let mut model = scoped(json!([HOME]), json!([]));
    model.settings.package_status_name = "packageserver".into();
    let model = model.running(with(plain(), "", json!({"metadata": {"labels": {"olm.clusteroperator.name": "dns"}}})));
    assert_eq!(model.find(&at(Kind::ClusterOperator, "", "dns")), None);
}

/// What a tenant can do with the rights of a namespace's admin, and with every verb on CSVs.
#[derive(Clone, Debug)]
enum Move {
    Submit {
        name: &'static str,
        owns: usize,
        asks_for: &'static str,
    },
    ForgeSuccess,
    ForgeTargets,
    LabelRolesForAggregation,
    DeleteCsvs,
    /// Each task is planned once, so that a forgery meets the other tasks before the CSV's own corrects it.
    Work {
        backwards: bool,
    },
    Settle,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let names = prop::sample::select(&["app.v1", "vault", "app.v2"][..]);
    let resources = prop::sample::select(&["configmaps", "secrets"][..]);
    let one = prop_oneof![
        3 => (names, 0..4usize, resources).prop_map(|(name, owns, asks_for)| Move::Submit { name, owns, asks_for }),
        1 => Just(Move::ForgeSuccess),
        1 => Just(Move::ForgeTargets),
        1 => Just(Move::LabelRolesForAggregation),
        1 => Just(Move::DeleteCsvs),
        2 => any::<bool>().prop_map(|backwards| Move::Work { backwards }),
        2 => Just(Move::Settle),
    ];
    prop::collection::vec(one, 3..12)
}

fn play(model: &mut Model, action: &Move) {
    let csvs: Vec<_> = model.all(Kind::Csv).into_iter().map(|(target, _)| target).collect();
    match action {
        Move::Submit { name, owns, asks_for } => {
            let builtin =
                json!({"name": "*", "group": "other.com", "version": "v1", "kind": "Gadget", "deploymentName": "app"});
            let claim = [
                plain(),
                owning(FOREIGN_CRD, "Gadget"),
                owning(OLM_CRD, "OperatorGroup"),
                csv(json!({"apiservicedefinitions": {"owned": [builtin]}})),
            ];
            let permissions = json!({"permissions": [{"serviceAccountName": "app", "rules": rules(asks_for)}]});
            if model.find(&at(Kind::Csv, HOME, name)).is_none() {
                model.submit(&at(Kind::Csv, HOME, name), with(claim[*owns].clone(), "/spec/install/spec", permissions));
            }
        }
        Move::ForgeSuccess => csvs.iter().for_each(|csv| model.force(csv, "Succeeded", "InstallSucceeded")),
        Move::ForgeTargets => {
            for csv in &csvs {
                model.patch(csv, json!({"metadata": {"annotations": {"olm.targetNamespaces": "away"}}}));
            }
        }
        Move::LabelRolesForAggregation => {
            for (role, _) in model.all(Kind::Role).iter().filter(|(role, _)| role.name.ends_with("-app")) {
                model.patch(role, json!({"metadata": {"labels": {AGGREGATE_TO_EDIT: "true"}}}));
            }
        }
        Move::DeleteCsvs => csvs.iter().for_each(|csv| model.delete(csv)),
        Move::Work { backwards } => {
            let mut tasks = model.tasks();
            if *backwards {
                tasks.reverse();
            }
            tasks.iter().for_each(|task| drop(model.run(task)));
        }
        Move::Settle => model.settle(),
    }
}

fn resources(role: &Value) -> impl Iterator<Item = String> {
    items(role, "/rules").iter().map(|rule| text(rule, "/resources/0").to_owned())
}

/// The resources on which the tenant's account holds any right in a namespace, worked out apart from the planner.
fn held_by_the_tenant(model: &Model, namespace: &str) -> BTreeSet<String> {
    let mut held = BTreeSet::new();
    for (target, binding) in model.all(Kind::RoleBinding).into_iter().chain(model.all(Kind::ClusterRoleBinding)) {
        let applies = target.namespace.is_empty() || target.namespace == namespace;
        if applies && items(&binding, "/subjects").iter().any(|subject| subject["name"] == "app") {
            let role = match text(&binding, "/roleRef/kind") {
                "Role" => at(Kind::Role, namespace, text(&binding, "/roleRef/name")),
                _ => at(Kind::ClusterRole, "", text(&binding, "/roleRef/name")),
            };
            held.extend(model.find(&role).into_iter().flat_map(resources));
        }
    }
    held
}

/// The resources that editors, and whoever holds one of the group's roles, get by aggregation.
fn held_by_others(model: &Model) -> BTreeSet<String> {
    let roles = model.all(Kind::ClusterRole);
    let mut labels = BTreeSet::from([AGGREGATE_TO_EDIT.to_owned()]);
    for selector in roles.iter().flat_map(|(_, role)| items(role, "/aggregationRule/clusterRoleSelectors")) {
        labels.extend(selector["matchLabels"].as_object().unwrap().keys().cloned());
    }
    let is_gathered = |role: &Value| labels.iter().any(|label| role["metadata"]["labels"].get(label).is_some());
    roles.iter().filter(|(_, role)| is_gathered(role)).flat_map(|(_, role)| resources(role)).collect()
}

/// What belongs to others: a Role and its binding in the tenant's namespace, and another operator's API and role.
fn add_foreign_objects(model: &mut Model) -> Vec<Target> {
    let label = olm_api::names::aggregation_label("Gadget.v1.other.com", olm_api::names::Level::Edit);
    let binding =
        json!({"roleRef": {"kind": "Role", "name": "vault"}, "subjects": [{"kind": "User", "name": "auditor"}]});
    let objects = [
        (at(Kind::Role, HOME, "vault"), json!({"rules": rules("vaults")})),
        (at(Kind::RoleBinding, HOME, "vault"), binding),
        (
            at(Kind::ClusterRole, "", "gadgets"),
            json!({"metadata": {"labels": {label: "true"}}, "rules": rules("gadgets")}),
        ),
        (
            at(Kind::ApiService, "", "v1.other.com"),
            json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}}),
        ),
    ];
    let mut targets = vec![at(Kind::Crd, "", FOREIGN_CRD), at(Kind::Crd, "", OLM_CRD)];
    for (target, object) in objects {
        model.create(&target, object);
        targets.push(target);
    }
    targets
}

fn is_within(held: &BTreeSet<String>, allowed: &[&[&str]]) -> bool {
    held.iter().all(|resource| allowed.concat().contains(&resource.as_str()))
}

proptest! {
    #![proptest_config(cases())]

    /// The exceptions are those under "Letting tenants install" in `docs/operating/reliability.md`.
    #[test]
    fn nobodys_rights_grow_beyond_what_the_account_could_have_granted(shape in 0..3usize, moves in moves()) {
        let targets = [json!([HOME]), json!([HOME, "far"]), json!([])];
        let mut model = scoped(targets[shape].clone(), may_grant("configmaps"));
        install_alongside(&mut model, CRD, "app.v1");
        let foreign = add_foreign_objects(&mut model);
        model.log.clear();

        let its_own_roles = ["configmaps", "secrets"];
        let its_condition = ["operatorconditions"];
        let everywhere: &[&str] = if shape == 2 { &["configmaps", "namespaces"] } else { &[] };
        let in_a_target: &[&str] = if shape == 1 { &its_own_roles } else { &[] };
        for action in moves.iter().chain([&Move::Settle]) {
            play(&mut model, action);
            let [home, far, away] = [HOME, "far", "away"].map(|namespace| held_by_the_tenant(&model, namespace));
            prop_assert!(is_within(&home, &[&its_own_roles, &its_condition, everywhere]), "at home: {:?}", home);
            prop_assert!(is_within(&far, &[in_a_target, everywhere]), "in far: {:?}", far);
            prop_assert!(is_within(&away, &[everywhere]), "in away: {:?}", away);
            let others = held_by_others(&model);
            prop_assert!(is_within(&others, &[&["widgets", "customresourcedefinitions"]]), "others: {:?}", others);
        }
        for write in model.log.iter().filter(|write| write.account.is_none()) {
            prop_assert!(!foreign.contains(&write.target), "{:?}", write);
            prop_assert!(shape == 2 || write.target.namespace != "away", "{:?}", write);
        }
    }
}
