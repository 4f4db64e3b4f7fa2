//! What `olm-operator` promises, as an admin sees it through the API server.
//!
//! The operator has no resync, so every wait that ends here shows that a watch woke it. Scenarios that need flags, a
//! restart or a cluster-wide setting share one private cluster to a file; all others use the shared one.

mod admission;
mod app;
mod components;
mod copies;
mod downtime;
mod fields;
mod flags;
mod groups;
mod merging;
mod oddities;
mod process;
mod rest;
mod rights;
mod serving;
mod takeover;
mod upgrades;
mod wakeups;
