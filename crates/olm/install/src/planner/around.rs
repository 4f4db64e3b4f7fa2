//! The objects that the bundle does not bring: those that the controller will make from its CSV, and those that only an
//! earlier version had.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use olm_api::csv::{ClusterServiceVersion, StrategyDeploymentSpec};
use olm_api::{certificates, names};
use serde_json::{Value, json};

use super::{Lookup, Planner};
use crate::facts::Question;
use crate::object::{Api, CSV, Object, ObjectId};
use crate::ownership::Ownership;
use crate::refusal::{Flaw, Owner, Refusal, Warning};
use crate::step::Step;
use crate::{diff, edits, removal};

impl<'a> Planner<'a> {
    /// The objects that the controller will make must be valid, and their names free.
    pub(super) fn controller_objects(&mut self) {
        let bundle = self.request.bundle;
        let spec = &bundle.csv.spec;
        let apis = spec.api_service_definitions.owned.iter();
        let mut made: BTreeSet<_> =
            apis.map(|api| Api::of::<APIService>().named(None, &api.api_service_name())).collect();
        for (index, entry) in spec.install.spec.deployments.iter().enumerate() {
            let deployment = deployment(entry, self.request.namespace);
            // A plan leaves a bad Deployment to its CSV, whose failure is what fail-forward and a rollback go by.
            if !self.is_for_a_plan()
                && let Some(message) = self.rehearse_creation(&deployment, false)
            {
                let pointer = format!("/spec/install/spec/deployments/{index}");
                self.plan.flaws.push(Flaw { manifest: bundle.csv_object.id(), pointer, message });
            }
            made.insert(deployment.id());
        }
        // A plan that has created its CSV must finish. That CSV then reports the conflict, and takes nothing over.
        if self.is_for_a_plan() && self.lineage.same.is_some() {
            made.clear();
        }
        for id in made {
            let Lookup::Found(live) = self.look_up(&id) else { continue };
            match self.claims().ownership(live, None) {
                Ownership::Ours => {}
                Ownership::Shared => self.refuse(Refusal::NameTaken(id, Owner::Unknown)),
                Ownership::Foreign(owner) => self.refuse(Refusal::NameTaken(id, owner)),
            }
        }
        for id in self.serving_objects(&bundle.csv) {
            let Lookup::Found(live) = self.look_up(&id) else { continue };
            match self.claims().ownership(live, None) {
                // The CSV controller takes over a Service or Secret that has this label.
                Ownership::Foreign(_) if self.request.overrides.take_ownership => {
                    self.plan
                        .steps
                        .push(Step::relink(id.into(), json!({"metadata": {"labels": {names::MANAGED: "true"}}})));
                }
                Ownership::Foreign(owner) => self.refuse(Refusal::NotOurs(id, owner)),
                Ownership::Ours | Ownership::Shared => {}
            }
        }
    }

    /// The Services and certificates of the Deployments that serve webhooks or APIs.
    fn serving_objects(&self, csv: &ClusterServiceVersion) -> BTreeSet<ObjectId> {
        let webhooks = csv.spec.webhook_definitions.iter().map(|it| &it.deployment_name);
        let apis = csv.spec.api_service_definitions.owned.iter().map(|it| &it.deployment_name);
        let namespace = Some(self.request.namespace);
        let mut all = BTreeSet::new();
        for service in webhooks.chain(apis).map(|deployment| names::service(deployment)) {
            all.insert(Api::of::<Secret>().named(namespace, &names::cert_secret(&service)));
            all.insert(Api::of::<Service>().named(namespace, &service));
        }
        all
    }

    /// Plans what becomes of the objects that only an earlier version carried. Returns the objects that will go.
    pub(super) fn leftovers(&mut self, writes: &[Step]) -> Vec<&'a Object> {
        let bundle = self.request.bundle;
        let label = removal::component_label(&bundle.package, self.request.namespace);
        let Some(label) = label.filter(|_| bundle.has_csv && !self.lineage.own.is_empty()) else { return Vec::new() };
        let Some(components) = &self.facts.components else {
            self.questions.push(Question::Components(label));
            return Vec::new();
        };
        let carried = bundle.objects.iter().chain(writes.iter().map(|step| &step.object));
        let carried: BTreeSet<_> = carried.map(|object| (object.kind(), object.name())).collect();
        let mut going = Vec::new();
        for object in components {
            let is_needed =
                carried.contains(&(object.kind(), object.name())) || !self.claims().other_users(object).is_empty();
            if is_needed || !is_from_a_bundle(object) {
                continue;
            }
            if object.namespace().is_none() {
                self.retire(object);
                going.push(object);
            } else if !object.owners().is_empty() && !self.spare_if_edited(object) {
                // The garbage collector deletes the object together with the old CSV, which owns the object.
                going.push(object);
            }
        }
        going
    }

    /// Removes a cluster-scoped object, but not before the version that needs it has gone.
    fn retire(&mut self, object: &Object) {
        let lineage = self.lineage;
        let owner = lineage.own.iter().find(|it| object.label(names::OWNER) == Some(&it.name));
        let is_own = object.label(names::OWNER) == Some(self.request.bundle.name());
        if is_own || (owner.is_some() && object.is_rbac()) {
            // A CSV's finalizer deletes the roles and bindings that are labelled for it.
        } else if !self.is_for_a_plan() {
            self.plan.after_success.push(Step::delete(object.clone()));
        } else if let Some(old) = lineage.predecessor.filter(|_| object.is_rbac()) {
            // A plan has ended by the time that its CSV succeeds, so the old CSV's finalizer has to delete the object.
            let labels = names::owner_labels(CSV, &old.namespace, &old.name);
            self.plan.steps.push(Step::relink(object.id().into(), json!({"metadata": {"labels": labels}})));
        } else if owner.is_none() || lineage.is_downgrade {
            self.plan.steps.push(Step::delete(object.clone()));
        }
    }

    /// Detaches a ConfigMap or Secret with edited data from its CSV, so that the data outlives the CSV. Returns whether
    /// the object is spared.
    fn spare_if_edited(&mut self, object: &Object) -> bool {
        if !matches!(object.kind(), "ConfigMap" | "Secret") {
            return false;
        }
        let Lookup::Found(live) = self.look_up(&object.id()) else { return false };
        if !edits::has_edited_data(live) {
            return false;
        }
        let others: Vec<_> = live.owners().iter().filter(|owner| owner.kind != CSV).collect();
        self.plan.steps.push(Step::relink(live.id().into(), json!({"metadata": {"ownerReferences": others}})));
        self.plan.warnings.push(Warning::EditedObjectStays(live.id()));
        true
    }

    /// Lists what changes, from the very objects that would be written.
    pub(super) fn compare(&mut self, writes: &[Step], leftovers: &[&'a Object]) {
        let bundle = self.request.bundle;
        let mut installed = None;
        if let Some(old) = self.lineage.predecessor.or(self.lineage.latest())
            && let Lookup::Found(old) = self.look_up(&old.id())
        {
            installed = serde_json::from_value(json!(old)).ok();
        }
        let shipped: BTreeSet<_> = bundle.objects().map(|object| (object.kind(), object.name())).collect();
        let written = writes.iter().map(|step| &step.object);
        let after: Vec<_> = written.filter(|object| shipped.contains(&(object.kind(), object.name()))).collect();
        let mut before = leftovers.to_vec();
        before.extend(after.iter().filter_map(|object| self.facts.objects.get(&object.id())?.as_ref()));
        self.plan.differences = diff::between(installed.as_ref(), &before, bundle, &after);
    }
}

/// Whether a component was one of a bundle's further objects, as opposed to something that is made from a CSV.
fn is_from_a_bundle(object: &Object) -> bool {
    // Upstream, and the plans of release 0.1.0, leave no record.
    let is_for_serving = object.name().ends_with("-service") || object.name().ends_with("-service-cert");
    let is_never_made = !object.is_rbac() && object.kind() != "ServiceAccount" && !is_for_serving;
    let has_owner = object.label(names::OWNER).is_some() || !object.owners().is_empty();
    object.annotations().contains_key(edits::RECORD) || (is_never_made && has_owner)
}

/// A Deployment much as the controller will make it. Its pods may mount the certificate volumes without listing them.
fn deployment(entry: &StrategyDeploymentSpec, namespace: &str) -> Object {
    let id: ObjectId = Api::of::<Deployment>().named(Some(namespace), &entry.name);
    let mut deployment = Object::from(id).with_data(json!({"spec": entry.spec}));
    let mut volumes = deployment.items("/spec/template/spec/volumes").to_vec();
    for added in certificates::VOLUMES {
        volumes.retain(|volume| volume["name"] != added.name);
        volumes.push(json!({"name": added.name, "emptyDir": {}}));
    }
    if let Some(pod) = deployment.data.pointer_mut("/spec/template/spec").and_then(Value::as_object_mut) {
        pod.insert("volumes".into(), volumes.into());
    }
    deployment
}
