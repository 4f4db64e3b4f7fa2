//! The aggregated API `packages.operators.coreos.com`, which lists what the catalogs offer: the job of upstream's
//! `packageserver`.
//!
//! Each catalog's packages are described once, into a temporary file, and a list is read from there while it is being
//! sent. So a list of any length takes little memory and little CPU.
//!
//! The server answers whatever state the catalogs are in, and on replicas that stand by, since no namespace can be
//! deleted while an aggregated API is down.

mod access;
mod certificates;
mod discovery;
mod forms;
mod graph;
mod index;
mod listings;
mod manifest;
mod packages;
mod query;
mod registration;
mod replies;
mod routes;
mod run;
mod watch;
mod websocket;

pub use run::{Identity, Settings, run};

const GROUP: &str = "packages.operators.coreos.com";
const API_VERSION: &str = "packages.operators.coreos.com/v1";
const KIND: &str = "PackageManifest";
const PLURAL: &str = "packagemanifests";
