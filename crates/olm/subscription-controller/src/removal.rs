//! The requests that remove an operator. What becomes of each of its objects is the installer's to say.

use kube::{Client, api::DeleteParams};
use olm_api::{csv::ClusterServiceVersion, install_plan::InstallPlan, names};
use olm_install::{Disposal, Object};
use olm_install_client::{Cluster, Writes};
use olm_subscription_plan::{Identity, Removal, view::CsvView};
use queueinformer::Cache;
use reconciler::{Account, Applier, Cause, Error, Target, Writer};

use crate::{
    bundle,
    install_plan::StepWrites,
    keys::{account, address},
};

pub async fn make(
    removal: &Removal,
    applier: &Applier<'_>,
    client: &Client,
    csvs: &Cache<CsvView>,
) -> Result<(), Error> {
    let Removal { namespace, package, .. } = removal;
    if let Some(plan) = &removal.plan {
        let target = address(&plan.target::<InstallPlan>());
        delete(&applier.acting_as(Account::Controller), &target, plan).await?;
    }
    let account = account(namespace, removal.account.as_deref());
    for csv in &removal.csvs {
        delete(&applier.acting_as(account.clone()), &address(&csv.target::<ClusterServiceVersion>()), csv).await?;
    }

    let mut others = bundle::installed(csvs);
    others.retain(|other| {
        let is_of_the_package = other.package == *package || removal.csvs.iter().any(|csv| csv.name() == other.name);
        other.namespace != *namespace || !is_of_the_package
    });
    let parts = applier.read(|_| parts(client, removal)).await;
    for (target, part) in parts.map_err(|error| Error::new(Cause::Unavailable, format!("{error:#}")))? {
        let mut writes = StepWrites { applier, account: account.clone(), target, warnings: Vec::new() };
        match olm_install::disposal(&part, package, namespace, &others) {
            Disposal::Delete => writes.delete(&part).await?,
            Disposal::Release { patch, .. } => writes.merge(&part.id(), &patch).await?,
            Disposal::Leave => {}
        }
    }
    Ok(())
}

/// The operator's objects that its CSVs do not take along. The account need not have rights to the others.
async fn parts(client: &Client, removal: &Removal) -> anyhow::Result<Vec<(Target, Object)>> {
    let package = removal.package.clone();
    Cluster::apart(client.clone(), removal.namespace.clone(), async move |cluster| {
        let mut all = Vec::new();
        for part in olm_install_client::parts(cluster, &package).await? {
            let has_finalizer =
                part.kind().starts_with("ClusterRole") && part.labels().contains_key(names::OWNER_NAMESPACE);
            if part.owners().is_empty() && !has_finalizer {
                let resource = cluster.must_serve(&part.api).await?.resource();
                all.push((Target::new(resource, part.namespace().unwrap_or_default(), part.name()), part));
            }
        }
        // Bindings come first, so that no right outlives a stop.
        all.sort_by_key(|(_, part)| !part.kind().ends_with("Binding"));
        Ok(all)
    })
    .await
}

async fn delete(writer: &Writer<'_>, target: &Target, id: &Identity) -> Result<(), Error> {
    writer.delete(target, &id.uid, id.revision, DeleteParams::default()).await
}
