//! Follows the images of sources in their registries, with no pod and no Job.

mod access;
mod openshift;

use std::time::Duration;

use olm_api::catalog_source::CatalogSource;
use olm_images::{CatalogRequest, Outcome, PulledCatalog, Puller, RegistryOptions, SignatureRule};
use queueinformer::Backoff;
use tokio::time::{Instant, sleep};

pub(crate) use self::{access::Access, openshift::ClusterConfig};
use crate::feed::Event;

/// Annotation on a CatalogSource, with the value `pods`: it and its bundles come through pods all the same.
const PULL: &str = "steward.dev/pull";
const RETRY: Backoff = Backoff { first: Duration::from_secs(2), most: Duration::from_secs(60) };

pub(crate) fn asks_for_pods(source: &CatalogSource) -> bool {
    source.metadata.annotations.as_ref().and_then(|all| all.get(PULL)).is_some_and(|way| way == "pods")
}

/// A catalog's image, and all else that decides what may be read from it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CatalogImage {
    pub reference: String,
    /// The catalog's folder, where the source names one.
    pub folder: Option<String>,
    /// What has been read under another rule is not current.
    pub rule: SignatureRule,
}

/// Reads one source's catalog, and then polls it if the source says so.
pub(crate) struct Follower<'a> {
    pub puller: &'a Puller,
    pub access: &'a Access,
    pub source: &'a CatalogSource,
    pub image: &'a CatalogImage,
    /// The digest of the catalog that the source has, if that is of this image.
    pub digest: Option<String>,
}

/// Why a pull or a poll has failed.
#[derive(Clone)]
struct Failure {
    cause: String,
    /// The digest whose content is at fault. It is not downloaded again.
    unusable_digest: Option<String>,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { cause: format!("{error:#}"), unusable_digest: None }
    }
}

/// Whether to go on after a pull that has not failed.
enum Next {
    Poll,
    Stop,
}

impl Follower<'_> {
    pub async fn run(mut self, report: impl Fn(Event)) {
        // Secrets are read again only after a failure, so that a poll asks nothing of the API server.
        let mut options = None;
        let mut last_failure = None;
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let wait = match self.pull(&mut options, last_failure.take(), &report).await {
                Ok(Next::Stop) => return,
                Ok(Next::Poll) => {
                    report(Event::Polled(None));
                    failures = 0;
                    let Some(interval) = crate::poll_interval(self.source) else { return };
                    interval
                }
                Err(failure) => {
                    let took = started.elapsed();
                    options = None;
                    failures += 1;
                    self.report_failure(&failure, &report).await;
                    last_failure = Some(failure);
                    // An image that fails only after a long download must not keep the network busy.
                    RETRY.after(failures).max(took * 4)
                }
            };
            sleep(wait).await;
        }
    }

    async fn pull(
        &mut self,
        options: &mut Option<RegistryOptions>,
        last_failure: Option<Failure>,
        report: &impl Fn(Event),
    ) -> Result<Next, Failure> {
        let options = match options {
            Some(options) => options,
            None => options.insert(self.access.options(self.source, &self.image.reference).await?),
        };
        let unusable = last_failure.filter(|failure| failure.unusable_digest.is_some());
        let known = unusable.as_ref().and_then(|failure| failure.unusable_digest.as_deref()).or(self.digest.as_deref());
        match self.puller.catalog(&self.request(), options, known).await? {
            Outcome::Unchanged => unusable.map_or(Ok(Next::Poll), Err),
            Outcome::Read(pulled) => {
                self.take(pulled, report);
                Ok(Next::Poll)
            }
            Outcome::Unusable { digest, cause } => Err(Failure { cause, unusable_digest: Some(digest) }),
            Outcome::NeedsPod(reason) if self.image.rule == SignatureRule::Unrestricted => {
                report(Event::NeedsPod(reason));
                Ok(Next::Stop)
            }
            Outcome::NeedsPod(reason) => Err(anyhow::anyhow!(
                "{reason}, so only a pod could serve it, and a pod would pass by the signature policy"
            )
            .into()),
        }
    }

    /// A source that has no catalog yet falls back on the cache, and one that has a catalog keeps it.
    async fn report_failure(&mut self, failure: &Failure, report: &impl Fn(Event)) {
        if self.digest.is_none()
            && let Some(pulled) = self.puller.last_pulled(&self.request(), &self.image.rule).await
        {
            self.take(pulled, report);
        }
        let cause = format!("{}: {}", self.image.reference, failure.cause);
        report(if self.digest.is_some() { Event::Polled(Some(cause)) } else { Event::Failed(cause) });
    }

    fn take(&mut self, PulledCatalog { catalog, digest }: PulledCatalog, report: &impl Fn(Event)) {
        self.digest = Some(digest.clone());
        report(Event::Pulled(catalog, digest));
    }

    fn request(&self) -> CatalogRequest {
        CatalogRequest {
            holder: self.access.holder(self.source),
            image: self.image.reference.clone(),
            folder: self.image.folder.clone(),
        }
    }
}
