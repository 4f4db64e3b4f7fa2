//! Removal with the Subscription, for Subscriptions that ask for it. CRDs and their objects always stay.

use std::collections::BTreeSet;

use kube_core::ResourceExt;
use olm_api::{
    names,
    subscription::{ConditionType, OptionKey, Reason, Subscription},
};
use serde_json::json;

use super::draft::{Cause, Draft, plan_of};
use crate::{
    context::Context,
    key::Identity,
    namespace::Namespace,
    view::CsvView,
    write::{Removal, Write},
};

fn has_finalizer(subscription: &Subscription) -> bool {
    subscription.finalizers().iter().any(|finalizer| finalizer == names::UNINSTALL_FINALIZER)
}

fn set_finalizer(subscription: &Subscription, is_wanted: bool) -> Write {
    let mut finalizers = subscription.finalizers().to_vec();
    finalizers.retain(|finalizer| finalizer != names::UNINSTALL_FINALIZER);
    finalizers.extend(is_wanted.then(|| names::UNINSTALL_FINALIZER.to_owned()));
    Write::metadata::<Subscription>(&(&subscription.metadata).into(), json!({"finalizers": finalizers}))
}

/// A removal that takes only what no CSV owns, with the controller's rights.
fn removal_of(subscription: &Subscription, namespace: &str) -> Removal {
    Removal {
        namespace: namespace.into(),
        account: None,
        plan: None,
        csvs: Vec::new(),
        package: subscription.spec.name.clone(),
        release: set_finalizer(subscription, false),
    }
}

/// In a namespace that is being deleted, all that is left to remove is what lies outside it. The group's account may be
/// gone by now, and only those who may write a cluster-scoped object can have given that object the label.
pub fn with_namespace(context: &Context, namespace: &str) {
    for subscription in context.cluster.subscriptions(Some(namespace)).iter().filter(|it| has_finalizer(it)) {
        let target = Identity::from(&subscription.metadata).target::<Subscription>();
        context.attempt(Write::Uninstall(target, Box::new(removal_of(subscription, namespace))));
    }
}

/// Keeps the finalizers in step with the annotations, and removes the operators of Subscriptions that are being
/// deleted. Returns whether nothing else should be decided until those writes have been made.
pub fn advance(namespace: &Namespace, drafts: &mut [Draft]) -> bool {
    let mut is_busy = false;
    for index in 0..drafts.len() {
        let blocked = match next_write(namespace, drafts, &drafts[index]) {
            Ok(None) => None,
            Ok(Some(write)) => {
                let refusal = namespace.context.attempt(write);
                is_busy |= refusal.is_none();
                refusal.map(|cause| Cause::new(Reason::Refused, cause))
            }
            Err(cause) => Some(cause),
        };
        match blocked {
            Some(cause) => drafts[index].set(ConditionType::UninstallBlocked, cause.reason, &cause.message),
            None => drafts[index].clear(ConditionType::UninstallBlocked),
        }
    }
    is_busy
}

/// The error says what the removal waits for.
fn next_write(namespace: &Namespace, drafts: &[Draft], draft: &Draft) -> Result<Option<Write>, Cause> {
    let object = &*draft.object;
    let is_deleted = draft.id.deleted.is_some();
    if !has_finalizer(object) {
        return Ok((draft.options.uninstalls && !is_deleted).then(|| set_finalizer(object, true)));
    }
    if let Some(mistake) = draft.options.mistakes.first() {
        return if is_deleted { Err(Cause::new(Reason::InvalidOption, mistake)) } else { Ok(None) };
    }
    let has_a_twin = drafts.iter().any(|other| other.id.deleted.is_none() && other.package() == draft.package());
    if !draft.options.uninstalls || (is_deleted && has_a_twin) {
        return Ok(Some(set_finalizer(object, false)));
    }
    if !is_deleted {
        return Ok(None);
    }

    // Whose rights count is not known, and ours must not stand in for a tenant's.
    if namespace.groups.len() > 1 {
        return Err(Cause::new(Reason::NoSingleOperatorGroup, "the namespace has several OperatorGroups; keep one"));
    }
    let csvs = csvs_of(namespace, draft);
    let dependents = dependents(namespace, drafts, &csvs);
    if !dependents.is_empty() && !draft.options.ignores_dependents {
        let command = draft.annotate_command(OptionKey::IgnoreDependents, "true");
        let message =
            format!("the operator is needed by {}; remove those first, or run {command}", dependents.join(", "));
        return Err(Cause::new(Reason::NeededByOthers, message));
    }
    let removal = Removal {
        account: namespace.group().and_then(|group| group.account_name.clone()),
        // If other Subscriptions wait for that plan too, it is made again without this operator.
        plan: plan_of(namespace, draft).filter(|plan| plan.has_steps_to_run).map(|plan| plan.id.clone()),
        csvs: csvs.iter().map(|csv| csv.id.clone()).collect(),
        ..removal_of(object, namespace.name)
    };
    Ok(Some(Write::Uninstall(draft.id.target::<Subscription>(), Box::new(removal))))
}

/// During an upgrade there are two CSVs, and the older would take over again.
fn csvs_of<'a>(namespace: &'a Namespace, draft: &Draft) -> Vec<&'a CsvView> {
    let mut csvs = Vec::new();
    for csv in [&draft.status.current_csv, &draft.status.installed_csv].into_iter().filter_map(|it| namespace.csv(it)) {
        csvs.push(csv);
        csvs.extend(namespace.predecessors(csv));
    }
    csvs.sort_by_key(|csv| csv.name());
    csvs.dedup_by_key(|csv| csv.name());
    csvs
}

/// The operators that need any of these CSVs, and are not going themselves. Those of other namespaces are only counted,
/// since their names are none of a tenant's business.
fn dependents(namespace: &Namespace, drafts: &[Draft], providers: &[&CsvView]) -> Vec<String> {
    let leaving = drafts.iter().filter(|draft| draft.id.deleted.is_some() && draft.options.uninstalls);
    let leaving: Vec<_> = leaving.flat_map(|draft| csvs_of(namespace, draft)).map(|csv| &csv.id.key).collect();
    let mut found = BTreeSet::new();
    for provider in providers {
        for csv in provider.provides.iter().flat_map(|capability| namespace.context.cluster.csvs_needing(capability)) {
            let is_served = csv.id.namespace() == namespace.name || provider.serves(csv.id.namespace());
            if is_served && csv.id.deleted.is_none() && !leaving.contains(&&csv.id.key) {
                found.insert(csv.id.key.clone());
            }
        }
    }
    let (here, elsewhere): (Vec<_>, Vec<_>) = found.iter().partition(|key| key.namespace() == namespace.name);
    let mut names: Vec<_> = here.iter().map(|key| key.name().to_owned()).collect();
    if !elsewhere.is_empty() {
        names.push(format!("{} operator(s) in other namespaces", elsewhere.len()));
    }
    names
}
