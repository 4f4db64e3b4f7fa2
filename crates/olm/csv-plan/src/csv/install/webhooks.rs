//! Admission webhooks: one configuration for each description.
//!
//! Some operators tune their own webhook configuration, and write it again whenever it differs. So we write a whole
//! webhook only when its description or its OperatorGroup's scope changes. In between we maintain only the Service
//! reference and the CA.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhook, ServiceReference, WebhookClientConfig},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use olm_api::{
    csv::{WebhookDescription, WebhookType},
    hash, names,
};
use serde_json::{Value, json};

use super::{Drift, InstallKind, Installer, serving::Serving};
use crate::{
    Action, Inputs, Kind, Meta, Write,
    fields::Fingerprint,
    plan::Desired,
    settings::APPLIED,
    view::{Cached, Csv, MUTATING_WEBHOOK, VALIDATING_WEBHOOK, View, WebhookConfiguration},
};

/// The webhook configurations that bear a CSV's owner labels. Names cannot be relied on, as upstream's are random.
pub(crate) fn webhook_configurations(inputs: &Inputs<'_>, csv: &Meta) -> Vec<Cached<WebhookConfiguration>> {
    [VALIDATING_WEBHOOK, MUTATING_WEBHOOK].into_iter().flat_map(|kind| inputs.labelled_for(kind, csv)).collect()
}

fn kind_of(description: &WebhookDescription) -> Option<Kind> {
    match description.type_ {
        WebhookType::Validating => Some(Kind::ValidatingWebhook),
        WebhookType::Mutating => Some(Kind::MutatingWebhook),
        WebhookType::Conversion => None,
    }
}

fn is_for(live: &Meta, description: &WebhookDescription) -> bool {
    kind_of(description) == Some(live.kind())
        && live.label(names::WEBHOOK_GENERATE_NAME) == Some(&names::webhook_label(&description.generate_name))
}

/// Whether a namespace selector was written for an earlier scope. Upstream does not record the scope, so the only sign
/// is an OperatorGroup label that is no longer wanted. Any other difference may be the operator's own edit.
fn names_another_scope(live: &Value, wanted: Option<&LabelSelector>) -> bool {
    let is_wanted =
        |key: &String| wanted.and_then(|it| it.match_labels.as_ref()).is_some_and(|all| all.contains_key(key));
    let mut keys = live["matchLabels"].as_object().into_iter().flat_map(|labels| labels.keys());
    keys.any(|key| key.starts_with(names::GROUP_LABEL_PREFIX) && !is_wanted(key))
}

impl Installer<'_> {
    pub(super) fn webhook_bundles(&self, service: &str) -> Vec<String> {
        let owners = self.chain.ancestors.iter().map(|old| &old.meta).chain([&self.csv.meta]);
        let live = owners.flat_map(|owner| webhook_configurations(self.inputs, owner));
        live.filter(|live| live.service == service).map(|live| live.bundle.clone()).collect()
    }

    pub(super) fn webhooks(&mut self, serving: &Serving) {
        let csv = self.csv;
        let chain = self.chain;
        let live = webhook_configurations(self.inputs, &csv.meta);
        for description in csv.spec.webhooks.iter().filter(|webhook| webhook.deployment_name == serving.deployment) {
            let existing = live.iter().find(|live| is_for(&live.meta, description));
            let is_current = existing
                .is_some_and(|live| live.meta.label(names::WEBHOOK_HASH) == Some(&hash::webhook_hash(description)));
            if !is_current && kind_of(description).is_some() {
                self.found.drift.push(Drift::Missing(InstallKind::Webhook, "webhooks not installed".into()));
            }
            let write = self.configuration(csv, description, serving, existing);
            self.route(existing.is_some_and(|live| live.service == serving.service), write);
        }
        // A predecessor's configurations call the same pods until it is gone, so they too must trust a new CA.
        for old in &chain.ancestors {
            for live in webhook_configurations(self.inputs, &old.meta) {
                if live.service == serving.service
                    && live.bundle != serving.bundle
                    && let Some(description) = old.spec.webhooks.iter().find(|webhook| is_for(&live.meta, webhook))
                {
                    self.route(true, self.configuration(old, description, serving, Some(&live)));
                }
            }
        }
    }

    fn configuration(
        &self,
        owner: &View<Csv>,
        description: &WebhookDescription,
        serving: &Serving,
        live: Option<&Cached<WebhookConfiguration>>,
    ) -> Option<Write> {
        let prefix = names::webhook_prefix(&description.generate_name);
        // A name that follows from the CSV makes a repeated create harmless.
        let suffix: String = hash::base62_sha224(owner.meta.uid()).to_lowercase().chars().rev().take(8).collect();
        let selector = self.namespace_selector();
        let description_hash = hash::webhook_hash(description);
        let scope_hash = hash::base62_sha224(json!(selector).to_string());
        let wanted = Desired::new(kind_of(description)?, "", &format!("{prefix}{suffix}"))
            .labelled_for(&owner.meta)
            .label(names::WEBHOOK_GENERATE_NAME, names::webhook_label(&description.generate_name))
            .label(names::WEBHOOK_HASH, &description_hash)
            .label(APPLIED, &scope_hash);
        let webhook = self.webhook(description, serving, selector.clone());

        let Some(live) = live else {
            let mut object = wanted.object(self.inputs, &json!({"webhooks": [webhook]}));
            object["metadata"]["generateName"] = prefix.into();
            return Some(Write::new(wanted.target, Action::Create(object)));
        };
        let mut webhooks = live.webhooks.unpack();
        let Some(ours) = webhooks.iter_mut().find(|entry| entry["name"] == *description.generate_name) else {
            return wanted.correct(&live.meta, Some(json!({"webhooks": [webhook]})));
        };
        let is_for_this_scope = match live.meta.label(APPLIED) {
            Some(applied) => applied == scope_hash,
            None => !names_another_scope(&ours["namespaceSelector"], selector.as_ref()),
        };
        if !is_for_this_scope || live.meta.label(names::WEBHOOK_HASH) != Some(&description_hash) {
            return wanted.correct(&live.meta, Some(json!({"webhooks": [webhook]})));
        }
        let client_config = json!(webhook.client_config);
        if Fingerprint::of(&ours["clientConfig"]).lacks(&client_config).is_empty() {
            return wanted.correct(&live.meta, None);
        }
        ours["clientConfig"] = client_config;
        // The list is written whole, so an edit that we have not seen yet must make this fail.
        let revision = live.meta.revision().to_string();
        wanted.correct(&live.meta, Some(json!({"metadata": {"resourceVersion": revision}, "webhooks": webhooks})))
    }

    fn namespace_selector(&self) -> Option<LabelSelector> {
        if self.group.spec.target_namespaces.is_empty() {
            return self.group.spec.selector.clone();
        }
        let match_labels = [(names::group_label(self.group.meta.uid()), String::new())].into();
        Some(LabelSelector { match_labels: Some(match_labels), match_expressions: None })
    }

    /// Builds a mutating webhook. A validating webhook is the same without a reinvocation policy.
    fn webhook(
        &self,
        description: &WebhookDescription,
        serving: &Serving,
        selector: Option<LabelSelector>,
    ) -> MutatingWebhook {
        let port = description.port();
        let description = description.clone();
        let service = ServiceReference {
            namespace: self.csv.namespace().into(),
            name: serving.service.clone(),
            path: description.webhook_path,
            port: Some(port),
        };
        let ca_bundle = Some(ByteString(serving.bundle.clone().into_bytes()));
        MutatingWebhook {
            name: description.generate_name,
            rules: Some(description.rules),
            failure_policy: description.failure_policy,
            match_policy: description.match_policy,
            namespace_selector: selector,
            object_selector: description.object_selector,
            side_effects: description.side_effects.unwrap_or_default(),
            timeout_seconds: description.timeout_seconds,
            admission_review_versions: description.admission_review_versions,
            reinvocation_policy: if description.type_ == WebhookType::Mutating {
                description.reinvocation_policy
            } else {
                None
            },
            client_config: WebhookClientConfig { service: Some(service), ca_bundle, url: None },
            ..MutatingWebhook::default()
        }
    }

    /// Deletes the webhook configurations whose description is gone, and all but the first for each description.
    pub(super) fn remove_stale_webhooks(&mut self) {
        let mut descriptions: Vec<_> = self.csv.spec.webhooks.iter().collect();
        for live in webhook_configurations(self.inputs, &self.csv.meta) {
            match descriptions.iter().position(|description| is_for(&live.meta, description)) {
                Some(at) => drop(descriptions.swap_remove(at)),
                // A configuration without our label came in the bundle, so it stays.
                None if live.meta.label(names::WEBHOOK_GENERATE_NAME).is_none() => {}
                None => self.found.writes.extend(Write::delete(&live.meta)),
            }
        }
    }
}
