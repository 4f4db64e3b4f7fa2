//! Uploads, by the OCI distribution protocol.

use reqwest::{
    Body, Method, StatusCode, Url,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
};
use serde_json::{Value, json};

use super::{INDEX_TYPE, ManifestText};
use crate::{Error, Reply, Repository, registry::Digester};

/// The header by which a registry says that it lists the referrers of a manifest itself.
const SUBJECT_HEADER: &str = "oci-subject";

impl Repository {
    pub(super) async fn has_blob(&self, digest: &str) -> Result<bool, Error> {
        Digester::for_digest(digest)?;
        let reply = self.send(Method::HEAD, self.url(&format!("blobs/{digest}"))?, |request| request).await;
        // A HEAD has no body, so any refusal is left for the upload, whose reply brings the reason.
        Ok(reply.map_err(as_push)?.response.status() == StatusCode::OK)
    }

    /// Asks the registry to link a blob from another of its repositories, and says whether it did.
    pub(super) async fn mount(&self, digest: &str, from: &str) -> bool {
        let Ok(mut url) = self.url("blobs/uploads/") else { return false };
        url.query_pairs_mut().append_pair("mount", digest).append_pair("from", from);
        let reply = self.send(Method::POST, url, |request| request.header(CONTENT_LENGTH, 0)).await;
        reply.is_ok_and(|reply| reply.response.status() == StatusCode::CREATED)
    }

    /// Gives the address to which the content goes.
    pub(super) async fn start_upload(&self) -> Result<Url, Error> {
        let url = self.url("blobs/uploads/")?;
        let reply = self.send(Method::POST, url, |request| request.header(CONTENT_LENGTH, 0)).await;
        let reply = self.accepted(reply).await?;
        let location = reply.header(LOCATION.as_str()).and_then(|location| reply.response.url().join(location).ok());
        location.ok_or_else(|| Error::Push("the registry names no address to upload to".into()))
    }

    /// `content` is asked again for each try.
    pub(super) async fn finish_upload(
        &self,
        mut location: Url,
        digest: &str,
        size: u64,
        content: impl Fn() -> Body,
    ) -> Result<(), Error> {
        location.query_pairs_mut().append_pair("digest", digest);
        let reply = self.send(Method::PUT, location, |request| {
            request.header(CONTENT_TYPE, "application/octet-stream").header(CONTENT_LENGTH, size).body(content())
        });
        self.accepted(reply.await).await.map(drop)
    }

    /// Uploads a manifest under a tag or a digest.
    pub(super) async fn push_manifest(&self, name: &str, manifest: &ManifestText) -> Result<(), Error> {
        self.upload_manifest(name, manifest).await.map(drop)
    }

    /// Uploads a manifest that refers to another, as a signature does. A registry that lacks the API for referrers
    /// leaves it to clients to list them, in an index under a tag that is made from the subject's digest.
    pub(super) async fn push_referrer(&self, manifest: &ManifestText, subject: &str) -> Result<(), Error> {
        Digester::for_digest(subject)?;
        if self.upload_manifest(&manifest.digest, manifest).await?.header(SUBJECT_HEADER).is_some() {
            return Ok(());
        }
        let tag = subject.replace(':', "-");
        let mut listed = match self.manifest(&tag).await {
            Ok(index) => parse(&index.bytes)["manifests"].as_array().cloned().unwrap_or_default(),
            Err(Error::NotFound(_)) => Vec::new(),
            Err(error) => return Err(error),
        };
        if listed.iter().any(|entry| entry["digest"] == manifest.digest) {
            return Ok(());
        }
        listed.push(as_referrer(manifest));
        let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": listed});
        self.push_manifest(&tag, &ManifestText::new(index.to_string(), INDEX_TYPE)).await
    }

    async fn upload_manifest(&self, name: &str, manifest: &ManifestText) -> Result<Reply, Error> {
        let reply = self.send(Method::PUT, self.url(&format!("manifests/{name}"))?, |request| {
            request.header(CONTENT_TYPE, &manifest.media_type).body(manifest.bytes.clone())
        });
        self.accepted(reply.await).await
    }

    async fn accepted(&self, reply: Result<Reply, Error>) -> Result<Reply, Error> {
        let reply = reply.map_err(as_push)?;
        if reply.response.status().is_success() { Ok(reply) } else { Err(as_push(self.refusal(reply).await)) }
    }
}

/// The entry by which an index of referrers lists a manifest.
fn as_referrer(manifest: &ManifestText) -> Value {
    let content = parse(&manifest.bytes);
    let mut entry = json!({"mediaType": manifest.media_type, "digest": manifest.digest, "size": manifest.bytes.len()});
    if let Some(kind) = content.get("artifactType").or(content["config"].get("mediaType")) {
        entry["artifactType"] = kind.clone();
    }
    if let Some(annotations) = content.get("annotations") {
        entry["annotations"] = annotations.clone();
    }
    entry
}

/// These documents are passed through with all of their fields.
fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

/// Requests are shared with pulls, and their errors speak of pulling.
fn as_push(error: Error) -> Error {
    match error {
        Error::Pull(cause) | Error::Cut(cause) => Error::Push(cause),
        Error::NotFound(words) => Error::Push(format!("the registry answered 404 Not Found{words}")),
        other => other,
    }
}
