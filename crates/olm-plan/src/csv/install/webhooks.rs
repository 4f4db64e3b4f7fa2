//! Admission webhooks: one configuration for each description.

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

use super::{Gap, Part, Survey, serving::Serving};
use crate::{
    Action, Kind, Meta, World, Write,
    fields::selector_digest,
    settings::APPLIED,
    view::{Csv, MUTATING_WEBHOOK, Seen, VALIDATING_WEBHOOK, View, WebhookConfiguration},
    wanted::Wanted,
};

/// Those that bear a CSV's owner labels. Their names are not to be relied on, as upstream's are random.
pub(crate) fn webhook_configurations(world: &World<'_>, csv: &Meta) -> Vec<Seen<WebhookConfiguration>> {
    [VALIDATING_WEBHOOK, MUTATING_WEBHOOK].into_iter().flat_map(|kind| world.labelled_for(kind, csv)).collect()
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
        && live.label(names::WEBHOOK_GENERATE_NAME) == Some(&description.generate_name)
}

impl Survey<'_> {
    pub(super) fn webhook_bundles(&self, service: &str) -> Vec<String> {
        let owners = self.lineage.ancestors.iter().map(|old| &old.meta).chain([&self.csv.meta]);
        let live = owners.flat_map(|owner| webhook_configurations(self.world, owner));
        live.filter(|live| live.service == service).map(|live| live.bundle.clone()).collect()
    }

    pub(super) fn webhooks(&mut self, serving: &Serving) {
        let (csv, lineage) = (self.csv, self.lineage);
        let live = webhook_configurations(self.world, &csv.meta);
        for description in csv.spec.webhooks.iter().filter(|webhook| webhook.deployment_name == serving.deployment) {
            let existing = live.iter().find(|live| is_for(&live.meta, description));
            let is_current = existing
                .is_some_and(|live| live.meta.label(names::WEBHOOK_HASH) == Some(&hash::webhook_hash(description)));
            if !is_current && kind_of(description).is_some() {
                self.found.gaps.push(Gap::Missing(Part::Webhook, "webhooks not installed".into()));
            }
            let write = self.configuration(csv, description, serving, existing);
            self.route(existing.is_some_and(|live| live.service == serving.service), write);
        }
        // A predecessor's configurations call the same pods until it is gone, so they too must trust a new CA.
        for old in &lineage.ancestors {
            for live in webhook_configurations(self.world, &old.meta) {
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
        live: Option<&Seen<WebhookConfiguration>>,
    ) -> Option<Write> {
        let generate_name = format!("{}-", description.generate_name);
        // A name that follows from the CSV makes a repeated create harmless.
        let suffix: String = hash::base62_sha224(owner.meta.uid()).to_lowercase().chars().rev().take(8).collect();
        let selector = self.namespace_selector();
        let unmarked = Wanted::new(kind_of(description)?, "", &format!("{generate_name}{suffix}"))
            .labelled_for(&owner.meta)
            .label(names::WEBHOOK_GENERATE_NAME, &description.generate_name)
            .label(names::WEBHOOK_HASH, hash::webhook_hash(description));
        // Others add to a selector, so a part that we have dropped would not show as a difference.
        let wanted = unmarked.clone().label(APPLIED, hash::base62_sha224(json!(selector).to_string()));
        let webhooks = self.webhook(description, serving, selector.clone());
        let content = json!({"webhooks": webhooks});

        let Some(live) = live else {
            let mut object = wanted.object(self.world, &content);
            object["metadata"]["generateName"] = generate_name.into();
            return Some(Write::new(wanted.target, Action::Create(object)));
        };
        let is_as_wanted = match live.meta.label(APPLIED) {
            Some(_) => wanted.is_met_by(&live.meta),
            None => {
                unmarked.is_met_by(&live.meta)
                    && selector_digest(&json!(selector)) == selector_digest(&json!(live.namespace_selector))
            }
        };
        if is_as_wanted && live.fields.lacks(&webhooks).is_empty() {
            None
        } else {
            wanted.correct(&live.meta, Some(content))
        }
    }

    fn namespace_selector(&self) -> Option<LabelSelector> {
        if self.group.spec.target_namespaces.is_empty() {
            return self.group.spec.selector.clone();
        }
        let match_labels = [(names::group_label(self.group.meta.uid()), String::new())].into();
        Some(LabelSelector { match_labels: Some(match_labels), match_expressions: None })
    }

    /// A validating webhook is a mutating one without a reinvocation policy.
    fn webhook(&self, description: &WebhookDescription, serving: &Serving, selector: Option<LabelSelector>) -> Value {
        let (port, description) = (description.port(), description.clone());
        let service = ServiceReference {
            namespace: self.csv.namespace().into(),
            name: serving.service.clone(),
            path: description.webhook_path,
            port: Some(port),
        };
        let ca_bundle = Some(ByteString(serving.bundle.clone().into_bytes()));
        json!([MutatingWebhook {
            name: description.generate_name,
            rules: Some(description.rules),
            failure_policy: description.failure_policy,
            match_policy: description.match_policy,
            namespace_selector: selector,
            object_selector: description.object_selector,
            side_effects: description.side_effects.unwrap_or_default(),
            timeout_seconds: description.timeout_seconds,
            admission_review_versions: description.admission_review_versions,
            reinvocation_policy: description.reinvocation_policy.filter(|_| description.type_ == WebhookType::Mutating),
            client_config: WebhookClientConfig { service: Some(service), ca_bundle, url: None },
            ..MutatingWebhook::default()
        }])
    }

    /// Those whose description is gone, and all but the first for any one description.
    pub(super) fn remove_stale_webhooks(&mut self) {
        let mut descriptions: Vec<_> = self.csv.spec.webhooks.iter().collect();
        for live in webhook_configurations(self.world, &self.csv.meta) {
            match descriptions.iter().position(|description| is_for(&live.meta, description)) {
                Some(at) => drop(descriptions.swap_remove(at)),
                // One without our label came in the bundle.
                None if live.meta.label(names::WEBHOOK_GENERATE_NAME).is_none() => {}
                None => self.found.writes.extend(Write::delete(&live.meta)),
            }
        }
    }
}
