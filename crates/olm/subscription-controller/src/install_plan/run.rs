//! One pass over a plan: read it whole, run the steps that have not run, and write what came of that.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::Secret, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::Client;
use olm_api::{
    install_plan::{InstallPlan, PlanPhase, RETRY, Step, StepStatus},
    names,
    subscription::Subscription,
};
use olm_install::{Object, folded};
use olm_subscription_plan::{
    Identity, Settings,
    install_plan::{self, Action, Stage, StepFailure},
    view::AWAITS_SUCCESS,
};
use operator_runtime::Recorder;
use reconciler::{Account, Applier, Target, found};
use serde_json::json;

use super::{
    Pass, manifests,
    steps::{StepRunner, is_due},
};
use crate::{
    bundle::{Reference, secrets},
    caches::Caches,
    keys::{account, address},
    metrics::Series,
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
        let target = address(&pass.plan.id.target::<InstallPlan>());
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
        let mut awaits_success = pass.plan.awaits_success;
        // A plan that is Complete stays so, whatever becomes of the steps that follow.
        let mut afterwards = Ok(());
        match &pass.action {
            Action::Hold(message) => install_plan::hold(&mut status, message, Timestamp::now()),
            Action::Release => install_plan::release(&mut status, Timestamp::now()),
            Action::MoveSecrets => self.applier.read(|_| secrets::move_steps(self.client, &mut status.plan)).await?,
            Action::Run { stage, account: reference, subscriptions, permits } => {
                let account = account(pass.plan.id.namespace(), reference.as_ref().and_then(|it| it.name.as_deref()));
                let wanted =
                    |it: &Arc<Subscription>| Some((it.status.as_ref()?.current_csv.clone(), it.spec.name.clone()));
                let packages = subscriptions.iter().filter_map(wanted).collect();
                let has_steps_after_success = false.into();
                let steps =
                    StepRunner { runner: self, plan: &pass.plan, account, packages, permits, has_steps_after_success };
                match stage {
                    Stage::Install => {
                        status.attenuated_service_account_ref = reference.as_deref().cloned();
                        let failure = run_steps(&steps, &mut status.plan).await.err();
                        install_plan::conclude(&mut status, failure, self.settings.retry_timeout, Timestamp::now());
                        awaits_success |= steps.has_steps_after_success.into_inner();
                    }
                    Stage::LeftOut => afterwards = steps.run_left_out(&mut status.plan).await,
                    Stage::AfterSuccess(csvs) => {
                        afterwards = steps.run_after_success(&status.plan, csvs).await;
                        awaits_success = afterwards.is_err();
                    }
                }
            }
        }

        let mut annotations = serde_json::Map::new();
        if status.phase == PlanPhase::Failed && stored.phase != PlanPhase::Failed && !pass.plan.may_retry {
            annotations.insert(RETRY.into(), json!("true"));
        }
        if awaits_success != pass.plan.awaits_success {
            annotations.insert(AWAITS_SUCCESS.into(), json!(awaits_success.then_some("true")));
        }
        let writer = self.applier.acting_as(Account::Controller);
        if !annotations.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": revision.to_string(), "annotations": annotations}});
            revision = writer.merge_patch(&target, &patch).await?.revision;
        }
        if status != stored {
            found(writer.replace_status(&target, revision, &status).await)?;
        }
        afterwards.map_err(|failure| anyhow::anyhow!(failure.message))
    }
}

/// The first failure ends the pass. A CRD that is not served yet is no failure.
async fn run_steps(runner: &StepRunner<'_>, steps: &mut [Step]) -> Result<(), StepFailure> {
    runner.run_due(steps).await?;
    for step in steps.iter_mut().filter(|step| is_due(step) && !manifests::is_of_a_bundle(step)) {
        let object = if step.resource.kind == "Secret" {
            global_secret(runner, &step.resource.name).await?
        } else {
            let mut subscription = manifests::inline(&step.resource)?;
            let annotations = subscription.metadata.annotations.get_or_insert_default();
            annotations.insert(names::GENERATED_BY.into(), runner.plan.id.name().into());
            subscription
        };
        step.status = runner.create_if_absent(object, &step.resource.kind).await?;
    }
    let mut waits = ESTABLISHING.into_iter();
    for step in steps.iter_mut() {
        while step.status == StepStatus::WaitingForApi {
            look_at_crd(runner.runner, step).await?;
            if step.status == StepStatus::WaitingForApi {
                let Some(wait) = waits.next() else { break };
                tokio::time::sleep(wait).await;
            }
        }
    }
    Ok(())
}

async fn get(runner: &Runner<'_>, target: &Target) -> Result<Option<Object>, String> {
    let json = found(runner.applier.read(|reader| reader.get(target)).await).map_err(|error| error.message)?;
    let object = json.map(|json| folded::parse(&json).and_then(serde_json::from_value));
    object.transpose().map_err(|error| format!("cannot decode {target}: {error}"))
}

/// Old plans have a step that copies a pull secret from the global namespace.
async fn global_secret(steps: &StepRunner<'_>, name: &str) -> Result<Object, StepFailure> {
    if steps.account != Account::Controller {
        return Err(format!("secret {name} is not copied into a namespace whose OperatorGroup has an account").into());
    }
    let target = Target::of::<Secret>(&steps.runner.settings.global_namespace, name);
    let original = get(steps.runner, &target).await?.ok_or_else(|| format!("secret {name} does not exist"))?;
    let mut copy = Object::from(original.id());
    copy.data = original.data;
    Ok(copy)
}

/// Marks the step of a new CRD as done, once the CRD is served.
async fn look_at_crd(runner: &Runner<'_>, step: &mut Step) -> Result<(), StepFailure> {
    // A step that refers to a bundle has the name of its object, so the bundle need not be read again.
    let name = match Reference::of(&step.resource.manifest) {
        Some(_) => step.resource.name.clone(),
        None => manifests::inline(&step.resource)?.name().to_owned(),
    };
    let target = Target::of::<CustomResourceDefinition>("", &name);
    let Some(crd) = get(runner, &target).await? else {
        step.status = StepStatus::Unknown;
        return Ok(());
    };
    let condition = |type_: &str| crd.items("/status/conditions").iter().find(|it| it["type"] == type_);
    if let Some(clash) = condition("NamesAccepted").filter(|it| it["status"] == "False") {
        let cause = clash["message"].as_str().unwrap_or_default();
        return Err(format!("the names of {target} are not accepted: {cause}").into());
    }
    if condition("Established").is_some_and(|it| it["status"] == "True") {
        step.status = StepStatus::Created;
    }
    Ok(())
}
