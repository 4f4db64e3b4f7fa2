//! The packages of one catalog, described once for all sources and requests.
//!
//! To describe a package means decoding the CSV of each channel's head. The result is kept as JSON in a nameless
//! temporary file, so a list only copies text, and memory holds no more than each package's name and labels.

use std::{
    collections::BTreeMap,
    fs::File,
    os::unix::fs::FileExt,
    sync::{Arc, Weak},
};

use olm_catalog::{Catalog, Package};
use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, Semaphore},
    task::spawn_blocking,
};

use crate::{
    manifest::{PackageDetails, PackageStatus},
    replies::encode,
};

pub struct Index {
    /// Weak, so that a client that reads slowly does not keep an outdated catalog in memory.
    catalog: Weak<Catalog>,
    /// Made for the first request that needs them.
    summaries: OnceCell<Vec<Arc<Summary>>>,
}

/// What is kept in memory of one package.
pub struct Summary {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// A hash of the labels and the status.
    pub version: u64,
    /// None if the file could not be written.
    status: Option<Stored>,
}

/// Where an encoded [`PackageStatus`] is.
struct Stored {
    file: Arc<File>,
    offset: u64,
    length: usize,
}

impl Stored {
    fn read(&self) -> Option<String> {
        let mut text = vec![0; self.length];
        self.file.read_exact_at(&mut text, self.offset).ok()?;
        String::from_utf8(text).ok()
    }
}

/// A hash that is the same in every replica and after a restart.
pub fn content_version(content: &str) -> u64 {
    u64::from_str_radix(&olm_api::hash::fnv(content), 16).unwrap_or_default()
}

impl Index {
    pub fn new(catalog: &Arc<Catalog>) -> Self {
        Self { catalog: Arc::downgrade(catalog), summaries: OnceCell::new() }
    }

    pub fn is_of(&self, catalog: &Arc<Catalog>) -> bool {
        std::ptr::eq(self.catalog.as_ptr(), Arc::as_ptr(catalog))
    }

    /// None once the catalog has been replaced.
    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.catalog.upgrade()
    }

    /// Describes the packages, unless that has been done.
    pub async fn prepare(&self, catalog: Arc<Catalog>) {
        self.summaries.get_or_init(async || off_thread(move || summarise(&catalog)).await.unwrap_or_default()).await;
    }

    /// Empty until it is [prepared](Self::prepare).
    pub fn summaries(&self) -> &[Arc<Summary>] {
        self.summaries.get().map_or(&[], Vec::as_slice)
    }

    /// Describes one package afresh.
    pub async fn details(&self, package: &Summary) -> Option<PackageDetails> {
        let catalog = self.catalog()?;
        let name = package.name.clone();
        off_thread(move || describe(&catalog, catalog.package(&name)?)).await?
    }

    /// The package's encoded [`PackageStatus`]. If nothing can be read, that has only the name.
    pub async fn status(&self, package: &Summary) -> String {
        // The file is as likely to be in memory as the program's own code. To change threads for each package would be half
        // the cost of a list.
        if let Some(text) = package.status.as_ref().and_then(Stored::read) {
            return text;
        }
        match self.details(package).await {
            Some(details) => encode(&details.status),
            None => encode(&PackageStatus { package_name: package.name.clone(), ..PackageStatus::default() }),
        }
    }
}

/// Runs work that blocks. Few run at once, or a thousand watches that begin together would start a thread each.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    static THREADS: Semaphore = Semaphore::const_new(4);
    let permit = THREADS.acquire().await.ok()?;
    let with_permit = move || {
        let _permit = permit;
        work()
    };
    spawn_blocking(with_permit).await.ok()
}

/// Decoding a large head takes several times its size, so only one package is described at a time.
fn describe(catalog: &Catalog, package: &Package) -> Option<PackageDetails> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    PackageDetails::of(catalog, package)
}

fn summarise(catalog: &Catalog) -> Vec<Arc<Summary>> {
    let file = tempfile::tempfile().ok().map(Arc::new);
    let mut offset = 0;
    let mut summaries = Vec::new();
    for package in catalog.packages().iter().filter(|package| package.fault().is_none()) {
        let Some(PackageDetails { status, labels, .. }) = describe(catalog, package) else { continue };
        let text = encode(&status);
        let written = file.clone().filter(|file| file.write_all_at(text.as_bytes(), offset).is_ok());
        summaries.push(Arc::new(Summary {
            name: package.name().into(),
            version: content_version(&text) ^ content_version(&encode(&labels)),
            labels,
            status: written.map(|file| Stored { file, offset, length: text.len() }),
        }));
        offset += text.len() as u64;
    }
    summaries
}
