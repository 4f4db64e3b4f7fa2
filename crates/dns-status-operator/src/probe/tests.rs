//! Rounds on a discovered cluster.

use std::sync::Arc;

use dns_api::Failure;
use dns_probe::{Fault, QuestionKind};
use testbed::dns::{Server, Zone};

use super::*;
use crate::{
    discovery::Hiding,
    fixtures::{Layout, at, flags, scripted_round, series},
};

#[tokio::test]
async fn silence_is_a_missing_network_only_if_the_api_service_is_silent_too() {
    let server = Server::start(&Zone::default()).await.unwrap();
    for (redirected, cut_off) in [("10.96.0.1", false), ("192.0.2.1", true)] {
        let args = flags(&format!("--probe-timeout 30s --redirect {redirected}={}", server.address())).probes;
        let mut prober = args.prober(1, Thresholds::default());
        assert_eq!(round(&mut prober, &Layout::kubeadm().snapshot(at(0)), &args).await.cut_off, cut_off);
    }
}

#[test]
fn a_missing_name_is_not_asked_of_servers_that_would_pass_it_on() {
    let mut snapshot = Layout::kubeadm().snapshot(at(0));
    let args = flags("--probe-timeout 1s").probes;
    for falls_through in [false, true] {
        snapshot.corefile.falls_through = falls_through;
        let is_asked =
            round::questions(&snapshot, &args, at(0)).iter().any(|question| question.kind == QuestionKind::Missing);
        assert_eq!(is_asked, !falls_through);
    }
}

#[test]
fn series_go_with_their_endpoint() {
    let registry = prometheus::Registry::new();
    let mut layout = Layout::kubeadm();
    let metrics = ProbeMetrics::new(&registry).unwrap();
    for expected in [8, 0] {
        metrics.record(&Arc::new(scripted_round(&layout.snapshot(at(0)), |_, _| None)), at(0));
        assert_eq!(series(&registry).iter().filter(|line| line.contains("10.244.0.2:53")).count(), expected);
        layout.pods.pop();
    }
}

#[test]
fn a_denial_is_excused_only_where_the_service_may_be_hidden() {
    let mut layout = Layout::kubeadm();
    layout.add_service("shop", "cart", "10.96.3.3", at(0));
    let current = Some(at(0));
    let frozen = Some(at(-60));
    let next_hour = Some(at(3600 - at(0).as_second() % 3600));
    for (hiding, last_change, spared, excused) in [
        (Hiding::Nothing, current, "nobody", false),
        (Hiding::AfterWatching, current, "nobody", true),
        (Hiding::AfterWatching, current, "dns-1", false),
        (Hiding::AfterWatching, frozen, "nobody", false),
        (Hiding::BeforeWatching, frozen, "nobody", true),
        (Hiding::BeforeWatching, frozen, "dns-1", false),
        (Hiding::Unknown, current, "nobody", true),
        (Hiding::Unknown, frozen, "nobody", false),
        (Hiding::Unknown, next_hour, "nobody", false),
        (Hiding::Unknown, None, "nobody", false),
    ] {
        let mut snapshot = layout.snapshot(at(60));
        snapshot.corefile.hiding = hiding;
        let serial = last_change.map(|time| u32::try_from(time.as_second()).unwrap());
        let mut round = scripted_round(&snapshot, |target, kind| {
            let denies = kind == QuestionKind::Newest && target.pod.as_deref() != Some(spared);
            denies.then_some(Fault::new(Failure::NameNotFound, Duration::ZERO, serial))
        });
        excuse_hidden_service(&mut round, &snapshot);
        let fails = round.outcomes.iter().any(|outcome| outcome.failure().is_some());
        assert_eq!(fails, !excused, "{hiding:?}, last change {last_change:?}, sparing {spared}");
    }
}
