//! What all the policies of a namespace say together. Where they differ, the strictest wins.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use olm_api::policy::{ApprovalFor, RollbackWhen};
use versions::Version;

use super::read::{Denial, Policy};
use crate::{context::Context, timing};

const UNHEALTHY_FOR: Duration = Duration::from_secs(300);
const WATCH_FOR: Duration = Duration::from_secs(600);
/// Windows that never overlap may come to, when a zone's clocks change.
const LOOK_AGAIN: Duration = Duration::from_secs(7 * 24 * 3600);

/// The policies that select one namespace.
pub struct Rules {
    policies: Vec<Policy>,
    /// The packages of the namespace's Subscriptions.
    packages: BTreeSet<String>,
}

/// When an upgrade of one package is undone.
pub struct RollbackRule {
    pub when: RollbackWhen,
    pub after: Duration,
    pub watch_for: Duration,
}

impl Rules {
    pub fn of(context: &Context, namespace: &str, packages: BTreeSet<String>) -> Self {
        let mut policies: Vec<_> = context.cluster.policies().iter().map(|policy| Policy::read(policy)).collect();
        let namespace = context.cluster.namespace(namespace).unwrap_or_default();
        policies.retain(|policy| policy.selects_namespace(&namespace.labels));
        Self { policies, packages }
    }

    fn selecting(&self, package: &str) -> impl Iterator<Item = &Policy> {
        self.policies.iter().filter(move |policy| policy.selects_package(package))
    }

    /// A policy's denials bind the dependencies of what it selects too, and so the whole namespace.
    fn denials(&self) -> impl Iterator<Item = (&Policy, &Denial)> {
        let all = self.policies.iter().flat_map(|policy| policy.denials.iter().map(move |denial| (policy, denial)));
        all.filter(|(policy, denial)| {
            policy.selects_package(&denial.package) || self.packages.iter().any(|it| policy.selects_package(it))
        })
    }

    /// The packages of which some version is denied.
    pub fn denied_packages(&self) -> BTreeSet<&str> {
        self.denials().map(|(_, denial)| denial.package.as_str()).collect()
    }

    /// Says which policy denies a bundle, and why. A range that cannot be read denies nothing that runs already.
    pub fn denial(&self, package: &str, bundle: &str, version: &Version, is_running: bool) -> Option<String> {
        for (policy, denial) in self.denials().filter(|(_, denial)| denial.package == package) {
            match &denial.versions {
                Some(range) if range.contains(version) => {
                    let reason = if denial.reason.is_empty() { String::new() } else { format!(": {}", denial.reason) };
                    return Some(format!("UpgradePolicy {} denies {bundle}{reason}", policy.name));
                }
                None if !is_running => return unreadable(policy),
                _ => {}
            }
        }
        None
    }

    /// Says which policy of a package cannot be read. Such a policy holds every upgrade that it selects.
    pub fn fault(&self, package: &str) -> Option<String> {
        self.selecting(package).find_map(unreadable)
    }

    /// The longest minimum age, and the name of its policy.
    pub fn minimum_age(&self, package: &str) -> Option<(Duration, &str)> {
        self.selecting(package).filter_map(|policy| Some((policy.minimum_age?, policy.name.as_str()))).max()
    }

    /// The name of a policy that wants an approval for this kind of upgrade.
    pub fn wants_approval(&self, package: &str, kind: ApprovalFor) -> Option<&str> {
        self.selecting(package).find(|policy| policy.approval_for.contains(&kind)).map(|policy| policy.name.as_str())
    }

    pub fn rollback(&self, package: &str) -> RollbackRule {
        let policies = || self.selecting(package);
        RollbackRule {
            when: policies().filter_map(|policy| policy.rollback_when).max().unwrap_or(RollbackWhen::Safe),
            after: policies().filter_map(|policy| policy.rollback_after).min().unwrap_or(UNHEALTHY_FOR),
            watch_for: policies().filter_map(|policy| policy.watch_for).max().unwrap_or(WATCH_FOR),
        }
    }

    /// Says what an upgrade of these packages waits for, unless each of their policies has a window open. The decision
    /// is made again when they all have.
    pub fn closed_window(&self, context: &Context, packages: &[&str]) -> Option<String> {
        let mut names = Vec::new();
        let mut schedules = Vec::new();
        for policy in &self.policies {
            if !policy.windows.is_empty() && packages.iter().any(|package| policy.selects_package(package)) {
                names.push(policy.name.as_str());
                schedules.push(Vec::from_iter(policy.windows.iter().flat_map(|window| window.openings(context.now))));
            }
        }
        let are_all_open = |time: Timestamp| {
            schedules.iter().all(|openings| openings.iter().any(|opening| (opening.from..opening.to).contains(&time)))
        };
        if are_all_open(context.now) {
            return None;
        }
        let names = names.join(" and ");
        let later =
            schedules.iter().flatten().filter(|opening| opening.from > context.now && are_all_open(opening.from));
        let Some(next) = later.min_by_key(|opening| opening.from) else {
            context.wake_at(timing::after(context.now, LOOK_AGAIN));
            return Some(format!("the windows of UpgradePolicy {names}, which never overlap; change one of them"));
        };
        context.wake_at(next.from);
        Some(format!("the window of UpgradePolicy {names}, which opens on {}", next.description))
    }
}

fn unreadable(policy: &Policy) -> Option<String> {
    Some(format!("UpgradePolicy {} cannot be read: {}", policy.name, policy.fault.as_ref()?))
}
