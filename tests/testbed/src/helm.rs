//! Real Helm, on the charts of this checkout.

use anyhow::Result;
use serde_json::Value;

use crate::{Cluster, Tool, output, paths};

impl Cluster {
    /// The release of a chart in `charts/`. The release and its namespace have the chart's name.
    pub fn release<'a>(&'a self, chart: &'a str) -> Release<'a> {
        Release { cluster: self, chart }
    }
}

/// A Helm release, which need not be installed yet. Each call returns what Helm printed.
pub struct Release<'a> {
    cluster: &'a Cluster,
    chart: &'a str,
}

impl Release<'_> {
    /// Runs `install`, `upgrade` or `template` with these values. The image is `example.test/<chart>`.
    pub async fn deploy(&self, verb: &str, values: &Value, flags: &[&str]) -> Result<String> {
        let values = self.cluster.sandbox().write(&format!("{}-values.json", self.chart), values.to_string())?;
        let chart = paths::workspace("charts").join(self.chart).display().to_string();
        let values = format!("--values={}", values.display());
        let image = format!("--set=image.repository=example.test/{}", self.chart);
        self.helm(verb, &[&[chart.as_str(), &values, &image], flags].concat()).await
    }

    /// Runs a command that needs no chart, such as `test` or `uninstall`.
    pub async fn helm(&self, verb: &str, flags: &[&str]) -> Result<String> {
        let mut helm = self.cluster.command(Tool::Helm.path().await?);
        output(helm.args([verb, self.chart, "--namespace", self.chart]).args(flags)).await
    }

    /// Makes the release's namespace, which enforces the restricted Pod Security profile.
    pub async fn create_namespace(&self) -> Result<()> {
        self.cluster.create_namespace(self.chart).await?;
        let label = "pod-security.kubernetes.io/enforce=restricted";
        self.cluster.kubectl(&["label", "namespace", self.chart, label]).await.map(drop)
    }
}
