//! Arithmetic on times that come from the cluster, and may therefore be extreme.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.saturating_add(wait).unwrap_or(Timestamp::MAX)
}

/// Zero for a time in the future.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

/// The least and the most that is waited between two tries.
#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub slowest: Duration,
}

impl Backoff {
    pub const fn seconds(first: u64, slowest: u64) -> Self {
        Self { first: Duration::from_secs(first), slowest: Duration::from_secs(slowest) }
    }

    /// The wait where earlier failures are counted. It doubles with each.
    pub fn after_failures(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(self.slowest)
    }

    /// When to try again what has been failing `since` then. The wait grows with the trouble's age, so it needs no
    /// counter and outlasts a restart.
    pub fn next_try(self, since: Timestamp, now: Timestamp) -> Timestamp {
        after(now, (elapsed(since, now) / 4).clamp(self.first, self.slowest))
    }
}

/// A time as the API server stores it.
pub fn stored(time: Timestamp) -> Time {
    Time(conditions::whole_seconds(time))
}

/// Reads a duration as Go writes it, unless it is negative.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse::<kube_core::Duration>() {
        Ok(duration) if !text.is_empty() && !duration.is_negative() => Ok(duration.into()),
        _ => Err(format!("{text:?} is no duration such as 30s, 5m or 1h30m")),
    }
}
