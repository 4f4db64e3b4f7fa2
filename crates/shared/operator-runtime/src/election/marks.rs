//! The label and annotation by which other processes know what a Lease is for, whatever its name and namespace.

use kube::api::ObjectMeta;

const OPERATOR_LABEL: &str = "steward.dev/operator";
const ROLES_ANNOTATION: &str = "steward.dev/roles";

pub(crate) struct LeaseMarks {
    pub operator: &'static str,
    pub roles: Vec<&'static str>,
}

impl LeaseMarks {
    /// The marks, for a Lease that this process holds. A process without roles sets none.
    pub(super) fn metadata(&self) -> ObjectMeta {
        if self.roles.is_empty() {
            return ObjectMeta::default();
        }
        ObjectMeta {
            labels: Some([(OPERATOR_LABEL.into(), self.operator.into())].into()),
            annotations: Some([(ROLES_ANNOTATION.into(), self.roles.join(","))].into()),
            ..ObjectMeta::default()
        }
    }

    /// Selects the Leases of this operator.
    pub(super) fn selector(&self) -> String {
        format!("{OPERATOR_LABEL}={}", self.operator)
    }

    /// Whether the holder of a Lease does any job that this process does too.
    pub(super) fn shares_a_role_with(&self, lease: &ObjectMeta) -> bool {
        let roles = lease.annotations.as_ref().and_then(|annotations| annotations.get(ROLES_ANNOTATION));
        roles.is_some_and(|roles| roles.split(',').any(|role| self.roles.contains(&role)))
    }
}
