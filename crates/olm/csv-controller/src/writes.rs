//! Carrying out a plan: the requests that each of `olm-csv-plan`'s actions stands for.

use anyhow::{Context, anyhow, ensure};
use kube::api::DeleteParams;
use olm_api::names;
use olm_csv_plan::{Action, CopySource, Kind, Plan, Rollout, Target, Task, Write};
use reconciler::{Account, Applier, Cause, Error, Reply, Writer, found};
use serde_json::{Value, json};

use crate::{caches::address, events::Events, lookups::Sources};

/// The writes of one task.
pub(crate) struct Writes<'a> {
    pub task: &'a Task,
    pub sources: &'a Sources,
    pub events: &'a Events,
    pub applier: &'a Applier<'a>,
}

impl Writes<'_> {
    /// Makes the writes one after the other, up to the first that fails.
    pub async fn in_order(&self, plan: &Plan) -> anyhow::Result<()> {
        self.confirm_absences(plan).await?;
        for (at, write) in plan.writes.iter().enumerate() {
            let Err(error) = self.write(write, None).await else { continue };
            if error.is_refusal()
                && let Some(fallback) = &plan.fallback
                && let Some(report) = fallback.report(at, error.code == Some(403), &error.message)
            {
                self.write(&report, None).await.map_err(|error| self.failure(&report, &error))?;
                self.events.refusal_is_in_status(self.task, write);
            }
            return Err(self.failure(write, &error));
        }
        Ok(())
    }

    /// Makes writes that do not depend on each other, so that a refusal in one namespace holds up no other namespace.
    pub async fn side_by_side(&self, plan: &Plan) -> anyhow::Result<()> {
        self.confirm_absences(plan).await?;
        let source = self.copy_source(plan).await?;
        let outcomes = self.applier.side_by_side(&plan.writes, |write| self.write(write, source.as_ref())).await;
        let failures = plan.writes.iter().zip(outcomes).filter_map(|(write, outcome)| Some((write, outcome.err()?)));
        // Only one failure is reported. Prefer a refusal, because an admin can act on a refusal.
        match failures.min_by_key(|(_, error)| !error.is_refusal()) {
            Some((write, error)) => Err(self.failure(write, &error)),
            None => Ok(()),
        }
    }

    /// Words a failed write for the log, and gives an Event if the server refused it.
    fn failure(&self, write: &Write, error: &Error) -> anyhow::Error {
        let lacks_own_right = error.cause == Cause::Forbidden && write.account.is_none();
        let advice = if lacks_own_right { "; grant olm-operator that right" } else { "" };
        let message = format!("cannot {:?} {}: {error}{advice}", write.action, write.target);
        if error.is_refusal() {
            self.events.refused(self.task, &self.sources.caches, write, &message);
        }
        anyhow!(message)
    }

    async fn confirm_absences(&self, plan: &Plan) -> anyhow::Result<()> {
        if plan.writes.is_empty() {
            return Ok(());
        }
        for target in &plan.assumed_absent {
            let address = address(target);
            let live = self.applier.read(|reader| reader.get_metadata(&address)).await;
            let Some(json) = found(live).with_context(|| format!("cannot read {target}"))? else { continue };
            // A copy may have taken the name of a CSV that is gone.
            let is_copy = serde_json::from_str::<Value>(&json)?["metadata"]["labels"].get(names::COPIED_FROM).is_some();
            ensure!(is_copy, "{target} exists, and our cache has yet to show it");
        }
        Ok(())
    }

    /// The original that a plan copies, if it copies any. Only here is a CSV held whole.
    async fn copy_source(&self, plan: &Plan) -> anyhow::Result<Option<CopySource>> {
        let first = plan.writes.iter().find_map(|write| match &write.action {
            Action::Copy { source, wanted, .. } => Some((Target::new(Kind::Csv, source, &write.target.name), *wanted)),
            _ => None,
        });
        let Some((original, wanted)) = first else { return Ok(None) };
        let address = address(&original);
        let json = self.applier.read(|reader| reader.get(&address)).await;
        let source = CopySource::new(&json.with_context(|| format!("cannot read {original}"))?)?;
        // The plan hashed the CSV either with or without tracking metadata, as the settings ask. Use the form that
        // matches.
        let source = if source.content() == wanted { source } else { source.without_tracking() };
        ensure!(source.content() == wanted, "{original} has changed since we planned its copies");
        Ok(Some(source))
    }

    /// Every write of this controller goes through here, and all that it changes is changed with its account's rights.
    pub async fn write(&self, write: &Write, source: Option<&CopySource>) -> Result<(), Error> {
        let writer = self.applier.acting_as(match write.account.clone() {
            Some(olm_csv_plan::Account { namespace, name }) => Account::Service { namespace, name },
            None => Account::Controller,
        });
        let target = &write.target;
        let address = &address(&write.target);
        let reply = match &write.action {
            Action::Create(body) => match writer.create(address, body).await {
                // The cache holds only Secrets with our label. Add the label, so that the next plan sees the Secret and
                // corrects it.
                Err(error) if error.cause == Cause::AlreadyExists && target.kind == Kind::Secret => {
                    writer.merge_patch(address, &json!({"metadata": {"labels": {names::MANAGED: "true"}}})).await?;
                    return Err(error);
                }
                outcome => outcome?,
            },
            Action::Patch(patch) => writer.merge_patch(address, patch).await?,
            Action::Apply(manager, body) => writer.apply(address, manager, body).await?,
            Action::Status(revision, status) => writer.replace_status(address, *revision, status).await?,
            Action::Rollout(rollout) => self.roll_out(&writer, target, rollout).await?,
            Action::Vet(body) => {
                return match writer.dry_run().create(address, body).await {
                    // Validation comes before the name is found to be taken.
                    Err(error) if error.cause == Cause::AlreadyExists => Ok(()),
                    outcome => outcome.map(drop),
                };
            }
            Action::Delete { uid, revision, foreground } => {
                let params = if *foreground { DeleteParams::foreground() } else { DeleteParams::background() };
                return writer.delete(address, uid, *revision, params).await;
            }
            Action::Copy { existing, .. } => {
                let source = source.ok_or_else(|| Error::new(Cause::Unavailable, "its original has not been read"))?;
                return self.sources.copies.write(writer, target, source, *existing).await;
            }
        };
        self.events.written(write, &reply.uid);
        Ok(())
    }

    async fn roll_out(&self, writer: &Writer<'_>, target: &Target, rollout: &Rollout) -> Result<Reply, Error> {
        let address = address(target);
        let live: Value = serde_json::from_str(&self.applier.read(|reader| reader.get(&address)).await?)?;
        // The plan checked the owner of the cached Deployment, so a new Deployment of that name must not be written.
        if self.sources.caches.get(target).is_none_or(|cached| live["metadata"]["uid"] != cached.meta().uid()) {
            return Err(Error::new(Cause::Conflict, "it has been replaced"));
        }
        let [merged, plain] = rollout.replacements(&live);
        match writer.replace(&address, &merged).await {
            // What others have set on the Deployment may be what makes our spec invalid.
            Err(error) if error.code == Some(422) && merged != plain => writer.replace(&address, &plain).await,
            outcome => outcome,
        }
    }
}
