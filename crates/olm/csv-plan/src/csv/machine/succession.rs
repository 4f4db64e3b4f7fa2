//! Giving way to a successor.

use jiff::SignedDuration;
use olm_api::{
    csv::{Phase, Reason},
    group::UpgradeStrategy,
};

use super::{PhaseMachine, group_admitting, phases::unchecked};
use crate::{
    Blocker,
    csv::{ReplacementChain, conflicts, requirements::Requirements, validation},
    group,
    plan::CsvState,
    timing::after,
    view::{CRD, Csv, INSTALL_PLAN, View},
};

/// How long an install holds up a successor that a person, and not a Subscription, asked for.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

impl PhaseMachine<'_> {
    /// Whether to let a successor take over now.
    ///
    /// A version that has run stays in charge, and is repaired, until a successor can run. A version that is on its way up
    /// gets its turn, since it may have data to migrate. A version that cannot get there gives way, since the next
    /// version is often the fix.
    pub(super) fn yields(&mut self) -> bool {
        let inputs = self.inputs;
        let csv = self.csv;
        let chain = self.chain;
        if chain.descendants.is_empty() {
            return false;
        }
        if chain.descendants.iter().any(|next| next.has_run || inputs.is_installed(next)) {
            return true;
        }
        if csv.has_run || self.progress.status.phase == Phase::Succeeded {
            return self.has_lost_its_crds() || chain.descendants.iter().any(|next| self.can_run(next));
        }
        match self.progress.status.phase {
            Phase::Failed => true,
            Phase::Pending => {
                let is_blocked = csv.phase == Phase::Pending
                    && (chain.cycle.is_some()
                        || group::missing_account(inputs, self.group).is_some()
                        || (validation::strategy(csv).is_none() && !self.unmet().is_empty()));
                is_blocked && self.running_install_plan().is_none()
            }
            Phase::Installing if !self.installed => {
                validation::strategy(csv).is_some()
                    || !self.pod_trouble().is_empty()
                    || (chain.subscription(inputs, csv).is_none()
                        && self.plan.has_elapsed(self.progress.since(), PATIENCE, inputs.now))
            }
            _ => false,
        }
    }

    /// Whether nothing but its predecessors keeps a successor from being installed.
    fn can_run(&mut self, next: &View<Csv>) -> bool {
        let inputs = self.inputs;
        let chain = ReplacementChain::of(inputs, next);
        let is_barred = next.is_paused()
            || group_admitting(inputs, next).is_none()
            || chain.upgrade_hold(inputs).is_some()
            || validation::strategy(next).is_some()
            || validation::webhooks(inputs, next).is_some();
        if is_barred {
            return false;
        }
        let requirements = Requirements::check(inputs, next, &chain);
        if let Some(period) = requirements.recheck {
            self.plan.wake_at(after(inputs.now, period));
        }
        if !requirements.unmet.is_empty() {
            return false;
        }
        let is_taken = conflicts::taken_names(inputs, next, &chain).is_some();
        if is_taken {
            self.plan.wake_at(after(inputs.now, conflicts::RECHECK));
        }
        !is_taken
    }

    /// Whether an upgrade has changed an owned CRD so that the CRD no longer serves the version that this CSV needs.
    fn has_lost_its_crds(&self) -> bool {
        self.csv.spec.crds.owned.iter().any(|owned| {
            let Some(crd) = self.inputs.get(CRD, "", &owned.name) else { return false };
            !crd.served.contains(&owned.version) && self.chain.descendants.iter().any(|next| crd.came_with(&next.meta))
        })
    }

    /// The InstallPlan that is still creating this CSV's objects, and would create the CSV again if it went.
    fn running_install_plan(&self) -> Option<Blocker> {
        let plans = self.inputs.within(INSTALL_PLAN, self.csv.namespace());
        let plan = plans.iter().find(|plan| plan.installing.iter().any(|name| name == self.csv.name()))?;
        Some(Blocker::new(
            plan.meta.target(),
            "is still installing it",
            "see what the catalog operator reports on that plan",
        ))
    }

    fn is_fail_forward(&self) -> bool {
        self.group.spec.upgrade_strategy == UpgradeStrategy::TechPreviewUnsafeFailForward
    }

    pub(super) fn being_replaced(&self) -> CsvState {
        const FAIL_FORWARD: &str = "Fail Forward is enabled, allowing Failed csv to be replaced by csv";
        let status = &self.progress.status;
        let mut newest_first =
            [status.phase].into_iter().chain(status.conditions.iter().rev().map(|entry| entry.phase));
        let had_failed = newest_first.find(|phase| *phase != Phase::Replacing) == Some(Phase::Failed);
        let fails_forward = self.is_fail_forward() && had_failed;
        let successors = self.chain.descendants.iter().filter(|next| next.spec.replaces == self.csv.name());
        let names = successors.map(|next| next.name()).collect::<Vec<_>>().join(", ");
        let message = format!("{}: {names}", if fails_forward { FAIL_FORWARD } else { "being replaced by csv" });
        let state = CsvState::new(Phase::Replacing, Reason::BeingReplaced, message);
        let Some(last) = self.chain.descendants.last() else { return state };
        let step = "see what that CSV waits for; to go back, run `olm-operator rollback`, or with no Subscription delete that CSV";
        state.meaning(Blocker::new(last.meta.target(), "has yet to succeed", step))
    }

    pub(super) fn replacing(&self) -> CsvState {
        let ReplacementChain { ancestors, descendants, .. } = self.chain;
        let is_last = |csv: &View<Csv>| !descendants.iter().any(|next| next.spec.replaces == csv.name());
        let is_superseded =
            || descendants.iter().any(|next| next.has_run && (!self.is_fail_forward() || is_last(next)));
        if descendants.is_empty() {
            return unchecked();
        }
        // The oldest CSV is deleted first, so that the chain never breaks in the middle.
        if !ancestors.is_empty() || !is_superseded() {
            return self.being_replaced();
        }
        match self.running_install_plan() {
            Some(plan) => CsvState { blockers: Vec::new(), ..self.being_replaced() }.because([plan]),
            None => replaced(),
        }
    }
}

pub(super) fn replaced() -> CsvState {
    let message = "has been replaced by a newer ClusterServiceVersion that has successfully installed.";
    CsvState::new(Phase::Deleting, Reason::Replaced, message)
}
