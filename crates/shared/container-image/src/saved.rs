//! Finds the layers in what `docker save` or `podman save` wrote.

use std::{
    collections::HashMap,
    fs,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Error, Limits, Memory,
    archive::{self, Compression},
    limits::{Budget, DOCUMENT_BYTES},
    manifest::{Descriptor, INDEX_DEPTH, Manifest},
};

/// Where a file lies in the uncompressed archive.
pub(crate) type Extent = Range<u64>;

/// An archive whose parts can be read in any order.
pub(crate) enum Archive {
    File(PathBuf),
    /// A compressed file cannot be read from the middle.
    Unpacked(Vec<u8>),
}

impl Archive {
    pub(crate) fn read(&self, extent: &Extent) -> Result<Box<dyn Read + '_>, Error> {
        let length = extent.end - extent.start;
        match self {
            Self::File(path) => {
                let mut file = open(path)?;
                file.seek(SeekFrom::Start(extent.start)).map_err(Error::from_read)?;
                Ok(Box::new(file.take(length)))
            }
            Self::Unpacked(bytes) => {
                let mut cursor = io::Cursor::new(bytes);
                cursor.set_position(extent.start);
                Ok(Box::new(cursor.take(length)))
            }
        }
    }
}

/// An image in an archive.
pub(crate) struct Saved {
    pub(crate) archive: Archive,
    pub(crate) config: Option<Extent>,
    /// The lowest first.
    pub(crate) layers: Vec<Extent>,
}

/// An entry of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: Option<String>,
    layers: Vec<String>,
}

impl Saved {
    /// The image in this file. An archive of ordinary files counts as an image with itself as the only layer.
    pub(crate) fn open(path: &Path, limits: Limits) -> Result<Self, Error> {
        let length = open(path)?.metadata().map_err(Error::from_read)?.len();
        if length > limits.bytes {
            return Err(Error::TooLarge { what: "the archive", limit: limits.bytes });
        }
        let whole = 0..length;
        let ordinary = Self { archive: Archive::File(path.to_owned()), config: None, layers: vec![whole] };
        // Whatever is wrong with the archive will be reported in its turn, when its files are read.
        let Ok(extents) = list(path, limits) else { return Ok(ordinary) };
        if !extents.contains_key("manifest.json") && !extents.contains_key("index.json") {
            return Ok(ordinary);
        }
        let listing = Listing { archive: unpack(path)?, extents };
        match listing.docker_parts().or_else(|| listing.oci_parts()) {
            Some((config, layers)) => {
                let config = config.and_then(|path| listing.extents.get(&path).cloned());
                let layers = layers.iter().map(|path| listing.layer(path)).collect::<Result<_, _>>()?;
                Ok(Self { archive: listing.archive, config, layers })
            }
            None => Ok(ordinary),
        }
    }
}

fn open(path: &Path) -> Result<fs::File, Error> {
    fs::File::open(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

fn list(path: &Path, limits: Limits) -> Result<HashMap<String, Extent>, Error> {
    let mut extents = HashMap::new();
    archive::for_each_entry(open(path)?, &mut Budget::new(limits, Memory::default()), |file| {
        extents.insert(file.path().to_owned(), file.offset..file.offset.saturating_add(file.size()));
        Ok::<_, Error>(())
    })?;
    Ok(extents)
}

/// Call this only on an archive that [`list`] has found to be within the limits.
fn unpack(path: &Path) -> Result<Archive, Error> {
    let (mut stream, compression) = archive::decompress(open(path)?, &mut Memory::default().reservation())?;
    if compression == Compression::None {
        return Ok(Archive::File(path.to_owned()));
    }
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map_err(Error::from_read)?;
    Ok(Archive::Unpacked(bytes))
}

struct Listing {
    archive: Archive,
    extents: HashMap<String, Extent>,
}

/// The paths of an image's configuration and of its layers.
type Parts = (Option<String>, Vec<String>);

impl Listing {
    fn docker_parts(&self) -> Option<Parts> {
        let first = self.document::<Vec<DockerManifest>>("manifest.json")?.into_iter().next()?;
        Some((first.config, first.layers))
    }

    fn oci_parts(&self) -> Option<Parts> {
        let path = |blob: &Descriptor| format!("blobs/{}", blob.digest.replace(':', "/"));
        let mut manifest: Manifest = self.document("index.json")?;
        for _ in 0..INDEX_DEPTH {
            if let Some(entry) = manifest.entry() {
                manifest = self.document(&path(entry))?;
            }
        }
        Some((manifest.config.as_ref().map(path), manifest.layers?.iter().map(path).collect()))
    }

    fn layer(&self, path: &str) -> Result<Extent, Error> {
        let missing = || Error::Damaged(io::Error::other(format!("the layer {path} is missing")));
        self.extents.get(&archive::relative_path(path)?).cloned().ok_or_else(missing)
    }

    fn document<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        let content = self.archive.read(self.extents.get(path)?).ok()?;
        serde_json::from_reader(io::BufReader::new(content.take(DOCUMENT_BYTES))).ok()
    }
}
