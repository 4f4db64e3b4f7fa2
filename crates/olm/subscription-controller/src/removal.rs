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
    let mut others = bundle::installed(csvs);
    others.retain(|other| {
        let is_of_the_package = other.package == *package || removal.csvs.iter().any(|csv| csv.name() == other.name);
        other.namespace != *namespace || !is_of_the_package
    });
    let disposal = |part: &Object| olm_install::disposal(part, package, namespace, &others);
    let parts = applier.read(|_| parts(client, removal)).await;
    let parts = parts.map_err(|error| Error::new(Cause::Unavailable, format!("{error:#}")))?;

    // To keep an object from being deleted takes nothing from anybody, so the account needs no right for that.
    for (target, part) in &parts {
        if let Disposal::Spare(patch) = disposal(part) {
            StepWrites::new(applier, Account::Controller, target.clone()).merge(&part.id(), &patch).await?;
        }
    }
    let account = account(namespace, removal.account.as_deref());
    for csv in &removal.csvs {
        delete(&applier.acting_as(account.clone()), &address(&csv.target::<ClusterServiceVersion>()), csv).await?;
    }
    for (target, part) in parts.into_iter().filter(|(_, part)| !goes_with_its_csv(part)) {
        let mut writes = StepWrites::new(applier, account.clone(), target);
        match disposal(&part) {
            Disposal::Delete => writes.delete(&part).await?,
            Disposal::Release { patch, .. } => writes.merge(&part.id(), &patch).await?,
            Disposal::Leave | Disposal::Spare(_) => {}
        }
    }
    Ok(())
}

/// The garbage collector or the CSV's finalizer removes such an object, so the account need not have rights to it.
fn goes_with_its_csv(part: &Object) -> bool {
    let has_finalizer = part.kind().starts_with("ClusterRole") && part.labels().contains_key(names::OWNER_NAMESPACE);
    has_finalizer || !part.owners().is_empty()
}

/// The operator's objects, each with its address.
async fn parts(client: &Client, removal: &Removal) -> anyhow::Result<Vec<(Target, Object)>> {
    let package = removal.package.clone();
    Cluster::apart(client.clone(), removal.namespace.clone(), async move |cluster| {
        let mut all = Vec::new();
        for part in olm_install_client::parts(cluster, &package).await? {
            let resource = cluster.must_serve(&part.api).await?.resource();
            all.push((Target::new(resource, part.namespace().unwrap_or_default(), part.name()), part));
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
