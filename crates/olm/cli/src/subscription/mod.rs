//! The commands that work through Subscriptions, and so leave the installing to the catalog role.

pub mod changes;
pub mod overview;
pub mod review;
pub mod subscribe;
pub mod unsubscribe;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kube::ResourceExt;
use olm_api::csv::Phase;
use olm_api::subscription::{Subscription, SubscriptionCondition};
use olm_install::{Api, Installed, ObjectId};
use serde_json::json;

use crate::cluster::Cluster;
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};
use crate::waiting::{Deadline, Seen};

/// A Subscription that is served has a status long before this.
const FIRST_STATUS: Duration = Duration::from_secs(10);
const NOT_SERVED: &str = "nothing serves Subscriptions here; run olm-operator with --roles all";

pub async fn list(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Subscription>> {
    cluster.list(namespace, &["spec", "status"]).await
}

fn id(subscription: &Subscription) -> ObjectId {
    Api::of::<Subscription>().named(subscription.metadata.namespace.as_deref(), &subscription.name_any())
}

fn condition<'a>(subscription: &'a Subscription, type_: &str) -> Option<&'a SubscriptionCondition> {
    subscription.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
}

/// The InstallPlan whose approval it waits for. Upstream's catalog operator says so in the same way.
fn waiting_plan(subscription: &Subscription) -> Option<&str> {
    condition(subscription, "InstallPlanPending").filter(|pending| pending.reason == "RequiresApproval")?;
    subscription.status.as_ref()?.install_plan_ref.as_ref()?.name.as_deref()
}

/// Waits until the operator runs or a plan needs approval, other than the one that has just been `approved`.
async fn settle(cluster: &Cluster, id: &ObjectId, approved: Option<&str>, deadline: Deadline) -> Result<(), Failure> {
    let started = Instant::now();
    let look = async || {
        let object = cluster.get(id).await?.with_context(|| format!("{id} has been deleted"))?;
        let subscription: Subscription = serde_json::from_value(json!(object))?;
        let Some(status) = &subscription.status else {
            let state = if started.elapsed() < FIRST_STATUS { "it is being resolved" } else { NOT_SERVED };
            return Ok(Seen::Waiting(state.into()));
        };
        let csv = &status.current_csv;
        if let Some(plan) = waiting_plan(&subscription).filter(|plan| Some(*plan) != approved) {
            let command = format!("`olm-operator upgrade {} -n {}`", id.name, cluster.namespace);
            return Ok(Seen::Done(Ok((
                "Waiting:",
                format!(" InstallPlan {plan} for {csv} needs approval; {command} shows and gives it"),
            ))));
        }
        let running = Seen::Done(Ok(("Succeeded:", format!(" {csv} is running in namespace {}", cluster.namespace))));
        Ok(match condition(&subscription, "Ready") {
            Some(ready) if ready.status == "True" => running,
            Some(ready) if ready.message.starts_with("constraints not satisfiable") => {
                Seen::Done(Err(ready.message.clone()))
            }
            Some(ready) => Seen::Waiting(ready.message.clone()),
            // Upstream's catalog operator has no such condition.
            None => {
                let has_succeeded = |it: &Installed| it.name == *csv && it.csv.phase() == Phase::Succeeded;
                let installed = crate::installed::list(cluster, Some(&cluster.namespace)).await?;
                let trouble = condition(&subscription, "ResolutionFailed").map(|failed| failed.message.clone());
                if installed.iter().any(has_succeeded) {
                    running
                } else {
                    Seen::Waiting(trouble.unwrap_or(format!("{csv} is being installed")))
                }
            }
        })
    };
    let (headline, text) = deadline.wait(look).await?.map_err(|cause| {
        Failure::new(Exit::Refused, format!("{id} cannot be resolved, and stays until it can or is deleted"))
            .because([cause])
    })?;
    terminal::print_parts(&[
        (if headline == "Waiting:" { Tone::Waiting } else { Tone::Good }, headline),
        (Tone::Plain, &text),
    ]);
    Ok(())
}
