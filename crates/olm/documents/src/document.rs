//! One JSON value or YAML document of a file.

use std::borrow::Cow;
use std::io;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{MAX_DEPTH, MAX_YAML_BYTES, Outline, Texts, yaml};

/// Why a document cannot be read. The message may quote the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {message}")]
pub struct Invalid {
    /// The line in the file, counted from 1.
    pub line: u32,
    /// What is wrong.
    pub message: String,
}

/// A document as JSON.
#[derive(Debug)]
pub struct Json<'a> {
    /// The JSON text, which is `null` for an empty document.
    pub text: Cow<'a, str>,
    /// Whether one of the [`Texts`] had no quotes and looked like a number or a boolean.
    pub has_unquoted: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Syntax {
    Empty,
    /// Known to be well formed.
    Json,
    Yaml,
    BrokenJson(Invalid),
}

/// One JSON value or YAML document, not yet parsed.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) first_line: u32,
    pub(crate) syntax: Syntax,
    pub(crate) max_values: usize,
}

impl<'a> Document<'a> {
    /// A text that is known to be one document of YAML, of which JSON is a part.
    pub fn from_yaml(text: &'a str, max_values: usize) -> Self {
        Self { bytes: text.as_bytes().into(), first_line: 1, syntax: Syntax::Yaml, max_values }
    }

    /// A copy that outlives its stream.
    pub fn into_owned(self) -> Document<'static> {
        let Self { bytes, first_line, syntax, max_values } = self;
        Document { bytes: bytes.into_owned().into(), first_line, syntax, max_values }
    }

    /// Its part of the file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether it is one of a file of JSON values.
    pub fn is_json(&self) -> bool {
        matches!(self.syntax, Syntax::Json | Syntax::BrokenJson(_))
    }

    /// The line on which its content begins.
    pub fn line(&self) -> u32 {
        self.first_line.saturating_add(self.bytes.starts_with(b"---").into())
    }

    /// Its values, as `kubectl` would send them. An empty document is null.
    pub fn value(&self) -> Result<Value, Invalid> {
        match &self.syntax {
            Syntax::Empty => Ok(Value::Null),
            Syntax::BrokenJson(invalid) => Err(invalid.clone()),
            Syntax::Json => serde_json::from_str(self.counted_json()?).map_err(|error| self.json_error(&error)),
            Syntax::Yaml => {
                let text = self.yaml_text()?;
                yaml::parse(&text, self.max_values).map_err(|error| self.yaml_error(&text, &error))
            }
        }
    }

    /// The document as JSON text, in which `texts` are strings even if YAML had them without quotes. A document that is
    /// JSON already is neither parsed nor copied.
    pub fn json(&self, texts: Texts) -> Result<Json<'_>, Invalid> {
        if let Syntax::Json = self.syntax {
            return Ok(Json { text: self.counted_json()?.into(), has_unquoted: false });
        }
        let mut value = self.value()?;
        let has_unquoted = texts.restore(&mut value, || self.outline());
        // An escape of two characters in YAML can take six in JSON.
        serde_json::to_writer(Room(MAX_YAML_BYTES), &value).map_err(|_| self.too_large())?;
        Ok(Json { text: value.to_string().into(), has_unquoted })
    }

    /// The document as a type. A text keeps its spelling, and a field that the type lacks is given to `unknown` as a
    /// path such as `resources.limit`.
    pub fn typed<T: DeserializeOwned>(&self, mut unknown: impl FnMut(String)) -> Result<T, Invalid> {
        if let Syntax::BrokenJson(invalid) = &self.syntax {
            return Err(invalid.clone());
        }
        let text = self.yaml_text()?;
        let mut track = serde_path_to_error::Track::new();
        let outcome = yaml::parse_with(&text, self.max_values, |parser| {
            let parser = serde_path_to_error::Deserializer::new(parser, &mut track);
            serde_ignored::deserialize(parser, |path| unknown(path.to_string().replace(".?", "").replace("?.", "")))
        });
        outcome.map_err(|error: serde_saphyr::Error| {
            let line = error.location().map_or(self.line(), |at| self.line_of(at.line()));
            Invalid { line, message: format!("{}: {}", track.path(), yaml::cause(&error)) }
        })
    }

    /// The line and the spelling of each value. This parses the document again, and is empty if that fails.
    pub fn outline(&self) -> Outline {
        let outline = self.yaml_text().ok().and_then(|text| Outline::of(&text, self.first_line, self.max_values));
        outline.unwrap_or_else(|| Outline::empty(self.line()))
    }

    fn text(&self) -> Result<&str, Invalid> {
        let end_of_text = match str::from_utf8(&self.bytes) {
            // UTF-16 without a byte order mark passes for UTF-8, but for its zeros.
            Ok(text) => match text.find('\0') {
                None => return Ok(text),
                Some(zero) => zero,
            },
            Err(error) => error.valid_up_to(),
        };
        let line = self.line_of(line_breaks(&self.bytes[..end_of_text]) as u64 + 1);
        Err(Invalid { line, message: "this is not UTF-8 text; save the file as UTF-8".into() })
    }

    /// Files that were joined into one each bring their byte order mark along.
    fn yaml_text(&self) -> Result<Cow<'_, str>, Invalid> {
        if self.bytes.len() > MAX_YAML_BYTES {
            return Err(self.too_large());
        }
        let text = self.text()?;
        Ok(if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text.into() })
    }

    fn counted_json(&self) -> Result<&str, Invalid> {
        let text = self.text()?;
        // A value takes two bytes at least, so most documents need no counting.
        if text.len() / 2 >= self.max_values && count_values(text) > self.max_values {
            let message = format!("past the limit of {} values in one object", self.max_values);
            return Err(Invalid { line: self.line(), message });
        }
        Ok(text)
    }

    /// The line in the file of a line in the document.
    fn line_of(&self, within: u64) -> u32 {
        line_within(self.first_line, within)
    }

    fn too_large(&self) -> Invalid {
        Invalid {
            line: self.line(),
            message: format!("past the limit of {} MiB for a YAML document", MAX_YAML_BYTES >> 20),
        }
    }

    fn json_error(&self, error: &serde_json::Error) -> Invalid {
        Invalid { line: self.line_of(error.line() as u64), message: json_cause(error) }
    }

    fn yaml_error(&self, text: &str, error: &serde_saphyr::Error) -> Invalid {
        let cause = yaml::cause(error);
        let no_break_space = text.lines().position(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}'));
        let message = if let serde_saphyr::Error::Budget { .. } = error {
            format!("past the limits of {MAX_DEPTH} levels of nesting and {} values: {cause}", self.max_values)
        } else if let Some(index) = no_break_space {
            format!("invalid YAML: {cause}; line {} has a no-break space", self.line_of(index as u64 + 1))
        } else {
            format!("invalid YAML: {cause}")
        };
        Invalid { line: error.location().map_or(self.line(), |at| self.line_of(at.line())), message }
    }
}

/// Takes so many bytes, and keeps none.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many keys and values a JSON text has. An empty map or list counts twice. Nothing is allocated.
pub fn count_values(json: &str) -> usize {
    let mut count = 1;
    let mut is_in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' | b',' | b':' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

pub(crate) fn json_cause(error: &serde_json::Error) -> String {
    let words = error.to_string();
    format!("invalid JSON: {}", words.rsplit_once(" at line ").map_or(&*words, |(cause, _)| cause))
}

pub(crate) fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// Both lines are counted from 1.
pub(crate) fn line_within(first_line: u32, line: u64) -> u32 {
    first_line.saturating_add(u32::try_from(line.saturating_sub(1)).unwrap_or(u32::MAX))
}
