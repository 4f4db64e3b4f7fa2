//! OperatorGroups: their status, their three ClusterRoles, and the labels on their target namespaces.

mod claims;
mod membership;
mod roles;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ObjectReference;
use kube_core::{Selector, SelectorExt};
use olm_api::{Targets, group::OperatorGroupStatus, names};
use serde_json::json;

pub(crate) use self::membership::{Membership, MembershipCheck, is_membership_failure, recovery};
use crate::{
    Blocker, Index, Inputs, Kind, Plan, Scope, Target, Write,
    view::{GROUP, Group, NAMESPACE, SERVICE_ACCOUNT, View},
};

const SEVERAL_GROUPS: &str = "MultipleOperatorGroup";
const ACCOUNT_MISSING: &str = "OperatorGroupServiceAccount";

pub(crate) fn plan(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(group) = inputs.get(GROUP, namespace, name) else { return Plan::retired() };
    if group.meta.is_deleting() || inputs.is_terminating(namespace) {
        return Plan::default();
    }
    let members = inputs.live_csvs(Scope::Namespace(namespace));
    let apis: BTreeSet<_> = members.iter().flat_map(|csv| csv.provided_apis()).collect();
    // What a CSV provides is unknown while its spec cannot be read.
    let may_prune = !group.spec.static_provided_apis && members.iter().all(|csv| csv.malformed.is_none());
    if may_prune && !group.claims.iter().all(|api| apis.contains(api)) {
        let claims = group.claims.iter().filter(|api| apis.contains(*api));
        return Plan::of([set_claims(&group, claims.map(String::as_str).collect())]);
    }

    let account = inputs.get(SERVICE_ACCOUNT, namespace, &group.spec.service_account_name);
    let mut plan = Plan::of(status(inputs, &group, account.as_deref()));
    plan.writes.extend(roles::writes(inputs, &group, &members));
    let unlabelled = account.filter(|account| !account.meta.is_managed());
    plan.writes.extend(unlabelled.map(|account| Write::labels(&account.meta, [(names::MANAGED, "true")])));
    plan
}

fn set_claims(group: &View<Group>, claims: BTreeSet<&str>) -> Write {
    let claims = claims.into_iter().collect::<Vec<_>>().join(",");
    Write::patch_as_seen(&group.meta, json!({"metadata": {"annotations": {names::PROVIDED_APIS: claims}}}))
}

pub(crate) fn missing_account(inputs: &Inputs<'_>, group: &View<Group>) -> Option<Blocker> {
    let namespace = group.namespace();
    let name = &group.spec.service_account_name;
    (!name.is_empty() && inputs.get(SERVICE_ACCOUNT, namespace, name).is_none()).then(|| {
        let problem = format!("is missing, and the OperatorGroup {} installs with its rights", group.name());
        Blocker::new(
            Target::new(Kind::ServiceAccount, namespace, name),
            problem,
            "create it, or take it out of the group",
        )
    })
}

/// The namespaces that a group's spec selects, or why the status cannot follow the spec.
fn targets(inputs: &Inputs<'_>, group: &View<Group>) -> Result<Targets, Blocker> {
    // A missing account holds only a group that has no targets yet. Otherwise a tenant could delete the account, and
    // keep its rights in a namespace that the admin has taken out of the spec.
    if group.targets.is_empty()
        && let Some(blocker) = missing_account(inputs, group)
    {
        return Err(blocker);
    }
    let invalid = |problem: String| Blocker::new(group.meta.target(), problem, "correct its spec");
    let listed: BTreeSet<_> = group.spec.target_namespaces.iter().cloned().collect();
    if let Some(name) = listed.iter().find(|name| name.is_empty() || name.contains(',')) {
        return Err(invalid(format!("lists {name:?} among its target namespaces")));
    }
    if !listed.is_empty() {
        return Ok(Targets::Namespaces(listed));
    }
    let selector = Selector::try_from(group.spec.selector.clone().unwrap_or_default())
        .map_err(|error| invalid(format!("has an invalid selector: {error}")))?;
    if selector.selects_all() {
        return Ok(Targets::All);
    }
    let all = inputs.list(NAMESPACE, Scope::All);
    let selected: BTreeSet<_> =
        all.iter().filter(|ns| selector.matches(&ns.meta.label_map())).map(|ns| ns.name().into()).collect();
    Ok(Targets::Namespaces(selected))
}

fn status(inputs: &Inputs<'_>, group: &View<Group>, account: Option<&View<()>>) -> Option<Write> {
    let stored = group.status.clone().unwrap_or_default();
    let mut status = stored.clone();
    if let Ok(targets) = targets(inputs, group)
        && !conditions::equal_in_any_order(&targets.to_wire(), &stored.namespaces)
    {
        status.namespaces = targets.to_wire();
    }
    let is_same = |old: &ObjectReference| account.is_some_and(|account| old.uid.as_deref() == Some(account.meta.uid()));
    status.service_account_ref = stored.service_account_ref.clone().filter(is_same).or_else(|| {
        account.map(|account| ObjectReference {
            api_version: Some(Kind::ServiceAccount.api_version().into()),
            kind: Some(Kind::ServiceAccount.name().into()),
            namespace: Some(account.namespace().into()),
            name: Some(account.name().into()),
            uid: Some(account.meta.uid().into()),
            ..ObjectReference::default()
        })
    });

    let name = &group.spec.service_account_name;
    let several = (inputs.within(GROUP, group.namespace()).len() > 1)
        .then(|| ("MultipleOperatorGroupsFound", "Multiple OperatorGroup found in the same namespace".to_owned()));
    let missing = (!name.is_empty() && account.is_none())
        .then(|| ("ServiceAccountNotFound", format!("ServiceAccount {name} not found")));
    for (kind, trouble) in [(SEVERAL_GROUPS, several), (ACCOUNT_MISSING, missing)] {
        match trouble {
            Some((reason, message)) => {
                conditions::set(&mut status.conditions, inputs.condition(kind, true, reason, &message));
            }
            None => status.conditions.retain(|condition| condition.type_ != kind),
        }
    }
    (status != stored || stored.last_updated.is_none())
        .then(|| Write::status(&group.meta, &OperatorGroupStatus { last_updated: Some(inputs.time()), ..status }))
}

/// Labels a namespace for each group that targets it, and removes the labels of other groups. Webhooks select
/// namespaces by these labels.
pub(crate) fn plan_namespace(inputs: &Inputs<'_>, name: &str) -> Plan {
    let mut groups = inputs.find(GROUP, Index::Covers(name));
    groups.retain(|group| group.targets.contains(name));
    let Some(namespace) = inputs.get(NAMESPACE, "", name) else {
        return Plan { retired: groups.is_empty(), ..Plan::default() };
    };
    let wanted: BTreeSet<_> = groups.iter().map(|group| names::group_label(group.meta.uid())).collect();
    let labelled = namespace.meta.labels().map(|(key, _)| key).filter(|key| key.starts_with(names::GROUP_LABEL_PREFIX));
    let mut changes: BTreeMap<&str, Option<&str>> =
        labelled.filter(|key| !wanted.contains(*key)).map(|key| (key, None)).collect();
    let ours = groups.iter().filter(|group| inputs.settings.watches(group.namespace()));
    let due: Vec<_> = ours.map(|group| names::group_label(group.meta.uid())).collect();
    changes.extend(due.iter().filter(|key| namespace.meta.label(key).is_none()).map(|key| (key.as_str(), Some(""))));
    if changes.is_empty() || namespace.meta.is_deleting() {
        return Plan { retired: groups.is_empty() && changes.is_empty(), ..Plan::default() };
    }
    Plan::of([Write::labels(&namespace.meta, changes)])
}
