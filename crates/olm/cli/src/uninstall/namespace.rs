//! The OperatorGroup and the namespace that `install` made, once nothing uses them.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use olm_api::{group::OperatorGroup, names};
use olm_install::{Api, Object, is_created_by_install};

use super::incidental::{is_incidental, is_unimportant_kind};
use super::{delete, resources};
use crate::cluster::{Cluster, unless_missing};
use crate::failure::Failure;
use crate::waiting::Deadline;
use crate::{installed, terminal};

pub async fn tidy(cluster: &Cluster, deadline: Deadline) -> Result<(), Failure> {
    if !installed::list(cluster, Some(&cluster.namespace)).await?.is_empty() {
        return Ok(());
    }
    let (groups, namespace) = removable(cluster).await?;
    delete(cluster, &groups, deadline).await?;
    let Some(namespace) = namespace else { return Ok(()) };
    let why = match occupant(cluster, &namespace).await {
        Ok(None) => return delete(cluster, &[namespace], deadline).await,
        Ok(Some(object)) => format!("it holds {}", object.id()),
        Err(error) => format!("it may not be empty: {error:#}"),
    };
    terminal::print(format_args!("  kept      {}, as {why}", namespace.id()));
    Ok(())
}

/// Prints what [`tidy`] would do once the namespace's last operator is gone.
pub async fn rehearse(cluster: &Cluster) -> Result<()> {
    let (groups, namespace) = removable(cluster).await?;
    groups.iter().for_each(|group| terminal::print(format_args!("  delete    {}", group.id())));
    if let Some(namespace) = namespace {
        terminal::print(format_args!("  delete    {}, if nothing else is in it", namespace.id()));
    }
    Ok(())
}

/// The groups and the namespace, if `install` made them and no Subscription is about to bring another operator.
async fn removable(cluster: &Cluster) -> Result<(Vec<Object>, Option<Object>)> {
    let here = Some(cluster.namespace.as_str());
    if !installed::subscriptions(cluster, here).await?.is_empty() {
        return Ok((Vec::new(), None));
    }
    let mut groups = cluster.names(&Api::of::<OperatorGroup>(), here, "").await?;
    groups.retain(|group| is_created_by_install(&group.metadata));
    let namespace = cluster.get_part(&Api::of::<Namespace>().named(None, &cluster.namespace), &[]).await?;
    Ok((groups, namespace.filter(|namespace| is_created_by_install(&namespace.metadata))))
}

/// An object that somebody might miss if the namespace went. It is an error if there is a kind that cannot be seen.
async fn occupant(cluster: &Cluster, namespace: &Object) -> Result<Option<Object>> {
    cluster.rediscover();
    let originals = format!("!{}", names::COPIED_FROM);
    let mut seen = HashSet::new();
    for api_version in cluster.api_versions().await? {
        for served in cluster.kinds(&api_version).await?.into_iter().filter(|it| it.namespaced && it.stored) {
            // Every version of a kind shows the same objects.
            let kind = (served.api.group_and_version().0.to_owned(), served.plural);
            if is_unimportant_kind(&served.api) || seen.contains(&kind) {
                continue;
            }
            // Discovery lists a version for a moment after its CRD has dropped it.
            let objects = cluster.names(&served.api, Some(namespace.name()), &originals).await;
            let Some(objects) = unless_missing(objects)? else { continue };
            if let Some(object) = objects.into_iter().find(|object| !is_incidental(object, namespace)) {
                return Ok(Some(object));
            }
            seen.insert(kind);
        }
    }
    // Discovery does not list a CRD that serves no version, and its objects are stored all the same.
    for crd in cluster.names(&Api::of::<CustomResourceDefinition>(), None, "").await? {
        if names::installed_alongside(crd.annotations()).any(|(there, _)| there == namespace.name())
            && let Some(crd) = cluster.get_part(&crd.id(), resources::CRD_FIELDS).await?
        {
            let is_hidden = crd.text("/spec/scope") == "Namespaced" && resources::served_api(&crd).is_none();
            ensure!(!is_hidden, "the CRD {} serves no version, so its objects cannot be seen", crd.name());
        }
    }
    Ok(None)
}
