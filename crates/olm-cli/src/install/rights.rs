//! The rights that an install would grant, for `--dry-run`.

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::ResourceExt;
use olm_api::csv::WebhookType;
use serde::Deserialize;
use serde_json::Value;

use super::plan::Plan;
use crate::cluster::kind;
use crate::terminal::{self, Tone};

pub fn print(plan: &Plan<'_>, namespace: &str) {
    terminal::print_parts(&[(Tone::Heading, "Rights")]);
    let spec = &plan.bundle.csv.spec;
    let mut watched = plan.targets.clone();
    if !watched.is_all() {
        watched.0.insert(namespace.to_owned());
    }
    let lists = [
        (&spec.install.spec.cluster_permissions, "cluster-wide".into()),
        (&spec.install.spec.permissions, format!("in {watched}")),
    ];
    for (permissions, scope) in &lists {
        for permission in *permissions {
            grant(
                &format!("ServiceAccount {namespace}/{}, {scope}:", permission.service_account_name),
                &permission.rules,
            );
        }
    }

    let carried =
        |kind: &str, name: &str| plan.bundle.objects.iter().find(|it| it.kind.name == kind && it.name() == name);
    let rules = |role: &Value| Vec::<PolicyRule>::deserialize(&role["rules"]).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for object in plan.steps.iter().map(|step| &step.object).filter(|it| carried(kind(it), &it.name_any()).is_some()) {
        if kind(object).ends_with("Binding") {
            let subject = |it: &Value| match it["namespace"].as_str() {
                Some(namespace) => format!("{} {namespace}/{}", text(&it["kind"]), text(&it["name"])),
                None => format!("{} {}", text(&it["kind"]), text(&it["name"])),
            };
            let subjects: Vec<_> = object.data["subjects"].as_array().into_iter().flatten().map(subject).collect();
            let scope = object.namespace().map_or("cluster-wide".into(), |it| format!("in namespace {it}"));
            let [role_kind, role] = ["kind", "name"].map(|key| text(&object.data["roleRef"][key]));
            let granted = carried(&role_kind, &role).map(|it| rules(&it.object)).unwrap_or_default();
            grant(&format!("{}, {scope}: the {role_kind} {role}", subjects.join(" and ")), &granted);
        }
        for role in object.labels().keys().filter_map(|key| key.strip_prefix("rbac.authorization.k8s.io/aggregate-to-"))
        {
            grant(&format!("Whoever has the ClusterRole {role}:"), &rules(&object.data));
        }
    }

    if !spec.custom_resource_definitions.owned.is_empty() || !spec.api_service_definitions.owned.is_empty() {
        grant("Whoever has the ClusterRole admin, edit or view: the same access to the operator's own APIs", &[]);
    }
    if !spec.webhook_definitions.is_empty() || !spec.api_service_definitions.owned.is_empty() {
        grant(
            "Pods that serve webhooks or APIs: their certificate, system:auth-delegator, and the aggregator's CA",
            &[],
        );
    }
    for webhook in spec.webhook_definitions.iter().filter(|webhook| webhook.type_ != WebhookType::Conversion) {
        let power = if webhook.type_ == WebhookType::Mutating { "change" } else { "refuse" };
        let requests = webhook.rules.iter().map(|rule| PolicyRule {
            verbs: rule.operations.clone().unwrap_or_default(),
            api_groups: rule.api_groups.clone(),
            resources: rule.resources.clone(),
            ..PolicyRule::default()
        });
        grant(&format!("The webhook {} may {power}:", webhook.generate_name), &requests.collect::<Vec<_>>());
    }
}

fn grant(to: &str, rules: &[PolicyRule]) {
    terminal::print(format_args!("  {to}"));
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
