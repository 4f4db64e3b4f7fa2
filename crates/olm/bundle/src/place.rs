//! The documents of a file, and the way back from a value to its line.

use std::fmt;
use std::sync::{Arc, OnceLock};

use olm_documents::{Document, MAX_VALUES, Outline, Stream};
use serde_json::Value;

use crate::{Finding, Severity};

/// Gives each document of a file to `visit`, with its place. Empty documents are left out.
pub fn for_each_document(
    name: &str,
    bytes: &[u8],
    mut visit: impl FnMut(Value, Place) -> Result<(), Finding>,
) -> Result<(), Finding> {
    let error = |line, message| Finding::new(Severity::Error, name.to_owned(), line, message);
    let file: Arc<str> = name.into();
    let mut stream = Stream::new(bytes, MAX_VALUES);
    while let Some(document) = stream.next_document().map_err(|cause| error(None, cause.to_string()))? {
        let value = document.value().map_err(|invalid| error(Some(invalid.line.into()), invalid.message))?;
        if !value.is_null() {
            let source = Source { file: file.clone(), document: document.into_owned(), outline: OnceLock::new() };
            visit(value, Place { source: Some(Arc::new(source)), prefix: String::new() })?;
        }
    }
    Ok(())
}

/// Where an object came from. Its methods take a JSON pointer into that object.
#[derive(Clone)]
pub struct Place {
    source: Option<Arc<Source>>,
    /// The pointer to the object within its document, when it is an item of a List.
    prefix: String,
}

struct Source {
    file: Arc<str>,
    document: Document<'static>,
    /// Made on demand: most of a bundle is CRD schemas, about which there is rarely anything to say.
    outline: OnceLock<Outline>,
}

/// How far a pointer leads.
enum Reached<'a> {
    Value(&'a Outline),
    /// The deepest part of the path that exists.
    Ancestor(&'a Outline),
}

impl Place {
    /// The place of an object that comes from no file.
    pub fn nowhere() -> Self {
        Self { source: None, prefix: String::new() }
    }

    pub fn within(&self, pointer: &str) -> Self {
        Self { prefix: format!("{}{pointer}", self.prefix), source: self.source.clone() }
    }

    pub fn error(&self, pointer: &str, message: impl Into<String>) -> Finding {
        let line = self.walk(pointer).map(|(Reached::Value(outline) | Reached::Ancestor(outline))| outline.line());
        Finding::new(Severity::Error, self.file().to_owned(), line.map(u64::from), message)
    }

    pub fn warning(&self, pointer: &str, message: impl Into<String>) -> Finding {
        Finding { severity: Severity::Warning, ..self.error(pointer, message) }
    }

    /// A number or a boolean as it was typed, so that `1.10` does not turn into `1.1`, nor `yes` into `true`.
    pub fn spelling(&self, pointer: &str) -> Option<&str> {
        match self.walk(pointer)? {
            Reached::Value(outline) => outline.spelling(),
            Reached::Ancestor(_) => None,
        }
    }

    fn file(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.file)
    }

    fn walk(&self, pointer: &str) -> Option<Reached<'_>> {
        let source = self.source.as_ref()?;
        let mut outline = source.outline.get_or_init(|| source.document.outline());
        for step in format!("{}{pointer}", self.prefix).split('/').skip(1) {
            match outline.child(&crate::schema::unescape(step)) {
                Some(child) => outline = child,
                None => return Some(Reached::Ancestor(outline)),
            }
        }
        Some(Reached::Value(outline))
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_leads_back_to_the_line_and_the_spelling() {
        let text = "---\n---\nx: 0\n---\né: ü\na/b:\n  - &v 1.10\n  - c: *v\n    d: no # really\n";
        let mut place = Place::nowhere();
        let keep_last = |_, last| {
            place = last;
            Ok(())
        };
        for_each_document("f", text.as_bytes(), keep_last).unwrap();
        let lines = ["/a~1b", "/a~1b/1/d", "/a~1b/1/missing"].map(|at| place.error(at, "").line);
        assert_eq!(lines, [Some(6), Some(9), Some(8)]);
        let spellings = ["/a~1b/0", "/a~1b/1/c", "/a~1b/1/d"].map(|at| place.spelling(at));
        assert_eq!(spellings, [Some("1.10"), Some("1.10"), Some("no")]);
    }
}
