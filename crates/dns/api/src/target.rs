//! The words for what was asked of whom, and how it went wrong.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// What an address belongs to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
pub enum TargetKind {
    /// The DNS Service, which is what pods use.
    Service,
    /// One ready replica behind the Service.
    Endpoint,
    /// A server that was given with --probe-server, or the pod's name server where there is no DNS Service.
    Server,
}

/// How a query travels.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Transport {
    /// What resolvers try first.
    Udp,
    /// What they use for large answers, and node caches for everything.
    Tcp,
}

impl Transport {
    /// Whether the field `protocol` of a Kubernetes port means this transport. A port without the field means TCP.
    pub fn is_protocol(self, protocol: Option<&str>) -> bool {
        protocol.unwrap_or("TCP") == <&str>::from(self)
    }
}

/// What a query asks for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
pub enum NameKind {
    /// The Service default/kubernetes, which always exists.
    Cluster,
    /// The most recently created Service, which a server with a stale zone does not know.
    Newest,
    /// A name outside the cluster: one that was given with --external-name, or else those that test forwarding by
    /// default.
    External,
}

/// How a query fails.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
pub enum Failure {
    /// No reply came in time.
    Timeout,
    /// There is no route to the address, or the query could not be sent.
    Unreachable,
    /// Nothing listens on the port.
    ConnectionRefused,
    /// The server hung up before its reply was complete.
    ConnectionClosed,
    /// The reply is not a DNS message.
    Malformed,
    /// The reply says that it is incomplete.
    Truncated,
    /// The reply does not belong to the query: it is misdirected or spoofed.
    Mismatched,
    /// The server answered SERVFAIL.
    ServerFailure,
    /// The server answered REFUSED, or with another error code.
    Rejected,
    /// The server answered NXDOMAIN.
    NameNotFound,
    /// The server knows the name but gave no address.
    NoAddress,
    /// The server gave an address other than the one in the API.
    WrongAddress,
}
