//! Reading a plan's bundles as its steps would, for the command line.

use anyhow::{Result, anyhow};
use olm_api::install_plan::InstallPlan;
use olm_install::Bundle;
use reconciler::Reader;
use serde_json::{Value, json};

use crate::bundle::{Reference, unpacked};

/// The bundles that a plan installs. This only reads.
pub async fn bundles_of(client: kube::Client, plan: &InstallPlan) -> Result<Vec<Bundle>> {
    let (reader, namespace) = (Reader::new(client), plan.metadata.namespace.as_deref().unwrap_or_default());
    let steps = plan.status.as_ref().map_or(&[][..], |status| &status.plan);
    let mut bundles = Vec::new();
    for csv in steps.iter().filter(|step| step.resource.kind == "ClusterServiceVersion") {
        if let Some(reference) = Reference::of(&csv.resource.manifest) {
            bundles.push(unpacked(&reader, &reference, namespace).await?.map_err(|fault| anyhow!(fault))?.bundle()?);
            continue;
        }
        let mut manifests = Vec::new();
        for step in steps.iter().filter(|step| step.resolving == csv.resolving) {
            let mut manifest: Value = serde_json::from_str(&step.resource.manifest)?;
            // The roles that are made from the CSV's permissions would show those a second time.
            if manifest.is_object() && manifest["metadata"]["labels"][olm_api::names::OWNER] != csv.resource.name {
                manifest["kind"] = json!(step.resource.kind);
                manifests.push(manifest);
            }
        }
        bundles.push(Bundle::new("", &manifests)?);
    }
    Ok(bundles)
}
