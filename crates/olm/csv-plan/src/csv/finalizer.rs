//! What must go with a CSV and that the garbage collector cannot take: everything outside its namespace.

use olm_api::names;
use serde_json::json;

use super::{ReplacementChain, install, orphans};
use crate::{
    Inputs, Plan, Write,
    rbac::delegation,
    view::{Csv, View},
};

pub(super) fn plan(inputs: &Inputs<'_>, csv: &View<Csv>) -> Plan {
    let (ours, others): (Vec<_>, Vec<_>) = csv.finalizers.iter().partition(|finalizer| *finalizer == names::FINALIZER);
    if ours.is_empty() {
        return Plan::default();
    }
    let mut plan = Plan::of(install::release_conversions(inputs, csv, &ReplacementChain::of(inputs, csv)));
    let owned = orphans::labelled(inputs, csv.meta.kind(), csv.namespace(), csv.name());
    plan.writes.extend(owned.iter().filter_map(|object| Write::delete(object.meta())));
    for entry in csv.serving_deployments() {
        plan.writes.extend(delegation::plan(inputs, &names::service(&entry.name)).writes);
    }
    // The CSV stays until its rights are seen to be gone.
    if plan.writes.is_empty() && owned.is_empty() {
        plan.writes.push(Write::patch_as_seen(&csv.meta, json!({"metadata": {"finalizers": others}})));
    }
    plan
}
