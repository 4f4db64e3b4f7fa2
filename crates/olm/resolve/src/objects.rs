//! Fills in a request from Kubernetes objects, as files and `kubectl get -o json` hold them.

use olm_api::csv::ClusterServiceVersion;
use olm_api::group::OperatorGroup;
use serde::Deserialize;
use serde_json::Value;

use crate::{Request, Source, SourceId};

/// An object that does not have the shape of its kind.
#[derive(Debug, thiserror::Error)]
#[error("{object}: {cause}")]
pub struct BadObject {
    object: String,
    cause: String,
}

impl Request {
    /// Takes in a Subscription, ClusterServiceVersion, OperatorGroup or CatalogSource, or a List of them. Other kinds
    /// are passed over, as is all but a source in another namespace. An object that names no namespace is in this one.
    ///
    /// Add the catalogs to [`sources`](Self::sources) first. A CatalogSource gives its priority to the source of its
    /// name, and where there is none, it is added as one whose content is unknown.
    pub fn add_object(&mut self, object: &Value) -> Result<(), BadObject> {
        let kind = object["kind"].as_str().unwrap_or_default();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let bad = |cause: &dyn ToString| {
            let object = if kind.is_empty() { "an object".to_owned() } else { format!("{kind} {name}") };
            BadObject { object: object.trim_end().to_owned(), cause: cause.to_string() }
        };
        if kind.is_empty() {
            return Err(bad(&"it has no kind"));
        }
        if kind.ends_with("List")
            && let Some(items) = object["items"].as_array()
        {
            return items.iter().try_for_each(|item| self.add_object(item));
        }
        // Other projects have a kind named Subscription too.
        if object["apiVersion"].as_str().is_some_and(|it| it.split('/').next() != Some(olm_api::GROUP)) {
            return Ok(());
        }
        let namespace = object["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&self.namespace);
        match kind {
            "CatalogSource" | "Subscription" | "ClusterServiceVersion" if name.is_empty() => {
                return Err(bad(&"it has no name"));
            }
            "CatalogSource" => {
                let priority = Option::<i64>::deserialize(&object["spec"]["priority"]).map_err(|error| bad(&error))?;
                let id = SourceId::new(namespace, name);
                let index = self.sources.iter().position(|source| source.id == id).unwrap_or_else(|| {
                    self.sources.push(Source::new(id, Err("its content was not given".into())));
                    self.sources.len() - 1
                });
                self.sources[index].priority = priority.unwrap_or(0);
            }
            _ if namespace != self.namespace => {}
            "Subscription" => {
                let subscription = olm_api::subscription::Subscription::deserialize(without_nulls(object));
                self.subscriptions.push((&subscription.map_err(|error| bad(&error))?).into());
            }
            "ClusterServiceVersion" => {
                let csv = ClusterServiceVersion::deserialize(without_nulls(object));
                self.installed.push((&csv.map_err(|error| bad(&error))?).into());
            }
            "OperatorGroup" => {
                let group = OperatorGroup::deserialize(without_nulls(object));
                self.groups.push((&group.map_err(|error| bad(&error))?).into());
            }
            _ => {}
        }
        Ok(())
    }
}

/// The API server drops a field that is null, such as a `spec:` with nothing under it.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            set.map(|(key, field)| (key.clone(), without_nulls(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
