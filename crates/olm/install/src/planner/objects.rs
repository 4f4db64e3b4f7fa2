//! The objects that the bundle brings: how each is rendered, and how a missing object is created.

use olm_api::{names, tuning};

use super::{Lookup, Planner, namespace_id};
use crate::facts::{Discovery, Question, Rehearsal};
use crate::object::{CRD, CSV, Object};
use crate::ownership::Claims;
use crate::refusal::{Flaw, Lack, Refusal, Warning};
use crate::render::Renderer;
use crate::step::{Action, Method, Step};
use crate::{conversion, edits};

/// A rendered object, and the bundle's object that it was made from.
pub(super) struct Wanted<'a> {
    pub object: Object,
    pub manifest: &'a Object,
}

impl<'a> Planner<'a> {
    pub(super) fn claims(&self) -> Claims<'a> {
        Claims { bundle: self.request.bundle, lineage: self.lineage, installed: &self.facts.installed }
    }

    /// The steps that write the bundle's objects.
    pub(super) fn bundle_objects(&mut self) -> Vec<Step> {
        let mut wanted = self.render();
        // The CSV goes first, since it owns what follows. The controller holds a CSV back until it has its
        // ServiceAccounts, so they go last: by then, everything that the predecessor's deletion would take along has
        // changed hands.
        wanted.sort_by_key(|Wanted { object, .. }| match object.kind() {
            "RoleBinding" | "ClusterRoleBinding" => 1,
            "ServiceAccount" => 2,
            // Kubernetes deletes a token whose account does not exist.
            "Secret" if object.data["type"] == "kubernetes.io/service-account-token" => 3,
            _ => 0,
        });
        let mut steps = Vec::new();
        for mut wanted in wanted {
            self.set_owners(&mut wanted.object);
            match self.look_up(&wanted.object.id()) {
                Lookup::Unknown => {}
                Lookup::Absent => steps.push(self.create(wanted)),
                Lookup::Found(live) => steps.extend(self.update(wanted, live)),
            }
        }
        steps
    }

    /// The manifest of an InstallPlan names CSVs as owners without knowing their UIDs.
    fn set_owners(&mut self, object: &mut Object) {
        let bundle = self.request.bundle;
        let namespace = self.request.namespace;
        for owner in object.metadata.owner_references.iter_mut().flatten().filter(|owner| owner.kind == CSV) {
            match self.facts.installed.iter().find(|it| it.namespace == namespace && it.name == owner.name) {
                Some(csv) => owner.uid = csv.csv.metadata.uid.clone().unwrap_or_default(),
                None => self.refuse(Refusal::OwnerMissing(owner.name.clone())),
            }
        }
        if let Some(same) = self.lineage.same {
            object.add_owner(&same.handle());
        } else if !bundle.has_csv && !bundle.name().is_empty() && object.namespace().is_some() {
            self.refuse(Refusal::OwnerMissing(bundle.name().to_owned()));
        }
    }

    fn render(&mut self) -> Vec<Wanted<'a>> {
        let bundle = self.request.bundle;
        let renderer = Renderer { bundle, namespace: self.request.namespace };
        let mut wanted = Vec::new();
        if bundle.has_csv {
            wanted.push(Wanted { object: self.csv(&renderer), manifest: &bundle.csv_object });
        }
        for manifest in &bundle.crds {
            // A CRD in an older API has other fields, so it cannot be sent as one of today's.
            if manifest.api.api_version.ends_with("/v1beta1") && self.is_namespaced(manifest).is_none() {
                continue;
            }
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

    fn csv(&self, renderer: &Renderer<'_>) -> Object {
        let replaced_earlier = self.lineage.same.map(|same| &same.csv.spec.replaces).filter(|name| !name.is_empty());
        let replaces = self.lineage.predecessor.map(|predecessor| &predecessor.name).or(replaced_earlier);
        let mut csv = renderer.csv(replaces.map(String::as_str));
        let installed = self.lineage.same.or(self.lineage.predecessor);
        let annotations = installed.and_then(|it| it.csv.metadata.annotations.as_ref());
        let inherited = annotations.and_then(|all| all.get(tuning::CONFIG)).map(String::as_str);
        if let Some(config) = self.request.config.or(inherited) {
            csv.annotations_mut().insert(tuning::CONFIG.into(), config.into());
        }
        csv
    }

    /// The scope of one of the further objects, unless the cluster cannot take it now.
    fn is_namespaced(&mut self, manifest: &Object) -> Option<bool> {
        let request = self.request;
        let id = manifest.api.clone().named(None, manifest.name());
        let may_skip = request.bundle.optional_kinds.contains(manifest.kind()) || request.overrides.skip_needs;
        let comes_now = request.earlier.iter().chain([request.bundle]).any(|bundle| bundle.defines(&manifest.api));
        match self.discover(&manifest.api)? {
            Discovery::Namespaced => return Some(true),
            Discovery::ClusterScoped => return Some(false),
            Discovery::NotServed if comes_now => self.plan.deferred.push(id),
            Discovery::NotServed if may_skip => self.plan.warnings.push(Warning::Skipped(id)),
            Discovery::NotServed => self.refuse(Refusal::KindMissing(id, Lack::NotServed)),
            Discovery::Unavailable(error) => self.refuse(Refusal::KindMissing(id, Lack::Unavailable(error.clone()))),
        }
        None
    }

    fn create(&mut self, Wanted { object, manifest }: Wanted<'a>) -> Step {
        // A plan's first install has no running operator to spare, and its CSV is its first write in any case.
        let is_from_csv = object.kind() == CSV || object.label(names::PERMISSIONS_HASH).is_some();
        let is_worth_rehearsing = !self.is_for_a_plan() || (self.lineage.predecessor.is_some() && !is_from_csv);
        if is_worth_rehearsing && let Some(message) = self.rehearse_creation(&object, true) {
            self.plan.flaws.push(Flaw { manifest: manifest.id(), pointer: String::new(), message });
        }
        let is_posted = self.is_for_a_plan() || matches!(object.kind(), CSV | CRD);
        Step::new(Action::Create, object, if is_posted { Method::Create } else { Method::Apply })
    }

    /// What the API server finds invalid in a new object. If its namespace has yet to be made, `default` stands in.
    pub(super) fn rehearse_creation(&mut self, object: &Object, is_ours_to_create: bool) -> Option<String> {
        if !self.request.rehearses {
            return None;
        }
        let lacks_namespace =
            !self.is_for_a_plan() && self.facts.objects.get(&namespace_id(self.request.namespace))?.is_none();
        match self.facts.rehearsals.get(&object.id()) {
            Some(Rehearsal::Invalid(message) | Rehearsal::Immutable(message)) => return Some(message.clone()),
            Some(Rehearsal::NoObjection | Rehearsal::Result(_)) => {}
            None => {
                let stands_in = lacks_namespace && object.namespace().is_some();
                let mut step = Box::new(Step::new(Action::Create, object.clone(), Method::Create));
                if stands_in {
                    step.object.metadata.namespace = Some("default".into());
                }
                let is_exact = is_ours_to_create && !stands_in;
                self.rehearsals.push(Question::Rehearsal { id: object.id(), step, is_exact });
            }
        }
        None
    }
}
