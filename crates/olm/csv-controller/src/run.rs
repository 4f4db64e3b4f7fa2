//! Setting the controller up, and running it while this replica may write.

use std::sync::Arc;

use olm_csv_plan::{FIELD_MANAGER, Kind, Settings, Task};
use operator_runtime::Runtime;
use queueinformer::Informers;
use reconciler::{Clients, Engine};

use crate::{
    caches::Caches,
    controller::CsvController,
    events::Events,
    lookups::Sources,
    metrics,
    optional_kinds::{self, OptionalKinds},
    rivals::Rivals,
};

/// Runs the controller until the process is told to stop.
///
/// `pod` is the namespace and name of our own pod. With it, we hold still beside another `olm-operator`.
/// The other roles of the process count their caches and queues in the same `series`.
pub async fn run(
    runtime: Runtime,
    series: &queueinformer::Metrics,
    settings: Settings,
    pod: Option<(String, String)>,
) -> anyhow::Result<()> {
    let informers = Informers::new(runtime.client(), series, runtime.shutdown().clone());
    let reports = !settings.status_name.is_empty() || !settings.package_status_name.is_empty();
    let caches = Caches::start(&informers, |kind| kind != Kind::ClusterOperator || reports);

    let clients = Clients::new(runtime.client(), FIELD_MANAGER).with_tokens({
        let runtime = runtime.clone();
        move |token| runtime.client_for_token(token)
    });
    let mut engine = Engine::new(clients, series);
    let shared_settings = Arc::new(settings.clone());
    for cache in caches.iter() {
        let settings = shared_settings.clone();
        engine.follow(cache, move |object| Task::arising_from(object, &settings));
    }

    let sources = Arc::new(Sources::new(runtime.client(), informers, caches, settings, engine.waker()));
    let optional_kinds = OptionalKinds::new(&sources, &runtime);
    let rivals = Rivals::new(&sources, pod, runtime.registry())?;
    let upgrades = metrics::register(runtime.registry(), &sources)?;
    let controller =
        CsvController { sources: sources.clone(), events: Events::new(runtime.events().clone(), upgrades) };
    runtime.set_readiness({
        let sources = sources.clone();
        let no_rivals = rivals.readiness();
        move || {
            sources.informers.ready()?;
            optional_kinds::readiness(&sources)?;
            no_rivals()
        }
    });

    if runtime.shutdown().run_until_cancelled(sources.informers.synced()).await.is_some() {
        rivals.refresh();
        let reconcile = async |stop: &_| {
            tracing::info!("caches are synced; reconciling");
            engine.run(&controller, stop).await;
        };
        tokio::select! {
            biased;
            () = optional_kinds.follow() => {}
            () = rivals.follow() => {}
            () = runtime.while_leading(rivals.running(), reconcile) => {}
        }
    }
    Ok(())
}
