//! What changes when one version of an operator takes the place of another, for whoever has to approve that.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::csv::ClusterServiceVersion;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    bundle::Bundle,
    compare,
    object::{CRD, Object},
    review::Risk,
    schema,
};

/// A rule stands for the product of its lists, so a short one can stand for billions of rights.
const MOST_RIGHTS: usize = 20_000;
const NAMED_FIELDS: usize = 5;
/// The deepest field that is compared. Pod templates inside a custom resource end above it.
const DEPTH: usize = 24;

/// What a [`Difference`] is about, most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Topic {
    /// Why the change cannot be undone.
    Rollback,
    /// A right that the operator gains or loses.
    Right,
    /// An admission or conversion webhook.
    Webhook,
    /// An API that the operator needs from others.
    Dependency,
    /// A CRD, its versions or its fields.
    Crd,
    /// Any other object of the bundle.
    Object,
    /// An image that its pods run.
    Image,
}

/// One thing that changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    /// What it is about.
    pub topic: Topic,
    /// The change, as a clause. It quotes the bundle, so escape it before it reaches a terminal.
    pub text: String,
    /// Why a person may want to see it first.
    #[serde(skip)]
    pub risk: Option<Risk>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What changes from one bundle to another, with no cluster to look at.
pub fn between_bundles(old: &Bundle, new: &Bundle) -> Vec<Difference> {
    let before: Vec<_> = old.objects().collect();
    let after: Vec<_> = new.objects().collect();
    between(Some(&old.csv), &before, &new.csv, &after)
}

/// What changes from the `installed` CSV and the objects `before` to `csv` and the objects `after`, in the order of the
/// topics.
pub(crate) fn between(
    installed: Option<&ClusterServiceVersion>,
    objects_before: &[&Object],
    csv: &ClusterServiceVersion,
    objects_after: &[&Object],
) -> Vec<Difference> {
    let none = ClusterServiceVersion::default();
    let mut all = Differences(Vec::new());
    let old = &installed.unwrap_or(&none).spec;
    let new = &csv.spec;

    let (before, after) = (&old.install.spec, &new.install.spec);
    for (place, before, after) in [
        ("in the whole cluster", &before.cluster_permissions, &after.cluster_permissions),
        ("in its namespaces", &before.permissions, &after.permissions),
    ] {
        let [before, after] = [before, after].map(|all| all.iter().flat_map(|it| it.rules.clone()).collect::<Vec<_>>());
        all.rights(place, &before, &after);
    }
    let mut dropped: BTreeMap<_, _> = objects_before.iter().map(|it| ((it.kind(), it.name()), *it)).collect();
    for object in objects_after {
        all.object(dropped.remove(&(object.kind(), object.name())), object);
    }
    for (kind, name) in dropped.into_keys() {
        match kind {
            CRD => all.push(Topic::Crd, format!("no longer has the CRD {name}, which stays in the cluster")),
            _ => all.push(Topic::Object, format!("removes {kind} {name}")),
        }
    }

    let [before, after] = [old, new].map(|spec| {
        let webhooks = spec.webhook_definitions.iter();
        webhooks
            .map(|it| (format!("the {} {}", it.type_, it.generate_name), (&it.rules, &it.failure_policy)))
            .collect::<BTreeMap<_, _>>()
    });
    for name in
        after.iter().filter(|(name, new)| before.get(*name).is_some_and(|old| old != *new)).map(|(name, _)| name)
    {
        all.push(Topic::Webhook, format!("changes the rules or the failure policy of {name}"));
    }
    all.sets(Topic::Webhook, ["adds", "removes"], before.into_keys().collect(), after.into_keys().collect());

    let [before, after] = [old, new].map(|spec| {
        let crds = spec.custom_resource_definitions.required.iter().map(|it| format!("{} {}", it.name, it.version));
        crds.chain(spec.api_service_definitions.required.iter().map(|it| format!("{}/{}", it.group, it.version)))
            .collect()
    });
    all.sets(Topic::Dependency, ["needs", "no longer needs"], before, after);

    let [before, after] = [old, new].map(|spec| images(&serde_json::json!(spec.install.spec.deployments)));
    all.sets(Topic::Image, ["runs", "no longer runs"], before, after);

    all.0.sort_by_key(|difference| difference.topic);
    all.0
}

struct Differences(Vec<Difference>);

impl Differences {
    fn push(&mut self, topic: Topic, text: String) {
        self.0.push(Difference { topic, text, risk: (topic == Topic::Rollback).then_some(Risk::NoWayBack) });
    }

    fn push_gain(&mut self, text: String) {
        self.0.push(Difference { topic: Topic::Right, text, risk: Some(Risk::NewRights) });
    }

    fn object(&mut self, old: Option<&Object>, new: &Object) {
        let name = format!("{} {}", new.kind(), new.name());
        match new.kind() {
            CRD => self.crd(old, new),
            "Role" | "ClusterRole" => {
                // An aggregated role's rules are not the bundle's to give.
                let rules = |role: &Object| match role.data.get("aggregationRule") {
                    Some(_) => Vec::new(),
                    None => Vec::<PolicyRule>::deserialize(&role.data["rules"]).unwrap_or_default(),
                };
                self.rights(&format!("through {name}"), &old.map(rules).unwrap_or_default(), &rules(new));
                self.grants(["adds", "no longer adds"], &old.map(aggregations).unwrap_or_default(), &aggregations(new));
            }
            _ if new.is_binding() => {
                self.grants(["binds", "no longer binds"], &old.map(bound).unwrap_or_default(), &bound(new))
            }
            _ => match old {
                None => self.push(Topic::Object, format!("adds {name}")),
                Some(old) if !compare::is_met(new, old) || drops_keys(old, new) => {
                    self.push(Topic::Object, format!("changes {name}"));
                }
                Some(_) => {}
            },
        }
    }

    fn grants(&mut self, [added, removed]: [&str; 2], before: &BTreeSet<String>, after: &BTreeSet<String>) {
        for item in after.difference(before) {
            self.push_gain(format!("{added} {item}"));
        }
        for item in before.difference(after) {
            self.push(Topic::Right, format!("{removed} {item}"));
        }
    }

    fn sets(&mut self, topic: Topic, [added, removed]: [&str; 2], before: BTreeSet<String>, after: BTreeSet<String>) {
        for (verb, items) in [(added, after.difference(&before)), (removed, before.difference(&after))] {
            items.for_each(|item| self.push(topic, format!("{verb} {item}")));
        }
    }

    fn rights(&mut self, place: &str, before: &[PolicyRule], after: &[PolicyRule]) {
        let beyond = |rules, others| match rights_beyond(rules, others) {
            Some(all) => {
                let describe = |(what, verbs)| format!("{} on {what} {place}", Vec::from_iter(verbs).join(", "));
                all.into_iter().map(describe).collect()
            }
            None => vec![format!("rights {place} that are too many to compare")],
        };
        for right in beyond(after, before) {
            self.push_gain(format!("gains {right}"));
        }
        for right in beyond(before, after) {
            self.push(Topic::Right, format!("loses {right}"));
        }
    }

    fn crd(&mut self, live: Option<&Object>, new: &Object) {
        let name = new.name();
        let Some(live) = live else { return self.push(Topic::Crd, format!("adds the CRD {name}")) };
        let [before, after] = [live, new].map(|crd| {
            let versions = crd.items("/spec/versions").iter();
            versions.map(|it| (it["name"].as_str().unwrap_or_default(), it)).collect::<BTreeMap<_, _>>()
        });
        let [had, has] = [&before, &after].map(|all| all.keys().map(|it| format!("version {it} of {name}")).collect());
        self.sets(Topic::Crd, ["adds", "removes"], had, has);
        if live.text("/spec/scope") != new.text("/spec/scope") {
            self.push(Topic::Crd, format!("changes the scope of {name} to {}", new.text("/spec/scope")));
        }
        for (version, new) in &after {
            let Some(old) = before.get(version) else {
                if new["storage"] == true {
                    let text = format!(
                        "stores {name} as {version}, which the installed version lacks, so it cannot be rolled back"
                    );
                    self.push(Topic::Rollback, text);
                }
                continue;
            };
            if new["storage"] == true && old["storage"] != true {
                self.push(Topic::Crd, format!("stores {name} as {version}"));
            }
            if (old["served"] == true) != (new["served"] == true) {
                let verb = if new["served"] == true { "serves" } else { "no longer serves" };
                self.push(Topic::Crd, format!("{verb} version {version} of {name}"));
            }
            if schema::is_same(&old["schema"], &new["schema"], schema::Descriptions::Ignore) {
                continue;
            }
            let [old, new] = [old, new].map(|version| fields(&schema::unfold(&version["schema"]), "", DEPTH));
            if old == new {
                self.push(Topic::Crd, format!("changes the validation or the defaults of {name} {version}"));
            }
            for (verb, these, others) in [("adds to", &new, &old), ("removes from", &old, &new)] {
                // The fields inside a new field go without saying.
                let is_outermost = |path: &&String| {
                    path.rsplit_once('.').is_none_or(|(parent, _)| parent.is_empty() || others.contains(parent))
                };
                let changed: Vec<_> = these.difference(others).filter(is_outermost).map(String::as_str).collect();
                let more = changed.len().saturating_sub(NAMED_FIELDS);
                let more = if more > 0 { format!(" and {more} more fields") } else { String::new() };
                if !changed.is_empty() {
                    let named = changed[..changed.len().min(NAMED_FIELDS)].join(", ");
                    self.push(Topic::Crd, format!("{verb} {name} {version}: {named}{more}"));
                }
            }
        }
    }
}

/// The verbs, by what they act on, that `rules` allow and `others` do not. None if there are too many.
fn rights_beyond<'a>(rules: &'a [PolicyRule], others: &[PolicyRule]) -> Option<BTreeMap<String, BTreeSet<&'a str>>> {
    fn items(list: &Option<Vec<String>>) -> &[String] {
        list.as_deref().unwrap_or_default()
    }
    let has = |list: &[String], item: &str| list.iter().any(|known| known == item || known == "*");
    let (mut beyond, mut room) = (BTreeMap::<_, BTreeSet<_>>::new(), MOST_RIGHTS);
    for rule in rules {
        let names: Vec<_> = items(&rule.resource_names).iter().map(Some).collect();
        let names = if names.is_empty() { vec![None] } else { names };
        for verb in &rule.verbs {
            let others: Vec<_> = others.iter().filter(|other| has(&other.verbs, verb)).collect();
            for url in items(&rule.non_resource_urls) {
                room = room.checked_sub(1)?;
                if !others.iter().any(|other| has(items(&other.non_resource_urls), url)) {
                    beyond.entry(url.clone()).or_default().insert(verb.as_str());
                }
            }
            for (group, resource) in items(&rule.api_groups)
                .iter()
                .flat_map(|group| items(&rule.resources).iter().map(move |it| (group, it)))
            {
                for name in &names {
                    room = room.checked_sub(1)?;
                    let is_covered = others.iter().any(|other| {
                        let named = items(&other.resource_names);
                        has(items(&other.api_groups), group)
                            && has(items(&other.resources), resource)
                            && (named.is_empty() || name.is_some_and(|name| named.contains(name)))
                    });
                    if !is_covered {
                        let what = if group.is_empty() { resource.clone() } else { format!("{resource}.{group}") };
                        let what = name.map_or_else(|| what.clone(), |name| format!("{what} {name}"));
                        beyond.entry(what).or_default().insert(verb.as_str());
                    }
                }
            }
        }
    }
    Some(beyond)
}

fn bound(binding: &Object) -> BTreeSet<String> {
    let role = format!("{} {}", binding.text("/roleRef/kind"), binding.text("/roleRef/name"));
    let place = if binding.kind() == "RoleBinding" { "in its namespace" } else { "in the whole cluster" };
    let describe = |subject: &Value| {
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|key| subject[key].as_str().unwrap_or_default());
        let separator = if namespace.is_empty() { "" } else { "/" };
        format!("{kind} {namespace}{separator}{name} to {role} {place}")
    };
    binding.items("/subjects").iter().map(describe).collect()
}

/// The ways in which rules pass from a ClusterRole to others, or from others to it.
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

fn drops_keys(old: &Object, new: &Object) -> bool {
    let mut keys = old.data["data"].as_object().into_iter().flatten().map(|(key, _)| key);
    keys.any(|key| new.data["data"].get(key).is_none())
}

fn images(deployments: &Value) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for deployment in deployments.as_array().into_iter().flatten() {
        let pod = &deployment["spec"]["template"]["spec"];
        let containers = ["initContainers", "containers"].into_iter().filter_map(|key| pod[key].as_array()).flatten();
        images.extend(containers.filter_map(|container| container["image"].as_str()).map(str::to_owned));
    }
    images
}

/// The paths of all fields that a schema names.
fn fields(schema: &Value, path: &str, depth: usize) -> BTreeSet<String> {
    let Some(depth) = depth.checked_sub(1) else { return BTreeSet::new() };
    let mut all = schema.get("items").map(|items| fields(items, path, depth)).unwrap_or_default();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        all.extend(fields(field, &path, depth));
        all.insert(path);
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn csv(rules: Value, image: &str) -> Value {
        let deployment = json!({"name": "a", "spec": {"template": {"spec": {"containers": [{"image": image}]}}}});
        let strategy =
            json!({"clusterPermissions": [{"serviceAccountName": "a", "rules": rules}], "deployments": [deployment]});
        json!({"kind": "ClusterServiceVersion", "metadata": {"name": "a"}, "spec": {"install": {"spec": strategy}}})
    }

    fn crd(versions: Value) -> Value {
        json!({"kind": CRD, "metadata": {"name": "as.example"}, "spec": {"versions": versions}})
    }

    #[test]
    fn only_what_changes_is_said() {
        let rule =
            |resources: &[&str], verbs: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": verbs});
        let old = csv(json!([rule(&["pods"], &["*"]), rule(&["nodes"], &["get"])]), "a:1");
        let new = csv(json!([rule(&["pods", "secrets"], &["get"]), rule(&["pods"], &["*"])]), "a:2");
        let schema = |fields: Value| json!({"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}});
        let live = crd(json!([{"name": "v1", "storage": true, "schema": schema(json!({"old": {}}))}]));
        let grown = schema(json!({"new": {"properties": {"inner": {}}}}));
        let next = crd(json!([{"name": "v1", "schema": grown}, {"name": "v2", "storage": true}]));

        let bundle = Bundle::new("a", [&new, &next]).unwrap();
        let found = between_bundles(&Bundle::new("a", [&old, &live]).unwrap(), &bundle);
        let expected = [
            "stores as.example as v2, which the installed version lacks, so it cannot be rolled back",
            "gains get on secrets in the whole cluster",
            "loses get on nodes in the whole cluster",
            "adds version v2 of as.example",
            "adds to as.example v1: .spec.new",
            "removes from as.example v1: .spec.old",
            "runs a:2",
            "no longer runs a:1",
        ];
        assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
        assert_eq!(between_bundles(&bundle, &bundle), []);
        assert_eq!(found.iter().filter_map(|it| it.risk).collect::<Vec<_>>(), [Risk::NoWayBack, Risk::NewRights]);
    }

    #[test]
    fn aggregation_a_subjects_namespace_and_objects_that_come_or_go_are_said() {
        let csv = csv(json!([]), "a:1");
        let role = |labels| json!({"kind": "ClusterRole", "metadata": {"name": "r", "labels": labels}});
        let binding = |namespace| {
            let subjects = json!([{"kind": "ServiceAccount", "name": "s", "namespace": namespace}]);
            let role = json!({"kind": "ClusterRole", "name": "r"});
            json!({"kind": "ClusterRoleBinding", "metadata": {"name": "b"}, "roleRef": role, "subjects": subjects})
        };
        let map = |name, data| json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        let old = [role(json!({})), binding("here"), map("old", json!({})), map("both", json!({"a": "1"}))];
        let viewable = role(json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"}));
        let new = [viewable, binding("there"), map("new", json!({})), map("both", json!({}))];
        let [old, new] = [old, new].map(|objects| Bundle::new("a", objects.iter().chain([&csv])).unwrap());
        let expected = [
            "adds the rules of ClusterRole r to everybody who has the role view",
            "binds ServiceAccount there/s to ClusterRole r in the whole cluster",
            "no longer binds ServiceAccount here/s to ClusterRole r in the whole cluster",
            "adds ConfigMap new",
            "changes ConfigMap both",
            "removes ConfigMap old",
        ];
        assert_eq!(between_bundles(&old, &new).iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    }
}
