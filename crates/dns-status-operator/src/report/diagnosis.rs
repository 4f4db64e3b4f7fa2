//! Who is at fault, and since when, from the operator's own history and the agents' reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dns_api::{FaultTarget, Finding, MAX_UNKNOWN_NODES, NodeCounts, NodeFault, Scope, Symptom};
use dns_probe::History;
use jiff::Timestamp;

use super::{
    findings::FindingWriter,
    join::{self, Complaint, Culprit, Replica, Viewpoint, replica_of},
    local_faults,
    options::Options,
    servers::Servers,
    wording,
};
use crate::{
    discovery::{NodeView, Snapshot},
    plan,
    probe::{faults_in, kept_port_faults, outside_name_faults},
};

/// How many rounds an agent may take to come round to a replica, see it fail, and stand by that.
const AGENT_ROUNDS: u32 = 14;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub enum NodeState {
    Healthy,
    Impaired,
    Unknown,
}

impl NodeState {
    pub fn of(view: &NodeView) -> Self {
        match view.faults.as_deref() {
            None => Self::Unknown,
            Some([]) => Self::Healthy,
            Some(_) => Self::Impaired,
        }
    }
}

pub fn count(views: &[NodeView]) -> NodeCounts {
    let mut counts = NodeCounts::default();
    for view in views {
        match NodeState::of(view) {
            NodeState::Healthy => counts.healthy += 1,
            NodeState::Impaired => counts.impaired += 1,
            NodeState::Unknown => counts.unknown += 1,
        }
        if view.faults.is_none() && counts.unknown_names.len() < MAX_UNKNOWN_NODES {
            counts.unknown_names.push(view.name.to_string());
        }
    }
    counts
}

/// What one round comes to.
pub struct Causes {
    /// All of them, the oldest first.
    pub findings: Vec<Finding>,
    /// Whether the Service fails for the operator only because of where it runs.
    pub own_fault_is_local: bool,
}

/// A finding of an earlier process.
struct Inherited {
    finding: Finding,
    /// For how many more rounds it stands without fresh evidence.
    rounds_left: u32,
}

pub struct Diagnoser {
    vantage_point: String,
    own_node: Option<String>,
    probe_interval: Duration,
    /// Since when each node has been complaining, by our own clock, and of what.
    complaining: BTreeMap<Arc<str>, (Timestamp, Arc<[NodeFault]>)>,
    inherited: Vec<Inherited>,
    /// The replicas that the agents are to probe.
    pub sample: BTreeSet<IpAddr>,
}

impl Diagnoser {
    pub fn resume(stored: &[Finding], options: &Options) -> Self {
        let inherit = |finding: &Finding| {
            // Statistics take a while to gather again. Most failures are carried over by the history.
            let rounds_left = match finding.symptom {
                _ if finding.intermittent => 30,
                Symptom::PacketLoss | Symptom::Slow => 20,
                Symptom::IncompleteRecords | Symptom::AddressFamily => 3,
                _ => 0,
            };
            Inherited { finding: finding.clone(), rounds_left }
        };
        Self {
            vantage_point: options.probes.vantage_point(),
            own_node: options.probes.node().map(str::to_owned),
            probe_interval: options.pace.interval,
            complaining: BTreeMap::new(),
            inherited: stored.iter().map(inherit).collect(),
            sample: BTreeSet::new(),
        }
    }

    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        let inherited = self.inherited.iter_mut().map(|inherited| &mut inherited.finding.since.0);
        self.complaining.values_mut().map(|(since, _)| since).chain(inherited)
    }

    /// `history` is `None` while the operator's own probes say nothing about DNS.
    pub fn diagnose(
        &mut self,
        snapshot: &Snapshot,
        history: Option<&History>,
        metrics: &Servers,
        now: Timestamp,
    ) -> Causes {
        let views = snapshot.nodes.as_ref().map_or(&[][..], |nodes| &nodes.views);
        self.note_complaints(views, now);
        let (servers, own): (Vec<_>, Vec<_>) =
            history.into_iter().flat_map(faults_in).partition(|(fault, _)| fault.target == FaultTarget::NodeCache);
        let troubled: BTreeSet<_> = own.iter().filter_map(|(fault, _)| replica_of(fault)).collect();
        self.sample = plan::sample(snapshot, &troubled);

        let replicas = snapshot.replicas();
        let name = snapshot.well_known.as_ref().map(|known| wording::printed(&known.name)).unwrap_or_default();
        let writer = FindingWriter { replicas: &replicas, name, vantage_point: &self.vantage_point };
        let viewpoints = self.viewpoints(views, history.map(|_| own.as_slice()));
        let has_agents = views.iter().any(|view| view.faults.is_some());
        let zones: BTreeMap<_, _> = views.iter().map(|view| (&*view.name, view.zone.as_deref())).collect();
        let mut probed_by_all = Vec::new();
        for (address, target) in replicas.iter().filter(|(address, _)| !has_agents || self.sample.contains(address)) {
            let node = target.node.as_deref();
            probed_by_all.push(Replica { address: *address, node, zone: node.and_then(|node| *zones.get(node)?) });
        }
        let blamed = join::blame(&viewpoints, &probed_by_all, &self.unconfirmed(&own, views.len(), now));

        let mut findings: Vec<_> = blamed.iter().filter_map(|(who, why)| writer.of_culprit(*who, why)).collect();
        findings.extend(servers.iter().filter_map(|(fault, since)| writer.of_server(fault, *since)));
        findings.extend(history.into_iter().flat_map(|history| writer.of_names(&history.failing())));
        findings.extend(self.local_findings(history, &viewpoints));
        let is_local = |culprit: &Culprit<'_>| !matches!(culprit, Culprit::Everything | Culprit::Replica(_));
        let of_own_service =
            |complaint: &Complaint<'_>| complaint.own && complaint.fault.target == FaultTarget::Service;
        let own_fault_is_local = snapshot.nodes.as_ref().is_some_and(|nodes| nodes.current)
            && blamed.iter().any(|(culprit, evidence)| is_local(culprit) && evidence.iter().any(of_own_service));

        // A pod with two addresses is one culprit.
        findings.sort_by(|a, b| (identity(a), &a.since).cmp(&(identity(b), &b.since)));
        findings.dedup_by(|a, b| identity(a) == identity(b));
        findings.iter_mut().for_each(|finding| metrics.explain(finding, snapshot));
        self.carry_over(&mut findings);
        findings.sort_by(|a, b| (a.since.0.as_second(), identity(a)).cmp(&(b.since.0.as_second(), identity(b))));
        Causes { findings, own_fault_is_local }
    }

    /// The [local faults](local_faults) that nothing else accounts for.
    fn local_findings(&self, history: Option<&History>, viewpoints: &[Viewpoint<'_>]) -> Vec<Finding> {
        let own = history.map(kept_port_faults).unwrap_or_default();
        let node = self.own_node.as_deref();
        let mut complaints: Vec<_> =
            own.iter().map(|(fault, since)| Complaint { fault, since: *since, node, own: true }).collect();
        for (node, (since, faults)) in &self.complaining {
            let local = faults.iter().filter(|fault| local_faults::is_local(fault));
            complaints.extend(local.map(|fault| Complaint { fault, since: *since, node: Some(node), own: false }));
        }
        if complaints.is_empty() {
            return Vec::new();
        }

        // Agents ask only some replicas, and only for the basic name, so the operator's own probes have to tell whether
        // a replica is the cause.
        let replicas_forward = history.is_none_or(|history| outside_name_faults(history).is_empty());
        let mut basic = viewpoints.iter().flat_map(|viewpoint| &viewpoint.complaints);
        let replicas_answer = !basic.any(|complaint| complaint.own && replica_of(complaint.fault).is_some());
        let impaired: BTreeSet<_> =
            viewpoints.iter().filter(|it| !it.complaints.is_empty()).map(|it| it.node).collect();
        complaints.retain(|complaint| {
            let replicas_work =
                if complaint.fault.symptom == Symptom::Forwarding { replicas_forward } else { replicas_answer };
            replicas_work && !impaired.contains(&complaint.node)
        });
        local_faults::findings(&complaints, viewpoints.len(), &self.vantage_point)
    }

    /// Notes since when each node has reported faults. That time is kept for as long as each report of the node shares
    /// a target with the previous report.
    fn note_complaints(&mut self, views: &[NodeView], now: Timestamp) {
        let mut before = std::mem::take(&mut self.complaining);
        for view in views {
            let Some(faults) = view.faults.as_ref().filter(|faults| !faults.is_empty()) else { continue };
            let recurs = |old: &NodeFault| {
                faults.iter().any(|new| new.address == old.address || new.address.is_none() || old.address.is_none())
            };
            let earlier = before.remove(&view.name).filter(|(_, earlier)| earlier.iter().any(recurs));
            self.complaining.insert(view.name.clone(), (earlier.map_or(now, |(since, _)| since), faults.clone()));
        }
    }

    fn viewpoints<'a>(
        &'a self,
        views: &'a [NodeView],
        own: Option<&'a [(NodeFault, Timestamp)]>,
    ) -> Vec<Viewpoint<'a>> {
        let mut viewpoints = Vec::new();
        for view in views.iter().filter(|view| view.faults.is_some()) {
            let node = Some(&*view.name);
            let mut complaints = Vec::new();
            if let Some((since, faults)) = self.complaining.get(&view.name) {
                // An agent may not have heard yet that a replica has left the plan.
                let current =
                    faults.iter().filter(|fault| replica_of(fault).is_none_or(|ip| self.sample.contains(&ip)));
                let current = current.filter(|fault| !local_faults::is_local(fault));
                complaints.extend(current.map(|fault| Complaint { fault, since: *since, node, own: false }));
            }
            viewpoints.push(Viewpoint { node, zone: view.zone.as_deref(), complaints });
        }
        let Some(own) = own else { return viewpoints };
        let node = self.own_node.as_deref();
        let complaints = own.iter().map(|(fault, since)| Complaint { fault, since: *since, node, own: true });
        match viewpoints.iter_mut().find(|viewpoint| viewpoint.node == node) {
            Some(viewpoint) => viewpoint.complaints.extend(complaints),
            None => {
                let zone = views.iter().find(|view| Some(&*view.name) == node).and_then(|view| view.zone.as_deref());
                viewpoints.push(Viewpoint { node, zone, complaints: complaints.collect() });
            }
        }
        viewpoints
    }

    /// The replicas that fail for the operator, and that the agents do not probe or have had no time to report.
    fn unconfirmed(&self, own: &[(NodeFault, Timestamp)], nodes: usize, now: Timestamp) -> BTreeSet<IpAddr> {
        let lag = self.probe_interval.saturating_mul(AGENT_ROUNDS).saturating_add(plan::spread_for(nodes));
        let is_recent = |since: &Timestamp| since.checked_add(lag).is_ok_and(|reported_by| now < reported_by);
        let unheard = |(fault, since): &(NodeFault, Timestamp)| {
            replica_of(fault).filter(|address| is_recent(since) || !self.sample.contains(address))
        };
        own.iter().filter_map(unheard).collect()
    }

    /// Keeps each finding of the stored report until its rounds are used up. A finding that is found again keeps its
    /// old time.
    fn carry_over(&mut self, findings: &mut Vec<Finding>) {
        self.inherited.retain_mut(|Inherited { finding: old, rounds_left }| {
            if let Some(again) = findings.iter_mut().find(|new| identity(new) == identity(old)) {
                again.since.0 = again.since.0.min(old.since.0);
                *rounds_left = 0;
            } else if *rounds_left > 0 {
                findings.push(old.clone());
                *rounds_left -= 1;
            } else {
                return false;
            }
            true
        });
    }
}

/// Two findings with the same identity are the same finding.
fn identity(finding: &Finding) -> (Scope, Symptom, [Option<&str>; 3], Option<SocketAddr>) {
    let names = [&finding.zone, &finding.node, &finding.pod].map(Option::as_deref);
    (finding.scope, finding.symptom, names, finding.address)
}
