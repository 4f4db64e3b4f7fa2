//! Files gathered into memory, within the limits.

use std::collections::BTreeMap;
use std::io::Read;

use olm_documents::is_manifest;

use super::error::LoadError;
use crate::limits;

/// File contents by `/`-separated path. Only [manifests](is_manifest) have their content.
pub(crate) type Tree = BTreeMap<String, Vec<u8>>;

/// Gathers the files of one source, and counts them against the limits.
#[derive(Default)]
pub(super) struct Collector {
    pub(super) tree: Tree,
    bytes: u64,
    entries: usize,
}

impl Collector {
    /// Adds a file that claims to have `size` bytes. Only a manifest is read.
    pub(super) fn add_file(&mut self, path: String, size: u64, content: impl Read) -> Result<(), LoadError> {
        if !is_manifest(&path) {
            return self.add(path, Vec::new());
        }
        check_size(&path, size, limits::FILE_BYTES)?;
        let bytes = read_up_to(content, &path, limits::FILE_BYTES)?;
        self.add(path, bytes)
    }

    /// Adds a link or a device, unless the bundle would lack a manifest for it.
    pub(super) fn add_link(&mut self, path: String) -> Result<(), LoadError> {
        if is_manifest(&path) && path.split('/').any(|part| part == "manifests" || part == "metadata") {
            return Err(LoadError::Link(path));
        }
        self.add(path, Vec::new())
    }

    pub(super) fn add(&mut self, path: String, content: Vec<u8>) -> Result<(), LoadError> {
        self.bytes += content.len() as u64;
        self.entries += 1;
        if self.entries > limits::ENTRIES {
            return Err(LoadError::TooManyEntries);
        }
        check_size("its content", self.bytes, limits::TOTAL_BYTES)?;
        self.tree.insert(path, content);
        Ok(())
    }
}

pub(super) fn check_size(name: &str, bytes: u64, limit: u64) -> Result<(), LoadError> {
    if bytes > limit { Err(LoadError::TooLarge { name: name.to_owned(), limit }) } else { Ok(()) }
}

pub(super) fn read_up_to(reader: impl Read, name: &str, limit: u64) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    // A download that fails part-way is the registry's trouble, and not the file's.
    reader.take(limit + 1).read_to_end(&mut bytes).map_err(|error| match error.downcast() {
        Ok(error) => LoadError::Image(error),
        Err(cause) => LoadError::Unreadable { name: name.to_owned(), cause },
    })?;
    check_size(name, bytes.len() as u64, limit)?;
    Ok(bytes)
}
