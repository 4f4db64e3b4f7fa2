//! Rights that follow from a CSV and its group.

use olm_csv_plan::Kind;
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

fn global() -> Model {
    Model::with_group(json!({})).running(plain())
}

fn clones(model: &Model) -> Vec<String> {
    model.names(Kind::RoleBinding).into_iter().filter(|name| !name.starts_with(HOME)).collect()
}

/// An object in `home` with the owner labels of version 1, as any tenant can make.
fn forge(model: &mut Model, kind: Kind, name: &str, mut object: Value) {
    object["metadata"] = json!({"labels": model.object(&at(Kind::Role, HOME, "app.v1-app"))["metadata"]["labels"]});
    model.create(&at(kind, HOME, name), object);
}

fn binding(kind: &str, role: &str, account: &str) -> Value {
    json!({"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "ServiceAccount", "name": account}]})
}

#[test]
fn rights_follow_the_groups_targets_both_ways() {
    let mut model = global();
    let steps = [
        (json!({}), vec!["/app.v1-app"], vec![]),
        (json!({"targetNamespaces": ["away", "far", "absent"]}), vec![], vec!["away/app.v1-app", "far/app.v1-app"]),
        (json!({"targetNamespaces": ["far"]}), vec![], vec!["far/app.v1-app"]),
        (json!({"targetNamespaces": [HOME]}), vec![], vec![]),
    ];
    for (spec, widened, cloned) in steps {
        model.edit(&group(), |group| group["spec"] = spec);
        model.settle();
        assert_eq!(model.names(Kind::ClusterRoleBinding), widened);
        assert_eq!(clones(&model), cloned);
    }
}

#[test]
fn a_clone_is_not_left_bound_to_a_role_of_somebody_elses() {
    let mut model = Model::with_group(json!({"targetNamespaces": ["away"]})).running(plain());
    assert_eq!(clones(&model), ["away/app.v1-app"]);

    let role = at(Kind::Role, "away", "app.v1-app");
    model.delete(&role);
    model.create(&role, json!({"rules": rules("*")}));
    model.settle();
    assert_eq!(clones(&model), Vec::<String>::new());
    assert_eq!(model.object(&role)["rules"], rules("*"));
}

#[test]
fn rights_are_taken_back_even_if_the_groups_account_is_gone() {
    let mut model = Model::with_group(json!({"targetNamespaces": ["away", "far"]})).running(plain());
    assert_eq!(clones(&model), ["away/app.v1-app", "far/app.v1-app"]);

    model.patch(&group(), json!({"spec": {"targetNamespaces": ["far"], "serviceAccountName": "gone"}}));
    model.settle();
    assert_eq!(model.object(&group())["status"]["namespaces"], json!(["far"]));
    assert!(!clones(&model).contains(&"away/app.v1-app".to_owned()), "{:?}", clones(&model));
}

#[test]
fn a_csv_that_its_group_does_not_admit_gets_nothing() {
    let mut model = Model::with_group(json!({}));
    model.submit(&v(1), csv(json!({"installModes": [{"type": "OwnNamespace", "supported": true}]})));
    model.settle();
    assert_eq!((model.names(Kind::ClusterRoleBinding), model.names(Kind::Copy)), (vec![], vec![]));
}

#[test]
fn labels_alone_widen_nothing() {
    let mut model = global();
    model.create(&at(Kind::ClusterRole, "", "cluster-admin"), json!({"rules": rules("*")}));
    forge(&mut model, Kind::Role, "secrets", json!({"rules": rules("secrets")}));
    forge(&mut model, Kind::RoleBinding, "secrets", binding("Role", "secrets", "app"));
    forge(&mut model, Kind::RoleBinding, "direct", binding("ClusterRole", "cluster-admin", "app"));
    forge(&mut model, Kind::RoleBinding, "stranger", binding("Role", "app.v1-app", "stranger"));
    forge(&mut model, Kind::Role, "cluster-admin", json!({"rules": rules("configmaps")}));
    forge(&mut model, Kind::RoleBinding, "namesake", binding("Role", "cluster-admin", "app"));
    model.settle();
    assert_eq!(model.names(Kind::ClusterRoleBinding), ["/app.v1-app", "/namesake"]);
    let role = text(model.object(&at(Kind::ClusterRoleBinding, "", "namesake")), "/roleRef/name");
    assert_eq!(model.object(&at(Kind::ClusterRole, "", role))["rules"][0], rules("configmaps")[0]);
    assert_eq!(model.object(&at(Kind::ClusterRole, "", "cluster-admin"))["rules"], rules("*"));
}

#[test]
fn a_dropped_permission_is_taken_back_and_the_rest_stays() {
    let both = json!([rules("configmaps")[0], rules("secrets")[0]]);
    let permissions =
        |rules: Value| json!({"install": {"spec": {"permissions": [{"serviceAccountName": "app", "rules": rules}]}}});
    let mut model = Model::with_group(json!({})).running(csv(permissions(both)));
    model.patch(&v(1), json!({"spec": permissions(rules("configmaps"))}));
    model.settle();
    let widened = items(model.object(&at(Kind::ClusterRole, "", "app.v1-app")), "/rules");
    assert_eq!(widened.iter().map(|rule| text(rule, "/resources/0")).collect::<Vec<_>>(), ["configmaps", "namespaces"]);
}

#[test]
fn a_successor_has_its_own_rights_before_its_predecessors_go() {
    let mut model = global();
    model.submit(&v(2), broken(replacing(1)));
    model.settle();
    assert_eq!(model.names(Kind::ClusterRoleBinding), ["/app.v1-app", "/app.v2-app"]);
}

#[test]
fn installs_in_two_namespaces_share_the_delegation_bindings_until_the_last_goes() {
    let mut model = Model::tenant().running(admitting());
    let twin = at(Kind::Csv, "away", "app.v1");
    model.create(&at(Kind::Group, "away", "group"), json!({"spec": {"targetNamespaces": ["away"]}}));
    model.submit(&twin, admitting());
    let shared = [
        at(Kind::ClusterRoleBinding, "", "app-service-system:auth-delegator"),
        at(Kind::RoleBinding, "kube-system", "app-service-auth-reader"),
    ];
    for (gone, left) in [(None, vec![HOME, "away"]), (Some(v(1)), vec!["away"]), (Some(twin), vec![])] {
        gone.iter().for_each(|csv| model.delete(csv));
        model.settle();
        for binding in &shared {
            let subjects = model.find(binding).map_or(&[][..], |binding| items(binding, "/subjects"));
            assert_eq!(subjects.iter().map(|subject| text(subject, "/namespace")).collect::<Vec<_>>(), left);
            assert_eq!(model.find(binding).is_some(), !left.is_empty());
        }
    }
}

#[test]
fn two_aggregated_apis_with_one_resource_name_get_a_role_each() {
    let other = with(api_entry(), "", json!({"group": "other.example.com"}));
    let model = Model::tenant().running(csv(json!({"apiservicedefinitions": {"owned": [api_entry(), other]}})));
    for (role, group) in
        [("gauges-v1-view", "metrics.example.com"), ("gauges.other.example.com-v1-view", "other.example.com")]
    {
        let rule = json!([{"verbs": ["get", "list", "watch"], "apiGroups": [group], "resources": ["gauges"]}]);
        assert_eq!(model.object(&at(Kind::ClusterRole, "", role))["rules"], rule);
    }
}

#[test]
fn a_groups_roles_gather_its_members_apis_and_are_emptied_with_them() {
    let mut model = Model::tenant().running(plain());
    let (view, live) =
        model.all(Kind::ClusterRole).into_iter().find(|(role, _)| role.name.starts_with("olm.og.group.view-")).unwrap();
    let selector = &live["aggregationRule"]["clusterRoleSelectors"][0]["matchLabels"];
    let labels = &model.object(&at(Kind::ClusterRole, "", "widgets.example.com-v1-view"))["metadata"]["labels"];
    assert_eq!(with(labels.clone(), "", selector.as_object().unwrap().clone().into()), *labels);
    model.patch(&view, json!({"rules": rules("widgets")}));
    model.delete(&v(1));
    model.settle();
    assert_eq!((&model.object(&view)["aggregationRule"], &model.object(&view)["rules"]), (&Value::Null, &Value::Null));
}

#[test]
fn rights_that_come_before_their_csv_wait_for_it_while_its_namespace_is_there() {
    for (namespace, kept_for) in [(HOME, 599), ("deleted", 0)] {
        let mut model = Model::tenant();
        let role = at(Kind::ClusterRole, "", "restored");
        let labels =
            json!({"olm.owner": "app.v1", "olm.owner.namespace": namespace, "olm.owner.kind": "ClusterServiceVersion"});
        model.create(&role, json!({"metadata": {"labels": labels}}));
        model.settle_within(kept_for);
        assert_eq!(model.find(&role).is_some(), kept_for > 0);
        model.settle_within(600);
        assert_eq!(model.find(&role), None);
    }
}

#[test]
fn a_label_alone_does_not_make_a_deployment_another_olm_operator() {
    let mut model = Model::tenant();
    let spec = json!({"template": {"spec": {"serviceAccountName": "olm"}}});
    model.create(
        &deployment(),
        json!({"metadata": {"labels": {"app": "olm-operator"}}, "spec": spec, "status": {"readyReplicas": 1}}),
    );
    assert_eq!(model.inputs().olm_operators(), []);
    model.create(
        &at(Kind::ClusterRole, "", "olm"),
        json!({"rules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}]}),
    );
    let subjects = json!({"subjects": [{"kind": "ServiceAccount", "name": "olm", "namespace": HOME}]});
    model.create(&at(Kind::ClusterRoleBinding, "", "olm"), with(binding("ClusterRole", "olm", "olm"), "", subjects));
    assert_eq!(model.inputs().olm_operators(), [(HOME.into(), "app".into())]);
}

#[test]
fn an_operator_restored_without_owner_references_keeps_all_its_rights() {
    let mut model = Model::with_group(json!({"targetNamespaces": ["away"]})).running(admitting());
    let before = [Kind::Role, Kind::RoleBinding].map(|kind| model.names(kind));
    for (target, _) in model.all(Kind::Role).into_iter().chain(model.all(Kind::RoleBinding)) {
        model.patch(&target, json!({"metadata": {"ownerReferences": null}}));
    }
    model.settle();
    assert_eq!([Kind::Role, Kind::RoleBinding].map(|kind| model.names(kind)), before);
    assert_eq!(model.message(&v(1)), "install strategy completed with no errors");
    for target in [
        at(Kind::Role, "away", "app.v1-app"),
        at(Kind::Role, HOME, "app.v1"),
        at(Kind::RoleBinding, HOME, "app-service-cert"),
    ] {
        assert_eq!(items(model.object(&target), "/metadata/ownerReferences").len(), 1, "{target}");
    }
}

#[test]
fn an_operator_whose_roles_cannot_be_extended_says_so_until_it_has_the_rights() {
    for (spec, place) in
        [(json!({}), "outside its namespace"), (json!({"targetNamespaces": ["away"]}), "in namespace away")]
    {
        let mut model = Model::with_group(spec);
        model.submit(&v(1), plain());
        model.patch(&at(Kind::Role, HOME, "app.v1-app"), json!({"metadata": {"labels": null}}));
        model.settle();
        let said = format!("no errors: ServiceAccount home/app lacks the CSV's permissions {place}");
        assert!(model.phase(&v(1)) == "Succeeded" && model.message(&v(1)).ends_with(&said), "{}", model.state(&v(1)));

        model.create(&at(Kind::ClusterRole, "", "mine"), json!({"rules": rules("configmaps")}));
        let subjects = json!({"subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": HOME}]});
        model.create(
            &at(Kind::ClusterRoleBinding, "", "mine"),
            with(binding("ClusterRole", "mine", "app"), "", subjects),
        );
        model.settle();
        assert_eq!(model.message(&v(1)), "install strategy completed with no errors");
    }
}
