//! The requests that remove an operator.

use kube::api::{ApiResource, DeleteParams, ListParams};
use olm_api::{csv::ClusterServiceVersion, install_plan::InstallPlan, names};
use olm_subscription_plan::{Identity, Removal, view::Metadata};
use reconciler::{Account, Applier, Error, Target, Writer};
use serde::Deserialize;
use serde_json::json;

use crate::keys::{account, address};

/// The kinds that a plan creates with no CSV as their owner. Bindings come first, so that no right outlives a stop.
const UNOWNED_KINDS: [&str; 5] = ["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role", "ServiceAccount"];

pub async fn make(removal: &Removal, applier: &Applier<'_>) -> Result<(), Error> {
    if let Some(plan) = &removal.plan {
        let target = address(&plan.target::<InstallPlan>());
        delete(&applier.acting_as(Account::Controller), &target, plan).await?;
    }
    let writer = applier.acting_as(account(&removal.namespace, removal.account.as_deref()));
    for csv in &removal.csvs {
        delete(&writer, &address(&csv.target::<ClusterServiceVersion>()), csv).await?;
    }
    for served in UNOWNED_KINDS.into_iter().filter_map(olm_install_client::built_in) {
        let resource = served.resource();
        let namespace = if served.namespaced { removal.namespace.as_str() } else { "" };
        for Metadata { metadata } in labelled(applier, &resource, namespace, &removal.label).await? {
            let id = Identity::from(&metadata);
            let target = Target::new(resource.clone(), namespace, id.name());
            let has_owner = metadata.owner_references.is_some_and(|owners| !owners.is_empty());
            let is_another_operators =
                |key: &String| key.starts_with(names::INSTALLED_FOR_PREFIX) && *key != removal.label;
            let is_shared = metadata.labels.unwrap_or_default().keys().any(is_another_operators);
            if has_owner || is_shared {
                writer.merge_patch(&target, &json!({"metadata": {"labels": {&removal.label: null}}})).await?;
            } else {
                delete(&writer, &target, &id).await?;
            }
        }
    }
    Ok(())
}

async fn delete(writer: &Writer<'_>, target: &Target, id: &Identity) -> Result<(), Error> {
    writer.delete(target, &id.uid, id.revision, DeleteParams::default()).await
}

async fn labelled(
    applier: &Applier<'_>,
    resource: &ApiResource,
    namespace: &str,
    label: &str,
) -> Result<Vec<Metadata>, Error> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Metadata>,
    }
    let params = ListParams::default().labels(label);
    let json = applier.read(|reader| reader.list(resource, namespace, &params)).await?;
    Ok(serde_json::from_str::<List>(&json)?.items)
}
