//! YAML and JSON as Kubernetes reads them, and the way back from a value to its line.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Spanned, UserMessageFormatter};

use crate::{Finding, Severity, limits};

/// The documents of a file, each with its place. Empty documents are left out.
pub fn parse(name: String, bytes: &[u8]) -> Result<Vec<(Value, Place)>, Finding> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = text.lines().position(|line| line.contains(['\u{fffd}', '\0'])).map(|index| index as u64 + 1);
        return Err(Finding::new(Severity::Error, name, line, "this is not UTF-8 text; save the file as UTF-8"));
    }
    // Files that were joined into one each bring their BOM along.
    let text = text.replace("\n\u{feff}", "\n");
    let values: Vec<Value> = documents(&text).map_err(|error| {
        let message = error.render_with_formatter(&UserMessageFormatter);
        let message = match error {
            serde_saphyr::Error::Budget { .. } => format!(
                "past the limits of {} levels of nesting and {} values in a file: {message}",
                limits::DEPTH,
                limits::FILE_NODES
            ),
            _ => match text.lines().position(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}')) {
                Some(index) => format!("invalid YAML: {message}; line {} has a no-break space", index + 1),
                None => format!("invalid YAML: {message}"),
            },
        };
        Finding::new(Severity::Error, name.clone(), error.location().map(|at| at.line()), message)
    })?;
    let file = Arc::new(File { name, text, outline: OnceLock::new() });
    let place = |document| Place { file: file.clone(), document, prefix: String::new() };
    Ok(values.into_iter().enumerate().map(|(document, value)| (value, place(document))).collect())
}

/// The parser recurses with large frames, so it gets a stack on which the depth limit comes first.
fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, serde_saphyr::Error> {
    stacker::grow(16 << 20, || deserialize(text))
}

fn deserialize<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: limits::DEPTH,
            max_nodes: limits::FILE_NODES,
            max_events: 2 * limits::FILE_NODES,
            // One anchor used all over a file is ordinary, and the node count already bounds what it expands to.
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options)
}

/// Where an object came from. Its methods take a JSON pointer into that object.
#[derive(Clone)]
pub struct Place {
    file: Arc<File>,
    document: usize,
    /// The pointer to the object within its document, when it is an item of a List.
    prefix: String,
}

struct File {
    name: String,
    text: String,
    /// Made on demand: most of a bundle is CRD schemas, about which there is rarely anything to say.
    outline: OnceLock<Vec<Spanned<Outline>>>,
}

impl Place {
    /// The place of an object that comes from no file.
    pub fn nowhere() -> Self {
        let file = File { name: String::new(), text: String::new(), outline: OnceLock::from(Vec::new()) };
        Self { file: Arc::new(file), document: 0, prefix: String::new() }
    }

    pub fn within(&self, pointer: &str) -> Self {
        Self { prefix: format!("{}{pointer}", self.prefix), ..self.clone() }
    }

    pub fn error(&self, pointer: &str, message: impl Into<String>) -> Finding {
        Finding::new(Severity::Error, self.file.name.clone(), self.walk(pointer).map(|(line, _)| line), message)
    }

    pub fn warning(&self, pointer: &str, message: impl Into<String>) -> Finding {
        Finding { severity: Severity::Warning, ..self.error(pointer, message) }
    }

    /// A plain scalar as it was typed, so that `1.10` does not turn into `1.1`, nor `yes` into `true`.
    pub fn spelling(&self, pointer: &str) -> Option<&str> {
        let span = self.walk(pointer)?.1?.defined.span();
        let start = usize::try_from(span.byte_offset()?).ok()?;
        self.file.text.get(start..start + usize::try_from(span.byte_len()?).ok()?)
    }

    /// The line of the deepest part of the path that exists, and the node if all of it does.
    fn walk(&self, pointer: &str) -> Option<(u64, Option<&Spanned<Outline>>)> {
        let outline = self.file.outline.get_or_init(|| documents(&self.file.text).unwrap_or_default());
        let mut node = outline.get(self.document)?;
        let mut line = node.referenced.line();
        for step in format!("{}{pointer}", self.prefix).split('/').skip(1) {
            let Some(child) = node.value.0.get(&crate::schema::unescape(step)) else { return Some((line, None)) };
            (line, node) = (child.0, &child.1);
        }
        Some((line, Some(node)))
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file.name)
    }
}

/// The children of a node by key or index, each with the line on which it is introduced.
#[derive(Default)]
struct Outline(BTreeMap<String, (u64, Spanned<Outline>)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($method:ident($($scalar:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML")
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.insert(self.0.len().to_string(), (item.referenced.line(), item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, _>()? {
            self.0.insert(key.value, (key.referenced.line(), value));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(text: &str) -> Value {
        parse("f".into(), text.as_bytes()).unwrap().into_iter().map(|(value, _)| value).collect()
    }

    #[test]
    fn values_are_those_that_kubectl_sends() {
        let cases = [
            ("[0644, 0o644, 0x10, 1_000, 1e3, 1.50]", json!([[420, 420, 16, 1000, 1000.0, 1.5]])),
            ("[yes, No, on, OFF, y, 'yes', ~]", json!([[true, false, true, false, true, "yes", null]])),
            (
                "[2024-01-02, 2024-01-02T03:04:05Z, 1.2.3, =]",
                json!([["2024-01-02", "2024-01-02T03:04:05Z", "1.2.3", "="]]),
            ),
            ("a: 1\na: 2\n80: http", json!([{"a": 2, "80": "http"}])),
            ("a: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}", json!([{"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}])),
            ("---\n# nothing\n---\na: 1\n...\n---\nb: 2\n---\n", json!([{"a": 1}, {"b": 2}])),
            ("\u{feff}a: |\r\n  one\r\n  two\r\n", json!([{"a": "one\ntwo\n"}])),
            ("{\n\t\"a\": \"\\/\\ud83d\\ude00\",\n\t\"b\":[1]\n}", json!([{"a": "/😀", "b": [1]}])),
        ];
        for (text, expected) in cases {
            assert_eq!(values(text), expected, "{text}");
        }
    }

    #[test]
    fn a_pointer_leads_back_to_the_line_and_the_spelling() {
        let text = "---\n---\nx: 0\n---\né: ü\na/b:\n  - &v 1.10\n  - c: *v\n    d: no # really\n";
        let (_, place) = parse("f".into(), text.as_bytes()).unwrap().pop().unwrap();
        let lines = ["/a~1b", "/a~1b/1/d", "/a~1b/1/missing"].map(|at| place.error(at, "").line);
        assert_eq!(lines, [Some(6), Some(9), Some(8)]);
        let spellings = ["/a~1b/0", "/a~1b/1/c", "/a~1b/1/d"].map(|at| place.spelling(at));
        assert_eq!(spellings, [Some("1.10"), Some("1.10"), Some("no")]);
    }

    #[test]
    fn nesting_and_aliases_are_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse("f".into(), nested(limits::DEPTH).as_bytes()).is_ok());
        let deep = parse("f".into(), nested(limits::DEPTH + 1).as_bytes()).unwrap_err();
        assert!(deep.message.contains("100 levels"), "{deep}");

        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(","));
        let laughs = format!("l0: &l0 {}\n{}", "ha".repeat(5000), (1..12).map(level).collect::<String>());
        assert!(parse("f".into(), laughs.as_bytes()).is_err());
    }
}
