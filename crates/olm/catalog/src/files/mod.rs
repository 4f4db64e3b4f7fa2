//! File-based catalogs: streams of JSON or YAML objects, in any number of files.

mod objects;

use std::io::Read;
use std::sync::Arc;

use crate::builder::Builder;
use crate::catalog::Format;
use crate::problem::Origin;
use crate::stream::{Broken, Stream};
use crate::{Catalog, Error, Impact, Keep, limits, yaml};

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
        let mut stream = Stream::new(file, yaml::CATALOG_TEXTS);
        let mut origin = Origin { file: Arc::from(name), line: 0 };
        let mut broken_objects = 0;
        while broken_objects < limits::BROKEN_OBJECTS {
            let next = stream.next().map_err(|source| Error::Read { path: name.to_owned(), source })?;
            let Some(object) = next else { return Ok(()) };
            self.builder.count(object.bytes)?;
            origin.line = object.line;
            let outcome = match object.json {
                Ok(json) if json == "null" => Ok(()),
                Ok(json) => objects::add(&mut self.builder, &origin, &json, object.has_unquoted)?,
                Err(broken) => Err(broken),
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
