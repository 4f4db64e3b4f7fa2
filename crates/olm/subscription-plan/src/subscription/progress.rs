//! How far a Subscription has got with the CSV that was last chosen for it.

use kube_core::ResourceExt;
use olm_api::{
    install_plan::{Approval, PlanPhase},
    names,
    subscription::{ConditionType, Reason, State},
};

use super::draft::{Draft, plan_of};
use crate::{namespace::Namespace, view::PlanView};

pub fn update(namespace: &Namespace, draft: &mut Draft) {
    find_plan(namespace, draft);
    let plan = plan_of(namespace, draft);
    if plan.is_none() && namespace.csv(&draft.status.current_csv).is_none() {
        // To delete the plan is how a user asks for a new plan.
        draft.forget_plan();
        draft.status.current_csv.clear();
        draft.status.state = State::Unset;
    }

    let status = &draft.status;
    let goal = if status.current_csv.is_empty() { &status.installed_csv } else { &status.current_csv };
    if let Some(csv) = namespace.csv(goal) {
        draft.settle_at(csv.name());
    } else if let Some(plan) = plan.filter(|_| !status.current_csv.is_empty()) {
        let has_failed = plan.phase() == PlanPhase::Failed && namespace.fails_forward();
        draft.status.state = if has_failed { State::UpgradeFailed } else { State::UpgradePending };
    }
    note_freeze(namespace, draft, plan);
}

/// Points a Subscription at a plan that was made for another Subscription.
fn find_plan(namespace: &Namespace, draft: &mut Draft) {
    let object = draft.object.clone();
    // A dependency's Subscription is created by the plan that installs its first version.
    if draft.status.plan_name().is_none()
        && draft.status.installed_csv.is_empty()
        && let Some(creator) = object.annotations().get(names::GENERATED_BY).and_then(|name| namespace.plan(name))
    {
        draft.follow(creator, &object.spec.starting_csv);
    }
    // The plan of an operator that needs this version has been approved first.
    if let Some(own) = plan_of(namespace, draft).filter(|plan| plan.awaits_approval() && !plan.has_steps_done)
        && let Some(csv) = namespace.csv(&draft.status.current_csv)
        && let Some(other) = namespace.plan_that_created(csv.name()).filter(|other| other.id != own.id)
    {
        draft.follow(other, csv.name());
    }
}

/// Under upstream, one Manual Subscription freezes its whole namespace, and people rely on that. So what waited for an
/// approval when we took over still needs one, even if its plan is replaced.
fn note_freeze(namespace: &Namespace, draft: &mut Draft, plan: Option<&PlanView>) {
    let installed = &draft.status.installed_csv;
    if draft.history.frozen_at.as_ref().is_some_and(|frozen_at| frozen_at != installed) {
        draft.history.frozen_at = None;
    }
    let has_waited =
        plan.is_some_and(|plan| plan.record.is_none() && plan.awaits_approval() && namespace.is_idle(plan));
    if has_waited && draft.options.approval == Approval::Automatic {
        draft.history.frozen_at = Some(installed.clone());
    }
}

/// The phase to report for a plan. An approved plan that we have just made gets its status in a moment, so it counts as
/// Installing already, which saves a write. A plan that needs approval keeps its real phase, since nobody should be
/// asked to approve a plan whose steps cannot be seen.
pub fn phase_of(plan: &PlanView) -> PlanPhase {
    if plan.is_empty() && plan.spec.approved { PlanPhase::Installing } else { plan.phase() }
}

pub fn describe_plan(namespace: &Namespace, draft: &mut Draft) {
    draft.clear(ConditionType::InstallPlanPending);
    draft.clear(ConditionType::InstallPlanFailed);
    draft.clear(ConditionType::InstallPlanMissing);
    let Some(plan) = plan_of(namespace, draft) else {
        if draft.status.plan_name().is_some() {
            draft.set(ConditionType::InstallPlanMissing, Reason::ReferencedInstallPlanNotFound, "");
        }
        return;
    };
    let installed = plan.status.installed().cloned().unwrap_or_default();
    let lookups = plan.status.bundle_lookups.iter().flat_map(|lookup| &lookup.conditions);
    let pending: Vec<_> =
        lookups.filter(|it| it.type_ == "BundleLookupPending").map(|it| format!("{}.", it.message)).collect();
    let message = if installed.message.is_empty() { pending.join(" ") } else { installed.message };
    let reason = match phase_of(plan) {
        PlanPhase::Complete => return,
        PlanPhase::Failed if installed.reason.is_empty() => {
            return draft.set(ConditionType::InstallPlanFailed, Reason::InstallPlanFailed, &message);
        }
        PlanPhase::Failed => {
            return draft.set_status(ConditionType::InstallPlanFailed, true, &installed.reason, &message);
        }
        PlanPhase::Unset => Reason::InstallPlanNotYetReconciled,
        PlanPhase::Planning => Reason::Planning,
        PlanPhase::RequiresApproval => Reason::RequiresApproval,
        PlanPhase::Installing => Reason::Installing,
    };
    draft.set(ConditionType::InstallPlanPending, reason, &message);
}
