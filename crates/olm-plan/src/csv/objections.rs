//! Reasons not to install a CSV that no amount of retrying will change.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use olm_api::csv::{DEPLOYMENT_STRATEGY, InstallModeType, Phase, Reason, WebhookDescription, WebhookType};

use super::{Lineage, lineage, progress::Verdict};
use crate::{
    Blocker, Meta, World, rules,
    view::{API_SERVICE, CRD, Csv, DEPLOYMENT, View},
};

fn invalid(csv: &View<Csv>, reason: Reason, prefix: &str, fault: &str) -> Verdict {
    let blocker =
        Blocker::new(csv.meta.target(), format!("is invalid: {fault}"), "correct it, or install a version that does");
    Verdict::new(Phase::Failed, reason, format!("{prefix}{fault}")).meaning(blocker)
}

pub(super) fn strategy(csv: &View<Csv>) -> Option<Verdict> {
    let (name, strategy) = (&csv.spec.install.strategy, csv.strategy());
    let mut seen = BTreeSet::new();
    let fault = if name != DEPLOYMENT_STRATEGY {
        format!("unrecognized install strategy {name:?}")
    } else if let Some(entry) = strategy.deployments.iter().find(|entry| !seen.insert(&entry.name)) {
        format!("the Deployment {:?} is listed twice", entry.name)
    } else if let Some(entry) = strategy.deployments.iter().find(|entry| !is_path_segment(&entry.name)) {
        format!("{:?} is no name for a Deployment", entry.name)
    } else {
        let permissions = strategy.permissions.iter().chain(&strategy.cluster_permissions);
        permissions.flat_map(|permission| &permission.rules).find_map(rules::fault)?.into()
    };
    Some(invalid(csv, Reason::InvalidInstallStrategy, "install strategy invalid: ", &fault))
}

/// The server judges names, but only those that fit in the address of a request.
fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub(super) fn webhooks(world: &World<'_>, csv: &View<Csv>) -> Option<Verdict> {
    let (webhooks, mut seen) = (&csv.spec.webhooks, BTreeSet::new());
    let described = |fault: &str| Some(invalid(csv, Reason::InvalidWebhookDescription, "", fault));
    if !webhooks.iter().all(|webhook| seen.insert(&webhook.generate_name)) {
        return described("CSV contains repeated WebhookDescription name");
    }
    if let Some(fault) = webhooks.iter().flat_map(|webhook| &webhook.rules).find_map(barred) {
        return described(fault);
    }
    if let Some(webhook) = webhooks.iter().find(|webhook| csv.deployment(&webhook.deployment_name).is_none()) {
        let WebhookDescription { generate_name, deployment_name, .. } = webhook;
        return described(&format!(
            "webhook {generate_name} names the Deployment {deployment_name:?}, which the CSV lacks"
        ));
    }
    let mut conversions = webhooks.iter().filter(|webhook| webhook.type_ == WebhookType::Conversion);
    let fault = conversions.find_map(|webhook| conversion_fault(world, csv, webhook))?;
    Some(invalid(csv, Reason::InstallComponentFailed, "install strategy failed: ", &fault))
}

/// A webhook on these could keep us, or an admin, from removing it.
fn barred(rule: &RuleWithOperations) -> Option<&'static str> {
    let has_group = |group: &str| rule.api_groups.iter().flatten().any(|listed| listed == group);
    let is_webhook_resource = |resource: &String| {
        let singular = resource.to_lowercase();
        let singular = singular.trim_end_matches('s');
        matches!(singular, "*" | "*/*" | "mutatingwebhookconfiguration" | "validatingwebhookconfiguration")
    };
    if has_group("*") {
        Some("webhook rules cannot include all groups")
    } else if has_group(olm_api::GROUP) {
        Some("webhook rules cannot include the OLM group")
    } else {
        (has_group("admissionregistration.k8s.io") && rule.resources.iter().flatten().any(is_webhook_resource))
            .then_some(
                "webhook rules cannot include MutatingWebhookConfiguration or ValidatingWebhookConfiguration resources",
            )
    }
}

fn conversion_fault(world: &World<'_>, csv: &View<Csv>, webhook: &WebhookDescription) -> Option<String> {
    let mut modes = csv.spec.install_modes.iter();
    if modes.any(|mode| mode.supported != (mode.type_ == InstallModeType::AllNamespaces)) {
        return Some("CSVs with conversion webhooks must support only AllNamespaces".into());
    }
    if webhook.conversion_crds.is_empty() {
        return Some("conversion webhook must have at least one CRD specified".into());
    }
    webhook.conversion_crds.iter().find_map(|name| {
        if !csv.owns_crd(name) {
            return Some(format!("csv {} does not own CRD {name}", csv.name()));
        }
        let preserves = world.get(CRD, "", name)?.preserves_unknown_fields;
        preserves.then(|| format!("CRD {name} must have spec.preserveUnknownFields false to use a conversion webhook"))
    })
}

fn conflict(message: &str, blocker: Blocker) -> Verdict {
    Verdict::new(Phase::Failed, Reason::OwnerConflict, message).because([blocker])
}

/// Of several CSVs that own one CRD, the first to be installed stays.
pub(super) fn crd_conflict(world: &World<'_>, csv: &View<Csv>, lineage: &Lineage) -> Option<Verdict> {
    lineage.strangers.iter().find_map(|other| {
        let crd = csv.spec.crds.owned.iter().find(|crd| other.owns_crd(&crd.name))?;
        let is_incumbent =
            lineage::is_installed(world, other) && lineage::rank(world, other) < lineage::rank(world, csv);
        let step = "delete one of the two, or name the older in the newer's spec.replaces";
        let blocker = || Blocker::new(other.meta.target(), format!("already owns {}", crd.name), step);
        is_incumbent.then(|| conflict("conflicting CRD owner in namespace", blocker()))
    })
}

/// An APIService or Deployment of one of its names that is someone else's.
pub(super) fn taken_names(world: &World<'_>, csv: &View<Csv>, lineage: &Lineage) -> Option<Verdict> {
    let is_kin = |name: &str| !lineage.strangers.iter().any(|other| other.name() == name);
    let belongs_to = |object: &Meta, owner: Option<(&str, &str)>| {
        let owner = owner.map_or("something other than OLM".into(), |(ns, name)| format!("the CSV {ns}/{name}"));
        Blocker::new(
            object.target(),
            format!("belongs to {owner}"),
            "remove it or its owner, if it is no longer wanted",
        )
    };
    for api in &csv.spec.api_services.owned {
        let Some(service) = world.get(API_SERVICE, "", &api.api_service()) else { continue };
        let owner = service.meta.labelled_csv();
        let is_adoptable = owner.is_some_and(|(namespace, name)| {
            (namespace == csv.namespace() && is_kin(name))
                || world
                    .live_csv(namespace, name)
                    .is_none_or(|csv| matches!(csv.phase, Phase::Replacing | Phase::Deleting))
        });
        if !is_adoptable {
            return Some(conflict("unable to adopt APIService", belongs_to(&service.meta, owner)));
        }
    }
    csv.strategy().deployments.iter().find_map(|entry| {
        let live = world.get(DEPLOYMENT, csv.namespace(), &entry.name)?;
        let referenced = || live.meta.csv_owners().last().map(|owner| (csv.namespace(), owner.name.as_str()));
        let owner = live.meta.labelled_csv().or_else(referenced);
        let is_adoptable = owner.is_some_and(|(namespace, name)| namespace == csv.namespace() && is_kin(name));
        (!is_adoptable).then(|| conflict("unable to adopt Deployment", belongs_to(&live.meta, owner)))
    })
}

/// Whether another CSV could be making a claim on the same things at this moment.
pub(super) fn is_contested(csv: &Csv, lineage: &Lineage) -> bool {
    let overlaps = |other: &Csv| {
        csv.spec.crds.owned.iter().any(|crd| other.owns_crd(&crd.name))
            || csv.strategy().deployments.iter().any(|entry| other.deployment(&entry.name).is_some())
    };
    lineage.strangers.iter().any(|other| overlaps(other))
}
