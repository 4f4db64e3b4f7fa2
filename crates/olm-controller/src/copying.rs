//! Knowing what each copy holds without watching more than its metadata.
//!
//! We note what we wrote against the revision that the write made. A copy at any other revision was changed by
//! someone else, or written before we started, and is read once.

use std::{collections::HashMap, sync::Arc};

use anyhow::anyhow;
use kube::api::{ListMeta, ListParams};
use olm_api::names;
use olm_plan::{CopyContent, CopySource, Kind, Meta, Target};
use parking_lot::Mutex;
use queueinformer::Term;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    api::{self, Api},
    caches::Caches,
};

/// More unknown copies than this are read by listing them all.
pub(crate) const FEW: usize = 16;
const PAGE_BYTES: usize = 512 << 10;

pub(crate) struct Ledger {
    /// By UID.
    entries: Arc<Mutex<HashMap<Term, (u64, CopyContent)>>>,
    listing: tokio::sync::Mutex<()>,
}

impl Ledger {
    pub fn new(caches: &Caches) -> Self {
        let entries = Arc::new(Mutex::new(HashMap::new()));
        if let Some(copies) = caches.of(Kind::Copy) {
            let entries = entries.clone();
            copies.on_change(move |change| {
                if let (Some(gone), None) = (change.old, change.new) {
                    entries.lock().remove(&Term::of(gone.meta().uid()));
                }
            });
        }
        Self { entries, listing: tokio::sync::Mutex::default() }
    }

    pub fn content(&self, copy: &Meta) -> Option<CopyContent> {
        let (revision, content) = *self.entries.lock().get(&Term::of(copy.uid()))?;
        (revision == copy.revision()).then_some(content)
    }

    /// Returns the copy's revision.
    fn note(&self, caches: &Caches, target: &Target, json: &str, content: CopyContent) -> serde_json::Result<u64> {
        let (uid, revision) = caches.record(target, json)?;
        if caches.get(target).is_some() {
            self.entries.lock().insert(Term::of(uid.as_str()), (revision, content));
        }
        Ok(revision)
    }

    pub async fn read(&self, api: &Api, caches: &Caches, copies: &[Target]) -> anyhow::Result<()> {
        let unknown =
            || copies.iter().filter_map(|target| caches.get(target)).filter(|copy| self.content(copy.meta()).is_none());
        if copies.len() > FEW {
            // One list serves the copies of every original.
            let _turn = self.listing.lock().await;
            if unknown().count() > FEW {
                self.read_all(api, caches).await?;
            }
        }
        for copy in unknown() {
            let target = copy.meta().target();
            match api::found(api.get(&target).await).map_err(|error| anyhow!(api::describe(&error)))? {
                Some(json) => drop(self.note(caches, &target, &json, CopyContent::of_copy(&json)?)?),
                None => caches.record_gone(&target, copy.meta().uid()),
            }
        }
        Ok(())
    }

    async fn read_all(&self, api: &Api, caches: &Caches) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let (mut params, mut largest) = (ListParams::default().labels(names::COPIED_FROM).limit(2), 1);
        loop {
            let text = api.list(Kind::Copy, "", &params).await.map_err(|error| anyhow!(api::describe(&error)))?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            for json in page.items.iter().map(|item| item.get()) {
                largest = largest.max(json.len());
                self.note(caches, &Meta::from_json(Kind::Copy, json)?.target(), json, CopyContent::of_copy(json)?)?;
            }
            params.limit = Some((PAGE_BYTES / largest).clamp(2, 50) as u32);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Brings one copy in line with `source`. Its status follows at once, so that it is never long without one.
    pub async fn write(
        &self,
        (api, caches): (&Api, &Caches),
        target: &Target,
        source: &CopySource,
        existing: Option<(u64, CopyContent)>,
    ) -> kube::Result<()> {
        let wanted = source.content();
        let note = |json: &str, content| self.note(caches, target, json, content).map_err(kube::Error::SerdeError);
        let status = existing.map_or(0, |(_, content)| content.status);
        let revision = match existing {
            Some((revision, content)) if content.body == wanted.body => revision,
            _ => {
                let body = source.body(&target.namespace, existing.map(|(revision, _)| revision));
                let reply = if existing.is_some() {
                    api.replace(target, &body).await
                } else {
                    api.create(target, &body, false).await
                };
                note(&reply?, CopyContent { status, ..wanted })?
            }
        };
        if status != wanted.status {
            note(&api.set_status(target, revision, source.status()).await?, wanted)?;
        }
        Ok(())
    }
}
