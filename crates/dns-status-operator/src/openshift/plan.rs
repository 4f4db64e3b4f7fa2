//! The ClusterOperator's status as a function of the DNS object, its DaemonSets and their pods.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use conditions::{Condition, Status};
use jiff::Timestamp;
use openshift_api::{
    AVAILABLE, ClusterOperatorStatus, DEGRADED, OPERATOR_VERSION, OperandVersion, PROGRESSING, RelatedObject,
    STANDARD_TYPES, UPGRADEABLE,
};
use versions::Operands;

use super::quote::quote;
use crate::workload::{Pod, Workload};

pub const DNS_NAME: &str = "default";
pub const OPERAND_NAMESPACE: &str = "openshift-dns";
const OPERATOR_NAMESPACE: &str = "openshift-dns-operator";

const COREDNS: &str = "coredns";
const KUBE_RBAC_PROXY: &str = "kube-rbac-proxy";
const OPENSHIFT_CLI: &str = "openshift-cli";

const UPGRADING: &str = "Upgrading";
const NO_DNS_REASON: &str = "DNSDoesNotExist";
const NO_DNS_MESSAGE: &str = r#"DNS "default" does not exist."#;

/// OpenShift expects a change of version to finish in this time, and until then overlooks Degraded.
const UPGRADE_ALLOWANCE: Duration = Duration::from_secs(20 * 60);

/// The wanted version of the operator, and the wanted images.
pub struct Release {
    pub operator: String,
    pub coredns: String,
    pub kube_rbac_proxy: String,
    pub openshift_cli: String,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub namespace_exists: bool,
    /// The conditions of DNS `default`, if it exists.
    pub dns: Option<Vec<Condition>>,
    pub servers: Option<Arc<Workload>>,
    pub node_resolver: Option<Arc<Workload>>,
    pub pods: Vec<Arc<Pod>>,
}

pub struct Plan {
    pub status: ClusterOperatorStatus,
    /// When the same snapshot will give another status.
    pub changes_at: Option<Timestamp>,
}

impl Plan {
    /// What to say when the inputs cannot be trusted.
    pub fn unknown(stored: &ClusterOperatorStatus, why: &str, now: Timestamp) -> Self {
        let mut status = stored.clone();
        let unknown = |type_| Condition::new(type_, Status::Unknown, "StaleData", why, now);
        conditions::merge(&mut status.conditions, STANDARD_TYPES.map(unknown));
        Self { status, changes_at: None }
    }
}

/// When the upgrade in progress began.
///
/// The stored transition time of Progressing gives the start, and survives a restart. That time is too early if
/// Progressing was already True for another reason, so a process that sees the upgrade begin remembers the true start.
#[derive(Default)]
pub struct UpgradeClock(Option<SeenStart>);

struct SeenStart {
    began: Timestamp,
    progressing_since: Timestamp,
}

impl UpgradeClock {
    fn began(&mut self, stored: Option<&Condition>, now: Timestamp) -> Timestamp {
        let Some(stored) = stored.filter(|progressing| progressing.is_true()) else { return now };
        let progressing_since = stored.last_transition_time;
        // A start in the future comes from a clock that was set back, and would stretch the allowance.
        match &self.0 {
            Some(seen) if seen.progressing_since == progressing_since && seen.began <= now => seen.began,
            _ if stored.reason.ends_with(UPGRADING) && progressing_since <= now => progressing_since,
            _ => self.0.insert(SeenStart { began: now, progressing_since }).began,
        }
    }
}

pub fn plan(
    snapshot: &Snapshot,
    release: &Release,
    stored: &ClusterOperatorStatus,
    clock: &mut UpgradeClock,
    now: Timestamp,
) -> Plan {
    let operands = operands(snapshot, release, &stored.versions, now);
    let excused_until = if operands.is_upgrading() {
        let began = clock.began(conditions::find(&stored.conditions, PROGRESSING), now);
        began.checked_add(UPGRADE_ALLOWANCE).ok().filter(|end| now < *end)
    } else {
        *clock = UpgradeClock::default();
        None
    };

    let dns = snapshot.dns.as_deref();
    let wordings =
        [available(dns), progressing(dns, &operands), degraded(dns, excused_until.is_some()), upgradeable(dns)];
    let stamp = |(type_, (status, reason, message))| Condition::new(type_, status, reason, message, now);
    let mut status = stored.clone();
    conditions::merge(&mut status.conditions, STANDARD_TYPES.into_iter().zip(wordings).map(stamp));
    status.versions = operands.current().map(|(name, version)| OperandVersion::new(name, version)).collect();
    status.related_objects = related_objects(snapshot.namespace_exists);

    // No event marks the moment at which a Ready pod becomes available.
    let sets = [&snapshot.servers, &snapshot.node_resolver].into_iter().flatten();
    let maturing = sets.flat_map(|set| ready_pods(set, &snapshot.pods)).map(|(_, after)| after);
    let maturing = maturing.filter(|after| now <= *after).filter_map(|t| t.checked_add(Duration::from_millis(1)).ok());
    Plan { status, changes_at: maturing.chain(excused_until).min() }
}

fn operands(snapshot: &Snapshot, release: &Release, stored: &[OperandVersion], now: Timestamp) -> Operands {
    let wanted = [
        (OPERATOR_VERSION, release.operator.as_str()),
        (COREDNS, &release.coredns),
        (KUBE_RBAC_PROXY, &release.kube_rbac_proxy),
        (OPENSHIFT_CLI, &release.openshift_cli),
    ];
    let mut operands = Operands::new(stored.iter().map(OperandVersion::as_pair), wanted);
    let level = |set: &Option<Arc<Workload>>, container, image: &str| {
        set.as_ref().is_some_and(|set| is_level(set, &snapshot.pods, container, image, now))
    };
    let servers = snapshot.dns.is_some()
        && level(&snapshot.servers, "dns", &release.coredns)
        && level(&snapshot.servers, "kube-rbac-proxy", &release.kube_rbac_proxy);
    let resolver = level(&snapshot.node_resolver, "dns-node-resolver", &release.openshift_cli);
    let reached = [
        (COREDNS, servers),
        (KUBE_RBAC_PROXY, servers),
        (OPENSHIFT_CLI, resolver),
        (OPERATOR_VERSION, servers && resolver),
    ];
    for (name, _) in reached.into_iter().filter(|(_, level)| *level) {
        operands.reach(name);
    }
    operands
}

/// Whether every node that should run `container` runs it at `image`, and no available pod runs another.
fn is_level(set: &Workload, pods: &[Arc<Pod>], container: &str, image: &str, now: Timestamp) -> bool {
    let available = ready_pods(set, pods).filter(|(_, after)| *after < now).map(|(pod, _)| pod);
    let (new, old): (Vec<_>, Vec<_>) = available.partition(|pod| pod.image_of(container) == Some(image));
    let nodes: BTreeSet<_> = new.iter().map(|pod| pod.node.as_ref().unwrap_or(&pod.name)).collect();
    set.observed && set.desired > 0 && old.is_empty() && nodes.len() >= set.desired
}

/// The set's own Ready pods, each with the time after which it is available.
fn ready_pods<'a>(set: &'a Workload, pods: &'a [Arc<Pod>]) -> impl Iterator<Item = (&'a Pod, Timestamp)> {
    let own = pods.iter().filter(|pod| pod.controller_uid.as_ref() == Some(&set.uid));
    own.filter_map(|pod| Some((&**pod, pod.available_after(set.min_ready)?)))
}

/// A status, a reason and a message.
type Wording = (Status, String, String);

fn say(status: Status, reason: &str, message: impl Into<String>) -> Wording {
    (status, reason.to_owned(), message.into())
}

/// The DNS object's list is not keyed, so a type can occur more than once.
fn of_type<'a>(dns: &'a [Condition], type_: &'a str) -> impl DoubleEndedIterator<Item = &'a Condition> {
    dns.iter().filter(move |condition| condition.type_ == type_)
}

fn available(dns: Option<&[Condition]>) -> Wording {
    match dns.map(|dns| of_type(dns, AVAILABLE).any(Condition::is_true)) {
        None => say(Status::False, NO_DNS_REASON, NO_DNS_MESSAGE),
        Some(false) => say(Status::False, "DNSUnavailable", r#"DNS "default" is unavailable."#),
        Some(true) => say(Status::True, "AsExpected", r#"DNS "default" is available."#),
    }
}

fn degraded(dns: Option<&[Condition]>, excused: bool) -> Wording {
    let Some(dns) = dns else { return say(Status::True, NO_DNS_REASON, NO_DNS_MESSAGE) };
    let causes: Vec<_> = of_type(dns, DEGRADED).filter(|c| c.is_true()).map(|c| c.message.as_str()).collect();
    if excused || causes.is_empty() {
        return say(Status::False, "DNSNotDegraded", "");
    }
    say(Status::True, "DNSDegraded", format!("DNS default is degraded: {}", causes.join("\n")))
}

fn upgradeable(dns: Option<&[Condition]>) -> Wording {
    let Some(dns) = dns else { return say(Status::Unknown, NO_DNS_REASON, NO_DNS_MESSAGE) };
    let last = of_type(dns, UPGRADEABLE).next_back();
    let status = last.map_or(Status::True, |condition| condition.status);
    let (reason, summary) = match status {
        Status::True => ("DNSUpgradeable", "DNS default is upgradeable"),
        Status::False => ("DNSNotUpgradeable", "DNS default is not upgradeable"),
        Status::Unknown => ("DNSUpgradeableUnknown", "DNS default does not know whether it is upgradeable"),
    };
    match last.filter(|condition| !condition.message.is_empty()) {
        Some(condition) => say(status, reason, format!("{summary}: {}", condition.message)),
        None => say(status, reason, summary),
    }
}

fn progressing(dns: Option<&[Condition]>, operands: &Operands) -> Wording {
    let reported = match dns.map(|dns| conditions::find(dns, PROGRESSING)) {
        None => Some(say(Status::True, NO_DNS_REASON, NO_DNS_MESSAGE.trim_end_matches('.'))),
        Some(None) => Some(say(
            Status::Unknown,
            "DNSDoesNotReportProgressingStatus",
            r#"DNS "default" is not reporting a Progressing status condition"#,
        )),
        Some(Some(Condition { status: Status::False, .. })) => None,
        Some(Some(Condition { status, message, .. })) => Some(say(
            *status,
            &format!("DNSReportsProgressingIs{status}"),
            format!(r#"DNS "default" reports Progressing={status}: {}"#, quote(message)),
        )),
    };
    match (reported, operands.is_upgrading().then(|| upgrade_lines(operands))) {
        (None, None) => say(Status::False, "AsExpected", "Desired and current number of DNSes are equal"),
        (Some(reported), None) => reported,
        (None, Some(lines)) => say(Status::True, UPGRADING, lines),
        (Some((_, reason, message)), Some(lines)) => {
            (Status::True, format!("{reason}And{UPGRADING}"), format!("{message}\n{lines}"))
        }
    }
}

fn upgrade_lines(operands: &Operands) -> String {
    let mut lines = Vec::new();
    for (name, operand) in operands.iter() {
        if operand.just_upgraded() {
            lines.push(format!("Upgraded {name} to {}.", quote(&operand.current)));
        }
        if operand.is_upgrading() {
            lines.push(format!("Upgrading {name} to {}.", quote(&operand.wanted)));
        }
    }
    lines.sort_unstable();
    lines.join("\n")
}

/// In the stock operator's order, which OpenShift's own tests pin.
fn related_objects(operand_namespace_exists: bool) -> Vec<RelatedObject> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let namespace = |name| RelatedObject::new("", "namespaces", "", name);
    let policies = |namespace| RelatedObject::new("networking.k8s.io", "networkpolicies", namespace, "");
    let mut related = vec![
        namespace(OPERATOR_NAMESPACE),
        RelatedObject::new("operator.openshift.io", "dnses", "", DNS_NAME),
        RelatedObject::new(RBAC, "clusterroles", "", "openshift-dns-operator"),
        RelatedObject::new(RBAC, "clusterrolebindings", "", "openshift-dns-operator"),
        policies(OPERATOR_NAMESPACE),
    ];
    if operand_namespace_exists {
        related.extend([namespace(OPERAND_NAMESPACE), policies(OPERAND_NAMESPACE)]);
    }
    related
}
