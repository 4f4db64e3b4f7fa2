//! Waiting until a Subscription has got as far as it can without a person.

use std::time::{Duration, Instant};

use kube::ResourceExt;
use olm_api::csv::Phase;
use olm_api::subscription::{ConditionType, History, OptionKey, Reason, Subscription, SubscriptionStatus};
use olm_install::ObjectId;

use super::{FIRST_STATUS, NOT_SERVED};
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};
use crate::waiting::{Deadline, Seen};

/// Under upstream's CRD a status does not say which spec it describes, so a status is not believed before this.
const FIRST_REACTION: Duration = Duration::from_secs(2);

/// Where a Subscription has come to rest.
#[derive(Debug, PartialEq)]
enum Outcome {
    /// This CSV runs.
    Running(String),
    /// It waits for an approval or a window.
    Waiting(String),
    /// It cannot get what was asked for.
    Stuck(String),
}

/// Waits until the operator runs, or until only a person or the clock can help. A plan that has just been `approved` no
/// longer counts as waiting.
pub async fn settle(
    cluster: &Cluster,
    before: &Subscription,
    approved: Option<&str>,
    deadline: Deadline,
) -> Result<(), Failure> {
    let id = &super::id(before);
    let started = Instant::now();
    let look = async || {
        let subscription = super::read(cluster, id).await?;
        let Some(status) = &subscription.status else {
            let state = if started.elapsed() < FIRST_STATUS { "it is being resolved" } else { NOT_SERVED };
            return Ok(Seen::Waiting(state.into()));
        };
        if !is_current(&subscription, status, started.elapsed()) {
            return Ok(Seen::Waiting("it is being resolved".into()));
        }
        if let Some(outcome) = outcome(&subscription, status, before, approved) {
            return Ok(Seen::Done((outcome, subscription)));
        }
        // Upstream's catalog operator has no such condition.
        if status.condition(ConditionType::Ready).is_none() && has_succeeded(cluster, &status.current_csv).await? {
            return Ok(Seen::Done((Outcome::Running(status.current_csv.clone()), subscription)));
        }
        Ok(Seen::Waiting(progress(status)))
    };
    let (outcome, subscription) = deadline.wait(look).await?;
    print(outcome, &subscription, id)
}

fn print(outcome: Outcome, subscription: &Subscription, id: &ObjectId) -> Result<(), Failure> {
    match outcome {
        Outcome::Running(csv) => {
            let text = format!(" {csv} is running in namespace {}", subscription.namespace().unwrap_or_default());
            terminal::print_parts(&[(Tone::Good, "Succeeded:"), (Tone::Plain, &text)]);
            if let Some(withheld) = subscription.condition(ConditionType::UpgradeWithheld)
                && withheld.known_reason() != Some(Reason::NewerVersionExists)
            {
                terminal::warn(&withheld.message);
            }
        }
        Outcome::Waiting(text) => terminal::print_parts(&[(Tone::Waiting, "Waiting: "), (Tone::Plain, &text)]),
        Outcome::Stuck(cause) => {
            let headline = format!("{id} cannot go on, and stays until it can or is deleted");
            return Err(Failure::new(Exit::Refused, headline).because([cause]));
        }
    }
    Ok(())
}

/// Whether the status describes the spec and the options as they are now.
fn is_current(subscription: &Subscription, status: &SubscriptionStatus, waited: Duration) -> bool {
    if subscription.annotation(OptionKey::RetryUpgrade).is_some() {
        return false;
    }
    match status.observed_generation {
        Some(observed) => {
            Some(observed) == subscription.metadata.generation
                && status.observed_pin.as_deref() == subscription.annotation(OptionKey::Version)
        }
        None => waited >= FIRST_REACTION,
    }
}

/// None while the Subscription is on its way.
fn outcome(
    subscription: &Subscription,
    status: &SubscriptionStatus,
    before: &Subscription,
    approved: Option<&str>,
) -> Option<Outcome> {
    let csv = &status.current_csv;
    if let Some(message) = new_rollback(before, subscription) {
        return Some(Outcome::Stuck(message));
    }
    if let Some(plan) = subscription.waiting_plan().filter(|plan| Some(*plan) != approved) {
        let command = format!("`olm-operator upgrade {} -n {}`", subscription.name_any(), subscription.namespace()?);
        return Some(Outcome::Waiting(format!(
            "InstallPlan {plan} for {csv} needs approval; {command} shows and gives it"
        )));
    }
    let withheld = status.condition(ConditionType::UpgradeWithheld);
    if let Some(withheld) = withheld.filter(|it| it.known_reason() == Some(Reason::OutsideWindow)) {
        return Some(Outcome::Waiting(withheld.message.clone()));
    }
    let ready = status.condition(ConditionType::Ready)?;
    if let Some(failure) = status.condition(ConditionType::ResolutionFailed)
        && matches!(failure.known_reason(), Some(Reason::ConstraintsNotSatisfiable | Reason::InvalidOption))
        && ready.known_reason() != Some(Reason::WaitingForCatalog)
    {
        return Some(Outcome::Stuck(failure.message.clone()));
    }
    if ready.is_true() {
        let steps = [ConditionType::BundleUnpacking, ConditionType::InstallPlanPending];
        let is_taking_over = withheld.is_some_and(|it| it.known_reason() == Some(Reason::Installing));
        let is_moving = status.installed_csv != *csv || steps.into_iter().any(|step| subscription.is(step));
        return (!is_moving && !is_taking_over).then(|| Outcome::Running(csv.clone()));
    }
    let needs_a_person = matches!(
        ready.known_reason()?,
        Reason::CannotRun
            | Reason::DataLoss
            | Reason::ForeignObject
            | Reason::SharedCrd
            | Reason::Denied
            | Reason::InvalidPolicy
            | Reason::RolledBack
    );
    needs_a_person.then(|| Outcome::Stuck(ready.message.clone()))
}

/// What has been undone since the command began, if anything.
fn new_rollback(before: &Subscription, now: &Subscription) -> Option<String> {
    let known = History::of(before).unwrap_or_default();
    let history = History::of(now).ok()?;
    let (run, undone) = history.undone().next()?;
    let is_known = known.undone().any(|(_, earlier)| earlier.at == undone.at);
    (!is_known).then(|| format!("{} is being undone: {}", run.csv, undone.message))
}

/// What the Subscription is busy with, for the line that shows the wait.
fn progress(status: &SubscriptionStatus) -> String {
    let unready = status.condition(ConditionType::Ready).filter(|ready| !ready.is_true());
    let troubles = [ConditionType::ResolutionFailed, ConditionType::BundleUnpackFailed, ConditionType::UpgradeWithheld];
    match unready.or_else(|| troubles.into_iter().find_map(|type_| status.condition(type_))) {
        Some(condition) => condition.message.clone(),
        None => format!("{} is being installed", status.current_csv),
    }
}

async fn has_succeeded(cluster: &Cluster, csv: &str) -> anyhow::Result<bool> {
    let installed = crate::installed::list(cluster, Some(&cluster.namespace)).await?;
    Ok(installed.iter().any(|operator| operator.name == csv && operator.csv.phase() == Phase::Succeeded))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each condition is written `Type=Status/Reason`.
    fn outcome_of(installed: &str, conditions: &str) -> Option<Outcome> {
        let mut list = Vec::new();
        for condition in conditions.split_whitespace() {
            let parts: Vec<_> = condition.split(['=', '/']).collect();
            list.push(json!({"type": parts[0], "status": parts[1], "reason": parts[2], "message": parts[0]}));
        }
        let status = json!({"installedCSV": installed, "currentCSV": "new", "conditions": list});
        let subscription: Subscription =
            serde_json::from_value(json!({"metadata": {}, "spec": {}, "status": status})).unwrap();
        outcome(&subscription, subscription.status.as_ref().unwrap(), &subscription, None)
    }

    #[test]
    fn ready_alone_does_not_end_the_wait_since_it_may_be_the_old_version_that_runs() {
        let stuck = |message: &str| Some(Outcome::Stuck(message.into()));
        for (installed, conditions, expected) in [
            ("new", "Ready=True/Succeeded", Some(Outcome::Running("new".into()))),
            ("old", "Ready=True/Succeeded", None),
            ("new", "Ready=True/Succeeded BundleUnpacking=True/UnpackingInProgress", None),
            ("new", "Ready=True/Succeeded UpgradeWithheld=True/Installing", None),
            ("new", "Ready=False/WaitingForDependency", None),
            ("", "Ready=False/WaitingForCatalog ResolutionFailed=True/ConstraintsNotSatisfiable", None),
            ("new", "Ready=True/Succeeded ResolutionFailed=True/ConstraintsNotSatisfiable", stuck("ResolutionFailed")),
            ("", "Ready=False/ForeignObject", stuck("Ready")),
            (
                "old",
                "Ready=True/Succeeded UpgradeWithheld=True/OutsideWindow",
                Some(Outcome::Waiting("UpgradeWithheld".into())),
            ),
        ] {
            assert_eq!(outcome_of(installed, conditions), expected, "{conditions}");
        }
    }
}
