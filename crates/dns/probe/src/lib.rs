//! Real queries to named DNS servers: no resolver, no cache, no search path, and no fallback from UDP to TCP.
//!
//! A [`Prober`] puts [`Question`]s to [`Target`]s through a [`Network`], and gives a [`Round`] of outcomes. One round
//! proves little, so a [`History`] takes in round after round, and says what keeps failing, what loses queries and what
//! is slow.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use dns_api::{TargetKind, Transport};
//! use dns_probe::{History, Prober, Question, QuestionKind, SocketOptions, Sockets, Target, Thresholds, parse_name};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let targets = [Arc::new(Target::bare(TargetKind::Server, "127.0.0.1:53".parse()?, Transport::Udp))];
//! let name = parse_name("kubernetes.default.svc.cluster.local")?;
//! let questions = [Arc::new(Question::for_address(QuestionKind::Cluster, name, "10.96.0.1".parse()?))];
//!
//! let mut prober = Prober::new(Sockets::new(SocketOptions::default()), Thresholds::default());
//! let mut history = History::new(Thresholds::default());
//! for _ in 0..3 {
//!     history.record(&prober.round(&targets, &questions).await, false, jiff::Timestamp::now());
//! }
//! for streak in history.failing() {
//!     println!("{} fails with {}", streak.target, streak.failure);
//! }
//! # Ok(())
//! # }
//! ```

mod exchange;
mod history;
mod network;
mod prober;
mod quality;
mod question;
mod relapses;
mod round;
mod target;
#[cfg(test)]
mod tests;

pub use self::{
    history::{History, KnownFailure, Streak},
    network::{Network, Reply, SocketOptions, Sockets},
    prober::Prober,
    quality::{Impaired, Impairment, Thresholds},
    question::{Fault, Question, QuestionKind, parse_name},
    round::{Outcome, Round},
    target::Target,
};
