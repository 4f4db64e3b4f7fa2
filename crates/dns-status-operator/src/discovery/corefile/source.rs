//! Finding the ConfigMap that holds the Corefile, and following its edits.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use dns_probe::parse_name;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Client, Resource, core::Request};
use queueinformer::{Cache, Informers, Projection, Watch};
use serde::Deserialize;
use tracing::warn;

use super::{Corefile, Hiding};
use crate::workload::Workload;

/// A round waits this long for the Corefile, and the next round tries again.
const WAIT: Duration = Duration::from_secs(5);

/// A ConfigMap without its metadata, which may hold what we cannot decode.
#[derive(Clone, Debug, Deserialize)]
struct WireConfigMap {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

/// The file that uses the `kubernetes` plugin, or else the one with the usual name, in which the plugin may be mistyped.
fn corefile_in(map: WireConfigMap) -> Option<Corefile> {
    let with_the_plugin = map.data.values().find_map(|file| Corefile::parse(file));
    with_the_plugin.or_else(|| map.data.get("Corefile").map(|file| Corefile::parse_any(file).0))
}

#[derive(Default)]
pub struct CorefileSource {
    /// The ConfigMaps that the workloads mounted when we last searched them.
    searched: Option<Vec<String>>,
    watch: Option<Cache<Corefile>>,
    latest: Corefile,
}

impl CorefileSource {
    pub fn latest(&self) -> &Corefile {
        &self.latest
    }

    /// Picks up any edit of the Corefile. Sends requests only on the first call, and when the workloads mount other
    /// ConfigMaps.
    pub async fn refresh(
        &mut self,
        client: &Client,
        informers: &Informers,
        namespace: &str,
        workloads: &[Arc<Workload>],
    ) {
        // kube-dns has flags in place of a Corefile, and no way to hide a Service.
        if let Some(domain) = workloads.iter().find_map(|workload| parse_name(workload.domain_argument.as_ref()?).ok())
        {
            let latest = Corefile { domain: Some(domain), hiding: Hiding::Nothing, ..Corefile::default() };
            *self = Self { latest, ..Self::default() };
            return;
        }
        let mounted: Vec<_> = workloads.iter().flat_map(|workload| &workload.config_maps).cloned().collect();
        if self.searched.as_ref() != Some(&mounted) {
            match tokio::time::timeout(WAIT, search(client, namespace, &mounted)).await {
                Ok(Ok(found)) => {
                    // We work without the right to watch the ConfigMap, so this watch is no part of our readiness.
                    let watch = found.as_ref().map(|(name, _)| {
                        let watch =
                            Watch::of::<ConfigMap>().namespace(namespace).fields(&format!("metadata.name={name}"));
                        informers.temporary(watch, Projection::new(corefile_in))
                    });
                    let latest = found.map(|(_, corefile)| corefile).unwrap_or_default();
                    *self = Self { searched: Some(mounted), watch, latest };
                }
                Ok(Err(error)) => warn!(%error, "cannot read the Corefile"),
                Err(_) => warn!("the API server is slow to give the Corefile"),
            }
        }
        if let Some(edited) = self.watch.as_ref().and_then(|watch| watch.all().pop()) {
            // Replicas that refuse an edit go on serving their metrics where they did before.
            let metrics_port = edited.metrics_port.or(self.latest.metrics_port);
            self.latest = Corefile { metrics_port, ..Corefile::clone(&edited) };
        }
    }
}

/// The first of these ConfigMaps that holds a Corefile, and that file.
async fn search<'a>(
    client: &Client,
    namespace: &str,
    names: &'a [String],
) -> kube::Result<Option<(&'a str, Corefile)>> {
    for name in names {
        let request = Request::new(ConfigMap::url_path(&(), Some(namespace))).get(name, &Default::default());
        match client.request(request.map_err(kube::Error::BuildRequest)?).await.map(corefile_in) {
            Ok(Some(corefile)) => return Ok(Some((name, corefile))),
            Ok(None) => {}
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(kube::Error::Api(status)) if status.code == 403 => {
                warn!(config_map = name, "may not read a ConfigMap of the DNS pods, which may hold the Corefile");
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
