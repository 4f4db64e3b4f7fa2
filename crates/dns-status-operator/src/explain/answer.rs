//! What `explain` prints.

use serde::Serialize;

use super::{lookup::Query, resolver::Resolver};
use crate::one_shot::Health;

/// Something that keeps a pod from using cluster DNS, or keeps us from telling.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    pub verdict: Health,
    pub object: String,
    pub problem: String,
    pub next_step: String,
}

impl Cause {
    pub fn faulty(object: impl Into<String>, problem: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { verdict: Health::Faulty, object: object.into(), problem: problem.into(), next_step: next_step.into() }
    }

    pub fn unknown(object: impl Into<String>, problem: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { verdict: Health::Unknown, ..Self::faulty(object, problem, next_step) }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let next_step = self.next_step.lines().map(|line| format!("  {line}"));
        std::iter::once(format!("- {}: {}", self.object, self.problem)).chain(next_step)
    }
}

pub fn worst(causes: &[Cause]) -> Health {
    causes.iter().map(|cause| cause.verdict).max().unwrap_or(Health::Healthy)
}

/// A workload of which some pod is cut off, or may be.
#[derive(Debug, Serialize)]
pub struct Workload {
    pub namespace: String,
    /// As Kind/name.
    pub workload: String,
    /// The pod that the causes are about.
    pub pod: String,
    pub verdict: Health,
    pub causes: Vec<Cause>,
}

#[derive(Debug, Default, Serialize)]
pub struct Answer {
    pub verdict: Health,
    /// As namespace/name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolver: Option<Resolver>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<Query>,
    /// In a list of workloads, the causes that concern all of them.
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workloads: Option<Vec<Workload>>,
    /// What is no fault, but worth knowing.
    pub notes: Vec<String>,
}

impl Answer {
    pub fn of(causes: Vec<Cause>) -> Self {
        Self { verdict: worst(&causes), causes, ..Self::default() }
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        if let Some(resolver) = &self.resolver {
            lines.extend(resolver.lines());
            lines.push(String::new());
        }
        if !self.queries.is_empty() {
            let width = self.queries.iter().map(|query| query.name.len()).max().unwrap_or(0).max("QUERY".len());
            lines.push(format!("{:width$}  FINDS", "QUERY"));
            lines.extend(self.queries.iter().map(|query| format!("{:width$}  {}", query.name, query.finds)));
            lines.push(String::new());
        }
        for Workload { namespace, workload, pod, verdict, causes } in self.workloads.iter().flatten() {
            lines.push(format!("{verdict}: {workload} in namespace {namespace}"));
            lines.extend(causes.iter().map(|cause| format!("- {}: {}", cause.object, cause.problem)));
            lines.push(format!("  For the next step, run explain {pod} -n {namespace}"));
            lines.push(String::new());
        }
        lines.push(match (&self.pod, &self.workloads) {
            (Some(pod), _) => format!("{}: pod {pod}", self.verdict),
            (None, Some(workloads)) => {
                format!("{}: workloads that are or may be cut off: {}", self.verdict, workloads.len())
            }
            (None, None) => self.verdict.to_string(),
        });
        lines.extend(self.causes.iter().flat_map(Cause::lines));
        lines.extend(self.notes.iter().map(|note| format!("Note: {note}")));
        // Some of the words come from objects that the API server does not validate.
        lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}") + "\n").collect()
    }
}
