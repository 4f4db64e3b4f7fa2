//! What is wrong with a catalog, and where.

use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::limits;

/// Why a catalog, or a bundle's content, cannot be had at all.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder or file cannot be read.
    #[error("cannot read {path}")]
    Read {
        /// Its name.
        path: String,
        /// The cause.
        source: io::Error,
    },
    /// The catalog is past a limit.
    #[error("the catalog is larger than the limit of {0}")]
    TooLarge(String),
    /// The catalog takes more memory than its reader was given.
    #[error("the catalog is larger than the limit of {} MiB of names and properties", limit / limits::MIB)]
    TooMuchToKeep {
        /// The limit, in bytes.
        limit: usize,
    },
    /// Other catalogs hold the memory that reading this catalog needs.
    #[error("the catalog has to wait for memory, which other catalogs are using while they are read")]
    Busy,
    /// The temporary file cannot be written or read.
    #[error("cannot use a temporary file for the catalog's content; TMPDIR names its folder")]
    Store(#[source] io::Error),
    /// The catalog was read with a [`Keep`](crate::Keep) that leaves this content out.
    #[error("the content of {0} was not kept")]
    NotKept(String),
    /// A ConfigMap, a file of objects or a bundle's content is not what it should be.
    #[error("{0}")]
    Malformed(String),
    /// The server failed, or its answer was cut short.
    #[error("failed to {action}: {cause}")]
    Server {
        /// What was asked of it, such as `list bundles`.
        action: &'static str,
        /// What went wrong.
        cause: String,
    },
}

/// What a problem costs, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    /// A file, package or channel cannot be used.
    Unusable,
    /// opm refuses the whole catalog for it, but nothing is lost here.
    Refused,
    /// The catalog works, though perhaps not as its author meant.
    Warning,
}

/// One fault in a catalog. Its text quotes the catalog, so escape it before it reaches a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    /// The file or the ConfigMap's key. It is empty for a catalog that came from a server.
    pub file: String,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// The package concerned, if that is known.
    pub package: Option<String>,
    /// What it costs.
    pub impact: Impact,
    /// What is wrong.
    pub message: String,
}

/// `file:line: package name: message`, which editors can jump to.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: ", self.file)?,
            None if self.file.is_empty() => {}
            None => write!(f, "{}: ", self.file)?,
        }
        if let Some(package) = &self.package {
            write!(f, "package {package}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Where an object of a catalog begins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub file: Arc<str>,
    /// 0 where there are no lines.
    pub line: u32,
}

impl Origin {
    pub fn problem(&self, impact: Impact, package: Option<&str>, message: impl fmt::Display) -> Problem {
        Problem {
            file: self.file.to_string(),
            line: (self.line > 0).then_some(self.line),
            package: package.map(shortened),
            impact,
            message: shortened(&message.to_string()),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 { write!(f, "{}:{}", self.file, self.line) } else { f.write_str(&self.file) }
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(limits::MESSAGE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A bounded list of problems, in which warnings cannot crowd out errors.
#[derive(Default)]
pub(crate) struct Problems {
    listed: Vec<Problem>,
    counts: [usize; 3],
}

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        let count = &mut self.counts[problem.impact as usize];
        *count += 1;
        if *count <= limits::PROBLEMS {
            self.listed.push(problem);
        } else if *count == limits::PROBLEMS + 1 {
            let message = format!("only the first {} problems of this weight are listed", limits::PROBLEMS);
            self.listed.push(Problem { package: None, message, ..problem });
        }
    }

    /// The problems by file and line.
    pub fn sorted(mut self) -> Vec<Problem> {
        self.listed.sort();
        self.listed.dedup();
        self.listed
    }
}
