//! The operators that a cluster has, and what belongs to which.

use std::fmt;

use olm_api::csv::ClusterServiceVersion;
use olm_api::{Targets, names, subscription::Subscription};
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
        "spec.customresourcedefinitions.required.name",
        "spec.apiservicedefinitions.owned.group",
        "spec.apiservicedefinitions.owned.version",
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

    /// Whether a CRD's annotations say that it was in this CSV's bundle.
    pub(crate) fn came_with(&self, crd: &Object) -> bool {
        names::installed_alongside(crd.annotations())
            .any(|(namespace, name)| namespace == self.namespace && name == self.name)
    }

    /// Whether its version is known, and above this one.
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
