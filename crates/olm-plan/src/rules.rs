//! RBAC as the API server evaluates it, worked out from the cached roles and bindings.

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};

use crate::{
    Index, Kind, Meta, World,
    view::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING},
};

/// The most requests that one rule may stand for. The largest in published bundles stand for about a thousand.
const MOST_REQUESTS: usize = 100_000;

pub(crate) fn user_name(namespace: &str, account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{account}")
}

pub(crate) fn account(namespace: Option<&str>, name: &str) -> Subject {
    Subject { kind: "ServiceAccount".into(), name: name.into(), namespace: namespace.map(Into::into), api_group: None }
}

/// The namespace and name of a ServiceAccount subject of a binding in `scope`.
pub(crate) fn account_of<'a>(subject: &'a Subject, scope: &'a str) -> Option<(&'a str, &'a str)> {
    let namespace = subject.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or(scope);
    (subject.kind == Kind::ServiceAccount.name()).then_some((namespace, &subject.name))
}

pub(crate) fn rule(verbs: &[&str], group: &str, resource: &str, name: Option<&str>) -> PolicyRule {
    PolicyRule {
        verbs: verbs.iter().map(|verb| (*verb).into()).collect(),
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        resource_names: name.map(|name| vec![name.into()]),
        non_resource_urls: None,
    }
}

fn items(list: &Option<Vec<String>>) -> &[String] {
    list.as_deref().unwrap_or_default()
}

/// Why no role could hold this rule.
pub(crate) fn fault(rule: &PolicyRule) -> Option<&'static str> {
    let lists = [&rule.api_groups, &rule.resources, &rule.resource_names, &rule.non_resource_urls];
    let requests = lists.iter().fold(rule.verbs.len(), |count, list| count.saturating_mul(items(list).len().max(1)));
    if rule.verbs.is_empty() {
        Some("policy rule must have at least one verb")
    } else if !items(&rule.resources).is_empty() && !items(&rule.non_resource_urls).is_empty() {
        Some("rule cannot apply to both regular resources and non-resource URLs")
    } else {
        (requests > MOST_REQUESTS).then_some("a rule combines more than 100000 verbs, groups, resources and names")
    }
}

/// The rules that an account holds.
#[derive(Default)]
pub(crate) struct Grants(pub Vec<PolicyRule>);

impl Grants {
    /// Those that come from the bindings in `scope` that `counts` accepts; an empty scope is the cluster's bindings.
    pub fn of(world: &World<'_>, (namespace, name): (&str, &str), scope: &str, counts: impl Fn(&Meta) -> bool) -> Self {
        let (user, peers) = (user_name(namespace, name), format!("system:serviceaccounts:{namespace}"));
        let groups = ["system:authenticated", "system:serviceaccounts", &peers];
        let indexes = [Index::User(scope, &user)].into_iter().chain(groups.map(|group| Index::UserGroup(scope, group)));
        let kind = if scope.is_empty() { CLUSTER_ROLE_BINDING } else { ROLE_BINDING };
        let bindings = indexes.flat_map(|index| world.find(kind, index)).filter(|binding| counts(&binding.meta));
        let roles = bindings.filter_map(|binding| match binding.role_kind {
            Kind::Role => world.get(ROLE, scope, &binding.role),
            _ => world.get(CLUSTER_ROLE, "", &binding.role),
        });
        Self(roles.flat_map(|role| role.rules.unpack()).collect())
    }

    pub fn and(mut self, more: &Self) -> Self {
        self.0.extend_from_slice(&more.0);
        self
    }

    /// Whether every request that `wanted` stands for is allowed by some rule. A wanted `*` needs a granted `*`.
    pub fn allow(&self, wanted: &PolicyRule) -> bool {
        let has = |list: &[String], item: &str| list.iter().any(|granted| granted == "*" || granted == item);
        let names: Vec<Option<&String>> = match items(&wanted.resource_names) {
            [] => vec![None],
            names => names.iter().map(Some).collect(),
        };
        let core = [String::new()];
        let groups = Some(items(&wanted.api_groups)).filter(|groups| !groups.is_empty()).unwrap_or(&core);
        wanted.verbs.iter().all(|verb| {
            let by_verb: Vec<_> = self.0.iter().filter(|rule| has(&rule.verbs, verb)).collect();
            let url_allowed =
                |url: &String| by_verb.iter().flat_map(|r| items(&r.non_resource_urls)).any(|g| covers_url(g, url));
            let group_allowed = |group: &String| {
                let by_group: Vec<_> = by_verb.iter().filter(|rule| has(items(&rule.api_groups), group)).collect();
                items(&wanted.resources).iter().all(|resource| {
                    names.iter().all(|name| by_group.iter().any(|rule| covers_resource(rule, resource, *name)))
                })
            };
            items(&wanted.non_resource_urls).iter().all(url_allowed) && groups.iter().all(group_allowed)
        })
    }
}

fn covers_url(granted: &str, url: &str) -> bool {
    granted == url || (granted.ends_with('*') && url.starts_with(granted.trim_end_matches('*')))
}

fn covers_resource(rule: &PolicyRule, resource: &str, name: Option<&String>) -> bool {
    let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
    let covers = |granted: &String| {
        granted == "*" || granted == resource || (subresource.is_some() && granted.strip_prefix("*/") == subresource)
    };
    let names = items(&rule.resource_names);
    items(&rule.resources).iter().any(covers) && (names.is_empty() || name.is_some_and(|name| names.contains(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(verb: &str, url: &str) -> PolicyRule {
        PolicyRule { verbs: vec![verb.into()], non_resource_urls: Some(vec![url.into()]), ..PolicyRule::default() }
    }

    #[test]
    fn rules_match_as_in_the_api_server() {
        let pods = |verbs| rule(verbs, "", "pods", None);
        let cases = [
            (vec![pods(&["get"]), pods(&["list"])], pods(&["get", "list"]), true),
            (vec![pods(&["get"])], pods(&["get", "list"]), false),
            (vec![rule(&["*"], "*", "*", None)], pods(&["*"]), true),
            (vec![pods(&["get", "list", "watch", "create", "delete"])], pods(&["*"]), false),
            (vec![rule(&["get"], "apps", "pods", None)], pods(&["get"]), false),
            (vec![pods(&["get"])], rule(&["get"], "", "pods/log", None), false),
            (vec![rule(&["get"], "", "*/log", None)], rule(&["get"], "", "pods/log", None), true),
            (vec![rule(&["get"], "", "*/log", None)], pods(&["get"]), false),
            (vec![pods(&["get"])], rule(&["get"], "", "pods", Some("a")), true),
            (vec![rule(&["get"], "", "pods", Some("a"))], pods(&["get"]), false),
            (vec![rule(&["get"], "", "pods", Some("a"))], rule(&["get"], "", "pods", Some("b")), false),
            (vec![url("get", "/osb/*")], url("get", "/osb/v2"), true),
            (vec![url("get", "/osb")], url("get", "/osb/*"), false),
            (vec![rule(&["*"], "*", "*", None)], url("get", "/metrics"), false),
        ];
        for (granted, wanted, expected) in cases {
            assert_eq!(Grants(granted.clone()).allow(&wanted), expected, "{granted:?} for {wanted:?}");
        }
    }

    #[test]
    fn a_rule_that_no_role_could_hold_is_a_fault() {
        let many = Some((0..400).map(|n| n.to_string()).collect::<Vec<_>>());
        let plain = rule(&["get"], "", "pods", None);
        assert_eq!(fault(&plain), None);
        assert!(fault(&rule(&[], "", "pods", None)).is_some());
        assert!(fault(&PolicyRule { resources: plain.resources.clone(), ..url("get", "/") }).is_some());
        assert!(fault(&PolicyRule { resources: many.clone(), api_groups: many, ..plain }).is_some());
    }
}
