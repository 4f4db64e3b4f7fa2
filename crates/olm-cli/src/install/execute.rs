//! Carries out a plan, and waits for the controller to do the rest.

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject, core::TypeMeta};
use olm_api::{csv::Phase, names};
use serde_json::json;

use super::{plan::Plan, render};
use crate::cluster::{Cluster, Mode, Title, kind};
use crate::failure::{Exit, Failure};
use crate::installed::Installed;
use crate::waiting::{Deadline, Seen, until_gone};
use crate::{status, terminal};

/// How long a CSV has to stay Failed to count. One passes through Failed while its group or its rights are arriving.
const FAILURE_HOLDS: Duration = Duration::from_secs(10);
/// How long a verdict from before a change is distrusted. A CSV's status does not say which generation it is about.
const REACTION_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    /// It is as it should be.
    Keep,
}

/// One object to write.
#[derive(Clone)]
pub struct Step {
    pub object: DynamicObject,
    pub action: Action,
    /// A merge patch to send in place of applying the object.
    pub patch: Option<serde_json::Value>,
}

pub async fn send(cluster: &Cluster, step: &Step, mode: Mode) -> Result<DynamicObject> {
    match (&step.patch, kind(&step.object)) {
        (Some(patch), _) => cluster.merge(&step.object, patch.clone(), mode).await,
        (None, "Namespace" | "OperatorGroup" | "ClusterServiceVersion" | "CustomResourceDefinition") => {
            cluster.create(&step.object, mode).await
        }
        (None, _) => cluster.apply(&step.object, mode).await,
    }
}

fn announce(verb: &str, object: &DynamicObject) {
    terminal::print(format_args!("  {verb:<9} {}", Title(object)));
}

/// Prints what [`write`] would do.
pub fn describe(plan: &Plan<'_>) {
    plan.lineage.abandoned.iter().for_each(|csv| announce("delete", &csv.handle()));
    for step in plan.groundwork.iter().chain(&plan.steps) {
        let verb = match step.action {
            Action::Create => "create",
            Action::Update => "update",
            Action::Keep => "keep",
        };
        announce(verb, &step.object);
    }
    if let Some(predecessor) = &plan.lineage.predecessor {
        announce("replace", &predecessor.handle());
    }
}

pub async fn write(cluster: &Cluster, plan: &Plan<'_>, deadline: Deadline) -> Result<(), Failure> {
    let lineage = &plan.lineage;
    if let Some(same) = lineage.same.as_ref().filter(|_| !lineage.abandoned.is_empty()) {
        // Objects that only the abandoned versions own must not go with them if this version has them too.
        for step in
            plan.steps.iter().filter(|step| step.object.owner_references().iter().any(|it| it.name == same.name))
        {
            send(cluster, step, Mode::Real).await?;
        }
    }
    for csv in lineage.abandoned.iter().map(Installed::handle) {
        cluster.delete(&csv).await?;
        until_gone(cluster, std::slice::from_ref(&csv), deadline).await?;
        announce("deleted", &csv);
    }
    // In a downgrade, the newer version may name this one as its predecessor, which would close a circle.
    for newer in lineage.own.iter().filter(|it| lineage.same.is_none() && it.csv.spec.replaces == plan.bundle.name()) {
        cluster.merge(&newer.handle(), json!({"spec": {"replaces": null}}), Mode::Real).await?;
    }

    let mut owner = lineage.same.as_ref().map(Installed::handle);
    for step in plan.groundwork.iter().chain(&plan.steps).filter(|step| step.action != Action::Keep) {
        let mut step = step.clone();
        if let Some(owner) = owner.as_ref().filter(|_| kind(&step.object) != "OperatorGroup") {
            render::add_owner(&mut step.object, owner);
        }
        let written = send(cluster, &step, Mode::Real).await?;
        announce(if step.action == Action::Create { "created" } else { "updated" }, &step.object);
        if kind(&step.object) == "ClusterServiceVersion" {
            owner = Some(written);
        }
    }
    Ok(())
}

/// Waits until the bundle's CSV has succeeded and its predecessors are gone.
pub async fn settle(cluster: &Cluster, plan: &Plan<'_>, deadline: Deadline) -> Result<(), Failure> {
    let (name, started) = (plan.bundle.name(), Instant::now());
    let changed = plan.groundwork.iter().chain(&plan.steps).any(|step| step.action != Action::Keep);
    let stale = plan.lineage.same.as_ref().filter(|_| changed).map(|same| &same.csv.status);
    let mut failed_since = None;
    let look = async || {
        let all = Installed::list(cluster, &cluster.namespace).await?;
        let Some(ours) = all.iter().find(|it| it.name == name) else {
            return Ok(Seen::Done(Err(format!("{name} was deleted during the install"))));
        };
        if stale == Some(&ours.csv.status) && started.elapsed() < REACTION_TIME {
            return Ok(Seen::Waiting("for olm-operator to see the change".into()));
        }
        let (phase, message) = (ours.csv.phase(), ours.csv.status.as_ref().map_or("", |status| &status.message));
        failed_since = (phase == Phase::Failed).then(|| failed_since.unwrap_or_else(Instant::now));
        Ok(match phase {
            Phase::None => Seen::Waiting(format!("olm-operator has not looked at {name} yet")),
            Phase::Failed if failed_since.is_some_and(|since| since.elapsed() > FAILURE_HOLDS) => {
                Seen::Done(Err(format!("{name} failed: {message}")))
            }
            Phase::Succeeded => match all.iter().find(|it| it.name != name && is_replaced(plan, it)) {
                Some(old) => Seen::Waiting(format!("{} is {}, and has yet to go", old.name, old.csv.phase())),
                None => Seen::Done(Ok(())),
            },
            _ => Seen::Waiting(format!("{name} is {phase}: {message}")),
        })
    };
    let failure = match deadline.wait(look).await {
        Ok(Ok(())) => return Ok(prune(cluster, plan).await?),
        Ok(Err(why)) => Failure::new(Exit::Failed, why),
        Err(timeout) => timeout,
    };
    Err(failure.because(status::causes(cluster, name).await))
}

fn is_replaced(plan: &Plan<'_>, csv: &Installed) -> bool {
    let direct = plan.lineage.predecessor.as_ref().is_some_and(|it| it.name == csv.name);
    direct || (plan.lineage.includes(csv) && matches!(csv.csv.phase(), Phase::Replacing | Phase::Deleting))
}

/// Deletes the cluster-scoped objects that only an earlier version carried. The controller sees to roles and bindings,
/// and the garbage collector to everything in the namespace.
async fn prune(cluster: &Cluster, plan: &Plan<'_>) -> Result<()> {
    let component = names::component_label(&plan.bundle.package, &cluster.namespace);
    let selector = format!("{component},{owner},{owner}!={}", plan.bundle.name(), owner = names::OWNER);
    for kind in olm_bundle::KINDS.iter().filter(|it| !it.is_csv_or_crd() && !it.api_version.starts_with("rbac.")) {
        let types = TypeMeta { api_version: kind.api_version.into(), kind: kind.name.into() };
        if cluster.served(&types).await?.is_some_and(|served| !served.namespaced) {
            for object in cluster.names(&types, "", &selector).await? {
                cluster.delete(&object).await?;
                announce("deleted", &object);
            }
        }
    }
    Ok(())
}
