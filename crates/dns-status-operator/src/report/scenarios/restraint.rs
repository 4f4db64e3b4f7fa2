//! The report stays steady, bounded and honest about what it cannot know.

use std::time::Duration;

use conditions::Status::{False, True, Unknown};
use dns_api::{Failure, MAX_FAILING_TARGETS, MAX_FINDINGS, TargetKind};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::fixtures::{cut_off_round, dns_service};

fn second_pod(failure: Failure) -> impl Fn(&Target, QuestionKind) -> Option<Fault> {
    move |target, _| (target.pod.as_deref() == Some("dns-2")).then_some(failure.into())
}

#[test]
fn a_restart_neither_clears_nor_delays_degraded() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    for _ in 0..10 {
        scenario.suffer(40, second_pod(Failure::Timeout));
        scenario.restart();
    }
    assert_eq!((scenario.writes, &scenario.transitions), (2, &vec!["Degraded=True".to_owned()]));
    assert_eq!(scenario.condition(DEGRADED).last_transition_time, at(10 + 120));
}

#[test]
fn a_fault_that_wobbles_causes_no_writes() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.suffer(200, second_pod(Failure::Timeout));
    let writes = scenario.writes;
    for _ in 0..10 {
        scenario.pass(10);
        scenario.suffer(20, second_pod(Failure::ConnectionRefused));
        scenario.suffer(10, second_pod(Failure::Timeout));
    }
    assert_eq!(scenario.writes, writes);
}

#[test]
fn a_service_that_only_ever_picks_the_bad_pod_is_degraded_and_not_out() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.suffer(600, |target, _| (target.pod.as_deref() != Some("dns-1")).then_some(Failure::Timeout.into()));
    scenario.says(DEGRADED, True, "Endpoint_Timeout::Service_Timeout", &[]);
    assert_eq!(scenario.transitions, ["Degraded=True"]);
}

#[test]
fn a_packet_that_a_replica_loses_does_not_end_an_outage() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    let service = |target: &Target, _| (target.kind == TargetKind::Service).then_some(Failure::Timeout.into());
    scenario.suffer(40, service);
    scenario.suffer(10, |target, kind| service(target, kind).or(second_pod(Failure::Timeout)(target, kind)));
    scenario.suffer(40, service);
    assert_eq!(scenario.transitions, ["Available=False"]);
    scenario.pass(10);
    assert!(scenario.is(AVAILABLE));
}

#[test]
fn a_given_workload_that_does_not_exist_is_named() {
    let mut scenario = Scenario::new(Layout::kubeadm());
    scenario.layout.overrides = flags("--workload deployment/corends").discovery;
    scenario.pass(10);
    scenario.says(PROGRESSING, False, "NoWorkload", &["Deployment/corends", "--workload"]);
}

#[test]
fn a_cached_denial_is_given_its_time() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    let denial = Fault::new(Failure::NameNotFound, Duration::from_secs(50), None);
    scenario.suffer(50, |_, kind| (kind == QuestionKind::Newest).then_some(denial));
    assert_eq!(scenario.writes, 0);
    scenario.suffer(10, |_, kind| (kind == QuestionKind::Newest).then_some(denial));
    assert_eq!(scenario.stored.failing_targets.len(), 6);
}

#[test]
fn a_stale_replica_is_not_taken_for_healed_while_the_api_is_down() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.suffer(200, |_, kind| (kind == QuestionKind::Newest).then_some(Failure::NameNotFound.into()));
    let snapshot = scenario.layout.snapshot(at(scenario.second)).with_outdated_services();
    let round = scripted_round(&snapshot, |_, _| None);
    assert!(round.outcomes.iter().all(|outcome| outcome.question.kind == QuestionKind::Cluster));
    assert_eq!(scenario.judge.weigh(&snapshot, &round, at(scenario.second)), &scenario.stored);
    scenario.says(DEGRADED, True, "Records_Stale", &[]);
}

#[test]
fn the_report_is_bounded_however_much_fails() {
    for (spared, more_targets, lines) in [("nobody", 80, 1), ("dns-7", 78, MAX_FINDINGS + 1)] {
        let mut scenario = Scenario::healthy(Layout::of("DaemonSet", 50));
        let deaf = |target: &Target, _| {
            target.pod.as_deref().is_some_and(|pod| pod != spared).then_some(Failure::Timeout.into())
        };
        scenario.suffer(200, deaf);
        let listed = &scenario.stored;
        assert_eq!(
            (listed.failing_targets.len(), listed.more_failing_targets),
            (MAX_FAILING_TARGETS, Some(more_targets))
        );
        assert_eq!(scenario.condition(DEGRADED).message.lines().count(), lines);
        let writes = scenario.writes;
        scenario.restart();
        scenario.suffer(200, deaf);
        assert_eq!(scenario.writes, writes);
    }
}

#[test]
fn all_is_not_said_to_be_well_above_a_failing_target() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.says(DEGRADED, False, "AsExpected", &["All is well"]);
    scenario.suffer(30, second_pod(Failure::Timeout));
    scenario.says(DEGRADED, False, "AsExpected", &["Something is failing"]);
}

#[test]
fn a_vantage_point_outside_the_pod_network_blames_nobody() {
    let mut scenario = Scenario::new(Layout::kubeadm());
    let silent = cut_off_round(&scenario.layout.snapshot(at(0)));
    (0..20).for_each(|_| scenario.take(&silent));
    scenario.says(AVAILABLE, Unknown, "PodNetworkUnreachable", &["node here"]);
    scenario.says(DEGRADED, Unknown, "PodNetworkUnreachable", &[]);
    assert_eq!((scenario.writes, scenario.stored.failing_targets.len()), (1, 0));

    scenario.pass(20);
    (0..3).for_each(|_| scenario.take(&silent));
    scenario.says(AVAILABLE, False, "NoAnswers", &[]);
}

#[test]
fn a_service_that_goes_is_an_outage_and_one_never_found_is_not() {
    let mut knew = Scenario::healthy(Layout::kubeadm());
    let mut never = Scenario::new(Layout::kubeadm());
    for scenario in [&mut knew, &mut never] {
        scenario.layout.services.pop();
        scenario.pass(60);
        scenario.restart();
        scenario.pass(120);
    }
    knew.says(AVAILABLE, False, "NoService", &["kube-system/kube-dns"]);
    knew.says(DEGRADED, True, "NoService", &[]);
    never.says(AVAILABLE, Unknown, "ServiceNotFound", &["--dns-service"]);
}

#[test]
fn an_ambiguous_cluster_is_reported_with_its_candidates() {
    let mut scenario = Scenario::new(Layout::kubeadm());
    scenario.layout.services.push(dns_service("kube-system", "coredns", "10.96.0.3", &json!({"app": "other"})));
    scenario.pass(10);
    scenario.says(AVAILABLE, Unknown, "AmbiguousService", &["kube-system/kube-dns", "kube-system/coredns"]);
}

#[test]
fn old_data_on_the_workload_is_not_passed_off_as_current() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    let mut snapshot = scenario.layout.snapshot(at(0));
    snapshot.age = Duration::from_secs(120);
    scenario.stored = scenario.judge.weigh(&snapshot, &scripted_round(&snapshot, |_, _| None), at(20)).clone();
    scenario.says(AVAILABLE, True, "AsExpected", &[]);
    scenario.says(PROGRESSING, Unknown, "StaleData", &[]);
    scenario.says(DEGRADED, Unknown, "Workload_StaleData", &[]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each step says which of the Service and the two pods lose their queries, and whether the operator restarts.
    #[test]
    fn whatever_happened_the_report_heals_and_falls_silent(steps in prop::collection::vec(any::<([bool; 3], bool, u8)>(), 0..8)) {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        for (lost, restart, rounds) in steps {
            let index = |target: &Target| target.pod.as_ref().map_or(0, |pod| if pod.ends_with('1') { 1 } else { 2 });
            scenario.suffer(10 * i64::from(1 + rounds % 15), |target, _| lost[index(target)].then_some(Failure::Timeout.into()));
            prop_assert!(lost[0] || scenario.is(AVAILABLE), "the Service answered");
            if restart {
                scenario.restart();
            }
        }
        scenario.pass(20);
        prop_assert!(scenario.is(AVAILABLE) && !scenario.is(DEGRADED) && scenario.stored.failing_targets.is_empty());
        let writes = scenario.writes;
        scenario.restart();
        scenario.pass(200);
        prop_assert_eq!(scenario.writes, writes);
    }
}
