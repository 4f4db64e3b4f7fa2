//! Every pod is Ready, and DNS is broken all the same. These send real queries.

use conditions::Status::{False, True};
use dns_api::{Failure, Transport};
use testbed::dns::Fault;

use super::*;
use crate::{fixtures::series, probe::ProbeMetrics};

#[tokio::test]
async fn forwarding_that_never_worked_is_said_and_is_no_alarm() {
    for fault in [Fault::NoForwarding, Fault::DeniesOutsideNames, Fault::KnowsOnlyTheRoot] {
        let mut live = Live::start("").await;
        live.replicas.iter().for_each(|replica| replica.set(fault));
        live.outlast_the_delay().await;
        live.scenario.says(DEGRADED, False, "AsExpected", &["forwarding", "never"]);
        assert_eq!(live.scenario.writes, 1);
    }
}

#[tokio::test]
async fn forwarding_that_breaks_while_the_operator_is_down_is_a_fault() {
    for (fault, reason, name) in [
        (Fault::DeniesOutsideNames, "Forwarding_NameNotFound", "the root zone"),
        (Fault::KnowsOnlyTheRoot, "Forwarding_ServerFailure", "a name that no cache holds"),
    ] {
        let mut live = Live::start("").await;
        live.settle().await;
        live.replicas.iter().for_each(|replica| replica.set(fault));
        live.restart();
        live.outlast_the_delay().await;
        live.scenario.says(DEGRADED, True, reason, &["every replica", name]);
    }
}

#[tokio::test]
async fn a_denial_of_the_other_address_family_is_a_fault_that_outlives_a_restart() {
    let mut live = Live::start("").await;
    live.replicas.iter().for_each(|replica| replica.set(Fault::DeniesAaaa));
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "AddressFamily_NameNotFound", &["every replica", "AAAA"]);
    let writes = live.scenario.writes;
    live.restart();
    live.rounds(5).await;
    assert_eq!((live.scenario.writes, live.scenario.is(AVAILABLE)), (writes, true));
}

#[tokio::test]
async fn a_source_port_that_alone_gets_no_reply_is_stale_connection_tracking() {
    let mut live = Live::start("").await;
    live.settle().await;
    live.service.set(Fault::IgnoresKnownPorts);
    live.rounds(3).await;
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Node_StaleConnectionTracking", &["node here", "10.96.0.10:53"]);
    live.service.set(Fault::None);
    live.rounds(2).await;
    assert_eq!(live.scenario.transitions, ["Degraded=True", "Degraded=False"]);
}

#[tokio::test]
async fn a_replica_that_is_cut_off_is_named_and_heals() {
    let mut live = Live::start("").await;
    live.replicas[1].set(Fault::Deaf);
    live.outlast_the_delay().await;
    live.scenario.says(
        DEGRADED,
        True,
        "Endpoint_Timeout",
        &["pod dns-2", "node node-2", "UDP", "TCP", "from node here"],
    );
    let message = &live.scenario.condition(DEGRADED).message;
    assert!(!message.contains("dns-1") && message.lines().count() == 1, "{message}");

    live.replicas[1].set(Fault::None);
    live.rounds(2).await;
    assert_eq!(live.scenario.transitions, ["Degraded=True", "Degraded=False"]);
    assert_eq!(live.scenario.stored.failing_targets, []);
}

#[tokio::test]
async fn a_dead_endpoint_that_stays_listed_shows_in_the_metrics() {
    let mut live = Live::start("").await;
    let registry = prometheus::Registry::new();
    live.replicas[1].set(Fault::Deaf);
    ProbeMetrics::new(&registry).unwrap().record(&live.rounds(1).await, at(0));
    let dead = r#"dns_probe_success{name_kind="Cluster",node="node-2",pod="dns-2",target="10.244.0.2:53",target_kind="Endpoint",transport="UDP"} 0"#;
    assert!(series(&registry).contains(&dead.to_owned()), "{:#?}", series(&registry));
}

#[tokio::test]
async fn a_broken_service_path_is_told_from_broken_pods() {
    let mut live = Live::start("").await;
    live.service.set(Fault::Deaf);
    live.outlast_the_delay().await;
    live.scenario.says(AVAILABLE, False, "ServicePathBroken", &["DNS pods answer", "10.96.0.10:53"]);
    live.scenario.says(DEGRADED, True, "Service_Timeout", &["the Service address"]);
}

#[tokio::test]
async fn a_frozen_zone_shows_in_the_newest_service() {
    let mut live = Live::start("").await;
    live.settle().await;
    live.replicas[0].set(Fault::Stale);
    live.outlast_the_delay().await;
    assert_eq!(live.scenario.writes, 0, "nothing has changed that it could have missed");

    live.scenario.layout.add_service("shop", "cart", "10.96.3.3", at(live.scenario.second - 5));
    live.zone.insert("shop", "cart", [10, 96, 3, 3].into());
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Records_Stale", &["pod dns-1", "stale"]);
    assert_eq!(live.scenario.transitions, ["Degraded=True"]);
}

#[tokio::test]
async fn an_address_that_the_api_does_not_hold_is_a_failure() {
    let mut live = Live::start("").await;
    live.replicas[0].set(Fault::WrongAddress);
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Endpoint_WrongAddress", &["pod dns-1"]);
}

#[tokio::test]
async fn broken_forwarding_degrades_but_is_no_outage() {
    let mut live = Live::start("--external-name example.com --external-name example.org").await;
    live.rounds(1).await;
    assert!(live.replicas[0].asked().contains_key("example.org."));
    live.replicas.iter().for_each(|replica| replica.set(Fault::NoForwarding));
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Forwarding_ServerFailure", &["forwarding", "example.com"]);
    assert_eq!(live.scenario.transitions, ["Degraded=True"]);
}

#[tokio::test]
async fn only_the_two_questions_about_forwarding_leave_the_cluster_domain_and_a_flag_stops_that() {
    for (flag, outside) in [("", vec![".", "probe.steward-."]), ("--no-forwarding-probe", vec![])] {
        let mut live = Live::start(flag).await;
        live.rounds(2).await;
        for server in live.replicas.iter().chain([&live.service]) {
            let names = server.asked().into_keys();
            let names = names.filter(|name| !name.ends_with(".svc.cluster.local."));
            let mut without_the_minute: Vec<_> = names.map(|name| name.replace(char::is_numeric, "")).collect();
            without_the_minute.dedup();
            assert_eq!(without_the_minute, outside);
        }
    }
}

#[tokio::test]
async fn a_dead_upstream_is_said_once_and_a_deaf_replica_is_no_forwarding_fault() {
    let mut live = Live::start("").await;
    live.rounds(1).await;
    live.replicas.iter().for_each(|replica| replica.set(Fault::NoForwarding));
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Forwarding_ServerFailure", &["every replica", "the root zone"]);
    assert_eq!(live.scenario.condition(DEGRADED).message.lines().count(), 1);

    live.replicas.iter().for_each(|replica| replica.set(Fault::None));
    live.rounds(2).await;
    live.replicas[0].set(Fault::Deaf);
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Endpoint_Timeout", &["pod dns-1"]);
}

#[tokio::test]
async fn a_replica_that_denies_no_name_has_lost_its_endpoints() {
    let mut live = Live::start("").await;
    live.replicas[1].lose_endpoints();
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Records_Incomplete", &["pod dns-2", "endpoints"]);
    let writes = live.scenario.writes;
    live.scenario.restart();
    live.rounds(5).await;
    assert_eq!((live.scenario.writes, live.scenario.is(AVAILABLE)), (writes, true));
}

#[tokio::test]
async fn one_transport_does_not_cover_for_the_other() {
    for (fault, broken, working) in [(Fault::DropsUdp, "UDP", "TCP"), (Fault::DropsTcp, "TCP", "UDP")] {
        let mut live = Live::start("").await;
        live.service.set(fault);
        live.outlast_the_delay().await;
        live.scenario.says(DEGRADED, True, "Service_Timeout", &[broken, "seen from node here"]);
        assert!(!live.scenario.condition(DEGRADED).message.contains(working));
        assert_eq!(live.scenario.is(AVAILABLE), working == "UDP");
    }
}

#[tokio::test]
async fn losing_all_udp_is_an_outage_but_losing_a_packet_is_not() {
    let mut live = Live::start("").await;
    live.settle().await;
    for (fault, rounds) in [(Fault::DropsUdp, 1), (Fault::None, 1), (Fault::DropsUdp, 2)] {
        live.replicas.iter().for_each(|replica| replica.set(fault));
        live.rounds(rounds).await;
    }
    assert_eq!(live.scenario.writes, 0);
    live.rounds(1).await;
    live.scenario.says(AVAILABLE, False, "NoAnswers", &["UDP"]);
    assert!(live.scenario.stored.failing_targets.iter().all(|target| target.transport == Transport::Udp));
}

#[tokio::test]
async fn a_stuck_source_port_does_not_outlive_its_query() {
    let mut live = Live::start("").await;
    live.service.set(Fault::IgnoresFirstPort);
    let round = live.rounds(1).await;
    assert_eq!(round.outcomes[0].replies().filter_map(|reply| reply.failure()).collect::<Vec<_>>(), [Failure::Timeout]);
    assert_eq!(round.outcomes[0].failure(), None);
}

#[tokio::test]
async fn given_servers_stand_in_for_a_service() {
    let zone = Zone::default();
    zone.insert("default", "kubernetes", [10, 96, 0, 1].into());
    let cache = Server::start(&zone).await.unwrap();
    let mut live = Live::start(&format!("--probe-server {}", cache.address())).await;
    live.scenario = Scenario::new(Layout::kubeadm());
    live.scenario.layout.services.pop();
    live.rounds(2).await;
    live.scenario.says(AVAILABLE, True, "AsExpected", &[]);
    cache.set(Fault::Truncated);
    live.outlast_the_delay().await;
    live.scenario.says(AVAILABLE, False, "NoAnswers", &[&format!("server {}", cache.address())]);
}

#[tokio::test]
async fn the_pods_name_server_stands_in_for_a_service_that_never_was() {
    let zone = Zone::default();
    zone.insert("default", "kubernetes", [10, 96, 0, 1].into());
    let on_the_node = Server::start(&zone).await.unwrap();
    let mut scenario = Scenario::new(Layout::kubeadm());
    scenario.layout.services.pop();
    let nameserver_without_service = Some(on_the_node.address());
    let snapshot = Snapshot { nameserver_without_service, ..scenario.layout.snapshot(at(0)) };
    let args = flags("--probe-timeout 30s").probes;
    scenario.take(&probe::round(&mut args.prober(1, Thresholds::default()), &snapshot, &args).await);
    scenario.says(AVAILABLE, True, "AsExpected", &[]);
}
