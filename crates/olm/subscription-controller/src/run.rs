//! Setting the role up, and running it while this replica may write.

use olm_sources::Sources;
use operator_runtime::Runtime;
use queueinformer::{Informers, ObjectKey};
use reconciler::{Clients, Engine};

use crate::{
    FIELD_MANAGER,
    bundle::Pulls,
    caches::{Caches, pod_term},
    cluster_operator::Reporter,
    controller::{CatalogController, Task},
    lookups::Answerer,
    metrics::Series,
    rivals::Rivals,
    settings::Settings,
    source::registry_pod,
    views::Identity,
    workloads::SERVES,
    world::feed_topic,
};

/// Runs the role until the process is told to stop. `sources` must have been started to follow pods.
pub async fn run(
    runtime: Runtime,
    series: &queueinformer::Metrics,
    sources: Sources,
    settings: Settings,
) -> anyhow::Result<()> {
    let informers = Informers::new(runtime.client(), series, runtime.shutdown().clone());
    let caches = Caches::start(&informers, sources.clone());
    let reporter =
        (!settings.status_name.is_empty()).then(|| Reporter::start(&informers, &caches, &settings.status_name));
    let rivals = Rivals::new(&runtime, &informers, settings.pod.clone())?;
    let clients = Clients::new(runtime.client(), FIELD_MANAGER).with_tokens({
        let runtime = runtime.clone();
        move |token| runtime.client_for_token(token)
    });
    let mut engine = Engine::new(clients, series);
    follow(&mut engine, &caches);
    if let Some(reporter) = &reporter {
        engine.follow(&reporter.cache, |_| Vec::new());
    }
    runtime.add_readiness_check("catalog", {
        let informers = informers.clone();
        move || informers.ready().and_then(|()| sources.ready())
    });

    let answerer = Answerer {
        client: runtime.client(),
        csvs: caches.csvs.clone(),
        series: Series::register(runtime.registry(), &caches)?,
    };
    let (events, pulls) = (runtime.events().clone(), Pulls::new(caches.sources.clone(), engine.waker()));
    let controller =
        CatalogController { caches, settings, answerer, events, pulls, reporter, refusals: Default::default() };
    let serving = async {
        informers.synced().await;
        controller.caches.sources.cache().synced().await;
        rivals.refresh().await;
    };
    if runtime.shutdown().run_until_cancelled(serving).await.is_some() {
        let reconcile = async |stop: &_| {
            tracing::info!("caches are synced; reconciling CatalogSources, Subscriptions and InstallPlans");
            engine.run(&controller, stop).await;
        };
        tokio::select! {
            biased;
            () = rivals.follow() => {}
            () = runtime.while_leading(rivals.running(), reconcile) => {}
        }
    }
    Ok(())
}

fn follow(engine: &mut Engine<CatalogController>, caches: &Caches) {
    let subscriptions_in = |id: &Identity| Task::Subscriptions(id.namespace().into());
    engine.follow(caches.sources.cache(), |source| vec![Task::Source(Identity::from(&source.metadata).key)]);
    engine.follow(&caches.subscriptions, move |it| vec![subscriptions_in(&Identity::from(&it.metadata))]);
    engine.follow(&caches.plans, move |plan| vec![Task::InstallPlan(plan.id.key.clone()), subscriptions_in(&plan.id)]);
    engine.follow(&caches.groups, |_| Vec::new());
    engine.follow(&caches.csvs, |_| Vec::new());
    engine.follow(&caches.namespaces, |_| Vec::new());
    engine.follow(&caches.crds, |_| Vec::new());
    engine.follow(&caches.config_maps, |_| Vec::new());
    engine.follow(&caches.pods, |_| Vec::new());
    engine.follow(&caches.jobs, |_| Vec::new());
    for cache in &caches.parts {
        engine.follow(cache, |_| Vec::new());
    }

    let waker = engine.waker();
    caches.sources.on_change(move |key| waker.wake(&[feed_topic(key)]));
    let (sources, pods) = (caches.sources.clone(), caches.pods.clone());
    caches.pods.on_change(move |change| {
        let namespace = change.key.namespace();
        for name in
            change.old.into_iter().chain(change.new).map(|pod| pod.label(SERVES)).filter(|name| !name.is_empty())
        {
            sources
                .set_pod(&ObjectKey::new(namespace, name), registry_pod(&pods.find(pod_term(namespace, SERVES, name))));
        }
    });
}
