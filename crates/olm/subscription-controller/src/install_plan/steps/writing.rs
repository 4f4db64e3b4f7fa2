//! Makes the writes that the installer has decided on, each with the right account.
//!
//! If the namespace's OperatorGroup names an account, that account writes everything but CRDs. That account also makes
//! any change that a tenant's own content brings to somebody else's CRD.

use std::collections::BTreeMap;

use kube::api::ApiResource;
use olm_api::install_plan::{InstallPlan, Step, StepStatus};
use olm_install::{Action, Api, Object, Revision, Warning};
use olm_install_client::{Execution, built_in};
use olm_subscription_plan::install_plan::StepFailure;
use operator_runtime::EventType;
use reconciler::{Account, Cause, Target};

use super::{Decided, StepRunner, Stop, is_due};
use crate::{
    bundle::Reference,
    install_plan::{
        StepWrites,
        manifests::{CRD, CSV},
    },
};

impl StepRunner<'_> {
    /// The requests that take one step of a revision, unless the step has run.
    fn requests_for(
        &self,
        write: &olm_install::Step,
        decided: &Decided,
        resources: &BTreeMap<Api, ApiResource>,
        steps: &[Step],
    ) -> Option<StepWrites<'_>> {
        let places = decided.places_of_write(write);
        let has_run = |index: &usize| !is_due(&steps[*index]) && steps[*index].status != StepStatus::NotCreated;
        if write.action != Action::Keep && places.iter().any(has_run) {
            return None;
        }
        let object = &write.object;
        let resource = resources.get(&object.api)?.clone();
        let target = Target::new(resource, object.namespace().unwrap_or_default(), object.name());
        let account = self.account_for(write, &decided.revision, places.first().map(|index| &steps[*index]));
        Some(StepWrites::new(self.runner.applier, account, target))
    }

    /// Tries each write with the group's account first, so that a missing right cannot stop an upgrade halfway.
    pub(super) async fn check_rights(
        &self,
        decided: &Decided,
        resources: &BTreeMap<Api, ApiResource>,
        steps: &[Step],
    ) -> Result<(), Stop> {
        if self.account == Account::Controller {
            return Ok(());
        }
        let mut execution = Execution::default();
        for write in &decided.revision.steps {
            let Some(writes) = self.requests_for(write, decided, resources, steps) else { continue };
            let mut writes = writes.dry_run();
            // Other errors can come from the earlier writes not having been made, as for the binding of a new role.
            if let Err(error) = execution.take(write.clone(), &mut writes).await
                && error.cause == Cause::Forbidden
            {
                return Err(stop(error, &writes.target));
            }
        }
        Ok(())
    }

    pub(super) async fn execute(
        &self,
        decided: &mut Decided,
        resources: &BTreeMap<Api, ApiResource>,
        steps: &mut [Step],
    ) -> Result<(), Stop> {
        let mut execution = Execution::default();
        for write in std::mem::take(&mut decided.revision.steps) {
            let Some(mut writes) = self.requests_for(&write, decided, resources, steps) else { continue };
            let places = decided.places_of_write(&write);
            let object = &write.object;
            let status = match write.action {
                Action::Create if object.kind() == CRD => StepStatus::WaitingForApi,
                Action::Create => StepStatus::Created,
                _ => StepStatus::Present,
            };
            if let Err(error) = execution.take(write, &mut writes).await {
                return Err(stop(error, &writes.target));
            }
            for &index in places {
                if is_due(&steps[index]) || steps[index].status == StepStatus::NotCreated {
                    steps[index].status = status;
                    self.report_warnings(index, &steps[index], std::mem::take(&mut writes.warnings));
                }
            }
        }
        Ok(())
    }

    fn account_for(&self, write: &olm_install::Step, revision: &Revision, stored: Option<&Step>) -> Account {
        let object = &write.object;
        let permits = stored.and_then(|step| self.permits.get(&step.resolving));
        let is_forced = permits.is_some_and(|permits| permits.data_loss || permits.ownership);
        let is_ours_to_write = match write.action {
            // These remove what the operator's other version had, as its CSV's successor or finalizer would.
            Action::Delete => !revision.package.is_empty(),
            Action::Relink => !revision.package.is_empty() && object.namespace().is_none(),
            // A tenant can set the options that lift a refusal, and a CRD's objects may be anybody's.
            _ if is_forced && write.action != Action::Create => false,
            _ if object.kind() == CRD => {
                // Only an admin can put a bundle into the global namespace. Any other content may be a tenant's own.
                let reference = stored.and_then(|step| Reference::of(&step.resource.manifest));
                let is_vetted = reference.is_some_and(|it| it.namespace == self.runner.settings.global_namespace);
                is_vetted || revision.others_crds.iter().all(|name| name != object.name())
            }
            _ => false,
        };
        if is_ours_to_write { Account::Controller } else { self.account.clone() }
    }

    /// Creates an object that is no bundle's, unless its name is taken.
    pub async fn create_if_absent(&self, mut object: Object, kind: &str) -> Result<StepStatus, StepFailure> {
        let served = built_in(kind).ok_or_else(|| format!("a plan cannot create a {kind}"))?;
        let target = Target::new(served.resource(), self.namespace(), object.name());
        object.api = served.api;
        object.metadata.namespace = Some(self.namespace().into());
        object.metadata.labels.get_or_insert_default().insert(olm_api::names::MANAGED.into(), "true".into());
        match self.runner.applier.acting_as(self.account.clone()).create(&target, &object).await {
            Ok(_) => Ok(StepStatus::Created),
            Err(error) if error.cause == Cause::AlreadyExists => Ok(StepStatus::Present),
            Err(error) => Err(refused(&format!("error creating {target}"), &error)),
        }
    }

    fn report_warnings(&self, index: usize, step: &Step, warnings: Vec<String>) {
        if warnings.is_empty() {
            return;
        }
        self.runner.series.warned(warnings.len());
        let during = match step.resolving.as_str() {
            "" => "operator installation".to_owned(),
            csv => format!("installation of operator {csv:?}"),
        };
        let object = format!("{} {:?}", step.resource.kind, step.resource.name);
        let message =
            format!("{} warning(s) generated during {during} ({object}): {}", warnings.len(), warnings.join(", "));
        let mut plan = self.plan.id.reference::<InstallPlan>();
        plan.field_path = Some(format!("status.plan[{index}]"));
        self.runner.events.record(plan, EventType::Warning, "AppliedWithWarnings", &message);
    }

    /// Tells of what the installer did differently from the bundle, such as an edit that it has kept.
    pub(super) fn report_departures(&self, decided: &Decided) {
        let warnings = decided.revision.warnings.iter().filter(|warning| !matches!(warning, Warning::Skipped(_)));
        let messages: Vec<_> = warnings.map(|warning| warning.describe(&decided.bundle, self.namespace())).collect();
        if !messages.is_empty() {
            let plan = self.plan.id.reference::<InstallPlan>();
            self.runner.events.record(plan, EventType::Warning, "DiffersFromBundle", &messages.join("; "));
        }
    }
}

fn stop(error: reconciler::Error, target: &Target) -> Stop {
    let is_stale = matches!(error.cause, Cause::Conflict | Cause::AlreadyExists);
    let what = match target.resource.kind.as_str() {
        CSV => format!("error creating csv {}", target.name),
        _ => format!("error writing {target}"),
    };
    let failure = refused(&what, &error);
    if is_stale { Stop::Stale(failure) } else { Stop::Failed(failure) }
}

fn refused(what: &str, error: &reconciler::Error) -> StepFailure {
    StepFailure { message: format!("{what}: {}", error.message), can_wait: error.cause == Cause::Forbidden }
}
