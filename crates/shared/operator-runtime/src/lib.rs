//! The process around an operator: its API client, logs, health and metrics server, Lease, Events and shutdown.
//!
//! [`run`] sets all of that up and hands the operator a [`Runtime`]:
//!
//! ```no_run
//! use operator_runtime::{Settings, run};
//!
//! fn main() -> std::process::ExitCode {
//!     run(Settings::new("example-operator", "1.0.0"), async |runtime| {
//!         // Start the watches here, so that a standby is warm and Ready.
//!         runtime.set_readiness(|| Ok(()));
//!         if runtime.leading().await {
//!             // Reconcile with `runtime.client()` until told to stop.
//!             runtime.shutdown().cancelled().await;
//!         }
//!         Ok(())
//!     })
//! }
//! ```
//!
//! A process with several jobs gives each a [readiness check](Runtime::add_readiness_check) of its own. A job that
//! serves an API takes its [TLS](Runtime::server_tls) and its [`AccessReviews`] from here.

mod client;
mod duration;
mod election;
mod events;
mod keeper;
mod logging;
mod metrics;
mod pod;
mod process;
mod runtime;
mod server;
mod settings;
mod watchdog;

pub use client::{credentials, credentials_for, is_not_leader, kubectl_credentials};
pub use duration::{InvalidDuration, parse_duration};
pub use election::{ElectionArgs, Leadership};
pub use events::{EventType, Recorder};
pub use logging::LogFormat;
pub use pod::is_pod_of;
pub use process::run;
pub use runtime::Runtime;
pub use server::{AccessReviews, ListenAddress, ServerTls, TlsFiles, TlsSecurityProfile};
pub use settings::Settings;
