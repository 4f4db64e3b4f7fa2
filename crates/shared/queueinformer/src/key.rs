use std::{fmt, sync::Arc};

/// The namespace and name of an object. Keys sort by namespace first, and are cheap to clone.
///
/// ```
/// let key = queueinformer::ObjectKey::new("kube-system", "kube-dns");
/// assert_eq!((key.namespace(), key.name()), ("kube-system", "kube-dns"));
/// assert_eq!(queueinformer::ObjectKey::cluster("dns").to_string(), "dns");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(Arc<str>);

impl ObjectKey {
    /// The key of a namespaced object, or of a cluster-scoped one if `namespace` is empty.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "/", name].concat().into())
    }

    /// The key of a cluster-scoped object.
    pub fn cluster(name: &str) -> Self {
        Self::new("", name)
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_start_matches('/'))
    }
}
