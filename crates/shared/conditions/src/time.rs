//! Times as the API server stores them.

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Deserializer, de::Error};

/// Drops the fraction of a second, so that a time equals itself after a trip through the API server.
///
/// ```
/// let time = "2030-01-01T00:00:07.9Z".parse()?;
/// assert_eq!(conditions::whole_seconds(time).to_string(), "2030-01-01T00:00:07Z");
/// # Ok::<(), jiff::Error>(())
/// ```
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Reads any time that the API server stores. A [`Timestamp`] ends a day before the year 9999 does, so later times read
/// as that end. A time with an offset or a fraction that no clock has reads as UTC, in whole seconds.
///
/// ```
/// let never = conditions::parse_time("9999-12-31T23:59:59Z");
/// assert_eq!(never, Some("9999-12-30T22:00:00Z".parse()?));
/// # Ok::<(), jiff::Error>(())
/// ```
pub fn parse_time(text: &str) -> Option<Timestamp> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    let date_and_time: DateTime = text.get(.."0000-00-00T00:00:00".len())?.parse().ok()?;
    Some(Offset::UTC.to_timestamp(date_and_time).unwrap_or(whole_seconds(Timestamp::MAX)))
}

/// [`parse_time`] for `#[serde(deserialize_with)]`. A null reads as long ago.
pub fn deserialize_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    deserialize_optional_time(deserializer).map(Option::unwrap_or_default)
}

/// [`parse_time`] for `#[serde(default, deserialize_with)]` on an optional time.
pub fn deserialize_optional_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    parse_time(&text).map(Some).ok_or_else(|| D::Error::custom(format!("{text:?} is not a time")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Condition;

    #[test]
    fn a_condition_is_read_whatever_time_the_server_stored() {
        let read = |time| {
            let stored = json!({"type": "A", "status": "True", "lastTransitionTime": time});
            serde_json::from_value::<Condition>(stored).map(|it| it.last_transition_time.to_string()).ok()
        };
        let cases = [
            (Some("2030-01-01T02:00:00+02:00"), "2030-01-01T00:00:00Z"),
            (Some("9999-12-31T00:00:00Z"), "9999-12-30T22:00:00Z"),
            (Some("0000-01-01t00:00:00z"), "0000-01-01T00:00:00Z"),
            (Some("2030-01-01T00:00:00.1234567890123Z"), "2030-01-01T00:00:00Z"),
            (Some("2030-01-01T00:00:00+99:99"), "2030-01-01T00:00:00Z"),
            (None, "1970-01-01T00:00:00Z"),
        ];
        for (stored, expected) in cases {
            assert_eq!(read(stored).as_deref(), Some(expected), "{stored:?}");
        }
        assert_eq!(read(Some("the day after tomorrow")), None);
    }
}
