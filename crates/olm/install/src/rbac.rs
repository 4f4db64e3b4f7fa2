//! The accounts, roles and bindings for a CSV's permissions, under the names that the catalog operator gives them.
//!
//! Each entry of `permissions` becomes one Role with exactly its rules, and one RoleBinding of that Role to exactly
//! its ServiceAccount, both in the operator's namespace. Each entry of `clusterPermissions` becomes a ClusterRole and
//! a ClusterRoleBinding in the same way. Extending the Roles to the watched namespaces is the controller's job.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding, RoleRef, Subject};
use olm_api::csv::StrategyDeploymentPermissions;
use olm_api::{hash, names};
use serde_json::json;

use crate::bundle::Bundle;
use crate::object::{Api, CSV, Object, ObjectId};

/// The account that every namespace has, and that therefore is no bundle's.
pub(crate) const DEFAULT_ACCOUNT: &str = "default";

/// The roles and bindings, and the ServiceAccounts that the bundle does not carry itself.
pub(crate) fn objects(bundle: &Bundle, namespace: &str) -> Vec<Object> {
    let csv = bundle.name();
    let strategy = &bundle.csv.spec.install.spec;
    let mut all = Vec::new();
    for permission in &strategy.permissions {
        let name = names::permission_role(csv, permission);
        let role = Api::of::<Role>().named(Some(namespace), &name);
        let binding = Api::of::<RoleBinding>().named(Some(namespace), &name);
        all.extend(role_and_binding(role, binding, permission, namespace, csv));
    }
    for permission in &strategy.cluster_permissions {
        let name = names::cluster_permission_role(namespace, csv, permission);
        let role = Api::of::<ClusterRole>().named(None, &name);
        let binding = Api::of::<ClusterRoleBinding>().named(None, &name);
        all.extend(role_and_binding(role, binding, permission, namespace, csv));
    }
    for account in accounts_with_permissions(bundle) {
        if account != DEFAULT_ACCOUNT && !carries_account(bundle, account) {
            all.push(Api::of::<ServiceAccount>().named(Some(namespace), account).into());
        }
    }
    // A name follows from the content, so entries that are listed twice give the same objects twice.
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|object: &Object| seen.insert(object.id()));
    all
}

fn role_and_binding(
    role: ObjectId,
    binding: ObjectId,
    permission: &StrategyDeploymentPermissions,
    namespace: &str,
    csv: &str,
) -> [Object; 2] {
    let role_ref =
        RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: role.api.kind.clone(), name: role.name.clone() };
    let subjects = [Subject {
        api_group: None,
        kind: "ServiceAccount".into(),
        name: permission.service_account_name.clone(),
        namespace: Some(namespace.into()),
    }];
    let labelled = |mut object: Object, hash: String| {
        object.labels_mut().extend(names::owner_labels(CSV, namespace, csv));
        object.labels_mut().insert(names::PERMISSIONS_HASH.into(), hash);
        object
    };
    let role = Object::from(role).with_data(json!({"rules": permission.rules}));
    let binding = Object::from(binding).with_data(json!({"roleRef": role_ref, "subjects": subjects}));
    [labelled(role, hash::role_hash(&permission.rules)), labelled(binding, hash::binding_hash(&role_ref, &subjects))]
}

/// Whether the bundle brings this ServiceAccount, or asks for rights for it.
pub(crate) fn is_own_account(bundle: &Bundle, name: &str) -> bool {
    carries_account(bundle, name) || accounts_with_permissions(bundle).any(|account| account == name)
}

fn accounts_with_permissions(bundle: &Bundle) -> impl Iterator<Item = &str> {
    let strategy = &bundle.csv.spec.install.spec;
    strategy.permissions.iter().chain(&strategy.cluster_permissions).map(|it| it.service_account_name.as_str())
}

fn carries_account(bundle: &Bundle, name: &str) -> bool {
    bundle.objects.iter().any(|it| it.kind() == "ServiceAccount" && it.name() == name)
}
