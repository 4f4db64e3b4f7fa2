//! Which packages a namespace sees, and a resourceVersion of each that every replica agrees on.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use olm_api::catalog_source::CatalogSource;
use olm_catalog::Catalog;
use olm_sources::Sources;
use parking_lot::Mutex;
use queueinformer::ObjectKey;
use tokio::sync::watch;

use crate::{
    index::{Index, Summary, content_version},
    manifest::{PackageDetails, PackageManifest, SourceStatus},
    replies::encode,
};

pub struct Listings {
    sources: Sources,
    global_namespace: String,
    known: Arc<Mutex<HashMap<ObjectKey, Arc<Listing>>>>,
    changed: watch::Sender<()>,
}

/// One catalog of one source.
struct Listing {
    source: Arc<CatalogSource>,
    /// A hash of all that a manifest shows of the source.
    version: u64,
    index: Arc<Index>,
}

/// What one namespace sees at one time.
#[derive(Default)]
pub struct Visible(Vec<Arc<Listing>>);

/// One package of one source.
#[derive(Clone)]
pub struct Item {
    listing: Arc<Listing>,
    package: Arc<Summary>,
}

/// Clients may compare resourceVersions that are numbers, and expect them to rise. A hash does not, so it gets a
/// letter.
pub fn resource_version(hash: u64) -> String {
    format!("h{hash:x}")
}

impl Listings {
    pub fn new(sources: Sources, global_namespace: String) -> Self {
        let known = Arc::<Mutex<HashMap<_, Arc<Listing>>>>::default();
        let changed = watch::Sender::new(());
        let on_change = {
            let sources = sources.clone();
            let known = known.clone();
            let changed = changed.clone();
            move |key: &ObjectKey| {
                // A listing that is outdated must not keep its file until the next request.
                let catalog = sources.feed(key).and_then(|feed| feed.catalog.clone());
                let is_current =
                    |listing: &Listing| catalog.as_ref().is_some_and(|catalog| listing.index.is_of(catalog));
                known.lock().retain(|source, listing| source != key || is_current(listing));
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

    /// What `namespace` sees, or everything for an empty name.
    pub async fn visible_in(&self, namespace: &str) -> Visible {
        let mut listings = Vec::new();
        for source in self.sources.cache().all() {
            let key = ObjectKey::new(&source.namespace().unwrap_or_default(), &source.name_any());
            let is_seen = ["", key.namespace()].contains(&namespace) || key.namespace() == self.global_namespace;
            if is_seen && let Some(catalog) = self.sources.feed(&key).and_then(|feed| feed.catalog.clone()) {
                let listing = self.listing(key, source, &catalog);
                listing.index.prepare(catalog).await;
                listings.push(listing);
            }
        }
        listings.sort_by_key(|listing| {
            let is_local = listing.source.namespace().as_deref() == Some(namespace);
            (Reverse(is_local), Reverse(listing.source.spec.priority))
        });
        Visible(listings)
    }

    fn listing(&self, key: ObjectKey, source: Arc<CatalogSource>, catalog: &Arc<Catalog>) -> Arc<Listing> {
        let mut known = self.known.lock();
        if let Some(listing) = known.get(&key)
            && listing.index.is_of(catalog)
            && listing.source.metadata.uid == source.metadata.uid
            && listing.source.spec == source.spec
            && listing.source.labels() == source.labels()
        {
            return listing.clone();
        }
        // Sources of one image share their catalog, and so its index.
        let shared = known.values().map(|listing| &listing.index).find(|index| index.is_of(catalog));
        let index = shared.cloned().unwrap_or_else(|| Arc::new(Index::new(catalog)));
        let shown = (SourceStatus::of(&source), source.labels(), source.creation_timestamp());
        let version = content_version(&encode(&shown));
        let listing = Arc::new(Listing { source, version, index });
        known.insert(key, listing.clone());
        listing
    }
}

impl Visible {
    /// In order of name. Packages of the same name go by their sources: local sources first, then by falling priority,
    /// then by the source's name.
    pub fn items(&self) -> Vec<Item> {
        let mut items = Vec::new();
        for listing in &self.0 {
            let packages = listing.index.summaries().iter();
            items.extend(packages.map(|package| Item { listing: listing.clone(), package: package.clone() }));
        }
        items.sort_by(|a, b| a.name().cmp(b.name()));
        items
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.iter().map(Arc::as_ptr).eq(other.0.iter().map(Arc::as_ptr))
    }
}

impl Item {
    pub fn name(&self) -> &str {
        &self.package.name
    }

    /// The namespace in which it is shown to a request for `requested`, which is empty for all namespaces.
    pub fn namespace(&self, requested: &str) -> String {
        if requested.is_empty() { self.listing.source.namespace().unwrap_or_default() } else { requested.into() }
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let source = &self.listing.source;
        let mut labels = source.labels().clone();
        labels.insert("catalog".into(), source.name_any());
        labels.insert("catalog-namespace".into(), source.namespace().unwrap_or_default());
        labels.extend(self.package.labels.clone());
        labels
    }

    pub fn version(&self) -> u64 {
        self.listing.version ^ self.package.version
    }

    /// The manifest without the [package's half of the status](Self::package_status), which needs no disk.
    pub fn outline(&self, namespace: &str) -> PackageManifest {
        let metadata = ObjectMeta {
            name: Some(self.name().into()),
            namespace: Some(self.namespace(namespace)),
            labels: Some(self.labels()),
            creation_timestamp: self.listing.source.creation_timestamp(),
            resource_version: Some(resource_version(self.version())),
            ..ObjectMeta::default()
        };
        PackageManifest {
            api_version: crate::API_VERSION,
            kind: crate::KIND,
            metadata,
            spec: BTreeMap::new(),
            graph: Vec::new(),
            status: SourceStatus::of(&self.listing.source),
        }
    }

    /// As JSON.
    pub async fn package_status(&self) -> String {
        self.listing.index.status(&self.package).await
    }

    pub async fn details(&self) -> Option<PackageDetails> {
        self.listing.index.details(&self.package).await
    }

    pub fn graph(&self) -> Vec<serde_json::Value> {
        let Some(catalog) = self.listing.index.catalog() else { return Vec::new() };
        catalog.package(self.name()).map(crate::graph::objects).unwrap_or_default()
    }
}
