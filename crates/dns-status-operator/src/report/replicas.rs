//! What the workload and its pods say: whether a rollout is under way, what is amiss, and which images run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use conditions::{Condition, Status};
use jiff::Timestamp;
use openshift_api::{OPERATOR_VERSION, OperandVersion, PROGRESSING};
use versions::Operands;

use super::wording;
use crate::{
    discovery::Snapshot,
    workload::{Pod, Rollout, Workload},
};

/// A shortfall counts once more than one replica in this many is affected. On a large cluster some node is always down.
const TOLERATED_ONE_IN: usize = 10;

/// How long things may be wrong before the report says so.
#[derive(Clone, Copy, Debug)]
pub struct Delays {
    pub degraded_after: Duration,
    pub rollout_deadline: Duration,
    pub stale_after: Duration,
}

impl Delays {
    /// Whether a fault that began at `since` is old enough to set Degraded.
    pub fn has_lasted(&self, since: Timestamp, now: Timestamp) -> bool {
        after(since, self.degraded_after) <= now
    }
}

pub struct Replicas<'a> {
    snapshot: &'a Snapshot,
    delays: Delays,
    now: Timestamp,
    /// When the rollout in progress was first seen.
    rolling_since: Option<Timestamp>,
}

impl<'a> Replicas<'a> {
    /// `before` is the Progressing condition of the previous round.
    pub fn new(snapshot: &'a Snapshot, before: Option<&Condition>, delays: Delays, now: Timestamp) -> Self {
        let began = before.filter(|progressing| progressing.is_true()).map(|was| was.last_transition_time);
        let mut replicas = Self { snapshot, delays, now, rolling_since: began };
        let moving = snapshot.workloads.iter().any(|workload| workload.rollout != Rollout::Settled);
        // A DaemonSet's counts are level as soon as its last pod exists, but the rollout lasts until that is Ready.
        let finishing = !snapshot.workloads.is_empty()
            && snapshot.pods.iter().any(|pod| !pod.ready && replicas.belongs_to_rollout(pod.created));
        replicas.rolling_since = (moving || finishing).then(|| began.unwrap_or(now));
        replicas
    }

    /// A fault that had already set Degraded when the rollout began still counts. A younger fault is due to the
    /// rollout.
    fn belongs_to_rollout(&self, since: Timestamp) -> bool {
        // Never less than the second that stored times are rounded by.
        let grace = self.delays.degraded_after.max(Duration::from_secs(1));
        self.rolling_since.is_some_and(|began| after(since, grace) > began)
    }

    fn subject(&self) -> String {
        let workloads = &self.snapshot.workloads;
        let moving = |w: &Workload| w.rollout != Rollout::Settled;
        let none_stands_out = !workloads.iter().any(|workload| moving(workload));
        let names = workloads.iter().filter(|workload| none_stands_out || moving(workload)).map(ToString::to_string);
        names.collect::<Vec<_>>().join(" and ")
    }

    pub fn progressing(&self) -> Condition {
        let (reason, message) = if self.rolling_since.is_some() {
            ("RollingOut", format!("A new pod template is going out for {}.", self.subject()))
        } else if !self.snapshot.workloads.is_empty() {
            ("AsExpected", "No rollout is under way.".into())
        } else if let Some(given) = &self.snapshot.given_workload {
            ("NoWorkload", format!("{given}, which --workload names, is not beside the DNS Service."))
        } else {
            ("NoWorkload", "No Deployment or DaemonSet is known to run cluster DNS.".into())
        };
        Condition::new(PROGRESSING, self.rolling_since.is_some().into(), reason, message, self.now)
    }

    /// How many of the desired pods do not even exist.
    pub fn missing(&self) -> usize {
        let followed = self.snapshot.pod_selector.is_some() && self.rolling_since.is_none();
        if followed { self.desired().saturating_sub(self.snapshot.pods.len()) } else { 0 }
    }

    fn desired(&self) -> usize {
        self.snapshot.workloads.iter().map(|workload| workload.desired).sum()
    }

    /// An input to Degraded if too many replicas are unready or missing. Each replica is timed on its own, so nodes
    /// that reboot one after another do not add up.
    pub fn shortfall(
        &self,
        unready_since: &BTreeMap<String, Timestamp>,
        missing_since: Option<Timestamp>,
    ) -> Option<Condition> {
        let unready = self.snapshot.pods.iter().filter_map(|pod| Some((*unready_since.get(&pod.name)?, Some(&**pod))));
        let mut short: Vec<_> = unready.filter(|(since, _)| !self.belongs_to_rollout(*since)).collect();
        // One entry stands for all the missing pods, of which a workload may ask for two billion.
        short.extend(missing_since.map(|since| (since, None)));
        short.sort_by_key(|(since, _)| *since);

        let tolerated = self.desired().max(self.snapshot.pods.len()) / TOLERATED_ONE_IN;
        let mut affected = 0;
        let (began, _) = *short.iter().find(|(_, pod)| {
            affected += if pod.is_some() { 1 } else { self.missing() };
            affected > tolerated
        })?;

        short.retain(|(since, _)| self.delays.has_lasted(*since, self.now));
        let pods: Vec<_> = short.iter().filter_map(|(_, pod)| *pod).collect();
        let absent = (pods.len() < short.len()).then(|| format!("{} has fewer pods than it wants", self.subject()));
        let lines: Vec<_> = wording::unready(&pods).into_iter().chain(absent).collect();
        Some(Condition::new("ReplicasDegraded", Status::True, "Unavailable", lines.join("\n"), began))
    }

    /// An input to Degraded if the rollout has started no pod for too long. A large rollout may take hours, so
    /// the length alone says nothing.
    pub fn stuck(&self) -> Option<Condition> {
        // A pod with a creation time in the future says nothing about when the latest pod was started.
        let steps = self.snapshot.pods.iter().map(|pod| pod.created).filter(|created| *created <= self.now);
        let last_step = steps.fold(self.rolling_since?, Timestamp::max);
        let overdue = self.snapshot.workloads.iter().any(|workload| workload.rollout == Rollout::Overdue);
        (overdue || after(last_step, self.delays.rollout_deadline) <= self.now).then(|| {
            let pods: Vec<_> = self.snapshot.pods.iter().filter(|pod| !pod.ready).map(Arc::as_ref).collect();
            let cause = wording::unready(&pods).map(|cause| format!(": {cause}")).unwrap_or_default();
            let message = format!("the rollout of {} is stuck{cause}", self.subject());
            // The rollout has already had its own deadline, so the time is set far back and no inertia applies on top.
            Condition::new("RolloutDegraded", Status::True, "Stuck", message, Timestamp::UNIX_EPOCH)
        })
    }

    /// The image of each container. A reported image changes once every Ready pod runs the new image and the rollout is
    /// over. Images come from pods and not from the template, which admission may have rewritten.
    pub fn versions(&self, stored: &[OperandVersion]) -> Vec<OperandVersion> {
        let mut ready: Vec<&Pod> = self.snapshot.pods.iter().filter(|pod| pod.ready).map(Arc::as_ref).collect();
        ready.sort_by_key(|pod| pod.created);
        let stored = stored.iter().map(OperandVersion::as_pair);
        let running = ready.iter().flat_map(|pod| &pod.containers).map(|c| (c.name.as_str(), c.image.as_str()));

        // Of two entries with the same name, the later entry counts. So the newest pod's image is the wanted version,
        // and the oldest pod's image is the current version where none is stored.
        let kept: Vec<_> = if ready.is_empty() { stored.clone().collect() } else { Vec::new() };
        let wanted = kept.into_iter().chain(running.clone()).chain([(OPERATOR_VERSION, crate::program::VERSION)]);
        let mut operands = Operands::new(running.clone().rev().chain(stored), wanted);
        operands.reach(OPERATOR_VERSION);
        let images: BTreeSet<_> = running.collect();
        for (name, _) in &images {
            if self.rolling_since.is_none() && images.iter().filter(|(other, _)| other == name).count() == 1 {
                operands.reach(name);
            }
        }
        operands.current().map(|(name, version)| OperandVersion::new(name, version)).collect()
    }
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
