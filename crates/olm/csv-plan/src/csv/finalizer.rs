//! Cleaning up after a deleted CSV. The garbage collector cannot remove the objects outside the CSV's namespace.

use olm_api::names;
use serde_json::json;

use super::{ReplacementChain, install, orphans};
use crate::{
    Inputs, Kind, Meta, Plan, Write,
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
    plan.writes.extend(owned.iter().filter_map(|object| release(object.meta(), &chain)));
    for entry in csv.serving_deployments() {
        plan.writes.extend(delegation::plan(inputs, &names::service(&entry.name)).writes);
    }
    // The CSV stays until its rights are seen to be gone.
    if plan.writes.is_empty() && owned.is_empty() {
        plan.writes.push(Write::patch_as_seen(&csv.meta, json!({"metadata": {"finalizers": others}})));
    }
    plan
}

/// Deletes one of the CSV's objects, or hands an APIService back to a predecessor.
///
/// When an upgrade is undone, the predecessor's pods still serve the API, and requests would fail until the APIService
/// was made again. A predecessor that has never run has no such pods. An APIService with nothing behind it breaks
/// discovery, and so the deletion of every namespace.
fn release(object: &Meta, chain: &ReplacementChain) -> Option<Write> {
    if object.kind() == Kind::ApiService
        && let Some(heir) = chain.ancestors.iter().find(|old| old.has_run && old.owns_api_service(object.name()))
    {
        return Desired::new(Kind::ApiService, "", object.name()).labelled_for(&heir.meta).correct(object, None);
    }
    Write::delete(object)
}
