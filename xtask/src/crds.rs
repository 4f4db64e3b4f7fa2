//! `cargo xtask generate-crds`.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use testbed::paths::workspace;

const HEADER: &str = "# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.\n";

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a file is out of date.
    #[arg(long)]
    pub check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let sets = [
        (olm_api::crds(), &["deploy/crds/olm", "charts/olm-operator/files/crds"][..]),
        (olm_api::catalog_crds(), &["deploy/crds/olm/catalog", "charts/olm-operator/files/catalog-crds"]),
        (dns_api::crds(), &["deploy/crds/dns", "charts/dns-status-operator/files/crds"]),
        // No chart has these CRDs, because other software takes them as the sign of an OpenShift cluster.
        (dns_api::openshift_crds(), &["deploy/crds/openshift"]),
    ];
    // `None` for a file that should not be there.
    let mut wanted = BTreeMap::<PathBuf, Option<String>>::new();
    for (crds, folders) in sets {
        for folder in folders.iter().map(workspace) {
            for entry in fs::read_dir(&folder).into_iter().flatten() {
                let path = entry?.path();
                if path.is_file() {
                    wanted.insert(path, None);
                }
            }
            for crd in &crds {
                let yaml = format!("{HEADER}{}", serde_saphyr::to_string(crd)?);
                wanted.insert(folder.join(format!("{}.yaml", crd.name_any())), Some(yaml));
            }
        }
    }
    wanted.retain(|path, content| fs::read_to_string(path).ok() != *content);
    let stale: String = wanted.keys().map(|path| format!("\n  {}", path.display())).collect();
    ensure!(!args.check || stale.is_empty(), "run `cargo xtask generate-crds`, as these are out of date:{stale}");
    for (path, content) in wanted {
        println!("{} {}", if content.is_some() { "writing" } else { "removing" }, path.display());
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        match content {
            Some(yaml) => fs::write(path, yaml)?,
            None => fs::remove_file(path)?,
        }
    }
    Ok(())
}
