//! How a subcommand ends when it does not succeed.

use std::process::ExitCode;

use crate::terminal;

/// The exit statuses, which scripts rely on. clap takes 2 for a wrong command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The cluster could not be used, the operator failed, or there is no such operator.
    Failed = 1,
    /// A bundle cannot be read, or would fail on any cluster.
    BadBundle = 3,
    /// Going on would be unsafe or pointless.
    Refused = 4,
    /// `--timeout` passed.
    TimedOut = 5,
    /// Ctrl-C.
    Interrupted = 130,
}

/// A status, a headline and one line for each cause.
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    headline: String,
    causes: Vec<String>,
}

impl Failure {
    pub fn new(exit: Exit, headline: impl Into<String>) -> Self {
        Self { exit, headline: headline.into(), causes: Vec::new() }
    }

    pub fn because(mut self, causes: impl IntoIterator<Item = String>) -> Self {
        self.causes.extend(causes);
        self
    }

    /// Passes if there is no reason to refuse.
    pub fn refuse(action: &str, reasons: Vec<String>) -> Result<(), Self> {
        if reasons.is_empty() {
            Ok(())
        } else {
            Err(Self::new(Exit::Refused, format!("cannot {action}")).because(reasons))
        }
    }

    pub fn report(self) -> ExitCode {
        terminal::error(&self.headline, &self.causes);
        ExitCode::from(self.exit as u8)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(Exit::Failed, format!("{error:#}"))
    }
}
