//! Setting the role up, and running it while this replica may write.

use std::sync::Arc;

use olm_sources::{RegistryPod, Sources};
use olm_subscription_plan::{
    Identity, Settings,
    view::{PodView, SERVES},
};
use operator_runtime::Runtime;
use queueinformer::{Informers, ObjectKey};
use reconciler::{Clients, Engine};

use crate::{
    FIELD_MANAGER,
    blockers::Blockers,
    bundle::Pulls,
    caches::{Caches, pod_term},
    cluster::feed_topic,
    controller::{SubscriptionController, Task},
    keys::{cache_key, key_of},
    lookups::Answerer,
    metrics::Series,
    rivals::Rivals,
};

/// Runs the role until the process is told to stop. `sources` must have been started to follow pods.
pub async fn run(
    runtime: Runtime,
    series: &queueinformer::Metrics,
    sources: Sources,
    settings: Settings,
) -> anyhow::Result<()> {
    let informers = Informers::new(runtime.client(), series, runtime.shutdown().clone());
    let caches = Caches::start(&informers, sources.clone(), &settings);
    let rivals = Rivals::new(&runtime, &informers, settings.pod.clone())?;
    let clients = Clients::new(runtime.client(), FIELD_MANAGER).with_tokens({
        let runtime = runtime.clone();
        move |token| runtime.client_for_token(token)
    });
    let mut engine = Engine::new(clients, series);
    follow(&mut engine, &caches);
    runtime.add_readiness_check("catalog", {
        let informers = informers.clone();
        move || informers.ready().and_then(|()| sources.ready())
    });

    let answerer = Answerer {
        client: runtime.client(),
        csvs: caches.csvs.clone(),
        series: Series::register(runtime.registry(), &caches)?,
    };
    let events = runtime.events().clone();
    let pulls = Pulls::new(caches.sources.clone(), engine.waker());
    let blockers = Blockers::new(runtime.client(), informers.clone(), engine.waker());
    let refusals = Default::default();
    let controller = SubscriptionController { caches, settings, answerer, events, pulls, blockers, refusals };
    let serving = async {
        controller.caches.crds.synced().await;
        controller.caches.close_unopened_gates();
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

/// Says which tasks each object starts. A task that has started is woken by whatever it has read.
fn follow(engine: &mut Engine<SubscriptionController>, caches: &Caches) {
    let subscriptions_in = |id: &Identity| Task::Subscriptions(id.namespace().into());
    engine.follow(caches.sources.cache(), |source| vec![Task::Source(key_of(&source.metadata))]);
    engine.follow(&caches.subscriptions, move |it| vec![subscriptions_in(&Identity::from(&it.metadata))]);
    engine.follow(&caches.plans, move |plan| {
        vec![Task::InstallPlan(cache_key(&plan.id.key)), subscriptions_in(&plan.id)]
    });
    engine.follow(&caches.policies, |policy| vec![Task::Policy(key_of(&policy.metadata))]);
    engine.follow(&caches.config_maps, |config_map| {
        if config_map.is_filled { vec![Task::Bundle(cache_key(&config_map.id.key))] } else { Vec::new() }
    });
    engine.follow(&caches.groups, |_| Vec::new());
    engine.follow(&caches.csvs, |_| Vec::new());
    engine.follow(&caches.namespaces, |_| Vec::new());
    engine.follow(&caches.crds, |_| Vec::new());
    engine.follow(&caches.pods, |_| Vec::new());
    engine.follow(&caches.jobs, |_| Vec::new());
    for cache in &caches.parts {
        engine.follow(cache, |_| Vec::new());
    }
    if let Some(cache) = &caches.cluster_operators {
        engine.follow(cache, |_| Vec::new());
    }

    let waker = engine.waker();
    caches.sources.on_change(move |key| waker.wake(&[feed_topic(key)]));
    tell_sources_of_their_pods(caches);
}

fn tell_sources_of_their_pods(caches: &Caches) {
    let sources = caches.sources.clone();
    let pods = caches.pods.clone();
    caches.pods.on_change(move |change| {
        let namespace = change.key.namespace();
        for pod in change.old.into_iter().chain(change.new) {
            let source = pod.label(SERVES);
            if !source.is_empty() {
                let serving = pods.find(pod_term(namespace, SERVES, source));
                sources.set_pod(&ObjectKey::new(namespace, source), registry_pod(&serving));
            }
        }
    });
}

/// The state of a source's registry, by all the pods that are there to serve it.
fn registry_pod(pods: &[Arc<PodView>]) -> RegistryPod {
    let alive = || pods.iter().filter(|pod| pod.id.deleted.is_none());
    if let Some(pod) = alive().filter(|pod| pod.is_ready).max_by_key(|pod| pod.id.created) {
        return RegistryPod::Ready(pod.id.uid.clone());
    }
    let trouble = alive().find_map(|pod| Some(format!("pod {}: {}", pod.id.name(), pod.trouble.as_ref()?)));
    trouble.map_or(RegistryPod::Starting, RegistryPod::Failing)
}
