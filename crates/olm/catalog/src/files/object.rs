//! One object of a file-based catalog with all of its fields, for the tools that write catalogs.

use std::io::Read;

use olm_documents::{Document, Stream};

use super::TEXTS;
use crate::fields::Fields;
use crate::limits;

/// One object of a file-based catalog, of any schema.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its schema.
    pub schema: String,
    /// The package that it belongs to or declares, or nothing.
    pub package: String,
    /// Its name, or nothing.
    pub name: String,
    /// The whole object.
    pub json: String,
}

impl Object {
    /// The schema that declares a package.
    pub const PACKAGE: &str = "olm.package";
    /// The schema of a channel.
    pub const CHANNEL: &str = "olm.channel";
    /// The schema of a bundle.
    pub const BUNDLE: &str = "olm.bundle";
    /// The schema that lists what is deprecated in a package.
    pub const DEPRECATIONS: &str = "olm.deprecations";
    pub(crate) const SCHEMAS: [&str; 4] = [Self::PACKAGE, Self::CHANNEL, Self::BUNDLE, Self::DEPRECATIONS];

    /// The documents of a catalog's file, within the limits of catalogs.
    pub fn stream<R: Read>(file: R) -> Stream<R> {
        Stream::new(file, limits::OBJECT_VALUES)
    }

    /// None if the document is empty, cannot be read, or has no schema.
    pub fn in_document(document: &Document) -> Option<Self> {
        Self::from_json(document.json(TEXTS).ok()?.text.into_owned())
    }

    /// None if the text is no object with a schema.
    pub fn from_json(json: String) -> Option<Self> {
        let fields = Fields::parse(&json, "").ok()?;
        let schema = fields.name("schema").ok()?.into_owned();
        let package = fields.text(Self::package_key(&schema)).unwrap_or_default().into_owned();
        let name = fields.text("name").unwrap_or_default().into_owned();
        Some(Self { schema, package, name, json })
    }

    /// Whether its schema is one of the four that OLM reads.
    pub fn has_known_schema(&self) -> bool {
        Self::SCHEMAS.contains(&self.schema.as_str())
    }

    /// The field that names the package of an object.
    pub(crate) fn package_key(schema: &str) -> &'static str {
        if schema == Self::PACKAGE { "name" } else { "package" }
    }
}
