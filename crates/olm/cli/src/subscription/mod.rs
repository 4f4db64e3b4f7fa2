//! The commands that work through Subscriptions, and so leave the installing to the catalog role.

pub mod changes;
pub mod history;
pub mod outdated;
pub mod overview;
pub mod review;
pub mod rollback;
mod settle;
pub mod subscribe;
pub mod unsubscribe;

use std::time::Duration;

use anyhow::{Context, Result};
use kube::ResourceExt;
use olm_api::subscription::{OptionKey, Subscription};
use olm_install::{Api, ObjectId};
use serde_json::json;

use self::settle::settle;
use crate::cluster::{Cluster, Mode};
use crate::failure::{Exit, Failure};

/// A Subscription that is served has a status long before this.
const FIRST_STATUS: Duration = Duration::from_secs(10);
const FIELDS: [&str; 3] = ["metadata.generation", "spec", "status"];
const NOT_SERVED: &str = "nothing serves Subscriptions here; run olm-operator with --roles all";

pub async fn list(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Subscription>> {
    cluster.list(namespace, &FIELDS).await
}

fn id(subscription: &Subscription) -> ObjectId {
    Api::of::<Subscription>().named(subscription.metadata.namespace.as_deref(), &subscription.name_any())
}

/// Whether a Subscription has this name or this package. With no name, every Subscription is meant.
fn is_meant(subscription: &Subscription, name: Option<&str>) -> bool {
    name.is_none_or(|name| subscription.name_any() == name || subscription.spec.name == name)
}

/// The Subscription of the chosen namespace that has this name, or else this package.
async fn find(cluster: &Cluster, name: &str) -> Result<Subscription, Failure> {
    let mut subscriptions = list(cluster, Some(&cluster.namespace)).await?;
    subscriptions.retain(|subscription| is_meant(subscription, Some(name)));
    let found = subscriptions.into_iter().max_by_key(|subscription| subscription.name_any() == name);
    found.ok_or_else(|| {
        let namespace = &cluster.namespace;
        Failure::new(
            Exit::Failed,
            format!("namespace {namespace} has no Subscription to {name}; `status -A` lists all"),
        )
    })
}

async fn read(cluster: &Cluster, id: &ObjectId) -> Result<Subscription> {
    let object = cluster.get_part(id, &FIELDS).await?.with_context(|| format!("{id} has been deleted"))?;
    Ok(serde_json::from_value(json!(object))?)
}

async fn set_option(cluster: &Cluster, id: &ObjectId, key: OptionKey, value: &str) -> Result<()> {
    cluster.merge(id, &json!({"metadata": {"annotations": {key.as_str(): value}}}), Mode::Real).await?;
    Ok(())
}
