//! The last container of an unpack Job, which writes the bundle into the ConfigMaps that were made for it.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{Api, ResourceExt};
use olm_catalog::unpacked;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds manifests/ and metadata/
    #[arg(short, long = "manifestsdir", default_value = "/")]
    manifests_dir: PathBuf,
    #[arg(short, long)]
    namespace: String,
    #[arg(short, long = "configmapname")]
    config_map_name: String,
    /// The content is always compressed
    #[arg(short = 'z', long)]
    gzip: bool,
    /// The bundle's image
    #[arg(long, env = "CONTAINER_IMAGE")]
    image: String,
}

pub async fn run(args: Args) -> Result<()> {
    let folder = args.manifests_dir.join("manifests");
    let mut files = std::collections::BTreeMap::new();
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        if entry.path().is_file() {
            files.insert(entry.file_name().display().to_string(), unpacked::pack(fs::File::open(entry.path())?)?);
        }
    }
    let parts = unpacked::split(unpacked::keyed(files))?;
    let metadata = fs::read(args.manifests_dir.join("metadata/annotations.yaml")).unwrap_or_default();
    let (count, api) = (parts.len(), Api::<ConfigMap>::namespaced(crate::client().await?, &args.namespace));

    // The first is written last, since its annotations say that the bundle is whole.
    for (index, entries) in parts.into_iter().enumerate().rev() {
        let name = unpacked::part_name(&args.config_map_name, index);
        let mut config_map = match api.get(&name).await {
            Err(kube::Error::Api(status)) if index > 0 && matches!(status.code, 403 | 404) => {
                // The controller reads the number, makes that many, and starts the Job again.
                bail!("bundle files exceeded {} bytes limit; it needs {count} ConfigMaps", unpacked::MAX_BYTES)
            }
            outcome => outcome.with_context(|| format!("cannot read ConfigMap {name}"))?,
        };
        config_map.data = None;
        config_map.binary_data = Some(entries.into_iter().map(|(key, entry)| (key, ByteString(entry))).collect());
        if index == 0 {
            config_map.annotations_mut().extend(unpacked::annotations(&args.image, count, &metadata));
        }
        api.replace(&name, &Default::default(), &config_map)
            .await
            .with_context(|| format!("cannot write ConfigMap {name}"))?;
    }
    Ok(())
}
