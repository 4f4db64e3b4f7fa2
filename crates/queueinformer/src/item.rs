//! Objects as they come off the wire, not yet decoded.
//!
//! kube decodes a page as a whole, so one object that does not fit its type would stall the watch. An [`Item`] fits
//! every object. It also means that the watcher is compiled once, not once per kind.

use std::borrow::Cow;

use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use crate::ObjectKey;

#[derive(Clone)]
pub(crate) struct Item<const METADATA_ONLY: bool>(pub Box<Raw>);

#[derive(Clone)]
pub(crate) struct Raw {
    /// Holds the identity alone.
    meta: ObjectMeta,
    json: Box<str>,
}

#[derive(Deserialize)]
pub(crate) struct Envelope<M> {
    pub metadata: M,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Raw {
    pub fn parse(json: Box<str>) -> serde_json::Result<Self> {
        let Identity { name, namespace, uid, resource_version } = serde_json::from_str::<Envelope<_>>(&json)?.metadata;
        Ok(Self { meta: ObjectMeta { name, namespace, uid, resource_version, ..Default::default() }, json })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.meta.namespace.as_deref().unwrap_or(""), self.meta.name.as_deref().unwrap_or(""))
    }

    pub fn uid(&self) -> &str {
        self.meta.uid.as_deref().unwrap_or("")
    }

    /// Zero where a server's versions are not numbers, which switches off all that depends on their order.
    pub fn revision(&self) -> u64 {
        self.meta.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
    }
}

impl<'de, const M: bool> Deserialize<'de> for Item<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Raw::parse(json.into()).map(|raw| Self(Box::new(raw))).map_err(D::Error::custom)
    }
}

/// Leaves the body out, since it may be a Secret's.
impl<const M: bool> std::fmt::Debug for Item<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.key().fmt(f)
    }
}

impl<const METADATA_ONLY: bool> Resource for Item<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.meta
    }
}
