//! Unpacks archives and image layers into memory. No entry ever becomes a path on the disk.

use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::{Budget, Files, is_manifest, read_up_to};
use crate::limits;

/// The files of a zip or tar archive or, if it is a saved image, of that image.
pub fn open(bytes: &[u8]) -> Result<Files, String> {
    let mut budget = Budget::default();
    if bytes.starts_with(b"PK\x03\x04") {
        return unzip(bytes, &mut budget);
    }
    let files = untar(bytes, &mut budget, |path| path.starts_with("blobs/") || path.ends_with(".tar"))?;
    match saved_layers(&files) {
        Some(layers) => stack(layers),
        None => Ok(files),
    }
}

/// The files that an image's layers add up to, given the lowest first.
pub fn stack<'a>(layers: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<Files, String> {
    let (mut files, mut budget) = (Files::new(), Budget::default());
    for layer in layers {
        let added = untar(layer, &mut budget, |_| false)?;
        for path in added.keys() {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
            let gone = match name.strip_prefix(".wh.") {
                None => continue,
                Some(".wh..opq") => folder.to_owned(),
                Some(name) => {
                    files.remove(&format!("{folder}{name}"));
                    format!("{folder}{name}/")
                }
            };
            let below = files.range(gone.clone()..).map(|(path, _)| path).take_while(|path| path.starts_with(&gone));
            for path in below.cloned().collect::<Vec<_>>() {
                files.remove(&path);
            }
        }
        files.extend(added);
    }
    Ok(files)
}

/// The layers in what `docker save` or `podman save` wrote.
fn saved_layers(files: &Files) -> Option<Vec<&Vec<u8>>> {
    let json = |path: &str| serde_json::from_slice::<Value>(files.get(path)?).ok();
    let blob = |descriptor: &Value| Some(format!("blobs/{}", descriptor["digest"].as_str()?.replace(':', "/")));
    if let Some(docker) = json("manifest.json") {
        return docker[0]["Layers"].as_array()?.iter().map(|path| files.get(path.as_str()?)).collect();
    }
    let first = |index: &Value| json(&blob(&index["manifests"][0])?);
    let manifest = first(&json("index.json")?)?;
    let manifest = first(&manifest).unwrap_or(manifest);
    manifest["layers"].as_array()?.iter().map(|layer| files.get(&blob(layer)?)).collect()
}

fn untar(bytes: &[u8], budget: &mut Budget, is_blob: impl Fn(&str) -> bool) -> Result<Files, String> {
    let unreadable = |error| format!("it is not a whole tar, tar.gz or zip archive: {error}");
    let stream: Box<dyn Read> =
        if bytes.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    // Long names are read before their entry is counted, so the stream needs a bound of its own.
    let mut archive = tar::Archive::new(stream.take(limits::TOTAL_BYTES + 2048 * limits::ENTRIES as u64));
    let mut files = Files::new();
    for entry in archive.entries().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        budget.spend(entry.size().saturating_add(name.len() as u64))?;
        let (path, kind) = (relative(&name)?, entry.header().entry_type());
        if kind.is_file() && is_blob(&path) {
            files.insert(path, read_up_to(entry, &name, limits::TOTAL_BYTES)?);
        } else if !kind.is_dir() {
            add(&mut files, path, entry.size(), kind.is_file().then_some(entry))?;
        }
    }
    // Reading to the end is what checks gzip's checksum.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).map_err(unreadable)?;
    Ok(files)
}

fn unzip(bytes: &[u8], budget: &mut Budget) -> Result<Files, String> {
    let unreadable = |error| format!("it is not a whole zip archive: {error}");
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut files = Files::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        budget.spend(entry.size())?;
        // Windows PowerShell writes backslashes.
        let path = relative(&String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"))?;
        if !entry.is_dir() {
            add(&mut files, path, entry.size(), entry.is_file().then_some(entry))?;
        }
    }
    Ok(files)
}

/// Adds an entry. `content` is `None` for a link or a device.
fn add(files: &mut Files, path: String, size: u64, content: Option<impl Read>) -> Result<(), String> {
    let bytes = match content {
        Some(content) if is_manifest(&path) => {
            limits::size(&path, size, limits::FILE_BYTES)?;
            read_up_to(content.take(size + 1), &path, limits::FILE_BYTES)?
        }
        None if is_manifest(&path) && path.split('/').any(|part| part == "manifests" || part == "metadata") => {
            return Err(format!("{path} is a link, and links in archives and images are not followed"));
        }
        _ => Vec::new(),
    };
    files.insert(path, bytes);
    Ok(())
}

fn relative(name: &str) -> Result<String, String> {
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.contains(&"..") {
        return Err(format!("the entry {name:?} leads outside the archive"));
    }
    Ok(parts.join("/"))
}
