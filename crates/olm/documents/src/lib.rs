//! The one reader of YAML and JSON files, for bundles, catalogs and the files that people give to a command.
//!
//! A [`Stream`] splits a file into [`Document`]s, and holds little more than one of them at a time. A document gives
//! the values that `kubectl` would send. Where text is wanted, it also gives the spelling that was typed, so that the
//! channel `4.10` does not become `4.1`.
//!
//! A parsed value can take a hundred times the memory of its text. So every document has a limit on its number of
//! values, and is refused before that memory is spent.
//!
//! ```
//! use olm_documents::{MAX_VALUES, Stream, Texts};
//!
//! let mut stream = Stream::new("channel: 4.10\nreplicas: 2\n".as_bytes(), MAX_VALUES);
//! let document = stream.next_document()?.ok_or("the file is empty")?;
//! let json = document.json(Texts::new(&["channel"]))?;
//! assert_eq!(json.text, r#"{"channel":"4.10","replicas":2}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod document;
mod file_names;
mod outline;
mod stream;
mod texts;
mod yaml;

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use document::{Document, Invalid, Json, count_values};
pub use file_names::{is_hidden, is_manifest};
pub use outline::Outline;
pub use stream::Stream;
pub use texts::Texts;

/// The size of one document. A catalog's bundle may carry all of its CRDs.
pub const MAX_BYTES: usize = 32 << 20;
/// The size of one YAML document, and of the JSON that it becomes. Parsing makes several copies of a long text.
pub const MAX_YAML_BYTES: usize = 16 << 20;
/// The keys and values of one Kubernetes object, with aliases expanded. A CRD that fills etcd's 1.5 MiB has fewer.
pub const MAX_VALUES: usize = 250_000;
/// Nested maps and lists in YAML. An object has to come back inside a list, and serde_json stops at 128.
pub const MAX_DEPTH: usize = 100;

/// A file as UTF-8 with no byte order mark. A file that has the mark of UTF-16 is converted.
pub fn as_utf8<R: Read>(file: R) -> encoding_rs_io::DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

/// Runs a parser or an interpreter that recurses with large frames, on a stack on which its limit of depth comes first.
///
/// A thread of its own would also get a heap of its own, and the caller could not reuse what a parser frees there.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(16 << 20, work)
}

/// Compiles a constant pattern over bytes.
#[expect(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile each")]
pub fn pattern(pattern: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(pattern).unicode(false).build().unwrap()
}

#[cfg(test)]
mod tests;
