//! The flags that say how catalogs and bundles are fetched.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use olm_sources::{Direct, Mirror};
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
    /// A pull secret that counts for every CatalogSource, after its own
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = object_key)]
    pull_secret: Option<ObjectKey>,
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
    pub fn into_settings(self) -> Option<Direct> {
        let mut direct = Direct::default();
        direct.global_secret = self.pull_secret;
        direct.ca_file = self.registry_ca;
        direct.mirrors = self.registry_mirror;
        direct.plain_http_registries = self.plain_http_registry;
        direct.cache_folder = self.cache_dir.unwrap_or(direct.cache_folder);
        direct.cache_bytes = u64::from(self.cache_size) << 20;
        (self.pull == Pull::Direct).then_some(direct)
    }
}
