//! The custom resources of the CRDs that are about to go.

use std::collections::HashSet;
use std::fmt;

use anyhow::Result;
use olm_install::{Api, Object};

use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::terminal;
use crate::waiting::{Deadline, Seen, lingering};

/// The fields of a CRD that tell how to list its objects.
pub const CRD_FIELDS: &[&str] = &[
    "spec.group",
    "spec.scope",
    "spec.names.kind",
    "spec.versions.name",
    "spec.versions.served",
    "spec.versions.storage",
];

/// The kind and version to read a CRD's objects in: the stored one if it is served, which needs no conversion webhook.
pub fn served_api(crd: &Object) -> Option<Api> {
    let served = crd.items("/spec/versions").iter().filter(|version| version["served"] == true);
    let version = served.max_by_key(|version| version["storage"] == true)?["name"].as_str()?;
    Some(Api::new(&format!("{}/{version}", crd.text("/spec/group")), crd.text("/spec/names/kind")))
}

/// Every object of a CRD, or `None` if the cluster serves no version to see them through.
async fn objects(cluster: &Cluster, crd: &Object) -> Result<Option<Vec<Object>>> {
    match served_api(crd) {
        Some(api) if cluster.served(&api).await?.is_some() => Ok(Some(cluster.names(&api, None, "").await?)),
        _ => Ok(None),
    }
}

/// How many objects some CRDs have.
#[derive(Default)]
pub struct Count {
    seen: usize,
    /// Whether there may be more.
    is_incomplete: bool,
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_incomplete, self.seen) {
            (false, seen) => write!(f, "{seen} object(s)"),
            (true, 0) => f.write_str("unknown number of objects"),
            (true, seen) => write!(f, "{seen} object(s) and an unknown number more"),
        }
    }
}

/// Prints how many objects each CRD has, and returns the sum.
pub async fn count(cluster: &Cluster, crds: &[Object]) -> Result<Count> {
    let mut total = Count::default();
    for crd in crds {
        if let Some(objects) = objects(cluster, crd).await? {
            terminal::print(format_args!("  {:>9} object(s) of {}", objects.len(), crd.name()));
            total.seen += objects.len();
        } else {
            terminal::print(format_args!("  {:>9} object(s) of {}, which serves no version", "unknown", crd.name()));
            total.is_incomplete = true;
        }
    }
    Ok(total)
}

/// Deletes the objects, and waits while the operator runs their finalizers. Any that it creates meanwhile, or that
/// cannot be seen, go with their CRD.
pub async fn delete(cluster: &Cluster, crds: &[Object], deadline: Deadline) -> Result<(), Failure> {
    let mut deleted = HashSet::new();
    for crd in crds {
        for object in objects(cluster, crd).await?.into_iter().flatten() {
            cluster.delete(&object).await?;
            deleted.insert(object.metadata.uid);
        }
    }
    if deleted.is_empty() {
        return Ok(());
    }
    let look = async || {
        for crd in crds {
            let mut left = objects(cluster, crd).await?.into_iter().flatten();
            if let Some(left) = left.find(|it| deleted.contains(&it.metadata.uid)) {
                return Ok(lingering(&left));
            }
        }
        Ok(Seen::Done(()))
    };
    let advice = "the operator was left in place to finish; see its log, or remove the finalizer, and run this again";
    deadline.wait(look).await.map_err(|timeout| timeout.because([advice.to_owned()]))?;
    terminal::print(format_args!("  deleted   {} custom resource(s)", deleted.len()));
    Ok(())
}
