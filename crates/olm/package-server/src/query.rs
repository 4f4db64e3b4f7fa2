//! What a request for PackageManifests asks for, beyond its path.

use std::{collections::BTreeMap, time::Duration};

use http::{HeaderMap, header::ACCEPT};

use crate::listings::Item;

/// The form in which a client wants objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Whole,
    /// With the package as a file-based catalog beside it.
    WithGraph,
    Metadata,
    /// For `kubectl get`. With `--sort-by` it wants each whole object in its row.
    Table {
        has_objects: bool,
    },
}

#[derive(Debug, Default)]
pub struct Query {
    pub form: Form,
    labels: Vec<Requirement>,
    /// On the one field that can be selected, as if it were a label.
    names: Vec<Requirement>,
    pub watches: bool,
    pub resource_version: String,
    pub sends_initial_events: bool,
    pub limit: usize,
    pub continue_token: String,
    pub timeout: Option<Duration>,
}

#[derive(Debug, PartialEq)]
struct Requirement {
    key: String,
    is_negated: bool,
    /// None asks only that the key exists.
    values: Option<Vec<String>>,
}

impl Query {
    /// The error is a message for the client.
    pub fn parse(query: &str, headers: &HeaderMap) -> Result<Self, String> {
        let mut parsed = Self::default();
        let mut has_objects = false;
        for (key, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            let number = || value.parse::<u32>().map_err(|_| format!("{key} must be a number"));
            let is_true = !matches!(&*value.to_lowercase(), "false" | "0");
            match &*key {
                "labelSelector" => parsed.labels = selector(&value)?,
                "fieldSelector" => parsed.names = selector(&value)?,
                "watch" => parsed.watches = is_true,
                "sendInitialEvents" => parsed.sends_initial_events = is_true,
                "resourceVersion" => parsed.resource_version = value.into_owned(),
                "continue" => parsed.continue_token = value.into_owned(),
                "limit" => parsed.limit = number()? as usize,
                "timeoutSeconds" => {
                    parsed.timeout = Some(Duration::from_secs(number()?.into())).filter(|it| !it.is_zero())
                }
                "includeGraph" if is_true => parsed.form = Form::WithGraph,
                "includeObject" => has_objects = value == "Object",
                _ => {}
            }
        }
        if let Some(other) = parsed.names.iter().find(|requirement| requirement.key != "metadata.name") {
            return Err(format!("field label not supported: {}", other.key));
        }
        let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let first =
            accepted.split(',').find(|type_| type_.trim_start().starts_with("application/json")).unwrap_or_default();
        if first.contains("as=Table") {
            parsed.form = Form::Table { has_objects };
        } else if first.contains("as=PartialObjectMetadata") {
            parsed.form = Form::Metadata;
        }
        Ok(parsed)
    }

    pub fn selects(&self, item: &Item) -> bool {
        self.names.iter().all(|requirement| requirement.admits(Some(item.name())))
            && (self.labels.is_empty() || self.selects_labels(&item.labels()))
    }

    fn selects_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        self.labels.iter().all(|requirement| requirement.admits(labels.get(&requirement.key).map(String::as_str)))
    }

    /// The one name that the field selector allows. RBAC can grant a list of just that.
    pub fn only_name(&self) -> Option<&str> {
        self.names.iter().filter(|it| !it.is_negated).find_map(|it| match it.values.as_deref()? {
            [name] => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Requirement {
    fn admits(&self, value: Option<&str>) -> bool {
        let is_met = value.is_some_and(|value| self.values.as_ref().is_none_or(|all| all.iter().any(|it| it == value)));
        is_met != self.is_negated
    }
}

fn selector(text: &str) -> Result<Vec<Requirement>, String> {
    let mut is_in_set = false;
    let ends_a_term = |c| {
        is_in_set = c == '(' || (is_in_set && c != ')');
        c == ',' && !is_in_set
    };
    text.split(ends_a_term)
        .map(|term| requirement(term.trim()).ok_or(format!("unable to parse requirement: {term:?}")))
        .collect()
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, is_negated, values) = if let Some((head, set)) = term.strip_suffix(')').and_then(|it| it.split_once('('))
    {
        let (key, operator) = head.trim_end().rsplit_once(' ')?;
        let is_negated = match operator {
            "in" => false,
            "notin" => true,
            _ => return None,
        };
        (key, is_negated, Some(set))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, true, Some(value))
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, false, Some(value))
    } else {
        (term.trim_start_matches('!'), term.starts_with('!'), None)
    };
    let key = key.trim();
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
    is_key.then(|| Requirement { key: key.into(), is_negated, values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_selectors_take_every_form() {
        let labels = BTreeMap::from([("catalog".to_owned(), "main".to_owned())]);
        for (text, selects) in [
            ("catalog=main", true),
            ("catalog == main, !other", true),
            ("catalog!=main", false),
            ("other!=main", true),
            ("catalog in (a, main),catalog", true),
            ("catalog notin (a,main)", false),
            ("other", false),
        ] {
            let query = Query { labels: selector(text).unwrap(), ..Query::default() };
            assert_eq!(query.selects_labels(&labels), selects, "{text}");
        }
        for text in ["a b", "a,,b", "a within (b)", "=b"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_name_is_a_field() {
        let parse = |query| Query::parse(query, &HeaderMap::new());
        assert_eq!(parse("fieldSelector=metadata.name%3Dshop").unwrap().only_name(), Some("shop"));
        assert_eq!(parse("fieldSelector=status.x%3Dy").unwrap_err(), "field label not supported: status.x");
    }
}
