use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use olm_api::names;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{Kind, Target};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WireMeta<'a> {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    /// Not parsed as a time, because a requested grace period can put this timestamp arbitrarily far ahead.
    pub deletion_timestamp: Option<IgnoredAny>,
    pub labels: BTreeMap<String, String>,
    #[serde(borrow)]
    pub annotations: Option<&'a RawValue>,
    pub finalizers: Vec<String>,
    pub owner_references: Box<[OwnerReference]>,
}

impl WireMeta<'_> {
    /// Whether OLM has had a hand in the object. Of all others we keep next to nothing.
    pub fn concerns_olm(&self) -> bool {
        self.labels.keys().any(|key| key.starts_with("olm.") || key.starts_with(names::COMPONENT_LABEL_PREFIX))
            || self.owner_references.iter().any(is_olm)
    }

    pub fn annotations(&self) -> serde_json::Result<BTreeMap<String, String>> {
        super::parse(self.annotations)
    }
}

pub(crate) fn is_olm(owner: &OwnerReference) -> bool {
    owner.api_version.split_once('/').is_some_and(|(group, _)| group == olm_api::GROUP)
}

/// The metadata that every view has. The fields are packed, because every copied CSV and every binding in the cluster
/// has a view.
#[derive(Debug)]
pub struct Meta {
    kind: Kind,
    /// Namespace, name, UID and labels, end to end. Labels are `key=value,`, and can hold neither separator.
    text: Box<str>,
    ends: [u32; 3],
    revision: u64,
    created: i64,
    deleting: bool,
    owners: Box<[OwnerReference]>,
}

/// A new `resourceVersion` alone is no change, except in a copy, whose content we do not see.
impl PartialEq for Meta {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
            && self.deleting == other.deleting
            && self.owners == other.owners
            && (self.kind != Kind::Copy || self.revision == other.revision)
    }
}

impl Meta {
    pub(crate) fn new(kind: Kind, wire: &WireMeta<'_>) -> Self {
        let all_labels = kind == Kind::Namespace || (kind != Kind::Copy && wire.concerns_olm());
        let labels = wire.labels.iter().filter(|(key, _)| all_labels || *key == names::COPIED_FROM);
        let mut text = String::new();
        let ends = [&wire.namespace, &wire.name, &wire.uid].map(|part| {
            text.push_str(part);
            text.len() as u32
        });
        labels.for_each(|(key, value)| text.extend([key, "=", value, ","]));
        Self {
            kind,
            text: text.as_str().into(),
            ends,
            revision: wire.resource_version.parse().unwrap_or(0),
            created: wire.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            deleting: wire.deletion_timestamp.is_some(),
            owners: wire.owner_references.clone(),
        }
    }

    /// The metadata of any object, from its JSON.
    pub fn from_json(kind: Kind, json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<super::Wire<'_>>(json).map(|wire| Self::new(kind, &wire.metadata))
    }

    /// The object's kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        &self.text[..self.ends[0] as usize]
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.text[self.ends[0] as usize..self.ends[1] as usize]
    }

    /// The object's UID.
    pub fn uid(&self) -> &str {
        &self.text[self.ends[1] as usize..self.ends[2] as usize]
    }

    /// The `resourceVersion`.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Whether the object is on its way out.
    pub fn is_deleting(&self) -> bool {
        self.deleting
    }

    /// The object, to name in a write.
    pub fn target(&self) -> Target {
        Target::new(self.kind, self.namespace(), self.name())
    }

    /// An owner reference to this object, so that a dependent is deleted along with it.
    pub(crate) fn as_owner(&self) -> OwnerReference {
        names::owner_reference(self.kind.api_version(), self.kind.name(), self.name(), self.uid())
    }

    pub(crate) fn created(&self) -> Timestamp {
        Timestamp::from_second(self.created).unwrap_or_default()
    }

    /// Orders objects by age, and those of one second by name.
    pub(crate) fn seniority(&self) -> (i64, &str, &str) {
        (self.created, self.namespace(), self.name())
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text[self.ends[2] as usize..].split(',').filter_map(|label| label.split_once('='))
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(other, _)| *other == key).map(|(_, value)| value)
    }

    pub(crate) fn label_map(&self) -> BTreeMap<String, String> {
        self.labels().map(|(key, value)| (key.into(), value.into())).collect()
    }

    pub(crate) fn has_labels(&self, wanted: &BTreeMap<String, String>) -> bool {
        wanted.iter().all(|(key, value)| self.label(key) == Some(value))
    }

    pub(crate) fn is_managed(&self) -> bool {
        self.label(names::MANAGED) == Some("true")
    }

    /// The names of the Operators that it is a component of.
    pub(crate) fn operators(&self) -> impl Iterator<Item = &str> {
        self.labels().filter_map(|(key, _)| key.strip_prefix(names::COMPONENT_LABEL_PREFIX))
    }

    /// The kind, namespace and name in its owner labels.
    pub(crate) fn labelled_owner(&self) -> Option<(&str, &str, &str)> {
        Some((self.label(names::OWNER_KIND)?, self.label(names::OWNER_NAMESPACE)?, self.label(names::OWNER)?))
    }

    /// The namespace and name of the CSV in its owner labels.
    pub(crate) fn labelled_csv(&self) -> Option<(&str, &str)> {
        self.labelled_owner().filter(|(kind, ..)| *kind == Kind::Csv.name()).map(|(_, ns, name)| (ns, name))
    }

    pub(crate) fn is_labelled_for(&self, owner: &Meta) -> bool {
        self.labelled_owner() == Some((owner.kind.name(), owner.namespace(), owner.name()))
    }

    pub(crate) fn owners(&self) -> &[OwnerReference] {
        &self.owners
    }

    pub(crate) fn csv_owners(&self) -> impl Iterator<Item = &OwnerReference> {
        self.owners.iter().filter(|owner| owner.kind == Kind::Csv.name())
    }

    pub(crate) fn is_owned_by(&self, uid: &str) -> bool {
        self.owners.iter().any(|owner| owner.uid == uid)
    }
}
