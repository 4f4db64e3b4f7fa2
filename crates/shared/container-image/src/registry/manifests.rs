//! The manifests of a repository.

use reqwest::{
    Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, LINK},
};

use super::{Reply, Repository, blob::Digester};
use crate::{Descriptor, Error, Reservation, limits::DOCUMENT_BYTES, manifest::Manifest};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, */*";

/// Past either of these, no further page of referrers is fetched.
const REFERRER_PAGES: usize = 8;
const MOST_REFERRERS: usize = 1_000;

/// A manifest or an index, as the registry sent it.
pub struct RawManifest {
    /// Its text.
    pub bytes: Vec<u8>,
    /// The digest of that text.
    pub digest: String,
    /// The reply's content type.
    pub media_type: String,
    _memory: Reservation,
}

impl RawManifest {
    pub(crate) fn parse(&self) -> Result<Manifest, Error> {
        serde_json::from_slice(&self.bytes)
            .map_err(|error| Error::Pull(format!("what the registry sent is no manifest: {:.300}", error.to_string())))
    }
}

impl Repository {
    /// The manifest under a tag or a digest. A digest is verified.
    pub async fn manifest(&self, name: &str) -> Result<RawManifest, Error> {
        let is_digest = name.contains(':');
        let digester = if is_digest { Digester::for_digest(name)? } else { Digester::default() };
        let reply = self.ask_for_manifest(Method::GET, &format!("manifests/{name}")).await?;
        if reply.response.status() != StatusCode::OK {
            return Err(self.refusal(reply).await);
        }
        let manifest = self.read_manifest(reply, digester).await?;
        if is_digest && manifest.digest != name {
            return Err(Error::Pull(format!("the manifest that the registry sent does not have the digest {name}")));
        }
        Ok(manifest)
    }

    /// The manifest that an index lists. Only a digest may follow from there: other text would go unverified.
    pub(crate) async fn listed_manifest(&self, entry: &Descriptor) -> Result<RawManifest, Error> {
        Digester::for_digest(&entry.digest)?;
        self.manifest(&entry.digest).await
    }

    /// Whether the registry says that a tag or a digest still stands for this digest. It is asked with HEAD, which
    /// Docker Hub does not count as a pull. Any other refusal is a no, since only a GET brings the reason.
    pub(crate) async fn still_has(&self, name: &str, digest: &str) -> Result<bool, Error> {
        let reply = self.ask_for_manifest(Method::HEAD, &format!("manifests/{name}")).await?;
        match reply.response.status() {
            StatusCode::OK => Ok(reply.header("docker-content-digest") == Some(digest)),
            StatusCode::TOO_MANY_REQUESTS => Err(self.refusal(reply).await),
            _ => Ok(false),
        }
    }

    /// The manifests that name this digest as their subject, such as signatures. A registry that lacks the API for
    /// them has an index under a tag that is made from the digest.
    pub async fn referrers(&self, digest: &str) -> Result<Vec<Descriptor>, Error> {
        Digester::for_digest(digest)?;
        let mut referrers = Vec::new();
        let mut query = String::new();
        for _ in 0..REFERRER_PAGES {
            let reply = self.ask_for_manifest(Method::GET, &format!("referrers/{digest}{query}")).await?;
            let status = reply.response.status();
            if status != StatusCode::OK {
                // A registry in trouble must not pass for a registry that has no signatures.
                let is_trouble = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
                if !query.is_empty() || (is_trouble && status != StatusCode::NOT_IMPLEMENTED) {
                    return Err(self.refusal(reply).await);
                }
                return self.referrers_under_a_tag(digest).await;
            }
            let next = reply.header(LINK.as_str()).and_then(query_of_next_page).map(str::to_owned);
            let page = self.read_manifest(reply, Digester::default()).await?;
            referrers.extend(page.parse()?.manifests.unwrap_or_default());
            match next {
                Some(next) if referrers.len() <= MOST_REFERRERS => query = next,
                Some(_) => break,
                None => return Ok(referrers),
            }
        }
        Err(Error::Pull(format!("the registry's list of what refers to {digest} is too long")))
    }

    async fn referrers_under_a_tag(&self, digest: &str) -> Result<Vec<Descriptor>, Error> {
        match self.manifest(&digest.replace(':', "-")).await {
            Ok(index) => Ok(index.parse()?.manifests.unwrap_or_default()),
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn ask_for_manifest(&self, method: Method, path: &str) -> Result<Reply, Error> {
        self.send(method, self.url(path)?, |request| request.header(ACCEPT, MANIFEST_TYPES)).await
    }

    async fn read_manifest(&self, reply: Reply, mut digester: Digester) -> Result<RawManifest, Error> {
        let media_type = reply.header(CONTENT_TYPE.as_str()).unwrap_or_default().to_owned();
        let document = reply.whole("the manifest", DOCUMENT_BYTES, &self.memory).await?;
        digester.update(&document.bytes);
        Ok(RawManifest { bytes: document.bytes, digest: digester.digest(), media_type, _memory: document.memory })
    }
}

/// Only the query of a `Link` header is used, so that the header cannot lead to another host.
fn query_of_next_page(link: &str) -> Option<&str> {
    let (target, parameters) = link.split_once('>')?;
    parameters.contains("next").then_some(&target[target.find('?')?..])
}
