//! Pods come and go: what is a rollout, what is a fault, and what is neither.

use conditions::Status::{False, True};
use dns_api::Failure;
use serde_json::json;

use super::*;
use crate::fixtures::{Replica, workload};

const NOTHING: [&str; 0] = [];

fn daemon_set(count: u8) -> Scenario {
    Scenario::healthy(Layout::of("DaemonSet", count))
}

impl Scenario {
    fn set_ready(&mut self, index: usize, ready: bool) {
        let pod = &mut self.layout.pods[index];
        pod.ready = ready;
        pod.ready_changed = at(self.second);
    }

    /// Replaces a pod with one of the new image, which is not Ready yet.
    fn replace(&mut self, index: u8) {
        self.layout.pods[usize::from(index)] = Replica::new(index + 1, "coredns:2", at(self.second)).unready();
    }
}

#[test]
fn a_new_node_is_not_a_rollout() {
    let mut scenario = daemon_set(3);
    scenario.layout.schedule(4, 3, 3);
    scenario.pass(60);
    assert_eq!(scenario.writes, 0);
}

#[test]
fn a_node_reboot_changes_nothing() {
    let mut scenario = daemon_set(3);
    // One after another they take longer than Degraded waits.
    for index in 0..3 {
        scenario.set_ready(index, false);
        scenario.pass(90);
        scenario.set_ready(index, true);
    }
    scenario.pass(600);
    assert_eq!(scenario.writes, 0);
}

#[test]
fn joining_nodes_get_time_to_start_their_pods() {
    for pods_exist in [true, false] {
        let mut scenario = daemon_set(3);
        if pods_exist {
            scenario.layout.schedule(6, 6, 6);
            scenario.layout.pods.extend((4..=6).map(|number| Replica::new(number, "coredns:1", at(10)).unready()));
        } else {
            scenario.layout.schedule(6, 3, 3);
        }
        scenario.pass(60);
        assert_eq!(scenario.writes, 0);
        scenario.pass(540);
        let cause = if pods_exist { "pod dns-4 on node node-4" } else { "DaemonSet/coredns has fewer pods" };
        scenario.says(DEGRADED, True, "Replicas_Unavailable", &[cause]);
        scenario.restart();
        scenario.pass(60);
        assert_eq!((scenario.writes, scenario.transitions), (1, vec!["Degraded=True".to_owned()]));
    }
}

#[test]
fn a_long_rollout_raises_progressing_once_and_degraded_never() {
    let mut scenario = daemon_set(10);
    for index in 0..10 {
        scenario.layout.schedule(10, 10, index + 1);
        scenario.replace(index);
        scenario.pass(180);
        scenario.says(PROGRESSING, True, "RollingOut", &["DaemonSet/coredns"]);
        scenario.set_ready(index.into(), true);
    }
    scenario.pass(600);
    assert_eq!(scenario.transitions, ["Progressing=True", "Progressing=False"]);
    assert_eq!((scenario.writes, scenario.version("coredns")), (2, "coredns:2"));
}

#[test]
fn a_side_component_does_not_degrade_dns() {
    let mut scenario = daemon_set(3);
    let mut resolver = workload("DaemonSet", "node-resolver", &json!({"app": "node-resolver"}), 5);
    resolver["status"]["updatedNumberScheduled"] = 3.into();
    scenario.layout.workloads.push(resolver);
    scenario.pass(3600);
    assert_eq!(scenario.writes, 0);
}

#[test]
fn a_stuck_rollout_becomes_degraded_and_names_the_pod() {
    let mut scenario = daemon_set(10);
    scenario.layout.schedule(10, 10, 1);
    scenario.replace(0);
    scenario.pass(300);
    scenario.restart();
    scenario.pass(300);
    assert!(!scenario.is(DEGRADED));
    scenario.pass(10);
    scenario.says(DEGRADED, True, "Rollout_Stuck", &["DaemonSet/coredns", "pod dns-1 on node node-1 is not Ready"]);
}

#[test]
fn a_deployment_past_its_own_deadline_is_stuck_at_once() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.layout.workloads[0]["status"]["conditions"] =
        json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]);
    scenario.pass(10);
    scenario.says(DEGRADED, True, "Rollout_Stuck", &["Deployment/coredns"]);
}

#[test]
fn a_hundred_passes_over_one_upgrade_cause_one_write() {
    let mut scenario = Scenario::healthy(Layout { containers: vec!["dns", "proxy"], ..Layout::of("DaemonSet", 3) });
    scenario.layout.schedule(3, 3, 0);
    for _ in 0..100 {
        scenario.layout.pods.rotate_left(1);
        scenario.pass(10);
        scenario.second -= 9;
    }
    assert_eq!(scenario.writes, 1);
}

#[test]
fn a_version_is_not_claimed_while_old_pods_serve() {
    let mut scenario = daemon_set(3);
    scenario.layout.schedule(3, 3, 1);
    scenario.replace(0);
    scenario.set_ready(0, true);
    scenario.pass(60);
    assert_eq!(scenario.version("coredns"), "coredns:1");

    let mut newcomer = Scenario { second: scenario.second, ..Scenario::new(scenario.layout) };
    newcomer.pass(10);
    assert_eq!((newcomer.version("coredns"), newcomer.version("operator")), ("coredns:1", crate::program::VERSION));
}

#[test]
fn with_no_pod_available_the_bad_news_is_stored() {
    let mut scenario = daemon_set(3);
    (0..3).for_each(|index| scenario.set_ready(index, false));
    scenario.suffer(180, |_, _| Some(Failure::ConnectionRefused.into()));
    assert_eq!(scenario.transitions, ["Available=False", "Degraded=True"]);
    scenario.says(AVAILABLE, False, "NoEndpoints", &["kube-system/kube-dns"]);
    scenario.says("Upgradeable", False, "DNSUnhealthy", &[]);
    assert_eq!(scenario.version("coredns"), "coredns:1");
}

#[test]
fn one_dead_node_among_many_is_tolerated_but_not_one_of_three() {
    for (count, expected) in [(20, &NOTHING[..]), (3, &["Degraded=True"])] {
        let mut scenario = daemon_set(count);
        scenario.set_ready(0, false);
        scenario.pass(600);
        assert_eq!(scenario.transitions, expected);
    }
}

#[test]
fn a_rollout_does_not_excuse_a_fault_that_came_before_it() {
    let mut scenario = daemon_set(3);
    scenario.set_ready(2, false);
    scenario.pass(300);
    scenario.layout.schedule(3, 3, 0);
    scenario.pass(60);
    scenario.layout.schedule(3, 3, 3);
    scenario.pass(60);
    assert_eq!(scenario.transitions, ["Degraded=True", "Progressing=True", "Progressing=False"]);
}

#[test]
fn two_billion_wanted_replicas_are_one_shortfall() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.layout.workloads[0]["spec"]["replicas"] = i32::MAX.into();
    scenario.pass(130);
    scenario.says(DEGRADED, True, "Replicas_Unavailable", &["Deployment/coredns has fewer pods"]);
}

#[test]
fn a_pod_that_is_unready_since_the_far_future_counts_from_when_it_was_seen() {
    let mut scenario = daemon_set(3);
    scenario.layout.pods[0].ready = false;
    scenario.layout.pods[0].ready_changed = jiff::Timestamp::MAX;
    scenario.pass(120);
    assert!(!scenario.is(DEGRADED));
    scenario.pass(10);
    scenario.says(DEGRADED, True, "Replicas_Unavailable", &["pod dns-1"]);
}

#[test]
fn a_clock_that_is_set_back_does_not_clear_degraded() {
    for restart in [false, true] {
        let mut scenario = daemon_set(3);
        let deaf = |target: &Target, _| (target.pod.as_deref() == Some("dns-2")).then_some(Failure::Timeout.into());
        scenario.set_ready(0, false);
        scenario.suffer(200, deaf);
        scenario.second -= 600;
        if restart {
            scenario.restart();
        }
        for _ in 0..80 {
            scenario.suffer(10, deaf);
            scenario.says(DEGRADED, True, "Endpoint_Timeout::Replicas_Unavailable", &[]);
        }
    }
}
