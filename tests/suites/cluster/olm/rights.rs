//! Rights reach as far as a group does, and no further or longer.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{condition, items, kind, olm, text};

use super::app::{App, VALIDATING, list_rule, object, owner_labels};

const RULES: &str = "/spec/install/spec/permissions/0/rules";

#[tokio::test]
async fn a_narrowed_group_takes_back_what_it_granted_and_no_more() -> Result<()> {
    let app = App::shared_under("narrowed", json!({})).await?;
    for namespace in ["narrowed-a", "narrowed-b"] {
        app.cluster.create_namespace(namespace).await?;
    }
    let name = app.install(app.csv(1).cluster_rules(json!([list_rule("nodes")]))).await?;
    app.may_list("configmaps", "", true).await?;

    app.retarget(&["narrowed-a", "narrowed-b"]).await?;
    app.may_list("configmaps", "", false).await?;
    app.may_list("configmaps", "narrowed-a", true).await?;
    app.may_list("configmaps", "narrowed-b", true).await?;
    app.retarget(&["narrowed-b"]).await?;
    app.may_list("configmaps", "narrowed-a", false).await?;
    app.may_list("configmaps", "narrowed-b", true).await?;
    app.may_list("nodes", "", true).await?;
    app.owns(kind::CLUSTER_ROLE, &name, 1).await?;

    app.remove(kind::CSV, &name).await?;
    app.owns(kind::CLUSTER_ROLE, &name, 0).await?;
    app.may_list("nodes", "", false).await?;
    app.may_list("configmaps", "narrowed-b", false).await
}

#[tokio::test]
async fn a_permission_that_a_successor_or_an_edit_drops_is_lost_in_the_targets() -> Result<()> {
    let app = App::shared_under("dropping", json!({"targetNamespaces": ["dropping-a"]})).await?;
    app.cluster.create_namespace("dropping-a").await?;
    let asking =
        |major, resources: &[&str]| app.csv(major).set(RULES, resources.iter().map(|r| list_rule(r)).collect());
    app.install(asking(1, &["configmaps", "pods", "secrets"])).await?;
    app.may_list("secrets", "dropping-a", true).await?;

    app.upgrade(asking(2, &["configmaps", "pods"])).await?;
    app.may_list("secrets", "dropping-a", false).await?;
    app.may_list("pods", "dropping-a", true).await?;
    app.edit(asking(2, &["configmaps"])).await?;
    app.may_list("pods", "dropping-a", false).await?;
    app.may_list("configmaps", "dropping-a", true).await
}

#[tokio::test]
async fn only_a_valid_members_own_permissions_are_widened() -> Result<()> {
    let app = App::shared_under("modest", json!({})).await?;
    let own_only = json!([{"type": "OwnNamespace", "supported": true}]);
    let name = app.submit(app.csv(1).set("/spec/installModes", own_only)).await?;
    let metadata = json!({"labels": owner_labels(app.name, &name)});
    let role = json!({"metadata": metadata, "rules": [list_rule("secrets")]});
    let binding = json!({
        "metadata": metadata, "subjects": [{"kind": "ServiceAccount", "name": app.name}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "modest-extra"},
    });
    app.cluster.create(app.name, object(kind::ROLE, "modest-extra", role)).await?;
    app.cluster.create(app.name, object(kind::ROLE_BINDING, "modest-extra", binding)).await?;
    app.says(&name, "UnsupportedOperatorGroup", "AllNamespaces").await?;
    app.stays(kind::CSV, &name, |csv| csv["status"]["phase"] == "Failed").await?;
    assert!(app.cluster.list(kind::CLUSTER_ROLE, "", &format!("olm.owner={name}")).await?.is_empty());

    app.edit(app.csv(1)).await?;
    app.may_list("configmaps", "", true).await?;
    app.reaches(&name, "Succeeded").await?;
    app.may_list("secrets", "", false).await?;
    app.remove(kind::CSV, &name).await
}

#[tokio::test]
async fn installs_in_two_namespaces_share_the_delegation_bindings_until_the_last_goes() -> Result<()> {
    let one = App::shared("delegate").await?;
    let two = App::without_crd(&one.cluster, "delegate-more", json!({"targetNamespaces": ["delegate-more"]})).await?;
    let name = one.install(one.csv(1).webhook(VALIDATING)).await?;
    two.install(one.csv(1).webhook(VALIDATING)).await?;
    let bindings = [
        (kind::ROLE_BINDING, "kube-system", "delegate-service-auth-reader"),
        (kind::CLUSTER_ROLE_BINDING, "", "delegate-service-system:auth-delegator"),
    ];
    let bind = async |wanted: &[&str]| {
        for (kind, namespace, name) in bindings {
            let binds = |it: &Value| items(it, "/subjects").iter().map(|s| text(s, "/namespace")).eq(wanted.to_vec());
            one.cluster.wait_for(kind, namespace, name, binds).await?;
        }
        anyhow::Ok(())
    };
    bind(&["delegate", "delegate-more"]).await?;
    one.remove(kind::CSV, &name).await?;
    bind(&["delegate-more"]).await?;

    two.remove(kind::CSV, &name).await?;
    for (kind, namespace, name) in bindings {
        assert_eq!(one.cluster.find(kind, namespace, name).await?, None);
    }
    Ok(())
}

#[tokio::test]
async fn a_scoped_group_installs_with_its_accounts_rights_once_it_has_them() -> Result<()> {
    let group = json!({"targetNamespaces": ["delegated"], "serviceAccountName": "installer"});
    let app = App::shared_under("delegated", group).await?;
    let name = app.submit(app.csv(1)).await?;
    app.says(&name, "RequirementsUnknown", "ServiceAccount delegated/installer is missing").await?;
    let lacks_account = |group: &Value| condition(group, "OperatorGroupServiceAccount")["status"] == "True";
    app.wait_for(kind::OPERATOR_GROUP, "group", lacks_account).await?;

    app.kubectl("create serviceaccount installer").await?;
    app.says(&name, "InstallComponentFailedNoRetry", "system:serviceaccount:delegated:installer").await?;
    assert_eq!(app.cluster.find(kind::DEPLOYMENT, app.name, app.name).await?, None);
    app.kubectl("create role installer --verb=* --resource=deployments").await?;
    app.kubectl("create rolebinding installer --role=installer --serviceaccount=delegated:installer").await?;
    app.reaches(&name, "Succeeded").await?;

    app.retarget(&["delegated", "delegated-absent"]).await?;
    let moved = app.wait_for(kind::OPERATOR_GROUP, "group", |it| items(it, "/status/namespaces").len() == 2).await?;
    assert_eq!(text(&moved, "/status/serviceAccountRef/name"), "installer");
    app.patch(kind::OPERATOR_GROUP, "group", json!({"spec": {"serviceAccountName": null}})).await?;
    app.wait_for(kind::OPERATOR_GROUP, "group", |it| it["status"]["serviceAccountRef"].is_null()).await.map(drop)
}

#[tokio::test]
async fn a_groups_roles_gather_its_members_apis_and_let_go_of_them() -> Result<()> {
    let app = App::shared("gathered").await?;
    let name = app.install(olm::csv(app.name, "1.0.0")).await?;
    let grants_widgets = |role: &Value| role["rules"].to_string().contains("gathered.example.com");
    let roles = app.owns(kind::CLUSTER_ROLE, "group", 3).await?;
    for role in &roles {
        app.cluster.wait_for(kind::CLUSTER_ROLE, "", text(role, "/metadata/name"), grants_widgets).await?;
    }
    app.remove(kind::CSV, &name).await?;
    for role in &roles {
        app.cluster.wait_for(kind::CLUSTER_ROLE, "", text(role, "/metadata/name"), |it| !grants_widgets(it)).await?;
    }
    Ok(())
}
