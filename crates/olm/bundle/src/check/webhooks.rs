//! What the controller and the API server demand of webhooks and aggregated APIs.

use std::collections::{HashMap, HashSet};

use olm_api::csv::{WebhookDescription, WebhookType};
use olm_api::{names, validity};

use super::checker::{Checker, Form};
use crate::bundle::Bundle;

pub fn check(bundle: &Bundle, check: &mut Checker<'_>) {
    let spec = &bundle.csv.spec;
    let deployments = spec.install.spec.deployments.iter().map(|entry| entry.name.as_str()).collect();
    let mut servers = Servers { deployments, by_service: HashMap::new() };
    for (index, owned) in spec.api_service_definitions.owned.iter().enumerate() {
        servers.add(check, &format!("/spec/apiservicedefinitions/owned/{index}"), &owned.deployment_name);
    }

    let owned_crds = spec.custom_resource_definitions.owned.iter().map(|crd| crd.name.as_str()).collect();
    let mut names = HashSet::new();
    for (index, webhook) in spec.webhook_definitions.iter().enumerate() {
        let at = format!("/spec/webhookdefinitions/{index}");
        let name = &webhook.generate_name;
        check.require(
            names.insert(name),
            &format!("{at}/generateName"),
            format_args!("the webhook {name} is listed twice"),
        );
        servers.add(check, &at, &webhook.deployment_name);
        for (index, rule) in webhook.rules.iter().enumerate() {
            if let Some(barred) = validity::barred_webhook_rule(rule) {
                check.error(&format!("{at}/rules/{index}"), barred);
            }
        }
        match webhook.type_ {
            WebhookType::Conversion => conversion(&owned_crds, check, &at, webhook),
            WebhookType::Validating | WebhookType::Mutating => admission(check, &at, webhook),
        }
    }
    if spec.webhook_definitions.iter().any(|webhook| webhook.type_ == WebhookType::Conversion) {
        let message = "with a conversion webhook, only AllNamespaces may be supported";
        check.require(validity::modes_allow_conversion(&spec.install_modes), "/spec/installModes", message);
    }
}

/// The Deployments that serve something, each of which gets a Service that is named after it.
struct Servers<'a> {
    deployments: HashSet<&'a str>,
    by_service: HashMap<String, &'a str>,
}

impl<'a> Servers<'a> {
    fn add(&mut self, check: &mut Checker<'_>, at: &str, deployment: &'a str) {
        let at = format!("{at}/deploymentName");
        if !self.deployments.contains(deployment) {
            return check.error(&at, format_args!("the install strategy has no Deployment {deployment:?}"));
        }
        let service = names::service(deployment);
        let rule = Form::Label.rule();
        check.require(Form::Label.fits(&service), &at, format_args!("its Service, {service}, must be {rule}"));
        let first = *self.by_service.entry(service.clone()).or_insert(deployment);
        check.require(
            first == deployment,
            &at,
            format_args!("{first} and {deployment} both need the Service {service}"),
        );
    }
}

fn admission(check: &mut Checker<'_>, at: &str, webhook: &WebhookDescription) {
    let name = &webhook.generate_name;
    let qualified = Form::Subdomain.fits(name) && name.split('.').count() >= 3;
    let message = "an admission webhook's name is a domain of at least three parts";
    check.require(qualified, &format!("{at}/generateName"), message);
    let choices: [(_, _, &[_]); 4] = [
        ("sideEffects", &webhook.side_effects, &["None", "NoneOnDryRun"]),
        ("failurePolicy", &webhook.failure_policy, &["Fail", "Ignore"]),
        ("matchPolicy", &webhook.match_policy, &["Exact", "Equivalent"]),
        ("reinvocationPolicy", &webhook.reinvocation_policy, &["Never", "IfNeeded"]),
    ];
    for (field, value, allowed) in choices {
        let fits = value.as_deref().is_none_or(|value| allowed.contains(&value));
        check.require(fits, &format!("{at}/{field}"), format_args!("{field} must be {}", allowed.join(" or ")));
    }
    let understood = webhook.admission_review_versions.iter().any(|version| version == "v1" || version == "v1beta1");
    check.require(understood, &format!("{at}/admissionReviewVersions"), "admissionReviewVersions must include v1");
    let timely = webhook.timeout_seconds.is_none_or(|seconds| (1..=30).contains(&seconds));
    check.require(timely, &format!("{at}/timeoutSeconds"), "timeoutSeconds must be from 1 to 30");
}

fn conversion(owned_crds: &HashSet<&str>, check: &mut Checker<'_>, at: &str, webhook: &WebhookDescription) {
    let at = format!("{at}/conversionCRDs");
    check.require(!webhook.conversion_crds.is_empty(), &at, "a conversion webhook needs conversionCRDs");
    for (index, name) in webhook.conversion_crds.iter().enumerate() {
        check.require(
            owned_crds.contains(name.as_str()),
            &format!("{at}/{index}"),
            format_args!("{name} is not an owned CRD"),
        );
    }
}
