//! Archives of the command line, and the manifest by which krew installs them as `kubectl olm`.

use std::{fs, path::Path};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use testbed::paths;

use super::{Build, checksum};
use crate::image::VERSION;

const PROGRAM: &str = "olm-operator";

pub fn release(builds: &[Build], dependencies: &str, url: &str, files: &Path, compression: Compression) -> Result<()> {
    let mut platforms = Vec::new();
    for Build { architecture, folder, .. } in builds {
        let name = format!("{PROGRAM}-{VERSION}-linux-{architecture}.tar.gz");
        let mut archive = tar::Builder::new(GzEncoder::new(fs::File::create(files.join(&name))?, compression));
        for (path, mode, content) in [
            (PROGRAM, 0o755, fs::read(folder.join(PROGRAM))?),
            ("LICENSE", 0o644, fs::read(paths::workspace("LICENSE"))?),
            ("dependencies.tsv", 0o644, dependencies.into()),
        ] {
            let mut header = tar::Header::new_gnu();
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, path, &content[..])?;
        }
        archive.into_inner()?.finish()?;
        platforms.push(json!({
            "selector": {"matchLabels": {"os": "linux", "arch": architecture}},
            "uri": format!("{url}/{name}"),
            "sha256": checksum(&files.join(&name))?,
            "bin": PROGRAM,
        }));
    }
    let plugin = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "olm"},
        "spec": {"version": format!("v{VERSION}"), "shortDescription": "Find, install and upgrade operators", "platforms": platforms},
    });
    Ok(fs::write(files.join("olm.yaml"), serde_saphyr::to_string(&plugin)?)?)
}
