//! YAML as Kubernetes reads it, except that names and versions keep their spelling when they have no quotes.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options, UserMessageFormatter};

use crate::limits;
use crate::stack::on_large_stack;

/// The fields that are text, each as its keys joined by dots. Lists are passed through, a star stands for any key, and
/// an item of a list that has a `type` is also reached by that type in brackets.
pub(crate) type Texts = &'static [&'static str];

/// The texts of file-based catalogs.
pub(crate) const CATALOG_TEXTS: Texts = &[
    "name",
    "package",
    "defaultChannel",
    "description",
    "entries.*",
    "entries.reference.name",
    "relatedImages.*",
    "[olm.package].value.*",
    "[olm.package.required].value.*",
    "[olm.gvk].value.*",
    "[olm.gvk.required].value.*",
    "[olm.label].value.*",
    "[olm.label.required].value.*",
    "[olm.csv.metadata].value.*",
    "[olm.csv.metadata].value.annotations.*",
    "[olm.csv.metadata].value.labels.*",
    MAX_OPENSHIFT_VERSION,
];

/// Catalogs do have a bare number here, and opm serves it as one.
const MAX_OPENSHIFT_VERSION: &str = "[olm.maxOpenShiftVersion].value";

/// The texts of CSVs and Subscriptions, alone or in a List, and of the packages of a ConfigMap.
pub(crate) const KUBERNETES_TEXTS: Texts = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.annotations.*",
    "metadata.labels.*",
    "spec.name",
    "spec.channel",
    "spec.source",
    "spec.sourceNamespace",
    "spec.version",
    "spec.release",
    "spec.minKubeVersion",
    "packageName",
    "defaultChannel",
    "channels.*",
];

pub(crate) struct Document {
    pub value: Value,
    /// Whether a text had no quotes and looked like a number or a boolean.
    pub has_unquoted: bool,
}

pub(crate) struct Invalid {
    /// Counted from 1, within the document.
    pub line: Option<u32>,
    pub message: String,
}

/// Reads one document.
pub(crate) fn parse(text: &str, texts: Texts) -> Result<Document, Invalid> {
    on_large_stack(|| deserialize(text, texts)).map_err(|error| {
        let cause = error.render_with_formatter(&UserMessageFormatter);
        // The position is within the document, which would mislead beside the line within the file.
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        let message = match error {
            serde_saphyr::Error::Budget { .. } => {
                format!("past the limits of {} levels of nesting and {} values: {cause}", limits::DEPTH, limits::NODES)
            }
            _ => format!("invalid YAML: {cause}"),
        };
        Invalid { line: error.location().and_then(|at| u32::try_from(at.line()).ok()), message }
    })
}

fn options() -> Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: limits::DEPTH,
            max_nodes: limits::NODES,
            max_events: 2 * limits::NODES,
            // One anchor used all over a document is ordinary, and the node count already bounds what it expands to.
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn deserialize(text: &str, texts: Texts) -> Result<Document, serde_saphyr::Error> {
    let mut value: Value = serde_saphyr::from_str_with_options(text, options())?;
    let mut unquoted = Vec::new();
    for path in texts {
        let start = if path.starts_with('[') { "properties" } else { "" };
        for start in [start, "items"] {
            let root = if start.is_empty() { &value } else { &value[start] };
            let pointer = if start.is_empty() { String::new() } else { format!("/{start}") };
            find_unquoted(root, path, &pointer, &mut |pointer| unquoted.push((pointer, *path)));
        }
    }
    let mut has_unquoted = false;
    if !unquoted.is_empty() {
        let spelled = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |deserializer| {
            Spelled(&value).deserialize(deserializer)
        })?;
        for (pointer, path) in unquoted {
            if let (Some(slot), Some(Value::String(spelling))) =
                (value.pointer_mut(&pointer), spelled.pointer(&pointer))
            {
                let keeps_its_meaning =
                    path == MAX_OPENSHIFT_VERSION && serde_json::to_string(slot).is_ok_and(|it| it == *spelling);
                if !keeps_its_meaning {
                    *slot = spelling.clone().into();
                    has_unquoted = true;
                }
            }
        }
    }
    Ok(Document { value, has_unquoted })
}

/// Gives the JSON pointer of each number and boolean that a path of [`Texts`] leads to.
fn find_unquoted(value: &Value, path: &str, pointer: &str, found: &mut impl FnMut(String)) {
    match value {
        Value::Number(_) | Value::Bool(_) if path.is_empty() => found(pointer.to_owned()),
        Value::Array(items) => {
            let typed = path.strip_prefix('[').and_then(|path| path.split_once("]."));
            for (index, item) in items.iter().enumerate() {
                if typed.is_none_or(|(type_, _)| item["type"] == type_) {
                    find_unquoted(item, typed.map_or(path, |(_, rest)| rest), &format!("{pointer}/{index}"), found);
                }
            }
        }
        Value::Object(fields) if !path.is_empty() => {
            let (step, rest) = path.split_once('.').unwrap_or((path, ""));
            for (key, field) in fields.iter().filter(|(key, _)| step == "*" || key.eq_ignore_ascii_case(step)) {
                find_unquoted(field, rest, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found);
            }
        }
        _ => {}
    }
}

/// Reads a document again, in the shape that it is known to have, and takes each number and boolean as text.
struct Spelled<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Spelled<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => String::deserialize(deserializer).map(Value::String),
            Value::Array(_) => deserializer.deserialize_seq(self),
            Value::Object(_) => deserializer.deserialize_map(self),
            Value::Null | Value::String(_) => IgnoredAny::deserialize(deserializer).map(|_| Value::Null),
        }
    }
}

impl<'de> Visitor<'de> for Spelled<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the same shape as before")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut spelled = Vec::new();
        while let Some(item) = items.next_element_seed(Spelled(&self.0[spelled.len()]))? {
            spelled.push(item);
        }
        Ok(spelled.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut spelled = serde_json::Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let field = fields.next_value_seed(Spelled(&self.0[&key]))?;
            spelled.insert(key, field);
        }
        Ok(spelled.into())
    }
}
