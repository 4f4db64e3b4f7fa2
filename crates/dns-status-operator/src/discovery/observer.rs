//! The watches behind a [`Snapshot`].

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, discovery::v1::EndpointSlice};
use kube::{
    Client,
    core::{Expression, Selector},
};
use queueinformer::{Cache, Informers, Projection, Unreadable, Watch};
use tracing::info;

use super::{
    Backing, Choice, Overrides, Snapshot, Undiscovered,
    corefile::source::CorefileSource,
    domain::{self, PodResolver},
    serves,
    service::{self, Service, Slice},
};
use crate::workload::{Pod, Workload};

/// Probing starts after this long even if what stands behind the Service cannot be read.
const WORKLOAD_WAIT: Duration = Duration::from_secs(10);

pub struct Observer {
    client: Client,
    informers: Informers,
    overrides: Overrides,
    resolver: PodResolver,
    services: Cache<Service>,
    behind: Option<ServiceWatches>,
}

/// Watches narrowed to one Service, which end when another is chosen.
struct ServiceWatches {
    service: Arc<Service>,
    slices: Cache<Slice>,
    deployments: Cache<Workload>,
    daemon_sets: Cache<Workload>,
    pods: Option<Cache<Pod>>,
    corefile: CorefileSource,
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
        let chosen = match self.unreadable_candidate() {
            Some(unreadable) => Err(Undiscovered::Unreadable(unreadable)),
            None => service::choose(&services, &self.overrides, &self.resolver.nameservers),
        };
        self.follow(chosen.as_ref().ok().and_then(Option::as_ref)).await;
        self.read_corefile().await;
        let backing = self.behind.as_ref().map(ServiceWatches::backing).unwrap_or_default();
        let domain = self.overrides.cluster_domain.as_ref().or(self.resolver.domain.as_ref());
        let domain = domain.or(backing.corefile.domain.as_ref()).cloned().unwrap_or_else(domain::usual);
        let mut snapshot = Snapshot::new(&services, chosen, backing, domain, &self.overrides, Timestamp::now());
        if snapshot.service == Err(Undiscovered::NotFound) {
            snapshot.nameserver_without_service = self.resolver.cluster_nameserver();
        }
        if self.services.failing_for().is_some() { snapshot.with_outdated_services() } else { snapshot }
    }

    /// A Service that cannot be decoded, and that may be the DNS Service.
    fn unreadable_candidate(&self) -> Option<Unreadable> {
        match &self.overrides.dns_service {
            Some(Choice::None) => None,
            Some(Choice::Named(key)) => self.services.get(key).err(),
            None => {
                service::SYSTEM_NAMESPACES.iter().flat_map(|ns| self.services.in_namespace(ns)).find_map(Result::err)
            }
        }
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
            self.behind.insert(ServiceWatches::watch(&self.informers, service, &self.overrides)).filled().await;
        }
    }

    async fn read_corefile(&mut self) {
        let Some(behind) = &mut self.behind else { return };
        let workloads = behind.workloads();
        if !workloads.is_empty() && behind.age().is_zero() {
            behind.corefile.refresh(&self.client, &self.informers, behind.service.key.namespace(), &workloads).await;
        }
    }
}

fn has_unreadable<V: Send + Sync + 'static>(cache: &Cache<V>, namespace: &str) -> bool {
    cache.in_namespace(namespace).iter().any(Result::is_err)
}

impl ServiceWatches {
    fn watch(informers: &Informers, service: &Arc<Service>, overrides: &Overrides) -> Self {
        let namespace = service.key.namespace();
        let workloads = |watch: Watch, view: fn(_) -> Option<Workload>| {
            let service = service.clone();
            let overrides = overrides.clone();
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
            corefile: CorefileSource::default(),
        }
    }

    async fn filled(&self) {
        let all = async {
            self.slices.synced().await;
            self.deployments.synced().await;
            self.daemon_sets.synced().await;
            if let Some(pods) = &self.pods {
                pods.synced().await;
            }
        };
        // What is still missing afterwards shows in the age.
        let _ = tokio::time::timeout(WORKLOAD_WAIT, all).await;
    }

    fn age(&self) -> Duration {
        fn age_of<V: Send + Sync + 'static>(cache: &Cache<V>, namespace: &str) -> Duration {
            if !cache.is_synced() || has_unreadable(cache, namespace) {
                return Duration::MAX;
            }
            cache.failing_for().unwrap_or_default()
        }
        let namespace = self.service.key.namespace();
        let pods = self.pods.as_ref().map(|pods| age_of(pods, namespace)).unwrap_or_default();
        age_of(&self.deployments, namespace).max(age_of(&self.daemon_sets, namespace)).max(pods)
    }

    fn workloads(&self) -> Vec<Arc<Workload>> {
        [self.deployments.all(), self.daemon_sets.all()].concat()
    }

    fn backing(&self) -> Backing {
        Backing {
            corefile: self.corefile.latest().clone(),
            slices: self.slices.all(),
            some_slice_unreadable: !self.slices.is_synced()
                || has_unreadable(&self.slices, self.service.key.namespace()),
            workloads: self.workloads(),
            pods: self.pods.as_ref().map(Cache::all).unwrap_or_default(),
            age: self.age(),
        }
    }
}
