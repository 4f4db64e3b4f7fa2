//! Carries out a plan, and waits for the controller to do the rest.

use std::time::{Duration, Instant};

use olm_api::csv::Phase;
use olm_install::{Action, Installed, Object, ObjectId, Revision, Step};
use olm_install_client::{Execution, Writes};
use serde_json::Value;

use super::wording;
use crate::cluster::{Cluster, Mode};
use crate::failure::{Exit, Failure};
use crate::waiting::{Deadline, Seen, until_gone};
use crate::{installed, status};

/// How long a CSV has to stay Failed to count. A CSV is briefly Failed while its group or its rights arrive.
const FAILURE_HOLDS: Duration = Duration::from_secs(10);
/// How long a status from before a change is distrusted. A CSV's status does not say which generation it is about.
const REACTION_TIME: Duration = Duration::from_secs(3);

pub async fn steps(cluster: &Cluster, steps: &[Step], deadline: Deadline) -> Result<(), Failure> {
    let mut execution = Execution::default();
    for step in steps.iter().filter(|step| step.action != Action::Keep) {
        execution.take(step.clone(), &mut UserWrites { cluster, deadline }).await?;
        wording::print_done(step);
    }
    Ok(())
}

struct UserWrites<'a> {
    cluster: &'a Cluster,
    deadline: Deadline,
}

impl Writes for UserWrites<'_> {
    type Error = Failure;

    async fn create(&mut self, object: &Object) -> Result<String, Failure> {
        Ok(self.cluster.create(object, Mode::Real).await?.metadata.uid.unwrap_or_default())
    }

    async fn replace(&mut self, object: &Object) -> Result<(), Failure> {
        Ok(self.cluster.replace(object, Mode::Real).await?)
    }

    async fn apply(&mut self, object: &Object) -> Result<(), Failure> {
        Ok(self.cluster.apply(object, Mode::Real).await.map(drop)?)
    }

    async fn merge(&mut self, id: &ObjectId, patch: &Value) -> Result<(), Failure> {
        Ok(self.cluster.merge(id, patch, Mode::Real).await.map(drop)?)
    }

    async fn delete(&mut self, object: &Object) -> Result<(), Failure> {
        self.cluster.delete(object).await?;
        until_gone(self.cluster, std::slice::from_ref(object), self.deadline).await
    }
}

/// Waits until the CSV with this name has succeeded and its predecessors are gone.
pub async fn settle(cluster: &Cluster, plan: &Revision, name: &str, deadline: Deadline) -> Result<(), Failure> {
    let started = Instant::now();
    let changed = plan.steps.iter().any(|step| step.action != Action::Keep);
    let stale = plan.before.iter().find(|it| changed && it.name == name).map(|same| &same.csv.status);
    let mut failed_since = None;
    let look = async || {
        let all = installed::list(cluster, Some(&cluster.namespace)).await?;
        let Some(ours) = all.iter().find(|it| it.name == name) else {
            return Ok(Seen::Done(Err(format!("{name} was deleted during the install"))));
        };
        if stale == Some(&ours.csv.status) && started.elapsed() < REACTION_TIME {
            return Ok(Seen::Waiting("for olm-operator to see the change".into()));
        }
        let phase = ours.csv.phase();
        let message = ours.csv.status.as_ref().map_or("", |status| &status.message);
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
        Ok(Ok(())) => return Ok(()),
        Ok(Err(why)) => Failure::new(Exit::Failed, why),
        Err(timeout) => timeout,
    };
    Err(failure.because(status::causes(cluster, name).await))
}

fn is_replaced(plan: &Revision, csv: &Installed) -> bool {
    let is_leaving = matches!(csv.csv.phase(), Phase::Replacing | Phase::Deleting);
    plan.replaces == Some(csv.id()) || (is_leaving && plan.before.iter().any(|it| it.name == csv.name))
}
