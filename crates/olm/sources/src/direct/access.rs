//! The credentials and mirrors with which a source's images are pulled.

use std::time::Duration;

use anyhow::Context;
use container_image::{Logins, Mirror, RegistryOptions};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::Direct;

/// How long OpenShift's mirror sets are trusted, and how long after a pull has failed.
const MIRRORS_FRESH: Duration = Duration::from_secs(3600);
const MIRRORS_FRESH_AFTER_FAILURE: Duration = Duration::from_secs(300);

/// The group, version, kind and plural of each kind of mirror set, its field, and whether it is for digests.
const MIRROR_SETS: [([&str; 4], &str, bool); 3] = [
    (["config.openshift.io", "v1", "ImageDigestMirrorSet", "imagedigestmirrorsets"], "imageDigestMirrors", true),
    (["config.openshift.io", "v1", "ImageTagMirrorSet", "imagetagmirrorsets"], "imageTagMirrors", false),
    (
        ["operator.openshift.io", "v1alpha1", "ImageContentSourcePolicy", "imagecontentsourcepolicies"],
        "repositoryDigestMirrors",
        true,
    ),
];

pub struct Access {
    client: Client,
    settings: Direct,
    mirror_sets: Mutex<Option<(Instant, Vec<Mirror>)>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MirrorEntry {
    source: String,
    mirrors: Vec<String>,
    mirror_source_policy: String,
}

impl Access {
    pub fn new(client: Client, settings: Direct) -> Self {
        Self { client, settings, mirror_sets: Mutex::default() }
    }

    /// Secrets come from the source's own namespace only, and from the global one that the admin has named. One that
    /// does not exist is passed over, as the kubelet passes it over.
    pub async fn options(
        &self,
        namespace: &str,
        secrets: &[String],
        has_failed: bool,
    ) -> anyhow::Result<RegistryOptions> {
        let own = secrets
            .iter()
            .filter(|name| olm_api::validity::is_dns_subdomain(name))
            .map(|name| (namespace, name.as_str()));
        let mut configs = Vec::new();
        for (namespace, name) in own.chain(self.settings.global_secret.iter().map(|key| (key.namespace(), key.name())))
        {
            let secret = Api::<Secret>::namespaced(self.client.clone(), namespace).get_opt(name).await;
            let Some(secret) = secret.with_context(|| format!("cannot read Secret {namespace}/{name}"))? else {
                continue;
            };
            configs
                .push(docker_config(&secret).with_context(|| format!("Secret {namespace}/{name} is no pull secret"))?);
        }
        let mut options = RegistryOptions::default();
        options.logins = Some(Logins::new(configs));
        options.ca_file.clone_from(&self.settings.ca_file);
        options.plain_http_registries.clone_from(&self.settings.plain_http_registries);
        options.mirrors = [self.settings.mirrors.clone(), self.mirror_sets(has_failed).await?].concat();
        Ok(options)
    }

    async fn mirror_sets(&self, has_failed: bool) -> anyhow::Result<Vec<Mirror>> {
        let mut known = self.mirror_sets.lock().await;
        let fresh = if has_failed { MIRRORS_FRESH_AFTER_FAILURE } else { MIRRORS_FRESH };
        if let Some((_, mirrors)) = known.as_ref().filter(|(read, _)| read.elapsed() < fresh) {
            return Ok(mirrors.clone());
        }
        let mut mirrors = Vec::new();
        for ([group, version, kind, plural], field, is_for_digests) in MIRROR_SETS {
            let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
            let sets =
                match Api::<DynamicObject>::all_with(self.client.clone(), &resource).list(&Default::default()).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => continue,
                    sets => sets.with_context(|| format!("cannot list the {plural}"))?,
                };
            for entry in sets
                .iter()
                .flat_map(|set| Vec::<MirrorEntry>::deserialize(&set.data["spec"][field]).unwrap_or_default())
            {
                let mut mirror = Mirror::new(entry.source, entry.mirrors);
                (mirror.serves_digests, mirror.serves_tags) = (is_for_digests, !is_for_digests);
                mirror.hides_source = entry.mirror_source_policy == "NeverContactSource";
                mirrors.push(mirror);
            }
        }
        Ok(known.insert((Instant::now(), mirrors)).1.clone())
    }
}

/// The parser's error is dropped, since it may quote the Secret.
fn docker_config(secret: &Secret) -> Option<Value> {
    let parse = |key| serde_json::from_slice::<Value>(&secret.data.as_ref()?.get(key)?.0).ok();
    parse(".dockerconfigjson").or_else(|| Some(json!({"auths": parse(".dockercfg")?})))
}
