//! Objects as they come off the wire, not yet decoded, so that one which does not fit its type stalls no watch.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use crate::ObjectKey;

#[derive(Clone)]
pub(crate) struct Raw {
    identity: Identity,
    json: Box<str>,
}

#[derive(Deserialize)]
pub(crate) struct Envelope<M> {
    pub metadata: M,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Raw {
    pub fn parse(json: Box<str>) -> serde_json::Result<Self> {
        Ok(Self { identity: serde_json::from_str::<Envelope<_>>(&json)?.metadata, json })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.identity.namespace.as_deref().unwrap_or(""), self.identity.name.as_deref().unwrap_or(""))
    }

    pub fn uid(&self) -> &str {
        self.identity.uid.as_deref().unwrap_or("")
    }

    pub fn resource_version(&self) -> &str {
        self.identity.resource_version.as_deref().unwrap_or("")
    }

    /// Zero where a server's versions are not numbers, which switches off all that depends on their order.
    pub fn revision(&self) -> u64 {
        self.resource_version().parse().unwrap_or(0)
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Raw::parse(json.into()).map_err(D::Error::custom)
    }
}
