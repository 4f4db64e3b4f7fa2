//! Cluster-scoped objects whose owner is gone. The garbage collector misses them, since only labels name the owner.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::{
    Index, Inputs, Kind, Meta, Object, Plan, Scope, Target, Write, rbac::delegation, settings::WIDENED, view::NAMESPACE,
};

/// Requests are cut off first, then rights.
const KINDS: [Kind; 5] =
    [Kind::ValidatingWebhook, Kind::MutatingWebhook, Kind::ApiService, Kind::ClusterRoleBinding, Kind::ClusterRole];
/// A restore from backup brings a CSV's ClusterRoles and bindings before the CSV, and nothing would make them again.
/// So while the CSV's namespace exists, roles and bindings that we did not make are kept until they are this old.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

/// The CSV or OperatorGroup whose loss would orphan this object.
pub(crate) fn owner_of(object: &Meta) -> Option<Target> {
    if !KINDS.contains(&object.kind()) {
        return None;
    }
    let (kind, namespace, name) = object.labelled_owner()?;
    let kind = [Kind::Csv, Kind::Group].into_iter().find(|owner| owner.name() == kind)?;
    (!namespace.is_empty() && !name.is_empty()).then(|| Target::new(kind, namespace, name))
}

/// The objects that bear an owner's labels, except the bindings that several installs share.
pub(crate) fn labelled(inputs: &Inputs<'_>, kind: Kind, namespace: &str, name: &str) -> Vec<Arc<dyn Object>> {
    let scope = Scope::Index(Index::LabelledOwner(kind.name(), namespace, name));
    let all = KINDS.into_iter().flat_map(|kind| inputs.cluster.list(kind, scope));
    all.filter(|object| delegation::service_of(object.meta()).is_none()).collect()
}

pub(crate) fn plan(inputs: &Inputs<'_>, owner: &Target) -> Plan {
    if inputs.cluster.get(owner.kind, &owner.namespace, &owner.name).is_some() {
        return Plan::default();
    }
    let orphans = labelled(inputs, owner.kind, &owner.namespace, &owner.name);
    let may_arrive = owner.kind == Kind::Csv
        && inputs.get(NAMESPACE, "", &owner.namespace).is_some_and(|namespace| !namespace.meta.is_deleting());
    let mut plan = Plan { retired: orphans.is_empty(), assumed_absent: vec![owner.clone()], ..Plan::default() };
    for meta in orphans.iter().map(|orphan| orphan.meta()) {
        let is_right = matches!(meta.kind(), Kind::ClusterRole | Kind::ClusterRoleBinding);
        let may_be_early = may_arrive && is_right && meta.label(WIDENED).is_none();
        if !may_be_early || plan.has_elapsed(meta.created(), GRACE, inputs.now) {
            plan.writes.extend(Write::delete(meta));
        }
    }
    plan
}
