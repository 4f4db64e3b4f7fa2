//! A chart whose values name the released image, and the plain manifest that it renders to.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use container_image::Reference;
use testbed::{Tool, output, paths};
use tokio::process::Command;

use super::Build;
use crate::{image::VERSION, manifests};

pub async fn release(name: &str, image: &Reference, digest: &str, builds: &[Build], files: &Path) -> Result<()> {
    let source = paths::workspace("charts").join(name);
    let scratch = tempfile::tempdir()?;
    let chart = scratch.path().join(name);
    for entry in ignore::Walk::new(&source) {
        let path = entry?.into_path();
        let copy = chart.join(path.strip_prefix(&source)?);
        if path.is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            fs::copy(&path, copy)?;
        }
    }
    let repository = format!("{}/{}", image.registry(), image.repository());
    let values = pinned(&fs::read_to_string(chart.join("values.yaml"))?, &repository, digest, builds)?;
    fs::write(chart.join("values.yaml"), values)?;

    let helm = Tool::Helm.path().await?;
    output(Command::new(&helm).arg("package").arg(&chart).arg("--destination").arg(files)).await?;
    let charts =
        format!("oci://{}/charts", repository.strip_suffix(&format!("/{name}")).context("the image has another name")?);
    let mut push = Command::new(&helm);
    push.arg("push").arg(files.join(format!("{name}-{VERSION}.tgz"))).arg(&charts);
    output(push.args(container_image::is_loopback(image.registry()).then_some("--plain-http"))).await?;
    println!("pushed {charts}/{name}:{VERSION}");

    manifests::write_release(name, &chart, files).await
}

/// The values are edited as text, since their comments are what `helm show values` has to offer.
fn pinned(values: &str, repository: &str, digest: &str, builds: &[Build]) -> Result<String> {
    let mut lines = Vec::new();
    let mut edits = 0;
    for line in values.lines().filter(|line| !line.contains("since no image is published")) {
        let indent = &line[..line.len() - line.trim_start().len()];
        match (line.trim_start(), builds) {
            (r#"repository: """#, _) => lines.push(format!("{indent}repository: {repository:?}")),
            (r#"digest: """#, _) => lines.push(format!("{indent}digest: {digest:?}")),
            ("kubernetes.io/os: linux", [only]) => {
                lines.push(format!("{line}\n{indent}kubernetes.io/arch: {}", only.architecture))
            }
            _ => lines.push(line.to_owned()),
        }
        edits += usize::from(matches!(line.trim_start(), r#"repository: """# | r#"digest: """#));
    }
    ensure!(edits == 2, "the chart's values do not have one empty repository and one empty digest");
    Ok(lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_of_one_architecture_selects_its_nodes() -> Result<()> {
        let builds =
            super::super::ARCHITECTURES.map(|(target, architecture)| Build { target, architecture, folder: "".into() });
        for name in crate::image::OPERATORS {
            let values = fs::read_to_string(paths::workspace("charts").join(name).join("values.yaml"))?;
            for (builds, selected) in [(&builds[..1], Some("amd64")), (&builds[..], None)] {
                let values: serde_json::Value =
                    serde_saphyr::from_str(&pinned(&values, "r.example/a", "sha256:0", builds)?)?;
                assert_eq!(values["nodeSelector"]["kubernetes.io/arch"].as_str(), selected, "{name}");
                assert_eq!([&values["image"]["repository"], &values["image"]["digest"]], ["r.example/a", "sha256:0"]);
            }
        }
        Ok(())
    }
}
