//! Finding cluster DNS: its Service, the endpoints and workloads behind it, and the cluster domain.

mod agents;
mod corefile;
mod domain;
#[cfg(test)]
mod layouts;
pub mod node_cache;
mod observer;
pub mod service;
mod snapshot;

use clap::Args;
use dns_probe::parse_name;
use hickory_proto::rr::Name;
use queueinformer::ObjectKey;

pub use self::{
    agents::{AgentWatches, NodeView, Nodes, ZONE_LABEL},
    corefile::{Corefile, Hiding},
    domain::PodResolver,
    observer::Observer,
    service::Undiscovered,
    snapshot::{Backing, Snapshot, serves},
};
use crate::{flag_values::object_name, workload::WorkloadKind};

/// What the user has said instead of leaving it to discovery.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Discovery (kubernetes profile; each is found by itself unless given)")]
pub struct Overrides {
    /// The DNS Service, or "none" to probe only --probe-server
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = service_choice)]
    pub dns_service: Option<Choice<ObjectKey>>,

    /// The port of that Service that serves DNS
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    pub dns_port: Option<u16>,

    /// The Deployment or DaemonSet behind the Service, or "none"
    #[arg(long, value_name = "KIND/NAME", value_parser = workload_choice)]
    pub workload: Option<Choice<(WorkloadKind, String)>>,

    /// The suffix of the cluster's own names
    #[arg(long, value_name = "DOMAIN", value_parser = parse_name)]
    pub cluster_domain: Option<Name>,
}

/// The value of a flag that names an object or says that there is none.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice<T> {
    None,
    Named(T),
}

fn service_choice(text: &str) -> Result<Choice<ObjectKey>, String> {
    match text.split_once('/') {
        Some((namespace, name)) => Ok(Choice::Named(ObjectKey::new(&object_name(namespace)?, &object_name(name)?))),
        None if text == "none" => Ok(Choice::None),
        None => Err("expected NAMESPACE/NAME, such as kube-system/kube-dns, or none".into()),
    }
}

fn workload_choice(text: &str) -> Result<Choice<(WorkloadKind, String)>, String> {
    match text.split_once('/').map(|(kind, name)| (kind.parse(), name)) {
        Some((Ok(kind), name)) => Ok(Choice::Named((kind, object_name(name)?))),
        None if text == "none" => Ok(Choice::None),
        _ => Err("expected Deployment/NAME, DaemonSet/NAME or none".into()),
    }
}
