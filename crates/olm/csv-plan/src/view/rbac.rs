use k8s_openapi::api::rbac::v1::{AggregationRule, PolicyRule, RoleRef, Subject};

use super::{Detail, Index, Meta, Packed, Wire, parse};
use crate::{Kind, kind::RBAC_GROUP};

pub(crate) fn user_name(namespace: &str, account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{account}")
}

/// The namespace and name of a ServiceAccount subject of a binding in `scope`.
pub(crate) fn account_of<'a>(subject: &'a Subject, scope: &'a str) -> Option<(&'a str, &'a str)> {
    let namespace = subject.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or(scope);
    (subject.kind == Kind::ServiceAccount.name()).then_some((namespace, &subject.name))
}

/// The `roleRef` of a binding to this Role or ClusterRole.
pub(crate) fn role_ref(kind: Kind, name: &str) -> RoleRef {
    RoleRef { api_group: RBAC_GROUP.into(), kind: kind.name().into(), name: name.into() }
}

/// A Role or ClusterRole.
#[derive(PartialEq)]
pub(crate) struct Role {
    pub rules: Packed<Vec<PolicyRule>>,
    pub aggregation: Packed<Option<AggregationRule>>,
}

impl Detail for Role {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(Self { rules: Packed::new(wire.rules)?, aggregation: Packed::new(wire.aggregation_rule)? }))
    }
}

/// A RoleBinding or ClusterRoleBinding.
#[derive(PartialEq)]
pub(crate) struct Binding {
    /// `Role` or `ClusterRole`.
    pub role_kind: Kind,
    pub role: Box<str>,
    pub subjects: Packed<Vec<Subject>>,
}

impl Binding {
    pub fn refers_to(&self, role_kind: Kind, role: &str) -> bool {
        self.role_kind == role_kind && &*self.role == role
    }
}

impl Detail for Binding {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let role: RoleRef = parse(wire.role_ref)?;
        let role_kind = if role.kind == Kind::Role.name() { Kind::Role } else { Kind::ClusterRole };
        Ok(Some(Self { role_kind, role: role.name.into(), subjects: Packed::new(wire.subjects)? }))
    }

    /// Only by subjects that a service account can be.
    fn indexes(&self, meta: &Meta, found: &mut dyn FnMut(Index<'_>)) {
        let scope = meta.namespace();
        for subject in self.subjects.unpack() {
            if let Some((namespace, name)) = account_of(&subject, scope) {
                found(Index::User(scope, &user_name(namespace, name)));
            } else if subject.name.starts_with("system:") {
                match subject.kind.as_str() {
                    "User" => found(Index::User(scope, &subject.name)),
                    _ => found(Index::UserGroup(scope, &subject.name)),
                }
            }
        }
    }
}
