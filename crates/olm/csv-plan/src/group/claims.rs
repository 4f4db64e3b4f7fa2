//! One operator per API in each namespace: groups claim the APIs of their members in `olm.providedAPIs`.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{
    Targets,
    csv::{Phase, Reason},
};

use super::{Membership, set_claims};
use crate::{
    Blocker, Index, Inputs, Scope,
    plan::CsvState,
    view::{Cached, Csv, GROUP, Group, View},
};

pub(super) fn check(inputs: &Inputs<'_>, csv: &View<Csv>, group: Cached<Group>) -> Membership {
    let apis = csv.provided_apis();
    let lost: Vec<Blocker> = rivals(inputs, &group, &apis)
        .values()
        .filter_map(|rival| apis.iter().find_map(|api| lost_to(inputs, &group, rival, api)))
        .collect();
    let is_claimed = apis.iter().all(|api| group.claims(api));
    let mut claims: BTreeSet<&str> = group.claims.iter().map(String::as_str).collect();
    match (lost.is_empty(), is_claimed) {
        (true, true) => return Membership::Member(group),
        (true, false) => claims.extend(apis.iter().map(String::as_str)),
        (false, true) => claims.retain(|api| !apis.contains(*api)),
        (false, false) => {
            let message = "intersecting operatorgroups provide the same apis";
            let state = CsvState::new(Phase::Failed, Reason::InterOperatorGroupOwnerConflict, message);
            return Membership::Refused(state.because(lost));
        }
    }
    if !group.spec.static_provided_apis {
        return Membership::Claiming(Box::new(set_claims(&group, claims)));
    }
    let unlisted = apis.iter().filter(|api| !group.claims(api)).map(|api| {
        Blocker::new(group.meta.target(), format!("does not list {api}"), "add it to the annotation olm.providedAPIs")
    });
    let message = "static provided api operatorgroup cannot be modified by these apis";
    let state = CsvState::new(Phase::Failed, Reason::CannotModifyStaticOperatorGroupProvidedApis, message);
    Membership::Refused(state.because(unlisted.chain(lost)))
}

/// The groups that overlap `group`, found so that a tenant never reads, or is woken by, another tenant.
fn rivals(
    inputs: &Inputs<'_>,
    group: &View<Group>,
    apis: &BTreeSet<String>,
) -> BTreeMap<(String, String), Cached<Group>> {
    let indexes: Vec<_> = match &group.targets {
        _ if apis.is_empty() => Vec::new(),
        Targets::All => apis.iter().map(|api| Index::Claims(api)).collect(),
        named => {
            let covered = named.named().chain([group.namespace()]).map(Index::Covers);
            covered.chain(apis.iter().map(|api| Index::ClaimsGlobally(api))).collect()
        }
    };
    let found = indexes.into_iter().flat_map(|index| inputs.find(GROUP, index));
    found
        .filter(|other| other.namespace() != group.namespace())
        .map(|other| ((other.namespace().into(), other.name().into()), other))
        .collect()
}

/// Where both groups claim an API, a static group wins, then the group whose operator is installed, then the older
/// group.
fn lost_to(inputs: &Inputs<'_>, group: &View<Group>, rival: &View<Group>, api: &str) -> Option<Blocker> {
    if !rival.claims(api) {
        return None;
    }
    let blocker = |problem| {
        Blocker::new(rival.meta.target(), problem, "uninstall one of the two operators, or keep their targets apart")
    };
    if rival.spec.static_provided_apis {
        return Some(blocker(format!("reserves {api}")));
    }
    let provider = |group: &View<Group>| {
        let members = inputs.live_csvs(Scope::Namespace(group.namespace())).into_iter();
        let providers = members.filter(|csv| csv.provided_apis().contains(api));
        providers.min_by(|a, b| inputs.rank(a).cmp(&inputs.rank(b)))
    };
    let theirs = provider(rival)?;
    let outranks = || provider(group).is_some_and(|ours| inputs.rank(&ours) < inputs.rank(&theirs));
    let keeps = group.claims(api) && (group.spec.static_provided_apis || outranks());
    (!keeps).then(|| blocker(format!("provides {api} through {}", theirs.name())))
}
