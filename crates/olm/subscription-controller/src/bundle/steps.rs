//! The steps for one bundle, in the form that upstream's catalog operator can run as well.

use k8s_openapi::api::core::v1::ObjectReference;
use olm_api::install_plan::{BundleLookup, InstallPlan, Step, StepResource, StepStatus};
use olm_install::{Object, folded};
use olm_subscription_plan::{BundleFault, Chosen, Steps, StoredBundle, view::config_map_of};
use serde_json::{Value, json};

use super::content::{Content, Reference};

pub fn steps(chosen: &Chosen, content: Content) -> Steps {
    let install = &chosen.install;
    let reference = content.reference.as_ref().map(|reference| json!(reference).to_string());
    let mut steps = Vec::new();
    for object in &content.objects {
        let (group, version) = object.api.group_and_version();
        let resource = StepResource {
            source_name: install.catalog.name.clone(),
            source_namespace: install.catalog.namespace.clone(),
            group: group.into(),
            version: version.into(),
            kind: step_kind(object).into(),
            name: object.name().into(),
            manifest: reference.clone().unwrap_or_else(|| json!(folded::whole(&json!(object))).to_string()),
        };
        steps.push(Step { resolving: content.name.clone(), resource, ..Step::default() });
    }
    let lookup = content.reference.map(|reference| BundleLookup {
        path: install.image.clone().unwrap_or_default(),
        identifier: install.bundle.clone(),
        replaces: reference.replaces,
        properties: reference.properties,
        catalog_source_ref: ObjectReference {
            namespace: Some(reference.catalog_source_namespace),
            name: Some(reference.catalog_source_name),
            ..ObjectReference::default()
        },
        conditions: Vec::new(),
    });
    Steps { csv: content.name, steps, lookup }
}

/// The steps with which `plan` has installed a bundle, made ready to run again.
pub fn steps_again(plan: InstallPlan, bundle: &StoredBundle) -> Result<Steps, BundleFault> {
    let status = plan.status.unwrap_or_default();
    let mut steps = status.plan;
    steps.retain(|step| step.resolving == bundle.csv && step.resource.kind != "Subscription");
    let mut lookup = None;
    for step in &mut steps {
        step.status = StepStatus::Unknown;
        let manifest = &mut step.resource.manifest;
        if let Some(reference) = Reference::of(manifest) {
            let is_its = |it: &&BundleLookup| config_map_of(&reference.namespace, &it.path).name() == reference.name;
            lookup = status.bundle_lookups.iter().find(is_its).cloned();
            *manifest = json!(Reference { replaces: bundle.replaces.clone(), ..reference }).to_string();
        } else if step.resource.kind == "ClusterServiceVersion" {
            let mut csv: Value =
                serde_json::from_str(manifest).map_err(|error| BundleFault::Invalid(error.to_string()))?;
            if let Some(spec) = csv.get_mut("spec").and_then(Value::as_object_mut) {
                spec.insert("replaces".into(), json!(bundle.replaces));
            }
            *manifest = csv.to_string();
        }
    }
    if steps.is_empty() {
        return Err(BundleFault::Invalid(format!(
            "InstallPlan {} has no steps for {}",
            bundle.plan.name(),
            bundle.csv
        )));
    }
    let lookup = lookup.map(|lookup| BundleLookup { replaces: bundle.replaces.clone(), ..lookup });
    Ok(Steps { csv: bundle.csv.clone(), steps, lookup })
}

/// In a step, the kind `Secret` means a Secret that is copied from the global namespace.
pub fn step_kind(object: &Object) -> &str {
    if object.kind() == "Secret" { "BundleSecret" } else { object.kind() }
}
