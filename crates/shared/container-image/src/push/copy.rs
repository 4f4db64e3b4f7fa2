//! Copies images with their digests, all of their platforms and their signatures.
//!
//! A manifest is written only after all that it lists, and a tag only after the manifest's signatures. So whatever the
//! target has is whole, and a copy that was interrupted carries on by asking the target what is missing.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::{LocalBoxFuture, try_join},
    stream,
};
use reqwest::Body;
use serde::Deserialize;
use tokio::{
    sync::{self, Semaphore, mpsc},
    time::timeout,
};

use super::{Layout, MANIFEST_TYPE, ManifestText, Target, layout::StoredBlob};
use crate::{Blob, Descriptor, Error, Repository, limits::LAYERS};

/// The blobs that are under way at once. Each holds a few chunks, so this bounds the memory too.
const TRANSFERS: usize = 6;
/// The manifests of one index that are copied at once.
const MANIFESTS_AT_ONCE: usize = 4;
/// How deep indexes and signatures may lie within each other.
const DEPTH: usize = 5;
/// The manifests of one image with its platforms, signatures and attestations.
const MANIFESTS: usize = 10_000;
const UPLOAD_TRIES: u32 = 3;
/// How long a registry may take to accept one chunk.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);
/// cosign 2 keeps an image's signatures, attestations and bill of materials under tags with these endings.
const ATTACHMENTS: [&str; 3] = ["sig", "att", "sbom"];

/// Where an image is copied from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A repository. The signatures that it has for an image are copied with the image.
    Registry(&'a Repository),
    /// A layout, whose index lists signatures as images of their own.
    Layout(&'a Layout),
}

/// How far the copies have come.
#[derive(Debug, Default)]
pub struct Progress {
    /// The bytes of blobs that have been transferred.
    pub copied_bytes: AtomicU64,
    /// The bytes of blobs that the target had already.
    pub present_bytes: AtomicU64,
}

/// Copies any number of images at once to one registry or layout, and no blob twice.
pub struct Copier {
    progress: Arc<Progress>,
    transfers: Semaphore,
    /// By digest, a repository of the target that has the blob. Whoever copies a blob holds its lock.
    blobs: Mutex<HashMap<String, Arc<sync::Mutex<Option<String>>>>>,
    /// Where clients keep the list of referrers, two updates at once would lose an entry.
    referrer_lists: sync::Mutex<()>,
}

/// What a manifest or an index refers to.
#[derive(Deserialize)]
struct Parts {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    subject: Option<Descriptor>,
}

/// The copy of one image.
struct Job<'a> {
    copier: &'a Copier,
    source: Source<'a>,
    target: Target<'a>,
    manifests: AtomicU64,
}

impl Copier {
    /// A copier that counts into `progress`.
    pub fn new(progress: Arc<Progress>) -> Self {
        Self {
            progress,
            transfers: Semaphore::new(TRANSFERS),
            blobs: Mutex::default(),
            referrer_lists: sync::Mutex::new(()),
        }
    }

    /// Copies the image of this digest, and gives it the tag in the target.
    pub async fn copy(
        &self,
        source: Source<'_>,
        target: Target<'_>,
        digest: &str,
        tag: Option<&str>,
    ) -> Result<(), Error> {
        let job = Job { copier: self, source, target, manifests: AtomicU64::new(0) };
        job.copy_manifest(source.manifest(digest).await?, tag, 0).await
    }
}

impl Job<'_> {
    fn copy_manifest<'a>(
        &'a self,
        manifest: ManifestText,
        tag: Option<&'a str>,
        depth: usize,
    ) -> LocalBoxFuture<'a, Result<(), Error>> {
        let copy = async move {
            if depth > DEPTH {
                return Err(Error::TooMany { what: "indexes within each other", limit: DEPTH });
            }
            if self.manifests.fetch_add(1, Relaxed) >= MANIFESTS as u64 {
                return Err(Error::TooMany { what: "manifests", limit: MANIFESTS });
            }
            let parts: Parts = serde_json::from_slice(&manifest.bytes).map_err(|error| {
                Error::Pull(format!("{} is no manifest: {:.300}", manifest.digest, error.to_string()))
            })?;
            if parts.manifests.is_none() && parts.config.is_none() {
                return Err(Error::Pull("its manifest lists no layers; it may be of Docker's retired schema 1".into()));
            }
            self.copy_listed(parts.manifests.unwrap_or_default(), depth).await?;
            self.copy_blobs(parts.config, parts.layers.unwrap_or_default()).await?;
            match parts.subject {
                Some(subject) => self.put_referrer(&manifest, &subject.digest).await?,
                None => self.put_if_missing(&manifest, None).await?,
            }
            if let Source::Registry(repository) = self.source {
                self.copy_signatures(repository, &manifest.digest, depth).await?;
            }
            match tag {
                Some(tag) => self.put_if_missing(&manifest, Some(tag)).await,
                None => Ok(()),
            }
        };
        copy.boxed_local()
    }

    async fn copy_listed(&self, listed: Vec<Descriptor>, depth: usize) -> Result<(), Error> {
        let copy = async |entry: Descriptor| {
            self.copy_manifest(self.source.manifest_by_digest(&entry.digest).await?, None, depth + 1).await
        };
        stream::iter(listed).map(copy).buffer_unordered(MANIFESTS_AT_ONCE).try_collect().await
    }

    async fn copy_signatures(&self, repository: &Repository, digest: &str, depth: usize) -> Result<(), Error> {
        for ending in ATTACHMENTS {
            let tag = format!("{}.{ending}", digest.replace(':', "-"));
            match self.source.manifest(&tag).await {
                Ok(attachment) => self.copy_manifest(attachment, Some(&tag), depth + 1).await?,
                // Some registries refuse a tag that does not exist.
                Err(Error::NotFound(_) | Error::AccessDenied { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let referrers = match repository.referrers(digest).await {
            Err(Error::AccessDenied { .. }) => Vec::new(),
            other => other?,
        };
        for referrer in referrers {
            match self.source.manifest_by_digest(&referrer.digest).await {
                Ok(manifest) => self.copy_manifest(manifest, None, depth + 1).await?,
                // An index under a tag still lists what has been deleted.
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn put_if_missing(&self, manifest: &ManifestText, tag: Option<&str>) -> Result<(), Error> {
        if let Target::Registry(repository) = self.target
            && repository.still_has(tag.unwrap_or(&manifest.digest), &manifest.digest).await?
        {
            return Ok(());
        }
        self.target.put_manifest(manifest, tag).await
    }

    async fn put_referrer(&self, manifest: &ManifestText, subject: &str) -> Result<(), Error> {
        match self.target {
            Target::Registry(repository) => {
                let _turn = self.copier.referrer_lists.lock().await;
                repository.push_referrer(manifest, subject).await
            }
            Target::Layout { layout, repository } => {
                self.target.put_manifest(manifest, None).await?;
                layout.name(format!("{repository}@{}", manifest.digest), manifest);
                Ok(())
            }
        }
    }

    async fn copy_blobs(&self, config: Option<Descriptor>, layers: Vec<Descriptor>) -> Result<(), Error> {
        if layers.len() > LAYERS {
            return Err(Error::TooMany { what: "layers", limit: LAYERS });
        }
        // The base layers of Windows images lie with their maker, and no registry holds them.
        let is_foreign = |kind: &String| kind.contains(".foreign.") || kind.contains(".nondistributable.");
        let blobs = layers.into_iter().chain(config).filter(|blob| !blob.media_type.as_ref().is_some_and(is_foreign));
        stream::iter(blobs).map(|blob| self.copy_blob(blob)).buffer_unordered(TRANSFERS).try_collect().await
    }

    async fn copy_blob(&self, blob: Descriptor) -> Result<(), Error> {
        let Copier { progress, transfers, blobs, .. } = self.copier;
        let lock = blobs.lock().unwrap_or_else(PoisonError::into_inner).entry(blob.digest.clone()).or_default().clone();
        let mut holder = lock.lock().await;
        let _transfer = transfers.acquire().await;

        let mut is_present = self.target.has_blob(&blob.digest, blob.size).await?;
        if !is_present && let (Target::Registry(repository), Some(other)) = (self.target, &*holder) {
            is_present = repository.mount(&blob.digest, other).await;
        }
        if is_present {
            progress.present_bytes.fetch_add(blob.size, Relaxed);
        }
        match self.target {
            Target::Registry(repository) => {
                if !is_present {
                    self.upload_with_retries(repository, &blob).await?;
                }
                *holder = repository.name().split_once('/').map(|(_, path)| path.to_owned());
            }
            Target::Layout { layout, .. } if !is_present => self.store(layout, &blob).await?,
            Target::Layout { .. } => {}
        }
        Ok(())
    }

    async fn store(&self, layout: &Layout, blob: &Descriptor) -> Result<(), Error> {
        let mut content = self.source.blob(blob).await?;
        let mut file = layout.start_blob(&blob.digest)?;
        while let Some(chunk) = content.chunk().await? {
            file.write(&chunk)?;
            self.copier.progress.copied_bytes.fetch_add(chunk.len() as u64, Relaxed);
        }
        // Waiting for the disk must not hold up the other transfers.
        tokio::task::spawn_blocking(|| file.finish()).await.map_err(|error| Error::Push(error.to_string()))?
    }

    /// A download resumes by itself, but an upload that is cut has to start again.
    async fn upload_with_retries(&self, repository: &Repository, blob: &Descriptor) -> Result<(), Error> {
        for _ in 1..UPLOAD_TRIES {
            match self.upload(repository, blob).await {
                Err(Error::Push(_)) => {}
                outcome => return outcome,
            }
        }
        self.upload(repository, blob).await
    }

    async fn upload(&self, repository: &Repository, blob: &Descriptor) -> Result<(), Error> {
        let location = repository.start_upload().await?;
        let mut content = self.source.blob(blob).await?;
        // A request's body cannot borrow the download, so the chunks pass through a channel.
        let (sender, mut receiver) = mpsc::channel::<Bytes>(1);
        let download = async move {
            while let Some(chunk) = content.chunk().await? {
                self.copier.progress.copied_bytes.fetch_add(chunk.len() as u64, Relaxed);
                match timeout(UPLOAD_PATIENCE, sender.send(chunk)).await {
                    Ok(Ok(())) => {}
                    // The upload has ended, and knows why.
                    Ok(Err(_)) => break,
                    Err(_) => return Err(Error::Push(format!("the registry took no data for {UPLOAD_PATIENCE:?}"))),
                }
            }
            Ok::<_, Error>(())
        };
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok::<_, io::Error>);
        let body = Mutex::new(Some(Body::wrap_stream(chunks)));
        // The chunks can be sent only once. If the registry asks again, this try fails and the next starts afresh.
        let take_body = move || {
            let spent =
                || Body::wrap_stream(stream::iter([Err::<Bytes, _>(io::Error::other("it has to start again"))]));
            body.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_else(spent)
        };
        let upload = repository.finish_upload(location, &blob.digest, blob.size, take_body);
        try_join(download, upload).await.map(drop)
    }
}

impl<'a> Source<'a> {
    async fn manifest(self, name: &str) -> Result<ManifestText, Error> {
        match self {
            Self::Registry(repository) => {
                let raw = repository.manifest(name).await?;
                let media_type = raw.media_type.split(';').next().filter(|kind| kind.starts_with("application/vnd."));
                let media_type = media_type.unwrap_or(MANIFEST_TYPE).to_owned();
                Ok(ManifestText { bytes: raw.bytes.into(), digest: raw.digest, media_type })
            }
            Self::Layout(layout) => layout.manifest(name),
        }
    }

    /// What another manifest names has to be a digest: any other text would go unverified, and into the address.
    async fn manifest_by_digest(self, digest: &str) -> Result<ManifestText, Error> {
        crate::registry::Digester::for_digest(digest)?;
        self.manifest(digest).await
    }

    async fn blob(self, blob: &Descriptor) -> Result<Content<'a>, Error> {
        Ok(match self {
            Self::Registry(repository) => Content::Download(Box::new(repository.blob(&blob.digest, blob.size).await?)),
            Self::Layout(layout) => Content::File(Box::new(layout.read_blob(&blob.digest)?)),
        })
    }
}

enum Content<'a> {
    Download(Box<Blob<'a>>),
    File(Box<StoredBlob>),
}

impl Content<'_> {
    async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        match self {
            Self::Download(blob) => blob.chunk().await,
            Self::File(blob) => {
                // Reading a file never waits, so the other transfers and Ctrl-C need a turn.
                tokio::task::yield_now().await;
                blob.chunk()
            }
        }
    }
}
