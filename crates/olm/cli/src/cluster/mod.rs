//! The user's cluster.

mod connection;

pub use olm_install_client::{Cluster, Detail, Mode, Rejection, decode, unless_forbidden, unless_missing};

pub use self::connection::{Connection, namespace_name};
