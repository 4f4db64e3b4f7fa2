//! The process that both operators run in, seen through `olm-operator`.

mod credentials;
mod election;
mod serving;
