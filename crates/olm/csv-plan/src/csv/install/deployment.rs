//! Deciding what one Deployment needs.

use jiff::SignedDuration;
use olm_api::{hash, names};
use serde_json::{Value, json};

use super::{Drift, InstallKind, Installer, serving::Serving, template};
use crate::{
    Action, Blocker, Kind, Meta, Rollout, Warning, Write,
    fields::selector_digest,
    plan::{Applied, Desired, Mode},
    settings::APPLIED,
    view::{DEPLOYMENT, DeploymentEntry, DeploymentState, Readiness},
};

/// What is wanted of one Deployment.
struct Draft {
    wanted: Desired,
    spec: Value,
    /// For upstream's label, whose value we cannot reproduce and never compare.
    spec_hash: String,
    applied: Applied,
}

impl Installer<'_> {
    pub(super) fn deployment(&mut self, entry: &DeploymentEntry, serving: Option<&Serving>) {
        let name = &entry.name;
        let draft = self.draft(entry, serving);
        let deadline = SignedDuration::from_secs(draft.spec["progressDeadlineSeconds"].as_i64().unwrap_or(0));
        self.found.longest_deadline = self.found.longest_deadline.max(deadline);

        let live = self.inputs.get(DEPLOYMENT, self.csv.namespace(), name);
        let readiness = match live.as_ref().and_then(|live| Some((&live.meta, live.state.as_deref()?))) {
            None => {
                self.found.drift.push(Drift::Missing(
                    InstallKind::Deployment,
                    format!("installing: missing deployment with name={name}"),
                ));
                self.roll(name, Write::new(draft.wanted.target.clone(), Action::Create(self.new_object(&draft))));
                Readiness::Unobserved
            }
            Some((meta, _)) if meta.is_deleting() => {
                Readiness::Waiting(format!("deployment {name:?} is being deleted"), None)
            }
            Some((meta, state)) => self.existing(draft, meta, state),
        };
        self.found.deployments.push((name.clone(), readiness));
    }

    fn draft(&self, entry: &DeploymentEntry, serving: Option<&Serving>) -> Draft {
        let spec = template::render(self.csv, entry, serving, &self.overrides);
        let mut wanted = Desired::new(Kind::Deployment, self.csv.namespace(), &entry.name)
            .labelled_for(&self.csv.meta)
            .owned_by(&self.csv.meta)
            .inherit(entry.label.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        wanted.annotations = self.overrides.annotations(Some(entry));
        let spec_hash = hash::base62_sha224(spec.to_string());
        let whole = json!([spec_hash, entry.label, wanted.annotations]).to_string();
        let applied = Applied::new(&hash::base62_sha224(whole), spec["replicas"].as_i64());
        Draft { wanted, spec, spec_hash, applied }
    }

    fn new_object(&self, draft: &Draft) -> Value {
        let wanted = draft.wanted.clone().label(names::DEPLOYMENT_SPEC_HASH, &draft.spec_hash);
        wanted.label(APPLIED, draft.applied.at(1).to_string()).object(self.inputs, &json!({"spec": draft.spec}))
    }

    fn roll(&mut self, name: &str, write: Write) {
        self.found.rolling.get_or_insert_with(|| name.into());
        self.found.writes.push(write);
    }

    fn existing(&mut self, draft: Draft, live: &Meta, state: &DeploymentState) -> Readiness {
        let stored = live.label(APPLIED).and_then(Applied::parse);
        if !live.is_labelled_for(&self.csv.meta)
            || stored.as_ref().is_some_and(|stored| stored.hash != draft.applied.hash)
        {
            self.change(draft, live, state);
            return Readiness::Unobserved;
        }

        let mut edits = state.fields.lacks(&draft.spec);
        edits.retain(|path| path != ".replicas");
        let (kept, edits): (Vec<_>, Vec<_>) = edits.into_iter().partition(|path| state.kept_edits.contains(path));
        if !kept.is_empty() {
            let paths = kept.iter().map(|path| format!("spec{path}")).collect::<Vec<_>>().join(", ");
            let step = "move the edit into the CSV or its Subscription: the next change to either undoes it";
            self.found.notes.push(Blocker::new(live.target(), format!("keeps an earlier edit to {paths}"), step));
        }
        // While the Deployment is at the generation that our write made, any difference comes from admission and is no
        // edit.
        let written = stored.as_ref().map(|stored| stored.generation);
        if !edits.is_empty() && written.is_none() {
            self.found.writes.push(self.rollout(draft, Mode::Adopt(edits)));
        } else if !edits.is_empty() && written.is_some_and(|written| state.generation > written) {
            let warning = Some(self.reverted(&edits));
            self.found.writes.push(Write { warning, ..self.rollout(draft, Mode::PutBack) });
        } else {
            let generation = written.map_or(state.generation, |written| written.min(state.generation));
            let wanted = draft.wanted.label(APPLIED, draft.applied.at(generation).to_string());
            self.found.writes.extend(wanted.correct(live, None));
        }
        state.rollout.clone()
    }

    /// Tells whoever edited the Deployment why the edit did not last.
    fn reverted(&self, edits: &[String]) -> Warning {
        const MOST_NAMED: usize = 3;
        let mut paths = edits.iter().take(MOST_NAMED).map(|path| format!("spec{path}")).collect::<Vec<_>>().join(", ");
        if edits.len() > MOST_NAMED {
            paths += &format!(" and {} more", edits.len() - MOST_NAMED);
        }
        let csv = self.csv.name();
        let message =
            format!("Put back {paths} as the CSV {csv} has it. Change that CSV or its Subscription's config instead");
        Warning { reason: "EditReverted", message }
    }

    fn change(&mut self, draft: Draft, live: &Meta, state: &DeploymentState) {
        let old = live.label(names::DEPLOYMENT_SPEC_HASH).unwrap_or_default();
        let new = &draft.spec_hash;
        self.found
            .drift
            .push(Drift::Outdated(format!("installing: deployment changed old hash={old}, new hash={new}")));
        if selector_digest(&draft.spec["selector"]) == state.selector_digest {
            return self.roll(live.name(), self.rollout(draft, Mode::Change));
        }
        // A selector cannot change, so the Deployment must be recreated. Delete the running Deployment only once the
        // server would accept the new Deployment.
        self.roll(live.name(), Write::new(live.target(), Action::Vet(self.new_object(&draft))));
        self.found.writes.extend(Write::delete(live));
    }

    fn rollout(&self, draft: Draft, mode: Mode) -> Write {
        let Draft { wanted, spec, spec_hash, applied } = draft;
        let target = wanted.target.clone();
        let extra_annotations = self.inputs.settings.annotations.component("deployment");
        Write::new(
            target,
            Action::Rollout(Box::new(Rollout { wanted, spec, spec_hash, applied, extra_annotations, mode })),
        )
    }
}
