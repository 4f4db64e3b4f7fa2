//! The process around an operator: its API client, logs, health and metrics server, Lease, Events and shutdown.
//!
//! [`run`] sets all of that up on a single thread and hands the operator a [`Runtime`]:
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

mod client;
mod duration;
mod election;
mod events;
mod logging;
mod process;
mod server;

pub use client::{credentials, is_not_leader};
pub use duration::{InvalidDuration, parse_duration};
pub use election::{ElectionArgs, Leadership};
pub use events::{EventType, Recorder};
pub use logging::LogFormat;
pub use process::{Runtime, Settings, run};
pub use server::{ListenAddress, TlsFiles, TlsSecurityProfile};
