//! A model of a cluster's network, in which one thing may be wrong.

use std::{cell::RefCell, net::IpAddr, rc::Rc, time::Duration};

use dns_api::{Failure, TargetKind, Transport};
use dns_probe::{Network, Question, QuestionKind, Reply, Target};
use fastrand::Rng;

/// The chance that any query is lost, however well the cluster is.
const USUAL_LOSS: f64 = 0.001;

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Silence,
    Loss(f64),
    Delay(Duration),
}

pub struct Model {
    pub dice: Rng,
    /// The address and the node of each replica that the Service leads to.
    pub replicas: Vec<(IpAddr, u8)>,
    pub fault: Option<(Place, Harm)>,
}

pub fn zone_of(node: u8) -> u8 {
    node % 3
}

impl Model {
    fn harm(&mut self, from: u8, target: &Target, question: &Question) -> Option<Harm> {
        let (place, harm) = self.fault?;
        let through_service = target.kind == TargetKind::Service;
        let to = match target.kind {
            TargetKind::Server => {
                let affected = place == Place::NodeCache(from) || place == Place::NodeEgress(from);
                return affected.then_some(harm);
            }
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
            Place::NodeCache(_) => false,
            Place::Replica(node) => to == node,
            Place::Path(source, destination) => (from, to) == (source, destination),
            Place::Zone(zone) => (zone_of(from) == zone) != (zone_of(to) == zone),
            Place::AllReplicas => true,
            Place::AllProxies => through_service,
            Place::Upstream => question.kind == QuestionKind::External,
        };
        affected.then_some(harm)
    }
}

/// The model as the pods of one node find it.
pub struct FromNode(pub u8, pub Rc<RefCell<Model>>);

impl Network for FromNode {
    async fn ask(&self, target: &Target, question: &Question) -> Reply {
        let mut model = self.1.borrow_mut();
        let (loss, mut latency) = match model.harm(self.0, target, question) {
            Some(Harm::Silence) => return Failure::Timeout.into(),
            Some(Harm::Loss(chance)) => (chance, Duration::from_millis(1)),
            Some(Harm::Delay(delay)) => (USUAL_LOSS, delay),
            None => (USUAL_LOSS, Duration::from_millis(1)),
        };
        if model.dice.f64() < loss {
            // TCP sends a lost packet again after a second, and a second loss runs it out of time.
            if target.transport == Transport::Udp || model.dice.f64() < loss {
                return Failure::Timeout.into();
            }
            latency += Duration::from_secs(1);
        }
        Reply::after(latency, Ok(()))
    }
}
