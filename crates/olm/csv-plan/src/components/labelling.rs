//! Objects from before OLM labelled what it manages. The catalog operator sees only those that are labelled.

use olm_api::{hash, names};

use crate::{
    Inputs, Kind, Meta, Plan, Target, Write,
    view::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, is_olm, role_ref},
};

pub(crate) fn is_due(object: &Meta) -> bool {
    matches!(object.kind(), Kind::Deployment | Kind::ClusterRole | Kind::ClusterRoleBinding)
        && object.label(names::MANAGED).is_none()
        && (object.labelled_owner().is_some() || object.owners().iter().any(is_olm))
}

pub(crate) fn plan(inputs: &Inputs<'_>, target: &Target) -> Plan {
    let object =
        inputs.cluster.get(target.kind, &target.namespace, &target.name).filter(|object| is_due(object.meta()));
    let Some(object) = object else { return Plan::retired() };
    let hash = match target.kind {
        Kind::ClusterRole => {
            inputs.get(CLUSTER_ROLE, "", &target.name).map(|role| hash::role_hash(&role.rules.unpack()))
        }
        Kind::ClusterRoleBinding => inputs
            .get(CLUSTER_ROLE_BINDING, "", &target.name)
            .map(|binding| hash::binding_hash(&role_ref(binding.role_kind, &binding.role), &binding.subjects.unpack())),
        _ => None,
    };
    let hash = hash.map(|hash| (names::PERMISSIONS_HASH, hash));
    Plan::of([Write::labels(object.meta(), [(names::MANAGED, "true".into())].into_iter().chain(hash))])
}
