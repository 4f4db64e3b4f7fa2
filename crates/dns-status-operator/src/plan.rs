//! The DNSProbePlan: how the operator fills it in, and how an agent reads it.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use dns_api::{
    DnsProbePlanSpec, DnsReportStatus, MAX_PLANNED_NAMES, MAX_PLANNED_TARGETS, PlannedTarget, Scope, Symptom,
    TargetKind, Transport,
};
use dns_probe::Thresholds;

use crate::{discovery::Snapshot, probe::ProbeArgs};

/// The most replicas that agents probe. The operator itself probes all.
const MAX_REPLICAS: usize = 16;
/// The time over which agents spread their writes grows by this for each node, up to [`LONGEST_SPREAD`].
const SPREAD_PER_NODE: Duration = Duration::from_millis(10);
const LONGEST_SPREAD: Duration = Duration::from_secs(60);

/// How probes are timed and judged, which is the same for the operator and its agents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub interval: Duration,
    pub timeout: Duration,
    pub thresholds: Thresholds,
}

impl Pace {
    pub fn of(plan: &DnsProbePlanSpec) -> Self {
        let thresholds = Thresholds {
            slow_after: duration(plan.slow_after_millis),
            max_slow_percent: plan.max_slow_percent,
            max_loss_percent: plan.max_loss_percent,
            window_rounds: plan.window_rounds.min(1000),
        };
        let interval = duration(plan.interval_millis).max(Duration::from_millis(50));
        Self { interval, timeout: duration(plan.timeout_millis), thresholds }
    }
}

pub fn spread_of(plan: &DnsProbePlanSpec) -> Duration {
    duration(plan.spread_millis).min(LONGEST_SPREAD)
}

/// Somebody may edit the plan, so each time is kept between a millisecond and an hour.
fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.clamp(1, 3_600_000).unsigned_abs())
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// The spread grows in steps, so that most new nodes cause no write of the plan.
pub fn spread_for(nodes: usize) -> Duration {
    SPREAD_PER_NODE.saturating_mul(nodes.next_power_of_two().try_into().unwrap_or(u32::MAX)).min(LONGEST_SPREAD)
}

/// The replicas that agents are to probe. Up to half are `troubled` ones, on which a second opinion is wanted. The
/// choice goes by a hash, so that it is spread over nodes and zones and hardly changes when replicas come and go.
pub fn sample(snapshot: &Snapshot, troubled: &BTreeSet<IpAddr>) -> BTreeSet<IpAddr> {
    let mut replicas: Vec<_> = snapshot.replicas().into_keys().collect();
    if replicas.len() <= MAX_REPLICAS {
        return replicas.into_iter().collect();
    }
    replicas.sort_by_cached_key(|address| BuildHasherDefault::<DefaultHasher>::default().hash_one(address));
    let doubted = replicas.iter().filter(|address| troubled.contains(address));
    let mut sample: BTreeSet<_> = doubted.take(MAX_REPLICAS / 2).copied().collect();
    for address in replicas {
        if sample.len() < MAX_REPLICAS {
            sample.insert(address);
        }
    }
    sample
}

pub fn plan(
    snapshot: &Snapshot,
    sample: &BTreeSet<IpAddr>,
    verdict: &DnsReportStatus,
    probes: &ProbeArgs,
    pace: Pace,
) -> DnsProbePlanSpec {
    let servers = probes.servers(snapshot);
    let wanted =
        snapshot.targets.iter().filter(|to| to.kind == TargetKind::Service || sample.contains(&to.address.ip()));
    let mut targets: Vec<_> = wanted.map(|to| PlannedTarget::new(to.kind, to.address, to.transport)).collect();
    // Without a Service, clients talk to the given servers. With a Service, a given server that is link-local is a
    // cache.
    let given_kind = if targets.is_empty() { TargetKind::Service } else { TargetKind::Server };
    let given = servers.iter().filter(|server| given_kind == TargetKind::Service || is_link_local(server.ip()));
    let found = snapshot.nodes.iter().flat_map(|nodes| &nodes.cache_addresses);
    let found = found.map(|address| (TargetKind::Server, SocketAddr::new(*address, 53)));
    for (kind, address) in given.map(|address| (given_kind, *address)).chain(found) {
        // A cache may take over the Service's address too.
        if targets.iter().all(|target| target.address != address) {
            targets.extend([Transport::Udp, Transport::Tcp].map(|over| PlannedTarget::new(kind, address, over)));
        }
    }
    targets.truncate(MAX_PLANNED_TARGETS);

    // While forwarding fails for the operator, every agent would only write that it fails for its node too.
    let of_one_node = |scope| matches!(scope, Scope::Node | Scope::NodeCache);
    let forwards = verdict.findings.iter().all(|it| it.symptom != Symptom::Forwarding || of_one_node(it.scope));
    let external_names = probes.external_name.iter().filter(|_| forwards).take(MAX_PLANNED_NAMES);
    DnsProbePlanSpec {
        forwarding: verdict.forwarding.filter(|_| forwards),
        external_names: external_names.map(|name| name.to_ascii()).collect(),
        name: snapshot.well_known.as_ref().map(|known| known.name.to_ascii()).unwrap_or_default(),
        answer: snapshot.well_known.as_ref().map(|known| known.address),
        targets,
        interval_millis: millis(pace.interval),
        timeout_millis: millis(pace.timeout),
        slow_after_millis: millis(pace.thresholds.slow_after),
        max_slow_percent: pace.thresholds.max_slow_percent,
        max_loss_percent: pace.thresholds.max_loss_percent,
        window_rounds: pace.thresholds.window_rounds,
        spread_millis: millis(spread_for(snapshot.nodes.as_ref().map_or(0, |nodes| nodes.views.len()))),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if address.is_link_local())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        discovery::Nodes,
        fixtures::{Layout, at, options},
    };

    #[test]
    fn a_plan_is_bounded_has_the_troubled_replicas_and_reads_back() {
        let mut snapshot = Layout::of("DaemonSet", 200).snapshot(at(0));
        let cache_addresses = vec![[169, 254, 20, 10].into(), [10, 96, 0, 10].into()];
        snapshot.nodes = Some(Nodes { cache_addresses, ..Nodes::default() });
        let usual = sample(&snapshot, &BTreeSet::new());
        let outsider = snapshot.replicas().into_keys().find(|address| !usual.contains(address)).unwrap();
        let sample = sample(&snapshot, &BTreeSet::from([outsider]));
        assert_eq!(sample.difference(&usual).collect::<Vec<_>>(), [&outsider]);

        let options = options("--slow-after 1s --max-loss-percent 9 --probe-server 192.0.2.1");
        let pace = options.pace;
        let plan = plan(&snapshot, &sample, &DnsReportStatus::default(), &options.probes, pace);
        let count = |kind| plan.targets.iter().filter(|target| target.kind == kind).count();
        assert_eq!([TargetKind::Service, TargetKind::Endpoint, TargetKind::Server].map(count), [2, 32, 2]);
        assert_eq!(Pace::of(&plan), pace);
    }

    #[test]
    fn all_nodes_together_write_about_a_hundred_times_a_second_at_most() {
        for nodes in [1, 100, 1024, 5000] {
            assert!(nodes as f64 / spread_for(nodes).as_secs_f64() <= 100.0, "{nodes}");
        }
    }
}
