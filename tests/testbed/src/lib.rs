//! A real Kubernetes cluster on this machine, for the black-box tests, the demo and the benchmark.
//!
//! [`Cluster::start`] runs etcd, the API server and the controller manager on loopback, with no need for root. The
//! user's kubeconfig is never read, and no process outlives the program that started it. Logs stay in
//! `target/testbed/`.
//!
//! ```no_run
//! use testbed::{Cluster, kind, olm};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = Cluster::shared().await?;
//! cluster.tenant("shop").await?;
//! let old = cluster.install("shop", olm::csv("shop", "1.0.0")).await?;
//! cluster.install("shop", olm::csv("shop", "1.1.0").replaces("1.0.0")).await?;
//! cluster.wait_gone(kind::CSV, "shop", &old).await
//! # }
//! ```

mod audit;
pub mod catalog;
mod cluster;
mod control_plane;
mod coredns;
pub mod dns;
mod helm;
mod isolation;
pub mod kind;
mod node;
mod objects;
pub mod olm;
mod operator;
pub mod paths;
mod pki;
mod process;
mod proxy;
mod stand_in;
mod tools;
mod wait;

pub use audit::{Audit, Request, Requests};
pub use cluster::Cluster;
pub use control_plane::client;
pub use helm::Release;
pub use image_builder as image;
pub use isolation::isolate;
pub use kind::Kind;
pub use node::{Node, with_shared_libraries};
pub use objects::{condition, items, text};
pub use operator::{Launch, OLM_IMAGE_ENV, Operator, http_get};
pub use process::{Process, Sandbox, free_address, output};
pub use proxy::{Mishap, Proxy};
pub use stand_in::Workloads;
pub use tools::Tool;
pub use wait::{consistently, eventually, within};

/// Makes ring the process's TLS provider, unless it has one.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no C toolchain beyond a compiler")]
pub fn install_tls_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
