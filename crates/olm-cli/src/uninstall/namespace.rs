//! The OperatorGroup and the namespace that `install` made, once nothing uses them.

use std::collections::HashSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::DynamicObject, core::TypeMeta};
use olm_api::{group::OperatorGroup, names};

use super::delete;
use crate::cluster::{Cluster, Title, kind, named, types};
use crate::failure::Failure;
use crate::installed::{Installed, is_ours};
use crate::terminal;
use crate::waiting::Deadline;

/// The groups and kinds that only record what ran in a namespace.
const RECORDS: [(&str, &str); 3] = [("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")];

pub async fn tidy(cluster: &Cluster, deadline: Deadline) -> Result<(), Failure> {
    if !Installed::list(cluster, &cluster.namespace).await?.is_empty() {
        return Ok(());
    }
    let (groups, namespace) = made_by_install(cluster).await?;
    delete(cluster, &groups, deadline).await?;
    let Some(namespace) = namespace else { return Ok(()) };
    let why = match occupant(cluster).await {
        Ok(None) => return delete(cluster, &[namespace], deadline).await,
        Ok(Some(object)) => format!("it holds {}", Title(&object)),
        Err(error) => format!("it may not be empty: {error:#}"),
    };
    terminal::print(format_args!("  kept      {}, as {why}", Title(&namespace)));
    Ok(())
}

/// Prints what [`tidy`] would do once the namespace's last operator is gone.
pub async fn rehearse(cluster: &Cluster) -> Result<()> {
    let (groups, namespace) = made_by_install(cluster).await?;
    groups.iter().for_each(|group| terminal::print(format_args!("  delete    {}", Title(group))));
    if let Some(namespace) = namespace {
        terminal::print(format_args!("  delete    {}, if nothing else is in it", Title(&namespace)));
    }
    Ok(())
}

async fn made_by_install(cluster: &Cluster) -> Result<(Vec<DynamicObject>, Option<DynamicObject>)> {
    let mut groups = cluster.names(&types::<OperatorGroup>(), &cluster.namespace, "").await?;
    groups.retain(is_ours);
    let namespace = cluster.get(&named(types::<Namespace>(), "", &cluster.namespace)).await?;
    Ok((groups, namespace.filter(is_ours)))
}

/// An object that somebody might miss if the namespace went.
async fn occupant(cluster: &Cluster) -> Result<Option<DynamicObject>> {
    cluster.rediscover();
    let mut seen = HashSet::new();
    for api_version in cluster.api_versions().await? {
        for served in cluster.kinds(&api_version).await?.into_iter().filter(|it| it.namespaced && it.stored) {
            let (group, kind) = (served.resource.group.clone(), served.resource.kind.clone());
            // Every version of a kind shows the same objects.
            if RECORDS.contains(&(&group, &kind)) || !seen.insert((group, kind)) {
                continue;
            }
            let types = TypeMeta { api_version: api_version.clone(), kind: served.resource.kind };
            let objects = cluster.names(&types, &cluster.namespace, &format!("!{}", names::COPIED_FROM)).await?;
            if let Some(object) = objects.into_iter().find(|object| !is_incidental(object)) {
                return Ok(Some(object));
            }
        }
    }
    Ok(None)
}

/// What every namespace has, and what follows from another object in it, which is judged in its own right.
fn is_incidental(object: &DynamicObject) -> bool {
    const OWNERS: [&str; 5] = ["ClusterServiceVersion", "OperatorCondition", "Deployment", "ReplicaSet", "Service"];
    let standard = [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];
    standard.contains(&(kind(object), object.name_any().as_str()))
        || (kind(object) == "Endpoints" && object.labels().contains_key("endpoints.kubernetes.io/managed-by"))
        || object.owner_references().iter().any(|owner| OWNERS.contains(&owner.kind.as_str()))
}
