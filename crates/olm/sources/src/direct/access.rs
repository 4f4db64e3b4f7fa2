//! The credentials, mirrors, authorities and policies with which a source's images are pulled.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use container_image::Logins;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use olm_api::catalog_source::CatalogSource;
use olm_images::{Holder, Owner, Policy, RegistryOptions, SignatureRule};
use parking_lot::RwLock;
use queueinformer::ObjectKey;

use super::openshift::{self, ClusterConfig};
use crate::PullSettings;

/// What the pull secrets of one source may come to. They stay in memory for as long as the source is polled.
const SECRET_BYTES: usize = 256 << 10;
/// An empty entry takes twenty times its text once it is parsed.
const SECRET_ENTRIES: usize = 256;

const ADVICE: &str = "check the name, and the pull secrets in the source's spec.secrets";
const ADVICE_WITHOUT_GLOBAL_SECRET: &str = "check the name, and the pull secrets in the source's spec.secrets. The \
    global pull secret counts only in the global namespace and in those that --pull-secret-namespaces lists";

pub struct Access {
    client: Client,
    settings: PullSettings,
    cluster: RwLock<Arc<ClusterConfig>>,
}

impl Access {
    pub fn new(client: Client, settings: PullSettings) -> Self {
        Self { client, settings, cluster: RwLock::default() }
    }

    /// Takes in what OpenShift says of images, and returns whether that has changed.
    pub fn set_cluster_config(&self, config: ClusterConfig) -> bool {
        let mut known = self.cluster.write();
        if **known == config {
            return false;
        }
        *known = Arc::new(config);
        true
    }

    pub fn cluster_config(&self) -> Arc<ClusterConfig> {
        self.cluster.read().clone()
    }

    pub fn holder(&self, source: &CatalogSource) -> Holder {
        Holder { source: source.metadata.uid.clone().unwrap_or_default(), owner: self.owner(source) }
    }

    pub fn owner(&self, source: &CatalogSource) -> Owner {
        match source.metadata.namespace.as_deref().unwrap_or_default() {
            namespace if namespace == self.settings.global_namespace => Owner::Admin,
            namespace => Owner::Tenant(namespace.to_owned()),
        }
    }

    /// The rule for an image of a source in this namespace.
    pub fn signature_rule(&self, namespace: &str, image: &str) -> SignatureRule {
        SignatureRule::of(image, &self.policies(&self.cluster.read(), namespace, image))
    }

    /// The admin's policy, the cluster's, and the namespace's.
    fn policies(&self, cluster: &ClusterConfig, namespace: &str, image: &str) -> Vec<Arc<Policy>> {
        let mut policies: Vec<_> = self.settings.signature_policy.iter().chain(cluster.policies()).cloned().collect();
        policies.extend(cluster.namespace_policy(namespace, image));
        policies
    }

    /// How to pull this image for this source.
    pub async fn options(&self, source: &CatalogSource, image: &str) -> Result<RegistryOptions> {
        let cluster = self.cluster_config();
        let mut options = RegistryOptions {
            ca_file: self.settings.ca_file.clone(),
            plain_http_registries: self.settings.plain_http_registries.clone(),
            mirrors: self.settings.mirrors.iter().chain(&cluster.mirrors).cloned().collect(),
            logins: Some(self.logins(source, &cluster).await?),
            policies: self.policies(&cluster, source.metadata.namespace.as_deref().unwrap_or_default(), image),
            ..RegistryOptions::default()
        };
        if let Some(name) = &cluster.authorities_config_map {
            let config_map =
                Api::<ConfigMap>::namespaced(self.client.clone(), openshift::NAMESPACE).get_opt(name).await;
            let config_map =
                config_map.with_context(|| format!("cannot read ConfigMap {}/{name}", openshift::NAMESPACE))?;
            // A ConfigMap's key can hold no colon, so two dots stand before a port.
            let entries = config_map.and_then(|config_map| config_map.data).into_iter().flatten();
            options.registry_authorities = Arc::new(entries.map(|(key, pem)| (key.replace("..", ":"), pem)).collect());
        }
        Ok(options)
    }

    /// As the kubelet does, we pass over a Secret that does not exist or is no pull secret.
    async fn logins(&self, source: &CatalogSource, cluster: &ClusterConfig) -> Result<Logins> {
        let namespace = source.metadata.namespace.as_deref().unwrap_or_default();
        let global_secret = self.settings.global_secret.clone().or(cluster.pull_secret());
        // Whoever can make a source can read what it pulls, so the global secret would open every private image to them.
        let may_use_global_secret =
            namespace == self.settings.global_namespace || self.settings.secret_namespaces.contains(namespace);
        let is_withheld = global_secret.is_some() && !may_use_global_secret;
        let mut logins = Logins::new(if is_withheld { ADVICE_WITHOUT_GLOBAL_SECRET } else { ADVICE });

        let mut bytes = 0;
        for name in source.spec.secrets.iter().filter(|name| olm_api::validity::is_dns_subdomain(name)) {
            bytes += self.add_secret(&mut logins, &ObjectKey::new(namespace, name)).await?;
            ensure!(bytes <= SECRET_BYTES, "its pull secrets have more than {} KiB together", SECRET_BYTES >> 10);
            ensure!(logins.entries() <= SECRET_ENTRIES, "its pull secrets have more than {SECRET_ENTRIES} entries");
        }
        if let Some(key) = global_secret.filter(|_| may_use_global_secret) {
            self.add_secret(&mut logins, &key).await?;
        }
        Ok(logins)
    }

    /// Returns the size of what it has added.
    async fn add_secret(&self, logins: &mut Logins, key: &ObjectKey) -> Result<usize> {
        let secret = Api::<Secret>::namespaced(self.client.clone(), key.namespace()).get_opt(key.name()).await;
        let secret = secret.with_context(|| format!("cannot read Secret {key}"))?;
        let data = secret.and_then(|secret| secret.data).unwrap_or_default();
        let config = data.get(".dockerconfigjson").filter(|json| logins.add_config(&json.0));
        let added = config.or_else(|| data.get(".dockercfg").filter(|json| logins.add_dockercfg(&json.0)));
        Ok(added.map_or(0, |json| json.0.len()))
    }
}
