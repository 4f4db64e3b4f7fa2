//! The YAML parser, set to read as Kubernetes does.

use serde::Deserialize;
use serde_saphyr::{Deserializer, DuplicateKeyPolicy, Error, Options, UserMessageFormatter};

use crate::{MAX_DEPTH, MAX_YAML_BYTES, on_large_stack};

/// Reads one document.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str, max_values: usize) -> Result<T, Error> {
    on_large_stack(|| serde_saphyr::from_str_with_options(text, options(max_values)))
}

/// Reads one document with a function that needs the parser itself.
pub(crate) fn parse_with<'a, T>(
    text: &'a str,
    max_values: usize,
    read: impl for<'e> FnOnce(Deserializer<'a, 'e>) -> Result<T, Error>,
) -> Result<T, Error> {
    on_large_stack(|| serde_saphyr::with_deserializer_from_str_with_options(text, options(max_values), read))
}

fn options(max_values: usize) -> Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: max_values,
            max_events: 2 * max_values + 8,
            max_total_scalar_bytes: MAX_YAML_BYTES,
            max_recorded_anchor_events: max_values,
            max_recorded_anchor_bytes: MAX_YAML_BYTES / 2,
            // One anchor used all over a document is ordinary, and the count of values bounds what it expands to.
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// The parser's words, without their position. That is within the document, and would mislead beside the file's line.
pub(crate) fn cause(error: &Error) -> String {
    let words = error.render_with_formatter(&UserMessageFormatter);
    words.rsplit_once(" at line ").map_or(&*words, |(cause, _)| cause).to_owned()
}
