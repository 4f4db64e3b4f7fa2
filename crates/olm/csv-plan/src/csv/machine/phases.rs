//! Where a CSV goes from each phase. In each function the first case that applies wins.

use jiff::SignedDuration;
use olm_api::csv::{Phase, Reason};

use super::PhaseMachine;
use crate::{
    Blocker, Fallback,
    csv::{
        conflicts,
        health::{self, Health},
        install::{self, Certificates},
        operator_condition, validation,
    },
    group,
    plan::CsvState,
    rbac,
    timing::after,
};

const INSTALL_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

impl PhaseMachine<'_> {
    pub(super) fn pending(&mut self) -> CsvState {
        let inputs = self.inputs;
        let csv = self.csv;
        let chain = self.chain;
        // Only a CSV that is not yet installed can be held. After the upgrade, the operator that set the condition is
        // gone and could not lift the hold.
        let is_newcomer = !inputs.is_installed(csv);
        if is_newcomer && let Some((message, blocker)) = chain.upgrade_hold(inputs) {
            let message = format!("operator is not upgradeable: {message}");
            return pending(Reason::OperatorConditionNotUpgradeable, message).because([blocker]);
        }
        if let Some(state) = validation::strategy(csv) {
            return state;
        }
        let unmet = self.unmet();
        if !unmet.is_empty() {
            return pending(Reason::RequirementsNotMet, "one or more requirements couldn't be found").because(unmet);
        }
        if is_newcomer && let Some(cycle) = &chain.cycle {
            let problem = format!("is in a cycle of spec.replaces with {}", cycle.join(", "));
            return unchecked().because([Blocker::new(
                csv.meta.target(),
                problem,
                "remove spec.replaces from the oldest",
            )]);
        }
        if let Some(state) = self.admission() {
            return state;
        }
        let in_the_way = chain.ancestors.iter().find(|old| !matches!(old.phase, Phase::Replacing | Phase::Deleting));
        if is_newcomer && let Some(old) = in_the_way {
            let state = if old.is_paused() { "is paused" } else { "has yet to finish its own install" };
            let blocker =
                Blocker::new(old.meta.target(), format!("comes first and {state}"), "see what that CSV waits for");
            return unchecked().because([blocker]);
        }
        if let Some(blocker) = group::missing_account(inputs, self.group) {
            return unchecked().because([blocker]);
        }
        CsvState::new(Phase::InstallReady, Reason::AllRequirementsMet, "all requirements found, attempting install")
    }

    pub(super) fn install(&mut self) -> CsvState {
        if let Some(state) = self.objection() {
            return state;
        }
        if group::missing_account(self.inputs, self.group).is_some() {
            return unchecked();
        }
        let mut writes = self.installation().writes.clone();
        writes.extend(install::old_style_removals(self.inputs, self.csv));
        // Two CSVs that want the same CRD or name must not both find it free.
        self.plan.exclusive = !writes.is_empty() && conflicts::is_contested(self.csv, self.chain);
        self.unmet();
        let mut before = self.progress.clone();
        before.status.requirement_status = self.requirements.get().map(|all| all.statuses.clone()).unwrap_or_default();
        self.plan.fallback = Some(Fallback { progress: before, writes: writes.len() });

        self.installed = !writes.is_empty();
        self.plan.writes = writes;
        started()
    }

    pub(super) fn installing(&mut self) -> CsvState {
        let waiting = |message: String| CsvState::new(Phase::Installing, Reason::InstallWaiting, message);
        if self.installed {
            // What we have just written is not in this snapshot. Our status write brings us back to look at it.
            return self
                .installation()
                .rolling
                .as_deref()
                .map_or_else(started, |name| waiting(health::unobserved(name)));
        }
        if let Some(state) = self.objection() {
            return state;
        }
        let unmet = self.unmet();
        match self.installation().certificates {
            Certificates::Missing => return bad_install(),
            Certificates::Due => return needs_rotation("CSV owns resources that require a cert refresh"),
            Certificates::Fresh => {}
        }
        match self.health() {
            Health::Healthy => self.success(),
            Health::Outdated(message) | Health::Incomplete(message) => {
                CsvState::new(Phase::InstallReady, Reason::InstallWaiting, message)
            }
            Health::Broken(state) => state,
            Health::Waiting(wait) | Health::Undecided(wait) => {
                let causes: Vec<_> = self.pod_trouble().into_iter().chain(unmet).collect();
                let start = self.progress.since().max(self.inputs.settings.started);
                let timeout = self.installation().longest_deadline.max(INSTALL_TIMEOUT);
                if self.plan.has_elapsed(start, timeout, self.inputs.now) {
                    timed_out(wait, causes)
                } else {
                    wait.explain(waiting(wait.message.clone()), causes)
                }
            }
        }
    }

    pub(super) fn succeeded(&mut self) -> CsvState {
        if let Some(state) = self.objection() {
            return state;
        }
        let unmet = self.unmet();
        let installation = self.installation();
        if !installation.api_faults.is_empty() {
            return failed(Reason::ApiServiceResourceIssue, installation.api_faults.join(", "));
        }
        if installation.certificates == Certificates::Due {
            return needs_rotation("CSV owns resources that require a cert refresh");
        }
        if !unmet.is_empty() {
            return failed(Reason::RequirementsNotMet, "requirements no longer met").because(unmet);
        }
        if installation.certificates == Certificates::Missing {
            return bad_install();
        }
        match self.health() {
            Health::Healthy | Health::Undecided(_) => self.success(),
            Health::Outdated(message) => CsvState::new(Phase::InstallReady, Reason::ComponentUnhealthy, message),
            Health::Broken(state) => state,
            Health::Incomplete(message) => failed(Reason::ComponentUnhealthy, message),
            Health::Waiting(wait) if wait.is_api && health::is_disrupted(self.inputs, self.csv, &mut self.plan) => {
                self.success()
            }
            Health::Waiting(wait) => failed(Reason::ComponentUnhealthy, wait.message),
        }
    }

    pub(super) fn failed(&mut self) -> CsvState {
        let reason = self.progress.status.reason;
        if let Some(message) = group::recovery(reason) {
            return pending(Reason::RequirementsUnknown, message);
        }
        if let Some(state) = validation::strategy(self.csv) {
            return state;
        }
        let unmet = self.unmet();
        if !unmet.is_empty() {
            return pending(Reason::RequirementsNotMet, "requirements not met").because(unmet);
        }
        if let Some(state) = self.admission() {
            return state;
        }
        if reason == Reason::InstallComponentFailedNoRetry {
            return pending(Reason::DetectedClusterChange, "Cluster resources changed state");
        }
        let installation = self.installation();
        if !installation.api_faults.is_empty() {
            return pending(Reason::ApiServiceResourcesNeedReinstall, installation.api_faults.join(", "));
        }
        match installation.certificates {
            Certificates::Due => return needs_rotation("owned APIServices need cert refresh"),
            Certificates::Missing => return bad_install(),
            Certificates::Fresh => {}
        }
        match self.health() {
            Health::Healthy => self.success(),
            Health::Outdated(message) => CsvState::new(Phase::InstallReady, Reason::NeedsReinstall, message),
            Health::Broken(state) => state,
            // Installing the same again would only start the same wait.
            Health::Waiting(wait) | Health::Undecided(wait) if reason == Reason::InstallCheckFailed => {
                timed_out(wait, self.pod_trouble())
            }
            Health::Waiting(wait) | Health::Undecided(wait) => pending(Reason::NeedsReinstall, wait.message),
            Health::Incomplete(message) => pending(Reason::NeedsReinstall, message),
        }
    }

    /// What bars an install in any phase.
    fn objection(&self) -> Option<CsvState> {
        validation::strategy(self.csv)
            .or_else(|| validation::webhooks(self.inputs, self.csv))
            .or_else(|| conflicts::taken_names(self.inputs, self.csv, self.chain))
    }

    /// What bars an install once requirements are met, in upstream's order.
    fn admission(&self) -> Option<CsvState> {
        validation::webhooks(self.inputs, self.csv)
            .or_else(|| conflicts::crd_conflict(self.inputs, self.csv, self.chain))
            .or_else(|| conflicts::taken_names(self.inputs, self.csv, self.chain))
    }

    fn health(&mut self) -> Health {
        let (health, recheck) = health::check(self.inputs, self.csv, self.installation());
        recheck.into_iter().for_each(|period| self.plan.wake_at(after(self.inputs.now, period)));
        match health {
            Health::Broken(state) => Health::Broken(state.because(self.pod_trouble())),
            other => other,
        }
    }

    fn success(&self) -> CsvState {
        let inputs = self.inputs;
        let csv = self.csv;
        let mut notes = self.installation().notes.clone();
        notes.extend(rbac::missing_in_targets(inputs, csv, &self.group.targets));
        notes.extend(operator_condition::clash(inputs, csv));
        notes.extend(self.chain.rollback_note(inputs, csv));
        CsvState::new(Phase::Succeeded, Reason::InstallSucceeded, "install strategy completed with no errors")
            .because(notes)
    }
}

fn pending(reason: Reason, message: impl Into<String>) -> CsvState {
    CsvState::new(Phase::Pending, reason, message)
}

fn failed(reason: Reason, message: impl Into<String>) -> CsvState {
    CsvState::new(Phase::Failed, reason, message)
}

pub(super) fn unchecked() -> CsvState {
    pending(Reason::RequirementsUnknown, "requirements not yet checked")
}

fn bad_install() -> CsvState {
    pending(Reason::NeedsReinstall, "calculated deployment install is bad")
}

fn started() -> CsvState {
    CsvState::new(Phase::Installing, Reason::InstallSucceeded, "waiting for install components to report healthy")
}

fn needs_rotation(message: &str) -> CsvState {
    pending(Reason::NeedsCertRotation, message)
}

fn timed_out(wait: health::Wait, causes: Vec<Blocker>) -> CsvState {
    failed(Reason::InstallCheckFailed, "install timeout").because([wait.blocker].into_iter().chain(causes))
}
