//! One pass over a plan: read it whole, run the steps that have not run, and write what came of that.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use olm_api::install_plan::{InstallPlan, PlanPhase, StepStatus};
use operator_runtime::Recorder;
use reconciler::{Account, Applier, found};
use serde_json::json;

use super::{
    Action, Pass,
    outcome::{self, Failure},
    step::StepRunner,
};
use crate::{
    caches::Caches,
    metrics::Series,
    settings::Settings,
    views::{Identity, RETRY},
    writes::target,
};

/// A new CRD is mostly served within these waits, which saves the plan a pass and a write.
const ESTABLISHING: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(200), Duration::from_millis(500)];

/// What the running of steps needs.
pub struct Runner<'a> {
    pub applier: &'a Applier<'a>,
    pub client: &'a Client,
    pub caches: &'a Caches,
    pub settings: &'a Settings,
    pub events: &'a Recorder,
    pub series: &'a Series,
}

impl Runner<'_> {
    pub async fn run(&self, pass: &Pass) -> anyhow::Result<()> {
        let target = target::<InstallPlan>(&pass.plan.id);
        let Some(json) = found(self.applier.read(|reader| reader.get(&target)).await)? else { return Ok(()) };
        let mut plan: InstallPlan = serde_json::from_str(&json)?;
        drop(json);
        let mut revision = Identity::from(&plan.metadata).revision;
        // The watch will bring the newer plan, and the decision is made again for that.
        if revision != pass.plan.id.revision {
            return Ok(());
        }
        let stored = plan.status.take().unwrap_or_default();
        let mut status = stored.clone();
        match &pass.action {
            Action::Hold(message) => outcome::hold(&mut status, message, Timestamp::now()),
            Action::Release => outcome::release(&mut status, Timestamp::now()),
            Action::Run { account, reference, subscriptions, permits } => {
                status.attenuated_service_account_ref = reference.as_deref().cloned();
                let mut steps = StepRunner::new(self, &pass.plan, account.clone(), subscriptions, permits);
                let failure = run_steps(&mut steps, &mut status.plan).await.err();
                outcome::conclude(&mut status, failure, self.settings.retry_timeout, Timestamp::now());
            }
        }
        if status == stored {
            return Ok(());
        }
        let writer = self.applier.acting_as(Account::Controller);
        if status.phase == PlanPhase::Failed && stored.phase != PlanPhase::Failed && !pass.plan.may_retry {
            let patch = json!({"metadata": {"resourceVersion": revision.to_string(), "annotations": {RETRY: "true"}}});
            revision = writer.merge_patch(&target, &patch).await?.revision;
        }
        found(writer.replace_status(&target, revision, &status).await)?;
        Ok(())
    }
}

/// The first failure ends the pass. A CRD that is not served yet does not.
async fn run_steps(runner: &mut StepRunner<'_>, steps: &mut [olm_api::install_plan::Step]) -> Result<(), Failure> {
    for (index, step) in steps.iter_mut().enumerate() {
        if !step.status.is_done() && step.status != StepStatus::WaitingForApi {
            runner.run(index, step).await?;
        }
    }
    let mut waits = ESTABLISHING.into_iter();
    for step in steps.iter_mut() {
        while step.status == StepStatus::WaitingForApi {
            runner.look_at_crd(step).await?;
            if step.status == StepStatus::WaitingForApi {
                let Some(wait) = waits.next() else { break };
                tokio::time::sleep(wait).await;
            }
        }
    }
    Ok(())
}
