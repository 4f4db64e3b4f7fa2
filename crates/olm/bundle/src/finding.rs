//! What is wrong with a bundle, and where.

use std::fmt;

use serde::Serialize;

/// Whether a finding stops an install.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The bundle cannot be installed.
    Error,
    /// It can, but perhaps not as its author meant.
    Warning,
}

/// One problem. Its text quotes the bundle, so escape it before it reaches a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// The file, or the bundle as a whole.
    pub file: String,
    /// The line, counted from 1.
    pub line: Option<u64>,
    /// Whether it stops an install.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
}

impl Finding {
    pub(crate) fn new(severity: Severity, file: String, line: Option<u64>, message: impl Into<String>) -> Self {
        Self { file, line, severity, message: message.into() }
    }

    /// Whether it stops an install.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// `file:line: message`, which editors can jump to.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}
