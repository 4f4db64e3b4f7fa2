//! Which packages a namespace sees, and a version of each that every replica agrees on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use kube::ResourceExt;
use olm_api::catalog_source::CatalogSource;
use olm_catalog::Catalog;
use olm_sources::Sources;
use parking_lot::Mutex;
use queueinformer::ObjectKey;
use tokio::{sync::watch, task::spawn_blocking};

use crate::manifest::PackageManifest;

pub struct Listings {
    sources: Sources,
    global_namespace: String,
    known: Arc<Mutex<HashMap<ObjectKey, Arc<Listing>>>>,
    changed: watch::Sender<()>,
}

/// One catalog of one source.
struct Listing {
    source: Arc<CatalogSource>,
    catalog: Arc<Catalog>,
    /// Made for the first request that needs it.
    index: OnceLock<Vec<Summary>>,
}

struct Summary {
    name: String,
    labels: BTreeMap<String, String>,
    version: u64,
}

/// One package of one source.
#[derive(Clone)]
pub struct Item {
    listing: Arc<Listing>,
    index: usize,
}

/// A number that stays the same across replicas and restarts. Clients may parse a resourceVersion as a signed one.
pub fn content_version(content: &str) -> u64 {
    u64::from_str_radix(&olm_api::hash::fnv(content), 16).unwrap_or_default() >> 1
}

impl Listings {
    pub fn new(sources: Sources, global_namespace: String) -> Self {
        let (known, changed) = (Arc::<Mutex<HashMap<_, Arc<Listing>>>>::default(), watch::Sender::new(()));
        let on_change = {
            let (sources, known, changed) = (sources.clone(), known.clone(), changed.clone());
            move |key: &ObjectKey| {
                // A listing that is outdated must not keep its catalog in memory until the next request.
                let catalog = sources.feed(key).and_then(|feed| feed.catalog.clone());
                known.lock().retain(|at, listing| {
                    at != key || catalog.as_ref().is_some_and(|it| Arc::ptr_eq(it, &listing.catalog))
                });
                changed.send_replace(());
            }
        };
        sources.on_change(on_change.clone());
        sources.cache().on_change(move |change| on_change(change.key));
        Self { sources, global_namespace, known, changed }
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// What `namespace` sees, or everything for an empty one. Of packages with one name, the local one comes first,
    /// then the one of higher priority, and then that of the source whose name is first.
    pub async fn items(&self, namespace: &str) -> Vec<Item> {
        let mut listings = Vec::new();
        for source in self.sources.cache().all() {
            let key = ObjectKey::new(&source.namespace().unwrap_or_default(), &source.name_any());
            if ["", key.namespace()].contains(&namespace) || key.namespace() == self.global_namespace {
                listings.extend(self.listing(key, source));
            }
        }
        listings.sort_by_key(|it| {
            (it.source.namespace().as_deref() != Some(namespace), std::cmp::Reverse(it.source.spec.priority))
        });
        let mut items = Vec::new();
        for listing in listings {
            if listing.index.get().is_none() {
                let listing = listing.clone();
                let _ = spawn_blocking(move || listing.index.get_or_init(|| listing.summarise()).len()).await;
            }
            let count = listing.index.get().map_or(0, Vec::len);
            items.extend((0..count).map(|index| Item { listing: listing.clone(), index }));
        }
        items.sort_by(|a, b| a.name().cmp(b.name()));
        items
    }

    fn listing(&self, key: ObjectKey, source: Arc<CatalogSource>) -> Option<Arc<Listing>> {
        let catalog = self.sources.feed(&key)?.catalog.clone()?;
        let is_current = |known: &Listing| {
            Arc::ptr_eq(&known.catalog, &catalog)
                && known.source.spec == source.spec
                && known.source.labels() == source.labels()
        };
        let mut known = self.known.lock();
        if !known.get(&key).is_some_and(|known| is_current(known)) {
            known.insert(key.clone(), Arc::new(Listing { source, catalog, index: OnceLock::new() }));
        }
        known.get(&key).cloned()
    }
}

impl Listing {
    fn summarise(&self) -> Vec<Summary> {
        let mut all = Vec::new();
        for package in self.catalog.packages().iter().filter(|package| package.fault().is_none()) {
            let Some(manifest) = PackageManifest::of(&self.source, &self.catalog, package) else { continue };
            let version = content_version(&serde_json::to_string(&manifest).unwrap_or_default());
            all.push(Summary {
                name: package.name().into(),
                labels: manifest.metadata.labels.unwrap_or_default(),
                version,
            });
        }
        all
    }
}

impl Item {
    fn summary(&self) -> &Summary {
        // An item is made only for an entry that the index has.
        &self.listing.index.get().map_or(&[][..], Vec::as_slice)[self.index]
    }

    pub fn name(&self) -> &str {
        &self.summary().name
    }

    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.summary().labels
    }

    pub fn version(&self) -> u64 {
        self.summary().version
    }

    pub fn source(&self) -> &CatalogSource {
        &self.listing.source
    }

    /// The manifest with nothing in its status but its name and source, which needs no disk.
    pub fn outline(&self, namespace: &str) -> PackageManifest {
        let (mut manifest, source) = (PackageManifest::named(self.name()), self.source());
        manifest.metadata.labels = Some(self.labels().clone());
        manifest.metadata.creation_timestamp = source.creation_timestamp();
        manifest.metadata.resource_version = Some(self.version().to_string());
        manifest.metadata.namespace = if namespace.is_empty() { source.namespace() } else { Some(namespace.into()) };
        manifest.status.catalog_source = source.name_any();
        manifest.status.catalog_source_namespace = source.namespace().unwrap_or_default();
        manifest.status.catalog_source_display_name.clone_from(&source.spec.display_name);
        manifest
    }

    pub fn graph(&self) -> Vec<serde_json::Value> {
        self.listing.catalog.package(self.name()).map(crate::graph::objects).unwrap_or_default()
    }

    /// The whole manifest, as it is shown in `namespace`.
    pub async fn manifest(&self, namespace: &str) -> PackageManifest {
        let (item, outline) = (self.clone(), self.outline(namespace));
        let read = move || {
            let Listing { source, catalog, .. } = &*item.listing;
            PackageManifest::of(source, catalog, catalog.package(item.name())?)
        };
        match spawn_blocking(read).await {
            Ok(Some(whole)) => PackageManifest { metadata: outline.metadata, ..whole },
            _ => outline,
        }
    }
}
