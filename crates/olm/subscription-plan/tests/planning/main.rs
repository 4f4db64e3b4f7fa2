//! The planner, run against a cluster in memory.

#![expect(clippy::unwrap_used, clippy::panic, reason = "these helpers serve only tests")]

mod approvals;
mod gitops;
mod histories;
mod model;
mod policies;
mod reading;
mod releases;
mod rollbacks;
mod scenario;
mod sources;
mod upgrades;
