//! Why a step could not run.

use olm_subscription_plan::install_plan::StepFailure;

/// The planner's [`StepFailure`], with the conversions from what a run can meet.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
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

impl From<Failure> for StepFailure {
    fn from(Failure { message, is_forbidden }: Failure) -> Self {
        Self { message, is_forbidden }
    }
}

impl Failure {
    pub fn context(self, what: &str) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}
