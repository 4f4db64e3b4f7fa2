//! Reading a plan's bundles as its run would, for the command line.

use anyhow::{Result, anyhow};
use olm_api::install_plan::InstallPlan;
use olm_install::Bundle;
use reconciler::Reader;

use crate::{bundle::ReadError, install_plan::manifests};

/// The bundles that a plan installs. This only reads.
pub async fn bundles_of(client: kube::Client, plan: &InstallPlan) -> Result<Vec<Bundle>> {
    let namespace = plan.metadata.namespace.as_deref().unwrap_or_default();
    let steps = plan.status.as_ref().map_or(&[][..], |status| &status.plan);
    let indexes: Vec<_> = (0..steps.len()).filter(|index| manifests::is_of_a_bundle(&steps[*index])).collect();
    let groups = manifests::groups(&Reader::new(client), steps, &indexes, namespace, |_| true).await;
    let mut bundles = Vec::new();
    let groups = groups.map_err(|error| match error {
        ReadError::Transient(error) => error,
        ReadError::InvalidBundle(fault) => anyhow!(fault),
    })?;
    for group in groups {
        let package = manifests::recorded_package(&group);
        bundles.push(manifests::bundle_of(&package, &group.csv, group.objects).map_err(anyhow::Error::msg)?);
    }
    Ok(bundles)
}
