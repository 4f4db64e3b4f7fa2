//! Durations as Go writes them, which is how Kubernetes users type them.

use std::time::Duration;

/// Text that is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a duration such as 30s, 5m or 1h30m (units: ns, us, ms, s, m, h), at most 292 years")]
pub struct InvalidDuration;

/// Parses the syntax of Go's `time.ParseDuration`, less negative values. Fits clap's `value_parser`.
///
/// ```
/// # use std::time::Duration;
/// assert_eq!(operator_runtime::parse_duration("1h1.5m"), Ok(Duration::from_secs(3690)));
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i64 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).ok_or(InvalidDuration)?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        total = nanoseconds(number, unit).and_then(|term| total.checked_add(term)).ok_or(InvalidDuration)?;
        rest = tail;
        if rest.is_empty() {
            return Ok(Duration::from_nanos(total.unsigned_abs()));
        }
    }
}

fn nanoseconds(number: &str, unit: &str) -> Option<i64> {
    let scale: i64 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let whole: i64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    // From the last digit to the first, so that any number of digits stays in range.
    let fraction = fraction.chars().try_rfold(0, |sum, c| Some((sum + i64::from(c.to_digit(10)?) * scale) / 10))?;
    whole.checked_mul(scale)?.checked_add(fraction)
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
            ("9223372036854775807ns", i64::MAX as u64),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_nanos(nanos)), "{text}");
        }
    }

    #[test]
    fn refuses_everything_else() {
        for text in ["", "3", "s", ".s", "1d", "-1s", "1 s", "1s2", "1.2.3s", "3000000h", "9223372036854775807ns1ns"] {
            assert_eq!(parse_duration(text), Err(InvalidDuration), "{text}");
        }
    }
}
