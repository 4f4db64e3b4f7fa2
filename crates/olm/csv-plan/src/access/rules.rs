//! RBAC as the API server evaluates it, worked out from the cached roles and bindings.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use olm_api::validity::{self, RuleList};

use crate::{
    Index, Inputs, Kind, Meta,
    view::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, user_name},
};

/// The most requests that one rule may stand for. The largest in published bundles stand for about a thousand.
const MOST_REQUESTS: usize = 100_000;

pub(crate) fn account(namespace: Option<&str>, name: &str) -> Subject {
    Subject { kind: "ServiceAccount".into(), name: name.into(), namespace: namespace.map(Into::into), api_group: None }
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

/// Why a CSV may not ask for this rule.
pub(crate) fn fault(rule: &PolicyRule) -> Option<String> {
    if let Some(fault) = validity::rule_fault(rule, RuleList::ClusterPermissions).filter(|fault| fault.fails_csv()) {
        return Some(fault.to_string());
    }
    let lists = [&rule.api_groups, &rule.resources, &rule.resource_names, &rule.non_resource_urls];
    let requests = lists.iter().fold(rule.verbs.len(), |count, list| count.saturating_mul(items(list).len().max(1)));
    (requests > MOST_REQUESTS)
        .then(|| format!("a rule combines more than {MOST_REQUESTS} verbs, groups, resources and names"))
}

/// The rules that an account holds. The lists in each are sorted, so that they can be searched.
#[derive(Default)]
pub(crate) struct Grants(Vec<PolicyRule>);

/// A ServiceAccount's namespace and name.
type AccountName<'a> = (&'a str, &'a str);

impl Grants {
    pub fn new(rules: impl IntoIterator<Item = PolicyRule>) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        for rule in &mut rules {
            rule.verbs.sort_unstable();
            for list in [&mut rule.api_groups, &mut rule.resources, &mut rule.resource_names].into_iter().flatten() {
                list.sort_unstable();
            }
        }
        Self(rules)
    }

    /// What an account holds through the ClusterRoleBindings that `counts` accepts.
    pub fn cluster_wide(inputs: &Inputs<'_>, account: AccountName<'_>, counts: impl Fn(&Meta) -> bool) -> Self {
        Self::bound_in(inputs, account, "", counts)
    }

    /// What an account holds in a namespace, through bindings of both kinds.
    pub fn in_namespace(
        inputs: &Inputs<'_>,
        account: AccountName<'_>,
        namespace: &str,
        counts: impl Fn(&Meta) -> bool,
    ) -> Self {
        Self::bound_in(inputs, account, namespace, &counts).and(&Self::cluster_wide(inputs, account, &counts))
    }

    /// `scope` is the namespace of the bindings, which for ClusterRoleBindings is empty.
    fn bound_in(
        inputs: &Inputs<'_>,
        (namespace, name): AccountName<'_>,
        scope: &str,
        counts: impl Fn(&Meta) -> bool,
    ) -> Self {
        let user = user_name(namespace, name);
        let peers = format!("system:serviceaccounts:{namespace}");
        let groups = ["system:authenticated", "system:serviceaccounts", &peers];
        let indexes = [Index::User(scope, &user)].into_iter().chain(groups.map(|group| Index::UserGroup(scope, group)));
        let kind = if scope.is_empty() { CLUSTER_ROLE_BINDING } else { ROLE_BINDING };
        let bindings = indexes.flat_map(|index| inputs.find(kind, index)).filter(|binding| counts(&binding.meta));
        let roles = bindings.filter_map(|binding| match binding.role_kind {
            Kind::Role => inputs.get(ROLE, scope, &binding.role),
            _ => inputs.get(CLUSTER_ROLE, "", &binding.role),
        });
        Self::new(roles.flat_map(|role| role.rules.unpack()))
    }

    pub fn and(mut self, more: &Self) -> Self {
        self.0.extend_from_slice(&more.0);
        self
    }

    /// Whether every request that `wanted` stands for is allowed by some rule. A wanted `*` needs a granted `*`.
    ///
    /// A rule stands for the product of its lists, which is too much to go through. But two verbs that the same rules
    /// allow need only be followed once, and so with groups and resources. So this narrows the rules down one list at
    /// a time, and keeps only the distinct outcomes.
    pub fn allow(&self, wanted: &PolicyRule) -> bool {
        let all = Candidates::from([(0..self.0.len()).collect()]);
        let by_verb = self.narrow(&all, &wanted.verbs, |rule, verb| lists_or_any(&rule.verbs, verb));
        let by_url = self.narrow(&by_verb, items(&wanted.non_resource_urls), covers_url);

        let core = [String::new()];
        let groups = if items(&wanted.api_groups).is_empty() { &core } else { items(&wanted.api_groups) };
        let by_group = self.narrow(&by_verb, groups, |rule, group| lists_or_any(items(&rule.api_groups), group));
        let by_resource = self.narrow(&by_group, items(&wanted.resources), covers_resource);
        let is_unnamed = |rule: &PolicyRule| items(&rule.resource_names).is_empty();
        let by_name = match items(&wanted.resource_names) {
            [] => self.narrow(&by_resource, &core, |rule, _| is_unnamed(rule)),
            names => self
                .narrow(&by_resource, names, |rule, name| is_unnamed(rule) || lists(items(&rule.resource_names), name)),
        };
        by_url.iter().chain(&by_name).all(|rules| !rules.is_empty())
    }

    fn narrow(&self, before: &Candidates, wanted: &[String], covers: impl Fn(&PolicyRule, &str) -> bool) -> Candidates {
        let mut after = Candidates::new();
        for rules in before {
            for item in wanted {
                after.insert(rules.iter().copied().filter(|at| covers(&self.0[*at], item)).collect());
            }
        }
        after
    }
}

/// For each class of requests, the positions of the rules that may still allow it.
type Candidates = BTreeSet<Vec<usize>>;

fn lists(sorted: &[String], item: &str) -> bool {
    sorted.binary_search_by(|listed| listed.as_str().cmp(item)).is_ok()
}

fn lists_or_any(sorted: &[String], item: &str) -> bool {
    lists(sorted, item) || lists(sorted, "*")
}

fn covers_url(rule: &PolicyRule, url: &str) -> bool {
    let covers =
        |granted: &String| granted == url || (granted.ends_with('*') && url.starts_with(granted.trim_end_matches('*')));
    items(&rule.non_resource_urls).iter().any(covers)
}

fn covers_resource(rule: &PolicyRule, resource: &str) -> bool {
    let granted = items(&rule.resources);
    lists_or_any(granted, resource)
        || resource.split_once('/').is_some_and(|(_, subresource)| lists(granted, &format!("*/{subresource}")))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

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
            assert_eq!(Grants::new(granted.clone()).allow(&wanted), expected, "{granted:?} for {wanted:?}");
        }
    }

    fn rules() -> impl Strategy<Value = PolicyRule> {
        let list = |items: &'static [&'static str], least| {
            prop::sample::subsequence(items, least..=items.len())
                .prop_shuffle()
                .prop_map(|items| items.into_iter().map(String::from).collect())
        };
        (
            list(&["get", "list", "*"], 1),
            list(&["", "apps", "*"], 1),
            list(&["a", "b", "a/log", "*/log"], 1),
            list(&["x", "y"], 0),
        )
            .prop_map(|(verbs, groups, resources, names)| PolicyRule {
                verbs,
                api_groups: Some(groups),
                resources: Some(resources),
                resource_names: Some(names),
                non_resource_urls: None,
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_rule_is_allowed_when_each_of_its_requests_is(granted in prop::collection::vec(rules(), 0..6), wanted in rules()) {
            let names: Vec<_> = match items(&wanted.resource_names) {
                [] => vec![None],
                names => names.iter().map(|name| Some(name.as_str())).collect(),
            };
            let mut is_each_allowed = true;
            for verb in &wanted.verbs {
                for group in items(&wanted.api_groups) {
                    for resource in items(&wanted.resources) {
                        for name in &names {
                            let request = rule(&[verb], group, resource, *name);
                            is_each_allowed &= granted.iter().any(|one| Grants::new([one.clone()]).allow(&request));
                        }
                    }
                }
            }
            prop_assert_eq!(Grants::new(granted).allow(&wanted), is_each_allowed);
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
