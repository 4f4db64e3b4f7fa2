//! Going back to the last good version, with the steps that installed it. That needs no catalog and no registry.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{
    csv::ClusterServiceVersion,
    install_plan::{Approval, PlanPhase, PlanRecord},
};

use super::memory::undoing;
use crate::{
    cluster::{BundleFault, StoredBundle},
    namespace::Namespace,
    subscription::{
        draft::{Draft, plan_of},
        plans::{self, Proposal},
    },
    timing,
    view::{CsvView, PlanView},
    write::Write,
};

const QUOTED_CHARS: usize = 1_000;

/// One operator's way back.
struct Way<'a> {
    /// The index of its Subscription.
    index: usize,
    bad: &'a CsvView,
    /// The name of the CSV to go back to.
    good: String,
}

pub fn advance(namespace: &Namespace, drafts: &mut [Draft]) {
    // The operators that go back because of one failure share a plan.
    let mut by_failure = BTreeMap::<String, Vec<Way>>::new();
    for (index, draft) in drafts.iter().enumerate() {
        if let Some((bad, undone)) = undoing(namespace, draft)
            && let Some(bad) = namespace.csv(bad.name())
            && let Some(good) = draft.history.last_good(bad.name())
        {
            by_failure.entry(undone.failed.clone()).or_default().push(Way { index, bad, good: good.csv.clone() });
        }
    }
    for ways in by_failure.values() {
        if ways.iter().all(|way| drafts[way.index].is_history_stored())
            && let Err(refusal) = go_back(namespace, drafts, ways)
        {
            give_up(namespace, drafts, ways, &refusal);
        }
    }
}

/// Takes the next step. The error says why there is no way back.
fn go_back(namespace: &Namespace, drafts: &mut [Draft], ways: &[Way]) -> Result<(), String> {
    let own_plan = |way: &Way| {
        let plan = plan_of(namespace, &drafts[way.index])?;
        (plan.is_rollback() && plan.has_steps && plan.bundles().contains(way.good.as_str())).then_some(plan)
    };
    if let Some(plan) = ways.iter().find_map(own_plan) {
        match plan.phase() {
            PlanPhase::Complete => {
                remove_bad_versions(namespace, drafts, ways);
                note_dead_ends(namespace, drafts, ways);
            }
            PlanPhase::Failed if !plan.has_steps_done => return Err(plan.status.message.clone()),
            _ => {}
        }
        return Ok(());
    }

    let mut proposal = Proposal {
        goals: Vec::new(),
        record: PlanRecord { is_rollback: true, ..PlanRecord::default() },
        approval: Approval::Automatic,
        bundles: Vec::new(),
        subscription_steps: Vec::new(),
    };
    for Way { index, bad, good } in ways {
        let is_still_there = namespace.csv(good).is_some();
        if !is_still_there && let Some(denial) = denial(namespace, &drafts[*index], good) {
            return Err(denial);
        }
        let has_its_bundle = |plan: &&PlanView| {
            plan.unpacked_bundles().all(|(_, config_map)| namespace.context.cluster.config_map(&config_map).is_some())
        };
        // A bundle goes with its CatalogSource, and may never be pulled again.
        let plan = namespace.plan_that_completed(good).filter(|plan| !is_still_there || has_its_bundle(plan));
        let Some(plan) = plan else {
            // The old CSV alone brings the old pods back, which is better than nothing.
            if is_still_there {
                continue;
            }
            return Err(format!("the InstallPlan of {good} is gone; pin that version and allow a downgrade instead"));
        };
        let replaces = if is_still_there { String::new() } else { bad.name().into() };
        let stored = StoredBundle { plan: plan.id.key.clone(), csv: good.clone(), replaces };
        match namespace.context.cluster.stored_steps(&stored) {
            Some(Ok(steps)) => proposal.bundles.push(steps),
            Some(Err(BundleFault::Invalid(fault))) => return Err(fault),
            Some(Err(BundleFault::Unavailable(_))) | None => {}
        }
        proposal.goals.push((*index, good.clone()));
        proposal.record.bundles.insert(good.clone(), BTreeSet::new());
    }
    if proposal.goals.is_empty() {
        remove_bad_versions(namespace, drafts, ways);
    } else if proposal.bundles.len() == proposal.goals.len() {
        plans::make(namespace, drafts, &proposal);
    }
    Ok(())
}

/// The catalog's version counts first, since whoever may edit a Subscription can edit its history.
fn denial(namespace: &Namespace, draft: &Draft, csv: &str) -> Option<String> {
    let listed = namespace.packages_of(&draft.object).into_iter().find_map(|package| package.bundle(csv)?.version());
    let recorded = || draft.history.runs.iter().find(|run| run.csv == csv)?.version.parse().ok();
    namespace.rules.denial(draft.package(), csv, &listed.cloned().or_else(recorded)?, false)
}

/// Ends a rollback whose old version does not come up either, so that a fix can follow.
fn note_dead_ends(namespace: &Namespace, drafts: &mut [Draft], ways: &[Way]) {
    for way in ways {
        let draft = &mut drafts[way.index];
        let restored =
            namespace.csv(&way.good).filter(|good| good.installed.replaces == way.bad.name() && !good.has_run());
        let Some(since) = restored.and_then(|good| good.unhealthy_since) else { continue };
        if namespace.context.has_come(timing::after(since, namespace.rules.rollback(draft.package()).after))
            && let Some(undone) = draft.history.runs.last_mut().and_then(|run| run.undone.as_mut())
        {
            undone.refusal = Some(format!("{} does not run either, so only a fix can help", way.good));
        }
    }
}

/// An old CSV that is still there takes over again once its successors are gone. An old CSV that the plan has made
/// anew replaces the bad CSV, and the CSV controller then removes that.
fn remove_bad_versions(namespace: &Namespace, drafts: &mut [Draft], ways: &[Way]) {
    for way in ways {
        let predecessors = namespace.predecessors(way.bad);
        let Some(place) = predecessors.iter().position(|csv| csv.name() == way.good) else { continue };
        let draft = &mut drafts[way.index];
        if !plan_of(namespace, draft).is_some_and(|plan| plan.is_rollback()) {
            draft.forget_plan();
        }
        draft.settle_at(&way.good);
        // Until the Subscription is stored as back, its status would name a CSV that has been deleted.
        if draft.object.status.as_ref().is_some_and(|stored| stored.installed_csv == way.good) {
            for csv in predecessors[..place].iter().chain([&way.bad]).filter(|csv| csv.id.deleted.is_none()) {
                namespace.context.attempt(Write::delete::<ClusterServiceVersion>(&csv.id));
            }
        }
    }
}

fn give_up(namespace: &Namespace, drafts: &mut [Draft], ways: &[Way], refusal: &str) {
    for way in ways {
        let draft = &mut drafts[way.index];
        match namespace.plan_that_created(way.bad.name()) {
            Some(plan) => draft.follow(plan, way.bad.name()),
            None => draft.forget_plan(),
        }
        draft.settle_at(way.bad.name());
        if let Some(undone) = draft.history.runs.last_mut().and_then(|run| run.undone.as_mut()) {
            undone.refusal = Some(olm_api::text::message(refusal, QUOTED_CHARS));
        }
    }
}
