//! The conversion settings of CRDs. A wrong setting makes stored objects unreadable. So we touch only the CRDs that a
//! ConversionWebhook describes, or that would be left calling a Service of ours with nothing behind it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    ByteString,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceConversion, ServiceReference, WebhookClientConfig, WebhookConversion,
    },
};
use olm_api::{
    csv::{WebhookDescription, WebhookType},
    names,
};
use serde_json::json;

use super::{Drift, Installer, serving::Serving};
use crate::{
    Index, Inputs, Scope, Write,
    access::ScopedAccount,
    csv::ReplacementChain,
    view::{CRD, Crd, Csv, SECRET, SERVICE, View},
};

/// Each CRD that a CSV converts, with the description that says so. The last to name a CRD counts.
fn converted(csv: &Csv) -> BTreeMap<&str, &WebhookDescription> {
    let descriptions = csv.spec.webhooks.iter().filter(|webhook| webhook.type_ == WebhookType::Conversion);
    let crds = descriptions.flat_map(|webhook| webhook.conversion_crds.iter().map(move |crd| (crd.as_str(), webhook)));
    crds.filter(|(crd, _)| csv.owns_crd(crd)).collect()
}

fn client(crd: &Crd) -> Option<WebhookClientConfig> {
    crd.conversion.unpack().webhook?.client_config
}

/// The name of the Service in `namespace` that converts the CRD's objects, if there is such a Service.
fn converter(crd: &Crd, namespace: &str) -> Option<String> {
    client(crd)?.service.filter(|service| service.namespace == namespace).map(|service| service.name)
}

fn point(crd: &View<Crd>, namespace: &str, description: &WebhookDescription, bundle: &str) -> Option<Write> {
    let service = ServiceReference {
        namespace: namespace.into(),
        name: names::service(&description.deployment_name),
        path: Some(description.webhook_path.clone().unwrap_or_else(|| "/".into())),
        port: Some(description.port()),
    };
    let client_config =
        WebhookClientConfig { service: Some(service), ca_bundle: Some(ByteString(bundle.into())), url: None };
    let webhook = WebhookConversion {
        client_config: Some(client_config),
        conversion_review_versions: description.admission_review_versions.clone(),
    };
    let wanted = CustomResourceConversion { strategy: "Webhook".into(), webhook: Some(webhook) };
    let mut patch = json!({"spec": {"conversion": wanted}});
    patch["spec"]["conversion"]["webhook"]["clientConfig"]["url"] = json!(null);
    (crd.conversion.unpack() != wanted).then(|| Write::patch(&crd.meta, patch))
}

impl Installer<'_> {
    pub(super) fn conversion_bundles(&self, service: &str) -> Vec<String> {
        let crds = converted(self.csv).into_keys().filter_map(|name| self.inputs.get(CRD, "", name));
        let ours = crds.filter(|crd| converter(crd, self.csv.namespace()).as_deref() == Some(service));
        ours.filter_map(|crd| String::from_utf8(client(&crd)?.ca_bundle?.0).ok()).collect()
    }

    pub(super) fn conversions(&mut self, serving: &Serving) {
        let namespace = self.csv.namespace();
        for (name, description) in converted(self.csv) {
            if description.deployment_name != serving.deployment {
                continue;
            }
            let Some(crd) = self.inputs.get(CRD, "", name) else { continue };
            // An upgrade has brought a CRD whose conversion is no longer the CSV's to set.
            if self
                .chain
                .descendants
                .iter()
                .any(|next| crd.came_with(&next.meta) && !converted(next).contains_key(name))
            {
                continue;
            }
            let is_in_place = converter(&crd, namespace).as_ref() == Some(&serving.service);
            if !is_in_place {
                self.found
                    .drift
                    .push(Drift::Outdated(format!("Webhook install failed: conversionWebhook not ready for {name}")));
            }
            self.route(is_in_place, point(&crd, namespace, description, &serving.bundle));
        }
    }
}

/// An upgrade replaces a CRD whole, and so drops its conversion. Until the successor takes over, the CSV that is being
/// replaced sets the conversion again, so that stored objects stay readable.
pub(in crate::csv) fn hold_conversions(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Vec<Write> {
    let crds = converted(csv);
    if crds.is_empty() || chain.descendants.iter().any(|next| inputs.is_installed(next)) {
        return Vec::new();
    }
    let still_needed = |name: &str| chain.descendants.iter().any(|next| converted(next).contains_key(name));
    let repoint = |(name, description): (&str, &WebhookDescription)| {
        let service = names::service(&description.deployment_name);
        let crd = inputs.get(CRD, "", name)?;
        let secret = inputs.get(SECRET, csv.namespace(), &names::cert_secret(&service))?;
        let bundle = client(&crd).and_then(|client| String::from_utf8(client.ca_bundle?.0).ok()).unwrap_or_default();
        let works = converter(&crd, csv.namespace()) == Some(service) && bundle.contains(&secret.ca);
        if works { None } else { point(&crd, csv.namespace(), description, &secret.ca) }
    };
    let mut writes: Vec<_> = crds.into_iter().filter(|(name, _)| still_needed(name)).filter_map(repoint).collect();
    super::use_scoped_account(inputs, csv.namespace(), &mut writes);
    writes
}

/// Switches conversion off where it would be left calling a Service that is gone, unless another CSV takes it on.
pub(in crate::csv) fn release_conversions(
    inputs: &Inputs<'_>,
    csv: &View<Csv>,
    chain: &ReplacementChain,
) -> Vec<Write> {
    let release = |(name, description): (&str, &WebhookDescription)| {
        let crd = inputs.get(CRD, "", name)?;
        let service = converter(&crd, csv.namespace())?;
        let is_ours = service == names::service(&description.deployment_name)
            || (service.ends_with(&names::service(""))
                && inputs.get(SERVICE, csv.namespace(), &service).is_none()
                && may_have_inherited(csv));
        let mut others = chain.relatives().chain(chain.unrelated.iter().filter(|other| inputs.is_installed(other)));
        let is_taken_on = others.any(|other| converted(other).contains_key(name));
        (is_ours && !is_taken_on).then(|| switch_off(&crd))
    };
    let mut writes: Vec<_> = converted(csv).into_iter().filter_map(release).collect();
    writes.extend(abandoned(inputs, csv, chain));
    // These writes use our own rights, since the scoped account may be gone by now. So check a tenant's claim to own
    // each CRD.
    if let Some(scoped) = ScopedAccount::of(inputs, csv.namespace()) {
        writes.retain(|write| {
            inputs.get(CRD, "", &write.target.name).is_some_and(|crd| scoped.may_own_crd(inputs, csv, &crd))
        });
    }
    writes
}

fn switch_off(crd: &View<Crd>) -> Write {
    Write::patch_as_seen(&crd.meta, json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}))
}

/// Switches off a conversion whose description was edited out, once the Service that we made for it serves nothing.
pub(super) fn abandoned(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Vec<Write> {
    let described = converted(csv);
    let namespace = csv.namespace();
    let undescribed: BTreeSet<_> =
        csv.spec.crds.owned.iter().map(|crd| crd.name.as_str()).filter(|name| !described.contains_key(name)).collect();
    let release = |name| {
        let crd = inputs.get(CRD, "", name)?;
        let service = converter(&crd, namespace)?;
        let secret = inputs.get(SECRET, namespace, &names::cert_secret(&service))?;
        let is_served = inputs
            .live_csvs(Scope::Index(Index::ServesThrough(&service)))
            .iter()
            .any(|user| user.namespace() == namespace);
        let is_taken_on = chain.relatives().any(|other| converted(other).contains_key(name));
        (secret.meta.is_owned_by(csv.meta.uid()) && !is_served && !is_taken_on).then(|| switch_off(&crd))
    };
    undescribed.into_iter().filter_map(release).collect()
}

/// Whether a predecessor that was deleted first may have left a conversion for this CSV to take on.
fn may_have_inherited(csv: &Csv) -> bool {
    !csv.spec.replaces.is_empty()
}
