//! What changes when one version of an operator takes the place of another, for whoever has to approve the upgrade.

mod crds;
mod rights;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use olm_api::csv::{ClusterServiceVersion, ClusterServiceVersionSpec, WebhookDescription};
use serde::Serialize;
use serde_json::Value;

use crate::{
    bundle::Bundle,
    compare,
    object::{CRD, Object},
    review::Risk,
};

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
    /// What the change is about.
    pub topic: Topic,
    /// The change, as a clause. The clause quotes the bundle, so escape the clause before printing to a terminal.
    pub text: String,
    /// Why a person may want to see the change before the upgrade.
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
    between(Some(&old.csv), &before, new, &after)
}

/// What changes from the `installed` CSV and its objects to `bundle` and its objects, in the order of the topics.
pub(crate) fn between(
    installed: Option<&ClusterServiceVersion>,
    objects_before: &[&Object],
    bundle: &Bundle,
    objects_after: &[&Object],
) -> Vec<Difference> {
    let nothing_installed = ClusterServiceVersion::default();
    let old = &installed.unwrap_or(&nothing_installed).spec;
    let new = &bundle.csv.spec;

    let mut differences = Differences(Vec::new());
    differences.permissions(old, new);
    differences.borrowed_accounts(old, bundle);
    differences.objects(objects_before, objects_after);
    differences.webhooks(old, new);
    differences.sets(Topic::Dependency, ["needs", "no longer needs"], &required_apis(old), &required_apis(new));
    differences.sets(Topic::Image, ["runs", "no longer runs"], &images(old), &images(new));

    let Differences(mut all) = differences;
    all.sort_by_key(|difference| difference.topic);
    all
}

struct Differences(Vec<Difference>);

impl Differences {
    fn push(&mut self, topic: Topic, text: String) {
        let risk = (topic == Topic::Rollback).then_some(Risk::NoWayBack);
        self.0.push(Difference { topic, text, risk });
    }

    /// Lists the items that only `after` has with the first verb, and the items that only `before` has with the second.
    fn sets(&mut self, topic: Topic, [added, removed]: [&str; 2], before: &BTreeSet<String>, after: &BTreeSet<String>) {
        for item in after.difference(before) {
            self.push(topic, format!("{added} {item}"));
        }
        for item in before.difference(after) {
            self.push(topic, format!("{removed} {item}"));
        }
    }

    fn objects(&mut self, before: &[&Object], after: &[&Object]) {
        let mut dropped: BTreeMap<_, _> = before.iter().map(|old| ((old.kind(), old.name()), *old)).collect();
        for new in after {
            let old = dropped.remove(&(new.kind(), new.name()));
            self.object(old, new);
        }
        for (kind, name) in dropped.into_keys() {
            match kind {
                CRD => self.push(Topic::Crd, format!("no longer has the CRD {name}, which stays in the cluster")),
                _ => self.push(Topic::Object, format!("removes {kind} {name}")),
            }
        }
    }

    fn object(&mut self, old: Option<&Object>, new: &Object) {
        match new.kind() {
            CRD => self.crd(old, new),
            "Role" | "ClusterRole" => self.role(old, new),
            "RoleBinding" | "ClusterRoleBinding" => self.binding(old, new),
            kind => match old {
                None => self.push(Topic::Object, format!("adds {kind} {}", new.name())),
                Some(old) if !compare::is_met(new, old) || drops_keys(old, new) => {
                    self.push(Topic::Object, format!("changes {kind} {}", new.name()));
                }
                Some(_) => {}
            },
        }
    }

    fn webhooks(&mut self, old: &ClusterServiceVersionSpec, new: &ClusterServiceVersionSpec) {
        let before = webhooks_by_name(old);
        let after = webhooks_by_name(new);
        for (name, new) in &after {
            let Some(old) = before.get(name) else { continue };
            if old.rules != new.rules || old.failure_policy != new.failure_policy {
                self.push(Topic::Webhook, format!("changes the rules or the failure policy of {name}"));
            }
        }
        self.sets(Topic::Webhook, ["adds", "removes"], &before.into_keys().collect(), &after.into_keys().collect());
    }
}

fn webhooks_by_name(spec: &ClusterServiceVersionSpec) -> BTreeMap<String, &WebhookDescription> {
    let mut webhooks = BTreeMap::new();
    for webhook in &spec.webhook_definitions {
        webhooks.insert(format!("the {} {}", webhook.type_, webhook.generate_name), webhook);
    }
    webhooks
}

fn required_apis(spec: &ClusterServiceVersionSpec) -> BTreeSet<String> {
    let mut apis = BTreeSet::new();
    for crd in &spec.custom_resource_definitions.required {
        apis.insert(format!("{} {}", crd.name, crd.version));
    }
    for api in &spec.api_service_definitions.required {
        apis.insert(format!("{}/{}", api.group, api.version));
    }
    apis
}

fn drops_keys(old: &Object, new: &Object) -> bool {
    let Some(old_entries) = old.data["data"].as_object() else { return false };
    old_entries.keys().any(|key| new.data["data"].get(key).is_none())
}

/// The spec of the pods of each Deployment.
fn pod_specs(spec: &ClusterServiceVersionSpec) -> impl Iterator<Item = &Value> {
    spec.install.spec.deployments.iter().map(|deployment| &deployment.spec["template"]["spec"])
}

fn images(spec: &ClusterServiceVersionSpec) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for pod in pod_specs(spec) {
        for list in ["initContainers", "containers"] {
            for container in pod[list].as_array().into_iter().flatten() {
                images.extend(container["image"].as_str().map(str::to_owned));
            }
        }
    }
    images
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

    #[test]
    fn running_as_an_account_that_the_bundle_does_not_define_is_a_gain_of_rights() {
        let running_as = |account: &str, objects: &[Value]| {
            let mut csv = csv(json!([]), "a:1");
            let pod = &mut csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
            pod["serviceAccountName"] = json!(account);
            Bundle::new("a", objects.iter().chain([&csv])).unwrap()
        };
        let gains = |old: &Bundle, new: &Bundle| -> Vec<String> {
            let risky = between_bundles(old, new).into_iter().filter(|it| it.risk == Some(Risk::NewRights));
            risky.map(|difference| difference.text).collect()
        };
        let own = running_as("a", &[]);
        let borrowing = running_as("neighbour", &[]);
        let carrying = running_as("b", &[json!({"kind": "ServiceAccount", "metadata": {"name": "b"}})]);

        let expected = "runs pods as ServiceAccount neighbour, whose rights the bundle does not define";
        assert_eq!(gains(&own, &borrowing), [expected]);
        assert_eq!(gains(&borrowing, &borrowing), [""; 0]);
        assert_eq!(gains(&borrowing, &own), [""; 0]);
        assert_eq!(gains(&own, &carrying), [""; 0]);
        assert_eq!(gains(&own, &running_as("", &[])), [""; 0]);
    }
}
