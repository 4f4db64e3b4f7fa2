//! Reading the operators that a cluster has, and the Subscriptions that manage them.

use anyhow::Result;
use olm_api::csv::{ClusterServiceVersion, Reason};
use olm_api::names;
use olm_api::subscription::{OptionKey, Subscription};
use olm_install::{Api, Installed, ObjectId};
use serde_json::value::RawValue;

use crate::cluster::{Cluster, Detail, decode};

/// The original CSVs of one namespace or of all, oldest version first.
pub async fn list(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Installed>> {
    list_and_inspect(cluster, namespace, |_, _| {}).await
}

/// Does what [`list`] does, and shows `inspect` each CSV as it is stored.
pub async fn list_and_inspect(
    cluster: &Cluster,
    namespace: Option<&str>,
    mut inspect: impl FnMut(&Installed, &RawValue),
) -> Result<Vec<Installed>> {
    let mut all = Vec::new();
    let keep = |raw: &RawValue| {
        let csv: ClusterServiceVersion = decode::fields(raw, Installed::FIELDS)?;
        if csv.reason() != Reason::Copied {
            let installed = Installed::new(olm_bundle::package_of(&csv.metadata), csv);
            inspect(&installed, raw);
            all.push(installed);
        }
        Ok(())
    };
    let csvs = cluster.must_serve(&Api::of::<ClusterServiceVersion>()).await?;
    cluster.each(&csvs, namespace, &format!("!{}", names::COPIED_FROM), Detail::Whole, keep).await?;
    all.sort_by(|a, b| a.version.cmp(&b.version));
    Ok(all)
}

/// The Subscriptions of one namespace or of all, with what tells which operator each is about.
pub async fn subscriptions(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Subscription>> {
    cluster.list(namespace, &["spec.name", "status.installedCSV"]).await
}

/// Why a Subscription stands in the way of changing a package by hand.
pub fn subscribed(subscription: &ObjectId, package: &str) -> String {
    let namespace = subscription.namespace.as_deref().unwrap_or_default();
    let name = &subscription.name;
    let on_delete = OptionKey::OnDelete;
    format!(
        "the {subscription} manages {package}, and its catalog would undo this; \
         `kubectl delete subscription -n {namespace} {name}` ends that, and leaves the operator running unless the \
         Subscription has the annotation {on_delete}"
    )
}
