//! File-based catalogs: streams of JSON or YAML objects, in any number of files.

mod adding;
mod object;

use std::io::Read;
use std::sync::{Arc, LazyLock};

use olm_documents::{Texts, pattern};
use regex::bytes::Regex;

use self::adding::Broken;
pub use self::object::Object;
use crate::builder::Builder;
use crate::catalog::Format;
use crate::problem::Origin;
use crate::{Catalog, Error, Impact, Keep, limits};

/// What is text in a file-based catalog.
const TEXTS: Texts = Texts::new(&[
    "name",
    "package",
    "defaultChannel",
    "description",
    "entries.*",
    "entries.reference.name",
    "relatedImages.*",
    "properties.[olm.package].value.*",
    "properties.[olm.package.required].value.*",
    "properties.[olm.gvk].value.*",
    "properties.[olm.gvk.required].value.*",
    "properties.[olm.label].value.*",
    "properties.[olm.label.required].value.*",
    "properties.[olm.csv.metadata].value.*",
    "properties.[olm.csv.metadata].value.annotations.*",
    "properties.[olm.csv.metadata].value.labels.*",
])
// Catalogs do have a bare number here, and opm serves it as a number.
.or_numbers(&["properties.[olm.maxOpenShiftVersion].value"]);

static PACKAGE_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:(?m:^)package|"package")\s*:\s*["']?([A-Za-z0-9][-A-Za-z0-9._]{0,252})"#));

/// The package that an object seems to name, for an object that cannot be parsed.
fn package_in(bytes: &[u8]) -> Option<String> {
    PACKAGE_FIELD.captures(bytes).map(|found| String::from_utf8_lossy(&found[1]).into_owned())
}

/// Reads a file-based catalog one file at a time, in any order. [`Catalog::open`] does this for a folder.
pub struct Reader {
    pub(crate) builder: Builder,
}

impl Reader {
    /// A reader that has read nothing.
    pub fn new(keep: Keep) -> Self {
        Self { builder: Builder::new(Format::Files, keep) }
    }

    /// Reads one file, which `name` stands for in problems. A fault in the file is a problem of the catalog, and no
    /// error. After an error the catalog is incomplete, and must not be used.
    pub fn read(&mut self, name: &str, file: impl Read) -> Result<(), Error> {
        let mut stream = Object::stream(file);
        let mut origin = Origin { file: Arc::from(name), line: 0 };
        let mut broken_objects = 0;
        let mut counted = 0;
        while broken_objects < limits::BROKEN_OBJECTS {
            self.builder.count((stream.bytes_read() - counted) as usize)?;
            counted = stream.bytes_read();
            let next = stream.next_document().map_err(|source| Error::Read { path: name.to_owned(), source })?;
            let Some(document) = next else { return Ok(()) };
            origin.line = document.line();
            let outcome = match document.json(TEXTS) {
                Ok(json) if json.text == "null" => Ok(()),
                Ok(json) => adding::add(&mut self.builder, &origin, &json.text, json.has_unquoted)?,
                Err(invalid) => {
                    origin.line = invalid.line;
                    let package = package_in(document.bytes());
                    self.builder.note(package.as_deref().unwrap_or_default());
                    Err(Broken { message: invalid.message, package })
                }
            };
            match outcome {
                Ok(()) => {}
                Err(Broken { package: Some(package), message }) => self.builder.fault(&package, &origin, message),
                Err(Broken { package: None, message }) => {
                    broken_objects += 1;
                    self.builder.report(origin.problem(Impact::Unusable, None, message));
                }
            }
        }
        let message = format!("the rest of the file is left out, after {broken_objects} objects that cannot be read");
        self.builder.report(origin.problem(Impact::Unusable, None, message));
        Ok(())
    }

    /// Joins all that was read.
    pub fn finish(self) -> Result<Catalog, Error> {
        self.builder.finish()
    }
}
