//! From rounds of probes and snapshots of the cluster to the status of the report. No I/O, and no clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use conditions::{Condition, Status, Union, whole_seconds};
use dns_api::{DnsReportStatus, FailingTarget, Finding, Forwarding, MAX_FAILING_TARGETS, MAX_FINDINGS, NameKind};
use dns_probe::{History, KnownFailure, QuestionKind, Round, Streak};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use openshift_api::{AVAILABLE, DEGRADED, PROGRESSING, STANDARD_TYPES, UPGRADEABLE};

use super::{
    availability,
    diagnosis::{self, Diagnoser},
    migration,
    options::Options,
    replicas::{Delays, Replicas},
    servers::{Objection, Servers},
    wording,
};
use crate::discovery::{Snapshot, Undiscovered};

const STALE_DATA: &str = "StaleData";

pub struct Judge {
    delays: Delays,
    vantage_point: String,
    /// The latest verdict.
    status: DnsReportStatus,
    history: History,
    diagnoser: Diagnoser,
    servers: Servers,
    /// Since when some desired pods have not existed. Unlike an unready pod, a missing pod has no status to tell.
    missing_since: Option<Timestamp>,
    /// Since when each pod has been unready. The time in the pod's status counts, unless that time is in the future.
    unready_since: BTreeMap<String, Timestamp>,
    /// The latest time that we know to have passed, by which a clock that is set back is noticed.
    latest: Timestamp,
    /// Once the cluster network has answered, silence is DNS's fault and not that of our vantage point.
    ever_reached: bool,
}

/// Why the probes say nothing about DNS.
struct Obstacle {
    /// What that makes of Available.
    available: Status,
    reason: &'static str,
    message: String,
}

impl Judge {
    /// Carries on from a stored status, so that a restart changes nothing.
    pub fn resume(mut status: DnsReportStatus, options: &Options) -> Self {
        let delays = options.delays;
        let stored = &mut status;
        migration::upgrade(stored, delays.degraded_after);
        if !options.probes.asks_for_the_root() {
            stored.forwarding = Some(Forwarding::default());
        }
        stored.conditions.retain(|condition| STANDARD_TYPES.contains(&condition.type_.as_str()));
        let mut history = History::new(options.pace.thresholds);
        history
            .inherit(stored.failing_targets.iter().map(known_failure).collect(), stored.more_failing_targets.is_some());
        Self {
            missing_since: stored.replicas_unavailable_since.as_ref().map(|since| since.0),
            unready_since: BTreeMap::new(),
            latest: stored.conditions.iter().map(|was| was.last_transition_time).max().unwrap_or_default(),
            history,
            diagnoser: Diagnoser::resume(&status.findings, options),
            servers: Servers::resume(status.corefile.clone()),
            status,
            delays,
            vantage_point: options.probes.vantage_point(),
            ever_reached: false,
        }
    }

    /// Which questions about forwarding have ever been answered.
    pub fn forwarding(&self) -> Forwarding {
        self.status.forwarding.unwrap_or_default()
    }

    /// The replicas that the agents are to probe.
    pub fn sample(&self) -> &BTreeSet<IpAddr> {
        &self.diagnoser.sample
    }

    /// Takes in one round, and gives the verdict so far.
    pub fn weigh(&mut self, snapshot: &Snapshot, round: &Round, now: Timestamp) -> &DnsReportStatus {
        if now < self.latest {
            self.set_back(self.latest.duration_since(now));
        }
        self.latest = now;
        self.history.record(round, snapshot.services_outdated, now);
        self.ever_reached |= !round.cut_off && !snapshot.targets.is_empty() && !snapshot.has_no_ready_replica();
        self.status.forwarding = round.forwarding.or(self.status.forwarding);
        self.servers.record(snapshot, now);
        self.status.corefile = self.servers.corefile().cloned();
        let obstacle = self.obstacle(snapshot, round);
        let causes = self.diagnoser.diagnose(snapshot, obstacle.is_none().then_some(&self.history), &self.servers, now);
        let available = self.available(snapshot, round, obstacle.as_ref(), causes.own_fault_is_local, now);
        let is_settled = available.is_some();
        let available = available.unwrap_or_else(|| self.available_so_far(now));
        conditions::merge(&mut self.status.conditions, [available]);

        let mut inputs = self.weigh_workload(snapshot, now);
        let failing = if obstacle.is_some() { Vec::new() } else { self.history.failing() };
        let failing = failing.into_iter().filter_map(entry).collect();
        (self.status.failing_targets, self.status.more_failing_targets) = first(MAX_FAILING_TARGETS, failing);
        let (mut findings, more_findings) = first(MAX_FINDINGS, causes.findings);
        inputs.extend(findings.iter().flat_map(inputs_of));
        if more_findings.is_some()
            && let Some(last) = findings.last()
        {
            let message = "there are more findings; the metrics dns_probe_success and dns_node_state have them all";
            inputs.extend(inputs_of(last).next().map(|input| Condition { message: message.into(), ..input }));
        }
        findings.iter_mut().for_each(|finding| finding.since.0 = whole_seconds(finding.since.0));
        self.status.findings = findings;
        self.status.more_findings = more_findings;
        self.status.nodes = snapshot.nodes.as_ref().map(|nodes| diagnosis::count(&nodes.views));

        // A kubelet takes a minute or two to update a mounted ConfigMap, and CoreDNS most of another to reload it.
        let objection = self.servers.objection(snapshot, self.delays.degraded_after.saturating_mul(2), now);
        let mut degraded = self.degraded(inputs, is_settled, now);
        if degraded.status == Status::False {
            degraded.message = wording::not_degraded(&self.status, round, objection.is_some()).into();
        }
        conditions::merge(&mut self.status.conditions, [degraded]);
        let upgradeable = upgradeable(&self.status.conditions, objection, now);
        conditions::merge(&mut self.status.conditions, [upgradeable]);

        if let Ok(service) = &snapshot.service {
            self.status.service = service.as_ref().map(ToString::to_string);
        }
        self.status.cluster_domain = Some(snapshot.domain_text());
        self.status.vantage_point = Some(self.vantage_point.clone());
        &self.status
    }

    /// Moves all remembered times along with the clock, so that every fault stays as old as it was.
    fn set_back(&mut self, jump: SignedDuration) {
        let transitions = self.status.conditions.iter_mut().map(|condition| &mut condition.last_transition_time);
        let times = transitions.chain(&mut self.missing_since).chain(self.unready_since.values_mut());
        for time in
            times.chain(self.history.times_mut()).chain(self.diagnoser.times_mut()).chain(self.servers.times_mut())
        {
            *time = time.checked_sub(jump).unwrap_or(Timestamp::MIN);
        }
    }

    fn obstacle(&self, snapshot: &Snapshot, round: &Round) -> Option<Obstacle> {
        let unknown = |reason, message| Some(Obstacle { available: Status::Unknown, reason, message });
        let gone = |name: &String| {
            let message = Undiscovered::Missing(name.clone()).to_string();
            Some(Obstacle { available: Status::False, reason: "NoService", message })
        };
        match (&snapshot.service, &self.status.service) {
            (Err(Undiscovered::Missing(name)), _) | (Err(Undiscovered::NotFound), Some(name)) => gone(name),
            // The given servers are all there is.
            (Err(Undiscovered::NotFound), None) if !round.outcomes.is_empty() => None,
            (Err(why @ Undiscovered::Ambiguous(_)), _) => unknown("AmbiguousService", why.to_string()),
            (Err(why @ Undiscovered::Unreadable(_)), _) => unknown(STALE_DATA, why.to_string()),
            (Err(why), _) => unknown("ServiceNotFound", why.to_string()),
            (Ok(_), _) if round.cut_off && !self.ever_reached && !snapshot.has_no_ready_replica() => {
                unknown("PodNetworkUnreachable", wording::cut_off(&self.vantage_point))
            }
            (Ok(_), _) => None,
        }
    }

    /// `None` while failures are too young to tell.
    fn available(
        &self,
        snapshot: &Snapshot,
        round: &Round,
        obstacle: Option<&Obstacle>,
        own_fault_is_local: bool,
        now: Timestamp,
    ) -> Option<Condition> {
        let before = conditions::find(&self.status.conditions, AVAILABLE);
        let was_out = before.is_some_and(|before| before.status == Status::False);
        let verdict = match obstacle {
            Some(Obstacle { available, reason, message }) => Some((*available, *reason, message.clone())),
            None => {
                availability::judge(snapshot, round, &self.history, was_out, own_fault_is_local, &self.vantage_point)
            }
        };
        verdict.map(|(status, reason, message)| Condition::new(AVAILABLE, status, reason, message, now))
    }

    fn available_so_far(&self, now: Timestamp) -> Condition {
        match conditions::find(&self.status.conditions, AVAILABLE) {
            Some(before) if before.status != Status::Unknown => before.clone(),
            _ => Condition::new(AVAILABLE, Status::Unknown, "Probing", "The first queries have failed.", now),
        }
    }

    /// Settles Progressing and the versions, and gives the workload's inputs to Degraded.
    fn weigh_workload(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<Condition> {
        if snapshot.age >= self.delays.stale_after {
            let message = "The operator cannot read the DNS pods or their workload.";
            let unknown = |type_, since| Condition::new(type_, Status::Unknown, STALE_DATA, message, since);
            conditions::merge(&mut self.status.conditions, [unknown(PROGRESSING, now)]);
            return vec![unknown("WorkloadDegraded", Timestamp::UNIX_EPOCH)];
        }
        self.note_unready_pods(snapshot, now);
        let before = conditions::find(&self.status.conditions, PROGRESSING);
        let replicas = Replicas::new(snapshot, before, self.delays, now);
        self.missing_since = (replicas.missing() > 0).then(|| self.missing_since.unwrap_or(whole_seconds(now)));
        conditions::merge(&mut self.status.conditions, [replicas.progressing()]);
        self.status.versions = replicas.versions(&self.status.versions);
        self.status.workloads = snapshot.workloads.iter().map(ToString::to_string).collect();
        let shortfall = replicas.shortfall(&self.unready_since, self.missing_since);
        // A shortfall that passes, as when a node joins, is not worth a write.
        let since = shortfall.as_ref().map(|shortfall| shortfall.last_transition_time);
        self.status.replicas_unavailable_since = since.filter(|since| self.delays.has_lasted(*since, now)).map(Time);
        shortfall.into_iter().chain(replicas.stuck()).collect()
    }

    fn note_unready_pods(&mut self, snapshot: &Snapshot, now: Timestamp) {
        let known = std::mem::take(&mut self.unready_since);
        for pod in &snapshot.pods {
            let Some(mut since) = pod.unready_since() else { continue };
            if since > now {
                since = self.missing_since.unwrap_or(now);
            }
            self.unready_since.insert(pod.name.clone(), known.get(&pod.name).map_or(since, |known| since.min(*known)));
        }
    }

    /// `is_settled` says that this round has decided Available.
    fn degraded(&self, mut inputs: Vec<Condition>, is_settled: bool, now: Timestamp) -> Condition {
        // Whatever keeps Available from being True must show here too, if nothing else accounts for it.
        let available = conditions::find(&self.status.conditions, AVAILABLE).filter(|available| !available.is_true());
        match available.cloned() {
            Some(unknown) if unknown.status == Status::Unknown && is_settled => {
                inputs.push(Condition {
                    type_: DEGRADED.into(),
                    last_transition_time: Timestamp::UNIX_EPOCH,
                    ..unknown
                });
            }
            Some(outage) if outage.status == Status::False && inputs.is_empty() => {
                inputs.push(Condition { type_: DEGRADED.into(), status: Status::True, ..outage });
            }
            _ => inputs.push(Condition::new(DEGRADED, Status::False, "", "", now)),
        }
        let union = Union::new(DEGRADED, Status::False).with_inertia(self.delays.degraded_after);
        union.fold(&inputs, now).condition
    }
}

/// An upgrade drains nodes, and so takes replicas away from a DNS that may have none to spare.
fn upgradeable(conditions: &[Condition], objection: Option<Objection>, now: Timestamp) -> Condition {
    let status_of = |type_| conditions::find(conditions, type_).map(|condition| condition.status);
    let (status, reason, message) = match (status_of(AVAILABLE), status_of(DEGRADED)) {
        (Some(Status::True), Some(Status::False)) => (Status::True, "AsExpected", ""),
        (Some(Status::False), _) | (_, Some(Status::True)) => {
            (Status::False, "DNSUnhealthy", "Fix what Available and Degraded report before draining nodes.")
        }
        _ => (Status::Unknown, "NoData", ""),
    };
    match objection {
        // A bad Corefile goes first, since the usual cure for other faults is to delete a pod.
        Some(objection) if objection.status == Status::False || status == Status::True => {
            Condition::new(UPGRADEABLE, objection.status, objection.reason, objection.message, now)
        }
        _ => Condition::new(UPGRADEABLE, status, reason, message, now),
    }
}

/// The first `limit` items, and how many more there are.
fn first<T>(limit: usize, mut items: Vec<T>) -> (Vec<T>, Option<i32>) {
    let more = items.len().saturating_sub(limit);
    items.truncate(limit);
    (items, i32::try_from(more).ok().filter(|count| *count > 0))
}

/// A finding as inputs to Degraded, one for each of its reasons. The type says which component is to blame.
fn inputs_of(finding: &Finding) -> impl Iterator<Item = Condition> {
    finding.reasons().enumerate().map(|(position, (component, reason))| {
        let message = if position == 0 { finding.message.as_str() } else { "" };
        let input = Condition::new(format!("{component}{DEGRADED}"), Status::True, reason, message, finding.since.0);
        // Never stored, so it keeps the fraction of a second without which Degraded could come early.
        Condition { last_transition_time: finding.since.0, ..input }
    })
}

fn known_failure(listed: &FailingTarget) -> KnownFailure {
    let kind = match listed.name_kind {
        NameKind::Cluster => QuestionKind::Cluster,
        NameKind::Newest => QuestionKind::Newest,
        NameKind::External => QuestionKind::External,
    };
    KnownFailure::new((listed.address, listed.transport, kind), listed.failure, listed.since.0)
}

fn entry(Streak { target, question, failure, since, .. }: &Streak) -> Option<FailingTarget> {
    let name_kind = match question.kind {
        QuestionKind::Cluster => NameKind::Cluster,
        QuestionKind::Newest => NameKind::Newest,
        QuestionKind::External => NameKind::External,
        // Readers of this list know only those three. The rest show among the findings.
        QuestionKind::Missing | QuestionKind::OtherFamily | QuestionKind::KeptPort => return None,
    };
    Some(FailingTarget {
        kind: target.kind,
        address: target.address,
        pod: target.pod.as_deref().map(str::to_owned),
        node: target.node.as_deref().map(str::to_owned),
        transport: target.transport,
        name_kind,
        failure: *failure,
        since: Time(whole_seconds(*since)),
    })
}

/// Whether a verdict says that the workload could not be read.
pub fn rests_on_stale_data(verdict: &DnsReportStatus) -> bool {
    conditions::find(&verdict.conditions, PROGRESSING).is_some_and(|progressing| progressing.status == Status::Unknown)
}
