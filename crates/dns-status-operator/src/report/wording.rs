//! The sentences of a report. They hold no time, latency or passing name, since each change of one is a write.

use dns_api::{DnsReportStatus, Failure, NameKind};

use super::history::Streak;
use crate::{
    probe::{Question, Target},
    workload::Pod,
};

const MAX_NAMED_PODS: usize = 5;

pub const NOTHING_TO_PROBE: &str = "There is no server to probe. Give one with --probe-server.";

pub fn cut_off(vantage_point: &str) -> String {
    format!(
        "The pod network cannot be reached from {vantage_point}, so nothing is known about DNS. Run this in a pod, and \
         let it send to the DNS pods."
    )
}

/// Whether a failure shows that a server which otherwise works has an outdated zone.
pub fn is_stale(kind: NameKind, failure: Failure) -> bool {
    kind == NameKind::Newest && matches!(failure, Failure::NameNotFound | Failure::NoAddress | Failure::WrongAddress)
}

pub(super) fn symptom(streak: &Streak, vantage_point: &str) -> String {
    format!("{}, seen from {vantage_point}", finding(&streak.target, &streak.question, streak.failure))
}

/// Who does what wrong, and over which transport.
pub fn finding(target: &Target, question: &Question, failure: Failure) -> String {
    let deed = match failure {
        Failure::Timeout => "does not answer",
        Failure::Unreachable => "cannot be reached",
        Failure::ConnectionRefused => "refuses connections",
        Failure::ConnectionClosed => "hangs up",
        Failure::Malformed => "sends garbage",
        Failure::Truncated => "sends a truncated reply",
        Failure::Mismatched => "sends a reply that does not match the query",
        Failure::ServerFailure => "answers SERVFAIL",
        Failure::Rejected => "rejects the query",
        Failure::NameNotFound => "answers NXDOMAIN",
        Failure::NoAddress => "gives no address",
        Failure::WrongAddress => "gives an address other than the API's",
    };
    let (transport, name) = (target.transport, question.name.to_ascii());
    let name = name.trim_end_matches('.');
    match question.kind {
        NameKind::Newest if is_stale(question.kind, failure) => {
            format!("{target} serves a stale zone: it {deed} over {transport} for the newest Service")
        }
        NameKind::Newest => format!("{target} {deed} over {transport} for the newest Service"),
        NameKind::External => format!("{target} fails at forwarding: it {deed} over {transport} for {name}"),
        NameKind::Cluster => format!("{target} {deed} over {transport} for {name}"),
    }
}

/// Names the pods that are not Ready, if there are any.
pub(super) fn unready(pods: &[&Pod]) -> Option<String> {
    let describe = |pod: &&Pod| match &pod.node {
        Some(node) => format!("pod {} on node {node}", pod.name),
        None => format!("pod {} on no node", pod.name),
    };
    let named: Vec<_> = pods.iter().take(MAX_NAMED_PODS).map(describe).collect();
    match pods.len() {
        0 => None,
        1 => Some(format!("{} is not Ready", named.concat())),
        count if count <= MAX_NAMED_PODS => Some(format!("{} are not Ready", named.join(", "))),
        _ => Some(format!("{} and others are not Ready", named.join(", "))),
    }
}

/// The Event for a write that changed no condition.
pub(super) fn other_change(before: &DnsReportStatus, after: &DnsReportStatus) -> String {
    if before.versions != after.versions {
        let versions: Vec<_> = after.versions.iter().map(|entry| format!("{} {}", entry.name, entry.version)).collect();
        return format!("Now running {}.", versions.join(", "));
    }
    if (&before.failing_targets, before.more_failing_targets) == (&after.failing_targets, after.more_failing_targets) {
        return "The Service, the workload, the cluster domain or the vantage point has changed.".into();
    }
    let failing = after.failing_targets.iter().map(|target| {
        let who = target.pod.clone().unwrap_or_else(|| target.address.to_string());
        format!("{who} over {} ({})", target.transport, target.failure)
    });
    match failing.collect::<Vec<_>>().join(", ") {
        list if list.is_empty() => "No target is failing any more.".into(),
        list => format!("Failing: {list}."),
    }
}
