//! The process that both operators run in, seen through `olm-operator`.

mod election;
mod serving;
