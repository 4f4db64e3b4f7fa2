//! An operator called `app` in the namespace `home`, and ways to look at it.

use olm_csv_plan::{Action, Kind, Target, Task};
use serde_json::{Value, json};

use crate::model::{Model, at, items, text};

pub const HOME: &str = "home";
pub const CRD: &str = "widgets.example.com";
pub const API: &str = "v1.metrics.example.com";
pub const POD: &str = "/spec/install/spec/deployments/0/spec/template/spec";

pub fn v(version: u32) -> Target {
    at(Kind::Csv, HOME, &format!("app.v{version}"))
}

pub fn group() -> Target {
    at(Kind::Group, HOME, "group")
}

pub fn deployment() -> Target {
    at(Kind::Deployment, HOME, "app")
}

pub fn crd() -> Target {
    at(Kind::Crd, "", CRD)
}

pub fn rules(resource: &str) -> Value {
    json!([{"verbs": ["get", "list"], "apiGroups": [""], "resources": [resource]}])
}

/// A CSV that owns one CRD, needs one rule and supports every mode, with `patch` merged into its spec.
pub fn csv(patch: Value) -> Value {
    let modes = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"];
    let pod = json!({"serviceAccountName": "app", "containers": [{"name": "manager", "image": "app:1"}]});
    let template = json!({"metadata": {"labels": {"app": "app"}}, "spec": pod});
    let mut spec = json!({
        "version": "1.0.0",
        "installModes": modes.map(|mode| json!({"type": mode, "supported": true})),
        "customresourcedefinitions": {"owned": [{"name": CRD, "version": "v1", "kind": "Widget"}]},
        "install": {"strategy": "deployment", "spec": {
            "permissions": [{"serviceAccountName": "app", "rules": rules("configmaps")}],
            "deployments": [{"name": "app", "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "app"}}, "template": template}}]}}});
    json_patch::merge(&mut spec, &patch);
    json!({"spec": spec})
}

pub fn plain() -> Value {
    csv(json!({}))
}

pub fn replacing(version: u32) -> Value {
    csv(json!({"replaces": v(version).name}))
}

pub fn with(mut object: Value, pointer: &str, patch: Value) -> Value {
    json_patch::merge(object.pointer_mut(pointer).unwrap(), &patch);
    object
}

pub fn broken(csv: Value) -> Value {
    with(csv, &format!("{POD}/containers/0"), json!({"image": "broken"}))
}

pub fn webhook(kind: &str) -> Value {
    json!({"type": kind, "generateName": "hook.example.com", "deploymentName": "app", "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "conversionCRDs": [CRD]})
}

pub fn admitting() -> Value {
    csv(json!({"webhookdefinitions": [webhook("ValidatingAdmissionWebhook")]}))
}

pub fn converting() -> Value {
    let modes = json!([{"type": "AllNamespaces", "supported": true}]);
    csv(json!({"installModes": modes, "webhookdefinitions": [webhook("ConversionWebhook")]}))
}

pub fn api_entry() -> Value {
    json!({"name": "gauges", "group": "metrics.example.com", "version": "v1", "kind": "Gauge", "deploymentName": "app"})
}

pub fn aggregating() -> Value {
    csv(json!({"apiservicedefinitions": {"owned": [api_entry()]}}))
}

pub fn established(versions: &[&str]) -> Value {
    let versions: Vec<_> = versions.iter().map(|name| json!({"name": name, "served": true})).collect();
    let conditions = ["Established", "NamesAccepted"].map(|kind| json!({"type": kind, "status": "True"}));
    json!({"spec": {"names": {"kind": "Widget"}, "versions": versions}, "status": {"conditions": conditions}})
}

impl Model {
    /// Three namespaces, the CRD, and a group in `home` with this spec.
    pub fn with_group(spec: Value) -> Self {
        let mut model = Self::new();
        [HOME, "away", "far"].into_iter().for_each(|name| model.create(&at(Kind::Namespace, "", name), json!({})));
        model.create(&crd(), established(&["v1"]));
        model.create(&group(), json!({"spec": spec}));
        model.settle();
        model
    }

    pub fn tenant() -> Self {
        Self::with_group(json!({"targetNamespaces": [HOME]}))
    }

    /// With `csv` installed as version 1.
    pub fn running(mut self, csv: Value) -> Self {
        self.submit(&v(1), csv);
        self.settle();
        assert_eq!(self.phase(&v(1)), "Succeeded", "{}", self.message(&v(1)));
        self
    }

    /// Creates a CSV with its account and RBAC, as the catalog operator does.
    pub fn submit(&mut self, target: &Target, csv: Value) {
        self.create(target, csv.clone());
        let namespace = &target.namespace;
        let name = &target.name;
        let uid = &self.object(target)["metadata"]["uid"];
        let owner = json!({"apiVersion": Kind::Csv.api_version(), "kind": Kind::Csv.name(), "name": name, "uid": uid});
        let labels = json!({"olm.managed": "true", "olm.owner": name, "olm.owner.namespace": namespace, "olm.owner.kind": Kind::Csv.name()});

        let account = at(Kind::ServiceAccount, namespace, "app");
        let mut owners =
            self.find(&account).map(|live| items(live, "/metadata/ownerReferences").to_vec()).unwrap_or_default();
        owners.push(owner.clone());
        self.put(&account, json!({"metadata": {"ownerReferences": owners}}));
        for (field, role, binding) in [
            ("permissions", Kind::Role, Kind::RoleBinding),
            ("clusterPermissions", Kind::ClusterRole, Kind::ClusterRoleBinding),
        ] {
            let Some(rules) = csv.pointer(&format!("/spec/install/spec/{field}/0/rules")) else { continue };
            let (scope, name, metadata) = match role {
                Kind::Role => {
                    (namespace.as_str(), format!("{name}-app"), json!({"labels": labels, "ownerReferences": [owner]}))
                }
                _ => ("", format!("{name}-{namespace}"), json!({"labels": labels})),
            };
            let subjects = json!([{"kind": "ServiceAccount", "name": "app", "namespace": namespace}]);
            self.put(&at(role, scope, &name), json!({"metadata": metadata, "rules": rules}));
            let role_ref = json!({"kind": role.name(), "name": name});
            self.put(
                &at(binding, scope, &name),
                json!({"metadata": metadata, "roleRef": role_ref, "subjects": subjects}),
            );
        }
    }

    pub fn put(&mut self, target: &Target, object: Value) {
        if self.find(target).is_some() { self.patch(target, object) } else { self.create(target, object) }
    }

    pub fn subscribe(&mut self, config: Value, status: Value) {
        self.put(
            &at(Kind::Subscription, HOME, "app"),
            json!({"spec": {"name": "app", "config": config}, "status": status}),
        );
    }

    pub fn phase(&self, csv: &Target) -> &str {
        self.find(csv).map_or("gone", |csv| text(csv, "/status/phase"))
    }

    pub fn message(&self, csv: &Target) -> &str {
        text(self.object(csv), "/status/message")
    }

    /// As `Phase Reason: message`.
    pub fn state(&self, csv: &Target) -> String {
        line(&self.object(csv)["status"])
    }

    pub fn pod(&self) -> &Value {
        &self.object(&deployment())["spec"]["template"]["spec"]
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.all(kind).into_iter().map(|(target, _)| format!("{}/{}", target.namespace, target.name)).collect()
    }

    /// Sets a phase by hand, as upstream's own tests do.
    pub fn force(&mut self, csv: &Target, phase: &str, reason: &str) {
        let status =
            json!({"phase": phase, "reason": reason, "message": "", "lastTransitionTime": self.now, "conditions": []});
        self.patch(csv, json!({"status": status}));
    }

    /// The first transition that a CSV makes from here, or its state if it makes none.
    pub fn next_step(&mut self, csv: &Target) -> String {
        let before = items(self.object(csv), "/status/conditions").len();
        for _ in 0..5 {
            let plan = self.run(&Task::csv(&csv.namespace, &csv.name));
            if plan.writes.iter().any(|write| write.target == *csv && matches!(write.action, Action::Status(..))) {
                break;
            }
        }
        let Some(object) = self.find(csv) else { return "gone".into() };
        items(object, "/status/conditions").get(before).map_or_else(|| format!("stays {}", self.state(csv)), line)
    }
}

fn line(status: &Value) -> String {
    format!("{} {}: {}", text(status, "/phase"), text(status, "/reason"), text(status, "/message"))
}

/// What to do to a cluster, and how the next step of version 1 then begins.
pub type Case = (fn(&mut Model), &'static str);

/// Runs each case on a cluster of its own, and reports all that fail.
pub fn check(start: impl Fn() -> Model, cases: &[Case]) {
    let failure = |(at, (arrange, expected)): (usize, &Case)| {
        let mut model = start();
        arrange(&mut model);
        let step = model.next_step(&v(1));
        (!step.starts_with(expected)).then(|| format!("case {at}\n  expected: {expected}\n     found: {step}"))
    };
    let failures: Vec<_> = cases.iter().enumerate().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
