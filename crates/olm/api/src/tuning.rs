//! The annotation by which an operator's pods are adjusted beyond what a Subscription's `spec.config` can say, or where
//! there is no Subscription.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::subscription::SubscriptionConfig;

/// Annotation on a Subscription or a ClusterServiceVersion: one [`Tuning`] or a list of them, as JSON.
pub const CONFIG: &str = "steward.dev/config";

/// Changes to some of an operator's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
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
    /// How many pods the Deployments have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u16>,
    /// Arguments for the containers. See [`merged_args`](Self::merged_args).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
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

    /// A container's arguments with ours after them. An argument `--name=value` of ours takes the place of the
    /// container's `--name` and `--name=other`. If the container has `--name other`, both stay and ours comes last.
    pub fn merged_args(&self, original: &[&str]) -> Vec<String> {
        let sets = |flag: &str| self.args.iter().any(|ours| ours.split_once('=').is_some_and(|(name, _)| name == flag));
        let mut merged = Vec::new();
        for (index, argument) in original.iter().enumerate() {
            let has_separate_value = original.get(index + 1).is_some_and(|next| !next.starts_with('-'));
            let is_replaced = match argument.split_once('=') {
                Some((flag, _)) => sets(flag),
                None => sets(argument) && !has_separate_value,
            };
            if !(is_replaced && argument.starts_with('-')) {
                merged.push((*argument).to_owned());
            }
        }
        merged.extend(self.args.iter().cloned());
        merged
    }

    /// The name of an image at its mirror. The longest source that fits counts.
    pub fn mirrored(&self, image: &str) -> Option<String> {
        // A source sorts after its own prefixes, so in reverse order the longest match comes first.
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
    fn an_argument_replaces_the_flag_of_its_name_and_leaves_the_others() {
        let tuning = &Tuning::parse(r#"{"args": ["--level=debug", "--fast"]}"#).unwrap()[0];
        let cases: [(&[&str], &str); 4] = [
            (&[], "--level=debug --fast"),
            (&["run", "--level=info", "--levels=2"], "run --levels=2 --level=debug --fast"),
            (&["--level", "--other"], "--other --level=debug --fast"),
            (&["--level", "info"], "--level info --level=debug --fast"),
        ];
        for (original, expected) in cases {
            assert_eq!(tuning.merged_args(original).join(" "), expected);
        }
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
