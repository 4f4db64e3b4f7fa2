//! The condition `InstallPlanReview`: what whoever approves a waiting plan should know. It stands on the Subscription,
//! since a write to the plan would make an approval that is on its way fail.

use olm_api::subscription::Reason;
use olm_install::{Review, diff::Topic};
use olm_resolve::Install;

use crate::{namespace::Namespace, view::PlanView};

/// How many changes the summary names. `olm-operator diff` shows all.
const NAMED_CHANGES: usize = 8;

/// The reason and the message for the Subscription whose goal is `goal`.
pub fn summary(
    namespace: &Namespace,
    plan: &PlanView,
    goal: &str,
    bundles: &[(&Install, &Review)],
) -> (Reason, String) {
    let mut warnings = Vec::new();
    let mut notes = Vec::new();
    for other in plan.bundles().into_iter().filter(|bundle| *bundle != goal) {
        notes.push(format!("the plan also installs {other}"));
    }
    for (install, review) in bundles {
        warnings.extend(review.obstacles.iter().map(|obstacle| obstacle.message.clone()));
        warnings.extend(review.warnings.iter().cloned());
        warnings.extend(clash(namespace, install));
        notes.extend(changes(install, review));
    }
    let reason = if warnings.is_empty() { Reason::Summary } else { Reason::Warnings };
    (reason, [warnings, notes].concat().join(". "))
}

fn clash(namespace: &Namespace, install: &Install) -> Option<String> {
    let serving = namespace.context.cluster.csvs_serving(namespace.name);
    let mut elsewhere = serving.iter().filter(|csv| csv.id.namespace() != namespace.name);
    let other = elsewhere.find(|csv| csv.package() == Some(&install.package))?;
    Some(format!("{} will clash with {}, which already serves this namespace", install.bundle, other.id.key))
}

fn changes(install: &Install, review: &Review) -> Option<String> {
    let changes: Vec<_> =
        review.differences.iter().filter(|it| install.is_upgrade || it.topic == Topic::Rollback).collect();
    let mut named: Vec<_> = changes.iter().take(NAMED_CHANGES).map(ToString::to_string).collect();
    if changes.len() > NAMED_CHANGES {
        named.push(format!("and makes {} more changes", changes.len() - NAMED_CHANGES));
    }
    (!named.is_empty()).then(|| format!("{} {}", install.bundle, named.join("; ")))
}
