//! From the steps that a plan stores to the bundles that the installer takes.

use olm_api::install_plan::{Step, StepResource};
use olm_install::{Api, Bundle, Object, folded};
use olm_install_client::built_in;
use reconciler::Reader;
use serde_json::json;

use crate::bundle::{self, Content, ReadError, Reference, secrets::SecretReference};

pub const CSV: &str = "ClusterServiceVersion";
pub const CRD: &str = "CustomResourceDefinition";

/// The steps that resolve one CSV.
pub struct StepGroup {
    /// Their `resolving`, which a plan that is written by hand may leave empty.
    pub csv: String,
    /// Their places in the plan.
    pub indexes: Vec<usize>,
    /// Their objects, in the same order.
    pub objects: Vec<Object>,
}

/// Whether a step's object is part of a bundle. The others subscribe to a dependency, or copy a pull secret.
pub fn is_of_a_bundle(step: &Step) -> bool {
    !matches!(step.resource.kind.as_str(), "Subscription" | "Secret")
}

/// Reads the objects of the steps with these indexes. A plan in `namespace` may refer to the ConfigMaps of `visible`.
pub async fn groups(
    reader: &Reader,
    steps: &[Step],
    indexes: &[usize],
    namespace: &str,
    visible: impl Fn(&str) -> bool,
) -> Result<Vec<StepGroup>, ReadError> {
    let mut groups = Vec::<StepGroup>::new();
    // The steps of one unpacked bundle follow each other, so only the last bundle that was read is kept.
    let mut unpacked: Option<(Reference, Content)> = None;
    for &index in indexes {
        let Step { resolving, resource, .. } = &steps[index];
        let mut object = match Reference::of(&resource.manifest) {
            None => match SecretReference::of(&resource.manifest) {
                None => inline(resource)?,
                Some(secret) if resource.kind == "BundleSecret" && visible(&secret.secret_namespace) => {
                    inline(&StepResource { manifest: secret.manifest(reader).await?, ..resource.clone() })?
                }
                Some(_) => {
                    return Err(format!("the step {} refers to a Secret that it may not use", resource.name).into());
                }
            },
            // Otherwise anybody who may write a plan could make the controller read any ConfigMap of the cluster.
            Some(reference) if !visible(&reference.namespace) => {
                return Err(
                    format!("the step {} refers to a ConfigMap that its namespace cannot see", resource.name).into()
                );
            }
            Some(reference) => {
                let (_, content) = match unpacked.take().filter(|(read, _)| *read == reference) {
                    Some(same) => unpacked.insert(same),
                    None => {
                        let content = bundle::unpacked(reader, &reference, namespace).await?;
                        unpacked.insert((reference, content))
                    }
                };
                let is_meant = |it: &&Object| bundle::step_kind(it) == resource.kind && it.name() == resource.name;
                let gone = || format!("the unpacked bundle no longer has the {} {}", resource.kind, resource.name);
                content.objects.iter().find(is_meant).cloned().ok_or_else(gone)?
            }
        };
        // The step's kind is what has been allowed, so the manifest must not name another kind.
        object.api.kind = if resource.kind == "BundleSecret" { "Secret".into() } else { resource.kind.clone() };
        // A plan that is written by hand may have several CSVs that resolve nothing.
        let csv = if resource.kind == CSV && resolving.is_empty() { object.name() } else { resolving }.to_owned();
        match groups.iter_mut().find(|group| group.csv == csv) {
            Some(group) => {
                group.indexes.push(index);
                group.objects.push(object);
            }
            None => groups.push(StepGroup { csv, indexes: vec![index], objects: vec![object] }),
        }
    }
    Ok(groups)
}

/// The object of a step that has its manifest in it.
pub fn inline(resource: &StepResource) -> Result<Object, String> {
    let mut manifest = folded::parse(&resource.manifest).unwrap_or_default();
    if let Some(fields) = manifest.as_object_mut() {
        fields.entry("metadata").or_insert(json!({}));
    }
    let mut object: Object = serde_json::from_value(manifest)
        .map_err(|error| format!("error parsing step manifest of {}: {error}", resource.name))?;
    // Upstream takes the name from the manifest, and a plan that is written by hand may give the step another.
    object.metadata.name.get_or_insert_with(|| resource.name.clone());
    Ok(object)
}

/// The bundle of these objects. `package` is empty for a plan that no Subscription refers to, which skips no kind.
pub fn bundle_of(package: &str, csv: &str, mut objects: Vec<Object>) -> Result<Bundle, String> {
    for object in &mut objects {
        // A v1beta1 CRD has other fields than a v1 CRD, so its apiVersion must stay.
        let is_old_crd = object.api == Api::new("apiextensions.k8s.io/v1beta1", CRD);
        if let Some(known) = built_in(object.kind()).filter(|_| !is_old_crd) {
            object.api = known.api;
        }
    }
    let mut bundle = Bundle::of_steps(package, csv, objects)
        .map_err(|error| format!("error creating csv {csv}: {:#}", anyhow::Error::new(error)))?;
    if !package.is_empty() {
        bundle.optional_kinds = olm_install_client::optional_kinds();
    }
    Ok(bundle)
}

/// The package of a group's CSV, by what its catalog has recorded on it.
pub fn recorded_package(group: &StepGroup) -> String {
    let csv = group.objects.iter().find(|object| object.kind() == CSV);
    csv.map(|csv| olm_bundle::package_of(&csv.metadata)).unwrap_or_default()
}
