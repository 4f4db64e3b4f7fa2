//! What must go with a CSV and that the garbage collector cannot take: everything outside its namespace.

use olm_api::names;
use serde_json::json;

use super::{ReplacementChain, install, orphans};
use crate::{
    Inputs, Kind, Plan, Write,
    plan::Desired,
    rbac::delegation,
    view::{Csv, View},
};

pub(super) fn plan(inputs: &Inputs<'_>, csv: &View<Csv>) -> Plan {
    let (ours, others): (Vec<_>, Vec<_>) = csv.finalizers.iter().partition(|finalizer| *finalizer == names::FINALIZER);
    if ours.is_empty() {
        return Plan::default();
    }
    let chain = ReplacementChain::of(inputs, csv);
    let mut plan = Plan::of(install::release_conversions(inputs, csv, &chain));
    let owned = orphans::labelled(inputs, csv.meta.kind(), csv.namespace(), csv.name());
    for object in &owned {
        let meta = object.meta();
        // When an upgrade is undone, the predecessor's pods still serve the API, so its route must not go for a moment.
        let serves = |old: &View<Csv>| old.spec.api_services.owned.iter().any(|api| api.api_service() == meta.name());
        let heir = chain.ancestors.iter().find(|old| !old.meta.is_deleting() && serves(old));
        plan.writes.extend(match heir.filter(|_| meta.kind() == Kind::ApiService) {
            Some(heir) => Desired::new(Kind::ApiService, "", meta.name()).labelled_for(&heir.meta).correct(meta, None),
            None => Write::delete(meta),
        });
    }
    for entry in csv.serving_deployments() {
        plan.writes.extend(delegation::plan(inputs, &names::service(&entry.name)).writes);
    }
    // The CSV stays until its rights are seen to be gone.
    if plan.writes.is_empty() && owned.is_empty() {
        plan.writes.push(Write::patch_as_seen(&csv.meta, json!({"metadata": {"finalizers": others}})));
    }
    plan
}
