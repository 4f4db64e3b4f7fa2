//! A query, and the judgement of its reply.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use dns_api::{Failure, NameKind};
use hickory_proto::{
    op::{Edns, Header, Message, MessageType, OpCode, Query, ResponseCode},
    rr::{Name, RData, RecordType},
    serialize::binary::BinDecodable,
};

use crate::discovery::ServiceRecord;

/// The largest reply that we invite over UDP, which fits any path without fragments.
pub const MAX_UDP_REPLY: u16 = 1232;

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub kind: NameKind,
    pub name: Name,
    /// The one right answer. For an external name any address will do.
    pub expected: Option<IpAddr>,
}

/// How a query failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub failure: Failure,
    /// For how much longer a cache may repeat this reply.
    pub ttl: Duration,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, ttl: Duration::ZERO }
    }
}

impl Question {
    pub fn for_service(kind: NameKind, record: &ServiceRecord) -> Self {
        Self { kind, name: record.name.clone(), expected: Some(record.address) }
    }

    pub fn external(name: &Name) -> Self {
        Self { kind: NameKind::External, name: name.clone(), expected: None }
    }

    fn query(&self) -> Query {
        let wants_ipv6 = self.expected.is_some_and(|address| address.is_ipv6());
        Query::query(self.name.clone(), if wants_ipv6 { RecordType::AAAA } else { RecordType::A })
    }

    pub fn encode(&self, id: u16) -> Result<Vec<u8>, Failure> {
        let mut message = Message::new(id, MessageType::Query, OpCode::Query);
        message.metadata.recursion_desired = true;
        let mut edns = Edns::new();
        edns.set_max_payload(MAX_UDP_REPLY);
        message.add_query(self.query()).set_edns(edns);
        message.to_vec().map_err(|_| Failure::Unreachable)
    }

    pub fn judge(&self, id: u16, reply: &[u8]) -> Result<(), Fault> {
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
            _ if message.metadata.truncation => Failure::Truncated,
            ResponseCode::NoError => match (self.addresses_in(&message), self.expected) {
                (found, _) if found.is_empty() => Failure::NoAddress,
                (found, Some(expected)) if found != BTreeSet::from([expected]) => Failure::WrongAddress,
                _ => return Ok(()),
            },
            ResponseCode::NXDomain => Failure::NameNotFound,
            ResponseCode::ServFail => Failure::ServerFailure,
            _ => Failure::Rejected,
        };
        let ttl = message.answers.iter().chain(&message.authorities).map(|record| record.ttl).min();
        Err(Fault { failure, ttl: Duration::from_secs(ttl.unwrap_or(0).into()) })
    }

    /// The addresses of the name that was asked for, through any aliases.
    fn addresses_in(&self, message: &Message) -> BTreeSet<IpAddr> {
        let (mut owner, wanted) = (&self.name, self.query().query_type);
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
