//! What happens to each object: those that the bundle brings, those that the controller will make from its CSV, and
//! those that only an earlier version had.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use olm_api::csv::StrategyDeploymentSpec;
use olm_api::{certificates, names};
use serde_json::{Value, json};

use super::{Lookup, Planner, namespace_id};
use crate::crd::{self, Survey};
use crate::facts::{Discovery, Question, Rehearsal};
use crate::object::{Api, CRD, CSV, Object, ObjectId};
use crate::ownership::{Claims, OWNER_LABELS, Ownership};
use crate::refusal::{Flaw, Lack, Owner, Refusal, Warning};
use crate::render::Renderer;
use crate::step::{Action, Method, Step};
use crate::{conversion, edits, patch};

/// A rendered object, and the bundle's object that it was made from.
struct Wanted<'a> {
    object: Object,
    manifest: &'a Object,
}

impl<'a> Planner<'a> {
    fn claims(&self) -> Claims<'a> {
        Claims { package: &self.request.bundle.package, lineage: self.lineage, installed: &self.facts.installed }
    }

    /// The steps that write the bundle's objects.
    pub(super) fn bundle_objects(&mut self) -> Vec<Step> {
        let mut wanted = self.render();
        // The CSV goes first, as it does from a catalog: its predecessor then steps aside before the CRDs change. The
        // controller holds a CSV back until it has its ServiceAccounts, so they go last: by then, everything that the
        // predecessor's deletion would take along has changed hands.
        wanted.sort_by_key(|Wanted { object, .. }| match object.kind() {
            "RoleBinding" | "ClusterRoleBinding" => 1,
            "ServiceAccount" => 2,
            // Kubernetes deletes a token whose account does not exist.
            "Secret" if object.data["type"] == "kubernetes.io/service-account-token" => 3,
            _ => 0,
        });
        let mut steps = Vec::new();
        for mut wanted in wanted {
            if let Some(same) = self.lineage.same {
                wanted.object.add_owner(&same.handle());
            }
            match self.look_up(&wanted.object.id()) {
                Lookup::Unknown => {}
                Lookup::Absent => steps.push(self.create(wanted)),
                Lookup::Found(live) => steps.extend(self.update(wanted, live)),
            }
        }
        steps
    }

    fn render(&mut self) -> Vec<Wanted<'a>> {
        let bundle = self.request.bundle;
        let renderer = Renderer { bundle, namespace: self.request.namespace };
        let replaces = match (self.lineage.predecessor, self.lineage.same) {
            (Some(predecessor), _) => Some(predecessor.name.as_str()),
            (None, Some(same)) if !same.csv.spec.replaces.is_empty() => Some(same.csv.spec.replaces.as_str()),
            (None, _) => None,
        };
        let mut csv = renderer.csv(replaces);
        let installed =
            self.lineage.same.or(self.lineage.predecessor).and_then(|it| it.csv.metadata.annotations.as_ref());
        let inherited = installed.and_then(|annotations| annotations.get(olm_api::tuning::CONFIG)).map(String::as_str);
        csv.annotations_mut()
            .extend(self.request.config.or(inherited).map(|it| (olm_api::tuning::CONFIG.into(), it.into())));
        let mut wanted = vec![Wanted { object: csv, manifest: &bundle.csv_object }];
        for manifest in &bundle.crds {
            let mut object = renderer.crd(manifest);
            conversion::record(&mut object);
            wanted.push(Wanted { object, manifest });
        }
        for manifest in &bundle.objects {
            let Some(namespaced) = self.is_namespaced(manifest) else { continue };
            if let Some(mut object) = renderer.object(manifest, namespaced, &mut self.plan.warnings) {
                edits::record(&mut object);
                wanted.push(Wanted { object, manifest });
            }
        }
        wanted.extend(renderer.rbac().map(|object| Wanted { object, manifest: &bundle.csv_object }));
        wanted
    }

    /// The scope of one of the further objects, unless the cluster cannot take it now.
    fn is_namespaced(&mut self, manifest: &Object) -> Option<bool> {
        let bundle = self.request.bundle;
        let id = manifest.api.clone().named(None, manifest.name());
        let may_skip = bundle.optional_kinds.contains(manifest.kind()) || self.request.overrides.skip_needs;
        match self.discover(&manifest.api)? {
            Discovery::Namespaced => return Some(true),
            Discovery::ClusterScoped => return Some(false),
            Discovery::NotServed if bundle.defines(&manifest.api) => self.plan.waits_for_own_crds = true,
            Discovery::NotServed if may_skip => self.plan.warnings.push(Warning::Skipped(id)),
            Discovery::NotServed => self.refuse(Refusal::KindMissing(id, Lack::NotServed)),
            Discovery::Unavailable(error) => self.refuse(Refusal::KindMissing(id, Lack::Unavailable(error.clone()))),
        }
        None
    }

    fn create(&mut self, Wanted { object, manifest }: Wanted<'a>) -> Step {
        if let Some(message) = self.rehearse_creation(&object, true) {
            self.plan.flaws.push(Flaw { manifest: manifest.id(), pointer: String::new(), message });
        }
        let method = if matches!(object.kind(), CSV | CRD) { Method::Create } else { Method::Apply };
        Step::new(Action::Create, object, method)
    }

    /// What the API server finds invalid in a new object. If its namespace has yet to be made, `default` stands in.
    fn rehearse_creation(&mut self, object: &Object, is_ours_to_create: bool) -> Option<String> {
        let namespace = self.facts.objects.get(&namespace_id(self.request.namespace))?;
        match self.facts.rehearsals.get(&object.id()) {
            Some(Rehearsal::Invalid(message)) => return Some(message.clone()),
            Some(Rehearsal::NoObjection | Rehearsal::Result(_)) => {}
            None => {
                let stands_in = namespace.is_none() && object.namespace().is_some();
                let mut step = Box::new(Step::new(Action::Create, object.clone(), Method::Create));
                if stands_in {
                    step.object.metadata.namespace = Some("default".into());
                }
                let is_exact = is_ours_to_create && !stands_in;
                self.questions.push(Question::Rehearsal { id: object.id(), step, is_exact });
            }
        }
        None
    }

    fn update(&mut self, Wanted { mut object, manifest }: Wanted<'a>, live: &Object) -> Option<Step> {
        let id = live.id();
        if live.metadata.deletion_timestamp.is_some() {
            self.refuse(Refusal::BeingDeleted(id));
            return None;
        }
        if let Some(refusal) = crd::dropped_version(live, &object) {
            self.refuse(refusal);
            return None;
        }
        // A CSV of this name is from an earlier run, or a copy, whose original has been objected to already.
        let mut ownership = if live.kind() == CSV { Ownership::Ours } else { self.claims().ownership(live) };
        let method = self.merge(&mut object, live, &ownership);
        let mut step = Step::new(Action::Update, object, method);

        match self.facts.rehearsals.get(&id) {
            None => {
                self.questions.push(Question::Rehearsal { id, step: Box::new(step), is_exact: true });
                return None;
            }
            Some(Rehearsal::Invalid(message)) => {
                let flaw = Flaw { manifest: manifest.id(), pointer: String::new(), message: message.clone() };
                self.refuse(Refusal::Rejected(id.clone(), flaw));
            }
            // Without the result, nothing shows that the object is as it should be.
            Some(Rehearsal::NoObjection) => self.check_resources(live, &step.object),
            Some(Rehearsal::Result(result)) => {
                self.check_resources(live, result);
                // Nothing is taken from anybody by adopting the very CRD that was put there by hand.
                let is_same_crd = live.kind() == CRD && result.data["spec"] == live.data["spec"];
                if is_same_crd && ownership == Ownership::Foreign(Owner::Unknown) {
                    ownership = Ownership::Ours;
                }
                if content(result) != content(live) {
                    self.spare_paused_users(live);
                }
                let gains_owner = self.lineage.same.is_none() && live.namespace().is_some();
                if !gains_owner && marks(result) == marks(live) && content(result) == content(live) {
                    step.action = Action::Keep;
                }
            }
        }
        if let Ownership::Foreign(owner) = ownership
            && !self.request.overrides.take_ownership
        {
            self.refuse(Refusal::NotOurs(id, owner));
        }
        Some(step)
    }

    /// Puts into a rendered object all that is to stay of the live one, and returns how to write it.
    fn merge(&mut self, object: &mut Object, live: &Object, ownership: &Ownership) -> Method {
        if live.kind() == CSV {
            return Method::Merge(patch::spec_and_marks(live, object));
        }
        self.claims().keep_marks(object, live);
        if live.kind() == CRD {
            let is_described = self.request.bundle.describes_conversion(live.name());
            conversion::keep(object, live, is_described, &mut self.plan.warnings);
            return Method::Merge(patch::spec_and_marks(live, object));
        }
        // The objects for the CSV's permissions have no record, and are always what the CSV says.
        if object.annotations().contains_key(edits::RECORD) && !matches!(ownership, Ownership::Foreign(_)) {
            edits::keep(object, live, &mut self.plan.warnings);
        }
        if object.namespace().is_none() {
            self.hand_over(object, live);
        }
        Method::Apply
    }

    /// A CSV's finalizer deletes the ClusterRoles and bindings whose labels name it, and labels can name only one. So
    /// while either of two versions may yet be the one that is deleted, what both carry is labelled for neither.
    fn hand_over(&mut self, object: &mut Object, live: &Object) {
        let handle = || Object::from(live.id());
        let is_ours_alone = live.label(names::OWNER) == Some(self.request.bundle.name());
        if object.is_rbac() && self.lineage.predecessor.is_some() && !is_ours_alone {
            let labels: BTreeMap<_, _> =
                OWNER_LABELS.iter().filter_map(|key| object.labels_mut().remove_entry(*key)).collect();
            if !labels.is_empty() {
                self.plan.after_success.push(Step::relink(handle(), json!({"metadata": {"labels": labels}})));
            }
        }
        if live.label(names::OWNER).is_some() && object.label(names::OWNER).is_none() {
            // An apply would not remove labels that a catalog or a patch has set.
            let labels: BTreeMap<_, _> = OWNER_LABELS.map(|key| (key, Value::Null)).into();
            self.plan.steps.push(Step::relink(handle(), json!({"metadata": {"labels": labels}})));
        }
    }

    /// A paused operator in another namespace, or of another package, may use the object too.
    fn spare_paused_users(&mut self, live: &Object) {
        for paused in self.claims().other_users(live).filter(|other| other.is_paused()) {
            let refusal = Refusal::Paused(paused.id());
            if !self.plan.refusals.contains(&refusal) {
                self.refuse(refusal);
            }
        }
    }

    /// Checks the objects of a CRD against what the CRD is to become.
    fn check_resources(&mut self, live: &Object, new: &Object) {
        if live.kind() != CRD || self.request.overrides.skip_crd_check {
            return;
        }
        let converts = conversion::has_webhook(new) || self.request.bundle.describes_conversion(live.name());
        for check in crd::checks(live, new, converts) {
            let (refusals, warnings) = (&mut self.plan.refusals, &mut self.plan.warnings);
            match self.facts.surveys.get(&check.id) {
                Some(survey) => check.conclude(survey, refusals, warnings),
                None if check.api.is_none() => check.conclude(&Survey::default(), refusals, warnings),
                None => self.questions.push(Question::Survey(Box::new(check))),
            }
        }
    }

    /// The objects that the controller will make must be valid, and their names free.
    pub(super) fn controller_objects(&mut self) {
        let bundle = self.request.bundle;
        let apis = bundle.csv.spec.api_service_definitions.owned.iter();
        let mut made: Vec<_> = apis.map(|api| Api::of::<APIService>().named(None, &api.api_service_name())).collect();
        made.dedup();
        for (index, entry) in bundle.csv.spec.install.spec.deployments.iter().enumerate() {
            let deployment = deployment(entry, self.request.namespace);
            if let Some(message) = self.rehearse_creation(&deployment, false) {
                let pointer = format!("/spec/install/spec/deployments/{index}");
                self.plan.flaws.push(Flaw { manifest: bundle.csv_object.id(), pointer, message });
            }
            made.push(deployment.id());
        }
        for id in made {
            let Lookup::Found(live) = self.look_up(&id) else { continue };
            match self.claims().ownership(live) {
                Ownership::Ours => {}
                Ownership::Shared => self.refuse(Refusal::NameTaken(id, Owner::Unknown)),
                Ownership::Foreign(owner) => self.refuse(Refusal::NameTaken(id, owner)),
            }
        }
    }

    /// Deletes the cluster-scoped objects that only an earlier version carried. The garbage collector sees to those in
    /// the namespace, and the earlier CSV's finalizer to the roles and bindings that are labelled for it.
    pub(super) fn leftovers(&mut self, writes: &[Step]) {
        let bundle = self.request.bundle;
        let carried = bundle.objects.iter().chain(writes.iter().map(|step| &step.object));
        let carried: BTreeSet<_> = carried.map(|object| (object.kind(), object.name())).collect();
        for object in &self.facts.components {
            let is_from_a_bundle = match object.label(names::OWNER) {
                Some(owner) => owner != bundle.name() && !object.is_rbac(),
                None => object.annotations().contains_key(edits::RECORD),
            };
            let is_needed =
                carried.contains(&(object.kind(), object.name())) || self.claims().other_users(object).count() > 0;
            if is_from_a_bundle && !is_needed {
                self.plan.after_success.push(Step::delete(object.clone()));
            }
        }
    }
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

fn marks(object: &Object) -> impl PartialEq {
    (object.labels(), object.annotations(), object.owners())
}

/// Every field but the metadata and the status.
fn content(object: &Object) -> BTreeMap<&String, &Value> {
    object.data.as_object().into_iter().flatten().filter(|(key, _)| *key != "status").collect()
}
