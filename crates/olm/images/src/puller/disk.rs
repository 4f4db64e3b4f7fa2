//! The cache of catalogs. It spares downloading and parsing after a restart, and serves while the registry is down. Any
//! of it may be lost or damaged at any time, since a catalog that has been read no longer needs it.
//!
//! ```text
//! KEY/files/  KEY/record.json    one catalog as it was read, for all sources that have pulled it
//! unpacking-*/                   the files of an image, on their way in
//! sources/ID                     what one source has last pulled
//! ```
//!
//! A folder that is in use is locked with `flock`, which ends with its process. That tells what a killed process has
//! left behind from what another process is working on.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufReader, BufWriter, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcWriter;
use olm_catalog::Catalog;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{Unusable, catalog::FILE_OVERHEAD};

const RECORD: &str = "record.json";
const FILES: &str = "files";
const SAVED: &str = "files/catalog";
const SOURCES: &str = "sources";
const UNFINISHED: &str = "unpacking-";
const BUFFER_BYTES: usize = 64 << 10;

/// What the folder of one catalog holds.
#[derive(Serialize, Deserialize)]
struct Record {
    bytes: u64,
    checksum: u32,
    is_tenants: bool,
    memory_bytes: u64,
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

/// A finished catalog. Its file is open, so eviction cannot take it away.
pub struct Stored {
    record: Record,
    file: File,
}

impl Disk {
    pub fn new(root: PathBuf, limit: u64) -> Self {
        Self { root, limit, usage: Mutex::default() }
    }

    pub fn find(&self, key: &str) -> Option<Stored> {
        let folder = self.root.join(key);
        Some(Stored { record: read_json(&folder.join(RECORD))?, file: File::open(folder.join(SAVED)).ok()? })
    }

    pub fn last_pull(&self, source: &str) -> Option<LastPull> {
        read_json(&self.root.join(SOURCES).join(source))
    }

    /// Records what a source has pulled, or that it is gone. What it had before is removed unless another source has
    /// it.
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
        let may_evict = !is_tenants || usage.granted_to_tenants + needed <= room_of_tenants(self.limit);
        usage.stored = self.clear_down_to(if may_evict { room } else { self.limit });

        let create = || {
            make_private_folder(&self.root)?;
            let folder = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.root)?;
            let lock = locked(folder.path()).ok_or(io::ErrorKind::ResourceBusy)?;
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
                    stored.push((!record.is_tenants, written, record.bytes, folder));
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

/// Tenants together get half of the cache at most, so that their slow downloads cannot keep the admin's catalogs out.
fn room_of_tenants(limit: u64) -> u64 {
    limit / 2
}

impl Usage {
    /// Sets room aside for a catalog on its way in, and returns whether there was enough.
    fn grant(&mut self, bytes: u64, is_tenants: bool, limit: u64) -> bool {
        let for_tenants = if is_tenants { bytes } else { 0 };
        let fits = self.stored + self.granted + bytes <= limit
            && self.granted_to_tenants + for_tenants <= room_of_tenants(limit);
        if fits {
            self.granted += bytes;
            self.granted_to_tenants += for_tenants;
        }
        fits
    }
}

impl Stored {
    /// What the catalog takes in memory, so that it need not be loaded to learn that it does not fit.
    pub fn memory_bytes(&self) -> u64 {
        self.record.memory_bytes
    }

    /// None if the file is damaged. After a power cut, a file can have its length and only zeros.
    pub fn load(self) -> Option<Catalog> {
        let mut file = BufReader::with_capacity(BUFFER_BYTES, self.file);
        let mut sum = CrcWriter::new(io::sink());
        io::copy(&mut file, &mut sum).ok()?;
        if sum.crc().sum() != self.record.checksum {
            return None;
        }
        file.rewind().ok()?;
        Catalog::load(file).ok()
    }
}

/// A catalog on its way into the cache. It is removed unless it is [finished](Self::finish).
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
        let room = if self.is_tenants { room_of_tenants(limit) } else { limit };
        if self.needed > room {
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

    /// Parses the files, and keeps the catalog in their place under `key`.
    pub fn finish(mut self, key: &str, parse: impl FnOnce(&Path) -> Result<Catalog>) -> Result<Catalog> {
        let files = self.files();
        let count = || WalkDir::new(&files).into_iter().flatten().count();
        let before = count();
        let catalog = parse(&files)?;
        // Whatever cleans a temporary folder takes files one by one, and a part must not pass for the whole.
        ensure!(count() == before, "its files were deleted from the cache while they were being read");
        if let Err(error) = self.keep(key, &catalog) {
            tracing::warn!(%error, "cannot keep a catalog in the cache");
        }
        Ok(catalog)
    }

    fn keep(&mut self, key: &str, catalog: &Catalog) -> Result<()> {
        fs::remove_dir_all(self.files())?;
        fs::create_dir(self.files())?;
        // The saved form takes the room that the files had. Beside it are its folder and its record.
        self.needed = 2 * FILE_OVERHEAD;
        let file = File::create(self.folder.path().join(SAVED))?;
        let mut output = CrcWriter::new(WithinRoom { unpacking: self, file });
        catalog.save(BufWriter::with_capacity(BUFFER_BYTES, &mut output))?;
        let record = Record {
            checksum: output.crc().sum(),
            bytes: self.needed,
            is_tenants: self.is_tenants,
            memory_bytes: catalog.memory_bytes() as u64,
        };
        fs::write(self.folder.path().join(RECORD), serde_json::to_vec(&record)?)?;

        let target = self.disk.root.join(key);
        let mut usage = self.disk.usage.lock();
        remove_unless_in_use(&target);
        fs::rename(self.folder.path(), target)?;
        usage.stored += record.bytes;
        Ok(())
    }
}

/// A file that grows only while the cache has room.
struct WithinRoom<'a> {
    unpacking: &'a mut Unpacking,
    file: File,
}

impl Write for WithinRoom<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.unpacking.has_room(bytes.len() as u64).map_err(io::Error::other)? {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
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
fn locked(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| !matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

fn remove_unless_in_use(folder: &Path) -> bool {
    let Some(_lock) = locked(folder) else { return false };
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

#[cfg(test)]
mod tests {
    use olm_catalog::Keep;

    use super::*;

    const LIMIT: u64 = 200_000;

    fn cache() -> (TempDir, Arc<Disk>) {
        let root = tempfile::tempdir().unwrap();
        let disk = Arc::new(Disk::new(root.path().into(), LIMIT));
        (root, disk)
    }

    /// Stores a catalog of so many files of 10 kB, in one try or two, as a pull does. Saved, it is a little smaller.
    fn store(disk: &Arc<Disk>, key: &str, is_tenants: bool, files: u64) -> Result<()> {
        let mut known_size = None;
        loop {
            let mut unpacking = disk.begin(is_tenants, known_size)?;
            for name in 0..files {
                let package = serde_json::json!({"schema": "olm.package", "name": name.to_string(), "description": "x".repeat(8000)});
                if unpacking.has_room(10_000)? {
                    fs::write(unpacking.files().join(format!("{name}.json")), package.to_string())?;
                }
            }
            known_size = unpacking.missed_size();
            if known_size.is_none() {
                return unpacking.finish(key, |files| Ok(Catalog::open(files, Keep::Listings)?)).map(drop);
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
        assert!(disk.find("new").is_none() && disk.find("admin").is_some());
        assert_eq!(in_use.load().unwrap().packages().len(), 9, "what is being loaded outlasts its eviction");
    }

    #[test]
    fn a_damaged_catalog_does_not_load() {
        let (root, disk) = cache();
        store(&disk, "key", false, 2).unwrap();
        assert!(disk.find("key").unwrap().load().is_some());
        let file = root.path().join("key").join(SAVED);
        let mut bytes = fs::read(&file).unwrap();
        // This is within a description, which loading does not look at.
        let index = bytes.len() - 1000;
        bytes[index] = 0;
        fs::write(file, bytes).unwrap();
        assert!(disk.find("key").unwrap().load().is_none());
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
