//! The annotation by which an operator's pods are adjusted beyond what a Subscription's `spec.config` can say, or where
//! there is no Subscription.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::subscription::SubscriptionConfig;

/// Annotation on a Subscription or a ClusterServiceVersion: one [`Tuning`] or a list of them, as JSON.
pub const CONFIG: &str = "steward.dev/config";
/// Annotation on a Subscription, with the value `true`: its `spec.config.selector` counts, as that of a [`Tuning`] does.
pub const USE_SELECTOR: &str = "steward.dev/use-config-selector";

/// Changes to some of an operator's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tuning {
    /// What a Subscription's config can hold. Its selector chooses Deployments by the labels of their pods.
    #[serde(flatten)]
    pub config: SubscriptionConfig,
    /// The one Deployment that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment: Option<String>,
    /// The one container or init container that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The names of pull secrets to add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pull_secrets: Vec<String>,
    /// By registry or repository, what takes its place in images and in the values of `RELATED_IMAGE_*`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub image_mirrors: BTreeMap<String, String>,
    /// Whether init containers get the serving certificate too.
    #[serde(skip_serializing_if = "crate::kind::is_default")]
    pub certificates_in_init_containers: bool,
    #[serde(flatten, skip_serializing)]
    unknown: BTreeMap<String, Value>,
}

impl Tuning {
    /// Reads the value of [`CONFIG`]. A field that is not known is an error, since it is most likely a typo.
    pub fn parse(json: &str) -> Result<Vec<Self>, String> {
        let items = match serde_json::from_str(json).map_err(|error| format!("it is no JSON: {error}"))? {
            Value::Array(items) => items,
            single => vec![single],
        };
        let mut all = Vec::new();
        for item in items {
            let tuning = Self::deserialize(item).map_err(|error| error.to_string())?;
            if let Some(field) = tuning.unknown.keys().next() {
                return Err(format!("it has the unknown field {field}"));
            }
            all.push(tuning);
        }
        Ok(all)
    }

    /// The name of an image at its mirror. The longest source that fits counts.
    pub fn mirrored(&self, image: &str) -> Option<String> {
        // A longer source sorts after one that it begins with.
        self.image_mirrors.iter().rev().find_map(|(source, mirror)| {
            let rest = image.strip_prefix(source.trim_end_matches('/'))?;
            let ends_a_name =
                rest.starts_with('/') || (source.contains('/') && (rest.is_empty() || rest.starts_with([':', '@'])));
            ends_a_name.then(|| format!("{}{rest}", mirror.trim_end_matches('/')))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_is_an_error_and_not_a_config_that_does_nothing() {
        assert_eq!(Tuning::parse(r#"{"env": [{"name": "A"}], "container": "b"}"#).unwrap()[0].config.env.len(), 1);
        assert_eq!(Tuning::parse(r#"[{}, {"envs": []}]"#).unwrap_err(), "it has the unknown field envs");
    }

    #[test]
    fn a_mirror_replaces_whole_parts_of_a_name() {
        let tuning = &Tuning::parse(r#"{"imageMirrors": {"a.io": "m.io/all", "a.io/x": "m.io/x"}}"#).unwrap()[0];
        for (image, mirrored) in
            [("a.io/x:1", Some("m.io/x:1")), ("a.io/xy", Some("m.io/all/xy")), ("a.io:5000/x", None)]
        {
            assert_eq!(tuning.mirrored(image).as_deref(), mirrored);
        }
    }
}
