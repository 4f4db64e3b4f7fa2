//! The CSV controller: its watches, lookups and writes, on the [`reconciler`] engine. What to write is decided in
//! [`olm_csv_plan`].
//!
//! ```text
//! caches + lookups --> cluster --> olm_csv_plan::Task::plan --> writes --> API server
//! ```

mod caches;
mod cluster;
mod controller;
mod copies;
mod events;
mod inspect;
mod lookups;
mod metrics;
mod optional_kinds;
mod rivals;
mod run;
mod writes;

pub use inspect::inspect;
pub use run::run;
