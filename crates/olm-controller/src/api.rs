//! Requests by [`Target`]. Replies stay JSON text, which is what the caches take.

use http::{HeaderValue, header::ACCEPT};
use kube::{
    Client, Resource,
    api::{DeleteParams, DynamicObject, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::{Request, request},
};
use olm_plan::{FIELD_MANAGER, Kind, Target};
use serde::Serialize;

const METADATA_ONLY: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

#[derive(Clone)]
pub(crate) struct Api(pub Client);

/// The HTTP status with which the server answered, if it did.
pub(crate) fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// kube's own text for a refusal repeats it as a debug dump.
pub(crate) fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error { status.message.clone() } else { error.to_string() }
}

/// Only a 404 means that something is not there.
pub(crate) fn found<T>(outcome: kube::Result<T>) -> kube::Result<Option<T>> {
    match outcome {
        Err(error) if code(&error) == Some(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn collection(kind: Kind, namespace: &str) -> Request {
    Request::new(DynamicObject::url_path(&kind.resource(), Some(namespace).filter(|name| !name.is_empty())))
}

fn post(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) }
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>, request::Error> {
    serde_json::to_vec(body).map_err(request::Error::SerializeBody)
}

type Built = Result<http::Request<Vec<u8>>, request::Error>;

impl Api {
    async fn send(&self, request: Built) -> kube::Result<String> {
        self.0.request_text(request.map_err(kube::Error::BuildRequest)?).await
    }

    /// A copy's content is of no interest once written, and would be most of the traffic.
    async fn write(&self, target: &Target, build: impl FnOnce(Request) -> Built) -> kube::Result<String> {
        let mut request = build(collection(target.kind, &target.namespace));
        if let (Ok(request), Kind::Copy) = (&mut request, target.kind) {
            request.headers_mut().insert(ACCEPT, METADATA_ONLY);
        }
        self.send(request).await
    }

    pub async fn get(&self, target: &Target) -> kube::Result<String> {
        self.send(collection(target.kind, &target.namespace).get(&target.name, &GetParams::default())).await
    }

    pub async fn get_metadata(&self, target: &Target) -> kube::Result<String> {
        self.send(collection(target.kind, &target.namespace).get_metadata(&target.name, &GetParams::default())).await
    }

    pub async fn list(&self, kind: Kind, namespace: &str, params: &ListParams) -> kube::Result<String> {
        self.send(collection(kind, namespace).list(params)).await
    }

    pub async fn create(&self, target: &Target, body: &impl Serialize, dry_run: bool) -> kube::Result<String> {
        self.write(target, |request| request.create(&post(dry_run), encode(body)?)).await
    }

    pub async fn replace(&self, target: &Target, body: &impl Serialize) -> kube::Result<String> {
        self.write(target, |request| request.replace(&target.name, &post(false), encode(body)?)).await
    }

    /// The server takes nothing but the status from this request, so the rest of the object need not travel.
    pub async fn set_status(&self, target: &Target, revision: u64, status: &impl Serialize) -> kube::Result<String> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a, S> {
            api_version: &'a str,
            kind: &'a str,
            metadata: kube::api::ObjectMeta,
            status: S,
        }
        let metadata = kube::api::ObjectMeta {
            name: Some(target.name.clone()),
            resource_version: Some(revision.to_string()),
            ..Default::default()
        };
        let body = Body { api_version: target.kind.api_version(), kind: target.kind.name(), metadata, status };
        self.write(target, |request| request.replace_subresource("status", &target.name, &post(false), encode(&body)?))
            .await
    }

    pub async fn patch(&self, target: &Target, patch: &serde_json::Value) -> kube::Result<String> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.write(target, |request| request.patch(&target.name, &params, &Patch::Merge(patch))).await
    }

    pub async fn apply(&self, target: &Target, manager: &str, body: &serde_json::Value) -> kube::Result<String> {
        let params = PatchParams::apply(manager).force();
        self.write(target, |request| request.patch(&target.name, &params, &Patch::Apply(body))).await
    }

    pub async fn delete(&self, target: &Target, params: &DeleteParams) -> kube::Result<String> {
        self.send(collection(target.kind, &target.namespace).delete(&target.name, params)).await
    }
}
