//! A query, and the judgement of its reply.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use dns_api::{Failure, Forwarding, TargetKind, Transport};
use hickory_proto::{
    op::{Edns, Header, Message, MessageType, OpCode, Query, ResponseCode},
    rr::{Name, RData, RecordType},
    serialize::binary::BinDecodable,
};
use jiff::Timestamp;

use crate::Target;

/// The largest reply that we invite over UDP, which fits any path without fragments.
pub const MAX_UDP_REPLY: u16 = 1232;

/// A domain name with or without its final dot, made absolute.
pub fn parse_name(text: &str) -> Result<Name, String> {
    let mut name =
        Name::from_utf8(text.to_lowercase()).ok().filter(|name| name.num_labels() > 0 && !name.is_wildcard());
    if let Some(name) = &mut name {
        name.set_fqdn(true);
    }
    name.ok_or_else(|| "expected a domain name, such as example.com".into())
}

/// What a question is meant to show.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display, strum::IntoStaticStr,
)]
pub enum QuestionKind {
    /// Checks that the server answers at all: a Service that always exists.
    Cluster,
    /// Checks that the server's zone is current: the most recently created Service.
    Newest,
    /// Checks that the server has all of the zone: a name that does not exist. CoreDNS denies no name while it lacks
    /// Services or endpoints.
    Missing,
    /// Checks that the server forwards: a name outside the cluster.
    External,
    /// Checks that the basic name also exists for the other address family. A client asks for both families, and
    /// believes a denial.
    OtherFamily,
    /// Checks that a client which keeps its source port is served: the basic name, from one socket round after round.
    KeptPort,
}

/// A name to ask for, and what the right answer is.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// What it is meant to show.
    pub kind: QuestionKind,
    /// The absolute name.
    pub name: Name,
    expected: Expected,
    spares_replicas: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Address(IpAddr),
    AnyAddress,
    /// Anything but SERVFAIL. Plugins may turn a denial into an empty answer, or refuse the name.
    Denial,
    /// Any answer for this type of record, an empty one included, but no denial of the name.
    Existence(RecordType),
    /// Any answer or denial, which only an upstream resolver can have given.
    UpstreamReply,
}

/// How a query failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// In which way.
    pub failure: Failure,
    /// For how much longer a cache may repeat this reply.
    pub ttl: Duration,
    /// The serial of the SOA record that came with a denial. CoreDNS gives the Unix time of the last change that it saw.
    pub serial: Option<u32>,
}

impl Fault {
    /// A wrong reply, with what its records say.
    pub fn new(failure: Failure, ttl: Duration, serial: Option<u32>) -> Self {
        Self { failure, ttl, serial }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::new(failure, Duration::ZERO, None)
    }
}

impl Question {
    fn new(kind: QuestionKind, name: Name, expected: Expected) -> Self {
        Self { kind, name, expected, spares_replicas: false }
    }

    /// Asks for a name that has exactly this address.
    pub fn for_address(kind: QuestionKind, name: Name, address: IpAddr) -> Self {
        Self::new(kind, name, Expected::Address(address))
    }

    /// Asks for the AAAA record of a name that has this IPv4 address, or for the A record if the address is IPv6.
    pub fn other_family(name: Name, address: IpAddr) -> Self {
        let record_type = if address.is_ipv4() { RecordType::AAAA } else { RecordType::A };
        Self::new(QuestionKind::OtherFamily, name, Expected::Existence(record_type))
    }

    /// Asks for a name of the cluster's zone that does not exist.
    pub fn missing(name: Name) -> Self {
        Self::new(QuestionKind::Missing, name, Expected::Denial)
    }

    /// Asks for any IPv4 address of a name outside the cluster.
    pub fn external(name: Name) -> Self {
        Self::new(QuestionKind::External, name, Expected::AnyAddress)
    }

    /// Asks for the root's NS record, which tests forwarding without naming anybody's domain.
    pub fn root() -> Self {
        Self::new(QuestionKind::External, Name::root(), Expected::Existence(RecordType::NS))
    }

    /// Asks for a name that no resolver can have cached for long, under a top-level domain that does not exist.
    ///
    /// The name follows the clock and is not random, so all who share a resolver cost the root servers one query a minute.
    /// It has two labels, because some resolvers never forward a single label.
    pub fn uncached(now: Timestamp) -> Self {
        let name = parse_name(&format!("probe.steward-{}", now.as_second() / 60)).unwrap_or_default();
        Self::new(QuestionKind::External, name, Expected::UpstreamReply)
    }

    /// The same question, to be put over UDP only, and only to what clients talk to.
    pub fn sparing_replicas(self) -> Self {
        Self { spares_replicas: true, ..self }
    }

    /// Whether this is the question for the [root](Self::root).
    pub fn is_root(&self) -> bool {
        self.expected == Expected::Existence(RecordType::NS)
    }

    /// Whether this is the question for an [uncached](Self::uncached) name.
    pub fn is_uncached(&self) -> bool {
        self.expected == Expected::UpstreamReply
    }

    /// Whether a failure of this question is a fault, given the questions that have ever been answered.
    pub fn has_to_work(&self, answered: Forwarding) -> bool {
        (answered.root_answered || !self.is_root()) && (answered.uncached_name_answered || !self.is_uncached())
    }

    /// Whether both are the same question, asked at whatever time.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self == other || (self.is_uncached() && other.is_uncached())
    }

    /// Whether putting the question to `target` can tell anything.
    pub(crate) fn is_for(&self, target: &Target) -> bool {
        let over_udp = target.transport == Transport::Udp;
        // Only a Service address is translated, so only there can connection tracking go stale.
        if self.kind == QuestionKind::KeptPort {
            return over_udp && target.kind == TargetKind::Service;
        }
        if self.spares_replicas {
            return over_udp && target.kind != TargetKind::Endpoint;
        }
        // The other questions are about the server alone, and a second transport would tell nothing more.
        over_udp || matches!(self.expected, Expected::Address(_) | Expected::AnyAddress)
    }

    fn query(&self) -> Query {
        let record_type = match self.expected {
            Expected::Address(IpAddr::V6(_)) => RecordType::AAAA,
            Expected::Existence(record_type) => record_type,
            _ => RecordType::A,
        };
        Query::query(self.name.clone(), record_type)
    }

    pub(crate) fn encode(&self, id: u16) -> Result<Vec<u8>, Failure> {
        let mut message = Message::new(id, MessageType::Query, OpCode::Query);
        message.metadata.recursion_desired = true;
        let mut edns = Edns::new();
        edns.set_max_payload(MAX_UDP_REPLY);
        message.add_query(self.query()).set_edns(edns);
        message.to_vec().map_err(|_| Failure::Unreachable)
    }

    pub(crate) fn judge(&self, id: u16, reply: &[u8]) -> Result<(), Fault> {
        let message = Message::from_vec(reply).map_err(|_| match Header::from_bytes(reply) {
            // A server may cut a reply anywhere, as long as it says so.
            Ok(header) if header.metadata.id == id && header.metadata.truncation => Failure::Truncated,
            _ => Failure::Malformed,
        })?;
        let code = message.metadata.response_code;
        // A server that rejects a query need not repeat it.
        let is_ours =
            message.queries == [self.query()] || (message.queries.is_empty() && code != ResponseCode::NoError);
        let failure = match code {
            _ if message.metadata.id != id || message.metadata.message_type != MessageType::Response || !is_ours => {
                Failure::Mismatched
            }
            ResponseCode::NoError if matches!(self.expected, Expected::Existence(_)) => return Ok(()),
            ResponseCode::NoError | ResponseCode::NXDomain if self.is_uncached() => return Ok(()),
            _ if self.expected == Expected::Denial && code != ResponseCode::ServFail => return Ok(()),
            _ if message.metadata.truncation => Failure::Truncated,
            ResponseCode::NoError => match (self.addresses_in(&message), self.expected) {
                (found, _) if found.is_empty() => Failure::NoAddress,
                (found, Expected::Address(expected)) if found != BTreeSet::from([expected]) => Failure::WrongAddress,
                _ => return Ok(()),
            },
            ResponseCode::NXDomain => Failure::NameNotFound,
            ResponseCode::ServFail => Failure::ServerFailure,
            _ => Failure::Rejected,
        };
        let ttl = message.answers.iter().chain(&message.authorities).map(|record| record.ttl).min();
        let serial = message.authorities.iter().find_map(|record| match &record.data {
            RData::SOA(soa) => Some(soa.serial),
            _ => None,
        });
        Err(Fault::new(failure, Duration::from_secs(ttl.unwrap_or(0).into()), serial))
    }

    /// The addresses of the name that was asked for, through any aliases.
    fn addresses_in(&self, message: &Message) -> BTreeSet<IpAddr> {
        let mut owner = &self.name;
        let wanted = self.query().query_type;
        let mut addresses = BTreeSet::new();
        for record in &message.answers {
            match &record.data {
                _ if record.name != *owner => {}
                RData::CNAME(alias) => owner = &alias.0,
                data if record.record_type() == wanted => addresses.extend(data.ip_addr()),
                _ => {}
            }
        }
        addresses
    }
}
