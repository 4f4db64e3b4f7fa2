//! The planners against a cluster that is a map in memory. What a real API server adds is tested in `tests/suites`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod deployments;
mod extremes;
mod fixtures;
mod gates;
mod histories;
mod model;
mod neighbours;
mod openshift;
mod phases;
mod requirements;
mod rights;
mod scheduling;
mod serving;
mod tenants;
mod upgrades;
