//! Bundles in local folders, files and archives.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use olm_documents::{is_hidden, is_manifest};

use super::error::LoadError;
use super::image;
use super::tree::{Collector, Tree, check_size, read_up_to};
use crate::limits;

/// Naming `manifests/` itself means the bundle, whose `metadata/` lies beside it.
pub fn bundle_folder(path: &Path) -> PathBuf {
    match path.parent() {
        Some(parent) if path.ends_with("manifests") && parent.as_os_str().is_empty() => ".".into(),
        Some(parent) if path.ends_with("manifests") => parent.into(),
        _ => path.into(),
    }
}

pub fn folder(root: &Path) -> Result<Tree, LoadError> {
    let mut collector = Collector::default();
    let prefixes = [if root.join("manifests").is_dir() { "manifests/" } else { "" }, "metadata/"];
    for prefix in prefixes.iter().filter(|prefix| root.join(prefix).is_dir()) {
        let folder = root.join(prefix);
        for entry in fs::read_dir(&folder).map_err(unreadable(&folder))? {
            let entry = entry.map_err(unreadable(&folder))?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let wanted = is_manifest(&name) && !is_hidden(&name);
            collector.add(name, if wanted { file(&entry.path(), limits::FILE_BYTES)? } else { Vec::new() })?;
        }
    }
    Ok(collector.tree)
}

pub fn file(path: &Path, limit: u64) -> Result<Vec<u8>, LoadError> {
    read_up_to(open(path, limit)?, &path.display().to_string(), limit)
}

/// The files of a zip or tar archive.
pub fn archive(path: &Path) -> Result<Tree, LoadError> {
    let file = open(path, limits::TOTAL_BYTES)?;
    let mut magic = Vec::new();
    (&file).take(4).read_to_end(&mut magic).map_err(unreadable(path))?;
    if magic == b"PK\x03\x04" { unzip(file) } else { image::open(path) }
}

fn unzip(file: fs::File) -> Result<Tree, LoadError> {
    let damaged = |error: zip::result::ZipError| LoadError::DamagedZip(error.into());
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file)).map_err(damaged)?;
    let mut collector = Collector::default();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(damaged)?;
        // Windows PowerShell writes backslashes.
        let path = container_image::relative_path(&String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"))?;
        if entry.is_file() {
            collector.add_file(path, entry.size(), entry)?;
        } else if !entry.is_dir() {
            collector.add_link(path)?;
        }
    }
    Ok(collector.tree)
}

fn open(path: &Path, limit: u64) -> Result<fs::File, LoadError> {
    // Opening a named pipe would wait for ever.
    let metadata = fs::metadata(path).map_err(unreadable(path))?;
    if !metadata.is_file() {
        return Err(unreadable(path)(io::Error::other("it is not a regular file")));
    }
    check_size(&path.display().to_string(), metadata.len(), limit)?;
    fs::File::open(path).map_err(unreadable(path))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> LoadError {
    move |cause| LoadError::Unreadable { name: path.display().to_string(), cause }
}
