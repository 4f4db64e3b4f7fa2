//! The aggregated API `packages.operators.coreos.com`, which lists what the catalogs offer: the job of upstream's
//! `packageserver`.
//!
//! It keeps no copy of its own. Each PackageManifest is made from the shared catalogs while it is being sent, so a list
//! of any length takes little memory. It answers whatever state the catalogs are in, and on replicas that stand by,
//! since no namespace can be deleted while an aggregated API is down.

mod access;
mod discovery;
mod graph;
mod listings;
mod manifest;
mod packages;
mod query;
mod registration;
mod replies;
mod routes;
mod run;
mod watch;

pub use run::{Identity, Settings, run};

const GROUP: &str = "packages.operators.coreos.com";
const API_VERSION: &str = "packages.operators.coreos.com/v1";
const KIND: &str = "PackageManifest";
const PLURAL: &str = "packagemanifests";
