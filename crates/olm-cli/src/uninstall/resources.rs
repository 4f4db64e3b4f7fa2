//! The custom resources of the CRDs that are about to go.

use std::collections::HashSet;

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject, core::TypeMeta};

use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::terminal;
use crate::waiting::{Deadline, Seen, lingering};

/// Every object of a CRD, read in the stored version if that is served, which needs no conversion webhook.
async fn objects(cluster: &Cluster, crd: &DynamicObject) -> Result<Vec<DynamicObject>> {
    let spec = &crd.data["spec"];
    let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
    let Some(version) = served.max_by_key(|version| version["storage"] == true) else { return Ok(Vec::new()) };
    let [group, version, kind] =
        [&spec["group"], &version["name"], &spec["names"]["kind"]].map(|it| it.as_str().unwrap_or_default());
    cluster.names(&TypeMeta { api_version: format!("{group}/{version}"), kind: kind.into() }, "", "").await
}

/// Prints how many objects each CRD has, and returns the sum.
pub async fn count(cluster: &Cluster, crds: &[DynamicObject]) -> Result<usize> {
    let mut total = 0;
    for crd in crds {
        let count = objects(cluster, crd).await?.len();
        terminal::print(format_args!("  {count:>9} object(s) of {}", crd.name_any()));
        total += count;
    }
    Ok(total)
}

/// Deletes the objects, and waits while the operator runs their finalizers. Any that it creates meanwhile go with
/// their CRD.
pub async fn delete(cluster: &Cluster, crds: &[DynamicObject], deadline: Deadline) -> Result<(), Failure> {
    let mut deleted = HashSet::new();
    for crd in crds {
        for object in objects(cluster, crd).await? {
            cluster.delete(&object).await?;
            deleted.insert(object.uid());
        }
    }
    if deleted.is_empty() {
        return Ok(());
    }
    let look = async || {
        for crd in crds {
            if let Some(left) = objects(cluster, crd).await?.iter().find(|it| deleted.contains(&it.uid())) {
                return Ok(lingering(left));
            }
        }
        Ok(Seen::Done(()))
    };
    let advice = "the operator was left in place to finish; see its log, or remove the finalizer, and run this again";
    deadline.wait(look).await.map_err(|timeout| timeout.because([advice.to_owned()]))?;
    terminal::print(format_args!("  deleted   {} custom resource(s)", deleted.len()));
    Ok(())
}
