//! The file of `--config`, which becomes the annotation `steward.dev/config`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use olm_api::tuning::Tuning;
use olm_documents::{Document, Invalid, MAX_VALUES, Stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The fields of a [`Tuning`] that hold text or parts of a pod, in Kubernetes' own types.
///
/// A `Tuning` passes the parts of a pod through as JSON. Only these types can tell that `value: 1.10` is a text, and
/// that `resources.limit` is a mistake.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed {
    selector: Option<LabelSelector>,
    node_selector: Option<BTreeMap<String, String>>,
    tolerations: Option<Vec<core::Toleration>>,
    resources: Option<core::ResourceRequirements>,
    env_from: Option<Vec<core::EnvFromSource>>,
    env: Option<Vec<core::EnvVar>>,
    volumes: Option<Vec<core::Volume>>,
    volume_mounts: Option<Vec<core::VolumeMount>>,
    affinity: Option<core::Affinity>,
    annotations: Option<BTreeMap<String, String>>,
    deployment: Option<String>,
    container: Option<String>,
    args: Option<Vec<String>>,
    pull_secrets: Option<Vec<String>>,
    image_mirrors: Option<BTreeMap<String, String>>,
}

/// Reads the file, and gives the value of the annotation.
pub fn read(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    Ok(serde_json::to_string(&tunings(&name, file)?)?)
}

fn tunings(name: &str, file: impl Read) -> Result<Vec<Tuning>> {
    let mut stream = Stream::new(file, MAX_VALUES);
    let mut tunings = Vec::new();
    while let Some(document) = stream.next_document().with_context(|| format!("cannot read {name}"))? {
        let mut unknown = Vec::new();
        let items = items(&document, &mut unknown).map_err(|invalid| anyhow!("{name}:{invalid}"))?;
        if !unknown.is_empty() {
            bail!("{name} is no config: it has the unknown field {}", unknown.join(", "));
        }
        tunings
            .extend(Tuning::parse(&json!(items).to_string()).map_err(|cause| anyhow!("{name} is no config: {cause}"))?);
    }
    Ok(tunings)
}

/// The one config of a document, or those that it lists. The unknown fields below the top go into `unknown`. Those at
/// the top are passed on, since a `Tuning` has more fields than [`Typed`] and names what it lacks.
fn items(document: &Document, unknown: &mut Vec<String>) -> Result<Vec<Value>, Invalid> {
    let mut note = |field: &str| unknown.extend(field.contains('.').then(|| field.to_owned()));
    let (mut items, typed): (Vec<Value>, Vec<Typed>) = match document.value()? {
        Value::Null => return Ok(Vec::new()),
        Value::Array(items) => {
            (items, document.typed(|path| note(path.split_once('.').map_or("", |(_, field)| field)))?)
        }
        item => (vec![item], vec![document.typed(|path| note(&path))?]),
    };
    for (item, typed) in items.iter_mut().zip(typed) {
        let Some(fields) = item.as_object_mut() else { continue };
        let mut typed = json!(typed);
        for (key, field) in fields.iter_mut() {
            if let Some(spelled) = typed.get_mut(key) {
                *field = spelled.take();
            }
        }
        // A key with nothing after it is a field that is not set.
        fields.retain(|_, field| !field.is_null());
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Value> {
        Ok(json!(tunings("config.yaml", text.as_bytes())?))
    }

    #[test]
    fn text_keeps_its_spelling() -> Result<()> {
        for typed in ["8080", "true", "1.10", "0755", "012345678901", "NO", "on", "1234e56", "0x1F", "2024-01-02"] {
            let config = read_text(&format!("env:\n- {{name: A, value: {typed}}}\nnodeSelector: {{a: {typed}}}"))?;
            assert_eq!(config, json!([{"env": [{"name": "A", "value": typed}], "nodeSelector": {"a": typed}}]));
        }
        Ok(())
    }

    #[test]
    fn every_way_of_saving_gives_the_same_configs() -> Result<()> {
        let expected =
            json!([{"container": "a"}, {"resources": {"limits": {"cpu": "2"}}, "certificatesInInitContainers": true}]);
        for text in [
            "\u{feff}container: a\r\nenv:\r\n---\r\n---\r\nresources: {limits: {cpu: 2}}\r\ncertificatesInInitContainers: yes\r\n",
            "- container: a\n- resources: {limits: {cpu: '2'}}\n  certificatesInInitContainers: true",
            &format!("{expected:#}"),
        ] {
            assert_eq!(read_text(text)?, expected, "{text}");
        }
        Ok(())
    }

    #[test]
    fn a_mistake_at_any_depth_is_named() {
        for (text, words) in [
            ("envs: []", "unknown field envs"),
            ("resources:\n  limit: {memory: 1Gi}", "unknown field resources.limit"),
            ("- {}\n- env: [{name: A, valeu: b}]", "unknown field env.0.valeu"),
            ("\ntolerations: [{tolerationSeconds: soon}]", "config.yaml:2: tolerations[0].tolerationSeconds"),
        ] {
            let error = read_text(text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
