//! An OCI image layout: a folder with a file for each blob, and an index that names the images.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{INDEX_TYPE, MANIFEST_TYPE, ManifestText};
use crate::{
    Descriptor, Error,
    limits::DOCUMENT_BYTES,
    manifest::{INDEX_DEPTH, Manifest},
    registry::Digester,
};

const MARKER: &str = "oci-layout";
const INDEX: &str = "index.json";
const NAME_ANNOTATION: &str = "org.opencontainers.image.ref.name";
/// An entry takes some 300 bytes, and a mirror of a whole catalog has tens of thousands.
const INDEX_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: u64 = 256 << 10;

/// An OCI image layout. A blob appears in it only once it is whole and verified.
pub struct Layout {
    folder: PathBuf,
    /// The entries of the index, by name, or by digest where they have no name. Other tools give one name to an
    /// entry for each platform.
    entries: Mutex<BTreeMap<String, Vec<Value>>>,
}

#[derive(Deserialize)]
struct Index {
    manifests: Option<Vec<Value>>,
}

impl Layout {
    /// Whether a folder is a layout.
    pub fn is_at(folder: &Path) -> bool {
        folder.join(MARKER).is_file()
    }

    /// Opens a layout that exists.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(INDEX);
        let unreadable = |cause| Error::Unreadable { path: path.clone(), cause };
        let file = File::open(&path).map_err(unreadable)?.take(INDEX_BYTES);
        let index: Index =
            serde_json::from_reader(io::BufReader::new(file)).map_err(|error| unreadable(error.into()))?;
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for entry in index.manifests.into_iter().flatten() {
            let name = entry["annotations"][NAME_ANNOTATION].as_str().or(entry["digest"].as_str());
            entries.entry(name.unwrap_or_default().to_owned()).or_default().push(entry);
        }
        Ok(Self { folder: folder.to_owned(), entries: Mutex::new(entries) })
    }

    /// Opens a layout, or makes one in a folder that is missing or empty.
    pub fn create(folder: &Path) -> Result<Self, Error> {
        if Self::is_at(folder) && folder.join(INDEX).exists() {
            return Self::open(folder);
        }
        fs::create_dir_all(folder).map_err(unwritable(folder))?;
        // The root of a fresh disk has a lost+found.
        let mut present = fs::read_dir(folder).map_err(unwritable(folder))?.flatten();
        if !Self::is_at(folder) && present.any(|entry| entry.file_name() != "lost+found") {
            return Err(unwritable(folder)(io::Error::other("it is neither empty nor an OCI layout")));
        }
        fs::write(folder.join(MARKER), r#"{"imageLayoutVersion":"1.0.0"}"#).map_err(unwritable(folder))?;
        let layout = Self { folder: folder.to_owned(), entries: Mutex::default() };
        layout.save()?;
        Ok(layout)
    }

    /// The digest of each image, by its name. Of several entries with one name, the last counts.
    pub fn images(&self) -> BTreeMap<String, String> {
        let digest = |entry: &Value| entry["digest"].as_str().unwrap_or_default().to_owned();
        self.entries().iter().filter_map(|(name, entries)| Some((name.clone(), digest(entries.last()?)))).collect()
    }

    /// Writes the index. Until then, the images that were added have no names on the disk.
    pub fn save(&self) -> Result<(), Error> {
        let manifests: Vec<_> = self.entries().values().flatten().cloned().collect();
        let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests});
        let mut file = Unfinished::create(self.folder.join(INDEX))?;
        file.write(format!("{index:#}\n").as_bytes())?;
        file.finish()
    }

    /// Lists a manifest in the index, in the place of any other that has this name.
    pub(super) fn name(&self, name: String, manifest: &ManifestText) {
        let entry = json!({
            "mediaType": manifest.media_type,
            "digest": manifest.digest,
            "size": manifest.bytes.len(),
            "annotations": {NAME_ANNOTATION: name},
        });
        self.entries().insert(name, vec![entry]);
    }

    pub(super) fn manifest(&self, digest: &str) -> Result<ManifestText, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            media_type: Option<String>,
            manifests: Option<serde::de::IgnoredAny>,
        }

        let mut blob = self.read_blob(digest)?;
        let mut bytes = Vec::new();
        blob.by_ref().take(DOCUMENT_BYTES + 1).read_to_end(&mut bytes).map_err(Error::from_read)?;
        if bytes.len() as u64 > DOCUMENT_BYTES {
            return Err(Error::TooLarge { what: "the manifest", limit: DOCUMENT_BYTES });
        }
        let head: Head = serde_json::from_slice(&bytes).map_err(|error| blob.unreadable(error.into()))?;
        let implied = if head.manifests.is_some() { INDEX_TYPE } else { MANIFEST_TYPE };
        let media_type = head.media_type.unwrap_or_else(|| implied.to_owned());
        Ok(ManifestText { bytes: bytes.into(), digest: digest.to_owned(), media_type })
    }

    pub(super) fn read_blob(&self, digest: &str) -> Result<StoredBlob, Error> {
        let path = self.blob_path(digest)?;
        let unreadable = |cause| Error::Unreadable { path: path.clone(), cause };
        // Opening a pipe would wait for ever.
        if !fs::metadata(&path).map_err(unreadable)?.is_file() {
            return Err(unreadable(io::Error::other("it is not a regular file")));
        }
        let file = File::open(&path).map_err(unreadable)?;
        Ok(StoredBlob { file, path, digest: digest.to_owned(), digester: Digester::for_digest(digest)? })
    }

    pub(super) fn blob_size(&self, digest: &str) -> Result<Option<u64>, Error> {
        Ok(fs::metadata(self.blob_path(digest)?).ok().map(|metadata| metadata.len()))
    }

    pub(super) fn write_blob(&self, digest: &str, content: &[u8]) -> Result<(), Error> {
        if self.blob_size(digest)? == Some(content.len() as u64) {
            return Ok(());
        }
        let mut file = self.start_blob(digest)?;
        file.write(content)?;
        file.finish()
    }

    pub(super) fn start_blob(&self, digest: &str) -> Result<Unfinished, Error> {
        let path = self.blob_path(digest)?;
        let folder = path.parent().unwrap_or(&self.folder);
        fs::create_dir_all(folder).map_err(unwritable(folder))?;
        Unfinished::create(path)
    }

    /// A digest comes from a manifest, so its form is checked before it becomes a path.
    fn blob_path(&self, digest: &str) -> Result<PathBuf, Error> {
        Digester::for_digest(digest)?;
        Ok(self.folder.join("blobs").join(digest.replace(':', "/")))
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Vec<Value>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One image of a layout, whose files are to be read.
pub(crate) struct LaidOut {
    layout: Layout,
    pub(crate) config: Option<Descriptor>,
    /// The lowest first.
    pub(crate) layers: Vec<Descriptor>,
}

impl LaidOut {
    pub(crate) fn find(layout: Layout, digest: &str) -> Result<Self, Error> {
        let parse = |digest: &str| {
            serde_json::from_slice::<Manifest>(&layout.manifest(digest)?.bytes)
                .map_err(|error| Error::Damaged(error.into()))
        };
        let mut manifest = parse(digest)?;
        for _ in 0..INDEX_DEPTH {
            if let Some(entry) = manifest.entry() {
                manifest = parse(&entry.digest)?;
            }
        }
        Ok(Self { layout, config: manifest.config, layers: manifest.layers.unwrap_or_default() })
    }

    pub(crate) fn read(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>, Error> {
        Ok(Box::new(self.layout.read_blob(&blob.digest)?))
    }
}

/// A blob of a layout. Reading fails at its end if it has another digest than its name says.
pub(super) struct StoredBlob {
    file: File,
    path: PathBuf,
    digest: String,
    digester: Digester,
}

impl StoredBlob {
    /// The next piece, or none once the whole has been verified.
    pub(super) fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
        self.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes).map_err(Error::from_read)?;
        Ok((!bytes.is_empty()).then(|| bytes.into()))
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        Error::Unreadable { path: self.path.clone(), cause }
    }
}

impl Read for StoredBlob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer).map_err(|cause| io::Error::other(self.unreadable(cause)))?;
        self.digester.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() && self.digester.digest() != self.digest {
            let cause = io::Error::other("the file is damaged; delete it, and copy the image into the layout again");
            return Err(io::Error::other(self.unreadable(cause)));
        }
        Ok(count)
    }
}

/// A file that gets its name once it is on the disk. What a kill leaves behind is written over by the next try.
pub(super) struct Unfinished {
    file: File,
    temporary: PathBuf,
    path: PathBuf,
}

impl Unfinished {
    fn create(path: PathBuf) -> Result<Self, Error> {
        let temporary = path.with_extension("partial");
        Ok(Self { file: File::create(&temporary).map_err(unwritable(&path))?, temporary, path })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).map_err(unwritable(&self.path))
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        self.file.sync_data().and_then(|()| fs::rename(&self.temporary, &self.path)).map_err(unwritable(&self.path))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // A file that has been finished is no longer there.
        let _ = fs::remove_file(&self.temporary);
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unwritable { path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saving_keeps_entries_that_share_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |digest: &str| json!({"digest": digest, "annotations": {NAME_ANNOTATION: "shop:v1"}});
        let manifests = json!([entry("sha256:amd64"), entry("sha256:arm64")]);
        let index = folder.path().join(INDEX);
        fs::write(&index, json!({"schemaVersion": 2, "manifests": manifests}).to_string()).unwrap();

        Layout::open(folder.path()).unwrap().save().unwrap();
        let saved: Value = serde_json::from_slice(&fs::read(index).unwrap()).unwrap();
        assert_eq!(saved["manifests"], manifests);
    }
}
