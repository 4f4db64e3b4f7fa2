//! Which object is meant.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube_core::{ApiResource, Resource};
use olm_api::names;

/// The namespace and name of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    namespace: String,
    name: String,
}

impl Key {
    /// The namespace of a cluster-scoped object is empty.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The object's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// One object of any kind, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Where the API server serves its kind.
    pub resource: ApiResource,
    /// Its namespace and name.
    pub key: Key,
}

impl Target {
    /// The object of kind `K` and this name.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Self {
        Self { resource: ApiResource::erase::<K>(&()), key: Key::new(namespace, name) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.key)
    }
}

/// Which object a view is of, and at which revision.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Its namespace and name.
    pub key: Key,
    /// Its UID.
    pub uid: String,
    /// Its `resourceVersion`.
    pub revision: u64,
    /// When it was created.
    pub created: Timestamp,
    /// The end of its grace period, once it is being deleted.
    pub deleted: Option<Timestamp>,
}

impl From<&ObjectMeta> for Identity {
    fn from(metadata: &ObjectMeta) -> Self {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        Self {
            key: Key { namespace: text(&metadata.namespace), name: text(&metadata.name) },
            uid: text(&metadata.uid),
            revision: text(&metadata.resource_version).parse().unwrap_or_default(),
            created: metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            deleted: metadata.deletion_timestamp.as_ref().map(|time| time.0),
        }
    }
}

impl Identity {
    /// The object's name.
    pub fn name(&self) -> &str {
        self.key.name()
    }

    /// The object's namespace.
    pub fn namespace(&self) -> &str {
        self.key.namespace()
    }

    /// The object's address, if it is of kind `K`.
    pub fn target<K: Resource<DynamicType = ()>>(&self) -> Target {
        Target::of::<K>(self.namespace(), self.name())
    }

    /// A reference to the object, if it is of kind `K`.
    pub fn reference<K: Resource<DynamicType = ()>>(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: Some(self.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: Some(self.name().into()),
            uid: Some(self.uid.clone()),
            resource_version: Some(self.revision.to_string()),
            field_path: None,
        }
    }

    /// The reference by which another object goes with this object, if it is of kind `K`.
    pub fn as_owner<K: Resource<DynamicType = ()>>(&self) -> OwnerReference {
        names::owner_reference(&K::api_version(&()), &K::kind(&()), self.name(), &self.uid)
    }
}
