//! Parses a bundle from the ConfigMaps that it was unpacked into.
//!
//! One bundle is parsed at a time. The result is kept for a short while, since its review, its steps and its run follow
//! each other, and since many namespaces can want one bundle at once.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use olm_catalog::unpacked;
use olm_install::{Object, folded};
use olm_subscription_plan::BundleFault;
use parking_lot::Mutex;
use reconciler::{Reader, Target, found};
use serde_json::Value;
use tokio::{sync::MutexGuard, task::spawn_blocking};

const CSV: &str = "ClusterServiceVersion";
const KEPT_FOR: Duration = Duration::from_secs(20);
const MOST_KEPT: usize = 2;

static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
/// By the UID and the revision of the first ConfigMap, which is written last.
static PARSED: Mutex<Vec<(String, Arc<Manifests>)>> = Mutex::new(Vec::new());

/// Why a bundle could not be read.
#[derive(Debug)]
pub enum ReadError {
    Transient(anyhow::Error),
    InvalidBundle(String),
}

impl From<String> for ReadError {
    fn from(fault: String) -> Self {
        Self::InvalidBundle(fault)
    }
}

impl From<reconciler::Error> for ReadError {
    fn from(error: reconciler::Error) -> Self {
        Self::Transient(error.into())
    }
}

impl From<tokio::task::JoinError> for ReadError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Transient(error.into())
    }
}

impl From<anyhow::Error> for ReadError {
    fn from(error: anyhow::Error) -> Self {
        Self::Transient(error)
    }
}

impl From<ReadError> for BundleFault {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Transient(error) => Self::Unavailable(format!("{error:#}")),
            ReadError::InvalidBundle(fault) => Self::Invalid(fault),
        }
    }
}

/// What a bundle's files hold.
pub struct Manifests {
    /// The CSV comes first.
    pub objects: Vec<Object>,
    pub hash: String,
    /// The digest of the bundle's image, if the process has pulled the image itself.
    pub digest: Option<String>,
    pub warnings: Vec<String>,
    /// The number of the bundle's ConfigMaps, if those ConfigMaps still hold a Secret.
    pub exposed_in: Option<usize>,
}

/// Waits until no other bundle is being parsed.
pub async fn turn() -> MutexGuard<'static, ()> {
    TURN.lock().await
}

pub async fn read(reader: &Reader, namespace: &str, name: &str) -> Result<Arc<Manifests>, ReadError> {
    let target = |index| Target::of::<ConfigMap>(namespace, &unpacked::part_name(name, index));
    let _turn = turn().await;
    let first = decode_config_map(&target(0), reader.get_metadata(&target(0)).await)?;
    if let Some((_, parsed)) = PARSED.lock().iter().find(|(key, _)| *key == key_of(&first)) {
        return Ok(parsed.clone());
    }
    let first = decode_config_map(&target(0), reader.get(&target(0)).await)?;
    let key = key_of(&first);
    let count = unpacked::stated_parts(first.annotations());
    let digest = first.annotations().get(olm_sources::DIGEST).cloned();
    let mut config_maps = vec![first];
    for index in 1..count {
        config_maps.push(decode_config_map(&target(index), reader.get(&target(index)).await)?);
    }
    let is_encoded = config_maps.iter().any(|it| it.annotations().contains_key(unpacked::ENCODING));
    let mut entries = Vec::new();
    for config_map in config_maps {
        entries.extend(config_map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes())));
        entries.extend(config_map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)));
    }
    let mut files = unpacked::join(entries);
    // No packed file is empty, so an empty entry stands for a file that is kept in the Secret.
    let has_secret = is_encoded && files.values().any(Vec::is_empty);
    if has_secret {
        let mut kept = super::secrets::read(reader, namespace, name).await?;
        for (key, file) in files.iter_mut().filter(|(_, file)| file.is_empty()) {
            *file = kept.remove(key).unwrap_or_default();
        }
    }
    let mut parsed = spawn_blocking(move || parse(&files, is_encoded)).await??;
    parsed.digest = digest;
    if is_encoded && !has_secret && parsed.objects.iter().any(|object| object.kind() == "Secret") {
        parsed.exposed_in = Some(count);
    }
    let parsed = Arc::new(parsed);
    keep(key, parsed.clone());
    Ok(parsed)
}

fn key_of(config_map: &ConfigMap) -> String {
    format!("{}/{}", config_map.uid().unwrap_or_default(), config_map.resource_version().unwrap_or_default())
}

fn decode_config_map(target: &Target, reply: Result<String, reconciler::Error>) -> Result<ConfigMap, ReadError> {
    /// A reply of metadata has another `kind`, which the type of a ConfigMap would refuse.
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        metadata: kube::api::ObjectMeta,
        data: Option<std::collections::BTreeMap<String, String>>,
        binary_data: Option<std::collections::BTreeMap<String, k8s_openapi::ByteString>>,
    }
    let json = found(reply)?.ok_or_else(|| format!("error finding unpacked bundle configmap: there is no {target}"))?;
    let Fields { metadata, data, binary_data } = serde_json::from_str(&json).map_err(reconciler::Error::from)?;
    Ok(ConfigMap { metadata, data, binary_data, immutable: None })
}

fn keep(key: String, parsed: Arc<Manifests>) {
    let mut kept = PARSED.lock();
    if kept.len() == MOST_KEPT {
        kept.remove(0);
    }
    kept.push((key.clone(), parsed));
    tokio::spawn(async move {
        tokio::time::sleep(KEPT_FOR).await;
        PARSED.lock().retain(|(other, _)| *other != key);
    });
}

fn parse(files: &super::secrets::Files, is_encoded: bool) -> Result<Manifests, String> {
    let unpacked::Manifests { mut objects, mut warnings, .. } =
        unpacked::decode(files, is_encoded, folded::parse).map_err(|error| error.to_string())?;
    let has_text = |object: &Value, key: &str| object[key].as_str().is_some_and(|text| !text.is_empty());
    let is_csv = |object: &Value| {
        object["kind"] == CSV || (!has_text(object, "kind") && object["spec"].get("install").is_some())
    };
    objects.sort_by_key(|object| !is_csv(object));
    let csv = objects.first().filter(|first| is_csv(first)).ok_or(format!("the bundle has no {CSV}"))?;
    for (key, field) in [("apiVersion", "APIVersion"), ("kind", "Kind")] {
        if !has_text(csv, key) {
            return Err(format!("bundle CSV {} missing {field}", csv["metadata"]["name"].as_str().unwrap_or_default()));
        }
    }
    let before = objects.len();
    objects.retain(|object| has_text(object, "kind"));
    if objects.len() < before {
        warnings.push(format!("{} file(s) with no kind are left out", before - objects.len()));
    }
    let hashes: String = objects.iter().map(|it| olm_api::hash::base62_sha224(it.to_string())).collect();
    Ok(Manifests {
        objects: decode(objects)?,
        hash: olm_api::hash::base62_sha224(hashes),
        warnings,
        digest: None,
        exposed_in: None,
    })
}

/// Decodes manifests, with the small repairs that Go's types make for upstream.
pub fn decode(mut manifests: Vec<Value>) -> Result<Vec<Object>, String> {
    manifests.iter_mut().filter(|it| it["kind"] != "CustomResourceDefinition").for_each(olm_bundle::forgive);
    let objects: Result<_, _> = manifests.into_iter().map(serde_json::from_value).collect();
    // serde's own text quotes the offending value, which may be a Secret's.
    objects.map_err(|_: serde_json::Error| {
        "an object cannot be decoded, since its metadata is missing or malformed".into()
    })
}
