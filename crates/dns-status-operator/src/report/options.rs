//! What the command line says for the `kubernetes` profile.

use annotations::AnnotationsSpec;

use super::replicas::Delays;
use crate::{discovery::Overrides, plan::Pace, probe::ProbeArgs};

pub struct Options {
    pub discovery: Overrides,
    pub probes: ProbeArgs,
    pub pace: Pace,
    pub delays: Delays,
    /// Where the agents run, if there are any.
    pub agent_namespace: Option<String>,
    pub annotations: AnnotationsSpec,
}
