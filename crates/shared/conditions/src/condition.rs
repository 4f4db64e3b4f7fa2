//! One condition, as it stands on the wire.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::time::whole_seconds;

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Status {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// Nobody can tell. Any other text that is stored as a status also reads as this.
    #[serde(other)]
    Unknown,
}

impl Status {
    /// The spelling on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

impl From<bool> for Status {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

// Not an enum in the schema: ClusterOperators accept any text here, and ours must accept what they do.
impl JsonSchema for Status {
    fn schema_name() -> Cow<'static, str> {
        "ConditionStatus".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect that this is about, such as Available.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: Status,
    /// Why, in one word for programs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, in sentences for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed. A new reason or message does not move it.
    // Older schemas let writers leave it out; that reads as long ago.
    #[serde(default, deserialize_with = "crate::time::deserialize_time")]
    #[schemars(!default, with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
}

impl Condition {
    /// A condition computed at `now`, which is cut to the whole seconds that Kubernetes stores.
    pub fn new(
        type_: impl Into<String>,
        status: Status,
        reason: impl Into<String>,
        message: impl Into<String>,
        now: Timestamp,
    ) -> Self {
        Self {
            type_: type_.into(),
            status,
            reason: reason.into(),
            message: message.into(),
            last_transition_time: whole_seconds(now),
        }
    }

    /// Whether the status is True.
    pub fn is_true(&self) -> bool {
        self.status == Status::True
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn is_written_in_whole_seconds_without_empty_text() {
        let condition = Condition::new("Degraded", Status::False, "", "", "2030-01-01T00:00:07.9Z".parse().unwrap());
        let wire = json!({"type": "Degraded", "status": "False", "lastTransitionTime": "2030-01-01T00:00:07Z"});
        assert_eq!(serde_json::to_value(&condition).unwrap(), wire);
        assert_eq!(serde_json::from_value::<Condition>(wire).unwrap(), condition);
    }

    #[test]
    fn reads_what_careless_writers_store() {
        let condition: Condition = serde_json::from_value(json!({"type": "Odd", "status": "maybe"})).unwrap();
        assert_eq!((condition.status, condition.last_transition_time), (Status::Unknown, Timestamp::UNIX_EPOCH));
    }

    #[test]
    fn schema_requires_the_time() {
        let schema = schemars::schema_for!(Condition).to_value();
        assert_eq!(schema["required"], json!(["type", "status", "lastTransitionTime"]));
        assert_eq!(schema["properties"]["lastTransitionTime"]["format"], "date-time");
    }
}
