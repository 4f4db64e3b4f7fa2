//! The watches, queues and writes of `olm-operator`. What to write is decided in [`olm_plan`].
//!
//! ```text
//! caches --> snapshot --> olm_plan::Task::plan --> apply --> API server
//!   ^  \        |                                    |
//!   |   wakes <-+ what the plan read                 |
//!   +------------------------------------------------+ each reply
//! ```

mod api;
mod apply;
mod caches;
mod controller;
mod copying;
mod damper;
mod inspect;
mod metrics;
mod observer;
mod snapshot;
mod surroundings;

pub use controller::run;
pub use inspect::inspect;
