//! What must go with a CSV and that the garbage collector cannot take: everything outside its namespace.

use olm_api::names;
use serde_json::json;

use super::{ReplacementChain, install, orphans};
use crate::{
    Plan, World, Write,
    rbac::delegation,
    view::{Csv, View},
};

pub(super) fn plan(world: &World<'_>, csv: &View<Csv>) -> Plan {
    let (ours, others): (Vec<_>, Vec<_>) = csv.finalizers.iter().partition(|finalizer| *finalizer == names::FINALIZER);
    if ours.is_empty() {
        return Plan::default();
    }
    let mut plan = Plan::of(install::release_conversions(world, csv, &ReplacementChain::of(world, csv)));
    let owned = orphans::labelled(world, csv.meta.kind(), csv.namespace(), csv.name());
    plan.writes.extend(owned.iter().filter_map(|object| Write::delete(object.meta())));
    for entry in csv.serving_deployments() {
        plan.writes.extend(delegation::plan(world, &names::service(&entry.name)).writes);
    }
    // The CSV stays until its rights are seen to be gone.
    if plan.writes.is_empty() && owned.is_empty() {
        plan.writes.push(Write::patch_as_seen(&csv.meta, json!({"metadata": {"finalizers": others}})));
    }
    plan
}
