//! What the controller demands of a ClusterServiceVersion.

use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::csv::{DEPLOYMENT_STRATEGY, InstallModeType, WebhookDescription, WebhookType};
use olm_api::names;

use super::{Checker, Form, deployment};
use crate::Bundle;

pub fn check(bundle: &Bundle, check: &mut Checker<'_>) {
    let spec = &bundle.csv.spec;
    // Both end up in labels.
    check.name("/metadata/name", Form::LabelValue);
    let package = &bundle.package;
    let message = format!("the package is named {package:?}, but must be {}", Form::Subdomain.rule());
    check.require(Form::Subdomain.fits(package), "/metadata/name", message);
    check.advise(!spec.version.is_empty(), "/spec", "spec.version is missing, and counts as 0.0.0");
    let minimum = &spec.min_kube_version;
    let readable = minimum.is_empty() || versions::check_min_kube_version(minimum, "999999.0.0").is_ok();
    check.require(readable, "/spec/minKubeVersion", format_args!("{minimum:?} needs three numbers, such as 1.30.0"));

    install_modes(bundle, check);
    strategy(bundle, check);
    apis(bundle, check);
    for (index, description) in spec.webhook_definitions.iter().enumerate() {
        let at = format!("/spec/webhookdefinitions/{index}");
        let name = &description.generate_name;
        let repeated = spec.webhook_definitions[..index].iter().any(|earlier| earlier.generate_name == *name);
        check.require(!repeated, &format!("{at}/generateName"), format_args!("the webhook {name} is listed twice"));
        served_by(bundle, check, &at, &description.deployment_name);
        match description.type_ {
            WebhookType::Conversion => conversion(bundle, check, &at, description),
            WebhookType::Validating | WebhookType::Mutating => admission(check, &at, description),
        }
    }
}

fn install_modes(bundle: &Bundle, check: &mut Checker<'_>) {
    let modes = &bundle.csv.spec.install_modes;
    let known = |type_| type_ != InstallModeType::Unknown;
    let any = modes.iter().any(|mode| mode.supported && known(mode.type_));
    check.require(any, "/spec/installModes", "no install mode is supported, so no OperatorGroup would fit");
    for (index, mode) in modes.iter().enumerate() {
        let at = format!("/spec/installModes/{index}/type");
        let name = check.manifest.text(&at);
        check.advise(known(mode.type_), &at, format_args!("{name:?} is not an install mode"));
        let repeated = known(mode.type_) && modes[..index].iter().any(|earlier| earlier.type_ == mode.type_);
        check.require(!repeated, &at, format_args!("the install mode {name} is listed twice"));
    }
}

fn strategy(bundle: &Bundle, check: &mut Checker<'_>) {
    let install = &bundle.csv.spec.install;
    check.require(
        install.strategy == DEPLOYMENT_STRATEGY,
        "/spec/install/strategy",
        "the strategy must be \"deployment\"",
    );
    let deployments = &install.spec.deployments;
    for (index, entry) in deployments.iter().enumerate() {
        let at = format!("/spec/install/spec/deployments/{index}");
        let repeated = deployments[..index].iter().any(|earlier| earlier.name == entry.name);
        check.require(!repeated, &at, format_args!("the Deployment {} is listed twice", entry.name));
        deployment::check(bundle, check, &at);
    }
    let lists = [("permissions", &install.spec.permissions), ("clusterPermissions", &install.spec.cluster_permissions)];
    for (list, permissions) in lists {
        for (index, permission) in permissions.iter().enumerate() {
            let at = format!("/spec/install/spec/{list}/{index}");
            check.name(&format!("{at}/serviceAccountName"), Form::Subdomain);
            for (index, rule) in permission.rules.iter().enumerate() {
                let flaw = flaw(rule, list == "permissions");
                check.require(flaw.is_none(), &format!("{at}/rules/{index}"), flaw.unwrap_or_default());
            }
        }
    }
}

fn flaw(rule: &PolicyRule, namespaced: bool) -> Option<&'static str> {
    let has = |list: &Option<Vec<String>>| list.as_ref().is_some_and(|list| !list.is_empty());
    match (has(&rule.non_resource_urls), has(&rule.api_groups), has(&rule.resources)) {
        _ if rule.verbs.is_empty() => Some("a rule needs verbs"),
        (true, ..) if namespaced => Some("nonResourceURLs can only be granted under clusterPermissions"),
        (true, false, false) | (false, true, true) => None,
        (true, ..) => Some("a rule cannot mix nonResourceURLs with resources"),
        (false, ..) => Some("a rule needs apiGroups and resources; the core group is \"\""),
    }
}

fn apis(bundle: &Bundle, check: &mut Checker<'_>) {
    let crds = &bundle.csv.spec.custom_resource_definitions;
    for (index, required) in crds.required.iter().enumerate() {
        let at = format!("/spec/customresourcedefinitions/required/{index}/name");
        check.require(required.plural_and_group().is_some(), &at, "a CRD's name is its plural, a dot and its group");
    }
    for (index, owned) in crds.owned.iter().enumerate() {
        let (at, name) = (format!("/spec/customresourcedefinitions/owned/{index}"), &owned.name);
        let Some(crd) = bundle.crds.iter().find(|crd| crd.name() == name) else {
            check.require(false, &format!("{at}/name"), format_args!("the owned CRD {name} is not in the bundle"));
            continue;
        };
        let served = crd.items("/spec/versions").iter().any(|it| it["name"] == *owned.version && it["served"] == true);
        check.require(
            served,
            &format!("{at}/version"),
            format_args!("the CRD {name} does not serve {}", owned.version),
        );
        let kind = crd.text("/spec/names/kind");
        check.advise(kind == owned.kind, &format!("{at}/kind"), format_args!("the kind of the CRD {name} is {kind}"));
    }
    for crd in bundle.crds.iter().filter(|crd| crds.owned.iter().all(|owned| owned.name != crd.name())) {
        let message = format!("the bundle has the CRD {}, which is not listed as owned", crd.name());
        check.advise(false, "/spec/customresourcedefinitions", message);
    }
    for (index, owned) in bundle.csv.spec.api_service_definitions.owned.iter().enumerate() {
        served_by(bundle, check, &format!("/spec/apiservicedefinitions/owned/{index}"), &owned.deployment_name);
    }
}

fn served_by(bundle: &Bundle, check: &mut Checker<'_>, at: &str, deployment: &str) {
    let at = format!("{at}/deploymentName");
    let listed = bundle.csv.spec.install.spec.deployments.iter().any(|entry| entry.name == deployment);
    check.require(listed, &at, format_args!("the install strategy has no Deployment {deployment:?}"));
    let service = names::service(deployment);
    check.require(service.len() <= 63, &at, format_args!("its Service, {service}, would be over 63 characters"));
}

fn admission(check: &mut Checker<'_>, at: &str, webhook: &WebhookDescription) {
    let name = &webhook.generate_name;
    let qualified = Form::Subdomain.fits(name) && name.len() <= 63 && name.split('.').count() >= 3;
    let message = "an admission webhook's name is a domain of at least three parts, in at most 63 characters";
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

    for (index, rule) in webhook.rules.iter().enumerate() {
        let in_group = |group: &str| rule.api_groups.iter().flatten().any(|it| it == group);
        let on_webhooks = in_group("admissionregistration.k8s.io")
            && rule
                .resources
                .iter()
                .flatten()
                .any(|it| it == "*" || it.to_lowercase().contains("webhookconfiguration"));
        let barred = in_group("*") || in_group(olm_api::GROUP) || on_webhooks;
        let message = "a webhook may not intercept all groups, OLM's group or webhook configurations";
        check.require(!barred, &format!("{at}/rules/{index}"), message);
    }
}

fn conversion(bundle: &Bundle, check: &mut Checker<'_>, at: &str, webhook: &WebhookDescription) {
    let spec = &bundle.csv.spec;
    let global = spec.install_modes.iter().all(|mode| !mode.supported || mode.type_ == InstallModeType::AllNamespaces);
    check.require(global, "/spec/installModes", "with a conversion webhook, only AllNamespaces may be supported");
    let at = format!("{at}/conversionCRDs");
    check.require(!webhook.conversion_crds.is_empty(), &at, "a conversion webhook needs conversionCRDs");
    for (index, name) in webhook.conversion_crds.iter().enumerate() {
        let owned = spec.custom_resource_definitions.owned.iter().any(|crd| crd.name == *name);
        check.require(owned, &format!("{at}/{index}"), format_args!("{name} is not an owned CRD"));
    }
}
