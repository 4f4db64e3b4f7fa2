//! The rules that hold for a person and for an InstallPlan alike.

use super::*;
use crate::{ObstacleKind, Overrides, Review};

const ORIGINS: [Origin; 2] = [Origin::Person, Origin::InstallPlan];

/// A bundle of `package` that replaces version 1.0.0 unless it is that version.
fn release(package: &str, version: &str, objects: &[Value]) -> Bundle {
    let mut csv = csv(version);
    csv["metadata"]["name"] = json!(format!("{package}.v{version}"));
    csv["spec"]["install"]["spec"]["permissions"][0]["serviceAccountName"] = json!(package);
    if version != "1.0.0" {
        csv["spec"]["replaces"] = json!(format!("{package}.v1.0.0"));
    }
    Bundle::new(package, objects.iter().chain([&csv])).unwrap()
}

fn request<'a>(origin: Origin, bundle: &'a Bundle, namespace: &'a str) -> Request<'a> {
    let overrides = Overrides { allow_shared: true, ..Overrides::default() };
    let targets = Some(Targets::from_wire([namespace]));
    Request { origin, overrides, targets, compares: true, ..Request::new(bundle, namespace) }
}

impl Cluster {
    fn install(&mut self, request: &Request<'_>) -> Revision {
        let revision = self.revise(request);
        assert_eq!(revision.refusals, []);
        self.execute(&revision.steps);
        self.0.retain(|id, _| id.api.kind != "OperatorGroup");
        revision
    }

    fn obstacles(&self, request: &Request<'_>) -> Vec<ObstacleKind> {
        let review = Review::of(&self.revise(request), request.bundle, request.namespace);
        review.obstacles.iter().map(|obstacle| obstacle.kind).collect()
    }

    fn put(&mut self, mut object: Value) -> Object {
        object["metadata"]["namespace"] = json!("ns");
        let object = crate::fixtures::object(object);
        self.0.insert(object.id(), object.clone());
        object
    }
}

fn settings(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": value}})
}

fn role(resource: &str) -> Value {
    let mut role = reader();
    role["rules"] = json!([{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]);
    role
}

fn crd(fields: &[&str]) -> Value {
    let fields: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    let schema = json!({"openAPIV3Schema": {"properties": fields}});
    let mut crd = manifest("apiextensions.k8s.io/v1", CRD, "widgets");
    crd["spec"] = json!({"versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
    crd
}

#[test]
fn somebody_elses_object_is_refused_unless_it_is_equal_and_then_is_left_alone() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        let theirs = [cluster.put(settings("theirs")), cluster.put(manifest("v1", "ServiceAccount", "shop"))];
        let different = release("shop", "1.0.0", &[settings("ours")]);
        assert_eq!(cluster.obstacles(&request(origin, &different, "ns")), [ObstacleKind::ForeignObject]);

        cluster.install(&request(origin, &release("shop", "1.0.0", &[settings("theirs")]), "ns"));
        for object in theirs {
            assert_eq!(cluster.0[&object.id()], object);
        }
    }
}

#[test]
fn two_operators_share_an_equal_role_and_neither_may_change_it() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        cluster.install(&request(origin, &release("first", "1.0.0", &[role("pods")]), "a"));
        let rival = release("second", "1.0.0", &[role("nodes")]);
        assert_eq!(cluster.obstacles(&request(origin, &rival, "b")), [ObstacleKind::ForeignObject]);

        cluster.install(&request(origin, &release("second", "1.0.0", &[role("pods")]), "b"));
        assert_eq!(cluster.named("reader").label(names::OWNER), None);
        let upgrade = release("first", "2.0.0", &[role("nodes")]);
        assert_eq!(cluster.obstacles(&request(origin, &upgrade, "a")), [ObstacleKind::ForeignObject]);
    }
}

#[test]
fn an_older_bundle_elsewhere_runs_on_the_newer_crd_or_is_refused() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        cluster.install(&request(origin, &release("shop", "2.0.0", &[crd(&["size", "backup"])]), "a"));
        let unfit = release("shop", "1.0.0", &[crd(&["colour"])]);
        assert_eq!(cluster.obstacles(&request(origin, &unfit, "b")), [ObstacleKind::SharedCrd]);

        cluster.install(&request(origin, &release("shop", "1.0.0", &[crd(&["size"])]), "b"));
        let live = cluster.named("widgets");
        assert_eq!(live.data["spec"], crd(&["size", "backup"])["spec"]);
        assert_eq!(names::installed_alongside(live.annotations()).count(), 2);
    }
}

#[test]
fn a_package_in_two_namespaces_has_both_accounts_in_its_binding() {
    let mut binding = manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "binding");
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "shop", "namespace": "shop-system"}]);
    let bundle = release("shop", "1.0.0", &[binding]);
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        cluster.install(&request(origin, &bundle, "a"));
        cluster.install(&request(origin, &bundle, "b"));
        let subjects = cluster.named("binding").items("/subjects").iter();
        assert_eq!(subjects.map(|it| it["namespace"].clone()).collect::<Vec<_>>(), ["b", "a"]);
    }
}

#[test]
fn a_rollback_restores_the_objects_keeps_a_wider_crd_and_removes_the_newer_csv() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        let good = release("shop", "1.0.0", &[crd(&["size"]), settings("old"), role("pods")]);
        cluster.install(&request(origin, &good, "ns"));
        let urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent");
        let bad = release("shop", "2.0.0", &[crd(&["size", "backup"]), settings("new"), role("nodes"), urgent]);
        cluster.install(&request(origin, &bad, "ns"));

        let mut back = request(origin, &good, "ns");
        back.overrides.allow_downgrade = true;
        let revision = cluster.install(&back);
        cluster.execute(&revision.after_success);
        assert_eq!(cluster.named("settings").data["data"]["a"], "old");
        assert_eq!(cluster.named("reader").data["rules"], role("pods")["rules"]);
        assert_eq!(cluster.named("widgets").data["spec"], crd(&["size", "backup"])["spec"]);
        assert!(cluster.0.keys().all(|id| id.name != "shop.v2.0.0" && id.name != "urgent"), "{origin:?}");
    }
}

#[test]
fn an_object_that_the_bundle_drops_is_announced_and_stays_if_it_was_edited() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        cluster.install(&request(origin, &release("shop", "1.0.0", &[settings("old")]), "ns"));
        let next = release("shop", "2.0.0", &[]);
        let differences = cluster.revise(&request(origin, &next, "ns")).differences;
        assert_eq!(differences.iter().map(ToString::to_string).collect::<Vec<_>>(), ["removes ConfigMap settings"]);

        let edit = json!([{"manager": "kubectl", "fieldsV1": {"f:data": {"f:a": {}}}}]);
        cluster.named("settings").metadata.managed_fields = serde_json::from_value(edit).unwrap();
        assert_eq!(cluster.install(&request(origin, &next, "ns")).differences, []);
        assert_eq!(cluster.named("settings").owners(), []);
    }
}

#[test]
fn an_operator_that_forbids_its_upgrade_holds_the_whole_bundle() {
    for origin in ORIGINS {
        let mut cluster = Cluster::default();
        cluster.install(&request(origin, &release("shop", "1.0.0", &[]), "ns"));
        let mut condition = manifest("operators.coreos.com/v2", "OperatorCondition", "shop.v1.0.0");
        condition["spec"] = json!({"overrides": [{"type": "Upgradeable", "status": "False", "message": "busy"}]});
        cluster.put(condition);
        let refusals = cluster.revise(&request(origin, &release("shop", "2.0.0", &[]), "ns")).refusals;
        assert!(matches!(&refusals[..], [Refusal::NotUpgradeable(_, message)] if message == "busy"), "{refusals:?}");
    }
}

#[test]
fn a_plan_that_has_made_its_csv_finishes_although_its_deployments_name_has_been_taken() {
    let mut bundle = release("shop", "1.0.0", &[]);
    bundle.csv.spec.install.spec.deployments = serde_json::from_value(json!([{"name": "web", "spec": {}}])).unwrap();
    let request = request(Origin::InstallPlan, &bundle, "ns");
    for has_made_its_csv in [false, true] {
        let mut cluster = Cluster::default();
        if has_made_its_csv {
            cluster.install(&request);
        }
        cluster.put(manifest("apps/v1", "Deployment", "web"));
        assert_eq!(cluster.revise(&request).refusals.is_empty(), has_made_its_csv);
    }
}

#[test]
fn the_predecessors_owner_reference_stays_as_it_is() {
    let mut cluster = Cluster::default();
    cluster.install(&request(Origin::InstallPlan, &release("shop", "1.0.0", &[settings("a")]), "ns"));
    let reference = &mut cluster.named("settings").metadata.owner_references.as_mut().unwrap()[0];
    reference.controller = None;
    let reference = reference.clone();
    cluster.install(&request(Origin::InstallPlan, &release("shop", "2.0.0", &[settings("a")]), "ns"));
    assert!(cluster.named("settings").owners().contains(&reference));
}
