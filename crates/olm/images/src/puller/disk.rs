//! The cache of unpacked catalogs. It spares a download after a restart, and serves while the registry is down. Any of
//! it may be lost or damaged at any time, since a catalog that has been read no longer needs it.
//!
//! ```text
//! KEY/files/  KEY/record.json    one catalog, for all sources that have pulled it
//! unpacking-*/                   a catalog on its way in
//! sources/ID                     what one source has last pulled
//! ```
//!
//! A folder that is in use is locked with `flock`, which ends with its process. That tells what a killed process has
//! left behind from what another process is working on.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{Unusable, catalog::FILE_OVERHEAD};

const RECORD: &str = "record.json";
const FILES: &str = "files";
const SOURCES: &str = "sources";
const UNFINISHED: &str = "unpacking-";

/// What the folder of one catalog holds.
#[derive(Serialize, Deserialize)]
pub struct Record {
    size: Size,
    checksum: u32,
    is_tenants: bool,
    /// What the catalog takes in memory, so that it need not be parsed to learn that it does not fit.
    pub memory_bytes: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Size {
    files: u64,
    bytes: u64,
}

/// What a source has last pulled with its own credentials. Without a registry, that is all that it may be served.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct LastPull {
    pub image: String,
    pub folder: Option<String>,
    /// The fingerprint of the signature rule that the image has met.
    pub verified_by: Option<String>,
    pub digest: String,
    pub key: String,
}

pub struct Disk {
    root: PathBuf,
    limit: u64,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    /// What the finished catalogs came to when they were last counted.
    stored: u64,
    /// What has been granted to catalogs on their way in, and how much of that to those of tenants.
    granted: u64,
    granted_to_tenants: u64,
}

/// A finished catalog, which is not evicted while this lives.
pub struct Stored {
    pub record: Record,
    pub files: PathBuf,
    _lock: File,
}

impl Disk {
    pub fn new(root: PathBuf, limit: u64) -> Self {
        Self { root, limit, usage: Mutex::default() }
    }

    /// The catalog under this key. Its files have yet to be [verified](Stored::is_intact).
    pub fn find(&self, key: &str) -> Option<Stored> {
        let folder = self.root.join(key);
        let lock = locked(&folder, File::try_lock_shared)?;
        Some(Stored { record: read_json(&folder.join(RECORD))?, files: folder.join(FILES), _lock: lock })
    }

    pub fn last_pull(&self, source: &str) -> Option<LastPull> {
        read_json(&self.root.join(SOURCES).join(source))
    }

    /// Records what a source has pulled, or that it is gone. What it had before is removed unless another source has it.
    pub fn set_last_pull(&self, source: &str, pull: Option<&LastPull>) -> io::Result<()> {
        let before = self.last_pull(source);
        if before.as_ref() == pull {
            return Ok(());
        }
        let folder = self.root.join(SOURCES);
        match pull {
            Some(pull) => {
                make_private_folder(&folder)?;
                fs::write(folder.join(source), serde_json::to_vec(pull)?)?;
            }
            None => fs::remove_file(folder.join(source))?,
        }
        let mut others = fs::read_dir(folder)?.flatten().filter_map(|entry| read_json::<LastPull>(&entry.path()));
        if let Some(before) = before.filter(|before| !others.any(|other| other.key == before.key)) {
            remove_unless_in_use(&self.root.join(before.key));
        }
        Ok(())
    }

    /// Starts a catalog's folder. If its size is known, other catalogs are evicted to make room for that.
    pub fn begin(self: &Arc<Self>, is_tenants: bool, known_size: Option<u64>) -> Result<Unpacking> {
        let mut usage = self.usage.lock();
        let needed = known_size.unwrap_or(0);
        let room = self.limit.saturating_sub(usage.granted + needed);
        let may_evict = !is_tenants || usage.granted_to_tenants + needed <= self.limit / 2;
        usage.stored = self.clear_down_to(if may_evict { room } else { self.limit });

        let create = || {
            make_private_folder(&self.root)?;
            let folder = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.root)?;
            let lock = locked(folder.path(), File::try_lock).ok_or(io::ErrorKind::ResourceBusy)?;
            fs::create_dir(folder.path().join(FILES))?;
            io::Result::Ok((folder, lock))
        };
        let (folder, lock) = create().context("cannot write to the cache's folder")?;
        if !usage.grant(needed, is_tenants, self.limit) {
            bail!("its catalog has to wait for room in the cache, which other pulls are using");
        }
        Ok(Unpacking {
            disk: self.clone(),
            folder,
            _lock: lock,
            is_tenants,
            granted: needed,
            needed: 0,
            is_whole: true,
        })
    }

    /// Removes what is unfinished and not in use. Then evicts catalogs, those of tenants and the oldest first, until
    /// the rest fits into `room`. Returns what the rest comes to.
    fn clear_down_to(&self, room: u64) -> u64 {
        let mut stored = Vec::new();
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let folder = entry.path();
            let is_unfinished = entry.file_name().to_string_lossy().starts_with(UNFINISHED);
            match read_json::<Record>(&folder.join(RECORD)) {
                Some(record) if !is_unfinished => {
                    let written = entry.metadata().and_then(|it| it.modified()).ok();
                    stored.push((!record.is_tenants, written, record.size.bytes, folder));
                }
                // The admin may keep other things in the same folder.
                _ if is_unfinished || is_key(&folder) || is_of_an_older_release(&folder) => {
                    remove_unless_in_use(&folder);
                }
                _ => {}
            }
        }
        stored.sort();
        let mut total: u64 = stored.iter().map(|(_, _, bytes, _)| bytes).sum();
        for (_, _, bytes, folder) in stored {
            if total > room && remove_unless_in_use(&folder) {
                total -= bytes;
            }
        }
        total
    }
}

impl Usage {
    /// Tenants together get half at most, so that their slow downloads cannot keep the admin's catalogs out.
    fn grant(&mut self, bytes: u64, is_tenants: bool, limit: u64) -> bool {
        let for_tenants = if is_tenants { bytes } else { 0 };
        let fits = self.stored + self.granted + bytes <= limit && self.granted_to_tenants + for_tenants <= limit / 2;
        if fits {
            self.granted += bytes;
            self.granted_to_tenants += for_tenants;
        }
        fits
    }
}

impl Stored {
    /// After a power cut, a file can have its length and only zeros.
    pub fn is_intact(&self) -> bool {
        checksum(&self.files).is_ok_and(|checksum| checksum == self.record.checksum)
    }

    /// Whatever cleans a temporary folder takes files one by one, and a catalog that lacks some must not pass for whole.
    pub fn has_all_files(&self) -> bool {
        measure(&self.files) == self.record.size
    }
}

/// A catalog on its way into the cache. It is removed unless it is [kept](Self::keep).
///
/// An image's size is known only at its end. So a first try takes only free room, and if that runs out, it goes on
/// counting. Nothing is evicted for a catalog until it is known to fit.
pub struct Unpacking {
    disk: Arc<Disk>,
    folder: TempDir,
    _lock: File,
    is_tenants: bool,
    granted: u64,
    needed: u64,
    is_whole: bool,
}

impl Unpacking {
    pub fn files(&self) -> PathBuf {
        self.folder.path().join(FILES)
    }

    /// Counts so many bytes, and says whether they may be written.
    pub fn has_room(&mut self, bytes: u64) -> Result<bool> {
        let limit = self.disk.limit;
        self.needed = self.needed.saturating_add(bytes);
        if self.needed > if self.is_tenants { limit / 2 } else { limit } {
            let share =
                if self.is_tenants { ", of which a source outside the global namespace may use half" } else { "" };
            let mib = limit >> 20;
            bail!(Unusable(format!(
                "its catalog does not fit into the cache of {mib} MiB{share}; --cache-size sets that"
            )));
        }
        if self.is_whole && self.needed > self.granted {
            self.is_whole = self.disk.usage.lock().grant(self.needed - self.granted, self.is_tenants, limit);
            if self.is_whole {
                self.granted = self.needed;
            }
        }
        Ok(self.is_whole)
    }

    /// The catalog's size, if the free room was too little and a second try has to evict for it.
    pub fn missed_size(&self) -> Option<u64> {
        (!self.is_whole).then_some(self.needed)
    }

    /// Reads the files with `read`, which also says what the result takes in memory, and then keeps them under `key`.
    pub fn keep<T>(self, key: &str, read: impl FnOnce(&Path) -> Result<(T, u64)>) -> Result<T> {
        let files = self.files();
        let size = measure(&files);
        let checksum = checksum(&files)?;
        let (value, memory_bytes) = read(&files)?;
        ensure!(measure(&files) == size, "its files were deleted from the cache while they were being read");

        let record = Record { size, checksum, is_tenants: self.is_tenants, memory_bytes };
        let target = self.disk.root.join(key);
        let mut usage = self.disk.usage.lock();
        remove_unless_in_use(&target);
        let written = fs::write(self.folder.path().join(RECORD), serde_json::to_vec(&record)?);
        match written.and_then(|()| fs::rename(self.folder.path(), target)) {
            Ok(()) => usage.stored += record.size.bytes,
            Err(error) => tracing::warn!(%error, "cannot keep a catalog in the cache"),
        }
        Ok(value)
    }
}

impl Drop for Unpacking {
    fn drop(&mut self) {
        // The room is free only once the files are gone.
        let _ = fs::remove_dir_all(self.folder.path());
        let mut usage = self.disk.usage.lock();
        usage.granted -= self.granted;
        if self.is_tenants {
            usage.granted_to_tenants -= self.granted;
        }
    }
}

/// None if somebody else holds the lock. A file system that has no locks must not stop us.
fn locked(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> Option<File> {
    File::open(folder).ok().filter(|file| !matches!(lock(file), Err(TryLockError::WouldBlock)))
}

fn remove_unless_in_use(folder: &Path) -> bool {
    let Some(_lock) = locked(folder, File::try_lock) else { return false };
    fs::remove_dir_all(folder).is_ok()
}

fn is_key(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| hex::decode(name.as_encoded_bytes()).is_ok_and(|hash| hash.len() == 32))
}

/// Version 0.1 kept a folder for each source, with no checksum and no word on signatures.
fn is_of_an_older_release(folder: &Path) -> bool {
    folder.join(RECORD).is_file() && folder.join(FILES).is_dir()
}

/// Catalogs may be private, and whoever can write here decides what is served.
fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn measure(folder: &Path) -> Size {
    let mut size = Size { files: 0, bytes: 0 };
    for entry in WalkDir::new(folder).min_depth(1).into_iter().flatten() {
        size.bytes += FILE_OVERHEAD;
        if let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file) {
            size.files += 1;
            size.bytes += file.len();
        }
    }
    size
}

/// Covers the names and the contents of all files.
fn checksum(folder: &Path) -> io::Result<u32> {
    let mut sum = flate2::CrcWriter::new(io::sink());
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        io::copy(&mut name.as_os_str().as_encoded_bytes(), &mut sum)?;
        if entry.file_type().is_file() {
            io::copy(&mut io::BufReader::with_capacity(64 << 10, File::open(entry.path())?), &mut sum)?;
        }
    }
    Ok(sum.crc().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: u64 = 200_000;

    fn cache() -> (TempDir, Arc<Disk>) {
        let root = tempfile::tempdir().unwrap();
        let disk = Arc::new(Disk::new(root.path().into(), LIMIT));
        (root, disk)
    }

    /// Stores a catalog of so many files of 10 kB, in one try or two, as a pull does.
    fn store(disk: &Arc<Disk>, key: &str, is_tenants: bool, files: u64) -> Result<()> {
        let mut known_size = None;
        loop {
            let mut unpacking = disk.begin(is_tenants, known_size)?;
            for number in 0..files {
                if unpacking.has_room(10_000)? {
                    fs::write(unpacking.files().join(number.to_string()), vec![1; 10_000 - FILE_OVERHEAD as usize])?;
                }
            }
            known_size = unpacking.missed_size();
            if known_size.is_none() {
                return unpacking.keep(key, |_| Ok(((), 0)));
            }
        }
    }

    #[test]
    fn only_a_catalog_that_fits_evicts_and_those_of_tenants_go_first() {
        let (_root, disk) = cache();
        store(&disk, "admin", false, 9).unwrap();
        store(&disk, "tenant", true, 9).unwrap();
        assert!(store(&disk, "huge", false, 21).unwrap_err().is::<Unusable>());
        assert!(store(&disk, "more than half", true, 11).unwrap_err().is::<Unusable>());
        assert!(disk.find("admin").is_some() && disk.find("tenant").is_some());

        store(&disk, "new", true, 9).unwrap();
        assert!(disk.find("admin").is_some() && disk.find("tenant").is_none());
        let in_use = disk.find("new").unwrap();
        store(&disk, "newer", true, 9).unwrap();
        assert!(in_use.is_intact() && disk.find("admin").is_none());
    }

    #[test]
    fn a_file_that_is_missing_or_has_other_content_is_noticed() {
        let (_root, disk) = cache();
        store(&disk, "key", false, 2).unwrap();
        let stored = disk.find("key").unwrap();
        assert!(stored.is_intact() && stored.has_all_files());
        fs::write(stored.files.join("0"), vec![0; 10_000 - FILE_OVERHEAD as usize]).unwrap();
        assert!(!stored.is_intact() && stored.has_all_files());
        fs::remove_file(stored.files.join("0")).unwrap();
        assert!(!stored.has_all_files());
    }

    #[test]
    fn what_a_killed_process_left_goes_and_what_is_in_use_or_not_ours_stays() {
        let (root, disk) = cache();
        let of_another_process = Arc::new(Disk::new(root.path().into(), LIMIT)).begin(false, None).unwrap();
        for folder in ["unpacking-killed/files", "uid/files", "foreign/files"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        fs::write(root.path().join("uid").join(RECORD), r#"{"reference": "a", "bytes": 1, "files": 1}"#).unwrap();
        store(&disk, "key", false, 1).unwrap();
        assert!(!root.path().join("unpacking-killed").exists() && !root.path().join("uid").exists());
        assert!(of_another_process.files().exists() && root.path().join("foreign").exists());
    }

    #[test]
    fn a_catalog_goes_with_the_last_source_that_has_it() {
        let (_root, disk) = cache();
        store(&disk, "key", false, 1).unwrap();
        let pull =
            LastPull { image: "a".into(), folder: None, verified_by: None, digest: "d".into(), key: "key".into() };
        for source in ["first", "second"] {
            disk.set_last_pull(source, Some(&pull)).unwrap();
        }
        disk.set_last_pull("first", None).unwrap();
        assert!(disk.find("key").is_some());
        disk.set_last_pull("second", None).unwrap();
        assert!(disk.find("key").is_none());
    }
}
