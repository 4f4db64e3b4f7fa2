//! The fields of a format that are text, even where somebody has typed `4.10` or `no` without quotes.

use serde_json::Value;

use crate::Outline;

/// Fields that are text, each as its keys joined by dots.
///
/// Lists are passed through, and `*` stands for any key. `[olm.gvk]` keeps to the items of a list whose `type` is
/// `olm.gvk`. The paths count from the document, and from each of its `items`.
#[derive(Clone, Copy, Debug)]
pub struct Texts {
    paths: &'static [&'static str],
    number_paths: &'static [&'static str],
}

/// What to do with the numbers and booleans at a path.
#[derive(Clone, Copy, PartialEq)]
enum Becomes {
    Text,
    TextIfSpellingIsLost,
}

impl Texts {
    /// These fields are text.
    pub const fn new(paths: &'static [&'static str]) -> Self {
        Self { paths, number_paths: &[] }
    }

    /// These fields stay numbers, unless that would change how they read, as it does for `4.10`.
    pub const fn or_numbers(self, number_paths: &'static [&'static str]) -> Self {
        Self { number_paths, ..self }
    }

    /// Puts the typed spelling in the place of each number and boolean that should be text, and says whether there was
    /// any. Few documents have one, so the outline is made only then.
    pub(crate) fn restore(self, document: &mut Value, outline: impl FnOnce() -> Outline) -> bool {
        self.visit(document, None) && self.visit(document, Some(&outline()))
    }

    fn visit(self, document: &mut Value, outline: Option<&Outline>) -> bool {
        let texts = self.paths.iter().map(|path| (path, Becomes::Text));
        let numbers = self.number_paths.iter().map(|path| (path, Becomes::TextIfSpellingIsLost));
        let mut is_found = false;
        for (path, becomes) in texts.chain(numbers) {
            is_found |= follow(document, outline, path, becomes);
            if let Some(items) = document.get_mut("items") {
                is_found |= follow(items, outline.and_then(|outline| outline.child("items")), path, becomes);
            }
        }
        is_found
    }
}

/// Says whether the path leads to a number or a boolean. With an outline, it also changes those.
fn follow(value: &mut Value, outline: Option<&Outline>, path: &str, becomes: Becomes) -> bool {
    let mut is_found = false;
    match value {
        Value::Number(_) | Value::Bool(_) if path.is_empty() => {
            let Some(spelling) = outline.and_then(Outline::spelling) else { return true };
            let as_json = value.to_string();
            is_found = becomes == Becomes::Text || as_json != spelling;
            if is_found {
                *value = spelling.into();
            }
        }
        Value::Array(items) => {
            let (wanted_type, rest) = match path.strip_prefix('[').and_then(|path| path.split_once("].")) {
                Some((wanted_type, rest)) => (Some(wanted_type), rest),
                None => (None, path),
            };
            for (index, item) in items.iter_mut().enumerate() {
                if wanted_type.is_none_or(|wanted| item["type"] == wanted) {
                    let outline = outline.and_then(|outline| outline.child(&index.to_string()));
                    is_found |= follow(item, outline, rest, becomes);
                }
            }
        }
        Value::Object(fields) if !path.is_empty() => {
            let (step, rest) = path.split_once('.').unwrap_or((path, ""));
            for (key, field) in fields {
                if step == "*" || key.eq_ignore_ascii_case(step) {
                    is_found |= follow(field, outline.and_then(|outline| outline.child(key)), rest, becomes);
                }
            }
        }
        _ => {}
    }
    is_found
}
