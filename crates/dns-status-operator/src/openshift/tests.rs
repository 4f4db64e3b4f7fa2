//! The ClusterOperator's rules, row by row.

use std::{sync::Arc, time::Duration};

use conditions::{
    Condition,
    Status::{self, False, True, Unknown},
};
use openshift_api::{AVAILABLE, ClusterOperatorStatus, DEGRADED, PROGRESSING, UPGRADEABLE};
use proptest::{prelude::*, test_runner::RngSeed};

use super::plan::{Plan, Release, Snapshot, UpgradeClock, plan};
use crate::{
    fixtures::{at, long_ago},
    workload::{Container, Pod, Workload},
};

fn says(type_: &str, status: Status, message: &str) -> Condition {
    Condition::new(type_, status, "Test", message, long_ago())
}

fn pod(owner: &str, node: &str, version: u8) -> Pod {
    let names = if owner == "servers" { &["dns", "kube-rbac-proxy"][..] } else { &["dns-node-resolver"] };
    let container = |name: &&str| Container { name: (*name).into(), image: format!("{name}:{version}") };
    Pod {
        node: Some(node.into()),
        controller_uid: Some(owner.into()),
        ready: true,
        ready_changed: Some(long_ago()),
        containers: names.iter().map(container).collect(),
        ..Pod::default()
    }
}

/// Two nodes, each with a server (pods 0 and 1) and a node resolver (pods 2 and 3).
fn running(version: u8) -> Snapshot {
    let min_ready = Duration::from_secs(9);
    let set = |uid: &str| {
        Arc::new(Workload { uid: uid.into(), desired: 2, observed: true, min_ready, ..Workload::default() })
    };
    let pods = ["servers", "resolver"].into_iter().flat_map(|owner| ["a", "b"].map(|node| pod(owner, node, version)));
    Snapshot {
        namespace_exists: true,
        dns: Some(vec![says(AVAILABLE, True, ""), says(PROGRESSING, False, "")]),
        servers: Some(set("servers")),
        node_resolver: Some(set("resolver")),
        pods: pods.map(Arc::new).collect(),
    }
}

#[derive(Default)]
struct Operator {
    stored: ClusterOperatorStatus,
    clock: UpgradeClock,
}

impl Operator {
    fn at_version_one() -> Self {
        let mut operator = Self::default();
        operator.pass(&running(1), 1, 0);
        operator
    }

    /// Plans for a release, stores the result, and gives the time to look again.
    fn pass(&mut self, snapshot: &Snapshot, version: u8, second: i64) -> Option<jiff::Timestamp> {
        let release = Release {
            operator: format!("4.{version}"),
            coredns: format!("dns:{version}"),
            kube_rbac_proxy: format!("kube-rbac-proxy:{version}"),
            openshift_cli: format!("dns-node-resolver:{version}"),
        };
        let Plan { status, changes_at } = plan(snapshot, &release, &self.stored, &mut self.clock, at(second));
        self.stored = status;
        changes_at
    }

    fn condition(&self, type_: &str) -> (Status, &str, &str) {
        let found = conditions::find(&self.stored.conditions, type_).unwrap();
        (found.status, &found.reason, &found.message)
    }

    fn versions(&self) -> Vec<&str> {
        self.stored.versions.iter().map(|entry| entry.version.as_str()).collect()
    }
}

#[test]
fn each_condition_follows_the_dns_object() {
    let absent = r#"DNS "default" does not exist."#;
    let some = |type_, entries: &[(Status, &str)]| Some(entries.iter().map(|(s, m)| says(type_, *s, m)).collect());
    #[rustfmt::skip]
    let rows = [
        (AVAILABLE, None, False, "DNSDoesNotExist", absent),
        (AVAILABLE, some(AVAILABLE, &[(Unknown, "")]), False, "DNSUnavailable", r#"DNS "default" is unavailable."#),
        (AVAILABLE, some(AVAILABLE, &[(False, ""), (True, "")]), True, "AsExpected", r#"DNS "default" is available."#),
        (DEGRADED, None, True, "DNSDoesNotExist", absent),
        (DEGRADED, some(DEGRADED, &[(True, "a"), (False, "x"), (True, "b")]), True, "DNSDegraded", "DNS default is degraded: a\nb"),
        (DEGRADED, some(DEGRADED, &[(Unknown, "")]), False, "DNSNotDegraded", ""),
        (UPGRADEABLE, None, Unknown, "DNSDoesNotExist", absent),
        (UPGRADEABLE, some(UPGRADEABLE, &[]), True, "DNSUpgradeable", "DNS default is upgradeable"),
        (UPGRADEABLE, some(UPGRADEABLE, &[(False, "a"), (True, "b")]), True, "DNSUpgradeable", "DNS default is upgradeable: b"),
        (UPGRADEABLE, some(UPGRADEABLE, &[(False, "")]), False, "DNSNotUpgradeable", "DNS default is not upgradeable"),
        (UPGRADEABLE, some(UPGRADEABLE, &[(Unknown, "a")]), Unknown, "DNSUpgradeableUnknown", "DNS default does not know whether it is upgradeable: a"),
        (PROGRESSING, None, True, "DNSDoesNotExist", r#"DNS "default" does not exist"#),
        (PROGRESSING, some(PROGRESSING, &[(True, "a\n"), (False, "")]), True, "DNSReportsProgressingIsTrue", r#"DNS "default" reports Progressing=True: "a\n""#),
        (PROGRESSING, some(PROGRESSING, &[(Unknown, "")]), Unknown, "DNSReportsProgressingIsUnknown", r#"DNS "default" reports Progressing=Unknown: """#),
        (PROGRESSING, some(PROGRESSING, &[]), Unknown, "DNSDoesNotReportProgressingStatus", r#"DNS "default" is not reporting a Progressing status condition"#),
        (PROGRESSING, some(PROGRESSING, &[(False, ""), (True, "")]), False, "AsExpected", "Desired and current number of DNSes are equal"),
    ];
    for (type_, dns, status, reason, message) in rows {
        let mut operator = Operator::at_version_one();
        operator.pass(&Snapshot { dns, ..running(1) }, 1, 1);
        assert_eq!(operator.condition(type_), (status, reason, message));
    }
}

#[test]
fn an_empty_cluster_claims_no_version() {
    let mut operator = Operator::default();
    operator.pass(&Snapshot::default(), 1, 0);
    assert_eq!(operator.versions(), ["unknown"; 4]);
    let types: Vec<_> = operator.stored.conditions.iter().map(|condition| &condition.type_).collect();
    assert_eq!(types, [AVAILABLE, PROGRESSING, DEGRADED, UPGRADEABLE]);
    assert_eq!(operator.condition(PROGRESSING).1, "DNSDoesNotExistAndUpgrading");
}

#[test]
fn the_servers_version_moves_only_when_every_node_runs_it() {
    fn set(snapshot: &mut Snapshot) -> &mut Workload {
        Arc::make_mut(snapshot.servers.as_mut().unwrap())
    }
    fn second(snapshot: &mut Snapshot) -> &mut Pod {
        Arc::make_mut(&mut snapshot.pods[1])
    }
    type Spoil = fn(&mut Snapshot);
    let cases: [(&str, Spoil); 11] = [
        ("no DNS", |s| s.dns = None),
        ("no DaemonSet", |s| s.servers = None),
        ("generation not observed", |s| set(s).observed = false),
        ("none desired", |s| set(s).desired = 0),
        ("not Ready", |s| second(s).ready = false),
        ("Ready for exactly minReadySeconds", |s| second(s).ready_changed = Some(at(91))),
        ("Ready since nobody knows", |s| second(s).ready_changed = None),
        ("someone else's pod", |s| second(s).controller_uid = Some("other".into())),
        ("both on one node", |s| second(s).node = Some("a".into())),
        ("the sidecar is old", |s| second(s).containers[1].image = "kube-rbac-proxy:1".into()),
        ("an old pod still serves", |s| s.pods.push(Arc::new(pod("servers", "a", 1)))),
    ];
    for (case, spoil) in cases {
        let mut operator = Operator::at_version_one();
        let mut snapshot = running(2);
        spoil(&mut snapshot);
        operator.pass(&snapshot, 2, 100);
        assert_eq!(operator.versions(), ["dns:1", "kube-rbac-proxy:1", "dns-node-resolver:2", "4.1"], "{case}");
        operator.pass(&running(2), 2, 101);
        assert_eq!(operator.versions(), ["dns:2", "kube-rbac-proxy:2", "dns-node-resolver:2", "4.2"]);
        assert_eq!(operator.condition(PROGRESSING).1, "AsExpected");
    }
}

#[test]
fn upgrade_lines_are_sorted_and_the_upgraded_ones_last_one_pass() {
    let mut operator = Operator::at_version_one();
    let mut snapshot = running(2);
    Arc::make_mut(&mut snapshot.pods[0]).ready_changed = Some(at(95));
    let pending = "Upgrading coredns to \"dns:2\".\nUpgrading kube-rbac-proxy to \"kube-rbac-proxy:2\".\nUpgrading operator to \"4.2\".";
    let wake = operator.pass(&snapshot, 2, 100).unwrap();
    assert_eq!(
        operator.condition(PROGRESSING).2,
        format!("Upgraded openshift-cli to \"dns-node-resolver:2\".\n{pending}")
    );
    operator.pass(&snapshot, 2, 100);
    assert_eq!(operator.condition(PROGRESSING), (True, "Upgrading", pending));
    assert!(at(104) < wake && wake < at(105), "just after the pod has been Ready for minReadySeconds");
}

#[test]
fn an_upgrade_hides_degraded_for_twenty_minutes_from_its_own_start() {
    for (already_progressing, restart) in [(False, true), (True, false)] {
        let dns = Some(vec![says(DEGRADED, True, "down"), says(PROGRESSING, already_progressing, "")]);
        let mut operator = Operator::at_version_one();
        let snapshot = Snapshot { dns, ..running(1) };
        operator.pass(&snapshot, 1, 0);
        for (second, degraded) in [(5000, False), (6199, False), (6200, True)] {
            let wake = operator.pass(&snapshot, 2, second);
            assert_eq!((operator.condition(DEGRADED).0, wake), (degraded, (degraded == False).then(|| at(6200))));
            if restart {
                operator.clock = UpgradeClock::default();
            }
        }
    }
}

#[test]
fn a_clock_that_is_set_back_hides_degraded_for_at_most_twenty_more_minutes() {
    let snapshot = Snapshot { dns: Some(vec![says(DEGRADED, True, "down")]), ..running(1) };
    let mut operator = Operator::at_version_one();
    for (second, degraded) in [(50_000, False), (0, False), (1199, False), (1200, True)] {
        operator.pass(&snapshot, 2, second);
        assert_eq!(operator.condition(DEGRADED).0, degraded, "at {second}");
    }
}

#[test]
fn related_objects_are_in_the_stock_order() {
    let mut operator = Operator::at_version_one();
    let listed = |operator: &Operator| -> Vec<_> {
        let related = operator.stored.related_objects.iter();
        related.map(|o| format!("{}/{}/{}/{}", o.group, o.resource, o.namespace, o.name)).collect()
    };
    let expected = [
        "/namespaces//openshift-dns-operator",
        "operator.openshift.io/dnses//default",
        "rbac.authorization.k8s.io/clusterroles//openshift-dns-operator",
        "rbac.authorization.k8s.io/clusterrolebindings//openshift-dns-operator",
        "networking.k8s.io/networkpolicies/openshift-dns-operator/",
        "/namespaces//openshift-dns",
        "networking.k8s.io/networkpolicies/openshift-dns/",
    ];
    assert_eq!(listed(&operator), expected);
    operator.pass(&Snapshot { namespace_exists: false, ..running(1) }, 1, 1);
    assert_eq!(listed(&operator), expected[..5]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn unchanged_input_settles_whatever_its_order(versions in prop::array::uniform4(1u8..3), degraded: bool, wanted in 1u8..3) {
        let mut snapshot = running(1);
        snapshot.dns.as_mut().unwrap().push(says(DEGRADED, degraded.into(), ""));
        for (index, version) in versions.into_iter().enumerate() {
            snapshot.pods[index] = running(version).pods[index].clone();
        }
        let mut operator = Operator::at_version_one();
        // The first pass may have "Upgraded" lines for the second to remove.
        (1..3).for_each(|second| _ = operator.pass(&snapshot, wanted, second));
        let settled = operator.stored.clone();
        snapshot.pods.reverse();
        operator.pass(&snapshot, wanted, 600);
        prop_assert_eq!(operator.stored, settled);
    }
}
