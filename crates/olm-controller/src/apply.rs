//! Carrying out a plan.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use futures::{StreamExt, stream};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{ObjectReference, ServiceAccount},
};
use kube::api::{DeleteParams, PostParams, Preconditions};
use olm_api::{csv::Phase, names};
use olm_plan::{Account, Action, CopySource, Kind, Plan, Rollout, Target, Task, Write};
use operator_runtime::{EventType, Runtime};
use prometheus::IntCounter;
use queueinformer::Queue;
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    api::{self, Api},
    damper::Damper,
    observer::Observer,
};

/// Requests in flight for all large fan-outs together. More would only lengthen the API server's queue.
const FAN_OUT: usize = 8;
/// A fan-out of up to this many writes is part of somebody's install, and waits for nothing.
const SMALL: usize = 16;
/// The longest that installs hold up one write of a fan-out.
const GIVE_WAY: Duration = Duration::from_millis(500);
/// An install has gaps while it waits for others. A shorter one than this is not its end.
const LULL: Duration = Duration::from_millis(100);
/// The least that the API server allows.
const TOKEN_SECONDS: i64 = 600;

pub(crate) struct Applier<'a> {
    observer: &'a Observer,
    runtime: &'a Runtime,
    installs: Queue<Task>,
    upgrades: IntCounter,
    damper: Damper,
    fan_out: Semaphore,
}

/// Whether the server has turned a write down, rather than failed to get to it, and if so whether for lack of rights.
fn refusal(error: &kube::Error) -> Option<bool> {
    let kube::Error::Api(status) = error else { return None };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match status.code {
        403 if causes.any(|cause| cause.reason == "NamespaceTerminating") => None,
        403 => Some(true),
        400 | 413 | 422 => Some(false),
        500 if status.message.contains("webhook") => Some(false),
        _ => None,
    }
}

fn failure(write: &Write, error: &kube::Error) -> anyhow::Error {
    let advice = match refusal(error) {
        Some(true) if write.account.is_none() && !operator_runtime::is_not_leader(error) => {
            "; grant olm-operator that right"
        }
        _ => "",
    };
    anyhow!("cannot {:?} {}: {}{advice}", write.action, write.target, api::describe(error))
}

impl<'a> Applier<'a> {
    pub fn new(observer: &'a Observer, runtime: &'a Runtime, installs: Queue<Task>, upgrades: IntCounter) -> Self {
        Self { observer, runtime, installs, upgrades, damper: Damper::default(), fan_out: Semaphore::new(FAN_OUT) }
    }

    /// Makes the writes one after the other, up to the first that fails.
    pub async fn in_order(&self, plan: &Plan) -> anyhow::Result<()> {
        self.confirm_absences(plan).await?;
        let mut scoped = None;
        for (at, write) in plan.writes.iter().enumerate() {
            self.pace(write)?;
            let Err(error) = self.write_as(write, &mut scoped).await else { continue };
            if let (Some(fallback), Some(forbidden)) = (&plan.fallback, refusal(&error))
                && let Some(report) = fallback.report(at, forbidden, &api::describe(&error))
            {
                self.pace(&report)?;
                self.write(&self.observer.api, &report, None).await.map_err(|error| failure(&report, &error))?;
            }
            return Err(failure(write, &error));
        }
        Ok(())
    }

    /// Makes writes that do not depend on each other, so that a namespace which refuses one holds up no other.
    pub async fn side_by_side(&self, plan: &Plan) -> anyhow::Result<()> {
        self.confirm_absences(plan).await?;
        let source = self.copy_source(plan).await?;
        let one = async |write: &Write| {
            let _turn = if plan.writes.len() > SMALL {
                let turn = self.fan_out.acquire().await;
                let _ = timeout(GIVE_WAY, self.installs.idle_for(LULL)).await;
                Some(turn)
            } else {
                None
            };
            if self.runtime.shutdown().is_cancelled() {
                return Ok(());
            }
            self.pace(write)?;
            self.write(&self.observer.api, write, source.as_ref()).await.map_err(|error| failure(write, &error))
        };
        let outcomes = stream::iter(&plan.writes).map(|write| Box::pin(one(write))).buffer_unordered(FAN_OUT);
        outcomes.fold(Ok(()), async |all: anyhow::Result<()>, outcome| all.and(outcome)).await
    }

    fn pace(&self, write: &Write) -> anyhow::Result<()> {
        ensure!(
            self.damper.allows(&write.target),
            "{} keeps changing; does another controller manage it?",
            write.target
        );
        Ok(())
    }

    async fn confirm_absences(&self, plan: &Plan) -> anyhow::Result<()> {
        for target in plan.assumed_absent.iter().filter(|_| !plan.writes.is_empty()) {
            let json = api::found(self.observer.api.get_metadata(target).await);
            let json = json.map_err(|error| anyhow!("cannot read {target}: {}", api::describe(&error)))?;
            // A copy may have taken the name of a CSV that is gone.
            let is_copy = |json: &str| {
                serde_json::from_str::<Value>(json)
                    .is_ok_and(|object| object["metadata"]["labels"].get(names::COPIED_FROM).is_some())
            };
            ensure!(json.is_none_or(|json| is_copy(&json)), "{target} exists, and our cache has yet to show it");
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
        let json = self.observer.api.get(&original).await;
        let source =
            CopySource::new(&json.map_err(|error| anyhow!("cannot read {original}: {}", api::describe(&error)))?)?;
        if source.content() != wanted {
            bail!("{original} has changed since we planned its copies");
        }
        Ok(Some(source))
    }

    async fn write_as(&self, write: &Write, scoped: &mut Option<Api>) -> kube::Result<()> {
        let api = match (&write.account, scoped) {
            (None, _) => &self.observer.api,
            (Some(_), Some(api)) => api,
            (Some(account), none) => none.insert(self.sign_in(account).await?),
        };
        self.write(api, write, None).await
    }

    /// By token, since upstream's ClusterRole does not let us impersonate.
    async fn sign_in(&self, account: &Account) -> kube::Result<Api> {
        let accounts = kube::Api::<ServiceAccount>::namespaced(self.observer.api.0.clone(), &account.namespace);
        let spec = TokenRequestSpec { expiration_seconds: Some(TOKEN_SECONDS), ..TokenRequestSpec::default() };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let reply = accounts.create_token_request(&account.name, &PostParams::default(), &request).await?;
        self.runtime.client_for_token(&reply.status.map(|status| status.token).unwrap_or_default()).map(Api)
    }

    async fn write(&self, api: &Api, write: &Write, source: Option<&CopySource>) -> kube::Result<()> {
        let (target, caches) = (&write.target, &self.observer.caches);
        tracing::debug!(object = %target, "{:?}", write.action);
        let reply = match &write.action {
            Action::Create(body) => match api.create(target, body, false).await {
                // A Secret without our label is out of our sight. With it, the next plan can put it right.
                Err(error) if api::code(&error) == Some(409) && target.kind == Kind::Secret => {
                    let json = api.patch(target, &json!({"metadata": {"labels": {names::MANAGED: "true"}}})).await?;
                    caches.record(target, &json).map_err(kube::Error::SerdeError)?;
                    return Err(error);
                }
                reply => reply?,
            },
            Action::Patch(patch) => api.patch(target, patch).await?,
            Action::Apply(manager, body) => api.apply(target, manager, body).await?,
            Action::Status(revision, status) => api.set_status(target, *revision, status).await?,
            Action::Rollout(rollout) => self.roll_out(api, target, rollout).await?,
            // Validation comes before the name is found to be taken.
            Action::Vet(body) => {
                return api
                    .create(target, body, true)
                    .await
                    .map(drop)
                    .or_else(|error| if api::code(&error) == Some(409) { Ok(()) } else { Err(error) });
            }
            Action::Delete { uid, revision, foreground } => {
                return self.delete(api, target, uid, *revision, *foreground).await;
            }
            Action::Copy { existing, .. } => {
                let Some(source) = source else { return Ok(()) };
                return self.observer.ledger.write((api, caches), target, source, *existing).await;
            }
        };
        let (uid, _) = caches.record(target, &reply).map_err(kube::Error::SerdeError)?;
        self.announce(write, &uid);
        Ok(())
    }

    async fn roll_out(&self, api: &Api, target: &Target, rollout: &Rollout) -> kube::Result<String> {
        let live: Value =
            serde_json::from_str(&self.observer.api.get(target).await?).map_err(kube::Error::SerdeError)?;
        // The plan judged whose it is from the cache.
        if self.observer.caches.get(target).is_none_or(|cached| live["metadata"]["uid"] != cached.meta().uid()) {
            return Err(kube::Error::Api(
                kube::core::Status::failure("it has been replaced", "Conflict").with_code(409).boxed(),
            ));
        }
        let [merged, plain] = rollout.replacements(&live);
        match api.replace(target, &merged).await {
            Err(error) if api::code(&error) == Some(422) && merged != plain => api.replace(target, &plain).await,
            reply => reply,
        }
    }

    async fn delete(&self, api: &Api, target: &Target, uid: &str, revision: u64, foreground: bool) -> kube::Result<()> {
        let preconditions = Preconditions { uid: Some(uid.into()), resource_version: Some(revision.to_string()) };
        let params = if foreground { DeleteParams::foreground() } else { DeleteParams::background() };
        let reply = api::found(api.delete(target, &params.preconditions(preconditions)).await)?;
        let caches = &self.observer.caches;
        // The reply is the object if finalizers hold it, and otherwise either the object or a Status.
        match reply.filter(|json| olm_plan::Meta::from_json(target.kind, json).is_ok_and(|meta| meta.is_deleting())) {
            Some(json) => drop(caches.record(target, &json).map_err(kube::Error::SerdeError)?),
            None => caches.record_gone(target, uid),
        }
        Ok(())
    }

    fn announce(&self, write: &Write, uid: &str) {
        let Target { kind, namespace, name } = &write.target;
        for event in &write.events {
            tracing::info!(namespace, csv = name, phase = %event.phase, reason = %event.reason, "{}", event.message);
            if event.phase == Phase::Replacing {
                self.upgrades.inc();
            }
            let object = ObjectReference {
                api_version: Some(kind.api_version().into()),
                kind: Some(kind.name().into()),
                namespace: Some(namespace.clone()),
                name: Some(name.clone()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            };
            let severity = if event.phase == Phase::Failed { EventType::Warning } else { EventType::Normal };
            self.runtime.events().record(object, severity, &event.reason.to_string(), &event.message);
        }
    }
}
