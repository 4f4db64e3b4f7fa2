//! `cargo xtask manifests`: the plain manifests in `deploy/`, rendered from the charts.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use testbed::{Tool, output, paths};
use tokio::process::Command;

/// No image is published, so the manifests name a host that cannot exist.
const REGISTRY: &str = "registry.invalid";

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a file is out of date.
    #[arg(long)]
    pub check: bool,
}

pub async fn run(args: &Args) -> Result<()> {
    // The global group has a file of its own, since deleting its namespace would delete the operators in it.
    let files = [
        ("olm-operator", with_namespace("olm-operator", &["--set=globalOperatorGroup.create=false"]).await?),
        ("global-operators", render("olm-operator", &["--show-only=templates/global-operators.yaml"]).await?),
        ("dns-status-operator", with_namespace("dns-status-operator", &[]).await?),
    ];
    for (name, documents) in files {
        let file = format!("deploy/{name}.yaml");
        let wanted =
            format!("# Rendered from charts/ by `cargo xtask manifests`. See docs/how-to/install.md.\n{documents}");
        if args.check {
            let found = fs::read_to_string(paths::workspace(&file)).unwrap_or_default();
            ensure!(found.lines().eq(wanted.lines()), "{file} is out of date: run `cargo xtask manifests`");
        } else {
            fs::write(paths::workspace(&file), wanted)?;
        }
    }
    Ok(())
}

/// Writes the plain manifests of a released chart into `files`. The CRDs have a file of their own, because to delete
/// them deletes every object of theirs, and `kubectl delete -f` on the operator's manifest must not do that.
pub async fn write_release(name: &str, chart: &Path, files: &Path) -> Result<()> {
    let crds = render_folder(name, chart, &["--show-only=templates/crds.yaml"]).await?;
    fs::write(files.join(format!("{name}-crds.yaml")), crds)?;

    let mut args = vec!["--set=crds.install=false"];
    if name == "olm-operator" {
        // To delete the group's namespace would delete the operators in it. `install` makes a group where one is
        // needed.
        args.push("--set=globalOperatorGroup.create=false");
    }
    let manifest = namespace(name) + &render_folder(name, chart, &args).await?;
    Ok(fs::write(files.join(format!("{name}-install.yaml")), manifest)?)
}

async fn with_namespace(chart: &str, args: &[&str]) -> Result<String> {
    Ok(namespace(chart) + &render(chart, args).await?)
}

/// The namespace that a chart's objects go into.
fn namespace(chart: &str) -> String {
    format!(
        "---
apiVersion: v1
kind: Namespace
metadata:
  name: {chart}
  labels:
    pod-security.kubernetes.io/enforce: restricted
"
    )
}

/// The chart's objects in a namespace of its name, less the marks of a Helm release.
async fn render(chart: &str, args: &[&str]) -> Result<String> {
    // The CRDs are applied first, from `deploy/crds`.
    let own = ["--set=crds.install=false", &format!("--set=image.repository={REGISTRY}/{chart}")];
    render_folder(chart, &paths::workspace("charts").join(chart), &[&own, args].concat()).await
}

/// [`render`] for a chart in any folder, with the image that the chart's values name.
async fn render_folder(chart: &str, folder: &Path, args: &[&str]) -> Result<String> {
    let mut helm = Command::new(Tool::Helm.path().await?);
    helm.args(["template", chart, "--namespace", chart, "--no-hooks", "--kube-version=1.34.0"]).arg(folder);
    let rendered = output(helm.args(args)).await?;
    let of_helm = ["# Source:", "helm.sh/chart:", "app.kubernetes.io/managed-by:"];
    let kept = |line: &&str| !line.trim().is_empty() && !of_helm.iter().any(|mark| line.trim_start().starts_with(mark));
    Ok(rendered.lines().filter(kept).flat_map(|line| [line, "\n"]).collect())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn the_committed_manifests_match_the_charts() -> anyhow::Result<()> {
        super::run(&super::Args { check: true }).await
    }
}
