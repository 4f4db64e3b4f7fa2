//! Things that a CSV wants and that are someone else's.

use std::sync::Arc;

use jiff::SignedDuration;
use olm_api::{
    csv::{Phase, Reason},
    names,
};

use super::ReplacementChain;
use crate::{
    Blocker, Inputs, Kind, Meta, Target,
    plan::CsvState,
    view::{API_SERVICE, Csv, DEPLOYMENT, View},
};

/// Other people's Services and Secrets are not watched, so a CSV that they block looks again after this long.
pub(super) const RECHECK: SignedDuration = SignedDuration::from_secs(30);

fn conflict(message: &str, blocker: Blocker) -> CsvState {
    CsvState::new(Phase::Failed, Reason::OwnerConflict, message).because([blocker])
}

/// Of several CSVs that own one CRD, the first to be installed stays.
pub(super) fn crd_conflict(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Option<CsvState> {
    chain.unrelated.iter().find_map(|other| {
        let crd = csv.spec.crds.owned.iter().find(|crd| other.owns_crd(&crd.name))?;
        let is_incumbent = inputs.is_installed(other) && inputs.rank(other) < inputs.rank(csv);
        let step = "delete one of the two, or name the older in the newer's spec.replaces";
        let blocker = || Blocker::new(other.meta.target(), format!("already owns {}", crd.name), step);
        is_incumbent.then(|| conflict("conflicting CRD owner in namespace", blocker()))
    })
}

/// Fails a CSV that needs the name of someone else's APIService, Service, Secret or Deployment.
pub(super) fn taken_names(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Option<CsvState> {
    let is_relative = |name: &str| !chain.unrelated.iter().any(|other| other.name() == name);
    let belongs_to = |object: &Meta, owner: Option<(&str, &str)>| {
        let owner = owner.map_or("something other than OLM".into(), |(ns, name)| format!("the CSV {ns}/{name}"));
        Blocker::new(
            object.target(),
            format!("belongs to {owner}"),
            "remove it or its owner, if it is no longer wanted",
        )
    };
    for api in &csv.spec.api_services.owned {
        let Some(service) = inputs.get(API_SERVICE, "", &api.api_service()) else { continue };
        let owner = service.meta.labelled_csv();
        let is_adoptable = owner.is_some_and(|(namespace, name)| {
            (namespace == csv.namespace() && is_relative(name))
                || inputs
                    .live_csv(namespace, name)
                    .is_none_or(|csv| matches!(csv.phase, Phase::Replacing | Phase::Deleting))
        });
        if !is_adoptable {
            return Some(conflict("unable to adopt APIService", belongs_to(&service.meta, owner)));
        }
    }
    if let Some(blocker) = shared_service(inputs, csv, chain) {
        return Some(conflict("unable to adopt Service", blocker));
    }
    if let Some(object) = foreign_serving_object(inputs, csv) {
        let step = format!("remove it, or give it the label {}=true to have it overwritten", names::MANAGED);
        let blocker = Blocker::new(object.target(), "belongs to something other than OLM", step);
        return Some(conflict(&format!("unable to adopt {}", object.kind().name()), blocker));
    }
    csv.strategy().deployments.iter().find_map(|entry| {
        let live = inputs.get(DEPLOYMENT, csv.namespace(), &entry.name)?;
        let referenced = || live.meta.csv_owners().last().map(|owner| (csv.namespace(), owner.name.as_str()));
        let owner = live.meta.labelled_csv().or_else(referenced);
        let is_adoptable = owner.is_some_and(|(namespace, name)| namespace == csv.namespace() && is_relative(name));
        (!is_adoptable).then(|| conflict("unable to adopt Deployment", belongs_to(&live.meta, owner)))
    })
}

/// A Service or certificate Secret that an install would overwrite, and later delete, although OLM did not make it.
fn foreign_serving_object(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Arc<Meta>> {
    for entry in csv.serving_deployments() {
        let service = names::service(&entry.name);
        let secret = names::cert_secret(&service);
        for (kind, name) in [(Kind::Service, service), (Kind::Secret, secret)] {
            // The caches hold only objects with our label.
            let live = match inputs.cluster.get(kind, csv.namespace(), &name) {
                Some(cached) if cached.meta().is_managed() => continue,
                _ => inputs.cluster.read_live(&Target::new(kind, csv.namespace(), &name)),
            };
            let Some(live) = live else { continue };
            if !live.is_managed() && live.csv_owners().next().is_none() && live.labelled_csv().is_none() {
                return Some(live);
            }
        }
    }
    None
}

/// Deployments whose names differ only in dots and dashes get one Service, which their CSVs would fight over.
fn shared_service(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Option<Blocker> {
    for entry in csv.serving_deployments() {
        let service = names::service(&entry.name);
        for other in &chain.unrelated {
            let is_shared =
                other.serving_deployments().any(|its| its.name != entry.name && names::service(&its.name) == service);
            if is_shared && inputs.is_installed(other) && inputs.rank(other) < inputs.rank(csv) {
                let problem = format!("belongs to the CSV {}/{}", other.namespace(), other.name());
                let object = Target::new(Kind::Service, csv.namespace(), &service);
                return Some(Blocker::new(object, problem, "rename one of the two Deployments"));
            }
        }
    }
    None
}

/// Whether another CSV could be making a claim on the same things at this moment.
pub(super) fn is_contested(csv: &Csv, chain: &ReplacementChain) -> bool {
    let overlaps = |other: &Csv| {
        csv.spec.crds.owned.iter().any(|crd| other.owns_crd(&crd.name))
            || csv.strategy().deployments.iter().any(|entry| other.deployment(&entry.name).is_some())
    };
    chain.unrelated.iter().any(|other| overlaps(other))
}
