//! The check that `helm uninstall` runs first. An object with one of our finalizers, and so its namespace, can never be
//! deleted once the controller has gone.

use std::{collections::BTreeSet, fmt::Debug};

use anyhow::{Context, bail};
use k8s_openapi::serde::de::DeserializeOwned;
use kube::{Api, Client, Resource, ResourceExt, api::ListParams};
use olm_api::{csv::ClusterServiceVersion, names, subscription::Subscription};

/// Fails, naming the objects, if any in these namespaces still needs a controller. No namespace stands for all.
pub async fn ensure_unused(namespaces: &BTreeSet<String>) -> anyhow::Result<()> {
    let client = Client::try_from(operator_runtime::credentials().await?)?;
    let mut dependents = with_finalizer::<ClusterServiceVersion>(&client, names::FINALIZER, namespaces).await?;
    dependents.extend(with_finalizer::<Subscription>(&client, names::UNINSTALL_FINALIZER, namespaces).await?);
    if dependents.is_empty() {
        return Ok(());
    }
    bail!(
        "operators are still installed. Without olm-operator, neither these objects nor their namespaces could be \
         deleted:\n  {}\nRemove each with `olm-operator uninstall NAME -n NAMESPACE`. If another OLM is to take them \
         over, run `helm uninstall` with --no-hooks. To keep the release, which Helm now shows as uninstalling, run \
         `helm rollback RELEASE REVISION` with its latest revision",
        dependents.join("\n  ")
    )
}

async fn with_finalizer<K>(
    client: &Client,
    finalizer: &str,
    namespaces: &BTreeSet<String>,
) -> anyhow::Result<Vec<String>>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let originals = ListParams::default().labels(&format!("!{}", names::COPIED_FROM));
    let objects = match Api::<K>::all(client.clone()).list_metadata(&originals).await {
        // The CRD is not installed.
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
        outcome => outcome.with_context(|| format!("cannot list {}", K::plural(&())))?,
    };
    let mut found = Vec::new();
    for object in objects {
        let namespace = object.namespace().unwrap_or_default();
        let is_watched = namespaces.is_empty() || namespaces.contains(&namespace);
        if is_watched && object.finalizers().iter().any(|name| name == finalizer) {
            found.push(format!("{} {namespace}/{}", K::kind(&()), object.name_any()));
        }
    }
    Ok(found)
}
