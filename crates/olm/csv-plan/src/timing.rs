//! Arithmetic on times that users can set to anything.

use jiff::{SignedDuration, Timestamp};

/// The end of `period`, which stops at the ends of time.
pub(crate) fn after(start: Timestamp, period: SignedDuration) -> Timestamp {
    start.saturating_add(period).unwrap_or(start)
}
