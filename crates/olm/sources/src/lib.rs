//! Keeps the catalog of each CatalogSource in memory, once for resolution and listings alike.
//!
//! [`Sources`] watches the CatalogSources and keeps a [`Feed`](olm_catalog::Feed) for each: the last catalog that was
//! read whole, and whether that is still current. It writes nothing to the cluster, so it also runs on replicas that
//! stand by.
//!
//! Catalogs are read on a thread of their own, and one that stalls or misbehaves costs only its own source.

mod direct;
mod feed;
mod meter;
mod server;
mod settings;
mod sources;

pub use feed::RegistryPod;
pub use olm_images::{DIGEST, PulledBundle, SignatureRule};
pub use settings::{PullSettings, Settings};
pub use sources::{Sources, poll_interval};
