//! The steps for one bundle, in the form that upstream's catalog operator can run as well.

use olm_api::{
    install_plan::{BundleLookup, Step},
    subscription::{Subscription, SubscriptionSpec},
};
use olm_install::{Object, folded};
use olm_resolve::Install;
use serde_json::json;

use super::{Chosen, Content};

pub struct Steps {
    /// The name of the bundle's CSV, which a catalog may list under another.
    pub csv: String,
    pub steps: Vec<Step>,
    /// Only for a bundle that was unpacked.
    pub lookup: Option<BundleLookup>,
    pub warnings: Vec<String>,
}

pub fn steps(chosen: &Chosen, content: Content) -> Steps {
    let (install, csv) = (&chosen.install, content.name);
    let reference = content.reference.as_ref().map(|reference| json!(reference).to_string());
    let mut steps = Vec::new();
    for object in &content.objects {
        let manifest = reference.clone().unwrap_or_else(|| json!(folded::whole(&json!(object))).to_string());
        let (group, version) = object.api.group_and_version();
        steps.push(step(install, &csv, [group, version, step_kind(object), object.name()], manifest));
    }
    let lookup = content.reference.map(|reference| {
        let mut lookup = BundleLookup::default();
        (lookup.path, lookup.identifier) = (install.image.clone().unwrap_or_default(), install.bundle.clone());
        (lookup.replaces, lookup.properties) = (reference.replaces, reference.properties);
        lookup.catalog_source_ref.namespace = Some(reference.catalog_source_namespace);
        lookup.catalog_source_ref.name = Some(reference.catalog_source_name);
        lookup
    });
    Steps { csv, steps, lookup, warnings: content.warnings }
}

/// In a step, the kind `Secret` means one that is copied from the global namespace.
pub fn step_kind(object: &Object) -> &str {
    if object.kind() == "Secret" { "BundleSecret" } else { object.kind() }
}

/// The step that subscribes to a dependency, if it has no Subscription yet.
pub fn subscription_step(install: &Install, namespace: &str) -> Option<Step> {
    let name = install.new_subscription.as_ref()?;
    let spec = SubscriptionSpec {
        source: install.catalog.name.clone(),
        source_namespace: install.catalog.namespace.clone(),
        name: install.package.clone(),
        channel: install.channel.clone(),
        starting_csv: install.bundle.clone(),
        install_plan_approval: "Automatic".into(),
        config: None,
    };
    let mut subscription = Subscription::new(name, spec);
    subscription.metadata.namespace = Some(namespace.into());
    let resource = [olm_api::GROUP, "v1alpha1", "Subscription", name];
    Some(step(install, &install.bundle, resource, json!(subscription).to_string()))
}

fn step(install: &Install, csv: &str, [group, version, kind, name]: [&str; 4], manifest: String) -> Step {
    let mut step = Step::default();
    step.resolving = csv.into();
    let resource = &mut step.resource;
    (resource.source_namespace, resource.source_name) =
        (install.catalog.namespace.clone(), install.catalog.name.clone());
    (resource.group, resource.version, resource.kind) = (group.into(), version.into(), kind.into());
    (resource.name, resource.manifest) = (name.into(), manifest);
    step
}
