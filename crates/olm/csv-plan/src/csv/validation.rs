//! Faults in a CSV itself, which no amount of retrying will change.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{
    csv::{DEPLOYMENT_STRATEGY, Phase, Reason, WebhookDescription, WebhookType},
    names, validity,
};

use crate::{
    Blocker, Inputs,
    access::rules,
    plan::CsvState,
    view::{CRD, Csv, View},
};

fn invalid(csv: &View<Csv>, reason: Reason, prefix: &str, fault: &str) -> CsvState {
    let blocker =
        Blocker::new(csv.meta.target(), format!("is invalid: {fault}"), "correct it, or install a version that does");
    CsvState::new(Phase::Failed, reason, format!("{prefix}{fault}")).meaning(blocker)
}

pub(super) fn strategy(csv: &View<Csv>) -> Option<CsvState> {
    let name = &csv.spec.install.strategy;
    let strategy = csv.strategy();
    let mut seen = BTreeSet::new();
    let fault = if name != DEPLOYMENT_STRATEGY {
        format!("unrecognized install strategy {name:?}")
    } else if let Some(entry) = strategy.deployments.iter().find(|entry| !seen.insert(&entry.name)) {
        format!("the Deployment {:?} is listed twice", entry.name)
    } else if let Some(entry) = strategy.deployments.iter().find(|entry| !is_path_segment(&entry.name)) {
        format!("{:?} is no name for a Deployment", entry.name)
    } else if let Some(fault) = service_fault(csv) {
        fault
    } else {
        let permissions = strategy.permissions.iter().chain(&strategy.cluster_permissions);
        permissions.flat_map(|permission| &permission.rules).find_map(rules::fault)?
    };
    Some(invalid(csv, Reason::InvalidInstallStrategy, "install strategy invalid: ", &fault))
}

/// A Deployment that serves gets a Service, a Secret and a certificate, all named after it.
fn service_fault(csv: &Csv) -> Option<String> {
    let mut deployments = BTreeMap::new();
    for entry in csv.serving_deployments() {
        let name = &entry.name;
        let service = names::service(&entry.name);
        if !validity::is_dns_label(&service) {
            return Some(format!(
                "the Deployment {name:?} needs the Service {service:?}, but such a name can have only 63 lower-case \
                 letters, digits and dashes"
            ));
        }
        if let Some(other) = deployments.insert(service.clone(), name) {
            return Some(format!("the Deployments {other:?} and {name:?} both need the Service {service:?}"));
        }
    }
    None
}

/// The server judges names, but only those that fit in the address of a request.
fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub(super) fn webhooks(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<CsvState> {
    let webhooks = &csv.spec.webhooks;
    let mut seen = BTreeSet::new();
    let described = |fault: &str| Some(invalid(csv, Reason::InvalidWebhookDescription, "", fault));
    if !webhooks.iter().all(|webhook| seen.insert(&webhook.generate_name)) {
        return described("CSV contains repeated WebhookDescription name");
    }
    if let Some(fault) = webhooks.iter().flat_map(|webhook| &webhook.rules).find_map(validity::barred_webhook_rule) {
        return described(&fault.to_string());
    }
    if let Some(webhook) = webhooks.iter().find(|webhook| csv.deployment(&webhook.deployment_name).is_none()) {
        let WebhookDescription { generate_name, deployment_name, .. } = webhook;
        return described(&format!(
            "webhook {generate_name} names the Deployment {deployment_name:?}, which the CSV lacks"
        ));
    }
    let mut conversions = webhooks.iter().filter(|webhook| webhook.type_ == WebhookType::Conversion);
    let fault = conversions.find_map(|webhook| conversion_fault(inputs, csv, webhook))?;
    Some(invalid(csv, Reason::InstallComponentFailed, "install strategy failed: ", &fault))
}

fn conversion_fault(inputs: &Inputs<'_>, csv: &View<Csv>, webhook: &WebhookDescription) -> Option<String> {
    if !validity::modes_allow_conversion(&csv.spec.install_modes) {
        return Some("CSVs with conversion webhooks must support only AllNamespaces".into());
    }
    if webhook.conversion_crds.is_empty() {
        return Some("conversion webhook must have at least one CRD specified".into());
    }
    webhook.conversion_crds.iter().find_map(|name| {
        if !csv.owns_crd(name) {
            return Some(format!("csv {} does not own CRD {name}", csv.name()));
        }
        let preserves = inputs.get(CRD, "", name)?.preserves_unknown_fields;
        preserves.then(|| format!("CRD {name} must have spec.preserveUnknownFields false to use a conversion webhook"))
    })
}
