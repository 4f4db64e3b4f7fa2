//! Archives of the two command lines, and the manifests by which krew installs them as `kubectl olm` and
//! `kubectl dns-status`.

use std::{fs, path::Path};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use testbed::paths;

use super::{Build, checksum};
use crate::image::VERSION;

struct Plugin {
    program: &'static str,
    /// The word after `kubectl`.
    name: &'static str,
    description: &'static str,
}

const PLUGINS: [Plugin; 2] = [
    Plugin { program: "olm-operator", name: "olm", description: "Find, install and upgrade operators" },
    Plugin {
        program: "dns-status-operator",
        name: "dns-status",
        description: "Explain why a pod cannot resolve names",
    },
];

pub fn release(builds: &[Build], dependencies: &str, url: &str, files: &Path, compression: Compression) -> Result<()> {
    PLUGINS.iter().try_for_each(|plugin| release_plugin(plugin, builds, dependencies, url, files, compression))
}

fn release_plugin(
    plugin: &Plugin,
    builds: &[Build],
    dependencies: &str,
    url: &str,
    files: &Path,
    compression: Compression,
) -> Result<()> {
    let program = plugin.program;
    let mut platforms = Vec::new();
    for Build { architecture, folder, .. } in builds {
        let name = format!("{program}-{VERSION}-linux-{architecture}.tar.gz");
        let mut archive = tar::Builder::new(GzEncoder::new(fs::File::create(files.join(&name))?, compression));
        for (path, mode, content) in [
            (program, 0o755, fs::read(folder.join(program))?),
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
            "bin": program,
        }));
    }
    let manifest = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": plugin.name},
        "spec": {"version": format!("v{VERSION}"), "shortDescription": plugin.description, "platforms": platforms},
    });
    Ok(fs::write(files.join(format!("{}.yaml", plugin.name)), serde_saphyr::to_string(&manifest)?)?)
}
