//! The life of one ClusterServiceVersion.
//!
//! A pass first settles the CSV's metadata and its OperatorGroup's claims; a write for either ends the plan. The pass
//! then walks the phase machine in memory until the phase no longer changes, and writes once: whatever has to be
//! installed, and last the whole status.

mod chain;
mod conflicts;
mod finalizer;
mod health;
mod install;
mod machine;
pub(crate) mod operator_condition;
pub(crate) mod orphans;
mod pause;
mod requirements;
mod validation;

use std::collections::BTreeMap;

use olm_api::names;
use serde_json::json;

pub(crate) use self::{
    chain::ReplacementChain,
    health::trouble_of,
    install::{pod_selector, webhook_configurations},
};
use crate::{
    Inputs, Plan, Write,
    group::{Membership, MembershipCheck},
    view::{CSV, Csv, View},
};

pub(crate) fn plan(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = inputs.get(CSV, namespace, name) else { return Plan::retired() };
    if csv.meta.is_deleting() {
        return finalizer::plan(inputs, &csv);
    }
    if csv.is_copy() || inputs.is_terminating(namespace) {
        return Plan::default();
    }
    let check = MembershipCheck::check(inputs, &csv);
    if let Some(write) = metadata(&csv, &check.annotations) {
        return Plan::of([write]);
    }
    if csv.is_paused() {
        return pause::plan(inputs, &csv);
    }
    match check.membership {
        Membership::Claiming(write) => Plan { exclusive: true, ..Plan::of([*write]) },
        Membership::Unsettled => Plan::default(),
        membership => machine::run(inputs, &csv, membership),
    }
}

/// Only metadata is ever patched, so the spec stays as its author wrote it.
fn metadata(csv: &View<Csv>, annotations: &BTreeMap<&str, Option<String>>) -> Option<Write> {
    let is_annotated = annotations.iter().all(|(key, value)| csv.annotation(key) == value.as_deref());
    let mut finalizers = csv.finalizers.to_vec();
    if !finalizers.iter().any(|finalizer| finalizer == names::FINALIZER) {
        finalizers.push(names::FINALIZER.into());
    } else if is_annotated {
        return None;
    }
    Some(Write::patch_as_seen(&csv.meta, json!({"metadata": {"finalizers": finalizers, "annotations": annotations}})))
}
