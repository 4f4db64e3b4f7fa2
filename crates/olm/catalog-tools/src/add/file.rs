//! One file of a catalog that is being changed. Only the objects that change are written anew, so the others keep
//! their comments and their form.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use olm_catalog::Object;
use olm_documents::{Document, MAX_VALUES};
use serde_json::Value;

use crate::files::{for_each_document, rank};

pub(super) struct CatalogFile {
    pub path: PathBuf,
    pub is_changed: bool,
    is_json: bool,
    documents: Vec<Stored>,
}

struct Stored {
    text: Vec<u8>,
    /// None for a document that is empty or cannot be read.
    object: Option<Object>,
}

impl CatalogFile {
    /// A file that does not exist is empty, and will be YAML.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Self { path: path.to_owned(), is_changed: false, is_json: false, documents: Vec::new() };
        if path.exists() {
            for_each_document(path, |document, object| {
                file.is_json |= document.is_json();
                file.documents.push(Stored { text: document.bytes().to_vec(), object });
                Ok(())
            })?;
        }
        Ok(file)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.documents.iter().filter_map(|document| document.object.as_ref())
    }

    /// Puts an object in the place of the object of its schema and name, or else where it belongs in its package.
    pub fn put(&mut self, value: &Value) -> Result<()> {
        let object = Object::from_json(value.to_string()).context("the object has no schema")?;
        let own_rank = rank(&object.schema, &object.name);
        let mut place = self.documents.len();
        let mut is_replaced = false;
        for (index, document) in self.documents.iter().enumerate() {
            let Some(other) = document.object.as_ref().filter(|other| other.package == object.package) else {
                continue;
            };
            let other_rank = rank(&other.schema, &other.name);
            if other_rank == own_rank {
                place = index;
                is_replaced = true;
                break;
            }
            if other_rank < own_rank {
                place = index + 1;
            }
        }
        let text = if self.is_json { format!("{value:#}") } else { as_yaml(value)? };
        let stored = Stored { text: text.into_bytes(), object: Some(object) };
        self.documents.splice(place..place + usize::from(is_replaced), [stored]);
        self.is_changed = true;
        Ok(())
    }

    pub fn content(&self) -> Vec<u8> {
        let mut content = Vec::new();
        for Stored { text, .. } in &self.documents {
            content.extend_from_slice(text);
            if !text.ends_with(b"\n") {
                content.push(b'\n');
            }
        }
        content
    }

    /// Writes a temporary file and renames it, so that a killed process leaves no half-written catalog. The temporary
    /// file's name begins with two dots, because readers of catalogs ignore such names.
    pub fn save(&self) -> Result<()> {
        let write = || {
            let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            let temporary = path.with_file_name("..unfinished");
            fs::write(&temporary, self.content())?;
            if let Ok(old) = fs::metadata(&path) {
                fs::set_permissions(&temporary, old.permissions())?;
            }
            fs::rename(temporary, path)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A CSV's description can hold any character. Where YAML would not give back the same, the document is JSON.
fn as_yaml(value: &Value) -> Result<String> {
    let yaml = serde_saphyr::to_string(value)?;
    let is_faithful = Document::from_yaml(&yaml, MAX_VALUES).value().is_ok_and(|read| read == *value);
    Ok(if is_faithful { format!("---\n{yaml}") } else { format!("---\n{value:#}\n") })
}
