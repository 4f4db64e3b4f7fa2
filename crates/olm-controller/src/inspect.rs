//! Explaining CSVs with the caches and the planner that drive them, and no write.

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use kube::Client;
use olm_plan::{Explanation, Kind, Settings};
use queueinformer::{Informers, Metrics};
use tokio_util::sync::CancellationToken;

use crate::{api::Api, caches::Caches, observer::Observer, snapshot::Answers};

/// Explains every CSV in `namespace`, or in the cluster, or just those called `name`.
///
/// It reads what the controller reads, so it needs the right to list those kinds in all namespaces.
pub async fn inspect(client: Client, namespace: Option<&str>, name: Option<&str>) -> anyhow::Result<Vec<Explanation>> {
    let stop = CancellationToken::new();
    let _watching = stop.clone().drop_guard();
    let informers = Informers::new(client.clone(), &Metrics::new(&prometheus::Registry::new())?, stop);
    let is_needed = |kind| {
        !matches!(
            kind,
            Kind::Copy | Kind::Config | Kind::Operator | Kind::ConfigMap | Kind::Notice | Kind::ClusterOperator
        )
    };
    let caches = Caches::start(&informers, is_needed);
    let observer = Observer::new(Api(client), informers, caches, Settings::default(), Arc::new(|_| {}));
    fill(&observer, observer.informers.synced()).await?;
    observer.open_optional_kinds(|_| {});
    fill(&observer, futures::future::join_all(observer.caches.iter().map(|cache| cache.synced()))).await?;

    let mut explanations = Vec::new();
    for csv in observer.glance(|world| world.summaries()) {
        if namespace.is_none_or(|wanted| wanted == csv.namespace) && name.is_none_or(|wanted| wanted == csv.name) {
            let explain = |world: &olm_plan::World<'_>| world.explain(&csv.namespace, &csv.name);
            explanations.extend(observer.observe(&mut Answers::new(), explain, |_| {}).await?);
        }
    }
    Ok(explanations)
}

/// Waits for `filled`, but gives up where the controller would go on retrying.
async fn fill(observer: &Observer, filled: impl Future) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let mut filled = std::pin::pin!(filled);
    while tokio::time::timeout(PATIENCE, &mut filled).await.is_err() {
        if let Some(trouble) = observer.caches.iter().find_map(|cache| cache.trouble()) {
            bail!(trouble);
        }
    }
    Ok(())
}
