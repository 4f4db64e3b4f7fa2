//! The rights that an install would grant, for `--dry-run`.

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use olm_api::csv::{WebhookDescription, WebhookType};
use olm_install::Grant;

use crate::terminal::{self, Tone};

pub fn print(grants: &[Grant], namespace: &str) {
    terminal::print_parts(&[(Tone::Heading, "Rights")]);
    for grant in grants {
        match grant {
            Grant::Account { name, within, rules } => {
                let scope = within.as_ref().map_or("cluster-wide".into(), |targets| format!("in {targets}"));
                print_rules(&format!("ServiceAccount {namespace}/{name}, {scope}:"), rules);
            }
            Grant::Binding { subjects, namespace, role, rules } => {
                let subjects = subjects.iter().map(subject).collect::<Vec<_>>().join(" and ");
                let scope = namespace.as_ref().map_or("cluster-wide".into(), |it| format!("in namespace {it}"));
                print_rules(&format!("{subjects}, {scope}: the {} {}", role.kind, role.name), rules);
            }
            Grant::Aggregation { into, rules } => print_rules(&format!("Whoever has the ClusterRole {into}:"), rules),
            Grant::OwnedApis => print_rules(
                "Whoever has the ClusterRole admin, edit or view: the same access to the operator's own APIs",
                &[],
            ),
            Grant::Serving => print_rules(
                "Pods that serve webhooks or APIs: their certificate, system:auth-delegator, and the aggregator's CA",
                &[],
            ),
            Grant::Webhook(webhook) => print_webhook(webhook),
        }
    }
}

fn subject(subject: &Subject) -> String {
    match &subject.namespace {
        Some(namespace) => format!("{} {namespace}/{}", subject.kind, subject.name),
        None => format!("{} {}", subject.kind, subject.name),
    }
}

fn print_webhook(webhook: &WebhookDescription) {
    let power = if webhook.type_ == WebhookType::Mutating { "change" } else { "refuse" };
    let requests = webhook.rules.iter().map(|rule| PolicyRule {
        verbs: rule.operations.clone().unwrap_or_default(),
        api_groups: rule.api_groups.clone(),
        resources: rule.resources.clone(),
        ..PolicyRule::default()
    });
    print_rules(&format!("The webhook {} may {power}:", webhook.generate_name), &requests.collect::<Vec<_>>());
}

fn print_rules(heading: &str, rules: &[PolicyRule]) {
    terminal::print(format_args!("  {heading}"));
    let rows: Vec<_> = rules.iter().map(row).collect();
    terminal::print_table("    ", &rows);
}

fn row(rule: &PolicyRule) -> Vec<(Tone, String)> {
    let mut things: Vec<_> = rule.non_resource_urls.iter().flatten().cloned().collect();
    for group in rule.api_groups.iter().flatten() {
        let qualified =
            |resource: &String| if group.is_empty() { resource.clone() } else { format!("{resource}.{group}") };
        things.extend(rule.resources.iter().flatten().map(qualified));
    }
    let names = rule.resource_names.as_ref().filter(|names| !names.is_empty());
    let only = names.map(|names| format!(" named {}", names.join(", "))).unwrap_or_default();
    let sweeping = rule.verbs.iter().any(|verb| ["*", "escalate", "bind", "impersonate"].contains(&verb.as_str()));
    vec![
        (if sweeping { Tone::Waiting } else { Tone::Plain }, rule.verbs.join(",")),
        (Tone::Plain, things.join(", ") + &only),
    ]
}
