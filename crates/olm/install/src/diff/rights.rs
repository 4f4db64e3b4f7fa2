//! The rights that an upgrade grants or takes away.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::csv::{ClusterServiceVersionSpec, StrategyDeploymentPermissions};
use serde::Deserialize;

use super::{Difference, Differences, Topic, pod_specs};
use crate::{
    bundle::Bundle,
    object::Object,
    rbac::{DEFAULT_ACCOUNT, is_own_account},
    review::Risk,
};

/// A rule stands for the product of its lists, so a short rule can stand for billions of rights.
const MOST_RIGHTS: usize = 20_000;

impl Differences {
    /// Compares the rules of all accounts together, since a new version often renames its account.
    pub(super) fn permissions(&mut self, old: &ClusterServiceVersionSpec, new: &ClusterServiceVersionSpec) {
        let old = &old.install.spec;
        let new = &new.install.spec;
        self.rules("in the whole cluster", &rules_in(&old.cluster_permissions), &rules_in(&new.cluster_permissions));
        self.rules("in its namespaces", &rules_in(&old.permissions), &rules_in(&new.permissions));
    }

    /// Pods have the rights of the account that they name, and that account can be another operator's.
    pub(super) fn borrowed_accounts(&mut self, old: &ClusterServiceVersionSpec, new: &Bundle) {
        for account in accounts_of_pods(&new.csv.spec).difference(&accounts_of_pods(old)) {
            if !is_own_account(new, account) && account != DEFAULT_ACCOUNT {
                self.push_gain(format!(
                    "runs pods as ServiceAccount {account}, whose rights the bundle does not define"
                ));
            }
        }
    }

    pub(super) fn role(&mut self, old: Option<&Object>, new: &Object) {
        let place = format!("through {} {}", new.kind(), new.name());
        self.rules(&place, &old.map(rules_of).unwrap_or_default(), &rules_of(new));
        self.grants(["adds", "no longer adds"], &old.map(aggregations).unwrap_or_default(), &aggregations(new));
    }

    pub(super) fn binding(&mut self, old: Option<&Object>, new: &Object) {
        self.grants(["binds", "no longer binds"], &old.map(bound_subjects).unwrap_or_default(), &bound_subjects(new));
    }

    fn push_gain(&mut self, text: String) {
        self.0.push(Difference { topic: Topic::Right, text, risk: Some(Risk::NewRights) });
    }

    fn grants(&mut self, [added, removed]: [&str; 2], before: &BTreeSet<String>, after: &BTreeSet<String>) {
        for grant in after.difference(before) {
            self.push_gain(format!("{added} {grant}"));
        }
        for grant in before.difference(after) {
            self.push(Topic::Right, format!("{removed} {grant}"));
        }
    }

    fn rules(&mut self, place: &str, before: &[PolicyRule], after: &[PolicyRule]) {
        for right in describe_rights_beyond(after, before, place) {
            self.push_gain(format!("gains {right}"));
        }
        for right in describe_rights_beyond(before, after, place) {
            self.push(Topic::Right, format!("loses {right}"));
        }
    }
}

fn rules_in(permissions: &[StrategyDeploymentPermissions]) -> Vec<PolicyRule> {
    permissions.iter().flat_map(|permission| permission.rules.clone()).collect()
}

fn rules_of(role: &Object) -> Vec<PolicyRule> {
    // Kubernetes fills in the rules of an aggregated role, whatever the bundle says.
    if role.data.get("aggregationRule").is_some() {
        return Vec::new();
    }
    Vec::deserialize(&role.data["rules"]).unwrap_or_default()
}

fn accounts_of_pods(spec: &ClusterServiceVersionSpec) -> BTreeSet<String> {
    let mut accounts = BTreeSet::new();
    for pod in pod_specs(spec) {
        // Kubernetes still honours the deprecated second field.
        let names = ["serviceAccountName", "serviceAccount"].map(|field| pod[field].as_str().unwrap_or_default());
        accounts.extend(names.into_iter().find(|name| !name.is_empty()).map(str::to_owned));
    }
    accounts
}

fn describe_rights_beyond(rules: &[PolicyRule], others: &[PolicyRule], place: &str) -> Vec<String> {
    let Some(rights) = rights_beyond(rules, others) else {
        return vec![format!("rights {place} that are too many to compare")];
    };
    let mut described = Vec::new();
    for (target, verbs) in rights {
        described.push(format!("{} on {target} {place}", Vec::from_iter(verbs).join(", ")));
    }
    described
}

/// The verbs that `rules` allow and `others` do not, by the resource or URL that the verbs act on. Returns None if
/// `rules` stand for too many rights.
fn rights_beyond<'a>(rules: &'a [PolicyRule], others: &[PolicyRule]) -> Option<BTreeMap<String, BTreeSet<&'a str>>> {
    let mut beyond = BTreeMap::<_, BTreeSet<_>>::new();
    let mut room = MOST_RIGHTS;
    for rule in rules {
        for verb in &rule.verbs {
            let others: Vec<_> = others.iter().filter(|other| covers(&other.verbs, verb)).collect();
            for target in targets_of(rule) {
                room = room.checked_sub(1)?;
                if !others.iter().any(|other| target.is_covered_by(other)) {
                    beyond.entry(target.describe()).or_default().insert(verb.as_str());
                }
            }
        }
    }
    Some(beyond)
}

/// What a verb of a rule acts on.
enum Target<'a> {
    Url(&'a str),
    Resource { group: &'a str, resource: &'a str, name: Option<&'a str> },
}

/// The targets are made one at a time, since there can be too many to hold.
fn targets_of(rule: &PolicyRule) -> impl Iterator<Item = Target<'_>> {
    let urls = items(&rule.non_resource_urls).iter().map(|url| Target::Url(url));
    let resources = items(&rule.api_groups).iter().flat_map(move |group| {
        items(&rule.resources).iter().flat_map(move |resource| {
            let names = items(&rule.resource_names);
            let any_name = names.is_empty().then_some(None);
            let names = names.iter().map(|name| Some(name.as_str())).chain(any_name);
            names.map(move |name| Target::Resource { group, resource, name })
        })
    });
    urls.chain(resources)
}

impl Target<'_> {
    fn is_covered_by(&self, rule: &PolicyRule) -> bool {
        match *self {
            Self::Url(url) => covers(items(&rule.non_resource_urls), url),
            Self::Resource { group, resource, name } => {
                // A star among the names is a name, and no wildcard.
                let names = items(&rule.resource_names);
                let covers_name = names.is_empty() || names.iter().any(|listed| Some(listed.as_str()) == name);
                covers(items(&rule.api_groups), group) && covers(items(&rule.resources), resource) && covers_name
            }
        }
    }

    fn describe(&self) -> String {
        match *self {
            Self::Url(url) => url.to_owned(),
            Self::Resource { group, resource, name } => {
                let mut text = resource.to_owned();
                if !group.is_empty() {
                    text = format!("{text}.{group}");
                }
                if let Some(name) = name {
                    text = format!("{text} {name}");
                }
                text
            }
        }
    }
}

fn items(list: &Option<Vec<String>>) -> &[String] {
    list.as_deref().unwrap_or_default()
}

fn covers(list: &[String], item: &str) -> bool {
    list.iter().any(|listed| listed == item || listed == "*")
}

fn bound_subjects(binding: &Object) -> BTreeSet<String> {
    let role = format!("{} {}", binding.text("/roleRef/kind"), binding.text("/roleRef/name"));
    let place = if binding.kind() == "RoleBinding" { "in its namespace" } else { "in the whole cluster" };
    let mut bound = BTreeSet::new();
    for subject in binding.items("/subjects") {
        let field = |key: &str| subject[key].as_str().unwrap_or_default();
        let name = match field("namespace") {
            "" => field("name").to_owned(),
            namespace => format!("{namespace}/{}", field("name")),
        };
        bound.insert(format!("{} {name} to {role} {place}", field("kind")));
    }
    bound
}

/// The ways in which rules pass from a ClusterRole to other roles, or from other roles to the ClusterRole.
fn aggregations(role: &Object) -> BTreeSet<String> {
    let name = role.name();
    let mut all = BTreeSet::new();
    for (label, value) in role.labels() {
        if let Some((_, target)) = label.split_once("aggregate-to-").filter(|_| value == "true") {
            all.insert(format!("the rules of ClusterRole {name} to everybody who has the role {target}"));
        }
    }
    for selector in role.items("/aggregationRule/clusterRoleSelectors") {
        all.insert(format!("the rules of the roles that match {selector} to ClusterRole {name}"));
    }
    all
}
