//! Under a group that names its targets, a CSV's Roles and RoleBindings are cloned into each.
//!
//! A clone belongs to the copy of the CSV in its namespace, so the garbage collector takes it when the CSV goes.

use std::collections::BTreeSet;

use olm_api::{Targets, names};

use super::{
    Changes,
    sources::{Place, SourceBinding, SourceRole, Sources, inherited_labels, is_granted_anyway},
};
use crate::{
    Index, Inputs, Kind, Meta, Write,
    plan::Desired,
    view::{COPY, Csv, ROLE, ROLE_BINDING, View},
};

pub(super) fn changes(inputs: &Inputs<'_>, csv: &View<Csv>, targets: &Targets) -> Changes {
    let origin = csv.namespace();
    let index = Index::CopiedFrom(origin, csv.name());
    let roles = inputs.find(ROLE, index);
    let bindings = inputs.find(ROLE_BINDING, index);
    let has_clones: BTreeSet<_> = roles.iter().map(|role| role.namespace()).collect();

    let mut due: BTreeSet<_> = targets.named().filter(|target| *target != origin).collect();
    let sources = if due.is_empty() { Sources::default() } else { Sources::of(inputs, csv) };
    if sources.roles.is_empty() {
        due.clear();
    }
    due.retain(|target| has_clones.contains(target) || !is_granted_anyway(inputs, csv, Place::Namespace(target)));

    let mut changes = Changes::default();
    for target in &due {
        let Some(copy) = inputs.get(COPY, target, csv.name()) else { continue };
        if is_from(&copy.meta, origin) && !inputs.is_terminating(target) {
            changes.grants.extend(clone_into(inputs, &sources, &copy.meta, origin));
        }
    }
    for clone in &bindings {
        let has_source = sources.bindings.iter().any(|source| source.binding.name() == clone.name());
        let role = inputs.get(ROLE, clone.namespace(), &clone.role);
        let binds_foreign_role = role.is_some_and(|role| !is_from(&role.meta, origin));
        if !has_source || binds_foreign_role || !due.contains(clone.namespace()) {
            changes.revoke(&clone.meta);
        }
    }
    for clone in &roles {
        let has_source = sources.roles.iter().any(|source| source.role.name() == clone.name());
        if !has_source || !due.contains(clone.namespace()) {
            changes.revoke(&clone.meta);
        }
    }
    changes
}

fn is_from(object: &Meta, origin: &str) -> bool {
    object.label(names::COPIED_FROM) == Some(origin)
}

/// A Role of the target's own is left alone, and is not bound to either.
fn clone_into(inputs: &Inputs<'_>, sources: &Sources, copy: &Meta, origin: &str) -> Vec<Write> {
    let target = copy.namespace();
    let clone_of = |source: &Meta| {
        let clone = Desired::new(source.kind(), target, source.name()).label(names::COPIED_FROM, origin);
        clone.labelled_for(copy).owned_by(copy).inherit(inherited_labels(source))
    };
    let mut writes = Vec::new();
    let mut cloned = BTreeSet::new();
    for SourceRole { role, rules } in &sources.roles {
        let live = inputs.get(ROLE, target, role.name());
        if live.as_ref().is_none_or(|live| is_from(&live.meta, origin)) {
            writes.extend(clone_of(&role.meta).role(inputs, live.as_deref(), rules));
            cloned.insert(role.name());
        }
    }
    for SourceBinding { binding, subjects } in &sources.bindings {
        let live = inputs.get(ROLE_BINDING, target, binding.name());
        if cloned.contains(&*binding.role) && live.as_ref().is_none_or(|live| is_from(&live.meta, origin)) {
            let role = (Kind::Role, &*binding.role);
            writes.extend(clone_of(&binding.meta).binding(inputs, live.as_deref(), role, subjects));
        }
    }
    writes
}
