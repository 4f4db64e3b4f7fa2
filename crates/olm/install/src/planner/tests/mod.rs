//! Whole plans, against a cluster that stores what it is sent.

use std::collections::BTreeMap;

use olm_api::names;
use serde_json::{Value, json};

mod plans;

use super::*;
use crate::fixtures::csv;
use crate::{Bundle, Installed, Rehearsal};

#[derive(Default)]
struct Cluster(BTreeMap<ObjectId, Object>);

impl Cluster {
    fn plan(&self, bundle: &Bundle, overrides: crate::Overrides) -> Revision {
        self.revise(&Request { overrides, ..Request::new(bundle, "ns") })
    }

    fn revise(&self, request: &Request<'_>) -> Revision {
        let of_kind = |kind| self.0.values().filter(move |it| it.kind() == kind).map(|it| json!(it));
        let installed = |csv: Value| {
            let package = csv["metadata"]["name"].as_str().unwrap().rsplit_once(".v").unwrap().0.to_owned();
            Installed::new(package, serde_json::from_value(csv).unwrap())
        };
        let mut facts = Facts {
            installed: of_kind(CSV).map(installed).collect(),
            groups: of_kind("OperatorGroup").map(|it| serde_json::from_value(without_nulls(it)).unwrap()).collect(),
            ..Facts::default()
        };
        for _ in 0..=4 {
            match plan(request, &facts) {
                Ok(plan) => return plan,
                Err(questions) => questions.into_iter().for_each(|question| self.answer(question, &mut facts)),
            }
        }
        panic!("the questions do not end");
    }

    fn answer(&self, question: Question, facts: &mut Facts) {
        match question {
            Question::ServerVersion => facts.server_version = Some("v1.34.0".into()),
            Question::Components(label) => {
                let is_component = |it: &&Object| !matches!(it.kind(), CSV | CRD) && it.label(&label).is_some();
                facts.components = Some(self.0.values().filter(is_component).cloned().collect());
            }
            Question::Api(api) => {
                let is_global = api.kind.starts_with("Cluster") || api.kind == "PriorityClass";
                facts.apis.insert(api, if is_global { Discovery::ClusterScoped } else { Discovery::Namespaced });
            }
            Question::Object(id) => drop(facts.objects.insert(id.clone(), self.0.get(&id).cloned())),
            Question::Rehearsal { id, step, .. } => {
                facts.rehearsals.insert(id, Rehearsal::Result(Box::new(self.result(&step))));
            }
            Question::Survey(check) => drop(facts.surveys.insert(check.id, crate::Survey::default())),
        }
    }

    fn result(&self, step: &Step) -> Object {
        fn merge(target: &mut Value, patch: &Value) {
            match patch.as_object() {
                Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut target[key], value)),
                None => *target = patch.clone(),
            }
        }
        let mut result = json!(step.object);
        if let Method::Merge(patch) = &step.method {
            result = json!(self.0[&step.object.id()]);
            merge(&mut result, patch);
        }
        result["metadata"]["uid"] = json!(step.object.id().to_string());
        serde_json::from_value(without_nulls(result)).unwrap()
    }

    fn execute(&mut self, steps: &[Step]) {
        let mut csv = None;
        for mut step in steps.iter().filter(|step| step.action != Action::Keep).cloned() {
            csv.iter().for_each(|csv| step.set_owner(csv));
            let result = self.result(&step);
            if step.action == Action::Create && result.kind() == CSV {
                csv = Some(result.clone());
            }
            match step.action {
                Action::Delete => self.0.remove(&result.id()),
                _ => self.0.insert(result.id(), result),
            };
        }
    }

    /// Writes a bundle, and returns its plan. Its CSV has not succeeded yet.
    fn start(&mut self, bundle: &Bundle) -> Revision {
        let plan = self.plan(bundle, crate::Overrides::default());
        assert_eq!(plan.refusals, []);
        self.execute(&plan.steps);
        plan
    }

    fn named(&mut self, name: &str) -> &mut Object {
        self.0.values_mut().find(|it| it.name() == name).unwrap()
    }
}

fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(|field| *field = without_nulls(field.take()));
    }
    value
}

fn manifest(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn reader() -> Value {
    manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")
}

fn bundle(version: &str, objects: &[Value]) -> Bundle {
    Bundle::new("hello-operator", objects.iter().chain([&csv(version)])).unwrap()
}

/// The steps, without the hashes in the names of roles.
fn outline(steps: &[Step]) -> Vec<String> {
    let line = |step: &Step| {
        let name = step.object.name();
        let name = if step.object.label(names::PERMISSIONS_HASH).is_some() { "#" } else { name };
        format!("{:?} {} {name}", step.action, step.object.kind())
    };
    steps.iter().map(line).collect()
}

#[test]
fn an_install_and_an_upgrade_are_these_steps_and_a_second_run_is_none() {
    let mut cluster = Cluster::default();
    let objects = [
        manifest("apiextensions.k8s.io/v1", CRD, "widgets.example.com"),
        manifest("v1", "ConfigMap", "settings"),
        reader(),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent"),
    ]
    .map(|mut object| {
        object["spec"] = json!({"a": 1});
        object
    });
    let first = bundle("1.0.0", &objects);
    let steps = [
        "Create Namespace ns",
        "Create OperatorGroup ns",
        "Create ClusterServiceVersion hello-operator.v1.0.0",
        "Create CustomResourceDefinition widgets.example.com",
        "Create ConfigMap settings",
        "Create ClusterRole reader",
        "Create PriorityClass urgent",
        "Create Role #",
        "Create RoleBinding #",
        "Create ServiceAccount hello",
    ];
    assert_eq!(outline(&cluster.start(&first).steps), steps);
    let again = cluster.start(&first);
    assert!(again.steps.iter().all(|step| step.action == Action::Keep), "{:#?}", outline(&again.steps));
    assert!(again.after_success.is_empty());

    let upgrade = cluster.start(&bundle("2.0.0", &objects[..3]));
    let steps = [
        "Relink ClusterRole reader",
        "Create ClusterServiceVersion hello-operator.v2.0.0",
        "Update CustomResourceDefinition widgets.example.com",
        "Update ConfigMap settings",
        "Update ClusterRole reader",
        "Create Role #",
        "Create RoleBinding #",
        "Update ServiceAccount hello",
    ];
    assert_eq!(outline(&upgrade.steps), steps);
    assert_eq!(outline(&upgrade.after_success), ["Relink ClusterRole reader", "Delete PriorityClass urgent"]);
    assert_eq!(upgrade.change, Change::Upgrade("1.0.0".into()));
}

#[test]
fn during_an_upgrade_neither_csv_would_take_what_both_carry() {
    let mut cluster = Cluster::default();
    cluster.start(&bundle("1.0.0", &[reader()]));
    let objects = [reader(), manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "writer")];
    // The second run is that of somebody who was interrupted.
    cluster.start(&bundle("2.0.0", &objects));
    let upgrade = cluster.start(&bundle("2.0.0", &objects));
    assert_eq!(cluster.named("reader").label(names::OWNER), None);
    assert_eq!(cluster.named("writer").label(names::OWNER), Some("hello-operator.v2.0.0"));

    // If nobody finishes the upgrade, a later version that lacks the role still removes it.
    let later = cluster.plan(&bundle("3.0.0", &[]), crate::Overrides::default());
    assert_eq!(outline(&later.after_success), ["Delete ClusterRole reader"]);
    cluster.execute(&upgrade.after_success);
    assert_eq!(cluster.named("reader").label(names::OWNER), Some("hello-operator.v2.0.0"));
}

#[test]
fn going_back_takes_the_objects_over_before_the_newer_csv_is_deleted() {
    let mut cluster = Cluster::default();
    let first = bundle("1.0.0", &[reader()]);
    cluster.start(&first);
    cluster.start(&bundle("2.0.0", &[reader()]));
    let plan = cluster.plan(&first, crate::Overrides { allow_downgrade: true, ..Default::default() });
    let steps = [
        "Update ClusterRole reader",
        "Keep Role #",
        "Keep RoleBinding #",
        "Update ServiceAccount hello",
        "Delete ClusterServiceVersion hello-operator.v2.0.0",
        "Keep ClusterServiceVersion hello-operator.v1.0.0",
    ];
    assert_eq!(outline(&plan.steps), steps);
}

#[test]
fn a_version_that_is_paused_or_cannot_be_read_is_not_upgraded() {
    let mut cluster = Cluster::default();
    cluster.start(&bundle("1.0.0", &[]));
    let old = cluster.named("hello-operator.v1.0.0");
    old.annotations_mut().insert(names::PAUSED.into(), "true".into());
    old.data["spec"]["version"] = json!("latest");
    let old = old.id();
    let refusals = cluster.plan(&bundle("2.0.0", &[]), crate::Overrides::default()).refusals;
    assert_eq!(refusals, [Refusal::Paused(old.clone()), Refusal::UnknownVersion(old)]);
}

#[test]
fn a_binding_of_the_operators_own_account_follows_it() {
    let mut with_default = csv("1.0.0");
    with_default["spec"]["install"]["spec"]["clusterPermissions"] = json!([{"serviceAccountName": "default"}]);
    // The subject's name and namespace; then its namespace in the end, and whether there is a warning.
    let cases = [
        ("hello", "placeholder", "ns", false),
        ("hello", "ns", "ns", false),
        ("hello", "hello-system", "ns", true),
        ("default", "kube-system", "kube-system", true),
        ("prometheus", "monitoring", "monitoring", false),
    ];
    for case @ (name, namespace, expected, warns) in cases {
        let mut binding = manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "binding");
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": name, "namespace": namespace}]);
        let mut cluster = Cluster::default();
        let plan = cluster.start(&Bundle::new("hello-operator", [&with_default, &binding]).unwrap());
        let outcome = (cluster.named("binding").text("/subjects/0/namespace"), !plan.warnings.is_empty());
        assert_eq!(outcome, (expected, warns), "{case:?}");
    }
}
