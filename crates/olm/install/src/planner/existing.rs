//! What happens to an object of the bundle whose name is taken.
//!
//! | Whose it is | If it is equal, or an account | Otherwise |
//! |---|---|---|
//! | this package's | it changes hands | it is updated, and edits stay |
//! | another operator's too | the two share it | refused |
//! | somebody else's | it is used, and never written or deleted | refused |

use std::collections::BTreeMap;

use olm_api::names;
use serde_json::{Value, json};

use super::Planner;
use super::objects::Wanted;
use crate::facts::{Question, Rehearsal};
use crate::installed::Installed;
use crate::object::{CRD, CSV, Object};
use crate::ownership::{OWNER_LABELS, Ownership};
use crate::refusal::{Flaw, Owner, Refusal};
use crate::step::{Action, Method, Step};
use crate::{compare, edits, overlay, patch};

impl<'a> Planner<'a> {
    pub(super) fn update(&mut self, Wanted { mut object, manifest }: Wanted<'a>, live: &Object) -> Option<Step> {
        if live.metadata.deletion_timestamp.is_some() {
            self.refuse(Refusal::BeingDeleted(live.id()));
            return None;
        }
        if live.kind() == CSV {
            return self.update_csv(object, manifest, live);
        }
        let ownership = self.claims().ownership(live, Some(&object));
        let others = self.claims().other_users(live);
        if live.kind() == CRD {
            self.fit_crd(&mut object, live);
        } else if object.annotations().contains_key(edits::RECORD) && !matches!(ownership, Ownership::Foreign(_)) {
            // The objects for the CSV's permissions have no record, and are always what the CSV says.
            edits::keep(&mut object, live, &mut self.plan.warnings);
        }
        self.share_subjects(&mut object, live, &others);

        let mut is_met = compare::is_met(&object, live);
        let is_usable = is_met || live.kind() == "ServiceAccount";
        match self.rival(ownership, live, &others) {
            None => {}
            Some(Owner::Operator(_)) if is_usable => {
                object.take_content(live);
                is_met = true;
            }
            // Nothing is taken from anybody by adopting the very CRD that was put there by hand.
            Some(Owner::Unknown) if is_usable && live.kind() == CRD => {}
            Some(_) if is_usable => return Some(Step::new(Action::Keep, live.clone(), Method::Apply)),
            Some(_) if self.request.overrides.take_ownership => {}
            Some(owner) => self.refuse(Refusal::NotOurs(live.id(), owner)),
        }
        let newer_user = others
            .iter()
            .find(|it| it.package == self.request.bundle.package && it.is_newer_than(&self.request.bundle.version));
        if live.kind() == CRD {
            if names::installed_alongside(live.annotations()).all(|(there, _)| there != self.request.namespace) {
                self.plan.others_crds.push(live.name().to_owned());
            }
            is_met = is_met || self.keep_newer_crd(&mut object, live, newer_user.copied());
            if !is_met && !self.check_crd(live, &object) {
                return Some(Step::new(Action::Update, object, Method::Replace));
            }
        } else if newer_user.is_some() && !live.is_binding() {
            object.take_content(live);
            is_met = true;
        }
        if !is_met {
            self.spare_paused(&others);
        }

        self.claims().keep_marks(&mut object, live);
        if live.namespace().is_none() && live.kind() != CRD {
            self.hand_over(&mut object, live);
        }
        let method = if self.is_for_a_plan() {
            overlay::over(&mut object, live);
            Method::Replace
        } else if live.kind() == CRD {
            Method::Merge(patch::spec_and_marks(live, &object))
        } else {
            Method::Apply
        };
        let mut step = Step::new(Action::Update, object, method);
        if self.is_for_a_plan() && is_met {
            let has_all_keys = live.kind() == CRD || step.object.content() == live.content();
            if has_all_keys && self.has_its_marks(&step.object, live) {
                step.action = Action::Keep;
            }
            // Removing a key from an immutable object is a change too, and may mean that the object has to be made
            // again.
            if has_all_keys || live.data["immutable"] != true {
                return Some(step);
            }
        }
        self.rehearse_update(step, manifest, live)
    }

    /// A live CSV with the bundle's name is from an earlier run, or is a copy of a CSV in another namespace.
    fn update_csv(&mut self, object: Object, manifest: &Object, live: &Object) -> Option<Step> {
        if !self.is_for_a_plan() {
            let method = Method::Merge(patch::spec_and_marks(live, &object));
            return self.rehearse_update(Step::new(Action::Update, object, method), manifest, live);
        }
        if let Some(original) = live.label(names::COPIED_FROM) {
            self.refuse(Refusal::Overlaps(live.api.clone().named(Some(original), live.name())));
        }
        Some(Step::new(Action::Keep, live.clone(), Method::Replace))
    }

    /// Whoever else has a say in the object's content.
    fn rival(&self, ownership: Ownership, live: &Object, others: &[&Installed]) -> Option<Owner> {
        let is_crd = live.kind() == CRD;
        match ownership {
            // Upstream's clients install over a CRD that no tool has marked, and move an API between two operators of a
            // namespace. Its objects are checked all the same.
            Ownership::Foreign(Owner::Unknown) if is_crd && self.is_for_a_plan() => None,
            Ownership::Foreign(Owner::Operator(_))
                if is_crd && self.is_for_a_plan() && others.iter().all(|it| it.namespace == self.request.namespace) =>
            {
                None
            }
            Ownership::Foreign(owner) => Some(owner),
            Ownership::Ours | Ownership::Shared if is_crd => None,
            Ownership::Ours | Ownership::Shared => {
                let stranger = others.iter().find(|other| other.package != self.request.bundle.package)?;
                Some(Owner::Operator(stranger.id()))
            }
        }
    }

    /// A package that runs in several namespaces has one ClusterRoleBinding, which has to name the accounts of all.
    fn share_subjects(&self, binding: &mut Object, live: &Object, others: &[&Installed]) {
        let is_theirs = |subject: &&Value| {
            others.iter().any(|it| it.package == self.request.bundle.package && subject["namespace"] == *it.namespace)
        };
        let Some(subjects) = binding.data.get_mut("subjects").and_then(Value::as_array_mut) else { return };
        for subject in live.items("/subjects").iter().filter(is_theirs) {
            if !subjects.iter().any(|known| compare::is_within(subject, known)) {
                subjects.push(subject.clone());
            }
        }
    }

    fn rehearse_update(&mut self, mut step: Step, manifest: &Object, live: &Object) -> Option<Step> {
        if !self.request.rehearses {
            return Some(step);
        }
        match self.facts.rehearsals.get(&live.id()) {
            None => {
                self.rehearsals.push(Question::Rehearsal {
                    id: live.id(),
                    step: Box::new(step.clone()),
                    is_exact: true,
                });
            }
            // Between the deletion and the creation, an edit would exist only in this process.
            Some(Rehearsal::Immutable(_)) if !matches!(live.kind(), CSV | CRD) && !edits::has_edited_data(live) => {
                step.object.metadata.uid.clone_from(&live.metadata.uid);
                // The old addresses were carried over from the live Service, and are free once that has gone.
                if live.kind() == "Service"
                    && let Some(spec) = step.object.data.get_mut("spec")
                {
                    crate::object::remove(spec, "clusterIPs");
                }
                return Some(Step::new(Action::Recreate, step.object, Method::Recreate));
            }
            Some(Rehearsal::Invalid(message) | Rehearsal::Immutable(message)) => {
                let flaw = Flaw { manifest: manifest.id(), pointer: String::new(), message: message.clone() };
                self.refuse(Refusal::Rejected(live.id(), flaw));
            }
            Some(Rehearsal::Result(result))
                if self.has_its_marks(result, live) && result.content() == live.content() =>
            {
                step.action = Action::Keep;
            }
            Some(Rehearsal::Result(_) | Rehearsal::NoObjection) => {}
        }
        Some(step)
    }

    /// Whether `live` has the metadata of `object`, and gains no owner by a CSV that has yet to be created.
    fn has_its_marks(&self, object: &Object, live: &Object) -> bool {
        let gains_owner = self.request.bundle.has_csv && self.lineage.same.is_none() && live.namespace().is_some();
        !gains_owner
            && object.labels() == live.labels()
            && object.annotations() == live.annotations()
            && object.owners() == live.owners()
    }

    /// A CSV's finalizer deletes the ClusterRoles and bindings whose labels name it, and the labels can name only one
    /// CSV. During an upgrade either CSV may end up deleted, so an object that both carry is labelled for neither.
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
        if !self.is_for_a_plan() && live.label(names::OWNER).is_some() && object.label(names::OWNER).is_none() {
            // An apply would not remove labels that a plan or a patch has set.
            let labels: BTreeMap<_, _> = OWNER_LABELS.map(|key| (key, Value::Null)).into();
            self.plan.steps.push(Step::relink(handle(), json!({"metadata": {"labels": labels}})));
        }
    }

    /// A paused operator in another namespace, or of another package, may use the object too.
    fn spare_paused(&mut self, others: &[&Installed]) {
        for paused in others.iter().filter(|other| other.is_paused()) {
            self.refuse(Refusal::Paused(paused.id()));
        }
    }
}
