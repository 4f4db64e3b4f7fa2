//! The way back from a value to its line and its spelling.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use crate::document::line_within;
use crate::yaml;

/// Where a value of a document stands, how it was typed, and the same for the values within it.
#[derive(Debug)]
pub struct Outline {
    line: u32,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// A string or a null, which needs no spelling.
    Other,
    /// A number or a boolean, by the bytes of the document that it takes. It becomes [`Content::Spelled`].
    Unquoted(std::ops::Range<usize>),
    Spelled(Box<str>),
    Items(Box<[Outline]>),
    /// In the order of their keys.
    Fields(Box<[(Box<str>, Outline)]>),
}

impl Outline {
    pub(crate) fn empty(line: u32) -> Self {
        Self { line, content: Content::Other }
    }

    pub(crate) fn of(text: &str, first_line: u32, max_values: usize) -> Option<Self> {
        let mut outline = Self::from(yaml::parse::<Spanned<Content>>(text, max_values).ok()?);
        outline.place_in_file(text, first_line);
        Some(outline)
    }

    /// The line of the file on which the value is introduced, which for a field is that of its key.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// A number or a boolean as it was typed, such as `1.10` or `yes`.
    pub fn spelling(&self) -> Option<&str> {
        match &self.content {
            Content::Spelled(text) => Some(text),
            _ => None,
        }
    }

    /// The field with this key, or the item with this index.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.content {
            Content::Items(items) => items.get(step.parse::<usize>().ok()?),
            Content::Fields(fields) => {
                let index = fields.binary_search_by(|(key, _)| (**key).cmp(step)).ok()?;
                Some(&fields[index].1)
            }
            _ => None,
        }
    }

    fn place_in_file(&mut self, text: &str, first_line: u32) {
        self.line = line_within(first_line, self.line.into());
        match &mut self.content {
            Content::Unquoted(bytes) => {
                self.content = text.get(bytes.clone()).map_or(Content::Other, |typed| Content::Spelled(typed.into()));
            }
            Content::Items(items) => items.iter_mut().for_each(|item| item.place_in_file(text, first_line)),
            Content::Fields(fields) => fields.iter_mut().for_each(|(_, field)| field.place_in_file(text, first_line)),
            Content::Other | Content::Spelled(_) => {}
        }
    }
}

impl From<Spanned<Content>> for Outline {
    fn from(spanned: Spanned<Content>) -> Self {
        let mut content = spanned.value;
        if let Content::Unquoted(bytes) = &mut content {
            // For an alias, the spelling is where the anchor is.
            let span = spanned.defined.span();
            let start = span.byte_offset().unwrap_or(0) as usize;
            *bytes = start..start + span.byte_len().unwrap_or(0) as usize;
        }
        Self { line: line_within(1, spanned.referenced.line()), content }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! scalars {
    ($content:expr; $($method:ident($($scalar:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<Content, E> {
            Ok($content)
        }
    )+};
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML")
    }

    scalars!(Content::Other; visit_unit(), visit_none(), visit_str(&str));
    scalars!(Content::Unquoted(0..0); visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Content, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element::<Spanned<Content>>()? {
            items.push(item.into());
        }
        Ok(Content::Items(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Spanned<Content>>()? {
            let line = line_within(1, key.referenced.line());
            fields.insert(key.value.into_boxed_str(), Outline { line, ..value.into() });
        }
        Ok(Content::Fields(fields.into_iter().collect()))
    }
}
