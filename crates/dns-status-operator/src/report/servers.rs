//! What CoreDNS's metrics and its Corefile say: whether a restart is safe, and why forwarding fails.
//!
//! CoreDNS counts its failed reloads, and names the latest file that it has tried, but does not say whether that file
//! failed. So we compare readings: a new checksum with a new failure was rejected, and a new checksum without a new
//! failure was loaded.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::Duration,
};

use conditions::Status;
use dns_api::{CorefileLoad, CorefileState, Finding, Symptom};
use jiff::Timestamp;

use crate::{
    coredns_metrics::{ROUNDS_PER_READING, Reading},
    discovery::Snapshot,
};

/// A reading, and the trouble that it showed, count for this many rounds.
const MEMORY_ROUNDS: u64 = 4 * ROUNDS_PER_READING as u64;
const MAX_NAMED_UPSTREAMS: usize = 3;

struct Replica {
    reading: Reading,
    read_in_round: u64,
    corefile: CorefileState,
    /// The latest round in which each upstream had failed another health check.
    upstream_failed_in: BTreeMap<String, u64>,
    /// The latest round in which more queries had been turned away.
    rejected_in: Option<u64>,
}

/// Why Upgradeable is not True.
pub struct Objection {
    pub status: Status,
    pub reason: &'static str,
    pub message: String,
}

pub struct Servers {
    replicas: BTreeMap<IpAddr, Replica>,
    /// The latest Corefile of a replica that has had a failed reload, which the report keeps across restarts.
    corefile: Option<CorefileLoad>,
    differing_since: Option<Timestamp>,
    round: u64,
}

impl Servers {
    pub fn resume(corefile: Option<CorefileLoad>) -> Self {
        Self { replicas: BTreeMap::new(), corefile, differing_since: None, round: 0 }
    }

    pub fn corefile(&self) -> Option<&CorefileLoad> {
        self.corefile.as_ref()
    }

    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        self.differing_since.iter_mut()
    }

    /// Takes in one round.
    pub fn record(&mut self, snapshot: &Snapshot, now: Timestamp) {
        self.round += 1;
        for (address, reading) in &snapshot.readings {
            // In the middle of a reload there is no checksum, and the outcome is still open.
            if reading.checksum.is_some() || reading.failed_reloads == 0 {
                let replica = self.follow(self.replicas.get(address), reading);
                self.replicas.insert(*address, replica);
            }
        }
        if !self.replicas.is_empty() {
            let ready = snapshot.replicas();
            self.replicas.retain(|address, replica| {
                ready.contains_key(address) && self.round - replica.read_in_round <= MEMORY_ROUNDS
            });
        }

        let with_failures = self.replicas.values().filter(|replica| replica.reading.failed_reloads > 0);
        let worst = with_failures.max_by_key(|replica| replica.corefile).and_then(|replica| {
            Some(CorefileLoad { checksum: replica.reading.checksum.clone()?, state: replica.corefile })
        });
        // What the stored report said stands until the replicas have had their chance to be read.
        if !self.replicas.is_empty() || self.round > MEMORY_ROUNDS {
            self.corefile = worst;
        }

        let checksums: BTreeSet<_> = self.replicas.values().filter_map(|it| it.reading.checksum.as_ref()).collect();
        let differ = checksums.len() > 1 && !snapshot.corefile.reads_environment;
        self.differing_since = differ.then(|| self.differing_since.unwrap_or(now));
    }

    fn follow(&self, before: Option<&Replica>, reading: &Reading) -> Replica {
        // Fewer failures than before mean that the process has been restarted.
        let before = before.filter(|before| before.reading.failed_reloads <= reading.failed_reloads);
        let corefile = match before {
            _ if reading.failed_reloads == 0 => CorefileState::Loaded,
            Some(before) if before.reading.failed_reloads < reading.failed_reloads => CorefileState::Rejected,
            Some(before) if before.reading.checksum != reading.checksum => CorefileState::Loaded,
            Some(before) if before.corefile != CorefileState::Unverified => before.corefile,
            _ => self.known_state(reading).unwrap_or(CorefileState::Unverified),
        };
        let mut upstream_failed_in = BTreeMap::new();
        let mut rejected_in = None;
        if let Some(before) = before {
            for (upstream, failures) in &reading.upstream_failures {
                let has_risen = before.reading.upstream_failures.get(upstream) < Some(failures);
                let round = has_risen.then_some(self.round).or(before.upstream_failed_in.get(upstream).copied());
                upstream_failed_in.extend(round.map(|round| (upstream.clone(), round)));
            }
            let has_risen = before.reading.rejected_queries < reading.rejected_queries;
            rejected_in = has_risen.then_some(self.round).or(before.rejected_in);
        }
        Replica { reading: reading.clone(), read_in_round: self.round, corefile, upstream_failed_in, rejected_in }
    }

    /// What another replica, or the stored report, knows of the same file.
    fn known_state(&self, reading: &Reading) -> Option<CorefileState> {
        let alike = self.replicas.values().filter(|other| other.reading.checksum == reading.checksum);
        let stored = self.corefile.iter().filter(|stored| Some(&stored.checksum) == reading.checksum.as_ref());
        let mut states = alike.map(|other| other.corefile).chain(stored.map(|stored| stored.state));
        states.find(|state| *state != CorefileState::Unverified)
    }

    /// What speaks against restarting the replicas. They may run different files for as long as `patience`.
    pub fn objection(&self, snapshot: &Snapshot, patience: Duration, now: Timestamp) -> Option<Objection> {
        let invalid = |cause: String| {
            let message = format!(
                "CoreDNS cannot load its Corefile: {cause}. The running replicas keep an older one, but a new replica \
                 would not start. Mend the Corefile before you drain a node or restart a DNS pod."
            );
            Some(Objection { status: Status::False, reason: "CorefileInvalid", message })
        };
        if let Some(error) = snapshot.corefile.syntax_error {
            return invalid(error.to_string());
        }
        let is_running = |name: &String| self.replicas.values().any(|replica| replica.reading.plugins.contains(name));
        let mut unknown = snapshot.corefile.unusual_directives.iter().filter(|directive| !is_running(&directive.name));
        // A typing error needs no metrics to be believed. Any other directive may belong to a custom build.
        if let Some((typed, meant)) = unknown.clone().find_map(|directive| Some((directive, directive.mistypes()?))) {
            let name = typed.name.escape_default();
            return invalid(format!("line {} has the unknown directive {name}, probably for {meant}", typed.line));
        }
        let state = self.corefile.as_ref().map_or(CorefileState::Loaded, |corefile| corefile.state);
        match (state, unknown.next()) {
            (CorefileState::Loaded, _) => {}
            (_, Some(directive)) => {
                let name: String = directive.name.escape_default().take(63).collect();
                return invalid(format!(
                    "a reload failed, and line {} has the unknown directive {name}",
                    directive.line
                ));
            }
            (CorefileState::Rejected, None) => return invalid("a reload failed, and a DNS pod's log says why".into()),
            (CorefileState::Unverified, None) => {
                let message = "CoreDNS failed to reload a Corefile before this operator began to watch, and its metrics do \
                    not show whether that was mended. See whether the latest reload in a DNS pod's log is complete.";
                return Some(Objection {
                    status: Status::Unknown,
                    reason: "CorefileUnverified",
                    message: message.into(),
                });
            }
        }
        let due = self.differing_since?.checked_add(patience).ok()?;
        let message = "The replicas of CoreDNS run different Corefiles, so a restart would change what some of them answer. \
            See whether each DNS pod's node has updated the mounted ConfigMap.";
        (due <= now).then(|| Objection { status: Status::False, reason: "CorefilesDiffer", message: message.into() })
    }

    /// Adds to a finding about forwarding what its replicas know of the cause.
    pub fn explain(&self, finding: &mut Finding, snapshot: &Snapshot) {
        let is_of_a_node = finding.pod.is_none() && finding.node.is_some();
        if finding.symptom != Symptom::Forwarding || is_of_a_node {
            return;
        }
        let targets = snapshot.replicas();
        let is_concerned = |address: &IpAddr| match (&finding.pod, finding.address) {
            (Some(pod), _) => targets.get(address).is_some_and(|target| target.pod.as_deref() == Some(pod)),
            (None, Some(named)) => named.ip() == *address,
            (None, None) => true,
        };
        let is_recent = |round: u64| self.round - round <= MEMORY_ROUNDS;
        let mut unhealthy = BTreeSet::new();
        let mut rejects = false;
        for (_, replica) in self.replicas.iter().filter(|(address, _)| is_concerned(address)) {
            let failing = replica.upstream_failed_in.iter().filter(|(_, round)| is_recent(**round));
            unhealthy.extend(failing.map(|(upstream, _)| upstream.as_str()));
            rejects |= replica.rejected_in.is_some_and(is_recent);
        }
        if !unhealthy.is_empty() {
            let named: Vec<_> = unhealthy.into_iter().take(MAX_NAMED_UPSTREAMS).collect();
            finding.message += &format!("; CoreDNS's health checks fail for the upstream {}", named.join(" and "));
        }
        if rejects {
            finding.message += "; CoreDNS turns queries away at the max_concurrent of its forward plugin";
        }
    }
}
