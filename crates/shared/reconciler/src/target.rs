//! The address of one object of any kind.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use kube::{
    Resource,
    api::{ApiResource, DynamicObject},
    core::Request,
};
use queueinformer::ObjectKey;

/// One object, which need not exist. Its kind needs neither a Rust type nor a cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Where the API server serves its kind.
    pub resource: ApiResource,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Target {
    /// The object of this kind and name.
    pub fn new(resource: ApiResource, namespace: &str, name: &str) -> Self {
        Self { resource, namespace: namespace.into(), name: name.into() }
    }

    /// The object of kind `K` and this name.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Self {
        Self::new(ApiResource::erase::<K>(&()), namespace, name)
    }

    pub(crate) fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }

    pub(crate) fn collection(&self) -> Request {
        collection(&self.resource, &self.namespace)
    }
}

/// An empty namespace stands for all of them, or for none if the kind is cluster-scoped.
pub(crate) fn collection(resource: &ApiResource, namespace: &str) -> Request {
    Request::new(DynamicObject::url_path(resource, (!namespace.is_empty()).then_some(namespace)))
}

/// An object is the same in every version of its API.
impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.resource.group, &self.resource.plural, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.key())
    }
}
