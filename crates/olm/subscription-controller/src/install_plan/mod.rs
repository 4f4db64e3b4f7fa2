//! One InstallPlan: whether its steps may run now, and with whose rights.

pub mod manifests;
mod outcome;
mod run;
mod steps;
mod writes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use olm_api::{install_plan::PlanPhase, subscription::Subscription};
use reconciler::Account;

pub use self::{manifests::bundle_of, outcome::INSTALLED, run::Runner};
use crate::{
    timing,
    views::{GroupView, PlanView},
    world::World,
};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// Somebody may be watching a plan that is Installing, and granting it rights one by one.
const SLOWEST_WHILE_INSTALLING: Duration = Duration::from_secs(20);
const SLOWEST_WHILE_FAILED: Duration = Duration::from_secs(300);

/// What to do with a plan.
pub struct Pass {
    pub plan: Arc<PlanView>,
    pub action: Action,
}

pub enum Action {
    /// Say why no step can run.
    Hold(String),
    /// Take that back.
    Release,
    /// Run the steps that have not run, for the `subscriptions` that refer to the plan.
    Run {
        account: Account,
        reference: Option<Box<ObjectReference>>,
        subscriptions: Vec<Arc<Subscription>>,
        /// By the name of the CSV.
        permits: BTreeMap<String, olm_install::Permits>,
    },
}

pub fn account_of(namespace: &str, group: &GroupView) -> Account {
    match group.account_name.as_str() {
        "" => Account::Controller,
        name => Account::Service { namespace: namespace.into(), name: name.into() },
    }
}

pub fn plan(world: &World, plan: Arc<PlanView>) -> Option<Pass> {
    let (namespace, phase) = (plan.id.namespace(), plan.status.phase);
    let is_open = matches!(phase, PlanPhase::RequiresApproval | PlanPhase::Installing);
    if !plan.has_steps
        || plan.id.deleted.is_some()
        || !(is_open || is_retried(world, &plan))
        || world.is_terminating(namespace)
    {
        return None;
    }
    let groups = world.snapshot.in_namespace(&world.caches.groups, namespace);
    let held_for = outcome::held_for(&plan.status);
    let action = match gate(namespace, &groups) {
        Err(message) if !is_open || held_for == Some(&message) => return None,
        Err(message) => Action::Hold(message),
        Ok(_) if phase == PlanPhase::RequiresApproval && !plan.spec.approved => held_for.map(|_| Action::Release)?,
        Ok(group) => {
            let started = plan.status.start_time.as_ref().map_or(world.now(), |time| time.0);
            let slowest = if is_open { SLOWEST_WHILE_INSTALLING } else { SLOWEST_WHILE_FAILED };
            world.wake_at(timing::next_try(started, world.now(), FIRST_RETRY, slowest));
            world.has_come(timing::after(started, world.settings.retry_timeout));
            if !plan.status.message.is_empty() {
                // What it lacks may be a kind, or it may be a CRD that is in its way.
                world.snapshot.depend_on(world.caches.crds.topic_of_all());
            }
            let mut subscriptions = world.snapshot.in_namespace(&world.caches.subscriptions, namespace);
            subscriptions.retain(|subscription| refers_to(subscription, &plan));
            let reference = if group.account_name.is_empty() { None } else { group.account.clone().map(Box::new) };
            let permits_of = |csv: &String| (csv.clone(), crate::options::permits(&subscriptions, csv));
            let permits = plan.sources.keys().map(permits_of).collect();
            Action::Run { account: account_of(namespace, group), reference, subscriptions, permits }
        }
    };
    Some(Pass { plan, action })
}

/// The one OperatorGroup that manages the namespace, or upstream's words for why there is none.
fn gate<'a>(namespace: &str, groups: &'a [Arc<GroupView>]) -> Result<&'a GroupView, String> {
    match groups {
        [] => Err("no operator group found that is managing this namespace".into()),
        [group] if group.targets.is_empty() => Err("no operator group found that is managing this namespace".into()),
        [group]
            if !group.account_name.is_empty()
                && group.account.as_ref().and_then(|it| it.name.as_ref()) != Some(&group.account_name) =>
        {
            let GroupView { account_name, name, .. } = &**group;
            Err(format!(
                "please make sure the service account exists. sa={account_name} operatorgroup={namespace}/{name}"
            ))
        }
        [group] => Ok(group),
        _ => Err(format!("more than one operator group(s) are managing this namespace count={}", groups.len())),
    }
}

fn refers_to(subscription: &Subscription, plan: &PlanView) -> bool {
    let reference = subscription.status.as_ref().and_then(|status| status.install_plan_ref.as_ref());
    reference.is_some_and(|reference| reference.name.as_deref() == Some(plan.id.name()))
}

fn wants(subscription: &Subscription, csv: &str) -> bool {
    subscription.status.as_ref().is_some_and(|status| status.current_csv == csv)
}

/// A Failed plan is tried again while all of it is still what somebody wants. Under fail-forward its failure is the signal to
/// go on to a newer version, and so is final.
fn is_retried(world: &World, plan: &PlanView) -> bool {
    if plan.status.phase != PlanPhase::Failed || !plan.may_retry || !plan.has_steps_to_run || !plan.spec.approved {
        return false;
    }
    let (snapshot, namespace) = (world.snapshot, plan.id.namespace());
    let is_offered = |(csv, source): (&String, _)| {
        let feed = world.feed(source);
        let catalog = feed.as_ref().and_then(|feed| feed.current().ok());
        catalog.is_some_and(|catalog| catalog.packages().iter().any(|package| package.bundle(csv).is_some()))
    };
    let subscriptions = snapshot.in_namespace(&world.caches.subscriptions, namespace);
    let is_wanted = |csv: &String| {
        plan.created_csvs.contains(csv)
            || plan.new_dependencies.contains(csv)
            || subscriptions.iter().any(|subscription| wants(subscription, csv))
    };
    subscriptions.iter().any(|it| refers_to(it, plan))
        && plan.sources.keys().all(is_wanted)
        && !snapshot.in_namespace(&world.caches.groups, namespace).iter().any(|group| group.policy.fail_forward)
        && plan.created_csvs.iter().all(|csv| world.csv(namespace, csv).is_some())
        && plan.sources.iter().all(is_offered)
}
