//! One version of a package.

use std::sync::Arc;

use versions::Version;

use crate::problem::Origin;
use crate::store::Stored;
use crate::{Meaning, Property};

/// What resolution and lists need of a bundle. [`Catalog::content`](crate::Catalog::content) has the rest.
#[derive(Debug)]
pub struct Bundle {
    pub(crate) name: Arc<str>,
    pub(crate) version: Option<Version>,
    pub(crate) image: Box<str>,
    pub(crate) properties: Box<[Property]>,
    /// How many of the properties, from the first, are the bundle's own.
    pub(crate) declared: usize,
    pub(crate) deprecation: Option<Arc<str>>,
    pub(crate) content: Option<Stored>,
    pub(crate) origin: Origin,
}

impl Bundle {
    /// The name of its ClusterServiceVersion.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its version. Only a server or a ConfigMap can offer a bundle without one.
    pub fn version(&self) -> Option<&Version> {
        self.version.as_ref()
    }

    /// The image to unpack, or none if the catalog itself holds the manifests.
    pub fn image(&self) -> Option<&str> {
        (!self.image.is_empty()).then_some(&self.image)
    }

    /// The properties that resolution sees, and that the CSV of an image bundle is annotated with: the bundle's own,
    /// and then those that a registry serves as dependencies. A file-based bundle thus lists most requirements twice.
    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    /// The bundle's own properties, which the CSV of an inline bundle is annotated with.
    pub fn declared_properties(&self) -> &[Property] {
        &self.properties[..self.declared]
    }

    /// The message that `olm.deprecations` has for it. This only informs.
    pub fn deprecation(&self) -> Option<&str> {
        self.deprecation.as_deref()
    }

    /// Whether it has the property `olm.deprecated`, and so can never be chosen.
    pub fn is_withdrawn(&self) -> bool {
        self.properties.iter().any(|property| matches!(property.meaning(), Meaning::Deprecated))
    }
}
