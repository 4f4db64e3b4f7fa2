//! What a pass over a plan's steps means for its phase and its condition.

use std::time::Duration;

use jiff::Timestamp;
use olm_api::install_plan::{InstallPlanStatus, PlanCondition, PlanPhase};

use crate::timing;

/// The type of a plan's one condition.
pub const INSTALLED: &str = "Installed";
const CHECK_FAILED: &str = "InstallCheckFailed";
const MESSAGE_CHARS: usize = 8_000;

/// Why a step could not run.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    /// The account lacks a right. That never fails the plan, since an admin may be about to grant it.
    pub is_forbidden: bool,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, is_forbidden: false }
    }
}

impl From<reconciler::Error> for Failure {
    fn from(error: reconciler::Error) -> Self {
        Self { is_forbidden: error.cause == reconciler::Cause::Forbidden, message: error.message }
    }
}

impl Failure {
    pub fn context(self, what: &str) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

/// Why the OperatorGroups hold the plan, if its status says that they do.
pub fn held_for(status: &InstallPlanStatus) -> Option<&String> {
    status.conditions.iter().find(|it| it.type_ == INSTALLED && it.reason == CHECK_FAILED).map(|it| &it.message)
}

pub fn hold(status: &mut InstallPlanStatus, message: &str, now: Timestamp) {
    set_installed(status, false, CHECK_FAILED, message, now);
}

pub fn release(status: &mut InstallPlanStatus, now: Timestamp) {
    if held_for(status).is_some() {
        set_installed(status, false, "Unknown", "", now);
    }
}

/// A plan that has shown as Failed stays so until it completes, so that nobody who polls it sees it flicker.
pub fn conclude(status: &mut InstallPlanStatus, failure: Option<Failure>, timeout: Duration, now: Timestamp) {
    release(status, now);
    let started = status.start_time.get_or_insert(timing::stored(now)).0;
    let had_failed = status.phase == PlanPhase::Failed;
    if !had_failed {
        status.phase = PlanPhase::Installing;
    }
    match failure {
        None if status.plan.iter().all(|step| step.status.is_done()) => {
            (status.phase, status.message) = (PlanPhase::Complete, String::new());
            set_installed(status, true, "", "", now);
        }
        None if had_failed => {}
        None => status.message.clear(),
        Some(Failure { message, is_forbidden }) => {
            let message: String = message.chars().take(MESSAGE_CHARS).collect();
            if had_failed || (!is_forbidden && timing::elapsed(started, now) >= timeout) {
                set_installed(status, false, "InstallComponentFailed", &message, now);
                (status.phase, status.message) = (PlanPhase::Failed, message);
            } else {
                status.message = format!("retrying execution due to error: {message}");
            }
        }
    }
}

fn set_installed(status: &mut InstallPlanStatus, holds: bool, reason: &str, message: &str, now: Timestamp) {
    let stored = status.conditions.iter().position(|condition| condition.type_ == INSTALLED);
    let before = stored.map(|index| status.conditions.remove(index)).unwrap_or_default();
    let mut condition: PlanCondition = before.clone();
    (condition.type_, condition.status) = (INSTALLED.into(), conditions::Status::from(holds).to_string());
    (condition.reason, condition.message) = (reason.into(), message.into());
    if condition != before {
        condition.last_update_time = Some(timing::stored(now));
    }
    if condition.status != before.status {
        condition.last_transition_time = Some(timing::stored(now));
    }
    status.conditions.push(condition);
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
            let failure = failure.map(|is_forbidden| Failure { message: "no".into(), is_forbidden });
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
