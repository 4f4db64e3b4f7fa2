//! Reaching the user's cluster as kubectl would reach it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::Client;
use olm_api::{csv::ClusterServiceVersion, validity};
use olm_install::Api;

use super::Cluster;

/// kubectl's flags for choosing a cluster.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace [default: that of the context]
    #[arg(short, long, value_parser = namespace_name)]
    namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    if !validity::is_dns_label(text) {
        return Err("a namespace is up to 63 lowercase letters, digits and inner hyphens");
    }
    Ok(text.to_owned())
}

impl Connection {
    /// Connects, and makes sure that the cluster has OLM's CRDs.
    pub async fn open(&self) -> Result<Cluster> {
        let config = operator_runtime::kubectl_credentials(self.kubeconfig.as_deref(), self.context.as_deref());
        let mut config = config.await.context("cannot load the kubeconfig")?;
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = Some(Duration::from_secs(70));
        // kube would retry a 503 for minutes, and that is how an unavailable APIService answers.
        config.default_retry = false;
        let address = config.cluster_url.to_string();
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))?;
        let has_chosen_namespace = self.namespace.is_some() || namespace != "default";
        let mut cluster = Cluster::new(client, namespace);
        cluster.has_chosen_namespace = has_chosen_namespace;
        let csvs = cluster.served(&Api::of::<ClusterServiceVersion>()).await;
        csvs.with_context(|| format!("cannot use the cluster at {address}; check --kubeconfig and --context"))?
            .context(
                "this cluster has no ClusterServiceVersions: install the olm-operator chart, or run \
             `olm-operator crds | kubectl apply --server-side -f -` and start the controller",
            )?;
        Ok(cluster)
    }
}
