//! Pods come and go: what is a rollout, what is a fault, and what is neither.

use conditions::Status::{False, True};
use dns_api::Failure;
use serde_json::json;

use super::*;
use crate::fixtures::{Replica, workload};

const NOTHING: [&str; 0] = [];

fn daemon_set(count: u8) -> World {
    World::healthy(Layout::of("DaemonSet", count))
}

impl World {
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
    let mut world = daemon_set(3);
    world.layout.schedule(4, 3, 3);
    world.pass(60);
    assert_eq!(world.writes, 0);
}

#[test]
fn a_node_reboot_changes_nothing() {
    let mut world = daemon_set(3);
    // One after another they take longer than Degraded waits.
    for index in 0..3 {
        world.set_ready(index, false);
        world.pass(90);
        world.set_ready(index, true);
    }
    world.pass(600);
    assert_eq!(world.writes, 0);
}

#[test]
fn joining_nodes_get_time_to_start_their_pods() {
    for pods_exist in [true, false] {
        let mut world = daemon_set(3);
        if pods_exist {
            world.layout.schedule(6, 6, 6);
            world.layout.pods.extend((4..=6).map(|number| Replica::new(number, "coredns:1", at(10)).unready()));
        } else {
            world.layout.schedule(6, 3, 3);
        }
        world.pass(60);
        assert_eq!(world.writes, 0);
        world.pass(540);
        let cause = if pods_exist { "pod dns-4 on node node-4" } else { "DaemonSet/coredns has fewer pods" };
        world.says(DEGRADED, True, "Replicas_Unavailable", &[cause]);
        world.restart();
        world.pass(60);
        assert_eq!((world.writes, world.transitions), (1, vec!["Degraded=True".to_owned()]));
    }
}

#[test]
fn a_long_rollout_raises_progressing_once_and_degraded_never() {
    let mut world = daemon_set(10);
    for index in 0..10 {
        world.layout.schedule(10, 10, index + 1);
        world.replace(index);
        world.pass(180);
        world.says(PROGRESSING, True, "RollingOut", &["DaemonSet/coredns"]);
        world.set_ready(index.into(), true);
    }
    world.pass(600);
    assert_eq!(world.transitions, ["Progressing=True", "Progressing=False"]);
    assert_eq!((world.writes, world.version("coredns")), (2, "coredns:2"));
}

#[test]
fn a_side_component_does_not_degrade_dns() {
    let mut world = daemon_set(3);
    let mut resolver = workload("DaemonSet", "node-resolver", &json!({"app": "node-resolver"}), 5);
    resolver["status"]["updatedNumberScheduled"] = 3.into();
    world.layout.workloads.push(resolver);
    world.pass(3600);
    assert_eq!(world.writes, 0);
}

#[test]
fn a_stuck_rollout_becomes_degraded_and_names_the_pod() {
    let mut world = daemon_set(10);
    world.layout.schedule(10, 10, 1);
    world.replace(0);
    world.pass(300);
    world.restart();
    world.pass(300);
    assert!(!world.is(DEGRADED));
    world.pass(10);
    world.says(DEGRADED, True, "Rollout_Stuck", &["DaemonSet/coredns", "pod dns-1 on node node-1 is not Ready"]);
}

#[test]
fn a_deployment_past_its_own_deadline_is_stuck_at_once() {
    let mut world = World::healthy(Layout::kubeadm());
    world.layout.workloads[0]["status"]["conditions"] =
        json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]);
    world.pass(10);
    world.says(DEGRADED, True, "Rollout_Stuck", &["Deployment/coredns"]);
}

#[test]
fn a_hundred_passes_over_one_upgrade_cause_one_write() {
    let mut world = World::healthy(Layout { containers: vec!["dns", "proxy"], ..Layout::of("DaemonSet", 3) });
    world.layout.schedule(3, 3, 0);
    for _ in 0..100 {
        world.layout.pods.rotate_left(1);
        world.pass(10);
        world.second -= 9;
    }
    assert_eq!(world.writes, 1);
}

#[test]
fn a_version_is_not_claimed_while_old_pods_serve() {
    let mut world = daemon_set(3);
    world.layout.schedule(3, 3, 1);
    world.replace(0);
    world.set_ready(0, true);
    world.pass(60);
    assert_eq!(world.version("coredns"), "coredns:1");

    let mut newcomer = World { second: world.second, ..World::new(world.layout) };
    newcomer.pass(10);
    assert_eq!((newcomer.version("coredns"), newcomer.version("operator")), ("coredns:1", crate::program::VERSION));
}

#[test]
fn with_no_pod_available_the_bad_news_is_stored() {
    let mut world = daemon_set(3);
    (0..3).for_each(|index| world.set_ready(index, false));
    world.suffer(180, |_, _| Some(Failure::ConnectionRefused.into()));
    assert_eq!(world.transitions, ["Available=False", "Degraded=True"]);
    world.says(AVAILABLE, False, "NoEndpoints", &["kube-system/kube-dns"]);
    world.says("Upgradeable", False, "DNSUnhealthy", &[]);
    assert_eq!(world.version("coredns"), "coredns:1");
}

#[test]
fn one_dead_node_among_many_is_tolerated_but_not_one_of_three() {
    for (count, expected) in [(20, &NOTHING[..]), (3, &["Degraded=True"])] {
        let mut world = daemon_set(count);
        world.set_ready(0, false);
        world.pass(600);
        assert_eq!(world.transitions, expected);
    }
}

#[test]
fn a_rollout_does_not_excuse_a_fault_that_came_before_it() {
    let mut world = daemon_set(3);
    world.set_ready(2, false);
    world.pass(300);
    world.layout.schedule(3, 3, 0);
    world.pass(60);
    world.layout.schedule(3, 3, 3);
    world.pass(60);
    assert_eq!(world.transitions, ["Degraded=True", "Progressing=True", "Progressing=False"]);
}

#[test]
fn two_billion_wanted_replicas_are_one_shortfall() {
    let mut world = World::healthy(Layout::kubeadm());
    world.layout.workloads[0]["spec"]["replicas"] = i32::MAX.into();
    world.pass(130);
    world.says(DEGRADED, True, "Replicas_Unavailable", &["Deployment/coredns has fewer pods"]);
}

#[test]
fn a_pod_that_is_unready_since_the_far_future_counts_from_when_it_was_seen() {
    let mut world = daemon_set(3);
    world.layout.pods[0].ready = false;
    world.layout.pods[0].ready_changed = jiff::Timestamp::MAX;
    world.pass(120);
    assert!(!world.is(DEGRADED));
    world.pass(10);
    world.says(DEGRADED, True, "Replicas_Unavailable", &["pod dns-1"]);
}

#[test]
fn a_clock_that_is_set_back_does_not_clear_degraded() {
    for restart in [false, true] {
        let mut world = daemon_set(3);
        let deaf = |target: &Target, _| (target.pod.as_deref() == Some("dns-2")).then_some(Failure::Timeout.into());
        world.set_ready(0, false);
        world.suffer(200, deaf);
        world.second -= 600;
        if restart {
            world.restart();
        }
        for _ in 0..80 {
            world.suffer(10, deaf);
            world.says(DEGRADED, True, "Endpoint_Timeout::Replicas_Unavailable", &[]);
        }
    }
}
