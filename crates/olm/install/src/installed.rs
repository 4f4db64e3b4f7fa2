//! The operators that a cluster has, and what belongs to which.

use std::fmt;

use olm_api::csv::ClusterServiceVersion;
use olm_api::{Targets, names, properties, subscription::Subscription};
use serde_json::Value;
use versions::Version;

use crate::bundle::version_of;
use crate::object::{Api, CRD, Object, ObjectId};

/// An original ClusterServiceVersion. It displays as `name in namespace`.
#[derive(Clone, Debug)]
pub struct Installed {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its package.
    pub package: String,
    /// Its version, unless what it states is no version.
    pub version: Option<Version>,
    /// The CSV, of which only the metadata and [`FIELDS`](Self::FIELDS) need be filled in.
    pub csv: ClusterServiceVersion,
}

impl Installed {
    /// The fields of an installed CSV that matter to an install or an uninstall. A path goes through lists.
    pub const FIELDS: &[&str] = &[
        "spec.version",
        "spec.replaces",
        "spec.install.spec.deployments.name",
        "spec.customresourcedefinitions.owned.name",
        "spec.customresourcedefinitions.owned.version",
        "spec.customresourcedefinitions.required.name",
        "spec.customresourcedefinitions.required.version",
        "spec.apiservicedefinitions.owned.group",
        "spec.apiservicedefinitions.owned.version",
        "spec.apiservicedefinitions.owned.kind",
        "spec.apiservicedefinitions.required.group",
        "spec.apiservicedefinitions.required.version",
        "status.phase",
        "status.reason",
        "status.message",
    ];

    /// A CSV of this package.
    pub fn new(package: String, csv: ClusterServiceVersion) -> Self {
        Self {
            namespace: csv.metadata.namespace.clone().unwrap_or_default(),
            name: csv.metadata.name.clone().unwrap_or_default(),
            package,
            version: version_of(&csv).ok(),
            csv,
        }
    }

    /// Its kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        Api::of::<ClusterServiceVersion>().named(Some(&self.namespace), &self.name)
    }

    /// Its kind, name and UID, for deleting or patching it.
    pub fn handle(&self) -> Object {
        let mut handle = Object::from(self.id());
        handle.metadata.uid = self.csv.metadata.uid.clone();
        handle
    }

    /// Whether an admin has told the controller to leave it as it is.
    pub fn is_paused(&self) -> bool {
        self.annotation(names::PAUSED) == Some("true")
    }

    /// What it watches, once its OperatorGroup is settled.
    pub fn targets(&self) -> Option<Targets> {
        self.annotation(names::TARGET_NAMESPACES).map(Targets::from_annotation)
    }

    /// Whether an object is part of this operator, by any of the marks that OLM uses.
    pub fn claims(&self, object: &Object) -> bool {
        let is_labelled = object.label(names::OWNER) == Some(&self.name)
            && object.label(names::OWNER_NAMESPACE) == Some(&self.namespace);
        let package_labels = crate::removal::package_labels(&self.package, &self.namespace);
        let is_component = package_labels.iter().any(|label| object.labels().contains_key(label));
        let mut owned_crds = self.csv.spec.custom_resource_definitions.owned.iter();
        let is_owned_crd = object.kind() == CRD && owned_crds.any(|crd| crd.name == object.name());
        self.is_owner_of(object) || is_labelled || is_component || is_owned_crd || self.came_with(object)
    }

    /// Whether its installer has recorded that it needs this kind, as a bundle's `dependencies.yaml` can say.
    pub fn needs_kind(&self, group: &str, kind: &str) -> bool {
        self.recorded(properties::GVK_REQUIRED).iter().any(|api| api["group"] == group && api["kind"] == kind)
    }

    /// Whether it needs the other operator's package, or any of that operator's APIs.
    pub fn requires(&self, provider: &Self) -> bool {
        let needs = &self.csv.spec;
        let has = &provider.csv.spec;
        let owns_crd = |name: &String| has.custom_resource_definitions.owned.iter().any(|crd| crd.name == *name);
        let owns_service = |name| has.api_service_definitions.owned.iter().any(|api| api.api_service_name() == name);
        let is_needed = |api: &Value| {
            self.needs_kind(api["group"].as_str().unwrap_or_default(), api["kind"].as_str().unwrap_or_default())
        };
        self.needs_package(&provider.package)
            || needs.custom_resource_definitions.required.iter().any(|crd| owns_crd(&crd.name))
            || needs.api_service_definitions.required.iter().any(|api| owns_service(api.api_service_name()))
            || provider.recorded(properties::GVK).iter().any(is_needed)
    }

    /// Whether its installer has recorded that it needs this package.
    pub fn needs_package(&self, package: &str) -> bool {
        self.recorded(properties::PACKAGE_REQUIRED).iter().any(|need| need["packageName"] == package)
    }

    /// The values of its properties of one type.
    fn recorded(&self, type_: &str) -> Vec<Value> {
        let all = self.annotation(names::PROPERTIES).and_then(|json| properties::from_annotation(json).ok());
        all.into_iter().flatten().filter(|property| property.type_ == type_).map(|property| property.value).collect()
    }

    /// Whether it owns or requires this version of a CRD.
    pub(crate) fn uses_version(&self, crd: &str, version: &str) -> bool {
        let crds = &self.csv.spec.custom_resource_definitions;
        crds.owned.iter().chain(&crds.required).any(|used| used.name == crd && used.version == version)
    }

    /// Whether a CRD's annotations say that it was in this CSV's bundle.
    pub(crate) fn came_with(&self, crd: &Object) -> bool {
        names::installed_alongside(crd.annotations())
            .any(|(namespace, name)| namespace == self.namespace && name == self.name)
    }

    /// Whether the CSV's version is known, and above `version`.
    pub(crate) fn is_newer_than(&self, version: &Version) -> bool {
        self.version.as_ref().is_some_and(|own| own.cmp_precedence(version).is_gt())
    }

    /// Whether one of the object's ownerReferences is to this CSV.
    pub(crate) fn is_owner_of(&self, object: &Object) -> bool {
        object.owners().iter().any(|owner| Some(&owner.uid) == self.csv.metadata.uid.as_ref())
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.namespace == other.namespace && self.name == other.name
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.csv.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in namespace {}", self.name, self.namespace)
    }
}

/// Whether a Subscription follows this package or one of these CSVs, so that its catalog would undo a change by hand.
pub fn manages(subscription: &Subscription, package: &str, csvs: &[Installed]) -> bool {
    let installed = subscription.status.as_ref().map(|status| &status.installed_csv);
    let names = |csv: &Installed| {
        Some(&csv.namespace) == subscription.metadata.namespace.as_ref() && Some(&csv.name) == installed
    };
    subscription.spec.name == package || csvs.iter().any(names)
}

#[cfg(test)]
mod tests {
    use olm_api::properties::Property;
    use serde_json::json;

    use super::*;
    use crate::fixtures::installed;

    #[test]
    fn a_need_counts_even_if_only_the_properties_record_it() {
        let with = |name: &str, property: Property| {
            let mut operator = installed("ns", name, "");
            let annotation = properties::to_annotation(&[property]);
            operator.csv.metadata.annotations = Some([(names::PROPERTIES.to_owned(), annotation)].into());
            operator
        };
        let database = with("db.v1.0.0", Property::gvk("db.example.com", "v1", "Table"));
        let kind = |kind| Property::new(properties::GVK_REQUIRED, json!({"group": "db.example.com", "kind": kind}));
        for (need, is_required) in [
            (kind("Table"), true),
            (kind("Chair"), false),
            (Property::required_package("db", ">=1.0.0"), true),
            (Property::required_package("cache", ">=1.0.0"), false),
        ] {
            assert_eq!(with("shop.v1.0.0", need.clone()).requires(&database), is_required, "{need:?}");
        }
    }
}
