//! The three ClusterRoles of an OperatorGroup, which gather the roles for its members' APIs.

use std::collections::BTreeSet;

use k8s_openapi::{api::rbac::v1::AggregationRule, apimachinery::pkg::apis::meta::v1::LabelSelector};
use olm_api::{
    names::{self, Level},
    validity,
};
use serde_json::json;

use crate::{
    Inputs, Kind, Write,
    access::ScopedAccount,
    plan::Desired,
    view::{API_SERVICE, CLUSTER_ROLE, CRD, Cached, Csv, Group, View},
};

pub(super) fn writes(inputs: &Inputs<'_>, group: &View<Group>, members: &[Cached<Csv>]) -> Vec<Write> {
    // The roles name their group in a label, so the server would refuse them for ever.
    if !validity::is_label_value(group.name()) {
        return Vec::new();
    }
    let scoped = ScopedAccount::of(inputs, group.namespace());
    let mut apis = BTreeSet::new();
    for csv in members {
        match &scoped {
            Some(scoped) => apis.extend(proven_apis(inputs, scoped, csv)),
            None => apis.extend(csv.provided_apis()),
        }
    }
    // Under a scoped group, the claims come from a tenant's CSVs and prove nothing, unless they are static.
    if scoped.is_none() || group.spec.static_provided_apis {
        apis.extend(group.claims.iter().cloned());
    }
    Level::ALL.into_iter().filter_map(|level| role(inputs, group, level, &apis)).collect()
}

/// The APIs that a tenant's CSV provably owns. Counting any other API would bring in the roles of another operator.
fn proven_apis(inputs: &Inputs<'_>, scoped: &ScopedAccount, csv: &View<Csv>) -> Vec<String> {
    let mut apis = Vec::new();
    for entry in &csv.spec.crds.owned {
        let Some(crd) = inputs.get(CRD, "", &entry.name) else { continue };
        if crd.kind == entry.kind && scoped.may_own_crd(inputs, csv, &crd) {
            apis.extend(entry.api());
        }
    }
    for entry in &csv.spec.api_services.owned {
        let Some(service) = inputs.get(API_SERVICE, "", &entry.api_service()) else { continue };
        if scoped.may_own_api_service(csv, &service) {
            apis.push(entry.api());
        }
    }
    apis
}

fn role(inputs: &Inputs<'_>, group: &View<Group>, level: Level, apis: &BTreeSet<String>) -> Option<Write> {
    let name = names::group_role(group.namespace(), group.name(), level);
    let wanted = Desired::new(Kind::ClusterRole, "", &name).labelled_for(&group.meta);
    let labels: BTreeSet<_> = apis.iter().map(|api| names::aggregation_label(api, level)).collect();
    let selector =
        |label| LabelSelector { match_labels: Some([(label, "true".into())].into()), match_expressions: None };
    let rule = (!labels.is_empty())
        .then(|| AggregationRule { cluster_role_selectors: Some(labels.into_iter().map(selector).collect()) });
    let mut content = json!({"aggregationRule": rule});
    let Some(live) = inputs.get(CLUSTER_ROLE, "", &name) else { return Some(wanted.create(inputs, &content)) };
    // Kubernetes leaves the rules that it has gathered when the aggregation goes.
    let has_leftovers = rule.is_none() && !live.rules.unpack().is_empty();
    if rule.is_none() {
        content["rules"] = json!(null);
    }
    wanted.correct(&live.meta, (has_leftovers || live.aggregation.unpack() != rule).then_some(content))
}
