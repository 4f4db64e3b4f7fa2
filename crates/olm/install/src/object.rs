//! Objects of any kind, and their names.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const CSV: &str = "ClusterServiceVersion";
pub(crate) const CRD: &str = "CustomResourceDefinition";

static NONE: BTreeMap<String, String> = BTreeMap::new();

/// One kind in one version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Api {
    /// The group and version, as in an object.
    pub api_version: String,
    /// The kind.
    pub kind: String,
}

impl Api {
    /// The kind with this `apiVersion` and `kind`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.to_owned(), kind: kind.to_owned() }
    }

    /// The kind of a type.
    pub fn of<K: k8s_openapi::Resource>() -> Self {
        Self::new(K::API_VERSION, K::KIND)
    }

    /// The group, which is empty for the core kinds, and the version.
    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// The name of one object of this kind. A cluster-scoped object has no namespace.
    pub fn named(self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId { api: self, namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }
}

/// Names an object. It displays as `Kind namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// Its kind.
    pub api: Api,
    /// Its namespace, unless it is cluster-scoped.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.api.kind, self.name),
            None => write!(f, "{} {}", self.api.kind, self.name),
        }
    }
}

/// An object of any kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// Its kind.
    #[serde(flatten)]
    pub api: Api,
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Every other field, as one JSON object.
    #[serde(flatten)]
    pub data: Value,
}

impl From<ObjectId> for Object {
    /// The object with this name and nothing else.
    fn from(id: ObjectId) -> Self {
        Self::new(id.api, ObjectMeta { name: Some(id.name), namespace: id.namespace, ..ObjectMeta::default() })
    }
}

impl Object {
    /// An object with nothing but metadata.
    pub fn new(api: Api, metadata: ObjectMeta) -> Self {
        Self { api, metadata, data: json!({}) }
    }

    /// Its kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        self.api.clone().named(self.namespace(), self.name())
    }

    /// The name of its kind.
    pub fn kind(&self) -> &str {
        &self.api.kind
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Its namespace, unless it is cluster-scoped.
    pub fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref()
    }

    /// Its labels.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        self.metadata.labels.as_ref().unwrap_or(&NONE)
    }

    /// Its annotations.
    pub fn annotations(&self) -> &BTreeMap<String, String> {
        self.metadata.annotations.as_ref().unwrap_or(&NONE)
    }

    /// Its ownerReferences.
    pub fn owners(&self) -> &[OwnerReference] {
        self.metadata.owner_references.as_deref().unwrap_or_default()
    }

    /// The string at a JSON pointer into [`data`](Self::data), or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.data.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The list at a JSON pointer into [`data`](Self::data), or an empty one.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.data.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels().get(key).map(String::as_str)
    }

    pub(crate) fn labels_mut(&mut self) -> &mut BTreeMap<String, String> {
        self.metadata.labels.get_or_insert_default()
    }

    pub(crate) fn annotations_mut(&mut self) -> &mut BTreeMap<String, String> {
        self.metadata.annotations.get_or_insert_default()
    }

    pub(crate) fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }

    pub(crate) fn is_rbac(&self) -> bool {
        self.api.api_version.starts_with("rbac.")
    }

    /// Whether it is a RoleBinding or a ClusterRoleBinding.
    pub(crate) fn is_binding(&self) -> bool {
        matches!(self.kind(), "RoleBinding" | "ClusterRoleBinding")
    }

    /// Every field but the metadata and the status.
    pub(crate) fn content(&self) -> BTreeMap<&String, &Value> {
        self.data.as_object().into_iter().flatten().filter(|(key, _)| *key != "status").collect()
    }

    /// Gives it the content of another object, and leaves its metadata.
    pub(crate) fn take_content(&mut self, other: &Self) {
        self.data = other.content().into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    }

    /// Makes a namespaced object go when this ClusterServiceVersion goes.
    pub(crate) fn add_owner(&mut self, csv: &Self) {
        let uid = csv.metadata.uid.as_deref().unwrap_or_default();
        if self.namespace().is_some() && self.kind() != CSV && self.owners().iter().all(|owner| owner.uid != uid) {
            let owner = olm_api::names::owner_reference(&csv.api.api_version, CSV, csv.name(), uid);
            self.metadata.owner_references.get_or_insert_default().push(owner);
        }
    }
}

/// Takes a field out of a JSON object.
pub(crate) fn remove(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}
