//! The flags that say how catalogs and bundles are fetched.

use std::{path::PathBuf, sync::Arc};

use clap::{Args, ValueEnum};
use olm_images::{Capacity, Mirror, Policy};
use olm_sources::PullSettings;
use queueinformer::ObjectKey;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Pull {
    /// Through a pod for each catalog and a Job for each bundle
    Pods,
    /// By this process
    Direct,
}

#[derive(Args)]
#[command(next_help_heading = "Pulling")]
pub struct PullFlags {
    /// How catalogs and bundles are fetched. The flags below are for direct pulls
    #[arg(long, value_enum, default_value = "pods")]
    pull: Pull,
    /// A containers-policy.json that catalogs and bundles must meet. What it restricts is always pulled directly
    #[arg(long, value_name = "FILE")]
    signature_policy: Option<PathBuf>,
    /// A pull secret for the CatalogSources of the global namespace, which counts after their own
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = object_key)]
    pull_secret: Option<ObjectKey>,
    /// Other namespaces whose CatalogSources may use that pull secret
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',')]
    pull_secret_namespaces: Vec<String>,
    /// A PEM file of authorities to trust for registries, beside the system's
    #[arg(long, value_name = "FILE")]
    registry_ca: Option<PathBuf>,
    /// Where else to look, first, for the images of a registry or repository; may be repeated
    #[arg(long, value_name = "SOURCE=MIRROR", value_parser = mirror)]
    registry_mirror: Vec<Mirror>,
    /// A registry that speaks HTTP without TLS; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    plain_http_registry: Vec<String>,
    /// Where unpacked catalogs are kept [default: a folder in TMPDIR]
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// The most that they may come to
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    cache_size: u32,
    /// The most that all catalogs may keep in memory, however they are fetched
    #[arg(long, value_name = "MIB", default_value_t = 96)]
    catalog_memory: u32,
}

pub fn object_key(text: &str) -> Result<ObjectKey, &'static str> {
    let parts = text.split_once('/').filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty());
    parts.map(|(namespace, name)| ObjectKey::new(namespace, name)).ok_or("expected NAMESPACE/NAME")
}

fn mirror(text: &str) -> Result<Mirror, &'static str> {
    let parts = text.split_once('=').filter(|(source, mirror)| !source.is_empty() && !mirror.is_empty());
    parts.map(|(source, mirror)| Mirror::new(source.into(), vec![mirror.into()])).ok_or("expected SOURCE=MIRROR")
}

impl PullFlags {
    /// Fails if the signature policy cannot be read, since the process must not start without it.
    pub fn into_settings(self, global_namespace: &str) -> anyhow::Result<PullSettings> {
        Ok(PullSettings {
            is_direct: self.pull == Pull::Direct,
            global_namespace: global_namespace.to_owned(),
            global_secret: self.pull_secret,
            secret_namespaces: self.pull_secret_namespaces.iter().map(|name| name.trim().to_owned()).collect(),
            signature_policy: self.signature_policy.as_deref().map(Policy::read).transpose()?.map(Arc::new),
            ca_file: self.registry_ca,
            mirrors: self.registry_mirror,
            plain_http_registries: self.plain_http_registry,
            capacity: Capacity {
                cache_folder: self.cache_dir.unwrap_or(Capacity::default().cache_folder),
                cache_bytes: u64::from(self.cache_size) << 20,
                catalog_memory_bytes: u64::from(self.catalog_memory) << 20,
            },
        })
    }
}
