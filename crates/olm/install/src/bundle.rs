//! What is to be installed, as plain objects.

use std::collections::BTreeSet;

use olm_api::csv::{ClusterServiceVersion, WebhookType};
use olm_api::properties::Property;
use serde::Deserialize;
use serde_json::Value;
use versions::{Range, Version};

use crate::object::{Api, CRD, CSV, Object};

/// One version of one package, which has been read and checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
}

/// Why some objects do not make a bundle.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
        let (mut csvs, mut crds, mut objects) = (Vec::new(), Vec::new(), Vec::new());
        for manifest in manifests {
            match manifest["kind"].as_str() {
                Some(CSV) => csvs.push(manifest),
                Some(CRD) => crds.push(Object::deserialize(manifest)?),
                _ => objects.push(Object::deserialize(manifest)?),
            }
        }
        let [manifest] = csvs[..] else { return Err(InvalidBundle::CsvCount(csvs.len())) };
        let csv = ClusterServiceVersion::deserialize(manifest)?;
        Ok(Self {
            package: package.to_owned(),
            version: version_of(&csv)?,
            csv,
            needs: Vec::new(),
            properties: Vec::new(),
            optional_kinds: BTreeSet::new(),
            csv_object: Object::deserialize(manifest)?,
            crds,
            objects,
        })
    }

    /// The ClusterServiceVersion's name.
    pub fn name(&self) -> &str {
        self.csv_object.name()
    }

    /// Whether one of its own CRDs serves this kind.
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

/// A CSV that states no version has the lowest.
pub(crate) fn version_of(csv: &ClusterServiceVersion) -> Result<Version, versions::InvalidVersion> {
    if csv.spec.version.is_empty() { Ok(Version::new(0, 0, 0)) } else { versions::parse_lenient(&csv.spec.version) }
}

/// Something that has to be on the cluster before a bundle can run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
/// Providers come before the bundles that need them, and a package's versions rise. Otherwise the order given stands,
/// as it does within a circle of needs, which then shows as a need that is not met.
pub fn install_order(bundles: &[Bundle]) -> Vec<usize> {
    let comes_after = |one: usize, other: usize| {
        let (one, other) = (&bundles[one], &bundles[other]);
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
