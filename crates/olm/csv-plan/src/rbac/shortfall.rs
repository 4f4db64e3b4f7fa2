//! Rights that an operator needs in its targets, and that extending its Roles will not give it.
//!
//! Requirements are checked only in the CSV's own namespace, so such an operator succeeds, and then cannot work.

use olm_api::Targets;

use super::{
    cluster_wide,
    sources::{Place, Sources, held_anyway},
};
use crate::{
    Blocker, Inputs, Kind, Target,
    access::{Grants, ScopedAccount},
    view::{Csv, NAMESPACE, View},
};

/// Judges by what is going to be extended, not by what has been, so that an ordinary install never shows this.
pub(crate) fn missing_in_targets(inputs: &Inputs<'_>, csv: &View<Csv>, targets: &Targets) -> Option<Blocker> {
    let places: Vec<_> = match targets {
        Targets::All => vec![Place::Everywhere],
        Targets::Namespaces(_) => targets.named().filter(|it| *it != csv.namespace()).map(Place::Namespace).collect(),
    };
    if places.is_empty() || csv.strategy().permissions.is_empty() {
        return None;
    }
    let sources =
        if *targets == Targets::All { cluster_wide::extendable(inputs, csv) } else { Sources::of(inputs, csv) };
    for permission in &csv.strategy().permissions {
        let account = &permission.service_account_name;
        let extended = Grants::new(sources.rules_of(account));
        let left: Vec<_> = permission.rules.iter().filter(|rule| !extended.allow(rule)).collect();
        if left.is_empty() {
            continue;
        }
        for &place in &places {
            let exists = match place {
                Place::Everywhere => true,
                Place::Namespace(name) => inputs.get(NAMESPACE, "", name).is_some(),
            };
            let held = held_anyway(inputs, csv, account, place).and(&extended);
            if exists && !left.iter().all(|rule| held.allow(rule)) {
                return Some(explain(inputs, csv, account, place));
            }
        }
    }
    None
}

fn explain(inputs: &Inputs<'_>, csv: &View<Csv>, account: &str, place: Place<'_>) -> Blocker {
    let labels = format!(
        "label its Role and RoleBinding olm.owner={},olm.owner.namespace={},olm.owner.kind=ClusterServiceVersion",
        csv.name(),
        csv.namespace()
    );
    let (there, step) = match (place, ScopedAccount::of(inputs, csv.namespace())) {
        (Place::Everywhere, Some(scoped)) => (
            "outside its namespace".into(),
            format!(
                "bind it to a ClusterRole with these rules, or let the group's account {} grant them",
                scoped.account().name
            ),
        ),
        (Place::Everywhere, None) => ("outside its namespace".into(), format!("bind it to a ClusterRole, or {labels}")),
        (Place::Namespace(name), _) => {
            (format!("in namespace {name}"), format!("bind it to a Role there, or {labels}"))
        }
    };
    let object = Target::new(Kind::ServiceAccount, csv.namespace(), account);
    Blocker::new(object, format!("lacks the CSV's permissions {there}"), step)
}
