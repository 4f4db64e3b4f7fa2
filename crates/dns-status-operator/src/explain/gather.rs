//! The requests of `explain`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use dns_api::Scope;
use k8s_openapi::{
    api::{apps::v1::DaemonSet, core::v1 as core, discovery::v1::EndpointSlice, networking::v1::NetworkPolicy},
    apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList},
};
use kube::{Client, Resource, api::ListParams, core::Selector};
use serde::Deserialize;

use super::{
    cluster::{self, Cache, Cluster, UnreadPolicy},
    lookup::{HostName, Service, WireService, WireSlice},
    pod::{Labels, Metadata, Pod},
    policy::{Policy, WirePolicy},
};
use crate::{
    discovery::{
        Overrides, ZONE_LABEL,
        node_cache::{self, NodeCache},
    },
    one_shot::{self, Detail, list, list_at, send},
};

/// The API groups whose kinds of network policy can allow or deny what NetworkPolicies do not.
const POLICY_GROUPS: [&str; 6] = [
    "policy.networking.k8s.io",
    "cilium.io",
    "crd.projectcalico.org",
    "crd.antrea.io",
    "networking.k8s.aws",
    "networking.gke.io",
];

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

/// The pods of one namespace or of all, or the one pod of this name.
pub async fn pods(client: &Client, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Pod>> {
    list::<core::Pod, _>(client, namespace, name.map(one_shot::named).unwrap_or_default(), Detail::Whole).await
}

/// What bears on the pods of one namespace or of all, and on their look-up of `name`.
pub async fn cluster(
    client: &Client,
    overrides: &Overrides,
    namespace: Option<&str>,
    name: Option<&HostName>,
) -> Result<Cluster> {
    let dns = one_shot::discover(client, overrides).await?;
    let dns_namespace = dns.service.iter().flatten().next().map(|key| key.namespace());
    let dns_pods = match &dns.pod_selector {
        Some(labels) => labelled_pods(client, dns_namespace, labels).await?,
        None => Vec::new(),
    };
    let report = one_shot::stored_report(client).await;
    let mut zones = BTreeMap::new();
    if report.iter().flat_map(|report| &report.findings).any(|finding| finding.scope == Scope::Zone) {
        let nodes = labels_by_name::<core::Node>(client).await?.into_iter();
        zones.extend(nodes.filter_map(|(node, mut labels)| Some((node, labels.remove(ZONE_LABEL)?))));
    }
    let ends = match namespace {
        Some(namespace) => BTreeSet::from([Some(namespace), dns_namespace.or(Some(namespace))]),
        None => BTreeSet::from([None]),
    };
    let mut policies: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for end in ends {
        for wire in list::<NetworkPolicy, WirePolicy>(client, end, ListParams::default(), Detail::Whole).await? {
            let policy = Policy::from_wire(wire)?;
            policies.entry(policy.namespace.clone()).or_default().push(policy);
        }
    }
    Ok(Cluster {
        replicas: cluster::replicas(&dns, &dns_pods),
        caches: caches(client).await?,
        namespaces: labels_by_name::<core::Namespace>(client).await?,
        policies,
        unread_policies: unread_policies(client).await?,
        services: services(client, name).await?,
        report,
        zones,
        dns,
    })
}

async fn labelled_pods(client: &Client, namespace: Option<&str>, labels: &Labels) -> Result<Vec<Pod>> {
    let params = ListParams::default().labels_from(&Selector::from_iter(labels.clone()));
    let pods = list::<core::Pod, Pod>(client, namespace, params, Detail::Whole).await?;
    Ok(pods.into_iter().filter(|pod| !pod.has_ended()).collect())
}

async fn labels_by_name<K: Resource<DynamicType = ()>>(client: &Client) -> Result<BTreeMap<String, Labels>> {
    let objects = list::<K, Named>(client, None, ListParams::default(), Detail::Metadata).await?;
    Ok(objects.into_iter().map(|object| (object.metadata.name, object.metadata.labels)).collect())
}

async fn caches(client: &Client) -> Result<Vec<Cache>> {
    let namespace = Some(node_cache::NAMESPACE);
    let sets = list::<DaemonSet, _>(client, namespace, ListParams::default(), Detail::Whole).await?;
    let mut caches = Vec::new();
    for NodeCache { addresses, pod_labels } in sets.into_iter().filter_map(NodeCache::from_wire) {
        let pods = labelled_pods(client, namespace, &pod_labels).await?;
        caches.push(Cache { addresses, nodes: pods.into_iter().filter_map(|pod| pod.spec.node_name).collect() });
    }
    Ok(caches)
}

/// All Services, with the endpoints of those that `name` could stand for.
async fn services(client: &Client, name: Option<&HostName>) -> Result<Vec<Service>> {
    let mut slices = Vec::new();
    if let Some(name) = name {
        let candidates: Vec<_> = name.labels().take(2).collect();
        let params = ListParams::default().labels(&format!("kubernetes.io/service-name in ({})", candidates.join(",")));
        slices = list::<EndpointSlice, WireSlice>(client, None, params, Detail::Whole).await?;
    }
    let services = list::<core::Service, WireService>(client, None, ListParams::default(), Detail::Whole).await?;
    Ok(services.into_iter().map(|service| Service::from_wire(service, &slices)).collect())
}

async fn unread_policies(client: &Client) -> Result<Vec<UnreadPolicy>> {
    let get = |path: &str| http::Request::get(path).body(Vec::new());
    let served: APIGroupList = send(client, get("/apis")?, "list the API groups").await?;
    let mut unread = Vec::new();
    for group in served.groups.iter().filter(|group| POLICY_GROUPS.contains(&group.name.as_str())) {
        let mut seen = BTreeSet::new();
        for version in &group.versions {
            let path = format!("/apis/{}", version.group_version);
            let kinds: APIResourceList = send(client, get(&path)?, "list the kinds of a network plugin").await?;
            for kind in kinds.resources {
                // Calico's staged policies are previews, and enforce nothing.
                let is_enforced = kind.name.ends_with("networkpolicies") && !kind.name.starts_with("staged");
                if !is_enforced || !seen.insert(kind.name.clone()) {
                    continue;
                }
                let collection = format!("{path}/{}", kind.name);
                let kind = format!("{}.{}", kind.kind, group.name);
                match list_at::<Named>(client, &collection, ListParams::default(), Detail::Metadata).await {
                    Ok(policies) => unread.extend(policies.into_iter().map(|Named { metadata }| UnreadPolicy {
                        object: format!("{kind} {}", metadata.name),
                        namespace: Some(metadata.namespace).filter(|namespace| !namespace.is_empty()),
                    })),
                    Err(error) => unread.push(UnreadPolicy { object: format!("{kind} ({error})"), namespace: None }),
                }
            }
        }
    }
    Ok(unread)
}
