//! A cluster, and objects of any kind in it.

pub mod decode;
mod discovery;
mod send;

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result};
use futures::AsyncReadExt;
use http::header::{ACCEPT, HeaderValue};
use kube::Client;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use olm_install::{Api, FIELD_MANAGER, Object, ObjectId, folded};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

pub use self::discovery::{Served, built_in};
pub use self::send::{Rejection, unless_forbidden, unless_missing};

const PAGE: u32 = 250;
/// A page that is larger than this is dropped, and asked for again with fewer objects.
const MOST_PAGE_BYTES: usize = 8 << 20;
/// Asks for a list of metadata. An aggregated API may know only the plain list.
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Whether a write happens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The write is stored.
    Real,
    /// The API server only says what would come of the write.
    DryRun,
}

/// How much of each object a list has to bring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only the metadata.
    Metadata,
    /// The whole object.
    Whole,
}

/// A connection, with what discovery has said so far.
pub struct Cluster {
    /// The connection.
    pub client: Client,
    /// The namespace that the user chose.
    pub namespace: String,
    /// Whether the user has chosen the namespace, or the context names a namespace other than `default`.
    pub has_chosen_namespace: bool,
    discovered: RefCell<HashMap<String, Vec<Served>>>,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    metadata: kube::core::ListMeta,
}

impl Cluster {
    /// A cluster of which nothing is known yet.
    pub fn new(client: Client, namespace: String) -> Self {
        Self { client, namespace, has_chosen_namespace: true, discovered: RefCell::default() }
    }

    /// Does `work` on a thread of its own. Comparing large schemas would otherwise hold up a controller's watches.
    pub async fn apart<T: Send + 'static>(
        client: Client,
        namespace: String,
        work: impl AsyncFnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(work(&Self::new(client, namespace)))).await?
    }

    /// The answer to a request, unless it is longer than `most` bytes.
    async fn send_bounded(&self, request: http::Request<Vec<u8>>, most: usize) -> Result<Option<Vec<u8>>> {
        let body = send::send(async || self.client.request_stream(request.clone()).await).await?;
        let mut bytes = Vec::new();
        std::pin::pin!(body).take(most as u64).read_to_end(&mut bytes).await?;
        Ok((bytes.len() < most).then_some(bytes))
    }

    /// The answer to a request, not yet decoded.
    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Box<RawValue>> {
        let text = send::send(async || self.client.request_text(request.clone()).await).await?;
        Ok(RawValue::from_string(text)?)
    }

    async fn requests_for(&self, id: &ObjectId) -> Result<kube::core::Request> {
        Ok(self.must_serve(&id.api).await?.requests(id.namespace.as_deref()))
    }

    async fn get_with(
        &self,
        id: &ObjectId,
        decode: impl FnOnce(&RawValue) -> serde_json::Result<Object>,
    ) -> Result<Option<Object>> {
        let get = async {
            let raw = self.send(self.requests_for(id).await?.get(&id.name, &GetParams::default())?).await?;
            Ok(decode(&raw)?)
        };
        unless_missing(get.await).with_context(|| format!("reading {id}"))
    }

    /// The stored object with this name.
    pub async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        self.get_with(id, |raw| decode::whole(raw, &id.api)).await
    }

    /// Like [`get`](Self::get), but a CRD is [`folded`].
    pub async fn get_folded(&self, id: &ObjectId) -> Result<Option<Object>> {
        self.get_with(id, |raw| decode::folded(raw, &id.api)).await
    }

    /// A stored object's metadata, and its fields at these paths.
    pub async fn get_part(&self, id: &ObjectId, paths: &[&str]) -> Result<Option<Object>> {
        self.get_with(id, |raw| decode::part(raw, &id.api, paths)).await
    }

    /// Visits the objects that match a label selector, a page at a time, in one namespace or in all.
    pub async fn each(
        &self,
        served: &Served,
        namespace: Option<&str>,
        selector: &str,
        detail: Detail,
        visit: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<()> {
        self.pages(served, namespace, (selector, ""), detail, visit).await
    }

    /// Visits all objects, which are asked for with a further parameter such as `a=b`.
    pub async fn each_with_query(
        &self,
        served: &Served,
        namespace: Option<&str>,
        query: &str,
        visit: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<()> {
        self.pages(served, namespace, ("", query), Detail::Whole, visit).await
    }

    async fn pages(
        &self,
        served: &Served,
        namespace: Option<&str>,
        (selector, query): (&str, &str),
        detail: Detail,
        mut visit: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<()> {
        let mut params = ListParams::default().labels(selector).limit(PAGE);
        let list = async {
            loop {
                let mut request = served.requests(namespace).list(&params)?;
                if !query.is_empty() {
                    *request.uri_mut() = format!("{}&{query}", request.uri()).parse()?;
                }
                if detail == Detail::Metadata {
                    request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA_LIST));
                }
                let limit = params.limit.unwrap_or(PAGE);
                let most = if limit == 1 { usize::MAX } else { MOST_PAGE_BYTES };
                let Some(bytes) = self.send_bounded(request, most).await? else {
                    params.limit = Some(limit.div_ceil(8));
                    continue;
                };
                if bytes.len() < MOST_PAGE_BYTES / 4 {
                    params.limit = Some(PAGE.min(limit * 2));
                }
                let page: Page<'_> = serde_json::from_slice(&bytes)?;
                page.items.into_iter().flatten().try_for_each(&mut visit)?;
                match page.metadata.continue_ {
                    Some(token) if !token.is_empty() => params.continue_token = Some(token),
                    _ => return anyhow::Ok(()),
                }
            }
        };
        list.await.with_context(|| format!("listing {}", served.plural))
    }

    /// The metadata of the objects that match a label selector. A kind that is not served has none.
    pub async fn names(&self, api: &Api, namespace: Option<&str>, selector: &str) -> Result<Vec<Object>> {
        let mut all = Vec::new();
        if let Some(served) = self.served(api).await? {
            let keep = |raw: &RawValue| {
                all.push(decode::part(raw, api, &[])?);
                Ok(())
            };
            self.each(&served, namespace, selector, Detail::Metadata, keep).await?;
        }
        Ok(all)
    }

    /// The objects of a kind, with only their metadata and the fields at these paths.
    pub async fn list<K>(&self, namespace: Option<&str>, paths: &[&str]) -> Result<Vec<K>>
    where
        K: k8s_openapi::Resource + DeserializeOwned,
    {
        let mut all = Vec::new();
        if let Some(served) = self.served(&Api::of::<K>()).await? {
            let keep = |raw: &RawValue| {
                all.push(decode::fields(raw, paths)?);
                Ok(())
            };
            self.each(&served, namespace, "", Detail::Whole, keep).await?;
        }
        Ok(all)
    }

    /// Returns the new object's metadata.
    pub async fn create(&self, object: &Object, mode: Mode) -> Result<Object> {
        let params = PostParams { dry_run: mode == Mode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        let request = self.requests_for(&object.id()).await?.create(&params, encode(object)?)?;
        let created = self.send(request).await.with_context(|| format!("creating {}", object.id()))?;
        Ok(decode::part(&created, &object.api, &[])?)
    }

    /// Replaces the stored object that has this object's `resourceVersion`.
    pub async fn replace(&self, object: &Object, mode: Mode) -> Result<()> {
        let params = PostParams { dry_run: mode == Mode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        let request = self.requests_for(&object.id()).await?.replace(object.name(), &params, encode(object)?)?;
        self.send(request).await.map(drop).with_context(|| format!("writing {}", object.id()))
    }

    /// Asks whether `user` could create this object, and changes nothing.
    pub async fn rehearse_as(&self, user: &str, object: &Object) -> Result<()> {
        let params = PostParams { dry_run: true, field_manager: Some(FIELD_MANAGER.into()) };
        let mut request = self.requests_for(&object.id()).await?.create(&params, serde_json::to_vec(object)?)?;
        request.headers_mut().insert("Impersonate-User", user.parse()?);
        self.send(request).await.map(drop)
    }

    /// Server-side apply, which leaves alone the fields that others set and the object does not.
    pub async fn apply(&self, object: &Object, mode: Mode) -> Result<Box<RawValue>> {
        self.patch(&object.id(), &Patch::Apply(object), mode).await
    }

    /// Sends a merge patch.
    pub async fn merge(&self, id: &ObjectId, patch: &Value, mode: Mode) -> Result<Box<RawValue>> {
        self.patch(id, &Patch::Merge(patch), mode).await
    }

    async fn patch(&self, id: &ObjectId, patch: &Patch<impl serde::Serialize>, mode: Mode) -> Result<Box<RawValue>> {
        let force = matches!(patch, Patch::Apply(_));
        let params = PatchParams { dry_run: mode == Mode::DryRun, force, ..PatchParams::apply(FIELD_MANAGER) };
        let request = self.requests_for(id).await?.patch(&id.name, &params, patch)?;
        self.send(request).await.with_context(|| format!("writing {id}"))
    }

    /// Deletes the very object that was read, if it is still there.
    pub async fn delete(&self, object: &Object) -> Result<()> {
        let same = Preconditions { uid: object.metadata.uid.clone(), resource_version: None };
        let params = DeleteParams::background().preconditions(same);
        match self.send(self.requests_for(&object.id()).await?.delete(object.name(), &params)?).await {
            Err(error) if !Rejection::of(&error).is_some_and(|it| [404, 409].contains(&it.code)) => {
                Err(error.context(format!("deleting {}", object.id())))
            }
            _ => Ok(()),
        }
    }

    /// The first of these objects that is still there.
    pub async fn survivor(&self, objects: &[Object]) -> Result<Option<Object>> {
        for object in objects {
            let live = self.get_part(&object.id(), &[]).await?;
            if live.as_ref().is_some_and(|live| live.metadata.uid == object.metadata.uid) {
                return Ok(live);
            }
        }
        Ok(None)
    }
}

fn encode(object: &Object) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&folded::whole(&json!(object)))
}
