//! Reading an annotations file, and refusing at start what the API server would refuse at every write.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    str::FromStr,
};

use crate::AnnotationsSpec;

/// The largest file that is read: as much as a ConfigMap can hold.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// What Kubernetes allows for all the keys and values of one object's annotations together.
const MAX_OBJECT_BYTES: usize = 256 << 10;

/// Why an annotations file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file is missing, unreadable or not UTF-8.
    #[error("cannot read the annotations file {0:?}")]
    Read(PathBuf, #[source] io::Error),
    /// The file is larger than [`MAX_FILE_BYTES`].
    #[error("the annotations file {0:?} is larger than the limit of 1 MiB")]
    TooLarge(PathBuf),
    /// Its content is wrong.
    #[error("the annotations file {0:?} is invalid")]
    Invalid(PathBuf, #[source] ParseError),
}

/// Why some text is not a valid set of annotations by component.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// The text is not YAML or JSON of the right shape.
    #[error("expected components that each hold annotations, as in `all: {{example.com/team: dns}}`, but found: {0}")]
    Syntax(String),
    /// Two documents disagree.
    #[error("{key:?} under {component:?} has different values in two documents")]
    Conflict {
        /// The component key.
        component: String,
        /// The annotation key.
        key: String,
    },
    /// Kubernetes would refuse an annotation key.
    #[error(
        "{key:?} under {component:?} is not a valid annotation key: it must be an optional DNS name and `/`, then at \
         most 63 letters, digits, `-`, `_` or `.`, starting and ending with a letter or digit"
    )]
    InvalidKey {
        /// The component key.
        component: String,
        /// The annotation key.
        key: String,
    },
    /// Kubernetes would refuse this much on one object.
    #[error("the annotations for {0:?} exceed the 256 KiB that Kubernetes allows on an object")]
    TooMuch(String),
}

impl AnnotationsSpec {
    /// Reads and validates a YAML or JSON file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        let unreadable = |error| LoadError::Read(path.to_owned(), error);
        let mut bytes = Vec::new();
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(LoadError::TooLarge(path.to_owned()));
        }
        let text = io::read_to_string(bytes.as_slice()).map_err(unreadable)?;
        text.parse().map_err(|error| LoadError::Invalid(path.to_owned(), error))
    }
}

/// Parses and validates YAML or JSON. Unquoted values keep the text that was typed, and documents add up.
impl FromStr for AnnotationsSpec {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        type Document = BTreeMap<String, Option<BTreeMap<String, Option<String>>>>;
        let options = serde_saphyr::options! { with_snippet: false };
        let documents: Vec<Document> = serde_saphyr::from_str_multiple_with_options(text, options)
            .map_err(|error| ParseError::Syntax(error.to_string()))?;

        let mut spec = Self::default();
        for (component, entries) in documents.into_iter().flatten() {
            let annotations = spec.0.entry(component.clone()).or_default();
            for (key, value) in entries.into_iter().flatten() {
                let value = value.unwrap_or_default();
                if !is_valid_key(&key) {
                    return Err(ParseError::InvalidKey { component, key });
                }
                let earlier = annotations.get_or_insert_default().0.insert(key.clone(), value.clone());
                if earlier.is_some_and(|earlier| earlier != value) {
                    return Err(ParseError::Conflict { component, key });
                }
            }
        }
        let size = |key: &str| spec.component(key).iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
        match spec.0.keys().find(|key| size(key) > MAX_OBJECT_BYTES) {
            Some(component) => Err(ParseError::TooMuch(component.clone())),
            None => Ok(spec),
        }
    }
}

/// Kubernetes' rule for a qualified name. For annotations it ignores case, in the prefix too.
fn is_valid_key(key: &str) -> bool {
    let is_word = |word: &str, inner: &str| {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        word.starts_with(alphanumeric)
            && word.ends_with(alphanumeric)
            && word.chars().all(|c| alphanumeric(c) || inner.contains(c))
    };
    let is_name = |name: &str| name.len() <= 63 && is_word(name, "-_.");
    match key.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && prefix.split('.').all(|l| is_word(l, "-")) && is_name(name),
        None => is_name(key),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Annotations;

    fn load(content: impl AsRef<[u8]>) -> Result<AnnotationsSpec, LoadError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        AnnotationsSpec::load(&file)
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let clean = load("all:\n  a: b\nmon:\n  c: d\n").unwrap();
        assert_eq!(clean.mon(), Annotations::from_iter([("a", "b"), ("c", "d")]));
        for text in [
            "\u{feff}all:\r\n  a: b\r\n\r\nmon:\r\n  c: d",
            "\u{feff}{\r\n\t\"all\": {\"a\": \"b\"},\r\n\t\"mon\": {\"c\": \"d\"}\r\n}\r\n",
            "# ours\n---\nall: {a: b}\n---\n---\nall: {a: b}\nmon: {c: d}\n...\n",
        ] {
            assert_eq!(load(text).unwrap(), clean, "{text:?}");
        }
        for text in ["", "\n", "# nothing yet\n", "---\n", "null", "{}"] {
            assert_eq!(load(text).unwrap(), AnnotationsSpec::default(), "{text:?}");
        }
    }

    #[test]
    fn unquoted_values_keep_their_text() {
        for value in ["true", "no", "8080", "1.10", "0644", "1e3", "2030-01-02", "0x1F", ""] {
            let spec = load(format!("all:\n  key: {value}\n  7: x\n")).unwrap();
            assert_eq!(spec.all(), Annotations::from_iter([("key", value), ("7", "x")]));
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("team: dns".to_owned(), "line 1"),
            ("all:\n  a: [b]".to_owned(), "line 2"),
            ("all: {a: b, a: c}".to_owned(), "duplicate"),
            ("all: {a: b}\n---\nall: {a: c}".to_owned(), r#""a" under "all" has different values"#),
            ("mon: {\"a\\eb\": c}".to_owned(), r#""a\u{1b}b" under "mon" is not a valid annotation key"#),
            (format!("all: {{a: {0}}}\nmon: {{b: {0}}}", "x".repeat(200 << 10)), r#"for "mon" exceed"#),
            (format!("all: {}", "[".repeat(100_000)), "expected components"),
        ];
        for (text, expected) in cases {
            let message = text.parse::<AnnotationsSpec>().unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn unusable_files_are_refused() {
        assert!(matches!(load(vec![b'#'; (1 << 20) + 1]), Err(LoadError::TooLarge(_))));
        assert!(matches!(load(b"\xff\xfea\0"), Err(LoadError::Read(..))));
        assert!(matches!(AnnotationsSpec::load(tempfile::tempdir().unwrap()), Err(LoadError::Read(..))));
    }

    #[test]
    fn keys_follow_the_rule_of_kubernetes() {
        for key in ["a", "A_b.c-9", "Example.com/Name", &"x".repeat(63)] {
            assert!(is_valid_key(key), "{key}");
        }
        for key in ["", "/a", "a/", "a/b/c", "-a", "a b", "a_b/c", "a..b/c", "é", &"x".repeat(64)] {
            assert!(!is_valid_key(key), "{key}");
        }
    }
}
