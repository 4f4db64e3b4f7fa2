//! What the process knows from its own pulling of bundles.

use jiff::Timestamp;

/// The process's own pull of one bundle.
#[derive(Clone, Debug)]
pub struct PullView {
    /// How far it has got.
    pub state: PullState,
    /// When it reached that state.
    pub since: Timestamp,
    /// The UID of the source whose secrets it uses.
    pub source_uid: Option<String>,
    /// The generation of that source.
    pub source_generation: Option<i64>,
    /// How many tries have failed.
    pub failures: u32,
    /// Why the last of them did.
    pub last_failure: Option<String>,
}

/// How far a pull has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    /// It is under way.
    Running,
    /// The bundle is in memory, and has yet to be written.
    Pulled,
    /// It has failed.
    Failed,
}
