//! The prober against servers on loopback.

use std::{net::Ipv6Addr, sync::Arc};

use dns_api::{Failure, NameKind};
use hickory_proto::{
    op::Message,
    rr::{RData, Record, rdata::CNAME},
};
use proptest::{prelude::*, test_runner::RngSeed};
use testbed::dns::{self, Server, Zone};
use tokio::{
    net::{TcpListener, UdpSocket},
    time::Instant,
};

use super::{exchange::ask, *};
use crate::fixtures::{Layout, at, flags, scripted_round, series};

/// For exchanges that end by themselves.
const AMPLE: Duration = Duration::from_secs(30);
/// For those that only the clock ends.
const SHORT: Duration = Duration::from_millis(500);

fn question(address: &str) -> (Question, Zone) {
    let (zone, expected) = (Zone::default(), address.parse().unwrap());
    zone.insert("default", "kubernetes", expected);
    let name = parse_name("kubernetes.default.svc.cluster.local").unwrap();
    (Question { kind: NameKind::Cluster, name, expected: Some(expected) }, zone)
}

async fn failure(server: SocketAddr, transport: Transport, question: &Question, limit: Duration) -> Option<Failure> {
    ask(server, transport, question, limit).await.result.err().map(|fault| fault.failure)
}

#[tokio::test]
async fn each_kind_of_bad_reply_has_its_name_on_both_transports() {
    let (question, zone) = question("10.96.0.1");
    let server = Server::start(&zone).await.unwrap();
    for (fault, limit, expected) in [
        (dns::Fault::None, AMPLE, None),
        (dns::Fault::WrongAddress, AMPLE, Some(Failure::WrongAddress)),
        (dns::Fault::Truncated, AMPLE, Some(Failure::Truncated)),
        (dns::Fault::Garbage, SHORT, Some(Failure::Malformed)),
        (dns::Fault::WrongId, SHORT, Some(Failure::Mismatched)),
        (dns::Fault::Deaf, SHORT, Some(Failure::Timeout)),
    ] {
        server.set(fault);
        let over = |transport| failure(server.address(), transport, &question, limit);
        assert_eq!(tokio::join!(over(Transport::Udp), over(Transport::Tcp)), (expected, expected), "{fault:?}");
    }
}

#[tokio::test]
async fn ipv6_servers_and_records_work() {
    let (question, zone) = question("fd00::1");
    let Ok(server) = Server::start_on(Ipv6Addr::LOCALHOST.into(), &zone).await else {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    };
    for transport in [Transport::Udp, Transport::Tcp] {
        assert_eq!(failure(server.address(), transport, &question, AMPLE).await, None);
    }
}

#[tokio::test]
async fn a_hang_up_and_a_closed_port_are_told_apart() {
    let (question, _) = question("10.96.0.1");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hang_up = async { drop(listener.accept().await) };
    let (seen, ()) = tokio::join!(failure(listener.local_addr().unwrap(), Transport::Tcp, &question, AMPLE), hang_up);
    assert_eq!(seen, Some(Failure::ConnectionClosed));

    // Bound but not listening, so that nobody else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let seen = failure(closed.local_addr().unwrap(), Transport::Tcp, &question, AMPLE).await;
    assert_eq!(seen, Some(Failure::ConnectionRefused));
}

fn reply_to(query: &[u8], records: &[(&str, RData)]) -> Vec<u8> {
    let mut message = Message::from_vec(query).unwrap().into_response();
    message
        .add_answers(records.iter().map(|(name, data)| Record::from_rdata(parse_name(name).unwrap(), 7, data.clone())));
    message.to_vec().unwrap()
}

fn address(text: &str) -> RData {
    text.parse::<IpAddr>().unwrap().into()
}

const NAME: &str = "kubernetes.default.svc.cluster.local";

#[tokio::test]
async fn stray_datagrams_do_not_hide_the_reply() {
    let (question, _) = question("10.96.0.1");
    let (server, stranger) =
        (UdpSocket::bind("127.0.0.1:0").await.unwrap(), UdpSocket::bind("127.0.0.1:0").await.unwrap());
    let serve = async {
        let mut query = [0; 512];
        let (length, client) = server.recv_from(&mut query).await.unwrap();
        stranger.send_to(&reply_to(&query[..length], &[(NAME, address("10.6.6.6"))]), client).await.unwrap();
        server.send_to(b"noise", client).await.unwrap();
        server.send_to(&reply_to(&query[..length], &[(NAME, address("10.96.0.1"))]), client).await.unwrap();
    };
    let (seen, ()) = tokio::join!(failure(server.local_addr().unwrap(), Transport::Udp, &question, AMPLE), serve);
    assert_eq!(seen, None);
}

#[test]
fn only_the_exact_address_of_the_name_asked_for_is_right() {
    let (question, _) = question("10.96.0.1");
    let (query, right) = (question.encode(1).unwrap(), address("10.96.0.1"));
    let alias = RData::CNAME(CNAME(parse_name("api.example").unwrap()));
    for (records, expected) in [
        (vec![(NAME, alias), ("api.example", right.clone())], None),
        (vec![], Some(Failure::NoAddress)),
        (vec![("other.example", right.clone())], Some(Failure::NoAddress)),
        (vec![(NAME, right), (NAME, address("10.96.0.2"))], Some(Failure::WrongAddress)),
    ] {
        assert_eq!(question.judge(1, &reply_to(&query, &records)).err().map(|f| f.failure), expected, "{records:?}");
    }
    let other = Question::external(&parse_name("other.example").unwrap()).encode(1).unwrap();
    for not_ours in [query, reply_to(&other, &[])] {
        assert_eq!(question.judge(1, &not_ours), Err(Failure::Mismatched.into()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_wrong_answer_never_passes(damage in prop::collection::vec(any::<(usize, u8)>(), 0..4), cut: usize) {
        let (question, _) = question("10.96.0.1");
        let mut reply = reply_to(&question.encode(1).unwrap(), &[(NAME, address("203.203.203.203"))]);
        let length = reply.len();
        damage.iter().for_each(|(position, byte)| reply[position % length] = *byte);
        reply.truncate(cut % (2 * length));
        prop_assert!(question.judge(1, &reply).is_err());
    }
}

#[tokio::test]
async fn a_round_keeps_to_its_rate_and_dials_only_what_is_redirected() {
    let server = Server::start(&question("10.96.0.1").1).await.unwrap();
    let args = flags(&format!("--probe-rate 20 --probe-timeout 30s --redirect 10.244.0.1={}", server.address()));
    let (prober, started) = (Prober::new(&args.probes, 1), Instant::now());
    let round = prober.round(&Layout::kubeadm().snapshot(at(0))).await;

    assert_eq!(server.asked().values().sum::<usize>(), 4);
    assert!(started.elapsed() >= Duration::from_millis(150), "four queries need three gaps");
    let elsewhere = round.outcomes.iter().filter(|outcome| outcome.target.pod.as_deref() != Some("dns-1"));
    assert_eq!(elsewhere.map(Outcome::label).collect::<Vec<_>>(), ["Unreachable"; 4]);
    assert!(!round.cut_off);
}

#[tokio::test]
async fn a_round_keeps_to_its_concurrency_and_asks_a_silent_target_no_further() {
    let server = Server::start(&Zone::default()).await.unwrap();
    server.set(dns::Fault::Deaf);
    let args =
        flags(&format!("--probe-concurrency 1 --probe-timeout 200ms --redirect 10.244.0.1={}", server.address()));
    let (prober, started) = (Prober::new(&args.probes, 1), Instant::now());
    let round = prober.round(&Layout::kubeadm().snapshot(at(0))).await;
    assert!(started.elapsed() >= Duration::from_millis(400), "UDP and TCP must time out one after the other");
    assert!(round.outcomes.iter().all(|outcome| outcome.question.kind == NameKind::Cluster));
}

#[tokio::test]
async fn silence_is_a_missing_network_only_if_the_api_service_is_silent_too() {
    let server = Server::start(&Zone::default()).await.unwrap();
    for (redirected, cut_off) in [("10.96.0.1", false), ("192.0.2.1", true)] {
        let args = flags(&format!("--probe-timeout 30s --redirect {redirected}={}", server.address()));
        assert_eq!(Prober::new(&args.probes, 1).round(&Layout::kubeadm().snapshot(at(0))).await.cut_off, cut_off);
    }
}

#[test]
fn series_go_with_their_endpoint() {
    let (registry, mut layout) = (prometheus::Registry::new(), Layout::kubeadm());
    let metrics = ProbeMetrics::new(&registry).unwrap();
    for expected in [8, 0] {
        metrics.record(&Arc::new(scripted_round(&layout.snapshot(at(0)), |_, _| None)), at(0));
        assert_eq!(series(&registry).iter().filter(|line| line.contains("10.244.0.2:53")).count(), expected);
        layout.pods.pop();
    }
}
