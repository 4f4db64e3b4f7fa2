//! Knowing what each copy holds without watching more than its metadata.
//!
//! We note what we wrote against the revision that the write made. A copy at any other revision was changed by
//! someone else, or written before we started, and is read once.

use std::{collections::HashMap, sync::Arc};

use kube::api::{ListMeta, ListParams};
use olm_api::names;
use olm_csv_plan::{CopyContent, CopySource, Kind, Meta, Target};
use parking_lot::Mutex;
use queueinformer::Term;
use reconciler::{Error, Reader, Writer, found};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::caches::{Caches, Views, address, key};

/// More unknown copies than this are read by listing them all.
pub(crate) const FEW: usize = 16;
const PAGE_BYTES: usize = 512 << 10;

pub(crate) struct CopyContents {
    /// `None` where copies are not watched.
    cache: Option<Views>,
    /// By UID, the revision at which we know a copy's content.
    known: Arc<Mutex<HashMap<Term, (u64, CopyContent)>>>,
    listing: tokio::sync::Mutex<()>,
}

impl CopyContents {
    pub fn new(caches: &Caches) -> Self {
        let cache = caches.of(Kind::Copy).cloned();
        let known = Arc::new(Mutex::new(HashMap::new()));
        if let Some(cache) = &cache {
            let known = known.clone();
            cache.on_change(move |change| {
                if let Some(gone) = change.old
                    && change.new.is_none()
                {
                    known.lock().remove(&Term::of(gone.meta().uid()));
                }
            });
        }
        Self { cache, known, listing: tokio::sync::Mutex::default() }
    }

    pub fn get(&self, copy: &Meta) -> Option<CopyContent> {
        let (revision, content) = *self.known.lock().get(&Term::of(copy.uid()))?;
        (revision == copy.revision()).then_some(content)
    }

    /// Learns the content of these copies from the server.
    pub async fn read(&self, reader: &Reader, copies: &[Target]) -> Result<(), Error> {
        let Some(cache) = &self.cache else { return Ok(()) };
        let unknown = |target: &Target| cache.get(&key(target)).ok()?.filter(|copy| self.get(copy.meta()).is_none());
        if copies.len() > FEW {
            // A single list request covers the copies of every original, so wait for a list in progress and count
            // again.
            let _turn = self.listing.lock().await;
            if copies.iter().filter_map(unknown).count() > FEW {
                self.read_all(reader, cache).await?;
            }
        }
        for target in copies {
            let Some(copy) = unknown(target) else { continue };
            match found(reader.get(&address(target)).await)? {
                Some(json) => self.record_content(cache, &json)?,
                None => cache.record_gone(&key(target), copy.meta().uid()),
            }
        }
        Ok(())
    }

    async fn read_all(&self, reader: &Reader, cache: &Views) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let mut params = ListParams::default().labels(names::COPIED_FROM).limit(2);
        let mut largest = 1;
        loop {
            let text = reader.list(cache.resource(), "", &params).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            for json in page.items.iter().map(|item| item.get()) {
                largest = largest.max(json.len());
                self.record_content(cache, json)?;
            }
            params.limit = Some((PAGE_BYTES / largest).clamp(2, 50) as u32);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    fn record_content(&self, cache: &Views, json: &str) -> serde_json::Result<()> {
        let meta = Meta::from_json(Kind::Copy, json)?;
        cache.record(json)?;
        self.note(&meta.target(), meta.uid(), meta.revision(), CopyContent::of_copy(json)?);
        Ok(())
    }

    /// An entry is removed when its copy leaves the cache. An entry for an uncached copy would leak, so none is made.
    fn note(&self, target: &Target, uid: &str, revision: u64, content: CopyContent) {
        if self.cache.as_ref().is_some_and(|cache| matches!(cache.get(&key(target)), Ok(Some(_)))) {
            self.known.lock().insert(Term::of(uid), (revision, content));
        }
    }

    /// Brings a copy in line with `source`. The status is written straight afterwards, so that a copy is never long
    /// without a status.
    pub async fn write(
        &self,
        writer: Writer<'_>,
        target: &Target,
        source: &CopySource,
        existing: Option<(u64, CopyContent)>,
    ) -> Result<(), Error> {
        // A copy's content is of no interest once written, and would be most of the traffic.
        let writer = writer.metadata_only();
        let address = address(target);
        let wanted = source.content();
        let status = existing.map_or(0, |(_, content)| content.status);
        let revision = match existing {
            Some((revision, content)) if content.body == wanted.body => revision,
            _ => {
                let body = source.body(&target.namespace, existing.map(|(revision, _)| revision));
                let reply = match existing {
                    Some(_) => writer.replace(&address, &body).await?,
                    None => writer.create(&address, &body).await?,
                };
                self.note(target, &reply.uid, reply.revision, CopyContent { status, ..wanted });
                reply.revision
            }
        };
        if status != wanted.status {
            let reply = writer.replace_status(&address, revision, source.status()).await?;
            self.note(target, &reply.uid, reply.revision, wanted);
        }
        Ok(())
    }
}
