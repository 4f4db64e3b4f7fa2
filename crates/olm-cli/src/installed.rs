//! The operators that a cluster has, and what belongs to which.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use olm_api::csv::{ClusterServiceVersion, Reason};
use olm_api::{names, subscription::Subscription};
use versions::Version;

use crate::cluster::{self, Cluster, types};

/// The label on a namespace or OperatorGroup that `install` made, and that `uninstall` may therefore remove.
pub const CREATED_BY: (&str, &str) = ("steward.dev/created-by", "olm-cli");

pub fn is_ours(object: &impl ResourceExt) -> bool {
    object.labels().get(CREATED_BY.0).is_some_and(|creator| creator == CREATED_BY.1)
}

/// An original ClusterServiceVersion.
#[derive(Clone, Debug)]
pub struct Installed {
    pub namespace: String,
    pub name: String,
    pub package: String,
    pub version: Version,
    pub csv: ClusterServiceVersion,
}

impl Installed {
    pub fn new(csv: ClusterServiceVersion) -> Self {
        Self {
            namespace: csv.namespace().unwrap_or_default(),
            name: csv.name_any(),
            package: olm_bundle::package_of(&csv.metadata),
            version: versions::parse_lenient(&csv.spec.version).unwrap_or(Version::new(0, 0, 0)),
            csv,
        }
    }

    /// Those of a namespace or, if it is empty, of the cluster, oldest version first.
    pub async fn list(cluster: &Cluster, namespace: &str) -> Result<Vec<Self>> {
        let csvs = cluster.list::<ClusterServiceVersion>(namespace, &format!("!{}", names::COPIED_FROM)).await?;
        let mut all: Vec<_> = csvs.into_iter().filter(|csv| csv.reason() != Reason::Copied).map(Self::new).collect();
        all.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(all)
    }

    /// Its kind, name and UID, for deleting or patching it.
    pub fn handle(&self) -> DynamicObject {
        let mut handle = cluster::named(types::<ClusterServiceVersion>(), &self.namespace, &self.name);
        handle.metadata.uid = self.csv.uid();
        handle
    }

    /// Whether an object is part of this operator, by any of the marks that OLM uses.
    pub fn claims(&self, object: &DynamicObject) -> bool {
        let (labels, spec, name) = (object.labels(), &self.csv.spec, object.name_any());
        let labelled = |key, value: &String| labels.get(key) == Some(value);
        object.owner_references().iter().any(|owner| Some(&owner.uid) == self.csv.metadata.uid.as_ref())
            || (labelled(names::OWNER, &self.name) && labelled(names::OWNER_NAMESPACE, &self.namespace))
            || labels.contains_key(&names::component_label(&self.package, &self.namespace))
            || (cluster::kind(object) == "CustomResourceDefinition"
                && spec.custom_resource_definitions.owned.iter().any(|crd| crd.name == name))
    }
}

impl std::fmt::Display for Installed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in namespace {}", self.name, self.namespace)
    }
}

/// Why a Subscription stands in the way of changing a package by hand, if it does.
pub fn subscribed(subscription: &Subscription, package: &str, csvs: &[&Installed]) -> Option<String> {
    let namespace = subscription.namespace().unwrap_or_default();
    let installed = subscription.status.as_ref().map(|status| &status.installed_csv);
    let manages = subscription.spec.name == package
        || csvs.iter().any(|csv| csv.namespace == namespace && Some(&csv.name) == installed);
    let name = subscription.name_any();
    manages.then(|| {
        format!(
            "the Subscription {namespace}/{name} manages {package}, and its catalog would undo this; \
             `kubectl delete subscription -n {namespace} {name}` ends that and leaves the operator running"
        )
    })
}
