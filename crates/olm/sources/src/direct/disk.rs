//! The cache of unpacked catalogs. It spares a download after a restart, and serves while the registry is down. Any of
//! it may be lost at any time, since a catalog that has been read no longer needs it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

const RECORD: &str = "record.json";
const FILES: &str = "files";
const UNFINISHED: &str = "unpacking-";
/// What a file or a folder costs beyond its content.
pub const FILE_OVERHEAD: u64 = 4096;

/// What the folder of one source holds.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub reference: String,
    pub folder: Option<String>,
    pub digest: String,
    pub bytes: u64,
    pub files: u64,
}

pub struct Disk {
    root: PathBuf,
    limit: u64,
    /// The bytes of the catalogs that are being unpacked or read, which cannot be evicted.
    busy: AtomicU64,
}

/// A catalog on its way into the cache. It is removed unless it is [kept](Self::keep).
pub struct Unpacking {
    disk: std::sync::Arc<Disk>,
    folder: TempDir,
    pub bytes: u64,
    /// What the finished catalogs came to when they were last counted.
    stored: u64,
}

impl Disk {
    pub fn new(root: PathBuf, limit: u64) -> Self {
        for entry in fs::read_dir(&root).into_iter().flatten().flatten() {
            // Another process may share the folder, so only what has lain for an hour is taken to be left by a crash.
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED)
                && age.is_some_and(|age| age.as_secs() > 3600)
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Self { root, limit, busy: AtomicU64::new(0) }
    }

    /// The record and the files of a source's catalog, if all of them are still there. Each source has its own, so
    /// that none is served what another's credentials have pulled.
    pub fn find(&self, uid: &str) -> Option<(Record, PathBuf)> {
        let (record, files) = (record(&self.root.join(uid))?, self.root.join(uid).join(FILES));
        is_whole(&files, record.files, record.bytes).then_some((record, files))
    }

    pub fn forget(&self, uid: &str) {
        // An empty name would stand for the whole cache.
        if !uid.is_empty() {
            let _ = fs::remove_dir_all(self.root.join(uid));
        }
    }

    pub fn begin(self: &std::sync::Arc<Self>) -> io::Result<Unpacking> {
        fs::create_dir_all(&self.root)?;
        let folder = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.root)?;
        fs::create_dir(folder.path().join(FILES))?;
        Ok(Unpacking { disk: self.clone(), folder, bytes: 0, stored: self.evict_down_to(self.limit) })
    }

    /// Removes finished catalogs, the oldest first, and returns what the rest come to.
    fn evict_down_to(&self, room: u64) -> u64 {
        let mut stored = Vec::new();
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|it| it.modified()).ok();
            stored.extend(record(&entry.path()).map(|record| (written, record.bytes, entry.path())));
        }
        stored.sort();
        let mut total: u64 = stored.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, folder) in stored {
            if total > room && fs::remove_dir_all(folder).is_ok() {
                total -= bytes;
            }
        }
        total
    }
}

fn record(folder: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()
}

/// Whatever cleans a temporary folder takes files one by one, and a catalog that lacks some must not pass for whole.
pub fn is_whole(folder: &Path, files: u64, bytes: u64) -> bool {
    measure(folder) == (files, bytes)
}

/// How many files a folder has, and what they cost.
pub fn measure(folder: &Path) -> (u64, u64) {
    let (mut files, mut bytes) = (0, 0);
    for entry in walkdir::WalkDir::new(folder).min_depth(1).into_iter().flatten() {
        bytes += FILE_OVERHEAD;
        if let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file) {
            (files, bytes) = (files + 1, bytes + file.len());
        }
    }
    (files, bytes)
}

impl Unpacking {
    pub fn files(&self) -> PathBuf {
        self.folder.path().join(FILES)
    }

    /// Makes room for a file of this size.
    pub fn reserve(&mut self, bytes: u64) -> anyhow::Result<()> {
        let (limit, bytes) = (self.disk.limit, bytes.saturating_add(FILE_OVERHEAD));
        let too_large = || {
            anyhow::anyhow!("its catalog does not fit into the cache of {} MiB; --cache-size sets that", limit >> 20)
        };
        let fits = |busy: u64| busy.checked_add(bytes).filter(|busy| *busy <= limit);
        let busy =
            self.disk.busy.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).map_err(|_| too_large())? + bytes;
        self.bytes += bytes;
        if self.stored > limit - busy {
            self.stored = self.disk.evict_down_to(limit - busy);
        }
        Ok(())
    }

    pub fn keep(self, uid: &str, record: &Record) -> io::Result<()> {
        fs::write(self.folder.path().join(RECORD), serde_json::to_vec(record)?)?;
        self.disk.forget(uid);
        fs::rename(self.folder.path(), self.disk.root.join(uid))
    }
}

impl Drop for Unpacking {
    fn drop(&mut self) {
        self.disk.busy.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn store(disk: &Arc<Disk>, uid: &str, bytes: usize) -> anyhow::Result<()> {
        let mut unpacking = disk.begin()?;
        unpacking.reserve(bytes as u64)?;
        fs::write(unpacking.files().join("catalog.json"), vec![b' '; bytes])?;
        let (files, bytes) = measure(&unpacking.files());
        Ok(unpacking
            .keep(uid, &Record { reference: String::new(), folder: None, digest: String::new(), bytes, files })?)
    }

    #[test]
    fn the_cache_stays_in_its_bound_and_a_part_does_not_pass_for_the_whole() {
        let root = tempfile::tempdir().unwrap();
        let disk = Arc::new(Disk::new(root.path().into(), 100_000));
        store(&disk, "first", 60_000).unwrap();
        assert!(store(&disk, "huge", 200_000).is_err());
        assert!(disk.find("first").is_some(), "an image that can never fit evicts nothing");

        store(&disk, "second", 60_000).unwrap();
        assert!(disk.find("first").is_none());
        fs::remove_file(disk.find("second").unwrap().1.join("catalog.json")).unwrap();
        assert!(disk.find("second").is_none());
    }
}
