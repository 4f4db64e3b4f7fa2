//! Reading the times in custom resources. The API server stores some that Kubernetes' own `Time` refuses, such as the
//! date 9999-12-31, which people write for "never".

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Deserializer};

/// The start of the year 1. An offset can put a stored time before it, where it could not be written back.
const EARLIEST: Timestamp = Timestamp::constant(-62_135_596_800, 0);

pub(crate) fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    Ok(conditions::deserialize_optional_time(deserializer)?.map(|time| Time(time.max(EARLIEST))))
}

pub(crate) fn standard_conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Condition>, D::Error> {
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Stored {
        #[serde(rename = "type")]
        type_: String,
        status: String,
        reason: String,
        message: String,
        observed_generation: Option<i64>,
        #[serde(deserialize_with = "optional")]
        last_transition_time: Option<Time>,
    }
    let mut conditions = Vec::new();
    for stored in Vec::<Stored>::deserialize(deserializer)? {
        let Stored { type_, status, reason, message, observed_generation, last_transition_time } = stored;
        let last_transition_time = last_transition_time.unwrap_or(Time(Timestamp::UNIX_EPOCH));
        conditions.push(Condition { type_, status, reason, message, observed_generation, last_transition_time });
    }
    Ok(conditions)
}
