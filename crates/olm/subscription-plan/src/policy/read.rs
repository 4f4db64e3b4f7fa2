//! One UpgradePolicy, with its text read.

use std::{collections::BTreeMap, time::Duration};

use kube_core::{ResourceExt, Selector, SelectorExt};
use olm_api::policy::{ApprovalFor, RollbackWhen, UpgradePolicy};
use versions::Range;

use super::window::Window;
use crate::timing;

/// The rules of one policy. What cannot be read is left out, and is named in `fault`.
pub struct Policy {
    pub name: String,
    packages: Vec<String>,
    /// Without a selector, or with one that cannot be read, every namespace is selected.
    selector: Option<Selector>,
    pub denials: Vec<Denial>,
    pub minimum_age: Option<Duration>,
    pub windows: Vec<Window>,
    pub approval_for: Vec<ApprovalFor>,
    pub rollback_when: Option<RollbackWhen>,
    pub rollback_after: Option<Duration>,
    pub watch_for: Option<Duration>,
    /// The first field that cannot be read, and why.
    pub fault: Option<String>,
}

pub struct Denial {
    pub package: String,
    /// None if the range cannot be read. Any version may then be meant.
    pub versions: Option<Range>,
    pub reason: String,
}

/// The faults that are found while a policy is read.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn note<T>(&mut self, field: &str, outcome: Result<T, impl ToString>) -> Option<T> {
        outcome.map_err(|cause| self.0.push(format!("spec.{field}: {}", cause.to_string()))).ok()
    }

    fn duration(&mut self, field: &str, text: Option<&str>) -> Option<Duration> {
        self.note(field, timing::parse_duration(text?))
    }
}

impl Policy {
    pub fn read(policy: &UpgradePolicy) -> Self {
        let spec = &policy.spec;
        let mut faults = Faults::default();
        let mut denials = Vec::new();
        for denial in &spec.deny {
            let versions = faults.note("deny", Range::parse_pin(&denial.versions));
            denials.push(Denial { package: denial.package.clone(), versions, reason: denial.reason.clone() });
        }
        let selector = spec.namespace_selector.clone();
        Self {
            name: policy.name_any(),
            packages: spec.packages.clone(),
            selector: selector.and_then(|selector| faults.note("namespaceSelector", Selector::try_from(selector))),
            denials,
            minimum_age: faults.duration("minimumAge", spec.minimum_age.as_deref()),
            windows: spec.windows.iter().filter_map(|window| faults.note("windows", Window::read(window))).collect(),
            approval_for: spec.approval_for.clone(),
            rollback_when: spec.rollback.when,
            rollback_after: faults.duration("rollback.after", spec.rollback.after.as_deref()),
            watch_for: faults.duration("rollback.watchFor", spec.rollback.watch_for.as_deref()),
            fault: faults.0.into_iter().next(),
        }
    }

    pub fn selects_namespace(&self, labels: &BTreeMap<String, String>) -> bool {
        self.selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    pub fn selects_package(&self, package: &str) -> bool {
        self.packages.is_empty() || self.packages.iter().any(|selected| selected == package)
    }
}
