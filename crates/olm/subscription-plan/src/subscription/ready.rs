//! The conditions `Ready` and `UpgradeWithheld`.
//!
//! A Subscription is Ready while a version that meets its pin runs, with what that version needs. An upgrade that waits,
//! is withheld or was undone is no ill health, because Helm and Flux fail a release on any `Ready=False`.

use std::time::Duration;

use olm_api::{
    csv::Phase,
    install_plan::PlanPhase,
    subscription::{ConditionType, Reason},
};
use versions::Range;

use super::{
    draft::{Cause, Draft, plan_of},
    progress::phase_of,
};
use crate::{
    namespace::Namespace,
    timing,
    view::{Capability, CrdOrigin, CsvView},
};

/// A new CSV passes through several phases in seconds, and what is applied together with a Subscription arrives within
/// seconds. Neither is reported as trouble until this long has passed.
const SETTLING: Duration = Duration::from_secs(30);

pub fn update(namespace: &Namespace, draft: &mut Draft) {
    let in_charge = in_charge(namespace, draft);
    let running = in_charge.filter(|csv| csv.phase() == Phase::Succeeded);
    if running.is_some()
        && let Some(trouble) = plan_trouble(namespace, draft).or_else(|| held_successor(namespace, draft, in_charge))
    {
        draft.withhold(trouble.reason, trouble.message);
    }
    describe_withheld(draft);

    let unready = match running {
        Some(csv) => unmet_pin(namespace, draft, csv)
            .or_else(|| unfinished_plan(namespace, draft, csv))
            .or_else(|| unmet_need(namespace, csv)),
        None => Some(why_none_runs(namespace, draft)),
    };
    match (unready, running) {
        // The approval may come from a Helm hook, which runs only once nothing is unready.
        (Some(cause), _) if cause.reason == Reason::RequiresApproval && in_charge.is_none() => {
            draft.clear(ConditionType::Ready)
        }
        (Some(cause), _) => draft.set_false(ConditionType::Ready, cause.reason, &cause.message),
        (None, Some(csv)) => draft.set(ConditionType::Ready, Reason::Succeeded, &format!("{} is running", csv.name())),
        (None, None) => draft.clear(ConditionType::Ready),
    }
}

fn describe_withheld(draft: &mut Draft) {
    let Some(causes) = draft.withheld.clone() else { return };
    let Some(most_immediate) = causes.last() else { return draft.clear(ConditionType::UpgradeWithheld) };
    let messages: Vec<_> = causes.iter().rev().map(|cause| cause.message.as_str()).collect();
    draft.set(ConditionType::UpgradeWithheld, most_immediate.reason, &messages.join(". "));
}

/// The CSV that looks after the operator's pods, or none while an upgrade is moving them from one CSV to the next.
fn in_charge<'a>(namespace: &'a Namespace, draft: &Draft) -> Option<&'a CsvView> {
    let installed = namespace.csv(&draft.status.installed_csv)?;
    let Some(predecessor) = namespace.predecessors(installed).first().copied() else { return Some(installed) };
    if predecessor.phase() != Phase::Succeeded {
        return None;
    }
    let is_held = plan_trouble(namespace, draft).is_some()
        || namespace.context.has_come(timing::after(installed.id.created, SETTLING));
    is_held.then_some(predecessor)
}

/// Why a new CSV has not taken over from the CSV that is in charge.
fn held_successor(namespace: &Namespace, draft: &Draft, in_charge: Option<&CsvView>) -> Option<Cause> {
    let new = namespace.csv(&draft.status.installed_csv).filter(|new| in_charge.is_some_and(|old| old.id != new.id))?;
    Some(Cause::new(Reason::Installing, format!("{} is {}: {}", new.name(), new.phase(), new.message)))
}

/// After a restart, a CSV can succeed before its interrupted plan has written the rest of the bundle.
fn unfinished_plan(namespace: &Namespace, draft: &Draft, running: &CsvView) -> Option<Cause> {
    let plan = plan_of(namespace, draft).filter(|plan| plan.phase() == PlanPhase::Installing && !plan.is_rollback())?;
    if running.name() != draft.status.current_csv || plan_trouble(namespace, draft).is_some() {
        return None;
    }
    Some(Cause::new(Reason::Installing, format!("InstallPlan {} has yet to finish", plan.name())))
}

fn unmet_pin(namespace: &Namespace, draft: &Draft, running: &CsvView) -> Option<Cause> {
    let pin = draft.options.pin.as_deref()?;
    if Range::parse_pin(pin).is_ok_and(|range| range.contains(running.version())) {
        return None;
    }
    let cause =
        choice_trouble(namespace, draft).or_else(|| plan_progress(namespace, draft)).or_else(|| withheld(draft));
    let state = format!("{} is running, but the pin is \"{pin}\"", running.name());
    Some(match cause {
        Some(cause) => Cause::new(cause.reason, format!("{state}: {}", cause.message)),
        None => Cause::new(Reason::PinNotMet, state),
    })
}

fn unmet_need(namespace: &Namespace, csv: &CsvView) -> Option<Cause> {
    if csv.needs.is_empty() {
        return None;
    }
    let cluster = namespace.context.cluster;
    let serving = cluster.csvs_serving(namespace.name);
    for need in &csv.needs {
        let mut providers: Vec<_> = namespace.csvs.iter().chain(&serving).collect();
        providers.retain(|other| other.provides.contains(need));
        let is_working = |provider: &CsvView| matches!(provider.phase(), Phase::Succeeded | Phase::Replacing);
        let is_foreign = || {
            let Capability::Api { group, .. } = need else { return false };
            cluster.crds(group).iter().any(|crd| crd.origin != CrdOrigin::Olm)
        };
        if providers.iter().any(|provider| is_working(provider)) || (providers.is_empty() && is_foreign()) {
            continue;
        }
        let state = format!("{} needs {need}", csv.name());
        return Some(match providers.first() {
            Some(provider) if provider.phase() != Phase::Failed => {
                Cause::new(Reason::WaitingForDependency, format!("{state}, and {} is not running yet", provider.name()))
            }
            Some(provider) => {
                Cause::new(Reason::DependencyMissing, format!("{state}, and {} has failed", provider.name()))
            }
            None => Cause::new(Reason::DependencyMissing, format!("{state}, which no operator provides here")),
        });
    }
    None
}

fn why_none_runs(namespace: &Namespace, draft: &Draft) -> Cause {
    let name = &draft.status.installed_csv;
    let Some(csv) = namespace.csv(name) else {
        let cause =
            choice_trouble(namespace, draft).or_else(|| plan_progress(namespace, draft)).or_else(|| withheld(draft));
        return cause.unwrap_or_else(|| Cause::new(Reason::Resolving, "no version has been chosen yet"));
    };
    if let Some(trouble) = plan_trouble(namespace, draft) {
        return trouble;
    }
    let is_settled = !csv.message.is_empty() && namespace.context.has_come(timing::after(csv.id.created, SETTLING));
    let mut cause = match csv.phase() {
        Phase::Failed => Cause::new(Reason::CsvFailed, format!("{name} has failed: {}", csv.message)),
        phase if phase != Phase::Succeeded && is_settled => {
            Cause::new(Reason::Installing, format!("{name} is {phase}: {}", csv.message))
        }
        _ => return Cause::new(Reason::Installing, format!("{name} is being installed")),
    };
    if let Some(plan) = plan_progress(namespace, draft).filter(|plan| plan.reason == Reason::RequiresApproval) {
        cause.message += &format!(". {}; {} gives it", plan.message, draft.command("upgrade"));
    }
    let has_lost_its_plan = draft.status.plan_name().is_some() && plan_of(namespace, draft).is_none();
    if has_lost_its_plan && csv.phase() == Phase::Pending && !csv.has_run() {
        let delete = format!("kubectl delete csv {name} -n {}", namespace.name);
        cause.message += &format!(". Its InstallPlan is gone; `{delete}` has it installed again");
    }
    if let Some(run) =
        draft.history.last_good(name).filter(|_| draft.status.condition(ConditionType::RolledBack).is_none())
    {
        cause.message += &format!(". {} goes back to {}", draft.command("rollback"), run.csv);
    }
    cause
}

/// Why no version can be chosen, or the chosen version cannot be read.
fn choice_trouble(namespace: &Namespace, draft: &Draft) -> Option<Cause> {
    let is_new = || !namespace.context.has_come(timing::after(draft.id.created, SETTLING));
    let has_no_plan = plan_of(namespace, draft).is_none_or(|plan| plan.phase() == PlanPhase::Complete);
    let stored = draft.object.condition(ConditionType::Ready).filter(|ready| !ready.is_true());
    match draft.waits_for.clone() {
        Some(cause) if cause.reason == Reason::NoSingleOperatorGroup && is_new() => {
            return Some(Cause { reason: Reason::Resolving, ..cause });
        }
        // A restart would otherwise write this over a known cause, and then write that cause back.
        Some(cause) if cause.reason == Reason::WaitingForCatalog => {
            let known = stored.and_then(|ready| Some(Cause::new(ready.known_reason()?, &ready.message)));
            return has_no_plan.then(|| known.filter(|_| draft.status.installed_csv.is_empty()).unwrap_or(cause));
        }
        Some(cause) => return Some(cause),
        None => {}
    }
    if let Some(failure) = draft.status.condition(ConditionType::ResolutionFailed) {
        let is_starting = match namespace.source_of(&draft.object) {
            Some(source) => source.feed.as_ref().is_none_or(|feed| feed.is_untried()),
            None => is_new(),
        };
        let reason = match failure.known_reason() {
            Some(Reason::InvalidOption) => Reason::InvalidOption,
            _ if is_starting => Reason::WaitingForCatalog,
            _ => Reason::ResolutionFailed,
        };
        return Some(Cause::new(reason, &failure.message));
    }
    if let Some(failure) = draft.status.condition(ConditionType::BundleUnpackFailed) {
        return Some(Cause::new(Reason::BundleUnpackFailed, &failure.message));
    }
    let unpacking = draft.status.condition(ConditionType::BundleUnpacking)?;
    let message = if unpacking.message.is_empty() { "its bundle is being unpacked" } else { &unpacking.message };
    Some(Cause::new(Reason::BundleUnpacking, message))
}

fn withheld(draft: &Draft) -> Option<Cause> {
    draft.withheld.as_ref()?.last().filter(|cause| cause.reason != Reason::NewerVersionExists).cloned()
}

/// How far the plan has got with a goal that does not run.
fn plan_progress(namespace: &Namespace, draft: &Draft) -> Option<Cause> {
    let plan = plan_of(namespace, draft)?;
    let goal = &draft.status.current_csv;
    let name = plan.name();
    Some(match phase_of(plan) {
        PlanPhase::Complete if namespace.csv(goal).is_some() => return None,
        PlanPhase::Complete => {
            let message = format!("{goal} has been deleted; delete InstallPlan {name} to have it installed again");
            Cause::new(Reason::CsvDeleted, message)
        }
        PlanPhase::RequiresApproval | PlanPhase::Unset if !plan.spec.approved => {
            Cause::new(Reason::RequiresApproval, format!("{goal} waits for the approval of InstallPlan {name}"))
        }
        _ => plan_trouble(namespace, draft)
            .unwrap_or(Cause::new(Reason::Installing, format!("{goal} is being installed"))),
    })
}

/// Why an approved plan does not get on.
fn plan_trouble(namespace: &Namespace, draft: &Draft) -> Option<Cause> {
    let plan = plan_of(namespace, draft).filter(|plan| plan.spec.approved && plan.phase() != PlanPhase::Complete)?;
    let subject = format!("InstallPlan {} for {}", plan.name(), draft.status.current_csv);
    if plan.phase() == PlanPhase::Failed {
        return Some(Cause::new(Reason::InstallPlanFailed, format!("{subject} has failed: {}", plan.status.message)));
    }
    // The plan only says the same in other words.
    if draft.withheld.iter().flatten().any(|cause| cause.reason == Reason::OutsideWindow) {
        return None;
    }
    let hold = plan.status.installed().map(|condition| &condition.message).filter(|message| !message.is_empty());
    let trouble = hold.unwrap_or(&plan.status.message);
    (!trouble.is_empty()).then(|| Cause::new(Reason::InstallPlanRetrying, format!("{subject}: {trouble}")))
}
