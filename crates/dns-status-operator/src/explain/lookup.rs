//! The queries that a pod's resolver sends for a name, and what the cluster's zone has for each.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::{
    answer::Cause,
    cluster::Cluster,
    pod::{Metadata, Pod},
    resolver::{Resolver, cluster_search},
};
use crate::{flag_values::object_name, one_shot::Health};

/// A name as a program gives it to the resolver, in lower case.
#[derive(Clone, Debug)]
pub struct HostName {
    name: String,
    /// Whether it ends in a dot, which turns the search path off.
    is_absolute: bool,
}

impl HostName {
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = object_name(&text.strip_suffix('.').unwrap_or(text).to_lowercase()).ok();
        let name =
            name.filter(|name| name.split('.').all(|label| label.len() <= 63) && name.parse::<IpAddr>().is_err());
        let name = name.ok_or("expected a host name with no scheme or port, such as db or db.shop")?;
        Ok(Self { name, is_absolute: text.ends_with('.') })
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.name.split('.')
    }

    /// Whether the name is asked for as it is before the search path is tried.
    fn goes_first(&self, resolver: &Resolver) -> bool {
        self.is_absolute || self.labels().count() > resolver.ndots.into()
    }

    /// In the order of glibc and Go. With musl, a name that goes first is the only query.
    fn queries(&self, resolver: &Resolver) -> Vec<String> {
        let search = resolver.search.iter().filter(|_| !self.is_absolute);
        let mut queries: Vec<_> = search.map(|domain| format!("{}.{domain}", self.name)).collect();
        queries.insert(if self.goes_first(resolver) { 0 } else { queries.len() }, self.name.clone());
        queries
    }
}

pub struct Service {
    namespace: String,
    name: String,
    pub addresses: Vec<IpAddr>,
    external_name: Option<String>,
    /// The names of its ready endpoints.
    ready_hosts: Vec<String>,
}

#[derive(Deserialize)]
pub struct WireService {
    metadata: Metadata,
    spec: WireServiceSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireServiceSpec {
    #[serde(rename = "type")]
    type_: String,
    #[serde(rename = "clusterIPs")]
    cluster_ips: Vec<String>,
    external_name: Option<String>,
}

#[derive(Deserialize)]
pub struct WireSlice {
    metadata: Metadata,
    endpoints: Option<Vec<k8s_openapi::api::discovery::v1::Endpoint>>,
}

impl Service {
    pub fn from_wire(WireService { metadata, spec }: WireService, slices: &[WireSlice]) -> Self {
        let own = slices.iter().filter(|slice| {
            slice.metadata.namespace == metadata.namespace
                && slice.metadata.labels.get("kubernetes.io/service-name") == Some(&metadata.name)
        });
        let endpoints = own.flat_map(|slice| slice.endpoints.iter().flatten());
        let ready = endpoints.filter(|endpoint| endpoint.conditions.as_ref().and_then(|is| is.ready) != Some(false));
        // An endpoint without a host name goes by its address, with dashes.
        let ready_hosts = ready.filter_map(|endpoint| {
            endpoint.hostname.clone().or(Some(endpoint.addresses.first()?.replace(['.', ':'], "-")))
        });
        Self {
            ready_hosts: ready_hosts.collect(),
            addresses: spec.cluster_ips.iter().filter_map(|address| address.parse().ok()).collect(),
            external_name: spec.external_name.filter(|_| spec.type_ == "ExternalName"),
            namespace: metadata.namespace,
            name: metadata.name,
        }
    }

    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// What one query comes to. Each `service` is a namespace and a name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "result")]
pub enum Finds {
    Service {
        service: String,
    },
    Endpoints {
        service: String,
    },
    Alias {
        service: String,
        target: String,
    },
    NoReadyEndpoint {
        service: String,
    },
    NoSuchHost {
        service: String,
    },
    Hidden {
        service: String,
    },
    /// The name of a pod by its address, which the Corefile may or may not allow.
    PodRecord,
    Nothing,
    Forwarded,
}

impl Finds {
    fn is_an_answer(&self) -> bool {
        matches!(self, Self::Service { .. } | Self::Endpoints { .. } | Self::Alias { .. } | Self::PodRecord)
    }
}

impl fmt::Display for Finds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service { service } => write!(f, "Service {service}"),
            Self::Endpoints { service } => write!(f, "a ready endpoint of Service {service}"),
            Self::Alias { service, target } => write!(f, "Service {service}, an alias of {target}"),
            Self::NoReadyEndpoint { service } => {
                write!(f, "nothing: the headless Service {service} has no ready endpoint")
            }
            Self::NoSuchHost { service } => write!(f, "nothing: Service {service} has no ready endpoint of that name"),
            Self::Hidden { service } => write!(f, "nothing: the Corefile hides the namespace of Service {service}"),
            Self::PodRecord => f.write_str("a pod's address, if the Corefile has the option pods"),
            Self::Nothing => f.write_str("nothing"),
            Self::Forwarded => f.write_str("whatever the upstream resolver answers"),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Query {
    pub name: String,
    #[serde(flatten)]
    pub finds: Finds,
}

#[derive(Default)]
pub struct Lookup {
    /// Up to the first that the cluster answers.
    pub queries: Vec<Query>,
    pub cause: Option<Cause>,
    pub note: Option<String>,
}

pub fn look_up(name: &HostName, pod: &Pod, resolver: &Resolver, cluster: &Cluster) -> Lookup {
    if pod.has_in_hosts_file(&name.name) {
        let note = format!("{} is in the pod's /etc/hosts, so no query is sent.", name.name);
        return Lookup { note: Some(note), ..Lookup::default() };
    }
    let mut queries = Vec::new();
    for query in name.queries(resolver) {
        queries.push(Query { finds: find(&query, cluster), name: query });
        if queries.last().is_some_and(|query| query.finds.is_an_answer()) {
            let cause = doubt_about_answer(name, pod, resolver, &queries);
            return Lookup { queries, cause, note: None };
        }
    }
    let cause = why_not_found(name, pod, &queries, cluster);
    let wasted = queries.iter().take_while(|query| query.name != name.name).count();
    let note = cause.is_none().then(|| {
        let outside = format!("{} is outside the cluster, so the API does not show whether it exists.", name.name);
        if wasted == 0 {
            return outside;
        }
        format!(
            "{outside} With ndots:{}, {wasted} other queries go first; a final dot would skip them.",
            resolver.ndots
        )
    });
    Lookup { queries, cause, note }
}

fn find(query: &str, cluster: &Cluster) -> Finds {
    let Some(inside) = query.strip_suffix(&format!(".{}", cluster.dns.domain_text())) else { return Finds::Forwarded };
    let (host, name, namespace) = match inside.split('.').collect::<Vec<_>>()[..] {
        [name, namespace, "svc"] => (None, name, namespace),
        [host, name, namespace, "svc"] => (Some(host), name, namespace),
        [address, _, "pod"] if [".", ":"].iter().any(|joint| address.replace('-', joint).parse::<IpAddr>().is_ok()) => {
            return Finds::PodRecord;
        }
        _ => return Finds::Nothing,
    };
    let found = cluster.services.iter().find(|service| service.name == name && service.namespace == namespace);
    let Some(found) = found else { return Finds::Nothing };
    let service = found.key();
    match (host, &found.external_name) {
        _ if !cluster.dns.corefile.serves(namespace) => Finds::Hidden { service },
        (Some(host), _) if found.ready_hosts.iter().any(|ready| ready == host) => Finds::Endpoints { service },
        (Some(_), _) => Finds::NoSuchHost { service },
        (None, Some(target)) => Finds::Alias { service, target: target.clone() },
        (None, None) if !found.addresses.is_empty() => Finds::Service { service },
        (None, None) if found.ready_hosts.is_empty() => Finds::NoReadyEndpoint { service },
        (None, None) => Finds::Endpoints { service },
    }
}

/// The last of `queries` is the query that is answered.
fn doubt_about_answer(name: &HostName, pod: &Pod, resolver: &Resolver, queries: &[Query]) -> Option<Cause> {
    let answered = queries.last()?;
    if answered.finds == Finds::PodRecord {
        let problem = "CoreDNS answers the name of a pod's address only with the option pods in its kubernetes plugin.";
        return Some(Cause::unknown(format!("Name {}", name.name), problem, "Look for that option in the Corefile."));
    }
    (name.goes_first(resolver) && queries.len() > 1).then(|| {
        let problem = format!(
            "With ndots:{}, {} is first asked for as it is. Programs built on musl, as in Alpine, then never try the search \
             path, and the others try it only if the name is denied.",
            resolver.ndots, name.name
        );
        let next_step = format!("Use the name {}, or raise ndots to {}.", answered.name, name.labels().count());
        Cause::unknown(format!("Pod {}", pod.key()), problem, next_step)
    })
}

/// `None` for a name that seems to be meant for the world outside the cluster.
fn why_not_found(name: &HostName, pod: &Pod, queries: &[Query], cluster: &Cluster) -> Option<Cause> {
    let domain = cluster.dns.domain_text();
    let labels: Vec<_> = name.labels().collect();
    let is_a_namespace = |label: &&str| cluster.namespaces.contains_key(*label);
    let before_svc = labels.strip_suffix(&["svc"]).unwrap_or(&labels);
    let names_the_zone = name.name.ends_with(&format!(".{domain}")) || labels.contains(&"svc");
    let is_for_the_cluster =
        names_the_zone || labels.len() == 1 || (before_svc.len() <= 3 && before_svc.last().is_some_and(is_a_namespace));

    for Query { finds, .. } in queries {
        let (service, problem, next_step) = match finds {
            Finds::NoReadyEndpoint { service } => (
                service,
                "A headless Service has a name only while it has a ready endpoint, and this one has none.",
                "Compare its selector with the labels of its pods, and see why those are not Ready.",
            ),
            // The first label may as well be a host of an outside domain that is named like the Service.
            Finds::NoSuchHost { service } if is_for_the_cluster || labels.len() == 2 => (
                service,
                "None of its ready endpoints has that host name.",
                "See that the pod is Ready, and that its hostname and subdomain are the name's first two labels.",
            ),
            Finds::Hidden { service } => {
                (service, "The Corefile does not serve its namespace.", "Add the namespace to the option namespaces.")
            }
            _ => continue,
        };
        return Some(Cause::faulty(format!("Service {service}"), problem, next_step));
    }

    let usual = cluster_search(&pod.metadata.namespace, &domain).map(|suffix| format!("{}.{suffix}", name.name));
    if let Some(full) = usual.iter().find(|query| find(query, cluster).is_an_answer()) {
        let why =
            if name.is_absolute { "a final dot turns the search path off" } else { "the pod's search path lacks it" };
        let problem = format!("The name needs a suffix, and {why}.");
        return Some(Cause::faulty(format!("Name {}", name.name), problem, format!("Use the name {full}.")));
    }
    if !is_for_the_cluster {
        return None;
    }
    let mut cause = no_such_service(name, cluster);
    // A short name may be meant for a search domain that the pod's `dnsConfig` adds.
    let searched_outside = queries.iter().find(|query| query.finds == Finds::Forwarded && query.name != name.name);
    if !names_the_zone && let Some(outside) = searched_outside {
        cause.verdict = Health::Unknown;
        cause.problem += &format!(" The API does not show whether {} exists outside the cluster.", outside.name);
    }
    Some(cause)
}

fn no_such_service(name: &HostName, cluster: &Cluster) -> Cause {
    let domain = cluster.dns.domain_text();
    let object = format!("Name {}", name.name);
    let namesakes = cluster.services.iter().filter(|service| name.labels().next() == Some(&service.name));
    let namesakes: Vec<_> = namesakes.take(3).map(|it| format!("{}.{}.svc.{domain}", it.name, it.namespace)).collect();
    if !namesakes.is_empty() {
        let problem = "No query finds the Service: the name leads to another namespace or domain than the Service's.";
        return Cause::faulty(object, problem, format!("Use the name {}.", namesakes.join(" or ")));
    }
    Cause::faulty(object, "No Service has this name.", "Compare the name with kubectl get services -A.")
}
