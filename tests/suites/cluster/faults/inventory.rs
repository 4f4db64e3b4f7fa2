//! Which objects a cluster has, to tell afterwards what leaked and what was lost.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use testbed::{Cluster, Kind, eventually, items, kind, text};

/// Every kind that an install can create.
const KINDS: [Kind; 13] = [
    kind::CSV,
    kind::OPERATOR_CONDITION,
    kind::DEPLOYMENT,
    kind::SERVICE,
    kind::SERVICE_ACCOUNT,
    kind::SECRET,
    kind::ROLE,
    kind::ROLE_BINDING,
    kind::CLUSTER_ROLE,
    kind::CLUSTER_ROLE_BINDING,
    kind::VALIDATING_WEBHOOKS,
    kind::MUTATING_WEBHOOKS,
    kind::API_SERVICE,
];

pub struct Inventory(BTreeSet<String>);

impl Inventory {
    pub async fn take(cluster: &Cluster) -> Result<Self> {
        let mut all = BTreeSet::new();
        for kind in KINDS {
            for object in cluster.list(kind, "", "").await? {
                // The roles for an API are meant to stay as long as its CRD, and the API server registers CRDs itself.
                let follows_a_crd = items(&object, "/metadata/ownerReferences")
                    .iter()
                    .any(|owner| text(owner, "/kind").eq_ignore_ascii_case(kind::CRD.1));
                if !follows_a_crd && (kind != kind::API_SERVICE || object["spec"]["service"].is_object()) {
                    let field = |name| text(&object["metadata"], name);
                    all.insert(format!("{} {}/{} ({})", kind.1, field("/namespace"), field("/name"), field("/uid")));
                }
            }
        }
        Ok(Self(all))
    }

    /// Waits until the cluster has these very objects again, and no other.
    pub async fn restored(&self, cluster: &Cluster) -> Result<()> {
        eventually("the cluster to be as it was", async || {
            let now = Self::take(cluster).await?.0;
            let leaked: Vec<_> = now.difference(&self.0).collect();
            let lost: Vec<_> = self.0.difference(&now).collect();
            ensure!(leaked.is_empty() && lost.is_empty(), "leaked: {leaked:#?}\nlost: {lost:#?}");
            Ok(())
        })
        .await
    }
}
