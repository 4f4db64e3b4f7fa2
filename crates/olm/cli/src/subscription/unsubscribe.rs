//! The part of `uninstall` that is about Subscriptions.

use std::time::Instant;

use anyhow::{Context, Result};
use kube::ResourceExt;
use olm_api::{
    names,
    subscription::{ConditionType, OptionKey, Subscription},
};
use olm_install::{Installed, Object};
use serde_json::json;

use super::{FIRST_STATUS, id};
use crate::cluster::{Cluster, Mode};
use crate::failure::Failure;
use crate::terminal;
use crate::waiting::{Deadline, Seen, lingering};

/// Deletes a Subscription. Our catalog role is first asked to remove its operator with it, since it knows what the
/// plans have created, and has rights to that which the user may lack.
pub async fn remove(
    cluster: &Cluster,
    subscription: &Subscription,
    ignores_dependents: bool,
    deadline: Deadline,
) -> Result<(), Failure> {
    let id = id(subscription);
    let mut object = Object::new(id.api.clone(), subscription.metadata.clone());
    if is_served_by_us(subscription) && subscription.metadata.deletion_timestamp.is_none() {
        let mut options = json!({OptionKey::OnDelete.as_str(): "uninstall"});
        if ignores_dependents {
            options[OptionKey::IgnoreDependents.as_str()] = json!("true");
        }
        cluster.merge(&id, &json!({"metadata": {"annotations": options}}), Mode::Real).await?;
        // The condition outlasts a return to upstream, which never sets the finalizer. The caller then deletes the CSVs.
        let asked = Instant::now();
        let is_held = async || {
            let live = cluster.get_part(&id, &[]).await?.context("it has been deleted")?;
            let is_held = live.metadata.finalizers.iter().flatten().any(|it| it == names::UNINSTALL_FINALIZER);
            Ok(if is_held || asked.elapsed() > FIRST_STATUS {
                Seen::Done(live)
            } else {
                Seen::Waiting(format!("{id} waits for the catalog role"))
            })
        };
        object = deadline.wait(is_held).await?;
    }
    cluster.delete(&object).await?;
    let is_gone = async || {
        let Some(left) = cluster.survivor(std::slice::from_ref(&object)).await? else { return Ok(Seen::Done(())) };
        let live = super::read(cluster, &id).await?;
        let blocked = live.condition(ConditionType::UninstallBlocked);
        Ok(blocked.map_or_else(|| lingering(&left), |blocked| Seen::Waiting(blocked.message.clone())))
    };
    deadline.wait(is_gone).await?;
    terminal::print(format_args!("  deleted   {id}"));
    Ok(())
}

fn is_served_by_us(subscription: &Subscription) -> bool {
    let ours = [ConditionType::Ready, ConditionType::InstallPlanReview];
    ours.into_iter().any(|type_| subscription.condition(type_).is_some())
}

/// The packages that were installed only as dependencies of the `removed` CSVs, and that none of the `others` needs.
pub fn needless(subscriptions: &[Subscription], removed: &[Installed], others: &[Installed]) -> Vec<String> {
    let mut packages = Vec::new();
    for subscription in subscriptions.iter().filter(|it| it.annotations().contains_key(names::GENERATED_BY)) {
        if olm_install::is_created_by_install(&subscription.metadata) {
            continue;
        }
        let is_its = |csv: &&Installed| {
            csv.package == subscription.spec.name && Some(&csv.namespace) == subscription.metadata.namespace.as_ref()
        };
        let Some(csv) = others.iter().rfind(is_its) else { continue };
        let is_still_needed = others.iter().any(|other| other.package != csv.package && other.requires(csv));
        if removed.iter().any(|gone| gone.requires(csv)) && !is_still_needed {
            packages.push(csv.package.clone());
        }
    }
    packages
}
