//! Joining the views of all nodes: each complaint is put down to the one culprit that explains it best.
//!
//! The wider explanation is tried first, and what it explains is not held against anybody else:
//!
//! 1. A **zone**, if most of its nodes cannot use the replicas outside it, while other nodes can.
//! 2. A **replica**, if most of the remaining nodes complain of it, or **everything** if that holds for all replicas.
//! 3. A **node**, if it complains of every replica that is left, or of the Service address alone.
//! 4. A **node cache**, and last the **path** from one node to one replica.
//!
//! Without agents the operator's own view is the only view, and so counts as the majority.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use dns_api::{FaultTarget, NodeFault, Symptom};
use jiff::Timestamp;

/// Something that does not work from one node.
#[derive(Clone, Copy, Debug)]
pub struct Complaint<'a> {
    pub fault: &'a NodeFault,
    pub since: Timestamp,
    /// `None` for an operator that does not know its node.
    pub node: Option<&'a str>,
    /// Whether the operator saw it itself.
    pub own: bool,
}

/// The address of the replica that a fault is about, if the fault is about a single replica.
pub fn replica_of(fault: &NodeFault) -> Option<IpAddr> {
    match fault.target {
        FaultTarget::Replica => fault.address.map(|address| address.ip()),
        _ => None,
    }
}

impl Complaint<'_> {
    fn replica(&self) -> Option<IpAddr> {
        replica_of(self.fault)
    }

    fn covers(&self, replica: IpAddr) -> bool {
        self.fault.target == FaultTarget::EveryReplica || self.replica() == Some(replica)
    }

    fn is_hard(&self) -> bool {
        self.fault.symptom == Symptom::Failure
    }
}

/// A node of which something is known, with the complaints of its agent and of the operator if it runs there.
#[derive(Debug)]
pub struct Viewpoint<'a> {
    pub node: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub complaints: Vec<Complaint<'a>>,
}

impl Viewpoint<'_> {
    fn complains_of(&self, replica: IpAddr) -> bool {
        self.complaints.iter().any(|complaint| complaint.covers(replica))
    }

    fn complains_of_all(&self, replicas: &[&Replica<'_>]) -> bool {
        !replicas.is_empty() && replicas.iter().all(|replica| self.complains_of(replica.address))
    }

    fn has(&self, target: FaultTarget) -> bool {
        self.complaints.iter().any(|complaint| complaint.fault.target == target)
    }

    fn complains_only_of_the_service(&self) -> bool {
        !self.complaints.is_empty() && self.complaints.iter().all(|it| it.fault.target == FaultTarget::Service)
    }
}

/// A replica that every viewpoint probes.
#[derive(Debug)]
pub struct Replica<'a> {
    pub address: IpAddr,
    pub node: Option<&'a str>,
    pub zone: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Culprit<'a> {
    Everything,
    Zone(&'a str),
    Node(Option<&'a str>),
    /// `None` for the caches of most nodes.
    NodeCache(Option<&'a str>),
    Replica(IpAddr),
    Path(Option<&'a str>, IpAddr),
}

/// Each culprit with the complaints that it explains.
///
/// `unconfirmed` are replicas that the operator complains of, and on which the agents cannot have spoken yet.
pub fn blame<'a>(
    viewpoints: &[Viewpoint<'a>],
    replicas: &[Replica<'a>],
    unconfirmed: &BTreeSet<IpAddr>,
) -> BTreeMap<Culprit<'a>, Vec<Complaint<'a>>> {
    let mut blamed: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if viewpoints.iter().all(|viewpoint| viewpoint.complaints.is_empty()) {
        return blamed;
    }
    let consensus = Consensus::of(viewpoints, replicas, unconfirmed);
    for viewpoint in viewpoints {
        for complaint in &viewpoint.complaints {
            blamed.entry(consensus.culprit(viewpoint, complaint)).or_default().push(*complaint);
        }
    }
    blamed
}

/// The conclusions that take more than one viewpoint.
struct Consensus<'a, 'b> {
    zones: BTreeSet<&'a str>,
    /// The replicas that fail for most nodes, and who is to blame for each: itself, its node or its zone.
    bad_replicas: BTreeMap<IpAddr, Culprit<'a>>,
    all_replicas_bad: bool,
    cut_off_nodes: BTreeSet<Option<&'a str>>,
    service_bad: bool,
    caches_bad: bool,
    unconfirmed: &'b BTreeSet<IpAddr>,
}

impl<'a, 'b> Consensus<'a, 'b> {
    fn of(viewpoints: &[Viewpoint<'a>], replicas: &[Replica<'a>], unconfirmed: &'b BTreeSet<IpAddr>) -> Self {
        let mut viewpoints: Vec<_> = viewpoints.iter().collect();
        let mut replicas: Vec<_> = replicas.iter().collect();
        let mut zones = BTreeSet::new();
        let mut bad_replicas = BTreeMap::new();
        while let Some(zone) = cut_off_zone(&viewpoints, &replicas) {
            zones.insert(zone);
            viewpoints.retain(|viewpoint| viewpoint.zone != Some(zone));
            for replica in replicas.iter().filter(|replica| replica.zone == Some(zone)) {
                if most(&viewpoints, |viewpoint| viewpoint.complains_of(replica.address)) {
                    bad_replicas.insert(replica.address, Culprit::Zone(zone));
                }
            }
            replicas.retain(|replica| !bad_replicas.contains_key(&replica.address));
        }

        let (bad, good): (Vec<&Replica<'a>>, Vec<_>) =
            replicas.iter().partition(|replica| most(&viewpoints, |viewpoint| viewpoint.complains_of(replica.address)));
        let mut cut_off_nodes = BTreeSet::new();
        for viewpoint in viewpoints.iter().filter(|viewpoint| viewpoint.complains_of_all(&good)) {
            let hosts_a_bad_replica =
                viewpoint.node.is_some() && bad.iter().any(|replica| replica.node == viewpoint.node);
            // Failing to reach a single replica could be the fault of one path. Blame the node only with more evidence.
            if good.len() > 1 || hosts_a_bad_replica || viewpoint.complains_of_all(&replicas) {
                cut_off_nodes.insert(viewpoint.node);
            }
        }
        for replica in &bad {
            let is_on_a_cut_off_node = replica.node.is_some() && cut_off_nodes.contains(&replica.node);
            let culprit =
                if is_on_a_cut_off_node { Culprit::Node(replica.node) } else { Culprit::Replica(replica.address) };
            bad_replicas.insert(replica.address, culprit);
        }
        Self {
            zones,
            bad_replicas,
            all_replicas_bad: bad.len() > 1 && good.is_empty(),
            cut_off_nodes,
            service_bad: most(&viewpoints, Viewpoint::complains_only_of_the_service),
            caches_bad: most(&viewpoints, |viewpoint| viewpoint.has(FaultTarget::NodeCache)),
            unconfirmed,
        }
    }

    fn culprit(&self, viewpoint: &Viewpoint<'a>, complaint: &Complaint<'a>) -> Culprit<'a> {
        if let Some(zone) = viewpoint.zone.filter(|zone| self.zones.contains(zone)) {
            return Culprit::Zone(zone);
        }
        if self.all_replicas_bad {
            return Culprit::Everything;
        }
        if self.cut_off_nodes.contains(&viewpoint.node) || complaint.fault.target == FaultTarget::EveryReplica {
            return Culprit::Node(viewpoint.node);
        }
        if let Some(replica) = complaint.replica() {
            return self.culprit_of_replica(viewpoint, replica);
        }

        // The Service and the caches pass queries on to replicas, and suffer with them.
        let own_replica = viewpoint.complaints.iter().find_map(Complaint::replica);
        let behind = own_replica.map(|replica| self.culprit_of_replica(viewpoint, replica));
        let anywhere = self.bad_replicas.values().next().copied();
        let anywhere = anywhere.or(self.unconfirmed.first().map(|replica| Culprit::Replica(*replica)));
        let cache = Culprit::NodeCache(if self.caches_bad { None } else { viewpoint.node });
        match (complaint.fault.target, behind, behind.or(anywhere)) {
            (_, _, Some(culprit)) if !complaint.is_hard() => culprit,
            (FaultTarget::Service, Some(culprit), _) => culprit,
            // A cache may answer at the Service's address too.
            _ if viewpoint.has(FaultTarget::NodeCache) => cache,
            _ if self.service_bad => Culprit::Everything,
            _ => Culprit::Node(viewpoint.node),
        }
    }

    fn culprit_of_replica(&self, viewpoint: &Viewpoint<'a>, replica: IpAddr) -> Culprit<'a> {
        match self.bad_replicas.get(&replica) {
            Some(culprit) => *culprit,
            None if self.unconfirmed.contains(&replica) => Culprit::Replica(replica),
            None => Culprit::Path(viewpoint.node, replica),
        }
    }
}

/// Whether more than half of the viewpoints agree. One agent alone speaks only for its node.
fn most<'a>(viewpoints: &[&Viewpoint<'a>], agrees: impl Fn(&Viewpoint<'a>) -> bool) -> bool {
    let agreeing: Vec<_> = viewpoints.iter().filter(|viewpoint| agrees(viewpoint)).collect();
    match agreeing.as_slice() {
        [only] => viewpoints.len() == 1 && only.complaints.iter().any(|complaint| complaint.own),
        several => several.len() * 2 > viewpoints.len(),
    }
}

/// The zone that is most clearly cut off. Of two zones that cannot reach each other, the smaller is blamed.
fn cut_off_zone<'a>(viewpoints: &[&Viewpoint<'a>], replicas: &[&Replica<'a>]) -> Option<&'a str> {
    let complaining = viewpoints.iter().filter(|viewpoint| !viewpoint.complaints.is_empty());
    let zones: BTreeSet<_> = complaining.filter_map(|viewpoint| viewpoint.zone).collect();
    let mut candidates = Vec::new();
    for zone in zones {
        let mut foreign: Vec<_> = replicas.iter().copied().filter(|replica| replica.zone != Some(zone)).collect();
        if foreign.is_empty() {
            foreign = replicas.to_vec();
        }
        let is_affected = |viewpoint: &Viewpoint<'_>| {
            viewpoint.complains_of_all(&foreign) || viewpoint.complains_only_of_the_service()
        };
        let (inside, outside): (Vec<&Viewpoint<'a>>, Vec<_>) = viewpoints.iter().partition(|it| it.zone == Some(zone));
        let affected_outside = outside.iter().filter(|viewpoint| is_affected(viewpoint)).count();
        if inside.len() > 1 && most(&inside, is_affected) && affected_outside * 2 < outside.len() {
            candidates.push((affected_outside * 100 / outside.len(), inside.len(), zone));
        }
    }
    candidates.into_iter().min().map(|(_, _, zone)| zone)
}
