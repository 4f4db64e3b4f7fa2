//! What is to be installed, as plain objects.

use std::collections::BTreeSet;

use olm_api::csv::{ClusterServiceVersion, WebhookType};
use olm_api::{names, properties::Property};
use serde::Deserialize;
use serde_json::{Value, json};
use versions::{Range, Version};

use crate::object::{Api, CRD, CSV, Object};

/// One version of one package, which has been read and checked.
#[derive(Clone, Debug)]
pub struct Bundle {
    /// The package's name.
    pub package: String,
    /// The ClusterServiceVersion's version.
    pub version: Version,
    /// The ClusterServiceVersion.
    pub csv: ClusterServiceVersion,
    /// What has to be on the cluster first.
    pub needs: Vec<Need>,
    /// The properties that a catalog would list for it.
    pub properties: Vec<Property>,
    /// The kinds that are skipped, rather than refused, on a cluster that does not serve them.
    pub optional_kinds: BTreeSet<String>,
    /// The ClusterServiceVersion as it is sent, with fields that its type does not know.
    pub(crate) csv_object: Object,
    pub(crate) crds: Vec<Object>,
    /// Every other object.
    pub(crate) objects: Vec<Object>,
    /// The accounts, roles and bindings for the CSV's permissions, if an InstallPlan lists them.
    pub(crate) listed_rbac: Option<Vec<Object>>,
    /// False for steps that come without their CSV. `csv_object` then has only a name, which may be empty.
    pub(crate) has_csv: bool,
}

/// Why some objects do not make a bundle.
#[derive(Debug, thiserror::Error)]
pub enum InvalidBundle {
    /// There is no ClusterServiceVersion, or there are several.
    #[error("a bundle has one ClusterServiceVersion, not {0}")]
    CsvCount(usize),
    /// An object does not have the shape of its kind.
    #[error("an object cannot be decoded")]
    Object(#[from] serde_json::Error),
    /// The ClusterServiceVersion's version is no semantic version.
    #[error(transparent)]
    Version(#[from] versions::InvalidVersion),
}

impl Bundle {
    /// The bundle of these objects, with no needs, properties or optional kinds yet.
    pub fn new<'a>(package: &str, manifests: impl IntoIterator<Item = &'a Value>) -> Result<Self, InvalidBundle> {
        let objects: Result<Vec<_>, _> = manifests.into_iter().map(Object::deserialize).collect();
        Self::of_objects(package, objects?)
    }

    /// Like [`new`](Self::new), from objects that have been decoded. CRDs may be [folded](crate::folded).
    pub fn of_objects(package: &str, mut objects: Vec<Object>) -> Result<Self, InvalidBundle> {
        let csvs: Vec<_> = objects.extract_if(.., |object| object.kind() == CSV).collect();
        let [csv_object] = <[Object; 1]>::try_from(csvs).map_err(|csvs| InvalidBundle::CsvCount(csvs.len()))?;
        let csv: ClusterServiceVersion = serde_json::from_value(json!(csv_object))?;
        Ok(Self {
            version: version_of(&csv)?,
            csv,
            csv_object,
            has_csv: true,
            listed_rbac: None,
            ..Self::loose(package, "", objects)
        })
    }

    /// What the steps of an InstallPlan hold for the CSV `name`. A plan that is written by hand need not have the CSV,
    /// and gets only the accounts and roles that it lists.
    pub fn of_steps(package: &str, name: &str, mut objects: Vec<Object>) -> Result<Self, InvalidBundle> {
        let Some(csv) = objects.iter().find(|object| object.kind() == CSV).map(|csv| csv.name().to_owned()) else {
            return Ok(Self::loose(package, name, objects));
        };
        let is_for_permissions = |object: &mut Object| match object.kind() {
            "ServiceAccount" => object.owners().iter().any(|owner| owner.kind == CSV && owner.name == csv),
            _ => object.is_rbac() && object.label(names::OWNER) == Some(&csv),
        };
        let listed_rbac = Some(objects.extract_if(.., is_for_permissions).collect());
        Ok(Self { listed_rbac, ..Self::of_objects(package, objects)? })
    }

    fn loose(package: &str, name: &str, objects: Vec<Object>) -> Self {
        let (crds, objects) = objects.into_iter().partition(|object| object.kind() == CRD);
        Self {
            package: package.to_owned(),
            version: Version::new(0, 0, 0),
            csv: ClusterServiceVersion::default(),
            needs: Vec::new(),
            properties: Vec::new(),
            optional_kinds: BTreeSet::new(),
            csv_object: Api::of::<ClusterServiceVersion>().named(None, name).into(),
            crds,
            objects,
            listed_rbac: Some(Vec::new()),
            has_csv: false,
        }
    }

    /// The accounts, roles and bindings for the CSV's permissions, as an InstallPlan lists them. The namespaced objects
    /// name the CSV as their owner, with no UID, since the CSV does not exist yet.
    pub fn rbac_steps(&self, namespace: &str) -> Vec<Object> {
        let csv = Object::from(self.csv_object.id());
        let mut objects = crate::rbac::objects(self, namespace);
        objects.sort_by_key(|object| object.kind() != "ServiceAccount");
        for object in &mut objects {
            object.add_owner(&csv);
        }
        objects
    }

    /// Its CRDs and further objects.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.crds.iter().chain(&self.objects)
    }

    /// Sets an annotation on its CSV.
    pub fn annotate(&mut self, key: &str, value: &str) {
        self.csv_object.annotations_mut().insert(key.to_owned(), value.to_owned());
    }

    /// The ClusterServiceVersion's name.
    pub fn name(&self) -> &str {
        self.csv_object.name()
    }

    /// Whether a CRD of the bundle serves this kind.
    pub(crate) fn defines(&self, api: &Api) -> bool {
        let (group, version) = api.group_and_version();
        self.crds.iter().any(|crd| {
            let serves = crd.items("/spec/versions").iter().any(|it| it["name"] == version && it["served"] == true);
            serves && crd.text("/spec/group") == group && crd.text("/spec/names/kind") == api.kind
        })
    }

    /// Whether the CSV describes this CRD's conversion webhook, which is then the controller's to set.
    pub(crate) fn describes_conversion(&self, crd: &str) -> bool {
        let mut webhooks = self.csv.spec.webhook_definitions.iter();
        webhooks.any(|it| it.type_ == WebhookType::Conversion && it.conversion_crds.iter().any(|name| name == crd))
    }
}

/// A CSV that states no version has the version 0.0.0.
pub(crate) fn version_of(csv: &ClusterServiceVersion) -> Result<Version, versions::InvalidVersion> {
    if csv.spec.version.is_empty() { Ok(Version::new(0, 0, 0)) } else { versions::parse_lenient(&csv.spec.version) }
}

/// Something that has to be on the cluster before a bundle can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// An API that has to be served.
    Api(Api),
    /// Another package, in one of these versions.
    Package(String, Range),
}

impl Need {
    pub(crate) fn is_met_by(&self, bundle: &Bundle) -> bool {
        match self {
            Self::Package(name, range) => *name == bundle.package && range.contains(&bundle.version),
            Self::Api(api) => {
                let (group, version) = api.group_and_version();
                bundle.properties.contains(&Property::gvk(group, version, &api.kind))
            }
        }
    }
}

/// The indexes of these bundles in the order in which they go in.
///
/// Providers come before the bundles that need them, and a package's versions rise. Otherwise the given order stands.
/// The given order also stands for bundles that need each other, and the first of those then reports an unmet need.
pub fn install_order(bundles: &[Bundle]) -> Vec<usize> {
    let comes_after = |one: usize, other: usize| {
        let one = &bundles[one];
        let other = &bundles[other];
        if one.package == other.package {
            one.version > other.version
        } else {
            one.needs.iter().any(|need| need.is_met_by(other))
        }
    };
    let (mut waiting, mut ordered): (Vec<_>, Vec<_>) = ((0..bundles.len()).collect(), Vec::new());
    while !waiting.is_empty() {
        let free = waiting.iter().position(|&one| !waiting.iter().any(|&other| comes_after(one, other)));
        ordered.push(waiting.remove(free.unwrap_or(0)));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::hello;

    #[test]
    fn providers_go_first_and_versions_rise() {
        let needs = vec![Need::Package("hello-operator".into(), ">=0.2.0".parse().unwrap())];
        let user = Bundle { package: "user".into(), needs, ..hello("0.1.0") };
        let bundles = [user, hello("0.2.0"), hello("0.1.0")];
        let ordered = install_order(&bundles).into_iter().map(|index| &bundles[index]);
        let names: Vec<_> = ordered.map(|it| format!("{} {}", it.package, it.version)).collect();
        assert_eq!(names, ["hello-operator 0.1.0", "hello-operator 0.2.0", "user 0.1.0"]);
    }
}
