//! The fields of a JSON object, decoded one by one, so that a bad field has a name and a large one is never copied.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// As in Go, which catalogs are written for, case does not matter in a key, the last of two wins, and null is absent.
#[derive(Default)]
pub(crate) struct Fields<'a> {
    fields: Vec<(Text<'a>, &'a RawValue)>,
    met_unquoted: Cell<bool>,
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str, what: &str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|_| format!("{what} must be an object"))
    }

    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        let (_, value) = self.fields.iter().rev().find(|(name, _)| name.0.eq_ignore_ascii_case(key))?;
        (value.get() != "null").then_some(value)
    }

    /// A text, which is empty if it is absent.
    pub fn text(&self, key: &str) -> Result<Cow<'a, str>, String> {
        self.raw(key).map_or(Ok(Cow::Borrowed("")), |value| self.spelling(key, value))
    }

    /// A text that must not be empty.
    pub fn name(&self, key: &str) -> Result<Cow<'a, str>, String> {
        let text = self.text(key)?;
        if text.is_empty() { Err(format!("{key} is missing")) } else { Ok(text) }
    }

    pub fn texts(&self, key: &str) -> Result<Vec<Cow<'a, str>>, String> {
        self.list(key)?.into_iter().map(|item| self.spelling(key, item)).collect()
    }

    pub fn object(&self, key: &str) -> Result<Self, String> {
        self.raw(key).map_or_else(|| Ok(Self::default()), |value| Self::parse(value.get(), key))
    }

    pub fn objects(&self, key: &str) -> Result<Vec<Self>, String> {
        let Some(list) = self.raw(key) else { return Ok(Vec::new()) };
        serde_json::from_str(list.get()).map_err(|_| format!("{key} must be a list of objects"))
    }

    pub fn allow_only(&self, keys: &[&str]) -> Result<(), String> {
        match self.fields.iter().find(|(name, _)| !keys.iter().any(|key| name.0.eq_ignore_ascii_case(key))) {
            Some((name, _)) => Err(format!("the field {:?} is none of {}", name.0, keys.join(", "))),
            None => Ok(()),
        }
    }

    /// A key that is there again in another case.
    pub fn in_two_cases(&self) -> Option<&str> {
        let mut keys: Vec<_> = self.fields.iter().map(|(key, _)| (key.0.to_lowercase(), &*key.0)).collect();
        keys.sort_unstable();
        keys.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1).map(|pair| pair[0].1)
    }

    /// Whether a text that was asked for had no quotes.
    pub fn met_unquoted(&self) -> bool {
        self.met_unquoted.get()
    }

    fn list(&self, key: &str) -> Result<Vec<&'a RawValue>, String> {
        let Some(list) = self.raw(key) else { return Ok(Vec::new()) };
        serde_json::from_str(list.get()).map_err(|_| format!("{key} must be a list"))
    }

    /// A bare number is taken as it was typed, so that the channel `4.10` does not turn into `4.1`.
    fn spelling(&self, key: &str, value: &'a RawValue) -> Result<Cow<'a, str>, String> {
        let json = value.get();
        if json.starts_with(['{', '[']) || json == "null" {
            return Err(format!("{key} must be text"));
        }
        if json.starts_with('"') {
            return serde_json::from_str::<Text>(json).map(|text| text.0).map_err(|error| format!("{key}: {error}"));
        }
        self.met_unquoted.set(true);
        Ok(Cow::Borrowed(json))
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.fields.push(field);
        }
        Ok(self)
    }
}
