//! Splits a file into its JSON values or YAML documents, holding little more than one of them at a time.

use std::io::{self, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytes;
use regex::bytes::Regex;
use serde::de::IgnoredAny;

use crate::document::{Syntax, json_cause, line_breaks, line_within};
use crate::{Document, Invalid, MAX_BYTES, as_utf8, pattern, yaml};

/// A document that the end of a chunk cuts is scanned twice, so a chunk holds a dozen ordinary ones.
const CHUNK: usize = 256 << 10;
const SEPARATOR: &[u8] = b"---";

/// White space. Files that were joined into one each bring their byte order mark along.
static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:\s|\xEF\xBB\xBF)*"));
static NEXT_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\r\n](?:\xEF\xBB\xBF)?(?:---|\.\.\.)(?:[ \t\r\n]|\z)"));
/// Where the next JSON value begins, in files with one value to a line and in indented ones.
static NEXT_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\{"));
static EMPTY_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?:\s|\xEF\xBB\xBF|(?:---|\.\.\.)(?:\s|\z)|[#%][^\r\n]*(?:[\r\n]|\z))*\z"));

/// The documents of one file.
pub struct Stream<R> {
    file: DecodeReaderBytes<R, Vec<u8>>,
    max_values: usize,
    buffer: Vec<u8>,
    /// Where the unread part of the buffer begins, and its line.
    start: usize,
    line: u32,
    bytes_read: u64,
    is_drained: bool,
    /// The start of the file decides, as it does for `kubectl` and opm.
    is_json: Option<bool>,
}

impl<R: Read> Stream<R> {
    /// A document with more than `max_values` keys and values will be invalid.
    pub fn new(file: R, max_values: usize) -> Self {
        // Only the part that gets used takes memory, and all of that goes back to the system with the stream.
        let buffer = Vec::with_capacity(MAX_BYTES);
        Self {
            file: as_utf8(file),
            max_values,
            buffer,
            start: 0,
            line: 1,
            bytes_read: 0,
            is_drained: false,
            is_json: None,
        }
    }

    /// The next document. The stream can go on after a document that does not parse. A document of more than
    /// [`MAX_BYTES`] is an error of the kind [`FileTooLarge`](io::ErrorKind::FileTooLarge), and ends the stream.
    pub fn next_document(&mut self) -> io::Result<Option<Document<'_>>> {
        let blank = loop {
            let blank = BLANK.find(self.unread()).map_or(0, |found| found.end());
            if self.is_drained || self.unread().len() > blank + SEPARATOR.len() {
                break blank;
            }
            self.fill()?;
        };
        if self.unread().len() == blank {
            return Ok(None);
        }
        let is_json = self.is_json.unwrap_or_else(|| self.starts_as_json(blank));
        self.is_json = Some(is_json);
        if !is_json {
            let length = self.length_until(&NEXT_DOCUMENT)?;
            let is_empty = EMPTY_DOCUMENT.is_match(&self.unread()[..length]);
            return Ok(Some(self.take(length, if is_empty { Syntax::Empty } else { Syntax::Yaml })));
        }
        self.take(blank, Syntax::Empty);
        // opm takes YAML's separator between JSON values too. JSON is also YAML, so YAML may follow.
        if self.unread().starts_with(SEPARATOR) {
            self.is_json = None;
            return Ok(Some(self.take(SEPARATOR.len(), Syntax::Empty)));
        }
        self.next_json().map(Some)
    }

    /// YAML can begin with a brace too. A small file that is not JSON is taken as YAML if that makes sense of it.
    fn starts_as_json(&self, blank: usize) -> bool {
        let content = &self.unread()[blank..];
        if !content.starts_with(b"{") {
            return false;
        }
        if !self.is_drained || first_json_value(content).is_ok() {
            return true;
        }
        let end = NEXT_DOCUMENT.find(content).map_or(content.len(), |found| found.start());
        let as_text = str::from_utf8(&content[..end]);
        !as_text.is_ok_and(|text| yaml::parse::<IgnoredAny>(text, self.max_values).is_ok())
    }

    fn next_json(&mut self) -> io::Result<Document<'_>> {
        let error = loop {
            match first_json_value(self.unread()) {
                Ok(length) => return Ok(self.take(length, Syntax::Json)),
                Err(error) if error.is_eof() && !self.is_drained => self.fill()?,
                Err(error) => break error,
            }
        };
        let length = self.length_until(&NEXT_VALUE)?;
        // An object that is cut short is noticed only in the next object.
        let last_line = line_breaks(&self.unread()[..length]).max(1);
        let line = line_within(self.line, error.line().min(last_line) as u64);
        Ok(self.take(length, Syntax::BrokenJson(Invalid { line, message: json_cause(&error) })))
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// The length up to and including the line break with which a boundary begins, or up to the end of the file.
    fn length_until(&mut self, boundary: &Regex) -> io::Result<usize> {
        loop {
            match boundary.find(self.unread()) {
                // What looks like a boundary at the end of the buffer may go on as something else.
                Some(found) if self.is_drained || found.end() < self.unread().len() => return Ok(found.start() + 1),
                None if self.is_drained => return Ok(self.unread().len()),
                _ => self.fill()?,
            }
        }
    }

    /// Moves past some bytes, and gives them as a document.
    fn take(&mut self, length: usize, syntax: Syntax) -> Document<'_> {
        let bytes = &self.buffer[self.start..self.start + length];
        let first_line = self.line;
        self.line = line_within(first_line, line_breaks(bytes) as u64 + 1);
        self.start += length;
        Document { bytes: bytes.into(), first_line, syntax, max_values: self.max_values }
    }

    /// At least doubles the unread part, so that looking at a large document again after each fill stays linear.
    fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() >= MAX_BYTES {
            let message =
                format!("the object at line {} is larger than the limit of {} MiB", self.line, MAX_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let wanted = self.buffer.len().max(CHUNK).min(MAX_BYTES - self.buffer.len());
        let received = self.file.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)?;
        self.is_drained = received < wanted;
        self.bytes_read += received as u64;
        Ok(())
    }

    /// How much of the file has been read, which may be a little more than has been given out.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}

/// The length of the JSON value with which these bytes begin.
fn first_json_value(bytes: &[u8]) -> serde_json::Result<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next().transpose()?;
    Ok(values.byte_offset())
}
