//! Queries to servers on loopback.

mod statistics;

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dns_api::{Failure, TargetKind, Transport};
use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{
        RData, Record,
        rdata::{CNAME, SOA},
    },
};
use proptest::{prelude::*, test_runner::RngSeed};
use testbed::dns::{self, Server, Zone};
use tokio::{
    net::{TcpListener, UdpSocket},
    time::Instant,
};

use crate::{exchange::ask, *};

/// For exchanges that end by themselves.
const AMPLE: Duration = Duration::from_secs(30);
/// For those that only the clock ends.
const SHORT: Duration = Duration::from_millis(500);

fn question(address: &str) -> (Question, Zone) {
    let zone = Zone::default();
    let expected = address.parse().unwrap();
    zone.insert("default", "kubernetes", expected);
    let name = parse_name("kubernetes.default.svc.cluster.local").unwrap();
    (Question::for_address(QuestionKind::Cluster, name, expected), zone)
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
    let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let stranger = UdpSocket::bind("127.0.0.1:0").await.unwrap();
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
    let query = question.encode(1).unwrap();
    let right = address("10.96.0.1");
    let alias = RData::CNAME(CNAME(parse_name("api.example").unwrap()));
    for (records, expected) in [
        (vec![(NAME, alias), ("api.example", right.clone())], None),
        (vec![], Some(Failure::NoAddress)),
        (vec![("other.example", right.clone())], Some(Failure::NoAddress)),
        (vec![(NAME, right), (NAME, address("10.96.0.2"))], Some(Failure::WrongAddress)),
    ] {
        assert_eq!(question.judge(1, &reply_to(&query, &records)).err().map(|f| f.failure), expected, "{records:?}");
    }
    let other = Question::external(parse_name("other.example").unwrap()).encode(1).unwrap();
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

#[test]
fn each_question_that_needs_no_address_takes_its_own_response_codes() {
    use Failure::{NameNotFound, Rejected, ServerFailure};
    use ResponseCode::{NXDomain, NoError, Refused, ServFail};
    let questions = [
        Question::missing(parse_name("nothing.default.svc.cluster.local").unwrap()),
        Question::root(),
        Question::uncached(jiff::Timestamp::UNIX_EPOCH),
        Question::other_family(parse_name(NAME).unwrap(), [10, 96, 0, 1].into()),
    ];
    for (code, expected) in [
        (NoError, [None; 4]),
        (NXDomain, [None, Some(NameNotFound), None, Some(NameNotFound)]),
        (Refused, [None, Some(Rejected), Some(Rejected), Some(Rejected)]),
        (ServFail, [Some(ServerFailure); 4]),
    ] {
        let failures = questions.each_ref().map(|question| {
            let mut reply = Message::from_vec(&question.encode(1).unwrap()).unwrap().into_response();
            reply.metadata.response_code = code;
            question.judge(1, &reply.to_vec().unwrap()).err().map(|fault| fault.failure)
        });
        assert_eq!(failures, expected, "{code}");
    }
}

#[test]
fn a_denial_gives_the_serial_of_its_zone() {
    let (question, _) = question("10.96.0.1");
    let mut reply = Message::from_vec(&question.encode(1).unwrap()).unwrap().into_response();
    reply.metadata.response_code = ResponseCode::NXDomain;
    let zone = parse_name("cluster.local").unwrap();
    let soa = SOA::new(zone.clone(), zone.clone(), 1_700_000_000, 1, 1, 1, 1);
    reply.authorities.push(Record::from_rdata(zone, 5, RData::SOA(soa)));
    let expected = Fault::new(Failure::NameNotFound, Duration::from_secs(5), Some(1_700_000_000));
    assert_eq!(question.judge(1, &reply.to_vec().unwrap()), Err(expected));
}

/// One round of one question to two endpoints over both transports, of which only the first leads to `server`.
async fn round_with(server: &Server, options: SocketOptions) -> (Round, Duration) {
    let addresses = ["192.0.2.1:53", "192.0.2.2:53"].map(|text| text.parse::<SocketAddr>().unwrap());
    let both = |address| [Transport::Udp, Transport::Tcp].map(|over| Target::bare(TargetKind::Endpoint, address, over));
    let targets: Vec<_> = addresses.into_iter().flat_map(both).map(Arc::new).collect();
    let options = SocketOptions { redirects: vec![(addresses[0].ip(), server.address())], ..options };
    let mut prober = Prober::new(Sockets::new(options), Thresholds::default());
    let started = Instant::now();
    let newest = Question::for_address(QuestionKind::Newest, parse_name(NAME).unwrap(), [10, 96, 0, 1].into());
    (prober.round(&targets, &[question("10.96.0.1").0, newest].map(Arc::new)).await, started.elapsed())
}

#[tokio::test]
async fn a_round_keeps_to_its_rate_and_dials_only_what_is_redirected() {
    let server = Server::start(&question("10.96.0.1").1).await.unwrap();
    let (round, took) = round_with(&server, SocketOptions { rate: 20, timeout: AMPLE, ..Default::default() }).await;
    assert!(took >= Duration::from_millis(150), "four queries need three gaps");
    let labels: Vec<_> = round.outcomes.iter().map(|outcome| outcome.reply.label()).collect();
    assert_eq!(labels, ["Success", "Success", "Success", "Success", "Unreachable", "Unreachable"]);
    let sent = round.outcomes[..4].iter().flat_map(Outcome::replies).count();
    assert_eq!(server.asked().values().sum::<usize>(), sent);
}

#[tokio::test]
async fn a_round_keeps_to_its_concurrency_and_asks_a_silent_target_no_further() {
    let server = Server::start(&Zone::default()).await.unwrap();
    server.set(dns::Fault::Deaf);
    let timeout = Duration::from_millis(50);
    let (round, took) = round_with(&server, SocketOptions { concurrency: 1, timeout, ..Default::default() }).await;
    assert!(took >= timeout * 14, "seven queries over each transport must time out one after the other");
    assert!(round.outcomes.iter().all(|outcome| outcome.question.kind == QuestionKind::Cluster));
}
