//! The last container of an unpack Job, which writes the bundle into the ConfigMaps that were made for it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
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
    /// The Secret that takes the files which hold Secrets. Upstream's catalog operator provides none
    #[arg(long, env = "BUNDLE_SECRET")]
    secret: Option<String>,
}

/// The packed files of a folder, by name. Links are followed, and a link that leads nowhere is an error.
fn pack_files(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let path = entry.path();
        let unreadable = || format!("cannot read {}", path.display());
        if fs::metadata(&path).with_context(unreadable)?.is_file() {
            let packed = fs::File::open(&path).and_then(unpacked::pack).with_context(unreadable)?;
            files.insert(entry.file_name().display().to_string(), packed);
        }
    }
    Ok(files)
}

fn encoded(entries: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, ByteString> {
    entries.into_iter().map(|(key, entry)| (key, ByteString(entry))).collect()
}

pub async fn run(args: Args) -> Result<()> {
    let mut parts = unpacked::split(unpacked::keyed(pack_files(&args.manifests_dir.join("manifests"))?))?;
    let metadata = fs::read(args.manifests_dir.join("metadata/annotations.yaml")).unwrap_or_default();
    let count = parts.len();
    let client = super::client().await?;
    if let Some(name) = &args.secret {
        let files = unpacked::take_secret_files(&mut parts, |json| serde_json::from_str(json));
        let api = Api::<Secret>::namespaced(client.clone(), &args.namespace);
        let mut secret = api.get(name).await.with_context(|| format!("cannot read Secret {name}"))?;
        secret.data = Some(encoded(files));
        api.replace(name, &Default::default(), &secret).await.with_context(|| format!("cannot write Secret {name}"))?;
    }
    let api = Api::<ConfigMap>::namespaced(client, &args.namespace);

    // The first ConfigMap is written last, since its annotations say that the bundle is whole.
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
        config_map.binary_data = Some(encoded(entries));
        if index == 0 {
            config_map.annotations_mut().extend(unpacked::annotations(&args.image, count, &metadata));
        }
        api.replace(&name, &Default::default(), &config_map)
            .await
            .with_context(|| format!("cannot write ConfigMap {name}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_linked_file_is_packed_or_named() -> Result<()> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("csv.yaml"), "kind: X")?;
        symlink("csv.yaml", folder.path().join("linked.yaml"))?;
        let files = pack_files(folder.path())?;
        assert_eq!(files["linked.yaml"], files["csv.yaml"]);

        symlink("gone.yaml", folder.path().join("dangling.yaml"))?;
        assert!(pack_files(folder.path()).is_err_and(|error| error.to_string().ends_with("dangling.yaml")));
        Ok(())
    }
}
