//! The sentences of a report. No sentence holds a time, a latency or a short-lived name, since each change of a
//! sentence costs a write.

use std::fmt::Display;

use dns_api::{DnsReportStatus, Failure, Forwarding, Transport};
use dns_probe::{Question, QuestionKind, Round, Streak};
use hickory_proto::rr::Name;
use openshift_api::AVAILABLE;

use crate::workload::Pod;

const MAX_NAMED_PODS: usize = 5;

pub const NOTHING_TO_PROBE: &str = "There is no server to probe. Give one with --probe-server.";

pub fn cut_off(vantage_point: &str) -> String {
    format!(
        "The pod network cannot be reached from {vantage_point}, so nothing is known about DNS. Run this in a pod, and \
         let it send to the DNS pods."
    )
}

/// Whether a failure shows that a server which otherwise works has an outdated zone.
pub fn is_stale(kind: QuestionKind, failure: Failure) -> bool {
    kind == QuestionKind::Newest
        && matches!(failure, Failure::NameNotFound | Failure::NoAddress | Failure::WrongAddress)
}

pub(super) fn symptom(streak: &Streak, vantage_point: &str) -> String {
    let Streak { target, question, failure, .. } = streak;
    format!("{}, seen from {vantage_point}", sentence(target, &[target.transport], question, *failure))
}

pub(super) fn predicate(failure: Failure) -> &'static str {
    match failure {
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
    }
}

pub(super) fn over(transports: &[Transport]) -> String {
    format!("over {}", transports.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and "))
}

pub const FORWARDING_NEVER_WORKED: &str = "Cluster names resolve, but forwarding to names outside the cluster has never \
    been seen to work. That is expected only in a cluster with no way out.";

pub(super) fn printed(name: &Name) -> String {
    if name.is_root() { "the root zone".into() } else { name.to_ascii().trim_end_matches('.').into() }
}

/// Who does what wrong, and over which transports.
pub fn sentence(subject: impl Display, transports: &[Transport], question: &Question, failure: Failure) -> String {
    let does = format!("{} {}", predicate(failure), over(transports));
    let name = printed(&question.name);
    match question.kind {
        QuestionKind::Newest if is_stale(question.kind, failure) => {
            format!("{subject} serves a stale zone: it {does} for the newest Service")
        }
        QuestionKind::Newest => format!("{subject} {does} for the newest Service"),
        QuestionKind::Missing => format!(
            "{subject} lacks its view of endpoints or Services, which fails headless names: it {does} for a name that \
             does not exist"
        ),
        QuestionKind::OtherFamily => format!(
            "{subject} fails clients that ask for both A and AAAA: it {does} for the other address family of {name}"
        ),
        QuestionKind::External if question.is_uncached() => {
            format!("{subject} fails at forwarding: it {does} for a name that no cache holds")
        }
        QuestionKind::External => format!("{subject} fails at forwarding: it {does} for {name}"),
        QuestionKind::Cluster | QuestionKind::KeptPort => format!("{subject} {does} for {name}"),
    }
}

pub fn forwarding_never_worked(round: &Round) -> bool {
    round.forwarding.is_some_and(|answered| answered != Forwarding::PROVEN)
}

/// The message of a Degraded that is False.
pub(super) fn not_degraded(status: &DnsReportStatus, round: &Round, restart_is_unsafe: bool) -> &'static str {
    let is_out = conditions::find(&status.conditions, AVAILABLE).is_some_and(|available| !available.is_true());
    if status.shows_a_fault() || is_out {
        "Something is failing, but not yet for long enough to count; see Available, findings and failingTargets."
    } else if restart_is_unsafe {
        "Queries are answered, but restarting the DNS pods may not be safe; see Upgradeable."
    } else if forwarding_never_worked(round) {
        FORWARDING_NEVER_WORKED
    } else if status.nodes.as_ref().is_some_and(|nodes| nodes.unknown > 0) {
        "No fault is seen, but nothing is known of some nodes; see nodes."
    } else {
        "All is well"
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

/// The Event for a write that changed no condition. A write that only changes the node counts gets no Event.
pub(super) fn other_change(before: &DnsReportStatus, after: &DnsReportStatus) -> Option<String> {
    if before.versions != after.versions {
        let versions: Vec<_> = after.versions.iter().map(|entry| format!("{} {}", entry.name, entry.version)).collect();
        return Some(format!("Now running {}.", versions.join(", ")));
    }
    if before.failing_targets == after.failing_targets && before.findings == after.findings {
        let moved = before.service != after.service
            || before.workloads != after.workloads
            || before.cluster_domain != after.cluster_domain
            || before.vantage_point != after.vantage_point;
        return moved.then(|| "The Service, the workload, the cluster domain or the vantage point has changed.".into());
    }
    let messages: Vec<_> = after.findings.iter().map(|finding| finding.message.as_str()).collect();
    Some(match messages.as_slice() {
        [] => "No target is failing any more.".into(),
        messages => format!("Failing: {}.", messages.join("; ")),
    })
}
