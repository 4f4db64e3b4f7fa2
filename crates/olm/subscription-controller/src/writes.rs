//! The requests for each of the planner's writes.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Client,
    api::{DeleteParams, PropagationPolicy},
};
use olm_api::catalog_source::CatalogSource;
use olm_subscription_plan::{Identity, Key, Part, Target, Write, view::CsvView};
use operator_runtime::{EventType, Recorder};
use queueinformer::Cache;
use reconciler::{Account, Applier, Cause, Error, Writer, found};
use serde_json::json;

use crate::{
    bundle::{Pulls, secrets},
    keys::address,
    removal,
};

pub struct Executor<'a> {
    pub applier: &'a Applier<'a>,
    pub client: &'a Client,
    pub csvs: &'a Cache<CsvView>,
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
                self.keep_secret_files(&config_map.key, source).await?;
                for part in self.pulls.config_maps(&config_map.key, source) {
                    self.ensure(&part).await?;
                }
                self.pulls.forget(&config_map.key);
            }
            Write::Uninstall(_, removal) => {
                removal::make(removal, self.applier, self.client, self.csvs).await?;
                Box::pin(self.make(&removal.release)).await?;
            }
            Write::Warn { object, reason, message } => {
                self.events.record(object.clone(), EventType::Warning, reason, message);
            }
        }
        Ok(())
    }

    /// The Secret goes with the bundle's ConfigMap, and has to be there before that says that the bundle is whole.
    async fn keep_secret_files(&self, key: &Key, source: &Identity) -> Result<(), Error> {
        let files = self.pulls.secret_files(key);
        if files.is_empty() {
            return Ok(());
        }
        let owner = source.as_owner::<CatalogSource>();
        let empty = json!({});
        self.ensure(&Part::new::<ConfigMap>(key.namespace(), key.name(), &owner, empty)).await?;
        let keeping = secrets::keep_files(self.client, key.namespace(), key.name(), files);
        self.applier.read(|_| keeping).await.map_err(|error| Error::new(Cause::Denied, format!("{error:#}")))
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
