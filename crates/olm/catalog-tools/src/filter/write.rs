//! Writes the objects that a smaller catalog keeps. They are JSON, which a cluster reads many times faster than YAML.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use olm_catalog::Object;
use serde_json::Value;

use super::KeptPackage;
use crate::files::{for_each_document, package_folder, rank};

/// The file for the objects that belong to no package.
const OTHERS: &str = "others.json";

/// `files` has the files of each package, and under the empty name those with objects of no package.
pub(super) fn write(
    files: &BTreeMap<String, BTreeSet<PathBuf>>,
    packages: &BTreeMap<String, KeptPackage>,
    folder: &Path,
) -> Result<()> {
    // One file may hold many packages in any order, so their objects wait in a temporary file, and not in memory.
    let mut waiting = tempfile::tempfile().context("cannot make a temporary file; TMPDIR says where")?;
    let mut length = 0;
    let mut extents = BTreeMap::<String, Vec<(_, Range<u64>)>>::new();
    let names = packages.keys().map(String::as_str).chain([""]);
    for path in names.filter_map(|name| files.get(name)).flatten().collect::<BTreeSet<_>>() {
        for_each_document(path, |_, object| {
            let Some(mut object) = object else { return Ok(()) };
            let is_kept = match packages.get(&object.package) {
                Some(package) => trim(&mut object, package)?,
                None => object.package.is_empty() && !object.has_known_schema(),
            };
            if is_kept {
                object.json.push('\n');
                waiting.write_all(object.json.as_bytes()).context("cannot write a temporary file")?;
                let start = length;
                length += object.json.len() as u64;
                extents.entry(object.package).or_default().push((rank(&object.schema, &object.name), start..length));
            }
            Ok(())
        })?;
    }

    let path_of = |name: &str| {
        anyhow::Ok(if name.is_empty() {
            folder.join(OTHERS)
        } else {
            package_folder(folder, name)?.join("catalog.json")
        })
    };
    let paths = extents.keys().map(|name| path_of(name)).collect::<Result<Vec<_>>>()?;
    for (path, mut extents) in paths.into_iter().zip(extents.into_values()) {
        extents.sort_by(|a, b| a.0.cmp(&b.0));
        let mut write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut file = BufWriter::new(File::create(&path)?);
            for (_, extent) in &extents {
                waiting.seek(SeekFrom::Start(extent.start))?;
                io::copy(&mut (&waiting).take(extent.end - extent.start), &mut file)?;
            }
            file.flush()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Takes out of an object what is not kept, and says whether anything is left of it.
fn trim(object: &mut Object, package: &KeptPackage) -> Result<bool> {
    let parse = || serde_json::from_str::<Value>(&object.json);
    let trimmed = match object.schema.as_str() {
        Object::PACKAGE => {
            let mut value = parse()?;
            *field(&mut value, "defaultChannel") = package.default_channel.clone().into();
            value
        }
        Object::CHANNEL => {
            let Some(names) = package.channels.get(&object.name) else { return Ok(false) };
            let mut value = parse()?;
            if let Some(entries) = field(&mut value, "entries").as_array_mut() {
                entries.retain_mut(|entry| names.contains(&text(field(entry, "name"))));
            }
            value
        }
        Object::DEPRECATIONS => {
            let mut value = parse()?;
            let Some(entries) = field(&mut value, "entries").as_array_mut() else { return Ok(false) };
            entries.retain(|entry| match text(&entry["reference"]["schema"]).as_str() {
                Object::CHANNEL => package.channels.contains_key(&text(&entry["reference"]["name"])),
                Object::BUNDLE => package.has_bundle(&text(&entry["reference"]["name"])),
                _ => true,
            });
            if entries.is_empty() {
                return Ok(false);
            }
            value
        }
        Object::BUNDLE => return Ok(package.has_bundle(&object.name)),
        _ => return Ok(true),
    };
    object.json = format!("{trimmed:#}");
    Ok(true)
}

/// A field of an object, in whichever case the catalog spells its key. The catalog's reader has seen that it is an object.
fn field<'a>(object: &'a mut Value, key: &str) -> &'a mut Value {
    if !object.is_object() {
        return object;
    }
    let keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    let key = keys.rev().find(|spelled| spelled.eq_ignore_ascii_case(key)).map_or(key, String::as_str).to_owned();
    &mut object[key]
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
