//! Whether an upgrade has failed, and whether it may be undone.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use olm_api::{
    csv::Phase,
    install_plan::PlanPhase,
    policy::RollbackWhen,
    subscription::{OptionKey, Run, UndoCause, Undone},
};
use versions::Range;

use super::memory::{fixes_for, image_of, is_newer, run_of, undoing, version_if_patched};
use crate::{
    namespace::Namespace,
    policy::RollbackRule,
    subscription::draft::{Draft, plan_of},
    timing,
    view::{CsvView, OperatorPod},
};

/// Bounds the size of a Subscription's history.
const QUOTED_CHARS: usize = 500;

/// Once a CSV has been unhealthy for this long, its pods are looked at whenever the CSV changes. A pod that has run is
/// thus noted before it can be deleted.
const FIRST_LOOK: Duration = Duration::from_secs(30);

/// Why to go back.
struct Verdict {
    cause: UndoCause,
    message: String,
}

/// Notes in the history if the installed version is to be undone.
pub fn judge(namespace: &Namespace, draft: &mut Draft) {
    let Some(new) = namespace.csv(&draft.status.installed_csv).filter(|csv| csv.id.deleted.is_none()) else { return };
    draft.history.ran_alone.take_if(|uid| *uid != new.id.uid || new.has_run());
    let is_requested =
        draft.options.rollback.as_deref() == Some(new.name()) && draft.history.last_good(new.name()).is_some();
    // A request for a version that has gone would otherwise undo the next try of that version.
    let is_outdated = draft.options.rollback.as_deref().is_some_and(|csv| csv != new.name());
    if is_requested || is_outdated {
        draft.used_options.push(OptionKey::Rollback);
    }
    if undoing(namespace, draft).is_some() {
        return;
    }
    let is_an_upgrade = draft.history.runs.last().is_some_and(|last| is_newer(new, last));
    let verdict = if is_requested {
        Some(Verdict { cause: UndoCause::Requested, message: "somebody asked for that".into() })
    } else if is_an_upgrade && draft.history.last_good(new.name()).is_some() {
        let withdrawn = reverted_pin(namespace, draft, new).or_else(|| denial(namespace, draft, new));
        withdrawn.or_else(|| failure(namespace, draft, new))
    } else {
        draft.needs_a_fix = is_at_a_dead_end(namespace, draft, new);
        None
    };
    if let Some(verdict) = verdict {
        note(namespace, draft, new, verdict, new.name());
    }
}

/// Whether a version that cannot be undone has failed to start, so that only a fix can help.
fn is_at_a_dead_end(namespace: &Namespace, draft: &Draft, new: &CsvView) -> bool {
    if new.has_run() {
        return false;
    }
    let predecessors = namespace.predecessors(new);
    // To go back has been refused, or this is the version that was gone back to.
    if let Some(last) = draft.history.runs.last().filter(|last| last.undone.is_some())
        && (last.csv == new.name() || predecessors.iter().any(|csv| csv.name() == last.csv))
    {
        return true;
    }
    // There is nothing to go back to, as when the first version never ran either.
    let Some(since) = new.unhealthy_since.filter(|_| !predecessors.is_empty() && !namespace.fails_forward()) else {
        return false;
    };
    namespace.context.has_come(timing::after(since, namespace.rules.rollback(draft.package()).after))
}

/// A plan that has failed before its first write is retried for ever, unless a patch release can take its place.
pub fn give_way_to_a_patch(namespace: &Namespace, draft: &mut Draft) {
    let Some(plan) = plan_of(namespace, draft).filter(|plan| plan.phase() == PlanPhase::Failed) else { return };
    if plan.is_rollback() || !namespace.is_idle(plan) || namespace.csv(&draft.status.installed_csv).is_none() {
        return;
    }
    let goal = draft.status.current_csv.clone();
    let Some(version) = version_if_patched(namespace, draft, &goal) else { return };
    if draft.history.undone().any(|(run, undone)| run.csv == goal && undone.at >= plan.id.created) {
        return;
    }
    let undone = Undone {
        at: conditions::whole_seconds(namespace.context.now).max(plan.id.created),
        cause: UndoCause::NeverStarted,
        message: olm_api::text::message(&format!("its InstallPlan has failed: {}", plan.status.message), QUOTED_CHARS),
        failed: goal.clone(),
        image: image_of(namespace, draft, &goal).map(str::to_owned),
        refusal: None,
        may_retry: false,
    };
    draft.history.push(Run { csv: goal, version: version.to_string(), since: plan.id.created, undone: Some(undone) });
}

/// Operators that cannot run without a version that is being undone go back with it.
pub fn take_partners_along(namespace: &Namespace, drafts: &mut [Draft]) {
    let leaders = drafts.iter().filter_map(|draft| undoing(namespace, draft));
    let leaders: Vec<_> =
        leaders.filter(|(csv, it)| it.failed == csv.name()).map(|(_, it)| it.failed.clone()).collect();
    for failed in leaders {
        let Some(record) = namespace.plan_that_created(&failed).and_then(|plan| plan.record.as_ref()) else { continue };
        let mut going = BTreeSet::from([failed.clone()]);
        while let Some((bundle, _)) =
            record.bundles.iter().find(|(bundle, requires)| !going.contains(*bundle) && !requires.is_disjoint(&going))
        {
            going.insert(bundle.clone());
        }
        for draft in drafts.iter_mut() {
            let Some(csv) = namespace.csv(&draft.status.installed_csv).filter(|csv| going.contains(csv.name())) else {
                continue;
            };
            let is_noted =
                draft.history.runs.last().is_some_and(|last| last.csv == csv.name() && last.undone.is_some());
            if !is_noted && draft.history.last_good(csv.name()).is_some() {
                let verdict =
                    Verdict { cause: UndoCause::MovedTogether, message: format!("it cannot run without {failed}") };
                note(namespace, draft, csv, verdict, &failed);
            }
        }
    }
}

fn note(namespace: &Namespace, draft: &mut Draft, csv: &CsvView, verdict: Verdict, failed: &str) {
    let undone = Undone {
        // A server's clock may be ahead of ours.
        at: conditions::whole_seconds(namespace.context.now).max(csv.id.created),
        cause: verdict.cause,
        message: olm_api::text::message(&verdict.message, QUOTED_CHARS),
        failed: failed.into(),
        image: image_of(namespace, draft, csv.name()).map(str::to_owned),
        refusal: None,
        may_retry: false,
    };
    // The version may be there already, as about to be left or as refused before.
    draft.history.runs.pop_if(|last| last.csv == csv.name());
    // The failed versions that this version was to fix go too, and must not come back either.
    for older in namespace.predecessors(csv).into_iter().rev().filter(|older| !older.has_run()) {
        let undone = Undone {
            cause: UndoCause::Unhealthy,
            message: "it never became healthy".into(),
            image: image_of(namespace, draft, older.name()).map(str::to_owned),
            ..undone.clone()
        };
        draft.history.runs.pop_if(|last| last.csv == older.name());
        draft.history.push(Run { undone: Some(undone), ..run_of(older) });
    }
    draft.history.push(Run { undone: Some(undone), ..run_of(csv) });
}

/// Somebody has moved the pin back while the upgrade is unfinished.
fn reverted_pin(namespace: &Namespace, draft: &Draft, new: &CsvView) -> Option<Verdict> {
    let pin = Range::parse_pin(draft.options.pin.as_deref()?).ok()?;
    let old = *namespace.predecessors(new).first()?;
    // Until the new version has taken over, there is nothing to downgrade.
    let is_allowed = draft.options.allows_downgrade || old.phase() == Phase::Succeeded;
    let is_reverted = pin.contains(old.version()) && !pin.contains(new.version());
    (is_allowed && is_reverted && !new.has_run())
        .then(|| Verdict { cause: UndoCause::Pinned, message: format!("the pin was moved to \"{pin}\"") })
}

/// A policy denies the version, and the old version is still in charge.
fn denial(namespace: &Namespace, draft: &Draft, new: &CsvView) -> Option<Verdict> {
    let old = *namespace.predecessors(new).first()?;
    let plan = plan_of(namespace, draft)?;
    if new.has_run() || old.phase() != Phase::Succeeded || plan.has_other_steps_done {
        return None;
    }
    let message = namespace.rules.denial(draft.package(), new.name(), new.version(), false)?;
    Some(Verdict { cause: UndoCause::Denied, message })
}

fn failure(namespace: &Namespace, draft: &mut Draft, new: &CsvView) -> Option<Verdict> {
    if namespace.fails_forward() {
        return None;
    }
    let is_unfinished = !new.has_run() && !namespace.predecessors(new).is_empty();
    let rule = namespace.rules.rollback(draft.package());
    let mut since = new.unhealthy_since?;
    if let Some(plan) = plan_of(namespace, draft).filter(|plan| plan.created_csvs.contains(new.name())) {
        // A plan is retried until what is in its way has been removed. Only a fix is reason to give it up.
        if plan.phase() == PlanPhase::Failed && is_unfinished && !fixes_for(namespace, draft, new).is_empty() {
            // Where it is not safe to go back, the fix goes on top.
            if verdict_by(namespace, draft, &rule, new, is_unfinished).is_none() {
                draft.needs_a_fix = true;
                return None;
            }
            let message = format!("its InstallPlan has failed: {}", plan.status.message);
            return Some(Verdict { cause: UndoCause::Unhealthy, message });
        }
        if plan.phase() != PlanPhase::Complete {
            return None;
        }
        let completed = plan.status.installed().and_then(|condition| condition.last_transition_time.as_ref());
        since = since.max(completed.map_or(since, |time| time.0));
    } else if plan_of(namespace, draft).is_some_and(|plan| plan.spec.approved && plan.phase() != PlanPhase::Complete) {
        // Either the plan has yet to record the CSV, or the next version is on its way.
        draft.needs_a_fix = is_unfinished && draft.status.current_csv != new.name();
        return None;
    }

    let succeeded = new.first_success.unwrap_or(new.id.created);
    let is_watched = is_unfinished || since <= timing::after(succeeded, rule.watch_for);
    if !is_watched || !namespace.context.has_come(timing::after(since, FIRST_LOOK.min(rule.after))) {
        return None;
    }
    let verdict = verdict_by(namespace, draft, &rule, new, is_unfinished);
    if !namespace.context.has_come(timing::after(since, rule.after)) {
        return None;
    }
    draft.needs_a_fix = verdict.is_none() && is_unfinished;
    verdict
}

/// To go back adds no risk if the new code never ran, or if the old code never stopped.
fn verdict_by(
    namespace: &Namespace,
    draft: &mut Draft,
    rule: &RollbackRule,
    new: &CsvView,
    is_unfinished: bool,
) -> Option<Verdict> {
    let message = format!("it was not healthy: {}", new.message);
    if rule.when == RollbackWhen::Never {
        return None;
    }
    if !is_unfinished {
        return (rule.when == RollbackWhen::Always).then_some(Verdict { cause: UndoCause::Unhealthy, message });
    }
    let pods = namespace.context.cluster.operator_pods(&new.id.key)?;
    let mut started = pods.iter().filter(|pod| pod.may_have_run && pod.csv == new.name()).peekable();
    // The code of an earlier failed version may have run too.
    let is_in_doubt = draft.history.ran_alone.is_some() || namespace.predecessors(new).len() > 1;
    if started.peek().is_none() && !is_in_doubt {
        return Some(Verdict { cause: UndoCause::NeverStarted, message });
    }
    let is_safe = !is_in_doubt && started.all(|pod| has_served_since(&pods, pod, new.id.created));
    if !is_safe {
        draft.history.ran_alone = Some(new.id.uid.clone());
    }
    (is_safe || rule.when == RollbackWhen::Always).then_some(Verdict { cause: UndoCause::Unhealthy, message })
}

/// Whether a pod of the old version has been Ready beside `new_pod` ever since the upgrade began.
fn has_served_since(pods: &[OperatorPod], new_pod: &OperatorPod, began: Timestamp) -> bool {
    let mut old = pods.iter().filter(|pod| pod.deployment == new_pod.deployment && pod.csv != new_pod.csv);
    old.any(|pod| pod.ready_since.is_some_and(|since| since <= began))
}
