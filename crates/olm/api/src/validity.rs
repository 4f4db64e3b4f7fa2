//! The rules that a ClusterServiceVersion must keep. The controller and `check` both judge by these.

use k8s_openapi::api::{admissionregistration::v1::RuleWithOperations, rbac::v1::PolicyRule};

use crate::csv::{InstallMode, InstallModeType};
use crate::names::{MAX_LABEL, MAX_NAME};

/// Whether a name is a DNS label, as a Service's has to be.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= MAX_LABEL && is_word(name)
}

/// Whether a name is a DNS subdomain, as most objects' have to be.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= MAX_NAME && name.split('.').all(is_word)
}

/// Whether text can be a label's value, or the part of its key after the slash, and is not empty.
pub fn is_label_value(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_word(&text.to_ascii_lowercase().replace(['.', '_'], "-"))
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// The list of a CSV that an RBAC rule stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleList {
    /// `permissions`, which become Roles.
    Permissions,
    /// `clusterPermissions`, which become ClusterRoles.
    ClusterPermissions,
}

/// Why the API server would store no role with a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum RuleFault {
    /// It allows nothing.
    #[strum(to_string = "policy rule must have at least one verb")]
    NoVerbs,
    /// It names both URLs and resources.
    #[strum(to_string = "rule cannot apply to both regular resources and non-resource URLs")]
    UrlsWithResources,
    /// It names URLs, and API groups or objects too.
    #[strum(to_string = "a rule cannot mix nonResourceURLs with apiGroups or resourceNames")]
    UrlsWithGroups,
    /// It names URLs, which belong to no namespace, in a Role.
    #[strum(to_string = "nonResourceURLs can only be granted under clusterPermissions")]
    UrlsInRole,
    /// It does not say what it applies to.
    #[strum(to_string = "a rule needs apiGroups and resources; the core group is \"\"")]
    NoResources,
}

impl RuleFault {
    /// Whether the controller fails a CSV for this. With the other faults it waits for the rights, as upstream does,
    /// since a role that was written differently may grant them.
    pub fn fails_csv(self) -> bool {
        matches!(self, Self::NoVerbs | Self::UrlsWithResources)
    }
}

/// What is wrong with an RBAC rule, if anything.
pub fn rule_fault(rule: &PolicyRule, list: RuleList) -> Option<RuleFault> {
    let has = |items: &Option<Vec<String>>| items.as_ref().is_some_and(|items| !items.is_empty());
    if rule.verbs.is_empty() {
        Some(RuleFault::NoVerbs)
    } else if !has(&rule.non_resource_urls) {
        (!has(&rule.api_groups) || !has(&rule.resources)).then_some(RuleFault::NoResources)
    } else if has(&rule.resources) {
        Some(RuleFault::UrlsWithResources)
    } else if list == RuleList::Permissions {
        Some(RuleFault::UrlsInRole)
    } else {
        (has(&rule.api_groups) || has(&rule.resource_names)).then_some(RuleFault::UrlsWithGroups)
    }
}

/// What a webhook may not intercept, because it could then keep OLM, or an admin, from removing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum BarredRule {
    /// Every API group.
    #[strum(to_string = "webhook rules cannot include all groups")]
    AllGroups,
    /// OLM's own kinds.
    #[strum(to_string = "webhook rules cannot include the OLM group")]
    OlmGroup,
    /// The configurations of webhooks.
    #[strum(
        to_string = "webhook rules cannot include MutatingWebhookConfiguration or ValidatingWebhookConfiguration resources"
    )]
    WebhookConfigurations,
}

/// Why a webhook may not have this rule, if it may not.
pub fn barred_webhook_rule(rule: &RuleWithOperations) -> Option<BarredRule> {
    let has_group = |group: &str| rule.api_groups.iter().flatten().any(|listed| listed == group);
    let is_configuration = |resource: &String| {
        let resource = resource.to_lowercase();
        let singular = resource.trim_end_matches('s');
        matches!(singular, "*" | "*/*" | "mutatingwebhookconfiguration" | "validatingwebhookconfiguration")
    };
    if has_group("*") {
        Some(BarredRule::AllGroups)
    } else if has_group(crate::GROUP) {
        Some(BarredRule::OlmGroup)
    } else if has_group("admissionregistration.k8s.io") && rule.resources.iter().flatten().any(is_configuration) {
        Some(BarredRule::WebhookConfigurations)
    } else {
        None
    }
}

/// The position of the first install mode that repeats an earlier one. Modes that we do not know may differ.
pub fn repeated_install_mode(modes: &[InstallMode]) -> Option<usize> {
    let mut seen = std::collections::BTreeSet::new();
    modes.iter().position(|mode| mode.type_ != InstallModeType::Unknown && !seen.insert(mode.type_))
}

/// Whether these modes suit a CSV with a conversion webhook. A CRD has one conversion for the whole cluster, so the
/// operator may be installed only once, for all namespaces.
pub fn modes_allow_conversion(modes: &[InstallMode]) -> bool {
    modes.iter().all(|mode| mode.supported == (mode.type_ == InstallModeType::AllNamespaces))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn names_have_the_forms_that_kubernetes_demands() {
        let long = "a".repeat(64);
        let cases = [
            ("a-1", [true, true, true]),
            ("a.b", [false, true, true]),
            ("A_b", [false, false, true]),
            (&long, [false, true, false]),
            ("a.", [false; 3]),
            ("a b", [false; 3]),
            ("", [false; 3]),
        ];
        for (name, expected) in cases {
            assert_eq!([is_dns_label(name), is_dns_subdomain(name), is_label_value(name)], expected, "{name}");
        }
    }

    #[test]
    fn rbac_rules_are_judged_as_by_the_api_server() {
        use {RuleFault::*, RuleList::*};
        let cases = [
            (json!({"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}), Permissions, None),
            (json!({"verbs": [], "apiGroups": [""], "resources": ["pods"]}), Permissions, Some(NoVerbs)),
            (json!({"verbs": ["get"], "resources": ["pods"]}), Permissions, Some(NoResources)),
            (json!({"verbs": ["get"], "nonResourceURLs": ["/"]}), ClusterPermissions, None),
            (json!({"verbs": ["get"], "nonResourceURLs": ["/"]}), Permissions, Some(UrlsInRole)),
            (
                json!({"verbs": ["get"], "nonResourceURLs": ["/"], "resources": ["a"]}),
                Permissions,
                Some(UrlsWithResources),
            ),
            (
                json!({"verbs": ["get"], "nonResourceURLs": ["/"], "apiGroups": [""]}),
                ClusterPermissions,
                Some(UrlsWithGroups),
            ),
        ];
        for (rule, list, fault) in cases {
            assert_eq!(rule_fault(&from_value(rule.clone()).unwrap(), list), fault, "{rule}");
        }
    }

    #[test]
    fn a_webhook_may_not_guard_its_own_removal() {
        use BarredRule::*;
        let admission = "admissionregistration.k8s.io";
        let cases = [
            ("*", "pods", Some(AllGroups)),
            (crate::GROUP, "subscriptions", Some(OlmGroup)),
            (admission, "*/*", Some(WebhookConfigurations)),
            (admission, "MutatingWebhookConfiguration", Some(WebhookConfigurations)),
            (admission, "validatingwebhookconfigurations", Some(WebhookConfigurations)),
            (admission, "validatingadmissionpolicies", None),
            ("apps", "*", None),
        ];
        for (group, resource, barred) in cases {
            let rule = from_value(json!({"apiGroups": [group], "resources": [resource]})).unwrap();
            assert_eq!(barred_webhook_rule(&rule), barred, "{group} {resource}");
        }
    }
}
