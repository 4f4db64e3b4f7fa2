//! Durations as Go writes them, which is how Kubernetes users type them.

use std::time::Duration;

/// Text that is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a duration such as 30s, 5m or 1h30m (units: ns, us, ms, s, m, h), at most 292 years")]
pub struct InvalidDuration;

/// The longest that Go can hold. Callers add durations to times, which this keeps from overflowing.
const LONGEST: Duration = Duration::from_nanos(i64::MAX.unsigned_abs());

/// Parses the syntax of Go's `time.ParseDuration`, less negative values. Fits clap's `value_parser`.
///
/// ```
/// # use std::time::Duration;
/// assert_eq!(operator_runtime::parse_duration("1h1.5m"), Ok(Duration::from_secs(3690)));
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    let parsed: kube::core::Duration = text.parse().map_err(|_| InvalidDuration)?;
    let duration = Duration::from(parsed);
    // kube reads a text without a number as zero.
    let has_number = text.contains(|c: char| c.is_ascii_digit());
    if parsed.is_negative() || !has_number || duration > LONGEST {
        return Err(InvalidDuration);
    }
    Ok(duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_syntax() {
        for (text, nanos) in [
            ("0", 0),
            ("0s", 0),
            ("+5s", 5_000_000_000),
            ("5m0s", 300_000_000_000),
            ("1.5h", 5_400_000_000_000),
            (".5s", 500_000_000),
            ("5.s", 5_000_000_000),
            ("1.004s", 1_004_000_000),
            ("1ms2us3ns", 1_002_003),
            ("12\u{b5}s", 12_000),
            ("0.100000000000000000000000h", 360_000_000_000),
            ("2562047h", 2_562_047 * 3_600_000_000_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_nanos(nanos)), "{text}");
        }
    }

    #[test]
    fn refuses_everything_else() {
        for text in ["", "3", "s", ".s", "1d", "-1s", "1 s", "1s2", "1.2.3s", "3000000h", "2562047h1h"] {
            assert_eq!(parse_duration(text), Err(InvalidDuration), "{text}");
        }
    }
}
