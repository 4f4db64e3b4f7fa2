//! Operator objects, each of which lists everything that bears its label.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use olm_api::{
    csv::Phase,
    names,
    operator::{ComponentCondition, Components, OperatorStatus, RichReference},
    validity,
};
use serde_json::json;

use crate::{
    Index, Inputs, Kind, Meta, Object, Plan, Scope, Write,
    cluster::peek,
    plan::Desired,
    view::{CSV, OPERATOR},
};

pub(crate) const COMPONENT_KINDS: [Kind; 16] = [
    Kind::Namespace,
    Kind::Secret,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::Csv,
    Kind::Condition,
    Kind::Deployment,
    Kind::Service,
    Kind::Crd,
    Kind::ApiService,
    Kind::ConfigMap,
    Kind::ServiceAccount,
    Kind::Role,
    Kind::RoleBinding,
    Kind::ClusterRole,
    Kind::ClusterRoleBinding,
];

/// Components of these kinds stay when their operator is removed, and alone are no reason for an Operator to exist.
const OUTLIVING: [Kind; 3] = [Kind::Crd, Kind::ClusterRole, Kind::ClusterRoleBinding];

/// While at most this many components are new, each status write adds only the oldest new component. Clients that were
/// written against upstream count on seeing each component arrive.
const TRICKLE: usize = 2;

pub(crate) fn is_component(object: &Meta) -> bool {
    let is_ours =
        matches!(object.kind(), Kind::Namespace | Kind::Subscription | Kind::InstallPlan | Kind::Csv | Kind::Condition);
    COMPONENT_KINDS.contains(&object.kind()) && (is_ours || object.is_managed())
}

pub(crate) fn plan(inputs: &Inputs<'_>, name: &str) -> Plan {
    // A label may hold capitals, and a name may not, so the Operator of such a package can never exist.
    if !inputs.cluster.serves(Kind::Operator) || !validity::is_dns_subdomain(name) {
        return Plan::default();
    }
    let labelled =
        COMPONENT_KINDS.into_iter().flat_map(|kind| inputs.cluster.list(kind, Scope::Index(Index::Component(name))));
    let components: Vec<_> = labelled.filter(|object| is_component(object.meta())).collect();
    let mut refs: Vec<_> =
        components.iter().filter_map(|object| Some((object.meta().revision(), reference(&**object)?))).collect();
    let Some(live) = inputs.get(OPERATOR, "", name) else {
        let create = || Desired::unmanaged(Kind::Operator, "", name).create(inputs, &json!({"spec": {}}));
        let is_gone = refs.is_empty() || components.iter().all(|object| OUTLIVING.contains(&object.meta().kind()));
        return if is_gone { Plan::retired() } else { Plan::of([create()]) };
    };

    let stored = live.status.unpack();
    if let Some(listed) = &stored.components {
        let known: BTreeSet<_> = listed.refs.iter().map(identity).collect();
        let is_new = |reference: &RichReference| !known.contains(&identity(reference));
        let arrivals: Vec<_> =
            refs.iter().filter(|(_, reference)| is_new(reference)).map(|(revision, _)| *revision).collect();
        if arrivals.len() <= TRICKLE
            && let Some(first) = arrivals.iter().min()
        {
            refs.retain(|(revision, reference)| revision == first || !is_new(reference));
        }
    }
    let mut refs: Vec<_> = refs.into_iter().map(|(_, reference)| reference).collect();
    refs.sort_by(|a, b| identity(a).cmp(&identity(b)));
    let key = format!("{}{name}", names::COMPONENT_LABEL_PREFIX);
    let exists = LabelSelectorRequirement { key, operator: "Exists".into(), values: None };
    let label_selector = Some(LabelSelector { match_expressions: Some(vec![exists]), match_labels: None });
    let status = OperatorStatus { components: Some(Components { label_selector, refs }) };
    Plan::of((status != stored).then(|| Write::status(&live.meta, &status)))
}

fn identity(reference: &RichReference) -> [&str; 4] {
    [&reference.kind, &reference.api_version, &reference.namespace, &reference.name]
}

fn reference(object: &dyn Object) -> Option<RichReference> {
    let mut conditions = object.component_conditions();
    if let Some(csv) = peek(CSV, object) {
        if csv.is_copy() {
            return None;
        }
        let status = csv.status.unpack();
        conditions.extend((status.phase != Phase::None).then(|| ComponentCondition {
            type_: status.phase.to_string(),
            status: "True".into(),
            reason: status.reason.to_string(),
            message: status.message,
            last_update_time: status.last_update_time,
            last_transition_time: status.last_transition_time,
        }));
    }
    let meta = object.meta();
    Some(RichReference {
        kind: meta.kind().name().into(),
        api_version: meta.kind().api_version().into(),
        namespace: meta.namespace().into(),
        name: meta.name().into(),
        conditions,
        ..RichReference::default()
    })
}
