//! The condition `InstallPlanReview`: what whoever approves a waiting plan should know. It stands on the Subscription,
//! since a write to the plan would make an approval that is on its way fail.

use olm_api::install_plan::PlanPhase;
use olm_install::diff::Topic;
use olm_resolve::{Install, Resolution};

use super::{
    Scene,
    plans::{chosen_for, is_outdated, manual_ones},
    progress::phase_of,
    resolution::{at_hand, review},
    tracked::{Aspect, Tracked},
};
use crate::{
    options::{OWN_APPROVAL, REPLACE_OUTDATED, SHARED_DEPENDENCIES},
    views::PlanView,
};

/// How many changes the summary names. `olm-operator diff` shows all.
const NAMED_CHANGES: usize = 8;

pub fn review_waiting_plans(scene: &Scene, all: &mut [Tracked], members: &[usize], resolution: &Resolution) {
    for &index in members {
        let subscription = &all[index];
        let Some(plan) = scene.plan_of(subscription) else { continue };
        if phase_of(plan) != PlanPhase::RequiresApproval || plan.spec.approved {
            continue;
        }
        let (mut warnings, mut notes) = (Vec::new(), Vec::new());
        if is_outdated(scene, subscription, resolution) {
            let now = chosen_for(resolution, subscription).map_or("nothing", |install| &install.bundle);
            warnings.push(format!(
                "InstallPlan {} is outdated, since {now} would be chosen now; delete it, or set {REPLACE_OUTDATED}",
                plan.id.name()
            ));
        }
        notes.extend(approval(all, members, subscription, plan));
        for install in
            resolution.install.iter().filter(|it| plan.spec.cluster_service_version_names.contains(&it.bundle))
        {
            if install.bundle != subscription.status.current_csv {
                notes.push(format!("the plan also installs {}", install.bundle));
            }
            if install.bundle == subscription.status.current_csv || install.subscriptions.is_empty() {
                findings(scene, install, &mut warnings, &mut notes);
            }
        }
        let reason = if warnings.is_empty() { "Summary" } else { "Warnings" };
        if !warnings.is_empty() || !notes.is_empty() {
            all[index].set(Aspect::InstallPlanReview, true, reason, &[warnings, notes].concat().join(". "));
        }
    }
}

/// Why a Subscription that is Automatic waits for an approval.
fn approval(all: &[Tracked], members: &[usize], subscription: &Tracked, plan: &PlanView) -> Option<String> {
    if subscription.is_manual() {
        return None;
    }
    Some(match manual_ones(all, members, &[]).first() {
        Some(manual) => {
            format!("it needs approval because Subscription {} is Manual; {OWN_APPROVAL} ends that", manual.name())
        }
        None => format!("InstallPlan {} was made while approval was Manual; approve it or delete it", plan.id.name()),
    })
}

fn findings(scene: &Scene, install: &Install, warnings: &mut Vec<String>, notes: &mut Vec<String>) {
    let Some(Ok(review)) = at_hand(scene, install).and_then(|chosen| review(scene, chosen)) else { return };
    warnings.extend(review.obstacles.iter().map(|obstacle| obstacle.message.clone()));
    warnings.extend(review.warnings.iter().cloned());
    let mut owners = scene.world.snapshot.all(&scene.world.caches.csvs);
    owners.retain(|csv| csv.package() == Some(install.package.as_str()));
    if let Some(other) =
        owners.into_iter().find(|csv| csv.id.namespace() != scene.namespace && csv.serves(scene.namespace))
    {
        let remedy =
            if install.needed_by.is_some() { format!("; {SHARED_DEPENDENCIES} uses that one") } else { String::new() };
        warnings.push(format!(
            "{} will clash with {}, which already serves this namespace{remedy}",
            install.bundle, other.id.key
        ));
    }

    let changes: Vec<_> =
        review.differences.iter().filter(|it| install.is_upgrade || it.topic == Topic::Rollback).collect();
    let mut named: Vec<_> = changes.iter().take(NAMED_CHANGES).map(ToString::to_string).collect();
    if changes.len() > NAMED_CHANGES {
        named.push(format!("and makes {} more changes", changes.len() - NAMED_CHANGES));
    }
    if !named.is_empty() {
        notes.push(format!("{} {}", install.bundle, named.join("; ")));
    }
}
