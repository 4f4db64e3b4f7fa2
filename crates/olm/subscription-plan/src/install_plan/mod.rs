//! One InstallPlan: whether its steps may run now, and with whose rights.

mod gate;
mod outcome;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::ObjectReference;
use olm_api::{
    csv::Phase,
    install_plan::PlanPhase,
    subscription::{Options, Subscription},
};
use olm_install::Permits;

pub use self::outcome::{StepFailure, conclude, hold, release};
use crate::{
    context::Context,
    namespace::Namespace,
    timing::{self, Backoff},
    view::{GroupView, PlanView},
};

/// Somebody may be watching a plan that is Installing, and granting it rights one by one.
const WHILE_INSTALLING: Backoff = Backoff::seconds(2, 20);
const WHILE_FAILED: Backoff = Backoff::seconds(2, 300);

/// What to do with a plan.
#[derive(Debug)]
pub enum Action {
    /// Say why no step can run.
    Hold(String),
    /// Take back what an earlier hold has said.
    Release,
    /// Move the Secrets out of its steps, where the role `view` can read them.
    MoveSecrets,
    /// Run some of its steps.
    Run {
        /// Which steps.
        stage: Stage,
        /// The ServiceAccount whose rights to use, if the OperatorGroup names one.
        account: Option<Box<ObjectReference>>,
        /// The Subscriptions that refer to the plan.
        subscriptions: Vec<Arc<Subscription>>,
        /// The refusals that are lifted, by the name of the CSV.
        permits: BTreeMap<String, Permits>,
    },
}

/// The steps that a plan runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The steps that have not run.
    Install,
    /// The steps that a Complete plan has left out, because the cluster did not serve their kind.
    LeftOut,
    /// The steps of these CSVs that would have spoilt a rollback, and can run now that the earlier versions are gone.
    AfterSuccess(Vec<String>),
}

/// Decides what to do with a plan, if anything.
pub fn plan(context: &Context, plan: &PlanView) -> Option<Action> {
    if can_move_secrets(context, plan) {
        return Some(Action::MoveSecrets);
    }
    let is_open = matches!(plan.phase(), PlanPhase::RequiresApproval | PlanPhase::Installing);
    let may_go_on = plan.phase() == PlanPhase::Failed && plan.may_retry;
    let has_left_out = plan.phase() == PlanPhase::Complete && !plan.left_out.is_empty();
    let awaits_success = plan.phase() == PlanPhase::Complete && plan.awaits_success;
    if !(is_open || may_go_on || has_left_out || awaits_success) || !plan.has_steps || plan.id.deleted.is_some() {
        return None;
    }
    if context.is_terminating(plan.id.namespace()) {
        return None;
    }
    let held_for = outcome::held_for(&plan.status);
    let hold = |message: String| (is_open && held_for != Some(&message)).then_some(Action::Hold(message));
    let groups = context.cluster.groups(plan.id.namespace());
    let group = match gate::managing_group(plan.id.namespace(), &groups) {
        Ok(group) => group,
        Err(message) => return hold(message),
    };
    if plan.awaits_approval() {
        return held_for.map(|_| Action::Release);
    }

    let namespace = Namespace::read(context, plan.id.namespace());
    if awaits_success && let Some(csvs) = succeeded_csvs(&namespace, plan) {
        return Some(run(&namespace, plan, group, Stage::AfterSuccess(csvs)));
    }
    if plan.phase() == PlanPhase::Complete {
        return has_a_kind_appeared(&namespace, plan).then(|| run(&namespace, plan, group, Stage::LeftOut));
    }
    if may_go_on && !is_retried(&namespace, plan) {
        return None;
    }
    if let Some(message) = gate::objection(&namespace, plan) {
        return hold(message);
    }
    // The CSV controller watches the operator's condition, and the CSV changes when the operator lets go.
    if gate::is_held_by_its_operators(&namespace, plan) {
        return held_for.map(|_| Action::Release);
    }
    let started = plan.status.start_time.as_ref().map_or(context.now, |time| time.0);
    let backoff = if is_open { WHILE_INSTALLING } else { WHILE_FAILED };
    context.wake_at(backoff.next_try(started, context.now));
    context.has_come(timing::after(started, context.settings.retry_timeout));
    Some(run(&namespace, plan, group, Stage::Install))
}

/// The plan's CSVs that have succeeded and whose predecessors are gone. Returns None while a CSV of the plan is still
/// starting, or if there is nothing to conclude.
fn succeeded_csvs(namespace: &Namespace, plan: &PlanView) -> Option<Vec<String>> {
    let mut succeeded = Vec::new();
    let mut is_superseded = false;
    for name in &plan.created_csvs {
        // A version that was undone can come back with other content, and this plan must not overwrite that content.
        if namespace.plan_that_created(name).is_some_and(|latest| latest.id.uid != plan.id.uid) {
            is_superseded = true;
            continue;
        }
        let has_successor = namespace.csvs.iter().any(|other| other.installed.replaces == *name);
        let Some(csv) = namespace.csv(name).filter(|_| !has_successor) else { continue };
        if csv.phase() != Phase::Succeeded || !namespace.predecessors(csv).is_empty() {
            return None;
        }
        succeeded.push(name.clone());
    }
    (is_superseded || !succeeded.is_empty()).then_some(succeeded)
}

/// Only a Complete plan's Secrets are moved, since upstream must be able to finish any other plan after a hand-over.
/// The Secrets are kept beside their source, which owns them.
fn can_move_secrets(context: &Context, plan: &PlanView) -> bool {
    let is_usable = |source: &crate::Key| {
        let is_visible = [plan.id.namespace(), &context.settings.global_namespace].contains(&source.namespace());
        is_visible && context.cluster.feed(source).is_some() && !context.is_terminating(source.namespace())
    };
    plan.phase() == PlanPhase::Complete
        && plan.is_generated
        && !plan.secret_sources.is_empty()
        && plan.secret_sources.iter().all(is_usable)
}

fn run(namespace: &Namespace, plan: &PlanView, group: &GroupView, stage: Stage) -> Action {
    let mut subscriptions = namespace.subscriptions.clone();
    subscriptions.retain(|subscription| refers_to(subscription, plan));
    let options: Vec<_> = namespace.subscriptions.iter().map(|subscription| Options::of(subscription)).collect();
    let mut permits = BTreeMap::new();
    for csv in plan.sources.keys() {
        let mut permit = permits_for(&options, csv);
        let mut own = subscriptions.iter().filter(|subscription| wants(subscription, csv));
        permit.downgrade = plan.is_rollback() || own.any(|subscription| Options::of(subscription).allows_downgrade);
        permits.insert(csv.clone(), permit);
    }
    let account = group.account_name.as_ref().and(group.account.clone()).map(Box::new);
    Action::Run { stage, account, subscriptions, permits }
}

/// The refusals that any of a namespace's Subscriptions has lifted by naming a CSV. A new dependency has no
/// Subscription of its own that could.
pub(crate) fn permits_for<'a>(options: impl IntoIterator<Item = &'a Options>, csv: &str) -> Permits {
    let mut permits = Permits::default();
    for options in options {
        permits.data_loss |= options.accepts_data_loss.as_deref() == Some(csv);
        permits.ownership |= options.takes_ownership.as_deref() == Some(csv);
    }
    permits
}

fn refers_to(subscription: &Subscription, plan: &PlanView) -> bool {
    subscription.status.as_ref().is_some_and(|status| status.plan_name() == Some(plan.name()))
}

fn wants(subscription: &Subscription, csv: &str) -> bool {
    subscription.status.as_ref().is_some_and(|status| status.current_csv == csv)
}

/// A Failed plan is tried again while all of it is still what somebody wants. Under fail-forward its failure is the
/// signal to go on to a newer version, and so is final.
fn is_retried(namespace: &Namespace, plan: &PlanView) -> bool {
    let is_offered = |(csv, key): (&String, &crate::Key)| {
        let feed = namespace.source(key.namespace(), key.name()).and_then(|source| source.feed.as_ref());
        let catalog = feed.and_then(|feed| feed.current().ok());
        catalog.is_some_and(|catalog| catalog.packages().iter().any(|package| package.bundle(csv).is_some()))
    };
    plan.has_steps_to_run
        && plan.spec.approved
        && !namespace.fails_forward()
        && namespace.subscriptions.iter().any(|subscription| refers_to(subscription, plan))
        && gate::unwanted_bundle(namespace, plan).is_none()
        && plan.created_csvs.iter().all(|csv| namespace.csv(csv).is_some())
        && (plan.is_rollback() || plan.sources.iter().all(is_offered))
}

/// Whether the cluster now has a CRD for an object that a running operator's plan left out.
fn has_a_kind_appeared(namespace: &Namespace, plan: &PlanView) -> bool {
    let context = namespace.context;
    for object in &plan.left_out {
        let is_current = namespace.subscriptions.iter().any(|it| refers_to(it, plan) && wants(it, &object.csv));
        if !is_current || namespace.csv(&object.csv).is_none() {
            continue;
        }
        // The caches have no CRD's spec, and the plural of each optional kind begins with the kind.
        let singular = object.kind.to_lowercase();
        if let Some(crd) = context.cluster.crds(&object.group).iter().find(|crd| crd.name.starts_with(&singular)) {
            context.wake_at(WHILE_FAILED.next_try(crd.created, context.now));
            return true;
        }
    }
    false
}
