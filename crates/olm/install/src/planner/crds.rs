//! Whether a CRD that exists may become the bundle's.

use serde_json::Value;

use super::{Lookup, Planner};
use crate::Origin;
use crate::edits::RECORD;
use crate::facts::Question;
use crate::installed::Installed;
use crate::object::Object;
use crate::refusal::{Refusal, Warning};
use crate::step::{Action, Method, Step};
use crate::survey::Survey;
use crate::{conversion, crd, crd_versions};

impl Planner<'_> {
    /// Puts into the bundle's CRD what has to stay of the live CRD.
    pub(super) fn fit_crd(&mut self, wanted: &mut Object, live: &Object) {
        let is_described = self.request.bundle.describes_conversion(live.name());
        conversion::keep(wanted, live, is_described, &mut self.plan.warnings);
        // Two kinds of users are left out: `keep_newer_crd` protects newer versions of the package, and for a plan the
        // resolver has protected the operators of this namespace.
        let bundle = self.request.bundle;
        let is_newer = |it: &Installed| it.package == bundle.package && it.is_newer_than(&bundle.version);
        let is_resolved =
            |it: &Installed| self.request.origin == Origin::InstallPlan && it.namespace == self.request.namespace;
        let others = self.facts.installed.iter();
        let others = others.filter(|it| !is_newer(it) && !is_resolved(it) && !self.lineage.includes(it));
        for version in crd_versions::keep_served(wanted, live, &others.collect::<Vec<_>>()) {
            self.plan.warnings.push(Warning::VersionStays { crd: live.name().to_owned(), version });
        }
        if is_described && let Some(patch) = crd_versions::postpone_storage(wanted, live) {
            self.plan.after_success.push(Step::new(Action::Update, live.id().into(), Method::Merge(patch)));
        }
    }

    /// Whether the bundle is older than what has written this CRD in its namespace.
    fn goes_back(&self, live: &Object) -> bool {
        let lineage = self.lineage;
        let replaces_newer = lineage.predecessor.is_some_and(|it| it.is_newer_than(&self.request.bundle.version));
        // The newer CSV may be gone already, as it is when a step back is interrupted.
        let has_no_upgrade_to_make = lineage.predecessor.is_none() || lineage.same.is_some_and(|it| it.came_with(live));
        lineage.is_downgrade || (self.request.overrides.allow_downgrade && (replaces_newer || has_no_upgrade_to_make))
    }

    /// Keeps a newer CRD unchanged if the bundle's operator can work with that CRD. Returns whether the CRD is kept.
    pub(super) fn keep_newer_crd(
        &mut self,
        wanted: &mut Object,
        live: &Object,
        newer_user: Option<&Installed>,
    ) -> bool {
        if newer_user.is_none() && !self.goes_back(live) {
            return false;
        }
        // A webhook that the newer version serves goes with that version.
        let can_convert = self.converts(wanted) && crd::knows_all_versions(wanted, live);
        let keeps_its_webhook = newer_user.is_some() || !conversion::has_webhook(live) || can_convert;
        if keeps_its_webhook && crd::serves_older(live, wanted) {
            wanted.take_content(live);
            wanted.annotations_mut().remove(RECORD);
            wanted.annotations_mut().extend(live.annotations().get(RECORD).map(|it| (RECORD.to_owned(), it.clone())));
            self.plan.warnings.push(Warning::CrdStays(live.name().to_owned()));
            return true;
        }
        if let Some(user) = newer_user {
            self.refuse(Refusal::CrdWouldGoBack { crd: live.name().to_owned(), user: user.id() });
        }
        false
    }

    /// The examples of a kind that the installed CSV offers, and that consoles fill their forms with.
    fn examples(&mut self, kind: &str) -> Vec<Value> {
        let Some(old) = self.lineage.predecessor else { return Vec::new() };
        let Lookup::Found(csv) = self.look_up(&old.id()) else { return Vec::new() };
        let listed = csv.annotations().get("alm-examples").and_then(|json| serde_json::from_str(json).ok());
        let mut examples: Vec<Value> = listed.unwrap_or_default();
        examples.retain(|example| example["kind"] == kind);
        examples
    }

    fn converts(&self, crd: &Object) -> bool {
        conversion::has_webhook(crd) || self.request.bundle.describes_conversion(crd.name())
    }

    /// Checks the objects of a CRD against what the CRD is to become. Returns false if the API server would refuse the
    /// CRD.
    pub(super) fn check_crd(&mut self, live: &Object, new: &Object) -> bool {
        if let Some(refusal) = crd::impossible_change(live, new) {
            self.refuse(refusal);
            return false;
        }
        let overrides = self.request.overrides;
        if overrides.skip_crd_check {
            return true;
        }
        let mut refusals = Vec::new();
        for mut check in crd::checks(live, new, self.converts(new)) {
            check.examples = self.examples(live.text("/spec/names/kind"));
            check.goes_back = self.goes_back(live);
            // Whoever can read the Subscription need not be able to read other namespaces.
            check.visible_namespace = self.is_for_a_plan().then(|| self.request.namespace.to_owned());
            match self.facts.surveys.get(&check.id) {
                Some(survey) => survey.conclude(&check, &mut refusals, &mut self.plan.warnings),
                None if check.api.is_none() => {
                    Survey::default().conclude(&check, &mut refusals, &mut self.plan.warnings)
                }
                None => self.questions.push(Question::Survey(Box::new(check))),
            }
        }
        if !overrides.accept_data_loss {
            for refusal in refusals {
                self.refuse(refusal);
            }
        }
        true
    }
}
