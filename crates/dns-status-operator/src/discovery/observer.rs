//! The watches behind a [`Snapshot`].

use std::{sync::Arc, time::Duration};

use hickory_proto::rr::Name;
use jiff::Timestamp;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, discovery::v1::EndpointSlice};
use kube::{
    Api, Client,
    core::{Expression, Selector},
};
use queueinformer::{Cache, Informers, Projection, Watch};
use tracing::{info, warn};

use super::{
    Backing, Overrides, Snapshot,
    domain::{self, PodResolver},
    serves,
    service::{self, Service, Slice},
};
use crate::workload::{Pod, Workload};

/// Probing needs only the endpoints, so it starts after this long even if pods or workloads cannot be read.
const WORKLOAD_WAIT: Duration = Duration::from_secs(10);

pub struct Observer {
    client: Client,
    informers: Informers,
    overrides: Overrides,
    resolver: PodResolver,
    services: Cache<Service>,
    behind: Option<Behind>,
}

/// Watches narrowed to one Service, which end when another is chosen.
struct Behind {
    service: Arc<Service>,
    slices: Cache<Slice>,
    deployments: Cache<Workload>,
    daemon_sets: Cache<Workload>,
    pods: Option<Cache<Pod>>,
    /// The domain in the servers' own configuration, once that has been looked at.
    domain: Option<Name>,
}

impl Observer {
    pub fn new(client: Client, informers: &Informers, overrides: &Overrides) -> Self {
        let given = overrides.clone();
        let projection = Projection::new(move |wire| Service::from_wire(wire, &given));
        Self {
            client,
            informers: informers.clone(),
            overrides: overrides.clone(),
            resolver: PodResolver::of_this_process(),
            services: informers.cache(Watch::of::<core::Service>(), projection),
            behind: None,
        }
    }

    /// The cluster as last seen. Once the caches are filled this sends no request, so it works while the API is down.
    pub async fn snapshot(&mut self) -> Snapshot {
        self.services.synced().await;
        let services = self.services.all();
        let chosen = service::choose(&services, &self.overrides, &self.resolver.nameservers);
        self.follow(chosen.as_ref().ok().and_then(Option::as_ref)).await;
        let backing = self.behind.as_ref().map(Behind::backing).unwrap_or_default();
        let domain = self.domain(&backing.workloads).await;
        let snapshot = Snapshot::new(&services, chosen, backing, domain, &self.overrides, Timestamp::now());
        if self.services.failing_for().is_some() { snapshot.with_outdated_services() } else { snapshot }
    }

    async fn follow(&mut self, service: Option<&Arc<Service>>) {
        let Some(service) = service else {
            self.behind = None;
            return;
        };
        let followed = self.behind.as_ref().map(|behind| (&behind.service.key, behind.service.selector()));
        if followed != Some((&service.key, service.selector())) {
            info!(service = %service.key, "found the DNS Service");
            // The old caches go first, as they take the series of their names with them.
            self.behind = None;
            self.behind.insert(Behind::watch(&self.informers, service, &self.overrides)).filled().await;
        }
    }

    async fn domain(&mut self, workloads: &[Arc<Workload>]) -> Name {
        if let Some(domain) = self.overrides.cluster_domain.as_ref().or(self.resolver.domain.as_ref()) {
            return domain.clone();
        }
        let Some(behind) = &mut self.behind else { return domain::usual() };
        if behind.domain.is_none() && !workloads.is_empty() && behind.age().is_zero() {
            let config_maps = Api::namespaced(self.client.clone(), behind.service.key.namespace());
            match configured_domain(&config_maps, workloads).await {
                Ok(found) => behind.domain = Some(found.unwrap_or_else(domain::usual)),
                Err(error) => {
                    warn!(%error, "cannot read the Corefile, so assuming cluster.local; see --cluster-domain");
                    let lasting = matches!(&error, kube::Error::Api(status) if status.code == 403);
                    behind.domain = lasting.then(domain::usual);
                }
            }
        }
        behind.domain.clone().unwrap_or_else(domain::usual)
    }
}

async fn configured_domain(api: &Api<core::ConfigMap>, workloads: &[Arc<Workload>]) -> kube::Result<Option<Name>> {
    for workload in workloads {
        if let Some(domain) = workload.domain_argument.as_ref().and_then(|text| domain::parse_name(text).ok()) {
            return Ok(Some(domain));
        }
        for name in &workload.config_maps {
            let files = api.get_opt(name).await?.and_then(|map| map.data).unwrap_or_default();
            if let Some(domain) = files.values().find_map(|file| domain::from_corefile(file)) {
                return Ok(Some(domain));
            }
        }
    }
    Ok(None)
}

impl Behind {
    fn watch(informers: &Informers, service: &Arc<Service>, overrides: &Overrides) -> Self {
        let namespace = service.key.namespace();
        let workloads = |watch: Watch, view: fn(_) -> Option<Workload>| {
            let (service, overrides) = (service.clone(), overrides.clone());
            let serving = move |wire| view(wire).filter(|workload| serves(workload, &service, &overrides));
            informers.cache(watch.namespace(namespace).page_size(Pod::PAGE_SIZE), Projection::new(serving))
        };
        let of_service = Expression::Equal("kubernetes.io/service-name".into(), service.key.name().into());
        Self {
            service: service.clone(),
            slices: informers.cache(
                // A slice holds up to a thousand endpoints.
                Watch::of::<EndpointSlice>().namespace(namespace).labels(of_service).page_size(5),
                Projection::new(Slice::from_wire),
            ),
            deployments: workloads(Watch::of::<apps::Deployment>(), Workload::from_deployment),
            daemon_sets: workloads(Watch::of::<apps::DaemonSet>(), Workload::from_daemon_set),
            pods: service.selector().map(|labels| {
                let watch = Watch::of::<core::Pod>().namespace(namespace).labels(Selector::from_iter(labels.clone()));
                informers.cache(watch.page_size(Pod::PAGE_SIZE), Projection::new(Pod::from_wire))
            }),
            domain: None,
        }
    }

    async fn filled(&self) {
        self.slices.synced().await;
        let the_rest = async {
            self.deployments.synced().await;
            self.daemon_sets.synced().await;
            if let Some(pods) = &self.pods {
                pods.synced().await;
            }
        };
        // What is still missing afterwards shows in the age.
        let _ = tokio::time::timeout(WORKLOAD_WAIT, the_rest).await;
    }

    fn age(&self) -> Duration {
        fn age_of<V: Send + Sync + 'static>(cache: &Cache<V>) -> Duration {
            if cache.is_synced() { cache.failing_for().unwrap_or_default() } else { Duration::MAX }
        }
        age_of(&self.deployments).max(age_of(&self.daemon_sets)).max(self.pods.as_ref().map(age_of).unwrap_or_default())
    }

    fn backing(&self) -> Backing {
        Backing {
            slices: self.slices.all(),
            workloads: [self.deployments.all(), self.daemon_sets.all()].concat(),
            pods: self.pods.as_ref().map(Cache::all).unwrap_or_default(),
            age: self.age(),
        }
    }
}
