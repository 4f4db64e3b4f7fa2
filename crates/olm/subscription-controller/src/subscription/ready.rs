//! The condition `Ready`: whether the operator that a Subscription should have is running, and if not, why.

use std::time::Duration;

use olm_api::{csv::Phase, install_plan::PlanPhase};

use super::{
    Scene,
    progress::phase_of,
    tracked::{Aspect, Tracked},
};
use crate::timing;

pub const READY: &str = "Ready";

/// A new CSV passes through several phases in seconds. Its message is passed on only once it is older than this.
const SETTLING: Duration = Duration::from_secs(30);

pub fn update(scene: &Scene, subscription: &mut Tracked) {
    match obstacle(scene, subscription) {
        Some((reason, message)) => subscription.set(Aspect::Ready, false, &reason, &message),
        None => {
            let message = format!("{} is running", subscription.status.current_csv);
            subscription.set(Aspect::Ready, true, "Succeeded", &message);
        }
    }
}

/// The first thing that stands in the way, as a reason and a message.
fn obstacle(scene: &Scene, subscription: &Tracked) -> Option<(String, String)> {
    let name = &subscription.status.current_csv;
    let csv = scene.csv(name);
    let because = |reason: &str, message: String| Some((reason.to_owned(), message));
    let installing = || because("Installing", format!("{name} is being installed"));

    if let Some((reason, message)) = &subscription.waits_for {
        return because(reason, message.clone());
    }
    for aspect in [Aspect::ResolutionFailed, Aspect::BundleUnpackFailed, Aspect::BundleUnpacking] {
        let Some(condition) = subscription.condition(aspect) else { continue };
        // A catalog that is down does no harm to what runs.
        if csv.is_none() || !condition.message.starts_with("error using catalogsource") {
            let message =
                if condition.message.is_empty() { "its bundle is being unpacked" } else { &condition.message };
            return because(aspect.into(), message.into());
        }
    }
    if let Some(plan) = scene.plan_of(subscription) {
        let (plan_name, trouble) = (plan.id.name(), &plan.status.message);
        let gate = subscription.condition(Aspect::InstallPlanPending).map_or("", |condition| &condition.message);
        match phase_of(plan) {
            PlanPhase::Complete if csv.is_none() => {
                let message =
                    format!("{name} has been deleted; delete InstallPlan {plan_name} to have it installed again");
                return because("CSVDeleted", message);
            }
            PlanPhase::Complete => {}
            PlanPhase::RequiresApproval => {
                return because(
                    "RequiresApproval",
                    format!("{name} waits for the approval of InstallPlan {plan_name}"),
                );
            }
            PlanPhase::Failed => {
                return because(
                    "InstallPlanFailed",
                    format!("InstallPlan {plan_name} for {name} has failed: {trouble}"),
                );
            }
            _ if trouble.is_empty() && gate.is_empty() => return installing(),
            _ => {
                let trouble = if gate.is_empty() { trouble } else { gate };
                return because("InstallPlanRetrying", format!("InstallPlan {plan_name} for {name}: {trouble}"));
            }
        }
    }
    let Some(csv) = csv else { return because("Resolving", "no version has been chosen yet".into()) };
    match csv.installed.phase {
        // The next upgrade is chosen only when the old CSV has gone, so this may not be the last.
        Phase::Succeeded if scene.csv(&csv.installed.replaces).is_some() => installing(),
        Phase::Succeeded => None,
        Phase::Failed => because("CSVFailed", format!("{name} has failed: {}", csv.message)),
        phase if !csv.message.is_empty() && scene.world.has_come(timing::after(csv.id.created, SETTLING)) => {
            because("Installing", format!("{name} is {phase}: {}", csv.message))
        }
        _ => installing(),
    }
}
