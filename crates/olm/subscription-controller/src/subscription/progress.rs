//! How far a Subscription has got with the CSV that was last chosen for it.

use kube::ResourceExt;
use olm_api::{
    csv::{ClusterServiceVersion, Phase},
    install_plan::PlanPhase,
    names,
};
use versions::Range;

use super::{
    Scene,
    tracked::{Aspect, State, Tracked},
};
use crate::{
    install_plan::INSTALLED,
    views::PlanView,
    writes::{Write, Writes},
};

pub fn update(scene: &Scene, subscription: &mut Tracked, writes: &mut Writes) {
    let object = subscription.object.clone();
    // A dependency's Subscription is created by the plan that installs its first version.
    let creator = object.annotations().get(names::GENERATED_BY).and_then(|name| scene.plan(name));
    if let (None, Some(plan), "") = (subscription.plan_name(), creator, subscription.status.installed_csv.as_str()) {
        subscription.follow(plan, &object.spec.starting_csv);
    }

    let has_begun = subscription.plan_name().is_some() || !subscription.status.current_csv.is_empty();
    let has_no_plan = scene.plan_of(subscription).is_none();
    let status = &mut subscription.status;
    if has_begun && has_no_plan && scene.csv(&status.current_csv).is_none() {
        // To delete the plan is how a user asks for a new one.
        (status.install_plan_ref, status.install_plan) = (None, None);
        (status.current_csv, status.state) = (String::new(), String::new());
    }
    if status.current_csv.is_empty() && scene.csv(&status.installed_csv).is_some() {
        status.current_csv = status.installed_csv.clone();
    }

    if scene.csv(&status.current_csv).is_some() {
        status.installed_csv = status.current_csv.clone();
        subscription.enter(State::AtLatestKnown);
    } else if !status.current_csv.is_empty() {
        let has_failed = scene.plan_of(subscription).is_some_and(|plan| plan.status.phase == PlanPhase::Failed);
        subscription.enter(if has_failed && scene.fails_forward() {
            State::UpgradeFailed
        } else {
            State::UpgradePending
        });
    }
    writes.attempts.extend(abandon_upgrade(scene, subscription));
}

/// While an upgrade has not succeeded, the CSV that it replaces is still there. To roll back is then to delete the
/// new one, after which the Subscription adopts the old.
fn abandon_upgrade(scene: &Scene, subscription: &Tracked) -> Option<Write> {
    let options = olm_resolve::Subscription::from(&*subscription.object);
    let pin = Range::parse_pin(options.pin.as_deref()?).ok()?;
    let new = scene.csv(&subscription.status.installed_csv)?;
    let old = scene.csv(&new.installed.replaces)?;
    let is_unfinished = new.installed.phase != Phase::Succeeded && old.installed.phase == Phase::Replacing;
    let is_reverted = pin.contains(&old.installed.version) && !pin.contains(&new.installed.version);
    let is_a_step_back = old.installed.version < new.installed.version;
    (options.allows_downgrade && is_unfinished && is_reverted && is_a_step_back && new.id.deleted.is_none())
        .then(|| Write::delete::<ClusterServiceVersion>(&new.id, None))
}

/// A plan that we have just made gets its status in a moment, and is described as it will be, which saves a write. One
/// that needs approval is not, since nobody should be asked to approve a plan whose steps cannot be seen.
pub fn phase_of(plan: &PlanView) -> PlanPhase {
    match plan.status.phase {
        PlanPhase::Unset if !plan.has_steps && plan.spec.approved => PlanPhase::Installing,
        phase => phase,
    }
}

pub fn describe_plan(scene: &Scene, subscription: &mut Tracked) {
    for aspect in [Aspect::InstallPlanPending, Aspect::InstallPlanFailed, Aspect::InstallPlanMissing] {
        subscription.clear(aspect);
    }
    let Some(plan) = scene.plan_of(subscription) else {
        if subscription.plan_name().is_some() {
            subscription.set(Aspect::InstallPlanMissing, true, "ReferencedInstallPlanNotFound", "");
        }
        return;
    };
    let installed = plan.status.conditions.iter().find(|condition| condition.type_ == INSTALLED);
    let lookups = plan.status.bundle_lookups.iter().flat_map(|lookup| &lookup.conditions);
    let pending: Vec<_> =
        lookups.filter(|it| it.type_ == "BundleLookupPending").map(|it| format!("{}.", it.message)).collect();
    let message = installed.map(|it| it.message.clone()).filter(|it| !it.is_empty()).unwrap_or(pending.join(" "));
    match phase_of(plan) {
        PlanPhase::Complete => {}
        PlanPhase::Failed => {
            let reason = installed.map(|condition| condition.reason.as_str()).filter(|reason| !reason.is_empty());
            subscription.set(Aspect::InstallPlanFailed, true, reason.unwrap_or("InstallPlanFailed"), &message);
        }
        PlanPhase::Unset => subscription.set(Aspect::InstallPlanPending, true, "InstallPlanNotYetReconciled", &message),
        phase => subscription.set(Aspect::InstallPlanPending, true, phase.as_str(), &message),
    }
}
