//! Makes a revision. This file decides whether the package may go in, and puts the steps in order.

mod around;
mod crds;
mod existing;
mod objects;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::Namespace;
use olm_api::{Targets, condition::OperatorCondition, csv::Phase, group::OperatorGroup, subscription::Subscription};
use serde_json::json;

use crate::bundle::Need;
use crate::facts::{Discovery, Facts, Question};
use crate::grants;
use crate::group;
use crate::installed::manages;
use crate::lineage::Lineage;
use crate::object::{Api, CRD, CSV, Object, ObjectId};
use crate::refusal::{Lack, Refusal, Warning};
use crate::request::{Origin, Request};
use crate::revision::{Change, Revision};
use crate::step::{Action, Method, Step};

/// The revision for a request, or the questions that have to be answered in `facts` first.
///
/// # Errors
///
/// Answers can raise further questions, but after four rounds there are none left.
pub fn plan(request: &Request<'_>, facts: &Facts) -> Result<Revision, Vec<Question>> {
    let Request { bundle, namespace, overrides, .. } = *request;
    let lineage = match request.origin {
        Origin::Person => Lineage::of(bundle, namespace, &facts.installed),
        Origin::InstallPlan => Lineage::of_plan(bundle, namespace, &facts.installed, overrides.allow_downgrade),
    };
    let plan = Revision {
        package: request.bundle.package.clone(),
        change: change(request, &lineage),
        targets: Targets::from_wire::<&str>([]),
        before: lineage.own.iter().map(|&csv| csv.clone()).collect(),
        replaces: lineage.predecessor.map(|csv| csv.id()),
        steps: Vec::new(),
        after_success: Vec::new(),
        deferred: Vec::new(),
        others_crds: Vec::new(),
        differences: Vec::new(),
        unread: Vec::new(),
        grants: Vec::new(),
        warnings: Vec::new(),
        refusals: Vec::new(),
        flaws: Vec::new(),
    };
    let mut planner =
        Planner { request, facts, lineage: &lineage, questions: Vec::new(), rehearsals: Vec::new(), plan };
    match request.origin {
        Origin::Person => {
            planner.namespace();
            planner.group();
            planner.versions();
            planner.other_managers();
            planner.needs();
        }
        Origin::InstallPlan => planner.install_mode(),
    }
    planner.kubernetes_version();
    planner.upgrade_hold();
    let writes = planner.bundle_objects();
    planner.controller_objects();
    let leftovers = planner.leftovers(&writes);
    if request.compares {
        planner.compare(&writes, &leftovers);
    }
    planner.add_in_order(writes);

    let Planner { mut questions, rehearsals, mut plan, .. } = planner;
    // A person wants all reasons at once. A refused plan is tried again and again, so a refused plan sends no dry runs.
    if request.origin == Origin::Person || (questions.is_empty() && plan.refusals.is_empty()) {
        questions.extend(rehearsals);
    }
    if !questions.is_empty() {
        return Err(questions);
    }
    plan.unread = facts.hidden.iter().cloned().collect();
    plan.grants = grants::of(bundle, namespace, &plan.targets, &plan.steps);
    Ok(plan)
}

fn change(request: &Request<'_>, lineage: &Lineage<'_>) -> Change {
    let Some(latest) = lineage.latest() else { return Change::Install };
    let from = latest.version.as_ref().map_or_else(|| latest.csv.spec.version.clone(), ToString::to_string);
    if lineage.is_downgrade {
        Change::Downgrade(from)
    } else if latest.name == request.bundle.name() {
        Change::Install
    } else {
        Change::Upgrade(from)
    }
}

/// A revision in the making. A part that lacks a fact notes the question and is left out, and the revision is then
/// discarded.
struct Planner<'a> {
    request: &'a Request<'a>,
    facts: &'a Facts,
    lineage: &'a Lineage<'a>,
    questions: Vec<Question>,
    /// The questions that are dry runs.
    rehearsals: Vec<Question>,
    plan: Revision,
}

/// What is known about a name.
enum Lookup<'a> {
    Unknown,
    Absent,
    Found(&'a Object),
}

impl<'a> Planner<'a> {
    fn look_up(&mut self, id: &ObjectId) -> Lookup<'a> {
        match self.facts.objects.get(id) {
            Some(Some(object)) => Lookup::Found(object),
            Some(None) => Lookup::Absent,
            None if self.facts.hidden.contains(id) => Lookup::Unknown,
            None => {
                self.questions.push(Question::Object(id.clone()));
                Lookup::Unknown
            }
        }
    }

    fn discover(&mut self, api: &Api) -> Option<&'a Discovery> {
        let known = self.facts.apis.get(api);
        if known.is_none() {
            self.questions.push(Question::Api(api.clone()));
        }
        known
    }

    fn refuse(&mut self, refusal: Refusal) {
        if !self.plan.refusals.contains(&refusal) {
            self.plan.refusals.push(refusal);
        }
    }

    fn is_for_a_plan(&self) -> bool {
        self.request.origin == Origin::InstallPlan
    }

    /// An InstallPlan takes the OperatorGroup as it is.
    fn install_mode(&mut self) {
        let Request { bundle, namespace, .. } = *self.request;
        let Some(targets) = self.request.targets.clone().filter(|it| !it.is_empty() && bundle.has_csv) else { return };
        if let Some(mode) = targets.unsupported_mode(namespace, &bundle.csv.spec.install_modes) {
            self.refuse(Refusal::ModeMissing(mode));
        }
        self.plan.targets = targets;
    }

    fn kubernetes_version(&mut self) {
        let minimum = &self.request.bundle.csv.spec.min_kube_version;
        match &self.facts.server_version {
            _ if minimum.is_empty() => {}
            None => self.questions.push(Question::ServerVersion),
            Some(server) if versions::check_min_kube_version(minimum, server).is_err() => {
                self.refuse(Refusal::KubernetesTooOld(server.clone()));
            }
            Some(_) => {}
        }
    }

    /// CRDs change only when the new CSV can start, which the running operator can forbid.
    fn upgrade_hold(&mut self) {
        let lineage = self.lineage;
        let has_started = lineage.same.is_some_and(|it| !matches!(it.csv.phase(), Phase::None | Phase::Pending));
        let Some(old) = lineage.predecessor.filter(|_| !has_started) else { return };
        let id = Api::of::<OperatorCondition>().named(Some(&old.namespace), &old.name);
        let Lookup::Found(live) = self.look_up(&id) else { return };
        let Ok(condition) = serde_json::from_value::<OperatorCondition>(json!(live)) else { return };
        if let Some(message) = condition.spec.upgrade_refusal(&condition.status.unwrap_or_default()) {
            self.refuse(Refusal::NotUpgradeable(old.id(), message.to_owned()));
        }
    }

    fn create_as_ours(&mut self, mut object: Object) {
        group::mark_as_created_by_install(&mut object.metadata);
        self.plan.steps.push(Step::new(Action::Create, object, Method::Create));
    }

    fn namespace(&mut self) {
        let id = namespace_id(self.request.namespace);
        match self.look_up(&id) {
            Lookup::Found(live) if live.metadata.deletion_timestamp.is_some() => self.refuse(Refusal::BeingDeleted(id)),
            Lookup::Absent => self.create_as_ours(id.into()),
            Lookup::Found(_) | Lookup::Unknown => {}
        }
    }

    fn group(&mut self) {
        let namespace = self.request.namespace;
        let groups = &self.facts.groups;
        let has_neighbours =
            self.facts.installed.iter().any(|it| it.namespace == namespace && !self.lineage.includes(it));
        let targets = match group::targets(self.request, groups, has_neighbours) {
            Ok(targets) => targets,
            Err(refusal) => return self.refuse(*refusal),
        };
        let listed = (targets != Targets::All).then(|| targets.to_wire());
        let spec = json!({"spec": {"targetNamespaces": listed, "selector": null}});
        let named = |name: &str| Object::from(Api::of::<OperatorGroup>().named(Some(namespace), name));
        match groups.first() {
            None => self.create_as_ours(named(namespace).with_data(spec)),
            Some(live) if Targets::of(live) == targets => {}
            Some(live) => {
                let group = named(live.metadata.name.as_deref().unwrap_or_default());
                self.plan.steps.push(Step::new(Action::Update, group, Method::Merge(spec)));
            }
        }
        for target in targets.named().filter(|target| *target != namespace) {
            if matches!(self.look_up(&namespace_id(target)), Lookup::Absent) {
                self.plan.warnings.push(Warning::TargetMissing(target.to_owned()));
            }
        }
        self.plan.targets = targets;
    }

    /// Whether the versions that the namespace has may give way to the bundle.
    fn versions(&mut self) {
        let lineage = self.lineage;
        for paused in lineage.own.iter().filter(|csv| csv.is_paused()) {
            self.refuse(Refusal::Paused(paused.id()));
        }
        let Some(latest) = lineage.latest() else { return };
        if self.request.overrides.allow_downgrade {
            return;
        }
        if lineage.is_downgrade {
            self.refuse(Refusal::Downgrade(latest.id()));
        } else if lineage.same.is_none() && latest.version.is_none() {
            self.refuse(Refusal::UnknownVersion(latest.id()));
        }
    }

    /// Whether a Subscription or another namespace has a say in the package.
    fn other_managers(&mut self) {
        let Request { bundle, namespace, overrides, .. } = *self.request;
        for subscription in &self.facts.subscriptions {
            let there = subscription.metadata.namespace.as_deref();
            let name = subscription.metadata.name.as_deref();
            let counts = there == Some(namespace) || !overrides.allow_shared;
            if counts && manages(subscription, &bundle.package, &self.plan.before) {
                self.refuse(Refusal::Subscribed(Api::of::<Subscription>().named(there, name.unwrap_or_default())));
            }
        }
        let ours = grants::including(&self.plan.targets, namespace);
        for other in self.facts.installed.iter().filter(|it| it.package == bundle.package && it.namespace != namespace)
        {
            let theirs = other.targets().unwrap_or_else(|| Targets::from_wire([&other.namespace]));
            if grants::including(&theirs, &other.namespace).overlaps(&ours) {
                self.refuse(Refusal::Overlaps(other.id()));
            } else if !overrides.allow_shared {
                self.refuse(Refusal::SharesCrds { with: other.id(), already: !self.lineage.own.is_empty() });
            }
        }
    }

    fn needs(&mut self) {
        let Request { bundle, earlier, overrides, .. } = *self.request;
        for need in bundle.needs.iter().filter(|need| !earlier.iter().any(|bundle| need.is_met_by(bundle))) {
            let Some(lack) = self.lack_of(need) else { continue };
            if overrides.skip_needs {
                self.plan.warnings.push(Warning::Unmet(need.clone(), lack));
            } else {
                self.refuse(Refusal::Unmet(need.clone(), lack));
            }
        }
    }

    fn lack_of(&mut self, need: &Need) -> Option<Lack> {
        match need {
            Need::Api(api) => match self.discover(api)? {
                Discovery::Namespaced | Discovery::ClusterScoped => None,
                Discovery::NotServed => Some(Lack::NotServed),
                Discovery::Unavailable(error) => Some(Lack::Unavailable(error.clone())),
            },
            Need::Package(name, range) => {
                let found: Vec<_> = self.facts.installed.iter().filter(|it| it.package == *name).collect();
                if found.iter().filter_map(|it| it.version.as_ref()).any(|version| range.contains(version)) {
                    return None;
                }
                Some(found.last().map_or(Lack::NotInstalled, |it| Lack::OtherVersion(it.id())))
            }
        }
    }

    /// Adds the writes of the bundle's objects, and the removal of abandoned CSVs. An abandoned CSV takes along all
    /// that it alone owns, so it goes only when the objects that are still needed have changed hands.
    fn add_in_order(&mut self, writes: Vec<Step>) {
        let lineage = self.lineage;
        let steps = &mut self.plan.steps;
        let deletions = lineage.abandoned.iter().map(|csv| Step::delete(csv.handle()));
        if lineage.same.is_some() && !lineage.abandoned.is_empty() {
            // The CRDs go back only once the operator that needed the newer CRDs is gone.
            let (last, first): (Vec<_>, Vec<_>) =
                writes.into_iter().partition(|it| matches!(it.object.kind(), CSV | CRD));
            steps.extend(first.into_iter().chain(deletions).chain(last));
            return;
        }
        if lineage.same.is_none() {
            // In a downgrade, the newer CSV may name this bundle as its predecessor, which would close a circle.
            for newer in lineage.own.iter().filter(|it| it.csv.spec.replaces == self.request.bundle.name()) {
                steps.push(Step::relink(newer.handle(), json!({"spec": {"replaces": null}})));
            }
        }
        steps.extend(writes.into_iter().chain(deletions));
    }
}

fn namespace_id(name: &str) -> ObjectId {
    Api::of::<Namespace>().named(None, name)
}
