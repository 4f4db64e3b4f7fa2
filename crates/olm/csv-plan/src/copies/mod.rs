//! The copies of a CSV, which tell each target namespace that an operator serves it.

pub(crate) mod config;

use std::{collections::BTreeSet, sync::Arc};

use jiff::SignedDuration;
use olm_api::{
    Targets,
    config::NAME,
    csv::{Phase, Reason},
};

use crate::{
    Action, CopyContent, Index, Inputs, Kind, Plan, Scope, Target, Write,
    access::ScopedAccount,
    group::is_membership_failure,
    view::{CONFIG, COPY, CSV, Csv, NAMESPACE, View},
};

/// The most writes in one plan. A longer plan could be outdated before its last write.
const BATCH: usize = 256;
/// Up to this many copies follow every step of an install.
const FEW: usize = 16;
/// More than [`FEW`] copies wait this long for the install to come to rest, so that each copy is written only once.
const SETTLE: SignedDuration = SignedDuration::from_secs(5);

/// The namespaces that should hold a copy. Terminating namespaces are left out, since Kubernetes deletes their content.
fn destinations(inputs: &Inputs<'_>, csv: &View<Csv>) -> BTreeSet<String> {
    let candidates: Vec<_> = match csv.targets() {
        _ if csv.reason == Reason::InterOperatorGroupOwnerConflict => Vec::new(),
        None => Vec::new(),
        Some(Targets::All) if copies_disabled(inputs) => {
            inputs.settings.protected_namespaces.iter().filter_map(|name| inputs.get(NAMESPACE, "", name)).collect()
        }
        Some(Targets::All) => inputs.list(NAMESPACE, Scope::All),
        Some(Targets::Namespaces(listed)) => {
            let others = listed.iter().filter(|name| *name != csv.namespace());
            others.filter_map(|name| inputs.get(NAMESPACE, "", name)).collect()
        }
    };
    // A tenant can edit the annotation, and must not get copies elsewhere in the moment before we put it back.
    let scoped = if candidates.is_empty() { None } else { ScopedAccount::of(inputs, csv.namespace()) };
    let mut names = BTreeSet::new();
    for namespace in candidates {
        let name = namespace.name();
        let is_open = scoped.as_ref().is_none_or(|scoped| scoped.targets().contains(name));
        if is_open && !namespace.meta.is_deleting() && name != csv.namespace() && inputs.settings.watches(name) {
            names.insert(name.to_owned());
        }
    }
    names
}

fn copies_disabled(inputs: &Inputs<'_>) -> bool {
    inputs.get(CONFIG, "", NAME).is_some_and(|config| config.copies_disabled)
}

pub(crate) fn plan(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let mut copies = inputs.find(COPY, Index::CopiedFrom(namespace, name));
    copies.retain(|copy| inputs.settings.watches(copy.namespace()));
    let original = inputs.get(CSV, namespace, name);
    let Some(csv) = original.as_ref().filter(|csv| csv.is_live()) else {
        let mut plan = Plan::of(copies.iter().filter_map(|copy| Write::delete(&copy.meta)).take(BATCH));
        plan.assumed_absent.extend(original.is_none().then(|| Target::new(Kind::Csv, namespace, name)));
        return Plan { retired: copies.is_empty(), ..plan };
    };

    let mut missing = destinations(inputs, csv);
    let (due, stale): (Vec<_>, Vec<_>) = copies.iter().partition(|copy| missing.remove(copy.namespace()));
    let stale = stale.into_iter().filter(|copy| !inputs.is_terminating(copy.namespace()));
    let mut plan = Plan::of(stale.filter_map(|copy| Write::delete(&copy.meta)).take(BATCH));
    let count = due.len() + missing.len();
    let is_moving = matches!(csv.phase, Phase::Pending | Phase::InstallReady | Phase::Installing | Phase::Replacing);
    let waits = count > FEW
        && is_moving
        && !plan.has_elapsed(csv.updated.unwrap_or_default().min(inputs.now), SETTLE, inputs.now);
    if count == 0 || waits || matches!(csv.phase, Phase::None | Phase::Deleting) {
        return plan;
    }

    let wanted = CopyContent::due_from(csv, inputs.settings);
    let source: Arc<str> = namespace.into();
    let copy_to = |namespace: &str, existing| {
        Write::new(Target::new(Kind::Copy, namespace, name), Action::Copy { source: source.clone(), wanted, existing })
    };
    if is_membership_failure(csv.reason) {
        missing.clear();
    }
    let creations = missing.iter().filter_map(|target| {
        match (inputs.get(CSV, target, name), inputs.get(COPY, target, name)) {
            // The cache of copies cannot see a copy that has lost its label. Delete that copy, so that it is made anew.
            (Some(other), _) if other.reason == Reason::Copied => Write::delete(&other.meta),
            (None, None) => Some(copy_to(target, None)),
            _ => None,
        }
    });
    let updates = due.iter().filter(|copy| !copy.meta.is_deleting()).filter_map(|copy| {
        let content = inputs.cluster.copy_content(&copy.meta);
        (content != wanted).then(|| copy_to(copy.namespace(), Some((copy.meta.revision(), content))))
    });
    plan.writes.extend(creations.chain(updates).take(BATCH));
    plan
}
