//! Splits a file into its JSON values or YAML documents, holding little more than one of them at a time.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::sync::LazyLock;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use regex::bytes::{Regex, RegexBuilder};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::yaml::{self, Texts};
use crate::{Error, limits};

const BOM: &[u8] = "\u{feff}".as_bytes();
/// An object that the end of a chunk cuts is parsed twice, so a chunk holds a dozen ordinary bundles.
const CHUNK: usize = 256 << 10;

/// Where the next YAML document begins. Files that were joined into one each bring their BOM along.
static NEXT_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\r\n](?:\xEF\xBB\xBF)?---[ \t\r\n]"));
/// Where the next JSON value begins, in files with one value to a line and in indented ones.
static NEXT_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\{"));
static EMPTY_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?:\s|(?:---|\.\.\.)(?:\s|\z)|[#%][^\r\n]*(?:[\r\n]|\z))*\z"));
static PACKAGE_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:(?m:^)package|"package")\s*:\s*["']?([A-Za-z0-9][-A-Za-z0-9._]{0,252})"#));

/// Compiles a pattern over bytes.
#[expect(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile each")]
pub(crate) fn pattern(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().unwrap()
}

/// Reads a file of Kubernetes objects as people save it: JSON or YAML, with any number of documents.
pub fn documents(name: &str, file: impl Read) -> Result<Vec<Value>, Error> {
    documents_as(name, file, |json| serde_json::from_str(json))
}

/// The same, with each read from its JSON by `parse`.
pub(crate) fn documents_as(name: &str, file: impl Read, parse: Parse) -> Result<Vec<Value>, Error> {
    let mut stream = Stream::new(file, yaml::KUBERNETES_TEXTS);
    let mut values = Vec::new();
    let mut read_bytes = 0;
    while let Some(object) = stream.next().map_err(|source| Error::Read { path: name.to_owned(), source })? {
        let Object { line, json, bytes, .. } = object;
        let malformed = |line, cause: &dyn fmt::Display| Error::Malformed(format!("{name}:{line}: {cause}"));
        read_bytes += bytes;
        if read_bytes > limits::OBJECT_BYTES {
            return Err(malformed(line, &format!("past the limit of {} MiB", limits::OBJECT_BYTES / limits::MIB)));
        }
        let json = json.map_err(|broken| malformed(line, &broken.message))?;
        values.push(parse(&json).map_err(|error| malformed(line, &error))?);
    }
    values.retain(|value: &Value| !value.is_null());
    Ok(values)
}

pub(crate) type Parse = fn(&str) -> serde_json::Result<Value>;

/// One value or document.
pub(crate) struct Object<'a> {
    /// The line on which it begins, or that of its error.
    pub line: u32,
    /// Its size in the file.
    pub bytes: usize,
    /// It is `null` for an empty document.
    pub json: Result<Cow<'a, str>, Broken>,
    pub has_unquoted: bool,
}

impl<'a> Object<'a> {
    fn new(line: u32, bytes: usize, json: Result<Cow<'a, str>, Broken>) -> Self {
        Self { line, bytes, json, has_unquoted: false }
    }
}

pub(crate) struct Broken {
    pub message: String,
    /// The package that its text seems to name.
    pub package: Option<String>,
}

pub(crate) struct Stream<R> {
    file: DecodeReaderBytes<R, Vec<u8>>,
    texts: Texts,
    buffer: Vec<u8>,
    /// Where the unread part of the buffer begins, and its line.
    start: usize,
    line: u32,
    is_drained: bool,
    /// As for opm, the first character of a file decides.
    is_json: Option<bool>,
}

impl<R: Read> Stream<R> {
    pub fn new(file: R, texts: Texts) -> Self {
        let file = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        // Only the part that gets used takes memory, and all of that goes back to the system with the stream.
        let buffer = Vec::with_capacity(limits::OBJECT_BYTES);
        Self { file, texts, buffer, start: 0, line: 1, is_drained: false, is_json: None }
    }

    /// The next object. One that does not parse is passed over, so the stream can go on after it.
    pub fn next(&mut self) -> io::Result<Option<Object<'_>>> {
        loop {
            let rest = &self.buffer[self.start..];
            let blank = rest.len() - rest.trim_ascii_start().len();
            if rest.len() > blank + BOM.len() || self.is_drained {
                if rest.len() == blank {
                    return Ok(None);
                }
                let bom = if rest[blank..].starts_with(BOM) { BOM.len() } else { 0 };
                if bom > 0 {
                    self.advance(blank + bom);
                } else if !*self.is_json.get_or_insert(rest[blank] == b'{') {
                    return self.next_yaml().map(Some);
                } else if rest[blank..].starts_with(b"---") {
                    // opm takes YAML's separator between JSON values too.
                    self.advance(blank + 3);
                    return Ok(Some(Object::new(self.line, blank + 3, Ok("null".into()))));
                } else {
                    self.advance(blank);
                    return self.next_json(blank).map(Some);
                }
            } else {
                self.fill()?;
            }
        }
    }

    fn next_json(&mut self, blank: usize) -> io::Result<Object<'_>> {
        let first_line = self.line;
        let error = loop {
            let mut values = serde_json::Deserializer::from_slice(&self.buffer[self.start..]).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Err(error)) if error.is_eof() && !self.is_drained => self.fill()?,
                Some(Err(error)) => break error,
                _ => {
                    let length = values.byte_offset();
                    let taken = self.advance(length);
                    let bytes = &self.buffer[taken];
                    let json = str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| not_text(bytes));
                    return Ok(Object::new(first_line, blank + length, json));
                }
            }
        };
        let length = self.length_until(&NEXT_VALUE)?;
        let taken = self.advance(length);
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        let broken = broken(&self.buffer[taken], format!("invalid JSON: {cause}"));
        // An object that is cut short is noticed only in the next one.
        let line = line_within(first_line, error.line()).min(self.line.saturating_sub(1).max(first_line));
        Ok(Object::new(line, blank + length, Err(broken)))
    }

    fn next_yaml(&mut self) -> io::Result<Object<'_>> {
        let first_line = self.line;
        let length = self.length_until(&NEXT_DOCUMENT)?;
        let taken = self.advance(length);
        let bytes = &self.buffer[taken];
        if EMPTY_DOCUMENT.is_match(bytes) {
            return Ok(Object::new(first_line, length, Ok("null".into())));
        }
        let line = first_line.saturating_add(bytes.starts_with(b"---").into());
        let text = match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => text,
            _ => return Ok(Object::new(line, length, Err(not_text(bytes)))),
        };
        Ok(match yaml::parse(text, self.texts) {
            Ok(document) => {
                let object = Object::new(line, length, Ok(document.value.to_string().into()));
                Object { has_unquoted: document.has_unquoted, ..object }
            }
            Err(invalid) => {
                let line = invalid.line.map_or(line, |within| line_within(first_line, within as usize));
                Object::new(line, length, Err(broken(bytes, invalid.message)))
            }
        })
    }

    /// The length up to and including the line break with which a boundary begins, or up to the end of the file.
    fn length_until(&mut self, boundary: &Regex) -> io::Result<usize> {
        loop {
            let rest = &self.buffer[self.start..];
            match boundary.find(rest) {
                Some(found) => return Ok(found.start() + 1),
                None if self.is_drained => return Ok(rest.len()),
                None => self.fill()?,
            }
        }
    }

    /// Moves past some bytes, and says where in the buffer they are.
    fn advance(&mut self, length: usize) -> std::ops::Range<usize> {
        let taken = self.start..self.start + length;
        let breaks = self.buffer[taken.clone()].iter().filter(|byte| **byte == b'\n').count();
        self.line = line_within(self.line, breaks + 1);
        self.start = taken.end;
        taken
    }

    /// At least doubles the unread part, so that looking at a large object again after each fill stays linear.
    fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() >= limits::OBJECT_BYTES {
            let limit = limits::OBJECT_BYTES / limits::MIB;
            let message = format!("the object at line {} is larger than the limit of {limit} MiB", self.line);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let wanted = self.buffer.len().max(CHUNK).min(limits::OBJECT_BYTES - self.buffer.len());
        self.is_drained = self.file.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }
}

fn line_within(first_line: u32, line: usize) -> u32 {
    first_line.saturating_add(u32::try_from(line.saturating_sub(1)).unwrap_or(u32::MAX))
}

fn not_text(bytes: &[u8]) -> Broken {
    broken(bytes, "this is not UTF-8 text; save the file as UTF-8".into())
}

fn broken(bytes: &[u8], message: String) -> Broken {
    let package = PACKAGE_FIELD.captures(bytes).map(|found| String::from_utf8_lossy(&found[1]).into_owned());
    Broken { message, package }
}
