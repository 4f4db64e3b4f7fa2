//! Keeps a bundle's Secrets out of InstallPlans and ConfigMaps, both of which the role `view` can read.
//!
//! | The bundle | Its Secrets are kept in | What stands in their place |
//! |---|---|---|
//! | is unpacked | a Secret with the name of its ConfigMap, which owns it | an empty entry for each such file |
//! | is inline | one Secret for each, which the CatalogSource owns | a [`SecretReference`] in the step |

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Api, Client, Resource, ResourceExt, api::PostParams};
use olm_api::{catalog_source::CatalogSource, hash, install_plan::Step, names};
use olm_catalog::unpacked::{self, SECRET_TYPE};
use olm_install::folded;
use olm_subscription_plan::view::shows_a_secret;
use reconciler::{Reader, Target, found};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stored::ReadError;

const MANIFEST: &str = "manifest";

/// The packed files of a bundle, by their keys in its ConfigMap.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What a step has in place of a Secret's manifest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretReference {
    pub secret_namespace: String,
    secret_name: String,
}

impl SecretReference {
    pub fn of(manifest: &str) -> Option<Self> {
        serde_json::from_str(manifest).ok()
    }

    pub async fn manifest(&self, reader: &Reader) -> Result<String, ReadError> {
        let mut files = read(reader, &self.secret_namespace, &self.secret_name).await?;
        Ok(String::from_utf8_lossy(&files.remove(MANIFEST).unwrap_or_default()).into_owned())
    }
}

/// Stores the files that were taken out of a ConfigMap, which has to exist.
pub async fn keep_files(client: &Client, namespace: &str, name: &str, files: Files) -> Result<()> {
    let owner = owner(Api::<ConfigMap>::namespaced(client.clone(), namespace), name).await?;
    store(client, namespace, name, owner, files).await
}

/// Moves the Secrets out of ConfigMaps that upstream's extractor or an earlier release has filled.
pub async fn move_files(client: &Client, namespace: &str, name: &str, count: usize) -> Result<()> {
    let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let mut config_maps = Vec::new();
    let mut parts = Vec::new();
    for index in 0..count {
        let mut config_map = api.get(&unpacked::part_name(name, index)).await?;
        parts.push(config_map.binary_data.take().into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect());
        config_maps.push(config_map);
    }
    let (parts, files) = tokio::task::spawn_blocking(move || {
        let files = unpacked::take_secret_files(&mut parts, folded::parse);
        (parts, files)
    })
    .await?;
    if files.is_empty() {
        return Ok(());
    }
    keep_files(client, namespace, name, files).await?;
    for (mut config_map, entries) in config_maps.into_iter().zip(parts) {
        config_map.binary_data = Some(encoded(entries));
        api.replace(&config_map.name_any(), &post(), &config_map).await?;
    }
    Ok(())
}

/// Puts references in the place of the Secrets that steps have inline.
pub async fn move_steps(client: &Client, steps: &mut [Step]) -> Result<()> {
    for Step { resolving, resource, .. } in steps.iter_mut().filter(|step| shows_a_secret(step)) {
        let namespace = &resource.source_namespace;
        let owner = owner(Api::<CatalogSource>::namespaced(client.clone(), namespace), &resource.source_name).await?;
        // Anybody with the role `view` can read this name. The hash reveals the manifest only to a guess of every byte.
        let digest = hash::base62_sha224(json!([owner.uid, resolving, resource.manifest]).to_string());
        let name = format!("bundle-{}", digest.to_lowercase());
        let files = Files::from([(MANIFEST.to_owned(), resource.manifest.clone().into_bytes())]);
        store(client, namespace, &name, owner, files).await?;
        resource.manifest =
            json!(SecretReference { secret_namespace: namespace.clone(), secret_name: name }).to_string();
    }
    Ok(())
}

/// The files in one of the Secrets that this module makes.
pub async fn read(reader: &Reader, namespace: &str, name: &str) -> Result<Files, ReadError> {
    let target = Target::of::<Secret>(namespace, name);
    let json = if olm_api::validity::is_dns_subdomain(name) { found(reader.get(&target).await)? } else { None };
    let secret = json.map(|json| serde_json::from_str::<Secret>(&json)).transpose().map_err(reconciler::Error::from)?;
    let Some(secret) = secret.filter(|secret| secret.type_.as_deref() == Some(SECRET_TYPE)) else {
        let remedy = "delete the InstallPlan, and the ConfigMap of that name if there is one";
        return Err(format!("the {target} with the bundle's Secrets is missing; {remedy}").into());
    };
    Ok(secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect())
}

async fn owner<K>(api: Api<K>, name: &str) -> Result<OwnerReference>
where
    K: Resource<DynamicType = ()> + Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let uid = api.get_metadata(name).await?.metadata.uid.unwrap_or_default();
    Ok(names::owner_reference(&K::api_version(&()), &K::kind(&()), name, &uid))
}

async fn store(client: &Client, namespace: &str, name: &str, owner: OwnerReference, files: Files) -> Result<()> {
    let api = Api::<Secret>::namespaced(client.clone(), namespace);
    let metadata = ObjectMeta { name: Some(name.into()), owner_references: Some(vec![owner]), ..ObjectMeta::default() };
    let mut secret =
        Secret { metadata, type_: Some(SECRET_TYPE.into()), data: Some(encoded(files)), ..Secret::default() };
    match api.get_opt(name).await? {
        None => drop(api.create(&post(), &secret).await?),
        Some(live) if live.type_ != secret.type_ => bail!("the Secret {namespace}/{name} is somebody else's"),
        Some(live) if live.data == secret.data && live.owner_references() == secret.owner_references() => {}
        Some(live) => {
            secret.metadata.resource_version = live.metadata.resource_version;
            api.replace(name, &post(), &secret).await?;
        }
    }
    Ok(())
}

fn post() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(crate::FIELD_MANAGER.into()) }
}

fn encoded(files: Files) -> BTreeMap<String, ByteString> {
    files.into_iter().map(|(key, bytes)| (key, ByteString(bytes))).collect()
}
