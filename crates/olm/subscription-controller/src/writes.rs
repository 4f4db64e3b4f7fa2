//! The requests for each of the planner's writes.

use kube::api::{DeleteParams, PropagationPolicy};
use olm_subscription_plan::{Part, Target, Write};
use operator_runtime::{EventType, Recorder};
use reconciler::{Account, Applier, Cause, Error, Writer, found};

use crate::{bundle::Pulls, keys::address, removal};

pub struct Executor<'a> {
    pub applier: &'a Applier<'a>,
    pub events: &'a Recorder,
    pub pulls: &'a Pulls,
}

impl Executor<'_> {
    pub async fn make(&self, write: &Write) -> Result<(), Error> {
        match write {
            Write::Create(target, body) => {
                self.writer(target).create(&address(target), body).await?;
            }
            Write::Patch(target, patch) => {
                found(self.writer(target).merge_patch(&address(target), patch).await)?;
            }
            Write::Status { target, revision, status } => {
                found(self.writer(target).replace_status(&address(target), *revision, status).await)?;
            }
            Write::Delete { target, id, grace_seconds } => {
                // A Job's pods would otherwise be left behind.
                let propagation_policy = Some(PropagationPolicy::Background);
                let params =
                    DeleteParams { grace_period_seconds: *grace_seconds, propagation_policy, ..Default::default() };
                let writer = self.applier.acting_as(Account::Controller);
                writer.delete(&address(target), &id.uid, id.revision, params).await?;
            }
            Write::Ensure(part) => self.ensure(part).await?,
            Write::Pull(config_map, request) => self.pulls.start(&config_map.key, request),
            Write::Fill(config_map, source) => {
                for part in self.pulls.config_maps(&config_map.key, source) {
                    self.ensure(&part).await?;
                }
                self.pulls.forget(&config_map.key);
            }
            Write::Uninstall(_, removal) => {
                removal::make(removal, self.applier).await?;
                Box::pin(self.make(&removal.release)).await?;
            }
            Write::Warn { object, reason, message } => {
                self.events.record(object.clone(), EventType::Warning, reason, message);
            }
        }
        Ok(())
    }

    /// A cache of metadata takes in only replies of metadata.
    fn writer(&self, target: &Target) -> Writer<'_> {
        let writer = self.applier.acting_as(Account::Controller);
        if target.resource.kind == "ConfigMap" { writer.metadata_only() } else { writer }
    }

    async fn ensure(&self, part: &Part) -> Result<(), Error> {
        let writer = self.writer(&part.target);
        let target = address(&part.target);
        let over = |live| part.over(live).map_err(|cause| Error::new(Cause::Denied, cause));
        match writer.create(&target, &over(None)?).await {
            Err(error) if error.cause == Cause::AlreadyExists => {
                let live = serde_json::from_str(&self.applier.read(|reader| reader.get(&target)).await?)?;
                writer.replace(&target, &over(Some(live))?).await.map(drop)
            }
            outcome => outcome.map(drop),
        }
    }
}
