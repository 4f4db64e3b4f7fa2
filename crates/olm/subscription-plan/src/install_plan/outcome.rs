//! What a pass over a plan's steps means for its phase and its condition.

use std::time::Duration;

use jiff::Timestamp;
use olm_api::{
    install_plan::{INSTALLED, InstallPlanStatus, PlanCondition, PlanPhase},
    subscription::Reason,
    text,
};

use crate::timing;

const MESSAGE_CHARS: usize = 8_000;

/// Why a step could not run.
#[derive(Debug)]
pub struct StepFailure {
    /// The cause, for people.
    pub message: String,
    /// Whether the plan waits and never fails, as when the account lacks a right that an admin may be about to grant.
    pub can_wait: bool,
}

impl From<String> for StepFailure {
    fn from(message: String) -> Self {
        Self { message, can_wait: false }
    }
}

/// Why no step may run, if the plan's status says so.
pub fn held_for(status: &InstallPlanStatus) -> Option<&String> {
    let installed = status.installed()?;
    (installed.reason.parse() == Ok(Reason::InstallCheckFailed)).then_some(&installed.message)
}

/// Says in a plan's status why no step may run.
pub fn hold(status: &mut InstallPlanStatus, message: &str, now: Timestamp) {
    set_installed(status, false, Reason::InstallCheckFailed.into(), message, now);
}

/// Takes back what [`hold`] has said.
pub fn release(status: &mut InstallPlanStatus, now: Timestamp) {
    if held_for(status).is_some() {
        set_installed(status, false, "Unknown", "", now);
    }
}

/// Sets the phase after a run. A plan that has shown as Failed stays so until it completes, so that nobody
/// who polls it sees it flicker.
pub fn conclude(status: &mut InstallPlanStatus, failure: Option<StepFailure>, timeout: Duration, now: Timestamp) {
    release(status, now);
    let started = status.start_time.get_or_insert(timing::stored(now)).0;
    let had_failed = status.phase == PlanPhase::Failed;
    if !had_failed {
        status.phase = PlanPhase::Installing;
    }
    match failure {
        None if status.plan.iter().all(|step| step.status.is_done()) => {
            status.phase = PlanPhase::Complete;
            status.message.clear();
            set_installed(status, true, "", "", now);
        }
        None if had_failed => {}
        None => status.message.clear(),
        Some(StepFailure { message, can_wait }) => {
            let message = text::message(&message, MESSAGE_CHARS);
            if had_failed || (!can_wait && timing::elapsed(started, now) >= timeout) {
                set_installed(status, false, Reason::InstallComponentFailed.into(), &message, now);
                status.phase = PlanPhase::Failed;
                status.message = message;
            } else {
                status.message = format!("retrying execution due to error: {message}");
            }
        }
    }
}

fn set_installed(status: &mut InstallPlanStatus, holds: bool, reason: &str, message: &str, now: Timestamp) {
    let condition = PlanCondition {
        type_: INSTALLED.into(),
        status: conditions::Status::from(holds).to_string(),
        reason: reason.into(),
        message: message.into(),
        last_update_time: Some(timing::stored(now)),
        last_transition_time: Some(timing::stored(now)),
    };
    let says_the_same = |stored: &PlanCondition| {
        stored.status == condition.status && stored.reason == reason && stored.message == message
    };
    if !status.installed().is_some_and(says_the_same) {
        conditions::set(&mut status.conditions, condition);
    }
}

#[cfg(test)]
mod tests {
    use olm_api::install_plan::{Step, StepStatus};

    use super::*;

    #[test]
    fn a_failure_shows_after_the_timeout_and_until_the_plan_completes() {
        let mut status = InstallPlanStatus::default();
        status.plan.push(Step::default());
        let pass = |status: &mut InstallPlanStatus, second, failure: Option<bool>| {
            let failure = failure.map(|can_wait| StepFailure { message: "no".into(), can_wait });
            conclude(status, failure, Duration::from_secs(60), Timestamp::from_second(second).unwrap());
            status.phase
        };
        assert_eq!(pass(&mut status, 0, Some(false)), PlanPhase::Installing);
        assert_eq!(status.message, "retrying execution due to error: no");
        assert_eq!(pass(&mut status, 100, Some(true)), PlanPhase::Installing);
        assert_eq!(pass(&mut status, 101, Some(false)), PlanPhase::Failed);

        let failed = status.clone();
        pass(&mut status, 500, Some(false));
        assert_eq!(status, failed, "the same failure again writes nothing");

        status.plan[0].status = StepStatus::Created;
        assert_eq!(pass(&mut status, 600, None), PlanPhase::Complete);
        assert_eq!((status.message.as_str(), status.conditions[0].status.as_str()), ("", "True"));
    }
}
