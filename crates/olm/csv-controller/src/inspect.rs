//! Explaining CSVs with the caches and the planner that drive them, and no write.

use std::time::Duration;

use anyhow::bail;
use kube::Client;
use olm_csv_plan::{Blocker, Explanation, Inputs, Kind, Settings, Target};
use queueinformer::{Informers, Metrics};
use reconciler::{Unknown, Waker};
use tokio_util::sync::CancellationToken;

use crate::{
    caches::{Caches, Views},
    cluster::{peek, with_inputs},
    lookups::Sources,
    optional_kinds,
};

/// Explains every CSV in `namespace`, or in the cluster, or just those called `name`.
///
/// This reads what the controller reads, so the caller needs the right to list those kinds in all namespaces.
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
    let sources = Sources::new(client, informers, caches, Settings::default(), Waker::none());
    fill(&sources, sources.informers.synced()).await?;
    optional_kinds::watch_those_served(&sources);
    let every_cache: Vec<_> = sources.caches.iter().map(Views::synced).collect();
    fill(&sources, futures::future::join_all(every_cache)).await?;

    let mut explanations = Vec::new();
    let (csvs, _) = peek(&sources, |inputs| inputs.summaries());
    for csv in csvs {
        if namespace.is_none_or(|wanted| wanted == csv.namespace) && name.is_none_or(|wanted| wanted == csv.name) {
            explanations.extend(explain(&sources, &csv.namespace, &csv.name).await?);
        }
    }
    Ok(explanations)
}

/// An object that cannot be decoded is what holds up the CSVs that need it, and does not fail the others.
async fn explain(sources: &Sources, namespace: &str, name: &str) -> anyhow::Result<Option<Explanation>> {
    let explain = |inputs: &Inputs<'_>| inputs.explain(namespace, name);
    match reconciler::decide(sources, |snapshot| with_inputs(sources, snapshot, explain)).await? {
        Ok(explanation) => Ok(explanation),
        Err(unknown @ Unknown::Unreadable(..)) => {
            let (Some(mut explanation), _) = peek(sources, explain) else { return Ok(None) };
            explanation.blockers = vec![Blocker {
                object: Target::new(Kind::Csv, namespace, name).to_string(),
                problem: format!("is left as it is, since {unknown}"),
                next_step: "correct or delete that object".into(),
            }];
            Ok(Some(explanation))
        }
        Err(unknown) => Err(unknown.into()),
    }
}

/// Waits for `filled`, but gives up where the controller would go on retrying.
async fn fill(sources: &Sources, filled: impl Future) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let mut filled = std::pin::pin!(filled);
    while tokio::time::timeout(PATIENCE, &mut filled).await.is_err() {
        if let Some(trouble) = sources.caches.iter().find_map(|cache| cache.trouble()) {
            bail!(trouble);
        }
    }
    Ok(())
}

/// Fails to compile unless the future of [`inspect`] can be spawned.
#[cfg(test)]
const _: fn(Client) = |client| drop(tokio::spawn(inspect(client, None, None)));
