//! Everything that one round needs to know of the cluster, put together from views.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dns_api::TargetKind;
use dns_probe::{Question, QuestionKind, Target};
use hickory_proto::rr::Name;
use jiff::Timestamp;
use queueinformer::ObjectKey;

use super::{
    Choice, Corefile, Nodes, Overrides, Undiscovered,
    service::{Service, Slice, api_service},
};
use crate::{
    coredns_metrics::Reading,
    workload::{Pod, Workload},
};

/// A Service's name is not queried until the Service is this old. A server that has yet to see the Service would cache
/// the denial, and give that denial to real clients too.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// `Ok(None)` if the user says that there is no DNS Service.
    pub service: Result<Option<ObjectKey>, Undiscovered>,
    /// What the kubelet tells pods to ask, if we run in a pod and no DNS Service was found.
    pub nameserver_without_service: Option<SocketAddr>,
    pub domain: Name,
    /// The Service's addresses, then its ready endpoints.
    pub targets: Vec<Arc<Target>>,
    /// A Service that every server must know.
    pub well_known: Option<ServiceRecord>,
    /// A Service that only a server with a current zone knows.
    pub newest: Option<ServiceRecord>,
    pub corefile: Corefile,
    /// Whether Services are not being followed. The newest is then not asked for: it may have been deleted since.
    pub services_outdated: bool,
    /// An address on the cluster network that accepts connections whatever the state of DNS.
    pub api_address: Option<SocketAddr>,
    /// Whether an EndpointSlice cannot be decoded, so that there may be more endpoints than the targets show.
    pub endpoints_unknown: bool,
    pub workloads: Vec<Arc<Workload>>,
    /// The workload that the user has named, as `Kind/name`, whether or not it exists.
    pub given_workload: Option<String>,
    pub pods: Vec<Arc<Pod>>,
    /// The labels by which the Service finds its pods, if it has a selector.
    pub pod_selector: Option<BTreeMap<String, String>>,
    /// For how long workloads and pods have not been followed, or for ever if one of them cannot be decoded.
    pub age: Duration,
    /// `None` without agents.
    pub nodes: Option<Nodes>,
    /// The metrics of the replicas that were read in this round. Most rounds read none.
    pub readings: BTreeMap<IpAddr, Reading>,
}

/// What the API says that a name resolves to.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceRecord {
    pub name: Name,
    pub address: IpAddr,
    pub created: Timestamp,
}

impl ServiceRecord {
    pub fn question(&self, kind: QuestionKind) -> Question {
        Question::for_address(kind, self.name.clone(), self.address)
    }
}

/// What stands behind the DNS Service.
#[derive(Clone, Debug, Default)]
pub struct Backing {
    pub corefile: Corefile,
    pub slices: Vec<Arc<Slice>>,
    pub some_slice_unreadable: bool,
    pub workloads: Vec<Arc<Workload>>,
    pub pods: Vec<Arc<Pod>>,
    pub age: Duration,
}

/// Whether a workload in the Service's namespace runs the Service's pods. Matching the pod template, and not the owners
/// of pods, also finds a workload that has no pods at all.
pub fn serves(workload: &Workload, service: &Service, overrides: &Overrides) -> bool {
    match &overrides.workload {
        Some(Choice::None) => false,
        Some(Choice::Named((kind, name))) => workload.kind == *kind && workload.name == *name,
        None => service
            .selector()
            .is_some_and(|selector| selector.iter().all(|(key, value)| workload.pod_labels.get(key) == Some(value))),
    }
}

impl Snapshot {
    pub fn new(
        services: &[Arc<Service>],
        chosen: Result<Option<Arc<Service>>, Undiscovered>,
        backing: Backing,
        domain: Name,
        overrides: &Overrides,
        now: Timestamp,
    ) -> Self {
        let dns = chosen.as_ref().ok().and_then(Option::as_ref);
        let api_key = api_service();
        let api = services.iter().find(|service| service.key == api_key);
        let is_served = |service: &&Arc<Service>| backing.corefile.serves(service.key.namespace());
        let settled = services.iter().filter(is_served).filter(|service| {
            !service.addresses.is_empty() && service.created.checked_add(SETTLING).is_ok_and(|settled| settled <= now)
        });
        let mut well_known = api.into_iter().chain(dns).find(is_served);
        if well_known.is_none() && api.or(dns).is_some() {
            // The Corefile hides both, so the oldest Service that it shows stands in for them.
            well_known = settled.clone().min_by_key(|service| service.created).or(api).or(dns);
        }
        let well_known = well_known.and_then(|service| record_of(service, &domain));
        let newest = settled.max_by_key(|service| service.created).and_then(|service| record_of(service, &domain));
        Self {
            targets: dns.map(|service| targets_of(service, &backing.slices, overrides.dns_port)).unwrap_or_default(),
            pod_selector: dns.and_then(|service| service.selector()).cloned(),
            newest: newest.filter(|newest| Some(newest) != well_known.as_ref()),
            nodes: None,
            readings: BTreeMap::new(),
            nameserver_without_service: None,
            services_outdated: false,
            well_known,
            api_address: api.and_then(|api| Some(SocketAddr::new(*api.addresses.first()?, api.ports().first()?.port))),
            service: chosen.map(|service| service.map(|service| service.key.clone())),
            domain,
            endpoints_unknown: backing.some_slice_unreadable,
            workloads: backing.workloads,
            given_workload: match &overrides.workload {
                Some(Choice::Named((kind, name))) => Some(format!("{kind}/{name}")),
                _ => None,
            },
            corefile: backing.corefile,
            pods: backing.pods,
            age: backing.age,
        }
    }

    /// The same, when it is known to come from Services that are no longer followed.
    pub fn with_outdated_services(self) -> Self {
        Self { newest: None, services_outdated: true, ..self }
    }

    /// Whether the API itself shows that nothing can answer, wherever one asks from.
    pub fn has_no_ready_replica(&self) -> bool {
        !self.workloads.is_empty()
            && !self.endpoints_unknown
            && self.targets.iter().all(|target| target.kind != TargetKind::Endpoint)
    }

    /// One target for each address of a ready replica.
    pub fn replicas(&self) -> BTreeMap<IpAddr, &Target> {
        let endpoints = self.targets.iter().filter(|target| target.kind == TargetKind::Endpoint);
        endpoints.rev().map(|target| (target.address.ip(), &**target)).collect()
    }

    pub fn domain_text(&self) -> String {
        self.domain.to_ascii().trim_end_matches('.').to_owned()
    }
}

fn record_of(service: &Service, domain: &Name) -> Option<ServiceRecord> {
    let name = Name::from_labels([service.key.name(), service.key.namespace(), "svc"].map(str::as_bytes)).ok()?;
    let name = name.append_domain(domain).ok()?;
    Some(ServiceRecord { name, address: *service.addresses.first()?, created: service.created })
}

fn targets_of(service: &Service, slices: &[Arc<Slice>], dns_port: Option<u16>) -> Vec<Arc<Target>> {
    let mut targets = Vec::new();
    for (transport, port) in service.dns_ports(dns_port) {
        let bare = |ip: &IpAddr| Target::bare(TargetKind::Service, SocketAddr::new(*ip, port.port), transport);
        targets.extend(service.addresses.iter().map(bare));
        for slice in slices {
            let same = slice.ports.iter().find(|behind| behind.name == port.name && behind.carries(transport));
            let Some(behind) = same.filter(|behind| behind.port != 0) else { continue };
            targets.extend(slice.endpoints.iter().map(|endpoint| {
                let address = SocketAddr::new(endpoint.address, behind.port);
                Target::endpoint(address, transport, endpoint.pod.clone(), endpoint.node.clone())
            }));
        }
    }
    // An endpoint is in two slices while it moves from one to the other.
    targets.sort_unstable();
    targets.dedup_by_key(|target| (target.kind, target.address, target.transport));
    targets.into_iter().map(Arc::new).collect()
}
