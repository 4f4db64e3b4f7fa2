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

/// When to try again what has been failing `since` then. The wait grows with the trouble's age, so it needs no counter
/// and outlasts a restart.
pub fn next_try(since: Timestamp, now: Timestamp, least: Duration, most: Duration) -> Timestamp {
    after(now, (elapsed(since, now) / 4).clamp(least, most))
}

/// A time as the API server stores it.
pub fn stored(time: Timestamp) -> Time {
    Time(conditions::whole_seconds(time))
}
