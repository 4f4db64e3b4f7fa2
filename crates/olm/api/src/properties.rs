//! Properties: the typed facts about a bundle by which catalogs describe it and dependencies find it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The bundle's package and version: `packageName`, `version`.
pub const PACKAGE: &str = "olm.package";
/// A package that it needs: `packageName`, `versionRange`.
pub const PACKAGE_REQUIRED: &str = "olm.package.required";
/// An API that it provides: `group`, `version`, `kind`.
pub const GVK: &str = "olm.gvk";
/// An API that it needs, with the fields of [`GVK`].
pub const GVK_REQUIRED: &str = "olm.gvk.required";
/// A label that others can ask for: `label`.
pub const LABEL: &str = "olm.label";
/// A label that some other bundle must have.
pub const LABEL_REQUIRED: &str = "olm.label.required";
/// A compound or CEL requirement.
pub const CONSTRAINT: &str = "olm.constraint";
/// Marks a bundle that is never to be chosen.
pub const DEPRECATED: &str = "olm.deprecated";
/// One of the bundle's manifests, in base64: `data`.
pub const BUNDLE_OBJECT: &str = "olm.bundle.object";
/// The parts of the bundle's CSV that listings show.
pub const CSV_METADATA: &str = "olm.csv.metadata";
/// The newest OpenShift release that the operator runs on.
pub const MAX_OPENSHIFT_VERSION: &str = "olm.maxOpenShiftVersion";

/// One property. Anyone may invent a type, so the value is passed through as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    /// What the value means, such as [`PACKAGE`].
    #[serde(rename = "type")]
    pub type_: String,
    /// The value.
    pub value: Value,
}

impl Property {
    /// A property of any type.
    pub fn new(type_: &str, value: Value) -> Self {
        Self { type_: type_.to_owned(), value }
    }

    /// Says which version of which package a bundle is.
    pub fn package(name: &str, version: &str) -> Self {
        Self::new(PACKAGE, json!({"packageName": name, "version": version}))
    }

    /// Says that a bundle needs a package, in a range of versions.
    pub fn required_package(name: &str, range: &str) -> Self {
        Self::new(PACKAGE_REQUIRED, json!({"packageName": name, "versionRange": range}))
    }

    /// Says that a bundle provides an API.
    pub fn gvk(group: &str, version: &str, kind: &str) -> Self {
        Self::new(GVK, json!({"group": group, "kind": kind, "version": version}))
    }

    /// The package that a [`PACKAGE`] property names.
    pub fn package_name(&self) -> Option<&str> {
        if self.type_ == PACKAGE { self.value["packageName"].as_str() } else { None }
    }
}

/// Reads the annotation [`PROPERTIES`](crate::names::PROPERTIES) of an installed CSV.
pub fn from_annotation(json: &str) -> serde_json::Result<Vec<Property>> {
    #[derive(Deserialize)]
    struct Annotation {
        properties: Option<Vec<Property>>,
    }
    Ok(serde_json::from_str::<Annotation>(json)?.properties.unwrap_or_default())
}

/// Writes that annotation, from [`Property`] values or from JSON of their shape.
pub fn to_annotation(properties: &[impl Serialize]) -> String {
    json!({"properties": properties}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotation_is_an_object_that_holds_the_list() {
        let properties = [Property::package("etcd", "0.9.4")];
        let json = r#"{"properties":[{"type":"olm.package","value":{"packageName":"etcd","version":"0.9.4"}}]}"#;
        assert_eq!(to_annotation(&properties), json);
        assert_eq!(from_annotation(json).unwrap(), properties);
        assert_eq!(from_annotation(r#"{"properties":null}"#).unwrap(), []);
    }
}
