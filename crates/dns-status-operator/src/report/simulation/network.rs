//! A model of a cluster's network, in which one thing may be wrong.

use std::{cell::RefCell, collections::BTreeMap, net::IpAddr, rc::Rc, time::Duration};

use dns_api::{Failure, TargetKind, Transport};
use dns_probe::{Network, Question, QuestionKind, Reply, Target};
use fastrand::Rng;

/// The chance that any query is lost, however well the cluster is.
const USUAL_LOSS: f64 = 0.001;
/// The chance that a healthy upstream resolver answers SERVFAIL.
const USUAL_UPSTREAM_FAILURES: f64 = 0.005;

/// Where a fault lies. Nodes and zones go by number, and a replica by the number of its node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Whatever the pods of a node send.
    NodeEgress(u8),
    /// Whatever enters or leaves a node.
    NodeUplink(u8),
    /// A node's rules for the Service address.
    NodeProxy(u8),
    NodeCache(u8),
    Replica(u8),
    /// From the first node to the replica on the second.
    Path(u8, u8),
    /// Whatever enters or leaves a zone.
    Zone(u8),
    AllReplicas,
    /// Every node's rules for the Service address.
    AllProxies,
    Upstream,
    /// What the upstream resolver does not have in its cache.
    BeyondUpstreamCache,
    /// What the cache of one node forwards.
    NodeUpstream(u8),
    /// Every replica's answers for the other address family.
    OtherFamily,
    /// A node's connection tracking, for the source ports that stay in use.
    ConnectionTracking(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Silence,
    Loss(f64),
    Delay(Duration),
    /// This share of the queries is answered with an error.
    Errors(f64),
}

pub struct Model {
    pub dice: Rng,
    /// The address and the node of each replica that the Service leads to.
    pub replicas: Vec<(IpAddr, u8)>,
    pub fault: Option<(Place, Harm)>,
    /// For each node, the replica that connection tracking leads its kept source ports to.
    pub kept_ports: BTreeMap<u8, u8>,
}

pub fn zone_of(node: u8) -> u8 {
    node % 3
}

impl Model {
    /// The node of the replica that a kept port leads to. It changes only when that replica leaves the Service.
    fn tracked_replica(&mut self, from: u8) -> Option<u8> {
        let is_listed = |node: &u8| self.replicas.iter().any(|(_, listed)| listed == node);
        let node = match self.kept_ports.get(&from).copied().filter(is_listed) {
            Some(node) => node,
            None => self.dice.choice(&self.replicas)?.1,
        };
        self.kept_ports.insert(from, node);
        Some(node)
    }

    fn harm(&mut self, from: u8, target: &Target, question: &Question) -> Option<Harm> {
        let (place, harm) = self.fault?;
        let through_service = target.kind == TargetKind::Service;
        let is_forwarded = question.kind == QuestionKind::External;
        let to = match target.kind {
            TargetKind::Server => {
                let affected = match place {
                    Place::NodeCache(node) | Place::NodeEgress(node) => node == from,
                    Place::NodeUpstream(node) => node == from && is_forwarded,
                    Place::Upstream => is_forwarded,
                    Place::BeyondUpstreamCache => question.is_uncached(),
                    _ => false,
                };
                return affected.then_some(harm);
            }
            TargetKind::Service if question.kind == QuestionKind::KeptPort => self.tracked_replica(from)?,
            TargetKind::Service => self.dice.choice(&self.replicas)?.1,
            TargetKind::Endpoint => match self.replicas.iter().find(|(address, _)| *address == target.address.ip()) {
                Some((_, node)) => *node,
                None => return Some(Harm::Silence),
            },
        };
        let affected = match place {
            Place::NodeEgress(node) => from == node,
            Place::NodeUplink(node) => (from == node) != (to == node),
            Place::NodeProxy(node) => from == node && through_service,
            Place::NodeCache(_) | Place::NodeUpstream(_) => false,
            Place::Replica(node) => to == node,
            Place::Path(source, destination) => (from, to) == (source, destination),
            Place::Zone(zone) => (zone_of(from) == zone) != (zone_of(to) == zone),
            Place::AllReplicas => true,
            Place::AllProxies => through_service,
            Place::Upstream => is_forwarded,
            Place::BeyondUpstreamCache => question.is_uncached(),
            Place::OtherFamily => question.kind == QuestionKind::OtherFamily,
            Place::ConnectionTracking(node) => from == node && question.kind == QuestionKind::KeptPort,
        };
        affected.then_some(harm)
    }
}

/// The model as the pods of one node find it.
pub struct FromNode(pub u8, pub Rc<RefCell<Model>>);

impl Network for FromNode {
    async fn ask(&self, target: &Target, question: &Question) -> Reply {
        let mut model = self.1.borrow_mut();
        let harm = model.harm(self.0, target, question);
        let errors = match harm {
            Some(Harm::Errors(share)) => share,
            _ if question.kind == QuestionKind::External => USUAL_UPSTREAM_FAILURES,
            _ => 0.0,
        };
        let (loss, mut latency) = match harm {
            Some(Harm::Silence) => return Failure::Timeout.into(),
            Some(Harm::Loss(chance)) => (chance, Duration::from_millis(1)),
            Some(Harm::Delay(delay)) => (USUAL_LOSS, delay),
            Some(Harm::Errors(_)) | None => (USUAL_LOSS, Duration::from_millis(1)),
        };
        if model.dice.f64() < loss {
            // TCP sends a lost packet again after a second, and a second loss runs it out of time.
            if target.transport == Transport::Udp || model.dice.f64() < loss {
                return Failure::Timeout.into();
            }
            latency += Duration::from_secs(1);
        }
        Reply::after(latency, if model.dice.f64() < errors { Err(Failure::ServerFailure.into()) } else { Ok(()) })
    }
}
