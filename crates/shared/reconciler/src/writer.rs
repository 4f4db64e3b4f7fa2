//! The writes. Each is one request, made with the rights of one account.

use std::time::Duration;

use http::{
    HeaderValue,
    header::{ACCEPT, WARNING},
};
use kube::{
    Client,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    core::{Status, request},
};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    clients::{Account, Clients},
    damper::Damper,
    error::{Cause, Error, found},
    replies::{Caches, Reply},
    target::Target,
};

/// A request that has gone unanswered for this long should hold up nobody else.
const STALL: Duration = Duration::from_secs(1);
const METADATA_ONLY: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

type Request = http::Request<Vec<u8>>;

/// Awaits `work`, and calls `on_stall` if that takes long.
pub(crate) async fn noticing_stall<T>(work: impl Future<Output = T>, on_stall: impl FnOnce()) -> T {
    let mut work = Box::pin(work);
    match timeout(STALL, &mut work).await {
        Ok(outcome) => outcome,
        Err(_) => {
            on_stall();
            work.await
        }
    }
}

/// What the writes of one reconcile share.
pub(crate) struct Session<'a> {
    pub clients: &'a Clients,
    pub caches: &'a Caches,
    pub damper: &'a Damper,
    /// Frees the task's worker.
    pub on_stall: &'a (dyn Fn() + Sync),
    /// A token lasts ten minutes, which is longer than any reconcile.
    pub signed_in: Mutex<Vec<(Account, Client)>>,
}

impl Session<'_> {
    async fn client_of(&self, account: &Account) -> Result<Client, Error> {
        let (namespace, name) = match account {
            Account::Controller => return Ok(self.clients.own.0.clone()),
            Account::Service { namespace, name } => (namespace, name),
        };
        if let Some((_, client)) = self.signed_in.lock().iter().find(|(other, _)| other == account) {
            return Ok(client.clone());
        }
        let client = self.clients.sign_in(namespace, name).await?;
        self.signed_in.lock().push((account.clone(), client.clone()));
        Ok(client)
    }
}

/// Writes objects of any kind as one [`Account`]. It comes from [`Applier::acting_as`](crate::Applier::acting_as).
///
/// Each reply goes into the caches that the engine follows before the call returns. An object that is written over and
/// over gets a burst of writes and then one a second; the others fail with [`Cause::Contested`].
#[derive(Clone)]
pub struct Writer<'a> {
    session: &'a Session<'a>,
    account: Account,
    metadata_only: bool,
    is_dry_run: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(session: &'a Session<'a>, account: Account) -> Self {
        Self { session, account, metadata_only: false, is_dry_run: false }
    }

    /// Asks for replies of metadata alone, which only caches of metadata take in.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Only asks what would come of each write. Neither the cluster nor a cache changes.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// Creates an object.
    pub async fn create(&self, target: &Target, body: &impl Serialize) -> Result<Reply, Error> {
        self.write(target, target.collection().create(&self.post(), encode(body)?)?).await
    }

    /// Replaces an object. The body's `resourceVersion` is the precondition.
    pub async fn replace(&self, target: &Target, body: &impl Serialize) -> Result<Reply, Error> {
        self.write(target, target.collection().replace(&target.name, &self.post(), encode(body)?)?).await
    }

    /// Replaces the status of a custom resource, if that is still at `revision`.
    pub async fn replace_status(
        &self,
        target: &Target,
        revision: u64,
        status: &impl Serialize,
    ) -> Result<Reply, Error> {
        /// The server takes nothing but the status from this request, so the rest of the object need not travel.
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a, S> {
            api_version: &'a str,
            kind: &'a str,
            metadata: ObjectMeta,
            status: S,
        }
        let name = Some(target.name.clone());
        let resource_version = Some(revision.to_string());
        let metadata = ObjectMeta { name, resource_version, ..ObjectMeta::default() };
        let api_version = &target.resource.api_version;
        let kind = &target.resource.kind;
        let body = encode(&Body { api_version, kind, metadata, status })?;
        self.write(target, target.collection().replace_subresource("status", &target.name, &self.post(), body)?).await
    }

    /// Sends a JSON merge patch, which holds its own preconditions.
    pub async fn merge_patch(&self, target: &Target, patch: &Value) -> Result<Reply, Error> {
        let field_manager = Some(self.session.clients.field_manager.into());
        let params = PatchParams { field_manager, dry_run: self.is_dry_run, ..PatchParams::default() };
        self.write(target, target.collection().patch(&target.name, &params, &Patch::Merge(patch))?).await
    }

    /// Makes a forced server-side apply under `field_manager`.
    pub async fn apply(&self, target: &Target, field_manager: &str, body: &Value) -> Result<Reply, Error> {
        let params = PatchParams { dry_run: self.is_dry_run, ..PatchParams::apply(field_manager).force() };
        self.write(target, target.collection().patch(&target.name, &params, &Patch::Apply(body))?).await
    }

    /// Deletes an object if it still has the UID and revision that the plan saw. An object that is already gone is no
    /// error.
    pub async fn delete(&self, target: &Target, uid: &str, revision: u64, params: DeleteParams) -> Result<(), Error> {
        let preconditions = Preconditions { uid: Some(uid.into()), resource_version: Some(revision.to_string()) };
        let params = DeleteParams { dry_run: self.is_dry_run, ..params.preconditions(preconditions) };
        let request = target.collection().delete(&target.name, &params)?;
        // The reply is the object if something holds it, and otherwise either the object or a Status.
        match found(self.send(target, request).await)? {
            _ if self.is_dry_run => {}
            Some(reply) if reply.is_deleting => self.session.caches.record(target, &reply, self.metadata_only)?,
            _ => self.session.caches.record_gone(target, uid),
        }
        Ok(())
    }

    fn post(&self) -> PostParams {
        PostParams { dry_run: self.is_dry_run, field_manager: Some(self.session.clients.field_manager.into()) }
    }

    async fn write(&self, target: &Target, request: Request) -> Result<Reply, Error> {
        let reply = self.send(target, request).await?;
        if !self.is_dry_run {
            self.session.caches.record(target, &reply, self.metadata_only)?;
        }
        Ok(reply)
    }

    /// Every write goes through here, so none can go round the damper or its account.
    async fn send(&self, target: &Target, mut request: Request) -> Result<Reply, Error> {
        if !self.session.damper.allows(target) {
            return Err(Error::new(Cause::Contested, "it keeps changing; does another controller manage it?"));
        }
        if self.metadata_only {
            request.headers_mut().insert(ACCEPT, METADATA_ONLY);
        }
        tracing::debug!(object = %target, account = %self.account, "{}", request.method());
        let exchange = async {
            let client = self.session.client_of(&self.account).await?;
            let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
            let text = String::from_utf8(body.collect_bytes().await?.into()).map_err(kube::Error::FromUtf8)?;
            if !head.status.is_success() {
                let status = serde_json::from_str(&text).unwrap_or_else(|_| Status::failure(text.trim(), ""));
                return Err(status.with_code(head.status.as_u16()).into());
            }
            let warnings = head.headers.get_all(WARNING).iter().filter_map(warning_text).collect();
            Ok(Reply::new(target, text, warnings)?)
        };
        noticing_stall(exchange, self.session.on_stall).await
    }
}

/// The API server sends a warning as `299 - "text"`, and escapes the text as JSON does.
fn warning_text(header: &HeaderValue) -> Option<String> {
    serde_json::from_slice(header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?).ok()
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>, request::Error> {
    serde_json::to_vec(body).map_err(request::Error::SerializeBody)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_its_text_alone() {
        let header = HeaderValue::from_static(r#"299 - "unknown field \"spec.size\"""#);
        assert_eq!(warning_text(&header).as_deref(), Some(r#"unknown field "spec.size""#));
    }
}
